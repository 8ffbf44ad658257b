"""What an integration gives the engine. Only the abstract methods are compulsory."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any, ClassVar, Literal, NamedTuple

from moorings.context import Context
from moorings.contract.aws import AWS
from moorings.contract.cloud import Cloud
from moorings.contract.desired import Desires, Skippable
from moorings.contract.findings import Reading, Trail, Unseen
from moorings.contract.item import Item
from moorings.contract.keys import Scope
from moorings.contract.names import EVERY_PART, account_in
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.contract.traces import Attempt, Found, ImportId, Leftover
from moorings.inventory import Inventory
from moorings.problems import Failure, Problem

Fate = str | Found | ImportId | Leftover | None
Locate = Callable[[Resource, Scope | None], Fate]
"""Returns the id of a resource whose create was cut short, or None if it was never made.

What cannot be looked up fails with `not_supported`, and `repair` shows the remedy.
"""


@dataclass(frozen=True)
class Drift:
    """Something in the cloud that is not as the last apply left it, or that no stack holds."""

    kind: Literal["changed", "missing", "unmanaged", "blackhole"]
    noun: str
    subject: str
    item: str | None = None
    field: str = ""
    expected: str | None = None
    actual: str | None = None
    trails: tuple[Trail, ...] = dataclass_field(default=(), compare=False)
    """Where `--who` looks. A link has one at each side."""


@dataclass(frozen=True)
class Move:
    """An item that one account's stack holds, and that the inventory now gives to another's."""

    key: str
    names: frozenset[str]
    """Any of these selects it."""
    source: str
    target: str


class Claim(NamedTuple):
    """An output that an account declares. A run that leaves that account out must not delete it."""

    account: str
    path: str
    secret: tuple[str, str, str] | None = None
    is_for_vault_alone: bool = False
    """If so, `secret` only names the path, and a Secret in that place is not wanted."""


class Integration(ABC):
    """Turns inventory files into items. It has one stack for each unit.

    A unit is an account's name, or `<account>.<part>` if the integration `is_divided`.
    """

    name: ClassVar[str]
    old_name: ClassVar[str]
    """As `disable.integrations` and the toggles spell it."""
    code: ClassVar[tuple[str, ...]]
    """The packages and modules that shape its resources. Editing one invalidates saved plans."""
    cloud: ClassVar[Cloud] = AWS
    is_divided: ClassVar[bool] = False
    """An account has several stacks. The name of a part has no dot."""
    unseen_by_drift: ClassVar[str] = ""
    """In words, what `drift` does not compare."""
    drift_needs_reading: ClassVar[bool] = False
    """`drift` gets the stack's resources as the provider reads them, which costs an engine run."""
    audit_log: ClassVar[str] = ""
    """In words, where to see who changed something, for a cloud that has no CloudTrail."""
    remembers_attempts: ClassVar[bool] = False
    """Failed creates go into the ledger, and `desire` looks for what they have left."""

    @property
    @abstractmethod
    def item_type(self) -> type[Item]: ...

    @abstractmethod
    def accounts(self, inventory: Inventory) -> set[str]:
        """Returns the units for which the inventory declares something."""

    @abstractmethod
    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        """Looks at the cloud, and returns what each unit should hold. An unread state is None."""

    def desire_in_part(
        self, context: Context, states: Mapping[str, StackState], skippable: Mapping[str, Skippable]
    ) -> Desires:
        """Does what `desire` does for a request's run, and may leave out the lookups it can spare.

        Each item that it skips goes into `Desired.skipped`.
        """
        return self.desire(context, states)

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        """Returns all faults that can be found offline."""
        return ()

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        """Returns the files that declare something for this unit, or None if that is unknown.

        With what they refer to, the account's file and the settings, they are the stack's inputs.
        """
        return None

    def declarations(self, inventory: Inventory, account: str) -> Mapping[str, object]:
        """Returns what the files say of each of the unit's items, by its name or an alias.

        It works offline. Two values are equal unless an edit has changed what they ask for.
        """
        return {}

    def claims(self, inventory: Inventory) -> Iterable[Claim]:
        """Returns the outputs that the files declare, for all accounts."""
        return ()

    def census(self, inventory: Inventory) -> Mapping[tuple[str, str, str], int]:
        """Counts the declared resources by cloud, account and kind, for the inventory gauge."""
        return {}

    def moves(self, inventory: Inventory, state: StackState, account: str) -> list[Move]:
        """Returns the items of this account's stack that now belong to another."""
        return []

    def will_pass(self, fault: Problem) -> bool:
        """Returns whether a step failed only because the cloud had not caught up with the last."""
        return False

    def is_taken_over(
        self, context: Context, state: StackState, resource: Resource, scope: Scope
    ) -> bool:
        """Returns True if a resource that is no longer declared now serves someone else."""
        return False

    def current_scopes(self, context: Context, state: StackState, account: str) -> list[Scope]:
        """Returns the stack's recorded scopes for which the inventory now names an identity."""
        return []

    def is_present(self, context: Context, scope: Scope) -> bool:
        """Returns whether the scope still exists."""
        return True

    @contextlib.contextmanager
    def locating(self, context: Context, state: StackState) -> Iterator[Locate]:
        """Yields the means to look up creates that were cut short, which may share listings."""

        def locate(resource: Resource, scope: Scope | None) -> None:
            message = f"{self.name} cannot tell whether {resource.name} was made"
            raise Failure.of("not_supported", message, "Check the cloud for a leftover.")

        yield locate

    def remove_duplicates(
        self, context: Context, state: StackState, attempts: Sequence[Attempt]
    ) -> Sequence[Problem]:
        """Removes what these creates made beyond one usable resource, with a warning for each."""
        return ()

    def entries_for_found(
        self, state: StackState, entry: dict[str, Any], found_id: str
    ) -> Sequence[dict[str, Any]]:
        """Returns what the state gets for the pending `entry`, which `locating` has found."""
        return [entry | {"id": found_id, "outputs": entry.get("inputs") or {}}]

    def drift(
        self,
        context: Context,
        state: StackState,
        others: Sequence[StackState],
        reading: Reading | None = None,
    ) -> Sequence[Drift | Unseen]:
        """Returns how the cloud differs from `state`. What `others` hold is not unmanaged."""
        message = f"{self.name} cannot look for drift"
        raise Failure.of("not_supported", message, "Run `moorings preview --full`.")

    def account_of(self, stack: str) -> str:
        return account_in(stack, is_divided=self.is_divided)

    def any_unit_of(self, account: str) -> str:
        """Returns the unit that stands for all of the account's stacks."""
        return f"{account}.{EVERY_PART}" if self.is_divided else account
