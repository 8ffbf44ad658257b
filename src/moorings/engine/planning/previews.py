"""Asks the engine what it would do to a stack: in one run, or in groups that fit the memory."""

from collections.abc import Collection
from dataclasses import replace

from moorings.contract.keys import ResourceKey, key_in
from moorings.contract.resource import MASK
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Job, Outcome
from moorings.engine.planning.clearings import CLEAR, clearing_steps
from moorings.engine.planning.groups import bundles_of, count_providers, in_safe_order, packed
from moorings.engine.planning.narrow import Work, as_recorded, sliced, targeted, unexported
from moorings.engine.planning.output_values import has_stale_state
from moorings.engine.planning.planned import Planned, Updates
from moorings.engine.planning.read_only import with_read_only_roles
from moorings.engine.planning.refreshing import refreshed
from moorings.engine.planning.steps import is_cloud_change
from moorings.problems import Failure


def previewed(
    run: Planned, quiet: Collection[str], *, to_apply: bool, stale: Collection[str] = ()
) -> Planned:
    """Plans all but the quiet items. The stack's outputs of the `stale` ones may be wrong."""
    prepared, start = run.prepared, run.prepared.start
    # Asked now, so that a missing passphrase fails the preview and not only the apply.
    run.stack.workspace.environment(decrypting=not run.stack.context.settings.is_read_only)
    active = prepared.keys.difference(quiet)
    exporting = unexported(prepared, quiet, stale) if to_apply else set()
    reads = bool(_resources_of(start, active))
    # An engine that refreshes first starts each provider twice, and keeps both processes.
    processes = count_providers(prepared.program, start, active | exporting) * (1 + reads)
    if processes > run.stack.workers.capacity.providers:
        return _in_groups(run, active | (exporting - run.desired.frozen))
    if not quiet:
        work = Work(prepared.program, start)
    else:
        work = targeted(prepared, quiet, exporting) if to_apply else sliced(prepared, quiet)
    outcome, job = preview(run, work, refresh=reads)
    run = _with_steps(run, outcome)
    up = Updates(start, (active | exporting,), job)
    return replace(run, up=up if _has_work(run, outcome) else None)


def preview(run: Planned, work: Work, *, refresh: bool) -> tuple[Outcome, Job]:
    """Runs the engine once. Returns its steps, and the update that can take no others."""
    stack = run.stack
    real = workspace = stack.workspace
    # A reader plans on a copy, and so needs the stack's key only if it holds secrets.
    if is_reader := stack.context.settings.is_read_only:
        work = with_read_only_roles(work, stack.context)
    if is_reader or not run.state.exists or work.state is not run.state:
        workspace = real.copy_holding(work.state.deployment)
    job = workspace.job("preview", work.program, plan_file=real.folder / "plan.json")
    job = replace(job, refresh=refresh, targets=work.targets, owners=owners_in(run))
    outcome = stack.run_job(job, workspace.environment, stack.providers_started(job, work.state))
    if outcome.problems:
        raise Failure(*outcome.problems)
    declared = {item.key for item in work.program.items}
    clearings = clearing_steps(run.desired, work.state, outcome.steps, declared)
    outcome = replace(outcome, steps=(*clearings, *outcome.steps))
    deleted = (step.urn for step in outcome.steps if step.op == "delete")
    return outcome, replace(
        job,
        action="up",
        stack=real.qualified_name,
        folder=real.folder,
        refresh=_needs_refresh(run, outcome),
        deleted_first=tuple(urn for urn in deleted if key_in(urn) in run.desired.deleted_first),
    )


def owners_in(run: Planned) -> dict[ResourceKey, str]:
    """Returns the name of each resource's item."""
    state, items = run.prepared.start, run.prepared.program.items
    stored = {r.key: o.name for r in state.resources if r.is_cloud and (o := state.item_of(r))}
    return stored | {key: item.name for item in items for key in item.resources()}


def _in_groups(run: Planned, active: frozenset[str]) -> Planned:
    """Refreshes first, and then previews each group on a copy, so no provider runs twice over."""
    program, most = run.prepared.program, run.stack.workers.capacity.providers
    whole = Work(program, run.prepared.start)
    live = refreshed(run.stack, whole, _resources_of(whole.state, active), owners_in(run))
    fresh = replace(run.prepared, start=live.state)
    bundles = bundles_of(program, whole.state, active)
    works = (sliced(fresh, fresh.keys - group) for group in packed(bundles, most))
    steps = (step for work in works for step in preview(run, work, refresh=False)[0].steps)
    outcome = Outcome(
        tuple(dict.fromkeys(steps)),
        refresh_dropped_resources=live.has_dropped,
        refreshed=live.outputs,
    )
    run = _with_steps(run, outcome)
    if not _has_work(run, outcome):
        return run
    # An update also stores what no step shows, such as outputs and options.
    is_current = run.state.ledger.built_with == program.ledger.built_with and run.stack.is_sound
    idle = as_recorded(live.state, program.items) if is_current else set()
    idle -= {plan.key for plan in run.plan.items} | unexported(fresh, idle)
    due = [bundle for bundle in bundles if not bundle.keys <= idle]
    groups = in_safe_order(due, run.plan.items, most) or [frozenset()]
    return replace(run, up=Updates(live.state, tuple(groups)))


def _resources_of(state: StackState, keys: Collection[str]) -> set[str]:
    cloud = (resource for resource in state.resources if resource.is_cloud)
    return {r.urn for r in cloud if (owner := state.item_of(r)) and owner.key in keys}


def _with_steps(run: Planned, outcome: Outcome) -> Planned:
    run = replace(run, steps=outcome.steps, refreshed=outcome.refreshed)
    return run.with_plan(items=run.changes_of(outcome.steps))


def _has_work(run: Planned, outcome: Outcome) -> bool:
    return (
        run.prepared.start is not run.state
        or has_stale_state(run)
        or any(step.op != "same" for step in outcome.steps)
        or outcome.refresh_dropped_resources
        # Only an update that succeeds lets later runs skip the engine again.
        or (run.desired.settled is not None and not run.stack.is_sound)
    )


def _needs_refresh(run: Planned, outcome: Outcome) -> bool:
    updates = [step for step in outcome.steps if step.op == "update" and is_cloud_change(step)]
    return (
        outcome.refresh_found_changes
        or (run.stack.integration.cloud.writes_back and bool(updates))
        # Events hide secrets, so they cannot tell whether the refresh has changed one.
        or any(MASK in repr(step.live.get(field)) for step in updates for field in step.fields)
        or any(step.op == CLEAR for step in outcome.steps)
    )
