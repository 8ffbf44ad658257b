"""Lists the kinds. A new one is a module here, a module in `components`, and a line below."""

from importlib import import_module

from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.kind import Buildable, Kind

# Plans show the changes of an item in this order of their types, and IAM's last.
_MODULES = (
    "rds",
    "elasticache",
    "s3",
    "sqs",
    "sns",
    "dynamodb",
    "ecr",
    "kms",
    "cloudwatch",
    "kinesis",
    "elasticsearch",
    "elasticsearch_logs",
    "secrets_manager",
    "msk",
    "alb",
    "asg",
    "s3_sqs",
    "s3_cloudfront",
    "cloudfront_logs",
    "cloudfront_key",
    "acm",
    "route53_zone",
    "secrets_user",
    "rosa_authenticator",
    "rosa_authenticator_vpce",
    "service_account",
    "role",
    "parameter_group",
)

BY_MODULE: dict[str, Buildable] = {m: import_module(f"{__name__}.{m}").KIND for m in _MODULES}
KINDS = {kind.spec.kind_name(): kind for kind in BY_MODULE.values() if isinstance(kind, Kind)}
"""The kinds that namespaces may list, by their `provider`."""
TYPES = {token: t for kind in BY_MODULE.values() for token, t in kind.types.items()} | iam.TYPES
"""Every resource type, by Pulumi's token. The tokens are in users' state."""

if _twice := [t for k in BY_MODULE.values() for t, of in k.types.items() if of is not TYPES[t]]:
    # One description would silently take the place of the other.
    raise TypeError(f"two kinds describe {', '.join(_twice)}: let one module own each type")
