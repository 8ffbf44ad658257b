"""For each type that takes tags: the call that lists them, and how to read its answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from moorings.integrations.aws_resources import types


class TagLookup(NamedTuple):
    service: str
    action: str
    parameter: str
    output: str
    """The resource's output that the parameter takes."""
    listed_at: str

    def tags_in(self, answer: Mapping[str, Any]) -> dict[str, str]:
        listed = answer.get(self.listed_at) or {}
        if isinstance(listed, Mapping):
            return dict(listed)
        prefix = "Tag" if self.service == "kms" else ""
        return {tag[f"{prefix}Key"]: tag.get(f"{prefix}Value", "") for tag in listed}


_LIST = "ListTagsForResource"
_RDS = TagLookup("rds", _LIST, "ResourceName", "arn", "TagList")
_CACHE = _RDS._replace(service="elasticache")
_ECR = TagLookup("ecr", _LIST, "resourceArn", "arn", "tags")

TAG_LOOKUPS = {
    **dict.fromkeys((types.DATABASE, types.DATABASE_PARAMETERS, types.DATABASE_EVENTS), _RDS),
    **dict.fromkeys((types.CACHE, types.CACHE_PARAMETERS), _CACHE),
    types.BUCKET: TagLookup("s3", "GetBucketTagging", "Bucket", "bucket", "TagSet"),
    types.QUEUE: TagLookup("sqs", "ListQueueTags", "QueueUrl", "url", "Tags"),
    types.TOPIC: TagLookup("sns", _LIST, "ResourceArn", "arn", "Tags"),
    types.TABLE: TagLookup("dynamodb", "ListTagsOfResource", "ResourceArn", "arn", "Tags"),
    types.REPOSITORY: _ECR,
    types.PUBLIC_REPOSITORY: _ECR._replace(service="ecr-public"),
    types.KEY: TagLookup("kms", "ListResourceTags", "KeyId", "keyId", "Tags"),
    types.LOG_GROUP: _ECR._replace(service="logs"),
    types.SECRET: TagLookup("secretsmanager", "DescribeSecret", "SecretId", "arn", "Tags"),
    types.USER: TagLookup("iam", "ListUserTags", "UserName", "name", "Tags"),
    types.ROLE: TagLookup("iam", "ListRoleTags", "RoleName", "name", "Tags"),
    types.POLICY: TagLookup("iam", "ListPolicyTags", "PolicyArn", "arn", "Tags"),
}
