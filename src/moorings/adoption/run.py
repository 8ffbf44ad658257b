"""`adopt` for all the selected stacks: match, import on a copy, plan the first apply, store."""

from collections.abc import Callable, Sequence
from pathlib import Path

from moorings.adoption.cutover import cutover_warnings
from moorings.adoption.result import Adoption, StackAdoption
from moorings.adoption.stack_adopter import StackAdopter
from moorings.adoption.state_object import named_state_object
from moorings.contract.adoption import Adoptable
from moorings.contract.catalog import Integrations
from moorings.contract.integration import Integration
from moorings.contract.names import stack_name
from moorings.contract.old_state import OldState
from moorings.engine.automation.workers import INTERRUPTED
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.choice import Choice
from moorings.engine.planning.holds import with_chosen_items
from moorings.engine.planning.isolation import names_of
from moorings.engine.planning.pipeline import Pipeline
from moorings.engine.planning.planned import Check
from moorings.engine.progress import Progress
from moorings.engine.stacks.finder import Finder, Found
from moorings.engine.stacks.selection import is_selected, why_skipped
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.inventory.checks import doubts_about_everything, unreadable_files
from moorings.problems import Failure, Origin, Problem, bug, errors_in
from moorings.support.concurrency import attempt_each


class AdoptionRun:
    """Call one of the `from_` methods, then `rehearse`, then `store`."""

    def __init__(
        self, run: Run, integrations: Integrations, progress: Progress, checks: Sequence[Check] = ()
    ) -> None:
        self._run = run
        self._settings = run.context.settings
        self._integrations = integrations
        self._progress = progress
        self._checks = checks
        self._found = Found()
        self._adopters: list[StackAdopter] = []
        self._problems: list[Problem] = []

    @property
    def result(self) -> Adoption:
        failed = (
            StackAdoption(name, *self._integrations.split(name), problems=problems)
            for name, problems in self._found.failed.items()
        )
        stacks = (*failed, *(adopter.result for adopter in self._adopters))
        ordered = tuple(sorted(stacks, key=lambda stack: stack.name))
        return Adoption(ordered, (*self._problems, *self._found.warnings), self._found.skipped)

    def from_own_states(self) -> None:
        with_disabled = bool(self._settings.account)
        finder = self._find(with_disabled=with_disabled)
        self._add_undeclared(finder, with_disabled=with_disabled)
        self._begin()
        self._for_each(self._adopters, StackAdopter.match_own_state)
        self._adopters = [
            adopter
            for adopter in self._adopters
            if adopter.result.source or adopter.result.all_problems or adopter.stack.state.exists
        ]
        self._keep_chosen()

    def from_live(self) -> None:
        self._integrations = self._integrations.where(
            lambda each: _matches_live(each) or (bool(self._settings.item) and _matches_named(each))
        )
        if not self._integrations:
            message = "only peerings and named AWS entries can be taken over with no state"
            remedy = "Name an AWS entry with --item, or leave out --only or --live."
            raise Failure.of("usage", message, remedy)
        self._find(with_disabled=bool(self._settings.account))
        doubts = self._begin()
        self._for_each(self._adopters, lambda adopter: adopter.match(None))
        self._keep_chosen()
        # An old state that has a link would be good evidence that no stack of ours has.
        if doubts and any(_matches_live(a.stack.integration) for a in self._adopters):
            raise Failure(*doubts)

    def from_file(self, path: Path) -> None:
        """Gives the state in a file to the one stack that it matches, since it names no owner."""
        old = OldState.from_file(path)
        types = {resource.type for resource in old.resources}
        self._integrations = self._integrations.where(
            lambda each: isinstance(each, Adoptable) and not types.isdisjoint(each.terraform_types)
        )
        self._find(with_disabled=True)
        self._begin()
        self._for_each(self._adopters, lambda adopter: adopter.match(old))
        matching = [adopter for adopter in self._adopters if adopter.has_matches]
        if len(matching) > 1:
            names = " and ".join(adopter.stack.name for adopter in matching)
            remedy = "Choose one with --account and --only, and run again for the other."
            raise Failure.of(
                "usage", f"this state has resources of {names}", remedy, Origin(old.label)
            )
        if not matching:
            message = "nothing in this state matches what the selected stacks declare"
            remedy = "Check that it is the account's state, and --account and --only."
            unmatched = Problem("no_match", message, remedy, Origin(old.label))
            raise Failure(unmatched, *errors_in(self.result.all_problems))
        self._adopters, self._found.failed = matching, {}
        self._keep_chosen()

    def rehearse(self, *, to_store: bool = False) -> None:
        """Reads the cloud and plans the first apply. Writes nothing."""
        toggles = Toggles.read(self._settings, self._integrations, to_write=to_store)
        self._problems += toggles.problems
        going = [adopter for adopter in self._adopters if not adopter.result.is_stopped]
        self._for_each(going, lambda adopter: _warn_of_cutover(adopter, toggles))
        while going:
            going = self._rehearse_once(going)

    def store(self, confirm: Callable[[Adoption], bool]) -> None:
        """Stores the adopted states. `confirm` is asked only if there is something to write."""
        ready = [adopter for adopter in self._adopters if adopter.result.is_ready]
        if ready and not confirm(self.result):
            raise Failure.of("declined", "not confirmed, so nothing was changed")
        # Killed in mid-write, the Pulumi CLI would leave its lock behind.
        with self._run.workers.draining_on_signals(self._progress.note):
            self._for_each(ready, StackAdopter.store)

    def _rehearse_once(self, adopters: Sequence[StackAdopter]) -> list[StackAdopter]:
        """Returns those that must be rehearsed again, without items that turned out faulty."""
        workers = self._run.workers
        rehearsals: dict[StackAdopter, Stack] = {}

        def read(adopter: StackAdopter) -> None:
            self._progress.stage(adopter.stack.name, "importing")
            try:
                adopter.read_cloud()
                if adopter.result.imports:
                    rehearsals[adopter] = adopter.rehearsal()
            finally:
                self._progress.finished(adopter.stack.name, "read")

        with self._progress.shown(), workers.draining_on_signals(self._progress.note):
            self._for_each([a for a in adopters if not a.result.is_stopped], read)
        if workers.is_interrupted:
            raise _interrupted()
        names = {name for a in rehearsals for item in a.desired.items for name in names_of(item)}
        pipeline = Pipeline(self._run, self._integrations, self._progress, self._checks)
        plan = pipeline.rehearse([*rehearsals.values()], sorted(names & {*self._settings.item}))
        if INTERRUPTED in plan.problems:
            raise _interrupted()
        first_applies, again = {stack.name: stack for stack in plan.stacks}, []
        for adopter in rehearsals:
            first_apply = first_applies[adopter.stack.name]
            if not first_apply.is_stopped and adopter.holds_back_more(first_apply):
                again.append(adopter)
            else:
                adopter.judge(first_apply)
        return again

    def _keep_chosen(self) -> None:
        """With --item, skips the stacks that have none of the items."""
        if not self._settings.item:
            return
        choice = with_chosen_items(
            Choice(self._integrations, [a.stack for a in self._adopters]).with_failed(
                self._found.failed
            ),
            {adopter.stack.name: adopter.desired for adopter in self._adopters},
            {*self._settings.item},
        )
        self._found.skipped |= choice.rest.skipped
        self._adopters = [a for a in self._adopters if a.stack.name not in choice.rest.skipped]

    def _find(self, *, with_disabled: bool) -> Finder:
        inventory = self._run.context.inventory
        if doubts := [*doubts_about_everything(inventory)]:
            raise Failure(*doubts)
        self._problems += unreadable_files(inventory)
        self._integrations = self._integrations.where(lambda each: isinstance(each, Adoptable))
        self._progress.note("Reading stacks, old states and the live cloud")
        finder = Finder(self._run, self._integrations)
        self._found = finder.find(with_disabled=with_disabled)
        return finder

    def _add_undeclared(self, finder: Finder, *, with_disabled: bool) -> None:
        """Adds accounts that declare nothing now, since the old tool left their resources."""
        context, found = self._run.context, self._found
        candidates = {
            name: each
            for each in self._integrations
            for account in each.cloud.account_names(context.inventory)
            if not each.is_divided
            if is_selected(
                self._settings, self._integrations, name := stack_name(each.name, account)
            )
            if name not in found.stacks | found.failed
            if with_disabled or not why_skipped(context, each, name)
        }

        def open_if_named(name: str) -> Stack | None:
            is_named = named_state_object(context, candidates[name], name)
            return finder.open(name, needed=True) if is_named else None

        found.add(attempt_each(open_if_named, candidates))

    def _begin(self) -> Sequence[Problem]:
        """Reads all peering stacks, since a link that two stacks hold is cut by either.

        It returns the errors of those that cannot be read.
        """
        stacks = self._found.stacks.values()
        shared = self._integrations.where(
            lambda each: _matches_live(each) and any(s.integration is each for s in stacks)
        )
        every = (
            Finder(self._run, shared).find(with_disabled=True, every_account=True)
            if shared
            else Found()
        )
        doubts = Failure(*every.problems).while_("checking that no other stack holds these links")
        self._problems += (problem.as_warning() for problem in doubts.problems)
        self._adopters = [
            StackAdopter(stack, [s.state for s in every.stacks.values() if s.name != stack.name])
            for stack in stacks
        ]
        return doubts.problems

    @staticmethod
    def _for_each(adopters: Sequence[StackAdopter], step: Callable[[StackAdopter], None]) -> None:
        def attempt(adopter: StackAdopter) -> None:
            try:
                step(adopter)
            except Failure as failure:
                adopter.note(*failure.problems)
            # Ending the run here would remove the keys under the stacks that are still at work.
            except Exception as error:  # noqa: BLE001
                adopter.note(bug(error))

        attempt_each(attempt, adopters)


def _matches_live(integration: Integration) -> bool:
    return isinstance(integration, Adoptable) and integration.matches_live


def _matches_named(integration: Integration) -> bool:
    return isinstance(integration, Adoptable) and integration.matches_named


def _warn_of_cutover(adopter: StackAdopter, toggles: Toggles) -> None:
    stack = adopter.stack
    had_old_tool = bool(
        adopter.result.source or named_state_object(stack.context, stack.integration, stack.name)
    )
    adopter.note(*cutover_warnings(stack, toggles, had_old_tool=had_old_tool))


def _interrupted() -> Failure:
    return Failure.of(INTERRUPTED.code, "interrupted, and nothing was changed", "Run again.")
