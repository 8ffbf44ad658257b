"""Stands before the emulated services: one call at a time, each logged, faults on request.

GET /_sandbox/calls lists the calls and DELETE forgets them. PUT /_sandbox/faults takes a JSON list
of `Fault`s, which replaces the one before. POST /_sandbox/expire-requests lets a week pass for
the peering requests that nobody has accepted. GET /_sandbox/passwords gives each database's,
and GET /_sandbox/tokens those that each cache accepts. PUT /_sandbox/history-delay takes the
seconds that a call needs to reach CloudTrail's history, which are 0 at first.
GET /_sandbox/master-users gives each domain's.
"""

import io
import json
import re
import threading
import time
from collections.abc import Iterable
from urllib.parse import unquote_plus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from moto.iam.models import get_account_id_from
from pydantic import BaseModel, ConfigDict, TypeAdapter
from werkzeug import Request, Response

from moorings.sandbox.emulator.authority import Authority, Refusal, Signed
from moorings.sandbox.emulator.corrections import expire_peering_requests
from moorings.sandbox.emulator.databases import master_passwords
from moorings.sandbox.emulator.domains import master_users
from moorings.sandbox.emulator.history import History
from moorings.sandbox.emulator.tokens import cache_tokens

_SIGNATURE = re.compile(r"Credential=([^/]+)/[^/]+/([^/]+)/([^/]+)/")
_ACTION = re.compile(r"(?:^|&)Action=(\w+)")
_ERROR_CODE = re.compile(r'(?:<Code>|"__type": ?")([^<"]+)')


class Call(BaseModel):
    service: str
    action: str
    """The API's action, or for a REST service the method and path."""
    account: str = ""
    region: str = ""
    refused: str = ""
    """The error's code, if the caller had no right to make it, or CloudTrail refused a lookup."""


class Fault(BaseModel):
    """Applies to calls that match every pattern given."""

    model_config = ConfigDict(extra="forbid")

    service: str = ""
    action: str = ""
    account: str = ""
    region: str = ""
    body: str = ""
    times: int | None = None
    delay: float = 0
    """Seconds to hold back the answer, after the call has taken effect."""
    status: int | None = None
    """Refuse the call with this status and `code`."""
    code: str = "InternalError"
    lose: bool = False
    """The call takes effect, and `status` comes in place of its answer."""

    def strikes(self, call: Call, body: str) -> bool:
        facts = call.model_dump(exclude={"refused"}) | {"body": body}
        if self.times == 0 or not all(re.search(getattr(self, k), v) for k, v in facts.items()):
            return False
        if self.times is not None:
            self.times -= 1
        return True


class Gateway:
    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self.calls: list[Call] = []
        self._faults: list[Fault] = []
        self._history = History()
        # moto is not thread-safe: parallel creates can fail with a spurious RouteAlreadyExists.
        self._lock = threading.Lock()

    def around(self, app: WSGIApplication, service: str = "") -> WSGIApplication:
        def handle(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            request = Request(environ)
            data = request.get_data()
            environ["wsgi.input"] = io.BytesIO(data)
            if request.path.startswith("/_sandbox/"):
                return self._control(request)(environ, start_response)
            body = unquote_plus(data[:8192].decode(errors="replace"))
            with self._lock:
                call, signed = _identify(request, body, service)
                self.calls.append(call)
                if signed and (refusal := self._authority.refusal_of(signed)):
                    call.refused = refusal.code
                    self._record(signed, request, refusal.code)
                    return _worded(refusal, call.service, request)(environ, start_response)
                fault = next((fault for fault in self._faults if fault.strikes(call, body)), None)
                if fault and fault.status:
                    if fault.lose:
                        Response.from_app(app, environ, buffered=True)
                    injected = Refusal(fault.status, fault.code, "Injected fault")
                    response = _worded(injected, call.service, request)
                elif signed and (call.service, call.action) == ("cloudtrail", "LookupEvents"):
                    response = self._look_up(call, request)
                else:
                    response = Response.from_app(app, environ, buffered=True)
                if signed:
                    has_failed = response.status_code >= 400 and not (fault and fault.lose)
                    self._record(signed, request, _code_in(response) if has_failed else "")
            time.sleep(fault.delay if fault else 0)
            start_response(response.status, response.headers.to_wsgi_list())
            return response.iter_encoded()

        return handle

    def _record(self, signed: Signed, request: Request, error: str) -> None:
        self._history.record(signed, request, self._authority.caller_of(signed), error)

    def _look_up(self, call: Call, request: Request) -> Response:
        answer = self._history.look_up(call.account, call.region, json.loads(request.get_data()))
        if isinstance(answer, Refusal):
            call.refused = answer.code
            return _worded(answer, call.service, request)
        return Response(json.dumps(answer), content_type=request.mimetype)

    def _control(self, request: Request) -> Response:
        with self._lock:
            match request.method, request.path:
                case "GET", "/_sandbox/calls":
                    return Response(TypeAdapter(list[Call]).dump_json(self.calls))
                case "GET", "/_sandbox/passwords":
                    return Response(json.dumps(master_passwords()))
                case "GET", "/_sandbox/master-users":
                    return Response(json.dumps(master_users()))
                case "GET", "/_sandbox/tokens":
                    return Response(json.dumps(cache_tokens()))
                case "DELETE", "/_sandbox/calls":
                    self.calls.clear()
                case "PUT", "/_sandbox/faults":
                    self._faults = TypeAdapter(list[Fault]).validate_json(request.get_data())
                case "PUT", "/_sandbox/history-delay":
                    self._history.delay = float(request.get_data())
                case "POST", "/_sandbox/expire-requests":
                    expire_peering_requests()
                case _:
                    return Response(status=404)
        return Response(status=204)


def _identify(request: Request, body: str, service: str) -> tuple[Call, Signed | None]:
    named = _ACTION.search(body)
    target = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
    action = named[1] if named else target or f"{request.method} {request.path}"
    if signature := _SIGNATURE.search(request.headers.get("Authorization", "")):
        key, region, service = signature.groups()
        account, date = get_account_id_from(key), request.headers.get("X-Amz-Date", "")
        call = Call(service=service, action=action, account=account, region=region)
        return call, Signed(key, account, region, service, action, body, date)
    return Call(service=service, action=action), None


def _code_in(response: Response) -> str:
    named = _ERROR_CODE.search(response.get_data().decode(errors="replace"))
    return named[1] if named else str(response.status_code)


def _worded(refusal: Refusal, service: str, request: Request) -> Response:
    status, code, message = refusal
    if service != "s3" and "json" in request.mimetype:
        body = json.dumps({"__type": code, "message": message})
        return Response(body, status, {"X-Amzn-ErrorType": code}, content_type=request.mimetype)
    error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    envelopes = {"s3": error, "ec2": f"<Response><Errors>{error}</Errors></Response>"}
    return Response(envelopes.get(service, f"<ErrorResponse>{error}</ErrorResponse>"), status)
