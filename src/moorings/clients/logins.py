"""Keeps each login secret from being sent to another service, or copied into outputs."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from moorings.clients.allowed import NOT_ALLOWED, host_of, outside_key_value
from moorings.inventory import Inventory
from moorings.inventory.logins import (
    CLOUDFLARE_ACCOUNT,
    SERVICE_NAMES,
    NamedLogin,
    Service,
    logins_in,
)
from moorings.inventory.models import ACCOUNT, CLUSTER
from moorings.problems import Failure
from moorings.settings import Settings

Segments = tuple[str, ...]

_VAULTS_OWN = ("auth", "cubbyhole", "identity", "sys")
_AWS_FIELDS = {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"}
_OCM_FIELDS = ("client_secret", "offline_token")
_LAID_OUT = ("aws", "cloudflare", "cluster")
"""Services whose login fills a whole secret. Other services' logins may share one."""
_TOKEN_PREFIXES: dict[Service, tuple[str, ...]] = {
    "github": ("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"),
    "gitlab": ("glpat-",),
}
_OWN_PATH = "Store what is to be copied in a secret of its own, and name that."
_OWN_LOGIN = "Name the secret that holds this service's own login, stored apart from others."


class Logins:
    """Recognizes login secrets: from files, settings and stacks' records, and by their fields."""

    def __init__(self, settings: Settings, inventory: Inventory) -> None:
        base = settings.vault_output_path
        self._outputs = _segments(base) if base else None
        self._named: dict[Segments, list[NamedLogin]] = defaultdict(list)
        clusters = inventory.nodes(CLUSTER)
        self._servers = {host_of(str(node.get("serverUrl"))) for node in clusters} - {None}
        self.add(logins_in(inventory))
        self.add(_read_only_logins(settings, inventory))

    def add(self, logins: Iterable[NamedLogin]) -> None:
        for login in logins:
            self._named[_segments(login.path)].append(login)

    def require_copyable(self, path: str) -> None:
        """Fails if the path is a login's or an output's. It reads no secret, so works offline."""
        _require_stored(path)
        if named := self._at(path):
            whose = f"{SERVICE_NAMES[named[0].service]}, named by {named[0].named_by}"
            message = f"{path} is not copied: it holds Moorings' login to {whose}"
            raise Failure.of(NOT_ALLOWED, message, _OWN_PATH)
        if self._is_output(path):
            message = f"{path} is not copied: it lies below vault_output_path"
            raise Failure.of(NOT_ALLOWED, message, _OWN_PATH)

    def require_copyable_content(self, path: str, data: Mapping[str, Any]) -> None:
        """Fails if the secret's fields are those of a login."""
        # A merge request can remove the file that names a login, but cannot change its fields.
        if service := self._evident_login(path, data):
            message = f"{path} is not copied: its fields are those of a login to "
            remedy = f"{_OWN_PATH} If it is a team's own, give its fields other names."
            raise Failure.of(NOT_ALLOWED, message + SERVICE_NAMES[service], remedy)

    def require_for(self, service: Service, path: str, field: str) -> None:
        """Fails if the path alone shows that the secret may not be sent to this service."""
        _require_stored(path)
        # These are teams' secrets, and an entry can choose some of their keys and values.
        if service != "aws" and self._is_output(path):
            message = f"{path} lies below vault_output_path, and is not sent as a login"
            raise Failure.of(NOT_ALLOWED, message, _OWN_LOGIN)
        # Another file's claim must not lock out a whole-secret login. Its fields are checked later.
        for other in () if service in _LAID_OUT else self._at(path):
            if other.service != service and (other.service in _LAID_OUT or other.field == field):
                raise _misdirected(path, service, other.service, f", named by {other.named_by}")

    def require_content_for(
        self, service: Service, path: str, field: str, data: Mapping[str, Any]
    ) -> None:
        owners = [_owner_of_field(field, data)]
        if service not in _LAID_OUT:
            owners += [_owner_of_field(name, data) for name in (*_AWS_FIELDS, "api_token")]
        # GitHub's address is not the inventory's to choose, so no stored URL is compared with it.
        server = host_of(_text(data, "server"))
        if service == "github" and server and server in self._servers:
            owners.append("cluster")
        if other := next((owner for owner in owners if owner not in (None, service)), None):
            raise _misdirected(path, service, other)

    def _at(self, path: str) -> list[NamedLogin]:
        return [login for spelling in _spellings(path) for login in self._named.get(spelling, ())]

    def _is_output(self, path: str) -> bool:
        base = self._outputs
        return base is not None and any(s[: len(base)] == base for s in _spellings(path))

    def _evident_login(self, path: str, data: Mapping[str, Any]) -> Service | None:
        """Returns the service whose login the fields show this secret to be, if any."""
        # Teams have AWS keys and tokens too, so such fields count only with another sign.
        if "aws_secret_access_key" in data:
            names_state = any(re.fullmatch(r"terraform_\w+_key", name) for name in data)
            if names_state or self._is_beside("aws", path):
                return "aws"
        if "api_token" in data and re.fullmatch(r"[0-9a-f]{32}", _text(data, "account_id")):
            return "cloudflare"
        if "offline_token" in data or {"client_secret", "token_url", "url"} <= data.keys():
            return "ocm"
        if server := host_of(_text(data, "server")):
            is_like_others = "token" in data and self._is_beside("cluster", path)
            if server in self._servers or is_like_others:
                return "cluster"
        return None

    def _is_beside(self, service: Service, path: str) -> bool:
        """Returns whether the path differs from a known login's in exactly one segment."""
        segments = _segments(path)
        return any(
            sum(map(operator.ne, segments, known)) == 1
            for known, logins in self._named.items()
            if len(known) == len(segments) and any(login.service == service for login in logins)
        )


