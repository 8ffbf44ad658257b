"""Whose a stack is: an AWS account's, unless its integration has accounts of its own."""

from moorings import integrations
from moorings.contract.cloud import Owner
from moorings.contract.integration import Integration
from moorings.engine.token_cloud import TokenIntegration
from moorings.inventory import Inventory
from moorings.inventory.models import ACCOUNT, Account

EVERY_PART = "*"
"""In place of a part: those of an account's stacks that only the backend knows."""


def account_kind(integration: Integration) -> str:
    return integration.account_kind if isinstance(integration, TokenIntegration) else ACCOUNT


def owner_of(integration: Integration, inventory: Inventory, account: str) -> Owner | None:
    if isinstance(integration, TokenIntegration):
        return integration.owner(inventory, account)
    return inventory.account(account)


def state_account(
    integration: Integration, inventory: Inventory, account: str, *, needed: bool
) -> Account | None:
    if isinstance(integration, TokenIntegration):
        return integration.state_account(inventory, account, needed=needed)
    return inventory.account(account)


def any_unit_of(integration: Integration, account: str) -> str:
    is_divided = isinstance(integration, TokenIntegration) and integration.is_divided
    return f"{account}.{EVERY_PART}" if is_divided else account


def token_accounts(inventory: Inventory) -> dict[str, TokenIntegration]:
    """By name, each with an integration that knows its kind."""
    return {
        document.name: integration
        for integration in integrations.with_tokens().values()
        for document in inventory.of_kind(integration.account_kind)
        if document.name
    }
