"""Tells a link's states from the evidence, and says why. A pure function."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from moorings.clients import ec2
from moorings.contract.integration import Drift
from moorings.contract.names import stack_name
from moorings.integrations.vpc_peerings import NAME
from moorings.integrations.vpc_peerings.drift import differences
from moorings.integrations.vpc_peerings.link import Link
from moorings.inventory.inventory import FALLBACK_TAGS
from moorings.problems import Origin, in_reading_order
from moorings.topology.evidence import Evidence, Held, Terminal
from moorings.topology.model import Peering, Routes, State, TableRoutes, carries

Finding = tuple[State, str]


def judge(evidence: Evidence) -> Peering:
    (requester, accepter), live, held = evidence.terminals, evidence.live, evidence.held
    connection = evidence.connection
    there, back = _routes(requester, accepter, live), _routes(accepter, requester, live)
    drift = tuple(_drift(evidence, held)) if held else ()
    findings = [*_traffic(evidence, there, back)]
    if evidence.doubts:
        findings.append((State.UNKNOWN, "Not all could be looked up, so its state is not known."))
    else:
        findings += [*_ownership(evidence), *_unfinished(evidence)]
    if drift:
        findings.append((State.DRIFTED, "The cloud is not as the last apply left it."))
    findings.sort(key=lambda finding: list(State).index(finding[0]))
    notes = [note for _, note in findings]
    if evidence.disabled:
        notes.append(f"`apply` leaves it alone: {evidence.disabled}.")
    account = held.account if held else connection and connection.account
    return Peering(
        evidence.key,
        evidence.name,
        tuple(dict.fromkeys(state for state, _ in findings)) or (State.HEALTHY,),
        requester.network.key,
        accepter.network.key,
        there,
        back,
        peering_id=held.peering_id if held else live.id if live else None,
        status=live.status if live else None,
        stack=stack_name(NAME, account) if account else None,
        origin=connection.origin if connection else Origin(held.link.file) if held else None,
        notes=tuple(notes),
        drift=drift,
        problems=in_reading_order((*evidence.doubts, *evidence.problems)),
    )


def _routes(near: Terminal, far: Terminal, live: ec2.Peering | None) -> Routes:
    if near.sighting is None:
        return None

    def destinations(table: ec2.RouteTable) -> Iterator[str]:
        for destination, route in table.routes.items():
            is_over_link = live and route.target == live.id and not route.is_blackhole
            if is_over_link and _leads_to(destination, far):
                yield destination

    tables = sorted(near.sighting.tables.items())
    return tuple(TableRoutes(name, tuple(sorted(destinations(table)))) for name, table in tables)


def _leads_to(destination: str, far: Terminal) -> bool:
    """A link delivers only to the far VPC's own ranges. A prefix list is taken on trust."""
    try:
        network = IPv4Network(destination)
    except ValueError:
        return destination.startswith("pl-")
    return not far.sighting or any(map(network.overlaps, far.sighting.vpc.all_cidrs))


def _traffic(evidence: Evidence, there: Routes, back: Routes) -> Iterator[Finding]:
    live = evidence.live
    if live is None or live.status != "active" or there is None or back is None:
        return
    one, other = (terminal.network.name for terminal in evidence.terminals)
    if carries(there) != carries(back):
        sender, silent = (one, other) if carries(there) else (other, one)
        yield State.ONE_WAY, f"{sender} routes to {silent}, and {silent} has no route back."
    elif not carries(there):
        yield State.UNROUTED, "The link is active, and neither side has a route over it."


def _ownership(evidence: Evidence) -> Iterator[Finding]:
    connection, held = evidence.connection, evidence.held
    if held and connection is None:
        yield State.UNDECLARED, "Its stack holds it, and the inventory no longer declares it."
    elif held and connection and connection.account != held.account:
        home = stack_name(NAME, connection.account)
        yield State.PENDING, f"It now belongs to {home}: run `moorings move {connection.name}`."
    elif evidence.stray:
        yield State.UNMANAGED, "It is live, and no stack holds it."
    elif evidence.live and not held:
        yield (
            State.UNMANAGED,
            "It is declared and live, and no stack holds it: see `moorings adopt`.",
        )


def _unfinished(evidence: Evidence) -> Iterator[Finding]:
    live, held, wanted = evidence.live, evidence.held, evidence.wanted
    if live and _is_under_way(live):
        yield State.PENDING, f"It is not active yet: AWS says {live.status}."
    elif held and wanted and _asks_for_more(wanted, held.link):
        yield State.PENDING, "Its entry has changed since the last apply."
    elif not (held or live):
        absent = [t.network for t in evidence.terminals if t.network.presence == "absent"]
        for network in absent:
            lack = "has no VPC yet" if network.kind == "cluster" else "was not found"
            yield State.PENDING, f"{network.name} {lack}."
        if not absent:
            yield State.PENDING, "It is declared, and has not been made yet."


def _is_under_way(live: ec2.Peering) -> bool:
    return live.is_live and live.status != "active"


def _asks_for_more(wanted: Link, recorded: Link) -> bool:
    """New and deleted tables are left out: those are changes of the cloud, so drift."""

    def essence(link: Link) -> set[object]:
        return {
            (s.vpc_id, s.cidr, bool(s.route_tables), s.api_group, frozenset(declared))
            for s in link.sides
            for declared in [s.tags.items() - FALLBACK_TAGS.items()]
        }

    return essence(wanted) != essence(recorded)


def _drift(evidence: Evidence, held: Held) -> Iterator[Drift]:
    """What `moorings drift` says of this link."""
    link, sightings, live = held.link, evidence.sightings, evidence.live
    for side, terminal in zip(link.sides, evidence.terminals, strict=True):
        if terminal.network.presence == "absent":
            yield Drift("missing", "VPC", f"{side.vpc_id} of {side.name}", link.name)
        elif terminal.sighting and side.route_tables:
            for table in sorted(terminal.sighting.tables.keys() - side.route_tables):
                yield Drift("unmanaged", "route table", f"{table} of {side.name}", link.name)
    # An apply that stopped before the acceptance has left work to do, not drift.
    if len(sightings) == 2 and not (live and _is_under_way(live)):
        yield from differences(link, sightings, held.state)
