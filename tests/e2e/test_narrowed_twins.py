"""Twin stacks get the same random edits and outside changes. One runs narrowed, the other full."""

import copy
import json
import os
import random
import re
import shutil
from collections import Counter

import pytest

from tests.support.cloudflare import Estate, Store, record
from tests.support.git import Repository
from tests.support.namespaces import Shop, policy, started
from tests.support.publishing import Inside
from tests.support.rig import deployment_in, open_rig

SEED = int(os.environ.get("MOORINGS_TEST_TWINS_SEED", "1"))
ROUNDS = int(os.environ.get("MOORINGS_TEST_TWINS_ROUNDS", "2"))
TWINS = ("shop", "twin")
"""Two accounts, each with a namespace of its own."""
_BYSTANDERS = 4


def stored(rig, stack, *replacements):
    """Each resource's inputs, parent and dependencies, with the twin's own words replaced."""
    path = rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{stack}.json"
    root, *others = deployment_in(path.read_text())["resources"]
    found = {
        raw["urn"]: [raw.get("inputs"), raw.get("parent"), sorted(raw.get("dependencies") or ())]
        for raw in others
    }
    return neutral(found | {"outputs": sorted(root["outputs"]["items"])}, *replacements)


def neutral(value, *replacements):
    text = json.dumps(value, default=str)
    for old, new in replacements:
        text = re.sub(old, new, text)
    return json.loads(text)


def steps(stack, but=()):
    changes = (change for change in stack["changes"] if change["item"] not in but)
    return sorted((c["op"], c["type"], c["name"], c["item"], sorted(c["fields"])) for c in changes)


class Roles:
    """Edits the roles of both accounts alike, in the files or by hand, and reads them back."""

    def __init__(self):
        self.shop = Shop().account("twin").namespace("shop-apps").namespace("twin-apps")
        self.names, self._made = [], 0
        for _ in range(4):
            self.add()
        # Only the narrowed stack has these, and no round touches them.
        for number in range(_BYSTANDERS):
            source = {"path": "secrets/aws-free/payment", "field": "all"}
            self.shop.namespace(f"other{number}")
            self.shop.add(
                "secrets-manager", f"idle{number}", namespace=f"other{number}", secret=source
            )
        self.shop.add("cloudwatch", "idle-logs", namespace="shop-apps")

    def add(self):
        name, self._made = f"role{self._made}", self._made + 1
        self.names.append(name)
        for twin in TWINS:
            trust, tags = {"Service": "ec2.amazonaws.com"}, {"team": "web"}
            self.shop.add(
                "aws-iam-role",
                name,
                namespace=f"{twin}-apps",
                account=twin,
                assume_role=trust,
                tags=tags,
            )

    def entries(self, name):
        blocks = (
            self.shop.files[f"/namespaces/{twin}-apps.yml"]["externalResources"] for twin in TWINS
        )
        return [e for [block] in blocks for e in block["resources"] if e["identifier"] == name]

    def edit(self, name, kind, number):
        if kind == "remove":
            self.names.remove(name)
            self.shop.drop(name)
        for entry in self.entries(name):
            match kind:
                case "tags":
                    entry["tags"] = {"team": "web", f"round{number}": "yes"}
                case "policy":
                    entry["inline_policy"] = policy("s3:GetObject", f"arn:aws:s3:::b{number}/*")
                case "secret":
                    entry["output_resource_name"] = f"{name}-{number}"

    def disturb(self, rig, name, kind, twins=TWINS):
        for iam in (rig.cloud.client("iam", twin) for twin in twins):
            match kind:
                case "changed tag":
                    iam.tag_role(RoleName=name, Tags=[{"Key": "team", "Value": "hand"}])
                case "lost tag":
                    iam.untag_role(RoleName=name, TagKeys=["team"])
                case "foreign tag":
                    iam.tag_role(RoleName=name, Tags=[{"Key": "audited", "Value": "yes"}])
                case "mended":
                    iam.tag_role(RoleName=name, Tags=[{"Key": "team", "Value": "web"}])

    def live(self, rig, twin):
        iam, found = rig.cloud.client("iam", twin), {}
        for name in (role["RoleName"] for role in iam.list_roles()["Roles"]):
            policies = iam.list_role_policies(RoleName=name)["PolicyNames"]
            found[name] = (
                {tag["Key"]: tag["Value"] for tag in iam.list_role_tags(RoleName=name)["Tags"]},
                [
                    iam.get_role_policy(RoleName=name, PolicyName=p)["PolicyDocument"]
                    for p in policies
                ],
            )
        inside = Inside(rig.sandbox.clusters["alder"], f"{twin}-apps")
        secrets = {name: inside.data(name) for name in inside.secrets() if name.startswith("role")}
        folder = f"moorings/terraform-resources/alder/{twin}-apps/"
        paths = [path for path in rig.published(folder) if "/role" in path]
        assert len(secrets) == len(paths) == len(self.names)
        return neutral([found, secrets, paths], *own_words(rig, twin))


