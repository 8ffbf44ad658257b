"""What has happened to a stack since a plan for it was saved."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, Literal, NamedTuple

from moorings.contract.plan import StackPlan, UpdateMark
from moorings.engine.planning.choice import Choice
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.problems import Problem
from moorings.support.concurrency import attempt_each

_PAGE = 25


class Later(NamedTuple):
    summary: dict[str, Any]
    made: Provenance

    @property
    def has_succeeded(self) -> bool:
        return self.summary.get("result") == "succeeded"

    def among(self, items: set[str]) -> set[str]:
        """Returns those of the items that it worked on. A large update lists none, and may any."""
        if self.made.plan_digest is None:
            return set()
        return items if self.made.items is None else items & {*self.made.items}


def updates_since(then: SavedStack, stack: Stack) -> Iterator[Later]:
    """Yields the updates since the preview, the newest first."""
    for page in count(1) if stack.state.exists and then.makes_update else ():
        for update in (updates := stack.workspace.updates(page, _PAGE)):
            if then.made_after and then.made_after.is_at_or_after(UpdateMark.of(update)):
                return
            yield Later(update, Provenance.parse(update.get("message") or ""))
        if len(updates) < _PAGE:
            return


def use_of(saved: SavedPlan, stack: Stack) -> Literal["unused", "begun", "spent"]:
    """Returns how far the stack's history shows these changes as made since the plan was saved.

    A failed attempt may be tried again, until another update comes after it.
    """
    then, is_overtaken, is_begun = saved.stacks.get(stack.name, SavedStack()), False, False
    for update in updates_since(then, stack):
        if update.made.plan_digest == saved.digest:
            is_whole = update.has_succeeded and then.item_names.isdisjoint(update.made.held)
            if is_overtaken or is_whole:
                return "spent"
            is_begun = True
        is_overtaken |= update.made.plan_digest not in (None, saved.digest)
    return "begun" if is_begun else "unused"


def without_overtaken(choice: Choice, saved: SavedPlan, commits: AppliedCommits) -> Choice:
    """Leaves the stacks that have a newer commit as they are, and reports what that one did."""
    stacks = {stack.name: stack for stack in choice.stacks}

    def result(name: str) -> StackPlan | None:
        then, stack = saved.stacks.get(name, SavedStack()), stacks[name]
        return _result_of_later_job(then, stack, commits) if commits.refusal(stack) else None

    found = attempt_each(result, stacks)
    results = [plan for plan in found.done.values() if plan]
    gone = {*found.failed, *(plan.name for plan in results)}
    return replace(
        choice,
        stacks=[stack for stack in choice.stacks if stack.name not in gone],
        rest=replace(choice.rest, stacks=(*choice.rest.stacks, *results)),
    ).with_failed({name: failure.problems for name, failure in found.failed.items()})


def _result_of_later_job(then: SavedStack, stack: Stack, commits: AppliedCommits) -> StackPlan:
    plan = StackPlan(stack.name, stack.integration.name, stack.account_name)
    items, updates = {change.item for change in then.changes}, [*updates_since(then, stack)]
    newest = {item: u for u in reversed(updates) for item in u.among(items)}
    if items and not newest:
        return replace(plan, refusal=commits.refusal(stack))
    if failed := sorted(item for item, update in newest.items() if not update.has_succeeded):
        message = f"the job of a newer commit has failed at {', '.join(failed)}"
        remedy = "Mend the error in that job's result, and run that job again."
        plan = plan.with_problems([Problem("failed_in_later_job", message, remedy)])
    if unmade := sorted(items - newest.keys()):
        message = f"a newer commit has been applied, and no update has changed {', '.join(unmade)}"
        plan = plan.with_problems([Problem("overtaken", message, severity="warning")])
    first = next((update for update in reversed(updates) if update.among(items)), None)
    version = first.summary.get("version") if first else None
    return replace(
        plan,
        is_applied_already=True,
        not_looked_at=f"the cloud, since commit {(commits.last_of(stack) or '')[:12]} is newer",
        url=stack.workspace.backend.console_url(stack.name, version),
    )
