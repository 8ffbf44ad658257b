"""`preview` and `apply`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorings.cli.command import command
from moorings.cli.options import (
    PLANNING,
    RECONCILING,
    REVIEWING,
    STATE,
    DetailedExitcode,
    Resources,
    Yes,
    option,
)
from moorings.cli.session import Session, as_json
from moorings.problems import Failure, Problem

if TYPE_CHECKING:
    from moorings.contract.plan import Plan
    from moorings.settings import Settings


def _settings_for_comment(current: Session) -> "Settings":
    # The settings file may be what failed.
    return getattr(current, "settings", None) or current.settings_from(Path(os.devnull))


def _post_failed_preview(current: Session, problems: Sequence[Problem]) -> None:
    if current.flags["comment"]:
        from moorings.contract.plan import Plan
        from moorings.report.comment import PlanComment

        with suppress(Failure):
            comment = PlanComment(_settings_for_comment(current))
            current.complain(comment.post(Plan(problems=tuple(problems))))


def _post_failed_apply(current: Session, problems: Sequence[Problem]) -> None:
    if current.flags["comment"]:
        from moorings.contract.plan import Plan
        from moorings.report.result_comment import ResultComments

        with suppress(Failure):
            is_accepting = current.flags["accept"] is not None
            comments = ResultComments(_settings_for_comment(current), is_accepting=is_accepting)
            current.complain(comments.post(Plan(problems=tuple(problems))))


@command(
    *RECONCILING,
    "item",
    *REVIEWING,
    "enable_deletion",
    "force_password_reset",
    *PLANNING,
    *STATE,
    on_failure=_post_failed_preview,
)
def preview(
    current: Session,
    comment: Annotated[
        bool, option("--comment", "Also post it on this job's merge request.")
    ] = False,
    as_merged: Annotated[
        bool, option("--as-merged", "Merge the request's target in first, and use it as --base.")
    ] = False,
    out: Annotated[Path | None, option("--out PLAN", "Save it for `apply --plan`.")] = None,
    resources: Resources = False,
    detailed_exitcode: DetailedExitcode = False,
) -> None:
    """Show what apply would do. Writes nothing."""
    from moorings import api

    if as_merged:
        from moorings.sources.trial_merge import check_job

        check_job(current.settings)
    posting = None
    if comment:
        from moorings.report.comment import PlanComment

        posting = PlanComment(current.settings)
        posting.announce()
    if as_merged:
        from moorings.sources.trial_merge import merge_target

        # The target may have changed the settings too.
        current.flags = {**current.flags, "base": merge_target(current.settings, out)}
        current.load_settings()
    settings = current.settings
    plan = api.preview(settings, current.progress())
    try:
        if out:
            api.save_plan(settings, plan, out)
    except Failure as failure:
        plan = plan.with_problems(failure.problems)
    if posting:
        plan = plan.with_problems(posting.post(plan))
    show(current, plan, applied=False, resources=resources)
    raise typer.Exit(plan.exit_code(detailed=detailed_exitcode))


@command(
    *RECONCILING,
    "item",
    *REVIEWING,
    "enable_deletion",
    "allow_older_commit",
    "force_password_reset",
    "force_key_deactivation",
    *PLANNING,
    *STATE,
    on_failure=_post_failed_apply,
)
def apply(
    current: Session,
    yes: Yes = False,
    plan_file: Annotated[
        Path | None, option("--plan PLAN", "Apply a saved plan. Refuse if the changes differ.")
    ] = None,
    reviewed: Annotated[
        bool, option("--reviewed", "Like --plan, with the plan of the request that was merged.")
    ] = False,
    preview_job: Annotated[
        str, option("--preview-job NAME", "The job or workflow that saves it for --reviewed.")
    ] = "preview",
    accept: Annotated[
        str | None, option("--accept CODE", "Apply the plan that a refused run gave this code.")
    ] = None,
    comment: Annotated[
        bool, option("--comment", "Post the result on the request that was merged.")
    ] = False,
    resources: Resources = False,
    detailed_exitcode: DetailedExitcode = False,
) -> None:
    """Make the cloud equal to the inventory, and publish the outputs."""
    current.require_consent(yes)
    from moorings import api

    posting = None
    if comment:
        from moorings.report.result_comment import ResultComments

        posting = ResultComments(current.settings, is_accepting=accept is not None)
        posting.announce()
    plan = api.apply(
        current.settings,
        confirmation(current, yes, resources),
        current.progress(),
        plan_file=plan_file,
        reviewed_in=preview_job if reviewed else None,
        accept=accept,
    )
    if posting:
        plan = plan.with_problems(posting.post(plan))
    show(current, plan, applied=True, resources=resources)
    raise typer.Exit(plan.exit_code(detailed=detailed_exitcode))


def confirmation(current: Session, yes: bool, resources: bool) -> Callable[["Plan"], bool]:
    from moorings.report.plan_text import plan_lines

    def confirm(plan: "Plan") -> bool:
        if not yes:
            current.print(plan_lines(plan, resources=resources), to_stderr=True)
        return yes or current.ask("Apply this to the stacks that are neither refused nor failed?")

    return confirm


def show(current: Session, plan: "Plan", *, applied: bool, resources: bool) -> None:
    from moorings.report.plan_json import plan_json
    from moorings.report.plan_text import plan_lines

    if current.wants_json:
        print(as_json(plan_json(plan)))
    elif current.wants_markdown:
        from moorings.engine.stacks.selection import selection_in_words
        from moorings.report.plan_markdown import plan_markdown

        print(plan_markdown(plan, applied=applied, scope=selection_in_words(current.settings)))
    else:
        current.print(plan_lines(plan, applied=applied, resources=resources))
