"""Looks in the cloud for a resource whose create was cut short."""

from zlib import crc32

from moorings.clients.ec2 import Ec2, Route
from moorings.contract.keys import Scope
from moorings.contract.resource import Resource
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.ownership import api_rule


def locate(ec2: Ec2, resource: Resource, scope: Scope) -> str | None:
    """Its id, only if it is exactly what was asked for: anything else is someone else's."""
    place, asked = (scope.identity, scope.region), resource.inputs
    if resource.type == names.ROUTE:
        route = live_route(ec2, resource, scope)
        # Routes and rules have no id in AWS. The provider makes one up, and never reads it.
        made_up = f"r-{asked['routeTableId']}{crc32(asked['destinationCidrBlock'].encode())}"
        return made_up if route and route.target == asked["vpcPeeringConnectionId"] else None
    if resource.type == names.RULE:
        groups = {group.id: group for group in ec2.groups(place).get(scope.id, [])}
        group = groups.get(asked["securityGroupId"])
        description = group.ingress.get(api_rule(asked["cidrBlocks"][0])) if group else None
        is_ours = description == asked["description"]
        return f"sgrule-{crc32(resource.name.encode())}" if is_ours else None
    for peering in ec2.peerings(place).get(scope.id, []):
        if resource.type == names.ACCEPTANCE:
            is_ours = peering.id == asked["vpcPeeringConnectionId"] and peering.status == "active"
        else:
            is_ours = (
                peering.is_live
                and (peering.requester_vpc, peering.accepter_vpc)
                == (asked["vpcId"], asked["peerVpcId"])
                and peering.tags.get("Name") == asked["tags"]["Name"]
            )
        if is_ours:
            return peering.id
    return None


def live_route(ec2: Ec2, resource: Resource, scope: Scope) -> Route | None:
    for table in ec2.route_tables((scope.identity, scope.region)).get(scope.id, []):
        if table.id == resource.inputs["routeTableId"]:
            return table.routes.get(resource.inputs["destinationCidrBlock"])
    return None
