"""An IAM user with policies."""

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.service_account import ServiceAccountSpec


class ServiceAccount(Component[ServiceAccountSpec]):
    TYPE = "moorings:aws:ServiceAccount"

    def declare(self) -> None:
        """Has no part but its user."""
