import base64
import json

import pytest
from werkzeug import Request, Response

from moorings.clients.github import read_text
from moorings.problems import Failure
from moorings.settings import Settings
from tests.support.servers import serving


def read_after(statuses, monkeypatch):
    @Request.application
    def app(request):
        assert "Authorization" not in request.headers
        content = base64.b64encode(b"// edge").decode()
        body = {"type": "file", "size": 7, "url": request.url, "content": content}
        return Response(json.dumps(body), statuses.pop(0), mimetype="application/json")

    with serving(app) as url:
        monkeypatch.setenv("GITHUB_API", url)
        return read_text(Settings(attempts=2), "acme/workers", "edge.js", "a" * 40, None)


def test_a_public_file_needs_no_token_and_a_server_error_is_retried(monkeypatch):
    assert read_after([502, 200], monkeypatch) == "// edge"


@pytest.mark.parametrize("statuses", [[503, 503], [401]], ids=str)
def test_a_lasting_error_names_its_status(statuses, monkeypatch):
    with pytest.raises(Failure, match=rf"cannot fetch edge.js .* \({statuses[0]}\)"):
        read_after([*statuses], monkeypatch)
