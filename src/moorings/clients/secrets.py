"""Reads the secrets that an inventory refers to, each when first needed and only once.

`exact` and `whole` return what may be copied for a team, and so refuse every login. A login comes
from `login`, which must be told where it will go.
"""

import base64
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from moorings.clients.allowed import (
    LISTING_IS_WHOLE,
    NOT_ALLOWED,
    URL_FIELDS,
    Destination,
    host_of,
    require_allowed_secret,
)
from moorings.clients.logins import Logins
from moorings.inventory import Inventory
from moorings.inventory.access import SecretRef
from moorings.inventory.logins import Service
from moorings.inventory.models import InventorySettings
from moorings.problems import Failure, Origin, explained
from moorings.settings import FILE_NAME, Settings
from moorings.support.concurrency import Once
from moorings.support.redaction import conceal

if TYPE_CHECKING:
    # `validate` imports this module, and must not load hvac.
    from moorings.clients.vault import Vault


class Secrets:
    def __init__(self, settings: Settings, inventory: Inventory, vault: "Vault") -> None:
        self._settings = settings
        self._inventory = inventory
        self._vault = vault
        self._whole: Once[str, int | None, Mapping[str, Any]] = Once(self._read)
        self.used_for: dict[str, tuple[Service, str]] = {}
        """By cluster or item, the service and path of a login that no record names."""

    @cached_property
    def logins(self) -> Logins:
        return Logins(self._settings, self._inventory)

    @property
    def in_vault(self) -> bool:
        settings = self._inventory.only(InventorySettings)
        return settings is None or settings.vault

    def exact(self, ref: SecretRef) -> str:
        """Returns a field with the white space around it, such as a certificate's last newline."""
        return _required(ref, _field(ref, self._to_copy(ref.path, ref.version)))

    def whole(self, path: str, version: int | None = None) -> Mapping[str, Any]:
        """Returns every field of a secret, exactly as it is stored."""
        data = self._to_copy(path, version)
        conceal(*_texts_in(data))
        return data

    def require_copyable(self, path: str) -> None:
        """Fails if the secret is a login. Reads the newest version, as only fields may tell."""
        self._to_copy(path, None)

    def require_readable(self, path: str) -> None:
        """Fails if the secret is absent, or closed to this run."""
        self._whole(path, None)

    def login(
        self, service: Service, ref: SecretRef, *to: Destination, origin: Origin | None = None
    ) -> str:
        """Returns a secret for this service. `to` is each inventory URL that it is used for.

        The first gets the secret itself, and the others a token that is issued for it.
        """
        for destination in to:
            destination.require_possible(self._settings)
        with explained(at=origin):
            data = self._to_log_in(service, ref)
            self._require_destined(ref, data, to)
            return _required(ref, _field(ref, data)).strip()

    def of_login(self, service: Service, ref: SecretRef) -> str | None:
        """Returns a login's field that is sent to no URL from the inventory, or None if absent."""
        return _field(ref, self._to_log_in(service, ref)).strip() or None

    def _to_copy(self, path: str, version: int | None) -> Mapping[str, Any]:
        self.logins.require_copyable(path)
        data = self._whole(path, version)
        self._require_no_login_in(path, data)
        return data

    def _require_no_login_in(self, path: str, data: Mapping[str, Any]) -> None:
        self.logins.require_copyable_content(path, data)
        # A table of the settings file holds the secrets below it too.
        for name, inner in () if self.in_vault else data.items():
            if isinstance(inner, dict):
                self.logins.require_copyable(f"{path}/{name}")
                self._require_no_login_in(f"{path}/{name}", inner)

    def _to_log_in(self, service: Service, ref: SecretRef) -> Mapping[str, Any]:
        self.logins.require_for(service, ref.path, ref.field)
        whole = self._whole(ref.path, ref.version)
        data = {name: value for name, value in whole.items() if not isinstance(value, dict | list)}
        self.logins.require_content_for(service, ref.path, ref.field, data)
        return data

    def _require_destined(
        self, ref: SecretRef, data: Mapping[str, Any], to: tuple[Destination, ...]
    ) -> None:
        stored = {name: str(data[name]) for name in URL_FIELDS if host_of(str(data.get(name)))}
        # A secret with a `server` is a cluster's token: no file or setting can send it elsewhere.
        is_bound = "server" in stored
        for destination in to:
            if destination.service == "cluster":
                # With its path: behind a proxy such as Rancher's, only that tells clusters apart.
                if stored.get("server", "").strip().rstrip("/") != destination.url.rstrip("/"):
                    raise _astray(ref, destination, may_list=False)
            elif not destination.is_among(stored.values()):
                may_list = not (is_bound and destination is to[0])
                if not (may_list and destination.is_trusted(self._settings)):
                    raise _astray(ref, destination, may_list=may_list)

    def _read(self, path: str, version: int | None) -> Mapping[str, Any]:
        require_allowed_secret(self._settings, path)
        if not self.in_vault:
            return self._from_settings(path)
        data = self._vault.read(path, version).data
        if data is None:
            which = f"version {version} of the secret" if version else "secret"
            message = f"Vault has no {which} {path}"
            raise Failure.of("secret_not_found", message, "Store it, or correct the reference.")
        return data

    def _from_settings(self, path: str) -> Mapping[str, Any]:
        table: Any = self._settings.secret_tables
        for segment in path.split("/"):
            table = table.get(segment) if isinstance(table, dict) else None
        if not isinstance(table, dict):
            raise Failure.of(
                "secret_not_found",
                f"{FILE_NAME} has no table [{path.replace('/', '.')}]",
                "Add it, or set `vault: true` in the inventory's settings file to read Vault.",
            )
        return table


def _as_text(value: object) -> str:
    """Returns a field as text. Vault's fields can be any JSON value."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, default=str)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(part)


def _field(ref: SecretRef, data: Mapping[str, Any]) -> str:
    value = _as_text(data.get(ref.field))
    conceal(value.strip(), *_texts_in(data.get(ref.field)))
    if ref.is_base64:
        try:
            value = base64.b64decode("".join(value.split()), validate=True).decode()
        except ValueError:
            message = f"`{ref.field}` of the secret {ref.path} is not base64 text"
            remedy = "Store it encoded, or remove `format: base64`."
            raise Failure.of("invalid_secret", message, remedy) from None
        conceal(value.strip())
    return value


def _required(ref: SecretRef, value: str) -> str:
    if not value.strip():
        message = f"the secret {ref.path} has no `{ref.field}`"
        raise Failure.of("secret_not_found", message, "Add that key to the secret.")
    return value


def _astray(ref: SecretRef, destination: Destination, *, may_list: bool) -> Failure:
    pinned = ", and name that new `version` of it" if ref.version else ""
    remedy = f"Correct the URL, or store it as `{destination.field}` in that secret{pinned}."
    if destination.service == "cluster":
        message = f"`serverUrl` is not the `server` that the secret {ref.path} holds"
        return Failure.of("server_mismatch", message, remedy, destination.origin)
    if may_list:
        remedy += f" Or add {host_of(destination.url)} to allowed_hosts. {LISTING_IS_WHOLE}"
    message = f"the secret {ref.path} is not used for {destination.url}, which it does not name"
    return Failure.of(NOT_ALLOWED, message, remedy, destination.origin)
