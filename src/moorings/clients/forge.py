"""What the GitLab and GitHub clients share: tokens, errors, and the interfaces that they fill."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from moorings.clients.retries import is_transient_status
from moorings.support.redaction import conceal

PLAN_FILE = "plan.json"
"""What a preview job keeps its saved plan as."""

TOKENS = {
    "gitlab": (
        ("GITLAB_TOKEN",),
        "Set GITLAB_TOKEN to an access token with the scope `api` and the role Reporter. "
        "CI_JOB_TOKEN cannot comment.",
    ),
    "github": (
        ("GITHUB_TOKEN", "GH_TOKEN"),
        "Pass GITHUB_TOKEN to the step, and give the job `pull-requests: write`.",
    ),
}


class ForgeError(Exception):
    def __init__(self, status: int | None, reason: str) -> None:
        """`status` is None if there was no answer."""
        super().__init__(f"{status} {reason}" if status else reason)
        self.status = status


class Thread(Protocol):
    """The comments of one merge request. Rate limits are waited out; all else is a ForgeError."""

    max_length: int

    def own_comments(self) -> Iterator[tuple[int, str]]:
        """Yields the id and text of every comment by this token's user, oldest first."""

    def add(self, text: str) -> None: ...

    def edit(self, comment: int, text: str) -> None: ...

    def delete(self, comment: int) -> None: ...


def token_in_environment(forge: str) -> str | None:
    token = next(filter(None, (os.environ.get(n, "").strip() for n in TOKENS[forge][0])), None)
    conceal(token)
    return token


def is_transient(error: BaseException) -> bool:
    if not isinstance(error, ForgeError) or error.status == 429:
        return False
    return error.status is None or is_transient_status(error.status)


@dataclass(frozen=True)
class Project:
    forge: Literal["gitlab", "github"]
    api_url: str
    path: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class MergedRequest:
    number: int
    url: str
    title: str
    author: str | None
    merger: str | None
    head: str
    """The last commit of its own branch."""
    merged_at: datetime


class NoPlan(Exception):
    """A merged request has no plan that its reviewers can have seen. The text says why."""


class Archive(Protocol):
    """The merged requests of a repository. Methods raise ForgeError."""

    def merged_as(self, sha: str, branch: str) -> MergedRequest | None:
        """Returns the request that brought a commit to a branch, or None for a direct push."""

    def newest_commit(self, branch: str) -> str: ...

    def approvers(self, request: MergedRequest) -> list[str]: ...

    def plans(self, request: MergedRequest, preview: str) -> list[bytes]:
        """Returns what the last job or workflow of that name saved before the merge."""


@dataclass(frozen=True)
class Head:
    """The default branch and its newest commit."""

    branch: str
    sha: str


@dataclass(frozen=True)
class OpenRequest:
    number: int
    url: str
    title: str
    description: str
    labels: tuple[str, ...]
    branch: str | None
    """None if it is in a fork."""


@dataclass(frozen=True)
class FileChange:
    content: bytes
    is_new: bool


class Repository(Protocol):
    """A repository on a forge. Methods raise ForgeError, and send no write twice."""

    def head(self) -> Head: ...

    def commit_of(self, branch: str) -> str:
        """Returns the newest commit of a branch."""

    def read(self, path: str, sha: str) -> bytes | None:
        """Returns a file's content at a commit, or None if the commit has no such file."""

    def open_requests(self) -> list[OpenRequest]: ...

    def has_conflict(self, request: OpenRequest) -> bool: ...

    def close(self, request: OpenRequest, comment: str) -> None: ...

    def push(self, branch: str, onto: Head, message: str, files: Mapping[str, FileChange]) -> None:
        """Creates the branch, with one commit."""

    def request_merge(
        self, branch: str, into: Head, title: str, description: str, labels: Sequence[str]
    ) -> str:
        """Opens a merge request, and returns its URL."""

    def delete_branch(self, branch: str) -> None: ...
