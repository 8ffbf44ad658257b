"""Vault's key-value engines, versions 1 and 2."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import hvac
import requests
from hvac import exceptions
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

from moorings.clients.allowed import outside_key_value
from moorings.clients.retries import OUTAGE_SECONDS, Patience, is_transient_status
from moorings.clients.tls import loading_once
from moorings.clients.vault_login import LOGIN_FAILED, describe_login, new_token
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.redaction import conceal, scrub

T = TypeVar("T")

_TRANSIENT = (
    exceptions.VaultDown,
    exceptions.InternalServerError,
    exceptions.BadGateway,
    exceptions.RateLimitExceeded,
    exceptions.UnexpectedError,
    requests.ConnectionError,
    requests.HTTPError,
    requests.Timeout,
)
_ERRORS = (exceptions.VaultError, requests.RequestException)
# The first needs the default policy. The second needs none, but a proxy may not pass it on.
_FOR_ANY_TOKEN = ("/v1/auth/token/lookup-self", "/v1/sys/internal/ui/mounts")


class VersionConflict(Exception):
    """Someone else wrote the secret since it was read."""


@dataclass(frozen=True)
class Stored:
    data: Mapping[str, Any] | None
    """None if absent, deleted or destroyed."""
    version: int = 0
    """For check-and-set. A deleted secret keeps its version."""


@dataclass(frozen=True)
class _Mount:
    prefix: str
    version: int

    def url(self, path: str) -> str:
        rest = path.removeprefix(self.prefix)
        return quote(f"/v1/{self.prefix}{'data/' if self.version == 2 else ''}{rest}")


class _OneTlsContext(HTTPAdapter):
    """Makes all its connections with one TLS context, where requests would build one for each."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        context = loading_once(create_urllib3_context())
        super().init_poolmanager(*arguments, **options, ssl_context=context)


