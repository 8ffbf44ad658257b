"""Which differences between live and wanted values shorten the life of data."""

import pytest

from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.dynamodb import TABLE
from moorings.integrations.aws_resources.kinds.elasticache import CACHE
from moorings.integrations.aws_resources.kinds.parameter_group import GROUP_TYPES
from moorings.integrations.aws_resources.kinds.rds_types import DATABASE
from moorings.integrations.aws_resources.kinds.s3_types import LIFECYCLE, REPLICATION, VERSIONING
from moorings.integrations.aws_resources.kinds.sqs import QUEUE
from moorings.integrations.aws_resources.spec import KMS_KEY

EAST, WEST = {"regionName": "us-east-2"}, {"regionName": "us-west-2"}


def expiring(days, *, prefix="", status="Enabled", tag=None):
    selection = {"tag": {"key": tag, "value": "yes"}} if tag else {"prefix": prefix}
    rule = {"id": "r", "status": status, "filter": selection, "expiration": {"days": days}}
    return {"rules": [rule]}


def versions(days, **limits):
    expiry = {"noncurrentDays": days, **limits}
    return {"rules": [{"id": "r", "status": "Enabled", "noncurrentVersionExpiration": expiry}]}


def ttl(attribute):
    return {"ttl": {"enabled": True, "attributeName": attribute}}


def recovery(days):
    return {"pointInTimeRecovery": {"enabled": bool(days), "recoveryPeriodInDays": days}}


def versioning(status):
    return {"versioningConfiguration": {"status": status}}


def copying_to(*buckets):
    targets = ({"bucket": f"arn:aws:s3:::{name}"} for name in buckets)
    return {"rules": [{"status": "Enabled", "destination": target} for target in targets]}


def keeping_logs(minutes):
    return {"parameters": [{"name": "rds.log_retention_period", "value": str(minutes)}]}


def found(kind, live, wanted):
    return [shortening.argument for shortening in TYPES[kind].shortenings(live, wanted)]


@pytest.mark.parametrize(
    ("kind", "longer", "shorter", "approval"),
    [
        (
            DATABASE,
            {"backupRetentionPeriod": 7},
            {"backupRetentionPeriod": 0},
            "backup_retention_period",
        ),
        (GROUP_TYPES["rds"], keeping_logs(10080), {}, "rds.log_retention_period"),
        (CACHE, {"snapshotRetentionLimit": 5}, {}, "snapshot_retention_limit"),
        (QUEUE, {}, {"messageRetentionSeconds": 60}, "message_retention_seconds"),
        (LOG_GROUP, {"retentionInDays": 365}, {"retentionInDays": 14}, "retention_in_days"),
        (LOG_GROUP, {"retentionInDays": 0}, {"retentionInDays": 3653}, "retention_in_days"),
        (KMS_KEY, {"isEnabled": True}, {"isEnabled": False}, "is_enabled"),
        (TABLE, {"replicas": [EAST, WEST]}, {"replicas": [EAST]}, "replica-us-west-2"),
        (TABLE, {}, ttl("expires"), "ttl"),
        (TABLE, recovery(35), recovery(7), "point_in_time_recovery"),
        (TABLE, recovery(7), recovery(0), "point_in_time_recovery"),
        (TABLE, {"streamEnabled": True, "streamViewType": "KEYS_ONLY"}, {}, "stream"),
        (VERSIONING, versioning("Enabled"), versioning("Suspended"), "suspended"),
        (REPLICATION, copying_to("a", "b"), copying_to("a"), "to-b"),
        (LIFECYCLE, {}, expiring(365), "expiry"),
        (LIFECYCLE, expiring(30), expiring(7), "expiry"),
        (LIFECYCLE, expiring(7, prefix="tmp/"), expiring(7), "expiry"),
        (LIFECYCLE, expiring(7, tag="scratch"), expiring(7), "expiry"),
        (LIFECYCLE, expiring(7, status="Disabled"), expiring(7), "expiry"),
        (LIFECYCLE, versions(90), versions(30), "expiry"),
    ],
)
def test_only_the_way_to_a_shorter_life_is_a_loss(kind, longer, shorter, approval):
    assert found(kind, longer, shorter) == [approval]
    assert found(kind, shorter, longer) == found(kind, shorter, shorter) == []


def test_a_rule_that_spared_some_versions_or_another_ttl_attribute_is_no_cover():
    assert found(LIFECYCLE, versions(30, newerNoncurrentVersions=5), versions(30)) == ["expiry"]
    assert found(TABLE, ttl("expires"), ttl("created")) == ["ttl"]
