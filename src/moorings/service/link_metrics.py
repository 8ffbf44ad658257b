"""Gauges for each link."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from moorings.service.links import Holds, Links
from moorings.support.words import printable
from moorings.topology.model import State


def link_families(links: Links, holds: Holds) -> Iterator[Metric]:
    def gauge(name: str, meaning: str, *more: str) -> GaugeMetricFamily:
        labels = ["link", "key", "stack", *more]
        return GaugeMetricFamily(f"moorings_link_{name}", meaning, labels=labels)

    states = gauge("state", "1 for each state that the link is in.", "state")
    down = gauge("down", "1 if a stack holds the link, and its traffic is cut.")
    held = gauge("held", "1 if an account's file has the link on hold.")
    info = gauge("info", "The link's ends and its id in AWS.", "requester", "accepter", "peering")
    for name, link in links.items():
        labels = [*map(printable, name)]
        for state in State:
            states.add_metric([*labels, state.value], state in link.states)
        down.add_metric(labels, link.is_down)
        held.add_metric(labels, (name.stack, name.name) in holds)
        facts = link.requester.name, link.accepter.name, link.peering_id or ""
        info.add_metric([*labels, *map(printable, facts)], 1)
    yield from (states, down, held, info)
