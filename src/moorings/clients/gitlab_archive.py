"""GitLab's merged requests, with their approvals and the artifacts of their pipelines."""

import re
from datetime import datetime
from typing import Any

import gitlab

from moorings.clients.forge import PLAN_FILE, ForgeError, MergedRequest, NoPlan, Project
from moorings.clients.gitlab import calling, connect
from moorings.settings import Settings


class GitLabArchive:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._api = connect(project.api_url, project.token, settings)
        self._id = project.path
        self._project = self._api.projects.get(project.path, lazy=True)

    def merged_as(self, sha: str, branch: str) -> MergedRequest | None:
        path = f"/projects/{self._id}/repository/commits/{sha}/merge_requests"
        with calling():
            listed = self._api.http_list(path, iterator=True, per_page=100)
            related = [found for found in listed if found["target_branch"] == branch]
        merged = [found for found in related if found["state"] == "merged"]
        if not merged and any(found["state"] == "locked" for found in related):
            raise ForgeError(503, "GitLab has not finished the merge yet")
        # A request that was stacked on another lists that one's commits too.
        found = min(merged, key=_merged_at, default=None)
        if found is None:
            return None
        return MergedRequest(
            found["iid"],
            found["web_url"],
            found["title"],
            _name(found.get("author")),
            _name(found.get("merge_user") or found.get("merged_by")),
            found["sha"],
            _merged_at(found),
        )

    def newest_commit(self, branch: str) -> str:
        with calling():
            return str(self._project.branches.get(branch).commit["id"])

    def approvers(self, request: MergedRequest) -> list[str]:
        with calling():
            approvals = self._project.mergerequests.get(request.number, lazy=True).approvals.get()
        return sorted(filter(None, (_name(one["user"]) for one in approvals.approved_by)))

    def plans(self, request: MergedRequest, preview: str) -> list[bytes]:
        with calling():
            pipeline = self._project.pipelines.get(self._last_pipeline(request), lazy=True)
            tries = pipeline.jobs.list(iterator=True, include_retried=True)
            # `parallel` numbers a job's name. Of several tries, the last before the merge counts.
            jobs = {
                job.name: job
                for job in sorted(tries, key=lambda job: job.id)
                if re.fullmatch(rf"{re.escape(preview)}( \d+/\d+)?", job.name)
                and _time(job.created_at) <= request.merged_at
            }
            if not jobs:
                raise NoPlan(f"its last pipeline has no job `{preview}`")
            if any(job.status != "success" for job in jobs.values()):
                raise NoPlan("its last preview did not succeed")
            if any(_time(job.finished_at) > request.merged_at for job in jobs.values()):
                raise NoPlan("it was merged before its preview had finished")
            return [self._plan_of(job.id) for job in jobs.values()]

    def _last_pipeline(self, request: MergedRequest) -> int:
        # A merge train's pipeline has the ref …/train, and starts only after the review.
        refs = [f"refs/merge-requests/{request.number}/{kind}" for kind in ("head", "merge")]
        listed = self._project.mergerequests.get(request.number, lazy=True).pipelines
        own = (pipeline for pipeline in listed.list(iterator=True) if pipeline.ref in refs)
        last = max(own, key=lambda pipeline: pipeline.id, default=None)
        if last is None:
            raise NoPlan("it has no merge request pipeline")
        # A fork's pipeline runs what its owner wrote, so its plan proves nothing.
        if str(last.project_id) != self._id:
            raise NoPlan("its last pipeline ran in a fork")
        return int(last.id)

    def _plan_of(self, job: int) -> bytes:
        try:
            return bytes(self._project.jobs.get(job, lazy=True).artifact(PLAN_FILE))
        except gitlab.GitlabGetError as error:
            if error.response_code == 404:
                raise NoPlan(f"its preview's {PLAN_FILE} has expired, or was not kept") from None
            raise


def _name(user: dict[str, Any] | None) -> str | None:
    return user["username"] if user else None


def _merged_at(request: dict[str, Any]) -> datetime:
    # GitLab leaves it empty for some requests, such as imported ones.
    return _time(request["merged_at"] or request["updated_at"])


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text)
