"""One entry of a namespace, as the engine and the stack's state know it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from moorings.contract.item import Item, ProgramOutputs, ProviderFor, ResourceFinder
from moorings.contract.keys import Address, ResourceKey, Scope
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import OLD_NAME, cautions, types
from moorings.integrations.aws_resources.kinds import AnySpec
from moorings.integrations.aws_resources.kinds.parameter_group import ParameterGroupSpec
from moorings.integrations.aws_resources.kinds.role import RoleSpec
from moorings.integrations.aws_resources.spec import Attribute, Part, SpecWithUser
from moorings.inventory.identity import Identity
from moorings.publish.target import SecretTarget

if TYPE_CHECKING:
    import pulumi


class AwsItem(Item):
    model_config = ConfigDict(hide_input_in_errors=True)

    FORMAT_VERSION = 1
    NOUNS: ClassVar[Mapping[str, str]] = {token: found.noun for token, found in types.TYPES.items()}
    IMPLIED = frozenset(
        {types.VERSIONING, types.ENCRYPTION, types.ALIAS, types.SECRET_VERSION}
        | {types.POLICY, types.USER_ATTACHMENT, types.ROLE_ATTACHMENT}
    )

    identity: Identity
    spec: AnySpec
    target: SecretTarget | None = None
    """None for a parameter group, which is an item of its own because entries share it."""

    @property
    def kind(self) -> str:
        """Of the entry, or of the entries that it serves."""
        return self.spec.service if isinstance(self.spec, ParameterGroupSpec) else self.spec.kind

    @property
    def key(self) -> str:
        if isinstance(self.spec, ParameterGroupSpec):
            return f"{self.kind}-{self.spec.kind}/{self.spec.key.name}"
        return f"{self.kind}/{self.spec.identifier}"

    @property
    def summary(self) -> str:
        where = f"in {self.spec.home.region}"
        if self.target is None:
            return where
        return f"{where} for {self.target.cluster}/{self.target.namespace}"

    @property
    def is_shared_part(self) -> bool:
        return self.target is None

    @property
    def secret(self) -> SecretTarget | None:
        return self.target

    @property
    def output_path(self) -> str:
        return f"{OLD_NAME}/{self.target.place}" if self.target else ""

    @property
    def parts(self) -> dict[ResourceKey, Part]:
        return {part.key: part for part in self.spec.parts()}

    def with_spec(self, spec: AnySpec) -> Self:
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
        part, terraform = self.parts.get(key), types.TYPES[key.type].terraform
        names = part.old_names if part and part.old_names else (key.name,)
        addresses = [Address(terraform, name) for name in names]
        if key.type in types.INLINE_IN_BUCKET:
            addresses.append(Address(types.TYPES[types.BUCKET].terraform, key.name))
        return addresses

    def protection(self, resource: Resource) -> str:
        is_kept = isinstance(self.spec, RoleSpec) and self.spec.lifecycle.prevent_destroy
        if is_kept and resource.type == types.ROLE:
            return f"role {resource.name} has lifecycle.prevent_destroy"
        return cautions.protection_of(resource)

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        if self.supersedes(resource):
            return (
                f"access key {resource.id} is in deleteKeys: a new one is made, "
                "and this one is deactivated once every Secret has that"
            )
        return cautions.caution_for(op, resource, fields)

    def supersedes(self, resource: Resource) -> bool:
        retired = self.spec.user.retired_key if isinstance(self.spec, SpecWithUser) else None
        return resource.type == types.ACCESS_KEY and resource.id == retired

    def outputs(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        return {
            key: _read(value, resources) if isinstance(value, Attribute) else value
            for key, value in self.spec.outputs().items()
        }

    def declare(
        self, parent: "pulumi.Resource", provider_for: ProviderFor, neighbours: ResourceFinder
    ) -> ProgramOutputs:
        import pulumi

        from moorings.integrations.aws_resources.components import COMPONENTS

        options = pulumi.ResourceOptions(parent=parent, providers=[provider_for(self.identity)])
        return COMPONENTS[self.spec.kind](self.key, self.spec, options, neighbours).outputs


def items_in(state: StackState) -> list[AwsItem]:
    return [item for item in state.items.values() if isinstance(item, AwsItem)]


def _read(attribute: Attribute, resources: Mapping[ResourceKey, Resource]) -> str | None:
    if (resource := resources.get(attribute.key)) is None:
        return None
    values = (
        resource.id if name == "id" else resource.output(name) or resource.input(name)
        for name in map(to_camel, attribute.names)
    )
    value = next(filter(None, values), None)
    # The engine keeps every number as a float.
    text = None if value is None else str(int(value) if isinstance(value, float) else value)
    return text if attribute.expected in (None, text) else None
