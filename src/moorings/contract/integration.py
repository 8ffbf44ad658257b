"""What an integration gives the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import BaseModel, ConfigDict

from moorings.inventory.identity import Identity
from moorings.problems import Origin, Problem

if TYPE_CHECKING:
    import pulumi

    from moorings.context import Context
    from moorings.contract.credentials import OldCredential, Rotation
    from moorings.contract.plan import StackPlan
    from moorings.contract.resource import Resource
    from moorings.contract.state import StackState
    from moorings.engine.neighbours import Neighbours
    from moorings.engine.planning.prepare import Prepared
    from moorings.inventory import Inventory
    from moorings.inventory.models import DeletionApproval, Disabled
    from moorings.publish.target import SecretTarget


class ResourceKey(NamedTuple):
    """A cloud resource within a stack: its Pulumi type token and its name."""

    type: str
    name: str


class Address(NamedTuple):
    """How `deletionApprovals` names a resource: by its old Terraform type and name."""

    type: str
    name: str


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


class Import(NamedTuple):
    """A resource that exists, and enters the state below an item's component of this type."""

    item: str
    component: str
    resource: ResourceKey
    id: str
    known: Mapping[str, Any] = {}
    """For an item with scopes: what the provider needs, beside the id, to read the resource."""


class Owner(Protocol):
    """An account's file, of any cloud, as far as it rules over that account's stacks."""

    @property
    def enable_deletion(self) -> bool: ...

    @property
    def deletion_approvals(self) -> Sequence[DeletionApproval]: ...

    @property
    def disable(self) -> Disabled | None: ...

    def at(self, key: str = "") -> Origin: ...


@dataclass(frozen=True)
class Scope:
    """A place that an item has resources in, such as a VPC, and who acts there."""

    id: str
    identity: Identity
    region: str
    cluster: str | None = None


