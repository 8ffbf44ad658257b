"""Decides where a route table sends a range, by AWS's order of priority.

`reach`, `graph`, `drift` and plans all take their verdict from here, so they cannot disagree.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_network

from moorings.network.parts import Route, RouteTable
from moorings.network.ranges import AnyCidr, Cidr, contains, pieces

LOCAL = "local"
LINK, INTERNET, NAT = "pcx-", "igw-", "nat-"
"""How the ids of these targets start."""

# A hub's tables are read again for each of its links.
_parse = lru_cache(maxsize=4096)(ip_network)


@dataclass(frozen=True)
class Rule:
    destination: Cidr
    route: Route
    is_propagated: bool = False


@dataclass(frozen=True)
class Choice:
    rule: Rule | None
    """The winner among the routes whose destination is a range."""
    lists: tuple[tuple[str, Route], ...] = ()
    """Prefix lists that lead elsewhere. Their entries are not read, so each may beat `rule`."""

    @property
    def target(self) -> str:
        return self.rule.route.target if self.rule else ""

    def sends_over(self, link_id: str) -> bool:
        return self.rule is not None and self.rule.route.leads_over(link_id)

    def may_send_over(self, link_id: str) -> bool:
        """Like `sends_over`, but assumes that a prefix list over the link holds the range."""
        return self.sends_over(link_id) or any(route.leads_over(link_id) for _, route in self.lists)

    @property
    def is_unmodelled(self) -> bool:
        """Whether the target routes by rules of its own, as a transit gateway does."""
        return bool(
            self.rule
            and not self.rule.route.is_blackhole
            and not self.target.startswith((LOCAL, LINK, INTERNET, NAT))
        )


class Router:
    def __init__(self, table: RouteTable) -> None:
        self.id = table.id
        rules = [*_rules(table.routes, False), *_rules(table.propagated, True)]
        self._rules = sorted(rules, key=lambda r: (-r.destination.prefixlen, r.is_propagated))
        # A gateway endpoint's list holds the public addresses of S3 or DynamoDB, never a VPC's.
        self._lists = [
            (name, route)
            for name, route in sorted(table.routes.items())
            if name.startswith("pl-") and not route.target.startswith("vpce-")
        ]

    def split(self, ranges: Iterable[AnyCidr]) -> dict[AnyCidr, Choice]:
        """Splits the ranges wherever the route can change, and returns each piece's choice."""
        cuts = [rule.destination for rule in self._rules]
        return {piece: self.choose(piece) for whole in ranges for piece in pieces(whole, cuts)}

    def destinations_over(self, link_id: str, ranges: Iterable[AnyCidr]) -> set[str]:
        """Returns the link's routes that carry part of `ranges`. Prefix lists are assumed to."""
        sent = [piece for piece, choice in self.split(ranges).items() if choice.sends_over(link_id)]
        return {name for name, route in self._lists if route.leads_over(link_id)} | {
            str(rule.destination)
            for rule in self._rules
            if rule.route.leads_over(link_id) and any(contains(rule.destination, p) for p in sent)
        }

    def choose(self, piece: Cidr) -> Choice:
        """Returns the choice for a range that no route divides."""
        matching = [rule for rule in self._rules if contains(rule.destination, piece)]
        if any(rule.route.target == LOCAL for rule in matching):
            # In the VPC's own range, only a static route can be more specific than the local one.
            return Choice(next(rule for rule in matching if not rule.is_propagated))
        best = matching[0] if matching else None
        if best and best.destination.prefixlen == piece.max_prefixlen and not best.is_propagated:
            return Choice(best)
        rivals = (listed for listed in self._lists if not best or listed[1] != best.route)
        return Choice(best, tuple(rivals))


def route_cuts(tables: Iterable[RouteTable]) -> set[Cidr]:
    """Returns the ranges at whose edges the choice of one of the tables can change."""
    every = (routes for table in tables for routes in (table.routes, table.propagated))
    return {rule.destination for routes in every for rule in _rules(routes, False)}


def _rules(routes: Mapping[str, Route], is_propagated: bool) -> Iterator[Rule]:
    for destination, route in routes.items():
        if "/" in destination:
            yield Rule(_parse(destination, strict=False), route, is_propagated)
