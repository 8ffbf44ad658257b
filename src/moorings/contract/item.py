"""One declared thing, such as a peering connection, as the engine and a stack's state know it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import BaseModel, ConfigDict

from moorings.contract.keys import Address, ResourceKey, Scope
from moorings.contract.plan import Change, Exposure
from moorings.contract.resource import Resource
from moorings.inventory.identity import Identity
from moorings.publish.target import SecretTarget

if TYPE_CHECKING:
    import pulumi

ProviderFor = Callable[[Identity], "pulumi.ProviderResource"]
ProgramOutputs = Mapping[str, "pulumi.Input[str]"]


class Sighted(NamedTuple):
    """A field's values, as an integration has looked them up itself."""

    applied: Any
    live: Any
    wanted: Any


class ResourceFinder(Protocol):
    """Gives a component the resources of other items. `engine.neighbours` implements it."""

    def add(self, key: ResourceKey, resource: "pulumi.CustomResource") -> None: ...

    def among(
        self, keys: Iterable[ResourceKey]
    ) -> "pulumi.Output[list[pulumi.CustomResource]]": ...

    def attribute(self, key: ResourceKey, name: str) -> "pulumi.Output[str]": ...


class Item(BaseModel):
    """Holds all that is needed to build one declared thing.

    Each is stored whole in its stack's state, so that it can be shown, gated and deleted after it
    has left the inventory. Its fields are therefore a stored format, and may hold no secret.
    """

    model_config = ConfigDict(frozen=True)

    FORMAT_VERSION: ClassVar[int]
    NOUNS: ClassVar[Mapping[str, str]]
    """What people call each resource type."""
    IMPLIED: ClassVar[frozenset[str]] = frozenset()
    """Types that a plan does not list when a whole item is created or deleted."""
    NEVER_MADE: ClassVar[frozenset[str]] = frozenset()
    """Types that are only imported. A plan that would create one fails."""
    UNREVIEWED: ClassVar[frozenset[str]] = frozenset({"file"})
    """Fields that shape no resource, and so may differ from a saved plan."""
    LISTS_VALUES: ClassVar[bool] = True
    """False if a plan says all about a new or deleted resource without listing its inputs."""

    name: str
    file: str

    @classmethod
    def upgraded(cls, record: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns a record of an earlier version in the form of `FORMAT_VERSION`."""
        return record

    @property
    @abstractmethod
    def key(self) -> str:
        """Returns a name that is unique in the stack, and stays the same after a rename."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """Returns a few words that a plan shows beside the name."""

    @abstractmethod
    def resources(self) -> Mapping[ResourceKey, Scope | None]:
        """Returns the cloud resources that `declare` makes, each with its scope if it is in AWS."""

    @abstractmethod
    def addresses(self, resource: Resource) -> Sequence[Address]:
        """Returns the approvals that cover deleting `resource`: its own first, then wider ones."""

    @abstractmethod
    def declare(
        self, parent: "pulumi.Resource", provider_for: ProviderFor, neighbours: ResourceFinder
    ) -> ProgramOutputs:
        """Declares the resources inside the Pulumi program, and returns the stack's outputs.

        The names of its components must start with `key`, by which a run targets them.
        """

    def files(self) -> Mapping[str, bytes]:
        """Returns the files that its resources read, by their path relative to the program."""
        return {}

    @property
    def needs(self) -> Sequence[str]:
        """Returns the keys of the items that the engine must see whenever it sees this one."""
        return ()

    def depends_on(self, other: Self) -> bool:
        """Returns whether it uses a resource of the other item."""
        return other.key in self.needs

    def may_be_meant_by(self, name: str, file: str | None, *, is_recorded: bool) -> bool:
        """Returns whether a faulty declaration may be this removed item under another name.

        `file` is that declaration's, if known. With `is_recorded`, the stack has that name too.
        """
        return not is_recorded and file in (None, self.file)

    def movable_parts(self) -> set[str]:
        """Returns the names of the resources that can pass to another item, as files write them."""
        return set()

    def public_names(self) -> Iterator[str]:
        """Yields what plans call it and its parts, which no masking may hide."""
        yield from (self.name, self.file, self.summary, self.output_path, *self.aliases)
        yield from (key.name for key in self.resources())
        yield from (text for scope in self.scopes() for text in (scope.id, scope.region))
        yield str(self.destination.place) if self.destination else ""

    @property
    def aliases(self) -> tuple[str, ...]:
        """Returns other names under which people look for it in the history."""
        return ()

    @property
    def is_shared_part(self) -> bool:
        """Returns True if no file declares it by itself, and it comes and goes with other items."""
        return False

    @property
    def is_recognisable(self) -> bool:
        """Returns whether `locating` tells its resources from others', with no time to go by.

        Only then may an update make them without storing each step.
        """
        return False

    def scopes(self) -> Sequence[Scope]:
        """Returns the places that its resources are in."""
        return list(dict.fromkeys(filter(None, self.resources().values())))

    def scope_of(self, resource: Resource) -> Scope | None:
        """Returns the scope of a resource in state, which this item may no longer declare."""
        return self.resources().get(resource.key) or next(iter(self.scopes()), None)

    def fallback_scope(self, resource: Resource) -> Scope | None:
        """Returns another scope from which `resource` can be deleted when its own is gone."""
        return None

    def reached_as(self, identity_for: Callable[[Scope], Identity]) -> Self:
        """Returns the item with other identities in its scopes. Override it if it stores any."""
        return self

    def protection(self, resource: Resource) -> str:
        """Returns why no consent can destroy `resource`, or nothing if consent can."""
        return ""

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        """Returns what a reviewer must know about this change to a resource in state."""
        return ""

    def declaration(self) -> Self:
        """Returns the item without what was looked up in the cloud, to tell if it was edited."""
        return self

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a resource's masked values as a plan may show them."""
        return dict(values)

    def sighted(self, key: ResourceKey) -> Mapping[str, Sighted]:
        """Returns, by field, values that are no secret though the provider hides them."""
        return {}

    def worth_noting(self, type_token: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns the inputs that a plan lists for a resource that is created or deleted."""
        return inputs if self.LISTS_VALUES else {}

    def objection(self, change: Change) -> str:
        """Returns why the cloud is likely to refuse the change's values, if it is."""
        return ""

    def exposures(self, change: Change) -> Iterable[Exposure]:
        """Returns what the change opens to the internet or to another account."""
        return ()

    def remains(self, resource: Resource, *, is_item_gone: bool) -> str:
        """Returns what stays in the cloud, if deleting `resource` only drops it from the state."""
        return ""

    def supersedes(self, resource: Resource) -> bool:
        """Returns whether `resource` is in `Desired.superseded`, and so was not lost."""
        return False

    @property
    def output_path(self) -> str:
        """Returns its path below the Vault output path, or nothing if it has no outputs."""
        return ""

    @property
    def publishes(self) -> bool:
        return bool(self.output_path)

    @property
    def destination(self) -> SecretTarget | None:
        """Returns where applications get its outputs: a Secret, or else Vault alone."""
        return None

    @property
    def secret(self) -> SecretTarget | None:
        """Returns the Kubernetes Secret that gets its outputs."""
        target = self.destination
        return None if target and target.vault_only else target

    @property
    def is_for_vault_alone(self) -> bool:
        return bool(self.destination and self.destination.vault_only)

    def outputs(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        """Returns the values to publish, with None for each that needs a missing resource."""
        return {}
