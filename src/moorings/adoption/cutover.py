"""Warns unless exactly one tool, Moorings, will run on an adopted stack."""

from collections.abc import Iterator

from moorings.engine.stacks.selection import why_skipped
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.problems import Problem


def cutover_warnings(stack: Stack, toggles: Toggles, *, had_old_tool: bool) -> Iterator[Problem]:
    integration, account, name = stack.integration, stack.account, stack.account_name
    old_name, is_toggled_off = integration.old_name, not toggles.allows(integration)
    is_disabled = bool(account and account.disable and account.disable.covers(old_name))
    owning = f"add `{name}` to the setting `owns`"
    if had_old_tool and not (is_disabled or is_toggled_off):
        stopping = integration.cloud.cutover_step.format(old_name=old_name)
        yield Problem(
            "old_tool_enabled",
            f"{old_name} is still enabled for account {name}, and would undo Moorings' changes",
            f"{stopping}, and {owning}, before the first apply.",
            account.at("disable") if account else None,
            "warning",
        )
    elif why_skipped(stack.context, integration, stack.name, toggles):
        yield Problem(
            "not_owned",
            f"{old_name} is switched off for account {name}, which stops Moorings there too",
            f"To have Moorings run there, {owning}.",
            severity="warning",
        )
