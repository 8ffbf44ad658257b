"""GitHub's merged pull requests, with their reviews and the artifacts of their workflows."""

import io
import zipfile

import requests
from github.Artifact import Artifact

from moorings.clients.forge import PLAN_FILE, ForgeError, MergedRequest, NoPlan, Project
from moorings.clients.github import calling, connect
from moorings.settings import Settings

_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class GitHubArchive:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._api = connect(project.api_url, project.token, settings)
        self._repo = self._api.get_repo(project.path)
        self._timeout = settings.timeout

    def merged_as(self, sha: str, branch: str) -> MergedRequest | None:
        with calling():
            merged = [
                (pull.merged_at, pull.number)
                for pull in self._repo.get_commit(sha).get_pulls()
                if pull.merged_at and pull.base.ref == branch
            ]
            if not merged:
                return None
            # Only this endpoint names who merged it.
            merged_at, number = min(merged)
            pull = self._repo.get_pull(number)
            author, merger = (user.login if user else None for user in (pull.user, pull.merged_by))
            return MergedRequest(
                number, pull.html_url, pull.title, author, merger, pull.head.sha, merged_at
            )

    def newest_commit(self, branch: str) -> str:
        with calling():
            return self._repo.get_branch(branch).commit.sha

    def approvers(self, request: MergedRequest) -> list[str]:
        """Returns those whose last verdict before the merge was an approval."""
        with calling():
            verdicts = {
                review.user.login: review.state
                for review in self._repo.get_pull(request.number).get_reviews()
                if review.user
                and review.state in _VERDICTS
                and review.submitted_at <= request.merged_at
            }
        return sorted(login for login, state in verdicts.items() if state == "APPROVED")

    def plans(self, request: MergedRequest, preview: str) -> list[bytes]:
        workflows = [f".github/workflows/{preview}.{ending}" for ending in ("yml", "yaml")]
        reason = "no preview of its last commit has kept a plan"
        with calling():
            named = self._repo.get_artifacts(f"plan-{request.head}")
            for artifact in sorted(named, key=lambda artifact: -artifact.id):
                run = self._repo.get_workflow_run(artifact.workflow_run.id)
                # Any workflow can upload under that name, but a request cannot edit this one.
                if run.event != "pull_request_target" or run.path.split("@")[0] not in workflows:
                    continue
                if artifact.created_at > request.merged_at:
                    reason = "it was merged before its preview had finished"
                    continue
                if run.conclusion != "success":
                    raise NoPlan("its last preview did not succeed")
                if artifact.expired:
                    raise NoPlan(f"its preview's {PLAN_FILE} has expired")
                return [self._plan_in(artifact)]
        raise NoPlan(reason)

    def _plan_in(self, artifact: Artifact) -> bytes:
        status, headers, _ = self._api.requester.requestBlob("GET", artifact.archive_download_url)
        if status != 302:
            raise ForgeError(status, "the artifact cannot be downloaded")
        # The address is signed and on another host, which must not get the token.
        answer = requests.get(headers["location"], timeout=self._timeout)
        if not answer.ok:
            raise ForgeError(answer.status_code, "the artifact cannot be downloaded")
        try:
            return zipfile.ZipFile(io.BytesIO(answer.content)).read(PLAN_FILE)
        except (KeyError, zipfile.BadZipFile):
            raise NoPlan(f"its preview's artifact has no {PLAN_FILE}") from None
