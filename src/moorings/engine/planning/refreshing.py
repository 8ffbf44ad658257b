"""Has the providers read resources, a few providers at a time, on throwaway copies of a state."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Entry, Outcome
from moorings.engine.automation.reading import WITHOUT_DIFF
from moorings.engine.planning.narrow import Work
from moorings.engine.planning.read_only import with_read_only_roles
from moorings.engine.stacks.edits import only, without
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem
from moorings.support.grouping import grouped

_READ = ("id", "inputs", "outputs", "initErrors", "modified")


class Refreshed(NamedTuple):
    state: StackState
    outputs: Mapping[ResourceKey, Mapping[str, Any]]
    """Those that have changed, apart from secret ones."""
    has_dropped: bool


def refreshed(
    stack: Stack, work: Work, urns: Collection[str], owners: Mapping[ResourceKey, str]
) -> Refreshed:
    """Returns the state with these resources as they are now, and without those that are gone."""
    read: dict[object, Entry] = {}
    outputs: dict[ResourceKey, Mapping[str, Any]] = {}
    problems: list[Problem] = []
    for batch in _batches(work.state, urns, stack.workers.capacity.providers):
        outcome, entries = _read(stack, Work(work.program, only(work.state, batch)), owners)
        read |= {_identity(entry): entry for entry in entries}
        outputs |= outcome.refreshed
        problems += outcome.problems
    if problems:
        raise Failure(*dict.fromkeys(problems))

    def as_read(raw: Entry) -> Entry | None:
        if not (live := read.get(_identity(raw))):
            return None
        kept = {name: value for name, value in raw.items() if name not in _READ}
        return kept | {name: live[name] for name in _READ if name in live}

    before = work.state.raw_resources
    after = [*filter(None, (as_read(raw) if raw["urn"] in urns else raw for raw in before))]
    gone = {*urns} - {raw["urn"] for raw in after}
    return Refreshed(without(work.state.edited(after), gone), outputs, len(after) < len(before))


def _batches(state: StackState, urns: Collection[str], size: int) -> Iterator[list[str]]:
    by_provider = [*grouped((state.by_urn[urn].provider, urn) for urn in sorted(urns)).values()]
    for first in range(0, len(by_provider), size):
        yield [urn for served in by_provider[first : first + size] for urn in served]


def _read(
    stack: Stack, work: Work, owners: Mapping[ResourceKey, str]
) -> tuple[Outcome, list[Entry]]:
    if stack.context.settings.is_read_only:
        work = with_read_only_roles(work, stack.context)
    copy = stack.workspace.copy_holding(work.state.deployment)
    job = copy.job("refresh", work.program, owners=owners, skips_checkpoints=True)
    providers = len(work.state.providers)
    outcome = stack.run_job(job, lambda: copy.environment() | WITHOUT_DIFF, providers)
    return outcome, [] if outcome.problems else (copy.export() or {}).get("resources") or []


def _identity(entry: Entry) -> object:
    """The old half of a replacement shares its URN with the new one."""
    return entry["urn"], entry.get("id") if entry.get("delete") else None
