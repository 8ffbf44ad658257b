"""Puts names on a plan's links, routes and rules. It uses listings that the plan has made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from moorings.context import Context
from moorings.contract.identities import reachable_scope
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.plan import Change, End, Exposure, ItemPlan, StackPlan
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.inputs import destination_in, rule_in
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.integrations.vpc_peerings.side import Side
from moorings.integrations.vpc_peerings.sources import with_sources
from moorings.network.ingress import IngressRule
from moorings.network.parts import RouteTable
from moorings.network.ranges import Ports, contains
from moorings.network.routing import INTERNET
from moorings.problems import Failure
from moorings.support.concurrency import attempt
from moorings.support.grouping import grouped
from moorings.support.words import count
from moorings.vpcs.declare import declare
from moorings.vpcs.ends import Place


def described(
    plan: StackPlan, context: Context, state: StackState, items: Iterable[Item]
) -> StackPlan:
    """Returns the plan with each link's ends, a subject for each change, and what it opens."""
    recorded = {link.key: link for link in links_in(state)}
    declared = {item.key: item for item in items if isinstance(item, Link)}
    if not (recorded or declared):
        return plan
    namer = _Namer(context, state, declared.values())

    def describe(item: ItemPlan) -> ItemPlan:
        old = recorded.get(item.key)
        link = declared.get(item.key) or recorded[item.key]
        connections = context.inventory.derived(declare).connections
        item = with_sources(item, old, declared.get(item.key), recorded.values(), connections)
        subjects = namer.subjects(link, item.changes)
        changes = [replace(c, subject=subjects.get(c.key, "")) for c in item.changes]
        ends = tuple(_end(side, old) for side in link.sides)
        item = replace(item, ends=ends, cloud_id=state.ids.get(link.request, ""))
        return replace(item, changes=_with_exposure(changes, link, old))

    return replace(plan, items=tuple(map(describe, plan.items)))


def _end(side: Side, old: Link | None) -> End:
    before = (s.cidr for s in (old.sides if old else ()) if s.vpc_id == side.vpc_id)
    old_range = next((str(cidr) for cidr in before if cidr != side.cidr), None)
    identity = side.identity
    is_own = identity.account_id == identity.login.uid
    account = identity.login.account if is_own else None
    return End(
        side.name, side.vpc_id, str(side.cidr), identity.account_id, account, side.region, old_range
    )


def _with_exposure(changes: list[Change], link: Link, old: Link | None) -> tuple[Change, ...]:
    """Notes on its first new resource that a link between two accounts is made or widened."""
    if len({side.identity.account_id for side in link.sides}) == 1:
        return tuple(changes)
    made = (c for c in changes if c.op == "create" and not c.was_lost and c.type != names.DNS)
    narrowed = {*_within(link, old)} if old else set()
    new = [change for change in made if change.key not in narrowed]
    if not new:
        return tuple(changes)
    one, other = (f"{side.name} in account {side.identity.account_id}" for side in link.sides)
    text = f"joins {one} and {other}"
    if new[0].type not in Link.IMPLIED:
        nouns = [change.noun for change in new]
        more = " and ".join(count(nouns.count(noun), noun) for noun in dict.fromkeys(nouns))
        text = f"adds {more} between {one} and {other}"
    opening = replace(new[0], exposures=(Exposure("account", text, is_about_item=True),))
    return tuple(opening if change is new[0] else change for change in changes)


def _within(link: Link, old: Link) -> Iterator[ResourceKey]:
    """Yields the routes and rules that admit no more than one of the old ones."""
    routed = grouped((table, destination) for _, _, table, destination in old.routes())
    for key, _, table, destination in link.routes():
        if any(contains(before, destination) for before in routed.get(table, ())):
            yield key
    for key, _, rule in link.rules():
        if any(before.covers(rule) for _, _, before in old.needed_rules()):
            yield key


class _Namer:
    def __init__(self, context: Context, state: StackState, declared: Iterable[Link]) -> None:
        self._context, self._state = context, state
        self._scopes = [scope for link in declared for scope in link.scopes()]
        self._tables, self._groups = cache(self._tables_in), cache(self._groups_in)

    def subjects(self, link: Link, changes: Sequence[Change]) -> dict[ResourceKey, str]:
        held = {c.key for c in changes if c.op != "create" and c.key in self._state.cloud}
        return dict(self._subjects(link, held, {change.key for change in changes} - held))

    def _subjects(
        self, link: Link, held: set[ResourceKey], new: set[ResourceKey]
    ) -> Iterator[tuple[ResourceKey, str]]:
        for key in held:
            resource = self._state.cloud[key]
            side, inputs = link.side_of(resource), resource.inputs
            if key.type == names.ROUTE:
                yield key, self._route(side, inputs["routeTableId"], destination_in(inputs))
            elif key.type == names.RULE:
                yield key, self._rule(side, rule_in(inputs))
            else:
                yield key, f"at {side.name}" if key.type == names.DNS else resource.id
        for key, side, table, destination in link.routes():
            if key in new:
                yield key, self._route(side, table, destination)
        yield from ((key, self._rule(s, rule)) for key, s, rule in link.rules() if key in new)
        for key, side, is_on in link.dns_options():
            if key in new:
                yield key, f"at {side.name}, {'on' if is_on else 'off'}"
        for key, side in zip((link.request, link.acceptance), link.sides_in_aws, strict=True):
            if key in new:
                yield key, f"at {side.name}"

    def _route(self, side: Side, table_id: str, destination: object) -> str:
        place = self._place(side)
        table = self._tables(place).get(table_id) if place else None
        if table is None:
            return f"to {destination} in table {table_id} of {side.name}"
        routes = table.routes.values()
        is_public = any(r.target.startswith(INTERNET) and not r.is_blackhole for r in routes)
        kind = f"{'PUBLIC' if is_public else 'private'}{' main' * table.is_main} table"
        title = _titled(table.tags.get("Name"), table_id)
        return f"to {destination} in {kind} {title} of {side.name}"

    def _rule(self, side: Side, rule: IngressRule) -> str:
        place = self._place(side)
        group = _titled(self._groups(place).get(rule.group) if place else None, rule.group)
        ports = f" {Ports.between(*rule.ports)}" if rule.ports else ""
        return f"for {rule.protocol}{ports} from {rule.source} in group {group} of {side.name}"

    def _place(self, side: Side) -> Place | None:
        """Returns where to look, or None for a side that can no longer be reached."""
        scope = attempt(lambda: reachable_scope(self._context, side.scope, self._scopes))
        return None if isinstance(scope, Failure) else Place(scope.identity, side.region)

    def _tables_in(self, place: Place) -> Mapping[str, RouteTable]:
        listed = attempt(lambda: self._context.ec2.route_tables(place))
        found = () if isinstance(listed, Failure) else listed.values()
        return {table.id: table for tables in found for table in tables}

    def _groups_in(self, place: Place) -> Mapping[str, str]:
        listed = attempt(lambda: self._context.ec2.groups(place))
        found = () if isinstance(listed, Failure) else listed.values()
        return {group.id: group.name for groups in found for group in groups}


def _titled(name: str | None, found_id: str) -> str:
    return f"{name} ({found_id})" if name else found_id