class Vault:
    """A Vault client that connects and logs in on first use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self._token: str | None = None
        self._failed_login: Failure | None = None
        self._next_login_at = 0.0
        self._retrying = Patience(settings.attempts, lambda error: isinstance(error, _TRANSIENT))
        self._mounts = [
            _Mount(f"{name.strip('/')}/", version)
            for name, version in settings.vault_kv_versions.items()
        ]

    @property
    def address(self) -> str:
        if address := os.environ.get("VAULT_ADDR"):
            return address
        remedy = "Set VAULT_ADDR, or keep secrets in moorings.toml with `vault: false`."
        raise Failure.of("vault_failed", "Vault's address is not set", remedy)

    def token(self) -> str:
        with self._lock:
            return self._log_in() if self._token is None else self._token

    def live_token(self) -> str:
        """Returns a token that Vault has just accepted, to hand to another program."""
        self._call("token lookup", self._show_token)
        return self.token()

    def read(self, path: str, version: int | None = None) -> Stored:
        mount = self._mount_of(path)
        params = {"version": version} if version and mount.version == 2 else {}

        def get() -> Stored:
            try:
                data = self._client.adapter.get(mount.url(path), params=params)["data"]
            except exceptions.InvalidPath as error:
                # The 404 of a deleted version carries its metadata, at no cost in policy.
                data = (getattr(error, "json", None) or {}).get("data")
            if mount.version == 1 or data is None:
                return Stored(data)
            return Stored(data["data"], data["metadata"]["version"])

        return self._call(f"read of {path}", get)

    def write(self, path: str, data: Mapping[str, str], expected_version: int) -> None:
        mount = self._mount_of(path)
        body = {"data": data, "options": {"cas": expected_version}} if mount.version == 2 else data

        def post() -> None:
            try:
                self._client.adapter.post(mount.url(path), json=body)
            except exceptions.InvalidRequest as error:
                if "check-and-set parameter did not match" in str(error):
                    raise VersionConflict(path) from None
                raise

        self._call(f"write of {path}", post)

    def require_writable(self, path: str, stored: Stored) -> None:
        """Fails if a write to this path would be denied. Changes nothing."""
        mount = self._mount_of(path)
        if mount.version == 2:
            # Vault checks the policy first, and then refuses a version that no secret reaches.
            with contextlib.suppress(VersionConflict):
                self.write(path, stored.data or {}, 2**31 - 1)
            return

        def ask() -> None:
            try:
                asked = self._client.adapter.post(
                    "/v1/sys/capabilities-self", json={"paths": [path]}
                )
            except exceptions.Forbidden:
                # A token without the default policy may not ask.
                return
            needed = "create" if stored.data is None else "update"
            if not {"root", needed} & {*asked["capabilities"]}:
                raise exceptions.Forbidden("permission denied")

        self._call(f"write of {path}", ask)

    def capabilities(self, path: str) -> set[str] | None:
        """Returns what the token may do with a secret, or None if it may not ask. Reads none."""
        try:
            url = self._mount_of(path).url(path)
        except Failure as failure:
            # Vault tells a mount to any token that has some right in it.
            if isinstance(failure.__cause__, exceptions.Forbidden):
                return set()
            raise
        return self.capabilities_in_api(unquote(url).removeprefix("/v1/"))

    def capabilities_in_api(self, path: str) -> set[str] | None:
        """Returns the same for a path as a policy spells it."""

        def ask() -> set[str] | None:
            body = {"paths": [path]}
            try:
                asked = self._client.adapter.post("/v1/sys/capabilities-self", json=body)
            except exceptions.Forbidden:
                return None
            return {*asked["capabilities"]} - {"deny"}

        return self._call(f"lookup of the rights on {path}", ask)

    def delete(self, path: str) -> None:
        """Deletes a secret. On KV version 2, `vault kv undelete` brings it back."""
        url = self._mount_of(path).url(path)
        self._call(f"delete of {path}", lambda: self._client.adapter.delete(url))

    @cached_property
    def _client(self) -> hvac.Client:
        return self._connect()

    def _connect(self) -> hvac.Client:
        skip_verify = os.environ.get("VAULT_SKIP_VERIFY", "").lower() in ("1", "t", "true")
        client = hvac.Client(
            url=self.address,
            token="",
            # hvac does not read this variable itself.
            namespace=os.environ.get("VAULT_NAMESPACE") or None,
            verify=False if skip_verify else None,
            timeout=self._settings.timeout,  # type: ignore[arg-type]
        )
        if not skip_verify:
            client.adapter.session.mount("https://", _OneTlsContext())
        client.adapter.session.hooks["response"].append(_raise_if_asked_to_wait)
        return client

    def _log_in(self) -> str:
        """Gets a new token. If that fails, the old one stays in use."""
        if self._failed_login and time.monotonic() < self._next_login_at:
            raise self._failed_login
        # A client of its own, since other threads go on with the old token meanwhile.
        client = self._connect()
        try:
            token = self._retrying(lambda: new_token(client, self._settings))
        except _ERRORS as error:
            what = describe_login(self._settings)
            if isinstance(error, _TRANSIENT):
                self._failed_login = self._failure(what, error)
                self._next_login_at = time.monotonic() + OUTAGE_SECONDS
            else:
                message = f"Vault {what} failed: {_cause(error)}"
                remedy = "Check the role, its credentials and their expiry, and vault_auth_mount."
                self._failed_login = Failure.of(LOGIN_FAILED, message, remedy)
                # Vault locks a role out after a few refused logins.
                self._next_login_at = math.inf
            raise self._failed_login from None
        finally:
            client.adapter.close()
        conceal(token)
        self._token = self._client.token = token
        return token

    def _show_token(self) -> None:
        """Raises Forbidden only if Vault no longer knows the token, whatever its policies."""
        usual, fallback = _FOR_ANY_TOKEN
        try:
            self._client.adapter.get(usual)
        except exceptions.Forbidden:
            self._client.adapter.get(fallback)

    def _has_ended(self, token: str) -> bool:
        """Tells a token that has ended from a policy's refusal. Vault answers 403 to both."""
        try:
            self._retrying(self._show_token)
        except exceptions.Forbidden:
            return True
        # Another thread may have logged in since.
        return self._token != token

    def _replace(self, token: str) -> None:
        with self._lock:
            if self._token != token or self._log_in() != token:
                return
        message = "Vault does not accept the token: it is wrong, has expired or was revoked"
        remedy = (
            "Run `vault login`, or set VAULT_TOKEN to a token that outlasts the run. "
            "Check VAULT_ADDR and VAULT_NAMESPACE too."
        )
        raise Failure.of(LOGIN_FAILED, message, remedy)

    def _mount_of(self, path: str) -> _Mount:
        with self._lock:
            for mount in self._mounts:
                if path.startswith(mount.prefix):
                    return mount
        # Any token with some right below the mount may ask this. A refusal never means version 1.
        found = self._call(
            f"lookup of the mount of {path}",
            lambda: self._client.adapter.get(quote(f"/v1/sys/internal/ui/mounts/{path}"))["data"],
        )
        prefix = found["path"]
        if not path.startswith(prefix):
            # Vault names a mount in a child namespace from the root, not from our namespace.
            prefix = prefix.removeprefix(os.environ.get("VAULT_NAMESPACE", "").strip("/") + "/")
        # Reading from another engine can hand out a token, or make a credential.
        is_key_value = {"kv", "generic"} & {*found.get("type", "kv").split("-")}
        if not (is_key_value and prefix and path.startswith(prefix)):
            raise outside_key_value(path)
        mount = _Mount(prefix, int((found.get("options") or {}).get("version") or 1))
        self._mounts.append(mount)
        return mount

    def _call(self, what: str, request: Callable[[], T]) -> T:
        token = self.token()
        try:
            try:
                return self._retrying(request)
            except exceptions.Forbidden:
                if not self._has_ended(token):
                    raise
            self._replace(token)
            return self._retrying(request)
        except _ERRORS as error:
            raise self._failure(what, error) from error

    def _failure(self, what: str, error: Exception) -> Failure:
        remedy = f"Check that Vault at {self.address} is up and unsealed, then run again."
        if isinstance(error, exceptions.Forbidden):
            remedy = "Check that the mount exists and that the token's policy allows this."
            if self._settings.is_read_only:
                remedy += " A preview's policy must not open a cluster's token or keys that write."
        return Failure.of("vault_failed", f"Vault {what} failed: {_cause(error)}", remedy)


def _raise_if_asked_to_wait(response: requests.Response, **_: Any) -> None:
    """Raises an error that has the answer's headers, which those of hvac lack."""
    if is_transient_status(response.status_code) and "Retry-After" in response.headers:
        message = f"{response.status_code} {response.text[:200]}"
        raise requests.HTTPError(message, response=response)


def _cause(error: Exception) -> str:
    if isinstance(error, requests.Timeout):
        return "timed out"
    if isinstance(error, requests.ConnectionError) and not isinstance(
        error, requests.exceptions.SSLError
    ):
        return "no connection"
    reasons = getattr(error, "errors", None)
    text = "; ".join(reasons) if reasons else str(error)
    return scrub(" ".join(text.split()))
