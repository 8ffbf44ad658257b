"""Finds connections that claim the same name, pair of VPCs, route or rule.

They are checked as declared, and again once their VPCs have been found.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import NamedTuple

from moorings.problems import Problem
from moorings.vpcs.connections import Connection, Fault
from moorings.vpcs.ends import ClusterEnd, MeshEnd, VpcEnd


class ClaimedSide(NamedTuple):
    place: str
    """A VPC's id, or for a VPC that has not been looked up, its cluster."""
    name: str
    cidr: IPv4Network
    has_routes: bool
    api_group: str | None = None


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
        sides = [_declared_side(end) for end in (requester, accepter)]
        claims += [(connection, claim) for claim in _claims(connection.name, sides)]
    yield from _contested(claims)


def discovered_conflicts(
    links: Iterable[tuple[Connection, str, Sequence[ClaimedSide]]],
) -> Iterator[Fault]:
    """Returns the conflicts among links, each given as its connection, name and sides."""
    return _contested((c, claim) for c, name, sides in links for claim in _claims(name, sides))


def overlap(connection: str, one: IPv4Network, other: IPv4Network) -> Problem:
    message = f"connection {connection}: {one} and {other} overlap"
    remedy = "AWS peers no VPCs with overlapping ranges, even unused ones. Check both VPCs' ranges."
    return Problem("cidr_overlap", message, remedy)


def _declared_side(end: ClusterEnd | VpcEnd) -> ClaimedSide:
    place = end.vpc_id if isinstance(end, VpcEnd) else f"cluster {end.name}"
    return ClaimedSide(place, end.name, end.cidr, end.manages_routes)


def _claims(name: str, sides: Sequence[ClaimedSide]) -> Iterator[_Claim]:
    yield _name(name)
    yield _pair(frozenset(side.place for side in sides), " and ".join(s.name for s in sides))
    for side, other in (sides, sides[::-1]):
        if side.has_routes:
            what = f"the route from {side.name} to {other.cidr}"
            remedy = "A table holds one route per destination. Remove one, or turn off its routes."
            yield _Claim("duplicate_route", (side.place, other.cidr), what, remedy)
        if side.api_group:
            what = f"the rule for {other.cidr} in {side.api_group}"
            yield _Claim("duplicate_rule", (side.api_group, other.cidr), what, "Remove one.")


def _name(name: str, among: Hashable = None) -> _Claim:
    return _Claim("duplicate_names", (name, among), f"the name {name}", "Rename one of them.")


def _pair(pair: Hashable, what: str) -> _Claim:
    remedy = "AWS allows one link per pair of VPCs, in either direction. Remove one of them."
    return _Claim("duplicate_link", pair, f"a link between {what}", remedy)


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
