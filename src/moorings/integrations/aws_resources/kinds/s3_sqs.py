"""s3-sqs: a bucket, a queue that is told of its events, and a user for each."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import Policy, User, allow, document
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import kms, s3, s3_types, sqs
from moorings.integrations.aws_resources.kinds.kms import ALIAS, KeyArguments
from moorings.integrations.aws_resources.kinds.s3_spec import BucketSpec, Target, bucket_arn
from moorings.integrations.aws_resources.kinds.s3_sqs_values import S3SqsValues
from moorings.integrations.aws_resources.kinds.sqs import QUEUE
from moorings.integrations.aws_resources.kinds.sqs_values import QueueArguments
from moorings.integrations.aws_resources.objections import Objection, Objections, not_among, outside
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.spec import KMS_KEY, Home, KeyRef
from moorings.sources.shapes import fields

_QUEUE_ENDING, _KEY_ENDING = "-sqs", "-kms"
_LONGEST_IDENTIFIER = 64 - len(_QUEUE_ENDING)
"""The queue's user has the queue's name, and IAM takes 64 characters."""


class BucketWithQueueSpec(BucketSpec):
    kind: Literal["s3-sqs"] = "s3-sqs"  # type: ignore[assignment]
    queue: QueueArguments = Field(default_factory=QueueArguments)
    queue_user: User = Field(default_factory=User)
    queue_key: KeyArguments | None = None

    @property
    def queue_name(self) -> str:
        return self.identifier + _QUEUE_ENDING

    @property
    def key_name(self) -> str:
        return self.identifier + _KEY_ENDING

    def users(self) -> dict[str, User]:
        return {**super().users(), self.queue_name: self.queue_user}

    def with_user(self, name: str, user: User) -> Self:
        return self.but(queue_user=user) if name == self.queue_name else self.but(user=user)

    def access(self) -> tuple[ResourceKey, ...]:
        """Adds the queue, so that a bucket which is not empty keeps it."""
        return (*super().access(), ResourceKey(QUEUE, self.queue_name))

    def parts(self) -> Iterator[Part]:
        yield from super().parts()
        yield Part(QUEUE, self.queue_name, self.queue_name, after=super().access())
        if self.queue_key:
            yield Part(KMS_KEY, self.key_name)
            yield Part(ALIAS, self.key_name, f"alias/{self.key_name}")

    def outputs(self) -> Outputs:
        name, region = self.queue_name, self.published_region
        return {
            **super().outputs(),
            "sqs_aws_access_key_id": Attribute(iam.ACCESS_KEY, name, ("id",)),
            "sqs_aws_secret_access_key": Attribute(iam.ACCESS_KEY, name, ("secret",)),
            name: f"https://sqs.{region}.amazonaws.com/{self.home.account_id}/{name}",
        }

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        if key.type == QUEUE:
            return self.queue.inputs() | ({"kms_master_key_id": True} if self.queue_key else {})
        if key.type == KMS_KEY and self.queue_key:
            return self.queue_key.inputs()
        return super().arguments_of(key)

    def declared(self, key: ResourceKey) -> set[str]:
        is_own = key.type in (QUEUE, KMS_KEY)
        return set(self.arguments_of(key)) if is_own else super().declared(key)


def spec_of(entry: Entry, values: S3SqsValues) -> BucketWithQueueSpec:
    name, home = entry.identifier + _QUEUE_ENDING, entry.home(values.region)
    entry.refuse(_objections(values))
    target = Target(
        service="sqs",
        id=name,
        arn=home.arn("sqs", name),
        events=values.s3_events,
        filter_prefix=values.filter_prefix,
        filter_suffix=values.filter_suffix,
        after=(ResourceKey(QUEUE, name),),
        old_name=name,
    )
    rights = Policy(
        name=name,
        document=document(
            allow(["sqs:*"], [home.arn("sqs", name, region="*")]), allow(["sqs:ListQueues"], ["*"])
        ),
        decrypts=(KeyRef(entry=entry.identifier + _KEY_ENDING),) if values.kms_encryption else (),
    )
    from_bucket = allow(["sqs:SendMessage"], [f"arn:{home.partition}:sqs:*:*:{name}"]) | {
        "Principal": "*",
        "Condition": {"ArnEquals": {"aws:SourceArn": bucket_arn(home, entry.identifier)}},
    }
    return BucketWithQueueSpec(
        **dict(s3.spec_of(entry, values, target)) | {"kind": "s3-sqs"},
        queue=QueueArguments(
            message_retention_seconds=values.message_retention_seconds,
            policy=document(from_bucket),
            visibility_timeout_seconds=values.visibility_timeout_seconds,
        ),
        queue_user=User(policies=(rights,)),
        queue_key=_key(values, home, name) if values.kms_encryption else None,
    )


def _key(values: S3SqsValues, home: Home, queue: str) -> KeyArguments:
    account = {"Principal": {"AWS": home.arn("iam", "root", region="")}}
    service = {"Principal": {"Service": "s3.amazonaws.com"}}
    return KeyArguments(
        # Adopted keys have this text, with no space before the name.
        description=f"app-interface created KMS key for{queue}",
        is_enabled=values.is_enabled,
        policy=document(
            allow(["kms:*"], ["*"]) | account,
            allow(["kms:GenerateDataKey", "kms:Decrypt"], ["*"]) | service,
        ),
    )


def _objections(values: S3SqsValues) -> Objections:
    name = values.identifier
    if len(name) > _LONGEST_IDENTIFIER:
        remedy = f"Use an identifier of up to {_LONGEST_IDENTIFIER} characters."
        yield Objection("identifier", "the name of the queue's user would be too long", remedy)
    yield from outside(
        values, message_retention_seconds=(60, 1_209_600), visibility_timeout_seconds=(0, 43_200)
    )
    if not values.kms_encryption:
        return
    yield from not_among(
        values, key_usage=["ENCRYPT_DECRYPT"], customer_master_key_spec=["SYMMETRIC_DEFAULT"]
    )
    if values.is_enabled is False:
        message = "S3 refuses to notify a queue whose key is disabled"
        notification = ResourceKey(s3_types.NOTIFICATION, name)
        yield Objection("is_enabled", message, "Remove this line.", if_new=(notification,))


KIND = Kind(
    spec=BucketWithQueueSpec,
    values=S3SqsValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceS3SQS_v1",
    graphql_fields=fields("region defaults kms_encryption storage_class"),
    types={**s3_types.TYPES, **sqs.KIND.types, **kms.KIND.types},
)
