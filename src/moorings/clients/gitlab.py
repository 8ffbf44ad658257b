"""The GitLab client: a merge request's notes, and proposing a change."""

import base64
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gitlab
import requests

from moorings.clients.allowed import host_of
from moorings.clients.forge import FileChange, ForgeError, Head, OpenRequest, Project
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


class GitLabRepository:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._api = connect(project.api_url, project.token, settings)
        self._path = project.path
        self._project = self._api.projects.get(project.path, lazy=True)

    def has_commit(self, sha: str) -> bool:
        with calling():
            newest = self._project.commits.list(ref_name=sha, per_page=1, get_all=False)
        # A branch can have a name that looks like a commit's.
        return any(commit.id == sha for commit in newest)

    def head(self) -> Head:
        with calling():
            branch = self._api.projects.get(self._path).attributes.get("default_branch")
            if not branch:
                raise ForgeError(404, "the project has no default branch")
            return Head(branch, self._project.branches.get(branch).commit["id"])

    def commit_of(self, branch: str) -> str:
        with calling():
            return str(self._project.branches.get(branch).commit["id"])

    def read(self, path: str, sha: str) -> bytes | None:
        with calling():
            try:
                return self._project.files.get(path, ref=sha).decode()
            except gitlab.GitlabGetError as error:
                if error.response_code == 404:
                    return None
                raise

    def open_requests(self) -> list[OpenRequest]:
        with calling():
            return [
                OpenRequest(
                    found.iid,
                    found.web_url,
                    found.title,
                    found.description or "",
                    tuple(found.labels),
                    found.source_branch if found.source_project_id == found.project_id else None,
                )
                for found in self._project.mergerequests.list(state="opened", iterator=True)
            ]

    def has_conflict(self, request: OpenRequest) -> bool:
        with calling():
            return bool(self._project.mergerequests.get(request.number).has_conflicts)

    def close(self, request: OpenRequest, comment: str) -> None:
        merge_requests = self._project.mergerequests
        with calling():
            merge_requests.get(request.number, lazy=True).notes.create({"body": comment})
            merge_requests.update(request.number, {"state_event": "close"})

    def push(self, branch: str, onto: Head, message: str, files: Mapping[str, FileChange]) -> None:
        actions = [
            {
                "action": "create" if change.is_new else "update",
                "file_path": path,
                "encoding": "base64",
                "content": base64.b64encode(change.content).decode(),
            }
            for path, change in files.items()
        ]
        commit = {"branch": branch, "start_sha": onto.sha, "commit_message": message}
        with calling():
            self._project.commits.create({**commit, "actions": actions})

    def request_merge(
        self, branch: str, into: Head, title: str, description: str, labels: Sequence[str]
    ) -> str:
        request = {
            "source_branch": branch,
            "target_branch": into.branch,
            "title": title,
            "description": description,
            "labels": ",".join(labels),
            "remove_source_branch": True,
        }
        with calling():
            return str(self._project.mergerequests.create(request).web_url)

    def delete_branch(self, branch: str) -> None:
        with calling():
            self._project.branches.delete(branch)


@contextlib.contextmanager
def calling() -> Iterator[None]:
    try:
        yield
    except gitlab.GitlabError as error:
        raise ForgeError(error.response_code, str(error.error_message)[:200]) from error
    except requests.RequestException as error:
        raise ForgeError(None, f"no answer ({type(error).__name__})") from error
