"""The note of an update holds all that `repair` needs to look its resources up."""

import contextvars
import json
from datetime import UTC, datetime, timedelta

import pytest

from moorings.contract.resource import Resource
from moorings.contract.state import StackState, mark_of
from moorings.contract.traces import Attempt, Found, ImportId, Leftover, stand_in_for, with_ids
from moorings.engine.automation.jobs import Step
from moorings.engine.automation.trace import trace
from moorings.engine.planning.noting import noted
from moorings.engine.program import Program
from moorings.engine.providers import assign_providers
from moorings.engine.stacks.edits import with_attempts, with_under_way
from moorings.integrations.aws_resources.iam import USER_ATTACHMENT
from moorings.integrations.aws_resources.inspection import locator
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import KINDS, TYPES
from moorings.integrations.aws_resources.kinds.s3_types import SETTINGS
from tests.support.all_kinds import all_kinds
from tests.support.namespaces import Desk, short_type
from tests.unit.test_labels import LINK

pytestmark = pytest.mark.slow

EMPTY = StackState("aws-resources.shop", AwsItem, None)
NOW = datetime.now(UTC)
WINDOW = {"since": NOW - timedelta(minutes=1), "until": NOW}
EMPTY_LISTS = {
    "list_certificates": {"CertificateSummaryList": []},
    "list_cloud_front_origin_access_identities": {"CloudFrontOriginAccessIdentityList": {}},
    "list_distributions": {"DistributionList": {}},
}


def noted_state(items, creating):
    providers = assign_providers(EMPTY, [scope for item in items for scope in item.scopes()])
    program = Program(tuple(items), providers, EMPTY.ledger)
    entries = contextvars.Context().run(trace, EMPTY.name, program, {})
    keys = (key for item in creating for key in item.resources())
    steps = [Step("create", f"urn::p::{key.type}::{key.name}", key.type) for key in keys]
    return noted(EMPTY, entries, steps)


class Killed:
    """An apply of all kinds that was killed a minute ago, and an AWS that has nothing."""

    def __init__(self, folder):
        self.desk = Desk(folder)
        shop = all_kinds(self.desk)
        self.items = [*self.desk.items(shop).values()]
        self.context = self.desk.context(shop)
        self.state = noted_state(self.items, self.items)
        self.entries = {Resource.parse(e).key: e for e in self.state.under_way.entries}
        self.keys = [key for item in self.items for key in item.resources()]
        self.answers = self.desk.aws.answers | EMPTY_LISTS

    def key(self, kind, name):
        [key] = (k for k in self.keys if (short_type(k.type), k.name) == (kind, name))
        return key

    def tags(self, key):
        return self.entries[key]["inputs"].get("tags", {})

    def fates(self, *keys, lacking=(), **answers):
        """Looks these up in a state that has all the others, whose ids are their names."""
        self.desk.aws.answers = self.answers | answers
        held = {key: entry for key, entry in self.entries.items() if key not in (*keys, *lacking)}
        ids = {stand_in_for(entry["urn"]): key.name for key, entry in held.items()}
        entries = [{"id": key.name} | e if e["custom"] else e for key, e in held.items()]
        attempts = [
            Attempt.of(e["urn"], with_ids(e["inputs"], ids), **WINDOW, is_cut_short=True)
            for e in map(self.entries.get, keys)
        ]
        state = with_attempts(with_under_way(self.state, None).with_entries(entries), attempts)
        locate, scope = locator(self.context, state), self.items[0].scopes()[0]
        return [locate(Resource.parse(self.entries[key]), scope) for key in keys]


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    return Killed(tmp_path_factory.mktemp("killed"))


def test_each_resource_is_noted_with_its_name_and_secrets_are_sealed(killed):
    items, state = killed.items, killed.state
    assert {item.kind for item in items} >= KINDS.keys()
    pending = {operation.resource.key: operation.resource for operation in state.pending}
    assert pending.keys() == {key for item in items for key in item.resources()}
    names = {p.key: p.cloud_name for item in items for p in item.spec.parts() if p.cloud_name}
    assert {key: pending[key].input(TYPES[key.type].named_by) for key in names} == names

    [ledger] = [raw for raw in state.raw_resources if raw["type"].endswith("Ledger")]
    assert "password" in ledger["inputs"]["underWay"]["plaintext"]
    encrypted = json.loads(json.dumps(state.deployment).replace('"plaintext"', '"ciphertext"'))
    assert StackState(state.name, AwsItem, encrypted).pending == []
    assert mark_of(encrypted) == mark_of(state.deployment) != mark_of({})
    assert with_attempts(state, []).pending == state.pending
    assert with_under_way(state, None).pending == []


def test_an_item_that_the_update_leaves_out_is_not_noted(killed):
    items = killed.items
    [chosen] = [item for item in items if item.key == "ecr/images"]
    entries = noted_state(items, [chosen]).under_way.entries
    assert {e["urn"].rpartition("::")[2] for e in entries if not e["custom"]} == {chosen.key}


