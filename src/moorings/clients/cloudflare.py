"""A client for Cloudflare's API that stays below its rate limit."""

import email
import hashlib
import itertools
import json
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import httpx

from moorings.clients.retries import with_retries
from moorings.problems import Failure, ignoring
from moorings.settings import Settings
from moorings.support.concurrency import attempt
from moorings.support.redaction import scrub

URL_VARIABLE = "CLOUDFLARE_BASE_URL"
RECORDS_PER_PAGE = 5000

_URL = "https://api.cloudflare.com/client/v4"
# The limit is 1,200. The rest is left to whoever else uses the token, or its owner's dashboard.
_REQUESTS, _WINDOW_SECONDS, _RESERVE = 1100, 300, 100
_REMAINING = re.compile(r"\br=(\d+);\s*t=(\d+)")
_ZONE = re.compile(r"/zones/(\w+)")
_DENIED = (400, 401, 403)
_INVALID_ZONE = 1001
NOT_FOUND = "cloudflare_not_found"


class Pace:
    """Rate-limits one token's requests, since one too many blocks it for five minutes."""

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.turn = threading.Lock()
        """Held by the one stack whose engine may use the token."""
        self._clock, self._sleep = clock, sleep
        self._lock = threading.Lock()
        self._sent: deque[float] = deque(maxlen=_REQUESTS)
        self._not_before = 0.0

    def wait(self) -> None:
        while True:
            with self._lock:
                is_full = len(self._sent) == _REQUESTS
                due = max(self._not_before, self._sent[0] + _WINDOW_SECONDS if is_full else 0)
                if (delay := due - self._clock()) <= 0:
                    self._sent.append(self._clock())
                    return
            self._sleep(delay)

    def heed(self, reply: httpx.Response) -> None:
        """Adopts the rate limit in a reply's headers, which counts the token's other users too."""
        quotas = [
            (int(r), int(t)) for r, t in _REMAINING.findall(reply.headers.get("ratelimit", ""))
        ]
        pauses = [reset for remaining, reset in quotas if remaining <= _RESERVE]
        if reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
            asked = reply.headers.get("retry-after", "")
            pauses = [int(asked) if asked.isdecimal() else _WINDOW_SECONDS]
        with self._lock:
            if quotas:
                self._sent.clear()
            if pauses:
                until = self._clock() + min(max(pauses), _WINDOW_SECONDS)
                self._not_before = max(self._not_before, until)


_paces: dict[bytes, Pace] = {}


