"""Tells what became of each planned change, from the engine's events and the state that it left."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from moorings.contract.keys import ResourceKey, key_in
from moorings.contract.plan import Change, ItemPlan, Result, Unfinished
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Outcome, Step
from moorings.engine.planning.clearings import CLEAR
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.steps import is_cloud_change
from moorings.problems import Problem

Verdict = tuple[Result, str]
Verdicts = Mapping[ResourceKey, Verdict | None]
"""None stands for a change that was made."""

NOT_DONE: Verdict = ("not_done", "not done")

_DELETIONS = {"delete", "delete-replaced"}
# As the AWS and Cloudflare providers word an answer. After a timeout, the SDKs try again.
_REFUSED = re.compile(r'(StatusCode: |": |HTTP )4(?!08|29)\d\d\b')
_AFTER_THE_CALL = re.compile(
    "waiting for|reading |already ?exist|duplicate|not ?found|no ?such", re.IGNORECASE
)


def verdicts_of(run: Planned, outcome: Outcome, after: StackState | None) -> Verdicts:
    """Judges the plan of `run` by its update. `after` is None if the state could not be read."""
    if not outcome.problems:
        return dict.fromkeys(change.key for change in run.plan.changes)
    planned, done = _operations(run.steps), _operations(outcome.steps)

    def judge(change: Change) -> Verdict | None:
        key = change.key
        stored, left = run.state.cloud.get(key), after.cloud.get(key) if after else None
        if not planned[key]:
            # An import or a release only edits the state, which comes first.
            return None if after and bool(left) == (change.op == "import") else NOT_DONE
        if planned[key] <= done[key]:
            holder = key_in(stored.deleted_with) if stored and stored.deleted_with else None
            is_kept = holder and planned[holder] and not _DELETIONS & done[holder]
            return NOT_DONE if is_kept and change.op == "delete" else None
        if left and left.is_unfinished and not (stored and stored.id == left.id):
            return "half_done", "made, but not finished"
        message = outcome.begun.get(key)
        is_refused = bool(
            message and _REFUSED.search(message) and not _AFTER_THE_CALL.search(message)
        )
        # An update may take several calls, of which the first were accepted.
        is_known = (is_refused and "update" not in planned[key]) or (
            message is None and not outcome.has_gaps
        )
        if CLEAR in done[key]:
            return (
                "half_done",
                "its removed settings are gone, and the rest is not known to be made",
            )
        if "delete-replaced" in done[key]:
            made = "not made again" if is_known else "and not known to be made again"
            return "half_done", f"deleted, {made}"
        if "create-replacement" in done[key]:
            gone = "not deleted" if is_known else "not known to be deleted"
            return "half_done", f"made again, and the old one is {gone}"
        return NOT_DONE if is_known else ("unknown", "it may have taken effect")

    return {change.key: judge(change) for change in run.plan.changes}


def with_holders(verdicts: Verdicts, changes: Iterable[Change], before: StackState) -> Verdicts:
    """Counts a setting as deleted once the resource that it goes with is.

    It may have left the state in an earlier round, so that no later plan has it.
    """
    deleted = {change.key for change in changes if change.op == "delete"}
    gone = {key for key in deleted if verdicts.get(key, NOT_DONE) is None}
    holders = {key: held.deleted_with for key in deleted if (held := before.cloud.get(key))}
    return {
        **verdicts,
        **{key: None for key, urn in holders.items() if urn and key_in(urn) in gone},
    }


def split(
    items: Iterable[ItemPlan], verdicts: Verdicts
) -> tuple[tuple[ItemPlan, ...], tuple[Unfinished, ...]]:
    """Returns the items with the changes that were made, and the other changes."""
    made, unfinished = [], []
    for item in items:
        judged = [(change, verdicts.get(change.key, NOT_DONE)) for change in item.changes]
        unfinished += [Unfinished(item.name, c, *verdict) for c, verdict in judged if verdict]
        if done := tuple(change for change, verdict in judged if verdict is None):
            # An item that is only partly made or deleted lists each change, and claims no more.
            is_whole = len(done) == len(judged)
            made.append(item if is_whole else replace(item, op="update", changes=done))
    return tuple(made), tuple(unfinished)


def without_spared(
    items: Iterable[ItemPlan], spared: Mapping[ResourceKey, str]
) -> tuple[list[ItemPlan], list[Problem]]:
    """Returns the items less the replacements that were not needed, and a warning for each."""
    kept, warnings = [], []
    for item in items:
        changes = []
        for change in item.changes:
            if change.key not in spared:
                changes.append(change)
                continue
            if spared[change.key] == "update":
                changes.append(replace(change, op="update", addresses=(), caution=""))
            message = f"{change.noun} {change.name} stays, since what it refers to has kept its id"
            remedy = "Check that it still works. Pulumi's history calls this update failed."
            warnings.append(Problem("not_replaced", message, remedy).as_warning().about(item.name))
        kept.append(replace(item, changes=tuple(changes)))
    return kept, warnings


def never_begun(run: Planned) -> Planned:
    """Returns a stack that an error has stopped before its apply, with its changes as not done."""
    if not run.plan.is_stopped:
        return run
    return run.with_plan(items=(), outputs=(), unfinished=split(run.plan.items, {})[1])


def _operations(steps: Iterable[Step]) -> dict[ResourceKey, set[str]]:
    found: dict[ResourceKey, set[str]] = defaultdict(set)
    for step in filter(is_cloud_change, steps):
        found[key_in(step.urn)] |= {step.op} - {"replace"}
    return found
