"""The check that tells which commits are behind a plan, and which changes are its request's own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

from moorings.clients.merged_requests import MergedRequests
from moorings.contract.credit import Credit, Edit
from moorings.contract.plan import StackPlan
from moorings.engine.automation.workspace import Run
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.planner import MOST_ROUNDS
from moorings.engine.planning.reviewed import Reviewed
from moorings.engine.stacks.applied_commit import AppliedCommits
from moorings.engine.stacks.credits import credit_by_forge, credit_by_git
from moorings.engine.stacks.edit_history import EditHistory, Names
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure, Problem
from moorings.sources.opening import checkout_of
from moorings.support import git
from moorings.support.concurrency import Once, attempt
from moorings.support.grouping import grouped

_Found = list[tuple[git.Landing, set[str]]]


class Attribution:
    def __init__(
        self,
        run: Run,
        commits: AppliedCommits,
        base: str | None,
        *,
        to_apply: bool,
        reviewed_as_own: Mapping[str, Collection[str]] = {},
    ) -> None:
        """`base` is the target branch without the request, if the run is for one.

        `reviewed_as_own` has a saved plan's own items by stack, for a clone too shallow to tell.
        """
        self._context, self._commits, self._base = run.context, commits, base
        self._to_apply, self._reviewed_as_own = to_apply, reviewed_as_own
        settings = run.context.settings
        self._folder = checkout_of(settings)
        self._checkouts = run.checkouts
        self._requests = MergedRequests.of_job(settings)
        self._credit: Once[git.Landing, tuple[Credit, Sequence[Problem]]] = Once(self._ask)

    @classmethod
    def of_apply(cls, run: Run, commits: AppliedCommits, review: Reviewed | None) -> Self:
        stacks = review.plan.stacks if review else {}
        own = {name: stack.item_names.difference(stack.earlier) for name, stack in stacks.items()}
        base = run.context.settings.base
        if review:
            base = review.merge.base if review.merge else None
        return cls(run, commits, base, to_apply=True, reviewed_as_own=own)

    def __call__(self, run: Planned, every: Sequence[Planned]) -> StackPlan:
        names = _edited(run)
        if run.plan.is_stopped or not names or not (self._base or (self._to_apply and self._head)):
            return run.plan
        plan = attempt(self._attributed, run, names)
        if not isinstance(plan, Failure):
            return plan
        # Without credits, the update blames no commit.
        unknown = replace(run.plan, edits=tuple(Edit(item.name) for item in run.plan.items))
        return unknown.with_problems(problem.as_warning() for problem in plan.problems)

    def _attributed(self, run: Planned, names: Names) -> StackPlan:
        history = EditHistory(run.stack, self._checkouts, names)
        now, at = self._context.inventory, self._checkouts.at
        own = history.differing(at(self._base), now) if self._base else set()
        planned = {item.name for item in run.plan.items}
        # The others may have no edit behind them, and must not be credited to their last one.
        edited = planned.intersection(names) - _retried_repairs(run)
        found = self._commits_behind(run, history, own, edited)
        credits, problems = {}, list[Problem]()
        for commit, _ in found:
            credits[commit.sha], warnings = self._credit(commit)
            problems += warnings
        before_request = {commit.sha for commit, _ in found if self._is_in_base(commit.sha)}
        keys = {item.name: item.key for item in run.prepared.program.items}
        forms = (*run.state.items.values(), *run.prepared.program.items)
        secrets = grouped((item.name, str(item.secret.place)) for item in forms if item.secret)

        def edit(item: str) -> Edit:
            behind = tuple(credits[commit.sha] for commit, items in found if item in items)
            earlier = tuple(credit for credit in behind if credit.commit in before_request)
            is_earlier = bool(earlier or (self._base and item in edited - own))
            places = tuple(dict.fromkeys(secrets.get(item, ())))
            return Edit(item, keys.get(item, ""), behind, item in own, is_earlier, earlier, places)

        edits = (e for e in map(edit, names) if e.item in planned or e.is_own or e.credits)
        plan = replace(run.plan, edits=tuple(edits), credits=(*credits.values(),))
        return plan.with_problems(dict.fromkeys(problems))

    def _commits_behind(
        self, run: Planned, history: EditHistory, own: set[str], edited: set[str]
    ) -> _Found:
        if not ((folder := self._folder) and (head := self._head)):
            return []
        if self._to_apply:
            tip, at = head.sha, self._checkouts.at
            now = self._context.inventory
            accounted_for = history.differing(at(tip), now) if head.is_modified else set()
        else:
            tip, accounted_for = git.resolved(folder, self._base or "HEAD") or head.sha, own
        last = self._commits.last_of(run.stack)
        applied = git.resolved(folder, last) if last else None
        if applied and not git.is_ancestor(folder, applied, tip):
            # What was applied is not from this branch, so no commit here explains the changes.
            sought = edited & own if self._to_apply else set()
            applied = None
        else:
            sought = edited - accounted_for
        items = (*run.state.items.values(), *run.prepared.program.items)
        files = {item.file for item in items if item.name in history.names}
        files |= {run.stack.account.at().file} if run.stack.account else set()
        found = history.edits(folder, tip, applied, files, sought)
        # A shallow clone cannot compare, but its commit may be the only one that is not applied.
        is_next = self._to_apply and not applied and last in git.parents_of(folder, tip)[:1]
        vouched = sought if is_next else sought & {*self._reviewed_as_own.get(run.stack.name, ())}
        if unexplained := vouched.difference(*(items for _, items in found)):
            found = [(git.landings(folder, tip, 1)[0], unexplained), *found]
        return found

    @cached_property
    def _head(self) -> git.Commit | None:
        return git.head_commit(self._folder) if self._folder else None

    def _is_in_base(self, sha: str) -> bool:
        return bool(self._base and self._folder and git.is_ancestor(self._folder, sha, self._base))

    def _ask(self, commit: git.Landing) -> tuple[Credit, Sequence[Problem]]:
        """Returns a commit's credit. A forge that fails stops no apply, and leaves git's facts."""
        assert self._folder
        by_git = credit_by_git(self._folder, commit)
        found = attempt(credit_by_forge, by_git, self._requests) if self._requests else by_git
        if isinstance(found, Failure):
            return by_git, [problem.as_warning() for problem in found.problems]
        return found, ()


def _edited(run: Planned) -> Names:
    """Returns the items that an edit changes, also those that only get a new record or Secret."""
    planned = {item.name for item in run.plan.items}
    names: dict[str, set[str]] = {}
    for item in (item for item in run.plan.items if item.is_edited):
        names.setdefault(item.name, {item.name}).update(item.aliases)
    for new in run.prepared.program.items:
        if new.name in run.plan.values and new.name not in planned:
            names[new.name] = {new.name, *new.aliases}
    return names


def _retried_repairs(run: Planned) -> set[str]:
    """Returns the items that a failed apply has left, and for which it had credited no commit."""
    left = {i.name for i in run.plan.items if any(c.source == "failed_apply" for c in i.changes)}
    updates = run.stack.workspace.updates(1, MOST_ROUNDS) if left else []
    told = (Provenance.parse(update.get("message") or "") for update in reversed(updates))
    last = {deed.name: deed for made in told for deed in made.deeds}
    return {name for name in left & last.keys() if not last[name].commits}
