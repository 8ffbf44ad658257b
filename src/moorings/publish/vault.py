"""Outputs in Vault: compared on every run, written only on change."""

from collections.abc import Callable, Mapping
from typing import Any

from moorings.clients.vault import Vault, VersionConflict
from moorings.problems import Failure
from moorings.publish.target import OutputChange

Values = Mapping[str, str | None]
"""None stands for a value that is not known before the apply."""

_WRITE_ATTEMPTS = 3


class VaultPublisher:
    def __init__(self, vault: Vault, base_path: str) -> None:
        self._vault = vault
        self._base = base_path.strip("/")

    def full_path(self, path: str) -> str:
        return f"{self._base}/{path}"

    def read(self, path: str) -> Mapping[str, Any] | None:
        return self._vault.read(self.full_path(path)).data

    def compare(self, path: str, wanted: Values | None) -> OutputChange | None:
        """Returns what `publish` would do. `wanted` is None for a secret that should not exist."""
        return _difference(self.full_path(path), self.read(path), wanted)

    def rehearse(self, path: str) -> None:
        """Fails if `publish` would, and writes nothing."""
        full_path = self.full_path(path)
        self._vault.require_writable(full_path, self._vault.read(full_path))

    def publish(
        self, path: str, wanted: Values | None, check_fresh: Callable[[], None] | None = None
    ) -> OutputChange | None:
        """Writes or deletes a secret that differs. `check_fresh` may fail before an overwrite."""
        full_path = self.full_path(path)
        for _attempt in range(_WRITE_ATTEMPTS):
            stored = self._vault.read(full_path)
            change = _difference(full_path, stored.data, wanted)
            if check_fresh and change and change.op == "update":
                check_fresh()
            try:
                if change and wanted is None:
                    self._vault.delete(full_path)
                elif change and wanted is not None:
                    self._vault.write(full_path, _known(full_path, wanted), stored.version)
            except VersionConflict:
                continue
            return change
        message = f"something else keeps writing {full_path}"
        raise Failure.of("vault_failed", message, "Stop the other writer, then run again.")


def _difference(
    path: str, stored: Mapping[str, Any] | None, wanted: Values | None
) -> OutputChange | None:
    if wanted is None:
        return None if stored is None else OutputChange("delete", path)
    if stored is None:
        return OutputChange("create", path, tuple(sorted(wanted)))
    keys = sorted(
        k for k in {*stored, *wanted} if wanted.get(k) is None or stored.get(k) != wanted[k]
    )
    return OutputChange("update", path, tuple(keys)) if keys else None


def _known(path: str, values: Values) -> dict[str, str]:
    known = {key: value for key, value in values.items() if value is not None}
    if len(known) < len(values):
        message = f"the state has no value for {', '.join(sorted(values.keys() - known))} of {path}"
        raise Failure.of("state_damaged", message, "Run apply again.")
    return known
