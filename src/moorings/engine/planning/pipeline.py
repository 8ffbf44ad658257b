"""The main job: load, observe, desire, plan, gate, apply, publish."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from moorings.context import Context
from moorings.contract.desired import Desires
from moorings.contract.integration import Integration
from moorings.contract.names import split_stack_name, stack_name
from moorings.contract.plan import Plan, Refusal, StackPlan
from moorings.engine.automation.capacity import Capacity
from moorings.engine.automation.locks import lock_problem, locks_on
from moorings.engine.automation.pulumi_cli import PulumiCli
from moorings.engine.automation.scratch import scratch_folder
from moorings.engine.automation.workers import INTERRUPTED, Workers
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.consent import Consents
from moorings.engine.planning.outputs import Publishing
from moorings.engine.planning.planner import StackRun
from moorings.engine.planning.prepare import prepare
from moorings.engine.planning.retiring import has_old_credentials
from moorings.engine.planning.review import review
from moorings.engine.planning.rotations import hold_back_undeliverable
from moorings.engine.planning.saved_plan import SavedPlan, plan_digest
from moorings.engine.planning.vault_reads import recorded_logins
from moorings.engine.progress import Progress
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.finder import Finder, Found
from moorings.engine.stacks.inputs import compare_inputs
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.selection import declared_stacks, is_selected, owns_some, select
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.inventory.checks import doubts_about_everything, unreadable_files
from moorings.problems import Failure, Problem, bug, errors_in
from moorings.settings.read_only import refuse_writing
from moorings.support import ci
from moorings.support.concurrency import LOOKUP_THREADS, attempt_each
from moorings.support.words import count

_SHOWN_OPERATIONS = 10


@contextlib.contextmanager
def open_run(context: Context) -> Iterator[Run]:
    with scratch_folder() as scratch:
        yield Run(context, scratch, PulumiCli())


class Pipeline:
    """Call `preview`, and then `apply` to carry out what it showed."""

    def __init__(self, run: Run, integrations: Sequence[Integration], progress: Progress) -> None:
        self._run = run
        self._context = run.context
        self._integrations = integrations
        self._progress = progress
        self._workers = Workers(Capacity(run.context.settings.parallel))
        self._runs: list[StackRun] = []
        self._failed: dict[str, tuple[Problem, ...]] = {}
        self._problems: list[Problem] = [*run.context.settings.ignored]
        self._skipped: dict[str, str] = {}
        self._declared: dict[tuple[str, str, str, str], int] = {}
        self._among: set[str] | None = None
        self._toggles = Toggles()
        self._provenance: Provenance | None = None
        self._refused: dict[str, Refusal] = {}
        self._outdated: dict[str, Refusal] = {}
        self._commits: AppliedCommits | None = None

    @property
    def plan(self) -> Plan:
        stacks = {
            name: StackPlan(name, *split_stack_name(name), problems=self._failed.get(name, ()))
            for name in (*self._failed, *self._refused)
        }
        stacks |= {run.stack.name: run.plan for run in self._runs}
        refused = self._refused | self._outdated
        stacks |= {n: replace(stacks[n], refusal=why, consent=()) for n, why in refused.items()}
        ordered = tuple(stacks[name] for name in sorted(stacks))
        return Plan(ordered, tuple(self._problems), self._skipped, self._declared)

    def preview(self, *, to_apply: bool = False, saved: SavedPlan | None = None) -> Plan:
        """With `saved`, an apply is refused unless the changes are still exactly those."""
        settings = self._context.settings
        if to_apply:
            refuse_writing(settings)
            self._provenance = Provenance.of_run(settings, self._context.inventory)
        elif ci.is_for_request():
            self._context.distrusts_templates = True
        self._narrow(saved, to_apply=to_apply)
        if to_apply:
            self._commits = AppliedCommits(self._context)
        plan = self._plan(self.find_stacks(), to_apply=to_apply)
        if saved:
            self._hold_to(saved, plan)
        return self.plan

    def rehearse(self, stacks: Sequence[Stack]) -> Plan:
        """What an apply would do to these stacks, which may be copies."""
        return self._plan(stacks, to_apply=True)

    def _plan(self, stacks: Sequence[Stack], *, to_apply: bool) -> Plan:
        self._context.secrets.logins.add(recorded_logins(stack.state for stack in stacks))
        for integration in self._integrations:
            states = {s.unit: s.state for s in stacks if s.integration is integration}
            desires = integration.desire(self._context, states)
            self._problems += desires.problems
            self._count_declared(integration)
            own = [stack for stack in stacks if stack.integration is integration]
            self.adopt(own, partial(_begin, desires=desires, to_apply=to_apply))
        return self.plan_adopted(to_apply=to_apply)

    def _narrow(self, saved: SavedPlan | None, *, to_apply: bool) -> None:
        """Leave out what a saved plan, `--base` and the toggles do."""
        context, settings = self._context, self._context.settings
        if saved:
            if saved.is_partial:
                self._among = {*saved.stacks}
                left_out = (
                    select(context, declared_stacks(context, self._integrations)) - self._among
                )
                self._skipped |= dict.fromkeys(sorted(left_out), "the saved plan does not cover it")
        elif ref := settings.base:
            found = compare_inputs(
                settings.inventory, context.inventory, ref, self._integrations, settings.file
            )
            chosen = select(context, found.differing | found.equal)
            self._among = found.differing & chosen
            reason = f"its inputs are as at {ref}"
            self._skipped |= dict.fromkeys(sorted(found.equal & chosen), reason)
        if self._among == set():
            self._integrations = []
            return
        self.obey_toggles(to_apply=to_apply)

    def obey_toggles(self, *, to_apply: bool) -> None:
        context = self._context
        self._toggles = Toggles.read(context.settings, self._integrations, to_write=to_apply)
        self._problems += self._toggles.problems
        stopped = [
            each
            for each in self._integrations
            if not (self._toggles.allows(each) or owns_some(context, each))
        ]
        self._skipped |= {each.name: self._toggles.why_off(each) for each in stopped}
        self._integrations = [each for each in self._integrations if each not in stopped]

    def _count_declared(self, integration: Integration) -> None:
        for (cloud, account, kind), number in integration.census(self._context.inventory).items():
            if is_selected(self._context.settings, stack_name(integration.name, account)):
                self._declared[integration.old_name, cloud, account, kind] = number

    def _hold_to(self, saved: SavedPlan, plan: Plan) -> None:
        selected = [
            name
            for name in saved.stacks
            if is_selected(self._context.settings, name)
            and split_stack_name(name)[0] not in plan.switched_off
        ]
        stacks = [run.stack for run in self._runs if not run.plan.is_stopped]
        self._refused = review(saved, selected, plan, stacks, self._commits)
        if made := self._provenance:
            request = self._context.settings.merge_request_url or saved.merge_request
            self._provenance = replace(
                made, plan_digest=saved.digest, merge_request=request or made.merge_request
            )

    def find_stacks(self) -> list[Stack]:
        inventory = self._context.inventory
        doubts = tuple(doubts_about_everything(inventory))
        self._problems += unreadable_files(inventory)
        found = Found()
        try:
            if self._integrations:
                self._progress.note("Reading stacks and the live cloud")
                found = Finder(self._run, self._integrations).find(
                    among=self._among, toggles=self._toggles
                )
        except Failure as failure:
            raise Failure(*failure.problems, *doubts) from failure
        self._skipped |= found.skipped
        self._failed = found.failed
        self._problems += found.warnings
        if doubts:
            self._problems += doubts
            self._failed |= dict.fromkeys(found.stacks, doubts)
            return []
        return list(found.stacks.values())

    def adopt(self, stacks: Sequence[Stack], begin: Callable[[Stack], StackRun]) -> None:
        """Take these stacks into the run. One for which `begin` fails is left alone."""
        by_name = {stack.name: stack for stack in stacks}
        for name, outcome in attempt_each(lambda name: begin(by_name[name]), by_name).items():
            if isinstance(outcome, Failure):
                self._failed[name] = outcome.problems
            else:
                self._runs.append(outcome)

    def plan_adopted(self, *, to_apply: bool) -> Plan:
        publishing = Publishing(self._context, self._runs)
        consents = Consents(self._context, to_apply=to_apply)

        def plan(run: StackRun) -> None:
            may_replay = self._toggles.allows_early_exit(run.stack.integration)
            consent = partial(consents.of, run.stack)
            run.preview(
                self._workers, self._progress, consent, to_apply=to_apply, may_replay=may_replay
            )
            publishing.preview(run, to_apply=to_apply)
            if self._commits and (refusal := self._commits.refusal(run.stack)):
                self._outdated[run.stack.name] = refusal
                run.plan = replace(run.plan, refusal=refusal)

        self._for_each(self._runs, plan, "planned")
        return self.plan

    def apply(self, confirm: Callable[[Plan], bool]) -> Plan:
        """`confirm` is asked only if there is something to write."""
        if self._workers.is_interrupted:
            raise Failure(INTERRUPTED)
        if self._refused:
            return self.plan
        refuse_writing(self._context.settings)
        has_work = any(
            r.may_proceed and (r.has_work or r.plan.outputs or has_old_credentials(r))
            for r in self._runs
        )
        if has_work and not confirm(self.plan):
            raise Failure.of("declined", "not confirmed, so nothing was changed")

        publishing = Publishing(self._context, self._runs)

        made = self._provenance or Provenance.of_run(
            self._context.settings, self._context.inventory
        )
        made = replace(made, plan_digest=made.plan_digest or plan_digest(self.plan))

        def carry_out(run: StackRun) -> None:
            if self._workers.is_interrupted:
                raise Failure(INTERRUPTED)
            # A light run that finds nothing to publish has applied nothing of its commit.
            is_applying = bool(run.plan.outputs) or not self._context.settings.light
            run.plan = replace(run.plan, outputs=())
            with self._noting_commit(run) if is_applying else contextlib.nullcontext():
                if run.has_work:
                    with publishing.salvaging(run):
                        run.apply(self._workers, self._progress, made)
            publishing.publish(run)
            if run.state.exists:
                run.index(is_empty=not run.state.cloud)
            run.remember()

        self._for_each([run for run in self._runs if run.may_proceed], carry_out, "done")
        return self.plan

    @contextlib.contextmanager
    def _noting_commit(self, run: StackRun) -> Iterator[None]:
        """Beforehand if the stack exists, so that an apply that fails halfway is not undone."""
        existed = run.state.exists
        if self._commits and existed:
            self._commits.record(run.stack)
        yield
        if self._commits and run.state.exists and not existed:
            with run.warning_of_failure():
                self._commits.record(run.stack)

    def _for_each(
        self, runs: Sequence[StackRun], action: Callable[[StackRun], None], word: str
    ) -> None:
        def attempt(run: StackRun) -> None:
            began = time.monotonic()
            try:
                action(run)
            except Failure as failure:
                run.fail(*failure.problems)
            # Ending the run here would remove the keys under the stacks that are still at work.
            except Exception as error:  # noqa: BLE001
                run.fail(bug(error))
            run.plan = replace(run.plan, seconds=run.plan.seconds + time.monotonic() - began)
            self._progress.finished(run.stack.name, word if run.may_proceed else run.plan.status)

        largest_first = sorted(runs, key=lambda run: -len(run.prepared.program.providers))
        threads = max(LOOKUP_THREADS, self._context.settings.parallel or 0)
        with self._progress.shown(), self._workers.draining_on_signals(self._progress.note):
            attempt_each(attempt, largest_first, threads)
        if self._workers.is_interrupted:
            self._problems.append(INTERRUPTED)


def _begin(stack: Stack, desires: Desires, to_apply: bool) -> StackRun:
    desired = desires.stacks[stack.unit]
    hold_back_undeliverable(stack, desired, to_apply=to_apply)
    problems = [*desired.problems, *_orphaned(stack)]
    if errors_in(problems):
        # What another run is making just now looks like someone else's link.
        if any(problem.code.startswith(("unmanaged_", "foreign_")) for problem in problems):
            stack.locks = locks_on(stack.workspace)
            if not stack.locks and not stack.read_again().same_as(stack.state):
                raise stack.changed_meanwhile()
        check_free(stack)
        raise Failure(*problems, *desired.held)
    if to_apply or stack.state.pending:
        check_free(stack)
    problems += [lock_problem(stack.name, lock).as_warning() for lock in stack.locks]
    try:
        prepared = prepare(stack, desired)
    except Failure as failure:
        raise Failure(*failure.problems, *problems) from failure
    return StackRun(stack, prepared, desired, problems)


def check_free(stack: Stack, *, pending_too: bool = True) -> None:
    """Fails if a run holds the stack, or was killed in it."""
    problems = [lock_problem(stack.name, lock) for lock in stack.locks]
    if problems := problems + (_pending_problems(stack) if pending_too else []):
        raise Failure(*problems)


def _pending_problems(stack: Stack) -> list[Problem]:
    pending = stack.state.pending
    if not pending:
        return []
    nouns = stack.state.item_type.NOUNS
    shown = ", ".join(
        f"{op.action} {nouns.get(op.resource.type, op.resource.type)} {op.resource.name}"
        for op in pending[:_SHOWN_OPERATIONS]
    )
    more = ", …" if len(pending) > _SHOWN_OPERATIONS else ""
    message = f"stack {stack.name} has {count(len(pending), 'pending operation')}: {shown}{more}"
    remedy = f"If no run is at work on it, run `moorings repair {stack.name}`."
    return [Problem("pending_operations", message, remedy)]


def _orphaned(stack: Stack) -> list[Problem]:
    if stack.account or not stack.state.cloud:
        return []
    return [
        Problem(
            "account_removed",
            f"account {stack.account_name} has no file, but stack {stack.name} still holds "
            f"{count(len(stack.state.cloud), 'resource')}",
            "Restore the file to keep them, or apply with --enable-deletion to delete them.",
            severity="warning",
        )
    ]
