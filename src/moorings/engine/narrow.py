"""Cuts a stack down to the items that differ, so that a small change makes a small run."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from moorings.engine.edits import without
from moorings.engine.integration import ResourceKey
from moorings.engine.names import ITEM_TYPE, PROVIDER_TYPE
from moorings.engine.prepare import Prepared
from moorings.engine.program import Program
from moorings.engine.providers import caller_of
from moorings.engine.state import StackState


@dataclass(frozen=True)
class Slice:
    program: Program
    state: StackState


def quiet_items(prepared: Prepared, settled: Collection[str]) -> set[str]:
    """The items on which the desired state, the stack's state and the live cloud agree."""
    state = prepared.start
    held: dict[str, list[ResourceKey]] = defaultdict(list)
    unfinished = set()
    for resource in state.resources:
        if resource.is_cloud and (owner := state.item_of(resource)):
            held[owner.key].append(resource.key)
            if resource.is_unfinished:
                unfinished.add(owner.key)
    return {
        item.key
        for item in prepared.program.items
        if item.key in settled
        and item.key not in unfinished
        and state.items.get(item.key) == item
        and sorted(held[item.key]) == sorted(item.resources())
    }


def slice_without(prepared: Prepared, quiet: Collection[str]) -> Slice:
    """The engine starts every provider in a state, so the quiet items' providers are cut too."""
    program, state = prepared.program, prepared.start
    items = tuple(item for item in program.items if item.key not in quiet)
    cut = without(state, [r.urn for r in state.of_type(ITEM_TYPE) if r.name in quiet])

    names = {caller: provider.name for caller, provider in program.providers.items()}
    needed = {names[caller_of(scope.identity)] for item in items for scope in item.scopes()}
    in_use = {resource.provider.rpartition("::")[0] for resource in cut.resources}
    idle = [
        p.urn for p in cut.of_type(PROVIDER_TYPE) if p.urn not in in_use and p.name not in needed
    ]
    cut = without(cut, idle)

    # A provider that loses its last resource in the slice may still serve a quiet item.
    declared = {caller_of(scope.identity) for item in program.items for scope in item.scopes()}
    present = {provider.name for provider in cut.providers}
    sliced = replace(
        program,
        items=items,
        other_outputs={i.name: i.outputs(state.ids) for i in program.items if i.key in quiet},
        kept_providers=frozenset(caller for caller in declared if names[caller] in present),
    )
    return Slice(sliced, cut)
