"""The interface for proposing a change to a git repository on GitLab or GitHub."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Project:
    forge: Literal["gitlab", "github"]
    api_url: str
    path: str
    token: str = field(repr=False)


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
