"""The ID token that GitHub's runner issues."""

import pytest
from werkzeug import Request

from moorings.clients.id_tokens import github_id_token
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.redaction import scrub
from tests.support.forges import reply
from tests.support.servers import serving


def token_after(answers, monkeypatch):
    @Request.application
    def runner(request):
        assert request.args.to_dict() == {"api-version": "2.0", "audience": "https://v.example"}
        assert request.headers["Authorization"] == "Bearer the-request-token"
        return answers.pop(0)

    with serving(runner) as url:
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{url}/token?api-version=2.0")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "the-request-token")
        return github_id_token(Settings(attempts=2), "https://v.example")


def test_a_server_error_is_retried_and_the_token_is_kept_out_of_messages(monkeypatch):
    token = token_after([reply({}, 503), reply({"value": "head.claims.signature"})], monkeypatch)
    assert token == "head.claims.signature"
    assert token not in scrub(f"refused {token}")


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [(403, {}, "403"), (200, {}, "holds none"), (200, [], "holds none")],
)
def test_a_refusal_names_the_permission(monkeypatch, status, body, words):
    with pytest.raises(Failure, match=words) as raised:
        token_after([reply(body, status)], monkeypatch)
    assert "id-token: write" in raised.value.problems[0].remedy


def test_a_job_without_the_permission_has_none(monkeypatch):
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL", raising=False)
    assert github_id_token(Settings(), "any") is None
