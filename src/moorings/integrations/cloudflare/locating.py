"""Looks for what a create made, by what it sent, when its answer never arrived."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

from pydantic.alias_generators import to_snake

from moorings.contract.integration import Locate
from moorings.contract.keys import Scope
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.access import Access, Live, email_of, is_going, ordered_hosts
from moorings.integrations.cloudflare.entries_in_state import live_id
from moorings.integrations.cloudflare.item import CloudflareItem
from moorings.integrations.cloudflare.renewal import encoding_of
from moorings.integrations.cloudflare.specs import Unstored
from moorings.problems import Failure
from moorings.support.grouping import grouped

Sent = Mapping[str, Any]
"""The provider's arguments. A text of which only the digest is known is an `Unstored`."""


class Locator:
    """Asks for each listing once."""

    def __init__(self, access: Access, records: Callable[[str], dict[str, Live]]) -> None:
        self._access = access
        self._records_named = cache(
            lambda zone_id: grouped((live["name"], live) for live in records(zone_id).values())
        )
        self._members = cache(lambda: access.listed("members"))
        self.listing = cache(access.listing)

    def find(self, token: str, sent: Sent, ruled_out: Collection[str]) -> Live | None:
        found = (live for live in self.candidates(token, sent) if str(live["id"]) not in ruled_out)
        return next((live for live in found if _is_as_sent(token, live, sent)), None)

    def candidates(self, token: str, sent: Sent) -> list[Live]:
        """Returns the live objects among which it would be."""
        access, zone_id = self._access, sent.get("zoneId")
        if token == types.ZONE:
            return [*filter(None, [access.zone_named(sent["name"])])]
        if token == types.RECORD:
            return self._records_named(zone_id).get(sent["name"], [])
        if token == types.MEMBER:
            return [live for live in self._members() if email_of(live) == sent["email"]]
        if token == types.SCRIPT:
            content = access.script_content(name := sent["scriptName"])
            return [] if content is None else [{"id": name, "content": content}]
        return [live for live in self.listing(token, zone_id) if not is_going(live)]


def locator(access: Access, state: StackState) -> Locate:
    """Returns the lookup of interrupted creates, which lists a zone's records only once."""
    listings = Locator(access, access.records)
    taken = {live_id(resource) for resource in state.resources if resource.is_cloud}

    def locate(resource: Resource, _scope: Scope | None) -> str | None:
        sent = {name: resource.input(name) for name in resource.inputs}
        if resource.type not in types.FOUND_AGAIN:
            return _locate_setting(access, resource, sent)
        item = state.item_of(resource)
        bystanders = item.spec.bystanders if isinstance(item, CloudflareItem) else ()
        found = listings.find(resource.type, sent, taken.union(bystanders) if bystanders else taken)
        taken.update([str(found["id"])] if found else [])
        return str(found["id"]) if found else None

    return locate


def _locate_setting(access: Access, resource: Resource, sent: Sent) -> str | None:
    token, path = resource.type, types.TYPES[resource.type].path
    # A challenge cannot be read, and the plugin crashes when it imports a nested setting.
    if not path or isinstance(sent.get("value"), Mapping):
        message = f"whether {types.TYPES[token].noun} {resource.name} was made cannot be looked up"
        raise Failure.of("not_supported", message, "Apply again: sending it twice does no harm.")
    setting = sent.get("settingId")
    live = access.api.find("/".join(filter(None, ("/zones", sent["zoneId"], path, setting))))
    wanted: Sent = {field: sent[field] for field in ("value", "flag", "ratePlan") if field in sent}
    is_set = live and _holds(live, wanted or {"enabled": sent.get("enabled")})
    return str(setting or sent["zoneId"]) if is_set else None


def _is_as_sent(token: str, live: Live, sent: Sent) -> bool:
    def has(*fields: str) -> bool:
        return _holds(live, {field: sent[field] for field in fields if sent.get(field) is not None})

    match token:
        case types.RECORD:
            return has("type", "content", "data", "priority") and (
                live.get("proxied") or has("ttl")
            )
        case types.MEMBER:
            roles = {role["id"] for role in live.get("roles") or ()}
            return roles == {*sent["roles"]} and live.get("status") != "rejected"
        case types.SCRIPT:
            return _unstored(sent["content"]).is_of(live["content"])
        case types.ROUTE:
            return has("pattern", "script")
        case types.PACK:
            hosts = ordered_hosts(live.get("hosts"))
            return hosts == {*sent["hosts"]} and has("type", "certificateAuthority", "validityDays")
        case types.CERTIFICATE:
            return _is_certificate(live, sent)
        case types.JOB:
            is_named_so = (live.get("name") or None) == sent.get("name")
            return has("dataset") and is_named_so and _has_destination(live, sent)
    return True


def _is_certificate(live: Live, sent: Sent) -> bool:
    """Compares the hosts and the expiry, which stand in a certificate's encoding as plain text."""
    encoded = encoding_of(sent["certificate"])
    expiry = re.sub(r"\D", "", live.get("expires_on") or "")[2:14]
    facts = (*(live.get("hosts") or ()), expiry)
    repeated = {field: sent[field] for field in ("type", "certificate") if field in live}
    return all(fact.encode() in encoded for fact in facts) and _holds(live, repeated)


def _has_destination(live: Live, sent: Sent) -> bool:
    wanted, found = _unstored(sent["destinationConf"]), str(live.get("destination_conf"))
    # Cloudflare may hide the keys in a destination's query.
    return wanted.is_of(found) or wanted.text.partition("?")[0] == found.partition("?")[0]


def _unstored(text: str | Unstored) -> Unstored:
    return text if isinstance(text, Unstored) else Unstored.of(text)


def _holds(live: Any, wanted: Any, field: str = "") -> bool:
    if isinstance(wanted, Mapping):
        pairs = ((to_snake(key), value) for key, value in wanted.items() if key != "__defaults")
        return isinstance(live, Mapping) and all(_holds(live.get(k), v, k) for k, v in pairs)
    return bool(str(live).lower() == wanted.lower() if field == "digest" else live == wanted)
