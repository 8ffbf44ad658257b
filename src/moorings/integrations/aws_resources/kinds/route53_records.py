"""A zone's records: what tells one from another, in a spec, in a state and in Route 53."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, Self

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.kinds.route53_values import Alias, Geolocation, Weighted
from moorings.integrations.aws_resources.spec import Value
from moorings.problems import Failure

_NEXT_PAGE = ("RecordName", "RecordType", "RecordIdentifier")
_PLACES = ("continent", "country", "subdivision")


class Identity(NamedTuple):
    name: str
    type: str
    set_identifier: str

    @classmethod
    def of(cls, name: str, record_type: str, set_identifier: str | None) -> Self:
        """Takes a full name as any side spells it. Route 53 writes `*` as `\\052`."""
        plain = re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), name)
        return cls(plain.lower().removesuffix("."), record_type, set_identifier or "")

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def id_in(self, zone_id: str) -> str:
        """Returns the provider's id of the record."""
        return "_".join(filter(None, (zone_id, *self)))


class Occupant(NamedTuple):
    """What decides whether another record can stand beside an existing one."""

    identity: Identity
    is_weighted: bool
    place: Mapping[str, str]

    @classmethod
    def in_state(cls, held: Resource) -> Self:
        [place] = held.input("geolocationRoutingPolicies") or [{}]
        is_weighted = bool(held.input("weightedRoutingPolicies"))
        return cls(identity_of(held), is_weighted, {k: v for k, v in place.items() if v})

    @classmethod
    def in_aws(cls, identity: Identity, live: Mapping[str, Any]) -> Self:
        codes = live.get("GeoLocation", {})
        place = {name: code for name in _PLACES if (code := codes.get(f"{name.title()}Code"))}
        return cls(identity, "Weight" in live, place)


class Record(Value):
    name: str
    """In full, with the zone's."""
    type: str
    records: tuple[str, ...] | None = None
    ttl: int | None = None
    alias: Alias | None = None
    set_identifier: str | None = None
    weighted: Weighted | None = None
    geolocation: Geolocation | None = None
    old_name: str | None = None
    held_as: str | None = None
    """Its name in state, if that is not the one that follows from its identity."""
    follows: str | None = None
    """The name in state of a record that must change before this one can be made."""

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.type, self.set_identifier)

    def label(self, identifier: str) -> str:
        """Returns its name in state, in the zone of this entry."""
        # Two colons would end the name in a URN.
        own = "/".join(filter(None, (identifier, *self.identity))).replace(":", "%3A")
        return self.held_as or own

    def excludes(self, other: Occupant) -> bool:
        """Returns whether Route 53 refuses to have both at once."""
        theirs = other.identity
        if theirs.name != self.name:
            return False
        if theirs.type != self.type:
            return "CNAME" in (theirs.type, self.type)
        if self.geolocation and other.place:
            return self.geolocation.inputs() == other.place
        return not (self.weighted and other.is_weighted)

    def has_values_of(self, live: Mapping[str, Any]) -> bool:
        if self.alias:
            names = (self.alias.name, live.get("AliasTarget", {}).get("DNSName", ""))
            return len({name.lower().removesuffix(".") for name in names}) == 1
        values = {one["Value"].strip('"') for one in live.get("ResourceRecords", ())}
        return (values, live.get("TTL")) == ({*(self.records or ())}, self.ttl)


def succeeding(
    identifier: str, records: Sequence[Record], held: Sequence[Resource]
) -> tuple[Record, ...]:
    """Returns the records, each under the name in state of the one that it is or displaces.

    The engine would create a record before it deletes the one in its way, which Route 53 refuses.
    Under one name, the change is an update or a replacement that deletes first.
    """
    names = {identity_of(one): one.name for one in held}
    declared, taken = {record.identity for record in records}, {*names.values()}
    leaving = {one.name: Occupant.in_state(one) for one in held if identity_of(one) not in declared}
    inherited: set[str] = set()
    found = []
    for record in records:
        own, name = record.label(identifier), names.get(record.identity)
        in_the_way = [] if name else [old for old, one in leaving.items() if record.excludes(one)]
        if len(in_the_way) > 1:
            raise Failure.of(
                "record_conflict",
                f"record {record.identity} cannot take the place of several records at once",
                f"First apply the removal of all but one of {', '.join(in_the_way)}.",
            )
        if in_the_way and in_the_way[0] not in inherited:
            inherited.add(name := in_the_way.pop())
        spare = (f"{own}/{number}" if number > 1 else own for number in count(1))
        name = name or next(free for free in spare if free not in taken)
        taken.add(name)
        follows = next(iter(in_the_way), None)
        found.append(record.but(held_as=None if name == own else name, follows=follows))
    return tuple(found)


def identity_of(held: Resource) -> Identity:
    return Identity.of(held.input("name"), held.input("type"), held.input("setIdentifier"))


def live_records(cloud: Cloud, zone_id: str) -> dict[Identity, Mapping[str, Any]]:
    """Returns all of a zone's records, or none if the zone is gone."""
    found, start = {}, dict[str, str]()
    while page := cloud.call(
        "route53", "ListResourceRecordSets", cloud.region, GONE, {"HostedZoneId": zone_id, **start}
    ):
        for one in page["ResourceRecordSets"]:
            found[Identity.of(one["Name"], one["Type"], one.get("SetIdentifier"))] = one
        if not page["IsTruncated"]:
            break
        start = {f"Start{key}": page[f"Next{key}"] for key in _NEXT_PAGE if f"Next{key}" in page}
    return found
