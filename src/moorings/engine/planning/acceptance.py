"""The way on when no reviewed plan holds: a person reads the new one, and gives its code."""

import re
from collections.abc import Iterable
from dataclasses import replace

from moorings.contract.plan import Plan, Refusal, StackPlan
from moorings.engine.planning.planned import PlannedRun
from moorings.engine.planning.reviewed import Accepted, Review, Unreviewed
from moorings.engine.planning.saved_plan import SavedStack, plan_digest
from moorings.problems import Failure

_LENGTH = 16
_PART = re.compile(rf"(\S+):([0-9a-f]{{{_LENGTH}}})", re.IGNORECASE)
_COPY = "Copy the whole code from the result of the run that was refused."
NOTHING_APPLIED = "Nothing was applied."


def read_code(code: str) -> Review:
    """Reads what `accept_code` gave. An empty one accepts nothing, and so shows the plan."""
    parts = re.findall(r"[^\s,`'\"]+", code)
    if wrong := next((part for part in parts if not _PART.fullmatch(part)), None):
        raise Failure.of("usage", f"--accept cannot read `{wrong[:80]}`", _COPY)
    digests = {name: digest.lower() for name, _, digest in (p.rpartition(":") for p in parts)}
    return Accepted(digests) if digests else Unreviewed("no plan has been accepted")


def accept_code(stacks: Iterable[StackPlan]) -> str:
    return ",".join(f"{stack.name}:{_digest(stack)}" for stack in stacks if _has_work(stack))


def held_to_code(review: Accepted | Unreviewed, planned: PlannedRun) -> PlannedRun:
    """Returns the run, refused if it has work that was not accepted."""
    working = [run.plan for run in planned.stacks if _has_work(run.plan)]
    if isinstance(review, Unreviewed):
        reason = review.reason if working else ""
    else:
        known = {*planned.plan.skipped, *(stack.name for stack in planned.plan.stacks)}
        if review.digests.keys().isdisjoint(known):
            message = f"--accept names {min(review.digests)}, which is not among the stacks"
            raise Failure.of("usage", message, _COPY)
        differing = [s.name for s in working if review.digests.get(s.name) != _digest(s)]
        reason = f"the accepted plan no longer holds for {min(differing)}" if differing else ""
    if not reason:
        return planned
    refusal = Refusal(reason, (), "", None, NOTHING_APPLIED, is_final=True)
    # The gate's refusal says what else the changes need.
    stacks = [
        run.with_plan(refusal=run.plan.refusal or refusal) if _has_work(run.plan) else run
        for run in planned.stacks
    ]
    return replace(planned, stacks=stacks, is_blocked=True)


def _has_work(stack: StackPlan) -> bool:
    return not stack.is_stopped and SavedStack.of(stack).has_work


def _digest(stack: StackPlan) -> str:
    return plan_digest(Plan((stack,)))[:_LENGTH]
