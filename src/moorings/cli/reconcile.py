"""`preview` and `apply`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorings.cli import options

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from moorings.cli.session import Session
    from moorings.contract.plan import Plan
    from moorings.problems import Problem


def preview(
    context: typer.Context,
    comment: Annotated[
        bool, typer.Option("--comment", help="Also post it on this job's merge request.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="PLAN", help="Save it for `apply --plan`.")
    ] = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    exclude_account: options.ExcludeAccount = None,
    light: options.Light = None,
    internal: options.Internal = None,
    format: options.Format = None,
    log_format: options.LogFormat = None,
    base: options.Base = None,
    shard: options.Shard = None,
    resources: options.Resources = False,
    detailed_exitcode: options.DetailedExitcode = False,
    enable_deletion: options.EnableDeletion = None,
    force_password_reset: options.ForcePasswordReset = None,
    strict: options.Strict = None,
    full: options.Full = None,
    vault_output_path: options.VaultOutputPath = None,
    parallel: options.Parallel = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Show what apply would do. Writes nothing."""
    from moorings.cli.session import session

    with session(
        context, on_failure=partial(_post_failure, context) if comment else None
    ) as current:
        from moorings import api
        from moorings.problems import Failure
        from moorings.report.comment import PlanComment

        settings = current.settings
        posting = PlanComment(settings) if comment else None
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


def apply(
    context: typer.Context,
    yes: options.Yes = False,
    plan_file: Annotated[
        Path | None,
        typer.Option("--plan", metavar="PLAN", help="Only if the changes are still exactly these."),
    ] = None,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    exclude_account: options.ExcludeAccount = None,
    light: options.Light = None,
    internal: options.Internal = None,
    format: options.Format = None,
    log_format: options.LogFormat = None,
    base: options.Base = None,
    shard: options.Shard = None,
    resources: options.Resources = False,
    detailed_exitcode: options.DetailedExitcode = False,
    enable_deletion: options.EnableDeletion = None,
    allow_older_commit: options.AllowOlderCommit = None,
    force_password_reset: options.ForcePasswordReset = None,
    force_key_deactivation: options.ForceKeyDeactivation = None,
    strict: options.Strict = None,
    full: options.Full = None,
    vault_output_path: options.VaultOutputPath = None,
    parallel: options.Parallel = None,
    backend: options.Backend = None,
    org: options.Org = None,
    secrets_provider: options.SecretsProvider = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Make the cloud equal to the inventory, and publish the outputs."""
    from moorings.cli.session import session

    with session(context) as current:
        current.require_consent(yes)
        from moorings import api

        confirm = confirmation(current, yes, resources)
        plan = api.apply(current.settings, confirm, current.progress(), plan_file=plan_file)
        show(current, plan, applied=True, resources=resources)
        raise typer.Exit(plan.exit_code(detailed=detailed_exitcode))


def _post_failure(
    context: typer.Context, current: "Session", problems: "Sequence[Problem]"
) -> None:
    """Else the comment would go on showing an earlier commit's plan."""
    from moorings.contract.plan import Plan
    from moorings.problems import Failure
    from moorings.report.comment import PlanComment
    from moorings.settings import settings_without_file

    with suppress(Failure):
        settings = getattr(current, "settings", None) or settings_without_file(**context.params)
        current.complain(PlanComment(settings).post(Plan(problems=tuple(problems))))


def confirmation(current: "Session", yes: bool, resources: bool) -> "Callable[[Plan], bool]":
    from moorings.report.plan_text import plan_lines

    def confirm(plan: "Plan") -> bool:
        if not yes:
            current.print(plan_lines(plan, resources=resources), to_stderr=True)
        return yes or current.ask("Apply this to the stacks that are neither refused nor failed?")

    return confirm


def show(current: "Session", plan: "Plan", *, applied: bool, resources: bool) -> None:
    from moorings.report.plan_json import plan_json
    from moorings.report.plan_text import plan_lines

    if current.wants_json:
        current.print_json(plan_json(plan))
    elif current.wants_markdown:
        from moorings.engine.stacks.selection import selection_in_words
        from moorings.report.plan_markdown import plan_markdown

        print(plan_markdown(plan, applied=applied, scope=selection_in_words(current.settings)))
    else:
        current.print(plan_lines(plan, applied=applied, resources=resources))
