"""What keeps data and credentials safe from one run to the next."""

import json
import random
import re
from datetime import date
from pathlib import Path

import pytest

from moorings.contract.keys import Address
from moorings.contract.plan import Change, ItemPlan
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Step
from moorings.engine.planning.gate import Consent, judge
from moorings.engine.planning.steps import plan_items
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.lookups import new_password
from moorings.support.redaction import scrub
from tests.support.namespaces import UID, Shop, every_kind, parameters, registered, short_type

STORED = Path(__file__).with_name("stored") / "aws-items-format-1.json"


def password(made, name="orders"):
    return made["rds.Instance", name]["password"]


def plan(desk, op, *types_and_names, items=(), fields=()):
    """The plan for engine steps on resources in state: all of them, unless some are named."""
    steps = [
        Step(op, resource.urn, resource.type, fields)
        for resource in desk.state.cloud.values()
        if not types_and_names or (short_type(resource.type), resource.name) in types_and_names
    ]
    return plan_items(steps, desk.state, list(items))


def verdict(items, *, flag=False):
    return judge(items, 100, Consent(flag, None, date(2027, 1, 1)))


def test_passwords_do_not_come_from_the_seeded_generator():
    def seeded():
        random.seed(1)
        return new_password()

    first = seeded()
    assert re.fullmatch(r"[A-Za-z0-9]{20}", first)
    assert first != seeded()
    assert first not in scrub(f"failed with {first}")


@pytest.mark.slow
def test_secrets_are_stable_and_in_no_record(desk):
    shop = every_kind()
    first, second = desk.apply(shop), desk.apply(shop)
    token = first["elasticache.ReplicationGroup", "sessions"]["authToken"]
    assert first == second
    items = list(desk.items(shop).values())
    shown = repr(items) + "".join(item.model_dump_json() for item in items)
    for secret in (password(first), token, "payment-token", "BEGIN CERTIFICATE"):
        assert secret not in shown
    assert desk.published(shop, "rds/orders")["db.ca_cert"] == "-----BEGIN CERTIFICATE-----\n"


@pytest.mark.slow
def test_reset_password_counts_when_added_changed_or_removed(desk):
    shop = Shop().add("rds", "orders").add("rds", "copy", replica_source="orders")
    seen = [password(desk.apply(shop))]
    for marker in ("one", "two", None):
        shop.listed("orders")["reset_password"] = marker
        assert desk.published(shop, "rds/copy")["db.password"] is None, "it is about to change"
        seen.append(password(desk.apply(shop)))
        assert password(desk.apply(shop)) == seen[-1]
        assert desk.published(shop, "rds/copy")["db.password"] == seen[-1]
        assert desk.published(shop, "rds/orders").get("reset_password") == marker
    assert len(set(seen)) == 4


def test_a_reset_that_was_cut_short_is_still_due(desk):
    shop = Shop().add("rds", "orders")
    old = password(desk.apply(shop))
    shop.listed("orders")["reset_password"] = "leaked"
    desk.apply(shop, records_only=True)
    assert password(desk.apply(shop)) != old


def test_a_password_that_a_failed_reset_left_in_state_is_not_trusted(desk):
    def failed(entries):
        return [entry | {"initErrors": ["refused"]} for entry in entries]

    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    shop.listed("orders")["reset_password"] = "leaked"
    doubtful = password(desk.apply(shop))
    desk.state = desk.state.edited(failed(desk.state.raw_resources))
    settled = password(desk.apply(shop))
    assert settled != doubtful
    desk.apply(shop)
    desk.state = desk.state.edited(failed(desk.state.raw_resources))
    assert password(desk.apply(shop)) == settled, "another failure resets nothing"


@pytest.mark.slow
def test_a_light_run_makes_no_password_and_asks_aws_nothing(desk):
    shop = every_kind()
    old = password(desk.apply(shop))
    shop.listed("orders")["reset_password"] = "now"
    desk.aws.calls.clear()
    outputs = desk.items(shop, light=True)["rds/orders"].outputs(desk.state.cloud)
    assert (outputs["db.password"], "reset_password" in outputs, desk.aws.calls) == (old, False, [])


