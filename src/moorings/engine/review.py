"""Holds an apply to a saved plan: if any stack's changes differ, no stack is applied."""

from collections.abc import Collection, Sequence

from moorings.engine.plan import Refusal, StackPlan
from moorings.engine.saved_plan import SavedPlan, SavedStack

_AGAIN = "Nothing was applied. Preview again, and have the new plan reviewed."


def refusals(
    saved: SavedPlan, selected: Collection[str], stacks: Sequence[StackPlan]
) -> dict[str, Refusal]:
    """By stack; none if the plan holds. A failed stack is left alone anyway, and stops no other."""
    failed = {stack.name for stack in stacks if stack.is_stopped}
    planned = {stack.name: SavedStack.of(stack) for stack in stacks if stack.name not in failed}
    found = {}
    for name in sorted({*planned, *selected} - failed):
        then, now = saved.stacks.get(name, SavedStack()), planned.get(name, SavedStack())
        if then != now:
            found[name] = _refusal(
                "its changes are no longer those of the saved plan", *then.differences_to(now)
            )
    if not found:
        return {}
    others = _refusal(f"the saved plan no longer holds for {min(found)}")
    return {name: others for name, stack in planned.items() if stack != SavedStack()} | found


def _refusal(reason: str, *differences: str) -> Refusal:
    return Refusal(reason, (), "", None, _AGAIN, is_final=True, differences=differences)
