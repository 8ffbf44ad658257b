"""What files may say about an s3-sqs entry, beside all that they may say of a bucket."""

from moorings.integrations.aws_resources.kinds.s3_values import S3Values, Upper


class S3SqsValues(S3Values):
    OWN = ("defaults", "region", "storage_class", "kms_encryption")
    IS_CLOSED_IF_NEW = True
    UNREAD = ("overrides", "bucket_policy", "event_notifications", "s3_events", "sqs_identifier")

    kms_encryption: bool = False
    """Encrypts the queue with a KMS key of its own. The bucket does not use that key."""
    visibility_timeout_seconds: int | None = None
    """How long the queue hides a message that has been received. Unset, it is 30."""
    message_retention_seconds: int | None = None
    """How long the queue keeps a message. Unset, it is 345600, which is four days."""
    key_usage: Upper | None = None
    """Of the queue's key. SQS takes only `ENCRYPT_DECRYPT`."""
    customer_master_key_spec: Upper | None = None
    """Of the queue's key. SQS takes only `SYMMETRIC_DEFAULT`."""
    is_enabled: bool | None = None
    """False disables the queue's key."""
