"""Warns when links would take something past one of AWS's quotas."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from moorings.integrations.vpc_peerings.desire import Wanted
from moorings.network.snapshot import api_rule
from moorings.problems import Problem
from moorings.settings import Quotas
from moorings.vpcs.connections import Fault


def quota_warnings(links: Iterable[Wanted], quotas: Quotas) -> Iterator[Fault]:
    """Returns the warnings. It counts over all stacks, since several may add to one VPC."""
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
    """Returns, for each thing to be made, the quota, its subject, its unit and the count now."""
    for vpc_id, snapshot in wanted.snapshots.items():
        live = [peering for peering in snapshot.peerings.values() if peering.is_live]
        if not any(peering.joins(*wanted.snapshots) for peering in live):
            active = len(snapshot.active_links)
            yield "peerings_per_vpc", vpc_id, "active peerings", active
            waiting = sum(p.status != "active" and p.requester_vpc == vpc_id for p in live)
            # Our own requests are accepted at once, so they matter only on top of others.
            if waiting and vpc_id == wanted.link.requester.vpc_id:
                yield "open_requests", vpc_id, "open peering requests", waiting
    for _, side, table, destination in wanted.link.routes():
        routes = wanted.snapshots[side.vpc_id].tables[table].routes
        if str(destination) not in routes:
            yield "routes_per_table", table, "routes", len(routes)
    for _, side, group_id, source in wanted.link.rules():
        group = wanted.snapshots[side.vpc_id].groups[group_id]
        if api_rule(source) not in group.ingress:
            yield "rules_per_group", group_id, "inbound rules", group.rule_count
