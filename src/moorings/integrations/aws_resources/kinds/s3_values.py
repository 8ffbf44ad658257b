"""What files may say about an s3 entry: the inline blocks of Terraform's older bucket."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator

from moorings.integrations.aws_resources.arguments import (
    Arguments,
    Document,
    EntryValues,
    Many,
    One,
    spelled,
)
from moorings.integrations.aws_resources.namespaces import Fields
from moorings.inventory.forms import AlsoAs
from moorings.inventory.values import Tags, Text, matching

_NEVER_APPLIED = "Remove it: qontract-reconcile does not apply it either."

Upper = Annotated[str, AfterValidator(str.upper)]
Day = Annotated[str, matching(r"\d{4}-\d\d-\d\d", "a day", "Write it as YYYY-MM-DD.")]


class DefaultEncryption(Arguments):
    sse_algorithm: Literal["AES256", "aws:kms", "aws:kms:dsse"] = "AES256"
    kms_master_key_id: str | None = None


class EncryptionRule(Arguments):
    apply_server_side_encryption_by_default: One[DefaultEncryption]
    bucket_key_enabled: bool | None = None


class Encryption(Arguments):
    rule: One[EncryptionRule]


class CorsRule(Arguments):
    allowed_methods: Many[str]
    allowed_origins: Many[str]
    allowed_headers: Many[str] | None = None
    expose_headers: Many[str] | None = None
    max_age_seconds: int | None = None


def _rules_as_json(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list) else value


class Website(Arguments):
    index_document: str | None = None
    error_document: str | None = None
    redirect_all_requests_to: str | None = None
    routing_rules: Annotated[str, BeforeValidator(_rules_as_json), AlsoAs(list)] | None = None


class Expiration(Arguments):
    date: Day | None = None
    days: int | None = None
    expired_object_delete_marker: bool | None = None


class Transition(Arguments):
    storage_class: Upper
    date: Day | None = None
    days: int | None = None


class NoncurrentExpiration(Arguments):
    days: int


class NoncurrentTransition(Arguments):
    storage_class: Upper
    days: int


class LifecycleRule(Arguments):
    enabled: bool
    id: str | None = None
    prefix: str | None = None
    tags: Tags | None = None
    abort_incomplete_multipart_upload_days: int | None = None
    expiration: One[Expiration] | None = None
    noncurrent_version_expiration: One[NoncurrentExpiration] | None = None
    transitions: Many[Transition] = spelled("transitions", "transition", default=())
    noncurrent_version_transitions: Many[NoncurrentTransition] = spelled(
        "noncurrent_version_transitions", "noncurrent_version_transition", default=()
    )


class Logging(Arguments):
    target_bucket_name: Text
    """The `identifier` of another bucket of the account, in the same region."""
    target_prefix: str = ""


class ReplicationRule(Arguments):
    rule_name: Annotated[
        str, matching(r"[\w+=,.@-]{1,55}", "a rule's name", "Use up to 55 of what a role's takes.")
    ]
    destination_bucket_identifier: Text
    """The `identifier` of another bucket of the account."""
    status: Annotated[
        Literal["Enabled", "Disabled"],
        BeforeValidator(lambda value: str(value).capitalize()),
        AlsoAs(Literal["enabled", "disabled", "ENABLED", "DISABLED"]),
    ] = "Enabled"
    storage_class: Upper = "STANDARD"


class EventNotification(Fields):
    destination_type: Literal["sns", "sqs"]
    destination: Text
    """The name or ARN of a topic or queue."""
    event_type: Many[str]
    filter_prefix: str | None = None
    filter_suffix: str | None = None


class S3Values(EntryValues):
    OWN: ClassVar[tuple[str, ...]] = (
        *("defaults", "region", "storage_class", "bucket_policy", "sqs_identifier", "s3_events"),
        "event_notifications",
    )
    IGNORED = ("force_destroy",)
    REFUSED: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(
            (
                *("acceleration_status", "bucket", "bucket_prefix", "grant", "lifecycle"),
                *("object_lock_configuration", "object_lock_enabled"),
            ),
            _NEVER_APPLIED,
        ),
        "logging": f"{_NEVER_APPLIED} To have logs, use `s3_bucket_logging`.",
        "policy": f"{_NEVER_APPLIED} To have a policy, use `bucket_policy`.",
        "replication_configuration": f"{_NEVER_APPLIED} Or use `replication_configurations`.",
    }

    identifier: Annotated[
        str,
        matching(
            r"[a-z0-9][a-z0-9-]{1,61}[a-z0-9]",
            "a bucket's name",
            "Use 3 to 63 of a-z, 0-9 and `-`, with no `-` at either end.",
        ),
    ]
    acl: Text | None = None
    """A canned ACL, such as `private`."""
    allow_object_tagging: bool = False
    """Also gives the user `s3:*ObjectTagging`."""
    bucket_policy: Document | None = None
    """The bucket's policy."""
    cors_rules: Many[CorsRule] = ()
    cors_rule: Many[CorsRule] | None = None
    """Has no effect. Write `cors_rules`."""
    event_notifications: Many[EventNotification] = ()
    """Topics and queues that get the bucket's events."""
    filter_prefix: str | None = None
    """Limits the events that go to `sqs_identifier`."""
    filter_suffix: str | None = None
    """Limits the events that go to `sqs_identifier`."""
    force_destroy: bool | None = None
    lifecycle_rules: Many[LifecycleRule] = ()
    lifecycle_rule: Many[LifecycleRule] | None = None
    """Has no effect. Write `lifecycle_rules`."""
    replication_configurations: Many[ReplicationRule] = ()
    request_payer: Literal["BucketOwner", "Requester"] | None = None
    s3_bucket_logging: One[Logging] | None = None
    s3_events: Many[str] = ("s3:ObjectCreated:*",)
    """The events that go to `sqs_identifier`. Unset, they are `s3:ObjectCreated:*`."""
    server_side_encryption_configuration: One[Encryption] | None = None
    """Unset, the bucket has AES256."""
    sqs_identifier: str | None = None
    """The name of a queue that gets the bucket's events."""
    storage_class: Upper | None = None
    """Objects move to this class after a day, or after 30 if its name ends in `_ia`."""
    versioning: bool = True
    website: One[Website] | None = None
