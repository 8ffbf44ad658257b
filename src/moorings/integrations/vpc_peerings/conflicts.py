"""Connections that cannot all exist. Checked as declared, and again as discovered."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network

from moorings.integrations.vpc_peerings.connections import (
    ClusterEnd,
    Connection,
    Fault,
    MeshEnd,
    VpcEnd,
)
from moorings.integrations.vpc_peerings.link import Link
from moorings.problems import Problem


@dataclass(frozen=True)
class _Claim:
    """Something that only one connection may have."""

    code: str
    subject: Hashable
    what: str
    remedy: str


def declared_conflicts(connections: Iterable[Connection]) -> Iterator[Fault]:
    claims = []
    for connection in connections:
        requester, accepter = connection.requester, connection.accepter
        if isinstance(accepter, MeshEnd):
            mesh = connection.account, accepter.wanted_tags
            claims += [(connection, _name(connection.name, mesh))]
            claims += [(connection, _pair((requester.name, mesh), "these VPCs"))]
            continue
        if requester.cidr.overlaps(accepter.cidr):
            yield connection.fault(overlap(connection.name, requester.cidr, accepter.cidr))
        pair = frozenset((_place(requester), _place(accepter)))
        found = [_name(connection.name), _pair(pair, f"{requester.name} and {accepter.name}")]
        for end, other in ((requester, accepter), (accepter, requester)):
            if end.manages_routes:
                found.append(_route(_place(end), end.name, other.cidr))
        claims += [(connection, claim) for claim in found]
    yield from _contested(claims)


def discovered_conflicts(links: Iterable[tuple[Connection, Link]]) -> Iterator[Fault]:
    claims = []
    for connection, link in links:
        found = [
            _name(link.name),
            _pair(link.key, f"{link.requester.name} and {link.accepter.name}"),
        ]
        for side, other in link.both_ways():
            if side.route_tables:
                found.append(_route(side.vpc_id, side.name, other.cidr))
            if side.api_group:
                what = f"the rule for {other.cidr} in {side.api_group}"
                found.append(
                    _Claim("duplicate_rule", (side.api_group, other.cidr), what, "Remove one.")
                )
        claims += [(connection, claim) for claim in found]
    yield from _contested(claims)


def overlap(connection: str, one: IPv4Network, other: IPv4Network) -> Problem:
    message = f"connection {connection}: {one} and {other} overlap"
    remedy = "AWS peers no VPCs with overlapping ranges, even unused ones. Check both VPCs' ranges."
    return Problem("cidr_overlap", message, remedy)


def _place(end: ClusterEnd | VpcEnd) -> str:
    return end.vpc_id if isinstance(end, VpcEnd) else f"cluster {end.name}"


def _name(name: str, among: Hashable = None) -> _Claim:
    return _Claim("duplicate_names", (name, among), f"the name {name}", "Rename one of them.")


def _pair(pair: Hashable, what: str) -> _Claim:
    remedy = "AWS allows one link per pair of VPCs, in either direction. Remove one of them."
    return _Claim("duplicate_link", pair, f"a link between {what}", remedy)


def _route(place: str, name: str, destination: IPv4Network) -> _Claim:
    remedy = "A table holds one route per destination. Remove one, or turn off its routes."
    return _Claim(
        "duplicate_route", (place, destination), f"the route from {name} to {destination}", remedy
    )


def _contested(claims: Iterable[tuple[Connection, _Claim]]) -> Iterator[Fault]:
    rivals: dict[Hashable, list[tuple[Connection, _Claim]]] = defaultdict(list)
    for connection, claim in claims:
        rivals[claim.code, claim.subject].append((connection, claim))
    twins = set()
    for contest in (contest for contest in rivals.values() if len(contest) > 1):
        # Two connections for one pair also share their routes, which is not worth saying.
        who = tuple(connection for connection, _ in contest)
        if contest[0][1].code in ("duplicate_route", "duplicate_rule") and who in twins:
            continue
        if contest[0][1].code == "duplicate_link":
            twins.add(who)
        for position, (connection, claim) in enumerate(contest):
            rival = who[0 if position else 1]
            by = "another of its VPCs" if rival is connection else f"{rival.name} ({rival.origin})"
            message = f"connection {connection.name}: {claim.what} is also claimed by {by}"
            yield connection.fault(Problem(claim.code, message, claim.remedy))
