"""How the inventory says to reach a secret or an OCM organization, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from moorings.inventory.inventory import Inventory
from moorings.inventory.models import OcmEnvironment, OcmLogin, OcmOrganization, SecretField
from moorings.problems import Failure, Origin

NO_ROLE = "assume_role_not_found"


@dataclass(frozen=True)
class SecretRef:
    path: str
    field: str
    version: int | None = None
    is_base64: bool = False

    @classmethod
    def of(cls, secret: SecretField) -> Self:
        return cls(secret.path.strip("/"), secret.field, secret.version, secret.format == "base64")


@dataclass(frozen=True)
class Organization:
    url: str
    token_url: str
    client_id: str
    secret: SecretRef
    is_offline_token: bool
    org_id: str | None
    origins: Mapping[str, Origin] = field(default_factory=dict, compare=False)
    """By the key in the file that gives each URL, and `secret` for the secret."""

    @classmethod
    def of(cls, file: OcmOrganization, inventory: Inventory) -> Self:
        layers: list[OcmLogin] = [file]
        if file.environment:
            layers.append(inventory.get(file.environment, OcmEnvironment))

        def first(name: str) -> Any:
            return next(filter(None, (getattr(layer, name) for layer in layers)), None)

        client_secret = first("access_token_client_secret")
        needed = {
            "url": first("url"),
            "accessTokenUrl": first("access_token_url"),
            "accessTokenClientId": first("access_token_client_id"),
            "accessTokenClientSecret": client_secret or first("offline_token"),
        }
        if missing := [f"`{name}`" for name, value in needed.items() if not value]:
            message = f"OCM organization {file.name} has no {', '.join(missing)}"
            remedy = "Set it here or in the organization's environment file."
            raise Failure.of("missing_field", message, remedy, file.at())
        url, token_url, client_id, secret = needed.values()
        is_offline = client_secret is None
        origins = {
            key: next(layer for layer in layers if layer.place.get(key)).at(key)
            for key in ("url", "accessTokenUrl")
        } | {"secret": secret.at("path")}
        ref = SecretRef.of(secret)
        return cls(url.rstrip("/"), token_url, client_id, ref, is_offline, file.org_id, origins)
