"""Keeps the job of a merged request off the stacks that a newer commit's job has come to first."""

from collections.abc import Sequence
from dataclasses import replace

from moorings.contract.plan import OVERTAKEN, StackPlan
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.choice import Choice
from moorings.engine.planning.later_updates import Later, updates_since
from moorings.engine.planning.reviewed import Merge
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack
from moorings.engine.planning.values import recorded_values
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.stack import Stack
from moorings.problems import Problem
from moorings.support.concurrency import attempt_each

_WHY_NOT_MADE = "That commit has reverted or held them. A new request would show what is left."


def without_overtaken(
    run: Run, choice: Choice, saved: SavedPlan, merge: Merge, commits: AppliedCommits
) -> Choice:
    """Leaves those stacks as they are, and reports what became of the plan's changes there."""
    stacks = {stack.name: stack for stack in choice.stacks}

    def result(name: str) -> StackPlan | None:
        then, stack = saved.stacks.get(name, SavedStack()), stacks[name]
        if commits.refusal(stack):
            return _result(then, stack, commits.last_of(stack) or "")
        # A stack that was never made remembers no commit, so the branch has to tell of a revert.
        newest = None if stack.state.exists or not then.changes else merge.newer_commit()
        if newest and stack.unit not in stack.integration.accounts(run.checkouts.at(newest)):
            return _result(then, stack, newest)
        return None

    found = attempt_each(result, stacks)
    results = [plan for plan in found.done.values() if plan]
    gone = {*found.failed, *(plan.name for plan in results)}
    return replace(
        choice,
        stacks=[stack for stack in choice.stacks if stack.name not in gone],
        rest=replace(choice.rest, stacks=(*choice.rest.stacks, *results)),
    ).with_failed({name: failure.problems for name, failure in found.failed.items()})


def _result(then: SavedStack, stack: Stack, newer: str) -> StackPlan:
    updates, stored = [*updates_since(then, stack)], recorded_values(stack.state)
    # An edit that changes only a record, such as a Secret's name, is done if the stack has it.
    unrecorded = (name for name, values in then.values.items() if stored.get(name) != values)
    items = {*(change.item for change in then.changes), *unrecorded}
    problems = []
    if failed := sorted(item for item in items if _is_left_by_failure(item, updates)):
        message = f"a newer commit's job has failed, and may not have done {', '.join(failed)}"
        remedy = "Mend the error in that job's result, and run that job again."
        problems.append(Problem("failed_in_later_job", message, remedy))
    working = [update for update in updates if update.among(items)]
    if unmade := sorted(items.difference(*(update.among(items) for update in working))):
        message = f"a newer commit came first, and did not change {', '.join(unmade)}"
        problems.append(Problem(OVERTAKEN, message, _WHY_NOT_MADE, severity="warning"))
    version = working[-1].summary.get("version") if working else None
    return StackPlan(
        stack.name,
        stack.integration.name,
        stack.account_name,
        problems=tuple(problems),
        is_applied_already=bool(working) or not items,
        not_looked_at=f"the cloud, since commit {newer[:12]} is newer",
        url=stack.workspace.backend.console_url(stack.name, version) if working else None,
    )


def _is_left_by_failure(item: str, updates: Sequence[Later]) -> bool:
    """After a failure the next apply looks at everything, and names the items that it leaves."""
    for number, update in enumerate(updates):
        if update.among({item}):
            since = (later for later in updates[:number] if later.made.plan_digest)
            is_mended = any(u.has_ended_apply and item not in u.made.held for u in since)
            return not (update.has_succeeded or is_mended)
    return False
