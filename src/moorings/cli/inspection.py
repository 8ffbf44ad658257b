"""The read-only commands: `validate`, `desired`, `stacks`, `outputs`, `drift` and `history`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from moorings.cli.command import command
from moorings.cli.options import COMMON, SELECTION, STATE, DetailedExitcode, option
from moorings.cli.session import Session, as_json
from moorings.problems import Problem, errors_in, in_reading_order
from moorings.support.files import write_text


@command("inventory", "only", "strict", "format", *COMMON)
def validate(
    current: Session,
    github_annotations: Annotated[
        bool, option("--github-annotations", "Also print each fault for GitHub's diff.")
    ] = False,
    gitlab_report: Annotated[
        Path | None, option("--gitlab-report FILE", "Also write a code-quality report.")
    ] = None,
) -> None:
    """Check the inventory offline, and report every fault with its file and line."""
    from moorings.integrations import registry
    from moorings.operations import validation
    from moorings.report.problems import problem_lines
    from moorings.support.words import count

    loaded = registry.inventory(current.settings)
    problems = validation.validate(loaded, current.settings.only, current.settings)
    files, errors = len(loaded.documents), len(errors_in(problems))
    if current.wants_json:
        print(as_json({"files": files}, problems))
    else:
        totals = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
        current.print_result([*problem_lines(problems), f"{count(files, 'file')}: {totals}."])
    if github_annotations or gitlab_report:
        _annotate(current, problems, github_annotations, gitlab_report)
    raise typer.Exit(1 if errors else 0)


def _annotate(
    current: Session, problems: Sequence[Problem], for_github: bool, report: Path | None
) -> None:
    from moorings.report import annotations
    from moorings.sources.opening import checkout_of
    from moorings.support.git import path_in_repository

    folder = checkout_of(current.settings)
    prefix = path_in_repository(folder, fallback_root=Path()) if folder else ""
    if for_github:
        # The runner reads both streams, and stdout may hold a document.
        current.print(
            annotations.github_annotations(problems, prefix),
            to_stderr=current.settings.format != "text",
        )
    if report:
        text = json.dumps(annotations.gitlab_report(problems, prefix), indent=2)
        write_text(report, text, "--gitlab-report")


@command(*SELECTION, "format", "strict", *COMMON)
def desired(
    current: Session,
    out: Annotated[Path | None, option("--out FILE", "Also write it there, as JSON.")] = None,
) -> None:
    """Show the desired state, from the inventory and the live cloud. It holds no secret."""
    from moorings.integrations import registry
    from moorings.operations.inspection import desired_state
    from moorings.report.listings import desired_json, desired_lines

    state = desired_state(
        registry.context(current.settings), registry.selected(current.settings.only)
    )
    document = desired_json(state)
    if out:
        write_text(out, as_json(document, in_reading_order(state.problems)), "--out")
    current.finish(document, desired_lines(state), state.problems)


@command("shard", *SELECTION, "format", *STATE)
def stacks(current: Session) -> None:
    """List the stacks that exist or that the inventory asks for."""
    from moorings.api import opened
    from moorings.operations.inspection import list_stacks
    from moorings.report.listings import stack_lines

    with opened(current.settings) as (run, chosen):
        found, problems = list_stacks(run, chosen)
        current.finish({"stacks": [*map(asdict, found)]}, stack_lines(found), problems)


@command(*SELECTION, "format", "vault_output_path", *STATE)
def outputs(
    current: Session,
    from_vault: Annotated[
        bool, option("--from-vault", "Read them back from Vault, not from state.")
    ] = False,
) -> None:
    """Show the outputs of the last apply."""
    from moorings.api import opened
    from moorings.operations.inspection import list_outputs
    from moorings.report.listings import output_lines

    with opened(current.settings) as (run, chosen):
        found, problems = list_outputs(run, chosen, from_vault=from_vault)
        current.finish({"outputs": [*map(asdict, found)]}, output_lines(found), problems)


@command("shard", *SELECTION, "format", "parallel", *STATE)
def drift(
    current: Session,
    detailed_exitcode: DetailedExitcode = False,
    who: Annotated[bool, option("--who", "Ask CloudTrail for the last write to each.")] = False,
) -> None:
    """Show what changed outside since the last apply, and what exists unmanaged."""
    from moorings.api import opened
    from moorings.operations.drift import find_drift
    from moorings.report.drift import drift_json, drift_lines

    with opened(current.settings) as (run, chosen):
        found, problems = find_drift(run, chosen, with_authors=who)
        code = 4 if detailed_exitcode and any(stack.drift for stack in found) else 0
        lines = drift_lines(found, is_whole=not errors_in(problems))
        current.finish(drift_json(found), lines, problems, otherwise=code)


@command(*SELECTION, "format", "backend", "org", *COMMON)
def history(
    current: Session,
    since: Annotated[
        str | None,
        option("--since WHEN", "Such as 12h, tuesday, 2026-03-01 or '2026-03-01 14:30', in UTC."),
    ] = None,
    until: Annotated[str | None, option("--until WHEN", "Likewise. A day is included.")] = None,
    failed: Annotated[bool, option("--failed", "Only updates that failed.")] = False,
    connection: Annotated[
        list[str] | None,
        option(
            "--connection --cluster --vpc NAME",
            "Only updates that changed this connection, cluster or VPC. It takes ids too. "
            "Give two for the links between them.",
        ),
    ] = None,
    limit: Annotated[int, option("--limit N", "Updates per page.", min=1)] = 20,
    page: Annotated[int, option("--page N", "1 is the newest.", min=1)] = 1,
) -> None:
    """List the updates of all stacks, newest first: when, who, why and with what result."""
    from moorings import api
    from moorings.operations.history import Query
    from moorings.report.history import history_json, history_lines
    from moorings.support.times import period

    first, last = period(since).first if since else None, period(until).last if until else None
    query = Query(first, failed, connection, limit, page, until=last)
    found = api.history(current.settings, query)
    current.finish(history_json(found, query), history_lines(found, query), found.problems)
