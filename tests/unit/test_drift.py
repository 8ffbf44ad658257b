"""What `drift` makes of a provider's reading, of route tables and of Cloudflare's answers."""

import json
import re
from dataclasses import replace
from ipaddress import IPv4Network
from types import SimpleNamespace

import pytest

from moorings.contract.findings import Reading, Unseen
from moorings.contract.integration import Drift
from moorings.contract.keys import ResourceKey
from moorings.contract.resource import sealed
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.drift_fields import arguments_of
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.integrations.aws_resources.kinds import TYPES, s3_types
from moorings.integrations.aws_resources.kinds.rds_types import DATABASE
from moorings.integrations.cloudflare import types as cloudflare
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.network.parts import Route
from moorings.operations.drift import StackDrift
from moorings.problems import Failure, Problem
from moorings.report.drift import drift_json, drift_line, drift_lines
from moorings.settings import Settings
from moorings.sources.folder import load_inventory
from tests.support import topology
from tests.support.all_kinds import all_kinds
from tests.support.cloudflare import Estate, entry, script
from tests.support.cloudflare_desk import RESOURCES, open_desk
from tests.support.fleet import Fleet, pair
from tests.support.namespaces import UID, Desk, Shop, policy, short_type

QUEUE, TOPIC, KEY = "aws:sqs/queue:Queue", "aws:sns/topic:Topic", "aws:kms/key:Key"
PUBLIC = policy("sqs:SendMessage", Principal="*")


def lines(found):
    return [str(drift_line(replace(f, item=None))).strip() for f in found if isinstance(f, Drift)]


class Applied:
    """A stack whose resources the provider reads as they were, but for what a test changes."""

    def __init__(self, folder, shop):
        self.desk, self.shop = Desk(folder), shop
        self.desk.apply(shop)
        self.answers = self.desk.aws.answers
        self.answers["describe_db_instances"] = None
        self.live, self.failed = dict(self.desk.state.cloud), {}

    def key(self, token):
        [key] = (key for key in self.live if key.type == token)
        return key

    def left(self, token, **outputs):
        """What the apply read back."""
        urn = self.live[self.key(token)].urn
        raws = (raw for raw in self.desk.state.raw_resources if raw["urn"] == urn)
        edited = [raw | {"outputs": raw["outputs"] | outputs} for raw in raws]
        self.desk.state = self.desk.state.with_entries(edited)
        return self.now(token, **outputs)

    def now(self, token, **outputs):
        resource = self.live[key := self.key(token)]
        self.live[key] = replace(resource, outputs={**resource.outputs, **outputs})
        return self

    def findings(self):
        reading = Reading(self.live, self.failed)
        return AwsResources().drift(self.desk.context(self.shop), self.desk.state, [], reading)

    def lines(self):
        return lines(self.findings())


@pytest.fixture
def applied(tmp_path):
    return lambda shop: Applied(tmp_path, shop)


def queues(**defaults):
    shop = Shop()
    return shop.add("sqs", "work", specs=[shop.group("queues", defaults, JOBS="jobs")])


@pytest.mark.slow
def test_all_that_any_kind_sets_is_compared(desk):
    made = desk.resources(all_kinds(desk))
    tokens = {short_type(token): token for token in TYPES}
    assert {kind for kind, _ in made} == tokens.keys()
    for (kind, _), inputs in made.items():
        assert {name.lower() for name in inputs} <= arguments_of(tokens[kind]), kind
        assert "arn" not in arguments_of(tokens[kind]) or kind == "kinesis.Stream"


