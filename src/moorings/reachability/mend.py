"""What would mend a hop: an apply, an edit of the inventory, or neither."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from ipaddress import IPv4Network

from moorings.clients.ec2 import Route
from moorings.contract.names import stack_name
from moorings.contract.owns import is_owned
from moorings.integrations.vpc_peerings import NAME, OLD_NAME
from moorings.integrations.vpc_peerings.connections import (
    ClusterEnd,
    Connection,
    End,
    MeshEnd,
    VpcEnd,
)
from moorings.integrations.vpc_peerings.models import AccepterEntry, Entry, VpcEntry
from moorings.integrations.vpc_peerings.names import API_PORT
from moorings.integrations.vpc_peerings.recorded_links import concerns
from moorings.inventory.checks import doubts_about_everything
from moorings.inventory.identity import Identity
from moorings.inventory.models import Disabled
from moorings.problems import Problem, errors_in
from moorings.reachability.directory import Directory
from moorings.reachability.hops import Hop
from moorings.reachability.lookup import Located, is_in_mesh
from moorings.reachability.network import Network
from moorings.reachability.proposal import CANNOT, Edit, Mend, propose_connection
from moorings.reachability.walk import Flow
from moorings.settings import Settings

_OWNER_TAG = "managed_by_integration"


@dataclass(frozen=True)
class _Side:
    """One end of the question, as its connection declares it."""

    located: Located
    network: Network
    end: End

    @property
    def cidr(self) -> IPv4Network:
        vpc = self.located.vpc
        if isinstance(self.end, MeshEnd):
            return vpc.cidr if vpc else self.located.listed.cidr
        return self.end.cidr


class Mender:
    def __init__(
        self,
        settings: Settings,
        directory: Directory,
        source: Located,
        destination: Located,
        networks: tuple[Network, Network],
        port: int | None,
    ) -> None:
        self._settings, self._directory, self._port = settings, directory, port
        self._for_hop = cache(self._uncached_for_hop)
        self._ends, self._networks = (source, destination), networks
        self._live_link = next(
            (
                link
                for link in networks[0].peerings.values()
                if link.is_live and destination.vpc and link.joins(*self._vpc_ids)
            ),
            None,
        )
        declared = next(self._declared(), None)
        self._connection = declared[0] if declared else None
        self._sides = declared[1] if declared else ()

    @property
    def cuts(self) -> list[IPv4Network]:
        """What lies outside of a declared range is mended in another way."""
        return [side.cidr for side in self._sides]

    @property
    def _vpc_ids(self) -> list[str]:
        return [end.vpc.id for end in self._ends if end.vpc]

    def mend(self, flow: Flow) -> Mend | None:
        broken = (hop for hop in flow.hops if hop.status == "broken")
        hop = next(broken, flow.decided_by)
        if hop is None or hop.step == "subnet":
            return None
        is_about_source = hop.step in ("return_route", "security_group")
        return self._for_hop(hop, (flow.source if is_about_source else flow.destination).cidr)

    def _uncached_for_hop(self, hop: Hop, piece: IPv4Network) -> Mend | None:
        if "acl" in hop.step:
            return Mend("cannot", f"{CANNOT}: it has no say over network ACLs. Edit the ACL.")
        if hop.status == "unknown" and self._connection is None:
            return None
        if hop.step == "security_group":
            return self._rule(piece)
        if self._connection is None:
            return self._undeclared
        if hop.step == "return_route":
            return self._route(hop, self._sides[1], self._sides[0], piece)
        return self._route(hop, self._sides[0], self._sides[1], piece)

    def _declared(self) -> Iterator[tuple[Connection, tuple[_Side, ...]]]:
        if len(self._vpc_ids) == 2 and len({*self._vpc_ids}) == 1:
            return
        for connection in self._directory.connections:
            ends: tuple[End, End] = connection.requester, connection.accepter
            for ordered in (ends, ends[::-1]):
                if all(map(_is_end, self._ends, ordered)):
                    yield connection, tuple(map(_Side, self._ends, self._networks, ordered))

    @cached_property
    def _undeclared(self) -> Mend:
        source, destination = self._ends
        if source.vpc and source.vpc == destination.vpc:
            return Mend("cannot", f"{CANNOT}: it has no say over what stays inside one VPC.")
        return self._overlap() or propose_connection(
            self._directory, source, destination, self._live_link
        )

    def _overlap(self) -> Mend | None:
        source, destination = self._ends
        for mine in source.ranges:
            for theirs in filter(mine.overlaps, destination.ranges):
                return Mend("cannot", f"{CANNOT}: AWS will not peer {mine} with {theirs}.")
        return None

    def _route(self, hop: Hop, near: _Side, far: _Side, piece: IPv4Network) -> Mend | None:
        rule, link = hop.rule, self._live_link
        if overlap := self._overlap():
            return overlap
        if rule and link and rule.route.target == link.id:
            is_waiting = link.status != "active"
            return self._by_apply(f"accept {link.id}") if is_waiting else None
        if not piece.subnet_of(far.cidr):
            return _outside(far, "routed")
        if rule and rule.destination.prefixlen > far.cidr.prefixlen:
            why = f"the route for {rule.destination} is more specific than its own, for {far.cidr}"
            return Mend("cannot", f"{CANNOT}: {why}. Remove or repoint that route.")
        is_taken = rule and rule.destination == far.cidr and not rule.is_propagated
        # Apply repoints a blackhole that it made, and never what carries another's traffic.
        is_ours = rule and rule.route.is_blackhole and near.end.manages_routes
        first = f"Remove the route for {far.cidr} first. " if is_taken and not is_ours else ""
        tables = (segment.table for segment in near.network.segments)
        kept = [
            t.id for t in tables if link and t.routes.get(str(far.cidr)) == Route(link.id, False)
        ]
        if kept and not near.end.manages_routes:
            first += f"{kept[0]} has the route already, so the edit needs `moorings adopt --live`. "
        edits = [self._turn_on_routes(s) for s in (near, far) if not s.end.manages_routes]
        is_linked = link and link.status == "active"
        # With an active link, the other side may well have routes that someone else keeps.
        edits = edits[: not near.end.manages_routes] if is_linked else edits
        deed = "route it over the link" if is_linked else "make the link and route it"
        return self._by_apply(deed, tuple(dict.fromkeys(edits)), first)

    def _rule(self, source: IPv4Network) -> Mend:
        if self._port != API_PORT:
            return Mend("cannot", f"{CANNOT}: it opens only port {API_PORT} of an API.")
        if self._connection is None:
            return self._undeclared
        client, server = self._sides
        if not isinstance(server.end, ClusterEnd):
            why = f"connection {self._connection.name} names the VPC and not the cluster"
            return Mend("cannot", f"{CANNOT} as it stands: {why}, and so opens no API.")
        if not source.subnet_of(client.cidr):
            return _outside(client, "let in")
        return self._by_apply("add the rule")

    def _by_apply(self, deed: str, edits: tuple[Edit, ...] = (), first: str = "") -> Mend:
        connection = self._connection
        assert connection is not None
        edits = (*self._enabling(connection), *edits)
        first += self._on_skipped_stack(connection)
        if (link := self._live_link) and link.status == "active" and _OWNER_TAG not in link.tags:
            first += f"{link.id} looks made by hand: if so, run `moorings adopt --live` first. "
        when = "After this edit, " if edits else ""
        text = f"{first}{when}`moorings apply` would {deed}, for connection {connection.name}."
        if fault := next(self._stopping(connection.account), None):
            where = f"{fault.origin}: " if fault.origin else ""
            text += f" Its stack is stopped until this is corrected: {where}{fault.message}."
        return Mend("edit" if edits else "apply", text, edits, connection.origin)

    def _stopping(self, account: str) -> Iterator[Problem]:
        declarations = self._directory.declarations
        declared = [c for c in declarations.connections if c.account == account]
        yield from errors_in(doubts_about_everything(self._directory.inventory))
        for fault in declarations.faults:
            if concerns(fault, account, declared, []):
                yield from errors_in(fault.problems)

    def _enabling(self, connection: Connection) -> Iterator[Edit]:
        directory = self._directory
        for name in sorted(connection.clusters & directory.declarations.disabled_clusters):
            written = directory.clusters[name].disable
            assert written is not None
            disabled = directory.inventory.get(written, Disabled)
            for listed in disabled.entries_for(NAME, OLD_NAME):
                yield Edit("remove", disabled.at("integrations"), f"- {listed}")

    def _on_skipped_stack(self, connection: Connection) -> str:
        """No edit is offered: taking out `disable` may start the old tool again."""
        account = self._directory.inventory.account(connection.account)
        if not (account and account.disable and account.disable.covers(NAME, OLD_NAME)):
            return ""
        if is_owned(self._settings, stack_name(NAME, account.name), account.name):
            return ""
        return f"{account.at('disable')} disables its stack: list {account.name} in `owns` first. "

    def _turn_on_routes(self, side: _Side) -> Edit:
        connection, directory = self._connection, self._directory
        assert connection is not None
        requester = connection.requester.name
        entries = [e for e in directory.clusters[requester].entries if isinstance(e, Entry)]
        entry = next(e for e in entries if e.at("name") == connection.origin)
        key = "manageRoutes"
        if side.end is connection.accepter and isinstance(entry, VpcEntry):
            key = "manageAccountRoutes"
        elif side.end is connection.accepter and isinstance(side.end, ClusterEnd):
            entry = next(
                answer
                for answer in directory.clusters[side.end.name].entries
                if isinstance(answer, AccepterEntry)
                and answer.cluster.identity == directory.file_of(requester)
            )
        return Edit("set", entry.at(key), f"{key}: true")


def _outside(side: _Side, what: str) -> Mend:
    name = side.located.listed.name
    return Mend("cannot", f"{CANNOT}: of {name}, only the declared range {side.cidr} is {what}.")


def _is_end(located: Located, end: End) -> bool:
    listed, vpc = located.listed, located.vpc
    if isinstance(end, ClusterEnd) and listed.kind == "cluster":
        return end.name == listed.name
    if vpc is None:
        return False
    if isinstance(end, VpcEnd):
        return end.vpc_id == vpc.id
    if isinstance(end, MeshEnd):
        return is_in_mesh(vpc, end)
    # A cluster's VPC that has a file of its own.
    is_owner = isinstance(end.access, Identity) and end.access.account_id == vpc.owner
    return is_owner and (end.cidr, end.region) == (vpc.cidr, listed.region)
