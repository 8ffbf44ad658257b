"""Finds the stacks of a run, from the inventory and from state, and reads them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from moorings.context import Context
from moorings.contract.integration import Integration
from moorings.contract.names import check_stack_name, split_stack_name, stack_name
from moorings.contract.owns import is_owned
from moorings.contract.state import StackState
from moorings.engine.automation.backend import (
    Backend,
    account_backend,
    bucket_backend,
    shared_backend,
)
from moorings.engine.automation.locks import locks_on
from moorings.engine.automation.workspace import Run, Workspace
from moorings.engine.owners import (
    EVERY_PART,
    account_kind,
    any_unit_of,
    owner_of,
    state_account,
    token_accounts,
)
from moorings.engine.stacks.index import Entry, read_index
from moorings.engine.stacks.selection import unknown_in_owns
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.engine.token_cloud import TokenIntegration
from moorings.integrations import with_tokens
from moorings.inventory.models import ACCOUNT
from moorings.problems import Failure, Problem
from moorings.settings import Settings
from moorings.support.concurrency import Once, attempt_each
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


class Finder:
    def __init__(self, run: Run, integrations: Sequence[Integration]) -> None:
        self._run = run
        self._context = run.context
        self._integrations = {integration.name: integration for integration in integrations}
        self._shared = shared_backend(run.context)
        self._index: dict[str, Entry] = {} if self._shared else read_index(run.context)
        self._in_bucket = Once(self._list_bucket)

    def names(self) -> set[str]:
        """The selected stacks that are declared, or that may exist."""
        return select(self._context, self._declared() | set(self._possibly_stored()))

    def workspace_of(self, name: str) -> Workspace | None:
        """For a look that needs no state. None if the stack has no backend."""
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
        """The selected stacks that the inventory declares something for, or that exist."""
        declared = self._declared()
        names = declared | set(self._possibly_stored()) if every_account else self.names()
        if among is not None:
            # A stack that is no longer declared is known there only by its account.
            names = {n for n in names if n in among or (n not in declared and _like(n) in among)}
        found = Found(warnings=[*unknown_in_owns(self._context)])
        if not (self._shared or self._context.settings.state_url):
            found.warnings.append(_NO_INDEX)
        for name in () if with_disabled else sorted(names):
            integration = self._integrations[split_stack_name(name)[0]]
            if reason := why_skipped(self._context, integration, name, toggles):
                names.remove(name)
                if name in declared or self._shared:
                    found.skipped[name] = reason
        outcomes = attempt_each(
            lambda name: self.open(name, needed=name in declared), sorted(names)
        )
        for name, stack in outcomes.items():
            if isinstance(stack, Failure):
                found.failed[name] = stack.problems
            elif stack is not None:
                found.stacks[name] = stack
                found.warnings += stack.workspace.warnings()
        return found

    def find_switched_on(self) -> Found:
        """As `find`, for a command that writes."""
        integrations = list(self._integrations.values())
        return self.find(toggles=Toggles.read(self._context.settings, integrations, to_write=True))

    def existing(self, name: str) -> Stack:
        is_ours = split_stack_name(name)[0] in self._integrations
        if is_ours and (stack := self.open(name, needed=False)):
            return stack
        remedy = did_you_mean(name, self._possibly_stored(), 0.5) + "`moorings stacks` lists them."
        raise Failure.of("not_found", f"there is no stack {name}", remedy)

    def open(self, name: str, *, needed: bool) -> Stack | None:
        """None if the stack neither exists nor is needed."""
        integration_name, account_name = split_stack_name(name)
        integration = self._integrations[integration_name]
        account = owner_of(integration, self._context.inventory, account_name)
        if account is None:
            self._rule_out_unreadable_account(account_name, account_kind(integration))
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
        locks = locks_on(workspace)
        state = StackState.read(name, integration.item_type, workspace.export())
        if not (state.exists or needed):
            return None
        return Stack(integration, account_name, account, workspace, state, locks)

    def _declared(self) -> set[str]:
        return declared_stacks(self._context, self._integrations.values())

    def _possibly_stored(self) -> Iterator[str]:
        if self._shared:
            names = Workspace(self._run, self._shared).stack_names()
        else:
            names = [name for name, entry in self._index.items() if not entry.is_empty]
            names += [
                stack_name(integration, document.name)
                for document in self._context.inventory.of_kind(ACCOUNT)
                if document.name and document.node and document.node.get("terraformState")
                for integration in self._integrations
                if integration not in with_tokens()
            ]
            names += self._in_state_accounts()
        return (name for name in names if split_stack_name(name)[0] in self._integrations)

    def _in_state_accounts(self) -> Iterator[str]:
        """A bucket that cannot be listed fails under the name that stands for all of its parts."""
        for integration in self._integrations.values():
            if not isinstance(integration, TokenIntegration):
                continue
            for document in self._context.inventory.of_kind(integration.account_kind):
                name = stack_name(integration.name, any_unit_of(integration, document.name or ""))
                if not (document.name and is_selected(self._context.settings, name)):
                    continue
                try:
                    yield from self._in_bucket(name) if integration.is_divided else [name]
                except Failure:
                    yield name

    def _list_bucket(self, like: str) -> list[str]:
        backend = self._own_backend(like, needed=False)
        names = Workspace(self._run, backend).stack_names() if backend else []
        return [name for name in names if _like(name) == like]

    def _own_backend(self, name: str, *, needed: bool) -> Backend | None:
        integration, owner = split_stack_name(name)
        inventory, entry = self._context.inventory, self._index.get(name)
        account = state_account(self._integrations[integration], inventory, owner, needed=needed)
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
    """The name that stands for this stack and for the other parts of its account."""
    return f"{name.rpartition('.')[0]}.{EVERY_PART}"


def declared_stacks(context: Context, integrations: Iterable[Integration]) -> set[str]:
    return {
        stack_name(integration.name, account)
        for integration in integrations
        for account in integration.accounts(context.inventory)
    }


def select(context: Context, names: set[str]) -> set[str]:
    """The stacks that `--account`, `--exclude-account` and `--shard` leave."""
    wanted, excluded = set(context.settings.account), set(context.settings.exclude_account)
    known = {*context.inventory.account_names(), *(split_stack_name(name)[1] for name in names)}
    known |= token_accounts(context.inventory).keys()
    if unknown := sorted((wanted | excluded) - known):
        remedy = did_you_mean(unknown[0], known) + "Give the `name` of an account file."
        raise Failure.of("usage", f"there is no account {unknown[0]}", remedy)
    if both := sorted(wanted & excluded):
        message = f"account {both[0]} is both chosen and excluded"
        raise Failure.of("usage", message, "Name it in --account or in --exclude-account.")
    if excluded and known <= excluded:
        raise Failure.of("usage", "every account is excluded", "Check --exclude-account.")
    return {name for name in names if is_selected(context.settings, name)}


def is_selected(settings: Settings, name: str) -> bool:
    integration, account = split_stack_name(name)
    # Stacks that share a token stay in one shard, where they take turns.
    lot = account if integration in with_tokens() else name
    return (
        (not settings.only or integration in settings.only)
        and (not settings.account or account in settings.account)
        and account not in settings.exclude_account
        and (settings.shard is None or settings.shard.holds(lot))
    )


def selection_in_words(settings: Settings) -> str:
    """The options that leave stacks out. Empty if there are none."""
    words = [f"--only {name}" for name in sorted(settings.only)]
    words += [f"--account {name}" for name in sorted(settings.account)]
    words += [f"--exclude-account {name}" for name in sorted(settings.exclude_account)]
    return " ".join(words + ([f"--shard {settings.shard}"] if settings.shard else []))


def skipped_in_words(skipped: Mapping[str, str]) -> str:
    """Sentences to add to a remedy, each with a leading space."""
    return "".join(f" {name} was not looked at: {why}." for name, why in sorted(skipped.items()))


def why_skipped(
    context: Context, integration: Integration, stack: str, toggles: Toggles | None = None
) -> str | None:
    """By its account's `disable.integrations` or by a toggle, unless `owns` overrides them."""
    if is_owned(context.settings, stack):
        return None
    is_off = toggles and toggles.why_off(integration)
    return is_off or why_disabled(context, integration, split_stack_name(stack)[1])


def why_disabled(context: Context, integration: Integration, account_name: str) -> str | None:
    """Whatever `owns` says."""
    try:
        account = owner_of(integration, context.inventory, account_name)
    except Failure:
        return None
    if (
        account
        and account.disable
        and account.disable.covers(integration.name, integration.old_name)
    ):
        return f"disabled in {account.at('disable')}"
    return None
