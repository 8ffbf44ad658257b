"""The ID token of a GitHub Actions job, which the runner issues on request."""

import os

import requests

from moorings.clients.retries import is_transient_status, with_retries
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.redaction import conceal

NO_ID_TOKEN = "no_id_token"
ON_GITHUB = "On GitHub, give the job the permission `id-token: write` instead."


def github_id_token(settings: Settings, audience: str) -> str | None:
    """Returns a new token, or None outside such a job. One lasts only minutes, so none is kept."""
    url = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL", "").strip()
    bearer = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "").strip()
    if not (url and bearer):
        return None
    conceal(bearer)

    def ask() -> object:
        reply = requests.get(
            url,
            params={"audience": audience},
            headers={"Authorization": f"Bearer {bearer}"},
            timeout=settings.timeout,
            allow_redirects=False,
        )
        reply.raise_for_status()
        return reply.json()

    try:
        answer = with_retries(ask, settings.attempts, _is_transient)
    except requests.RequestException as error:
        status = error.response.status_code if error.response is not None else None
        raise _failure(str(status or type(error).__name__)) from None
    token = answer.get("value") if isinstance(answer, dict) else None
    if not (token and isinstance(token, str)):
        raise _failure("the reply holds none")
    conceal(token)
    return token


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return is_transient_status(error.response.status_code)
    return isinstance(error, requests.ConnectionError | requests.Timeout)


def _failure(cause: str) -> Failure:
    remedy = "Check GitHub's status and the job's permission `id-token: write`, then run again."
    return Failure.of(NO_ID_TOKEN, f"GitHub gave the job no ID token: {cause}", remedy)
