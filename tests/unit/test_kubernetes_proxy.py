"""Clusters behind the proxy that HTTPS_PROXY names, as docs/migration.md has it for jump hosts."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading

import pytest
from werkzeug import Request, Response

from moorings.clients.kubernetes import Kubernetes
from moorings.problems import Failure
from moorings.sandbox.services import closed_port
from moorings.settings import Settings
from tests.support.certificates import self_signed
from tests.support.servers import serving

pytestmark = pytest.mark.slow

HIDDEN = "api.alder.invalid"
SECRET = '{"metadata": {"name": "db", "namespace": "store", "resourceVersion": "1"}, "data": {}}'


@pytest.fixture
def connect(monkeypatch):
    def through(proxy, url, exempt="other.invalid"):
        for name, value in {"HTTPS_PROXY": proxy, "NO_PROXY": exempt}.items():
            monkeypatch.delenv(name.lower(), raising=False)
            monkeypatch.setenv(name, value)
        return Kubernetes(Settings(attempts=1), url, "the-token", verify=True)

    return through


@contextlib.contextmanager
def tunnelling_to(url):
    """A proxy that leads each CONNECT to this server. Yields its URL and all that it is sent."""
    sent = bytearray()

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            while (line := self.rfile.readline()).strip():
                sent.extend(line)
            with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: far, far: self.request}
                with contextlib.suppress(ConnectionError):
                    while data := (ready := select.select([*other], [], [])[0][0]).recv(65536):
                        sent.extend(data)
                        other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", sent
        finally:
            server.shutdown()


def test_a_cluster_that_only_the_proxy_can_find_is_verified_and_written(
    connect, monkeypatch, tmp_path
):
    calls = []

    @Request.application
    def api(request):
        request.get_data()
        calls.append((request.method, request.path, request.headers["Authorization"]))
        return Response(SECRET, content_type="application/json")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate := self_signed(tmp_path / "api.pem", HIDDEN))
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    with serving(api, tls) as url, tunnelling_to(url) as (proxy, sent):
        connect(proxy, f"https://{HIDDEN}:6443").create_secret("store", "db", {}, {"a": "b"})
        with pytest.raises(Failure, match="SSL"):
            connect(proxy, "https://api.birch.invalid:6443")
    assert calls[1:] == [("POST", "/api/v1/namespaces/store/secrets", "Bearer the-token")]
    assert sent.startswith(f"CONNECT {HIDDEN}:6443 ".encode())
    assert b"the-token" not in sent


@pytest.mark.parametrize(("exempt", "tunnels"), [("other.invalid", 1), ("127.0.0.1", 0)])
def test_a_cluster_is_reached_through_the_proxy_unless_it_is_exempt(connect, exempt, tunnels):
    seen = []

    @Request.application
    def proxy(request):
        seen.append((request.method, request.headers.get("Authorization")))
        return Response(status=403)

    with serving(proxy) as url, closed_port() as port, pytest.raises(Failure) as raised:
        connect(url, f"https://127.0.0.1:{port}", exempt)
    assert seen == [("CONNECT", None)] * tunnels
    assert ("HTTPS_PROXY" in raised.value.problems[0].remedy) == bool(tunnels)


@pytest.mark.filterwarnings("ignore:SOCKS support")
@pytest.mark.parametrize("scheme", ["http://me:hunter22@", "socks5h://", "ssh://me:hunter22@", ""])
def test_a_proxy_that_is_down_or_of_another_sort_is_named_as_the_cause(connect, scheme):
    with closed_port() as port, pytest.raises(Failure) as raised:
        connect(f"{scheme}127.0.0.1:{port}", f"https://{HIDDEN}")
    [problem] = raised.value.problems
    assert (problem.code, "HTTPS_PROXY" in problem.remedy) == ("cluster_unreachable", True)
    assert "hunter22" not in problem.message
