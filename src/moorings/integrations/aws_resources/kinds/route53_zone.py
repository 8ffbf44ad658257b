"""route53-zone: a public DNS zone with records, and a user who may write others."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, Self

from moorings.contract.keys import Address, ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.caller_references import time_in
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import route53_checks
from moorings.integrations.aws_resources.kinds.route53_records import (
    Identity,
    Occupant,
    Record,
    identity_of,
    live_records,
    succeeding,
)
from moorings.integrations.aws_resources.kinds.route53_values import ZoneValues
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.spec import Lookups
from moorings.integrations.aws_resources.types import CloudType, Importing, TagCall
from moorings.problems import Failure, Problem
from moorings.sources.shapes import fields

ZONE = "aws:route53/zone:Zone"
RECORD = "aws:route53/record:Record"
ZONE_ID = "<zone id>"
"""Stands for the zone's id in the user's policy."""

_TTL = 300
_NAMED_RECORDS = 5


class ZoneSpec(SpecWithUser):
    kind: Literal["route53-zone"] = "route53-zone"
    name: str
    records: tuple[Record, ...] = ()

    @property
    def zone(self) -> ResourceKey:
        return ResourceKey(ZONE, self.identifier)

    def parts(self) -> Iterator[Part]:
        yield Part(*self.zone, old_names=(_terraform_name(self.identifier),))
        for record in self.records:
            yield Part(
                RECORD,
                record.label(self.identifier),
                old_names=(record.old_name,) if record.old_name else (),
                after=(ResourceKey(RECORD, record.follows),) if record.follows else (),
            )
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        return self.user_outputs()

    def carried_on(self, lookups: Lookups) -> Self:
        zone = lookups.state.cloud.get(self.zone)
        if zone is None and not (lookups.is_adopting or lookups.has_dropped(self.zone)):
            self._require_no_twin(lookups)
        is_renamed = zone is not None and zone.input("name") != self.name
        if is_renamed and (problems := [*self.removal_problems(lookups)]):
            raise Failure(*problems)
        if zone is not None and (problems := [*self._displaced(zone.id, lookups)]):
            raise Failure(*problems)
        return self.but(records=succeeding(self.identifier, self.records, self._held(lookups)))

    def _require_no_twin(self, lookups: Lookups) -> None:
        """Refuses a second zone, whose user would write records that no resolver asks for."""
        zones = lookups.state.of_type(ZONE)
        if twin := next((one for one in zones if one.input("name") == self.name), None):
            raise Failure.of(
                "duplicate_resource",
                f"the entry {twin.name} has a zone for {self.name}, and a second one would get "
                "other name servers",
                f"Keep the identifier {twin.name}, or first apply the removal of that entry.",
            )
        for other in lookups.declared(ZoneSpec):
            if other.name == self.name and other.identifier != self.identifier:
                raise Failure.of(
                    "duplicate_resource",
                    f"{self.identifier} and {other.identifier} both declare a zone for {self.name}",
                    "List all its records in one entry.",
                )

    def _displaced(self, zone_id: str, lookups: Lookups) -> Iterator[Problem]:
        """Yields an error for each record that someone else's keeps from being made."""
        live = lookups.cloud.once(live_records, zone_id) if self.records else {}
        ours = {*map(identity_of, self._held(lookups)), *(one.identity for one in self.records)}
        others = [Occupant.in_aws(key, one) for key, one in live.items() if key not in ours]
        for record in (one for one in self.records if one.identity not in live):
            if other := next(filter(record.excludes, others), None):
                yield Problem(
                    "record_conflict",
                    f"Route 53 refuses {record.identity} beside {other.identity}, which no file "
                    "declares",
                    f"Delete the latter from zone {zone_id}, or take the former out of this entry.",
                )

    def removal_problems(self, lookups: Lookups) -> Iterator[Problem]:
        """Refuses early, or the engine would delete our records and then fail on the zone."""
        if (zone := lookups.state.cloud.get(self.zone)) is None:
            return
        name = zone.input("name")
        ours = {Identity(name, "NS", ""), Identity(name, "SOA", "")} | {
            *map(identity_of, self._held(lookups))
        }
        if others := sorted(lookups.cloud.once(live_records, zone.id).keys() - ours):
            listed = ", ".join(map(str, others[:_NAMED_RECORDS]))
            more = ", …" * (len(others) > _NAMED_RECORDS)
            yield Problem(
                "zone_not_empty",
                f"zone {name} cannot be deleted, since it has records that no file declares: "
                f"{listed}{more}",
                f"Stop whatever writes them, delete them from zone {zone.id}, and apply again.",
            )

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        if key == self.zone:
            zones = cloud.pages(
                "route53", "ListHostedZones", cloud.region, "HostedZones", {}, "NextMarker"
            )
            return [
                Candidate(one["Id"].rpartition("/")[2], time_in(one["CallerReference"]))
                for one in zones
                if one["Name"] == f"{self.name}." and not one.get("Config", {}).get("PrivateZone")
            ]
        if (record := self._record(key)) is None:
            return None
        zone_id = ids.get(self.zone, "")
        if zone_id and (live := cloud.once(live_records, zone_id).get(record.identity)):
            found_id = record.identity.id_in(zone_id)
            return [Candidate(found_id, is_as_declared=record.has_values_of(live))]
        return []

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        """Matches records by identity, since their addresses follow the order of the list."""
        if (record := self._record(part.key)) is None:
            return addressed
        zone = old.at(Address(_ZONE.terraform, _terraform_name(self.identifier)))
        return [
            # Imported under its full name, it is not replaced when a file spells that otherwise.
            replace(one, attributes={**one.attributes, "id": record.identity.id_in(zone.id)})
            for one in old.of_type(_RECORD.terraform)
            if zone and one.text("zone_id") == zone.id
            if record.identity == Identity.of(*map(one.text, ("fqdn", "type", "set_identifier")))
        ]

    def _record(self, key: ResourceKey) -> Record | None:
        return next((r for r in self.records if key == (RECORD, r.label(self.identifier))), None)

    def _held(self, lookups: Lookups) -> list[Resource]:
        own = f"{self.identifier}/"
        held = sorted(k for k in lookups.state.cloud if k.type == RECORD and k.name.startswith(own))
        return [lookups.state.cloud[key] for key in held]


