"""What planning returns, and what the checks and the apply take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

from moorings.contract.desired import Desired, Import
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.plan import ItemPlan, Plan, StackPlan
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Entry, Job, Step
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.planning.early_exit import EarlyExit
from moorings.engine.planning.isolation import Isolated, Restraints
from moorings.engine.planning.prepare import Prepared
from moorings.engine.planning.steps import plan_items
from moorings.engine.stacks.edits import with_found
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem, bug


@dataclass(frozen=True)
class Updates:
    """The engine runs that carry out a plan."""

    start: StackState
    """It is stored before the first of them."""
    groups: tuple[frozenset[str], ...]
    """For each, the keys of its items."""
    job: Job | None = None
    """The only one, if its engine plan is at hand."""
    only_creates: bool = False
    """They need no engine plan."""
    traced: tuple[Entry, ...] | None = None
    """What they will add to the state, if that is known already."""


@dataclass(frozen=True)
class Planned:
    """One stack with its plan. Each stage returns a new one."""

    stack: Stack
    desired: Desired
    prepared: Prepared
    plan: StackPlan
    state: StackState
    """The newest state that is known to be stored."""
    up: Updates | None = None
    """None if the stack needs no engine run."""
    early_exit: EarlyExit | None = None
    """Where to remember the result, if the timed early exit is in use and has missed."""
    steps: tuple[Step, ...] = ()
    """The engine's steps behind the plan."""
    refreshed: Mapping[ResourceKey, Mapping[str, Any]] = field(default_factory=dict)
    """The outputs that the refresh found changed. Secrets are not among them."""
    isolated: Isolated | None = None
    asked: tuple[Desired, Restraints] | None = None
    """What `isolated` was worked out from, to begin again with more items held."""
    interrupted: Mapping[str, Item] = field(default_factory=dict)
    """By key, the declared items of which a step has failed. What they finished is published."""

    @classmethod
    def empty(
        cls, stack: Stack, desired: Desired, prepared: Prepared, warnings: Iterable[Problem] = ()
    ) -> Self:
        """Returns the stack with a plan that has no changes yet."""
        backend, state = stack.workspace.backend, prepared.stored
        plan = StackPlan(
            stack.name,
            stack.integration.name,
            stack.account_name,
            identity_changes=prepared.identity_changes,
            problems=(*warnings, *prepared.warnings),
            held=tuple(desired.held),
            code=code_digest(type(stack.integration)),
            url=backend.console_url(stack.name) if state.exists else None,
        )
        return cls(stack, desired, prepared, plan, state)

    @property
    def may_proceed(self) -> bool:
        return not (self.plan.is_stopped or self.plan.refusal)

    @property
    def left_alone(self) -> frozenset[str]:
        """Returns the keys of the items that are held or were not asked for."""
        return self.isolated.keys if self.isolated else frozenset()

    @property
    def is_restrained(self) -> bool:
        return bool(self.left_alone or (self.asked and self.asked[1].faults))

    def with_plan(self, **changes: Any) -> Self:
        return replace(self, plan=replace(self.plan, **changes))

    def with_problems(self, problems: Iterable[Problem]) -> Self:
        return replace(self, plan=self.plan.with_problems(problems))

    def attempt(self, step: Callable[[Self], Self]) -> Self:
        """Returns the step's result or, if it fails, this value with the step's errors."""
        try:
            return step(self)
        except Failure as failure:
            return self.with_problems(failure.problems)
        # Ending the run here would remove the keys under the stacks that are still at work.
        except Exception as error:  # noqa: BLE001
            return self.with_problems([bug(error)])

    def warning_if_failed(self, action: Callable[[], object]) -> Self:
        try:
            action()
        except Failure as failure:
            return self.with_problems(problem.as_warning() for problem in failure.problems)
        return self

    def remembered(self) -> Self:
        """Stores the plan for the timed early exit, if that is in use."""
        if not (early_exit := self.early_exit):
            return self
        ttl = self.stack.context.settings.early_exit_ttl
        return self.warning_if_failed(lambda: early_exit.remember(self.plan, ttl))

    def changes_of(self, steps: Iterable[Step]) -> tuple[ItemPlan, ...]:
        """Returns the changes that these engine steps make, together with the stack's imports."""
        prepared, desired = self.prepared, self.desired
        declared = {key for item in prepared.program.items for key in item.resources()}
        found = [wanted for wanted in desired.imports if wanted.entries]
        others = [wanted for wanted in desired.imports if not wanted.entries]

        def importing(imports: Iterable[Import]) -> list[Step]:
            taken = (prepared.start.cloud[i.resource] for i in imports if i.resource in declared)
            return [Step("import", resource.urn, resource.type) for resource in taken]

        # One that is taken in only to be deleted counts as stored, so that the gate judges it.
        doomed = (wanted for wanted in others if wanted.resource not in declared)
        stored = prepared.stored.with_entries(entry for one in found for entry in one.entries)
        return plan_items(
            # The last step counts, and the gate must see what becomes of a resource that was found.
            [*importing(found), *steps, *importing(others)],
            reduce(with_found, doomed, stored),
            prepared.program.items,
            prepared.forgotten,
            desired.guarded,
            desired.loss_of,
        )


@dataclass(frozen=True)
class PlannedRun:
    stacks: Sequence[Planned]
    rest: Plan
    """The stacks that could not be planned, and all that belongs to no stack."""
    is_blocked: bool = False
    """The saved plan no longer holds, so no stack may be applied."""

    @property
    def plan(self) -> Plan:
        stacks = (*self.rest.stacks, *(planned.plan for planned in self.stacks))
        return replace(self.rest, stacks=tuple(sorted(stacks, key=lambda stack: stack.name)))


Check = Callable[[Planned, Sequence[Planned]], StackPlan]
"""Judges one stack's plan beside all of the run's, and returns it with the verdict added."""
