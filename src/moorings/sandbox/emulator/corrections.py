"""Makes moto behave as AWS documents, where its laxness could hide a fault of ours."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError, InvalidVPCPeeringConnectionIdError
from moto.ec2.models import ec2_backends
from moto.ec2.models.route_tables import Route
from moto.ec2.models.subnets import Subnet
from moto.ec2.models.vpc_peering_connections import VPCPeeringConnectionBackend
from moto.ec2.models.vpcs import VPCEndPoint
from moto.ec2.responses.availability_zones_and_regions import AvailabilityZonesAndRegions
from moto.ec2.responses.vpc_peering_connections import VPCPeeringConnections
from moto.ec2.responses.vpcs import VPCs
from moto.utilities.utils import get_partition

from moorings.sandbox.emulator.group_rules import enforce_group_rules
from moorings.sandbox.emulator.peering_rules import enforce_peering_rules, ranges_of, side_info

_LIVE = ("active", "pending-acceptance")
DEFAULT_REGIONS = (
    *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1"),
    *("ap-southeast-2", "ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2"),
    *("eu-west-3", "sa-east-1", "us-east-1", "us-east-2", "us-west-1", "us-west-2"),
    *("us-gov-east-1", "us-gov-west-1", "cn-north-1", "cn-northwest-1"),
)
_LINK_FILTERS: dict[str, Callable[[Any], str]] = {
    "vpc-peering-connection-id": lambda link: link.id,
    "status-code": lambda link: link.status["Code"],
    "requester-vpc-info.vpc-id": lambda link: link.vpc.id,
    "requester-vpc-info.owner-id": lambda link: link.vpc.owner_id,
    "requester-vpc-info.cidr-block": lambda link: link.vpc.cidr_block,
    "accepter-vpc-info.vpc-id": lambda link: link.peer_vpc.id,
    "accepter-vpc-info.owner-id": lambda link: link.peer_vpc.owner_id,
    "accepter-vpc-info.cidr-block": lambda link: link.peer_vpc.cidr_block,
}

_moto_create_link = VPCPeeringConnectionBackend.create_vpc_peering_connection
_moto_list_entries: Any = VPCs.get_managed_prefix_list_entries
_shared_vpcs: list[tuple[str, str, Any]] = []


def correct_moto(opted_in_regions: set[str]) -> None:
    def describe_regions(response: Any) -> ActionResult:
        names = [
            name
            for name in sorted({*DEFAULT_REGIONS, *opted_in_regions})
            if get_partition(name) == get_partition(response.region)
        ]
        return ActionResult({"Regions": [{"RegionName": name} for name in names]})

    for owner, name, replacement in (
        (AvailabilityZonesAndRegions, "describe_regions", describe_regions),
        (VPCs, "describe_vpcs", _describe_vpcs),
        (VPCs, "get_managed_prefix_list_entries", _prefix_list_entries),
        (VPCPeeringConnectionBackend, "create_vpc_peering_connection", _create_link),
        (VPCPeeringConnections, "describe_vpc_peering_connections", _describe_links),
        (VPCEndPoint, "vpc_endpoint_id", property(lambda endpoint: endpoint.id)),
        (Route, "state", property(_route_state)),
        (Subnet, "ipv6_cidr_block_association_set", property(_ipv6_blocks)),
    ):
        setattr(owner, name, replacement)
    enforce_peering_rules()
    enforce_group_rules()


def share_vpc(vpc_id: str, owner: str, region: str, participant: str) -> None:
    _shared_vpcs.append((participant, region, ec2_backends[owner][region].get_vpc(vpc_id)))


def expire_peering_requests() -> None:
    for regions in list(ec2_backends.values()):
        for backend in list(regions.values()):
            for link in backend.vpc_pcxs.values():
                if link.status["Code"] == "pending-acceptance":
                    link._status.code, link._status.message = "expired", "Expired"


def _describe_vpcs(response: Any) -> ActionResult:
    """A world has only the VPCs that it lists."""
    ids = response._get_param("VpcIds", [])
    vpcs = response.ec2_backend.describe_vpcs(ids, response._filters_from_querystring())
    listed = [vpc for vpc in vpcs if ids or str(vpc.is_default).lower() != "true"]
    if not (ids or response._filters_from_querystring()):
        here = response.current_account, response.region
        listed += [vpc for account, region, vpc in _shared_vpcs if (account, region) == here]
    return ActionResult({"Vpcs": listed})


def _prefix_list_entries(response: Any) -> ActionResult:
    """Gives at most 100 entries a page, and an error for a list that does not exist."""
    list_id, size = response._get_param("PrefixListId"), response._get_param("MaxResults") or 100
    if not 1 <= int(size) <= 100:
        raise EC2ClientError("InvalidParameterValue", "MaxResults must be from 1 to 100")
    if not response.ec2_backend.get_managed_prefix_list_entries(prefix_list_id=list_id):
        raise EC2ClientError("InvalidPrefixListID.NotFound", f"{list_id} does not exist")
    entries = _moto_list_entries(response).result["Entries"]
    start = int(response._get_param("NextToken") or 0)
    end = start + int(size)
    more = {"NextToken": str(end)} if end < len(entries) else {}
    return ActionResult({"Entries": entries[start:end], **more})


def _create_link(backend: Any, vpc: Any, peer: Any, tags: dict[str, str] | None = None) -> Any:
    """A repeated request gets the existing link. A reversed or overlapping one fails."""
    live = [link for link in backend.vpc_pcxs.values() if link.status["Code"] in _LIVE]
    for link in live:
        if (link.vpc.id, link.peer_vpc.id) == (vpc.id, peer.id):
            return link
    link = _moto_create_link(backend, vpc, peer, tags)
    if any(mine.overlaps(theirs) for mine in ranges_of(vpc) for theirs in ranges_of(peer)):
        link._status.code, link._status.message = "failed", "Failed due to overlapping CIDR range"
    elif any((other.vpc.id, other.peer_vpc.id) == (peer.id, vpc.id) for other in live):
        link._status.code, link._status.message = "failed", "The VPCs are already peered"
    return link


def _describe_links(response: Any) -> ActionResult:
    """Honours filters, and shows each account and region its own tags."""
    backend = response.ec2_backend
    ids = response._get_param("VpcPeeringConnectionIds", [])
    for link_id in ids:
        if link_id not in backend.vpc_pcxs:
            raise InvalidVPCPeeringConnectionIdError(link_id)
    filters = response._filters_from_querystring()
    listed = []
    for link in backend.describe_vpc_peering_connections(ids):
        tags = backend.tags.get(link.id, {})
        if all(_passes(link, tags, name, values) for name, values in filters.items()):
            listed.append(
                {
                    "VpcPeeringConnectionId": link.id,
                    "Status": link.status,
                    "RequesterVpcInfo": side_info(link, link.vpc, link.requester_vpc_info),
                    "AccepterVpcInfo": side_info(link, link.peer_vpc, link.accepter_vpc_info),
                    "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
                }
            )
    return ActionResult({"VpcPeeringConnections": listed})


def _passes(link: Any, tags: dict[str, str], name: str, values: list[str]) -> bool:
    value = tags.get(name[4:]) if name.startswith("tag:") else _LINK_FILTERS[name](link)
    return value is not None and any(fnmatchcase(value, pattern) for pattern in values)


def _ipv6_blocks(subnet: Any) -> list[dict[str, Any]]:
    """moto nests a block's state twice, so that no client can read it."""
    return list(subnet.ipv6_cidr_block_associations.values())


def _route_state(route: Any) -> str:
    return "blackhole" if route.vpc_pcx and route.vpc_pcx.status["Code"] != "active" else "active"
