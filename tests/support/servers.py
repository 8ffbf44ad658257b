"""Small HTTP servers on loopback, for stand-ins and for faults."""

import contextlib
import threading
from dataclasses import dataclass, field

import httpx
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextlib.contextmanager
def serving(app, tls=None):
    server = make_server(
        "127.0.0.1", 0, app, threaded=True, request_handler=_Quiet, ssl_context=tls
    )
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05})
    thread.start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@dataclass
class Proxy:
    url: str = ""
    requests: list = field(default_factory=list)
    intercept: object = None
    """Gets each request first. What it returns, if anything, is the answer."""


@contextlib.contextmanager
def proxy_to(target):
    proxy = Proxy()

    @Request.application
    def app(request):
        body = request.get_data()
        proxy.requests.append(request)
        if proxy.intercept and (answer := proxy.intercept(request)):
            return answer
        headers = {
            k: v for k, v in request.headers if k.lower() not in ("host", "x-vault-namespace")
        }
        reply = http.request(
            request.method, target + request.full_path, content=body, headers=headers
        )
        return Response(
            reply.content, reply.status_code, content_type=reply.headers.get("content-type")
        )

    with httpx.Client(trust_env=False, timeout=60) as http, serving(app) as proxy.url:
        yield proxy
