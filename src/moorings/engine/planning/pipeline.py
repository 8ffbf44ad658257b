"""The main job: choose the stacks, desire, plan, check, apply, publish."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from moorings.contract.catalog import Integrations
from moorings.contract.desired import Desired
from moorings.contract.names import stack_name
from moorings.contract.plan import Plan
from moorings.engine.automation.workers import INTERRUPTED
from moorings.engine.automation.workspace import Run
from moorings.engine.planning import checks
from moorings.engine.planning.acceptance import accept_code, held_to_code
from moorings.engine.planning.applier import Applier
from moorings.engine.planning.at_stake import Stakes, lacks_lookups
from moorings.engine.planning.attribution import Attribution
from moorings.engine.planning.beginning import begin
from moorings.engine.planning.choice import Choice, Narrowing, choose_stacks, narrowing_of
from moorings.engine.planning.consent import Consents
from moorings.engine.planning.holds import with_chosen_items
from moorings.engine.planning.outputs import Publishing, without_a_place_in_vault
from moorings.engine.planning.overtaken import without_overtaken
from moorings.engine.planning.planned import Check, Planned, PlannedRun
from moorings.engine.planning.planner import Planner
from moorings.engine.planning.results import never_begun
from moorings.engine.planning.retiring import has_old_credentials
from moorings.engine.planning.review import held_to
from moorings.engine.planning.reviewed import Accepted, Review, Reviewed
from moorings.engine.planning.saved_plan import SavedPlan, plan_digest
from moorings.engine.planning.stray_holds import stray_holds
from moorings.engine.planning.vault_reads import recorded_logins
from moorings.engine.progress import Progress
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.selection import is_selected
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.problems import Failure, Problem
from moorings.settings.read_only import refuse_writing
from moorings.support import ci
from moorings.support.concurrency import LOOKUP_THREADS, attempt_each, concurrently, unwrap

Confirm = Callable[[Plan], bool]


class Pipeline:
    def __init__(
        self,
        run: Run,
        integrations: Integrations,
        progress: Progress,
        extra_checks: Sequence[Check] = (),
    ) -> None:
        """`extra_checks` run after the gate, once all stacks are planned."""
        self._run = run
        self._context = run.context
        self._integrations = integrations
        self._progress = progress
        self._extra_checks = extra_checks
        self._workers = run.workers

    def preview(self) -> Plan:
        if ci.is_for_request():
            self._context.distrusts_templates = True
        settings = self._context.settings
        choice = self.choose(narrowing_of(self._run, self._integrations), to_apply=False)
        planned = self._plan_declared(
            choice, settings.item, to_apply=False, stakes=self._stakes(None)
        )
        commits = AppliedCommits(self._context)
        return self._check(
            planned, Attribution(self._run, commits, settings.base, to_apply=False)
        ).plan

    def rehearse(self, stacks: Sequence[Stack], only: Sequence[str]) -> Plan:
        """Returns what an apply would do to these stacks, which may be copies."""
        choice = Choice(self._integrations, stacks)
        return self._plan_declared(choice, only, to_apply=True, is_rehearsal=True).plan

    def apply(self, confirm: Confirm, review: Review | None = None) -> Plan:
        """With a review, the apply is refused unless the changes are still exactly those."""
        settings = self._context.settings
        refuse_writing(settings)
        made = Provenance.of_run(settings, self._context.inventory)
        commits = AppliedCommits(self._context)
        choice = self.choose(narrowing_of(self._run, self._integrations, review), to_apply=True)
        reviewed = review if isinstance(review, Reviewed) else None
        if reviewed and reviewed.merge:
            choice = without_overtaken(self._run, choice, reviewed.plan, reviewed.merge, commits)
        only = settings.item or (reviewed.plan.items if reviewed else ())
        # First, so that the other checks do not count on a stack that it refuses.
        in_order = checks.commit_order(commits)
        planned = self._plan_declared(
            choice, only, to_apply=True, first=[in_order], stakes=self._stakes(review)
        )
        planned = self._check(planned, Attribution.of_apply(self._run, commits, reviewed))
        # Accepting a plan lifts none of these refusals.
        refused = {run.stack.name for run in planned.stacks if run.plan.refusal}
        if isinstance(review, Reviewed):
            planned = held_to(review, planned, settings, self._integrations, commits)
            made = _for_plan(made, review.plan, settings.merge_request_url)
        elif review:
            planned = held_to_code(review, planned)
            made = replace(made, accepted_by=made.who if isinstance(review, Accepted) else None)
        # Again, since an older commit is the reason that matters most.
        planned = self._check(planned, in_order)
        if planned.is_blocked:
            open_to = (run.plan for run in planned.stacks if run.stack.name not in refused)
            planned = replace(planned, rest=replace(planned.rest, accept_code=accept_code(open_to)))
        return self.carry_out(planned, confirm, made, commits)

    def choose(self, narrowing: Narrowing, *, to_apply: bool) -> Choice:
        return choose_stacks(
            self._run, self._integrations, self._progress, narrowing, to_apply=to_apply
        )

    def plan(
        self,
        choice: Choice,
        start: Callable[[Stack], Planned],
        *,
        to_apply: bool,
        first: Sequence[Check] = (),
    ) -> PlannedRun:
        """Plans all stacks, and then checks them. One for which `start` fails is left alone."""
        stacks = {stack.name: stack for stack in choice.stacks}
        begun = attempt_each(lambda name: start(stacks[name]), stacks)
        runs, failed = [*begun.done.values()], {n: f.problems for n, f in begun.failed.items()}
        consent_for = Consents(self._run, to_apply=to_apply).of
        planner = Planner(self._progress, choice.toggles, consent_for, to_apply)
        compare_outputs = partial(Publishing(self._context, runs).preview, to_apply=to_apply)

        def plan(run: Planned) -> Planned:
            run = planner.plan(run)
            return run if run.plan.is_stopped else run.attempt(compare_outputs)

        planned = self._for_each(PlannedRun(runs, choice.with_failed(failed).rest), plan, "planned")
        for check in (checks.gate(consent_for), *first, *self._extra_checks):
            planned = self._check(planned, check)
        return planned

    def carry_out(
        self,
        planned: PlannedRun,
        confirm: Confirm,
        made: Provenance | None = None,
        commits: AppliedCommits | None = None,
    ) -> Plan:
        """Applies the stacks that have passed the checks. Asks only if there is work."""
        if self._workers.is_interrupted:
            raise Failure(INTERRUPTED)
        planned = replace(planned, stacks=[*map(never_begun, planned.stacks)])
        if planned.is_blocked:
            return planned.plan
        refuse_writing(self._context.settings)
        has_work = any(
            run.may_proceed and (run.up or run.plan.outputs or has_old_credentials(run.plan))
            for run in planned.stacks
        )
        if has_work and not confirm(planned.plan):
            raise Failure.of("declined", "not confirmed, so nothing was changed")
        made = made or Provenance.of_run(self._context.settings, self._context.inventory)
        made = replace(made, plan_digest=made.plan_digest or plan_digest(planned.plan))
        publishing = Publishing(self._context, planned.stacks)
        consent_for = Consents(self._run, to_apply=True).of
        planner = Planner(self._progress, Toggles(), consent_for, to_apply=True)
        applier = Applier(planner, publishing, made, commits)
        return self._for_each(planned, applier.apply, "done").plan

    def _plan_declared(
        self,
        choice: Choice,
        only: Sequence[str],
        *,
        to_apply: bool,
        is_rehearsal: bool = False,
        first: Sequence[Check] = (),
        stakes: Stakes | None = None,
    ) -> PlannedRun:
        context, rest = self._context, choice.rest
        context.secrets.logins.add(recorded_logins(stack.state for stack in choice.stacks))
        desired: dict[str, Desired] = {}
        declared = {}
        # A request's stacks were chosen because it has changed their inputs.
        if stakes and choice.stacks and not context.settings.light:
            self._workers.warm_up()
        stakes = None if only else stakes
        for integration in choice.integrations:
            own = [stack for stack in choice.stacks if stack.integration is integration]
            states = {stack.unit: stack.state for stack in own}
            if stakes:
                skippable = {stack.unit: stakes.skippable_in(stack) for stack in own}
                desires = integration.desire_in_part(context, states, skippable)
            else:
                desires = integration.desire(context, states)
            desired |= {stack_name(integration.name, u): d for u, d in desires.stacks.items()}
            rest = rest.with_problems(desires.problems)
            for (cloud, account, kind), number in integration.census(context.inventory).items():
                name = stack_name(integration.name, account)
                if is_selected(context.settings, self._integrations, name):
                    declared[integration.old_name, cloud, account, kind] = number
        for wanted in desired.values():
            wanted.problems += without_a_place_in_vault(wanted, context.settings)
        strays: dict[str, list[Problem]] = {name: [] for name in desired}
        for stack, problem in () if is_rehearsal else [*stray_holds(self._run, choice, desired)]:
            if stack:
                desired[stack.name].problems.append(problem)
                strays[stack.name].append(problem)
            else:
                rest = rest.with_problems([problem])
        choice = replace(choice, rest=replace(rest, declared=declared))

        def start(stack: Stack) -> Planned:
            wanted = desired[stack.name]
            chosen = stakes.items_in(stack, wanted) if stakes else frozenset(only)
            if stakes and lacks_lookups(stack, wanted, chosen):
                whole = stack.integration.desire(context, {stack.unit: stack.state})
                wanted = whole.stacks[stack.unit]
                wanted.problems += strays[stack.name]
                wanted.problems += without_a_place_in_vault(wanted, context.settings)
                chosen = stakes.items_in(stack, wanted)
            return begin(stack, wanted, chosen, to_apply=to_apply)

        return self.plan(
            with_chosen_items(choice, desired, {*only}) if only else choice,
            start,
            to_apply=to_apply,
            first=first,
        )

    def _stakes(self, review: Review | None) -> Stakes | None:
        """Returns None for a run that has to look at every item."""
        if isinstance(review, Reviewed):
            return Stakes(review.plan.stacks)
        base = self._context.settings.base
        return Stakes(base=partial(self._run.checkouts.at, base)) if base and not review else None

    def _check(self, planned: PlannedRun, check: Check) -> PlannedRun:
        def checked(before: Planned) -> Planned:
            after = before.attempt(lambda run: replace(run, plan=check(run, planned.stacks)))
            if before.may_proceed and not after.may_proceed:
                self._progress.finished(after.stack.name, after.plan.status)
            return after

        return replace(planned, stacks=concurrently(checked, planned.stacks))

    def _for_each(
        self, planned: PlannedRun, stage: Callable[[Planned], Planned], word: str
    ) -> PlannedRun:
        """Runs a stage that may start engines, on the stacks that may proceed."""
        runs = {run.stack.name: run for run in planned.stacks}

        def timed(name: str) -> Planned:
            began = time.monotonic()
            run = runs[name].attempt(stage)
            self._progress.finished(name, word if run.may_proceed else run.plan.status)
            return run.with_plan(seconds=run.plan.seconds + time.monotonic() - began)

        going = (name for name, run in runs.items() if run.may_proceed)
        largest_first = sorted(going, key=lambda name: -len(runs[name].prepared.program.providers))
        threads = max(LOOKUP_THREADS, self._context.settings.parallel or 0)
        with self._progress.shown(), self._workers.draining_on_signals(self._progress.note):
            done = attempt_each(timed, largest_first, threads)
        return replace(
            planned,
            stacks=[unwrap(done.get(name, run)) for name, run in runs.items()],
            rest=planned.rest.with_problems([INTERRUPTED] if self._workers.is_interrupted else []),
        )


def _for_plan(made: Provenance, saved: SavedPlan, named_request: str | None) -> Provenance:
    return replace(
        made,
        plan_digest=saved.digest,
        merge_request=named_request or saved.merge_request or made.merge_request,
        is_request_given=made.is_request_given or bool(saved.merge_request),
    )
