"""One stack's desired state: its declared items, joined with its state and with Cloudflare."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from moorings.context import Context
from moorings.contract.desired import Desired, Guard, Import
from moorings.contract.keys import ResourceKey
from moorings.contract.names import integration_in
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations import cloudflare as kinds
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.access import Access, Live, access_to, plan_of
from moorings.integrations.cloudflare.accounts import account_named, account_with_secret
from moorings.integrations.cloudflare.completion import Completion
from moorings.integrations.cloudflare.declared import Declared
from moorings.integrations.cloudflare.entries import account_item
from moorings.integrations.cloudflare.entries_in_state import as_read
from moorings.integrations.cloudflare.inspection import differences
from moorings.integrations.cloudflare.item import CloudflareItem, items_in, specs_of
from moorings.integrations.cloudflare.locating import Locator
from moorings.integrations.cloudflare.losses import losses_in, read_overwritten
from moorings.integrations.cloudflare.lost_answers import LostAnswers
from moorings.integrations.cloudflare.specs import (
    AccountSpec,
    MemberSpec,
    RecordSpec,
    Spec,
    ZoneSpec,
)
from moorings.integrations.cloudflare.unread import check_unread
from moorings.integrations.cloudflare.zone_records import ZoneRecords
from moorings.integrations.cloudflare.zones import zone_claims
from moorings.inventory import Inventory
from moorings.inventory.base import kind_in_words
from moorings.inventory.models import NAMESPACE
from moorings.problems import Failure, Origin, Problem, errors_in, noted_in, stack_wide

# With more, the API is down, and each further lookup would wait for it too.
_MOST_FAILED_LOOKUPS = 3
_BASICS = (types.ZONE, types.SUBSCRIPTION)
_DECLARING = (kinds.ACCOUNT, NAMESPACE, kinds.USER, kinds.ZONE_FILE, None)


def desire(
    context: Context, declared: Declared, state: StackState | None, *, is_adopting: bool = False
) -> Desired:
    """Returns a stack's desired state. With `is_adopting`, unmanaged resources are no error."""
    desired = Desired(list(declared.items), list(declared.problems), is_worked_out=True)
    if state is None or not (declared.items or state.items):
        return desired
    desired.problems += _lost_files(context.inventory, state, declared)
    if not desired.is_stopped:
        account, desired.is_worked_out = kinds.account_of(state.name), False
        with noted_in(desired.problems), access_to(context, account, state) as access:
            _Stack(context, access, declared, state, desired, is_adopting).complete()
            desired.is_worked_out = True
    return desired


