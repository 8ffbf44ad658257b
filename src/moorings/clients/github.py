"""The comments of a GitHub pull request."""

import contextlib
import math
from collections.abc import Iterator

import github
import requests
from github.IssueComment import IssueComment

from moorings.clients.forge import ForgeError
from moorings.settings import Settings
from moorings.support.ci import MergeRequest

_LONGEST_WAIT = 300


class _RateLimitRetry(github.GithubRetry):
    """Waits out rate limits only. Sending a write again after any other error could double it."""

    RETRY_AFTER_STATUS_CODES = frozenset({403, 429})


def connect(api_url: str, token: str, settings: Settings) -> github.Github:
    return github.Github(
        auth=github.Auth.Token(token),
        base_url=api_url,
        timeout=math.ceil(settings.timeout),
        per_page=100,
        lazy=True,
        retry=_RateLimitRetry(
            max_rate_limit_wait=_LONGEST_WAIT,
            total=settings.attempts,
            connect=0,
            read=0,
            backoff_factor=1,
            status_forcelist=[429],
            allowed_methods={"GET", "POST", "PATCH"},
        ),
    )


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
        """None for the token of a workflow or an app, which may not ask and writes as a bot."""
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
