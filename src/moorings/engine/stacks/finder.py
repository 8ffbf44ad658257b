"""Finds the stacks of a run, from the inventory and from state, and reads them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from moorings.contract.catalog import Integrations
from moorings.contract.names import EVERY_PART, check_stack_name, integration_in, stack_name
from moorings.contract.state import StackState
from moorings.engine.automation.backend import (
    Backend,
    account_backend,
    bucket_backend,
    shared_backend,
)
from moorings.engine.automation.locks import locks_on
from moorings.engine.automation.workspace import Run, Workspace
from moorings.engine.stacks.index import Entry, read_index
from moorings.engine.stacks.selection import (
    declared_stacks,
    is_selected,
    select,
    unknown_in_owns,
    why_skipped,
)
from moorings.engine.stacks.stack import Stack, hidden_stack
from moorings.engine.stacks.toggles import Toggles
from moorings.problems import Failure, Problem
from moorings.support.concurrency import Once, Outcomes, attempt_each
from moorings.support.words import did_you_mean

_NO_INDEX = Problem(
    "no_index",
    "no index of stacks is kept, so one whose account's file is removed would go unnoticed",
    "Set `state_url`.",
    severity="warning",
)


@dataclass
class Found:
    stacks: dict[str, Stack] = field(default_factory=dict)
    failed: dict[str, tuple[Problem, ...]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self.failed.values() for problem in problems]

    def add(self, opened: Outcomes[str, Stack | None]) -> None:
        self.failed |= {name: failure.problems for name, failure in opened.failed.items()}
        for stack in filter(None, opened.done.values()):
            self.stacks[stack.name] = stack
            self.warnings += stack.workspace.warnings()
            is_reader = stack.context.settings.is_read_only
            if is_reader and stack.workspace.backend.org and not stack.state.exists:
                message = f"stack {stack.name} is planned as new, but may be hidden from this token"
                self.warnings.append(hidden_stack(message).as_warning())


class Finder:
    def __init__(self, run: Run, integrations: Integrations) -> None:
        self._run = run
        self._context = run.context
        self._integrations = integrations
        self._chosen = {integration.name: integration for integration in integrations}
        self._shared = shared_backend(run.context)
        self._index: dict[str, Entry] = {} if self._shared else read_index(run.context)
        self._in_bucket = Once(self._list_bucket)
        self._in_cloud: Once[Backend, list[dict[str, Any]]] = Once(
            lambda backend: Workspace(run, backend).list_stacks()
        )

    def names(self, also: Collection[str] = ()) -> set[str]:
        """Returns the selected stacks that are declared, that may exist, or that `also` names."""
        names = {*self._declared(), *self._possibly_stored(), *also}
        return select(self._context, self._integrations, names)

    def workspace_of(self, name: str) -> Workspace | None:
        """Returns a workspace without reading the state, or None if there is no backend."""
        backend = self._shared or self._own_backend(name, needed=False)
        return Workspace(self._run, backend, name) if backend else None

    def find(
        self,
        *,
        with_disabled: bool = False,
        every_account: bool = False,
        among: Collection[str] | None = None,
        toggles: Toggles | None = None,
    ) -> Found:
        """Reads the selected stacks that the inventory declares something for, or that exist."""
        declared = self._declared()
        names = declared | set(self._possibly_stored()) if every_account else self.names()
        if among is not None:
            # A stack that is no longer declared is known there only by its account.
            names = {n for n in names if n in among or (n not in declared and _like(n) in among)}
        found = Found(warnings=[*unknown_in_owns(self._context, self._integrations)])
        if not (self._shared or self._context.settings.state_url):
            found.warnings.append(_NO_INDEX)
        for name in () if with_disabled else sorted(names):
            integration = self._chosen[integration_in(name)]
            if reason := why_skipped(self._context, integration, name, toggles):
                names.remove(name)
                if name in declared or self._shared:
                    found.skipped[name] = reason
        found.add(attempt_each(lambda n: self.open(n, needed=n in declared), sorted(names)))
        return found

    def of_account(self, account: str, *, but: Collection[str]) -> Found:
        """Reads an account's other stacks, whatever the options select."""
        declared, found = self._declared(), Found()
        names = {*declared, *self._possibly_stored()}.difference(but)
        own = sorted(name for name in names if self._integrations.split(name)[1] == account)
        found.add(attempt_each(lambda name: self.open(name, needed=name in declared), own))
        return found

    def find_switched_on(self) -> Found:
        """Reads the stacks for a command that writes, and so must obey the toggles."""
        toggles = Toggles.read(self._context.settings, self._integrations, to_write=True)
        return self.find(toggles=toggles)

    def existing(self, name: str, *, or_locked: bool = False) -> Stack:
        """With `or_locked`, also a stack whose first run died between the lock and the state."""
        if integration_in(name) in self._chosen:
            workspace = self.workspace_of(name) if or_locked else None
            if stack := self.open(name, needed=bool(workspace and locks_on(workspace))):
                return stack
        remedy = did_you_mean(name, self._possibly_stored(), 0.5) + "`moorings stacks` lists them."
        raise Failure.of("not_found", f"there is no stack {name}", remedy)

    def open(self, name: str, *, needed: bool) -> Stack | None:
        """Reads a stack. It returns None if the stack neither exists nor is needed."""
        integration = self._chosen[integration_in(name)]
        account_name = integration.account_of(name)
        account = integration.cloud.owner(self._context.inventory, account_name)
        if account is None:
            self._rule_out_unreadable_account(account_name, integration.cloud.account_kind)
        backend = self._shared or self._own_backend(name, needed=needed)
        if name == _like(name) and not (self._shared or needed):
            self._in_bucket(name)
            return None
        if backend is None:
            return None
        if needed:
            check_stack_name(name)
        workspace = Workspace(self._run, backend, name)
        # Locks first: an apply that ends in between is then not mistaken for a crash.
        locks = locks_on(workspace, self._in_cloud(backend) if backend.org else None)
        state = StackState.read(name, integration.item_type, workspace.export())
        if not (state.exists or needed):
            return None
        return Stack(integration, account_name, account, workspace, state, locks)

    def _declared(self) -> set[str]:
        return declared_stacks(self._context, self._integrations)

    def _possibly_stored(self) -> Iterator[str]:
        if self._shared and self._shared.org:
            names = sorted(stack["name"] for stack in self._in_cloud(self._shared))
        elif self._shared:
            names = Workspace(self._run, self._shared).stack_names()
        else:
            names = [name for name, entry in self._index.items() if not entry.is_empty]
            names += self._in_state_accounts()
        return (name for name in names if integration_in(name) in self._chosen)

    def _in_state_accounts(self) -> Iterator[str]:
        """Yields the stacks that state buckets may hold, or `<account>.*` if listing fails."""
        for integration in self._integrations:
            for account in integration.cloud.accounts_with_state(self._context.inventory):
                name = stack_name(integration.name, integration.any_unit_of(account))
                if not integration.is_divided:
                    yield name
                elif is_selected(self._context.settings, self._integrations, name):
                    try:
                        yield from self._in_bucket(name)
                    except Failure:
                        yield name

    def _list_bucket(self, like: str) -> list[str]:
        backend = self._own_backend(like, needed=False)
        names = Workspace(self._run, backend).stack_names() if backend else []
        return [name for name in names if _like(name) == like]

    def _own_backend(self, name: str, *, needed: bool) -> Backend | None:
        integration, entry = self._chosen[integration_in(name)], self._index.get(name)
        owner, needed_by = integration.account_of(name), integration.name if needed else None
        account = integration.cloud.state_account(self._context.inventory, owner, needed_by)
        backend = account_backend(self._context, account) if account else None
        if entry and not entry.is_empty:
            if backend is None:
                return bucket_backend(self._context, entry.login, entry.bucket, entry.region)
            if not backend.url.startswith(f"s3://{entry.bucket}/") and backend.is_untouched():
                raise Failure.of(
                    "state_moved",
                    f"stack {name} is in bucket {entry.bucket}, not in {backend.label}",
                    "Copy the moorings/ prefix to the new bucket, or name the old bucket again.",
                    account.at("terraformState") if account else None,
                )
        if backend is None and needed:
            raise Failure.of(
                "no_backend",
                f"account {account.name if account else owner} names no state bucket",
                "Give it a `terraformState` with a `bucket`, or choose another backend.",
                account.at() if account else None,
            )
        return backend

    def _rule_out_unreadable_account(self, name: str, kind: str) -> None:
        for document in self._context.inventory.of_kind(kind):
            if document.name is None:
                message = f"account {name} may be in data{document.identity}, which cannot be read"
                raise Failure(
                    Problem("unreadable_file", message, "Mend that file."), *document.problems
                )


def _like(name: str) -> str:
    """Returns the name that stands for this stack and for the other parts of its account."""
    return f"{name.rpartition('.')[0]}.{EVERY_PART}"