@pytest.mark.slow
def test_approvals_use_terraforms_types_and_names(desk):
    shop = every_kind()
    shop.listed("alerts")["subscriptions"].append({"protocol": "sms", "endpoint": "+15550100"})
    shop.add("elasticache", "far", region="eu-west-1", parameter_group=parameters("p", "redis6.x"))
    shop.add("rds", "other", parameter_group=parameters("cloud-name") | {"identifier": "address"})
    desk.apply(shop)
    asked = {".".join(address) for address in verdict(plan(desk, "delete")).approvals}
    assert asked >= {
        *(
            "aws_db_instance.orders",
            "aws_db_parameter_group.tuned",
            "aws_db_parameter_group.address",
        ),
        "aws_iam_role_policy_attachment.orders-enhanced-monitoring",
        "aws_db_event_subscription.alerts_None_aws_db_event_subscription",
        *("aws_elasticache_replication_group.sessions", "aws_elasticache_parameter_group.evicting"),
        "aws_elasticache_parameter_group.p-eu-west-1",
        *("aws_s3_bucket.shop-images", "aws_s3_bucket_logging.shop-images-logging"),
        *("aws_s3_bucket_notification.failed", "aws_s3_bucket_policy.shop-mirror"),
        *("aws_iam_role.shop-images_mirror", "aws_sqs_queue.ordered", "aws_iam_policy.work-2"),
        "aws_sns_topic_subscription.alerts_sms_aws_sns_topic_subscription_2",
        *("aws_dynamodb_table.carts", "aws_ecr_repository.images", "aws_kms_alias.data-key"),
        *("aws_cloudwatch_log_group.audit", "aws_secretsmanager_secret_version.payment"),
        *(
            "aws_iam_access_key.robot",
            "aws_iam_user_policy_attachment.robot-AmazonS3ReadOnlyAccess",
        ),
    }
    assert not [address for address in asked if "versioning" in address], "the bucket's covers it"
    only_cors = verdict(plan(desk, "delete", ("s3.BucketCorsConfiguration", "shop-images")))
    assert only_cors.approvals == (("aws_s3_bucket_cors_configuration", "shop-images"),)


def test_some_types_never_needed_consent():
    def deleting(terraform_type):
        change = Change("delete", "type", "name", "noun", addresses=(Address(terraform_type, "a"),))
        return [ItemPlan("delete", "name", "", (change,))]

    assert verdict(deleting("aws_iam_user_policy")) is None
    assert verdict(deleting("aws_iam_policy")) is not None


@pytest.mark.parametrize("op", ["delete", "replace"])
@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("rds", {"overrides": {"deletion_protection": True}}),
        ("aws-iam-role", {"assume_role": {"AWS": ["1"]}, "lifecycle": {"prevent_destroy": True}}),
    ],
)
def test_no_consent_destroys_what_is_protected_now(desk, op, kind, fields):
    shop = Shop().add(kind, "orders", **fields)
    desk.apply(shop)
    shop.listed("orders").update(overrides=None, lifecycle=None)
    wanted = desk.items(shop).values() if op == "replace" else ()
    assert verdict(plan(desk, op, items=wanted), flag=True).is_final
    desk.apply(shop)
    assert verdict(plan(desk, op, items=wanted), flag=True) is None


def test_protection_that_was_turned_on_outside_counts_too(desk):
    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    show(desk, DeletionProtection=True)
    assert desk.codes(shop.drop("orders")) == {"deletion_protected"}


@pytest.mark.slow
def test_a_plan_says_which_replacements_lose_data(desk):
    shop = every_kind()
    desk.apply(shop)
    items = plan(desk, "replace", items=desk.items(shop).values(), fields=("dbName",))
    cautions = {(c.noun, c.name): c.caution for item in items for c in item.changes if c.caution}
    assert cautions["database", "orders"] == (
        "replacing database orders loses all its data, with no final snapshot (changing: db_name)"
    )
    assert {noun for noun, _ in cautions} == {
        *("database", "cache", "bucket", "queue", "topic", "table", "repository", "KMS key"),
        *("log group", "secret"),
    }
    assert ("database", "orders-copy") in cautions, "it may be the last copy"


