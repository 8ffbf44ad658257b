"""What all kinds have in common, once their files have been merged and checked.

A spec is the typed input of a component, and part of an item's record in state. So its fields
are a stored format, and one that holds a secret is `Unstored`.
"""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import types

if TYPE_CHECKING:
    from moorings.integrations.aws_resources.last_apply import Past

T = TypeVar("T")
Unstored = Annotated[T, Field(exclude=True, repr=False)]
"""Reaches the worker, and neither a record nor a report."""


TAG = "tags."
"""Before a tag's key, it makes the name of an argument."""


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if value is not None}


class Home(Value):
    """Where resources live, and how they are tagged."""

    account_id: str
    region: str
    partition: str = "aws"
    account_tags: dict[str, str] = Field(default_factory=dict)
    """For everything that takes tags."""
    own_tags: dict[str, str] = Field(default_factory=dict)
    """On top of those, for the main resources."""

    @property
    def tags(self) -> dict[str, str]:
        return self.account_tags | self.own_tags

    def tags_with(self, own_tags: Mapping[str, str] | None) -> dict[str, str]:
        """For a resource whose defaults file may have tags in place of the entry's."""
        return self.tags if own_tags is None else {**self.account_tags, **own_tags}

    def arn(self, service: str, resource: str, region: str | None = None) -> str:
        region = self.region if region is None else region
        return f"arn:{self.partition}:{service}:{region}:{self.account_id}:{resource}"

    def aws_policy(self, name: str) -> str:
        return f"arn:{self.partition}:iam::aws:policy/{name}"


@dataclass(frozen=True)
class Part:
    """One cloud resource."""

    type: str
    name: str
    """In state. Terraform's name too, unless `old_names` says otherwise."""
    cloud_name: str | None = None
    """For the types that AWS knows by a name that we choose."""
    old_names: tuple[str, ...] = ()
    after: tuple[ResourceKey, ...] = ()
    """What must exist first, beyond what its inputs say."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.name)


@dataclass(frozen=True)
class Attribute:
    """An output that only the cloud can tell: the first of `names` that a resource has."""

    type: str
    resource: str
    names: tuple[str, ...]
    expected: str | None = None
    """If set, any other value is one that is about to change."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.resource)


Outputs = Mapping[str, str | Attribute | None]
"""None is a value that has not been read."""


@dataclass(frozen=True)
class Kept:
    """What a resource has that no file ever declared."""

    arguments: tuple[str, ...]
    tags: dict[str, str]


class KeyRef(Value):
    """A KMS key: by its ARN, or by the identifier of the kms entry that makes it."""

    arn: str | None = None
    entry: str | None = None
    is_set_aside: bool = False
    """Another system makes that entry's key, so its ARN has to be looked up."""

    @property
    def after(self) -> tuple[ResourceKey, ...]:
        """Also with a known ARN: the engine needs what it skips in the order that it last had."""
        return (ResourceKey(types.KEY, self.entry),) if self.entry else ()

    def found(self, past: "Past", region: str) -> Self:
        if self.is_set_aside and self.entry:
            return self.but(arn=past.cloud.key_arn(self.entry, region))
        return self

    def pinned(self, past: "Past", region: str) -> Self:
        """For an item that is left alone, whose key's entry may have gone elsewhere since."""
        if self.arn or not self.entry:
            return self
        key = past.state.cloud.get(ResourceKey(types.KEY, self.entry))
        return self.but(arn=key.output("arn") if key else past.cloud.key_arn(self.entry, region))


class Spec(Value):
    identifier: str
    home: Home
    removed: dict[str, str] | None = None
    """Arguments that have left the files and are still to be reset, with their values' digests."""
    kept: Unstored[dict[ResourceKey, Kept]] = Field(default_factory=dict)

    @abstractmethod
    def parts(self) -> Iterator[Part]:
        """Exactly the resources that the kind's component declares."""

    @abstractmethod
    def outputs(self) -> Outputs: ...

    def output_keys(self) -> set[str]:
        """All that it may publish, now or later."""
        return set(self.outputs())

    def declared(self, key: ResourceKey) -> set[str]:
        """The arguments of this part that files give. A default of ours is not one of them."""
        return set()

    def is_named_by(self, key: ResourceKey, outputs: Mapping[str, Any]) -> bool:
        """Whether the item had this part when it gave these outputs."""
        return True

    def restored(self, past: "Past") -> Self:
        """For a spec from a record: with the secrets that the record leaves out."""
        return self

    def carried_on(self, past: "Past") -> Self:
        """For a spec from the inventory: with what only state, Vault and the cloud can tell."""
        from moorings.integrations.aws_resources.live_values import with_live_values

        return with_live_values(self, past)


class Policy(Value):
    """A policy of our own, attached under the same name."""

    name: str
    document: str
    decrypts: tuple[KeyRef, ...] = ()
    """Keys for one more statement, since their ARNs may not exist yet."""


class User(Value):
    """An IAM user with one access key, named after the identifier."""

    policies: tuple[Policy, ...] = ()
    aws_policies: tuple[str, ...] = ()
    retired_key: str | None = None
    """The id of the key that `deleteKeys` last had replaced."""


class SpecWithUser(Spec):
    user: User = Field(default_factory=User)

    def user_parts(self) -> Iterator[Part]:
        name = self.identifier
        yield Part(types.USER, name, name)
        yield Part(types.ACCESS_KEY, name)
        for policy in self.user.policies:
            after = tuple(key for used in policy.decrypts for key in used.after)
            yield Part(types.POLICY, policy.name, policy.name, after=after)
            yield Part(types.USER_ATTACHMENT, policy.name)
        for aws_policy in self.user.aws_policies:
            yield Part(types.USER_ATTACHMENT, f"{name}-{aws_policy}")

    def access(self) -> tuple[ResourceKey, ...]:
        """What comes after these is deleted before them. If it refuses, its Secret still works."""
        return tuple(part.key for part in self.user_parts())

    def user_outputs(self) -> Outputs:
        return {
            "aws_access_key_id": Attribute(types.ACCESS_KEY, self.identifier, ("id",)),
            "aws_secret_access_key": Attribute(types.ACCESS_KEY, self.identifier, ("secret",)),
        }


def allow(actions: list[str], resources: list[str], sid: str | None = None) -> dict[str, Any]:
    return ({"Sid": sid} if sid else {}) | {
        "Effect": "Allow",
        "Action": actions,
        "Resource": resources,
    }


def document(*statements: Mapping[str, Any]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements}, sort_keys=True)


def trusting(service: str) -> str:
    return document(
        {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": service}}
    )


def user_with(name: str, *statements: Mapping[str, Any]) -> User:
    return User(policies=(Policy(name=name, document=document(*statements)),))
