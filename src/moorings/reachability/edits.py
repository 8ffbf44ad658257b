"""A VPC's routes, links and rules, and what they are once a plan's changes are made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network
from typing import Self

from moorings.clients.ec2 import Peering, Route, RouteTable, SecurityGroup
from moorings.contract.identities import recorded_item
from moorings.contract.keys import ResourceKey
from moorings.contract.plan import Change
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.link import Link, Side
from moorings.integrations.vpc_peerings.ownership import api_rule
from moorings.reachability.routing import LINK


@dataclass(frozen=True)
class Site:
    """One side of a link in the cloud."""

    side: Side
    ranges: tuple[IPv4Network, ...]
    tables: tuple[RouteTable, ...]
    active_links: frozenset[str]
    api_groups: tuple[SecurityGroup, ...] = ()
    peerings: tuple[Peering, ...] = ()
    """The active ones, before any change."""


@dataclass
class Edits:
    routes: dict[str, dict[str, Route | None]] = field(default_factory=lambda: defaultdict(dict))
    """By table and destination. None removes the route."""
    rules: dict[str, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    """By group and source, whether the API's rule is there."""
    cut_links: set[str] = field(default_factory=set)
    accepted_links: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By VPC id."""
    destinations: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Of the routes that change, by VPC id."""

    @classmethod
    def of(cls, changes: Iterable[Change], stored: StackState, declared: Sequence[Link]) -> Self:
        ops = {
            ResourceKey(change.type, change.name): change.op
            for change in changes
            if change.op != "import" and not change.is_only_forgotten
        }
        edits = cls()
        for key, op in ops.items():
            if op in ("delete", "replace") and key in stored.cloud:
                edits._remove(stored.cloud[key], stored)
        made = {key for key, op in ops.items() if op != "delete"}
        for link in declared:
            is_new = ops.get(link.request) in ("create", "replace")
            link_id = None if is_new else stored.ids.get(link.request)
            edits._make(link, link_id or f"{LINK}of-{link.key}", made)
        return edits

    def _remove(self, resource: Resource, stored: StackState) -> None:
        inputs = resource.inputs
        if resource.type == names.REQUEST:
            self.cut_links.add(resource.id)
        elif resource.type == names.RULE:
            self.rules[inputs["securityGroupId"]][inputs["cidrBlocks"][0]] = False
        elif resource.type == names.ROUTE:
            self.routes[inputs["routeTableId"]][inputs["destinationCidrBlock"]] = None
            if scope := recorded_item(stored, resource).scope_of(resource):
                self.destinations[scope.id].add(inputs["destinationCidrBlock"])

    def _make(self, link: Link, link_id: str, made: set[ResourceKey]) -> None:
        for side in link.sides if link.acceptance in made else ():
            self.accepted_links[side.vpc_id].add(link_id)
        for key, side, table, destination in link.routes():
            if key in made:
                self.routes[table][str(destination)] = Route(link_id, is_blackhole=False)
                self.destinations[side.vpc_id].add(str(destination))
        for key, _, group, source in link.rules():
            if key in made:
                self.rules[group][str(source)] = True

    def applied_to(self, site: Site) -> Site:
        accepted = self.accepted_links.get(site.side.vpc_id, set())
        return replace(
            site,
            tables=tuple(map(self._table, site.tables)),
            active_links=(site.active_links - self.cut_links) | accepted,
            api_groups=tuple(map(self._group, site.api_groups)),
        )

    def _table(self, table: RouteTable) -> RouteTable:
        routes = {**table.routes, **self.routes.get(table.id, {})}
        return replace(table, routes={to: route for to, route in routes.items() if route})

    def _group(self, group: SecurityGroup) -> SecurityGroup:
        ingress = dict(group.ingress)
        for source, is_there in self.rules.get(group.id, {}).items():
            if is_there:
                ingress[api_rule(source)] = ""
            else:
                ingress.pop(api_rule(source), None)
        return replace(group, ingress=ingress)
