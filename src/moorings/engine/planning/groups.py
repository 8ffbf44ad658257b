"""Divides a stack's items into groups, so that no engine run needs more providers than fit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from moorings.contract.names import name_in
from moorings.contract.plan import DESTRUCTIVE, ItemPlan
from moorings.contract.state import StackState
from moorings.engine.program import Program

Group = frozenset[str]
"""The keys of items."""


class Bundle(NamedTuple):
    """Items that one engine run has to see together."""

    keys: Group
    providers: frozenset[str]


def providers_of(program: Program, state: StackState, keys: Collection[str]) -> dict[str, set[str]]:
    """Returns the names of the providers that each of these items needs, as declared or stored."""
    found: dict[str, set[str]] = {key: set() for key in keys}
    for item in (item for item in program.items if item.key in found):
        found[item.key] |= program.providers_for(item)
    for resource in state.resources:
        if resource.is_cloud and (owner := state.item_of(resource)) and owner.key in found:
            found[owner.key].add(name_in(resource.provider_urn))
    return found


def count_providers(program: Program, state: StackState, keys: Collection[str]) -> int:
    return len(set[str]().union(*providers_of(program, state, keys).values()))


def bundles_of(program: Program, state: StackState, keys: Collection[str]) -> list[Bundle]:
    """Keeps together the items that use each other, or between which a resource passes."""
    forms = [item for item in (*program.items, *state.items.values()) if item.key in keys]
    claimants: dict[object, set[str]] = defaultdict(set)
    for item in forms:
        claimants[item.key] |= {item.key, *(o.key for o in forms if item.depends_on(o))}
        for resource_key in item.resources():
            claimants[resource_key].add(item.key)
    for resource in state.resources:
        if (owner := state.item_of(resource)) and owner.key in keys:
            used = (state.by_urn.get(u) for u in (resource.deleted_with, *resource.dependencies))
            for claimed in (resource, *filter(None, used)):
                claimants[claimed.key].add(owner.key)
    tied = {key: frozenset([key]) for key in keys}
    for sharing in claimants.values():
        joined = frozenset[str]().union(*(tied[key] for key in sharing))
        tied |= dict.fromkeys(joined, joined)
    needs = providers_of(program, state, keys)
    found = (
        Bundle(one, frozenset[str]().union(*map(needs.__getitem__, one)))
        for one in {*tied.values()}
    )
    return sorted(found, key=lambda bundle: min(bundle.keys))


def packed(bundles: Iterable[Bundle], most: int) -> list[Group]:
    """Fills each group with what needs the fewest more providers, so that few start twice."""
    waiting, groups = list(bundles), []
    while waiting:
        keys, started = set[str](), set[str]()
        while waiting:
            best = min(waiting, key=lambda bundle: len(bundle.providers - started))
            if keys and len(started | best.providers) > max(most, len(started)):
                break
            started |= best.providers
            keys = keys.union(*(b.keys for b in waiting if b.providers <= started))
            waiting = [bundle for bundle in waiting if not bundle.providers <= started]
        groups.append(frozenset(keys))
    return groups


def in_safe_order(bundles: Sequence[Bundle], plans: Iterable[ItemPlan], most: int) -> list[Group]:
    """Returns groups that make before they break, as the steps of a single update do."""
    if len(groups := packed(bundles, most)) < 2:
        return groups
    ops = {plan.key: {change.op for change in plan.changes} for plan in plans}

    def stage(bundle: Bundle) -> int:
        own = set[str]().union(*(ops.get(key, ()) for key in bundle.keys))
        return 0 if own.isdisjoint(DESTRUCTIVE) else 2 if own == {"delete"} else 1

    return [g for n in range(3) for g in packed((b for b in bundles if stage(b) == n), most)]
