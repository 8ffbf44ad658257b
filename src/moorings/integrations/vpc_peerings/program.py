"""Declares one link with the components."""

from collections.abc import Callable

import pulumi

from moorings.integrations.vpc_peerings import components
from moorings.integrations.vpc_peerings.link import Link
from moorings.integrations.vpc_peerings.names import side_name
from moorings.inventory.identity import Identity


def declare_link(
    link: Link, parent: pulumi.Resource, provider_for: Callable[[Identity], pulumi.ProviderResource]
) -> pulumi.Output[str]:
    """Returns the link's id."""
    inside = pulumi.ResourceOptions(parent=parent)
    requesting, accepting = (
        components.PeeringSide(
            vpc_id=side.vpc_id,
            account_id=side.identity.account_id,
            region=side.region,
            provider=provider_for(side.identity),
            tags=side.tags,
            kept_tags=link.undeclared.tags.get(side.vpc_id, {}),
        )
        for side in link.sides_in_aws
    )
    arguments = components.VpcPeeringArgs(requester=requesting, accepter=accepting)
    peering = components.VpcPeering(link.key, arguments, inside)
    for side, other in link.both_ways():
        name, provider = side_name(link.key, side.vpc_id), provider_for(side.identity)
        if side.route_tables:
            routes = components.PeeringRoutesArgs(
                peering=peering,
                route_table_ids=side.route_tables,
                destination=other.cidr,
                region=side.region,
                provider=provider,
            )
            components.PeeringRoutes(name, routes, inside)
        if side.api_group:
            ingress = components.PeeringIngressArgs(
                security_group_id=side.api_group,
                source=other.cidr,
                region=side.region,
                description=link.undeclared.descriptions.get(side.vpc_id, link.rule_description),
                provider=provider,
            )
            components.PeeringIngress(name, ingress, inside)
    return peering.id_when_active
