"""Looks up the VPCs of the links that a stack has recorded."""

from collections.abc import Iterable
from dataclasses import replace

from moorings.context import Context
from moorings.contract.identities import means_gone, with_current_login
from moorings.contract.keys import Scope
from moorings.integrations.vpc_peerings.link import Link, Side
from moorings.network.snapshot import Snapshot
from moorings.problems import Failure
from moorings.vpcs.access import identity_of
from moorings.vpcs.connections import Connection
from moorings.vpcs.ends import ClusterEnd, Place
from moorings.vpcs.finding import find_vpc
from moorings.vpcs.snapshots import read_checked, read_groups


def read_side(context: Context, side: Side) -> Snapshot | None:
    """Returns the snapshot of a side's VPC, or None if the VPC is gone."""
    place = Place(with_current_login(context, side.identity), side.region)
    if not (vpc := find_vpc(context, place, side.vpc_id)):
        return None
    groups = read_groups(context, place, vpc) if side.api_group else {}
    return replace(read_checked(context, place, vpc, side.name), groups=groups)


def current_scopes(
    context: Context, links: Iterable[Link], connections: Iterable[Connection]
) -> list[Scope]:
    """Returns the recorded clusters' VPCs, with the identities that the inventory now names."""
    ends = {end for c in connections for end in c.ends if isinstance(end, ClusterEnd)}
    scopes = []
    for side in {side.vpc_id: side for link in links for side in link.sides}.values():
        for end in (end for end in ends if end.name == side.cluster):
            try:
                identity = identity_of(context, end.name, end.access)
            except Failure as failure:
                if not means_gone(failure):
                    raise
            else:
                if identity.account_id == side.identity.account_id:
                    scopes.append(replace(side.scope, identity=identity))
    return scopes
