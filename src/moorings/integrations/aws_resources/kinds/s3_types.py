"""The resource types of an s3 entry: the bucket, and one for each of its settings."""

from collections.abc import Iterator
from typing import Any

from moorings.integrations.aws_resources.kinds import s3_removals
from moorings.integrations.aws_resources.kinds.s3_expiries import earlier_expiries
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall

BUCKET = "aws:s3/bucket:Bucket"
VERSIONING = "aws:s3/bucketVersioning:BucketVersioning"
ENCRYPTION = (
    "aws:s3/bucketServerSideEncryptionConfiguration:BucketServerSideEncryptionConfiguration"
)
LIFECYCLE = "aws:s3/bucketLifecycleConfiguration:BucketLifecycleConfiguration"
CORS = "aws:s3/bucketCorsConfiguration:BucketCorsConfiguration"
WEBSITE = "aws:s3/bucketWebsiteConfiguration:BucketWebsiteConfiguration"
PAYER = "aws:s3/bucketRequestPaymentConfiguration:BucketRequestPaymentConfiguration"
REPLICATION = "aws:s3/bucketReplicationConfig:BucketReplicationConfig"
LOGGING = "aws:s3/bucketLogging:BucketLogging"
NOTIFICATION = "aws:s3/bucketNotification:BucketNotification"
BUCKET_POLICY = "aws:s3/bucketPolicy:BucketPolicy"

LOG_WRITERS = {
    "aws": "c4c1ede66af53448b93c283ce9448c4ba468c9432aa01d700d3878632f77d2d0",
    "aws-cn": "a52cb28745c0c06e84ec548334e44bfa7fc2a85c54af20cd59e4969344b7af56",
}
"""By partition, the canonical user as which CloudFront delivers its logs."""


def _granted_for_logs(applied: Values, live: Values) -> Iterator[str]:
    """A bucket gets that user's grant when a distribution begins to log to it."""
    old, new = ({grant.get("id") for grant in side.get("grants") or ()} for side in (applied, live))
    if (new - old) & {*LOG_WRITERS.values()}:
        yield "grants"


def _versioning(live: Values, wanted: Values) -> Iterator[Shortening]:
    old, new = (
        (side.get("versioningConfiguration") or {}).get("status") for side in (live, wanted)
    )
    if old == "Enabled" and new != old:
        effect = "suspends it (at present it is enabled), so what is overwritten is gone for good"
        yield Shortening("suspended", effect)


def _lifecycle(live: Values, wanted: Values) -> Iterator[Shortening]:
    for effect in earlier_expiries(live.get("rules") or (), wanted.get("rules") or ()):
        yield Shortening("expiry", effect)


def _replication(live: Values, wanted: Values) -> Iterator[Shortening]:
    def destinations(configuration: Values) -> set[str]:
        rules = (rule for rule in configuration.get("rules") or () if rule["status"] == "Enabled")
        return {rule["destination"]["bucket"].rpartition(":")[2] for rule in rules}

    for bucket in sorted(destinations(live) - destinations(wanted)):
        yield Shortening(f"to-{bucket}", f"stops the copying of objects to {bucket}")


def _setting(
    terraform: str, noun: str, inline_in: str = "aws_s3_bucket", **facts: Any
) -> CloudType:
    # A setting is where its bucket is, whichever region's provider wrote it.
    how = Importing("{bucket}", checks_region=False)
    return CloudType(
        f"aws_s3_bucket_{terraform}", noun, inline_in=inline_in, importing=how, **facts
    )


SETTINGS = {
    VERSIONING: _setting(
        "versioning",
        "versioning setting",
        is_implied=True,
        reset=("versioning_configuration",),
        shortenings=_versioning,
    ),
    ENCRYPTION: _setting(
        "server_side_encryption_configuration",
        "encryption setting",
        is_implied=True,
        reset=("rules",),
        on_removal=s3_removals.OF_ENCRYPTION,
    ),
    LIFECYCLE: _setting(
        "lifecycle_configuration", "lifecycle", reset=("rules",), shortenings=_lifecycle
    ),
    CORS: _setting("cors_configuration", "CORS setting"),
    WEBSITE: _setting("website_configuration", "website", on_removal=s3_removals.OF_WEBSITE),
    PAYER: _setting("request_payment_configuration", "payer setting"),
    REPLICATION: _setting("replication_configuration", "replication", shortenings=_replication),
    LOGGING: _setting("logging", "logging setting", inline_in=""),
    NOTIFICATION: _setting("notification", "notification", inline_in=""),
    BUCKET_POLICY: _setting("policy", "bucket policy", inline_in=""),
}
TYPES = {
    BUCKET: CloudType(
        "aws_s3_bucket",
        "bucket",
        "its name, and any data in it",
        is_store=True,
        has_global_name=True,
        named_by="bucket",
        find=FindCall("s3", "HeadBucket", "Bucket", "404", taken="403"),
        tags=TagCall(
            "s3", "GetBucketTagging", "Bucket", "bucket", "TagSet", fails_if_untagged=True
        ),
        importing=Importing("{bucket}", ("acl",), ("force_destroy",)),
        on_removal=s3_removals.OF_BUCKET,
        changed_by_aws=_granted_for_logs,
        mirrors={
            "versioning": VERSIONING,
            "serverSideEncryptionConfiguration": ENCRYPTION,
            "lifecycleRules": LIFECYCLE,
            "corsRules": CORS,
            "website": WEBSITE,
            "requestPayer": PAYER,
            "replicationConfiguration": REPLICATION,
            "logging": LOGGING,
            "policy": BUCKET_POLICY,
        },
        unseen_by_drift=(
            "buckets' public access blocks, object ownership and undeclared notifications"
        ),
    ),
    **SETTINGS,
}
