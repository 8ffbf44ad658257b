"""The topology as plain values. Every format of `graph` and `status` renders these."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from moorings.contract.integration import Drift
from moorings.problems import Origin, Problem

Presence = Literal["found", "absent", "unknown", "outside", "recorded"]
"""`unknown`: its lookup failed. `outside`: it is known only as the far end of a link.

`recorded`: it is from a stack's history, and was not looked up.
"""


class State(StrEnum):
    """The states of a link, by rank. A link that is in several is drawn as the first."""

    UNKNOWN = "unknown"
    ONE_WAY = "one-way"
    DRIFTED = "drifted"
    UNDECLARED = "undeclared"
    PENDING = "pending"
    UNMANAGED = "unmanaged"
    UNROUTED = "unrouted"
    HEALTHY = "healthy"


class PastState(StrEnum):
    """What a stack's history says of a link, by rank. None tells whether it carried traffic."""

    UNCERTAIN = "uncertain"
    PARTIAL = "partial"
    APPLIED = "applied"


@dataclass(frozen=True)
class Account:
    id: str | None
    """None stands for all accounts that cannot be told."""
    name: str | None
    """None unless the inventory has a file for it."""

    @property
    def title(self) -> str:
        return self.name or self.id or "other accounts"


@dataclass(frozen=True)
class Box:
    """A VPC as the picture shows it. It may not exist, or may not have been seen."""

    key: str
    """The VPC's id, if there is one."""
    name: str
    kind: Literal["cluster", "vpc", "mesh"]
    """`mesh` stands for the VPCs of a mesh that could not be listed."""
    presence: Presence
    account_id: str | None = None
    region: str | None = None
    vpc_id: str | None = None
    cidrs: tuple[str, ...] = ()
    route_tables: tuple[str, ...] = ()


Routes = dict[str, tuple[str, ...]] | None
"""For each table at one end of a link, the destinations that it sends over the link.

Blackholes and overridden routes are left out. None if the tables were not seen.
"""


def carries(routes: Routes) -> bool:
    return bool(routes and any(routes.values()))


@dataclass(frozen=True)
class Peering:
    key: str
    name: str
    states: tuple[State | PastState, ...]
    """All that apply, by rank."""
    requester: str
    """A box's key."""
    accepter: str
    requester_routes: Routes = None
    accepter_routes: Routes = None
    peering_id: str | None = None
    status: str | None = None
    """In AWS's words."""
    stack: str | None = None
    """The stack that holds it, or else the one that should."""
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    """Why it is in these states."""
    drift: tuple[Drift, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def state(self) -> State | PastState:
        return self.states[0]

    @property
    def is_usual(self) -> bool:
        """Whether there is nothing to point out about it."""
        return self.state in (State.HEALTHY, PastState.APPLIED)

    @property
    def ends(self) -> tuple[str, str]:
        """The keys of its boxes. A one-way link starts at the end that has the routes."""
        if State.ONE_WAY in self.states and carries(self.accepter_routes):
            return self.accepter, self.requester
        return self.requester, self.accepter


@dataclass(frozen=True)
class BrokenFlow:
    """A promise that does not hold between two VPCs."""

    flow: str
    """The promise, in words."""
    expect: Literal["allowed", "denied"]
    source: str
    """A box's key."""
    destination: str
    origin: Origin
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class LastUpdate:
    """The update that a stack had last finished at some time."""

    stack: str
    ended: datetime
    result: str
    commit: str | None
    version: int | None
    url: str | None


@dataclass(frozen=True)
class Stamp:
    """Which time and which commit a topology shows."""

    time: datetime
    commit: str | None
    """The inventory's, with `-dirty` for local edits. Of the past, that of the newest update."""
    updates: tuple[LastUpdate, ...] | None = None
    """Newest first. None unless the topology is from the stacks' history."""

    @property
    def is_past(self) -> bool:
        return self.updates is not None


@dataclass(frozen=True)
class Topology:
    accounts: tuple[Account, ...]
    networks: tuple[Box, ...]
    peerings: tuple[Peering, ...]
    problems: tuple[Problem, ...] = ()
    selection: str = ""
    """The options that left links out."""
    broken_flows: tuple[BrokenFlow, ...] = ()
    stamp: Stamp = field(default_factory=lambda: Stamp(datetime.now(UTC), None), compare=False)