def _read_only_logins(settings: Settings, inventory: Inventory) -> Iterator[NamedLogin]:
    for name, login in settings.read_only_logins.items():
        is_cloudflare = name.startswith("cloudflare:")
        kind = CLOUDFLARE_ACCOUNT if is_cloudflare else ACCOUNT
        for file in ({}, *inventory.nodes(kind)) if login.secret else ():
            path = str(login.secret).replace("{account}", str(file.get("name", "{account}")))
            path = path.replace("{uid}", str(file.get("uid", "{uid}")))
            yield NamedLogin("cloudflare" if is_cloudflare else "aws", path, "read_only_logins")


def _require_stored(path: str) -> None:
    """Refuses Vault's system paths, which return its own secrets, such as this run's token."""
    if "".join(_segments(path)[:1]) in _VAULTS_OWN:
        raise outside_key_value(path)


def _owner_of_field(field: str, data: Mapping[str, Any]) -> Service | None:
    if field not in data:
        return None
    if field in _AWS_FIELDS:
        return "aws"
    if field == "api_token" and "account_id" in data:
        return "cloudflare"
    value = _text(data, field)
    by_prefix = (service for service, starts in _TOKEN_PREFIXES.items() if value.startswith(starts))
    return next(by_prefix, "ocm" if field in _OCM_FIELDS else None)


def _misdirected(path: str, service: Service, owner: Service, named_by: str = "") -> Failure:
    whose = f"{SERVICE_NAMES[owner]}{named_by}"
    message = f"{path} is not sent to {SERVICE_NAMES[service]}: it holds a login to {whose}"
    return Failure.of(NOT_ALLOWED, message, _OWN_LOGIN)


def _text(data: Mapping[str, Any], field: str) -> str:
    return str(data.get(field) or "").strip()


def _segments(path: str) -> Segments:
    """Normalizes a path, so that spellings that a proxy or server may equate compare equal."""
    kept: list[str] = []
    for segment in (part.strip() for part in re.split(r"[/\\]", unquote(path).casefold())):
        if segment == "..":
            kept = kept[:-1]
        elif segment not in ("", "."):
            kept.append(segment)
    return tuple(kept)


def _spellings(path: str) -> list[Segments]:
    """Returns the path, and its variants without the `data` segment of the KV version 2 API."""
    whole = _segments(path)
    return [whole, *(whole[:n] + whole[n + 1 :] for n, s in enumerate(whole) if n and s == "data")]
