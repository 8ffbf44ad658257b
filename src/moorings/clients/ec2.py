"""Lists the network resources of a region. Each kind is listed once per identity and region."""

import threading
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, TypeVar

from botocore import xform_name

from moorings.clients.aws import Aws
from moorings.inventory.identity import Identity
from moorings.network.parts import (
    AclRule,
    Endpoint,
    GroupHome,
    NetworkAcl,
    Peering,
    Route,
    RouteTable,
    SecurityGroup,
    Subnet,
    Vpc,
)
from moorings.network.ranges import Cidr
from moorings.support.concurrency import Once, attempt_each
from moorings.support.grouping import grouped

T = TypeVar("T")
Place = tuple[Identity, str]
"""An identity and a region."""

_ASSOCIATED = ("associating", "associated")
_ENDED_ASSOCIATIONS = ("disassociated", "failed")
_ENDED_ENDPOINTS = ("deleting", "deleted", "rejected", "failed", "expired")
_ENDED_SHARES = ("disassociated", "association-failed")
_PAGE_SIZES = dict.fromkeys(
    ("DescribeRouteTables", "DescribeManagedPrefixLists", "GetManagedPrefixListEntries"), 100
)
_CLOUDFRONT_WEIGHT = 55
_ROUTE_TARGETS = (
    *("VpcPeeringConnectionId", "TransitGatewayId", "NatGatewayId", "GatewayId", "InstanceId"),
    *("NetworkInterfaceId", "LocalGatewayId", "CarrierGatewayId", "CoreNetworkArn"),
    "EgressOnlyInternetGatewayId",
)


