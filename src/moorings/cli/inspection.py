"""The commands that only look."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorings.cli import options

if TYPE_CHECKING:
    from collections.abc import Sequence

    from moorings.cli.session import Session
    from moorings.problems import Problem


def validate(
    context: typer.Context,
    github_annotations: Annotated[
        bool, typer.Option("--github-annotations", help="Also print each fault for GitHub's diff.")
    ] = False,
    gitlab_report: Annotated[
        Path | None,
        typer.Option("--gitlab-report", metavar="FILE", help="Also write a code-quality report."),
    ] = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    format: options.Format = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Check the inventory offline, and report every fault with its file and line."""
    from moorings.cli.session import session
    from moorings.integrations import registry
    from moorings.operations import validation
    from moorings.problems import errors_in
    from moorings.report.problems import problem_lines, problems_json
    from moorings.support.words import count

    with session(context) as current:
        loaded = registry.inventory(current.settings)
        problems = validation.validate(loaded, current.settings.only, current.settings)
        files, errors = len(loaded.documents), len(errors_in(problems))
        if current.wants_json:
            current.print_json({"files": files, **problems_json(problems)})
        else:
            totals = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
            current.print_result([*problem_lines(problems), f"{count(files, 'file')}: {totals}."])
        if github_annotations or gitlab_report:
            _annotate(current, problems, github_annotations, gitlab_report)
        raise typer.Exit(1 if errors else 0)


def _annotate(
    current: "Session", problems: "Sequence[Problem]", for_github: bool, report: Path | None
) -> None:
    import json

    from moorings.report import annotations
    from moorings.sources.opening import checkout_of
    from moorings.support.files import write_text
    from moorings.support.git import path_for_forge

    folder = checkout_of(current.settings)
    prefix = path_for_forge(folder) if folder else ""
    if for_github:
        # The runner reads both streams, and stdout may hold a document.
        current.print(
            annotations.github_annotations(problems, prefix),
            to_stderr=current.settings.format != "text",
        )
    if report:
        text = json.dumps(annotations.gitlab_report(problems, prefix), indent=2)
        write_text(report, text, "--gitlab-report")


def desired(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Also write it there, as JSON.")
    ] = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    format: options.Format = None,
    strict: options.Strict = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Show the desired state, from the inventory and the live cloud. It holds no secret."""
    from moorings.cli.session import as_json, session
    from moorings.integrations import registry
    from moorings.operations.inspection import desired_state
    from moorings.problems import in_reading_order
    from moorings.report.listings import desired_json, desired_lines
    from moorings.report.problems import problems_json
    from moorings.support.files import write_text

    with session(context) as current:
        state = desired_state(
            registry.context(current.settings), registry.selected(current.settings.only)
        )
        document = desired_json(state)
        if out:
            text = as_json(document | problems_json(in_reading_order(state.problems)))
            write_text(out, text, "--out")
        current.finish(document, desired_lines(state), state.problems)


def stacks(
    context: typer.Context,
    shard: options.Shard = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """List the stacks that exist or that the inventory asks for."""
    from dataclasses import asdict

    from moorings.cli.session import session
    from moorings.engine.automation.workspace import open_run
    from moorings.integrations import registry
    from moorings.operations.inspection import list_stacks
    from moorings.report.listings import stack_lines

    with session(context) as current, open_run(registry.context(current.settings)) as run:
        found, problems = list_stacks(run, registry.selected(current.settings.only))
        current.finish({"stacks": [asdict(stack) for stack in found]}, stack_lines(found), problems)


def outputs(
    context: typer.Context,
    from_vault: Annotated[
        bool, typer.Option("--from-vault", help="Read them back from Vault, not from state.")
    ] = False,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    format: options.Format = None,
    vault_output_path: options.VaultOutputPath = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Show the outputs of the last apply."""
    from dataclasses import asdict

    from moorings.cli.session import session
    from moorings.engine.automation.workspace import open_run
    from moorings.integrations import registry
    from moorings.operations.inspection import list_outputs
    from moorings.report.listings import output_lines

    with session(context) as current, open_run(registry.context(current.settings)) as run:
        chosen = registry.selected(current.settings.only)
        found, problems = list_outputs(run, chosen, from_vault=from_vault)
        current.finish(
            {"outputs": [asdict(output) for output in found]}, output_lines(found), problems
        )


def drift(
    context: typer.Context,
    detailed_exitcode: options.DetailedExitcode = False,
    shard: options.Shard = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Show what changed outside since the last apply, and what exists unmanaged."""
    from moorings.cli.session import session
    from moorings.engine.automation.workspace import open_run
    from moorings.integrations import registry
    from moorings.operations.inspection import find_drift
    from moorings.report.listings import drift_json, drift_lines

    with session(context) as current, open_run(registry.context(current.settings)) as run:
        found, problems = find_drift(run, registry.selected(current.settings.only))
        code = 4 if detailed_exitcode and any(found.values()) else 0
        current.finish(drift_json(found), drift_lines(found), problems, otherwise=code)
