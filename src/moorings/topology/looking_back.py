"""Puts what the stacks held at a time into a topology. Nothing in it is of today."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from moorings.engine.automation.workspace import Run
from moorings.engine.stacks.logs import read_logs
from moorings.integrations import registry
from moorings.integrations.vpc_peerings.side import Side
from moorings.problems import Failure, Origin, Problem, errors_in, in_reading_order
from moorings.support.grouping import grouped
from moorings.support.times import Period, stamp
from moorings.support.words import count, did_you_mean
from moorings.topology.chart import selection_of
from moorings.topology.held_links import HeldLink
from moorings.topology.model import Account, Box, PastState, Peering, Routes, Stamp, Topology
from moorings.topology.stack_then import LinkThen, stack_then
from moorings.vpcs.names import NAME

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def look_back(run: Run, period: Period, clusters: Collection[str] = ()) -> Topology:
    period = _until_now(period)
    read = read_logs(run, registry.selected([NAME]), lambda log: stack_then(log, period))
    stacks = sorted(
        read.by_stack.values(),
        key=lambda stack: stack.update.ended if stack.update else _LONG_AGO,
        reverse=True,
    )
    every = _one_of_each(link for stack in stacks for link in stack.links)
    links = [link for link in every if not clusters or _names_of(link) & {*clusters}]
    problems = [*read.problems, *(problem for stack in stacks for problem in stack.problems)]
    problems += (_gap_in(stack) for stack in {link.stack for link in links if link.unlisted})
    if number := sum(stack.earlier_in_period for stack in stacks):
        problems.append(_changed_within(period, number))
    if not errors_in(problems):
        problems += _nothing_of(clusters, every, period.last)
    updates = tuple(stack.update for stack in stacks if stack.update)
    return Topology(
        _accounts(links, every),
        _boxes(links),
        tuple(sorted(map(_peering, links), key=lambda peering: (peering.name, peering.key))),
        in_reading_order(problems),
        selection_of(run.context.settings, clusters),
        stamp=Stamp(period.last, updates[0].commit if updates else None, updates),
    )


def _until_now(period: Period) -> Period:
    if period.first.tzinfo is None:
        raise Failure.of("usage", f"the time {period.first} has no zone", "Give it a `tzinfo`.")
    now = datetime.now(UTC)
    if period.first > now:
        remedy = f"It is now {stamp(now)}. A time with no zone is in UTC."
        raise Failure.of("usage", f"{stamp(period.first)} is in the future", remedy)
    return Period(period.first, min(period.last, now))


def _one_of_each(links: Iterable[LinkThen]) -> list[LinkThen]:
    """Returns one for each peering. Around a `move`, two stacks have had it."""
    found = []
    for alike in grouped(((x.held.link.key, x.held.peering_id), x) for x in links).values():
        best = min(alike, key=lambda link: bool(link.doubt))
        by_event = {link.unlisted: link for link in alike}
        left, entered = by_event.get("left the stack"), by_event.get("entered the stack")
        if best.doubt and left and entered and left.held.essence == entered.held.essence:
            # It arrived as it had left, so only its stack is in doubt.
            best = LinkThen(left.stack, left.held, other_stack=entered.stack)
        found.append(best)
    return found


def _names_of(link: LinkThen) -> set[str]:
    return {name for side in link.held.link.sides for name in (side.name, side.vpc_id)}


def _peering(then: LinkThen) -> Peering:
    held, link = then.held, then.held.link
    findings = [(PastState.UNCERTAIN, then.doubt)] if then.doubt else []
    if held.is_cut_short:
        note = "An update stopped in the middle of a step on it, which may have taken effect."
        findings.append((PastState.UNCERTAIN, note))
    if held.lacking and held.peering_id:
        findings.append((PastState.PARTIAL, f"The stack lacked {', '.join(held.lacking)}."))
    notes = [note for _, note in findings]
    if then.other_stack:
        notes.append(f"It was in {then.stack} or in {then.other_stack}, between which it moved.")
    there, back = (_routes(held, side) for side in link.sides)
    if not findings:
        unrouted = [
            s.name for s, routes in zip(link.sides, (there, back), strict=True) if not routes
        ]
        notes += [f"Moorings held no route over it in {' or '.join(unrouted)}."] * bool(unrouted)
    return Peering(
        link.key,
        link.name,
        tuple(dict.fromkeys(state for state, _ in findings)) or (PastState.APPLIED,),
        link.requester.vpc_id,
        link.accepter.vpc_id,
        there,
        back,
        peering_id=held.peering_id,
        stack=then.stack,
        origin=Origin(link.file),
        notes=tuple(notes),
    )


def _routes(held: HeldLink, side: Side) -> Routes:
    own = grouped((table, to) for vpc, table, to in sorted(held.routes) if vpc == side.vpc_id)
    return {table: tuple(destinations) for table, destinations in own.items()}


def _boxes(links: list[LinkThen]) -> tuple[Box, ...]:
    sides = [side for link in links for side in link.held.link.sides]
    tables = grouped((vpc, table) for link in links for vpc, table, _ in link.held.routes)
    boxes: dict[str, Box] = {}
    # A mesh knows a cluster's VPC only by its tag or id.
    for side in sorted(sides, key=lambda side: (not side.cluster, side.name == side.vpc_id)):
        place, own = (side.identity.account_id, side.region), {*tables.get(side.vpc_id, ())}
        box = Box(side.vpc_id, side.name, side.kind, "recorded", *place, side.vpc_id)
        boxes.setdefault(
            side.vpc_id, replace(box, cidrs=(str(side.cidr),), route_tables=tuple(sorted(own)))
        )
    return tuple(sorted(boxes.values(), key=lambda box: (box.name, box.key)))


def _accounts(shown: list[LinkThen], every: list[LinkThen]) -> tuple[Account, ...]:
    """Names the accounts as the records do, which know only those whose keys were used."""
    logins = (side.identity.login for link in reversed(every) for side in link.held.link.sides)
    names = {login.uid: login.account for login in logins}
    ids = {side.identity.account_id for link in shown for side in link.held.link.sides}
    accounts = (Account(account_id, names.get(account_id)) for account_id in ids)
    return tuple(sorted(accounts, key=lambda account: (account.name is None, account.title)))


def _gap_in(stack: str) -> Problem:
    message = f"{stack} changed around that time with no entry in its history"
    remedy = (
        "`adopt`, `move`, `forget`, `repair` and a killed update leave none on a self-managed "
        "backend. CloudTrail has the calls that reached AWS."
    )
    return Problem("history_gap", message, remedy, severity="warning")


def _changed_within(period: Period, updates: int) -> Problem:
    message = f"this is the end of that day, in the course of which {count(updates, 'update')} ran"
    bounds = f"--since {stamp(period.first)} --until {stamp(period.last)}"
    remedy = f"`moorings history {bounds}` tells what came and went."
    return Problem("changed_that_day", message, remedy, severity="warning")


def _nothing_of(
    clusters: Collection[str], links: list[LinkThen], time: datetime
) -> Iterator[Problem]:
    known = {name for link in links for name in _names_of(link)}
    if not links:
        message = f"no stack held a link at {stamp(time)}"
        yield Problem("no_links", message, "`moorings history` lists the updates.", None, "warning")
    for name in sorted({*clusters} - known) if links else ():
        message = f"no link had an end named {name} at {stamp(time)}"
        remedy = did_you_mean(name, known) + "Give the name that it had then, or the VPC's id."
        yield Problem("no_links", message, remedy, severity="warning")