def own_words(rig, twin):
    return (rig.fleet.uid(twin), "UID"), (rf"\b{twin}\b", "TWIN")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    roles = Roles()
    with open_rig(tmp_path_factory.mktemp("twins"), roles.shop) as rig:
        secret = {"data": {"token": "payment-token"}}
        rig.vault.post("secrets/data/aws-free/payment", json=secret).raise_for_status()
        repository = Repository(started(rig).save().sandbox.inventory)
        repository.commit()
        rig.apply()
        yield rig, roles, repository


@pytest.mark.xdist_group("twins")
def test_a_request_and_a_full_run_plan_and_end_alike_over_random_changes(twins):
    rig, roles, repository = twins
    chance = random.Random(SEED)
    kinds = chance.sample(["tags", "policy", "secret", "remove"], 4) * ROUNDS
    for number in range(ROUNDS):
        first, second, aside = chance.sample(roles.names, 3)
        roles.disturb(rig, first, chance.choice(["changed tag", "lost tag", "foreign tag"]))
        roles.disturb(rig, aside, chance.choice(["changed tag", "lost tag"]))
        for name in (first, second):
            roles.edit(name, kinds.pop(), number)
        roles.add()
        rig.save()

        options = ("--account=shop", "--enable-deletion")
        if is_saved := number % 2 == 0:
            rig.preview("--base=main", "--out=plan", *options)
        narrowed = rig.apply("--plan=plan" if is_saved else "--base=main", *options).stack("shop")
        full = rig.apply("--full", "--account=twin", "--enable-deletion").stack("twin")
        unseen = f"{aside}-aws-iam-role"
        assert steps(narrowed) == steps(full, but=[unseen]) != steps(full)
        outputs = [neutral(s["outputs"], *own_words(rig, s["account"])) for s in (narrowed, full)]
        assert outputs[0] == outputs[1]
        total = len(
            rig.fleet.files["/namespaces/shop-apps.yml"]["externalResources"][0]["resources"]
        )
        seen = len({first, second, roles.names[-1]} & {*roles.names})
        assert narrowed["not_looked_at"] == f"{total + _BYSTANDERS - seen} other items"

        assert roles.live(rig, "shop")[0][aside][0].get("team") != "web"
        roles.disturb(rig, aside, "mended", ["shop"])
        assert roles.live(rig, "shop") == roles.live(rig, "twin")
        ours, theirs = (stored(rig, f"aws-resources.{t}", *own_words(rig, t)) for t in TWINS)
        assert [urn for urn in ours.keys() ^ theirs.keys() if "idle" not in urn] == []
        ours["outputs"] = [name for name in ours["outputs"] if "idle" not in name]
        assert {urn: ours[urn] for urn in theirs} == theirs
        repository.commit()


def kubernetes_calls(server):
    """The server's own count of requests for Secrets, by verb."""
    counts = Counter()
    for line in server.call("GET", "/metrics").raise_for_status().text.splitlines():
        if line.startswith("apiserver_request_total{") and 'resource="secrets"' in line:
            counts[re.search(r'verb="(\w+)"', line)[1]] += int(line.split()[-1])
    del counts["WATCH"]
    return counts


