"""Limits the engine to the items that differ, so that a small change makes a small run."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from moorings.contract.keys import ResourceKey
from moorings.contract.labels import LABEL_TYPE, labels_of
from moorings.contract.names import ITEM_TYPE, LEDGER_NAME, LEDGER_TYPE, PROVIDER_PREFIX
from moorings.contract.state import StackState
from moorings.engine.planning.prepare import Prepared
from moorings.engine.program import Program
from moorings.engine.stacks.edits import without


@dataclass(frozen=True)
class Work:
    """What the engine is given."""

    program: Program
    state: StackState
    targets: tuple[str, ...] = ()
    """URN patterns. With any, everything else is left as it is."""


def quiet_items(prepared: Prepared, settled: Collection[str]) -> set[str]:
    """Returns the items on which the desired state, the stack and the live cloud agree."""
    state = prepared.start
    held: dict[str, list[ResourceKey]] = defaultdict(list)
    unfinished = set()
    for resource in state.resources:
        if resource.is_cloud and (owner := state.item_of(resource)):
            held[owner.key].append(resource.key)
            if resource.is_unfinished:
                unfinished.add(owner.key)
    labels = {resource.key for resource in state.of_type(LABEL_TYPE)}
    quiet = {
        item.key
        for item in prepared.program.items
        if item.key in settled
        and item.key not in unfinished
        and state.items.get(item.key) == item
        and sorted(held[item.key]) == sorted(item.resources())
        and labels.issuperset(labels_of(item))
    }
    others = (item for item in prepared.program.items if item.key not in quiet)
    return quiet - {key for item in others for key in item.needs}


def sliced(prepared: Prepared, quiet: Collection[str]) -> Work:
    """Returns the stack without its quiet items, for a preview on a copy.

    Targets would not do: the engine starts every provider in a state, targeted or not.
    """
    items = tuple(item for item in prepared.program.items if item.key not in quiet)
    state = prepared.start
    cut = without(state, [r.urn for r in state.of_type(ITEM_TYPE) if r.name in quiet])
    in_use = {resource.provider.rpartition("::")[0] for resource in cut.resources}
    cut = without(cut, [provider.urn for provider in cut.providers if provider.urn not in in_use])
    return Work(replace(prepared.program, items=items), cut)


def targeted(prepared: Prepared, quiet: Collection[str]) -> Work:
    """Returns the whole stack with targets, since an `up` refuses a plan made on less."""
    part = sliced(prepared, quiet)
    # The engine deletes whatever depends on a target and is not declared. It runs the root and
    # the declared providers in any case.
    others = (r for r in prepared.start.resources if r.urn not in part.state.by_urn)
    shared = {urn for r in others for urn in (r.parent, r.provider.rpartition("::")[0])}
    package, stored = prepared.program.cloud.package, {r.name for r in prepared.start.providers}
    new_providers = {provider.name for provider in prepared.program.providers.values()} - stored
    keys = {
        ResourceKey(LEDGER_TYPE, LEDGER_NAME),
        *(resource.key for resource in part.state.resources if resource.urn not in shared),
        *(r.key for r in prepared.start.providers if r.urn not in shared),
        *(ResourceKey(PROVIDER_PREFIX + package, name) for name in new_providers),
        *(ResourceKey(ITEM_TYPE, item.key) for item in part.program.items),
        *(ResourceKey("$moorings:*:*", f"{item.key}*") for item in part.program.items),
        *(key for item in part.program.items for key in (*item.resources(), *labels_of(item))),
    }
    # Patterns, because the engine refuses a plain URN that is not in the state.
    patterns = tuple(f"**{key.type}::{key.name}" for key in sorted(keys))
    return Work(replace(prepared.program, quiet=frozenset(quiet)), prepared.start, patterns)
