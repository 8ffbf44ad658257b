"""Warns when links would take something past one of AWS's quotas."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from moorings.integrations.vpc_peerings.connections import Fault
from moorings.integrations.vpc_peerings.desire import Wanted
from moorings.integrations.vpc_peerings.ownership import api_rule
from moorings.problems import Problem
from moorings.settings import Quotas


def quota_warnings(links: Iterable[Wanted], quotas: Quotas) -> Iterator[Fault]:
    """Counted over all stacks of the run, since several may add to one VPC."""
    additions: dict[tuple[str, str, str, int], list[Wanted]] = defaultdict(list)
    for wanted in links:
        for addition in _additions(wanted):
            additions[addition].append(wanted)
    for (quota, subject, things, present), adding in additions.items():
        limit, total = getattr(quotas, quota), present + len(adding)
        if total > limit:
            problem = Problem(
                "quota",
                f"{subject} would have {total} {things} ({present} now); the quota is {limit}",
                f"Ask AWS for more, then set `{quota}` under [quotas].",
                adding[0].connection.origin,
                "warning",
            )
            yield from (wanted.connection.fault(problem) for wanted in adding)


def _additions(wanted: Wanted) -> Iterator[tuple[str, str, str, int]]:
    """For each thing to be made: the quota, whose it is, what it counts, and the count now."""
    for vpc_id, sighting in wanted.sightings.items():
        live = [peering for peering in sighting.peerings if peering.is_live]
        if not any(peering.joins(*wanted.sightings) for peering in live):
            active = sum(peering.status == "active" for peering in live)
            yield "peerings_per_vpc", vpc_id, "active peerings", active
            waiting = sum(p.status != "active" and p.requester_vpc == vpc_id for p in live)
            # Our own requests are accepted at once, so they matter only on top of others.
            if waiting and vpc_id == wanted.link.requester.vpc_id:
                yield "open_requests", vpc_id, "open peering requests", waiting
    for _, side, table, destination in wanted.link.routes():
        routes = wanted.sightings[side.vpc_id].tables[table].routes
        if str(destination) not in routes:
            yield "routes_per_table", table, "routes", len(routes)
    for _, side, group_id, source in wanted.link.rules():
        group = wanted.sightings[side.vpc_id].api_group
        if group and api_rule(source) not in group.ingress:
            yield "rules_per_group", group_id, "inbound rules", group.rule_count