class Cloudflare:
    """A client for one account's token. Close it after use."""

    def __init__(self, settings: Settings, token: str, account: str) -> None:
        # Kept for the whole process, since the rate limit spans the rounds of `watch`.
        self.pace = _paces.setdefault(hashlib.sha256(token.encode()).digest(), Pace())
        self._url = (os.environ.get(URL_VARIABLE) or _URL).rstrip("/")
        self._http = httpx.Client(timeout=settings.timeout)
        self._headers = {"Authorization": f"Bearer {token}"}
        self._attempts = settings.attempts
        self._account = account
        self._deleted_zones: set[str] = set()

    def close(self) -> None:
        self._http.close()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> httpx.Response:
        """Sends a request. A read or a delete in a zone that has been deleted gives a 404.

        Cloudflare refuses those in other ways, and the provider forgets only what gives a 404.
        """
        reply = self._paced(method, path, headers, body)
        zone = _ZONE.match(path) if method in ("GET", "DELETE") else None
        if zone and reply.status_code in _DENIED and self._is_deleted(zone[1], headers):
            errors = [{"code": _INVALID_ZONE, "message": "the zone has been deleted"}]
            answer = {"success": False, "errors": errors, "result": None}
            return httpx.Response(httpx.codes.NOT_FOUND, json=answer, request=reply.request)
        return reply

    def get(self, path: str) -> dict[str, Any]:
        return dict(self._answer(path)["result"])

    def find(self, path: str) -> dict[str, Any] | None:
        """Returns the object at `path`, or None only after a definite "not found"."""
        with ignoring(NOT_FOUND):
            return self.get(path)
        return None

    def each(self, path: str, query: Mapping[str, str | int] = {}) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        for page in itertools.count(1):
            paged = {**query, "page": page} if "per_page" in query else query
            answer = self._answer(f"{path}?{httpx.QueryParams(paged)}".rstrip("?"))
            listed = answer["result"] or []
            # An endpoint that ignores `page` gives the same list again.
            if not listed or listed == found[-len(listed) :]:
                break
            found += listed
            pages = (answer.get("result_info") or {}).get("total_pages")
            if "per_page" not in query or (pages and page >= pages):
                break
        return found

    def patch(self, path: str, fields: Mapping[str, Any]) -> None:
        """Makes a change that may be repeated."""
        reply = self._reply(path, "PATCH", json.dumps(fields).encode())
        if not (reply.is_success and json_in(reply).get("success")):
            message = f"PATCH {path} gave HTTP {reply.status_code}: {_errors_in(reply)}"
            raise Failure.of("cloudflare_failed", scrub(message), "Mend the cause and run again.")

    def text(self, path: str) -> str:
        """Returns a file that is served as it is, or as the first part of a form."""
        reply = self._reply(path)
        if not reply.is_success:
            raise self._failure(path, reply)
        content, kind = reply.content, reply.headers.get("content-type", "")
        if kind.startswith("multipart/"):
            form = email.message_from_bytes(f"Content-Type: {kind}\n\n".encode() + content)
            parts = (part.get_payload(decode=True) for part in form.walk())
            content = next((part for part in parts if isinstance(part, bytes)), b"")
        return content.decode(errors="replace")

    def _paced(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> httpx.Response:
        """Sends a request, and again after a 429. That is safe for writes: none was made."""
        for _attempt in range(self._attempts):
            self.pace.wait()
            reply = self._http.request(method, self._url + path, headers=headers, content=body)
            self.pace.heed(reply)
            if reply.status_code != httpx.codes.TOO_MANY_REQUESTS:
                break
        return reply

    def _is_deleted(self, zone_id: str, headers: Mapping[str, str]) -> bool:
        """Returns True if Cloudflare calls the id invalid, and the list of zones lacks it too."""
        if zone_id not in self._deleted_zones:
            reply = self._paced("GET", f"/zones/{zone_id}", headers)
            codes = [error.get("code") for error in json_in(reply).get("errors") or ()]
            if reply.status_code == httpx.codes.BAD_REQUEST and _INVALID_ZONE in codes:
                zones = attempt(self.each, "/zones", {"per_page": 50})
                if isinstance(zones, list) and all(zone["id"] != zone_id for zone in zones):
                    self._deleted_zones.add(zone_id)
        return zone_id in self._deleted_zones

    def _answer(self, path: str) -> dict[str, Any]:
        answer = json_in(reply := self._reply(path))
        if reply.is_success and answer.get("success") and "result" in answer:
            return answer
        raise self._failure(path, reply)

    def _reply(self, path: str, method: str = "GET", body: bytes | None = None) -> httpx.Response:
        headers = self._headers | ({"Content-Type": "application/json"} if body else {})

        def ask() -> httpx.Response:
            reply = self.send(method, path, headers, body)
            return reply.raise_for_status() if reply.is_server_error else reply

        try:
            return with_retries(ask, self._attempts, lambda e: isinstance(e, httpx.HTTPError))
        except httpx.HTTPStatusError as error:
            return error.response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"Cloudflare gave no answer ({type(error).__name__})"
            raise Failure.of("cloudflare_failed", message, "Run again.") from error

    def _failure(self, path: str, reply: httpx.Response) -> Failure:
        status, said = reply.status_code, _errors_in(reply)
        message = f"Cloudflare answers {status} to account {self._account}'s GET {path}"
        message = scrub(f"{message}: {said}" if said else message)
        if status in _DENIED:
            remedy = "Check the `api_token` and `account_id` of its secret, and the token's rights."
            return Failure.of("cloudflare_denied", message, remedy)
        code = NOT_FOUND if says_absent(reply) else "cloudflare_failed"
        return Failure.of(code, message, "Run again.")


def says_absent(reply: httpx.Response) -> bool:
    # A proxy's own 404 page says nothing about what exists.
    return reply.status_code == httpx.codes.NOT_FOUND and json_in(reply).get("success") is False


def is_in_doubt(reply: httpx.Response) -> bool:
    """Returns whether a write with this answer may have taken effect, or may yet."""
    return reply.is_server_error or reply.status_code == httpx.codes.REQUEST_TIMEOUT


def _errors_in(reply: httpx.Response) -> str:
    errors = json_in(reply).get("errors") or ()
    return "; ".join(str(error.get("message")) for error in errors)[:300]


def json_in(reply: httpx.Response) -> dict[str, Any]:
    try:
        return dict(reply.json())
    except (ValueError, TypeError):
        return {}
