"""A git repository on GitLab or GitHub, as far as it takes to propose a change to it."""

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
    """Each method raises a ForgeError if it fails. No write is sent twice."""

    def head(self) -> Head: ...

    def read(self, path: str, sha: str) -> bytes | None:
        """None if the commit has no such file."""

    def open_requests(self) -> list[OpenRequest]: ...

    def has_conflict(self, request: OpenRequest) -> bool: ...

    def close(self, request: OpenRequest, comment: str) -> None: ...

    def push(self, branch: str, onto: Head, message: str, files: Mapping[str, FileChange]) -> None:
        """Makes the branch, with one commit."""

    def request_merge(
        self, branch: str, into: Head, title: str, description: str, labels: Sequence[str]
    ) -> str:
        """Returns the request's URL."""

    def delete_branch(self, branch: str) -> None: ...
