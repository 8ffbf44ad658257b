"""A real Vault server in development mode."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

import httpx

from moorings.sandbox import programs
from moorings.sandbox.services import LOOPBACK, Service, reserved_port, running

TRANSIT_KEY = "moorings"


class DevVault:
    def __init__(self, service: Service, address: str, token: str, http: httpx.Client) -> None:
        self.address = address
        self.token = token
        self._service = service
        self._http = http

    def seed(
        self, mounts: set[str], stored: Mapping[str, Mapping[str, str]], versions: int
    ) -> None:
        """Mount KV v2 engines, and store each secret as often as the newest pinned version."""
        self._service.wait_until(lambda: "secret/" in self._mounts())
        for mount in sorted(mounts - {name.rstrip("/") for name in self._mounts()}):
            self._post(f"sys/mounts/{mount}", {"type": "kv", "options": {"version": "2"}})
        # A new mount answers only once it has been upgraded.
        configs = [f"{mount}/config" for mount in mounts]
        self._service.wait_until(lambda: all(self._http.get(path).is_success for path in configs))
        for path, data in stored.items():
            mount, _, rest = path.partition("/")
            for _version in range(versions):
                self._post(f"{mount}/data/{rest}", {"data": dict(data)})
        self._post("sys/mounts/transit", {"type": "transit"})
        self._post(f"transit/keys/{TRANSIT_KEY}", {})

    def _mounts(self) -> list[str]:
        try:
            response = self._http.get("sys/mounts")
        except httpx.TransportError:
            return []
        return list(response.json()["data"]) if response.is_success else []

    def _post(self, path: str, body: Mapping[str, object]) -> None:
        self._http.post(path, json=body).raise_for_status()


@contextlib.contextmanager
def dev_vault(folder: Path, env: Mapping[str, str]) -> Iterator[DevVault]:
    with reserved_port() as port, _serving(folder, env, f"{LOOPBACK}:{port}") as vault:
        yield vault


@contextlib.contextmanager
def _serving(folder: Path, env: Mapping[str, str], listen: str) -> Iterator[DevVault]:
    token = f"sandbox-{secrets.token_hex(12)}"
    config = folder / "vault.hcl"
    # Otherwise Vault takes the next port too, which another sandbox may hold.
    config.write_text("disable_clustering = true\n")
    command = [
        str(programs.VAULT.path()),
        *("server", "-dev", "-dev-no-store-token", f"-dev-listen-address={listen}"),
        f"-config={config}",
    ]
    with (
        running(
            command, {**env, "VAULT_DEV_ROOT_TOKEN_ID": token}, folder / "vault.log"
        ) as service,
        httpx.Client(
            base_url=f"http://{listen}/v1/",
            headers={"X-Vault-Token": token},
            trust_env=False,
            timeout=60,
        ) as http,
    ):
        yield DevVault(service, f"http://{listen}", token, http)