def test_every_type_can_be_looked_up_and_none_is_taken_in_unseen(killed):
    assert {key.type for key in killed.keys} == TYPES.keys()
    for token in TYPES:
        keys = [key for key in killed.keys if key.type == token]
        for key, fate in zip(keys, killed.fates(*keys), strict=True):
            # A lookup that is lacking fails, and an import id is still to be tried.
            assert fate is None or isinstance(fate, ImportId), key
            if key.type in SETTINGS or key.type == USER_ATTACHMENT:
                assert fate, key


def test_nothing_is_taken_from_inside_a_resource_that_the_state_lacks(killed):
    policy = killed.key("s3.BucketPolicy", "front-s3-bucket-policy")
    assert killed.fates(policy) == [ImportId("front-lb-access-logs@us-east-1")]
    bucket = killed.key("s3.Bucket", "front-lb-access-logs")
    assert killed.fates(policy, lacking=[bucket], head_bucket={}) == [None]


def test_the_note_has_the_ids_by_which_aliases_and_records_are_read(killed):
    for kind, name in (("kms.Alias", "targetKeyId"), ("route53.Record", "zoneId")):
        noted = [killed.entries[key] for key in killed.keys if short_type(key.type) == kind]
        assert len(noted) > 2
        assert all(entry["inputs"][name].startswith("id-of-") for entry in noted)


def listed(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


@pytest.mark.parametrize(
    ("seconds_ago", "is_tagged", "is_ours"),
    [(30, True, True), (30, False, False), (90, True, False)],
)
def test_a_pool_of_the_same_name_is_ours_only_by_time_and_tags(
    killed, seconds_ago, is_tagged, is_ours
):
    key = killed.key("cognito.UserPool", "login-pool")
    pool = {"Id": "p1", "Name": "ocm-login-pool", "CreationDate": NOW - timedelta(0, seconds_ago)}
    tags = {"Tags": killed.tags(key) if is_tagged else {}}
    [fate] = killed.fates(key, list_user_pools={"UserPools": [pool]}, list_tags_for_resource=tags)
    assert fate == Found("p1") if is_ours else isinstance(fate, Leftover) and fate.stops_dependents


@pytest.mark.parametrize(("tags", "fate"), [({}, Found("Z1")), ({"team": "other"}, None)])
def test_a_zone_may_still_lack_its_tags(killed, tags, fate):
    reference = f"terraform-{NOW:%Y%m%d%H%M%S}0001"
    zone = {"Id": "/hostedzone/Z1", "Name": "web.example.com.", "CallerReference": reference}
    answers = {
        "list_hosted_zones": {"HostedZones": [zone]},
        "list_tags_for_resource": {"ResourceTagSet": {"Tags": listed(tags)}},
    }
    assert killed.fates(killed.key("route53.Zone", "web-dns"), **answers) == [fate]


def test_a_key_is_found_although_it_has_got_its_alias(killed):
    key, alias = killed.key("kms.Key", "events"), killed.key("kms.Alias", "events")
    live = {"KeyId": "k1", "KeyState": "Enabled", "CreationDate": NOW}
    live |= {"KeyUsage": "ENCRYPT_DECRYPT", "KeySpec": "SYMMETRIC_DEFAULT"}
    live["Description"] = killed.entries[key]["inputs"]["description"]
    tags = [{"TagKey": name, "TagValue": value} for name, value in killed.tags(key).items()]
    answers = {
        "list_keys": {"Keys": [live]},
        "list_aliases": {"Aliases": [{"TargetKeyId": "k1"}]},
        "describe_key": {"KeyMetadata": live},
        "list_resource_tags": {"Tags": tags},
    }
    assert killed.fates(key, lacking=[alias], **answers) == [Found("k1")]


def test_a_log_policy_is_ours_by_its_text(killed):
    [key] = (key for key in killed.keys if key.type.endswith("LogResourcePolicy"))
    name, ours = map(killed.entries[key]["inputs"].get, ("policyName", "policyDocument"))
    for text, kind in ((ours, Found), (ours.replace("search", "theirs"), Leftover)):
        live = {"policyName": name, "policyDocument": text}
        live["lastUpdatedTime"] = int(NOW.timestamp() * 1000)
        [fate] = killed.fates(key, describe_resource_policies={"resourcePolicies": [live]})
        assert isinstance(fate, kind)


def test_a_part_with_the_id_of_its_holder_gets_the_input_that_the_note_lacks(killed):
    key = killed.key("msk.ScramSecretAssociation", "events")
    assert "clusterArn" not in killed.entries[key]["inputs"]
    found = killed.fates(key, list_scram_secrets={"SecretArnList": ["secret"]})
    assert found == [Found("events", {"clusterArn": "events"})]


def test_an_input_gets_the_id_that_was_found_and_is_dropped_without_one():
    link, lost = stand_in_for("link"), stand_in_for("lost")
    inputs = {"id": link, "nested": {"arn": f"arn:{link}/x"}, "other": [lost], "port": 443}
    assert with_ids(inputs, {link: "pcx-1"}) == {
        "id": "pcx-1",
        "nested": {"arn": "arn:pcx-1/x"},
        "port": 443,
    }


def test_only_a_link_with_our_tag_can_be_told_from_a_colleagues():
    bare = LINK.with_sides(lambda side: side.model_copy(update={"tags": {"Name": LINK.name}}))
    assert (LINK.is_recognisable, bare.is_recognisable) == (True, False)
