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
EVERY_PART = "*"
"""Stands in place of a part, for those of an account's stacks that only the backend knows."""

_STACK_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")


def stack_name(integration: str, account: str) -> str:
    return f"{integration}.{account}"


def unit_in(name: str) -> str:
    """Returns what follows the integration: the account, and a part if it has several stacks."""
    return name.partition(".")[2]


def integration_in(name: str) -> str:
    return name.partition(".")[0]


def account_in(name: str, *, is_divided: bool) -> str:
    """Returns the account of a stack. Its name may hold dots; the name of a part may not."""
    unit = unit_in(name)
    return unit.rpartition(".")[0] if is_divided else unit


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
