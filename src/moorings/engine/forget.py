"""Lets go of clusters that are gone: cleans the surviving side, and drops the rest from state."""

from collections.abc import Collection
from dataclasses import replace

from moorings.engine.integration import Item, Scope
from moorings.engine.pipeline import Pipeline, check_free
from moorings.engine.plan import Plan
from moorings.engine.prepare import prepare
from moorings.engine.reach import GONE_CODES, with_current_login
from moorings.engine.stack import Stack
from moorings.engine.stack_run import StackRun
from moorings.problems import Failure
from moorings.words import did_you_mean


def plan_forgetting(pipeline: Pipeline, clusters: Collection[str]) -> Plan:
    """Plans nothing else: all other items stay as they are recorded."""
    stacks = pipeline.find_stacks()
    held = {
        stack.name: {c for item in stack.state.items.values() for c in _clusters(item)}
        for stack in stacks
    }
    known = set().union(*held.values())
    if (unknown := sorted({*clusters} - known)) and not pipeline.plan.exit_code():
        remedy = did_you_mean(unknown[0], known) + "`moorings outputs` lists what the stacks hold."
        raise Failure.of("not_found", f"no stack holds anything of cluster {unknown[0]}", remedy)
    concerned = [stack for stack in stacks if held[stack.name] & {*clusters}]
    pipeline.adopt(concerned, lambda stack: _begin(stack, clusters))
    return pipeline.plan_adopted(to_apply=True)


def _begin(stack: Stack, clusters: Collection[str]) -> StackRun:
    check_free(stack)
    items = stack.state.items.values()
    for scope in {scope for item in items for scope in item.scopes() if scope.cluster in clusters}:
        if _is_there(stack, scope):
            raise Failure.of(
                "still_there",
                f"{scope.id} of cluster {scope.cluster} exists, and {stack.name} can reach it",
                "Remove the cluster's connections and apply, which cleans both sides.",
            )
    kept = [item for item in items if not _clusters(item) & {*clusters}]
    prepared = prepare(stack.context, stack.integration, stack.state, kept, clusters)
    # The other items are not looked at, so the next run must not take them as checked.
    ledger = prepared.program.ledger.model_copy(update={"built_with": ""})
    prepared = replace(prepared, program=replace(prepared.program, ledger=ledger))
    return StackRun(stack, prepared, {item.key for item in kept}, leaves_settled_alone=True)


def _is_there(stack: Stack, scope: Scope) -> bool:
    """A service that is down proves nothing, and fails."""
    identity = with_current_login(stack.context, scope.identity)
    try:
        return stack.integration.is_present(stack.context, replace(scope, identity=identity))
    except Failure as failure:
        if all(problem.code in GONE_CODES for problem in failure.problems):
            return False
        raise


def _clusters(item: Item) -> set[str]:
    return {scope.cluster for scope in item.scopes() if scope.cluster}