@pytest.mark.parametrize(
    ("then", "now", "fields"),
    [
        ({}, {"status": "backing-up", "latestRestorableTime": "later", "replicas": ["r"]}, []),
        ({}, {"publiclyAccessible": False, "iops": 0, "domain": ""}, []),
        ({}, {"publiclyAccessible": True}, ["publiclyAccessible"]),
        ({"vpcSecurityGroupIds": ["a", "b"]}, {"vpcSecurityGroupIds": ["b", "a"]}, []),
        ({"maxAllocatedStorage": 500}, {"allocatedStorage": 400, "iops": 12000}, []),
        ({"maxAllocatedStorage": 100}, {"allocatedStorage": 200}, ["allocatedStorage"]),
        ({"multiAz": True, "availabilityZone": "a"}, {"availabilityZone": "b"}, []),
        ({"autoMinorVersionUpgrade": True}, {"engineVersion": "15.7"}, []),
        ({"autoMinorVersionUpgrade": True}, {"engineVersion": "16.1"}, ["engineVersion"]),
        ({}, {"engineVersion": "15.7"}, ["engineVersion"]),
        # The apply's own change, before and after the maintenance window.
        ({"instanceClass": "db.old"}, {}, []),
        ({"instanceClass": "db.old"}, {"instanceClass": "db.t3.micro"}, []),
        ({"instanceClass": "db.old"}, {"instanceClass": "db.other"}, ["instanceClass"]),
    ],
)
def test_what_aws_changes_by_itself_is_no_drift(applied, then, now, fields):
    found = applied(Shop().add("rds", "orders")).left(DATABASE, **then).now(DATABASE, **now)
    assert [one.field for one in found.findings() if isinstance(one, Drift)] == fields


def test_only_declared_tags_count(applied):
    stack = applied(Shop().add("rds", "orders"))
    tags = stack.live[stack.key(DATABASE)].output("tags")
    assert stack.now(DATABASE, tags=tags | {"theirs": "x"}, tagsAll={"theirs": "x"}).lines() == []
    assert stack.now(DATABASE, tags=tags | {"app": "other"}).lines() == [
        "changed database orders: tags.app is `other`, not `webshop`"
    ]


def test_only_a_call_about_tags_can_have_changed_a_tag_and_it_changes_nothing_else(applied):
    stack = applied(Shop().add("rds", "orders")).now(DATABASE, tags={}, instanceClass="db.other")
    trails = {one.field: one.trails[0] for one in stack.findings() if isinstance(one, Drift)}
    calls = ("RemoveTagsFromResource", "ModifyDBInstance")
    assert [bool(re.search(trails["tags.app"].calls, call)) for call in calls] == [True, False]
    assert [bool(re.search(trails["instanceClass"].calls, call)) for call in calls] == [False, True]


def test_ignored_arguments_are_left_to_others(applied):
    ignoring = {"lifecycle": {"ignore_changes": ["instance_class"]}}
    stack = applied(Shop().add("rds", "orders", defaults=ignoring))
    assert stack.now(DATABASE, instanceClass="db.other").lines() == []


@pytest.mark.parametrize("live", [sealed("hunter2"), "hunter2", {"nested": sealed("hunter2")}])
def test_a_secret_shows_only_that_it_differs(applied, live):
    stack = applied(Shop().add("rds", "orders"))
    password = stack.live[stack.key(DATABASE)].output("password")
    found = [one for one in stack.now(DATABASE, password=live).findings() if isinstance(one, Drift)]
    assert lines(found) == ["changed database orders: password differs, and is secret"]
    document = json.dumps(drift_json([StackDrift("stack", found, [])]))
    assert not {password, "hunter2"} & {*document.split('"')}


def test_a_declared_policy_is_compared_by_statement_whatever_its_spelling(applied):
    stack = applied(queues(policy=policy("sqs:SendMessage", Principal={"AWS": "arn:a"}, Sid="In")))
    respelt = policy(["sqs:SendMessage"], ["*"], Principal={"AWS": ["arn:a"]}, Sid="In")
    assert stack.now(QUEUE, policy=json.dumps(respelt, indent=4)).lines() == []
    respelt["Statement"] += PUBLIC["Statement"]
    [line] = stack.now(QUEUE, policy=json.dumps(respelt)).lines()
    assert line.startswith('changed queue jobs: policy has gained `{"Effect": "Allow", "Principal"')


def test_a_dead_key_and_an_overwritten_secret_are_reported_after_an_update_has_stored_them(applied):
    secret = {"path": "secrets/shop/payment", "field": "all"}
    stack = applied(queues().add("secrets-manager", "api", secret=secret))
    version = "aws:secretsmanager/secretVersion:SecretVersion"
    assert stack.left(version, versionStages=["AWSCURRENT", "blue"]).lines() == []
    stack.left(version, versionStages=["AWSPREVIOUS"])
    assert stack.left("aws:iam/accessKey:AccessKey", status="Inactive").lines() == [
        'changed secret version api: versionStages is `["AWSPREVIOUS"]`, not `["AWSCURRENT"]`',
        "changed access key work: status is `Inactive`, not `Active`",
    ]


