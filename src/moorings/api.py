"""Moorings as a library. Each function is one command, without the printing."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from moorings.adoption.result import Adoption
from moorings.contract.catalog import Integrations
from moorings.contract.plan import Plan, StackPlan
from moorings.discovery.result import Discovery
from moorings.engine.automation.own_project import unused_edits
from moorings.engine.automation.workspace import Run, open_run
from moorings.engine.planning.acceptance import read_code
from moorings.engine.planning.pipeline import Confirm, Pipeline
from moorings.engine.planning.plan_search import find_review
from moorings.engine.planning.planned import Check, Planned
from moorings.engine.planning.reviewed import Review, Reviewed
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.engine.progress import Progress
from moorings.engine.stacks.finder import Finder
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.selection import selection_in_words
from moorings.engine.stacks.stack import check_free
from moorings.flows.plan_check import FlowsCheck
from moorings.integrations import registry
from moorings.integrations.aws_resources import NAME as AWS_RESOURCES
from moorings.operations import repair as repairing
from moorings.operations.forget import plan_forgetting
from moorings.operations.history import History, Query, read_history
from moorings.operations.move import move_items
from moorings.operations.plain_cli import run_plain
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.settings.read_only import refuse_writing
from moorings.support.files import write_text

if TYPE_CHECKING:
    from moorings.flows.outcome import Checked


def _name_links(run: Planned, every: Sequence[Planned]) -> StackPlan:
    """Adds the ranges, accounts and names behind the ids of a plan's peerings."""
    if not run.plan.items:
        return run.plan
    from moorings.integrations.vpc_peerings.descriptions import described

    return described(run.plan, run.stack.context, run.prepared.start, run.prepared.program.items)


def _name_kept_changes(run: Planned, every: Sequence[Planned]) -> StackPlan:
    """Warns of the changes by hand that the apply's refresh will take into the state."""
    if not (run.up and run.refreshed and run.plan.integration == AWS_RESOURCES):
        return run.plan
    from moorings.integrations.aws_resources.kept_changes import kept_changes

    wanted = run.prepared.program.items
    return run.plan.with_problems(kept_changes(run.plan, run.state, run.refreshed, wanted))


def _check_traffic(run: Planned, every: Sequence[Planned]) -> StackPlan:
    """Adds what the changes do to traffic. A run without changes need not import the judge."""
    if not run.plan.items:
        return run.plan
    from moorings.reachability.foresight import with_reachability

    return with_reachability(run.plan, run.stack.context, run.prepared)


def _checks() -> Sequence[Check]:
    """Returns one run's checks. Flows come last, since a stack that has failed changes nothing."""
    return _name_links, _name_kept_changes, _check_traffic, FlowsCheck()


def preview(settings: Settings, progress: Progress | None = None) -> Plan:
    with _pipeline(settings, progress) as pipeline:
        return pipeline.preview().with_problems(unused_edits())


def save_plan(settings: Settings, plan: Plan, path: Path) -> None:
    """Writes the plan that `preview` returned for these settings, for `apply` to check."""
    made = Provenance.of_run(settings)
    is_partial = bool(settings.base or selection_in_words(settings))
    saved = SavedPlan.of(
        plan,
        is_partial=is_partial,
        commit=made.commit,
        request=made.merge_request,
        items=settings.item,
    )
    write_text(path, saved.model_dump_json(indent=2), "--out")


def apply(
    settings: Settings,
    confirm: Confirm,
    progress: Progress | None = None,
    *,
    plan_file: Path | None = None,
    reviewed_in: str | None = None,
    accept: str | None = None,
) -> Plan:
    """Plans, asks `confirm` if there is work, and applies the stacks that pass the gate.

    The changes must be those of `plan_file`, of the plan that the merged request's job named
    `reviewed_in` has saved, or of the code `accept`, if one of the three is given.
    """
    if sum(given is not None for given in (plan_file, reviewed_in, accept)) > 1:
        raise Failure.of("usage", "an apply has one plan", "Give --plan, --reviewed or --accept.")
    review: Review | None = None
    if plan_file:
        review = Reviewed(SavedPlan.read(plan_file))
    elif reviewed_in is not None:
        review = find_review(settings, reviewed_in)
    elif accept is not None:
        review = read_code(accept)
    with _pipeline(settings, progress) as pipeline:
        unused = unused_edits()
        applied = pipeline.apply(lambda plan: confirm(plan.with_problems(unused)), review)
        return applied.with_problems(unused)


