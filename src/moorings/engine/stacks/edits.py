"""Edits of a state that change nothing in the cloud. Each returns a new state."""

import uuid
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from moorings.contract.desired import Import
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.names import ITEM_TYPE, LEDGER_TYPE, PROJECT, PROVIDER_PREFIX, STACK_TYPE
from moorings.contract.names import urn as urn_of
from moorings.contract.resource import has_secret, sealed
from moorings.contract.state import LEDGER_VERSION, UNDER_WAY, Ledger, StackState, record_inputs
from moorings.contract.traces import Attempt, UnderWay


def without(state: StackState, urns: Collection[str]) -> StackState:
    """Drops these resources, their children, and every mention of them."""
    gone = set(urns)
    if not gone:
        return state
    kept = []
    # A parent always stands before its children.
    for raw in state.raw_resources:
        if raw["urn"] in gone or raw.get("parent") in gone:
            gone.add(raw["urn"])
        else:
            kept.append(raw)
    return state.edited([without_dependencies(raw, gone) for raw in kept])


def only(state: StackState, urns: Iterable[str]) -> StackState:
    """Returns a state of these cloud resources, with the parents and providers that they need."""
    needed = {r.urn for r in state.resources if r.type in (STACK_TYPE, LEDGER_TYPE)}
    waiting = list(urns)
    while waiting:
        resource = state.by_urn[waiting.pop()]
        needed.add(resource.urn)
        waiting += {resource.parent, resource.provider_urn} - needed - {""}
    return without(state, state.by_urn.keys() - needed)


def with_times_of_arrival(wanted: StackState, stored: StackState) -> StackState:
    """Dates the resources that an edit takes in, as Pulumi's own import does.

    An approval covers no resource that is newer than itself.
    """
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    known = {(resource.urn, resource.id): resource.created for resource in stored.resources}
    entries = []
    for raw, resource in zip(wanted.raw_resources, wanted.resources, strict=True):
        created = known.get((resource.urn, resource.id), now)
        # One that `move` brings along has its time already.
        is_moved = resource.created and resource.urn not in stored.by_urn
        is_due = resource.is_cloud and created != resource.created and created and not is_moved
        entries.append(raw | {"created": created} if is_due else raw)
    return wanted.edited(entries) if entries != wanted.raw_resources else wanted


def detached(state: StackState, urns: Collection[str]) -> StackState:
    """Drops all dependencies on these resources, so that they can be deleted alone."""
    gone = set(urns)
    if not any(gone.intersection(raw.get("dependencies") or ()) for raw in state.raw_resources):
        return state
    return state.edited([without_dependencies(raw, gone) for raw in state.raw_resources])


def with_import(state: StackState, item: Item, wanted: Import, package: str) -> StackState:
    """Adds a resource with only its id, which a refresh then reads as it does for an import.

    The `import` option would fail unless all inputs matched the cloud already.
    """

    def entry(chain: str, name: str, **fields: Any) -> dict[str, Any]:
        kind = chain.rpartition("$")[2]
        return {
            "urn": urn_of(state.name, chain, name),
            "type": kind,
            "custom": "id" in fields,
            **fields,
        }

    root = entry(STACK_TYPE, f"{PROJECT}-{state.name}")
    inputs = {"version": version(f"pulumi-{package}")}
    provider = entry(
        PROVIDER_PREFIX + package,
        package,
        id=str(uuid.uuid4()),
        parent=root["urn"],
        inputs=inputs,
        outputs=inputs,
    )
    provider_id = known.id if (known := state.by_urn.get(provider["urn"])) else provider["id"]
    record = record_inputs(item, item.FORMAT_VERSION)
    holder = entry(ITEM_TYPE, item.key, parent=root["urn"], inputs=record)
    component = entry(f"{ITEM_TYPE}${wanted.component}", item.key, parent=holder["urn"])
    resource = entry(
        f"{ITEM_TYPE}${wanted.component}${wanted.resource.type}",
        wanted.resource.name,
        id=wanted.id,
        parent=component["urn"],
        provider=f"{provider['urn']}::{provider_id}",
        retainOnDelete=wanted.resource.type in item.NEVER_MADE,
    )
    entries = (root, provider, holder, component, resource)
    return state.edited(
        [*state.raw_resources, *(e for e in entries if e["urn"] not in state.by_urn)]
    )


