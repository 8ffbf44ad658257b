"""Implements `spec.Lookups` for one stack and one run."""

import contextlib
import json
import secrets
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from moorings.context import Context
from moorings.contract.keys import ResourceKey
from moorings.contract.names import STACK_TYPE
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.spec import Lookups, S, Spec
from moorings.inventory.parser import texts_in
from moorings.support.concurrency import Once
from moorings.support.redaction import conceal

_PASSWORD_LENGTH = 20
_ALPHABET = string.ascii_letters + string.digits


def new_password() -> str:
    password = "".join(secrets.choice(_ALPHABET) for _ in range(_PASSWORD_LENGTH))
    conceal(password)
    return password


class StackLookups(Lookups):
    def __init__(
        self,
        context: Context,
        state: StackState,
        cloud: Cloud,
        declared: Sequence[AwsItem],
        is_adopting: bool,
    ) -> None:
        self.context = context
        self.state = state
        self.cloud = cloud
        self.is_adopting = is_adopting
        self._declared = declared
        self._passwords: Once[ResourceKey, str] = Once(lambda _: new_password())
        self._specs: dict[tuple[type[Spec], str], Spec] = {
            (type(i.spec), i.spec.identifier): i.spec for i in items_in(state)
        }
        self._items = {key: item for item in items_in(state) for key in item.parts}

    @cached_property
    def _published(self) -> Mapping[str, Any]:
        """Returns the stack's outputs by item name. Only a complete update stores them."""
        return next((root.output("items") for root in self.state.of_type(STACK_TYPE)), None) or {}

    def declared(self, kind: type[S]) -> list[S]:
        return [item.spec for item in self._declared if isinstance(item.spec, kind)]

    def recorded(self, key: ResourceKey) -> Spec | None:
        return item.spec if (item := self._items.get(key)) else None

    def has_dropped(self, key: ResourceKey) -> bool:
        item = self._items.get(key)
        is_in_state = key in self.state.cloud or key in self.state.gone
        if item is None or is_in_state or item.name not in self._published:
            return False
        return item.spec.is_named_by(key, self._published[item.name])

    def spec(self, kind: type[S], identifier: str) -> S | None:
        found = self._specs.get((kind, identifier))
        return found if isinstance(found, kind) else None

    def secret(self, key: ResourceKey, name: str) -> str | None:
        resource = self.state.cloud.get(key)
        value = resource and (resource.output(name) or resource.input(name))
        if not isinstance(value, str) or not value:
            return None
        conceal(value)
        return value

    def conceal_secrets_of(self, item: AwsItem) -> None:
        """Hides what a lookup of the item would, since someone may have pasted it elsewhere."""
        for resource in filter(None, map(self.state.cloud.get, item.parts)):
            for text in replace(resource, outputs={}).secret_texts():
                conceal(text)
                with contextlib.suppress(ValueError):
                    conceal(*texts_in(json.loads(text)))

    def new_password(self, key: ResourceKey) -> str:
        return self._passwords(key)
