"""Moorings as a library. Each function is one command, without the printing."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from moorings.adoption.result import Adoption
from moorings.adoption.run import AdoptionRun
from moorings.contract.names import stack_name
from moorings.contract.plan import Plan
from moorings.engine.automation.workspace import open_run
from moorings.engine.planning.pipeline import Confirm, Pipeline
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.engine.progress import Progress
from moorings.engine.stacks.finder import Finder
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.selection import selection_in_words, skipped_in_words
from moorings.engine.stacks.stack import Stack, check_free
from moorings.integrations import registry
from moorings.operations import repair as repairing
from moorings.operations.forget import plan_forgetting
from moorings.operations.history import History, Query, read_history
from moorings.operations.move import carry_over
from moorings.operations.plain_cli import run_plain
from moorings.problems import Failure
from moorings.reachability.foresight import check_traffic
from moorings.settings import Settings
from moorings.settings.read_only import refuse_writing
from moorings.support.files import write_text

_CHECKS = (check_traffic,)


def preview(settings: Settings, progress: Progress | None = None) -> Plan:
    with _pipeline(settings, progress) as pipeline:
        return pipeline.preview()


def save_plan(settings: Settings, plan: Plan, path: Path) -> None:
    """`plan` is what `preview` gave for these settings."""
    made = Provenance.of_run(settings)
    is_partial = bool(settings.base or selection_in_words(settings))
    saved = SavedPlan.of(
        plan, is_partial=is_partial, commit=made.commit, request=made.merge_request
    )
    write_text(path, saved.model_dump_json(indent=2), "--out")


def apply(
    settings: Settings,
    confirm: Confirm,
    progress: Progress | None = None,
    *,
    plan_file: Path | None = None,
) -> Plan:
    """Plans, asks `confirm` if there is work, and applies the stacks that pass the gate."""
    saved = SavedPlan.read(plan_file) if plan_file else None
    with _pipeline(settings, progress) as pipeline:
        return pipeline.apply(confirm, saved)


def adopt(
    settings: Settings,
    confirm: Callable[[Adoption], bool] | None,
    progress: Progress | None = None,
    *,
    state_file: Path | None = None,
    live: bool = False,
) -> Adoption:
    """With no `confirm` it only shows. With no file and not `live`, it reads each stack's state."""
    if state_file and live:
        message = "--live is for peerings that no state has"
        raise Failure.of("usage", message, "Give --from or --live, not both.")
    if confirm:
        refuse_writing(settings)
    whole = settings.model_copy(update={"full": True, "light": False, "base": None})
    with open_run(registry.context(whole)) as run:
        adoption = AdoptionRun(
            run, registry.selected(settings.only), progress or Progress(), _CHECKS
        )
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
    chosen = registry.selected(settings.only)
    with open_run(registry.context(settings)) as run:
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
    with _finder(settings) as finder:
        refuse_writing(settings)
        stack = finder.existing(name)
        if stack.locks and not confirm(", ".join(map(str, stack.locks))):
            raise Failure.of("declined", "not confirmed, so nothing was changed")
        return repairing.unlock(stack)


def repair(settings: Settings, name: str) -> list[str]:
    with _finder(settings) as finder:
        stack = finder.existing(name)
        check_free(stack, pending_too=False)
        return repairing.repair(stack)


def move(settings: Settings, names: Collection[str]) -> list[str]:
    """Carries these connections to the stacks that the inventory now gives them to."""
    with _finder(settings) as finder:
        found = finder.find_switched_on()
        if failed := [problem for problems in found.failed.values() for problem in problems]:
            raise Failure(*failed)
        moves = [
            (stack, found_move)
            for stack in found.stacks.values()
            for found_move in stack.integration.moves(
                stack.context.inventory, stack.state, stack.account_name
            )
            if found_move.names & {*names}
        ]
        if unknown := sorted({*names}.difference(*(found_move.names for _, found_move in moves))):
            message = f"no stack holds {unknown[0]} in place of the stack that should"
            remedy = "Edit the inventory first; `preview` names the move."
            raise Failure.of("not_found", message, remedy + skipped_in_words(found.skipped))
        done = []
        for source, found_move in moves:
            target = _enabled(found.stacks, stack_name(source.integration.name, found_move.target))
            label = source.state.items[found_move.key].name
            carry_over(source, target, [found_move.key])
            done.append(f"moved {label} from {source.name} to {target.name}")
        return done


def pulumi(settings: Settings, name: str, arguments: Sequence[str]) -> int:
    """The plain CLI's exit code. It takes over SIGINT and SIGTERM for the rest of the process."""
    refuse_writing(settings)
    with _finder(settings) as finder:
        return run_plain(finder.existing(name), arguments)


def _enabled(stacks: dict[str, Stack], name: str) -> Stack:
    if name not in stacks:
        raise Failure.of(
            "disabled", f"stack {name} is disabled or not selected", "Enable it first."
        )
    return stacks[name]


@contextlib.contextmanager
def _pipeline(settings: Settings, progress: Progress | None) -> Iterator[Pipeline]:
    chosen = registry.selected(settings.only)
    with open_run(registry.context(settings)) as run:
        yield Pipeline(run, chosen, progress or Progress(), _CHECKS)


@contextlib.contextmanager
def _finder(settings: Settings) -> Iterator[Finder]:
    chosen = registry.selected(settings.only)
    with open_run(registry.context(settings)) as run:
        yield Finder(run, chosen)
