"""Reads what state a named resource is in, when it was made, and how it is tagged."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.types import CloudType
from moorings.inventory.identity import partition_of
from moorings.problems import Failure

_PHASES = {
    "creating": "being created",
    **dict.fromkeys(("deleting", "delete in progress"), "being deleted"),
    **dict.fromkeys(("failed", "create-failed", "incompatible-restore"), "failed"),
}


class _Layout(NamedTuple):
    """Where the answer to a `FindCall` has each fact."""

    path: tuple[str | int, ...] = ()
    arn: str = ""
    created: str = ""
    status: str = ""


_LAYOUTS = {
    "DescribeDBInstances": _Layout(
        ("DBInstances", 0), "DBInstanceArn", "InstanceCreateTime", "DBInstanceStatus"
    ),
    "DescribeEventSubscriptions": _Layout(("EventSubscriptionsList", 0), status="Status"),
    "DescribeReplicationGroups": _Layout(
        ("ReplicationGroups", 0), "ARN", "ReplicationGroupCreateTime", "Status"
    ),
    "DescribeCacheParameterGroups": _Layout(("CacheParameterGroups", 0), "ARN"),
    "DescribeTable": _Layout(("Table",), "TableArn", "CreationDateTime", "TableStatus"),
    "DescribeRepositories": _Layout(("repositories", 0), "repositoryArn", "createdAt"),
    "ListClustersV2": _Layout(created="CreationTime", status="State"),
    "ListConfigurations": _Layout(created="CreationTime", status="State"),
    "DescribeLoadBalancers": _Layout(("LoadBalancers", 0), created="CreatedTime"),
    "DescribeAutoScalingGroups": _Layout(created="CreatedTime", status="Status"),
    "DescribeLaunchTemplates": _Layout(created="CreateTime"),
    "GetInstanceProfile": _Layout(("InstanceProfile",), created="CreateDate"),
    "DescribeSecret": _Layout(created="CreatedDate"),
    "DescribeKey": _Layout(("KeyMetadata",)),
    "DescribeStreamSummary": _Layout(
        ("StreamDescriptionSummary",), "StreamARN", "StreamCreationTimestamp", "StreamStatus"
    ),
    "DescribeElasticsearchDomain": _Layout(
        ("DomainStatus",), "ARN", status="DomainProcessingStatus"
    ),
    "GetFunction": _Layout(("Configuration",), "FunctionArn"),
    "GetUser": _Layout(("User",), created="CreateDate"),
    "GetRole": _Layout(("Role",), created="CreateDate"),
    "GetPolicy": _Layout(("Policy",), created="CreateDate"),
}
_ARNS = {
    "DescribeDBParameters": "arn:{}:rds:{}:{}:pg:{}",
    "DescribeEventSubscriptions": "arn:{}:rds:{}:{}:es:{}",
    "DescribeLogStreams": "arn:{}:logs:{}:{}:log-group:{}",
    "GetDomainName": "arn:{0}:apigateway:{1}::/domainnames/{3}",
}


@dataclass(frozen=True)
class Sighting:
    cloud: Cloud
    of: CloudType
    name: str
    account_id: str
    region: str
    id: str
    record: Mapping[str, Any]
    """AWS's description of it. An alias has its key's."""

    @property
    def _action(self) -> str:
        return self.of.find.action if self.of.find else ""

    @property
    def _layout(self) -> _Layout:
        return _LAYOUTS.get(self._action, _Layout())

    @property
    def phase(self) -> str:
        """Returns in words what keeps it from being used, or nothing."""
        if self.record.get("DeletedDate"):
            return "scheduled for deletion"
        return _PHASES.get(str(self.record.get(self._layout.status)).lower(), "")

    def require_usable(self) -> None:
        subject = f"{self.of.noun} {self.name}"
        if self.record.get("DeletedDate"):
            place = f"--region {self.region} --secret-id {self.name}"
            raise Failure.of(
                "pending_deletion",
                f"{subject} is scheduled for deletion, and keeps its name until then",
                f"To keep it, run `aws secretsmanager restore-secret {place}`. To have a new one, "
                f"run `aws secretsmanager delete-secret {place} --force-delete-without-recovery`.",
            )
        if self.phase == "failed":
            message = f"{subject} exists, and AWS has failed to make it"
            raise Failure.of("resource_failed", message, "Delete it in AWS, and apply again.")
        if self.phase:
            remedy = "Apply again when AWS has finished."
            raise Failure.of("resource_busy", f"{subject} is still {self.phase}", remedy)

    def tags(self) -> dict[str, str]:
        if (how := self.of.tags) is None:
            return {}
        address = self.record.get(self._layout.arn) or self.id
        if template := _ARNS.get(self._action):
            partition = partition_of(self.region)
            address = template.format(partition, self.region, self.account_id, self.name)
        return self.cloud.listed_tags(how, address, self.region) or {}

    def created(self) -> datetime | None:
        """Returns None if AWS does not say, as for a topic or a parameter group."""

        def ask(service: str, action: str, **asked: object) -> Any:
            return self.cloud.call(service, action, self.region, GONE, asked) or {}

        found: Any = self.record.get(self._layout.created)
        if self._action == "GetQueueUrl":
            queue = ask("sqs", "GetQueueAttributes", QueueUrl=self.id, AttributeNames=["All"])
            found = float(queue.get("Attributes", {}).get("CreatedTimestamp", 0))
        elif self._action == "DescribeLogStreams":
            listed = ask("logs", "DescribeLogGroups", logGroupNamePrefix=self.name)
            times = {one["logGroupName"]: one["creationTime"] for one in listed["logGroups"]}
            found = times.get(self.name, 0) / 1000
        elif self._action == "DescribeResourcePolicies":
            found = self.record.get("lastUpdatedTime", 0) / 1000
        elif self._action == "HeadBucket":
            buckets = ask("s3", "ListBuckets", Prefix=self.name)["Buckets"]
            found = {one["Name"]: one["CreationDate"] for one in buckets}.get(self.name)
        return (
            datetime.fromtimestamp(found, UTC)
            if found and isinstance(found, float)
            else (found or None)
        )


def sight(cloud: Cloud, of: CloudType, name: str, account_id: str, region: str) -> Sighting | None:
    """Returns the resource of this name, or None if AWS says "not found"."""
    assert of.find is not None
    if (found := cloud.describe(of, name, account_id, region)) is None:
        return None
    found_id, record = found
    for step in _LAYOUTS.get(of.find.action, _Layout()).path:
        record = record[step]
    return Sighting(cloud, of, name, account_id, region, found_id, record)