@pytest.mark.slow
def test_a_plan_says_which_updates_lose_data(desk):
    def said(field, *resource):
        desired = desk.desire(shop)
        [stored] = (
            r for r in desk.state.cloud.values() if (short_type(r.type), r.name) == resource
        )
        wanted = registered(desired.items)[resource]
        step = Step("update", stored.urn, stored.type, (field,), live[resource], wanted)
        [item] = plan_items([step], desk.state, desired.items, loss_of=desired.loss_of)
        return item.changes[0].caution

    shop = every_kind()
    shop.resources["/tables-carts.yml"]["replica"] = [{"region_name": "us-east-1"}]
    shop.defaults("orders")["backup_retention_period"] = 7
    live = desk.apply(shop)
    shop.defaults("audit")["retention_in_days"] = 60
    assert said("retentionInDays", "cloudwatch.LogGroup", "audit") == ""
    del shop.defaults("audit")["retention_in_days"], shop.resources["/tables-carts.yml"]["replica"]
    shop.defaults("orders")["backup_retention_period"] = 2
    shop.defaults("data-key")["is_enabled"] = False
    assert "logs for 14 days" in said("retentionInDays", "cloudwatch.LogGroup", "audit")
    assert "backups for 2 days" in said("backupRetentionPeriod", "rds.Instance", "orders")
    assert "replica in us-east-1" in said("replicas", "dynamodb.Table", "carts")
    assert "disables it" in said("isEnabled", "kms.Key", "data-key")


def test_promoting_a_replica_does_not_replace_it(desk):
    shop = Shop().add("rds", "orders", overrides={"storage_encrypted": True})
    desk.apply(shop.add("rds", "copy", replica_source="orders", defaults={"name": "other"}))
    inherited = {"dbName": "orders"}
    entries = [e | {"outputs": e.get("outputs", {}) | inherited} for e in desk.state.raw_resources]
    desk.state = desk.state.edited(entries)
    del shop.drop("orders").listed("copy")["replica_source"]
    assert "Set `db_name: orders`" in desk.desire(shop).problems[0].remedy
    shop.listed("copy")["overrides"] = {"db_name": "orders"}
    promoted = desk.resources(shop)["rds.Instance", "copy"]
    assert (promoted["storageEncrypted"], len(promoted["password"])) == (True, 20)


def test_a_password_that_the_state_lacks_is_not_replaced_unasked(desk):
    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    *records, database = desk.state.raw_resources
    for part in ("inputs", "outputs"):
        del database[part]["password"]
    desk.state = desk.state.edited([*records, database])
    assert desk.codes(shop) == {"password_unknown"}
    shop.listed("orders")["reset_password"] = "now"
    assert password(desk.resources(shop))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda shop: shop.listed("shop-mirror").update(region="us-east-1"), "invalid_value"),
        (lambda shop: shop.listed("orders").pop("parameter_group"), "group_in_use"),
        (lambda shop: shop.listed("sessions").pop("parameter_group"), "group_in_use"),
        (
            lambda shop: shop.defaults("sessions", "parameter_group").update(description="new"),
            "group_in_use",
        ),
        (lambda shop: shop.listed("tables").update(region="us-east-1"), "unmanaged_resource"),
    ],
)
def test_a_change_that_aws_would_leave_half_done_is_stopped_first(desk, edit, code):
    shop = every_kind()
    desk.apply(shop)
    desk.aws.answers["describe_table"] = {"Table": {}}
    edit(shop)
    assert desk.codes(shop) == {code}


