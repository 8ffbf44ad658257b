"""Runs the engine's updates for one plan, a group of items after another, until one fails."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tenacity import Retrying, retry_if_result, stop_after_attempt, wait_random_exponential

from moorings.contract.identities import recorded_item
from moorings.contract.keys import key_in
from moorings.contract.names import name_in
from moorings.contract.plan import StackPlan
from moorings.contract.state import StackState, mark_of
from moorings.engine.automation import plan_file
from moorings.engine.automation.jobs import Job, Outcome, Step
from moorings.engine.automation.locks import lock_problem, locks_on
from moorings.engine.automation.pulumi_cli import LOCKED
from moorings.engine.automation.workers import Listener
from moorings.engine.planning.clearings import ClearingFailed, clear
from moorings.engine.planning.groups import Group
from moorings.engine.planning.narrow import Work, targeted
from moorings.engine.planning.noting import is_worth_noting, noted, traced
from moorings.engine.planning.planned import Planned, Updates
from moorings.engine.planning.previews import owners_in, preview
from moorings.engine.planning.steps import is_cloud_change
from moorings.engine.progress import Progress
from moorings.engine.stacks.edits import with_under_way
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure, Problem

_LOCK_ATTEMPTS = 4

Telling = Callable[[StackPlan], Provenance]
"""Returns what an update says of itself, given its share of the plan."""


class Updated(NamedTuple):
    outcome: Outcome
    """Of all the updates together."""
    unfinished: Sequence[Group] = ()
    """The group whose update has failed, and those that never began."""


class Updating:
    def __init__(self, run: Planned, up: Updates, progress: Progress, telling: Telling) -> None:
        self._run, self._stack, self._up = run, run.stack, up
        self._progress, self._telling = progress, telling
        self._state, self._start = run.state, up.start
        self._traced = up.traced
        self._done: list[Step] = []
        self._message = ""

    def carry_out(self) -> Updated:
        groups, total = self._up.groups, Outcome()
        self._progress.stage(self._stack.name, "applying", len(self._run.plan.changes))
        for number, group in enumerate(groups):
            try:
                if number:
                    self._read_back()
                outcome = self._update(group, to_follow=groups[number + 1 :])
            except Failure as failure:
                outcome = Outcome(problems=failure.problems)
            attempts = (*total.attempts, *outcome.attempts)
            spared = {**total.spared, **outcome.spared}
            total = replace(outcome, steps=tuple(self._done), attempts=attempts, spared=spared)
            if outcome.problems:
                return Updated(total, groups[number:])
        return Updated(total)

    def _read_back(self) -> None:
        """Takes the state that the last group has left. The stack was free for a moment since."""
        self._state = self._start = self._stack.read_again()
        newest = self._stack.workspace.newest_update().get("message") or ""
        if Provenance.parse(newest) != Provenance.parse(self._message):
            raise self._stack.changed_meanwhile()

    def _update(self, group: Group, to_follow: Sequence[Group]) -> Outcome:
        run = self._now(is_last=not to_follow)
        job, steps = self._job_for(run, group)
        told = self._telling(self._share_of(group))
        self._message = replace(told, updates_to_follow=len(to_follow)).message()
        job, wanted = replace(job, message=self._message), self._start
        if is_worth_noting(run, steps):
            if self._traced is None:
                self._traced = traced(run, frozenset[str]().union(group, *to_follow))
            wanted = noted(wanted, self._with_stored_providers(), steps)
            job = replace(job, skips_checkpoints=True)
            if job.plan_file:
                plan_file.allow_dropping_note(job.plan_file)
        job = replace(job, asks_once_locked=job.skips_checkpoints or not job.plan_file)
        outcome = self._when_free(job, wanted, steps)
        if outcome.problems and wanted.under_way:
            return self._after_failed_note(outcome)
        return outcome

    def _now(self, *, is_last: bool) -> Planned:
        """Returns the plan on the present state."""
        prepared = self._run.prepared
        program = prepared.program
        if not is_last:
            # If the rest never follows, the next run has to look at the whole stack.
            program = replace(program, ledger=program.ledger.model_copy(update={"built_with": ""}))
        prepared = replace(prepared, program=program, stored=self._state, start=self._start)
        return replace(self._run, state=self._state, prepared=prepared)

    def _job_for(self, run: Planned, group: Group) -> tuple[Job, Sequence[Step]]:
        if self._up.job:
            return self._up.job, run.steps
        others = run.prepared.keys - group
        work = targeted(run.prepared, others) if others else Work(run.prepared.program, self._start)
        if self._up.only_creates:
            items = (item for item in work.program.items if item.key in group)
            keys = {key for item in items for key in item.resources()}
            job = self._stack.workspace.job("up", work.program, owners=owners_in(run))
            own = [step for step in run.steps if key_in(step.urn) in keys]
            return replace(job, targets=work.targets), own
        # An engine plan fits only the state that it was made on, which the last group has changed.
        outcome, job = preview(run, work, refresh=False)
        judged = {(step.op, step.urn) for step in run.steps}
        for step in filter(is_cloud_change, outcome.steps):
            if (step.op, step.urn) not in judged:
                message = f"the rest would now {step.op} {self._named(step)}, unplanned"
                raise Failure.of("plan_outdated", message, "Run again to see the new plan.")
        self._require_still_ours(run, outcome.steps)
        return job, outcome.steps

    def _require_still_ours(self, run: Planned, steps: Sequence[Step]) -> None:
        """Asks again what the plan asked, since the earlier groups may have taken minutes."""
        context, state = self._stack.context.looking_again(), self._run.prepared.start
        identities = {p.name: p.identity for p in run.prepared.program.providers.values()}
        for step in (step for step in steps if step.op == "delete" and is_cloud_change(step)):
            resource = state.by_urn[step.urn]
            if scope := recorded_item(state, resource).scope_of(resource):
                reached = replace(scope, identity=identities[name_in(resource.provider_urn)])
                if self._stack.integration.is_taken_over(context, state, resource, reached):
                    message = f"{self._named(step)} has come to serve something else meanwhile"
                    raise Failure.of("plan_outdated", message, "Run again to see the new plan.")

    def _share_of(self, group: Group) -> StackPlan:
        plan = self._run.plan
        if len(self._up.groups) == 1:
            return plan
        return replace(plan, items=tuple(item for item in plan.items if item.key in group))

    def _with_stored_providers(self) -> list[dict[str, object]]:
        """Returns the traced entries with the ids that earlier groups have given the providers."""
        ids = {provider.urn: provider.id for provider in self._start.providers}
        return [
            entry | {"provider": f"{urn}::{ids[urn]}"}
            if (urn := entry.get("provider", "").rpartition("::")[0]) in ids
            else entry
            for entry in self._traced or ()
        ]

    def _after_failed_note(self, outcome: Outcome) -> Outcome:
        """An engine that ends in order drops the note. One that never began has made nothing."""
        stack = self._stack
        try:
            state = stack.read_again()
            if not state.under_way or state.under_way != self._state.under_way:
                return outcome
            if not (outcome.attempts or outcome.has_gaps):
                stack.store(state, with_under_way(state, None))
                return outcome
        except Failure:
            pass
        message = f"stack {stack.name} may not hold all that this update has made"
        remedy = f"Run `moorings unlock {stack.name}`, which looks it up and takes it in."
        lost = Problem("pending_operations", message, remedy)
        return replace(outcome, problems=(*outcome.problems, lost))

    def _when_free(self, job: Job, wanted: StackState, steps: Sequence[Step]) -> Outcome:
        """Runs `up`, with retries, since two runs that take a lock at one moment both lose."""
        stack, done_before = self._stack, len(self._done)

        def get_ready() -> dict[str, str]:
            # After deletions that went first, the plan file alone holds the rest to the preview.
            if len(self._done) == done_before:
                stack.index(is_empty=False)
                self._state = stack.store(self._state, wanted)
                clear(self._run.desired, steps, self._report)
            return stack.workspace.environment()

        def is_as_wanted() -> bool:
            return mark_of(stack.workspace.export_sealed() or {}) == mark_of(wanted.deployment)

        def once() -> Outcome:
            try:
                providers = stack.providers_started(job, wanted)
                return stack.run_job(
                    job, get_ready, providers, Listener(self._report, is_as_wanted)
                )
            except ClearingFailed as failed:
                return failed.outcome
            except Failure as failure:
                return Outcome(problems=failure.problems)

        def pause(seconds: float) -> None:
            time.sleep(seconds)
            if locks := locks_on(stack.workspace):
                raise Failure(*(lock_problem(stack.name, lock) for lock in locks))

        retrying = Retrying(
            retry=retry_if_result(lambda last: any(p.code == LOCKED for p in last.problems)),
            stop=stop_after_attempt(_LOCK_ATTEMPTS),
            wait=wait_random_exponential(multiplier=1.5, min=0.2, max=6),
            sleep=pause,
            retry_error_callback=lambda last: last.outcome and last.outcome.result(),
        )
        return retrying(once)

    def _report(self, step: Step) -> None:
        self._done.append(step)
        if is_cloud_change(step):
            self._progress.step(self._stack.name, f"{step.op} {self._named(step)}")

    def _named(self, step: Step) -> str:
        return f"{self._state.item_type.NOUNS[step.type]} {name_in(step.urn)}"
