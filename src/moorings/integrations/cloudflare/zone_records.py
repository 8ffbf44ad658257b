"""The desired DNS records of a stack, joined with those that it holds and those that are live."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from moorings.contract.desired import Desired
from moorings.contract.state import StackState
from moorings.integrations.cloudflare import record_slots, undeclared
from moorings.integrations.cloudflare.access import Live
from moorings.integrations.cloudflare.declared import Declared
from moorings.integrations.cloudflare.inspection import is_in_the_way
from moorings.integrations.cloudflare.item import CloudflareItem, items_in, specs_of
from moorings.integrations.cloudflare.specs import (
    RecordSpec,
    ZoneSpec,
)
from moorings.problems import Problem


@dataclass(frozen=True)
class ZoneRecords:
    declared: Declared
    state: StackState
    desired: Desired
    """Gets the records' problems, guards and early deletions."""
    live_zones: Mapping[str, Live | None]
    live_records: Callable[[str], dict[str, Live]]
    is_adopting: bool

    def items(self) -> Iterator[CloudflareItem]:
        held = [
            r for r in specs_of(RecordSpec, items_in(self.state)) if r.resource in self.state.cloud
        ]
        zones = (zone.domain for zone in specs_of(ZoneSpec, self.declared.items))
        for domain in sorted({*zones, *(record.domain for record in held)}):
            items = [
                item
                for item in self.declared.items
                if isinstance(item.spec, RecordSpec) and item.spec.domain == domain
            ]
            old = [self._as_applied(record) for record in held if record.domain == domain]
            placed, first = record_slots.carry_on(specs_of(RecordSpec, items), old)
            self.desired.problems += self._blocked(domain, placed, old)
            self.desired.deleted_first |= first
            self.desired.guarded |= record_slots.guard_deletions(placed, old)
            yield from map(CloudflareItem.with_spec, items, self._kept_in(domain, placed, old))

    def _kept_in(
        self, domain: str, placed: list[RecordSpec], old: list[RecordSpec]
    ) -> Iterator[RecordSpec]:
        zone = self.live_zones.get(domain)
        live = self.live_records(zone["id"]) if zone and placed and old else {}
        by_slot = {record.slot: record for record in old}
        staying = {record.slot for record in placed}
        going = {record.identifier: record for record in old if record.slot not in staying}
        for record in placed:
            if before := by_slot.get(record.slot) or going.get(record.identifier):
                is_remade = (before.slot, before.type) != (record.slot, record.type)
                found = live.get(self.state.ids[before.resource])
                successor = undeclared.following(record, before)
                yield undeclared.kept_in_record(successor, found, is_remade=is_remade)
            else:
                yield record

    def _blocked(
        self, domain: str, placed: list[RecordSpec], old: list[RecordSpec]
    ) -> Iterator[Problem]:
        """Reports new records that conflict with unmanaged ones."""
        # Cloudflare would refuse such a record only after its predecessor has been deleted.
        standing = {record.identity for record in old}
        coming = [record for record in placed if record.identity not in standing]
        if self.is_adopting or not (coming and (zone := self.live_zones.get(domain))):
            return
        ours = {*self.state.ids.values()}
        others = [live for key, live in self.live_records(zone["id"]).items() if key not in ours]
        for record in coming:
            for live in others:
                if live["name"] == record.name and is_in_the_way(live, record):
                    yield Problem(
                        "unmanaged_record",
                        f"{record.name} has a {live['type']} record that this stack did not make, "
                        f"and that is in the way of {record.identifier}",
                        "Delete that record in Cloudflare, or change this one.",
                        self.declared.origins[record.item_name],
                    ).about(record.item_name)

    def _as_applied(self, record: RecordSpec) -> RecordSpec:
        """Returns the record with its resource's values, which differ after a failed update."""
        given = self.state.cloud[record.resource].input
        applied = {field: given(field) for field in ("name", "type", "content")}
        return record.but(**applied) if applied["type"] and not record.data else record
