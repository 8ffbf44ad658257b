"""The base of each kind's spec, with the hooks that the generic code calls.

A spec is the typed input of a component, and part of an item's record in state. So its fields
are a stored format, and one that holds a secret is `Unstored`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Protocol, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from moorings.context import Context
from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.problems import Problem
from moorings.support.pulumi_outputs import require_plain

T = TypeVar("T")
S = TypeVar("S", bound="Spec")
Unstored = Annotated[T, Field(exclude=True, repr=False)]
"""Marks a field that reaches the worker, but no record and no report."""

TAG = "tags."
"""The prefix that lets a tag's key be listed among the names of arguments."""
KMS_KEY = "aws:kms/key:Key"
OUTPUT_REMEDY = (
    "A spec names its resources before any exists. Write names as plain text, and give an "
    "argument's output to the component, as in `inputs={aws.sqs.Queue: {'policy': output}}`."
)


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @model_validator(mode="before")
    @classmethod
    def _without_outputs(cls, data: Any) -> Any:
        require_plain(data, cls.__name__, OUTPUT_REMEDY)
        return data

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if value is not None}


def once_each(values: Iterable[T]) -> list[T]:
    """Returns the values without repeats. They need not be hashable."""
    found: list[T] = []
    for value in values:
        if value not in found:
            found.append(value)
    return found


class Home(Value):
    """Where resources live, and how they are tagged."""

    account_id: str
    region: str
    partition: str = "aws"
    account_tags: dict[str, str] = Field(default_factory=dict)
    """The tags of every resource that takes any."""
    own_tags: dict[str, str] = Field(default_factory=dict)
    """Further tags, for the main resources only."""

    @property
    def tags(self) -> dict[str, str]:
        return self.account_tags | self.own_tags

    def tags_with(self, own_tags: Mapping[str, str] | None) -> dict[str, str]:
        """Returns the tags, with those of a defaults file, if any, in place of the entry's."""
        return self.tags if own_tags is None else {**self.account_tags, **own_tags}

    def arn(self, service: str, resource: str, region: str | None = None) -> str:
        region = self.region if region is None else region
        return f"arn:{self.partition}:{service}:{region}:{self.account_id}:{resource}"

    def aws_policy(self, name: str) -> str:
        return f"arn:{self.partition}:iam::aws:policy/{name}"


@dataclass(frozen=True)
class Kept:
    """What a resource has that no file declares."""

    arguments: tuple[str, ...]
    tags: dict[str, str]
    defaults: dict[str, Any] = field(default_factory=dict)
    """By path, the values to send for arguments that have left the files."""


class Overruled(Value):
    """A value in the files that qontract-reconcile did not apply, and the one that stays."""

    written: str
    kept: str


class LifecycleRule(Value):
    """What a `lifecycle` block says of one part."""

    key: ResourceKey
    ignored: tuple[str, ...] = ()
    prevents_destroy: bool = False


class PublishedLogin(NamedTuple):
    """A password or token that stops working as soon as its successor is applied."""

    key: ResourceKey
    noun: str
    owner: str | None
    """The identifier of the entry whose secret works here: its own, or a replica's source's."""
    address: tuple[object, ...]
    """What else a client needs to connect, such as the port."""


class Chore(NamedTuple):
    """A call to AWS that no provider makes. An apply makes it just before the update."""

    what: str
    """Completes "the apply first …"."""
    do: Callable[[], object]


class Lookups(Protocol):
    """Answers a spec's questions about its stack's state, Vault and the live cloud."""

    context: Context
    state: StackState
    cloud: Cloud
    is_adopting: bool

    def spec(self, kind: type[S], identifier: str) -> S | None:
        """Returns an entry's spec as the last apply recorded it."""

    def declared(self, kind: type[S]) -> list[S]:
        """Returns what the files declare of a kind."""

    def recorded(self, key: ResourceKey) -> "Spec | None":
        """Returns the recorded spec that lists this resource."""

    def has_dropped(self, key: ResourceKey) -> bool:
        """Returns whether a refresh removed it from the state. False if its create failed."""

    def secret(self, key: ResourceKey, name: str) -> str | None:
        """Returns the value that a resource was last given for a secret argument."""

    def new_password(self, key: ResourceKey) -> str:
        """Returns one new password per resource and run, so that a replica gets its source's."""


class KeyRef(Value):
    """A KMS key: by its ARN, or by the identifier of the kms entry that makes it."""

    arn: str | None = None
    entry: str | None = None
    is_set_aside: bool = False
    """Another system makes that entry's key, so its ARN has to be looked up."""

    @property
    def after(self) -> tuple[ResourceKey, ...]:
        """Returns the key even if its ARN is known: skipped resources must keep their order."""
        return (ResourceKey(KMS_KEY, self.entry),) if self.entry else ()

    def found(self, lookups: Lookups, region: str) -> Self:
        """Returns it with its ARN from AWS, if another system makes the key."""
        if self.is_set_aside and self.entry:
            return self.but(arn=lookups.cloud.key_arn(self.entry, region))
        return self

    def pinned(self, lookups: Lookups, region: str) -> Self:
        """Returns it with its ARN, for a frozen item whose key may have left the stack."""
        if self.arn or not self.entry:
            return self
        key = lookups.state.cloud.get(ResourceKey(KMS_KEY, self.entry))
        return self.but(arn=key.output("arn") if key else lookups.cloud.key_arn(self.entry, region))


