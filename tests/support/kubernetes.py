"""A real kube-apiserver on loopback, with its etcd."""

import contextlib
import os
import secrets
import ssl
from types import SimpleNamespace

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from moorings.sandbox.programs import Program
from moorings.sandbox.services import free_port, running

ETCD = Program("etcd", "3.4.16", "bin/etcd")
APISERVER = Program("kubernetes-server", "1.34.3", "bin/kube-apiserver")


@contextlib.contextmanager
def kube_apiserver(folder):
    etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, admin_token = free_port(), secrets.token_hex(16)
    url, certificate = f"https://127.0.0.1:{port}", folder / "certs/apiserver.crt"
    (folder / "tokens").write_text(f"{admin_token},admin,admin,system:masters\n")
    (folder / "signing.key").write_bytes(
        rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    etcd = [
        *(str(ETCD.path()), "--data-dir=etcd", f"--listen-client-urls={etcd_url}"),
        *(f"--advertise-client-urls={etcd_url}", f"--listen-peer-urls={peer_url}"),
        *(f"--initial-advertise-peer-urls={peer_url}", f"--initial-cluster=default={peer_url}"),
    ]
    apiserver = [
        *(str(APISERVER.path()), f"--etcd-servers={etcd_url}", f"--secure-port={port}"),
        *(
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ),
        *("--cert-dir=certs", "--token-auth-file=tokens", f"--service-account-issuer={url}"),
        *(
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
        ),
    ]

    def call(method, path, **options):
        trust = ssl.create_default_context(cafile=certificate)
        headers = {"Authorization": f"Bearer {admin_token}"}
        return httpx.request(
            method,
            url + path,
            headers=headers,
            verify=trust,
            trust_env=False,
            timeout=60,
            **options,
        )

    def is_ready():
        with contextlib.suppress(OSError, httpx.TransportError):
            return call("GET", "/api/v1/namespaces/kube-system").is_success
        return False

    def token_of(name):
        accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
        call("POST", accounts, json={"metadata": {"name": name}}).raise_for_status()
        return call("POST", f"{accounts}/{name}/token", json={"spec": {}}).json()["status"]["token"]

    with (
        running(etcd, os.environ, folder / "etcd.log"),
        running(apiserver, os.environ, folder / "apiserver.log") as server,
    ):
        server.wait_until(is_ready)
        yield SimpleNamespace(
            url=url, ca=certificate.read_text(), admin_token=admin_token, token_of=token_of
        )
