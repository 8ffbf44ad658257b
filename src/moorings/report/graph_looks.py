"""How each state and each VPC looks, in every format. Colour is never the only sign."""

from collections.abc import Mapping
from dataclasses import dataclass

from moorings.problems import errors_in
from moorings.report.commits import short_commit
from moorings.support.grouping import grouped
from moorings.support.times import stamp
from moorings.support.words import count
from moorings.topology.model import Account, Box, BrokenFlow, PastState, Peering, State, Topology


@dataclass(frozen=True)
class Look:
    meaning: str
    colour: str
    width: int
    dashes: tuple[int, ...] = ()
    """Lengths of stroke and gap, in turn."""


# In the legend's order.
LOOKS: Mapping[State, Look] = {
    State.HEALTHY: Look("Active, routed both ways, and as applied", "#2e9e6b", 1),
    State.PENDING: Look("Declared, and not made, accepted or updated yet", "#1f6feb", 2, (8, 6)),
    State.DRIFTED: Look("Changed outside since the last apply", "#d1242f", 5),
    State.ONE_WAY: Look("Live routes only in the arrow's direction", "#d97706", 3),
    State.UNROUTED: Look("Active, with no route on either side", "#0e7490", 2, (2, 4)),
    State.UNMANAGED: Look("Live, and held by no stack", "#8250df", 2, (12, 4, 2, 4)),
    State.UNDECLARED: Look("Held by a stack, and no longer declared", "#92400e", 3, (18, 6)),
    State.UNKNOWN: Look("Could not be looked up", "#57606a", 4, (4, 5)),
}

# None is green, since the cloud was not looked at.
PAST_LOOKS: Mapping[PastState, Look] = {
    PastState.APPLIED: Look("Held by a stack, with all that was declared for it", "#3b5b8c", 1),
    PastState.PARTIAL: Look("Held by a stack, with parts missing", "#d97706", 3, (8, 6)),
    PastState.UNCERTAIN: Look("The history leaves it in doubt", "#57606a", 4, (4, 5)),
}
_LINK_LOOKS: Mapping[State | PastState, Look] = dict([*LOOKS.items(), *PAST_LOOKS.items()])

FLOW_LOOKS: Mapping[str, Look] = {
    "blocked-flow": Look("Promised as allowed, and cut off", "#bf1d8d", 3, (3, 3)),
    "open-flow": Look("Promised as denied, and has a path", "#111111", 3, (10, 3)),
}


@dataclass(frozen=True)
class FlowArrow:
    """The flows that are broken in the same way, from one VPC to another."""

    source: str
    destination: str
    state: str
    """A key of `FLOW_LOOKS`."""
    flows: tuple[BrokenFlow, ...]

    @property
    def lines(self) -> list[str]:
        first, *others = self.flows
        rest = [f"and {count(len(others), 'other')}"] * bool(others)
        return [f"{self.state.replace('-', ' ')}, despite the promise", first.flow, *rest]


TEXT, OUTLINE = "#1f2328", "#6e7781"
ACCOUNT_FILL, ACCOUNT_OUTLINE = "#f3f5f8", "#c5ccd6"
CLUSTER_FILL, VPC_FILL = "#ddebff", "#ffffff"

_MOST_STACKS_NAMED = 6
_REMARKS = {"absent": "no VPC", "unknown": "lookup failed", "outside": "not looked at"}


def flow_arrows(topology: Topology) -> list[FlowArrow]:
    states = {"allowed": "blocked-flow", "denied": "open-flow"}
    alike = grouped(((f.source, f.destination, states[f.expect]), f) for f in topology.broken_flows)
    return [FlowArrow(*key, tuple(flows)) for key, flows in alike.items()]


def look_of(peering: Peering) -> Look:
    return _LINK_LOOKS[peering.state]


def is_sketched(network: Box) -> bool:
    """Returns whether a VPC gets a dashed outline, as one that may not be there."""
    return network.presence in _REMARKS


def fill_of(network: Box) -> str:
    return CLUSTER_FILL if network.kind == "cluster" else VPC_FILL


def network_lines(network: Box) -> list[str]:
    """Returns a VPC's label: its name, region and range, and a remark if it was not found."""
    facts = (network.region, *network.cidrs[:1], _REMARKS.get(network.presence))
    return [network.name, *filter(None, facts)]


def account_title(account: Account) -> str:
    return f"{account.name} ({account.id})" if account.name else account.title


def states_in_words(peering: Peering) -> str:
    """Returns a peering's states, or nothing if all is usual, so that the others stand out."""
    return "" if peering.is_usual else ", ".join(peering.states)


def tally(topology: Topology) -> str:
    """Returns the number of links, of those in each state, and of broken flows."""
    states = [peering.state for peering in topology.peerings]
    parts = [f"{states.count(state)} {state}" for state in _LINK_LOOKS if state in states]
    if broken := {(each.flow, each.origin) for each in topology.broken_flows}:
        parts.append(count(len(broken), "broken flow"))
    return ", ".join((count(len(states), "link"), *parts))


def caption(topology: Topology) -> list[str]:
    """Returns the lines that say which time and commit are shown, and what may be missing."""
    made = topology.stamp
    if made.updates is None:
        return [f"As seen at {stamp(made.time)}, with {_commit(made.commit)}.", *_limits(topology)]
    lines = [f"As applied at {stamp(made.time)}, by the stacks' history. AWS was not looked at."]
    for update in made.updates[:_MOST_STACKS_NAMED]:
        verb = "applied" if update.result == "succeeded" else update.result
        lines.append(f"{update.stack}: {_commit(update.commit)}, {verb} {stamp(update.ended)}.")
    if others := made.updates[_MOST_STACKS_NAMED:]:
        lines.append(f"And {count(len(others), 'other stack')}, which --format json lists.")
    if not made.updates:
        lines.append("No update by then is on record, and so no commit.")
    return [*lines, *_limits(topology)]


def _commit(commit: str | None) -> str:
    return f"commit {short_commit(commit)}" if commit else "no known commit"


def _limits(topology: Topology) -> list[str]:
    only = [f"Only {topology.selection}."] if topology.selection else []
    return only + ["The run had errors, so links may be missing."] * bool(
        errors_in(topology.problems)
    )