def with_holder(state: StackState, item: Item, component: str) -> StackState:
    """Adds an item's record and its empty component, unless the state has the record."""
    if item.key in state.items:
        return state
    root = state.of_type(STACK_TYPE)[0].urn
    record, inputs = (
        urn_of(state.name, ITEM_TYPE, item.key),
        record_inputs(item, item.FORMAT_VERSION),
    )
    inner = urn_of(state.name, f"{ITEM_TYPE}${component}", item.key)
    entries = (
        {"urn": record, "type": ITEM_TYPE, "custom": False, "parent": root, "inputs": inputs},
        {"urn": inner, "type": component, "custom": False, "parent": record},
    )
    return state.edited([*state.raw_resources, *entries])


def with_found(state: StackState, wanted: Import) -> StackState:
    """Adds a resource below a component that the state has. `rebind` gives it its provider."""
    chain = f"{ITEM_TYPE}${wanted.component}"
    entry = {
        "urn": urn_of(state.name, f"{chain}${wanted.resource.type}", wanted.resource.name),
        "type": wanted.resource.type,
        "custom": True,
        "id": wanted.id,
        "parent": urn_of(state.name, chain, wanted.item),
        **{part: dict(wanted.known) for part in ("inputs", "outputs")},
    }
    return state.edited([*state.raw_resources, entry])


def without_dependencies(raw: dict[str, Any], gone: set[str]) -> dict[str, Any]:
    def remaining(urns: list[str] | None) -> list[str]:
        return [urn for urn in urns or [] if urn not in gone]

    edited = dict(raw)
    if "dependencies" in raw:
        edited["dependencies"] = remaining(raw["dependencies"])
    if by_property := raw.get("propertyDependencies"):
        edited["propertyDependencies"] = {k: remaining(urns) for k, urns in by_property.items()}
    if raw.get("deletedWith") in gone:
        del edited["deletedWith"]
    return edited


def with_ledger(state: StackState, ledger: Ledger) -> StackState:
    inputs = record_inputs(ledger, LEDGER_VERSION)
    return state.edited(
        [
            raw | {"inputs": raw["inputs"] | inputs} if raw["type"] == LEDGER_TYPE else raw
            for raw in state.raw_resources
        ]
    )


def with_under_way(state: StackState, note: UnderWay | None) -> StackState:
    """Notes in the state's ledger what an update may create, or takes that note away."""
    text = note.model_dump_json() if note else ""
    noted = {UNDER_WAY: sealed(text) if has_secret(text) else text} if note else {}

    def changed(raw: dict[str, Any]) -> dict[str, Any]:
        return raw | {"inputs": {k: v for k, v in raw["inputs"].items() if k != UNDER_WAY} | noted}

    return state.edited(
        [changed(raw) if raw["type"] == LEDGER_TYPE else raw for raw in state.raw_resources]
    )


def with_attempts(state: StackState, attempts: Iterable[Attempt]) -> StackState:
    remembered = (*state.ledger.attempts, *attempts)
    return with_ledger(state, state.ledger.model_copy(update={"attempts": remembered}))


def in_region(state: StackState, urn: str, region: str) -> StackState:
    return _with_values(state, {urn: {"region": region}})


def amended(
    state: StackState, values: Mapping[ResourceKey, Mapping[str, Any]], left_alone: Collection[str]
) -> StackState:
    """Gives resources these values, apart from those of the items that are left alone."""
    resources = (state.cloud[key] for key in values if key in state.cloud)
    going = (r for r in resources if (item := state.item_of(r)) and item.key not in left_alone)
    by_urn = {resource.urn: values[resource.key] for resource in going}
    return _with_values(state, by_urn) if by_urn else state


def _with_values(state: StackState, by_urn: Mapping[str, Mapping[str, Any]]) -> StackState:
    def changed(raw: dict[str, Any]) -> dict[str, Any]:
        values = by_urn[raw["urn"]]
        return raw | {part: {**raw.get(part, {}), **values} for part in ("inputs", "outputs")}

    return state.edited([changed(r) if r["urn"] in by_urn else r for r in state.raw_resources])
