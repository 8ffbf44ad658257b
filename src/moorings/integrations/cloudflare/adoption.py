"""Matches a stack's declared resources with a Terraform state, and gives each its import id."""

from collections.abc import Iterator

from moorings.contract.adoption import Match, Matches
from moorings.contract.desired import Desired
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState, secret_among
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.access import Access
from moorings.integrations.cloudflare.item import CloudflareItem, specs_of
from moorings.integrations.cloudflare.specs import (
    AccountSpec,
    ChallengeSpec,
    JobSpec,
    LogSpec,
    MemberSpec,
    Pack,
    RecordSpec,
    ScriptSpec,
    Spec,
    ZoneSpec,
)


class Matcher:
    def __init__(self, access: Access, desired: Desired, old: OldState) -> None:
        self._access = access
        self._account = access.account_id
        self._old = old
        self._result = Matches(desired)
        self._items = [item for item in desired.items if isinstance(item, CloudflareItem)]
        self._zone_ids: dict[str, str] = {}

    def matches(self) -> Matches:
        for zone in specs_of(ZoneSpec, self._items):
            # By the id that this account has for the name, so never another account's zone.
            live = self._access.zone_named(zone.domain)
            if live and any(old.id == live["id"] for old in self._of_type(types.ZONE)):
                self._zone_ids[zone.domain] = live["id"]
        self._result.found += (m for item in self._items for m in self._matches_of(item.spec))
        return self._result

    def _matches_of(self, spec: Spec) -> Iterator[Match]:
        account, key = self._account, spec.resource
        match spec:
            case AccountSpec():
                known = [old for old in self._of_type(key.type) if old.id == account]
                yield Match(key, account, known)
            case MemberSpec():
                for old in self._in_account(key.type):
                    if old.text("email_address").lower() == spec.email:
                        yield Match(key, f"{account}/{old.id}", [old])
            case ScriptSpec():
                for old in self._in_account(key.type):
                    if old.text("name") == spec.name:
                        yield Match(key, f"{account}/{spec.name}", [old])
            case ZoneSpec() if spec.domain in self._zone_ids:
                yield from self._zone_matches(spec, self._zone_ids[spec.domain])
            case RecordSpec() if zone_id := self._zone_ids.get(spec.domain):
                if record := self._at(spec, key, zone_id=zone_id):
                    yield Match(key, f"{zone_id}/{record.id}", [record])
            case LogSpec():
                yield from self._log_matches(spec)

    def _zone_matches(self, spec: ZoneSpec, zone_id: str) -> Iterator[Match]:
        zones = [old for old in self._of_type(types.ZONE) if old.id == zone_id]
        yield Match(spec.resource, zone_id, zones)
        if spec.plan != "free" and zones[0].text("plan") == spec.plan:
            yield Match(spec.part(types.SUBSCRIPTION), zone_id, zones)
        # These exist in every zone, whether or not Terraform has set them.
        for token in spec.switches:
            yield Match(spec.part(token), zone_id, self._of_type(token, zone_id=zone_id))
        overrides = self._of_type(types.SETTING, zone_id=zone_id)
        for setting in spec.settings:
            yield Match(spec.part(types.SETTING, setting), f"{zone_id}/{setting}", overrides)
        for route in spec.routes:
            key = spec.part(types.ROUTE, route.identifier)
            if old := self._at(spec, key, zone_id=zone_id):
                yield Match(key, f"{zone_id}/{old.id}", [old])
        for pack in spec.packs:
            yield from self._pack_matches(spec, pack, zone_id)
        for custom in spec.certificates:
            key = spec.part(types.CERTIFICATE, custom.identifier)
            if old := self._at(spec, key, zone_id=zone_id):
                yield _certificate_match(key, zone_id, old)

    def _pack_matches(self, spec: ZoneSpec, pack: Pack, zone_id: str) -> Iterator[Match]:
        if not (old := self._at(spec, key := spec.part(types.PACK, pack.label), zone_id=zone_id)):
            return
        # The provider overlooks a removed host, so the first apply would not show the difference.
        if {str(host).lower() for host in old.attributes.get("hosts") or ()} == {*pack.hosts}:
            yield Match(key, f"{zone_id}/{old.id}", [old])
        else:
            self._result.reasons[old] = "the declared pack has other hosts"

    def _log_matches(self, spec: LogSpec) -> Iterator[Match]:
        zone_id = spec.domain and (spec.zone_id or self._zone_ids.get(spec.domain))
        if spec.domain and not zone_id:
            return
        place = {"zone_id": zone_id} if zone_id else {"account_id": self._account}
        if not (old := self._at(spec, key := spec.resource, **place)):
            return
        if isinstance(spec, ChallengeSpec):
            values = {"zoneId": zone_id} if zone_id else {"accountId": self._account}
            secrets = _secrets(destinationConf=old.text("destination_conf"))
            yield Match(key, old.id, [old], values, secrets, is_readable=False)
        elif isinstance(spec, JobSpec):
            home = f"zones/{zone_id}" if zone_id else f"accounts/{self._account}"
            secrets = _secrets(ownershipChallenge=old.text("ownership_challenge"))
            yield Match(key, f"{home}/{old.id}", [old], secrets=secrets)
        elif zone_id:
            yield Match(key, zone_id, [old])

    def _of_type(self, token: str, **attributes: str) -> list[OldResource]:
        found = self._old.of_type(types.TYPES[token].terraform)
        return [old for old in found if _has(old, attributes)]

    def _in_account(self, token: str) -> list[OldResource]:
        """Returns this account's old resources, and those with no id, as early providers wrote."""
        return [o for o in self._of_type(token) if o.text("account_id") in (self._account, "")]

    def _at(self, spec: Spec, key: ResourceKey, **attributes: str) -> OldResource | None:
        """Returns the old resource at this key's Terraform address, if it has these attributes."""
        # Equal identifiers in two zones shared an address, and only the last was made.
        old = self._old.at(spec.address(key))
        return old if old and _has(old, attributes) else None


def _has(old: OldResource, attributes: dict[str, str]) -> bool:
    return all(old.text(name) == value for name, value in attributes.items())


def _secrets(**values: str) -> dict[str, str]:
    return {name: secret_among(value) for name, value in values.items() if value}


def _certificate_match(key: ResourceKey, zone_id: str, old: OldResource) -> Match:
    """Matches a custom certificate with its old key and type, which Cloudflare never returns."""
    [options, *_] = old.attributes.get("custom_ssl_options") or [{}]
    secrets = _secrets(
        certificate=options.get("certificate") or "", privateKey=options.get("private_key") or ""
    )
    carried = {"type": kind} if (kind := options.get("type")) else {}
    return Match(key, f"{zone_id}/{old.id}", [old], carried, secrets)
