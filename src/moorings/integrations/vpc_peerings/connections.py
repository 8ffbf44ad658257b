"""What the inventory declares, with every reference followed. Nothing here needs the cloud."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network

from moorings.inventory.access import Organization
from moorings.inventory.identity import Identity, Login
from moorings.problems import Origin, Problem

Tags = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Grant:
    """A role that OCM has to be asked for."""

    organization: Organization
    user_arn: str
    login: Login


@dataclass(frozen=True)
class ClusterEnd:
    name: str
    cidr: IPv4Network
    region: str
    access: Identity | Grant
    has_private_api: bool
    manages_routes: bool
    tags: Tags
    cidr_origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class VpcEnd:
    name: str
    cidr: IPv4Network
    region: str
    vpc_id: str
    access: Identity
    manages_routes: bool
    tags: Tags


@dataclass(frozen=True)
class MeshEnd:
    wanted_tags: Tags
    access: Identity
    manages_routes: bool
    tags: Tags


End = ClusterEnd | VpcEnd | MeshEnd


@dataclass(frozen=True)
class Connection:
    name: str
    account: str
    """The infra account, whose stack holds it."""
    requester: ClusterEnd
    accepter: End
    origin: Origin

    @property
    def clusters(self) -> frozenset[str]:
        ends = (self.requester, self.accepter)
        return frozenset(end.name for end in ends if isinstance(end, ClusterEnd))

    def fault(self, *problems: Problem) -> "Fault":
        placed = tuple(problem.or_at(self.origin) for problem in problems)
        return Fault(placed, self.account, self.clusters, self.requester.name, self.name)


@dataclass(frozen=True)
class Fault:
    """Problems, and what is known about whom they concern."""

    problems: tuple[Problem, ...]
    account: str | None = None
    clusters: frozenset[str] = frozenset()
    requester: str | None = None
    connection: str | None = None


@dataclass
class Declarations:
    connections: list[Connection] = field(default_factory=list)
    frozen: list[Connection] = field(default_factory=list)
    """Left out of `connections`, because one of their clusters disables the integration."""
    faults: list[Fault] = field(default_factory=list)
    idle_accounts: set[str] = field(default_factory=set)
    """Infra accounts of entries with `delete: true`."""
    clusters: set[str] = field(default_factory=set)
    """The names of all clusters that could be read."""
    disabled_clusters: set[str] = field(default_factory=set)
    unreadable_clusters: Mapping[str, tuple[Problem, ...]] = field(default_factory=dict)
    """By file."""
