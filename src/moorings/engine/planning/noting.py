"""Notes in the state all that an update will create, so that the engine need write it only once.

On a self-managed backend the engine rewrites the whole state around each step, which costs the
square of the stack's size. After a kill, `repair` looks up each resource of the note instead.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from moorings.contract.item import Item
from moorings.contract.keys import key_in
from moorings.contract.names import LEDGER_TYPE, PROVIDER_PREFIX, STACK_TYPE
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.contract.traces import UnderWay
from moorings.engine.automation.jobs import Entry, Step
from moorings.engine.planning.narrow import declaring
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.steps import is_cloud_change
from moorings.engine.stacks.edits import with_under_way
from moorings.problems import Failure

# Creates times resources. Below this, the engine's writes cost less than storing a note.
_WORTH_A_NOTE = 2500


def is_worth_noting(run: Planned, steps: Sequence[Step]) -> bool:
    """Returns whether the steps are many, and make only what `repair` can recognise."""
    makers = _makers(run, steps)
    return bool(makers) and all(item.is_recognisable for item in makers)


def with_the_rest_first(run: Planned) -> Planned:
    """Gives the few items that cannot be noted an update of their own, while the state is small."""
    up = run.up
    if not up or len(up.groups) > 1 or (up.job and up.job.refresh):
        return run
    makers = _makers(run, run.steps)
    hard = declaring(run.prepared, [item.key for item in makers if not item.is_recognisable]).items
    easy = [item for item in makers if item.key not in {one.key for one in hard}]
    keys = {key for item in easy for key in item.resources()}
    if not (hard and _makers(run, [step for step in run.steps if key_in(step.urn) in keys])):
        return run
    later = frozenset(item.key for item in easy)
    groups = (up.groups[0] - later, later)
    return replace(run, up=replace(up, groups=groups, job=None, traced=None))


def _makers(run: Planned, steps: Sequence[Step]) -> list[Item]:
    """Returns the steps' items, if these are all new and the steps are many. Else none."""
    start, changes = run.prepared.start, [*filter(is_cloud_change, steps)]
    is_large = len(changes) * (len(start.resources) + len(changes)) >= _WORTH_A_NOTE
    # Pulumi Cloud takes a journal of the steps, and would list each note as an update.
    if run.stack.workspace.backend.org or not is_large or {s.op for s in changes} != {"create"}:
        return []
    keys = {key_in(step.urn) for step in changes}
    makers = [item for item in run.prepared.program.items if not keys.isdisjoint(item.resources())]
    built = {owner.key for r in start.resources if r.is_cloud and (owner := start.item_of(r))}
    return makers if built.isdisjoint(item.key for item in makers) else []


def traced(run: Planned, keys: Collection[str]) -> tuple[Entry, ...]:
    """Returns the entries that the program of these items would leave in the state."""
    workspace = run.stack.workspace
    stored = {r.urn: r for r in run.prepared.start.resources if r.is_custom}
    job = workspace.job("trace", declaring(run.prepared, keys), stored=stored)
    outcome = run.stack.run_job(job, workspace.environment, 0)
    if outcome.problems:
        raise Failure(*outcome.problems)
    return outcome.entries


def noted(start: StackState, entries: Sequence[Entry], steps: Sequence[Step]) -> StackState:
    """Returns the state with a note of the steps' resources, and of their items and providers."""
    made = {key_in(step.urn) for step in steps if is_cloud_change(step)}
    new = [entry for entry in entries if entry["urn"] not in start.by_urn]
    start = start.with_entries(e for e in new if e["type"] in (STACK_TYPE, LEDGER_TYPE))
    resources = {entry["urn"]: Resource.parse(entry) for entry in new}

    def topmost(resource: Resource) -> str:
        while resource.parent in resources and resource.parent not in start.by_urn:
            resource = resources[resource.parent]
        return resource.urn

    holders = {topmost(r) for r in resources.values() if r.is_cloud and r.key in made}

    def is_noted(resource: Resource) -> bool:
        if resource.is_custom:
            return resource.key in made or resource.type.startswith(PROVIDER_PREFIX)
        return topmost(resource) in holders

    listed = tuple(entry for entry in new if is_noted(resources[entry["urn"]]))
    if missing := made - {key_in(entry["urn"]) for entry in listed}:
        message = f"the program does not declare {min(missing).name}, which the plan creates"
        raise Failure.of("engine_failed", message, "Please report this.")
    return with_under_way(start, UnderWay(since=datetime.now(UTC), entries=listed))
