"""After a step has failed, plans what is left of a reviewed plan without that step's item."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.contract.plan import ItemPlan, StackPlan
from moorings.engine.planning.beginning import is_isolable, restrained
from moorings.engine.planning.groups import Group
from moorings.engine.planning.patience import after_failure
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.planner import Planner, Rest
from moorings.engine.planning.results import Verdicts
from moorings.problems import Problem, errors_in


def resumed(
    failed: Planned,
    reviewed: Sequence[ItemPlan],
    verdicts: Verdicts,
    groups: Sequence[Group],
    planner: Planner,
) -> Planned | None:
    """Returns the rest of the work, or None if the failure cannot be pinned to items.

    `groups` are the failed update's, and those that never began. The engine's own way to continue
    would also run the failed item's deletions.
    """
    errors, stack = errors_in(failed.plan.problems), failed.stack
    faults = [error for error in errors if error.items or error.code != "engine_failed"]
    if not failed.asked or failed.state.pending or not is_isolable(faults, failed.asked[1]):
        return None
    desired, restraints = failed.asked
    stack.moved_on_to(failed.state)
    # These edits of the state were stored before the first step.
    desired = replace(desired, superseded=set(), imports=[])
    begun = restrained(stack, desired, after_failure(restraints, faults, stack.integration))
    left = {i.key for i in reviewed if any(verdicts.get(c.key, True) for c in i.changes)}
    recorded = {key: item.model_dump() for key, item in failed.state.items.items()}
    left |= {i.key for i in begun.prepared.program.items if recorded.get(i.key) != i.model_dump()}
    left |= recorded.keys() - {item.key for item in begun.prepared.program.items}
    left = left.union(*groups[1:])
    rest = planner.plan(begun, Rest(left, groups[0])) if left - begun.left_alone else begun
    if surprises := [*unreviewed(rest.plan, reviewed, verdicts)]:
        return rest.with_problems(surprises)
    names = {name for fault in faults for name in fault.items}
    # Such an item may have changed a password before it failed.
    stopped = {i.key: i for i in failed.prepared.program.items if i.name in names and i.destination}
    return replace(rest, interrupted={**failed.interrupted, **stopped})


def unreviewed(
    plan: StackPlan, reviewed: Sequence[ItemPlan], verdicts: Verdicts
) -> Iterator[Problem]:
    """Yields the changes that the reviewed plan lacks, or that do more harm than it showed."""
    allowed = {c.key: c for item in reviewed for c in item.changes}
    for change in plan.changes:
        seen = allowed.get(change.key)
        is_left = seen is not None and verdicts.get(change.key, True) is not None
        if seen is None or (change.destroys and not (is_left and seen.destroys)):
            message = f"the rest would now {change.op} {change.noun} {change.name}, unplanned"
            yield Problem("plan_outdated", message, "Run again to see the new plan.")
