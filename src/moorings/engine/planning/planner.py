"""One stack's way through plan, gate and apply."""

import contextlib
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from moorings.clients.store import open_store
from moorings.contract.desired import Desired
from moorings.contract.integration import Foreseeing
from moorings.contract.keys import ResourceKey
from moorings.contract.names import name_in, urn
from moorings.contract.plan import ItemPlan, StackPlan, UpdateMark
from moorings.engine.automation.jobs import Job, Outcome, Step
from moorings.engine.automation.locks import lock_problem, locks_on
from moorings.engine.automation.pulumi_cli import LOCKED
from moorings.engine.automation.workers import Workers
from moorings.engine.planning.early_exit import EarlyExit, inputs_digest
from moorings.engine.planning.gate import Consent, judge, sources_of_consent
from moorings.engine.planning.narrow import Work, quiet_items, sliced, targeted
from moorings.engine.planning.prepare import Prepared
from moorings.engine.planning.read_only import with_read_only_roles
from moorings.engine.planning.steps import is_cloud_change, plan_items
from moorings.engine.planning.values import drifted_resources, replaced_records, values_behind
from moorings.engine.planning.vault_reads import new_vault_reads
from moorings.engine.progress import Progress
from moorings.engine.stacks.index import record_in_index
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.engine.token_cloud import TokenIntegration
from moorings.problems import Failure, Problem

_LOCK_ATTEMPTS = 4


