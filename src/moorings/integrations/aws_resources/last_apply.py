"""What a spec may ask of its stack's state, of Vault and of the live cloud."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

from moorings.context import Context
from moorings.contract.keys import ResourceKey
from moorings.contract.names import STACK_TYPE
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.passwords import new_password
from moorings.integrations.aws_resources.spec import Spec
from moorings.support.concurrency import Once
from moorings.support.redaction import conceal

S = TypeVar("S", bound=Spec)


class Past:
    def __init__(self, context: Context, state: StackState, cloud: Cloud) -> None:
        self.context = context
        self.state = state
        self.cloud = cloud
        self.new_password: Once[ResourceKey, str] = Once(lambda _: new_password())
        """One per resource and run, so that a replica is given its source's."""
        self._specs: dict[tuple[type[Spec], str], Spec] = {
            (type(i.spec), i.spec.identifier): i.spec for i in items_in(state)
        }
        self._items = {key: item for item in items_in(state) for key in item.parts}

    @cached_property
    def _published(self) -> Mapping[str, Any]:
        """By item name. Unlike a record, the stack's outputs are stored only by a whole update."""
        return next((root.output("items") for root in self.state.of_type(STACK_TYPE)), None) or {}

    def recorded(self, key: ResourceKey) -> Spec | None:
        """The spec whose record lists this resource."""
        return item.spec if (item := self._items.get(key)) else None

    def holder(self, resource: Resource) -> Spec | None:
        """The recorded spec of the item that the state has this resource under."""
        item = self.state.item_of(resource)
        return item.spec if isinstance(item, AwsItem) else None

    def has_dropped(self, key: ResourceKey) -> bool:
        """Whether a refresh took it out of the state. One whose create failed was never there."""
        item = self._items.get(key)
        if item is None or key in self.state.cloud or item.name not in self._published:
            return False
        return item.spec.is_named_by(key, self._published[item.name])

    def spec(self, kind: type[S], identifier: str) -> S | None:
        """As the last apply recorded it."""
        found = self._specs.get((kind, identifier))
        return found if isinstance(found, kind) else None

    def secret(self, key: ResourceKey, name: str) -> str | None:
        """The value that a resource was last given."""
        resource = self.state.cloud.get(key)
        value = resource and (resource.output(name) or resource.input(name))
        if not isinstance(value, str) or not value:
            return None
        conceal(value)
        return value
