"""Every type of cloud resource that the integration makes. The tokens are in users' state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CloudType:
    terraform: str
    """As `deletionApprovals` names it."""
    noun: str
    loss: str = ""
    """What goes with it for good."""


TYPES: dict[str, CloudType] = {}
"""By Pulumi's token, in the order of showing."""


def _type(module: str, name: str, terraform: str, noun: str, loss: str = "") -> str:
    token = f"aws:{module}/{name[0].lower()}{name[1:]}:{name}"
    TYPES[token] = CloudType(f"aws_{terraform}", noun, loss)
    return token


def _bucket_setting(name: str, terraform: str, noun: str) -> str:
    return _type("s3", f"Bucket{name}", f"s3_bucket_{terraform}", noun)


DATABASE = _type("rds", "Instance", "db_instance", "database", "all its data")
DATABASE_PARAMETERS = _type("rds", "ParameterGroup", "db_parameter_group", "parameter group")
DATABASE_EVENTS = _type("rds", "EventSubscription", "db_event_subscription", "event subscription")
CACHE = _type(
    "elasticache", "ReplicationGroup", "elasticache_replication_group", "cache", "all its data"
)
CACHE_PARAMETERS = _type(
    "elasticache", "ParameterGroup", "elasticache_parameter_group", "cache parameter group"
)
BUCKET = _type("s3", "Bucket", "s3_bucket", "bucket", "its name, and any data in it")
VERSIONING = _bucket_setting("Versioning", "versioning", "versioning setting")
ENCRYPTION = _bucket_setting(
    "ServerSideEncryptionConfiguration",
    "server_side_encryption_configuration",
    "encryption setting",
)
LIFECYCLE = _bucket_setting("LifecycleConfiguration", "lifecycle_configuration", "lifecycle")
CORS = _bucket_setting("CorsConfiguration", "cors_configuration", "CORS setting")
WEBSITE = _bucket_setting("WebsiteConfiguration", "website_configuration", "website")
PAYER = _bucket_setting(
    "RequestPaymentConfiguration", "request_payment_configuration", "payer setting"
)
REPLICATION = _bucket_setting("ReplicationConfig", "replication_configuration", "replication")
LOGGING = _bucket_setting("Logging", "logging", "logging setting")
NOTIFICATION = _bucket_setting("Notification", "notification", "notification")
BUCKET_POLICY = _bucket_setting("Policy", "policy", "bucket policy")
QUEUE = _type("sqs", "Queue", "sqs_queue", "queue", "its data: every waiting message")
TOPIC = _type("sns", "Topic", "sns_topic", "topic", "all its subscriptions")
SUBSCRIPTION = _type("sns", "TopicSubscription", "sns_topic_subscription", "subscription")
TABLE = _type("dynamodb", "Table", "dynamodb_table", "table", "all its data")
REPOSITORY = _type("ecr", "Repository", "ecr_repository", "repository", "its data: every image")
PUBLIC_REPOSITORY = _type(
    "ecrpublic", "Repository", "ecrpublic_repository", "public repository", "its data: every image"
)
KEY = _type("kms", "Key", "kms_key", "KMS key", "all data that is encrypted with it")
ALIAS = _type("kms", "Alias", "kms_alias", "key alias")
LOG_GROUP = _type("cloudwatch", "LogGroup", "cloudwatch_log_group", "log group", "all its data")
SECRET = _type("secretsmanager", "Secret", "secretsmanager_secret", "secret", "all its data")
SECRET_VERSION = _type(
    "secretsmanager", "SecretVersion", "secretsmanager_secret_version", "secret version"
)
USER = _type("iam", "User", "iam_user", "user")
ACCESS_KEY = _type("iam", "AccessKey", "iam_access_key", "access key")
ROLE = _type("iam", "Role", "iam_role", "role")
POLICY = _type("iam", "Policy", "iam_policy", "policy document")
USER_ATTACHMENT = _type(
    "iam", "UserPolicyAttachment", "iam_user_policy_attachment", "user attachment"
)
ROLE_ATTACHMENT = _type(
    "iam", "RolePolicyAttachment", "iam_role_policy_attachment", "role attachment"
)

INLINE_IN_BUCKET = frozenset({VERSIONING, ENCRYPTION, LIFECYCLE, CORS, WEBSITE, PAYER, REPLICATION})
"""Terraform state has these inside `aws_s3_bucket`, under the same name."""
BUCKET_SETTINGS = INLINE_IN_BUCKET | {LOGGING, NOTIFICATION, BUCKET_POLICY}
STORES = frozenset(
    {DATABASE, CACHE, BUCKET, QUEUE, TABLE, REPOSITORY, PUBLIC_REPOSITORY, KEY, LOG_GROUP}
)
"""No file can fill these again. A secret comes from Vault, and a topic keeps no data."""
GLOBAL = frozenset({USER, ROLE, POLICY, BUCKET})
"""Their names are unique across regions, whatever their case."""
