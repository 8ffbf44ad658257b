"""Looks in the cloud for a resource whose create was cut short."""

from zlib import crc32

from moorings.context import Context
from moorings.contract.keys import Scope
from moorings.contract.resource import Resource
from moorings.integrations.vpc_peerings import names
from moorings.network.parts import Route
from moorings.network.snapshot import api_rule


def locate(context: Context, resource: Resource, scope: Scope) -> str | None:
    """Returns the id of an exact match for the resource. Anything else belongs to someone else."""
    place, asked = (scope.identity, scope.region), resource.inputs
    if resource.type == names.ROUTE:
        route = live_route(context, resource, scope)
        # Routes and rules have no id in AWS. The provider makes one up, and never reads it.
        made_up = f"r-{asked['routeTableId']}{crc32(asked['destinationCidrBlock'].encode())}"
        return made_up if route and route.target == asked["vpcPeeringConnectionId"] else None
    if resource.type == names.RULE:
        groups = {group.id: group for group in context.ec2.groups(place).get(scope.id, [])}
        group = groups.get(asked["securityGroupId"])
        description = group.ingress.get(api_rule(asked["cidrBlocks"][0])) if group else None
        is_ours = description == asked["description"]
        return f"sgrule-{crc32(resource.name.encode())}" if is_ours else None
    for peering in context.ec2.peerings(place).get(scope.id, []):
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


def live_route(context: Context, resource: Resource, scope: Scope) -> Route | None:
    for table in context.ec2.route_tables((scope.identity, scope.region)).get(scope.id, []):
        if table.id == resource.inputs["routeTableId"]:
            return table.routes.get(resource.inputs["destinationCidrBlock"])
    return None
