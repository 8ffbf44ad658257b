"""Has the provider read a stack's resources, by a refresh on a throwaway copy of the state."""

from dataclasses import replace

from moorings.contract.findings import Reading
from moorings.contract.identities import reachable_scope, recorded_item
from moorings.contract.keys import ResourceKey, key_in
from moorings.engine.planning.narrow import Work
from moorings.engine.planning.refreshing import refreshed
from moorings.engine.program import Program
from moorings.engine.providers import assign_providers, caller_of, rebind
from moorings.engine.stacks.edits import without
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem

_MOST_ROUNDS = 3
_REMEDY = "Check that these credentials may read it, then run again."


def read_live(stack: Stack) -> Reading:
    """Returns the live resources. It writes nothing to the stack or the cloud.

    A failed refresh does not say what it did read, so it runs again without those that failed.
    """
    if not stack.state.cloud:
        return Reading()
    work = _with_current_identities(stack)
    failed: dict[ResourceKey, tuple[Problem, ...]] = {}
    for _ in range(_MOST_ROUNDS):
        state = without(work.state, [stack.state.cloud[key].urn for key in failed])
        try:
            # So that an error names its resource's URN in place of an item.
            urns = {key: resource.urn for key, resource in state.cloud.items()}
            live = refreshed(stack, replace(work, state=state), {*urns.values()}, urns)
            return Reading(live.state.cloud, failed)
        except Failure as failure:
            # The engine also blames the stack for a failed step.
            if not (pinned := [problem for problem in failure.problems if problem.items]):
                raise
        for problem in pinned:
            key = key_in(problem.items[0])
            told = replace(problem, code="unreadable", remedy=_REMEDY, items=())
            failed[key] = (*failed.get(key, ()), told)
        if failed.keys() >= work.state.cloud.keys():
            break
    message = "reads kept failing, so none of the stack's resources was compared"
    return Reading(
        failed=dict.fromkeys(stack.state.cloud, (Problem("unreadable", message),)) | failed
    )


def _with_current_identities(stack: Stack) -> Work:
    """Returns the state with providers that work now, since a refresh uses those in the state."""
    context, stored = stack.context, stack.state
    # The old half of a replacement shares its URN with the new one.
    whole = [raw for raw in stored.raw_resources if not raw.get("delete")]
    state = stored.edited(whole, pending_operations=[])
    state = without(state, [resource.urn for resource in state.gone.values()])
    recorded = {
        resource.urn: scope
        for resource in state.cloud.values()
        if (scope := recorded_item(state, resource).scope_of(resource))
    }
    declared = stack.current_scopes()
    reached = {scope: reachable_scope(context, scope, declared) for scope in {*recorded.values()}}
    providers = assign_providers(state, reached.values())
    stack.workspace.allow(scope.identity.login for scope in reached.values())
    by_urn = {urn: providers[caller_of(reached[scope].identity)] for urn, scope in recorded.items()}
    program = Program((), providers, state.ledger, stack.integration.cloud)
    return Work(program, rebind(state, by_urn))
