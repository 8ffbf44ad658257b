"""All that the inventory, a stack and the cloud say about one link, before it is judged."""

from dataclasses import dataclass, field

from moorings.clients import ec2
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings.connections import Connection
from moorings.integrations.vpc_peerings.link import Link
from moorings.integrations.vpc_peerings.observe import Sighting
from moorings.problems import Problem
from moorings.topology.model import Network


@dataclass(frozen=True)
class Terminal:
    """One end of a link."""

    network: Network
    sighting: Sighting | None = None


@dataclass(frozen=True)
class Held:
    account: str
    state: StackState
    link: Link

    @property
    def peering_id(self) -> str | None:
        return self.state.ids.get(self.link.request)


@dataclass
class Evidence:
    key: str
    name: str
    terminals: tuple[Terminal, Terminal]
    """The requester's and the accepter's."""
    connection: Connection | None = None
    wanted: Link | None = None
    """What the connection asks for, if both of its VPCs were found."""
    held: Held | None = None
    stray: ec2.Peering | None = None
    """A live link that was met at a VPC, and that nothing else accounts for."""
    doubts: list[Problem] = field(default_factory=list)
    """Why its state cannot be told."""
    problems: list[Problem] = field(default_factory=list)
    disabled: str | None = None
    """Why `apply` leaves it alone."""

    @property
    def sightings(self) -> dict[str, Sighting]:
        return {t.sighting.vpc.id: t.sighting for t in self.terminals if t.sighting}

    @property
    def live(self) -> ec2.Peering | None:
        """As AWS lists it. A link that a stack holds may be listed as deleted."""
        listed = (p for sighting in self.sightings.values() for p in sighting.peerings)
        if self.held:
            return next((p for p in listed if p.id == self.held.peering_id), None)
        keys = [terminal.network.key for terminal in self.terminals]
        return self.stray or next((p for p in listed if p.is_live and p.joins(*keys)), None)