@pytest.mark.slow
def test_a_merge_requests_secret_format_sees_no_real_value(desk, monkeypatch):
    source = {"path": "secrets/shop/payment", "field": "all"}
    shop = Shop().add(
        "secrets-manager", "payment", secret=source, secret_format={"a": "{{ token }}"}
    )
    applied = desk.apply(shop)
    prying = {"a": "{% if token.startswith('payment') %}{{ 1 / 0 }}{% endif %}"}
    shop.listed("payment")["secret_format"] = prying
    assert desk.codes(shop) == {"invalid_template"}
    monkeypatch.setattr("moorings.settings.Settings.is_read_only", True)
    assert desk.resources(shop) != applied
    shop.listed("payment")["secret_format"] = {"a": "{{ token }}"}
    assert desk.resources(shop) == applied


@pytest.mark.slow
def test_reordering_and_adding_rename_nothing(desk):
    shop = every_kind()
    before = desk.apply(shop)
    shop.listed("alerts")["subscriptions"].insert(0, {"protocol": "sms", "endpoint": "+15550100"})
    specs = shop.listed("work")["specs"]
    specs[:] = [shop.group("queues", {}, NEW="new"), *reversed(specs)]
    rules = shop.defaults("shop-images")["replication_configurations"]
    rules.append({"rule_name": "earlier", "destination_bucket_identifier": "shop-mirror"})
    after = desk.apply(shop)
    changed = {key for key in before if after.get(key) != before[key]}
    assert changed == {("s3.BucketReplicationConfig", "shop-images")}
    assert ("iam.Policy", "work-3") in after


def test_a_single_queue_policy_keeps_its_name_beside_a_second(desk):
    shop = Shop()
    desk.apply(shop.add("sqs", "work", specs=[shop.group("queues", {}, A="one")]))
    shop.listed("work")["specs"].append(shop.group("queues", {}, B="two"))
    assert {name for kind, name in desk.apply(shop) if kind == "iam.Policy"} == {"work", "work-1"}


def test_erv2_releases_an_entry_with_the_groups_that_only_it_uses(desk):
    shop = Shop().add("kms", "key").add("rds", "stays", parameter_group=parameters("shared"))
    groups = {"parameter_group": parameters("own"), "old_parameter_group": parameters("shared")}
    desk.apply(shop.add("rds", "goes", **groups))
    shop.listed("goes").update(managed_by_erv2=True, defaults="/not-even-read.yml", delete=True)
    desired = desk.desire(shop)
    assert desired.released == {"rds/goes", "rds-parameter-group/own@us-east-1"}
    assert (desired.problems, desired.spared_secrets) == ([], {("alder", "store", "goes-rds")})
    shop["store"]["delete"] = True
    assert "rds/goes" in desk.desire(shop).released


def test_a_key_that_another_system_took_over_is_found_by_its_alias(desk):
    shop = Shop().add("kms", "key").add("rds", "orders", overrides={"kms_key_id": "key"})
    before = desk.apply(shop)
    shop.listed("key")["managed_by_erv2"] = True
    assert desk.codes(shop) == {"broken_ref"}
    desk.aws.answers["describe_key"] = {"KeyMetadata": {"Arn": "arn-of-key"}}
    assert desk.resources(shop)["rds.Instance", "orders"] == before["rds.Instance", "orders"]


@pytest.mark.slow
def test_an_unmanaged_kind_stays_exactly_as_it_was_applied(desk):
    shop = every_kind()
    before = desk.apply(shop)
    shop.drop("orders-copy", "sessions").listed("orders")["reset_password"] = "now"
    shop.listed("shop-logs")["provider"] = "s3-cloudfront"
    kinds = ("rds", "elasticache", "s3-cloudfront", "secrets-manager", "sqs")
    desired = desk.desire(shop, unmanaged_kinds=kinds)
    assert registered(desired.items) == before
    assert {
        "rds/orders-copy",
        "s3/shop-logs",
        "rds-parameter-group/tuned@us-east-1",
    } < desired.frozen
    assert ("alder", "store", "sessions-elasticache") in desired.spared_secrets


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda file: file.update({"$schema": "/openshift/namespace-2.yml"}), "wrong_kind"),
        (
            lambda file: file.update(externalResource=file.pop("externalResources")),
            "misspelt_field",
        ),
        (lambda file: file.update(managedExternalResources="ture"), "invalid_value"),
        (lambda file: file["externalResources"][0].update(provider="AWS"), "unknown_provider"),
        (lambda file: file["externalResources"][0].update(resources=None), "missing_field"),
        (
            lambda file: file["externalResources"][0]["resources"][0].pop("provider"),
            "missing_field",
        ),
        (lambda file: file["cluster"].update({"$ref": "/gone.yml"}), "broken_ref"),
    ],
)
def test_a_damaged_namespace_never_reads_as_a_deletion(desk, damage, code):
    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    damage(shop["store"])
    assert code in desk.codes(shop)


