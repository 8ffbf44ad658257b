"""Chooses the stacks of a run, and reads them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from moorings.contract.catalog import Integrations
from moorings.contract.plan import Plan, StackPlan
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.reviewed import Accepted, Review, Reviewed
from moorings.engine.progress import Progress
from moorings.engine.stacks.finder import Finder, Found
from moorings.engine.stacks.inputs import Comparison, compare_inputs
from moorings.engine.stacks.selection import declared_stacks, owns_some, select
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.inventory.checks import doubts_about_everything, unreadable_files
from moorings.problems import Failure, Problem


@dataclass(frozen=True)
class Narrowing:
    among: set[str] | None = None
    """The only stacks that may be taken up. None leaves all."""
    skipped: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    integrations: Integrations
    """Without those that are switched off."""
    stacks: Sequence[Stack]
    toggles: Toggles = field(default_factory=Toggles)
    rest: Plan = field(default_factory=Plan)
    """The stacks that were skipped or could not be read, and the problems of the whole run."""

    def with_failed(self, failed: Mapping[str, tuple[Problem, ...]]) -> "Choice":
        split = self.integrations.split
        plans = (StackPlan(name, *split(name), problems=found) for name, found in failed.items())
        return replace(self, rest=replace(self.rest, stacks=(*self.rest.stacks, *plans)))

    def skipping(self, reasons: Mapping[str, str]) -> "Choice":
        rest = replace(self.rest, skipped={**self.rest.skipped, **reasons})
        return replace(self, stacks=[s for s in self.stacks if s.name not in reasons], rest=rest)


def narrowing_of(run: Run, integrations: Integrations, review: Review | None = None) -> Narrowing:
    """Leaves out the stacks that a review does not cover, or that `--base` finds unchanged."""
    context, settings = run.context, run.context.settings

    def only(names: Collection[str], plan: str) -> Narrowing:
        declared = select(context, integrations, declared_stacks(context, integrations))
        left_out = sorted(declared.difference(names))
        return Narrowing({*names}, dict.fromkeys(left_out, f"the {plan} plan does not cover it"))

    def compared_with(ref: str) -> Comparison:
        return compare_inputs(run.checkouts, ref, integrations, settings.file)

    if isinstance(review, Accepted):
        return only(review.digests, "accepted")
    if isinstance(review, Reviewed):
        if not review.plan.is_partial:
            return Narrowing()
        # No other job comes for what this push has changed, even if the preview did not see it.
        since = review.merge and review.merge.since
        pushed = select(context, integrations, compared_with(since).differing) if since else ()
        return only({*review.plan.stacks, *pushed}, "saved")
    if not (ref := settings.base or (review and review.since)):
        return Narrowing()
    found = compared_with(ref)
    chosen = select(context, integrations, found.differing | found.equal)
    skipped = dict.fromkeys(sorted(found.equal & chosen), f"its inputs are as at {ref}")
    return Narrowing(found.differing & chosen, skipped)


def choose_stacks(
    run: Run,
    integrations: Integrations,
    progress: Progress,
    narrowing: Narrowing,
    *,
    to_apply: bool,
) -> Choice:
    context, skipped = run.context, dict(narrowing.skipped)
    toggles, found = Toggles(), Found()
    if narrowing.among == set():
        integrations = integrations.where(lambda _: False)
    else:
        toggles = Toggles.read(context.settings, integrations, to_write=to_apply)
        running = integrations.where(lambda each: toggles.allows(each) or owns_some(context, each))
        skipped |= {e.name: toggles.why_off(e) for e in integrations if e not in running}
        integrations = running
    doubts = tuple(doubts_about_everything(context.inventory))
    try:
        if integrations:
            progress.note("Reading stacks and the live cloud")
            found = Finder(run, integrations).find(among=narrowing.among, toggles=toggles)
    except Failure as failure:
        raise Failure(*failure.problems, *doubts) from failure
    problems = (*context.settings.ignored, *toggles.problems, *unreadable_files(context.inventory))
    rest = Plan((), (*problems, *found.warnings, *doubts), skipped | found.skipped)
    choice = Choice(integrations, [] if doubts else [*found.stacks.values()], toggles, rest)
    return choice.with_failed(found.failed | dict.fromkeys(found.stacks if doubts else (), doubts))
