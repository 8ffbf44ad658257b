"""Gives each problem of a round its stack, and each error the cause that decides who is paged."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from moorings.contract.plan import Plan, StackPlan
from moorings.inventory.checks import doubts_about_everything
from moorings.operations.validation import validate
from moorings.problems import UNNAMED, Origin, Problem, errors_in
from moorings.service.source import Source
from moorings.topology.model import Topology

Cause = Literal["inventory", "repair", "change", "other"]
"""A fault in the files, a failed undoing of drift, another failed change, or anything else."""


@dataclass(frozen=True)
class Finding:
    problem: Problem
    stack: str | None
    cause: Cause | None
    """None for a warning."""

    @property
    def items(self) -> tuple[str, ...]:
        return tuple(name for name in self.problem.items if name != UNNAMED)


class Findings:
    """The problems of one round. One that several of its steps meet counts once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._seen: set[object] = set()
        self.every: list[Finding] = []

    def add_plan(self, plan: Plan) -> list[Finding]:
        """Adds the plan's problems, and returns them."""
        found = [
            Finding(problem, stack.name, self._cause(problem, stack))
            for stack in plan.stacks
            for problem in stack.all_problems
        ]
        self._seen.update(mark for each in found for mark in _marks(each.problem))
        self.every += found
        return [*found, *self.add(plan.problems)]

    def add_topology(self, topology: Topology) -> list[Finding]:
        """Adds the errors that only the look at the links has met, and returns them."""
        stacks = {problem: link.stack for link in topology.peerings for problem in link.problems}
        errors = errors_in(topology.problems)
        return [found for error in errors for found in self.add([error], stacks.get(error))]

    @property
    def file_faults(self) -> list[Problem]:
        return [each.problem for each in self.every if each.cause == "inventory"]

    def add(self, problems: Iterable[Problem], stack: str | None = None) -> list[Finding]:
        """Adds the problems that earlier steps have not met, and returns those."""
        new = [p for p in dict.fromkeys(problems) if self._seen.isdisjoint(_marks(p))]
        self._seen.update(mark for problem in new for mark in _marks(problem))
        found = [Finding(problem, stack, self._cause(problem)) for problem in new]
        self.every += found
        return found

    def _cause(self, problem: Problem, stack: StackPlan | None = None) -> Cause | None:
        if not problem.is_error:
            return None
        if problem.origin and (problem.code, problem.origin) in self._in_the_files:
            return "inventory"
        left = stack.unfinished if stack else ()
        # An error that names no item, such as a lock, stands in the way of all of them.
        stopped = [each.change for each in left if each.item in problem.items or not problem.items]
        if any(change.undoes for change in stopped):
            return "repair"
        return "change" if stopped else "other"

    @cached_property
    def _in_the_files(self) -> Collection[tuple[str, Origin | None]]:
        """Returns the code and place of each error that can be found with no network."""
        inventory, settings = self._source.inventory, self._source.settings
        if inventory is None:
            return ()
        try:
            found = (*validate(inventory, (), settings), *doubts_about_everything(inventory))
        except Exception:  # noqa: BLE001
            return ()  # The round's own errors must still be reported, as `other`.
        return {(problem.code, problem.origin) for problem in errors_in(found)}


def _marks(problem: Problem) -> Iterator[object]:
    """Yields what it is known again by. Each step words the same fault in its own way."""
    yield problem
    if problem.origin or problem.items:
        yield problem.code, problem.severity, problem.origin, problem.items
