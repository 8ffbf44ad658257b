"""Finds the plan that was reviewed for a job's commit, in the merged request's preview job."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from moorings.clients.forge import PLAN_FILE, MergedRequest, NoPlan
from moorings.clients.merged_requests import MergedRequests
from moorings.engine.planning.reviewed import Review, Reviewed, Unreviewed
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.support import ci, git

_MOST_COMMITS = 100
"""How many commits between a request's preview and its merge are asked about."""


def find_review(settings: Settings, preview: str) -> Review:
    """`preview` names the job on GitLab, and the workflow on GitHub."""
    if ci.is_for_request():
        remedy = "Run it on the default branch, after the merge."
        raise Failure.of("usage", "--reviewed is in the job of a request that is open", remedy)
    requests, folder = MergedRequests.needed_by("--reviewed", settings), checkout_of(settings)
    if not (folder and (head := git.resolved(folder, "HEAD"))):
        remedy = "Use `--plan` with a bundle or a server."
        raise Failure.of("usage", "--reviewed needs the inventory's git checkout", remedy)
    if (request := requests.behind(head)) is None:
        before = git.resolved(folder, ci.commit_before_push() or f"{head}^")
        return Unreviewed(f"commit {head[:12]} has merged no request", before)
    line = [commit.sha for commit in git.landings(folder, head, _MOST_COMMITS)]
    # A rebase brings several commits.
    base = next((sha for sha in line if requests.behind(sha) != request), None)
    try:
        own = _plan_of(request, requests, preview)
    except NoPlan as why:
        return Unreviewed(f"{request.url} has no reviewed plan, as {why}", base)
    unseen = _unseen_by(own, line[line.index(base) :], folder) if base else ()
    return Reviewed(own, [*_plans_beside(unseen, requests, preview, folder)], base, is_found=True)


def _plan_of(request: MergedRequest, requests: MergedRequests, preview: str) -> SavedPlan:
    try:
        shards = [SavedPlan.parse(data, PLAN_FILE) for data in requests.plans(request, preview)]
    except Failure as failure:
        if failure.problems[0].code == "invalid_plan":
            raise NoPlan(f"its {PLAN_FILE} is unusable: {failure.problems[0].message}") from None
        raise
    # Two requests can end in the same commit. A renamed project has another URL.
    if any(not (plan.merge_request or "").endswith(f"/{request.number}") for plan in shards):
        raise NoPlan(f"its {PLAN_FILE} was made for another request")
    return SavedPlan.of_shards(shards).model_copy(update={"merge_request": request.url})


def _unseen_by(plan: SavedPlan, line: Sequence[str], folder: Path) -> Sequence[str]:
    """Returns the commits that the branch has gained since the plan's preview."""
    if not plan.base:
        return ()
    if plan.base in line:
        return line[: line.index(plan.base)]
    return line if git.is_ancestor(folder, plan.base, line[-1]) else ()


def _plans_beside(
    commits: Sequence[str], requests: MergedRequests, preview: str, folder: Path
) -> Iterator[SavedPlan]:
    """Yields the plans of these commits' requests, less the stacks that a later one has seen."""
    later: list[SavedPlan] = []
    for request, (sha, *_) in groupby(commits, requests.behind):
        try:
            plan = _plan_of(request, requests, preview) if request else None
        except NoPlan:
            # Its changes, if it has any in this job's stacks, count as not reviewed.
            plan = None
        if plan:
            on_top = (one for one in later if one.base and git.is_ancestor(folder, sha, one.base))
            seen = {name for one in on_top for name in one.stacks}
            later.append(plan)
            stacks = {name: stack for name, stack in plan.stacks.items() if name not in seen}
            yield plan.model_copy(update={"stacks": stacks})
