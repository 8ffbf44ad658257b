"""From desired items and a stored state to a program and the state that the engine starts from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from moorings.contract.desired import Desired
from moorings.contract.identities import reachable_scope, recorded_item
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey, Scope
from moorings.contract.names import ITEM_TYPE
from moorings.contract.resource import Resource
from moorings.contract.state import Ledger, StackState
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.program import Program
from moorings.engine.providers import assign_providers, caller_of, changed_identities, rebind
from moorings.engine.stacks.edits import (
    detached,
    in_region,
    with_found,
    with_import,
    with_ledger,
    without,
)
from moorings.engine.stacks.stack import Stack
from moorings.problems import Problem


@dataclass(frozen=True)
class Prepared:
    program: Program
    stored: StackState
    """As the backend has it."""
    start: StackState
    """With providers rebound and released resources left out. `stored` itself if equal."""
    identity_changes: tuple[str, ...]
    forgotten: tuple[Resource, ...]
    warnings: tuple[Problem, ...]


def prepare(stack: Stack, desired: Desired, lost_clusters: Collection[str] = ()) -> Prepared:
    """Builds the program and its starting state, and checks each identity before any refresh."""
    context, integration, state = stack.context, stack.integration, stack.state
    items = _reachable(stack, desired)
    declared = [scope for item in items for scope in item.scopes()]
    wanted = {key: scope for item in items for key, scope in item.resources().items() if scope}
    for identity in {scope.identity for scope in declared}:
        context.aws.keys(identity)
    given_up = desired.released - {item.key for item in items}
    handed_over = [item for key, item in sorted(state.items.items()) if key in given_up]
    superseded = [r.urn for r in state.resources if r.is_cloud and r.key in desired.superseded]
    kept = without(_without_items(state, handed_over, wanted), superseded)
    kept = detached(kept, [r.urn for k, r in state.cloud.items() if k in desired.deleted_first])
    start = kept = _with_imports(kept, desired, integration.cloud.package)
    scopes: dict[str, Scope] = {}
    released: list[Resource] = []
    forgotten: list[Resource] = []
    for resource in (resource for resource in kept.resources if resource.is_cloud):
        if resource.key in wanted:
            scopes[resource.urn] = wanted[resource.key]
            continue
        item = recorded_item(kept, resource)
        if not item.scopes():
            continue
        homes = (item.scope_of(resource), item.fallback_scope(resource))
        home = next((s for s in homes if s and s.cluster not in lost_clusters), None)
        if home is None:
            forgotten.append(resource)
            continue
        scope = reachable_scope(context, home, declared)
        if integration.is_taken_over(context, state, resource, scope):
            released.append(resource)
            continue
        scopes[resource.urn] = scope
        if home is not homes[0]:
            start = in_region(start, resource.urn, scope.region)

    providers = assign_providers(state, declared, scopes.values())
    provider_by_urn = {urn: providers[caller_of(scope.identity)] for urn, scope in scopes.items()}
    start = without(start, [resource.urn for resource in (*released, *forgotten)])
    staying = {resource.urn for resource in state.resources if resource.key in wanted}
    still_declared = {u: p for u, p in provider_by_urn.items() if u in staying}
    ordered = tuple(sorted(items, key=lambda item: item.key))
    # After a `forget`, the other items were not looked at, and must not count as checked.
    built_with = "" if lost_clusters else code_digest(type(integration))
    ledger = _next_ledger(kept, items, given_up, lost_clusters, built_with)
    return Prepared(
        Program(ordered, providers, ledger, integration.cloud),
        state,
        rebind(start, provider_by_urn),
        tuple(changed_identities(state, still_declared)),
        tuple(forgotten),
        (*map(_handed_over, handed_over), *(_released(state, resource) for resource in released)),
    )


def _with_imports(state: StackState, desired: Desired, package: str) -> StackState:
    items = {item.key: item for item in desired.items}
    for found in sorted(desired.imports, key=lambda found: found.resource):
        item = items[found.item]
        state = (
            with_found(state, found) if item.scopes() else with_import(state, item, found, package)
        )
    return state


def _without_items(
    state: StackState, items: Sequence[Item], wanted: Collection[ResourceKey]
) -> StackState:
    """Drops the items, and in the same edit protects their Secrets from later pruning."""
    if not items:
        return state
    keys = {item.key for item in items}
    dropped, sharing = [], set()
    for resource in state.resources:
        if resource.is_cloud and (owner := state.item_of(resource)) and owner.key in keys:
            if resource.key in wanted:
                sharing.add(owner.key)
            else:
                dropped.append(resource.urn)
    # One that holds what another item still needs is left for the engine, which reparents that.
    dropped += [record.urn for record in state.of_type(ITEM_TYPE) if record.name in keys - sharing]
    places = {*state.ledger.released_secrets, *(i.secret.place for i in items if i.secret)}
    paths = {item.output_path for item in items if item.publishes}
    update = {
        "released_secrets": tuple(sorted(places)),
        "retired_outputs": tuple(p for p in state.ledger.retired_outputs if p not in paths),
    }
    return with_ledger(without(state, dropped), state.ledger.model_copy(update=update))


def _reachable(stack: Stack, desired: Desired) -> list[Item]:
    """Returns the items, with working identities in place of a frozen item's outdated ones."""
    current = stack.current_scopes() if desired.frozen else []
    return [
        item.reached_as(lambda scope: reachable_scope(stack.context, scope, current).identity)
        if item.key in desired.frozen
        else item
        for item in desired.items
    ]


def _next_ledger(
    state: StackState,
    items: Sequence[Item],
    given_up: Collection[str],
    lost_clusters: Collection[str],
    built_with: str,
) -> Ledger:
    recorded = [
        item for item in state.items.values() if item.publishes and item.key not in given_up
    ]
    published = {*state.ledger.retired_outputs, *(item.output_path for item in recorded)}
    targets = (*state.ledger.retired_secrets, *(i.secret.bare() for i in recorded if i.secret))
    written = {target.place: target for target in targets if target.cluster not in lost_clusters}
    places = {item.secret.place for item in items if item.secret}
    released = {*state.ledger.released_secrets} - places
    linked = {scope.cluster for item in items for scope in item.scopes()}
    return Ledger(
        retired_outputs=tuple(sorted(published - {i.output_path for i in items if i.publishes})),
        retired_secrets=tuple(written[p] for p in sorted(written.keys() - places - released)),
        released_secrets=tuple(sorted(released)),
        forgotten_clusters=tuple(
            sorted({*state.ledger.forgotten_clusters, *lost_clusters} - linked)
        ),
        built_with=built_with,
    )


def _handed_over(item: Item) -> Problem:
    return Problem(
        "released",
        f"{item.name} now belongs to another system",
        "Its resources, Secret and Vault path stay as they are; the stack's state drops them.",
        severity="warning",
    )


def _released(state: StackState, resource: Resource) -> Problem:
    noun = state.item_type.NOUNS[resource.type]
    return Problem(
        "released",
        f"{noun} {resource.name} now serves something that Moorings did not make",
        "It stays in the cloud, and is dropped from the stack's state.",
        severity="warning",
    )