def test_an_undeclared_policy_is_still_reported_after_an_update_has_stored_it(applied):
    [line] = applied(queues()).left(QUEUE, policy=json.dumps(PUBLIC)).lines()
    assert line.startswith("unmanaged policy statement of queue jobs ({")


@pytest.mark.parametrize(
    ("kind", "token", "default"),
    [
        ("kms", KEY, policy("kms:*", Principal={"AWS": f"arn:aws:iam::{UID}:root"})),
        (
            "sns",
            TOPIC,
            policy(
                ["SNS:Publish", "SNS:Subscribe"],
                Principal={"AWS": "*"},
                Condition={"StringEquals": {"AWS:SourceOwner": UID}},
            ),
        ),
    ],
)
def test_the_policy_that_aws_gives_is_not_unmanaged(applied, kind, token, default):
    stack = applied(Shop().add(kind, "one"))
    assert stack.now(token, policy=json.dumps(default)).lines() == []
    foreign = json.dumps(default).replace(UID, "2" * 12)
    assert len(stack.now(token, policy=foreign).lines()) == 1


def test_a_buckets_own_view_of_its_settings_counts_only_for_undeclared_ones(applied):
    stack = applied(Shop().add("s3", "files"))
    stale = {"versioning": {"enabled": True}, "requestPayer": "BucketOwner", "corsRules": []}
    assert stack.now(s3_types.BUCKET, **stale).lines() == []
    assert stack.now(s3_types.BUCKET, corsRules=[{"allowedOrigins": ["*"]}]).lines() == [
        'unmanaged CORS setting of bucket files ([{"allowedOrigins": ["*"]}])'
    ]


@pytest.mark.parametrize(("acl", "count"), [("private", 1), ("public-read", 0)])
def test_an_undeclared_grant_to_everyone_outlasts_an_update(applied, acl, count):
    everyone = {"uri": "http://acs.amazonaws.com/groups/global/AllUsers", "permissions": ["READ"]}
    stack = applied(Shop().add("s3", "files", defaults={"acl": acl}))
    assert len(stack.now(s3_types.BUCKET, grants=[everyone]).lines()) == 1
    assert len(stack.left(s3_types.BUCKET, grants=[everyone]).lines()) == count


def test_a_deleted_bucket_is_one_finding(applied):
    stack = applied(Shop().add("s3", "files"))
    bucket = stack.live[stack.key(s3_types.BUCKET)]
    settings = (raw for raw in stack.desk.state.raw_resources if raw["type"] in s3_types.SETTINGS)
    stack.desk.state = stack.desk.state.with_entries(
        [raw | {"deletedWith": bucket.urn} for raw in settings]
    )
    stack.live = {key: one for key, one in stack.live.items() if key.type not in s3_types.TYPES}
    assert stack.lines() == ["missing bucket files"]


def test_what_is_attached_to_a_user(applied):
    stack = applied(Shop().add("aws-iam-service-account", "robot", policies=["ReadOnlyAccess"]))
    attached = [{"PolicyArn": f"arn:aws:iam::aws:policy/{n}"} for n in ("ReadOnlyAccess", "Admin")]
    keys = {"id-of-robot": "Active", "AKIAOLD": "Inactive", "AKIANEW": "Active"}
    stack.answers |= {
        "list_attached_user_policies": lambda **asked: (
            {"AttachedPolicies": attached[1:]}
            if "Marker" in asked
            else {"AttachedPolicies": attached[:1], "Marker": "more"}
        ),
        "list_user_policies": {"PolicyNames": ["debug"]},
        "list_groups_for_user": {"Groups": [{"GroupName": "admins"}]},
        "list_access_keys": {
            "AccessKeyMetadata": [{"AccessKeyId": k, "Status": v} for k, v in keys.items()]
        },
    }
    assert stack.lines() == [
        "unmanaged attached policy of user robot (arn:aws:iam::aws:policy/Admin)",
        "unmanaged inline policy of user robot (debug)",
        "unmanaged group of user robot (admins)",
        "unmanaged access key of user robot (AKIANEW)",
    ]


@pytest.mark.parametrize(("ignored", "count"), [([], 1), (["inline_policy"], 0)])
def test_a_roles_inline_policy_may_be_left_to_others(applied, ignored, count):
    trust, lifecycle = {"Service": ["ec2.amazonaws.com"]}, {"ignore_changes": ignored}
    stack = applied(Shop().add("aws-iam-role", "one", assume_role=trust, lifecycle=lifecycle))
    inline = [{"name": "debug", "policy": json.dumps(policy("*"))}]
    assert len(stack.now(iam.ROLE, inlinePolicies=inline).lines()) == count


