"""Runs the plain Pulumi CLI on a stack, with its backend, credentials and program."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from moorings.contract.identities import reachable_scope
from moorings.engine.automation.attached import run_attached
from moorings.engine.automation.plain_commands import is_harmless, runs_the_program
from moorings.engine.planning.narrow import quiet_items
from moorings.engine.planning.prepare import prepare
from moorings.engine.program import Program
from moorings.engine.stacks.stack import Stack
from moorings.inventory.checks import doubts_about_everything
from moorings.problems import Failure, errors_in


def run_plain(stack: Stack, arguments: Sequence[str]) -> int:
    workspace, settings = stack.workspace, stack.context.settings
    may_write, needs_program = not is_harmless(arguments), runs_the_program(arguments)
    if may_write and (settings.is_deletion_standing or not settings.enable_deletion):
        message = "the plain CLI has no gate, and this is not one of its commands that only read"
        raise Failure.of("refused", message, "Pass --enable-deletion before the `--`.")
    if may_write:
        workspace.make_private()
    _allow_recorded_logins(stack)
    program = _program(stack) if needs_program else None
    with contextlib.ExitStack() as held:
        variables: Mapping[str, str] = {}
        try:
            variables = held.enter_context(stack.session())
        except Failure:
            # Mending the state needs no token.
            if needs_program:
                raise
        return run_attached(workspace, arguments, program, variables)


def _program(stack: Stack) -> Program:
    context = stack.context
    desires = stack.integration.desire(context, {stack.unit: stack.state})
    desired = desires.stacks[stack.unit]
    if errors := errors_in([*doubts_about_everything(context.inventory), *desired.problems]):
        raise Failure(*errors)
    prepared = prepare(stack, desired)
    if prepared.start is not prepared.stored:
        message = f"stack {stack.name} needs an edit of its state that the plain CLI cannot make"
        raise Failure.of("state_outdated", message, "Run `moorings apply` first.")
    stack.workspace.allow(p.identity.login for p in prepared.program.providers.values())
    return replace(prepared.program, quiet=quiet_items(prepared, desired.settled or ()))


def _allow_recorded_logins(stack: Stack) -> None:
    """Gives the CLI each recorded login that works. A broken one must not stop a repair."""
    for item in stack.state.items.values():
        for scope in item.scopes():
            with contextlib.suppress(Failure):
                stack.workspace.allow([reachable_scope(stack.context, scope).identity.login])
