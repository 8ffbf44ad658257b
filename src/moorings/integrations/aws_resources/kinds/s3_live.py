"""Reads a bucket's settings from S3, in the form that the provider gives them."""

from collections.abc import Mapping
from typing import Any

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.kinds import s3_types as types
from moorings.integrations.aws_resources.shortenings import Values
from moorings.integrations.aws_resources.spec import Home

READABLE = {
    types.LIFECYCLE: ("GetBucketLifecycleConfiguration", "NoSuchLifecycleConfiguration"),
    types.REPLICATION: ("GetBucketReplication", "ReplicationConfigurationNotFound"),
    types.VERSIONING: ("GetBucketVersioning", "NoSuchBucket"),
    types.NOTIFICATION: ("GetBucketNotificationConfiguration", "NoSuchBucket"),
}
"""The settings that can lose data, with the call that reads each and its code for "none"."""


def bucket_setting(cloud: Cloud, key: ResourceKey, home: Home) -> dict[str, Any] | None:
    """Returns a setting: empty if the bucket has none, and None if there is no bucket."""
    bucket, region = {"Bucket": key.name}, home.region
    if cloud.find(types.TYPES[types.BUCKET], key.name, home.account_id, region) is None:
        return None
    action, absent = READABLE[key.type]
    found = _as_provider_has_it(cloud.call("s3", action, region, [absent], bucket) or {})
    if key.type == types.VERSIONING:
        return {"versioningConfiguration": found}
    if key.type == types.NOTIFICATION:
        return {
            "queues": found.get("queueConfigurations"),
            "topics": found.get("topicConfigurations"),
            "lambdaFunctions": found.get("lambdaFunctionConfigurations"),
            "eventbridge": "eventBridgeConfiguration" in found,
        }
    return dict(found.get("replicationConfiguration", found))


def is_empty(cloud: Cloud, bucket: str, region: str) -> bool:
    """Returns whether the bucket has no object version, or False if access is denied."""
    asked = {"Bucket": bucket, "MaxKeys": 1}
    found = cloud.call("s3", "ListObjectVersions", region, ["AccessDenied"], asked)
    return found is not None and not (found.get("Versions") or found.get("DeleteMarkers"))


def _as_provider_has_it(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            "id" if key == "ID" else key[0].lower() + key[1:]: _as_provider_has_it(part)
            for key, part in value.items()
        }
    return [*map(_as_provider_has_it, value)] if isinstance(value, list) else value


def notified(live: Values) -> set[str]:
    """Returns the targets of a bucket's notifications, which S3 keeps in one document."""
    return {
        target.get(f"{kind}Arn") or ""
        for kind in ("queue", "topic", "lambdaFunction")
        for target in live.get(f"{kind}s") or ()
    } | ({"EventBridge"} if live.get("eventbridge") else set())
