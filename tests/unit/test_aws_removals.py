"""What the next apply sends and says when an argument has left the files."""

import pytest

from moorings.problems import Failure
from tests.support.namespaces import TABLE, UID, Shop, policy

KEY_ARN = f"arn:aws:kms:us-east-1:{UID}:key/k"
SHARED = policy("sqs:SendMessage", Principal={"AWS": "999988887777"})
TYPE_OF = {
    "rds": "rds.Instance",
    "elasticache": "elasticache.ReplicationGroup",
    "kms": "kms.Key",
    "sqs": "sqs.Queue",
    "dynamodb": "dynamodb.Table",
}
RECOVERY = {"enabled": True}
WEST = {"region_name": "us-west-2"}


def shop_with(kind, values):
    shop = Shop()
    if kind == "sqs":
        return shop.add(kind, "entry", specs=[shop.group("queues", values, URL="thing")])
    if kind == "dynamodb":
        return shop.add(kind, "entry", specs=[shop.group("tables", TABLE | values, NAME="thing")])
    return shop.add(kind, "thing", defaults=values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "before", "after", "sent"),
    [
        ("rds", {"multi_az": True, "port": 6543}, {}, {"multiAz": False, "port": 5432}),
        ("rds", {"parameter_group_name": "own"}, {}, {"parameterGroupName": "default.postgres15"}),
        (
            "elasticache",
            {"auto_minor_version_upgrade": False, "parameter_group_name": "own"},
            {},
            {"autoMinorVersionUpgrade": True, "parameterGroupName": "default.redis6.x"},
        ),
        (
            "kms",
            {"enable_key_rotation": True, "rotation_period_in_days": 90},
            {"enable_key_rotation": True},
            {"rotationPeriodInDays": 365},
        ),
        ("sqs", {"kms_master_key_id": KEY_ARN}, {}, {"sqsManagedSseEnabled": True}),
        (
            "dynamodb",
            {"ttl": {"enabled": True, "attribute_name": "until"}},
            {},
            {"ttl": {"enabled": False, "attributeName": "until"}},
        ),
        (
            "dynamodb",
            {"point_in_time_recovery": RECOVERY | {"recovery_period_in_days": 5}},
            {"point_in_time_recovery": RECOVERY},
            {"pointInTimeRecovery": {"enabled": True, "recoveryPeriodInDays": 35}},
        ),
        (
            "dynamodb",
            {"replica": [WEST | {"deletion_protection_enabled": True}]},
            {"replica": [WEST]},
            {"replicas": [{"regionName": "us-west-2", "deletionProtectionEnabled": False}]},
        ),
    ],
)
def test_a_default_is_sent_until_it_has_been_applied(desk, kind, before, after, sent):
    def is_sent(made):
        inputs = made[TYPE_OF[kind], "thing"]
        is_heeded = not sent.keys() & {*(inputs.options.ignore_changes or ())}
        return is_heeded and {key: inputs.get(key) for key in sent} == sent

    desk.apply(shop_with(kind, before))
    shop = shop_with(kind, after)
    assert is_sent(desk.apply(shop, records_only=True))
    assert is_sent(desk.apply(shop)), "the first attempt failed"
    assert not is_sent(desk.apply(shop)), "later changes by hand stay"
    assert [item.spec.removed for item in desk.state.items.values()] == [None]


def test_a_default_that_a_failed_update_left_in_the_state_is_sent_again(desk):
    desk.apply(shop_with("rds", {"multi_az": True}))
    desk.apply(shop := shop_with("rds", {}))
    failed = [entry | {"initErrors": ["refused"]} for entry in desk.state.raw_resources]
    desk.state = desk.state.edited(failed)
    assert desk.resources(shop)["rds.Instance", "thing"]["multiAz"] is False


def test_a_value_that_no_file_declared_stays_though_an_import_has_read_it(desk):
    desk.apply(shop := shop_with("rds", {}))
    *records, database = desk.state.raw_resources
    database["inputs"] = database["inputs"] | {"multiAz": True, "iops": 3000}
    desk.state = desk.state.edited([*records, database])
    assert "multiAz" not in desk.resources(shop)["rds.Instance", "thing"]
    assert desk.desire(shop).problems == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "before", "staying", "is_ignored"),
    [
        (
            "rds",
            {"backup_window": "03:00-04:00", "backup_target": "region"},
            "backup_window",
            False,
        ),
        ("rds", {"restore_to_point_in_time": {"use_latest_restorable_time": True}}, "", True),
        ("elasticache", {"port": 6380}, "port", True),
        ("kms", {"key_usage": "SIGN_VERIFY", "customer_master_key_spec": "RSA_2048"}, "", True),
        ("dynamodb", {"warm_throughput": {"read_units_per_second": 13000}}, "", False),
    ],
)
def test_what_cannot_be_reset_stays_and_the_plan_says_so(desk, kind, before, staying, is_ignored):
    desk.apply(shop_with(kind, before))
    warnings = desk.desire(shop := shop_with(kind, {})).problems
    names = sorted([staying] if staying else before)
    assert [warning.message.split("`")[1] for warning in warnings] == names
    [item] = desk.state.items.values()
    for warning in warnings:
        assert (warning.code, warning.is_error) == ("setting_stays", False)
        assert (warning.items, bool(warning.origin.line)) == ((item.name,), True)
    desk.apply(shop)
    kept = desk.items(shop)[item.key].spec.kept[next(iter(item.parts))]
    assert ({*names} <= {*kept.arguments}) == is_ignored
    assert desk.desire(shop).problems == []


def test_a_cache_keeps_its_token_while_its_encryption_stays(desk):
    made = desk.apply(shop_with("elasticache", {"transit_encryption_enabled": True}))
    token, shop = made[TYPE_OF["elasticache"], "thing"]["authToken"], shop_with("elasticache", {})
    assert [warning.code for warning in desk.desire(shop).problems] == ["setting_stays"]
    for _ in range(2):
        assert desk.apply(shop)[TYPE_OF["elasticache"], "thing"]["authToken"] == token
    assert desk.published(shop, "elasticache/thing")["db.auth_token"] == token
    off = shop_with("elasticache", {"transit_encryption_enabled": False})
    assert "db.auth_token" not in desk.published(off, "elasticache/thing")


def test_a_queues_policy_is_cleared_only_if_a_file_gave_it_and_it_is_still_there(desk):
    desk.apply(shop_with("sqs", {"sqs_policy": SHARED}))
    shop, live = shop_with("sqs", {}), {"Policy": "ours", "RedrivePolicy": "theirs"}
    desk.aws.answers["get_queue_attributes"] = {"Attributes": live}
    [clearing] = desk.desire(shop).clearings
    assert clearing.live == {"policy": "ours"}
    with pytest.raises(Failure) as refused:
        clearing.carry_out()
    assert refused.value.problems[0].items == ("entry-sqs",)
    assert desk.aws.calls[-1][2]["Attributes"] == {"Policy": ""}
    del live["Policy"]
    assert desk.desire(shop).clearings == []
