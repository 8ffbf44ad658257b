"""The links that a connection asks for: a pure function of the inventory and the snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from moorings.integrations.vpc_peerings.conflicts import overlap
from moorings.integrations.vpc_peerings.connections import (
    ClusterEnd,
    Connection,
    End,
    MeshEnd,
    VpcEnd,
)
from moorings.integrations.vpc_peerings.link import Link, Side
from moorings.integrations.vpc_peerings.names import mesh_link_name
from moorings.integrations.vpc_peerings.observe import Sighting, Snapshot
from moorings.problems import Failure, Problem

_OWNER_TAG = {"managed_by_integration": "terraform_vpc_peerings"}


@dataclass(frozen=True)
class Wanted:
    connection: Connection
    link: Link
    sightings: dict[str, Sighting]
    """Both sides, by VPC id."""


@dataclass
class Resolution:
    wanted: list[Wanted] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    failed_ends: list[tuple[End, Failure]] = field(default_factory=list)
    missing_clusters: list[ClusterEnd] = field(default_factory=list)
    """Not made yet, or gone: only the stack's state can tell which."""


def resolve(connection: Connection, snapshot: Snapshot) -> Resolution:
    result = Resolution()
    seen: list[tuple[Sighting, ...]] = []
    for end in (connection.requester, connection.accepter):
        found = snapshot[end]
        if isinstance(found, Failure):
            result.failed_ends.append((end, found))
        elif found:
            seen.append(found)
        elif isinstance(end, ClusterEnd):
            result.missing_clusters.append(end)
        else:
            result.problems.append(_nothing_found(connection, end))
    if len(seen) < 2:
        return result
    [[requester], accepters] = seen
    for accepter in accepters:
        if isinstance(connection.accepter, MeshEnd) and accepter.vpc.id == requester.vpc.id:
            continue
        link = _link(connection, requester, accepter)
        wanted = Wanted(connection, link, {s.vpc.id: s for s in (requester, accepter)})
        result.wanted.append(wanted)
        result.problems += _check_ranges(link, requester, accepter)
    return result


def _link(connection: Connection, requester: Sighting, accepter: Sighting) -> Link:
    name = connection.name
    if isinstance(connection.accepter, MeshEnd):
        name = mesh_link_name(name, connection.account, accepter.vpc.id)
    return Link(
        name=name,
        connection=connection.name,
        file=connection.origin.file,
        requester=_side(name, connection.requester, requester),
        accepter=_side(name, connection.accepter, accepter),
    )


def _side(link_name: str, end: End, sighting: Sighting) -> Side:
    vpc = sighting.vpc
    return Side(
        kind="cluster" if isinstance(end, ClusterEnd) else "vpc",
        name=(vpc.tags.get("Name") or vpc.id) if isinstance(end, MeshEnd) else end.name,
        identity=sighting.identity,
        region=sighting.region,
        vpc_id=vpc.id,
        cidr=vpc.cidr if isinstance(end, MeshEnd) else end.cidr,
        route_tables=tuple(sorted(sighting.tables)) if end.manages_routes else (),
        api_group=sighting.api_group.id if sighting.api_group else None,
        tags=dict(end.tags) | {"Name": link_name} | _OWNER_TAG,
    )


def _nothing_found(connection: Connection, end: VpcEnd | MeshEnd) -> Problem:
    if isinstance(end, MeshEnd):
        tags = ", ".join(f"{key}={value}" for key, value in end.wanted_tags)
        message = f"connection {connection.name}: account {connection.account} has no VPC"
        remedy = "Check `tags`, which must equal the VPCs' tags exactly."
        return Problem(
            "empty_mesh", f"{message} with {tags}" if tags else message, remedy, severity="warning"
        )
    return Problem(
        "vpc_not_found",
        f"connection {connection.name}: account {connection.account} has no "
        f"{end.vpc_id} in {end.region}",
        "Check the VPC file's `vpc_id`, `region` and `account`. "
        "If the VPC is gone, remove the connection.",
    )


def _check_ranges(link: Link, requester: Sighting, accepter: Sighting) -> Iterator[Problem]:
    for mine in requester.vpc.all_cidrs:
        for theirs in accepter.vpc.all_cidrs:
            if mine.overlaps(theirs):
                yield overlap(link.name, mine, theirs)
    for side, vpc in ((link.requester, requester.vpc), (link.accepter, accepter.vpc)):
        if not any(side.cidr.overlaps(cidr) for cidr in vpc.all_cidrs):
            yield Problem(
                "cidr_mismatch",
                f"connection {link.name}: {side.name} is declared as {side.cidr}, "
                f"but {vpc.id} has {', '.join(map(str, vpc.all_cidrs))}",
                "Correct `cidr_block` in the VPC's file.",
            )
        elif others := [str(cidr) for cidr in vpc.all_cidrs if not cidr.subnet_of(side.cidr)]:
            yield Problem(
                "range_not_routed",
                f"connection {link.name}: {side.name} also has {', '.join(others)}",
                f"Only {side.cidr} is routed and let in.",
                severity="warning",
            )
