"""A stand-in for the calls that the Pulumi CLI's `httpstate` client makes to Pulumi Cloud."""

import base64
import contextlib
import gzip
import json
import time
from types import SimpleNamespace

from flask import Flask, abort, request

from tests.support.servers import serving

WRITER, READER = "pul-may-write-stacks", "pul-may-read-stacks"

_LEASE = "update-token of-the-stand-in"


def _body():
    data = request.get_data()
    is_packed = request.headers.get("Content-Encoding") == "gzip"
    return json.loads(gzip.decompress(data) if is_packed else data)


def _mirrored(text):
    return base64.b64encode(base64.b64decode(text)[::-1]).decode()


def _app(service):  # noqa: C901
    app = Flask("pulumi-cloud")
    stacks, begun = service.stacks, {}
    at = "/api/stacks/acme/moorings/<name>"

    @app.before_request
    def authorize():
        token = request.headers.get("Authorization")
        service.seen.append((request.method, request.full_path))
        if token not in (f"token {WRITER}", f"token {READER}", _LEASE):
            abort(401)
        if token == f"token {READER}" and request.method != "GET":
            abort(403)
        name = (request.view_args or {}).get("name")
        if name and (service.refusal or name not in stacks or name in service.hidden):
            abort(service.refusal or 404)

    for status in (401, 403, 404, 409):
        app.errorhandler(status)(lambda e: ({"code": e.code, "message": e.name}, e.code))
    app.get("/api/user", endpoint="user")(lambda: {"githubLogin": "robot"})
    app.get("/api/capabilities", endpoint="capabilities")(dict)

    def described(name):
        return {"orgName": "acme", "projectName": "moorings", "stackName": name}

    @app.get("/api/user/stacks")
    def listing():
        return {"stacks": [described(name) for name in stacks if name not in service.hidden]}

    @app.post("/api/stacks/acme/moorings")
    def create():
        name = _body()["stackName"]
        if name in stacks:
            return {"code": 409, "message": f"Conflict: stack '{name}' already exists"}, 409
        stacks[name] = SimpleNamespace(
            deployment={}, updates=[], versions={}, tags=_body().get("tags", {})
        )
        return {}

    @app.get(at)
    def show(name):
        return described(name) | {"tags": stacks[name].tags}

    @app.patch(f"{at}/tags")
    def tag(name):
        stacks[name].tags = _body()
        return "", 204

    @app.post(f"{at}/encrypt")
    def encrypt(name):
        return {"ciphertext": _mirrored(_body()["plaintext"])}

    @app.post(f"{at}/batch-decrypt")
    def decrypt(name):
        return {"plaintexts": {text: _mirrored(text) for text in _body().get("ciphertexts") or ()}}

    @app.get(f"{at}/export")
    def export(name):
        return {"version": 3, "deployment": stacks[name].deployment}

    @app.get(f"{at}/export/<int:version>")
    def export_version(name, version):
        if version not in stacks[name].versions:
            abort(404)
        return {"version": 3, "deployment": stacks[name].versions[version]}

    def keep(name, deployment):
        """The newest update's version has the stack's state."""
        stacks[name].deployment = stacks[name].versions[len(stacks[name].updates)] = deployment

    @app.post(f"{at}/import")
    def import_(name):
        now = int(time.time())
        update = {"kind": "import", "result": "succeeded", "startTime": now, "endTime": now}
        stacks[name].updates.append(update | {"version": len(stacks[name].updates) + 1})
        keep(name, _body()["deployment"])
        return {"updateId": "import"}

    @app.get(f"{at}/update/<key>")
    def status(name, key):
        return {"status": "succeeded", "events": []}

    @app.post(f"{at}/<any(update, preview):kind>")
    def begin(name, kind):
        begun[str(len(begun))] = {"kind": kind, "message": _body()["metadata"]["message"]}
        return {"updateID": str(len(begun) - 1)}

    @app.post(f"{at}/<kind>/<key>")
    def start(name, kind, key):
        update, updates = begun[key], stacks[name].updates
        update |= {"result": "in-progress", "startTime": int(time.time())}
        if update["kind"] == "update":
            update["version"] = len(updates) + 1
            updates.append(update)
            keep(name, stacks[name].deployment)
            stacks[name].tags = _body()["tags"]
        return {"version": len(updates), "token": _LEASE.split()[1]}

    @app.route(f"{at}/<kind>/<key>/<path:call>", methods=["POST", "PATCH"])
    def proceed(name, kind, key, call):
        if call == "checkpoint":
            keep(name, _body()["deployment"])
        elif call == "complete":
            begun[key] |= {"result": _body()["status"], "endTime": int(time.time())}
        return {"token": _LEASE.split()[1]}

    @app.get(f"{at}/updates")
    def history(name):
        size, page = (request.args.get(key, type=int) for key in ("pageSize", "page"))
        return {"updates": stacks[name].updates[::-1][(page - 1) * size : page * size]}

    return app


@contextlib.contextmanager
def pulumi_cloud():
    """It has one organization, acme. A stack that no token may see is `hidden`, and not found."""
    service = SimpleNamespace(stacks={}, seen=[], refusal=None, hidden=set())
    with serving(_app(service)) as service.url:
        yield service
