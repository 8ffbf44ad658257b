"""The inventory and the clients of one run. Nothing connects before it is needed."""

from moorings.clients.aws import Aws
from moorings.clients.ec2 import Ec2
from moorings.clients.ocm import Ocm
from moorings.clients.secrets import Secrets
from moorings.clients.vault import Vault
from moorings.inventory import Inventory
from moorings.settings import Settings
from moorings.settings.read_only import secret_patterns
from moorings.sources.opening import open_inventory


class Context:
    """Clients remember what they have looked up, so make a new context to look again."""

    def __init__(self, settings: Settings, inventory: Inventory | None = None) -> None:
        self.settings = settings
        self.inventory = inventory or open_inventory(settings)
        self.vault = Vault(settings)
        self.secrets = Secrets(settings, self.inventory, self.vault)
        self.aws = Aws(settings, self._account_secrets())
        self.ec2 = Ec2(self.aws)
        self.ocm = Ocm(settings, self.secrets)
        self.distrusts_templates = settings.is_read_only
        """Whether a template that has not been applied yet sees only stand-ins."""

    def _account_secrets(self) -> Secrets:
        """Read-only keys are named by the settings, so the inventory's allow-list need not be."""
        if not self.settings.is_read_only:
            return self.secrets
        own_paths = {"allowed_vault_paths": secret_patterns(self.settings)}
        return Secrets(self.settings.model_copy(update=own_paths), self.inventory, self.vault)
