"""Proposes the inventory edits that would declare a connection between two VPCs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from moorings.inventory.identity import partition_of
from moorings.network.parts import Peering
from moorings.problems import Origin
from moorings.reachability.lookup import Located
from moorings.vpcs import policy
from moorings.vpcs.directory import Directory
from moorings.vpcs.entries import (
    AccepterEntry,
    Entry,
    FaultyEntry,
    MeshEntry,
    PeeredCluster,
    RequesterEntry,
    VpcEntry,
)

CANNOT = "The inventory cannot mend this"


@dataclass(frozen=True)
class Edit:
    action: Literal["add", "set", "remove"]
    origin: Origin
    text: str


@dataclass(frozen=True)
class Mend:
    by: Literal["apply", "edit", "cannot"]
    text: str
    edits: tuple[Edit, ...] = ()
    origin: Origin | None = None
    """Where the connection is declared."""


def propose_connection(
    directory: Directory, one: Located, other: Located, live_link: Peering | None
) -> Mend:
    """Returns the remedy for two VPCs that no working entry joins."""
    ordered = [(a, b) for a, b in ((one, other), (other, one)) if a.listed.kind == "cluster"]
    if not ordered:
        return Mend("cannot", f"{CANNOT}: only a cluster declares links, and neither is one.")
    if partition_of(one.listed.region) != partition_of(other.listed.region):
        return Mend("cannot", f"{CANNOT}: AWS peers no VPCs across partitions.")
    for near, far in ordered:
        if found := next(_dormant(directory, near, far), None) or _rival(directory, near, far):
            return found
    # Where one side accepts already, the other has only to ask.
    near, far = max(ordered, key=lambda pair: bool(_answers(directory, *pair)))
    edits = tuple(_entries(directory, near, far))
    if not edits:
        why = f"{far.listed.name} has no file and no Name tag"
        return Mend("cannot", f"{CANNOT} yet: {why}. Give it a VPC file, and ask again.")
    deed = "`moorings apply` would make the link and its routes"
    if live_link:
        deed = f"`moorings adopt --live` would take over {live_link.id}, and an apply complete it"
    text = (
        f"No connection joins {one.listed.name} and {other.listed.name}. After this edit, {deed}."
    )
    return Mend("edit", " ".join([text, *_caveats(directory, near, far)]), edits)


def _dormant(directory: Directory, near: Located, far: Located) -> Iterator[Mend]:
    """Finds entries that name the far VPC but make no link, being deleted or faulty."""
    cluster = directory.clusters[near.listed.name]
    for entry in cluster.entries:
        if isinstance(entry, AccepterEntry) or not _names(directory, entry, far):
            continue
        if isinstance(entry, Entry) and entry.delete:
            text = f"After this edit, `moorings apply` would restore connection {entry.name}."
            yield Mend("edit", text, (Edit("remove", entry.at("delete"), "delete: true"),))
        for problem in directory.declarations.problems_of(cluster.name, entry.name):
            text = f"The connection has a fault: {problem.message}. {problem.remedy}"
            yield Mend("edit", text, origin=problem.origin)


def _names(directory: Directory, entry: Entry | FaultyEntry, far: Located) -> bool:
    if isinstance(entry, FaultyEntry):
        return far.listed.file in entry.refs.values()
    if isinstance(entry, MeshEntry):
        account = directory.inventory.documents[entry.account.identity].name
        identity = far.place and far.place.identity
        is_owner = identity and identity.role is None and identity.login.account == account
        return bool(is_owner and far.vpc and entry.tags.items() <= far.vpc.tags.items())
    if isinstance(entry, VpcEntry):
        return entry.vpc.identity == far.listed.file
    return isinstance(entry, RequesterEntry) and entry.cluster.identity == far.listed.file


def _rival(directory: Directory, near: Located, far: Located) -> Mend | None:
    """Finds a peer whose range overlaps the far VPC's. A table has one route per destination."""
    cluster = directory.clusters[near.listed.name]
    for taken in policy.declared_ranges(directory.inventory, cluster):
        is_other = taken.connection and taken.owner not in (far.listed.name, far.listed.vpc_id)
        if is_other and not taken.is_deleted and taken.cidr.overlaps(far.listed.cidr):
            why = f"{cluster.name} peers with {taken.owner}, whose {taken.cidr} overlaps"
            return Mend("cannot", f"{CANNOT}: {why} {far.listed.name}.", origin=taken.origin)
    return None


def _answers(directory: Directory, near: Located, far: Located) -> list[AccepterEntry]:
    is_cluster = far.listed.kind == "cluster"
    return directory.clusters[far.listed.name].answers_to(near.listed.file) if is_cluster else []


def _entries(directory: Directory, near: Located, far: Located) -> Iterator[Edit]:
    cluster, other = directory.clusters[near.listed.name], far.listed
    name, ref = f"{cluster.name}-to-{other.name}", {"$ref": other.file}
    if other.kind == "vpc":
        yield _entry(cluster, near, "account-vpc", name, vpc=ref, manageAccountRoutes=True)
    elif other.kind == "mesh":
        if other.name != other.vpc_id:
            tags = {"Name": other.name}
            yield _entry(cluster, near, "account-vpc-mesh", name, account=ref, tags=tags)
    else:
        yield _entry(cluster, near, "cluster-vpc-requester", name, cluster=ref)
        answers = _answers(directory, near, far)
        if not answers:
            yield _accepter_entry(directory.clusters[other.name], far, near)
        elif not answers[0].manage_routes:
            yield Edit("set", answers[0].at("manageRoutes"), "manageRoutes: true")


def _accepter_entry(peer: PeeredCluster, own: Located, requester: Located) -> Edit:
    fields = {"cluster": {"$ref": requester.listed.file}}
    managers = peer.network_managers
    if managers and not any(manager.default for manager in managers):
        fields["awsInfrastructureManagementAccount"] = {"$ref": managers[0].account.identity}
    name = f"{peer.name}-from-{requester.listed.name}"
    return _entry(peer, own, "cluster-vpc-accepter", name, **fields)


def _entry(
    cluster: PeeredCluster, own: Located, provider: str, name: str, /, **fields: Any
) -> Edit:
    entry = {"provider": provider, "name": name, **fields, "manageRoutes": True}
    role = own.place.identity.role if own.place else None
    # A role from OCM needs no mention.
    if role and any(isinstance(e, Entry) and e.assume_role == role for e in cluster.entries):
        entry["assumeRole"] = role
    added: Any = [entry]
    if cluster.peering is None:
        added, origin = {"peering": {"connections": added}}, cluster.at("peering")
    elif "connections" not in cluster.peering.place:
        added, origin = {"connections": added}, cluster.at("peering")
    else:
        origin = cluster.peering.at("connections")
    text = yaml.safe_dump(added, sort_keys=False, width=1000, allow_unicode=True)
    return Edit("add", origin, text.rstrip())


def _caveats(directory: Directory, near: Located, far: Located) -> Iterator[str]:
    for end in (near, far):
        if end.vpc is None:
            yield f"The entry of {end.listed.name} also needs an `assumeRole`."
    if far.listed.kind != "cluster":
        return
    pair = [directory.clusters[end.listed.name] for end in (near, far)]
    if not pair[1].network_managers:
        yield f"{pair[1].name} also needs a network-mgmt account to hold the link."
    if policy.exposure("", *pair):
        yield "`moorings validate` would object, by its rules on peering with public clusters."
