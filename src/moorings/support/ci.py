"""Reads facts about the job from the variables of GitLab CI and GitHub Actions."""

import contextlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# The messages that each forge gives a merge or a squash by default.
_GITLAB_MERGE = re.compile(r"^See merge request ([\w./-]+)!(\d+)\s*\Z", re.MULTILINE)
_GITHUB_MERGE = re.compile(r"\AMerge pull request #(\d+) |\A.* \(#(\d+)\)$", re.MULTILINE)
# Of GitLab, GitHub, Jenkins and its plugins, CircleCI, Bitbucket, Azure, Prow and Buildkite.
_ONLY_FOR_REQUESTS = (
    *("CI_EXTERNAL_PULL_REQUEST_IID", "GITHUB_HEAD_REF", "CHANGE_ID", "gitlabMergeRequestIid"),
    *("ghprbPullId", "CIRCLE_PULL_REQUEST", "BITBUCKET_PR_ID", "SYSTEM_PULLREQUEST_PULLREQUESTID"),
    *("PULL_NUMBER", "BUILDKITE_PULL_REQUEST"),
)


@dataclass(frozen=True)
class MergeRequest:
    forge: Literal["gitlab", "github"]
    api_url: str
    project: str
    number: int
    url: str | None


@dataclass(frozen=True)
class Job:
    forge: Literal["gitlab", "github"]
    api_url: str
    project: str
    branch: str
    """The one that it runs on or, in a request's job, the one that the request is to join."""

    def request(self, number: int, url: str) -> MergeRequest:
        return MergeRequest(self.forge, self.api_url, self.project, number, url)


def job() -> Job | None:
    """Returns the job's repository and branch, if it runs on GitLab or GitHub."""
    project = _first("CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID")
    branch = _first("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_COMMIT_BRANCH")
    if project and branch and _gitlab_api():
        return Job("gitlab", _gitlab_api(), project, branch)
    branch = _first("GITHUB_BASE_REF", "GITHUB_REF_NAME")
    if branch and (repository := _first("GITHUB_REPOSITORY")):
        return Job("github", _github_api(), repository, branch)
    return None


def is_in_fork() -> bool:
    """Returns whether this is a GitLab request's pipeline that runs in the request's own fork."""
    return _first("CI_MERGE_REQUEST_PROJECT_ID") not in ("", _first("CI_PROJECT_ID"))


def commit_before_push() -> str | None:
    """Returns where the job's branch stood before the push that started the job."""
    before = _first("CI_COMMIT_BEFORE_SHA") or str(_event().get("before") or "")
    return before if before.strip("0") else None


def merge_request() -> MergeRequest | None:
    """Returns the merge request or pull request that this job runs for, if any."""
    iid = _first("CI_MERGE_REQUEST_IID")
    if number := int(iid) if iid.isdecimal() else None:
        # A fork's pipeline has the fork in the CI_PROJECT_ variables.
        page = _first("CI_MERGE_REQUEST_PROJECT_URL", "CI_PROJECT_URL")
        return MergeRequest(
            "gitlab",
            _gitlab_api(),
            _first("CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID"),
            number,
            f"{page}/-/merge_requests/{number}" if page else None,
        )
    if (repository := _first("GITHUB_REPOSITORY")) and (number := _pull_request_number()):
        return MergeRequest("github", _github_api(), repository, number, _pull_request_url(number))
    return None


def is_for_request() -> bool:
    """Returns whether this job builds a merge request, even one that it cannot comment on."""
    is_side_branch = _first("CI_COMMIT_BRANCH") != _first("CI_DEFAULT_BRANCH")
    return bool(
        merge_request()
        or _pull_request_number()
        or _first(*_ONLY_FOR_REQUESTS) not in ("", "false")
        or (is_side_branch and _first("CI_OPEN_MERGE_REQUESTS"))
    )


def workspace() -> Path | None:
    """Returns the folder that the job's repository is checked out in."""
    return Path(folder) if (folder := _first("CI_PROJECT_DIR", "GITHUB_WORKSPACE")) else None


def merged_by(commit_message: str) -> str | None:
    """Returns the URL of the request that a commit merged, for which jobs get no variable."""
    if (server := _first("CI_SERVER_URL")) and (found := _GITLAB_MERGE.search(commit_message)):
        return f"{server}/{found[1]}/-/merge_requests/{found[2]}"
    if _first("GITHUB_REPOSITORY") and (found := _GITHUB_MERGE.search(commit_message)):
        return _pull_request_url(int(found[1] or found[2]))
    return None


def actor() -> str | None:
    return _first("GITLAB_USER_LOGIN", "GITHUB_ACTOR") or None


def commit() -> str | None:
    """Returns the job's commit: for a pull request its head, which GITHUB_SHA is not."""
    # GITHUB_SHA is a trial merge or the target branch there.
    head = _pull_request().get("head", {}).get("sha")
    return head or _first("CI_COMMIT_SHA", "GITHUB_SHA") or None


def target_commit() -> str | None:
    """Returns a commit of the target branch of this job's merge request."""
    base = _pull_request().get("base", {}).get("sha")
    names = ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
    return base or _first(*names) or None


def commit_author() -> str | None:
    return _first("CI_COMMIT_AUTHOR") or None


def project_url() -> str | None:
    return _repository_url() if _first("GITHUB_REPOSITORY") else _first("CI_PROJECT_URL") or None


def job_url() -> str | None:
    if run := _first("GITHUB_RUN_ID"):
        return f"{_repository_url()}/actions/runs/{run}"
    return _first("CI_JOB_URL") or None


def _gitlab_api() -> str:
    return _first("CI_API_V4_URL", "CI_SERVER_URL").rstrip("/").removesuffix("/api/v4")


def _github_api() -> str:
    return _first("GITHUB_API_URL").rstrip("/") or "https://api.github.com"


def _event() -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(Path(_first("GITHUB_EVENT_PATH")).read_bytes()))
    return {}


def _pull_request() -> dict[str, Any]:
    return dict(_event().get("pull_request") or {})


def _pull_request_number() -> int | None:
    if number := _pull_request().get("number"):
        return int(number)
    found = re.fullmatch(r"refs/pull/(\d+)/\w+", _first("GITHUB_REF"))
    return int(found[1]) if found else None


def _pull_request_url(number: int) -> str:
    return f"{_repository_url()}/pull/{number}"


def _repository_url() -> str:
    return f"{_first('GITHUB_SERVER_URL') or 'https://github.com'}/{_first('GITHUB_REPOSITORY')}"


def _first(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
