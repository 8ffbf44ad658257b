"""Carries out one stack's plan, and nothing else, and then publishes its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from moorings.contract.keys import ResourceKey
from moorings.contract.plan import StackPlan, Unfinished
from moorings.engine.automation.workers import INTERRUPTED
from moorings.engine.planning.attempts import after_groundwork, settled
from moorings.engine.planning.groups import Group
from moorings.engine.planning.never_made import noting_never_made
from moorings.engine.planning.noting import with_the_rest_first
from moorings.engine.planning.outputs import Publishing
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.planner import MOST_ROUNDS, Planner
from moorings.engine.planning.results import (
    NOT_DONE,
    Verdict,
    Verdicts,
    split,
    verdicts_of,
    with_holders,
    without_spared,
)
from moorings.engine.planning.resuming import resumed
from moorings.engine.planning.updating import Updating
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure, Problem
from moorings.support.concurrency import attempt, unwrap

# When so many engine runs in a row finish no change, the fault is hardly one item's.
_FRUITLESS_ROUNDS = 4


@dataclass(frozen=True)
class Applier:
    planner: Planner
    publishing: Publishing
    made: Provenance
    commits: AppliedCommits | None

    def apply(self, run: Planned) -> Planned:
        """Returns the stack with what was done in place of what was planned."""
        if run.stack.workers.is_interrupted:
            return run.with_problems([INTERRUPTED])
        # A light run that finds nothing to publish has applied nothing of its commit.
        is_applying = bool(run.plan.outputs) or not run.stack.context.settings.light
        applier = self if is_applying else replace(self, commits=None)
        run = run.with_plan(outputs=())
        for step in (applier._update_noting_commit, self.publishing.publish, _finish):
            if (run := run.attempt(step)).plan.is_stopped:
                break
        return run

    def _update_noting_commit(self, run: Planned) -> Planned:
        """Updates the stack. The commit is noted first, so a failed apply is not undone."""
        commits, stack, existed = self.commits, run.stack, run.state.exists
        if commits and existed:
            commits.record(stack)
        if run.up:
            run = self._update(run)
            if run.plan.is_stopped:
                return run.attempt(self.publishing.salvage)
        if commits and run.state.exists and not existed:
            return run.warning_if_failed(lambda: commits.record(stack))
        return run

    def _update(self, reviewed: Planned) -> Planned:
        """Runs the update, and after a failed step goes on without that step's item."""
        verdicts: dict[ResourceKey, Verdict | None] = {}
        made = self.made.for_stack(reviewed.plan)
        run = reviewed.attempt(lambda run: after_groundwork(run, self.planner))
        notes: list[Problem] = []
        spared: dict[ResourceKey, str] = {}
        is_applied, has_run, fruitless = False, False, 0
        for rounds_left in reversed(range(MOST_ROUNDS)):
            if run.plan.is_stopped or not run.up:
                break
            run, telling = with_the_rest_first(run), partial(self._told, reviewed.plan)
            assert run.up is not None
            outcome, left = Updating(run, run.up, self.planner.progress, telling).carry_out()
            spared |= outcome.spared
            after = attempt(run.stack.read_again)
            found = verdicts_of(run, outcome, None if isinstance(after, Failure) else after)
            # A later round that never reached a change says nothing new about it.
            verdicts |= {k: v for k, v in found.items() if v != NOT_DONE or k not in verdicts}
            is_applied, has_run = not outcome.problems, has_run or bool(outcome.steps)
            fruitless = 0 if None in found.values() else fruitless + 1
            run = replace(run, up=None).with_problems(outcome.problems)
            run = run.attempt(lambda done: replace(done, state=unwrap(after)))  # noqa: B023
            run = settled(run, outcome.attempts, found, notes)
            if outcome.problems and rounds_left and fruitless < _FRUITLESS_ROUNDS:
                run = self._resumed(run, reviewed, verdicts, left)
        final = with_holders(verdicts, reviewed.plan.changes, reviewed.state)
        needed, not_replaced = without_spared(reviewed.plan.items, spared)
        items, unfinished = split(needed, final)
        run = noting_never_made(run, unfinished)
        plan = replace(
            reviewed.plan,
            items=items,
            unfinished=unfinished,
            is_applied=is_applied,
            identity_changes=reviewed.plan.identity_changes if has_run else (),
            held_items=run.plan.held_items,
            problems=(
                *reviewed.plan.problems,
                *run.plan.problems,
                *notes,
                *not_replaced,
                *_in_doubt(reviewed, unfinished),
            ),
            held=(*reviewed.plan.held, *run.plan.held),
        )
        run = replace(run, plan=plan, early_exit=None if unfinished else run.early_exit)
        return _tagged(run, made) if has_run else run

    def _resumed(
        self, failed: Planned, reviewed: Planned, verdicts: Verdicts, left: Sequence[Group]
    ) -> Planned:
        def rest(run: Planned) -> Planned:
            return resumed(run, reviewed.plan.items, verdicts, left, self.planner) or run

        return failed if failed.stack.workers.is_interrupted else failed.attempt(rest)

    def _told(self, reviewed: StackPlan, share: StackPlan) -> Provenance:
        held = tuple(item.name for item in share.held_items if item.cause != "hold")
        return replace(self.made.for_stack(_as_reviewed(share, reviewed)), held=held)


def _as_reviewed(rest: StackPlan, reviewed: StackPlan) -> StackPlan:
    """Returns a later round's plan with the first one's changes, which still know their source."""
    first = {change.key: change for change in reviewed.changes}
    described = {item.key: item for item in reviewed.items}
    items = (
        replace(described.get(i.key, i), changes=tuple(first.get(c.key, c) for c in i.changes))
        for i in rest.items
    )
    done = {item.name for item in reviewed.items} - {item.name for item in rest.items}
    edits = tuple(edit for edit in reviewed.edits if edit.item not in done)
    return replace(rest, items=tuple(items), edits=edits, credits=reviewed.credits)


def _in_doubt(run: Planned, unfinished: Sequence[Unfinished]) -> Iterator[Problem]:
    """Warns of each login that may have changed in the cloud, and not in its Secret."""
    doubtful = {one.item for one in unfinished if one.result != "not_done"}
    for rotation in run.desired.rotations:
        if names := doubtful & {carrier.item.name for carrier in rotation.carriers}:
            message = f"{rotation.subject} may have taken effect, so its Secret may no longer work"
            remedy = "Mend the error and apply again, which sets it once more and publishes it."
            yield Problem("login_in_doubt", message, remedy, rotation.origin, "warning", (*names,))


def _tagged(run: Planned, made: Provenance) -> Planned:
    """Tags the stack. The update's message has the same facts, so a failure only warns."""
    workspace, backend = run.stack.workspace, run.stack.workspace.backend
    try:
        workspace.set_tags(made.tags())
        version = workspace.newest_update().get("version") if backend.org else None
    except Failure as failure:
        return run.with_problems(problem.as_warning() for problem in failure.problems)
    return run.with_plan(url=backend.console_url(run.stack.name, version))


def _finish(run: Planned) -> Planned:
    if run.state.exists:
        run.stack.index(is_empty=not run.state.cloud)
    return run.remembered()