def test_an_unread_resource_is_neither_missing_nor_clean_and_hides_no_other(applied):
    def denied(**asked):
        raise Failure.of("aws_failed", "denied")

    stack = applied(Shop().add("rds", "orders").add("aws-iam-service-account", "robot"))
    del stack.live[key := ResourceKey(DATABASE, "orders")]
    stack.failed[key] = (Problem("unreadable", "denied"),)
    stack.answers["list_user_policies"] = denied
    found = stack.now(iam.USER, path="/other/").findings()
    assert lines(found) == ["changed user robot: path is `/other/`, not unset"]
    whole = StackDrift("stack", [], [one for one in found if isinstance(one, Unseen)])
    assert str(next(drift_lines([whole]))) == "stack: incomplete, 2 not read, nothing found"
    unread = drift_json([whole])["stacks"][0]["unread"]
    assert unread == ["database orders", "what is attached to user robot"]


def test_the_clouds_text_stays_on_its_line(applied):
    [line] = applied(Shop().add("kms", "one")).now(KEY, description="a\n::error::b").lines()
    assert 'is `"a\\n::error::b"`' in line


class Links(topology.Estate):
    """app and db, whose link routes all tables unless told otherwise, and ci and logs."""

    def __init__(self, folder, **sides):
        fleet = Fleet().account("netops").account("data")
        for number, name in enumerate(("app", "db", "ci", "logs"), 1):
            fleet.vpc(name, "data" if name == "ci" else "netops", f"10.{number}.0.0/16")
        super().__init__(fleet.join("app", "db", **sides).join("ci", "logs"), folder)
        self.extras, self.entries = {}, None
        self.apply()
        self.link_id = self.live["app-to-db"].id
        [self.table, *_] = (f"rtb-{name}" for name in fleet.world["vpcs"]["app"]["route_tables"])

    def route_tables(self, place):
        return {
            vpc: [replace(t, **self.extras) if t.id == self.table else t for t in tables]
            for vpc, tables in super().route_tables(place).items()
        }

    def prefix_list(self, place, list_id):
        if self.entries is None:
            raise Failure.of("aws_failed", "ec2:GetManagedPrefixListEntries: denied")
        return tuple(map(IPv4Network, self.entries))

    def findings(self):
        inventory = load_inventory(self.fleet.write_inventory(self.folder))
        context = SimpleNamespace(inventory=inventory, settings=Settings(), ec2=self)
        return VpcPeerings().drift(context, self.states()["netops"], [])

    def unseen(self):
        return [one.what for one in self.findings() if isinstance(one, Unseen)]


def test_a_route_added_over_a_link_is_unmanaged_and_names_its_table(tmp_path):
    links = Links(tmp_path)
    assert links.findings() == []
    links.extras = {"tags": {"Name": "private\nup"}}
    links.routes[links.table, "10.0.0.0/8"] = Route(links.link_id, False)
    assert lines(links.findings()) == [
        f"unmanaged route 10.0.0.0/8 in {links.table} (private up) of app ({links.link_id})"
    ]


def test_a_side_that_leaves_its_routes_to_others_says_so_and_is_quiet(tmp_path):
    links = Links(tmp_path, requester={"routes": []})
    links.routes[links.table, "10.2.0.0/16"] = Route(links.link_id, False)
    assert lines(links.findings()) == []
    assert links.unseen() == ["the routes of app over app-to-db, which are left to others"]


@pytest.mark.parametrize(("cidr", "count"), [("10.2.1.0/24", 1), ("10.2.0.0/16", 0)])
def test_a_propagated_route_overrides_only_if_it_is_more_specific(tmp_path, cidr, count):
    links = Links(tmp_path)
    links.extras = {"propagated": {cidr: Route("vgw-1", False)}}
    assert ["which is propagated" in line for line in lines(links.findings())] == [True] * count


