"""Holds an apply to a saved plan: if any stack's changes differ, no stack is applied."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import count

from moorings.contract.plan import Plan, Refusal, StackPlan, UpdateMark
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.support.concurrency import attempt_each, unwrap

_AGAIN = "Nothing was applied. Preview again, and have the new plan reviewed."
_PAGE = 25


def review(
    saved: SavedPlan,
    selected: Collection[str],
    plan: Plan,
    stacks: Sequence[Stack],
    commits: AppliedCommits | None,
) -> dict[str, Refusal]:
    """The refusals for `plan`, given what has been applied to `stacks` since the preview."""
    changing = {s.name: s for s in stacks if saved.stacks.get(s.name, SavedStack()).makes_update}

    def those(is_so: Callable[[Stack], bool]) -> set[str]:
        answers = attempt_each(lambda name: is_so(changing[name]), changing)
        return {name for name, answer in answers.items() if unwrap(answer)}

    return refusals(
        saved,
        selected,
        plan.stacks,
        spent=those(partial(is_spent, saved)),
        advancing=those(lambda stack: bool(commits and commits.order(stack) == "newer")),
    )


def refusals(
    saved: SavedPlan,
    selected: Collection[str],
    stacks: Sequence[StackPlan],
    *,
    spent: Collection[str] = (),
    advancing: Collection[str] = (),
) -> dict[str, Refusal]:
    """By stack; none if the plan holds. A failed stack is left alone anyway, and stops no other.

    `spent` names the stacks that the plan has been applied to. `advancing` names those whose last
    applied commit is older than this run's, so that what they hold is meant to be overwritten.
    """
    failed = {stack.name for stack in stacks if stack.is_stopped}
    planned = {stack.name: SavedStack.of(stack) for stack in stacks if stack.name not in failed}
    found = {}
    for name in sorted({*planned, *selected} - failed):
        then, now = saved.stacks.get(name, SavedStack()), planned.get(name, SavedStack())
        differences = [*then.differences_to(now)]
        if saved.format_version > 1 and name not in advancing:
            differences += then.overtaken_in(now)
        if name in spent:
            found[name] = _refusal("the saved plan has been applied already, and is spent")
        elif differences:
            found[name] = _refusal(
                "its changes are no longer those of the saved plan", *differences
            )
    if not found:
        return {}
    others = _refusal(f"the saved plan no longer holds for {min(found)}")
    return {name: others for name, stack in planned.items() if stack.has_work} | found


def is_spent(saved: SavedPlan, stack: Stack) -> bool:
    """Whether the stack's history shows these changes as made since the plan was saved.

    A failed attempt may be tried again, until another update comes after it.
    """
    then, is_overtaken = saved.stacks[stack.name], False
    if not stack.state.exists:
        return False
    for page in count(1):
        updates = stack.workspace.updates(page, _PAGE)
        for update in updates:
            if then.made_after and then.made_after.is_at_or_after(UpdateMark.of(update)):
                return False
            digest = Provenance.parse(update.get("message") or "").plan_digest
            if digest == saved.digest and (is_overtaken or update.get("result") == "succeeded"):
                return True
            is_overtaken |= digest not in (None, saved.digest)
        if len(updates) < _PAGE:
            break
    return False


def _refusal(reason: str, *differences: str) -> Refusal:
    return Refusal(reason, (), "", None, _AGAIN, is_final=True, differences=differences)
