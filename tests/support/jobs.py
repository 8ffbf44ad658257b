"""Reads a job out of a pipeline's file as its forge would, and issues the job's ID tokens."""

import contextlib
import re
import time
from dataclasses import dataclass

import yaml
from joserfc import jwk, jwt
from werkzeug import Request

from tests.support.forges import reply
from tests.support.servers import serving

ON_GITHUB_SERVER = "/_services/token"


@dataclass
class Job:
    variables: dict
    lines: list
    audiences: dict
    """By variable, of the ID tokens that GitLab hands out."""


def gitlab_job(text, name, stored=None):
    """`stored` are the project's variables."""
    pipeline, stored = yaml.safe_load(text), stored or {}

    def merged(job):
        base = merged(pipeline[job["extends"]]) if "extends" in job else {}
        return base | job | {"variables": base.get("variables", {}) | job.get("variables", {})}

    def expanded(value):
        return re.sub(r"\$(\$|\w+)", lambda m: "$" if m[1] == "$" else stored.get(m[1], ""), value)

    job = merged(pipeline[name])
    variables = {k: expanded(v) for k, v in (pipeline["variables"] | job["variables"]).items()}
    audiences = {name: token["aud"] for name, token in job.get("id_tokens", {}).items()}
    return Job(variables | stored, job["script"], audiences)


def github_job(text, command, context):
    """The step that runs this command. `context` has the value of each expression."""
    [job] = yaml.safe_load(text)["jobs"].values()
    [step] = [step for step in job["steps"] if step.get("run", "").startswith(command)]
    assert job["permissions"]["id-token"] == "write"
    variables = {
        name: re.sub(r"\$\{\{ (.+?) \}\}", lambda found: context[found[1]], value)
        for name, value in (job["env"] | step.get("env", {})).items()
    }
    return Job(variables, [step["run"]], {})


class Issuer:
    """The OpenID provider of a GitLab server, and of a GitHub server below `ON_GITHUB_SERVER`."""

    bearer = "the-runners-request-token"

    def __init__(self):
        self.url = ""
        self.github_claims = {}
        self.audiences = []
        """Of each token that a GitHub job has asked for."""
        self._key = jwk.RSAKey.generate_key(2048, {"kid": "one"})

    def token(self, audience, claims, path=""):
        now = int(time.time())
        usual = {"iss": self.url + path, "aud": audience, "iat": now, "exp": now + 600}
        return jwt.encode({"alg": "RS256", "kid": "one"}, usual | claims, self._key)

    @property
    def github_env(self):
        return {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/idtoken?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": self.bearer,
        }

    def __call__(self, environ, start_response):
        return self._answer(Request(environ))(environ, start_response)

    def _answer(self, request):
        path, is_discovery, _ = request.path.partition("/.well-known/openid-configuration")
        if is_discovery:
            about = {"issuer": self.url + path, "jwks_uri": f"{self.url}/keys"}
            return reply(about | {"id_token_signing_alg_values_supported": ["RS256"]})
        if request.path == "/keys":
            return reply({"keys": [self._key.as_dict(private=False)]})
        if request.path != "/idtoken" or "api-version" not in request.args:
            return reply({"message": "Not Found"}, 404)
        if request.headers.get("Authorization", "").lower() != f"bearer {self.bearer}":
            return reply({"message": "Unauthorized"}, 401)
        self.audiences.append(request.args["audience"])
        return reply(
            {"value": self.token(self.audiences[-1], self.github_claims, ON_GITHUB_SERVER)}
        )


@contextlib.contextmanager
def issuing():
    issuer = Issuer()
    with serving(issuer) as issuer.url:
        yield issuer
