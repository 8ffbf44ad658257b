"""Limits the hosts and Vault paths that an inventory may name: merge requests are untrusted."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from moorings.inventory.access import Organization
from moorings.problems import Failure, Origin
from moorings.settings import Settings

NOT_ALLOWED = "not_allowed"

URL_FIELDS = ("server", "url", "token_url")
"""The fields in which a secret names the hosts that may get it."""

LISTING_IS_WHOLE = (
    "Once set, that list must hold every OCM host, cluster, forge and state bucket in use; "
    "`moorings validate` names those that it lacks."
)

_DEFAULT_PORTS = {"https": 443, "http": 80}
_BUCKET = re.compile(r"[a-z0-9][a-z0-9._-]{1,254}", re.ASCII | re.IGNORECASE)

# Whole URLs: these hosts serve much else, and the inventory must not choose which part of it.
_RED_HAT = {
    "token_url": re.compile(
        r"https://sso(\.stage)?\.(redhat|openshiftusgov)\.com(:443)?"
        r"(/auth)?/realms/[\w-]+/protocol/openid-connect/token/?",
        re.ASCII | re.IGNORECASE,
    ),
    "url": re.compile(
        r"https://api((\.stage|\.integration)?\.openshift|(\.stage)?\.openshiftusgov)\.com(:443)?/?",
        re.ASCII | re.IGNORECASE,
    ),
}


class Host(NamedTuple):
    scheme: str
    name: str
    port: int | None

    def __str__(self) -> str:
        """Returns the host as `allowed_hosts` would list it."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        port = "" if self.port == _DEFAULT_PORTS.get(self.scheme) else f":{self.port}"
        return f"{self.scheme}://{name}{port}".removeprefix("https://")

    @property
    def is_private_in_transit(self) -> bool:
        if self.scheme != "http":
            return self.scheme == "https"
        try:
            return ip_address(self.name).is_loopback
        except ValueError:
            return self.name == "localhost"


def host_of(url: str) -> Host | None:
    """Returns a URL's host, or None if parsers could disagree about it."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None
    is_plain = all(c.isascii() and (c.isalnum() or c in ".-_:[]") for c in parts.netloc)
    return Host(parts.scheme, parts.hostname, port) if is_plain and parts.hostname else None


@dataclass(frozen=True)
class Destination:
    """A URL from the inventory to which a secret is to be sent."""

    service: Literal["cluster", "gitlab", "ocm"]
    url: str
    field: str
    """The field of the secret, one of `URL_FIELDS`, that can authorize this URL."""
    origin: Origin | None = None

    def require_possible(self, settings: Settings) -> None:
        """Fails if no secret could authorize this URL. Call it before reading the secret."""
        host = host_of(self.url)
        if host is None:
            message = "the URL has a user or an odd character in its host"
            raise Failure.of(NOT_ALLOWED, message, "Write the plain host.", self.origin)
        require_allowed_url(settings, self.url, self.origin)
        if not (host.is_private_in_transit or self._is_in(settings)):
            raise Failure.of(
                NOT_ALLOWED,
                f"{self.url} would get a secret over plain HTTP",
                f"Use https://, or add {host} to allowed_hosts. {LISTING_IS_WHOLE}",
                self.origin,
            )

    def is_trusted(self, settings: Settings) -> bool:
        """Returns whether the URL may get its service's secret without being named in it."""
        is_red_hat = self.service == "ocm" and _RED_HAT[self.field].fullmatch(self.url)
        return bool(is_red_hat) or self._is_in(settings)

    def is_among(self, urls: Collection[str]) -> bool:
        host = host_of(self.url)
        return host is not None and host in map(host_of, urls)

    def _is_in(self, settings: Settings) -> bool:
        is_own_gitlab = self.service == "gitlab" and self.is_among([gitlab_server(settings)])
        return is_own_gitlab or is_listed(settings, self.url)


def destinations_of(organization: Organization) -> tuple[Destination, Destination]:
    """Returns the token URL, which gets the secret, and the API, which gets the issued token."""
    at = organization.origins.get
    return (
        Destination("ocm", organization.token_url, "token_url", at("accessTokenUrl")),
        Destination("ocm", organization.url, "url", at("url")),
    )


def gitlab_server(settings: Settings) -> str:
    return settings.gitlab_url or os.environ.get("CI_SERVER_URL", "").strip()


def is_listed(settings: Settings, url: str) -> bool:
    host = host_of(url)
    return host is not None and any(_matches(p, host) for p in settings.allowed_hosts or ())


def require_allowed_url(settings: Settings, url: str, origin: Origin | None = None) -> None:
    """Fails if `allowed_hosts` is set and lacks the URL. Passing alone authorizes no secret."""
    if settings.allowed_hosts is not None and not is_listed(settings, url):
        raise Failure.of(
            NOT_ALLOWED,
            f"the inventory names {url}, which allowed_hosts does not list",
            f"Correct the URL, or have {host_of(url) or 'its host'} added to allowed_hosts "
            f"(MOORINGS_ALLOWED_HOSTS). {LISTING_IS_WHOLE}",
            origin,
        )


def require_allowed_bucket(settings: Settings, bucket: str, origin: Origin | None = None) -> None:
    # The name goes into a backend's URL, where more could name an endpoint.
    if not _BUCKET.fullmatch(bucket):
        message = f"`{bucket[:120]}` is not a bucket's name"
        raise Failure.of(NOT_ALLOWED, message, "Write the name alone.", origin)
    require_allowed_url(settings, f"s3://{bucket}", origin)


def require_allowed_secret(settings: Settings, path: str) -> None:
    prefixes = settings.allowed_vault_paths
    segments = path.strip("/").split("/")
    if prefixes is not None and not any(_is_below(segments, p) for p in prefixes):
        message = f"the inventory names the secret {path}, which allowed_vault_paths does not cover"
        remedy = "Correct the path, or have it added to MOORINGS_ALLOWED_VAULT_PATHS."
        raise Failure.of(NOT_ALLOWED, message, remedy)
    # HTTP clients resolve dots, and Vault redirects doubled slashes.
    if {"", ".", ".."} & {*segments}:
        message = f"`{path}` is not a secret's path"
        raise Failure.of(NOT_ALLOWED, message, "Write it without `.`, `..` and doubled slashes.")


def outside_key_value(path: str) -> Failure:
    message = f"{path} is not in a key-value engine of Vault"
    return Failure.of(NOT_ALLOWED, message, "Name a secret that is stored in one, mount first.")


def _matches(pattern: str, given: Host) -> bool:
    """Matches a host with a pattern, which by default means HTTPS and any port."""
    try:
        wanted = urlsplit(pattern if "://" in pattern else f"https://{pattern}")
        port = wanted.port
    except ValueError:
        return False
    labels, patterns = given.name.split("."), (wanted.hostname or "").split(".")
    return (
        given.scheme == wanted.scheme
        # Label by label: below a cluster's *.apps, any tenant can have a host.
        and len(labels) == len(patterns)
        and all(map(fnmatchcase, labels, patterns))
        and port in (None, given.port)
    )


def _is_below(segments: list[str], prefix: str) -> bool:
    wanted = prefix.strip("/").split("/")
    return len(segments) >= len(wanted) and all(map(fnmatchcase, segments, wanted))
