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
from moorings.engine.planning.approvals import seen_approvals
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.program import Program
from moorings.engine.providers import assign_providers, caller_of, changed_identities, rebind
from moorings.engine.stacks.edits import (
    amended,
    detached,
    in_region,
    with_found,
    with_holder,
    with_import,
    with_ledger,
    without,
)
from moorings.engine.stacks.stack import Stack
from moorings.inventory.identity import Identity, Login
from moorings.problems import Failure, Problem, explained
from moorings.support.concurrency import attempt, unwrap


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
    logins: frozenset[Login] = frozenset()
    """Those that the engine needs."""

    @property
    def keys(self) -> frozenset[str]:
        """Returns the keys of the items that are declared or still stored."""
        return frozenset((*(item.key for item in self.program.items), *self.start.items))


def prepare(
    stack: Stack,
    desired: Desired,
    lost_clusters: Collection[str] = (),
    left_alone: Collection[str] = (),
) -> Prepared:
    """Builds the program and its starting state, and checks each identity before any refresh.

    `left_alone` are the keys of frozen items that may be out of reach.
    """
    context, integration, state = stack.context, stack.integration, stack.state
    items, unreached = _reachable(stack, desired, left_alone)
    reached = [item for item in items if item.key not in unreached]
    declared = [scope for item in reached for scope in item.scopes()]
    wanted = {key: scope for item in items for key, scope in item.resources().items() if scope}
    for identity in {scope.identity for scope in declared}:
        context.aws.keys(identity)
    given_up = desired.released - {item.key for item in items}
    handed_over = [item for key, item in sorted(state.items.items()) if key in given_up]
    superseded = [r.urn for r in state.resources if r.is_cloud and r.key in desired.superseded]
    # The engine would call it a replacement, although there is nothing left to replace.
    superseded += [
        r.urn for r in state.gone.values() if recorded_item(state, r).key not in left_alone
    ]
    kept = without(_without_items(state, handed_over, wanted), superseded)
    kept = detached(kept, [r.urn for k, r in state.cloud.items() if k in desired.deleted_first])
    kept = _with_imports(kept, desired, integration.cloud.package)
    start = kept = amended(kept, desired.amended, left_alone)
    scopes: dict[str, Scope] = {}
    released: list[Resource] = []
    forgotten: list[Resource] = []
    by_key = {item.key: item for item in items}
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
        if item.key in left_alone:
            scopes[resource.urn] = by_key[item.key].scope_of(resource) or home
            continue
        with explained(item=item.name):
            scope = reachable_scope(context, home, declared)
            if integration.is_taken_over(context, kept, resource, scope):
                released.append(resource)
                continue
        scopes[resource.urn] = scope
        if home is not homes[0]:
            start = in_region(start, resource.urn, scope.region)

    idle = [scope for key in unreached for scope in by_key[key].scopes()]
    providers = assign_providers(state, declared, [*scopes.values(), *idle])
    in_use = [*declared, *(scope for scope in scopes.values() if scope not in idle)]
    provider_by_urn = {urn: providers[caller_of(scope.identity)] for urn, scope in scopes.items()}
    start = without(start, [resource.urn for resource in (*released, *forgotten)])
    staying = {resource.urn for resource in state.resources if resource.key in wanted}
    still_declared = {u: p for u, p in provider_by_urn.items() if u in staying}
    ordered = tuple(sorted(items, key=lambda item: item.key))
    built_with = code_digest(type(integration))
    # Items that were not looked at must not count as checked by new code.
    if lost_clusters or (state.ledger.built_with != built_with and state.items.keys() & left_alone):
        built_with = ""
    ledger = _next_ledger(kept, items, given_up, lost_clusters, built_with)
    ledger = _with_traces(ledger, kept, desired, left_alone)
    untried = {key for item in items if item.key in left_alone for key in item.resources()}
    never_made = tuple(key for key in state.ledger.never_made if key in untried)
    approvals = seen_approvals(
        state, items, stack.account.deletion_approvals if stack.account else ()
    )
    ledger = ledger.model_copy(update={"never_made": never_made, "approvals": approvals})
    stored = state.exported_items
    names = (item.name for item in items if item.key in left_alone)
    exported = {name: stored[name] for name in names if name in stored}
    return Prepared(
        Program(ordered, providers, ledger, integration.cloud, unreached, left_alone, exported),
        state,
        rebind(start, provider_by_urn),
        tuple(changed_identities(state, still_declared)),
        tuple(forgotten),
        (*map(_handed_over, handed_over), *(_released(state, resource) for resource in released)),
        frozenset(scope.identity.login for scope in in_use),
    )


def _with_imports(state: StackState, desired: Desired, package: str) -> StackState:
    items = state.items | {item.key: item for item in desired.items}
    state = state.with_entries(entry for found in desired.imports for entry in found.entries)
    for found in sorted((f for f in desired.imports if not f.entries), key=lambda f: f.resource):
        item = items[found.item]
        if item.scopes():
            state = with_found(with_holder(state, item, found.component), found)
        else:
            state = with_import(state, item, found, package)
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


def _reachable(
    stack: Stack, desired: Desired, left_alone: Collection[str]
) -> tuple[list[Item], frozenset[str]]:
    """Returns the items with working identities for the frozen, and the keys of those with none."""
    found = attempt(stack.current_scopes) if desired.frozen else []
    current = [] if left_alone and isinstance(found, Failure) else unwrap(found)

    def identity_for(scope: Scope) -> Identity:
        return reachable_scope(stack.context, scope, current).identity

    items, unreached = [], set()
    for item in desired.items:
        reached = attempt(item.reached_as, identity_for) if item.key in desired.frozen else item
        if isinstance(reached, Failure) and item.key not in left_alone:
            raise reached.about(item.name)
        if isinstance(reached, Failure):
            unreached.add(item.key)
        items.append(item if isinstance(reached, Failure) else reached)
    return items, frozenset(unreached)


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


def _with_traces(
    ledger: Ledger, state: StackState, desired: Desired, left_alone: Collection[str]
) -> Ledger:
    """Keeps the attempts that this run does not look into, and what stays deleted."""
    idle = desired.frozen | set(left_alone)
    unseen = {key for k, item in state.items.items() if k in idle for key in item.resources()}
    back = state.cloud.keys() & {key for item in desired.items for key in item.resources()}
    noted = state.ledger.recoverable if desired.recoverable is None else desired.recoverable
    traces = {
        "attempts": tuple(one for one in state.ledger.attempts if one.key in unseen),
        "recoverable": tuple(one for one in noted if one.key not in back),
    }
    return ledger.model_copy(update=traces)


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
        f"{noun} {resource.name} now serves something that this stack does not hold",
        "It stays in the cloud, and is dropped from the stack's state.",
        severity="warning",
    )
