"""Cloudflare as the engine sees it: one token for each account, and one provider for each stack.

The models and the client are imported when an account is used, which keeps other runs quick.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from moorings.context import Context
from moorings.contract.cloud import Cloud, Owner, Provider
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import ACCOUNT
from moorings.inventory import Inventory
from moorings.inventory.models import Account

if TYPE_CHECKING:
    import pulumi


class CloudflareCloud(Cloud):
    package = "cloudflare"
    account_kind = ACCOUNT
    # Enough to use the 4 requests a second that the limit allows.
    parallel_steps = 4
    takes_turns = True
    writes_back = True
    notes_never_made = True
    cutover_step = "Switch the toggle {old_name} off or stop its deployment"

    def owner(self, inventory: Inventory, account: str) -> Owner | None:
        from moorings.integrations.cloudflare.accounts import account_named

        return account_named(inventory, account)

    def state_account(
        self, inventory: Inventory, account: str, needed_by: str | None = None
    ) -> Account | None:
        from moorings.integrations.cloudflare.accounts import state_account

        return state_account(inventory, account, needed_by)

    def check_account(self, context: Context, account: str) -> str:
        from moorings.integrations.cloudflare.access import access_to

        with access_to(context, account) as access:
            return f"its token reaches the Cloudflare account {access.account().get('name')}"

    def declare_provider(self, provider: Provider | None) -> "pulumi.ProviderResource":
        import pulumi_cloudflare

        return pulumi_cloudflare.Provider(self.package)

    @contextlib.contextmanager
    def session(
        self, context: Context, account: str, state: StackState
    ) -> Iterator[Mapping[str, str]]:
        from moorings.integrations.cloudflare.access import access_to

        held = {resource.id for resource in state.cloud.values()}
        with access_to(context, account, state) as access, access.session(held) as variables:
            yield variables
