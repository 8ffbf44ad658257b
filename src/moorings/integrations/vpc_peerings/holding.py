"""Decides which breaches of the peering rules keep a new link from being made."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from ipaddress import IPv4Network

from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import policy
from moorings.integrations.vpc_peerings.desire import Wanted
from moorings.integrations.vpc_peerings.undeclared import live_link
from moorings.problems import Problem


def reasons_to_hold(
    found: Wanted, breaches: Iterable[Problem], states: Iterable[StackState | None]
) -> Iterator[Problem]:
    """Errors, each in place of one of the breaches that involve the link's connection."""
    link = found.link
    live = live_link(link, found.sightings[link.requester.vpc_id])
    # A request that has not been accepted carries no traffic yet.
    is_up = live is not None and live.status in ("active", "provisioning")
    if is_up or any(state and link.request in state.cloud for state in states):
        return
    for breach in breaches:
        if breach.code == policy.INTERNAL_PUBLIC:
            message = f"{breach.message}, so its link is not made"
        elif breach.code == policy.PEER_OVERLAP and (victim := next(_diverted(found), None)):
            message = f"{breach.message}; {link.name} would take traffic from {victim}, "
            message += "so it is not made"
        else:
            continue
        yield replace(breach, message=message, severity="error")


def _diverted(found: Wanted) -> Iterator[str]:
    """The links whose live routes would lose to a narrower route of this one's."""
    for _, side, table, destination in found.link.routes():
        for wider, route in found.sightings[side.vpc_id].tables[table].routes.items():
            is_over_link = route.target.startswith("pcx-") and not route.is_blackhole
            if is_over_link and "." in wider and destination.subnet_of(IPv4Network(wider)):
                yield route.target
