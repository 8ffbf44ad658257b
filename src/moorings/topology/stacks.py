"""Reads the state of every peering stack. The links of an unread one would look unmanaged."""

from dataclasses import dataclass, field

from moorings.contract.names import unit_in
from moorings.contract.state import StackState
from moorings.engine.automation.workspace import Run
from moorings.engine.stacks.finder import Finder
from moorings.integrations import registry
from moorings.problems import Failure, Problem
from moorings.vpcs.names import NAME


@dataclass(frozen=True)
class StackStates:
    """The state of each infra account's stack, or why it cannot be read."""

    states: dict[str, StackState] = field(default_factory=dict)
    unreadable: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    backend_problems: tuple[Problem, ...] = ()
    """Why the stacks could not be listed."""

    def doubts_about(self, account: str) -> tuple[Problem, ...]:
        return self.backend_problems or self.unreadable.get(account, ())

    @property
    def doubts(self) -> tuple[Problem, ...]:
        return sum(self.unreadable.values(), self.backend_problems)


def read_stack_states(run: Run) -> StackStates:
    try:
        found = Finder(run, registry.selected([NAME])).find(with_disabled=True, every_account=True)
    except Failure as failure:
        return StackStates(backend_problems=failure.problems)
    return StackStates(
        {unit_in(name): stack.state for name, stack in found.stacks.items()},
        {
            unit_in(name): Failure(*problems).while_(f"stack {name}").problems
            for name, problems in found.failed.items()
        },
    )