def check(settings: Settings, names: Collection[str] = ()) -> "Checked":
    """Judges all flows, or those of the files with these names. It only reads, and no state."""
    from moorings.flows import check as checking

    return checking.check(settings, names)


def discover(settings: Settings, folder: Path, regions: Sequence[str] = ()) -> Discovery:
    """Writes files below `folder` for the peerings that nothing declares. Only reads the cloud."""
    from moorings.discovery import run

    return run.discover(settings, folder, regions)


def adopt(
    settings: Settings,
    confirm: Callable[[Adoption], bool] | None,
    progress: Progress | None = None,
    *,
    state_file: Path | None = None,
    live: bool = False,
) -> Adoption:
    """Imports from each stack's old state, a file or the live cloud. No `confirm` is a dry run."""
    from moorings.adoption.run import AdoptionRun

    if state_file and live:
        message = "--live is for what no state has"
        raise Failure.of("usage", message, "Give --from or --live, not both.")
    if confirm:
        refuse_writing(settings)
    whole = settings.model_copy(update={"full": True, "light": False, "base": None})
    with opened(whole) as (run, chosen):
        adoption = AdoptionRun(run, chosen, progress or Progress(), _checks())
        if state_file:
            adoption.from_file(state_file)
        elif live:
            adoption.from_live()
        else:
            adoption.from_own_states()
        adoption.rehearse(to_store=confirm is not None)
        if confirm:
            adoption.store(confirm)
        return adoption.result


def history(settings: Settings, query: Query | None = None) -> History:
    with opened(settings) as (run, chosen):
        return read_history(run, chosen, query or Query())


def forget(
    settings: Settings,
    clusters: Collection[str],
    confirm: Confirm,
    progress: Progress | None = None,
) -> Plan:
    with _pipeline(settings, progress) as pipeline:
        return pipeline.carry_out(plan_forgetting(pipeline, clusters), confirm)


def unlock(settings: Settings, name: str, confirm: Callable[[str], bool]) -> list[str]:
    """Removes the stack's lock and repairs it. `confirm` is told who holds it."""
    with opened(settings) as (run, chosen):
        refuse_writing(settings)
        stack = Finder(run, chosen).existing(name, or_locked=True)
        if stack.locks and not confirm(", ".join(map(str, stack.locks))):
            raise Failure.of("declined", "not confirmed, so nothing was changed")
        return repairing.unlock(stack)


def repair(settings: Settings, name: str) -> list[str]:
    with opened(settings) as (run, chosen):
        stack = Finder(run, chosen).existing(name)
        check_free(stack, pending_too=False)
        return repairing.repair(stack)


def move(settings: Settings, names: Collection[str]) -> list[str]:
    """Carries these connections to the stacks that the inventory now gives them to."""
    with opened(settings) as (run, chosen):
        return move_items(Finder(run, chosen).find_switched_on(), {*names})


def pulumi(settings: Settings, name: str, arguments: Sequence[str]) -> int:
    """Runs the plain CLI and returns its exit code. It takes over SIGINT and SIGTERM for good."""
    refuse_writing(settings)
    with opened(settings) as (run, chosen):
        return run_plain(Finder(run, chosen).existing(name), arguments)


@contextlib.contextmanager
def opened(settings: Settings) -> Iterator[tuple[Run, Integrations]]:
    """Gives a run with its private folder, and the integrations that the settings choose."""
    chosen = registry.selected(settings.only)
    with open_run(registry.context(settings)) as run:
        yield run, chosen


@contextlib.contextmanager
def _pipeline(settings: Settings, progress: Progress | None) -> Iterator[Pipeline]:
    with opened(settings) as (run, chosen):
        progress = progress or Progress()
        progress.opened(run.context.inventory)
        yield Pipeline(run, chosen, progress, _checks())
