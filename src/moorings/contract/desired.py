"""What an integration wants a stack to hold, and what the gate must know about that."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from moorings.contract.credentials import OldCredential, Rotation
from moorings.contract.item import Item
from moorings.contract.keys import Address, ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.contract.traces import Recoverable
from moorings.problems import Problem, errors_in, stack_wide

# Standing consent does not cover a deletion that exceeds both.
MASS_DELETION_ITEMS = 10
MASS_DELETION_PERCENT = 30


class Guard(NamedTuple):
    """Makes a deletion need consent for this run, or the approval `address`."""

    address: Address
    reason: str


@dataclass(frozen=True)
class Proposal:
    """A create or an update that the engine plans. Secret values are hidden."""

    op: Literal["create", "update"]
    key: ResourceKey
    fields: tuple[str, ...]
    live: Mapping[str, Any]
    """The resource's outputs, as the refresh found them. Empty for a create."""
    wanted: Mapping[str, Any]
    """The inputs that the provider will get."""
    stored: Resource | None
    """As the last apply left it. With a create, this means that the resource has vanished."""


class Loss(NamedTuple):
    """Data that a create or an update destroys. It needs consent, as a deletion does."""

    caution: str
    addresses: tuple[Address, ...]
    """The approvals that cover it: its own first, then wider ones."""
    guard: str = ""
    """Set if it takes something other than data: why standing consent does not cover that."""


class Import(NamedTuple):
    """A resource that exists, and enters the state below an item's component of this type."""

    item: str
    component: str
    resource: ResourceKey
    id: str
    known: Mapping[str, Any] = {}
    """For an item with scopes: what the provider needs, beside the id, to read the resource."""
    entries: tuple[dict[str, Any], ...] = ()
    """Whole entries for the state, if the integration makes them. The item may be a removed one."""


class Clearing(NamedTuple):
    """An update that the provider cannot make. It is made before the engine stores any record."""

    item: str
    resource: ResourceKey
    live: Mapping[str, Any]
    """The values that it removes."""
    carry_out: Callable[[], object]
    """Can be repeated. Its Failure names the item."""
    wanted: Mapping[str, Any] = {}
    """The values that it puts in their place, if any."""


class Groundwork(NamedTuple):
    """A change in the cloud that no provider makes. An apply does it just before the update."""

    item: str
    do: Callable[[], Sequence[Import]]
    """Returns the resources that it has brought back, in place of planned creates."""


@dataclass
class Desired:
    """What one stack should hold.

    An error that names items holds those back, if `is_worked_out`. Any other stops the stack.
    """

    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_worked_out: bool = False
    """Each item that no error names is in `items`, complete."""
    waiting: dict[str, str] = field(default_factory=dict)
    """By name, items that need a faulty one of which too little is known for `Item.depends_on`."""
    mentioned: dict[str, set[str]] = field(default_factory=dict)
    """By name, the words in each declaration that is too faulty to give an item."""
    usable: set[str] = field(default_factory=set)
    """Keys of items that are made so far that others can use them, even while they are held."""
    settled: set[str] | None = None
    """Keys of the items that the live cloud matches. None if the integration cannot look."""
    frozen: set[str] = field(default_factory=set)
    """Keys of recorded items that the engine must not touch, whatever the cloud shows."""
    skipped: set[str] = field(default_factory=set)
    """Keys of items that were not looked up. They are incomplete, and have to be left alone."""
    released: set[str] = field(default_factory=set)
    """Keys of recorded items that another system now owns, with their outputs."""
    spared_secrets: set[tuple[str, str, str]] = field(default_factory=set)
    """Cluster, namespace and name of Secrets that are neither written nor pruned."""
    superseded: set[ResourceKey] = field(default_factory=set)
    """Declared resources that leave the state undeleted, so that the engine makes new ones."""
    imports: list[Import] = field(default_factory=list)
    clearings: list[Clearing] = field(default_factory=list)
    groundwork: list[Groundwork] = field(default_factory=list)
    amended: dict[ResourceKey, dict[str, Any]] = field(default_factory=dict)
    """New values for arguments that only the state has, such as the name of a final snapshot."""
    recoverable: tuple[Recoverable, ...] | None = None
    """For the ledger. None leaves those that it has."""
    deleted_first: set[ResourceKey] = field(default_factory=set)
    """Undeclared resources that are in the way of new ones. The engine would delete them last."""
    guarded: dict[ResourceKey, Guard] = field(default_factory=dict)
    loss_of: Callable[[Proposal], Loss | None] = lambda proposal: None
    held: list[Problem] = field(default_factory=list)
    """Errors about items that were held back. They fail the run, and the rest is applied."""
    rotations: list[Rotation] = field(default_factory=list)
    old_credentials: Callable[[StackState, Collection[str]], list[OldCredential]] = lambda *_: []
    """Asks the cloud for those of these item keys that are meant to end and still work."""

    @property
    def is_stopped(self) -> bool:
        return bool((stack_wide if self.is_worked_out else errors_in)(self.problems))


Skippable = Callable[[Desired], Collection[str]]
"""Takes a stack's items as the files give them, and returns the keys that need no lookup."""


@dataclass
class Desires:
    stacks: dict[str, Desired]
    """By unit: the account's name, and a part if the account has several stacks."""
    problems: list[Problem] = field(default_factory=list)
    """Those that belong to no stack."""
