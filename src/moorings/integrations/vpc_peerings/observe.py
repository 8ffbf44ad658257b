"""Finds each end's VPCs in the cloud. It only reads, and in bulk: ends share their listings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from moorings.clients.ec2 import Endpoint, Peering, Place, RouteTable, SecurityGroup, Vpc
from moorings.context import Context
from moorings.contract.identities import means_gone
from moorings.contract.keys import Scope
from moorings.integrations.vpc_peerings.connections import (
    ClusterEnd,
    Connection,
    End,
    Grant,
    MeshEnd,
    VpcEnd,
)
from moorings.integrations.vpc_peerings.link import Link, Side
from moorings.inventory.identity import Identity
from moorings.problems import Failure
from moorings.support.concurrency import attempt_each, unwrap

# The first holds the existing rules on clusters that have both.
_API_GROUP_SUFFIXES = ("-default-sg", "-vpce-private-router")


@dataclass(frozen=True)
class Sighting:
    """One VPC as one identity sees it."""

    identity: Identity
    region: str
    vpc: Vpc
    tables: Mapping[str, RouteTable]
    peerings: tuple[Peering, ...]
    api_group: SecurityGroup | None = None


Snapshot = Mapping[End, tuple[Sighting, ...] | Failure]
"""No sighting means that the lookup worked and found no VPC."""


def observe(context: Context, connections: Iterable[Connection]) -> Snapshot:
    def look(end: End) -> tuple[Sighting, ...]:
        if isinstance(end, ClusterEnd):
            return _cluster(context, end)
        return _named_vpc(context, end) if isinstance(end, VpcEnd) else _mesh(context, end)

    return attempt_each(look, (end for c in connections for end in (c.requester, c.accepter)))


def current_scopes(
    context: Context, links: Iterable[Link], connections: Iterable[Connection]
) -> list[Scope]:
    """The recorded clusters' VPCs, with the identities that the inventory now gives them."""
    ends = {
        end for c in connections for end in (c.requester, c.accepter) if isinstance(end, ClusterEnd)
    }
    scopes = []
    for side in {side.vpc_id: side for link in links for side in link.sides}.values():
        for end in (end for end in ends if end.name == side.cluster):
            try:
                identity = _identity(context, end)
            except Failure as failure:
                if not means_gone(failure):
                    raise
            else:
                if identity.account_id == side.identity.account_id:
                    scopes.append(replace(side.scope, identity=identity))
    return scopes


def _identity(context: Context, end: ClusterEnd) -> Identity:
    access = end.access
    if not isinstance(access, Grant):
        return access
    try:
        role = context.ocm.network_role(access.organization, end.name, access.user_arn)
    except Failure as failure:
        raise failure.while_(f"finding the role of account {access.login.account}") from failure
    return Identity(login=access.login, role=role)


def _cluster(context: Context, end: ClusterEnd) -> tuple[Sighting, ...]:
    identity = _identity(context, end)
    place = identity, end.region
    matches = [vpc for vpc in context.ec2.vpcs(place) if vpc.cidr == end.cidr]
    if len(matches) > 1:
        raise Failure.of(
            "ambiguous_vpc",
            f"cluster {end.name}: {', '.join(vpc.id for vpc in matches)} all have the range "
            f"{end.cidr} in account {identity.account_id}, {end.region}",
            "Only its range identifies a cluster's VPC. Delete the VPC that is not in use.",
        )
    return tuple(_sight(context, place, vpc, with_api=end.has_private_api) for vpc in matches)


def _named_vpc(context: Context, end: VpcEnd) -> tuple[Sighting, ...]:
    place = end.access, end.region
    return tuple(
        _sight(context, place, vpc) for vpc in context.ec2.vpcs(place) if vpc.id == end.vpc_id
    )


def _mesh(context: Context, end: MeshEnd) -> tuple[Sighting, ...]:
    def in_region(region: str) -> list[Sighting]:
        place = end.access, region
        return [
            _sight(context, place, vpc)
            for vpc in context.ec2.vpcs(place)
            # Only its owner can accept a link to a VPC that is shared into this account.
            if vpc.owner == end.access.account_id and set(end.wanted_tags) <= vpc.tags.items()
        ]

    regions = attempt_each(in_region, context.ec2.regions(end.access))
    return tuple(sighting for found in regions.values() for sighting in unwrap(found))


def sight_again(context: Context, identity: Identity, side: Side) -> Sighting | None:
    """The VPC and the API group that a stack has recorded for a side."""
    place = identity, side.region
    vpc = next((vpc for vpc in context.ec2.vpcs(place) if vpc.id == side.vpc_id), None)
    if vpc is None:
        return None
    groups = context.ec2.groups(place).get(vpc.id, []) if side.api_group else []
    group = next((group for group in groups if group.id == side.api_group), None)
    return replace(_sight(context, place, vpc), api_group=group)


def _sight(context: Context, place: Place, vpc: Vpc, *, with_api: bool = False) -> Sighting:
    ec2 = context.ec2
    group = None
    if with_api and (group_id := api_group_id(vpc.id, ec2.api_endpoints(place).get(vpc.id, []))):
        group = next((g for g in ec2.groups(place).get(vpc.id, []) if g.id == group_id), None)
        if group is None:
            message = f"the API endpoint of {vpc.id} uses {group_id}, which AWS does not list"
            raise Failure.of("api_group_not_found", message, "Run again.")
    tables = {table.id: table for table in ec2.route_tables(place).get(vpc.id, [])}
    if not tables:
        # Every VPC has a main table, so this is a listing that cannot be trusted.
        message = f"AWS lists no route table for {vpc.id} as {place[0]}"
        raise Failure.of("aws_failed", message, "Check that the VPC still exists, then run again.")
    return Sighting(*place, vpc, tables, tuple(ec2.peerings(place).get(vpc.id, [])), group)


def api_group_id(vpc_id: str, endpoints: list[Endpoint]) -> str | None:
    """The security group in front of a private hosted API. None if it has no endpoint."""
    if not endpoints:
        return None
    remedy = "Check the VPC's endpoint that is tagged AWSEndpointService=private-router."
    if len(endpoints) > 1:
        message = f"{vpc_id} has several API endpoints: {', '.join(e.id for e in endpoints)}"
        raise Failure.of("ambiguous_api_endpoint", message, remedy)
    [endpoint] = endpoints
    matches = [[name for name in endpoint.groups if name.endswith(s)] for s in _API_GROUP_SUFFIXES]
    for names in matches:
        if len(names) > 1:
            message = f"API endpoint {endpoint.id} has several fitting groups: {', '.join(names)}"
            raise Failure.of("ambiguous_api_group", message, remedy)
    for names in matches:
        if names:
            return endpoint.groups[names[0]]
    message = (
        f"API endpoint {endpoint.id} has no group ending in {' or '.join(_API_GROUP_SUFFIXES)}"
    )
    raise Failure.of("api_group_not_found", message, remedy)
