"""Compares the traffic that two VPCs can exchange over their link, before and after a change.

It goes by route table, since previews have no right to list subnets and network ACLs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Network
from typing import Literal, NamedTuple

from moorings.clients.ec2 import Peering, RouteTable
from moorings.contract.plan import LinkEnd, ReachChange
from moorings.integrations.vpc_peerings.link import Link, Side
from moorings.integrations.vpc_peerings.names import API_PORT
from moorings.reachability.edits import Site
from moorings.reachability.filters import admitted, admitted_by_name
from moorings.reachability.ranges import covers, in_words, pieces
from moorings.reachability.routing import NAT, Choice, Router

Sites = tuple[Site, Site]
Effect = Literal["gain", "lose"]
_NAMED_TABLES = 3


class _Lane(NamedTuple):
    """From one table of a side to one piece of the other side's ranges."""

    side: int
    table: str
    piece: IPv4Network


class _Traffic:
    """What flows between two sites at one moment."""

    def __init__(self, sites: Sites, far_pieces: Sequence[Sequence[IPv4Network]]) -> None:
        self.sites = sites
        self._links = sites[0].active_links & sites[1].active_links
        self._choices = {
            _Lane(side, router.id, piece): router.choose(piece)
            for side, site in enumerate(sites)
            for router in map(Router, _in_use(site.tables))
            for piece in far_pieces[side]
        }
        self.routed = {lane for lane, choice in self._choices.items() if self._is_linked(choice)}
        # Without a route back, nothing is answered.
        self.lanes = self.routed if len({lane.side for lane in self.routed}) == 2 else set()

    def to_api(self, side: int) -> set[IPv4Network]:
        """The pieces of the other side that reach this side's API."""
        let_in = [cidr for _, cidr in admitted(self.sites[side].api_groups, API_PORT)]
        answered = {lane.piece for lane in self.lanes if lane.side == side}
        return {piece for piece in answered if any(map(piece.subnet_of, let_in))}

    def unknowns(self, lanes: Iterable[_Lane]) -> Iterator[str]:
        ways_out = {
            (lane.side, lane.piece)
            for lane, choice in self._choices.items()
            if lane in self.routed or choice.is_unmodelled or choice.lists
        }
        for lane in lanes:
            choice = self._choices[lane]
            yield from (name for name, _ in choice.lists)
            # A NAT gateway sends traffic on by the table of its own subnet.
            is_passed_on = choice.target.startswith(NAT) and (lane.side, lane.piece) in ways_out
            if choice.is_unmodelled or is_passed_on:
                yield choice.target

    def _is_linked(self, choice: Choice) -> bool:
        return bool(self._links & {choice.target, *(route.target for _, route in choice.lists)})


def end_of(side: Side) -> LinkEnd:
    return LinkEnd(side.name, side.vpc_id)


def effects(connection: str, before: Sites, after: Sites) -> list[ReachChange]:
    far_pieces = [_far_pieces(before[side], after[side], before[1 - side]) for side in (0, 1)]
    then, now = _Traffic(before, far_pieces), _Traffic(after, far_pieces)
    return [*_only_in(then, now, "lose", connection), *_only_in(now, then, "gain", connection)]


def side_effects(link: Peering, before: Site, after: Site) -> Iterator[ReachChange]:
    """On a link that the stack does not hold, whose other side is therefore not looked at."""
    near, peer = before.side, link.other_than(before.side.vpc_id)
    cuts = {cut for site in (before, after) for t in site.tables for cut in Router(t).cuts}
    far_pieces = [piece for whole in link.ranges.get(peer, ()) for piece in pieces(whole, cuts)]
    then, now = (
        {
            _Lane(0, router.id, piece)
            for router in map(Router, _in_use(site.tables))
            for piece in far_pieces
            if router.choose(piece).target == link.id
        }
        for site in (before, after)
    )
    differences: dict[Effect, set[_Lane]] = {"lose": then - now, "gain": now - then}
    for effect, lanes in differences.items():
        if lanes:
            reached = in_words(lane.piece for lane in lanes)
            yield ReachChange(
                effect,
                "tables",
                link.tags.get("Name", link.id),
                (end_of(near), LinkEnd(peer, peer)),
                f"only from {near.name} to {reached}, if {peer} routes back over {link.id}",
                tuple(sorted({lane.table for lane in lanes})),
            )