def test_a_prefix_list_overrides_by_its_entries_and_is_a_doubt_without_the_right(tmp_path):
    links = Links(tmp_path)
    links.routes[links.table, "pl-0123456789abcdef0"] = Route("tgw-1", False)
    assert lines(links.findings()) == []
    [doubt] = links.unseen()
    assert "GetManagedPrefixListEntries" in doubt
    links.entries = ["10.2.0.0/16", "10.0.0.0/8"]
    assert links.findings() == []
    links.entries.append("10.2.1.0/24")
    [line] = lines(links.findings())
    assert line.startswith("changed overriding route 10.2.1.0/24 (in pl-0123456789abcdef0) in ")
    assert [link.name for link in links.topology().peerings if link.drift] == ["app-to-db"]


def test_a_vpc_that_loses_the_tags_of_its_mesh_is_named(tmp_path):
    fleet = pair().network("ci", "netops", "10.9.0.0/16", tags={"use": "ci"})
    estate = topology.Estate(fleet.mesh("alder", "netops", {"use": "ci"}, "mesh"), tmp_path).apply()
    fleet.world["vpcs"]["ci"]["tags"] = {}
    found = [line for link in estate.topology().peerings for line in lines(link.drift)]
    assert [line.partition(", ")[2] for line in found] == [
        "which leaves its mesh: tags.use is unset, not `ci`"
    ]


def test_a_database_that_is_public_undeclared_is_reported_after_an_update_has_stored_it(applied):
    token = "aws:rds/instance:Instance"
    [line] = applied(Shop().add("rds", "orders")).left(token, publiclyAccessible=True).lines()
    assert line.endswith("publiclyAccessible is `true`, not `false`")
    declared = Shop().add("rds", "orders", overrides={"publicly_accessible": True})
    assert applied(declared).left(token, publiclyAccessible=True).lines() == []


def test_a_link_that_cannot_be_read_hides_no_other(tmp_path):
    links = Links(tmp_path)
    links.denied.add("data")
    links.unroute("app-to-db", "app", tables=1)
    assert lines(links.findings()) == [f"missing route 10.2.0.0/16 in {links.table} of app"]
    assert links.unseen() == ["link ci-to-logs"]


def test_cloudflares_values_are_json_by_path_and_its_secrets_only_differ(tmp_path, monkeypatch):
    domain, hsts = "shop.example", {"enabled": True, "max_age": 600}
    settings = {"security_header": hsts, "ciphers": ["A", "B"]}
    record = {"identifier": "caa", "name": domain, "type": "CAA", "ttl": 60}
    record["data"] = {"flags": 0, "tag": "issue", "value": "ca.example"}
    zone = entry("zone", "shop", zone=domain, settings=settings, records=[record])
    job = entry("logpush_job", "job", zone=domain, dataset="dns_logs", destination_conf="s3://a")
    with open_desk(tmp_path, monkeypatch) as desk:
        estate = desk.hold(Estate().namespace(zone, script(), job | {"enabled": True}), RESOURCES)

        def found():
            state = desk.state(RESOURCES)
            return lines(desk.integration(RESOURCES).drift(desk.context(estate), state, []))

        [job_id] = (i for key, i in desk.state(RESOURCES).ids.items() if key.type == cloudflare.JOB)
        live = {"id": job_id, "dataset": "dns_logs", "enabled": True, "destination_conf": "s3://a"}
        desk.store.collection("logpush/jobs", domain)[job_id] = live
        header = {"strict_transport_security": dict(hsts)}
        desk.store.collection("settings", domain).update(
            security_header={"id": "security_header", "value": header},
            ciphers={"id": "ciphers", "value": ["B", "A"]},
        )
        assert found() == []

        header["strict_transport_security"]["enabled"] = False
        desk.store.collection("settings", domain)["ciphers"]["value"] = ["C"]
        desk.store.one("dns_records", domain)["data"]["flags"] = 128
        desk.store.one("workers/scripts")["content"] = "token = 'hunter2'"
        live["destination_conf"] = "s3://hunter2"
        assert sorted(line.partition(": ")[2] for line in found()) == [
            "code is `edited`, not `as applied`",
            "data.flags is `128`, not `0`",
            "destination differs, and is secret",
            'value is `["C"]`, not `["A", "B"]`',
            "value.strict_transport_security.enabled is `false`, not `true`",
        ]


def test_for_cloudflare_who_points_to_its_audit_log():
    stack = StackDrift("dns", [Drift("missing", "record", "www A")], [], audit_log="its audit log")
    assert "  For who and when, see its audit log." in map(str, drift_lines([stack]))
    assert drift_json([stack])["stacks"][0]["audit_log"] == "its audit log"
