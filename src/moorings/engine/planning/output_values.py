"""Which values a stack publishes, and to where."""

import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.state import Ledger, StackState
from moorings.engine.planning.planned import Planned
from moorings.problems import Origin
from moorings.publish.namespace import Delivery, WantedSecret
from moorings.publish.target import OutputChange
from moorings.publish.vault import Values


@dataclass
class Outputs:
    """What one stack publishes."""

    ledger: Ledger
    check_fresh: Callable[[], None]
    by_path: dict[str, Values] = field(default_factory=dict)
    secrets: list[WantedSecret] = field(default_factory=list)
    has_readers: bool = False
    """Whether applications depend on any of the values."""
    withheld: list[str] = field(default_factory=list)
    """In words, the Secrets that are left as they are."""


def outputs_of(
    run: Planned, resources: Mapping[ResourceKey, Resource], *, as_applied: bool = False
) -> Outputs:
    program, settings = run.prepared.program, run.stack.context.settings
    values_of = _applied_values if as_applied or settings.light else _declared_values
    outputs = Outputs(run.state.ledger if settings.light else program.ledger, _freshness_check(run))
    going = (item for item in program.items if item.key not in run.left_alone)
    for item in (item for item in (*going, *run.interrupted.values()) if item.publishes):
        target = item.secret
        is_spared = item.destination and item.destination.place in run.desired.spared_secrets
        if is_spared:
            values: Values = {}
        elif item.key in run.interrupted:
            values = _applied_values(run, item, finished_resources(run.state))
        else:
            values = values_of(run, item, resources)
        if values:
            outputs.by_path[item.output_path] = values
            outputs.has_readers |= item.destination is not None
        if target and values:
            is_reader = run.stack.context.distrusts_templates
            untrusted = unapplied_templates(run.state, item) if is_reader else frozenset()
            outputs.secrets.append(WantedSecret(target, values, Origin(item.file), untrusted))
        elif is_spared:
            outputs.withheld.append(f"the Secret of {item.name} is left alone")
        elif item.destination and settings.light and not values and item.outputs(resources):
            outputs.withheld.append(f"the Secret of {item.name} waits for a full apply")
    return outputs


def _declared_values(run: Planned, item: Item, resources: Mapping[ResourceKey, Resource]) -> Values:
    return item.outputs(resources)


def _applied_values(run: Planned, item: Item, resources: Mapping[ResourceKey, Resource]) -> Values:
    """Returns the applied values, or none if their path or Secret has not been applied yet."""
    recorded = run.state.items.get(item.key)
    if recorded is None or _places(recorded) != _places(item):
        return {}
    # A record holds no secret, so what is copied from Vault comes with the declared item.
    declared = item.outputs(resources)
    values = {
        key: declared.get(key) if value is None else value
        for key, value in recorded.outputs(resources).items()
    }
    return {} if None in values.values() else values


def _places(item: Item) -> tuple[object, ...]:
    return item.output_path, item.secret and item.secret.place


def unapplied_templates(state: StackState, item: Item) -> frozenset[str]:
    """Returns the keys whose templates are new, and so may not have been reviewed."""

    def templates(of: Item | None) -> set[tuple[str, str]]:
        return {*of.secret.template.items()} if of and of.secret and of.secret.template else set()

    return frozenset(key for key, _ in templates(item) - templates(state.items.get(item.key)))


def secret_changes_by_records(run: Planned, delivery: Delivery) -> Iterator[OutputChange]:
    """Yields what the edits do to Secrets, if those are as the last apply left them."""
    recorded = {item.secret.place: item.secret for item in run.state.items.values() if item.secret}
    for target in (wanted.target for wanted in delivery.wanted):
        if target != (old := recorded.get(target.place)):
            yield OutputChange("update" if old else "create", str(target.place), (), "kubernetes")
    for target in (target for target in delivery.retired if target.place not in delivery.kept):
        yield OutputChange("delete", str(target.place), (), "kubernetes")


def finished_resources(state: StackState) -> dict[ResourceKey, Resource]:
    unsure = {operation.resource.key for operation in state.pending}
    return {k: r for k, r in state.cloud.items() if not (r.is_unfinished or k in unsure)}


def has_stale_state(run: Planned) -> bool:
    """Returns whether the refresh found what the state needs, though no resource has to change.

    Other differences are not worth an update: a database reports a new backup time in each run.
    """
    stored, live = run.state.cloud, _refreshed_resources(run)
    items = [item for item in run.prepared.program.items if item.key not in run.desired.frozen]
    return any(
        any(key in stored and stored[key].is_unfinished for key in item.resources())
        or (item.publishes and item.outputs(live) != item.outputs(stored))
        for item in items
    )


def _refreshed_resources(run: Planned) -> dict[ResourceKey, Resource]:
    return {
        key: replace(old, outputs={**old.outputs, **run.refreshed.get(key, {})})
        for key, old in run.state.cloud.items()
    }


def foreseen_resources(run: Planned) -> dict[ResourceKey, Resource]:
    """Returns the stack's resources as the cloud has them, less whatever the plan will change."""
    resources = _refreshed_resources(run)
    for change in run.plan.changes:
        key = ResourceKey(change.type, change.name)
        if change.op in ("create", "replace"):
            resources.pop(key, None)
        elif change.op == "update" and (old := resources.get(key)):
            resources[key] = replace(
                old,
                inputs={k: value for k, value in old.inputs.items() if k not in change.fields},
                outputs={k: value for k, value in old.outputs.items() if k not in change.fields},
            )
    return resources


def _freshness_check(run: Planned) -> Callable[[], None]:
    """Returns a check that fails if another run has applied to the stack meanwhile."""
    one_at_a_time = threading.Lock()

    def check() -> None:
        with one_at_a_time:
            if not run.stack.read_again().same_as(run.state):
                raise run.stack.changed_meanwhile()

    return check
