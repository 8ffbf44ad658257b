"""Follows each link from round to round, so that a failed lookup hides and heals none."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from moorings.contract.integration import Drift
from moorings.contract.plan import Plan
from moorings.problems import UNNAMED, Problem, errors_in
from moorings.topology.model import Box, Peering, State, Topology

_NOT_SEEN = "An error kept this round from seeing it."


class LinkId(NamedTuple):
    name: str
    key: str
    """The ids of its VPCs, or for a link that nothing declares or holds, its own id."""
    stack: str
    """Empty for a link that nothing declares or holds."""


@dataclass(frozen=True)
class Link:
    states: frozenset[State]
    is_cut: bool
    """Something that an apply made for its traffic is missing or diverted."""
    requester: Box
    accepter: Box
    peering_id: str | None
    file: str | None
    notes: tuple[str, ...]

    @property
    def is_down(self) -> bool:
        """Whether a stack holds it, and some traffic that it is meant for has no way."""
        is_one_way = State.ONE_WAY in self.states
        return State.UNMANAGED not in self.states and (self.is_cut or is_one_way)

    @property
    def ranked_states(self) -> list[State]:
        return [state for state in State if state in self.states]

    def in_doubt_after(self, last: "Link") -> "Link":
        """Returns it as unknown, and still with all that was last wrong with it."""
        states = (self.states | last.states | {State.UNKNOWN}) - {State.HEALTHY}
        return replace(
            self,
            states=states,
            is_cut=self.is_cut or last.is_cut,
            requester=last.requester,
            accepter=last.accepter,
            peering_id=self.peering_id or last.peering_id,
        )


Links = Mapping[LinkId, Link]

Holds = Mapping[tuple[str, str], str]
"""The reason for each hold, by stack and item."""


def links_after(before: Links, topology: Topology, file_faults: Collection[Problem] = ()) -> Links:
    """Returns the topology's links, and as unknown the earlier ones that an error may hide.

    `file_faults` are the errors that lie in the inventory's files.
    """
    boxes = {box.key: box for box in topology.networks}
    shown = {LinkId(p.name, p.key, p.stack or ""): p for p in topology.peerings}
    missing = {name: link for name, link in before.items() if name not in shown}
    links = {}
    for name, peering in shown.items():
        link = _link(peering, boxes)
        if State.UNKNOWN not in peering.states:
            links[name] = link
            continue
        known_as = name if name in before else _earlier_id(name, link, missing)
        missing.pop(known_as, None)
        last = before.get(known_as, link)
        if _was_seen(peering, file_faults):
            # Its traffic has been judged afresh, and only who manages it has not.
            last = replace(last, states=last.states & {State.UNMANAGED}, is_cut=False)
        links[known_as] = link.in_doubt_after(last)
    errors = errors_in(topology.problems)
    # All that is live at these VPCs is in the topology.
    searched = {
        end
        for peering in topology.peerings
        for end in peering.ends
        if peering.stack and boxes[end].presence == "found"
    }
    for name, link in missing.items():
        is_gone = link.peering_id and searched & {link.requester.key, link.accepter.key}
        if not is_gone and any(_may_hide(error, name, link) for error in errors):
            links[name] = _unseen(link)
    return links


def all_unseen(before: Links) -> Links:
    """Returns the links after a round that could look at none."""
    return {name: _unseen(link) for name, link in before.items()}


def holds_after(before: Holds, plan: Plan) -> Holds:
    """Returns the holds in force. A stack that was stopped early has not read its own."""
    stopped = {stack.name for stack in plan.stacks if stack.is_stopped and not stack.held_items}
    kept = {key: why for key, why in before.items() if key[0] in stopped or not plan.stacks}
    return kept | {
        (stack.name, item.name): item.reason
        for stack in plan.stacks
        for item in stack.held_items
        if item.cause == "hold"
    }


def _link(peering: Peering, boxes: Mapping[str, Box]) -> Link:
    states = frozenset(map(State, peering.states))
    cuts = [_in_words(drift) for drift in peering.drift if _cuts_traffic(drift)]
    return Link(
        states,
        bool(cuts),
        boxes[peering.requester],
        boxes[peering.accepter],
        peering.peering_id,
        peering.origin.file if peering.origin else None,
        (*peering.notes, *cuts[:1]),
    )


def _unseen(link: Link) -> Link:
    return replace(link.in_doubt_after(link), notes=(_NOT_SEEN,))


def _cuts_traffic(drift: Drift) -> bool:
    """Returns False for a tag, a description, or something that was only added."""
    if drift.field == "dnsResolution":
        return drift.expected == "true"
    return drift.kind in ("missing", "blackhole") or drift.field in ("target", "status")


def _in_words(drift: Drift) -> str:
    return f"Traffic is cut: {drift.kind} {drift.noun} {drift.subject}."


def _earlier_id(name: LinkId, link: Link, missing: Links) -> LinkId:
    """Returns the id that it had before a failed lookup took its VPCs or its stack away."""
    for earlier, last in missing.items():
        if link.peering_id and link.peering_id == last.peering_id:
            return earlier
    alike = [each for each in missing if (each.name, each.stack) == (name.name, name.stack)]
    ends = link.requester.name, link.accepter.name
    return next(
        (e for e in alike if ends == (missing[e].requester.name, missing[e].accepter.name)), name
    )


def _was_seen(peering: Peering, file_faults: Collection[Problem]) -> bool:
    """Returns whether its VPCs and its stack were read, and only its entry is in doubt."""
    has_both_ends = peering.requester_routes is not None and peering.accepter_routes is not None
    places = {(fault.code, fault.origin) for fault in file_faults}
    return has_both_ends and all((e.code, e.origin) in places for e in errors_in(peering.problems))


def _may_hide(error: Problem, name: LinkId, link: Link) -> bool:
    """Returns False only for an error that is known to be about other links."""
    if not (name.stack and error.items) or UNNAMED in error.items:
        return True
    # A mesh's links are named after its connection.
    is_named = any(f"{name.name}_".startswith(f"{item}_") for item in error.items)
    return is_named or bool(error.origin and error.origin.file == link.file)
