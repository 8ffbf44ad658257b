"""The GitHub client: the connection, a file at a commit, and a pull request's comments."""

import base64
import contextlib
import math
import os
from collections.abc import Iterator

import github
import requests
from github.IssueComment import IssueComment

from moorings.clients.forge import ForgeError, is_transient
from moorings.clients.retries import with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.ci import MergeRequest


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