class Ec2:
    """A listing is made when first used. What belongs to a VPC is keyed by its id."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self.regions: Once[Identity, list[str]] = Once(self._regions)
        self.vpcs = self._shared(self._vpcs)
        self.route_tables = self._shared_by_vpc("RouteTables", _route_table)
        self.peerings = self._shared(self._peerings)
        self.api_endpoints = self._shared(self._api_endpoints)
        self.groups = self._shared_by_vpc("SecurityGroups", _group)
        self.subnets = self._shared(self._subnets)
        self.prefix_list_weights = self._shared(self._prefix_list_weights)
        self.network_acls = self._shared_by_vpc("NetworkAcls", _network_acl)
        self.shared_groups = self._shared(self._shared_groups)
        self.list_layout = self._shared(self._list_layout)
        self._entries: Once[Place, str, tuple[Cidr, ...]] = Once(self._prefix_list_entries)
        self._first_to_assume: dict[str, Identity] = {}
        self._lock = threading.Lock()

    def prefix_list(self, place: Place, list_id: str) -> tuple[Cidr, ...]:
        """Returns the entries of a prefix list. Each list is read once."""
        return self._entries(self._viewpoint(place), list_id)

    def _shared(self, listing: Callable[[Place], T]) -> Callable[[Place], T]:
        once = Once(listing)
        return lambda place: once(self._viewpoint(place))

    def _viewpoint(self, place: Place) -> Place:
        """Returns the place to ask from. A role sees the same whoever assumed it."""
        identity, region = place
        self._aws.keys(identity)
        if identity.role:
            identity = self._first_to_assume.setdefault(identity.role, identity)
        return identity, region

    def _shared_by_vpc(
        self, things: str, parse: Callable[[Any], T]
    ) -> Callable[[Place], dict[str, list[T]]]:
        return self._shared(lambda place: _by_vpc(self._list(place, things), parse))

    def _list_layout(self, place: Place) -> None:
        """Makes the listings of a walk at the same time. A failure is raised where one is used."""
        listings = (self.subnets, self.route_tables, self.network_acls, self.peerings)
        attempt_each(lambda listing: listing(place), listings)

    def _regions(self, identity: Identity) -> list[str]:
        with self._aws.client(identity, "ec2:DescribeRegions", identity.login.region) as client:
            return sorted(region["RegionName"] for region in client.describe_regions()["Regions"])

    def _vpcs(self, place: Place) -> list[Vpc]:
        ready = (vpc for vpc in self._list(place, "Vpcs") if vpc.get("State") != "pending")
        return sorted(map(_vpc, ready), key=lambda vpc: vpc.id)

    def _subnets(self, place: Place) -> dict[str, list[Subnet]]:
        listed = self._list(place, "Subnets")
        return _by_vpc([s for s in listed if not s.get("State", "").startswith("failed")], _subnet)

    def _prefix_list_weights(self, place: Place) -> dict[str, tuple[int, int]]:
        listed = self._list(place, "ManagedPrefixLists")
        return {item["PrefixListId"]: _weight(item) for item in listed}

    def _prefix_list_entries(self, place: Place, list_id: str) -> tuple[Cidr, ...]:
        entries = self._pages(place, "GetManagedPrefixListEntries", "Entries", PrefixListId=list_id)
        return tuple(ip_network(entry["Cidr"], strict=False) for entry in entries)

    def _shared_groups(self, place: Place) -> dict[str, list[str]]:
        """Returns the ids of the groups that are associated with a VPC besides their own."""
        listed = self._list(place, "SecurityGroupVpcAssociations")
        current = [each for each in listed if each.get("State") not in _ENDED_SHARES]
        return _by_vpc(current, lambda each: str(each["GroupId"]))

    def _peerings(self, place: Place) -> dict[str, list[Peering]]:
        peerings = map(_peering, self._list(place, "VpcPeeringConnections"))
        return grouped((vpc, p) for p in peerings for vpc in (p.requester_vpc, p.accepter_vpc))

    def _api_endpoints(self, place: Place) -> dict[str, list[Endpoint]]:
        router = [{"Name": "tag:AWSEndpointService", "Values": ["private-router"]}]
        endpoints = self._list(place, "VpcEndpoints", Filters=router)
        present = [e for e in endpoints if e["State"].lower() not in _ENDED_ENDPOINTS]
        available = [e for e in present if e["State"].lower() == "available"]
        return _by_vpc(present, _endpoint) | _by_vpc(available, _endpoint)

    def _list(self, place: Place, things: str, **arguments: Any) -> list[Any]:
        return self._pages(place, f"Describe{things}", things.removeprefix("Managed"), **arguments)

    def _pages(self, place: Place, action: str, key: str, **arguments: Any) -> list[Any]:
        identity, region = place
        with self._aws.client(identity, f"ec2:{action}", region) as client:
            # Else each of the first threads searches all of botocore's models for the paginators.
            with self._lock:
                paginator = client.get_paginator(xform_name(action))
            pages = paginator.paginate(
                **arguments, PaginationConfig={"PageSize": _PAGE_SIZES.get(action, 1000)}
            )
            return [item for page in pages for item in page[key]]


def _by_vpc(items: list[Any], parse: Callable[[Any], T]) -> dict[str, list[T]]:
    return grouped((item.get("VpcId"), parse(item)) for item in items)


def _tags(item: Any) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in item.get("Tags", [])}


def _blocks(item: Any, key: str) -> list[str]:
    """Returns the ranges that are associated with a VPC or a subnet."""
    listed = item.get(f"{key}AssociationSet", [])
    # An IPv6 block that is still being associated may have no range yet.
    return [b[key] for b in listed if b.get(key) and b[f"{key}State"]["State"] in _ASSOCIATED]


def _ipv6_cidrs(item: Any) -> tuple[IPv6Network, ...]:
    return tuple(IPv6Network(block, strict=False) for block in _blocks(item, "Ipv6CidrBlock"))


def _vpc(item: Any) -> Vpc:
    cidr = IPv4Network(item["CidrBlock"])
    cidrs = tuple(sorted({cidr, *map(IPv4Network, _blocks(item, "CidrBlock"))}))
    return Vpc(item["VpcId"], item["OwnerId"], cidr, cidrs, _tags(item), _ipv6_cidrs(item))


def _weight(item: Any) -> tuple[int, int]:
    """Returns a prefix list's IP version, and how many routes or rules it counts as."""
    # AWS's own lists tell no size.
    is_cloudfront = item["PrefixListName"].endswith(".cloudfront.origin-facing")
    weight = int(item.get("MaxEntries") or (_CLOUDFRONT_WEIGHT if is_cloudfront else 1))
    return 4 if item["AddressFamily"] == "IPv4" else 6, weight


def _subnet(item: Any) -> Subnet:
    cidr = IPv4Network(item["CidrBlock"]) if item.get("CidrBlock") else None
    return Subnet(item["SubnetId"], cidr, _ipv6_cidrs(item), _tags(item))