def _terraform_name(text: str) -> str:
    name = text.replace(".", "_").replace("*", "_star")
    return f"_{name}" if name[0].isdigit() else name


def spec_of(entry: Entry, values: ZoneValues) -> ZoneSpec:
    entry.refuse(route53_checks.objections(values.name, values.records))
    for record in values.records:
        written, full = str(record.place["name"]), record.full_name(values.name)
        if written.endswith(".") and full != record.name:
            message = f"`{written}` is not in the zone, and becomes {full}"
            entry.warn(record.at("name"), message, "Correct it, or remove the dot at its end.")
    home = entry.home(None)
    on_zone = [f"route53:{verb}*" for verb in ("Change", "Create", "Get", "List")]
    user = user_with(
        entry.identifier,
        allow(on_zone, [f"arn:{home.partition}:route53:::hostedzone/{ZONE_ID}"]),
        allow(["route53:List*"], ["*"]),
        allow(["tag:GetResources"], ["*"]),
    )
    records = tuple(sorted(_records(values), key=lambda record: record.identity))
    return ZoneSpec(
        identifier=entry.identifier, home=home, user=user, name=values.name, records=records
    )


def _records(values: ZoneValues) -> Iterator[Record]:
    uses: Counter[str] = Counter()
    for listed in values.records:
        address = _terraform_name(f"{listed.place['name']}.{values.name}_{listed.type}")
        uses[address] += 1
        yield Record(
            name=listed.full_name(values.name),
            type=listed.type,
            records=tuple(sorted({*listed.records})) or None,
            ttl=_TTL if listed.ttl is None and not listed.alias else listed.ttl,
            alias=listed.alias,
            set_identifier=listed.set_identifier,
            weighted=listed.weighted_routing_policy,
            geolocation=listed.geolocation_routing_policy,
            old_name=address if uses[address] == 1 else f"{address}_{uses[address]}",
        )


_ZONE = CloudType(
    "aws_route53_zone",
    "zone",
    "its records and the name servers to which its domain is delegated",
    is_store=True,
    is_regional=False,
    is_created_first=True,
    tags=TagCall(
        "route53",
        parameter="ResourceId",
        output="zoneId",
        listed_at="ResourceTagSet.Tags",
        constants=(("ResourceType", "hostedzone"),),
    ),
    importing=Importing(as_declared=("force_destroy",)),
    reset=("comment", "delegation_set_id"),
    unseen_by_drift="DNS records that no file declares",
)
_RECORD = CloudType(
    "aws_route53_record", "record", is_regional=False, is_unique=True, reset=("health_check_id",)
)

KIND = Kind(
    spec=ZoneSpec,
    values=ZoneValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceRoute53Zone_v1",
    graphql_fields=fields(
        "region name",
        records=fields(
            "name type ttl set_identifier records",
            alias=fields("name zone_id evaluate_target_health"),
            weighted_routing_policy=fields("weight"),
            geolocation_routing_policy=fields("continent country subdivision"),
        ),
    ),
    types={ZONE: _ZONE, RECORD: _RECORD},
)
