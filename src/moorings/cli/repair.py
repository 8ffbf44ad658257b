"""The commands that diagnose and mend."""

import sys
from typing import Annotated

import typer

from moorings.cli import options
from moorings.cli.reconcile import confirmation, show

StackName = Annotated[str, typer.Argument(metavar="STACK", help="As `moorings stacks` lists it.")]


def doctor(
    context: typer.Context,
    inventory: options.Inventory = None,
    account: options.Account = None,
    format: options.Format = None,
    vault_output_path: options.VaultOutputPath = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Check the programs, the backend, Vault and each account's keys."""
    from moorings.cli.session import session
    from moorings.operations.doctor import examine
    from moorings.report.listings import check_lines, checks_json

    with session(context) as current:
        checks = examine(current.settings)
        problems = [problem for check in checks for problem in check.problems]
        current.finish(checks_json(checks), check_lines(checks), problems, shown=True)


def unlock(
    context: typer.Context,
    stack: StackName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    inventory: options.Inventory = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Remove a dead run's lock, then repair the stack."""
    from moorings import api
    from moorings.cli.session import session

    with session(context) as current:

        def confirm(holder: str) -> bool:
            question = f"{stack} is held by {holder}. Unlock it only if that run is dead."
            return yes or not sys.stdin.isatty() or current.ask(question)

        done = api.unlock(current.settings, stack, confirm)
        current.finish({"done": done}, done or [f"{stack} is not locked and needs no repair."], [])


def repair(
    context: typer.Context,
    stack: StackName,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Accepted for scripts; it never asks.")
    ] = False,
    inventory: options.Inventory = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Settle a killed run's pending operations by what the cloud shows."""
    from moorings import api
    from moorings.cli.session import session

    with session(context) as current:
        done = api.repair(current.settings, stack)
        current.finish({"done": done}, done or [f"{stack} needs no repair."], [])


def forget(
    context: typer.Context,
    clusters: Annotated[list[str], typer.Argument(metavar="CLUSTER...")],
    yes: options.Yes = False,
    enable_deletion: options.EnableDeletion = None,
    inventory: options.Inventory = None,
    account: options.Account = None,
    format: options.Format = None,
    resources: options.Resources = False,
    vault_output_path: options.VaultOutputPath = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Clean up after a cluster that is gone. It is gated like a deletion."""
    from moorings import api
    from moorings.cli.session import session

    with session(context) as current:
        current.require_consent(yes)
        confirm = confirmation(current, yes, resources)
        plan = api.forget(current.settings, clusters, confirm, current.progress())
        show(current, plan, applied=True, resources=resources)
        raise typer.Exit(plan.exit_code())


def move(
    context: typer.Context,
    connections: Annotated[list[str], typer.Argument(metavar="CONNECTION...")],
    inventory: options.Inventory = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Carry a connection's state to its new infra account's stack, with no outage."""
    from moorings import api
    from moorings.cli.session import session

    with session(context) as current:
        done = api.move(current.settings, connections)
        current.finish({"done": done}, [*done, "Now run `moorings apply`."], [])


def pulumi(
    context: typer.Context,
    stack: StackName,
    arguments: Annotated[list[str], typer.Argument(metavar="-- ARGS...")],
    enable_deletion: options.EnableDeletion = None,
    inventory: options.Inventory = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Run the plain Pulumi CLI with a stack's backend, credentials and program.

    A command that does more than read needs --enable-deletion.
    """
    from moorings import api
    from moorings.cli.session import session

    with session(context) as current:
        raise typer.Exit(api.pulumi(current.settings, stack, arguments))
