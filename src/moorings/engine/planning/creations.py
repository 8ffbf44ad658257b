"""Plans an apply that only adds new items, without the cost of an engine preview."""

from collections.abc import Collection
from dataclasses import replace

from moorings.contract.names import urn
from moorings.contract.resource import Resource, masked
from moorings.contract.traces import with_ids
from moorings.engine.automation.jobs import Step
from moorings.engine.planning.groups import bundles_of, count_providers, packed
from moorings.engine.planning.narrow import unexported
from moorings.engine.planning.noting import traced
from moorings.engine.planning.planned import Planned, Updates


def can_only_create(run: Planned, quiet: Collection[str]) -> bool:
    """Returns whether all other items are new, and the integration has seen nothing in their way.

    No engine plan holds such an update. Its targets do, which name nothing that exists.
    """
    state, start = run.state, run.prepared.start
    if run.desired.settled is None or run.stack.context.settings.full or state.pending:
        return False
    if not (start.cloud or state.cloud or state.items):
        return True
    new = [item for item in run.prepared.program.items if item.key not in quiet]
    keys = {key for item in new for key in item.resources()}
    return (
        bool(keys)
        and start is state
        and state.items.keys() <= {*quiet}
        and not unexported(run.prepared, quiet)
        and not any(resource.key in keys or resource.is_unfinished for resource in state.resources)
        and not any("*" in key.name for key in keys)
        and not run.desired.clearings
    )


def with_creations(run: Planned, quiet: Collection[str]) -> Planned:
    """Plans a create of each resource of the items that are not quiet."""
    stack, program, start = run.stack, run.prepared.program, run.prepared.start
    stack.workspace.environment()
    new = run.prepared.keys.difference(quiet)
    entries = traced(run, new) if start.item_type.LISTS_VALUES else None
    inputs = {r.key: with_ids(r.inputs, {}) for r in map(Resource.parse, entries or ())}
    steps = tuple(
        Step("create", urn(stack.name, *key), key.type, wanted=masked(inputs.get(key, {})))
        for item in program.items
        if item.key in new
        for key in item.resources()
    )
    groups, most = [new], stack.workers.capacity.providers
    if count_providers(program, start, new) > most:
        groups = packed(bundles_of(program, start, new), most)
    up = Updates(start, tuple(groups), only_creates=True, traced=entries)
    return replace(run, up=up, steps=steps).with_plan(items=run.changes_of(steps))
