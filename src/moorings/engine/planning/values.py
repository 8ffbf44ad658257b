"""The values behind a stack's changes, by which a saved plan is told from a look-alike.

They come from the items' records, which decide every input and hold no secret.
"""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey, Scope
from moorings.contract.plan import DESTRUCTIVE, ItemPlan
from moorings.contract.state import StackState
from moorings.engine.planning.prepare import Prepared
from moorings.inventory.identity import Identity
from moorings.support.grouping import grouped

VICTIM = "id of "
"""Starts the path of the value that says which resource a change destroys."""
UNDONE = "outside change of "
"""Starts the path of a digest of a live value that a change overwrites."""


def values_behind(prepared: Prepared, plans: Sequence[ItemPlan]) -> dict[str, dict[str, str]]:
    """Returns the values, by name and dotted path, of each item that the plan changes."""
    stored, changing = prepared.stored, {plan.name for plan in plans}
    values: dict[str, dict[str, str]] = {}
    for item in prepared.program.items:
        old = stored.items.get(item.key)
        if item.name in changing or old is None or (old != item and _of(old) != _of(item)):
            values[item.name] = _of(item)
    for plan in plans:
        for change in (change for change in plan.changes if change.op in DESTRUCTIVE):
            victim = stored.ids.get(ResourceKey(change.type, change.name), "")
            values.setdefault(plan.name, {})[f"{VICTIM}{change.noun} {change.name}"] = victim
        for change in (change for change in plan.changes if change.op in ("update", "replace")):
            for path, live in grouped((v.path, v.old) for v in change.values if v.undoes).items():
                undone = f"{UNDONE}{change.noun} {change.name}: {path}"
                values.setdefault(plan.name, {})[undone] = _digest(live)
    return values


def replaced_records(prepared: Prepared, names: Collection[str]) -> dict[str, str]:
    """Returns a digest of the stored values of each of these items that the state holds."""
    held = prepared.stored.items
    return {
        item.name: _digest(_of(held[item.key]))
        for item in prepared.program.items
        if item.name in names and item.key in held
    }


def recorded_values(state: StackState) -> dict[str, dict[str, str]]:
    return {item.name: _of(item) for item in state.items.values()}


def is_edited(old: Item | None, new: Item | None) -> bool:
    """Returns whether the inventory declares the item otherwise than at the last apply."""
    return not (old and new) or _of(old.declaration()) != _of(new.declaration())


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _of(item: Item) -> dict[str, str]:
    """Returns the item's values. Moving a file or rotating a key does not change them."""

    def keyless(scope: Scope) -> Identity:
        login = scope.identity.login.model_copy(
            update={"secret_path": None, "secret_version": None}
        )
        return Identity(login=login, role=scope.identity.role)

    record = item.reached_as(keyless).model_dump(mode="json", exclude={*item.UNREVIEWED})
    return dict(_flattened(record))


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(v, dict) for v in value):
            yield from _flattened({str(n): v for n, v in enumerate(value)}, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, json.dumps(value, ensure_ascii=False, sort_keys=True)
