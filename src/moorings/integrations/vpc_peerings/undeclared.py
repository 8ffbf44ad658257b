"""Keeps what other people have put on a link: their tags, and their descriptions of its rules."""

from collections.abc import Mapping

from moorings.clients.ec2 import Peering
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.link import Link, Side, Undeclared
from moorings.integrations.vpc_peerings.observe import Sighting
from moorings.integrations.vpc_peerings.ownership import api_rule
from moorings.inventory import Inventory
from moorings.inventory.inventory import FALLBACK_TAGS


def with_undeclared(
    link: Link, sightings: Mapping[str, Sighting], state: StackState | None, inventory: Inventory
) -> Link:
    """The link with the live values that no file has declared, which the provider would remove."""
    live = {side.vpc_id: _foreign_tags(link, side, sightings, state) for side in link.sides}
    requester, accepter = (_yielding(side, live[side.vpc_id], inventory) for side in link.sides)
    link = link.model_copy(update={"requester": requester, "accepter": accepter})
    tags = {
        side.vpc_id: {k: v for k, v in live[side.vpc_id].items() if k not in link.tags_in_aws(side)}
        for side in link.sides
    }
    descriptions = {}
    for _, side, _, source in link.rules():
        group = sightings[side.vpc_id].api_group
        if group and is_by_hand(found := group.ingress.get(api_rule(source), "")):
            descriptions[side.vpc_id] = found
    return link.model_copy(update={"undeclared": Undeclared(tags, descriptions)})


def is_by_hand(description: str) -> bool:
    return bool(description) and not description.startswith(names.rule_description(""))


def once_declared(link: Link, side: Side, state: StackState | None) -> set[str]:
    """The keys of the tags that the stack has given this side."""
    recorded = state.items.get(link.key) if state else None
    if not (state and isinstance(recorded, Link)):
        return set()
    [(role, old)] = (
        (role, old)
        for role, old in zip(("requester", "accepter"), recorded.sides_in_aws, strict=True)
        if old.vpc_id == side.vpc_id
    )
    # The record is stored before the link is updated, so after a failure it lacks a tag that has
    # yet to be removed. The component's outputs are stored after.
    request = state.cloud.get(link.request)
    component = state.by_urn.get(request.parent) if request else None
    applied = (component.output(names.TAG_KEYS) if component else None) or {}
    return {*recorded.tags_in_aws(old), *applied.get(role, ())}


def live_link(link: Link, sighting: Sighting) -> Peering | None:
    vpcs = (link.requester.vpc_id, link.accepter.vpc_id)
    return next((p for p in sighting.peerings if p.is_live and p.joins(*vpcs)), None)


def _foreign_tags(
    link: Link, side: Side, sightings: Mapping[str, Sighting], state: StackState | None
) -> dict[str, str]:
    """The provider leaves AWS's own tags alone, and refuses them as inputs."""
    live, ours = live_link(link, sightings[side.vpc_id]), once_declared(link, side, state)
    tags = live.tags if live else {}
    return {k: v for k, v in tags.items() if k not in ours and not k.startswith("aws:")}


def _yielding(side: Side, foreign: Mapping[str, str], inventory: Inventory) -> Side:
    """A tag that only stands in for `default_tags` gives way to a value that someone has chosen."""
    taken = {key for key, value in FALLBACK_TAGS.items() if foreign.get(key, value) != value}
    if not (taken and (account := inventory.account(side.identity.login.account))):
        return side
    taken -= inventory.default_tags(account, fallback={}).keys()
    return side.model_copy(update={"tags": {k: v for k, v in side.tags.items() if k not in taken}})
