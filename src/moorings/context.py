"""The inventory and the clients of one run. Nothing connects before it is needed."""

from moorings.clients.aws import Aws
from moorings.clients.ec2 import Ec2
from moorings.clients.ocm import Ocm
from moorings.clients.secrets import Secrets
from moorings.clients.vault import Vault
from moorings.inventory import Inventory, load_inventory
from moorings.settings import Settings


class Context:
    """Clients remember what they have looked up, so make a new context to look again."""

    def __init__(self, settings: Settings, inventory: Inventory | None = None) -> None:
        self.settings = settings
        self.inventory = inventory or load_inventory(settings.inventory)
        self.vault = Vault(settings)
        self.secrets = Secrets(settings, self.inventory, self.vault)
        self.aws = Aws(settings, self.secrets)
        self.ec2 = Ec2(self.aws)
        self.ocm = Ocm(settings, self.secrets)
