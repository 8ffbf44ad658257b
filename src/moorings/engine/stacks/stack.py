"""A stack that has been read, and the one way to write its state."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from moorings.context import Context
from moorings.contract.cloud import Owner
from moorings.contract.integration import Integration
from moorings.contract.keys import Scope
from moorings.contract.names import unit_in
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Job, Outcome
from moorings.engine.automation.locks import Lock, lock_problem, locks_on
from moorings.engine.automation.workers import NOBODY, Listener, Workers
from moorings.engine.automation.workspace import Workspace
from moorings.engine.stacks.edits import with_times_of_arrival
from moorings.engine.stacks.index import record_in_index
from moorings.problems import Failure, Problem
from moorings.settings.read_only import refuse_writing
from moorings.support.words import count

_SHOWN_OPERATIONS = 10


@dataclass
class Stack:
    integration: Integration
    account_name: str
    account: Owner | None
    """None if its file has been removed."""
    workspace: Workspace
    state: StackState
    locks: list[Lock]
    _last_update: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def context(self) -> Context:
        return self.workspace.run.context

    @property
    def workers(self) -> Workers:
        return self.workspace.run.workers

    @property
    def is_sound(self) -> bool:
        """Returns whether its last update succeeded."""
        return self.last_update().get("result") == "succeeded"

    @property
    def unit(self) -> str:
        return unit_in(self.name)

    def session(self) -> AbstractContextManager[Mapping[str, str]]:
        """Is held while an engine runs, and gives the variables that carry a token, if any."""
        return self.integration.cloud.session(self.context, self.account_name, self.state)

    def run_job(
        self,
        job: Job,
        get_ready: Callable[[], Mapping[str, str]],
        providers: int,
        listener: Listener = NOBODY,
    ) -> Outcome:
        """Runs the job as `Workers.run` does, with the cloud's credentials added."""
        # The token first: a stack that waits for it must not keep another from the memory.
        with self.session() as variables:
            return self.workers.run(
                job, lambda: {**get_ready(), **variables}, max(providers, 1), listener
            )

    def providers_started(self, job: Job, state: StackState) -> int:
        """Returns how many providers the engine may start for the job on this state."""
        is_spared = job.targets and not self.workspace.run.cli.starts_every_provider
        stored = {p.name for p in state.providers if not is_spared or job.aims_at(p)}
        return len(stored.union(*map(job.program.providers_for, job.program.items)))

    def index(self, *, is_empty: bool) -> None:
        record_in_index(self.context, self.name, self.workspace.backend, is_empty=is_empty)

    def current_scopes(self) -> list[Scope]:
        return self.integration.current_scopes(self.context, self.state, self.account_name)

    def last_update(self) -> dict[str, Any]:
        """Returns Pulumi's summary of the last update, as first read. It may be empty."""
        if self._last_update is None:
            self._last_update = self.workspace.newest_update() if self.state.exists else {}
        return self._last_update

    def store(self, expected: StackState, wanted: StackState) -> StackState:
        """Makes the stack exist and hold `wanted`. It fails unless the stack holds `expected`."""
        refuse_writing(self.context.settings)
        # Pulumi Cloud refuses a second update itself, and asking costs a list of all stacks.
        is_guarded = self.workspace.backend.org and wanted.same_as(expected)
        if not is_guarded and (locks := locks_on(self.workspace)):
            raise Failure(*(lock_problem(self.name, lock) for lock in locks))
        self.workspace.make_private()
        current = self.read_again()
        if not current.exists:
            self.workspace.create()
            current = self.read_again()
        if not current.exists:
            raise Failure(hidden_stack(f"stack {self.name} exists, and is hidden from this token"))
        if not current.same_as(expected):
            raise self.changed_meanwhile()
        wanted = with_times_of_arrival(wanted, current)
        if wanted.same_as(current):
            return current
        sections = {key: wanted.deployment.get(key) for key in ("resources", "pending_operations")}
        self.workspace.replace_state(current.deployment | sections)
        return self.read_again()

    def moved_on_to(self, state: StackState) -> None:
        """Takes the state that this run's own update has left."""
        self.state, self._last_update = state, None

    def changed_meanwhile(self) -> Failure:
        newest = (self.workspace.newest_update().get("message") or "unknown").partition("\n")[0]
        message = f"another run has changed stack {self.name} meanwhile (last update: {newest})"
        return Failure.of("state_changed", message, "Run again to see the new plan.")

    def read_again(self) -> StackState:
        return StackState.read(self.name, self.integration.item_type, self.workspace.export())


def hidden_stack(message: str) -> Problem:
    """Pulumi Cloud answers "not found" for a stack that the token may not see."""
    remedy = "If it exists in Pulumi Cloud, give this token's team access to it."
    return Problem("stack_hidden", message, remedy)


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