class StackRun:
    def __init__(
        self,
        stack: Stack,
        prepared: Prepared,
        desired: Desired,
        warnings: Iterable[Problem] = (),
    ) -> None:
        self.stack = stack
        self.prepared = prepared
        self.state = prepared.stored
        """The newest state that is known to be stored."""
        self.plan = StackPlan(
            stack.name,
            stack.integration.name,
            stack.account_name,
            identity_changes=prepared.identity_changes,
            problems=(*warnings, *prepared.warnings),
            held=tuple(desired.held),
            code=prepared.program.ledger.built_with,
            url=stack.workspace.backend.console_url(stack.name) if self.state.exists else None,
        )
        self.has_work = False
        self.desired = desired
        self._context = stack.workspace.run.context
        self._up: Job | None = None
        self._early_exit: EarlyExit | None = None
        stack.workspace.allow(p.identity.login for p in prepared.program.providers.values())

    @property
    def may_proceed(self) -> bool:
        return not (self.plan.is_stopped or self.plan.refusal)

    def fail(self, *problems: Problem) -> None:
        self.plan = replace(self.plan, problems=(*self.plan.problems, *problems))

    @contextlib.contextmanager
    def warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.fail(*(problem.as_warning() for problem in failure.problems))

    def preview(
        self,
        workers: Workers,
        progress: Progress,
        consent: Callable[[], Consent],
        *,
        to_apply: bool,
        may_replay: bool = True,
    ) -> None:
        """Plan and gate. Writes nothing to the cloud or to the stack."""
        reads = new_vault_reads(self._context, self.prepared, self.desired.frozen)
        self.plan = replace(self.plan, vault_reads=reads)
        if self._context.settings.light:
            return
        self._plan(workers, progress, consent, to_apply, may_replay)
        values = values_behind(self.prepared, self.plan.items)
        last = self.stack.last_update() if values or self.plan.identity_changes else None
        self.plan = replace(
            self.plan,
            values=values,
            replaced_records=replaced_records(self.prepared, values),
            made_after=UpdateMark.of(last) if last else None,
            drifted=drifted_resources(self.prepared, self.plan.items),
        )
        if self.plan.items and isinstance(integration := self.stack.integration, Foreseeing):
            self.plan = integration.with_consequences(self._context, self.plan, self.prepared)

    def _plan(
        self,
        workers: Workers,
        progress: Progress,
        consent: Callable[[], Consent],
        to_apply: bool,
        may_replay: bool,
    ) -> None:
        start, program = self.prepared.start, self.prepared.program
        is_as_stored = start is self.state
        if is_as_stored and not (program.items or start.items or start.cloud):
            return
        quiet = self._quiet_items() | self.desired.frozen
        all_quiet = quiet == {item.key for item in program.items} == start.items.keys()
        if (all_quiet and is_as_stored) or (
            may_replay and self._replay(progress, consent, to_apply)
        ):
            return
        if to_apply and self._can_only_create():
            self._plan_creation()
            return
        narrowed = targeted if to_apply else sliced
        work = narrowed(self.prepared, quiet) if quiet else Work(program, start)
        if self._context.settings.is_read_only:
            work = with_read_only_roles(work, self._context.settings)
        progress.stage(self.stack.name, "planning")
        self._plan_with_engine(work, workers, is_partial=bool(quiet))
        if any(item.destroys for item in self.plan.items):
            self._gate(consent())
        if not to_apply:
            self.remember()

    def apply(self, workers: Workers, progress: Progress, made: Provenance | None = None) -> None:
        """Do what `preview` planned, and nothing else."""
        assert self._up is not None
        made = (
            made or Provenance.of_run(self._context.settings, self._context.inventory)
        ).for_stack(self.plan)
        self._up = replace(self._up, message=made.message())
        planned, self.plan = self.plan, replace(self.plan, items=(), identity_changes=())
        progress.stage(self.stack.name, "applying", len(planned.changes))
        self.index(is_empty=False)
        outcome = self._up_when_free(workers, progress)
        if outcome.problems:
            self.plan = replace(self.plan, items=self._items(outcome.steps))
        else:
            self.plan = replace(planned, is_applied=True)
        if outcome.steps:
            self._mark_update(made)
        if outcome.problems:
            raise Failure(*outcome.problems)
        self.state = self.stack.read_again()

    def _mark_update(self, made: Provenance) -> None:
        """The message holds all of this already, so a failure here fails nothing."""
        workspace = self.stack.workspace
        with self.warning_of_failure():
            workspace.set_tags(made.tags())
            if workspace.backend.org:
                version = workspace.newest_update().get("version")
                url = workspace.backend.console_url(self.stack.name, version)
                self.plan = replace(self.plan, url=url)

    def index(self, *, is_empty: bool) -> None:
        backend = self.stack.workspace.backend
        record_in_index(self._context, self.stack.name, backend, is_empty=is_empty)

    def remember(self) -> None:
        """Store the result for the timed early exit, if that is in use."""
        if self._early_exit and self.plan.engine != "cached":
            with self.warning_of_failure():
                self._early_exit.remember(self.plan, self._context.settings.early_exit_ttl)

    def _quiet_items(self) -> set[str]:
        """None at all when anything is in doubt."""
        ledger = self.state.ledger
        if (
            self._context.settings.full
            or ledger.built_with != self.prepared.program.ledger.built_with
        ):
            return set()
        quiet = quiet_items(self.prepared, self.desired.settled or ())
        return quiet if quiet and self.stack.last_update().get("result") == "succeeded" else set()

    def _gate(self, consent: Consent) -> None:
        items, held = self.plan.items, self.state.items.values()
        declared = {item.name for item in held if not item.is_shared_part}
        deleted = {item.name for item in items if item.op == "delete"}
        refusal = judge(
            items, len(held), consent, empties=len(declared) > 1 and declared <= deleted
        )
        sources = () if refusal else sources_of_consent(items, consent)
        self.plan = replace(self.plan, refusal=refusal, consent=sources)

    def _replay(self, progress: Progress, consent: Callable[[], Consent], to_apply: bool) -> bool:
        settings = self._context.settings
        if self.desired.settled is not None or settings.full or not settings.early_exit_ttl:
            return False
        if not settings.state_url:
            raise Failure.of("invalid_setting", "early_exit_ttl needs a store", "Set state_url.")
        digest = inputs_digest(self.prepared, consent())
        store = open_store(settings.state_url, self._context.aws)
        self._early_exit = EarlyExit(store, self.stack.name, digest, is_apply=to_apply)
        status, cached = self._early_exit.look_up()
        progress.note(f"{self.stack.name}: early exit {status}")
        if cached:
            progress.note(f"Replaying {self._early_exit.key}. Delete it, or pass --full, to look.")
            self.plan = replace(
                self.plan,
                items=cached.items,
                refusal=cached.refusal,
                consent=cached.consent,
                engine="cached",
            )
        return cached is not None

    def _can_only_create(self) -> bool:
        """In an empty stack, where the integration has seen that nothing is in the way."""
        is_empty = not (
            self.prepared.start.cloud or self.state.cloud or self.state.items or self.state.pending
        )
        return is_empty and self.desired.settled is not None and not self._context.settings.full

    def _plan_creation(self) -> None:
        """An engine preview would start every provider once more, to say what is known already."""
        real, program = self.stack.workspace, self.prepared.program
        real.environment()
        keys = (key for item in program.items for key in item.resources())
        steps = [Step("create", urn(self.stack.name, *key), key.type) for key in keys]
        self.plan = replace(self.plan, items=self._items(steps), engine="full")
        self.has_work = True
        self._up = Job(
            "up",
            real.qualified_name,
            real.folder,
            program,
            plan_file=None,
            refresh=False,
            cli_version=str(real.run.cli.version),
            only_creates=True,
        )

    def _plan_with_engine(self, work: Work, workers: Workers, *, is_partial: bool) -> None:
        real = workspace = self.stack.workspace
        # A reader plans on a copy, and so needs the stack's key only if it holds secrets.
        is_reader = self._context.settings.is_read_only
        # Asked now, so that a missing passphrase fails the preview and not only the apply.
        real.environment(decrypting=not is_reader)
        if is_reader or not self.state.exists or work.state is not self.state:
            workspace = real.copy_holding(work.state.deployment)
        plan_file = real.folder / "plan.json"
        name, refresh = workspace.qualified_name, bool(work.state.cloud)
        job = Job(
            "preview",
            name,
            workspace.folder,
            work.program,
            plan_file,
            refresh,
            work.targets,
            cli_version=str(real.run.cli.version),
        )
        providers = len(work.program.providers_in(work.state))
        outcome = self._run(workers, job, workspace.environment, providers)
        if outcome.problems:
            raise Failure(*outcome.problems)

        items = self._items(outcome.steps)
        self.plan = replace(self.plan, items=items, engine="partial" if is_partial else "full")
        self.has_work = (
            self.prepared.start is not self.state
            or any(step.op != "same" for step in outcome.steps)
            or outcome.refresh_dropped_resources
            # Only an update that succeeds lets later runs skip the engine again.
            or (
                self.desired.settled is not None
                and self.stack.last_update().get("result") != "succeeded"
            )
        )
        # Such an update writes back what no file declares, which may change while a prompt waits.
        writes_back = isinstance(self.stack.integration, TokenIntegration) and any(
            step.op == "update" and is_cloud_change(step) for step in outcome.steps
        )
        self._up = replace(
            job,
            action="up",
            stack=real.qualified_name,
            folder=real.folder,
            refresh=outcome.refresh_found_changes or writes_back,
            deleted_first=tuple(
                step.urn
                for step in outcome.steps
                if step.op == "delete"
                and ResourceKey(step.type, name_in(step.urn)) in self.desired.deleted_first
            ),
        )

    def _run(
        self,
        workers: Workers,
        job: Job,
        get_ready: Callable[[], dict[str, str]],
        providers: int,
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> Outcome:
        if isinstance(integration := self.stack.integration, TokenIntegration):
            job, providers = replace(job, parallel_steps=integration.parallel_steps), 1
        # The token first: a stack that waits for it must not keep another from the memory.
        with self.stack.session() as variables:
            return workers.run(job, lambda: {**get_ready(), **variables}, providers, on_step)

    def _items(self, steps: Iterable[Step]) -> tuple[ItemPlan, ...]:
        prepared = self.prepared
        imported = (prepared.start.cloud[wanted.resource] for wanted in self.desired.imports)
        steps = [*steps, *(Step("import", resource.urn, resource.type) for resource in imported)]
        items, desired = prepared.program.items, self.desired
        return plan_items(
            steps, prepared.stored, items, prepared.forgotten, desired.guarded, desired.loss_of
        )

    def _up_when_free(self, workers: Workers, progress: Progress) -> Outcome:
        """Two runs that reach for a self-managed lock at one moment both lose, so try again."""
        assert self._up is not None
        workspace = self.stack.workspace

        done: tuple[Step, ...] = ()

        def report(step: Step) -> None:
            if is_cloud_change(step):
                noun = self.state.item_type.NOUNS[step.type]
                progress.step(self.stack.name, f"{step.op} {noun} {name_in(step.urn)}")

        def get_ready() -> dict[str, str]:
            # After deletions that went first, the plan file alone holds the rest to the preview.
            if not done:
                self.state = self.stack.store(self.state, self.prepared.start)
            return workspace.environment()

        for attempt in range(1, _LOCK_ATTEMPTS + 1):
            try:
                outcome = self._run(
                    workers, self._up, get_ready, len(self.prepared.program.providers), report
                )
            except Failure as failure:
                outcome = Outcome(problems=failure.problems)
            done += outcome.steps
            if not any(problem.code == LOCKED for problem in outcome.problems):
                break
            time.sleep(random.uniform(0.2, 1.5) * attempt)
            if locks := locks_on(workspace):
                return Outcome(done, tuple(lock_problem(self.stack.name, lock) for lock in locks))
        return replace(outcome, steps=done)