@dataclass
class _Stack:
    context: Context
    access: Access
    declared: Declared
    state: StackState
    desired: Desired
    is_adopting: bool

    def __post_init__(self) -> None:
        self._integration = integration_in(self.state.name)
        self._account = kinds.account_of(self.state.name)
        self._recorded = items_in(self.state)
        self._held = {item.spec.resource: item.spec for item in self._recorded}
        self._zones = {zone.domain: zone for zone in specs_of(ZoneSpec, self.declared.items)}
        self._file = account_named(self.context.inventory, self._account)
        self._live_records = cache(self.access.records)
        self._claims = cache(partial(zone_claims, self.context.inventory))
        self._stored, self._failed_lookups = self.state, 0
        self._live_zones: dict[str, Live | None] = {}
        repeated = (p for p in self.declared.problems if p.code == "duplicate_zone")
        self._unknown_zones = {name for problem in repeated for name in problem.items}
        self._locator = Locator(self.access, self._live_records)
        self._lost_answers = LostAnswers(
            self.context, self._locator, self.access.account_id, self.state, self.desired
        )
        self._find_in_zone = cache(self._read_in_zone)

    def complete(self) -> None:
        self._rule_out_renamed_account()
        # Check the token first: a refresh could take missing rights for deleted resources.
        live_account = {} if self._integration == kinds.DNS else self.access.account()
        self._look_at_zones()
        if not self.is_adopting:
            check_unread(self.access, self._live_records, self.state, self.desired)
            self.state = self._lost_answers.find(self._live_zones)
            self._look_at_zones()
        self.desired.problems += self._zones_still_wanted()
        self.desired.problems += [*self._undeletable_zones()]
        self._guard_zones_and_barred_members()
        others = [item for item in self.declared.items if not isinstance(item.spec, RecordSpec)]
        kept = self._kept_account()
        completion = Completion(
            context=self.context,
            access=self.access,
            declared=self.declared,
            state=self.state,
            desired=self.desired,
            is_adopting=self.is_adopting,
            held=self._held,
            origins={item.name: Origin(item.file) for item in kept} | self.declared.origins,
            live_account=live_account,
            live_zones=self._live_zones,
            find_in_zone=self._find_in_zone,
            locator=self._locator,
            claims=self._claims,
        )
        records = ZoneRecords(
            self.declared,
            self.state,
            self.desired,
            self._live_zones,
            self._live_records,
            self.access.record_quota,
            self._unknown_zones,
            self.is_adopting,
        )
        items = [*self._completed([*others, *kept], completion), *records.items()]
        # The engine needs the faulty ones too, to tell what has to wait for them.
        faulty = self._faulty_names() - {item.name for item in items}
        self.desired.items = [*items, *(item for item in others if item.name in faulty)]
        self.desired.usable = {item.key for item in others if self._is_usable(item.spec)}
        self.desired.imports += self._unread_among(self.desired.deleted_first)
        if not stack_wide(self.desired.problems):
            specs = [item.spec for item in items]
            members = completion.live_members if specs_of(MemberSpec, items) else {}
            self.desired.loss_of = losses_in(specs, self.state, self._find_in_zone, members)
        if self._integration == kinds.DNS:
            self.desired.settled = self._settled(items)

    def _look_at_zones(self) -> None:
        """Reads each zone of the state with its records. One that cannot be read is held whole."""
        records = specs_of(RecordSpec, (*self.declared.items, *self._recorded))
        with_records = {record.domain for record in records}
        zones = {key.name: found for key, found in self.state.ids.items() if key.type == types.ZONE}
        for domain in sorted(zones.keys() - self._live_zones.keys()):
            self._live_zones[domain] = None
            try:
                if (zone := self.access.zone(zones[domain])) and domain in with_records:
                    self._live_records(zone["id"])
                self._live_zones[domain] = zone
            except Failure as failure:
                self._unknown_zones.add(domain)
                self._note(failure, domain, self.declared.origins.get(domain))

    def _note(self, failure: Failure, item: str, origin: Origin | None) -> None:
        """Pins a failure to one item, or raises it once the API seems to be down."""
        placed = Failure(*(problem.or_at(origin) for problem in failure.problems))
        self._failed_lookups += placed.problems[0].code == "cloudflare_failed"
        if self._failed_lookups > _MOST_FAILED_LOOKUPS:
            raise placed
        self.desired.problems += placed.about(item).problems

    def _is_usable(self, spec: Spec) -> bool:
        """Returns True for a zone whose records and logs need not wait for its other parts."""
        if not (isinstance(spec, ZoneSpec) and self._live_zones.get(spec.domain)):
            return False
        forms = filter(None, (spec, self._held.get(spec.resource)))
        basics = {k for form in forms for k in form.parts() if k.type in _BASICS}
        # A zone that was found again enters the state only with its own item.
        return basics <= self._stored.cloud.keys() and spec.domain not in self._unknown_zones

    def _unread_among(self, keys: set[ResourceKey]) -> Iterator[Import]:
        """Makes found resources fit for the update that clears the way, which has no refresh."""
        for raw in self.state.raw_resources if keys else ():
            resource = Resource.parse(raw)
            is_unread = resource.key in keys - self.desired.superseded and "/" in resource.id
            if is_unread and (item := self.state.item_of(resource)):
                yield Import(item.key, "", resource.key, resource.id, entries=(as_read(raw),))

    def _faulty_names(self) -> set[str]:
        return {name for error in errors_in(self.desired.problems) for name in error.items}

    def _read_in_zone(self, domain: str, path: str) -> Live | None:
        is_ours = domain in self._zones
        zone = self._live_zones.get(domain) if is_ours else self.access.zone_named(domain)
        return zone and self.access.api.find(f"/zones/{zone['id']}/{path}")

    def _rule_out_renamed_account(self) -> None:
        inventory, path = self.context.inventory, self.access.credentials.path
        if self._file is None and (other := account_with_secret(inventory, path)):
            raise Failure.of(
                "account_renamed",
                f"stack {self.state.name} holds resources of the account now named {other.name}",
                f"Restore the name `{self._account}`: it is a part of its stacks' names.",
                other.at("name"),
            )

    def _guard_zones_and_barred_members(self) -> None:
        guarded = self.desired.guarded
        for zone in specs_of(ZoneSpec, self._recorded):
            reason = f"the whole zone {zone.domain} would be deleted"
            guarded[zone.resource] = Guard(zone.wider_addresses()[0], reason)
        # One slip in the allow list, or in an address, would otherwise lock people out.
        for item in self._recorded:
            member = item.spec
            if isinstance(member, MemberSpec) and self.declared.barred & {member.email, item.file}:
                reason = "the allow list would remove members who still have their roles"
                guarded[member.resource] = Guard(member.address(member.resource), reason)

    def _kept_account(self) -> list[CloudflareItem]:
        """Returns the imported account's item, which stays managed for as long as it has a file."""
        account, is_held = self._file, bool(specs_of(AccountSpec, self._recorded))
        return [account_item(account)] if account and is_held and not self.declared.items else []

    def _completed(
        self, items: list[CloudflareItem], completion: Completion
    ) -> Iterator[CloudflareItem]:
        home = {"account_id": self.access.account_id, "credentials": self.access.credentials}
        faulty = self._faulty_names()
        zone_ids = {domain: zone["id"] for domain, zone in self._live_zones.items() if zone}
        for item in (item for item in items if item.name not in faulty):
            try:
                if spec := completion.spec_of(item):
                    old = self._held.get(spec.resource)
                    spec = self._lost_answers.with_bystanders(spec, old, self.state, zone_ids)
                    read_overwritten(spec, self.state, self._find_in_zone)
                    yield item.model_copy(update={"spec": spec, **home})
            except Failure as failure:
                self._note(failure, item.name, completion.origins[item.name])

    def _zones_still_wanted(self) -> Iterator[Problem]:
        """Reports zones that moved to another stack, which would delete and recreate them."""
        for domain in sorted(self._live_zones.keys() - self._zones.keys() - self._faulty_names()):
            # An account without a file may live on under another name.
            accounts = (
                [self._account] if self._file else [a for a, d in self._claims() if d == domain]
            )
            for stack, origin in (c for a in accounts for c in self._claims().get((a, domain), ())):
                yield Problem(
                    "zone_moved",
                    f"stack {self.state.name} holds {domain}, which this gives to stack {stack}",
                    "Restore the old declaration. Deleting the zone to move it takes its DNS down.",
                    origin,
                ).about(domain)

    def _undeletable_zones(self) -> Iterator[Problem]:
        """Reports the zones that Cloudflare would refuse to delete, after they were emptied."""
        staying = self._zones.keys() | self._faulty_names()
        for item in (item for item in self._recorded if isinstance(item.spec, ZoneSpec)):
            live = None if item.name in staying else self._live_zones.get(item.name)
            if live and plan_of(live) == "enterprise":
                yield Problem(
                    "enterprise_zone",
                    f"Cloudflare does not delete {item.name} while it is on the enterprise plan",
                    "Have Cloudflare move it to the free plan first, or declare it again.",
                    Origin(item.file),
                ).about(item.name)

    def _settled(self, items: list[CloudflareItem]) -> set[str]:
        """Returns the keys of items that match Cloudflare, by one listing and with no refresh."""
        live: dict[str, Live] = {}
        for zone in filter(None, self._live_zones.values()):
            has_records = any(isinstance(item.spec, RecordSpec) for item in items)
            live |= {zone["id"]: zone, **(self._live_records(zone["id"]) if has_records else {})}
        found_again = {found.item for found in self.desired.imports}
        return {
            item.key
            for item in items
            if (found := live.get(self.state.ids.get(item.spec.resource, "")))
            and not differences(item.spec, found)
            and item.key not in found_again
        }


def _lost_files(inventory: Inventory, state: StackState, declared: Declared) -> Iterator[Problem]:
    """Reports files whose `$schema` changed, so that ignoring them deletes no resource."""
    files = {item.file for item in state.items.values()} - {item.file for item in declared.items}
    for file in sorted(files):
        document = inventory.documents.get(file.removeprefix("data"))
        if document and document.kind not in _DECLARING:
            message = f"{state.name} holds what this file declared, and it is now "
            remedy = "Restore its `$schema` and content, or remove the file to delete that."
            message += kind_in_words(document.kind)
            held = (item.name for item in state.items.values() if item.file == file)
            yield Problem("wrong_kind", message, remedy, Origin(file, 1)).about(*held)
