"""The names that end up in users' state. Changing one needs a migration."""

import re

from moorings.problems import Failure

PROJECT = "moorings"
STACK_TYPE = "pulumi:pulumi:Stack"
PROVIDER_PREFIX = "pulumi:providers:"
PROVIDER_TYPE = f"{PROVIDER_PREFIX}aws"
ITEM_TYPE = "moorings:index:Item"
LEDGER_TYPE = "moorings:index:Ledger"
LEDGER_NAME = "ledger"
BUCKET_PREFIX = "moorings"

_STACK_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")


def stack_name(integration: str, account: str) -> str:
    return f"{integration}.{account}"


def unit_in(name: str) -> str:
    """What follows the integration: the account, and a part if it has several stacks."""
    return name.partition(".")[2]


def split_stack_name(name: str) -> tuple[str, str]:
    """The integration and the account. Account names may hold dots; the other names do not."""
    from moorings.integrations import with_tokens

    integration, _, unit = name.partition(".")
    found = with_tokens().get(integration)
    return integration, unit.rpartition(".")[0] if found and found.is_divided else unit


def check_stack_name(name: str) -> None:
    if not _STACK_NAME.fullmatch(name):
        raise Failure.of(
            "invalid_value",
            f"Pulumi refuses the stack name `{name}`",
            "Stack names take up to 100 letters, digits, `.`, `_` and `-`: rename the account.",
        )


def urn(stack: str, type_chain: str, name: str) -> str:
    return f"urn:pulumi:{stack}::{PROJECT}::{type_chain}::{name}"


def name_in(resource_urn: str) -> str:
    return resource_urn.split("::", 3)[3]
