"""The links in one state of a stack, by the resources that it holds and not by their records."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from moorings.contract.names import ITEM_TYPE
from moorings.contract.resource import Resource
from moorings.contract.state import Deployment, StackState
from moorings.engine.automation.update_log import times_in
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.inputs import destination_in
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.support.words import count


@dataclass(frozen=True)
class HeldLink:
    link: Link
    peering_id: str | None
    """None if its create was begun, and its end never recorded."""
    made: datetime | None
    """None if Pulumi did not make it, as with one that was adopted."""
    routes: frozenset[tuple[str, str, str]]
    """The VPC, table and destination of each."""
    lacking: tuple[str, ...]
    """What its record asks for and the state does not hold, in words."""
    is_cut_short: bool
    """A step on one of its resources was begun, and its end never recorded."""

    @property
    def essence(self) -> object:
        """What decides the traffic that it was applied for. A name or a tag does not."""
        return self.peering_id, self.routes, self.lacking


def held_links(stack: str, deployment: Deployment | None) -> dict[str, HeldLink]:
    """Returns the links by key. One that has a record and no peering was never made, or is gone."""
    state = StackState.read(stack, Link, deployment)
    owned: dict[str, list[Resource]] = defaultdict(list)
    # The old half of a replacement stands last, and gives way to the new one.
    for resource in sorted(state.resources, key=lambda each: not each.is_unfinished):
        if resource.is_cloud and not resource.is_gone and (item := state.item_of(resource)):
            owned[item.key].append(resource)
    cut_short = {item.key for op in state.pending if (item := state.item_of(op.resource))}
    # What an edit took in is older than its time. It has no `modified`, or its record no time.
    times, modified = times_in(deployment), times_in(deployment, "modified")
    built = {record.name for record in state.of_type(ITEM_TYPE) if record.urn in times}
    own = (resource.urn for key in built for resource in owned[key])
    created = {urn: times[urn] for urn in own if urn in times and urn in modified}
    found = (_held(x, owned[x.key], created, x.key in cut_short) for x in links_in(state))
    return {held.link.key: held for held in found if held.peering_id or held.is_cut_short}


def _held(
    link: Link, resources: list[Resource], created: dict[str, datetime], is_cut_short: bool
) -> HeldLink:
    by_key = {resource.key: resource for resource in resources}
    request = by_key.get(link.request)
    routes = (
        (link.side_of(route).vpc_id, route.inputs["routeTableId"], destination_in(route.inputs))
        for route in by_key.values()
        # A route keeps its name when it passes to the link of a rebuilt VPC.
        if route.type == names.ROUTE
        and request
        and route.inputs.get("vpcPeeringConnectionId", request.id) == request.id
    )
    held_routes = frozenset((vpc, table, str(to)) for vpc, table, to in routes)
    missing = [
        key.type for key in link.resources() if key not in by_key and key.type != names.ROUTE
    ]
    missing += [
        names.ROUTE
        for _, side, table, to in link.routes()
        if (side.vpc_id, table, str(to)) not in held_routes
    ]
    lacking = tuple(
        f"its {noun}" if kind in Link.IMPLIED else count(missing.count(kind), noun)
        for kind, noun in Link.NOUNS.items()
        if kind in missing
    )
    return HeldLink(
        link,
        request.id if request else None,
        created.get(request.urn) if request else None,
        held_routes,
        lacking,
        is_cut_short,
    )
