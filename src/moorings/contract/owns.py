"""The setting `owns`: where Moorings runs although the old tool's switches are off."""

from collections.abc import Iterator

from moorings import integrations
from moorings.context import Context
from moorings.contract.integration import Integration
from moorings.contract.names import split_stack_name, stack_name
from moorings.engine.owners import account_kind, token_accounts
from moorings.problems import Problem
from moorings.settings import Settings
from moorings.support.words import did_you_mean

_COMMANDS = ("state-buckets", "terraform-repos")


def is_owned(settings: Settings, stack: str) -> bool:
    """By its account's name, by `<integration>.<account>`, or by its own."""
    integration, account = split_stack_name(stack)
    return not {account, stack_name(integration, account), stack}.isdisjoint(settings.owns)


def owns_some(context: Context, integration: Integration) -> bool:
    """Whether any of the integration's stacks may be owned."""
    accounts = {document.name for document in context.inventory.of_kind(account_kind(integration))}
    return any(
        entry in accounts or entry.startswith(stack_name(integration.name, ""))
        for entry in context.settings.owns
    )


def unknown_in_owns(context: Context) -> Iterator[Problem]:
    """With a slip there, neither tool would run on the account."""
    if not context.settings.owns:
        return
    accounts = {*context.inventory.account_names(), *token_accounts(context.inventory)}
    every = integrations.selected(())
    known = {*accounts, *_COMMANDS}
    known |= {stack_name(each.name, name) for each in every for name in accounts}
    known |= {stack_name(e.name, unit) for e in every for unit in e.accounts(context.inventory)}
    for entry in (entry for entry in context.settings.owns if entry not in known):
        yield Problem(
            "unknown_account",
            f"`owns` lists {entry}, which is neither an account nor a stack",
            did_you_mean(entry, known) + "Give an account's `name`, or a stack's.",
            severity="warning",
        )
