"""One comment on a merge request, edited in place."""

from collections.abc import Callable

from moorings.clients.forge import TOKENS, ForgeError, Thread, is_transient, token_in_environment
from moorings.clients.retries import with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support import ci
from moorings.support.redaction import scrub


class Comment:
    """Moorings' comment. Create it before the work, so a job that cannot comment fails at once."""

    def __init__(self, settings: Settings, topic: str, on: ci.MergeRequest | None = None) -> None:
        """Each `topic` has a comment of its own. Without `on`, it is on the job's open request."""
        request = on or ci.merge_request()
        if request is None or not (request.api_url and request.project):
            remedy = "Run it in a GitLab merge request pipeline or a GitHub pull request workflow."
            raise Failure.of("usage", "--comment finds no merge request in the environment", remedy)
        _, self._token_remedy = TOKENS[request.forge]
        token = token_in_environment(request.forge)
        if token is None:
            raise Failure.of("no_forge_token", "--comment has no token", self._token_remedy)
        self._request = request
        self._attempts = settings.attempts
        self._marker = f"<!-- moorings:{topic} -->\n"
        self._thread = _thread(request, token, settings)

    @property
    def room(self) -> int:
        """Returns the length of the longest text that `post` takes."""
        return self._thread.max_length - len(self._marker)

    def post(self, text: str, *, unless_starting: str | None = None) -> None:
        """Adds or rewrites the comment. One that starts with `unless_starting` stays as it is."""
        self._write(lambda: self._upsert(self._marker + text, unless_starting))

    def remove(self, *, starting: str | None = None) -> None:
        """Deletes our comment or, with `starting`, all of this user's that start with that."""

        def delete() -> None:
            for comment, text in list(self._thread.own_comments()):
                if text.startswith(starting or self._marker.rstrip()):
                    self._thread.delete(comment)

        self._write(delete)

    def _write(self, action: Callable[[], None]) -> None:
        try:
            # The search is repeated too: a write whose answer was lost may have been made.
            with_retries(action, self._attempts, is_transient)
        except ForgeError as error:
            request = self._request
            message = f"cannot comment on {request.url or request.number}: {scrub(str(error))}"
            is_denied = error.status in (401, 403, 404)
            remedy = self._token_remedy if is_denied else "Check the forge's status and run again."
            raise Failure.of("comment_failed", message, remedy) from error

    def _upsert(self, text: str, unless_starting: str | None) -> None:
        # Two jobs that raced may have left two, and neither may go on showing an old plan.
        ours = [c for c in self._thread.own_comments() if c[1].startswith(self._marker.rstrip())]
        for comment, old in ours:
            is_kept = unless_starting and old.partition("\n")[2].startswith(unless_starting)
            if old.strip() != text.strip() and not is_kept:
                self._thread.edit(comment, text)
        if not ours:
            self._thread.add(text)


def _thread(request: ci.MergeRequest, token: str, settings: Settings) -> Thread:
    if request.forge == "gitlab":
        from moorings.clients.gitlab import GitLabThread

        return GitLabThread(request, token, settings)
    from moorings.clients.github import GitHubThread

    return GitHubThread(request, token, settings)