class Item(BaseModel):
    """One declared thing, such as a connection, with all that is needed to build it.

    Each is stored whole in its stack's state, so that it can be shown, gated and deleted after it
    has left the inventory. Its fields are therefore a stored format, and may hold no secret.
    """

    model_config = ConfigDict(frozen=True)

    FORMAT_VERSION: ClassVar[int]
    NOUNS: ClassVar[Mapping[str, str]]
    """What people call each resource type."""
    IMPLIED: ClassVar[frozenset[str]] = frozenset()
    """Types that go without saying when a whole item comes or goes."""
    PACKAGE: ClassVar[str] = "aws"
    """The Pulumi package of its resources."""
    NEVER_MADE: ClassVar[frozenset[str]] = frozenset()
    """Types that are only imported. A plan that would make one fails."""
    UNREVIEWED: ClassVar[frozenset[str]] = frozenset({"file"})
    """Fields that shape no resource, and so may differ from a saved plan."""

    name: str
    file: str

    @classmethod
    def declare_provider(cls) -> pulumi.ProviderResource | None:
        """For items without scopes: the stack's one provider, named `PACKAGE`, with no inputs."""
        return None

    @property
    @abstractmethod
    def key(self) -> str:
        """Unique in the stack, and the same after a rename."""

    @property
    def needs(self) -> Sequence[str]:
        """The keys of the items that the engine must see whenever it sees this one."""
        return ()

    @property
    @abstractmethod
    def summary(self) -> str: ...

    @property
    @abstractmethod
    def output_path(self) -> str:
        """Where its outputs go, below the Vault output path."""

    @property
    def aliases(self) -> tuple[str, ...]:
        """Other names under which people look for it in the history."""
        return ()

    @abstractmethod
    def scopes(self) -> Sequence[Scope]: ...

    @abstractmethod
    def reached_as(self, identity_for: Callable[[Scope], Identity]) -> Self:
        """The same item, with other identities acting in its scopes."""

    @abstractmethod
    def resources(self) -> Mapping[ResourceKey, Scope | None]:
        """The cloud resources that `declare` makes."""

    @abstractmethod
    def scope_of(self, resource: Resource) -> Scope | None:
        """For a resource in state, which an earlier form of this item may have declared."""

    def fallback_scope(self, resource: Resource) -> Scope | None:
        """Where else `resource` can be deleted from, when its own scope is gone."""
        return None

    @abstractmethod
    def addresses(self, resource: Resource) -> Sequence[Address]:
        """The approvals that cover deleting `resource`: its own first, then wider ones."""

    def protection(self, resource: Resource) -> str:
        """Why no consent can destroy `resource`, and what to do first. Empty if consent can."""
        return ""

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        """What a reviewer must know about this change to a resource in state, in words."""
        return ""

    def remains(self, resource: Resource, *, is_item_gone: bool) -> str:
        """If deleting `resource` only forgets it: what stays in the cloud, in words."""
        return ""

    def supersedes(self, resource: Resource) -> bool:
        """Whether `resource` is in `Desired.superseded`, and so was not lost."""
        return False

    @abstractmethod
    def outputs(self, ids: Mapping[ResourceKey, str]) -> Mapping[str, str | None]:
        """None for a value that is not known until a resource missing from `ids` is made."""

    def published(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        """As `outputs`, for an item that needs more of its resources in state than their ids."""
        return self.outputs({key: resource.id for key, resource in resources.items()})

    @property
    def publishes(self) -> bool:
        """False for an item that only serves others. It has no outputs and no output path."""
        return True

    @property
    def is_shared_part(self) -> bool:
        """True for an item that nobody declared by itself, and that comes and goes with others."""
        return False

    @property
    def secret(self) -> SecretTarget | None:
        """The Kubernetes Secret that gets its outputs."""
        return None

    @abstractmethod
    def declare(
        self, parent: pulumi.Resource, provider_for: Callable[[Identity], pulumi.ProviderResource]
    ) -> Mapping[str, pulumi.Input[str]]:
        """Runs inside the Pulumi program, and returns the outputs.

        The names of its components must start with `key`, by which a run targets them.
        """

    def declare_among(
        self,
        neighbours: Neighbours,
        parent: pulumi.Resource,
        provider_for: Callable[[Identity], pulumi.ProviderResource],
    ) -> Mapping[str, pulumi.Input[str]]:
        """As `declare`, for an item that refers to the resources of others."""
        return self.declare(parent, provider_for)


class ItemAmongOthers(Item):
    """An item that implements `declare_among`. Declared alone, it has no neighbours."""

    def declare(
        self, parent: pulumi.Resource, provider_for: Callable[[Identity], pulumi.ProviderResource]
    ) -> Mapping[str, pulumi.Input[str]]:
        from moorings.engine.neighbours import Neighbours

        return self.declare_among(Neighbours(), parent, provider_for)


@dataclass
class Desired:
    """What one stack should hold. With an error among its problems, it is not run at all."""

    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    settled: set[str] | None = None
    """Keys of the items that the live cloud matches. None if the integration cannot look."""
    frozen: set[str] = field(default_factory=set)
    """Keys of recorded items that the engine must not touch, whatever the cloud shows."""
    released: set[str] = field(default_factory=set)
    """Keys of recorded items that another system now owns, with their outputs."""
    spared_secrets: set[tuple[str, str, str]] = field(default_factory=set)
    """Cluster, namespace and name of Secrets that are neither written nor pruned."""
    superseded: set[ResourceKey] = field(default_factory=set)
    """Declared resources that leave the state undeleted, so that the engine makes new ones."""
    imports: list[Import] = field(default_factory=list)
    deleted_first: set[ResourceKey] = field(default_factory=set)
    """Undeclared resources that are in the way of new ones. The engine would delete them last."""
    guarded: dict[ResourceKey, Guard] = field(default_factory=dict)
    loss_of: Callable[[Proposal], Loss | None] = lambda proposal: None
    held: list[Problem] = field(default_factory=list)
    """Errors about items that were held back. They fail the run, and the rest is applied."""
    rotations: list[Rotation] = field(default_factory=list)
    old_credentials: Callable[[StackState], list[OldCredential]] = lambda state: []
    """Asks the cloud for those that are meant to end and still work."""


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


@dataclass
class Desires:
    stacks: dict[str, Desired]
    """By unit: the account's name, and a part if the account has several stacks."""
    problems: list[Problem] = field(default_factory=list)
    """Those that belong to no stack."""


class Foreseeing(ABC):
    """A base for an `Integration` that can tell what its changes do to traffic."""

    @abstractmethod
    def with_consequences(self, context: Context, plan: StackPlan, prepared: Prepared) -> StackPlan:
        """Called only for a plan that has changes."""


class Integration(Protocol):
    name: str
    old_name: str
    """As `disable.integrations` spells it."""

    @property
    def item_type(self) -> type[Item]: ...

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        """All faults that can be found offline."""

    def accounts(self, inventory: Inventory) -> set[str]:
        """The units for whose stacks the inventory declares something."""

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        """The files that declare something for this account's stack. None: it cannot be told.

        With what they refer to, the account's file and the settings, they are the stack's inputs.
        """

    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        """Observe the cloud and work out each account's stack. None: its state was not read."""

    def is_taken_over(
        self, context: Context, state: StackState, resource: Resource, scope: Scope
    ) -> bool:
        """Whether a resource that is no longer declared now serves someone else, and must stay."""

    def current_scopes(self, context: Context, state: StackState, account: str) -> list[Scope]:
        """The stack's recorded scopes for which the inventory now names an identity."""

    def is_present(self, context: Context, scope: Scope) -> bool:
        """Whether the scope still exists."""

    def locate(self, context: Context, resource: Resource, scope: Scope) -> str | None:
        """The id of a resource whose create was cut short, if the cloud has it."""

    def drift(
        self, context: Context, state: StackState, others: Sequence[StackState]
    ) -> list[Drift]:
        """How the cloud differs from `state`. What `others` hold is not unmanaged."""

    def census(self, inventory: Inventory) -> Mapping[tuple[str, str, str], int]:
        """Declared resources by cloud, account and kind, for the inventory gauge."""

    def moves(self, inventory: Inventory, state: StackState, account: str) -> list[Move]:
        """The items of this account's stack that now belong to another."""

    def claims(self, inventory: Inventory) -> Iterable[Claim]:
        """The outputs of all accounts, as far as the files tell."""
