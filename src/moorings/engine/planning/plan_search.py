"""Finds the plan that was reviewed for a job's commit, in the merged request's preview job."""

from contextlib import suppress

from moorings.clients.forge import PLAN_FILE, MergedRequest, NoPlan
from moorings.clients.merged_requests import MergedRequests
from moorings.engine.planning.reviewed import Merge, Review, Reviewed, Unreviewed
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.support import ci, git
from moorings.support.concurrency import Once

_MOST_COMMITS = 100
"""The most that one request is taken to bring."""


def find_review(settings: Settings, preview: str) -> Review:
    """`preview` names the job on GitLab, and the workflow on GitHub."""
    if ci.is_for_request():
        remedy = "Run it on the default branch, after the merge."
        raise Failure.of("usage", "--reviewed is in the job of a request that is open", remedy)
    requests, folder = MergedRequests.needed_by("--reviewed", settings), checkout_of(settings)
    if not (folder and (head := git.resolved(folder, "HEAD"))):
        remedy = "Use `--plan` with a bundle or a server."
        raise Failure.of("usage", "--reviewed needs the inventory's git checkout", remedy)
    before = ci.commit_before_push()
    since = git.resolved(folder, before) if before else None
    if (request := requests.behind(head)) is None:
        return Unreviewed(f"commit {head[:12]} has merged no request", since)
    line = (commit.sha for commit in git.landings(folder, head, _MOST_COMMITS))
    # A rebase brings several commits.
    base = next((sha for sha in line if requests.behind(sha) != request), None)
    try:
        own = _plan_of(request, requests, preview)
    except NoPlan as why:
        return Unreviewed(f"{request.url} has no reviewed plan, as {why}", since or base)

    @Once
    def plan_if_any(other: MergedRequest) -> SavedPlan | None:
        with suppress(NoPlan):
            return _plan_of(other, requests, preview)
        return None

    def plan_behind(commit: str) -> SavedPlan | None:
        other = requests.behind(commit)
        return plan_if_any(other) if other and other != request else None

    def newer_commit() -> str | None:
        # GitHub's checkout fetches the newer commits, and then points the branch at the job's.
        refs = (requests.newest_commit(), f"refs/remotes/origin/{requests.job.branch}")
        tip = next(filter(None, (git.resolved(folder, ref) for ref in refs)), head)
        return tip if tip != head and git.is_ancestor(folder, head, tip) else None

    return Reviewed(own, Merge(base, since or base, plan_behind, Once(newer_commit)))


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
