"""Finds the stacks that have a history, including those that hold nothing any more."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from moorings.contract.catalog import Integrations
from moorings.contract.names import integration_in
from moorings.engine.automation.backend import bucket_backend, shared_backend
from moorings.engine.automation.checkpoints import Files
from moorings.engine.automation.update_log import MISSING, UpdateLog
from moorings.engine.automation.workspace import Run, Workspace
from moorings.engine.stacks.finder import Finder
from moorings.engine.stacks.index import read_index
from moorings.problems import Problem
from moorings.support.concurrency import attempt_each

T = TypeVar("T")

_NO_INDEX = Problem(
    "no_index",
    "no index of stacks is kept, so the history of an account whose file is gone is not found",
    "Set `state_url`.",
    severity="warning",
)


@dataclass
class Readings(Generic[T]):
    by_stack: dict[str, T] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_logs(run: Run, integrations: Integrations, read: Callable[[UpdateLog], T]) -> Readings[T]:
    """Returns what `read` makes of each selected stack's log. A failure stops no other stack."""
    context, finder, shared = run.context, Finder(run, integrations), shared_backend(run.context)
    chosen = {integration.name for integration in integrations}
    index = {} if shared else read_index(context)
    emptied = {name: entry for name, entry in index.items() if entry.is_empty}
    removed = Files(shared.store).removed_stacks() if shared and shared.store else []
    names = finder.names(also={n for n in (*emptied, *removed) if integration_in(n) in chosen})
    found: Readings[T] = Readings()

    def log_of(name: str) -> UpdateLog | None:
        workspace, entry = finder.workspace_of(name), emptied.get(name)
        if entry and not (workspace and name in workspace.stack_names()):
            backend = bucket_backend(context, entry.login, entry.bucket, entry.region)
            workspace = Workspace(run, backend, name)
        return UpdateLog(workspace) if workspace else None

    def read_one(name: str) -> None:
        if log := log_of(name):
            if name in removed or (not shared and log.was_removed()):
                found.problems.append(_removed(name))
            found.by_stack[name] = read(log)

    for name, failure in attempt_each(read_one, sorted(names)).failed.items():
        problems = failure.while_(f"stack {name}").problems
        # The keys of a retired account stop working one day, which must not fail every run.
        is_retired = name in emptied and not context.inventory.account(index[name].login.account)
        found.problems += (p.as_warning() if is_retired else p for p in problems)
    if not (shared or context.settings.state_url):
        found.problems.append(_NO_INDEX)
    found.by_stack = dict(sorted(found.by_stack.items()))
    return found


def _removed(stack: str) -> Problem:
    message = f"stack {stack} was removed or renamed, and its history went with it"
    remedy = "Its old states may still be in the backend's .pulumi/backups folder."
    return Problem(MISSING, message, remedy, severity="warning")