def loss_at_survivor(link: Link, site: Site) -> Iterator[ReachChange]:
    """A forgotten cluster may have lost only its role. Then its link is active, and in use."""
    [gone] = (side for side in link.sides if side.vpc_id != site.side.vpc_id)
    ends = end_of(link.requester), end_of(link.accepter)
    for peering in (p for p in site.peerings if p.joins(site.side.vpc_id, gone.vpc_id)):
        detail = f"if {gone.name} still routes back over {peering.id}"
        for change in side_effects(peering, site, replace(site, tables=())):
            yield replace(change, extent="pair", connection=link.name, ends=ends, detail=detail)


def _only_in(
    more: _Traffic, less: _Traffic, effect: Effect, connection: str
) -> Iterator[ReachChange]:
    sites, lanes = more.sites, more.lanes - less.lanes
    ends = end_of(sites[0].side), end_of(sites[1].side)
    is_whole = not less.lanes
    if lanes:
        parts = [part for side in (0, 1) for part in _parts(sites, side, lanes, is_whole)]
        notes = [f"only {' and '.join(parts)}"] if parts else []
        notes += [
            f"{'with' if more.to_api(side) else 'without'} the API of {site.side.name}"
            for side, site in enumerate(sites)
            if is_whole and site.api_groups
        ]
        unknowns = {*more.unknowns(lanes), *less.unknowns(lanes)}
        yield ReachChange(
            effect,
            "pair" if is_whole else "tables",
            connection,
            ends,
            ", ".join(notes),
            tuple(sorted({lane.table for lane in lanes})),
            tuple(sorted(unknowns)),
        )
    for side in (0, 1):
        still_routed = {lane.piece for lane in less.lanes if lane.side == side}
        if sources := (more.to_api(side) - less.to_api(side)) & still_routed:
            is_all = covers(sources, sites[1 - side].side.cidr)
            yield ReachChange(
                effect,
                "api",
                connection,
                (ends[1 - side], ends[side]),
                f"only its API, on port {API_PORT}" + f", from {in_words(sources)}" * (not is_all),
                unknowns=tuple(_api_unknowns(sites[side], sites[1 - side])),
            )


def _api_unknowns(site: Site, client: Site) -> Iterator[str]:
    """A rule that names a group of the client's VPC, or a prefix list, may let it in as well."""
    own = {group.id for group in site.api_groups}
    for name in admitted_by_name(site.api_groups, API_PORT):
        if name.startswith("pl-") or (name not in own and site.side.region == client.side.region):
            yield name


def _parts(sites: Sites, side: int, lanes: set[_Lane], is_whole: bool) -> Iterator[str]:
    """In words, which tables and ranges of a side are meant. Nothing if it is simply all."""
    near, far = sites[side].side, sites[1 - side].side
    by_table = defaultdict(list)
    for lane in sorted(lane for lane in lanes if lane.side == side):
        by_table[lane.table].append(lane.piece)
    by_ranges = defaultdict(list)
    for table, reached in by_table.items():
        by_ranges["" if covers(reached, far.cidr) else in_words(reached)].append(table)
    total = len(_in_use(sites[side].tables))
    for ranges, tables in by_ranges.items():
        to = f" to {ranges}" if ranges else ""
        if len(tables) < total:
            named = ", ".join(tables[:_NAMED_TABLES]) + ", …" * (len(tables) > _NAMED_TABLES)
            yield f"from {len(tables)} of {total} route tables of {near.name} ({named}){to}"
        elif ranges or not is_whole:
            yield f"from {near.name}{to}"


def _far_pieces(before: Site, after: Site, far: Site) -> list[IPv4Network]:
    cuts = {far.side.cidr}
    for site in (before, after):
        cuts.update(cut for table in site.tables for cut in Router(table).cuts)
        cuts.update(cidr for _, cidr in admitted(site.api_groups, API_PORT))
    return [piece for whole in far.ranges for piece in pieces(whole, cuts)]


def _in_use(tables: Sequence[RouteTable]) -> Sequence[RouteTable]:
    """A spare table carries nothing. Where no subnet has picked one yet, any may be meant to."""
    if not any(table.subnets for table in tables):
        return tables
    return [table for table in tables if table.subnets or table.is_main]
