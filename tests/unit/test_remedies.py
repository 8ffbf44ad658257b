"""Each fault that needs no engine is gone once its remedy is followed, and no other has come."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pytest
import yaml

from moorings.inventory.parser import MAX_DEPTH
from moorings.operations.validation import validate
from moorings.sources.folder import load_inventory
from tests.support.cloudflare import Estate, addresses, entry, pack, record, script
from tests.support.fleet import SETTINGS, account_file, cluster_file, pair, ref
from tests.support.namespaces import Shop, policy
from tests.support.offline import desires_of

REQUEST, ACCEPT = "alder-to-birch", "alder-to-birch-accepted"
MANAGERS = "awsInfrastructureManagementAccounts"


class Case(NamedTuple):
    code: str
    faulty: Callable
    """Gives the fleet."""
    says: str
    """A part of the remedy, as a regular expression."""
    mend: Callable
    """Gets the fleet, and the groups of `says`."""


def edited(start, change):
    def build():
        change(fleet := start())
        return fleet

    return build


def with_db(cidr):
    return pair().vpc("db", "netops", cidr).link("alder", "db")


def exposed(*, internal):
    fleet = pair()
    fleet["alder"]["internal"] = internal
    for name in ("alder", "birch")[internal:]:
        fleet[name]["spec"]["private"] = False
    return fleet


def rename(mapping, old, new):
    mapping[new] = mapping.pop(old)


def database(**fields):
    return Shop().add("rds", "orders", **fields)


def queues(dead_letters):
    shop = Shop()
    return shop.add("sqs", "work", specs=[shop.group("queues", dead_letters, A="jobs", B="dead")])


def split_queues(shop):
    shop.listed("work")["specs"] = [
        shop.group("queues", {"dl_queue": "dead"}, A="jobs"),
        shop.group("queues", {}, B="dead"),
    ]


def home_folders(name):
    return policy("s3:*", f"arn:aws:s3:::shop-a/{name}/*", Effect="Deny", Principal="*")


def excluded():
    shop = Shop().add("ecr", "images")
    exclusions = [{"provider": "ecr", "excludeAllProvisioners": True}]
    shop.files["/settings.yml"] = {
        "$schema": SETTINGS,
        "terraformResourcesProviderExclusions": exclusions,
    }
    return shop


def zone(**fields):
    return Estate().namespace(entry("zone", "shop-example", zone="shop.example", **fields))


def listed(estate):
    return estate["shop"]["externalResources"][0]["resources"]


def zone_file(estate):
    return estate.files["/zones/corp-zone.yml"]


def two_records(second):
    return Estate().zone_file(record("www", "www", "A", "10.0.0.1"), second)


PEERINGS = [
    Case(
        "missing_field",
        edited(pair, lambda f: f["netops"].pop("uid")),
        r"Set `(\w+)`",
        lambda f, key: f["netops"].update({key: f.uid("netops")}),
    ),
    Case(
        "misspelt_field",
        edited(pair, lambda f: rename(f.entry(REQUEST), "manageRoutes", "manageRoute")),
        r"Did you mean `(\w+)`",
        lambda f, meant: rename(f.entry(REQUEST), "manageRoute", meant),
    ),
    Case(
        "misspelt_switch",
        edited(pair, lambda f: f["netops"].update(disable={"integrations": ["vpc-peering"]})),
        r"Did you mean `(.+?)`",
        lambda f, meant: f["netops"].update(disable={"integrations": [meant]}),
    ),
    Case(
        "invalid_value",
        lambda: with_db("10.5.0.1/16"),
        r"Did you mean `(.+?)`",
        lambda f, meant: f["db"].update(cidr_block=meant),
    ),
    Case(
        "broken_ref",
        edited(pair, lambda f: f.entry(REQUEST).update(cluster=ref("/clusters/brich.yml"))),
        r"Did you mean `(.+?)`",
        lambda f, meant: f.entry(REQUEST).update(cluster=ref(meant)),
    ),
    Case(
        "wrong_kind",
        edited(pair, lambda f: f.entry(REQUEST).update(cluster=ref(account_file("netops")))),
        r"Refer to a /openshift/cluster-1.yml file",
        lambda f: f.entry(REQUEST).update(cluster=ref(cluster_file("birch"))),
    ),
    Case(
        "odd_account_id",
        edited(pair, lambda f: f["netops"].update(uid="1234567890")),
        "with its leading zeros",
        lambda f: f["netops"].update(uid="001234567890"),
    ),
    Case(
        "duplicate_settings",
        edited(pair, lambda f: f.files.update({f"/{n}.yml": {"$schema": SETTINGS} for n in "ab"})),
        "Keep one",
        lambda f: f.files.pop("/b.yml"),
    ),
    Case(
        "duplicate_names",
        lambda: pair().vpc("db", "netops", "10.5.0.0/16").link("birch", "db", REQUEST),
        "Rename one",
        lambda f: f.entries("birch")[-1].update(name="birch-to-db"),
    ),
    Case(
        "no_matching_peering",
        edited(pair, lambda f: f.entries("birch").clear()),
        r"In data/clusters/(\w+).yml, add a connection with `(.+?)` and `(.+?)`",
        lambda f, name, *lines: f.entries(name).append(
            yaml.safe_load("\n".join(lines))
            | {"name": ACCEPT, "assumeRole": f.role(name), "manageRoutes": True}
        ),
    ),
    Case(
        "unused_accepter",
        edited(pair, lambda f: f.entries("alder").clear()),
        r"Add a (\S+) entry to (\w+)",
        lambda f, kind, name: f.connect(name, kind, REQUEST, cluster=ref(cluster_file("birch"))),
    ),
    Case(
        "no_account_available",
        edited(pair, lambda f: f["birch"][MANAGERS][0].pop("default")),
        r"with `(default: true)`",
        lambda f, line: f["birch"][MANAGERS][0].update(yaml.safe_load(line)),
    ),
    Case(
        "account_not_allowed",
        edited(
            lambda: pair().account("x"),
            lambda f: f.entry(ACCEPT).update({MANAGERS[:-1]: ref(account_file("x"))}),
        ),
        r"List it in `(\w+)` with `(.+?)`",
        lambda f, key, line: f["birch"][key].append(
            {"account": ref(account_file("x")), **yaml.safe_load(line)}
        ),
    ),
    Case(
        "assume_role_not_found",
        edited(pair, lambda f: f.entry(ACCEPT).pop("assumeRole")),
        r"Set `(\w+)` here",
        lambda f, key: f.entry(ACCEPT).update({key: f.role("birch")}),
    ),
    Case(
        "unknown_provider",
        edited(
            lambda: with_db("10.5.0.0/16"),
            lambda f: f.entry("alder-to-db").update(provider="acount-vpc"),
        ),
        r"Did you mean `(.+?)`",
        lambda f, meant: f.entry("alder-to-db").update(provider=meant),
    ),
    Case(
        "duplicate_link",
        lambda: pair().peer("birch", "alder"),
        "Remove one of them",
        lambda f: f.remove("birch-to-alder"),
    ),
    Case(
        "duplicate_route",
        lambda: with_db("10.2.0.0/16"),
        "Remove one",
        lambda f: f.remove("alder-to-db"),
    ),
    Case(
        "cidr_overlap",
        edited(pair, lambda f: f["birch"]["network"].update(vpc="10.1.128.0/17")),
        "Check both VPCs' ranges",
        lambda f: f["birch"]["network"].update(vpc="10.2.0.0/16"),
    ),
    Case(
        "peer_overlap",
        lambda: with_db("10.2.4.0/24"),
        "Peer with only one",
        lambda f: f.remove("alder-to-db"),
    ),
    Case(
        "mixed_partitions",
        edited(pair, lambda f: f["birch"]["spec"].update(region="us-gov-west-1")),
        "Check `partition` and the regions",
        lambda f: f["birch"]["spec"].update(region="us-west-1"),
    ),
    Case(
        "internal_public_peering",
        lambda: exposed(internal=True),
        r"Make (\w+) private",
        lambda f, name: f[name]["spec"].update(private=True),
    ),
    Case(
        "public_peering",
        lambda: exposed(internal=False),
        r"set `(.+?)` on both",
        lambda f, line: [f[name].update(yaml.safe_load(line)) for name in ("alder", "birch")],
    ),
]

AWS_RESOURCES = [
    Case(
        "not_supported",
        lambda: Shop().add(
            "secret-manager", "one", secret={"path": "secrets/shop/a", "field": "all"}
        ),
        r"Did you mean `(.+?)`",
        lambda s, meant: s.listed("one").update(provider=meant),
    ),
    Case(
        "untranslatable_key",
        lambda: database(overrides={"instance_clas": "db.t4g.small"}),
        r"Did you mean `(\w+)`",
        lambda s, meant: rename(s.listed("orders")["overrides"], "instance_clas", meant),
    ),
    Case(
        "unpinned",
        lambda: database(defaults={"auto_minor_version_upgrade": True, "engine_version": "15.4"}),
        r"Set `(.+?)`",
        lambda s, line: s.defaults("orders").update(yaml.safe_load(line)),
    ),
    Case(
        "no_effect",
        lambda: Shop().add("aws-iam-service-account", "robot", variables={"a": "b"}),
        "Remove them",
        lambda s: s.listed("robot").pop("variables"),
    ),
    Case(
        "unsupported_region",
        lambda: Shop(supportedDeploymentRegions=["us-east-1"]).add(
            "ecr", "one", region="eu-west-1"
        ),
        r"Use one of ([\w-]+)",
        lambda s, region: s.listed("one").update(region=region),
    ),
    Case(
        "unresolved_reference",
        lambda: Shop().add("s3", "shop-a", bucket_policy=home_folders("${aws:userid}")),
        r"`([^`]+)` to pass that text on",
        lambda s, text: s.listed("shop-a").update(bucket_policy=home_folders(text)),
    ),
    Case(
        "duplicate_secret",
        lambda: Shop().add("ecr", "one").add("ecr", "two", output_resource_name="one-ecr"),
        r"its own `(\w+)`",
        lambda s, key: s.listed("two").update({key: "own"}),
    ),
    Case(
        "duplicate_resource",
        lambda: Shop().add("ecr", "one").add("aws-iam-service-account", "one"),
        r"Write `identifier: (.+?)` and `output_resource_name: (.+?)` here",
        lambda s, name, secret: s["store"]["externalResources"][0]["resources"][1].update(
            identifier=name, output_resource_name=secret
        ),
    ),
    Case(
        "circular_reference",
        lambda: queues({"dl_queue": "dead"}),
        "defaults of its own, without `dl_queue`",
        split_queues,
    ),
    Case(
        "provider_excluded",
        excluded,
        r"Set `(.+?)` on the entry",
        lambda s, line: s.listed("images").update(yaml.safe_load(line)),
    ),
    Case(
        "no_cluster_access",
        edited(database, lambda s: s["alder"].pop("serverUrl")),
        r"such as (\S+)\. ",
        lambda s, url: s["alder"].update(serverUrl=url),
    ),
    *(
        Case(
            code,
            edited(database, lambda s, file=file, key=key: s[file].pop(key)),
            r"set `(vaultOnly.+?)` in the namespace's file",
            lambda s, line: s["store"].update(yaml.safe_load(line)),
        )
        for code, file, key in (
            ("no_cluster_access", "alder", "serverUrl"),
            ("no_cluster_access", "alder", "automationToken"),
            ("missing_field", "store", "cluster"),
        )
    ),
    Case(
        "built_elsewhere",
        lambda: database().add("rds-proxy", "orders-proxy"),
        r"Set `(.+?)` on the entry",
        lambda s, line: s.listed("orders-proxy").update(yaml.safe_load(line)),
    ),
    Case(
        "invalid_template",
        lambda: Shop().add(
            "ecr", "one", output_format={"provider": "generic-secret", "data": {"a": "{{ ulr }}"}}
        ),
        r"\b(url)\b",
        lambda s, name: s.listed("one")["output_format"].update(data={"a": f"{{{{ {name} }}}}"}),
    ),
    Case(
        "not_allowed",
        lambda: Shop().add("secrets-manager", "one", secret={"path": "secrets/aws/shop"}),
        "in a secret of its own, and name that",
        lambda s: s.listed("one").update(secret={"path": "secrets/shop/own"}),
    ),
]

CLOUDFLARE = [
    Case(
        "unknown_kind",
        lambda: Estate().namespace(entry("zones", "shop-example", zone="shop.example")),
        r"Did you mean `(\w+)`",
        lambda e, meant: listed(e)[0].update(provider=meant),
    ),
    Case(
        "duplicate_identifier",
        lambda: two_records(record("www", "api", "A", "10.0.0.2")),
        "Give each record of a zone its own",
        lambda e: zone_file(e)["records"][1].update(identifier="api"),
    ),
    Case(
        "duplicate_record",
        lambda: two_records(record("again", "www", "A", "10.0.0.1")),
        "Keep one",
        lambda e: zone_file(e)["records"].pop(),
    ),
    Case(
        "record_clash",
        lambda: two_records(record("alias", "www", "CNAME", "lb.example.net")),
        "Keep one",
        lambda e: zone_file(e)["records"].pop(0),
    ),
    Case(
        "duplicate_zone",
        lambda: Estate().zone_file().zone_file(identifier="again"),
        "Keep one",
        lambda e: e.files.pop("/zones/again.yml"),
    ),
    Case(
        "too_many_records",
        lambda: Estate().zone_file(*addresses(3), max_records=2),
        r"Raise `(\w+)`, up to (\d+)",
        lambda e, key, most: zone_file(e).update({key: int(most)}),
    ),
    Case(
        "provider_quirk",
        lambda: zone(certificates=[pack("a", "shop.example") | {"wait_for_active_status": True}]),
        "Remove the field",
        lambda e: listed(e)[0]["certificates"][0].pop("wait_for_active_status"),
    ),
    Case(
        "unlisted_setting",
        lambda: zone(settings={"frobnicate": "on"}),
        "Remove it",
        lambda e: listed(e)[0]["settings"].clear(),
    ),
    Case(
        "deprecated_setting",
        lambda: zone(settings={"brotli": "on"}),
        "Remove it",
        lambda e: listed(e)[0]["settings"].clear(),
    ),
    Case(
        "undeclared_script",
        edited(
            lambda: zone(
                workers=[{"identifier": "api", "pattern": "shop.example/*", "script_name": "edges"}]
            ),
            lambda e: listed(e).append(script()),
        ),
        r"Did you mean `(\w+)`",
        lambda e, meant: listed(e)[0]["workers"][0].update(script_name=meant),
    ),
    Case(
        "domain_not_allowed",
        lambda: Estate().member("ana", "DNS", email="ana@other.example"),
        r"add the domain to (\w+)",
        lambda e, key: e.files["/settings.yml"][key].append("other.example"),
    ),
    Case(
        "empty_allow_list",
        edited(
            lambda: Estate().member("ana", "DNS"),
            lambda e: e.files["/settings.yml"].pop("cloudflareEmailDomainAllowList"),
        ),
        "List the members' email domains",
        lambda e: e.files["/settings.yml"].update(cloudflareEmailDomainAllowList=["example.com"]),
    ),
]


@pytest.mark.parametrize("case", PEERINGS + AWS_RESOURCES + CLOUDFLARE, ids=lambda case: case.code)
def test_a_followed_remedy_leaves_a_clean_inventory(check, case):
    problems = check(fleet := case.faulty())
    remedies = [problem.remedy for problem in problems if problem.code == case.code]
    said = next(filter(None, (re.search(case.says, remedy) for remedy in remedies)), None)
    assert said, problems
    case.mend(fleet, *said.groups())
    assert check(fleet) == ()


@pytest.mark.parametrize(
    ("code", "line", "says", "mended"),
    [
        ("invalid_syntax", b"labels:\n\ta: b", "spaces in place of the tab", b"  a: b"),
        ("invalid_syntax", b"```", "Remove the Markdown fence", b""),
        ("duplicate_key", b"name: netops", "Keep one of the two", b""),
        ("too_large", b"a: " + b"[" * 2 * MAX_DEPTH + b"]" * 2 * MAX_DEPTH, "Flatten it", b"a: []"),
        ("unreadable_file", "a: é".encode("latin-1"), "Save the file as UTF-8", "a: é".encode()),
    ],
    ids=["tab", "fence", "twice", "deep", "encoding"],
)
def test_the_line_that_is_named_is_the_one_to_mend(tmp_path, code, line, says, mended):
    path = pair().write_inventory(tmp_path) / f"data{account_file('netops')}"
    path.write_bytes(path.read_bytes() + line + b"\n")
    [problem] = validate(load_inventory(tmp_path))
    assert (problem.code, says in problem.remedy) == (code, True), problem
    lines = path.read_bytes().splitlines()
    lines[problem.origin.line - 1] = mended
    (tmp_path / problem.origin.file).write_bytes(b"\n".join(lines))
    assert validate(load_inventory(tmp_path)) == ()


def api_of(fleet):
    return fleet.world["vpcs"]["birch"]["endpoints"]


def meshed(tag):
    fleet = pair().network("ci", "netops", "10.9.0.0/16", tags={"mesh": "ci"})
    return fleet.mesh("alder", "netops", {"mesh": tag})


def with_twin_range():
    fleet = pair().vpc("db", "netops", "10.1.0.0/16")
    return fleet.link("birch", "db", manageRoutes=False)


IN_THE_CLOUD = [
    Case(
        "pending",
        edited(pair, lambda f: f["birch"]["network"].update(vpc="10.22.0.0/16")),
        "check `network.vpc`",
        lambda f: f["birch"]["network"].update(vpc="10.2.0.0/16"),
    ),
    Case(
        "empty_mesh",
        lambda: meshed("CI"),
        "must equal the VPCs' tags",
        lambda f: f.entry("alder-mesh").update(tags={"mesh": "ci"}),
    ),
    Case("duplicate_rule", with_twin_range, "Remove one", lambda f: f.remove("birch-to-db")),
    Case(
        "ambiguous_api_endpoint",
        edited(pair, lambda f: api_of(f).update(second=api_of(f)["birch"])),
        "Take that tag off",
        lambda f: api_of(f).pop("second"),
    ),
    Case(
        "ambiguous_api_group",
        edited(pair, lambda f: api_of(f)["birch"]["security_groups"].append("old-default-sg")),
        "Detach",
        lambda f: api_of(f)["birch"]["security_groups"].pop(),
    ),
    Case(
        "api_group_not_found",
        edited(pair, lambda f: api_of(f)["birch"].update(security_groups=["other"])),
        "Attach",
        lambda f: api_of(f)["birch"]["security_groups"].append("birch-default-sg"),
    ),
]


@pytest.mark.parametrize("case", IN_THE_CLOUD, ids=lambda case: case.code)
def test_a_followed_remedy_gives_the_links(tmp_path, case):
    problems = desires_of(fleet := case.faulty(), tmp_path)["netops"].problems
    assert any(p.code == case.code and case.says in p.remedy for p in problems), problems
    case.mend(fleet)
    desired = desires_of(fleet, tmp_path)["netops"]
    assert (desired.problems, desired.held, bool(desired.items)) == ([], [], True)


def test_a_kind_that_is_listed_as_unmanaged_stops_nothing(desk):
    shop = Shop().add("glacier", "events").add("ecr", "images")
    [problem] = desk.desire(shop).problems
    setting = re.search(r"the setting `(\w+)`", problem.remedy)[1]
    assert desk.codes(shop, **{setting: ["glacier"]}) == set()
