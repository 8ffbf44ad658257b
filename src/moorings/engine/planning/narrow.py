"""Limits the engine to the items that differ, so that a small change makes a small run."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.labels import LABEL_TYPE, labels_of
from moorings.contract.names import ITEM_TYPE, LEDGER_NAME, LEDGER_TYPE, PROVIDER_PREFIX
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import pattern_for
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


def as_recorded(state: StackState, items: Iterable[Item]) -> set[str]:
    """Returns the keys of the items that the stack holds whole, and just as they are declared."""
    held: dict[str, list[ResourceKey]] = defaultdict(list)
    unfinished = set()
    for resource in state.resources:
        if resource.is_cloud and (owner := state.item_of(resource)):
            held[owner.key].append(resource.key)
            if resource.is_unfinished:
                unfinished.add(owner.key)
    labels = {resource.key for resource in state.of_type(LABEL_TYPE)}
    return {
        item.key
        for item in items
        if item.key not in unfinished
        and _is_same(state.items.get(item.key), item)
        and sorted(held[item.key]) == sorted(item.resources())
        and labels.issuperset(labels_of(item))
    }


def quiet_items(prepared: Prepared, settled: Collection[str]) -> set[str]:
    """Returns the items on which the desired state, the stack and the live cloud agree."""
    return as_recorded(prepared.start, (i for i in prepared.program.items if i.key in settled))


def unexported(prepared: Prepared, quiet: Collection[str], stale: Collection[str] = ()) -> set[str]:
    """Returns the quiet items that an update must declare, for the sake of the stack's outputs."""
    program, exported = prepared.program, prepared.stored.exported_items
    items = (i for i in program.items if i.key in quiet and i.key not in program.left_alone)
    return {item.key for item in items if item.key in stale or item.name not in exported}


def declaring(prepared: Prepared, keys: Collection[str]) -> Program:
    """Returns the program of these items, and of those that they use."""
    declared = _with_used(prepared.program, keys)
    return _program_of(prepared, declared, declared.difference(keys))


def sliced(prepared: Prepared, quiet: Collection[str]) -> Work:
    """Returns the program and the state of the items that differ, for a preview on a copy.

    Targets alone would not do: an old engine starts every provider in a state.
    """
    active = prepared.keys.difference(quiet)
    declared = _with_used(prepared.program, active)
    state = _cut(prepared.start, {*quiet} - declared)
    targets = () if declared <= active else _targets(prepared.program, state, quiet)
    return Work(_program_of(prepared, declared, quiet), state, targets)


def targeted(prepared: Prepared, quiet: Collection[str], exporting: Collection[str] = ()) -> Work:
    """Returns the program of the items that differ, for the whole state and with targets.

    The stack's outputs of the quiet items stay as they are, unless these are `exporting`.
    """
    state, whole, exported = prepared.start, prepared.program, prepared.stored.exported_items
    # The engine would delete a target that is not declared, and whatever depends on one.
    beyond_targets = _beyond_patterns(whole, state, quiet)
    absent = beyond_targets - _dependents(state, beyond_targets) - {*exporting}
    declared = _with_used(whole, prepared.keys - absent)
    names = (item.name for item in whole.items if item.key not in declared)
    kept = {**{name: exported[name] for name in names if name in exported}, **whole.kept_outputs}
    program = replace(_program_of(prepared, declared, quiet), kept_outputs=kept)
    return Work(program, state, _targets(whole, state, quiet))


def _is_same(recorded: Item | None, item: Item) -> bool:
    """Compares as the record would be written, without the values that it must not hold."""
    return recorded == item or bool(recorded and recorded.model_dump() == item.model_dump())


def _program_of(prepared: Prepared, declared: set[str], quiet: Collection[str]) -> Program:
    items = tuple(item for item in prepared.program.items if item.key in declared)
    return replace(prepared.program, items=items, quiet=frozenset(declared.intersection(quiet)))


def _with_used(program: Program, wanted: Collection[str]) -> set[str]:
    """Returns those that are declared, with the items from which their programs take values."""
    items = {item.key: item for item in program.items}
    added = keys = items.keys() & wanted
    while added:
        users, others = [items[key] for key in added], items.keys() - keys
        added = {key for key in others if any(user.depends_on(items[key]) for user in users)}
        keys = keys | added
    return keys


def _beyond_patterns(program: Program, state: StackState, quiet: Collection[str]) -> set[str]:
    """Returns the quiet items that no target can match. That of `role1` matches `role10` too."""
    items = [item for item in (*program.items, *state.items.values()) if item.key not in quiet]
    names = (name for item in items for name in (item.key, *(k.name for k in item.resources())))
    if any("*" in name for name in names):
        return set()
    prefixes = tuple(item.key for item in items)
    components = (r for r in state.resources if not r.is_custom and r.name.startswith(prefixes))
    return {*quiet} - {owner.key for owner in map(state.item_of, components) if owner}


def _dependents(state: StackState, quiet: Collection[str]) -> set[str]:
    """Returns the quiet items that have a resource which depends on one of the others."""
    keys, reached = set[str](), set[str]()
    # A resource stands after all that it depends on.
    for resource in state.resources:
        if owner := state.item_of(resource):
            sources = (resource.parent, resource.deleted_with, *resource.dependencies)
            if owner.key not in quiet or not reached.isdisjoint(sources):
                reached.add(resource.urn)
                keys.add(owner.key)
    return keys.intersection(quiet)


def _cut(state: StackState, keys: Collection[str]) -> StackState:
    """Returns the state without these items, and without the providers that only they use."""
    cut = without(state, [r.urn for r in state.of_type(ITEM_TYPE) if r.name in keys])
    in_use = {resource.provider_urn for resource in cut.resources}
    return without(cut, [provider.urn for provider in cut.providers if provider.urn not in in_use])


def _targets(program: Program, state: StackState, quiet: Collection[str]) -> tuple[str, ...]:
    part, items = _cut(state, quiet), [item for item in program.items if item.key not in quiet]
    # Neither the root nor a provider of a quiet item may be a target, or the engine would delete
    # that item. It runs the root and the declared providers in any case.
    others = (resource for resource in state.resources if resource.urn not in part.by_urn)
    shared = {urn for r in others for urn in (r.parent, r.provider_urn)}
    stored = {provider.name for provider in state.providers}
    new_providers = {provider.name for provider in program.providers.values()} - stored
    keys = {
        ResourceKey(LEDGER_TYPE, LEDGER_NAME),
        *(resource.key for resource in part.resources if resource.urn not in shared),
        *(provider.key for provider in state.providers if provider.urn not in shared),
        *(ResourceKey(PROVIDER_PREFIX + program.cloud.package, name) for name in new_providers),
        *(ResourceKey(ITEM_TYPE, item.key) for item in items),
        *(ResourceKey("$moorings:*:*", f"{item.key}*") for item in items),
        *(key for item in items for key in (*item.resources(), *labels_of(item))),
    }
    return tuple(map(pattern_for, sorted(keys)))
