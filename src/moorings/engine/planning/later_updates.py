"""What has happened to a stack since a plan for it was saved."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from moorings.contract.plan import UpdateMark
from moorings.engine.automation.update_log import each_update
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack


class Later(NamedTuple):
    summary: dict[str, Any]
    made: Provenance

    @property
    def has_succeeded(self) -> bool:
        return self.summary.get("result") == "succeeded"

    @property
    def has_ended_apply(self) -> bool:
        return self.has_succeeded and not self.made.updates_to_follow

    def among(self, items: set[str]) -> set[str]:
        """Returns those of the items that it worked on. A large update lists none, and may any."""
        if self.made.plan_digest is None:
            return set()
        named = {*(self.made.items or ()), *(deed.name for deed in self.made.deeds)}
        return items if self.made.items is None else items & named


def updates_since(then: SavedStack, stack: Stack) -> Iterator[Later]:
    """Yields the updates since the preview, the newest first."""
    for update in each_update(stack.workspace) if stack.state.exists and then.makes_update else ():
        if then.made_after and then.made_after.is_at_or_after(UpdateMark.of(update)):
            return
        yield Later(update, Provenance.parse(update.get("message") or ""))


def use_of(saved: SavedPlan, stack: Stack) -> Literal["unused", "begun", "spent"]:
    """Returns how far the stack's history shows these changes as made since the plan was saved.

    A failed attempt may be tried again, until another update comes after it.
    """
    then, is_overtaken, is_begun = saved.stacks.get(stack.name, SavedStack()), False, False
    for update in updates_since(then, stack):
        if update.made.plan_digest == saved.digest:
            is_whole = update.has_ended_apply and then.item_names.isdisjoint(update.made.held)
            if is_overtaken or is_whole:
                return "spent"
            is_begun = True
        is_overtaken |= update.made.plan_digest not in (None, saved.digest)
    return "begun" if is_begun else "unused"
