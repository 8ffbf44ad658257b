"""The commands that diagnose and repair stacks."""

import sys
from typing import Annotated

import typer

from moorings.cli.command import command
from moorings.cli.options import STATE, Resources, Yes, YesOnTerminal, option
from moorings.cli.reconcile import confirmation, show
from moorings.cli.session import Session

StackName = Annotated[str, typer.Argument(metavar="STACK", help="As `moorings stacks` lists it.")]


@command("inventory", "account", "format", "vault_output_path", *STATE)
def doctor(current: Session) -> None:
    """Check the programs, the backend, Vault, each account's keys and a preview's access."""
    from moorings.operations.doctor import examine
    from moorings.report.doctor import check_lines, checks_json

    checks = examine(current.settings)
    problems = [problem for check in checks for problem in check.problems]
    current.finish(checks_json(checks), check_lines(checks), problems, shown=True)


@command("inventory", "format", *STATE)
def unlock(current: Session, stack: StackName, yes: YesOnTerminal = False) -> None:
    """Remove a dead run's lock, then repair the stack."""
    from moorings import api

    def confirm(holder: str) -> bool:
        question = f"{stack} is held by {holder}. Unlock it only if that run is dead."
        return yes or not sys.stdin.isatty() or current.ask(question)

    done = api.unlock(current.settings, stack, confirm)
    current.finish({"done": done}, done or [f"{stack} is not locked and needs no repair."])


@command("inventory", "format", *STATE)
def repair(
    current: Session,
    stack: StackName,
    yes: Annotated[bool, option("--yes -y", "Accepted for scripts; it never asks.")] = False,
) -> None:
    """Import what a killed run created, and clear its pending operations."""
    from moorings import api

    done = api.repair(current.settings, stack)
    current.finish({"done": done}, done or [f"{stack} needs no repair."])


@command(
    "enable_deletion", "inventory", "account", "format", "resources", "vault_output_path", *STATE
)
def forget(
    current: Session,
    clusters: Annotated[list[str], typer.Argument(metavar="NAME...")],
    yes: Yes = False,
    resources: Resources = False,
) -> None:
    """Clean up after a cluster or VPC that is gone. It needs consent, as a deletion does."""
    from moorings import api

    current.require_consent(yes)
    confirm = confirmation(current, yes, resources)
    plan = api.forget(current.settings, clusters, confirm, current.progress())
    show(current, plan, applied=True, resources=resources)
    raise typer.Exit(plan.exit_code())


@command("inventory", "format", *STATE)
def move(
    current: Session, connections: Annotated[list[str], typer.Argument(metavar="CONNECTION...")]
) -> None:
    """Carry a connection's state to its new infra account's stack, with no outage."""
    from moorings import api

    done = api.move(current.settings, connections)
    current.finish({"done": done}, [*done, "Now run `moorings apply`."])


@command("enable_deletion", "inventory", *STATE)
def pulumi(
    current: Session,
    stack: StackName,
    arguments: Annotated[list[str], typer.Argument(metavar="-- ARGS...")],
) -> None:
    """Run the plain Pulumi CLI with a stack's backend, credentials and program.

    A command that does more than read needs --enable-deletion.
    """
    from moorings import api

    raise typer.Exit(api.pulumi(current.settings, stack, arguments))
