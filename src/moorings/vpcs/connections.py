"""The connections that the inventory declares, with every reference followed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moorings.problems import Origin, Problem
from moorings.vpcs.ends import ClusterEnd, End, MeshEnd


@dataclass(frozen=True)
class Connection:
    name: str
    account: str
    """The infra account, whose stack holds it."""
    requester: ClusterEnd
    accepter: End
    origin: Origin

    @property
    def ends(self) -> tuple[End, End]:
        return self.requester, self.accepter

    @property
    def clusters(self) -> frozenset[str]:
        return frozenset(end.name for end in self.ends if isinstance(end, ClusterEnd))

    def link_name(self, accepter_vpc: str | None) -> str:
        """Returns the name of its link to a VPC. A mesh makes several, each with a longer name."""
        is_mesh = isinstance(self.accepter, MeshEnd) and accepter_vpc
        return f"{self.name}_{self.account}-{accepter_vpc}" if is_mesh else self.name

    def fault(self, *problems: Problem) -> "Fault":
        placed = tuple(problem.or_at(self.origin).about(self.name) for problem in problems)
        return Fault(placed, self.account, self.clusters, self.requester.name, self.name)


@dataclass(frozen=True)
class Fault:
    """Problems, with the account, clusters and connection that they concern, as far as known."""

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
    conflicts: list[Fault] = field(default_factory=list)
    """Those of `faults` that concern connections which could be read."""
    idle_accounts: set[str] = field(default_factory=set)
    """Infra accounts of entries with `delete: true`."""
    clusters: set[str] = field(default_factory=set)
    """The names of all clusters that could be read."""
    disabled_clusters: set[str] = field(default_factory=set)
    unreadable_clusters: Mapping[str, tuple[Problem, ...]] = field(default_factory=dict)
    """By file."""

    @property
    def with_frozen(self) -> list[Connection]:
        return [*self.connections, *self.frozen]

    def problems_of(self, requester: str, name: str | None) -> list[Problem]:
        """Returns the problems of a cluster's entry."""
        own = (f for f in self.faults if (f.requester, f.connection) == (requester, name))
        return [problem for fault in own for problem in fault.problems]
