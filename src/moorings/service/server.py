"""Serves /healthz and /metrics."""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from moorings.problems import Failure

_LOOPBACK = "127.0.0.1"

Health = Callable[[], Mapping[str, Any]]
"""Its `status` is `ok`, or says what is wrong."""


@contextlib.contextmanager
def serving(listen: str, registry: CollectorRegistry, health: Health) -> Iterator[str]:
    """Runs the server, and yields its URL. An address with no host means loopback."""
    host, port = _address(listen)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._reply(200, content_type, encode(registry))
            elif path == "/healthz":
                found = health()
                status = 200 if found["status"] == "ok" else 503
                self._reply(status, "application/json", json.dumps(found).encode())
            else:
                self._reply(404, "text/plain", b"There are /healthz and /metrics.\n")

        def _reply(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            """Prints nothing, so a probe that hangs up puts no traceback among the JSON logs."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        message = f"cannot listen on {listen}: {error.strerror}"
        raise Failure.of("listen_failed", message, "Choose another with --listen.") from error
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
        finally:
            server.shutdown()


def _address(listen: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//:{listen}" if listen.isdecimal() else f"//{listen}")
        if parts.port is not None:
            return parts.hostname or _LOOPBACK, parts.port
    remedy = "Write PORT or HOST:PORT, such as 0.0.0.0:9090."
    raise Failure.of("usage", f"`{listen}` is not an address to listen on", remedy)