def test_another_uid_does_not_read_as_an_empty_account(desk):
    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    shop["shop"]["uid"] = "999999999999"
    assert desk.codes(shop) == {"wrong_account"}


def test_a_user_does_not_pass_between_kinds(desk):
    desk.apply(Shop().add("ecr", "thing"))
    assert desk.codes(Shop().add("s3", "thing")) == {"duplicate_resource"}


def show(desk, versions=None, **database):
    """Has AWS list the database `orders`, and for each version what it can be upgraded to."""
    live = {"DBInstanceIdentifier": "orders", "Engine": "postgres", "EngineVersion": "15.4"}
    desk.aws.answers["describe_db_instances"] = {
        "DBInstances": [live | {"AllocatedStorage": 20} | database]
    }
    listed = (
        {"15.4": ["15.5", "16.1", "16.2"], "16.1": [], "15.5": []} if versions is None else versions
    )

    def describe(EngineVersion, **_):
        targets = [
            {"EngineVersion": target, "IsMajorVersionUpgrade": target[:2] != EngineVersion[:2]}
            for target in listed.get(EngineVersion, [])
        ]
        status = "available" if EngineVersion in listed else "deprecated"
        return {"DBEngineVersions": [{"Status": status, "ValidUpgradeTarget": targets}]}

    desk.aws.answers["describe_db_engine_versions"] = describe


MAJOR = {"engine_version": "16.1", "allow_major_version_upgrade": True}
BLUE_GREEN = MAJOR | {"blue_green_update": {"enabled": True}}


@pytest.mark.parametrize(
    ("overrides", "live", "said"),
    [
        ({"engine_version": "15"}, {"versions": {}}, ""),
        ({"engine_version": "15.5"}, {}, ""),
        ({"engine_version": "15.3"}, {}, "choose from 15.5, 16.1, 16.2"),
        ({"engine_version": "16.1"}, {}, "allow_major_version_upgrade"),
        ({"engine_version": "15.5"}, {"versions": {"15.4": []}}, "it is retired"),
        (MAJOR, {}, ""),
        (BLUE_GREEN, {}, ""),
        (BLUE_GREEN | {"engine_version": "15.5"}, {}, "needs a major upgrade"),
        (BLUE_GREEN | {"engine_version": "16.2"}, {}, "not deprecated"),
        (BLUE_GREEN | {"allocated_storage": 30}, {}, "unchanged `allocated_storage`"),
        (BLUE_GREEN | {"storage_type": "gp3"}, {"StorageType": "gp2"}, "unchanged `storage_type`"),
        (
            BLUE_GREEN | {"parameter_group": None, "parameter_group_name": "default.postgres16"},
            {},
            "rds.logical_replication",
        ),
        (BLUE_GREEN, {"ReadReplicaDBInstanceIdentifiers": ["copy"]}, "without replicas"),
        (
            BLUE_GREEN,
            {"EngineVersion": "11.9", "versions": {"11.9": ["16.1"], "16.1": []}},
            "11.21",
        ),
    ],
)
def test_an_upgrade_is_checked_in_the_databases_region(desk, overrides, live, said):
    group = parameters(**{"rds.logical_replication": 1})
    group["parameters"][0]["apply_method"] = "pending-reboot"
    shop = Shop()
    shop.add(
        "rds", "orders", region="eu-west-1", defaults={"parameter_group": shop.resource("g", group)}
    )
    desk.apply(shop)
    show(desk, **live)
    shop.listed("orders")["overrides"] = overrides
    if overrides["engine_version"].startswith("16"):
        group.update(name="next", family="postgres16")
    problems = desk.desire(shop).problems
    assert [p.is_error and said in f"{p.message} {p.remedy}" for p in problems] == [True] * bool(
        said
    )
    assert {region for _, region, _ in desk.aws.calls} == {"eu-west-1"}


