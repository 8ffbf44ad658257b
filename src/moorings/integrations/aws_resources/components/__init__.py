"""One Pulumi component per kind, for any Pulumi program. See docs/python.md."""

from collections.abc import Mapping
from typing import Any

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.components.cloudwatch import LogGroup
from moorings.integrations.aws_resources.components.dynamodb import Tables
from moorings.integrations.aws_resources.components.ecr import Repository
from moorings.integrations.aws_resources.components.elasticache import Cache
from moorings.integrations.aws_resources.components.kms import Key
from moorings.integrations.aws_resources.components.parameter_group import ParameterGroup
from moorings.integrations.aws_resources.components.rds import Database
from moorings.integrations.aws_resources.components.role import Role
from moorings.integrations.aws_resources.components.s3 import Bucket
from moorings.integrations.aws_resources.components.secrets_manager import Secret
from moorings.integrations.aws_resources.components.service_account import ServiceAccount
from moorings.integrations.aws_resources.components.sns import Topic
from moorings.integrations.aws_resources.components.sqs import Queues

COMPONENTS: Mapping[str, type[Component[Any]]] = {
    "rds": Database,
    "s3": Bucket,
    "elasticache": Cache,
    "aws-iam-service-account": ServiceAccount,
    "aws-iam-role": Role,
    "sqs": Queues,
    "sns": Topic,
    "dynamodb": Tables,
    "ecr": Repository,
    "kms": Key,
    "cloudwatch": LogGroup,
    "secrets-manager": Secret,
    "parameter-group": ParameterGroup,
}
