"""The stand-in API and its store. Paths and envelopes are Cloudflare's.

Each path takes the verbs that its `Kind` names. A PUT drops whatever its body leaves out.
"""

import contextlib
import json
import logging
import math
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from werkzeug import Request, Response
from werkzeug.serving import make_server

from moorings.sandbox.cloudflare import scripts
from moorings.sandbox.cloudflare.contract import KINDS, WRITE_ONLY, Kind
from moorings.sandbox.cloudflare.rules import (
    RULES,
    Object,
    Refused,
    Surroundings,
    check_deletion,
    record_quota,
)
from moorings.sandbox.services import LOOPBACK
from moorings.sandbox.world import CloudflareAccount

_PREFIX = "/client/v4"
_KINDS = {kind.path: kind for kind in KINDS.values()}
_KINDS["roles"] = Kind("roles", "", creates="", updates="", only_forgets=True)
_PAGED = {"dns_records": (100, 5_000_000)} | dict.fromkeys(
    ("members", "roles", "zones", "ssl/certificate_packs", "custom_certificates"), (20, 50)
)
"""By collection, the default size of a page and the largest."""
_UNTOUCHED: dict[str, Object] = {
    "ssl/universal/settings": {"enabled": True},
    "logs/control/retention/flag": {"flag": False},
    **{k.path: {"value": "off"} for k in KINDS.values() if "value" in k.required.split()},
}
"""By collection, the settings that every zone has before anyone writes them."""
_KEPT = {"zones": "plan", "accounts": "type"}
"""By collection, the field that no update can change."""
# A rehearsal should not take as long as the real limit would make it.
_QUOTA = '"default";r=100000;t=300'


@dataclass
class Fault:
    """Befalls the next `times` requests of this method whose path ends in a match of `path`."""

    method: str
    path: str
    status: int = 403
    takes_effect: bool = False
    """The request is carried out, and only its answer is lost."""
    times: float = 1
    containing: str = ""
    """What its body must hold."""

    def matches(self, request: Request) -> bool:
        return (
            self.times > 0
            and request.method == self.method
            and bool(re.search(f"(?:{self.path})$", request.path.removesuffix("/order")))
            and self.containing in request.get_data(as_text=True)
        )