def test_what_waits_for_the_maintenance_window_is_no_change(desk):
    def ignored(**overrides):
        shop.listed("orders")["overrides"] = overrides
        fields = desk.resources(shop)["rds.Instance", "orders"].options.ignore_changes
        return [f for f in fields if f in ("engineVersion", "instanceClass", "allocatedStorage")]

    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    pending = {"EngineVersion": "15.9", "DBInstanceClass": "db.m5.large", "AllocatedStorage": 50}
    show(desk, PendingModifiedValues=pending)
    waiting = {"engine_version": "15.9", "instance_class": "db.m5.large"}
    assert ignored(**waiting, allocated_storage=60) == ["engineVersion", "instanceClass"]
    assert ignored(**waiting, apply_immediately=True) == []


def keys(desk, **active):
    listed = [
        {"AccessKeyId": key.replace("_", "-"), "Status": "Active" if is_active else "Inactive"}
        for key, is_active in active.items()
    ]
    desk.aws.answers |= {"list_access_keys": {"AccessKeyMetadata": listed}, "update_access_key": {}}


def test_a_listed_key_is_superseded_if_the_user_has_room_for_another(desk):
    shop = Shop(deleteKeys=["someone-elses"]).add("aws-iam-service-account", "robot")
    desk.apply(shop)
    assert desk.desire(shop).superseded == set()
    shop["shop"]["deleteKeys"].append("id-of-robot")
    keys(desk, id_of_robot=True, older=False)
    assert desk.codes(shop) == {"too_many_keys"}
    keys(desk, id_of_robot=True)
    desired = desk.desire(shop)
    assert desired.superseded == {(iam.ACCESS_KEY, "robot")}
    [item] = plan(desk, "create", ("iam.AccessKey", "robot"), items=desired.items)
    assert (item.changes[0].was_lost, "deleteKeys" in item.changes[0].caution) == (False, True)


@pytest.mark.parametrize(
    ("listed", "live", "deactivated"),
    [
        (["old"], {"old": True, "id_of_robot": True}, ["old"]),
        (["old"], {"old": False, "id_of_robot": True}, []),
        (["old"], {"old": True, "id_of_robot": False}, []),
        (["old"], {"old": True}, []),
        (["other"], {"old": True, "id_of_robot": True}, []),
        (["old", "id-of-robot"], {"old": True, "id_of_robot": True}, []),
    ],
)
def test_a_key_is_deactivated_only_beside_a_live_successor(desk, listed, live, deactivated):
    desk.apply(Shop().add("aws-iam-service-account", "robot"))
    keys(desk, **live)
    shop = Shop(deleteKeys=listed).add("aws-iam-service-account", "robot")
    for old in desk.desire(shop, light=True).old_credentials(desk.state, desk.state.items):
        if old.replaced_at:
            old.deactivate()
    changes = [asked for method, _, asked in desk.aws.calls if method == "update_access_key"]
    assert [change["AccessKeyId"] for change in changes] == deactivated


@pytest.mark.slow
def test_records_of_format_1_still_mean_the_same_resources(desk):
    """The file is what a release has stored. Never write it anew."""
    stored = json.loads(STORED.read_text())
    state = StackState("aws-resources.shop", AwsItem, stored)
    desk.apply(every_kind())
    assert state.items == desk.state.items
    assert {key for item in state.items.values() for key in item.resources()} == state.cloud.keys()
    assert state.items["rds/orders"].spec.home.account_id == UID


@pytest.mark.slow
def test_every_kind_leaves_alone_what_no_file_declared(desk):
    shop = every_kind()
    desk.apply(shop)
    items = desk.items(shop)
    assert [key for key, item in items.items() if item.spec.kept.keys() != item.parts.keys()] == []
    assert "permissionsBoundary" in desk.resources(shop)["iam.User", "robot"].options.ignore_changes
