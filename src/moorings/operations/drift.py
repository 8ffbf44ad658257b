"""Compares each stack with its cloud, and on request asks who made the changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from moorings.clients.cloudtrail import CloudTrail
from moorings.contract.catalog import Integrations
from moorings.contract.findings import Trail, Unseen
from moorings.contract.integration import Drift
from moorings.contract.state import StackState
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.live_read import read_live
from moorings.engine.stacks.finder import Finder
from moorings.engine.stacks.selection import select, why_skipped
from moorings.engine.stacks.stack import Stack
from moorings.operations.drift_authors import Authors, LastWrite
from moorings.problems import Problem
from moorings.support.concurrency import attempt_each


@dataclass(frozen=True)
class StackDrift:
    name: str
    drift: list[Drift]
    unseen: list[Unseen]
    last_writes: Mapping[tuple[Trail, ...], LastWrite] = field(default_factory=dict)
    """By the trails of a finding."""
    audit_log: str = ""
    """Where to look for the authors, if they were asked for and CloudTrail does not have them."""

    @property
    def unread(self) -> list[Unseen]:
        return [one for one in self.unseen if one.problems]

    @property
    def problems(self) -> list[Problem]:
        of_lookups = (p for last in self.last_writes.values() for p in last.problems)
        return [*(p for one in self.unseen for p in one.problems), *of_lookups]


def find_drift(
    run: Run, integrations: Integrations, *, with_authors: bool = False
) -> tuple[list[StackDrift], list[Problem]]:
    """Returns the drift by stack. It reads all stacks, or their links would look unmanaged."""
    found = Finder(run, integrations).find(with_disabled=True, every_account=True)
    chosen = select(run.context, integrations, {*found.stacks, *found.failed})
    problems = [
        problem if name in chosen else problem.as_warning()
        for name, failed in found.failed.items()
        for problem in failed
    ]
    states = [stack.state for stack in found.stacks.values()]
    stacks = {
        name: stack
        for name, stack in found.stacks.items()
        if name in chosen
        and stack.state.exists
        and not why_skipped(run.context, stack.integration, stack.name)
    }
    history = CloudTrail(run.context.aws)

    def look_at(name: str) -> StackDrift:
        compared = _compared(stacks[name], states)
        return _with_authors(compared, stacks[name], history) if with_authors else compared

    outcomes = attempt_each(look_at, stacks)
    for name, failure in outcomes.failed.items():
        problems += failure.while_(f"stack {name}").problems
    for name, done in outcomes.done.items():
        problems += (replace(p, message=f"stack {name}: {p.message}") for p in done.problems)
    return [*outcomes.done.values()], problems


def _compared(stack: Stack, states: Sequence[StackState]) -> StackDrift:
    integration = stack.integration
    reading = read_live(stack) if integration.drift_needs_reading else None
    found = integration.drift(stack.context, stack.state, states, reading)
    unseen = [one for one in found if isinstance(one, Unseen)]
    if integration.unseen_by_drift:
        unseen.append(Unseen(integration.unseen_by_drift))
    return StackDrift(stack.name, [one for one in found if isinstance(one, Drift)], unseen)


def _with_authors(compared: StackDrift, stack: Stack, history: CloudTrail) -> StackDrift:
    asked = (drift.trails for drift in compared.drift if drift.trails)
    last_writes = attempt_each(Authors(history, stack).last_write, asked).all_done()
    audit_log = stack.integration.audit_log if compared.drift else ""
    return replace(compared, last_writes=last_writes, audit_log=audit_log)
