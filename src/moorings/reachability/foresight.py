"""Adds to a stack's plan what its changes do to traffic.

It reads only listings that a preview is allowed anyway, and that it mostly has already.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Network

from moorings.context import Context
from moorings.contract.identities import reachable_scope
from moorings.contract.keys import Scope
from moorings.contract.plan import LinkChange, ReachChange, StackPlan
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.prepare import Prepared
from moorings.integrations.vpc_peerings.link import Link, Side, links_in
from moorings.integrations.vpc_peerings.names import link_name
from moorings.problems import Failure, Problem
from moorings.reachability.edits import Edits, Site
from moorings.reachability.effects import effects, end_of, loss_at_survivor, side_effects
from moorings.support.concurrency import attempt_each


def check_traffic(run: Planned, every: Sequence[Planned]) -> StackPlan:
    """The pipeline's check. It refuses nothing."""
    if not run.plan.items:
        return run.plan
    return with_reachability(run.plan, run.stack.context, run.prepared)


def with_reachability(plan: StackPlan, context: Context, prepared: Prepared) -> StackPlan:
    recorded = {link.key: link for link in links_in(prepared.stored)}
    declared = {item.key: item for item in prepared.program.items if isinstance(item, Link)}
    links = recorded | declared
    if not links:
        return plan
    changing = dict(_changing(plan, recorded, declared))
    edits = Edits.of(plan.changes, prepared.start, list(declared.values()))
    forgotten = {*prepared.program.ledger.forgotten_clusters}
    concerned = [k for k, link in links.items() if k in changing or _may_be_diverted(link, edits)]
    scopes = [scope for link in declared.values() for scope in link.scopes()]

    def foresee(key: str) -> list[ReachChange]:
        link, sides = links[key], (*links[key].sides, *recorded.get(key, links[key]).sides)
        if link.clusters & forgotten:
            kept = (side for side in link.sides if side.cluster not in forgotten)
            survivors = filter(None, (_site(context, side, scopes, False) for side in kept))
            return [change for site in survivors for change in loss_at_survivor(link, site)]
        with_api = {side.vpc_id for side in sides if side.api_group}
        one, other = (_site(context, s, scopes, s.vpc_id in with_api) for s in link.sides)
        if not (one and other):
            return []
        after = edits.applied_to(one), edits.applied_to(other)
        return effects(link.name, (one, other), after) + [
            change
            for then, now in zip((one, other), after, strict=True)
            for peering in then.peerings
            if link_name(peering.requester_vpc, peering.accepter_vpc) not in links
            for change in side_effects(peering, then, now)
        ]

    found: list[ReachChange] = []
    doubts = []
    for key, outcome in attempt_each(foresee, concerned).items():
        if isinstance(outcome, Failure):
            doubts.append(_doubt(links[key], outcome))
        else:
            found += outcome
    return replace(
        plan,
        links=tuple(changing.values()),
        reachability=tuple(dict.fromkeys(found)),
        is_reachability_known=not doubts,
        problems=(*plan.problems, *doubts),
    )


def _changing(
    plan: StackPlan, recorded: Mapping[str, Link], declared: Mapping[str, Link]
) -> Iterator[tuple[str, LinkChange]]:
    """A link that goes may leave its name to one that comes."""
    going = {link.name: link for key, link in recorded.items() if key not in declared}
    staying = {link.name: link for link in declared.values()}
    for item in plan.items:
        link = (going if item.op == "delete" else staying)[item.name]
        ends = end_of(link.requester), end_of(link.accepter)
        yield link.key, LinkChange(item.op, item.name, ends)


def _may_be_diverted(link: Link, edits: Edits) -> bool:
    """Another link's route may be more specific than this one's."""
    return any(
        IPv4Network(destination).overlaps(other.cidr)
        for side, other in link.both_ways()
        for destination in edits.destinations.get(side.vpc_id, ())
    )


def _site(context: Context, side: Side, declared: Sequence[Scope], with_api: bool) -> Site | None:
    """None if the VPC is gone."""
    ec2, place = context.ec2, (reachable_scope(context, side.scope, declared).identity, side.region)
    vpc = next((vpc for vpc in ec2.vpcs(place) if vpc.id == side.vpc_id), None)
    if vpc is None:
        return None
    endpoints = ec2.api_endpoints(place).get(vpc.id, []) if with_api else []
    guarding = {group for endpoint in endpoints for group in endpoint.groups.values()}
    groups = ec2.groups(place).get(vpc.id, []) if guarding else []
    active = tuple(p for p in ec2.peerings(place).get(vpc.id, []) if p.status == "active")
    return Site(
        side,
        vpc.all_cidrs,
        tuple(ec2.route_tables(place).get(vpc.id, [])),
        frozenset(peering.id for peering in active),
        tuple(group for group in groups if group.id in guarding),
        active,
    )


def _doubt(link: Link, failure: Failure) -> Problem:
    message = f"connection {link.name}: cannot tell what traffic it carries: {failure}"
    return Problem("reachability_unknown", message, failure.problems[0].remedy, severity="warning")
