"""Finds the inventory's VPCs in the cloud and takes their snapshots. It only reads, in bulk."""

from dataclasses import dataclass
from ipaddress import IPv4Network

from moorings.clients.ec2 import Place, Vpc
from moorings.context import Context
from moorings.integrations.vpc_peerings.connections import ClusterEnd, Connection, Grant, MeshEnd
from moorings.integrations.vpc_peerings.observe import api_group_id, observe
from moorings.inventory.identity import Identity, Login
from moorings.problems import Failure, Origin
from moorings.reachability.directory import Directory, Listed
from moorings.reachability.network import Api, Network, segments_of
from moorings.support.concurrency import attempt_each, unwrap


@dataclass(frozen=True)
class Located:
    listed: Listed
    vpc: Vpc | None = None
    place: Place | None = None
    """Like `vpc`, None for a cluster to which nothing gives access."""

    @property
    def ranges(self) -> tuple[IPv4Network, ...]:
        return self.vpc.all_cidrs if self.vpc else (self.listed.cidr,)


def locate(context: Context, directory: Directory, listed: Listed) -> Located:
    if listed.kind == "cluster":
        return _cluster(context, directory, listed)
    owner = directory.owner_of(listed)
    place = Identity(login=Login.of(owner)), listed.region
    for vpc in context.ec2.vpcs(place):
        if vpc.id == listed.vpc_id:
            return Located(listed, vpc, place)
    raise Failure.of(
        "vpc_not_found",
        f"{listed.name}: account {owner.name} has no {listed.vpc_id} in {listed.region}",
        "Check the VPC file's `vpc_id`, `region` and `account`.",
        Origin(f"data{listed.file}"),
    )


def mesh_members(context: Context, directory: Directory) -> list[Located]:
    ec2, meshes = context.ec2, directory.meshes
    regions = attempt_each(ec2.regions, (mesh.access for mesh in meshes))
    places = [(access, region) for access, found in regions.items() for region in unwrap(found)]
    return [
        Located(_as_listed(directory, vpc, place), vpc, place)
        for place, vpcs in attempt_each(ec2.vpcs, places).items()
        for vpc in unwrap(vpcs)
        if any(mesh.access == place[0] and is_in_mesh(vpc, mesh) for mesh in meshes)
    ]


def is_in_mesh(vpc: Vpc, mesh: MeshEnd) -> bool:
    return vpc.owner == mesh.access.account_id and set(mesh.wanted_tags) <= vpc.tags.items()


def snapshot(context: Context, located: Located, *, with_api: bool = False) -> Network:
    listed, vpc, place, ec2 = located.listed, located.vpc, located.place, context.ec2
    dns_server = IPv4Network((vpc.cidr if vpc else listed.cidr).network_address + 2)
    if not (vpc and place):
        return Network(listed.name, None, listed.region, located.ranges, dns_server=dns_server)
    # Listings are remembered, so this only makes the calls overlap.
    attempt_each(
        lambda listing: listing(place),
        (ec2.subnets, ec2.route_tables, ec2.network_acls, ec2.peerings),
    )
    segments = segments_of(
        vpc.id,
        vpc.all_cidrs,
        ec2.subnets(place).get(vpc.id, []),
        ec2.route_tables(place).get(vpc.id, []),
        ec2.network_acls(place).get(vpc.id, []),
    )
    peerings = {peering.id: peering for peering in ec2.peerings(place).get(vpc.id, [])}
    api = _api(context, place, vpc.id) if with_api else None
    return Network(
        listed.name, vpc.id, listed.region, vpc.all_cidrs, segments, peerings, api, dns_server
    )


def _api(context: Context, place: Place, vpc_id: str) -> Api | None:
    endpoints = context.ec2.api_endpoints(place).get(vpc_id, [])
    if api_group_id(vpc_id, endpoints) is None:
        return None
    [endpoint] = endpoints
    groups = {group.id: group for group in context.ec2.groups(place).get(vpc_id, [])}
    if missing := sorted({*endpoint.groups.values()} - groups.keys()):
        message = f"API endpoint {endpoint.id} uses {missing[0]}, which AWS does not list"
        raise Failure.of("api_group_not_found", message, "Run again.")
    guarding = tuple(groups[group] for group in sorted(endpoint.groups.values()))
    return Api(endpoint.subnets, guarding, frozenset(groups))


def _cluster(context: Context, directory: Directory, listed: Listed) -> Located:
    """With the first access that works."""
    failures = []
    for access in directory.accesses(listed.name):
        try:
            return _cluster_as(context, directory, listed, access)
        except Failure as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    return Located(listed)


def _cluster_as(
    context: Context, directory: Directory, listed: Listed, access: Identity | Grant
) -> Located:
    end = ClusterEnd(listed.name, listed.cidr, listed.region, access, False, False, ())
    origin = directory.clusters[listed.name].at("network")
    # As a preview finds it, which looks at the ends of connections.
    for sighting in unwrap(observe(context, [Connection("", "", end, end, origin)])[end]):
        return Located(listed, sighting.vpc, (sighting.identity, sighting.region))
    raise Failure.of(
        "vpc_not_found",
        f"cluster {listed.name} has no VPC with {listed.cidr} in {listed.region}",
        "If it is built already, check `network.vpc`, `spec.region` and the role.",
        origin,
    )


def _as_listed(directory: Directory, vpc: Vpc, place: Place) -> Listed:
    file = directory.account_file(place[0].login.account)
    return Listed("mesh", vpc.tags.get("Name") or vpc.id, file, vpc.cidr, place[1], vpc.id)
