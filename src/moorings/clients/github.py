"""The GitHub client: a file at a commit, a pull request's comments, and proposing a change."""

import base64
import contextlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence

import github
import requests
from github.IssueComment import IssueComment

from moorings.clients.forge import FileChange, ForgeError, Head, OpenRequest, Project, is_transient
from moorings.clients.retries import with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.ci import MergeRequest

_PLAIN_FILE = "100644"


class _RateLimitRetry(github.GithubRetry):
    """Waits out rate limits only. Sending a write again after any other error could double it."""

    RETRY_AFTER_STATUS_CODES = frozenset({403, 429})


def connect(
    api_url: str, token: str | None, settings: Settings, longest_wait: int = 300
) -> github.Github:
    return github.Github(
        auth=github.Auth.Token(token) if token else None,
        base_url=api_url,
        timeout=math.ceil(settings.timeout),
        per_page=100,
        lazy=True,
        retry=_RateLimitRetry(
            max_rate_limit_wait=longest_wait,
            total=settings.attempts,
            connect=0,
            read=0,
            backoff_factor=1,
            status_forcelist=[429],
            allowed_methods={"GET", "POST", "PATCH"},
        ),
    )


def read_text(
    settings: Settings, repository: str, path: str, commit: str, token: str | None
) -> str:
    """Returns a file's text at a commit. `repository` is `owner/name`."""
    what = f"{path} of {repository} at {commit[:12]}"
    api_url = (os.environ.get("GITHUB_API") or github.Consts.DEFAULT_BASE_URL).rstrip("/")

    def fetch() -> str:
        with calling(), connect(api_url, token, settings, longest_wait=60) as api:
            repo = api.get_repo(repository)
            found = repo.get_contents(path, ref=commit)
            if isinstance(found, list) or found.type != "file":
                raise Failure.of("invalid_script", f"{what} is not a file", "Name one file.")
            # From 1 MiB up, this endpoint leaves the content out.
            return found.content or (repo.get_git_blob(found.sha).content if found.size else "")

    try:
        return base64.b64decode(with_retries(fetch, settings.attempts, is_transient)).decode()
    except ForgeError as error:
        if isinstance(error.__cause__, github.UnknownObjectException):
            remedy = (
                "Check `repo`, `path` and `ref`. "
                "A private repository needs its organization's file."
            )
            raise Failure.of("script_not_found", f"GitHub has no {what}", remedy) from error
        reason = error.status or type(error.__cause__).__name__
        remedy = "Check the organization's `token`, or run again."
        raise Failure.of("github_failed", f"cannot fetch {what} ({reason})", remedy) from error
    except ValueError as error:
        raise Failure.of("invalid_script", f"{what} is not UTF-8 text", "Name a script.") from error


class GitHubThread:
    max_length = 65_536

    def __init__(self, request: MergeRequest, token: str, settings: Settings) -> None:
        self._api = connect(request.api_url, token, settings)
        self._issue = self._api.get_repo(request.project).get_issue(request.number)
        self._seen: dict[int, IssueComment] = {}

    def own_comments(self) -> Iterator[tuple[int, str]]:
        with calling():
            login = self._login()
            for comment in self._issue.get_comments():
                user = comment.user
                if user and (user.login == login if login else user.type == "Bot"):
                    self._seen[comment.id] = comment
                    yield comment.id, comment.body

    def add(self, text: str) -> None:
        with calling():
            self._issue.create_comment(text)

    def edit(self, comment: int, text: str) -> None:
        with calling():
            self._seen[comment].edit(text)

    def delete(self, comment: int) -> None:
        with calling():
            self._seen[comment].delete()

    def _login(self) -> str | None:
        """Returns the token's user, or None for a workflow or app, which writes as a bot."""
        # GitHub refuses this question to their tokens.
        try:
            return self._api.get_user().login
        except github.GithubException as error:
            if error.status == 403 and not isinstance(error, github.RateLimitExceededException):
                return None
            raise


class GitHubRepository:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._repo = connect(project.api_url, project.token, settings).get_repo(project.path)

    def head(self) -> Head:
        with calling():
            branch = self._repo.default_branch
            return Head(branch, self._repo.get_git_ref(f"heads/{branch}").object.sha)

    def commit_of(self, branch: str) -> str:
        with calling():
            return self._repo.get_git_ref(f"heads/{branch}").object.sha

    def read(self, path: str, sha: str) -> bytes | None:
        with calling():
            try:
                found = self._repo.get_contents(path, ref=sha)
                if isinstance(found, list) or found.encoding != "base64":
                    raise ForgeError(422, f"{path} is a folder, or too large")
                return found.decoded_content
            except github.UnknownObjectException:
                return None

    def open_requests(self) -> list[OpenRequest]:
        with calling():
            return [
                OpenRequest(
                    pull.number,
                    pull.html_url,
                    pull.title,
                    pull.body or "",
                    tuple(label.name for label in pull.labels),
                    pull.head.ref
                    if pull.head.repo and pull.head.repo.id == pull.base.repo.id
                    else None,
                )
                for pull in self._repo.get_pulls(state="open")
            ]

    def has_conflict(self, request: OpenRequest) -> bool:
        with calling():
            # It is null while GitHub works it out.
            return self._repo.get_pull(request.number).mergeable is False

    def close(self, request: OpenRequest, comment: str) -> None:
        with calling():
            self._repo.get_issue(request.number).create_comment(comment)
            self._repo.get_pull(request.number).edit(state="closed")

    def push(self, branch: str, onto: Head, message: str, files: Mapping[str, FileChange]) -> None:
        entries = [
            github.InputGitTreeElement(path, _PLAIN_FILE, "blob", change.content.decode())
            for path, change in files.items()
        ]
        with calling():
            parent = self._repo.get_git_commit(onto.sha)
            tree = self._repo.create_git_tree(entries, parent.tree)
            commit = self._repo.create_git_commit(message, tree, [parent])
            self._repo.create_git_ref(f"refs/heads/{branch}", commit.sha)

    def request_merge(
        self, branch: str, into: Head, title: str, description: str, labels: Sequence[str]
    ) -> str:
        with calling():
            pull = self._repo.create_pull(into.branch, branch, title=title, body=description)
            pull.add_to_labels(*labels)
            return pull.html_url

    def delete_branch(self, branch: str) -> None:
        with calling():
            # Until it has been fetched, a ref has a URL that GitHub takes no DELETE at.
            self._repo.get_git_ref(f"heads/{branch}").complete().delete()


@contextlib.contextmanager
def calling() -> Iterator[None]:
    try:
        yield
    except (github.RateLimitExceededException, requests.exceptions.RetryError) as error:
        raise ForgeError(429, "the rate limit is used up") from error
    except github.GithubException as error:
        said = error.data.get("message") if isinstance(error.data, dict) else None
        raise ForgeError(error.status, str(said or "")[:200]) from error
    except requests.RequestException as error:
        raise ForgeError(None, f"no answer ({type(error).__name__})") from error
