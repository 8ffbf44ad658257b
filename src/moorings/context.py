"""The inventory and the clients of one run. Nothing connects before it is needed."""

import copy
from typing import Self

from moorings.inventory import Inventory
from moorings.settings import Settings
from moorings.settings.read_only import secret_patterns
from moorings.sources.opening import open_inventory


class Context:
    """Holds the clients. They remember their lookups, so make a new context to look again."""

    def __init__(self, settings: Settings, inventory: Inventory | None = None) -> None:
        # Their SDKs take a second to import, and `validate` needs none of them.
        from moorings.clients.archives import Archives
        from moorings.clients.aws import Aws
        from moorings.clients.ec2 import Ec2
        from moorings.clients.ocm import Ocm
        from moorings.clients.read_only_roles import ReadOnlyRoles
        from moorings.clients.secrets import Secrets
        from moorings.clients.vault import Vault

        self.settings = settings
        self.inventory = inventory or open_inventory(settings)
        self.vault = Vault(settings)
        self.secrets = self.account_secrets = Secrets(settings, self.inventory, self.vault)
        if settings.is_read_only:
            # The settings name the read-only keys, so the inventory's allow-list need not.
            own = settings.model_copy(update={"allowed_vault_paths": secret_patterns(settings)})
            self.account_secrets = Secrets(own, self.inventory, self.vault)
        self.ocm = Ocm(settings, self.secrets)
        roles = ReadOnlyRoles(settings, self.inventory, self.ocm)
        self.aws = Aws(settings, self.account_secrets, roles)
        self.ec2 = Ec2(self.aws)
        self.archives = Archives(settings)
        self.distrusts_templates = settings.is_read_only
        """Whether a template that has not been applied yet sees only stand-ins."""

    def looking_again(self) -> Self:
        """Returns a context with the same logins, which has not listed any network yet."""
        from moorings.clients.ec2 import Ec2

        fresh = copy.copy(self)
        fresh.ec2 = Ec2(self.aws)
        return fresh
