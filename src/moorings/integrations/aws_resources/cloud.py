"""The few questions that are put to AWS itself, outside the engine."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from botocore import xform_name
from botocore.exceptions import ClientError

from moorings.clients.aws import Aws, calling
from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.spec import Home, Part
from moorings.integrations.aws_resources.tag_lookups import TAG_LOOKUPS
from moorings.inventory.identity import Identity
from moorings.problems import Failure
from moorings.support.concurrency import Once


class _Lookup(NamedTuple):
    service: str
    action: str
    parameter: str
    """Takes the name."""
    absent: str
    """What the error's code holds if there is none."""
    id_at: tuple[str | int, ...] = ()
    """Where the answer has the provider's id, unless that is the name."""


_LOOKUPS = {
    types.DATABASE: _Lookup(
        *("rds", "DescribeDBInstances", "DBInstanceIdentifier", "NotFound"),
        ("DBInstances", 0, "DbiResourceId"),
    ),
    types.DATABASE_EVENTS: _Lookup(
        "rds", "DescribeEventSubscriptions", "SubscriptionName", "NotFound"
    ),
    types.DATABASE_PARAMETERS: _Lookup(
        "rds", "DescribeDBParameters", "DBParameterGroupName", "NotFound"
    ),
    types.CACHE: _Lookup(
        "elasticache", "DescribeReplicationGroups", "ReplicationGroupId", "NotFound"
    ),
    types.CACHE_PARAMETERS: _Lookup(
        "elasticache", "DescribeCacheParameterGroups", "CacheParameterGroupName", "NotFound"
    ),
    types.BUCKET: _Lookup("s3", "HeadBucket", "Bucket", "404"),
    types.QUEUE: _Lookup("sqs", "GetQueueUrl", "QueueName", "Exist", ("QueueUrl",)),
    types.TOPIC: _Lookup("sns", "GetTopicAttributes", "TopicArn", "NotFound"),
    types.TABLE: _Lookup("dynamodb", "DescribeTable", "TableName", "NotFound"),
    types.REPOSITORY: _Lookup("ecr", "DescribeRepositories", "repositoryNames", "NotFound"),
    types.PUBLIC_REPOSITORY: _Lookup(
        "ecr-public", "DescribeRepositories", "repositoryNames", "NotFound"
    ),
    types.ALIAS: _Lookup("kms", "DescribeKey", "KeyId", "NotFound"),
    types.LOG_GROUP: _Lookup("logs", "DescribeLogStreams", "logGroupName", "NotFound"),
    types.SECRET: _Lookup("secretsmanager", "DescribeSecret", "SecretId", "NotFound", ("ARN",)),
    types.USER: _Lookup("iam", "GetUser", "UserName", "NoSuchEntity"),
    types.ROLE: _Lookup("iam", "GetRole", "RoleName", "NoSuchEntity"),
    types.POLICY: _Lookup("iam", "GetPolicy", "PolicyArn", "NoSuchEntity"),
}
_NAME_INPUTS = ("name", "identifier", "replicationGroupId", "bucket", "repositoryName")
_GONE = ("NotFound", "NoSuch", "NotExist", "NonExistent")
_BUSY = ("InvalidReplicationGroupState",)
_BUCKET_SETTINGS = {
    types.LIFECYCLE: ("GetBucketLifecycleConfiguration", "NoSuchLifecycleConfiguration"),
    types.REPLICATION: ("GetBucketReplication", "ReplicationConfigurationNotFound"),
    types.VERSIONING: ("GetBucketVersioning", "NoSuchBucket"),
    types.NOTIFICATION: ("GetBucketNotificationConfiguration", "NoSuchBucket"),
}
_MODIFIABLE_LATER = {
    "EngineVersion": "engine_version",
    "StorageType": "storage_type",
    "AllocatedStorage": "allocated_storage",
    "DBInstanceClass": "instance_class",
    "MultiAZ": "multi_az",
    "Iops": "iops",
}


@dataclass(frozen=True)
class LiveDatabase:
    engine: str
    version: str
    storage_type: str | None = None
    storage: int | None = None
    has_replicas: bool = False
    is_protected: bool = False
    pending: tuple[tuple[str, object], ...] = ()
    """What AWS applies in the next maintenance window, by argument."""


@dataclass(frozen=True)
class EngineVersion:
    is_deprecated: bool
    targets: Mapping[str, bool]
    """The versions that it can be upgraded to, and whether that is a major upgrade."""


def cloud_name_of(resource: Resource) -> str:
    """For a type that can be found."""
    return str(next(filter(None, map(resource.input, _NAME_INPUTS))))


def can_find(type_token: str) -> bool:
    return type_token in _LOOKUPS


