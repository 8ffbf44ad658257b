"""Describes the end of a link from whatever is known of it: a sighting, a record or a file."""

from collections.abc import Iterable
from dataclasses import replace

from moorings.clients.ec2 import Peering
from moorings.context import Context
from moorings.integrations.vpc_peerings.connections import ClusterEnd, End, Grant, MeshEnd, VpcEnd
from moorings.integrations.vpc_peerings.link import Side
from moorings.integrations.vpc_peerings.observe import Sighting, Snapshot
from moorings.inventory.identity import Identity
from moorings.problems import Failure
from moorings.topology.evidence import Terminal
from moorings.topology.model import Network, Presence


def sighted(sighting: Sighting, name: str | None = None, *, is_cluster: bool = False) -> Terminal:
    vpc = sighting.vpc
    network = Network(
        vpc.id,
        name or vpc.tags.get("Name") or vpc.id,
        "cluster" if is_cluster else "vpc",
        "found",
        vpc.owner,
        sighting.region,
        vpc.id,
        tuple(map(str, dict.fromkeys((vpc.cidr, *vpc.all_cidrs)))),
        tuple(sorted(sighting.tables)),
    )
    return Terminal(network, sighting)


def recorded(side: Side, outcome: Sighting | Failure | None) -> Terminal:
    if isinstance(outcome, Sighting):
        return sighted(outcome, side.name, is_cluster=side.kind == "cluster")
    return Terminal(_of_side(side, "absent" if outcome is None else "unknown"))


def declared(context: Context, end: End, snapshot: Snapshot) -> list[Terminal]:
    """One for each VPC that it means."""
    outcome = snapshot[end]
    if isinstance(outcome, Failure):
        return [Terminal(_of_end(context, end, "unknown"))]
    if isinstance(end, MeshEnd):
        return [sighted(sighting) for sighting in outcome]
    if not outcome:
        return [Terminal(_of_end(context, end, "absent"))]
    return [sighted(outcome[0], end.name, is_cluster=isinstance(end, ClusterEnd))]


class Directory:
    """Finds the far end of a stray link, with no further call to AWS."""

    def __init__(
        self,
        context: Context,
        seen: Iterable[Terminal],
        sides: Iterable[Side],
        ends: Iterable[End],
    ) -> None:
        self._context = context
        self._seen = {t.network.key: t for t in seen if t.sighting}
        self._heard_of = {side.vpc_id: _of_side(side, "outside") for side in sides}
        self._heard_of |= {
            end.vpc_id: _of_end(context, end, "outside") for end in ends if isinstance(end, VpcEnd)
        }
        sightings = (t.sighting for t in self._seen.values() if t.sighting)
        places = dict.fromkeys((sighting.identity, sighting.region) for sighting in sightings)
        self._listed = {vpc.id: (place, vpc) for place in places for vpc in context.ec2.vpcs(place)}

    def ends_of(self, peering: Peering) -> tuple[Terminal, Terminal]:
        return self._find(peering.requester_vpc, peering), self._find(peering.accepter_vpc, peering)

    def _find(self, vpc_id: str, peering: Peering) -> Terminal:
        if vpc_id in self._seen:
            return self._seen[vpc_id]
        known = self._heard_of.get(vpc_id)
        if vpc_id not in self._listed:
            cidrs = tuple(map(str, peering.ranges.get(vpc_id, ())))
            bare = Network(vpc_id, vpc_id, "vpc", "outside", vpc_id=vpc_id, cidrs=cidrs)
            return Terminal(known or bare)
        place, vpc = self._listed[vpc_id]
        tables = {
            table.id: table for table in self._context.ec2.route_tables(place).get(vpc_id, [])
        }
        found = sighted(Sighting(*place, vpc, tables, ()))
        if known is None:
            return found
        return replace(found, network=replace(found.network, name=known.name, kind=known.kind))


def _of_side(side: Side, presence: Presence) -> Network:
    place = side.identity.account_id, side.region
    return Network(
        side.vpc_id, side.name, side.kind, presence, *place, side.vpc_id, (str(side.cidr),)
    )


def _of_end(context: Context, end: End, presence: Presence) -> Network:
    account_id = _account_id(context, end)
    if isinstance(end, MeshEnd):
        tags = ", ".join(f"{key}={value}" for key, value in end.wanted_tags)
        name = f"VPCs with {tags}" if tags else "all VPCs"
        return Network(f"mesh:{account_id}:{tags}", name, "mesh", presence, account_id)
    place, cidrs = (account_id, end.region), (str(end.cidr),)
    if isinstance(end, VpcEnd):
        return Network(end.vpc_id, end.name, "vpc", presence, *place, end.vpc_id, cidrs)
    return Network(f"cluster:{end.name}", end.name, "cluster", presence, *place, None, cidrs)


def _account_id(context: Context, end: End) -> str | None:
    if not isinstance(end.access, Grant):
        return end.access.account_id
    assert isinstance(end, ClusterEnd)
    try:
        role = context.ocm.network_role(end.access.organization, end.name, end.access.user_arn)
    except Failure:
        return None  # The end's own lookup has reported it.
    return Identity(login=end.access.login, role=role).account_id
