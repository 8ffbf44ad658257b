"""A loopback proxy that rate-limits the Cloudflare provider's requests.

The provider has no throttle, and gives up long before a block ends. Without this, a zone of more
than 1,200 records could be neither made nor refreshed. The relay adds no credential.
"""

import contextlib
import threading
from collections.abc import Collection, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from moorings.clients.cloudflare import Cloudflare, is_in_doubt, says_absent
from moorings.clients.cloudflare_listings import RecordListings

_OF_ONE_HOP = {
    *("host", "connection", "keep-alive", "transfer-encoding", "content-length"),
    *("accept-encoding", "content-encoding", "date", "server"),
}


@contextlib.contextmanager
def relay_to(api: Cloudflare, held: Collection[str]) -> Iterator[str]:
    """Runs the proxy for one engine run, and yields the base URL for the provider.

    `held` has the ids of the resources in the stack's state.
    """
    listings = RecordListings(api, held)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            # A provider that has ended resets its connections, and its run closes the client.
            with contextlib.suppress(OSError, RuntimeError):
                super().handle()

        def pass_on(self) -> None:
            if "transfer-encoding" in self.headers or not self.path.startswith("/"):
                self.send_error(httpx.codes.BAD_REQUEST, "expected a path and a Content-Length")
                return
            body = self.rfile.read(int(self.headers.get("content-length") or 0))
            headers = {k: v for k, v in self.headers.items() if k.lower() not in _OF_ONE_HOP}
            try:
                reply = listings.send(self.command, self.path, headers, body or None)
            except httpx.HTTPError as error:
                text = f"no answer ({type(error).__name__})"
                reply = httpx.Response(httpx.codes.BAD_GATEWAY, text=text)
            # The provider fails for a 404 here, as when it repeats a delete whose answer was lost.
            if self.command == "DELETE" and says_absent(reply):
                reply = httpx.Response(httpx.codes.OK, json={"success": True, "result": None})
            self.send_response(reply.status_code)
            # The provider would send a create again that may have taken effect.
            if self.command == "POST" and is_in_doubt(reply):
                reply.headers["x-should-retry"] = "false"
            for name, value in reply.headers.multi_items():
                if name not in _OF_ONE_HOP:
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = pass_on

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since the provider reports its own errors."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
