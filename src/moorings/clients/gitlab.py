"""The notes of a GitLab merge request."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gitlab
import requests

from moorings.clients.allowed import host_of
from moorings.clients.forge import ForgeError
from moorings.settings import Settings
from moorings.support.ci import MergeRequest


class _OneHost(requests.Session):
    """Refuses redirects to another host, to which requests would send GitLab's token header."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._host = host_of(url)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if (host := host_of(request.url or "")) != self._host:
            raise ForgeError(302, f"it points to {host or 'another host'}, which gets no token")
        return super().send(request, **options)


def connect(url: str, token: str, settings: Settings) -> gitlab.Gitlab:
    return gitlab.Gitlab(
        url,
        token,
        timeout=settings.timeout,
        per_page=100,
        keep_base_url=True,
        session=_OneHost(url),
    )


class GitLabThread:
    max_length = 1_000_000

    def __init__(self, request: MergeRequest, token: str, settings: Settings) -> None:
        self._api = connect(request.api_url, token, settings)
        project = self._api.projects.get(request.project, lazy=True)
        self._notes = project.mergerequests.get(request.number, lazy=True).notes

    def own_comments(self) -> Iterator[tuple[int, str]]:
        with calling():
            self._api.auth()
            me = self._api.user.id if self._api.user else None
            for note in self._notes.list(iterator=True, order_by="created_at", sort="asc"):
                if note.author["id"] == me and not note.system:
                    yield note.id, note.body

    def add(self, text: str) -> None:
        with calling():
            self._notes.create({"body": text})

    def edit(self, comment: int, text: str) -> None:
        with calling():
            self._notes.update(comment, {"body": text})

    def delete(self, comment: int) -> None:
        with calling():
            self._notes.delete(comment)


@contextlib.contextmanager
def calling() -> Iterator[None]:
    try:
        yield
    except gitlab.GitlabError as error:
        raise ForgeError(error.response_code, str(error.error_message)[:200]) from error
    except requests.RequestException as error:
        raise ForgeError(None, f"no answer ({type(error).__name__})") from error
