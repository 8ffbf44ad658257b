"""Remembers failed repairs. A failed apply stores the drift, so later plans no longer name it."""

from dataclasses import replace

from moorings.contract.keys import ResourceKey
from moorings.contract.plan import Change, Plan, StackPlan


class FailedRepairs:
    def __init__(self) -> None:
        self._open: dict[str, set[tuple[str, ResourceKey]]] = {}
        """By stack, each resource with the name of its item."""

    def marked_in(self, plan: Plan) -> Plan:
        """Returns the plan with each new try marked as a repair, and notes those that fail."""
        return replace(plan, stacks=tuple(map(self._marked, plan.stacks)))

    def _marked(self, stack: StackPlan) -> StackPlan:
        earlier = self._open.get(stack.name, set())

        def mark(item: str, change: Change) -> Change:
            is_retry = (item, change.key) in earlier and not change.undoes
            return replace(change, source="outside") if is_retry else change

        items = [replace(i, changes=(*(mark(i.name, c) for c in i.changes),)) for i in stack.items]
        left = [replace(each, change=mark(each.item, each.change)) for each in stack.unfinished]
        held = {item.name for item in stack.held_items}
        is_untried = stack.is_stopped or stack.refusal
        self._open[stack.name] = {
            *((each.item, each.change.key) for each in left if each.change.undoes),
            *(repair for repair in earlier if is_untried or repair[0] in held),
        }
        return replace(stack, items=tuple(items), unfinished=tuple(left))
