"""Real Kubernetes API servers, on one etcd. They have no nodes, so no pod ever runs."""

import contextlib
import json
import secrets
import ssl
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from moorings.sandbox import programs
from moorings.sandbox.services import LOOPBACK, Service, reserved_port, running

_RBAC = "rbac.authorization.k8s.io"
_PUBLISHER = "moorings"
_LEAST_RIGHTS = (
    ("", ["namespaces"], ["get"]),
    ("", ["secrets"], ["get", "list", "create", "patch", "delete"]),
    ("apps", ["deployments", "statefulsets", "daemonsets"], ["list", "patch"]),
    ("apps.openshift.io", ["deploymentconfigs"], ["list", "patch"]),
)


class ApiServer:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.url = f"https://{LOOPBACK}:{port}"
        self.admin_token = f"sandbox-{secrets.token_hex(16)}"
        self.token = f"sandbox-{secrets.token_hex(16)}"
        """Has the least rights that publishing needs."""

    @property
    def ca(self) -> str:
        return (self.folder / "certs/apiserver.crt").read_text()

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """As the administrator."""
        headers = {"Authorization": f"Bearer {self.admin_token}", **options.pop("headers", {})}
        with httpx.Client(verify=self._trust, trust_env=False, timeout=60) as http:
            return http.request(method, self.url + path, headers=headers, **options)

    def add_namespace(self, name: str) -> None:
        response = self.call("POST", "/api/v1/namespaces", json={"metadata": {"name": name}})
        # A faulty inventory can be rehearsed too, and some namespaces exist from the start.
        if response.status_code not in (httpx.codes.CONFLICT, httpx.codes.UNPROCESSABLE_ENTITY):
            response.raise_for_status()

    def token_of(self, name: str) -> str:
        """Of a new service account in kube-system, which has no rights."""
        accounts = "/api/v1/namespaces/kube-system/serviceaccounts"
        self.call("POST", accounts, json={"metadata": {"name": name}}).raise_for_status()
        issued = self.call("POST", f"{accounts}/{name}/token", json={"spec": {}})
        return str(issued.json()["status"]["token"])

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError, ValueError, httpx.TransportError):
            paths = ("/readyz", "/api/v1/namespaces/kube-system")
            return all(self.call("GET", path).is_success for path in paths)
        # The certificate may have been read half written.
        vars(self).pop("_trust", None)
        return False

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.folder / "certs/apiserver.crt")


@contextlib.contextmanager
def api_servers(folder: Path, env: Mapping[str, str], number: int) -> Iterator[list[ApiServer]]:
    with contextlib.ExitStack() as stack:
        etcd, apiserver = programs.ETCD.path(), programs.KUBE_APISERVER.path()
        ports = [stack.enter_context(reserved_port()) for _ in range(2 + number)]
        clients, peers = (f"http://{LOOPBACK}:{port}" for port in ports[:2])
        command = [
            *(str(etcd), "--data-dir=etcd", f"--listen-client-urls={clients}"),
            *(f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}"),
            *(f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}"),
        ]
        stack.enter_context(running(command, env, folder / "etcd.log"))
        servers = [ApiServer(folder / f"kube-{port}", port) for port in ports[2:]]
        services = [stack.enter_context(_serving(s, apiserver, clients, env)) for s in servers]
        for server, service in zip(servers, services, strict=True):
            service.wait_until(server.is_ready)
            _grant_least_rights(server)
        yield servers


def client_environment(folder: Path, clusters: Mapping[str, ApiServer]) -> dict[str, str]:
    """Makes the servers trusted, and gives kubectl a context for each cluster."""
    authorities, kubeconfig = folder / "authorities.pem", folder / "kubeconfig"
    authorities.write_text("".join({server.ca for server in clusters.values()}))

    def entries(kind: str, bodies: Iterable[Mapping[str, str]]) -> list[dict[str, Any]]:
        return [{"name": name, kind: body} for name, body in zip(clusters, bodies, strict=True)]

    trust = {"certificate-authority": str(authorities)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(clusters)),
        "clusters": entries("cluster", ({"server": s.url, **trust} for s in clusters.values())),
        "users": entries("user", ({"token": s.admin_token} for s in clusters.values())),
        "contexts": entries("context", ({"cluster": name, "user": name} for name in clusters)),
    }
    kubeconfig.write_text(json.dumps(config, indent=2))
    return {"SSL_CERT_FILE": str(authorities), "KUBECONFIG": str(kubeconfig)}


def _serving(
    server: ApiServer, program: Path, etcd_url: str, env: Mapping[str, str]
) -> contextlib.AbstractContextManager[Service]:
    server.folder.mkdir()
    (server.folder / "signing.key").write_bytes(_signing_key())
    (server.folder / "tokens").write_text(
        f"{server.admin_token},admin,admin,system:masters\n"
        f"{server.token},{_PUBLISHER},{_PUBLISHER}\n"
    )
    command = [
        *(str(program), f"--etcd-servers={etcd_url}", f"--etcd-prefix=/{server.port}"),
        *(f"--bind-address={LOOPBACK}", f"--secure-port={server.port}", "--cert-dir=certs"),
        *(f"--advertise-address={LOOPBACK}", "--endpoint-reconciler-type=none"),
        *("--token-auth-file=tokens", "--authorization-mode=RBAC"),
        f"--service-account-issuer={server.url}",
        "--service-account-key-file=signing.key",
        "--service-account-signing-key-file=signing.key",
    ]
    return running(command, env, server.folder / "kube-apiserver.log")


def _signing_key() -> bytes:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _grant_least_rights(server: ApiServer) -> None:
    named = {"metadata": {"name": _PUBLISHER}}
    rules = [
        {"apiGroups": [group], "resources": resources, "verbs": verbs}
        for group, resources, verbs in _LEAST_RIGHTS
    ]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _PUBLISHER},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": _PUBLISHER}],
    }
    for kind, body in (("clusterroles", {"rules": rules}), ("clusterrolebindings", binding)):
        server.call("POST", f"/apis/{_RBAC}/v1/{kind}", json=named | body).raise_for_status()
