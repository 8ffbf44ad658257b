"""An IAM user for the secrets below one prefix."""

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.secrets_user import SecretsUserSpec


class SecretsUser(Component[SecretsUserSpec]):
    TYPE = "moorings:aws:SecretsUser"

    def declare(self) -> None:
        """Has no part but its user."""
