"""What Route 53 would refuse of a zone's records."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from itertools import combinations

from moorings.integrations.aws_resources.kinds.route53_values import RecordFields
from moorings.integrations.aws_resources.objections import Objection, Objections
from moorings.support.grouping import grouped
from moorings.support.words import did_you_mean

_NEVER_READ = (
    *("failover_routing_policy", "_healthcheck", "_target_cluster", "_target_namespace_zone"),
    "_records_from_vault",
)
_LONGEST_NAME = 253
_LONGEST_STRING = 255
_MOST_SECONDS = 2**31 - 1
_MOST_WEIGHT = 255
_HOST = r"[^\s:]+"
_FORMS = {
    "CNAME": (_HOST, "host.example.com"),
    "NS": (_HOST, "ns1.example.com"),
    "MX": (rf"\d+ +{_HOST}", "10 mail.example.com"),
    "SRV": (rf"\d+ +\d+ +\d+ +{_HOST}", "1 10 5269 chat.example.com"),
}
_ADDRESSES = {"A": (4, "192.0.2.1"), "AAAA": (6, "2001:db8::1")}

_Fault = tuple[str, str, str]
"""A record's field, what is wrong, and the remedy."""


def objections(zone: str, records: Sequence[RecordFields]) -> Objections:
    for record in records:
        subject = f"record {record.full_name(zone)} {record.type}"
        for key, fault, remedy in (*_place(record, zone), *_content(record), *_routing(record)):
            yield Objection(record.at(key), f"{subject} {fault}", remedy)
    for name, namesakes in grouped((r.full_name(zone), r) for r in records).items():
        for one, other in combinations(namesakes, 2):
            if remedy := _clash(one, other):
                message = f"Route 53 refuses {name} {other.type} beside the record at {one.at()}"
                yield Objection(other.at("name"), message, remedy)


def _place(record: RecordFields, zone: str) -> Iterator[_Fault]:
    name = record.full_name(zone)
    for key in (key for key in _NEVER_READ if record.place.get(key) is not None):
        yield key, f"has `{key}`, which qontract-reconcile never applied here", "Remove it."
    known = record.keys_read()
    for key in (key for key in record.place if key not in (*known, *_NEVER_READ)):
        if record.place[key] is None:
            continue
        remedy = did_you_mean(key, known, 0.6) + f"Use {', '.join(sorted(known))}."
        yield key, f"has the unknown field `{key[:80]}`", remedy
    if len(name) > _LONGEST_NAME:
        yield "name", f"has a name of over {_LONGEST_NAME} characters", "Shorten it."
    if name == zone and record.type == "CNAME":
        yield "type", "cannot be at the top of the zone", "Use an A record with an `alias`."
    if name == zone and record.type == "NS":
        yield "type", "is made by Route 53 itself", "Remove it."


def _content(record: RecordFields) -> Iterator[_Fault]:
    if bool(record.records) == bool(record.alias):
        yield "name", "needs exactly one of `records` and `alias`", "Give it one of them."
    if record.alias and record.ttl is not None:
        yield "ttl", "is an alias, which has its target's `ttl`", "Remove it."
    elif not 0 <= (record.ttl or 0) <= _MOST_SECONDS:
        yield "ttl", f"cannot have `ttl: {record.ttl}`", f"Use 0 to {_MOST_SECONDS}."
    if record.type == "CNAME" and len({*record.records}) > 1:
        yield "records", "can have only one value", "Keep one."
    for value in record.records:
        if remedy := _value_remedy(record.type, value):
            yield "records", f"cannot have the value `{value[:60]}`", remedy


def _value_remedy(record_type: str, value: str) -> str:
    if record_type in _ADDRESSES:
        version, example = _ADDRESSES[record_type]
        try:
            is_right = ip_address(value).version == version
        except ValueError:
            is_right = False
        return "" if is_right else f"Write an address such as {example}."
    if record_type in _FORMS:
        pattern, example = _FORMS[record_type]
        return "" if re.fullmatch(pattern, value) else f"Write one such as `{example}`."
    strings = re.split(r'" ?"', re.sub(r"\\(\d{3}|.)", "x", value))
    if any('"' in string for string in strings):
        return 'Leave out the quotes around it, and write `\\"` for one inside it.'
    if any(len(string) > _LONGEST_STRING for string in strings):
        return f'Put `""` after every {_LONGEST_STRING} characters.'
    return ""


def _routing(record: RecordFields) -> Iterator[_Fault]:
    weighted, place = record.weighted_routing_policy, record.geolocation_routing_policy
    if weighted and place:
        yield "weighted_routing_policy", "has two routing policies", "Keep one."
    if bool(weighted or place) != bool(record.set_identifier):
        at = "set_identifier" if record.set_identifier else "name"
        yield at, "needs both a routing policy and a `set_identifier`", "Give both, or neither."
    if weighted and not 0 <= weighted.weight <= _MOST_WEIGHT:
        remedy = f"Use 0 to {_MOST_WEIGHT}."
        yield "weighted_routing_policy", f"cannot have the weight {weighted.weight}", remedy
    if place and (
        bool(place.continent) == bool(place.country) or (place.subdivision and not place.country)
    ):
        remedy = "Give a `continent` alone, or a `country` with or without a `subdivision`."
        yield "geolocation_routing_policy", "names no single place", remedy


def _clash(one: RecordFields, other: RecordFields) -> str:
    """Returns the remedy if two records of one name cannot both exist."""
    if one.type != other.type:
        return "A CNAME must be alone under its name." if "CNAME" in (one.type, other.type) else ""
    if not (one.set_identifier and other.set_identifier):
        return "List all values in one record, or give each a routing policy."
    if one.set_identifier == other.set_identifier:
        return "Give each its own `set_identifier`."
    if bool(one.weighted_routing_policy) != bool(other.weighted_routing_policy):
        return "Give them the same kind of routing policy."
    place = one.geolocation_routing_policy
    return "Give each its own place." if place and place == other.geolocation_routing_policy else ""