@pytest.mark.xdist_group("twins")
def test_the_calls_of_a_request_do_not_grow_with_the_other_entries(twins, tmp_path):
    rig, roles, repository = twins
    server, audit = rig.sandbox.clusters["alder"], tmp_path / "audit"
    device = {"type": "file", "options": {"file_path": str(audit)}}
    rig.vault.put("sys/audit/file", json=device).raise_for_status()
    # More than one page of a listing.
    for number in range(200):
        Inside(server, "shop-apps").put(f"foreign{number}", {})
    roles.edit(roles.names[0], "tags", "-counted")
    rig.save()

    def calls_of(twin):
        rig.cloud.forget_calls()
        before, logged = kubernetes_calls(server), len(audit.read_text().splitlines())
        assert rig.apply("--base=main", f"--account={twin}").changes == [("update", "Role")]
        events = map(json.loads, audit.read_text().splitlines()[logged:])
        return (
            Counter(call["action"] for call in rig.cloud.calls()),
            Counter(e["request"]["operation"] for e in events if e["type"] == "request"),
            kubernetes_calls(server) - before,
        )

    among_more, among_few = map(calls_of, TWINS)
    assert among_more == among_few
    assert all(among_few)
    assert among_few[0]["ListRoleTags"] == 1
    repository.commit()


@pytest.mark.xdist_group("twins")
def test_a_request_still_finds_a_leaked_key_of_another_entry(twins):
    rig, roles, _ = twins
    iam = rig.cloud.client("iam", "shop")
    leaked = iam.create_access_key(UserName="idle-logs")["AccessKey"]["AccessKeyId"]
    rig.fleet.files["/aws/shop.yml"]["deleteKeys"] = [leaked]
    roles.edit(roles.names[0], "tags", "-leaked")
    result = rig.save().preview("--base=main", "--account=shop")
    assert result.changes == [("update", "Role")]
    assert leaked in result.said("key_still_active")
    del rig.fleet.files["/aws/shop.yml"]["deleteKeys"]


def test_a_narrowed_zone_and_a_full_one_plan_and_end_alike_over_random_changes(rig_for, tmp_path):
    """Here the twin is the same stack: after the full run, the zone and the state are put back."""
    chance = random.Random(SEED)
    records = [record(f"host{n}", f"h{n}", "A", f"192.0.2.{n}") for n in range(6)]
    rig = rig_for(Estate().zone_file(*records))
    rig.apply()
    live = Store(rig.sandbox.cloudflare).collection("dns_records", "corp.example")
    backend = rig.sandbox.folder / "state"

    def disturb(name, kind):
        [found] = [one for one in live.values() if one["name"].startswith(f"{name}.")]
        if kind == "gone":
            del live[found["id"]]
        else:
            found[kind] = {"content": "198.51.100.1", "ttl": 120}[kind]

    def outcome(engine, *options):
        old_ids = {*live}
        stack = rig.apply("--enable-deletion", *options).stack("acme")
        assert stack["engine"] == engine
        found = [
            (one["name"].partition(".")[0], one["content"], one["ttl"]) for one in live.values()
        ]
        assert sorted(found) == sorted((r["name"], r["value"], r["ttl"]) for r in records)
        new_ids = [(new, live[new]["name"]) for new in live.keys() - old_ids]
        state = stored(rig, "cloudflare-dns.acme.corp-zone", *new_ids)
        return neutral(stack["changes"], *new_ids), old_ids & live.keys(), state

    edits = chance.sample(["value", "ttl", "name", "remove"], 4) * ROUNDS
    outside = chance.sample(["content", "ttl", "gone"], 3) * ROUNDS
    for number in range(ROUNDS):
        first, second, aside = chance.sample(records, 3)
        for one in (first, aside):
            disturb(one["name"], outside.pop())
        for one, kind in ((first, edits.pop()), (second, edits.pop())):
            new = {"value": f"203.0.113.{number}", "ttl": 600 + number, "name": f"moved{number}"}
            records.remove(one)
            records += [one | {kind: new[kind]}] if kind in new else []
        records.append(record(f"new{number}", f"n{number}", "A", "192.0.2.200"))
        rig.fleet.zone_file(*records)
        rig.save()

        zone, state = copy.deepcopy(live), shutil.copytree(backend, tmp_path / f"state{number}")
        full = outcome("full", "--full")
        live.clear()
        live.update(zone)
        shutil.rmtree(backend)
        shutil.copytree(state, backend)
        assert outcome("partial") == full