class Spec(Value):
    identifier: str
    home: Home
    removed: dict[str, str] | None = None
    """Arguments that have left the files and are still to be reset, with their values' digests."""
    kept: Unstored[dict[ResourceKey, Kept]] = Field(default_factory=dict)
    overruled: dict[str, Overruled] | None = None
    """By the key in the files."""
    guards: tuple[LifecycleRule, ...] | None = None

    @classmethod
    def kind_name(cls) -> str:
        return str(cls.model_fields["kind"].default)

    @property
    def entry_kind(self) -> str:
        """Returns the kind of its entry, or of the entries that share it."""
        return self.kind_name()

    @property
    def item_key(self) -> str:
        return f"{self.entry_kind}/{self.identifier}"

    @property
    def item_name(self) -> str:
        return f"{self.identifier}-{self.entry_kind}"

    @property
    def published_region(self) -> str:
        """Returns the region in its Secret. qontract-reconcile published even one it ignored."""
        region = (self.overruled or {}).get("region")
        return region.written if region else self.home.region

    def ignored(self, key: ResourceKey) -> tuple[str, ...]:
        """Returns the arguments of this part that the files leave to others once it exists."""
        return next((guard.ignored for guard in self.guards or () if guard.key == key), ())

    def left_alone(self, key: ResourceKey) -> tuple[str, ...]:
        """Returns the arguments that keep their live values in an update of this part."""
        return (*self.ignored(key), *(kept.arguments if (kept := self.kept.get(key)) else ()))

    @abstractmethod
    def parts(self) -> Iterator[Part]:
        """Yields exactly the resources that the kind's component declares."""

    @abstractmethod
    def outputs(self) -> Outputs: ...

    def files(self) -> Mapping[str, bytes]:
        """Returns the files that its component names, such as those of a `lambdas.Code`."""
        return {}

    def further_services(self) -> set[str]:
        """Returns IAM's prefixes of the services that its lookups call, beside its parts' own."""
        return set()

    def as_made(self, resources: Mapping[ResourceKey, Resource]) -> Self:
        """Returns the spec less what a failed update has recorded, but not carried out."""
        return self

    def output_keys(self) -> set[str]:
        """Returns every key that it may publish, now or later."""
        return set(self.outputs())

    def declared(self, key: ResourceKey) -> set[str]:
        """Returns the arguments of this part that files give, without our own defaults."""
        return set(self.arguments_of(key))

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        """Returns the values of this part's arguments, for its type's `on_removal`."""
        return {}

    def is_named_by(self, key: ResourceKey, outputs: Mapping[str, Any]) -> bool:
        """Returns whether the item had this part when it gave these outputs."""
        return True

    def restored(self, lookups: Lookups) -> Self:
        """Returns this recorded spec with the secrets that its record leaves out."""
        return self

    def carried_on(self, lookups: Lookups) -> Self:
        """Returns this declared spec with what only the state, Vault and the cloud can tell."""
        return self

    def warnings(self, lookups: Lookups) -> Iterable[Problem]:
        """Returns what the plan should say of this spec, once it has been carried on."""
        return ()

    def chores(self, lookups: Lookups) -> Iterable[Chore]:
        """Returns what has to precede an update of this spec, once it has been carried on."""
        return ()

    def protection(self, resource: Resource) -> str:
        """Returns why the entry forbids destroying this resource, if it does."""
        is_kept = any(g.prevents_destroy and g.key == resource.key for g in self.guards or ())
        return f"{resource.name} has lifecycle.prevent_destroy" if is_kept else ""

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        """Returns the live resources that look like this part, or None if there is no telling.

        It serves `adopt --live` and `repair` for a type without `find`. `ids` are of other parts.
        `Belongings` finds the types that many kinds share.
        """
        return None

    def caution(self, op: str, resource: Resource) -> str:
        """Returns what a change to this resource in state does, if its type cannot tell."""
        return ""

    def shown(self, values: Values) -> Values:
        """Returns any of its parts' values in the form in which a plan compares and shows them."""
        return values

    def borrowed(self) -> Mapping[ResourceKey, str]:
        """Returns the resources that another entry may make, each with the field that names it."""
        return {}

    def removal_problems(self, lookups: Lookups) -> Iterable[Problem]:
        """Returns what in the live cloud would stop the deletion of this recorded spec."""
        return ()

    def overwritten(self, key: ResourceKey, lookups: Lookups) -> Values | None:
        """Returns the live values that a create of this part replaces, if data is at stake."""
        return None

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterable[Shortening]:
        """Returns the losses that `CloudType.shortenings` cannot tell from the values alone."""
        return ()

    @property
    def login(self) -> PublishedLogin | None:
        return None

    def has_new_secret(self, lookups: Lookups) -> bool:
        """Returns whether the secret of its `login` differs from the one in state."""
        return False

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        """Returns what `adopt` takes for this part. `addressed` are those at its addresses."""
        return addressed

    def why_secret_is_needed(self, old: OldResource) -> str:
        """Returns why `adopt` must refuse this resource if the old state lacks its secret."""
        return ""

    def with_secret_unknown(self) -> Self:
        """Returns the spec that `adopt --live` records, so that the next apply renews its login."""
        return self

    def inherited(self, old: OldState, state: StackState) -> Self:
        """Returns the spec with what only an old state can tell, such as generated names."""
        return self

    def as_adopted(self, state: StackState, old_output: Callable[[str], str]) -> Self:
        """Returns the spec that `adopt` records, given the entry's outputs in the old state."""
        return self
