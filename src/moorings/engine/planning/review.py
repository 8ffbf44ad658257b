"""Holds an apply to a saved plan: if any stack's changes differ, no stack is applied."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from moorings.contract.catalog import Integrations
from moorings.contract.names import integration_in
from moorings.contract.plan import Refusal, StackPlan
from moorings.engine.planning.acceptance import NOTHING_APPLIED
from moorings.engine.planning.joint_plan import caught_up, joint_plan
from moorings.engine.planning.later_updates import updates_since, use_of
from moorings.engine.planning.planned import Planned, PlannedRun
from moorings.engine.planning.reviewed import Reviewed
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.selection import is_selected
from moorings.settings import Settings
from moorings.support.concurrency import attempt_each


def held_to(
    review: Reviewed,
    planned: PlannedRun,
    settings: Settings,
    integrations: Integrations,
    commits: AppliedCommits,
) -> PlannedRun:
    """Returns the run, refused if it departs from the saved plan or that plan is spent."""
    plan, saved = planned.plan, review.plan
    going = {run.stack.name: run for run in planned.stacks if not run.plan.is_stopped}

    def refused(stack: StackPlan) -> StackPlan:
        why, by_gate = found.get(stack.name), stack.refusal
        if why and by_gate and not by_gate.is_final:
            # The request that adds the approvals gets a plan of its own.
            return replace(
                stack, refusal=replace(by_gate, reason=f"{why.reason}; {by_gate.reason}")
            )
        if why:
            return replace(stack, refusal=why, consent=())
        return replace(stack, is_applied_already=stack.is_applied_already or stack.name in spent)

    # Those in `rest` that have not failed were left to a later job.
    settled = {stack.name for stack in planned.rest.stacks if not stack.is_stopped}
    selected = [
        name
        for name in saved.stacks.keys() - settled
        if is_selected(settings, integrations, name)
        and integration_in(name) not in plan.switched_off
    ]
    allowed = attempt_each(lambda name: _allowed(review, going[name], commits), going).all_done()
    uses = attempt_each(lambda name: use_of(saved, going[name].stack), going).all_done()
    changing = [name for name in going if allowed[name].makes_update]
    orders = attempt_each(lambda name: commits.order(going[name].stack), changing).all_done()
    spent, begun = ({name for name in uses if uses[name] == use} for use in ("spent", "begun"))
    found = refusals(
        saved.model_copy(update={"stacks": saved.stacks | allowed}),
        selected,
        [stack for stack in plan.stacks if stack.name not in settled],
        spent=spent,
        begun=begun,
        advancing={name for name, order in orders.items() if order == "newer"},
    )
    absent = found.keys() - {stack.name for stack in plan.stacks}
    others = (*planned.rest.stacks, *(StackPlan(n, *integrations.split(n)) for n in absent))
    return PlannedRun(
        [replace(run, plan=refused(run.plan)) for run in planned.stacks],
        replace(planned.rest, stacks=tuple(map(refused, others))),
        is_blocked=bool(found),
    )


def _allowed(review: Reviewed, run: Planned, commits: AppliedCommits) -> SavedStack:
    """Returns what the reviewed plans still have for the stack, after earlier commits' jobs."""
    now = SavedStack.of(run.plan)

    def rest_of(plan: SavedPlan) -> SavedStack:
        then = plan.stacks.get(run.stack.name, SavedStack())
        earlier = [u for u in updates_since(then, run.stack) if commits.is_after(u.made.commit)]
        if not earlier:
            return then
        rest = caught_up(then, now, {item for u in earlier for item in u.among(then.item_names)})
        identities = tuple(c for c in then.identity_changes if c in now.identity_changes)
        return rest.model_copy(update={"identity_changes": identities})

    held = {item.name for item in run.plan.held_items}
    # The commit also holds the requests that were merged before it, and may not be applied yet.
    merged = (review.merge.plan_behind(c.commit) for c in run.plan.credits if review.merge)
    own, beside = rest_of(review.plan), [rest_of(plan) for plan in merged if plan]
    return joint_plan(own, beside, now, held) if beside else own


def refusals(
    saved: SavedPlan,
    selected: Collection[str],
    stacks: Sequence[StackPlan],
    *,
    spent: Collection[str] = (),
    begun: Collection[str] = (),
    advancing: Collection[str] = (),
) -> dict[str, Refusal]:
    """Returns a refusal for each stack with work, or none if the saved plan still holds.

    A failed stack or a held item is left alone anyway, and stops no other. `spent` names the stacks
    that the plan has been applied to, and `begun` those on which it has failed. `advancing` names
    those whose last applied commit is older than this run's, so that what they hold is meant to be
    overwritten.
    """
    failed = {stack.name for stack in stacks if stack.is_stopped}
    planned = {stack.name: SavedStack.of(stack) for stack in stacks if stack.name not in failed}
    held = {stack.name: {item.name for item in stack.held_items} for stack in stacks}
    found = {}
    for name in sorted({*planned, *selected} - failed):
        then, now = saved.stacks.get(name, SavedStack()), planned.get(name, SavedStack())
        then = then.without(held.get(name, ()))
        then = then.rest_in(now) if name in begun or name in spent else then
        differences = [*then.differences_to(now)]
        if saved.format_version > 1 and name not in advancing:
            differences += then.overtaken_in(now)
        if name in spent and now.makes_update:
            found[name] = _refusal("the saved plan has been applied already, and is spent")
        elif differences:
            found[name] = _refusal(
                "its changes are no longer those of the saved plan", *differences
            )
    if not found:
        return {}
    others = _refusal(f"the saved plan no longer holds for {min(found)}")
    return {name: others for name, stack in planned.items() if stack.has_work} | found


def _refusal(reason: str, *differences: str) -> Refusal:
    return Refusal(reason, (), "", None, NOTHING_APPLIED, is_final=True, differences=differences)
