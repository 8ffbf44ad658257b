"""A stack's exported state, read into values."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.names import ITEM_TYPE, LEDGER_TYPE, PROVIDER_TYPE, STACK_TYPE
from moorings.contract.resource import Resource, is_encrypted
from moorings.contract.traces import Attempt, Recoverable, UnderWay
from moorings.problems import Failure
from moorings.publish.target import SecretPlace, SecretTarget

Deployment = dict[str, Any]
"""Pulumi's deployment format, version 3."""

LEDGER_VERSION = 1
UNDER_WAY = "underWay"
"""The ledger's input that holds an `UnderWay`. No program gives it, so an update drops it."""


@dataclass(frozen=True)
class PendingOperation:
    """A step that was begun or may have been, and whose end the engine never recorded."""

    action: str
    resource: Resource


class SeenApproval(NamedTuple):
    """A deletion approval that the stack has met."""

    type: str
    name: str
    last_day: date
    covers_until: datetime
    """When the newest resource that the stack had then was made."""


class Ledger(BaseModel):
    """What a stack has to remember beyond its items."""

    model_config = ConfigDict(frozen=True)

    retired_outputs: tuple[str, ...] = ()
    """Output paths of items that are gone, until their secrets have been deleted."""
    retired_secrets: tuple[SecretTarget, ...] = ()
    """Kubernetes Secrets that no item has any more, until they have been deleted."""
    released_secrets: tuple[SecretPlace, ...] = ()
    """Those of items that another system took over. They still bear our annotations."""
    forgotten_clusters: tuple[str, ...] = ()
    """Declared to be gone for good, so a failure to reach one no longer stops the stack."""
    never_made: tuple[ResourceKey, ...] = ()
    """Resources whose last create was refused or never sent, so a live one is someone else's."""
    built_with: str = ""
    """A digest of the code and the provider version that last ran on the whole stack."""
    attempts: tuple[Attempt, ...] = ()
    """Creates that may have left something outside the state, until a run has looked."""
    recoverable: tuple[Recoverable, ...] = ()
    approvals: tuple[SeenApproval, ...] = ()


def record_inputs(record: BaseModel, version: int) -> dict[str, Any]:
    """Returns the record as JSON text, since the engine drops nulls and makes integers floats."""
    return {"formatVersion": version, "record": record.model_dump_json()}


def mark_of(deployment: Deployment) -> str:
    """Returns a digest of which cloud resources a state holds, and of whether more may exist."""
    resources = [*map(Resource.parse, deployment.get("resources") or ())]
    pending = (Resource.parse(op["resource"]) for op in deployment.get("pending_operations") or ())
    held = sorted((r.urn, r.id) for r in (*resources, *pending) if r.is_cloud)
    is_noted = any(r.type == LEDGER_TYPE and UNDER_WAY in r.inputs for r in resources)
    return hashlib.sha256(json.dumps([held, is_noted]).encode()).hexdigest()


# Each edit of a state reads all of its records again.
@lru_cache(maxsize=2**13)
def _parsed(model: type[Item], record: str) -> Item:
    return model.model_validate_json(record)


class StackState:
    def __init__(self, name: str, item_type: type[Item], deployment: Deployment | None) -> None:
        """`deployment` is None for a stack that does not exist."""
        self.name = name
        self.item_type = item_type
        self.exists = deployment is not None
        self.deployment: Deployment = deployment or {}
        self.resources = [Resource.parse(raw) for raw in self.deployment.get("resources") or []]
        self.pending = [
            PendingOperation(raw["type"], Resource.parse(raw["resource"]))
            for raw in self.deployment.get("pending_operations") or []
        ]
        self.by_urn = {resource.urn: resource for resource in self.resources}
        self.items = {resource.name: self._item(resource) for resource in self.of_type(ITEM_TYPE)}
        records = (self._record(found, LEDGER_VERSION) for found in self.of_type(LEDGER_TYPE))
        self.ledger = Ledger.model_validate_json(next(records, "{}"))
        self.under_way = self._under_way()
        noted = map(Resource.parse, self.under_way.entries if self.under_way else ())
        self.pending += [PendingOperation("creating", r) for r in noted if r.is_cloud]

    @classmethod
    def read(cls, name: str, item_type: type[Item], deployment: Deployment | None) -> Self:
        try:
            return cls(name, item_type, deployment)
        except (ValueError, KeyError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else repr(error)
            message = f"stack {name} holds a damaged record: {cause}"
            remedy = "Restore the state from the backend's history."
            raise Failure.of("state_damaged", message, remedy) from error

    def edited(self, resources: list[dict[str, Any]], **sections: Any) -> "StackState":
        deployment = {**self.deployment, "resources": resources, **sections}
        return StackState(self.name, self.item_type, deployment)

    def with_entries(self, entries: Iterable[dict[str, Any]]) -> "StackState":
        """Returns the state with each entry in the place of its URN's, or else at the end."""
        if not (new := {entry["urn"]: entry for entry in entries}):
            return self
        return self.edited(
            [*[new.pop(raw["urn"], raw) for raw in self.raw_resources], *new.values()]
        )

    @property
    def raw_resources(self) -> list[dict[str, Any]]:
        return list(self.deployment.get("resources") or [])

    @cached_property
    def cloud(self) -> dict[ResourceKey, Resource]:
        return {r.key: r for r in self.resources if r.is_cloud and not r.is_gone}

    @cached_property
    def gone(self) -> dict[ResourceKey, Resource]:
        return {resource.key: resource for resource in self.resources if resource.is_gone}

    @cached_property
    def ids(self) -> dict[ResourceKey, str]:
        return {key: resource.id for key, resource in self.cloud.items()}

    @property
    def exported_items(self) -> Mapping[str, Any]:
        """Returns the stack's outputs by item name, with secrets in their envelopes."""
        return next((root.outputs.get("items") for root in self.of_type(STACK_TYPE)), None) or {}

    @property
    def providers(self) -> list[Resource]:
        return self.of_type(PROVIDER_TYPE)

    def of_type(self, type_token: str) -> list[Resource]:
        return [resource for resource in self.resources if resource.type == type_token]

    def item_of(self, resource: Resource) -> Item | None:
        ancestor: Resource | None = resource
        while ancestor and ancestor.type != ITEM_TYPE:
            ancestor = self.by_urn.get(ancestor.parent)
        return self.items[ancestor.name] if ancestor else None

    def same_as(self, other: "StackState") -> bool:
        return (self.raw_resources, self.pending) == (other.raw_resources, other.pending)

    def _item(self, resource: Resource) -> Item:
        model, version = self.item_type, resource.inputs.get("formatVersion")
        record = self._record(resource, model.FORMAT_VERSION)
        if version != model.FORMAT_VERSION:
            record = json.dumps(model.upgraded(json.loads(record), int(version or 0)))
        return _parsed(model, record)

    def _under_way(self) -> UnderWay | None:
        for ledger in self.of_type(LEDGER_TYPE):
            # The history's states are read without their key.
            if (note := ledger.inputs.get(UNDER_WAY)) and not is_encrypted(note):
                return UnderWay.model_validate_json(ledger.input(UNDER_WAY))
        return None

    def _record(self, resource: Resource, known_version: int) -> str:
        if (version := resource.inputs.get("formatVersion")) not in range(1, known_version + 1):
            raise Failure.of(
                "state_too_new",
                f"stack {self.name} holds a record of format {version}; "
                f"this release reads up to format {known_version}",
                "Upgrade Moorings.",
            )
        return str(resource.inputs.get("record"))
