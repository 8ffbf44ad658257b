"""What plans make of the things that colleagues add or change by hand."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.drift_fields import changed_fields
from moorings.integrations.aws_resources.kept_changes import kept_changes
from moorings.integrations.aws_resources.kinds.cloudfront_types import DISTRIBUTION
from moorings.integrations.aws_resources.kinds.kinesis import STREAM
from moorings.integrations.aws_resources.kinds.msk_types import ASSOCIATION
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET_VERSION
from moorings.integrations.aws_resources.lambdas import FUNCTION
from tests.support.namespaces import Shop
from tests.support.servers_in_a_vpc import Yard, desk_for_a_yard, forward, on_path
from tests.support.web_kinds import site


@pytest.fixture
def desk(tmp_path):
    return desk_for_a_yard(tmp_path)


def loss(desk, shop, key, live, kept=()):
    """Of an update that returns a resource from these live values to what the files say."""
    stored = desk.state.cloud[key]
    live = {**stored.inputs, **live}
    wanted = {**stored.inputs, **{name: live[name] for name in kept}}
    found = desk.desire(shop).loss_of(Proposal("update", key, (), live, wanted, stored))
    return found and (found.addresses[0].name, found.caution)


def test_taking_an_origin_or_an_aliases_certificate_needs_consent(desk):
    shop, key = (
        Shop().add("s3-cloudfront", "web", defaults=site()),
        ResourceKey(DISTRIBUTION, "web"),
    )
    made = desk.apply(shop)["cloudfront.Distribution", "web"]
    assert loss(desk, shop, key, {"comment": "by hand"}) is None
    name, caution = loss(desk, shop, key, {"origins": [*made["origins"], {"originId": "api"}]})
    assert (name, "removes the origin api" in caution) == ("web/undeclared", True)
    _, caution = loss(desk, shop, key, {"aliases": ["cdn.example.com"]}, kept=["aliases"])
    assert "certificate from the alias cdn.example.com" in caution


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"restriction_type": "none"}, []),
        ({"restriction_type": "whitelist", "locations": "de"}, ["DE"]),
    ],
)
def test_a_distributions_countries_are_always_sent(desk, written, sent):
    defaults = site(restrictions={"geo_restriction": written})
    made = desk.resources(Shop().add("s3-cloudfront", "web", defaults=defaults))
    assert (
        made["cloudfront.Distribution", "web"]["restrictions"]["geoRestriction"]["locations"]
        == sent
    )


def test_dropping_a_kafka_user_that_no_file_had_needs_consent(desk):
    yard, key = Yard().msk(), ResourceKey(ASSOCIATION, "events")
    ours = desk.apply(yard)["msk.ScramSecretAssociation", "events"]["secretArnLists"]
    assert loss(desk, yard, key, {"secretArnLists": []}) is None
    name, caution = loss(desk, yard, key, {"secretArnLists": [*ours, "arn-of-theirs"]})
    assert (name, "arn-of-theirs" in caution, ours[0] in caution) == (
        "events/undeclared",
        True,
        False,
    )


def test_a_rule_whose_priority_is_taken_stops_the_entry_before_any_is_rewritten(desk):
    first = on_path("/a", forward(blue=100))
    desk.apply(Yard().alb(rules=[first]))
    longer = Yard().alb(rules=[on_path("/new", forward(blue=100)), first])
    for priority, codes in (("50", set()), ("2", {"unmanaged_resource"})):
        rules = [{"Priority": one, "RuleArn": f"rule-{one}"} for one in ("1", priority)]
        desk.aws.answers["describe_rules"] = {"Rules": rules}
        assert desk.codes(longer) == codes
    assert "far higher number" in desk.desire(longer).problems[0].remedy


def test_a_new_identifier_makes_no_second_zone(desk):
    desk.apply(Shop().add("route53-zone", "dns", name="example.com"))
    assert desk.codes(Shop().add("route53-zone", "other", name="example.net")) == set()
    assert desk.codes(Shop().add("route53-zone", "other", name="Example.com.")) == {
        "duplicate_resource"
    }


def test_two_new_entries_make_no_two_zones_for_one_domain(desk):
    shop = Shop().add("route53-zone", "dns", name="example.com").add("ecr", "other")
    problems = desk.desire(shop.add("route53-zone", "twin", name="example.com")).problems
    assert {(one.code, *one.items) for one in problems} == {
        ("duplicate_resource", "dns-route53-zone"),
        ("duplicate_resource", "twin-route53-zone"),
    }


HERE = {"set_identifier": "ours", "geolocation_routing_policy": {"country": "DE"}}
SHARE = {"set_identifier": "ours", "weighted_routing_policy": {"weight": 1}}


@pytest.mark.parametrize(
    ("ours", "theirs", "is_refused"),
    [
        ({}, {"Type": "CNAME"}, True),
        ({}, {"Type": "TXT"}, False),
        ({}, {"Type": "CNAME", "Name": "api.example.com."}, False),
        ({}, {"SetIdentifier": "theirs", "Weight": 1}, True),
        (SHARE, {}, True),
        (SHARE, {"SetIdentifier": "theirs", "Weight": 0}, False),
        (SHARE, {"SetIdentifier": "theirs", "Region": "us-east-1"}, True),
        (HERE, {"SetIdentifier": "theirs", "GeoLocation": {"CountryCode": "DE"}}, True),
        (HERE, {"SetIdentifier": "theirs", "GeoLocation": {"CountryCode": "FR"}}, False),
    ],
)
def test_a_record_that_someone_has_put_in_the_way_stops_the_plan(desk, ours, theirs, is_refused):
    record = {"name": "www", "type": "A", "records": ["192.0.2.1"], **ours}
    desk.apply(shop := Shop().add("route53-zone", "dns", name="example.com", records=[record]))
    live = [{"Name": "www.example.com.", "Type": "A", **theirs}]
    desk.aws.answers["list_resource_record_sets"] = {
        "ResourceRecordSets": live,
        "IsTruncated": False,
    }
    assert desk.codes(shop) == ({"record_conflict"} if is_refused else set())
    shop.listed("dns")["records"] = []
    assert desk.codes(shop) == set()


def kept(desk, shop, key, **outputs):
    plan = SimpleNamespace(changes=())
    return [*kept_changes(plan, desk.state, {key: outputs}, desk.items(shop).values())]


def test_a_value_that_the_files_have_taken_over_gets_no_warning(desk):
    def with_shards(number):
        return Shop().add("kinesis", "clicks", defaults={"shard_count": number})

    desk.apply(with_shards(2))
    [warning] = kept(desk, with_shards(2), ResourceKey(STREAM, "clicks"), shardCount=8)
    assert "shardCount is 8" in warning.message
    assert kept(desk, with_shards(8), ResourceKey(STREAM, "clicks"), shardCount=8) == []


def test_an_overwritten_secret_has_a_remedy_that_needs_no_field(desk):
    desk.apply(yard := Yard().msk())
    [key] = (key for key in desk.state.cloud if key.type == SECRET_VERSION)
    [warning] = kept(desk, yard, key, versionStages=["AWSPREVIOUS"])
    assert "update-secret-version-stage" in warning.remedy


def test_an_archive_that_no_read_returns_is_no_change(desk):
    desk.apply(Shop().add("kinesis", "clicks", defaults={"shard_count": 1}))
    stream = desk.state.cloud[ResourceKey(STREAM, "clicks")]
    archive = {"4dabf18193072939515e22adb298388d": "0def7320c3a5731c473e5ecbe6d01bc7", "path": "a"}
    stored = replace(stream, type=FUNCTION, outputs={"code": archive, "codeSha256": "one"})
    live = replace(stored, outputs={"codeSha256": "two"})
    changed = changed_fields(desk.state.item_of(stream).spec, stored, live)
    assert [one.path for one in changed] == ["codeSha256"]
