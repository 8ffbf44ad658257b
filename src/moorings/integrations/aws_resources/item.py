"""One entry of a namespace, as the engine and the stack's state know it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, Field, GetPydanticSchema
from pydantic.alias_generators import to_camel, to_snake

from moorings.contract.item import Item, ProgramOutputs, ProviderFor, ResourceFinder
from moorings.contract.keys import Address, ResourceKey, Scope
from moorings.contract.plan import Change, Exposure
from moorings.contract.resource import UNKNOWN, Resource, is_archive
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import OLD_NAME
from moorings.integrations.aws_resources.argument_paths import value_at
from moorings.integrations.aws_resources.exposures import exposures
from moorings.integrations.aws_resources.iam import (
    ACCESS_KEY,
    ROLE_ATTACHMENT,
    USER_ATTACHMENT,
    retired_keys,
)
from moorings.integrations.aws_resources.kinds import BY_MODULE, TYPES, s3_types
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET_VERSION
from moorings.integrations.aws_resources.kinds.sns import SUBSCRIPTION
from moorings.integrations.aws_resources.parts import Attribute, Part
from moorings.integrations.aws_resources.spec import Spec
from moorings.inventory.identity import Identity
from moorings.publish.target import SecretTarget

if TYPE_CHECKING:
    import pulumi

_KINDS_WITH_LISTS = ("sqs", "dynamodb")
# They say where a resource is and what it belongs to, as the plan's other lines do.
_ROUTINE = ("region", "tags", "tagsAll", "bucket", "user", "forceDestroy")
_SPECS = reduce(or_, (kind.spec for kind in BY_MODULE.values()))
_OF_ANY_KIND = GetPydanticSchema(lambda _, schema_of: schema_of(_SPECS))
_BELONGING = {
    *(ACCESS_KEY, ROLE_ATTACHMENT, USER_ATTACHMENT, ALIAS, SECRET_VERSION, SUBSCRIPTION),
    *s3_types.SETTINGS,
}


class AwsItem(Item):
    model_config = ConfigDict(hide_input_in_errors=True)

    FORMAT_VERSION = 1
    NOUNS: ClassVar[Mapping[str, str]] = {token: found.noun for token, found in TYPES.items()}
    IMPLIED = frozenset(token for token, found in TYPES.items() if found.is_implied)

    identity: Identity
    spec: Annotated[Spec, _OF_ANY_KIND, Field(discriminator="kind")]
    target: SecretTarget | None = None
    """None for an item that entries share, such as a parameter group."""

    @property
    def kind(self) -> str:
        return self.spec.entry_kind

    @property
    def key(self) -> str:
        return self.spec.item_key

    @property
    def summary(self) -> str:
        where = f"in {self.spec.home.region}"
        if self.target is None:
            return where
        if self.target.vault_only:
            return f"{where} for {self.target.namespace}, with outputs in Vault alone"
        return f"{where} for {self.target.cluster}/{self.target.namespace}"

    @property
    def is_shared_part(self) -> bool:
        return self.target is None

    @property
    def is_recognisable(self) -> bool:
        """Returns whether each part has our tags, or belongs to a part that has."""
        return all(TYPES[key.type].tags or key.type in _BELONGING for key in self.parts)

    @property
    def destination(self) -> SecretTarget | None:
        return self.target

    @property
    def output_path(self) -> str:
        return f"{OLD_NAME}/{self.target.place}" if self.target else ""

    @property
    def parts(self) -> dict[ResourceKey, Part]:
        return {part.key: part for part in self.spec.parts()}

    @property
    def needed_resources(self) -> set[ResourceKey]:
        return {key for part in self.spec.parts() for key in part.after}

    def depends_on(self, other: Self) -> bool:
        return other.key != self.key and not self.needed_resources.isdisjoint(other.parts)

    def may_be_meant_by(self, name: str, file: str | None, *, is_recorded: bool) -> bool:
        if name.endswith(f"-{self.kind}"):
            # Queues and tables can also pass to an entry that the stack has already.
            lists_parts = self.kind in _KINDS_WITH_LISTS
            return file in (None, self.file) and (lists_parts or not is_recorded)
        return not is_recorded and name.startswith(f"{self.spec.identifier}-")

    def movable_parts(self) -> set[str]:
        stores = (part for part in self.spec.parts() if TYPES[part.type].is_store)
        names = {name for part in stores for name in (part.name, part.cloud_name) if name}
        return names if self.kind in _KINDS_WITH_LISTS else set()

    def public_names(self) -> Iterator[str]:
        yield from super().public_names()
        yield from (part.cloud_name for part in self.spec.parts() if part.cloud_name)

    def with_spec(self, spec: Spec) -> Self:
        return self.model_copy(update={"spec": spec})

    def scopes(self) -> Sequence[Scope]:
        return [Scope(self.spec.home.account_id, self.identity, self.spec.home.region)]

    def reached_as(self, identity_for: Callable[[Scope], Identity]) -> Self:
        return self.model_copy(update={"identity": identity_for(self.scopes()[0])})

    def resources(self) -> Mapping[ResourceKey, Scope]:
        return dict.fromkeys(self.parts, self.scopes()[0])

    def addresses(self, resource: Resource) -> Sequence[Address]:
        return self.addresses_of(resource.key)

    def addresses_of(self, key: ResourceKey) -> Sequence[Address]:
        part, terraform = self.parts.get(key), TYPES[key.type].terraform
        names = part.old_names if part and part.old_names else (key.name,)
        addresses = [Address(terraform, name) for name in names]
        outer = TYPES[key.type].inline_in
        return [*addresses, Address(outer, key.name)] if outer else addresses

    def protection(self, resource: Resource) -> str:
        return self.spec.protection(resource) or TYPES[resource.type].protection(resource)

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        if self.supersedes(resource):
            return (
                f"access key {resource.id} is in deleteKeys: a new one is made, "
                "and this one is deactivated once every Secret has that"
            )
        return self.spec.caution(op, resource) or TYPES[resource.type].caution(op, resource, fields)

    def files(self) -> Mapping[str, bytes]:
        return self.spec.files()

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: f"sha256:{value.get('hash')}" if is_archive(value) else value
            for name, value in self.spec.shown(values).items()
        }

    def worth_noting(self, type_token: str, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        names = {part.name for part in self.spec.parts() if part.type == type_token}
        return {
            name: value
            for name, value in inputs.items()
            if name not in _ROUTINE
            and value != UNKNOWN
            and not (name == TYPES[type_token].named_by and value in names)
        }

    def objection(self, change: Change) -> str:
        for name in TYPES[change.type].only_grows if change.op == "update" else ():
            old, new = value_at(change.old, name), value_at(change.new, name)
            if isinstance(old, int | float) and isinstance(new, int | float) and new < old:
                field = to_snake(name.rpartition(".")[2])
                return (
                    f"AWS does not lower the {field} of {change.title}; declare {old:.0f} or more"
                )
        return ""

    def exposures(self, change: Change) -> Iterator[Exposure]:
        return exposures(change, self.spec.home.account_id)

    def supersedes(self, resource: Resource) -> bool:
        return resource.type == ACCESS_KEY and resource.id in retired_keys(self.spec)

    def outputs(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        return {
            key: _read(value, resources) if isinstance(value, Attribute) else value
            for key, value in self.spec.as_made(resources).outputs().items()
        }

    def declare(
        self, parent: "pulumi.Resource", provider_for: ProviderFor, neighbours: ResourceFinder
    ) -> ProgramOutputs:
        import pulumi

        from moorings.integrations.aws_resources.components import component_for

        options = pulumi.ResourceOptions(parent=parent, providers=[provider_for(self.identity)])
        return dict(component_for(self.spec)(self.key, self.spec, options, neighbours).outputs)


def items_in(state: StackState) -> list[AwsItem]:
    return [item for item in state.items.values() if isinstance(item, AwsItem)]


def _read(attribute: Attribute, resources: Mapping[ResourceKey, Resource]) -> str | None:
    if (resource := resources.get(attribute.key)) is None:
        return None
    values = (
        resource.id if name == "id" else resource.output(name) or resource.input(name)
        for name in map(to_camel, attribute.names)
    )
    value = next(filter(None, values), attribute.default)
    # The engine keeps every number as a float.
    value = int(value) if isinstance(value, float) else value
    text = None if value is None else attribute.as_text(value)
    return text if attribute.expected in (None, text) else None