class Cloud:
    def __init__(self, aws: Aws, identity: Identity) -> None:
        self._aws = aws
        self._identity = identity
        self.databases: Once[str, dict[str, LiveDatabase]] = Once(self._list_databases)
        """By region, then by identifier."""
        self.secret_has_value: Once[tuple[str, str], bool] = Once(self._has_current_version)
        """By name and region."""

    def find(self, part: Part, home: Home) -> str | None:
        """The provider's id for the resource of this name. None only after a "not found"."""
        assert part.cloud_name is not None
        lookup, name = _LOOKUPS[part.type], part.cloud_name
        if part.type == types.TOPIC:
            name = home.arn("sns", name)
        elif part.type == types.POLICY:
            name = home.arn("iam", f"policy/{name}", region="")
        parameters = {lookup.parameter: [name] if lookup.parameter.endswith("Names") else name}
        found = self._call(lookup.service, lookup.action, home.region, [lookup.absent], parameters)
        if found is None:
            return None
        for step in lookup.id_at:
            found = found[step]
        return str(found) if lookup.id_at else name

    def tags(self, resource: Resource, home: Home) -> dict[str, str]:
        """Without AWS's own. Those in state stand in while the resource is gone or busy."""
        lookup = TAG_LOOKUPS.get(resource.type)
        if lookup is None or not (name := resource.output(lookup.output)):
            return {}
        region, asked = resource.input("region") or home.region, {lookup.parameter: name}
        tags: dict[str, str] = {}
        while page := self._call(lookup.service, lookup.action, region, _GONE + _BUSY, asked):
            tags |= lookup.tags_in(page)
            if not page.get("NextToken"):
                return {key: value for key, value in tags.items() if not key.startswith("aws:")}
            asked["NextToken"] = page["NextToken"]
        return {} if resource.type == types.BUCKET else dict(resource.output("tags") or {})

    def bucket_setting(self, key: ResourceKey, region: str) -> dict[str, Any] | None:
        """With pulumi_aws's keys. Empty if the bucket has none, and None if there is no bucket."""
        bucket = {"Bucket": key.name}
        if self._call("s3", "HeadBucket", region, ["404"], bucket) is None:
            return None
        action, absent = _BUCKET_SETTINGS[key.type]
        found = _as_provider_has_it(self._call("s3", action, region, [absent], bucket) or {})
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

    def is_empty(self, bucket: str, region: str) -> bool:
        """False too if we may not look."""
        asked = {"Bucket": bucket, "MaxKeys": 1}
        found = self._call("s3", "ListObjectVersions", region, ["AccessDenied"], asked)
        return found is not None and not (found.get("Versions") or found.get("DeleteMarkers"))

    def key_arn(self, identifier: str, region: str) -> str:
        alias = f"alias/{identifier}"
        found = self._call("kms", "DescribeKey", region, ["NotFound"], {"KeyId": alias})
        if found is None:
            message = (
                f"the kms entry {identifier} is left to another system, and {region} has no {alias}"
            )
            raise Failure.of("broken_ref", message, "Wait until it is made, or give the key's ARN.")
        return str(found["KeyMetadata"]["Arn"])

    def engine_version(self, engine: str, version: str, region: str) -> EngineVersion | None:
        asked = {"Engine": engine, "EngineVersion": version, "IncludeAll": True}
        for found in self._call("rds", "DescribeDBEngineVersions", region, (), asked)[
            "DBEngineVersions"
        ]:
            targets = {
                target["EngineVersion"]: bool(target.get("IsMajorVersionUpgrade"))
                for target in found.get("ValidUpgradeTarget", [])
            }
            return EngineVersion(found.get("Status") == "deprecated", targets)
        return None

    def access_keys(self, user: str) -> dict[str, bool]:
        """Whether each is active, by id. A user has at most two."""
        region = self._identity.login.region
        found = self._call("iam", "ListAccessKeys", region, ["NoSuchEntity"], {"UserName": user})
        listed = found["AccessKeyMetadata"] if found else []
        return {key["AccessKeyId"]: key["Status"] == "Active" for key in listed}

    def deactivate(self, user: str, key_id: str) -> None:
        change = {"UserName": user, "AccessKeyId": key_id, "Status": "Inactive"}
        self._call("iam", "UpdateAccessKey", self._identity.login.region, (), change)

    def _has_current_version(self, place: tuple[str, str]) -> bool:
        name, region = place
        found = self._call("secretsmanager", "DescribeSecret", region, _GONE, {"SecretId": name})
        return bool(found and not found.get("DeletedDate") and found.get("VersionIdsToStages"))

    def _list_databases(self, region: str) -> dict[str, LiveDatabase]:
        databases: dict[str, LiveDatabase] = {}
        place: dict[str, str] = {}
        while True:
            page = self._call("rds", "DescribeDBInstances", region, (), place)
            databases |= {
                raw["DBInstanceIdentifier"]: _database(raw) for raw in page["DBInstances"]
            }
            if not page.get("Marker"):
                return databases
            place = {"Marker": page["Marker"]}

    def _call(
        self,
        service: str,
        action: str,
        region: str,
        absent: Collection[str],
        parameters: Mapping[str, object],
    ) -> Any:
        keys = self._aws.keys(self._identity)
        with (
            calling(f"{service}:{action}", self._identity, region),
            self._aws.acting(keys, service, region) as client,
        ):
            try:
                return getattr(client, xform_name(action))(**parameters)
            except ClientError as error:
                code = error.response.get("Error", {}).get("Code", "")
                if any(word in code for word in absent):
                    return None
                if (action, code) == ("HeadBucket", "403"):
                    name = parameters["Bucket"]
                    message = f"the bucket {name} exists, and is closed to {self._identity}"
                    remedy = "All of AWS shares one set of bucket names: choose another identifier."
                    raise Failure.of("name_taken", message, remedy) from error
                raise


def _as_provider_has_it(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            "id" if key == "ID" else key[0].lower() + key[1:]: _as_provider_has_it(part)
            for key, part in value.items()
        }
    return [*map(_as_provider_has_it, value)] if isinstance(value, list) else value


def _database(raw: Mapping[str, Any]) -> LiveDatabase:
    pending = raw.get("PendingModifiedValues") or {}
    return LiveDatabase(
        raw["Engine"],
        raw.get("EngineVersion", ""),
        raw.get("StorageType"),
        raw.get("AllocatedStorage"),
        bool(raw.get("ReadReplicaDBInstanceIdentifiers")),
        bool(raw.get("DeletionProtection")),
        tuple((name, pending[key]) for key, name in _MODIFIABLE_LATER.items() if key in pending),
    )
