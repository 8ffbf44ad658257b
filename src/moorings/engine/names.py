"""The names that end up in users' state. Changing one needs a migration."""

import re

from moorings.problems import Failure

PROJECT = "moorings"
STACK_TYPE = "pulumi:pulumi:Stack"
PROVIDER_TYPE = "pulumi:providers:aws"
ITEM_TYPE = "moorings:index:Item"
LEDGER_TYPE = "moorings:index:Ledger"
LEDGER_NAME = "ledger"
BUCKET_PREFIX = "moorings"

_STACK_NAME = re.compile(r"[A-Za-z0-9_.-]{1,100}")


def stack_name(integration: str, account: str) -> str:
    return f"{integration}.{account}"


def split_stack_name(name: str) -> tuple[str, str]:
    """The integration and the account. Account names may hold dots; integration names do not."""
    integration, _, account = name.partition(".")
    return integration, account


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