class StandIn:
    def __init__(self, accounts: Mapping[str, CloudflareAccount]) -> None:
        self.url = ""
        self.store: dict[str, dict[str, Object]] = defaultdict(dict)
        """Objects by id, by the path of their collection, such as `zones/ID/dns_records`."""
        self.tokens: dict[str, set[str]] = defaultdict(set)
        """The ids of the accounts that each one opens."""
        self.read_only_tokens: set[str] = set()
        self._deleted_zones: set[str] = set()
        self.calls: list[tuple[str, str]] = []
        self.intercept: Callable[[Request], Response | None] = lambda request: None
        """Gets each request first. What it returns, if anything, is the answer."""
        self.faults: list[Fault] = []
        self.delays_validation = False
        """Leaves a new certificate pack's validation records out of the answer to its order."""
        self._lock = threading.Lock()
        for name, account in accounts.items():
            account_id, settings = account.account_id, {"enforce_twofactor": False}
            self.tokens[account.api_token].add(account_id)
            self.store["accounts"][account_id] = {
                "id": account_id,
                "name": name,
                "settings": settings,
            }
            for role in ({"id": secrets.token_hex(16), "name": role} for role in account.roles):
                self.store[f"accounts/{account_id}/roles"][role["id"]] = role

    def refuse(self, method: str, path: str, *, times: float = 1, containing: str = "") -> Fault:
        self.faults.append(fault := Fault(method, path, 403, False, times, containing))
        return fault

    def lose_answer(
        self, method: str, path: str, *, times: float = 1, containing: str = ""
    ) -> Fault:
        self.faults.append(fault := Fault(method, path, 504, True, times, containing))
        return fault

    def delete_zone(self, zone_id: str) -> None:
        """As Cloudflare itself does with a zone that stays pending."""
        self._delete("zones", zone_id)

    def answer(self, request: Request) -> Response:
        if (intercepted := self.intercept(request)) is not None:
            return intercepted
        with self._lock:
            path = request.path.removeprefix(_PREFIX).strip("/")
            self.calls.append((request.method, path))
            try:
                if isinstance(served := self._serve(request, path), Response):
                    return served
                status, body = 200, {"success": True, "errors": [], **served}
            except Refused as refused:
                error = {"code": refused.code, "message": str(refused)}
                status, body = refused.status, {"success": False, "errors": [error], "result": None}
            text = json.dumps(body)
        return Response(text, status, {"Ratelimit": _QUOTA}, mimetype="application/json")

    def _serve(self, request: Request, path: str) -> dict[str, Any] | Response:
        fault = next((fault for fault in self.faults if fault.matches(request)), None)
        if fault is None:
            return self._route(request, path)
        fault.times -= 1
        if fault.takes_effect:
            self._route(request, path)
        raise Refused(10000, HTTPStatus(fault.status).phrase, fault.status)

    def _route(self, request: Request, path: str) -> dict[str, Any] | Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        is_reading = request.method == "GET"
        if token not in self.tokens or (token in self.read_only_tokens and not is_reading):
            raise Refused(10000, "Authentication error", 403)
        root, home_id, below = [*path.split("/", 2), "", ""][:3]
        body = _body_of(request, below)
        if home_id in self._deleted_zones:
            raise Refused(1001, "Invalid zone identifier")
        home = self.store[root].get(home_id) if home_id else body
        account_id = (home or {}).get("account", {}).get("id") if root == "zones" else home_id
        if home is None or (account_id and account_id not in self.tokens[token]):
            raise Refused(9109, "Unauthorized to access requested resource", 403)
        place = f"{root}/{home_id}"
        if is_reading and (view := scripts.view(below, self.store[f"{place}/workers/scripts"])):
            return view
        if is_reading and below == "dns_records/usage":
            used = len(self.store[f"{place}/dns_records"])
            return {"result": {"record_quota": record_quota(home), "record_usage": used}}
        name, object_id = _collection_and_id(below, home_id) if below else (root, home_id)
        collection = f"{place}/{name}" if below else root
        objects = self.store[collection]
        if is_reading and not object_id:
            return self._page(request, name, [*objects.values()], token)
        if is_reading:
            return {"result": _found(objects.get(object_id) or _UNTOUCHED.get(name))}
        _check_verb(request, _KINDS[name], object_id)
        if request.method == "DELETE":
            gone = _found(objects.get(object_id) or _UNTOUCHED.get(name))
            check_deletion(gone, [o for k, o in objects.items() if k != object_id])
            self._delete(collection, object_id)
            return {"result": {"id": object_id}}
        if _KINDS[name].shape == "listed" and request.method != "POST":
            _found(objects.get(object_id))
        around = Surroundings(
            home,
            [other for key, other in objects.items() if key != object_id],
            self.store[f"accounts/{account_id}/roles"],
            self.store[f"accounts/{account_id}/workers/scripts"],
            objects.get(object_id, {}),
        )
        body = around.previous | body if request.method == "PATCH" else body
        key = object_id if object_id in objects or _KINDS[name].shape != "listed" else ""
        return {"result": self._write(objects, name, key, body, around)}

    def _write(
        self, objects: dict[str, Object], name: str, key: str, body: Object, around: Surroundings
    ) -> Object:
        kept = {field: v for field, v in around.previous.items() if field == _KEPT.get(name)}
        given = _without_nulls(body) | kept | {"id": key or secrets.token_hex(16)}
        taken = RULES.get(name, lambda same, _: same)(given, around)
        if key and key != str(taken["id"]):
            del objects[key]
        stored = objects[str(taken["id"])] = {f: v for f, v in taken.items() if f not in WRITE_ONLY}
        if name == "members" and not key:
            return {field: value for field, value in stored.items() if field != "roles"}
        is_early = self.delays_validation and "validation_records" in stored
        return stored | {"validation_records": []} if is_early else stored

    def _delete(self, collection: str, object_id: str) -> None:
        self.store[collection].pop(object_id, None)
        if collection == "zones":
            self._deleted_zones.add(object_id)
        for path in [path for path in self.store if path.startswith(f"{collection}/{object_id}/")]:
            del self.store[path]

    def _page(self, request: Request, name: str, found: list[Object], token: str) -> dict[str, Any]:
        query = request.args
        if name == "zones":
            accounts = self.tokens[token] & {*(query.getlist("account.id") or self.tokens[token])}
            found = [zone for zone in found if zone["account"]["id"] in accounts]
            found = [zone for zone in found if query.get("name") in (None, zone["name"])]
        if name == "workers/scripts":
            found = [scripts.summary(script) for script in found]
        if name not in _PAGED:
            return {"result": found}
        if name == "dns_records":
            # Not by age, so a new record can push others to the next page.
            found = sorted(found, key=lambda one: (one.get("type", ""), one.get("name", "")))
        default, largest = _PAGED[name]
        page = query.get("page", 1, type=int)
        size = min(query.get("per_page", default, type=int), largest)
        if min(page, size) < 1:
            raise Refused(1004, "page and per_page must be at least 1")
        listed = found[(page - 1) * size : page * size]
        info = {"page": page, "per_page": size, "count": len(listed), "total_count": len(found)}
        info["total_pages"] = math.ceil(len(found) / size)
        return {"result": listed, "result_info": info}


def _collection_and_id(below: str, home_id: str) -> tuple[str, str]:
    if below in _KINDS:
        return below, home_id if _KINDS[below].shape == "single" else ""
    name, _, object_id = below.rpartition("/")
    if name not in _KINDS:
        raise Refused(7000, "No route for that URI")
    return name, object_id


def _check_verb(request: Request, kind: Kind, object_id: str) -> None:
    if kind.shape == "listed" and object_id == kind.order_path.strip("/"):
        verbs = [kind.creates]
    elif object_id:
        verbs = [kind.updates, kind.also_takes, "" if kind.only_forgets else "DELETE"]
        verbs += [kind.creates] if kind.shape != "listed" else []
    else:
        verbs = []
    if request.method not in verbs:
        raise Refused(7001, f"Method {request.method} not available for that URI", 405)


def _body_of(request: Request, below: str) -> Object:
    if request.method in ("GET", "DELETE"):
        return {}
    if below.startswith("workers/scripts/"):
        return scripts.upload_in(request)
    if not isinstance(body := request.get_json(silent=True), dict):
        raise Refused(6007, "Malformed JSON in request body")
    return body


def _without_nulls(body: Object) -> Object:
    given = ((field, value) for field, value in body.items() if value is not None)
    return {field: _without_nulls(v) if isinstance(v, dict) else v for field, v in given}


def _found(found: Object | None) -> Object:
    if found is None:
        raise Refused(81044, "not found", 404)
    return found


@contextlib.contextmanager
def serving(accounts: Mapping[str, CloudflareAccount]) -> Iterator[StandIn]:
    stand_in = StandIn(accounts)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(LOOPBACK, 0, Request.application(stand_in.answer), threaded=True)
    stand_in.url = f"http://{LOOPBACK}:{server.port}{_PREFIX}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield stand_in
    finally:
        server.shutdown()
