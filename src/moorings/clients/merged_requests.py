"""What the job's forge knows of merged requests: who was involved, and the plans that they saw."""

import threading
from collections.abc import Callable
from typing import Self, TypeVar

from moorings.clients.forge import (
    Archive,
    ForgeError,
    MergedRequest,
    Project,
    is_transient,
    token_in_environment,
)
from moorings.clients.retries import with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support import ci
from moorings.support.concurrency import Once
from moorings.support.redaction import scrub

T = TypeVar("T")

_RIGHTS = {
    "gitlab": "Set GITLAB_TOKEN to an access token with the scope `api` and the role Reporter.",
    "github": "Pass GITHUB_TOKEN to the step, and give the job `actions: read`, `contents: read` "
    "and `pull-requests: write`.",
}


class MergedRequests:
    """Several threads call it."""

    def __init__(self, job: ci.Job, token: str, settings: Settings) -> None:
        self.job, self._attempts = job, settings.attempts
        project = Project(job.forge, job.api_url, job.project, token)
        self._archive: Once[Archive] = Once(lambda: _archive(project, settings))
        self._lock = threading.Lock()
        self._behind: Once[str, MergedRequest | None] = Once(self._find)

    @classmethod
    def of_job(cls, settings: Settings) -> Self | None:
        """Returns None outside a job on GitLab or GitHub, or without its token."""
        job = ci.job()
        token = job and token_in_environment(job.forge)
        return cls(job, token, settings) if job and token else None

    @classmethod
    def needed_by(cls, option: str, settings: Settings) -> Self:
        if not (job := ci.job()):
            remedy = "Run it in a GitLab or GitHub job on the default branch."
            raise Failure.of("usage", f"{option} finds no CI job in the environment", remedy)
        if not (found := cls.of_job(settings)):
            raise Failure.of("no_forge_token", f"{option} has no token", _RIGHTS[job.forge])
        return found

    def behind(self, sha: str) -> MergedRequest | None:
        """Returns the request that brought a commit to the job's branch."""
        return self._behind(sha)

    def approvers(self, request: MergedRequest) -> tuple[str, ...]:
        what = f"who approved {request.url}"
        return self._ask(what, lambda archive: (*archive.approvers(request),))

    def plans(self, request: MergedRequest, preview: str) -> list[bytes]:
        """Returns the plans of the request's last preview before the merge, or raises NoPlan."""
        return self._ask(f"the plan of {request.url}", lambda a: a.plans(request, preview))

    def newest_commit(self) -> str:
        branch = self.job.branch
        return self._ask(f"the branch {branch}", lambda archive: archive.newest_commit(branch))

    def _find(self, sha: str) -> MergedRequest | None:
        what = f"the request behind commit {sha[:12]}"
        return self._ask(what, lambda archive: archive.merged_as(sha, self.job.branch))

    def _ask(self, what: str, question: Callable[[Archive], T]) -> T:
        try:
            # GitHub asks for one request at a time, and its client keeps one connection.
            with self._lock:
                return with_retries(lambda: question(self._archive()), self._attempts, is_transient)
        except ForgeError as error:
            is_denied = error.status in (401, 403, 404)
            again = "Check the forge's status and run again."
            remedy = _RIGHTS[self.job.forge] if is_denied else again
            message = f"cannot read {what}: {scrub(str(error))}"
            raise Failure.of("forge_failed", message, remedy) from error


def _archive(project: Project, settings: Settings) -> Archive:
    if project.forge == "gitlab":
        from moorings.clients.gitlab_archive import GitLabArchive

        return GitLabArchive(project, settings)
    from moorings.clients.github_archive import GitHubArchive

    return GitHubArchive(project, settings)
