"""Reads a Cloudflare account's token and id, and looks up its live resources."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from moorings.clients.cloudflare import NOT_FOUND, RECORDS_PER_PAGE, URL_VARIABLE, Cloudflare
from moorings.clients.cloudflare_relay import relay_to
from moorings.context import Context
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.accounts import account_named
from moorings.integrations.cloudflare.item import Credentials, items_in
from moorings.inventory.access import SecretRef
from moorings.problems import Failure, Origin, explained, ignoring
from moorings.settings.read_only import naming_the_setting, secret_for

Live = dict[str, Any]
"""An object as the API returns it."""

_KEYS = ("api_token", "account_id")
_PAGE, _RECORDS_PAGE = {"per_page": 50}, {"per_page": RECORDS_PER_PAGE}
_QUERIES: dict[str, Mapping[str, str | int]] = {
    types.MEMBER: _PAGE,
    types.RECORD: _RECORDS_PAGE,
    types.PACK: {"status": "all", **_PAGE},
    types.CERTIFICATE: _PAGE,
}
_GOING = ("deleted", "pending_deletion", "deletion_timed_out", "pending_cleanup")


def is_going(live: Live) -> bool:
    """Returns whether an object has been deleted. Cloudflare goes on showing it for a while."""
    return live.get("status") in _GOING


def has_failed(live: Live) -> bool:
    """Returns whether a pack or certificate serves nothing, and will not by itself."""
    status = str(live.get("status"))
    return status == "expired" or status.endswith("_timed_out")


def plan_of(zone: Live) -> str | None:
    """Returns a zone's plan, or the one that it has ordered and gets once it is active."""
    ordered = zone.get("plan_pending") if zone.get("status") != "active" else None
    return (ordered or {}).get("legacy_id") or (zone.get("plan") or {}).get("legacy_id")


def ordered_hosts(hosts: Iterable[str] | None) -> set[str]:
    """Returns a pack's hosts without the one that Cloudflare adds for its branding."""
    return {host.lower() for host in hosts or () if not host.endswith(".cloudflaressl.com")}


def email_of(member: Live) -> str:
    return str(member.get("email") or (member.get("user") or {}).get("email")).lower()


@dataclass(frozen=True)
class Access:
    api: Cloudflare
    account_id: str
    credentials: Credentials
    token: str = field(repr=False)

    def account(self) -> Live:
        return self.api.get(f"/accounts/{self.account_id}")

    def listed(self, collection: str) -> list[Live]:
        """Returns the account's `roles` or `members`."""
        return self.api.each(f"/accounts/{self.account_id}/{collection}", _PAGE)

    def script_names(self) -> set[str]:
        return {s["id"] for s in self.api.each(f"/accounts/{self.account_id}/workers/scripts")}

    def script_settings(self, name: str) -> Live | None:
        return self.api.find(f"/accounts/{self.account_id}/workers/scripts/{name}/settings")

    def script_content(self, name: str) -> str | None:
        if name not in self.script_names():
            return None
        return self.api.text(f"/accounts/{self.account_id}/workers/scripts/{name}/content/v2")

    def listing(self, token: str, zone_id: str | None) -> list[Live]:
        """Returns the objects of one type in a zone, or with None in the account."""
        home = f"/zones/{zone_id}" if zone_id else f"/accounts/{self.account_id}"
        with ignoring(NOT_FOUND):
            return self.api.each(f"{home}/{types.TYPES[token].path}", _QUERIES.get(token, {}))
        return []

    def zone_named(self, domain: str) -> Live | None:
        # Cloudflare keeps an international domain in Unicode, and may find it only so.
        queries = ({"name": name, "account.id": self.account_id} for name in _spellings(domain))
        listed = (zone for query in queries for zone in self.api.each("/zones", query | _PAGE))
        return next((zone for zone in listed if not is_going(zone)), None)

    def zone(self, zone_id: str) -> Live | None:
        return self.api.find(f"/zones/{zone_id}")

    def records(self, zone_id: str) -> dict[str, Live]:
        listed = self.api.each(f"/zones/{zone_id}/dns_records", _RECORDS_PAGE)
        return {record["id"]: record for record in listed}

    def record_quota(self, zone_id: str) -> int | None:
        """Returns how many records the zone may have, or None if its account has the quota."""
        return self.api.get(f"/zones/{zone_id}/dns_records/usage").get("record_quota")

    @contextlib.contextmanager
    def session(self, held: Collection[str] = ()) -> Iterator[dict[str, str]]:
        """Yields the provider's variables for one engine run, on a state that holds these ids."""
        with self.api.pace.turn, relay_to(self.api, held) as url:
            yield {"CLOUDFLARE_API_TOKEN": self.token, URL_VARIABLE: url}


@contextlib.contextmanager
def access_to(context: Context, name: str, state: StackState | None = None) -> Iterator[Access]:
    """Yields API access from the account's file or, if that is gone, from the stack's state."""
    items = items_in(state) if state else []
    origin = None
    if account := account_named(context.inventory, name):
        secret, origin = account.api_credentials, account.at("apiCredentials")
        credentials = Credentials(path=secret.path.strip("/"), version=secret.version)
    elif recorded := [item.credentials for item in items if item.credentials]:
        credentials = recorded[0]
    else:
        raise Failure.of("not_found", f"account {name} has no file", "Restore it.")
    token, account_id = _read(context, name, credentials, origin)
    # In another account a refresh would find nothing, and forget every resource.
    if state and {item.account_id for item in items} - {account_id, None}:
        raise Failure.of(
            "wrong_account",
            f"stack {state.name} holds resources of another account than its secret now names",
            "Restore the `account_id`. Another account needs a file and a name of its own.",
            origin,
        )
    with contextlib.closing(Cloudflare(context.settings, token, name)) as api:
        yield Access(api, account_id, credentials, token)


def _spellings(domain: str) -> Iterator[str]:
    yield domain
    if "xn--" in domain:
        with contextlib.suppress(UnicodeError):
            import idna

            yield idna.decode(domain)


def _read(
    context: Context, name: str, credentials: Credentials, origin: Origin | None
) -> tuple[str, str]:
    settings, secrets = context.settings, context.account_secrets
    if settings.is_read_only:
        credentials = Credentials(path=secret_for(settings, "cloudflare", name))
    path = credentials.path
    with explained(at=origin), naming_the_setting(settings, name):
        refs = (SecretRef(path, key, credentials.version) for key in _KEYS)
        values = {ref.field: secrets.of_login("cloudflare", ref) for ref in refs}
    for key, value in values.items():
        if value is None:
            missing = " and no ".join(f"`{key}`" for key in _KEYS if not values[key])
            message = f"the secret {path} of account {name} has no {missing}"
            raise Failure.of("secret_not_found", message, "Add it to the secret.", origin)
        # They go into a header and into URLs.
        if not (value.isascii() and value.replace("-", "").replace("_", "").isalnum()):
            message = f"`{key}` of the secret {path} holds characters that Cloudflare never uses"
            raise Failure.of("invalid_secret", message, "Store the bare value.", origin)
    token, account_id = map(str, values.values())
    return token, account_id
