"""Compares a stack with Cloudflare through bulk lookups: to skip the engine, and for `drift`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from moorings.contract.integration import Drift
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.access import Access, Live
from moorings.integrations.cloudflare.item import CloudflareItem, items_in
from moorings.integrations.cloudflare.specs import (
    AccountSpec,
    MemberSpec,
    RecordSpec,
    ScriptSpec,
    Spec,
    ZoneSpec,
)
from moorings.integrations.cloudflare.undeclared import following


def differences(spec: Spec, live: Live) -> dict[str, tuple[Any, Any]]:
    """Returns the expected and live value of each declared field that differs."""
    pairs: dict[str, tuple[Any, Any]] = {}
    if isinstance(spec, RecordSpec):
        fields = ("name", "type", "ttl", "content", "priority", "proxied")
        pairs = {f: (value, live.get(f)) for f in fields if (value := getattr(spec, f)) is not None}
        data = live.get("data") or {}
        pairs |= {f: (value, data.get(f)) for f, value in (spec.data or {}).items()}
        if "digest" in pairs:
            pairs["digest"] = (str(pairs["digest"][0]).lower(), str(data.get("digest")).lower())
        if "proxied" in spec.omitted and live.get("proxied"):
            del pairs["ttl"]
    elif isinstance(spec, ZoneSpec):
        pairs["type"] = spec.type, live.get("type")
        if spec.plan != "free":
            pairs["plan"] = spec.plan, (live.get("plan") or {}).get("legacy_id")
    elif isinstance(spec, MemberSpec):
        pairs["roles"] = [*spec.roles], sorted(role["name"] for role in live.get("roles") or ())
    elif isinstance(spec, AccountSpec) and not spec.omitted:
        is_enforced = bool((live.get("settings") or {}).get("enforce_twofactor"))
        pairs["enforceTwofactor"] = spec.enforce_twofactor, is_enforced
    return {f: pair for f, pair in pairs.items() if pair[0] != pair[1] and f not in spec.omitted}


def is_in_the_way(live: Live, spec: RecordSpec) -> bool:
    if (live["name"], live["type"]) == (spec.name, spec.type) and spec.type != "CNAME":
        return differences(spec, live).keys() <= {"ttl", "priority", "proxied"}
    facts = {"name": live["name"], "type": live["type"], "proxied": bool(live.get("proxied"))}
    return spec.clashes_with(spec.but(**facts))


def find_drift(
    access: Access, state: StackState, declared: Iterable[CloudflareItem]
) -> list[Drift]:
    """Returns a stack's drift. That of settings, certificates and logs shows only in previews."""
    # It takes the provider to read those.
    written = {(item.name, item.spec.kind): item.spec for item in declared}
    items = [
        item.with_spec(_with_omissions(item.spec, written.get((item.name, item.spec.kind))))
        for item in items_in(state)
        if item.spec.resource in state.ids
    ]
    live: dict[str, dict[str, Live]] = {}
    kinds = {item.spec.resource.type for item in items}
    if types.ACCOUNT in kinds:
        live[types.ACCOUNT] = {access.account_id: access.account()}
    if types.MEMBER in kinds:
        live[types.MEMBER] = {member["id"]: member for member in access.listed("members")}
    if types.SCRIPT in kinds:
        live[types.SCRIPT] = {name: {} for name in access.script_names()}
    for zone_id in (found for key, found in state.ids.items() if key.type == types.ZONE):
        zone = access.zone(zone_id)
        live.setdefault(types.ZONE, {}).update({zone_id: zone} if zone else {})
        live.setdefault(types.RECORD, {}).update(access.records(zone_id) if zone else {})
    drifts = [
        drift
        for item in items
        if (key := item.spec.resource).type in live
        for drift in _drift_of(item, live[key.type].pop(state.ids[key], None))
    ]
    for record in live.get(types.RECORD, {}).values():
        subject = f"{record['name']} {record['type']}"
        drifts.append(Drift("unmanaged", "record", subject, actual=record.get("content")))
    others = live.get(types.MEMBER, {}).values()
    return drifts + [Drift("unmanaged", "member", email_of(member)) for member in others]


def _with_omissions(recorded: Spec, written: Spec | None) -> Spec:
    """Marks the fields that the file omits, as state stores defaults like declared values."""
    return recorded.but(omitted=following(written, recorded).omitted) if written else recorded


def _drift_of(item: CloudflareItem, live: Live | None) -> Iterator[Drift]:
    spec, key = item.spec, item.spec.resource
    noun, subject = item.NOUNS[key.type], key.name
    if isinstance(spec, RecordSpec):
        subject = f"{spec.name} {spec.type}"
    if live is None:
        yield Drift("missing", noun, subject, item.name)
    elif not isinstance(spec, ScriptSpec):
        for field, (expected, actual) in differences(spec, live).items():
            yield Drift("changed", noun, subject, item.name, field, str(expected), str(actual))


def email_of(member: Live) -> str:
    return str(member.get("email") or (member.get("user") or {}).get("email")).lower()


def locate(access: Access, resource: Resource) -> str | None:
    """Returns the live id of a resource whose creation was interrupted, or None."""
    # Also None for a setting, a challenge or a custom certificate, which is simply sent again.
    given, zone = resource.input, f"/zones/{resource.input('zoneId')}"
    if resource.type == types.ZONE:
        return (access.zone_named(given("name")) or {}).get("id")
    if resource.type == types.SCRIPT:
        return str(given("scriptName")) if given("scriptName") in access.script_names() else None
    if resource.type == types.MEMBER:
        members = access.listed("members")
        return next((m["id"] for m in members if email_of(m) == given("email")), None)
    home = zone if given("zoneId") else f"/accounts/{access.account_id}"
    if resource.type == types.RECORD:
        listed = [*access.records(given("zoneId")).values()]
        fields = ["name", "type", "content", "data"]
    elif resource.type == types.ROUTE:
        listed = access.api.each(f"{zone}/workers/routes")
        fields = ["pattern"]
    elif resource.type == types.PACK:
        listed = access.api.each(f"{zone}/ssl/certificate_packs", {"status": "all", "per_page": 50})
        fields = ["type", "hosts", "certificateAuthority", "validityDays"]
    elif resource.type == types.JOB:
        listed = access.api.each(f"{home}/logpush/jobs")
        fields = ["dataset", "name", "destinationConf"]
    else:
        return None
    wanted = {field: given(field) for field in fields if given(field) is not None}
    return next((str(live["id"]) for live in listed if _holds(live, wanted)), None)


def _holds(live: Any, wanted: Any) -> bool:
    if isinstance(wanted, Mapping):
        pairs = ((to_snake(key), value) for key, value in wanted.items() if key != "__defaults")
        return isinstance(live, Mapping) and all(_holds(live.get(k), v) for k, v in pairs)
    return bool(
        sorted(live or ()) == sorted(wanted) if isinstance(wanted, list) else live == wanted
    )