def _route_table(item: Any) -> RouteTable:
    routes: dict[str, Route] = {}
    propagated: dict[str, Route] = {}
    for route in item.get("Routes", []):
        destination = next(value for key, value in route.items() if key.startswith("Destination"))
        target = next((route[key] for key in _ROUTE_TARGETS if route.get(key)), "unknown")
        # A propagated route yields to a static one for the same destination.
        kept = propagated if route.get("Origin") == "EnableVgwRoutePropagation" else routes
        kept[destination] = Route(target, route.get("State") == "blackhole")
    associations = [
        association
        for association in item.get("Associations", [])
        if association.get("AssociationState", {}).get("State") not in _ENDED_ASSOCIATIONS
    ]
    return RouteTable(
        item["RouteTableId"],
        routes,
        propagated,
        tuple(a["SubnetId"] for a in associations if a.get("SubnetId")),
        any(association.get("Main") for association in associations),
        any(association.get("GatewayId") for association in associations),
        _tags(item),
    )


def _network_acl(item: Any) -> NetworkAcl:
    def rules(key: str) -> tuple[AclRule, ...]:
        return tuple(
            AclRule(
                entry["RuleNumber"],
                entry["Egress"],
                entry["RuleAction"] == "allow",
                ip_network(entry[key], strict=False),
                entry["Protocol"],
                (ports["From"], ports["To"]) if (ports := entry.get("PortRange")) else None,
                (icmp.get("Type", -1), icmp.get("Code", -1))
                if (icmp := entry.get("IcmpTypeCode"))
                else None,
            )
            for entry in item.get("Entries", [])
            if entry.get(key)
        )

    subnets = tuple(association["SubnetId"] for association in item.get("Associations", []))
    ipv4, ipv6 = rules("CidrBlock"), rules("Ipv6CidrBlock")
    return NetworkAcl(
        item["NetworkAclId"], ipv4, subnets, item.get("IsDefault", False), ipv6, _tags(item)
    )


def _peering(item: Any) -> Peering:
    requester, accepter = item["RequesterVpcInfo"], item["AccepterVpcInfo"]
    sides = {side["VpcId"]: side for side in (requester, accepter)}
    options = {vpc: side.get("PeeringOptions", {}) for vpc, side in sides.items()}
    return Peering(
        item["VpcPeeringConnectionId"],
        item["Status"]["Code"],
        requester["VpcId"],
        accepter["VpcId"],
        _tags(item),
        {vpc: _peered_ranges(side) for vpc, side in sides.items()},
        {vpc: (side.get("OwnerId", ""), side.get("Region", "")) for vpc, side in sides.items()},
        frozenset(vpc for vpc in sides if options[vpc].get("AllowDnsResolutionFromRemoteVpc")),
    )


def _peered_ranges(side: Any) -> tuple[IPv4Network, ...]:
    blocks = {block.get("CidrBlock") for block in (side, *side.get("CidrBlockSet", []))}
    return tuple(sorted(IPv4Network(block) for block in blocks if block))


def _endpoint(item: Any) -> Endpoint:
    groups = {group["GroupName"]: group["GroupId"] for group in item.get("Groups", [])}
    return Endpoint(item["VpcEndpointId"], groups, tuple(item.get("SubnetIds", [])))


def _group(item: Any) -> SecurityGroup:
    ingress, ipv6, references, homes = {}, {}, [], {}
    for rule in item.get("IpPermissions", []):
        traffic = rule["IpProtocol"], rule.get("FromPort"), rule.get("ToPort")
        named = [pair.get("GroupId", "") for pair in rule.get("UserIdGroupPairs", [])]
        named += [listed["PrefixListId"] for listed in rule.get("PrefixListIds", [])]
        references += [(*traffic, source) for source in named]
        for pair in rule.get("UserIdGroupPairs", []):
            homes[pair.get("GroupId", "")] = GroupHome(
                pair.get("VpcId", ""), pair.get("UserId", "")
            )
        for source in rule.get("IpRanges", []):
            ingress[*traffic, source["CidrIp"]] = source.get("Description", "")
        for source in rule.get("Ipv6Ranges", []):
            ipv6[*traffic, source["CidrIpv6"]] = source.get("Description", "")
    name = item.get("GroupName", "")
    return SecurityGroup(
        item["GroupId"], ingress, tuple(references), ipv6, name, _tags(item), homes
    )
