"""The VPCs that the inventory names, and who may look into each. Nothing here needs the cloud."""

from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Literal

from moorings.clients.ec2 import Peering
from moorings.integrations.vpc_peerings.conflicts import declared_conflicts
from moorings.integrations.vpc_peerings.connections import ClusterEnd, Connection, Grant, MeshEnd
from moorings.integrations.vpc_peerings.declare import declare
from moorings.integrations.vpc_peerings.models import (
    AccepterEntry,
    Entry,
    MeshEntry,
    PeeredCluster,
    VpcEntry,
)
from moorings.inventory import Inventory
from moorings.inventory.access import Organization
from moorings.inventory.base import Ref
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import Account, OcmOrganization, Vpc
from moorings.problems import Failure, Problem


@dataclass(frozen=True)
class Listed:
    """A VPC as the inventory knows it."""

    kind: Literal["cluster", "vpc", "mesh"]
    name: str
    file: str
    """As a `$ref` names it. For a VPC of a mesh, its account's."""
    cidr: IPv4Network
    region: str
    vpc_id: str | None = None
    """A cluster's is known only to the cloud."""

    @property
    def handle(self) -> str:
        """Names it and no other."""
        return self.vpc_id or f"cluster:{self.name}"


class Directory:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.declarations = declare(inventory)
        self.declarations.faults += declared_conflicts(self.declarations.connections)
        self.connections = [*self.declarations.connections, *self.declarations.frozen]
        self.clusters: dict[str, PeeredCluster] = {}
        self.listed: list[Listed] = []
        self.unreadable: dict[str, tuple[Problem, ...]] = {}
        """The faults of the cluster and VPC files that have any, by name."""
        self._files: dict[str, str] = {}
        for file, found in (inventory.each(PeeredCluster) | inventory.each(Vpc)).items():
            if isinstance(found, Failure):
                self.unreadable[inventory.documents[file].name or file] = found.problems
            elif isinstance(found, Vpc):
                details = found.cidr_block, found.region, found.vpc_id
                self.listed.append(Listed("vpc", found.name, file, *details))
            else:
                self._add_cluster(file, found)

    @property
    def meshes(self) -> list[MeshEnd]:
        return [c.accepter for c in self.connections if isinstance(c.accepter, MeshEnd)]

    def file_of(self, cluster: str) -> str:
        return self._files[cluster]

    def account_file(self, name: str) -> str:
        return next(d.identity for d in self.inventory.of_kind(Account.KIND) if d.name == name)

    def owner_of(self, listed: Listed) -> Account:
        """For a VPC that is no cluster's."""
        ref = Ref(listed.file)
        if listed.kind == "vpc":
            ref = self.inventory.get(ref, Vpc).account
        return self.inventory.get(ref, Account)

    def accesses(self, name: str) -> list[Identity | Grant]:
        """Those of the cluster's connections. Without any, those that one would have."""
        ends = (end for c in self.connections for end in (c.requester, c.accepter))
        found = [end.access for end in ends if isinstance(end, ClusterEnd) and end.name == name]
        return list(dict.fromkeys(found)) or self._idle_accesses(self.clusters[name])

    def name_of(self, link: Peering, vpc_id: str, beside: set[str]) -> str:
        """A cluster is told by its range, so only those declared as peers of `beside` count."""
        peers = {name for c in self.connections for name in c.clusters if _touches(c, beside)}
        matches = [each.name for each in self.listed if each.vpc_id == vpc_id] or [
            each.name
            for each in self.listed
            if each.kind == "cluster"
            and each.name in peers - beside
            and each.cidr in link.ranges.get(vpc_id, ())
        ]
        return f"{matches[0]} ({vpc_id})" if len(set(matches)) == 1 else vpc_id

    def _add_cluster(self, file: str, cluster: PeeredCluster) -> None:
        self.clusters[cluster.name], self._files[cluster.name] = cluster, file
        if cluster.spec and cluster.spec.region and cluster.network and cluster.network.vpc:
            place = cluster.network.vpc, cluster.spec.region
            self.listed.append(Listed("cluster", cluster.name, file, *place))

    def _idle_accesses(self, cluster: PeeredCluster) -> list[Identity | Grant]:
        def account(ref: Ref) -> Account:
            return self.inventory.get(ref, Account)

        managers = [
            listed.account
            for listed in cluster.aws_infrastructure_management_accounts
            if listed.access_level == "network-mgmt"
        ]
        found: list[Identity | Grant] = [
            Identity(login=Login.of(account(ref)), role=entry.assume_role)
            for entry in cluster.entries
            if isinstance(entry, Entry) and entry.assume_role
            for ref in self._infra_accounts(entry) or managers
        ]
        if cluster.spec and cluster.spec.account:
            found.append(Identity(login=Login.of(account(cluster.spec.account))))
        elif cluster.ocm:
            ocm = self.inventory.get(cluster.ocm, OcmOrganization)
            found += [
                Grant(
                    Organization.of(ocm, self.inventory),
                    f"arn:{each.partition}:iam::{each.uid}:user/{each.terraform_username}",
                    Login.of(each),
                )
                for each in map(account, managers)
                if each.terraform_username
            ]
        return found

    def _infra_accounts(self, entry: Entry) -> list[Ref]:
        if isinstance(entry, VpcEntry):
            return [self.inventory.get(entry.vpc, Vpc).account]
        if isinstance(entry, AccepterEntry) and entry.aws_infrastructure_management_account:
            return [entry.aws_infrastructure_management_account]
        return [entry.account] if isinstance(entry, MeshEntry) else []


def _touches(connection: Connection, names: set[str]) -> bool:
    ends = connection.requester, connection.accepter
    return any(end.name in names for end in ends if not isinstance(end, MeshEnd))
