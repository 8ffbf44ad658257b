"""The checks that a connection has to pass, one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Network
from typing import Literal

from moorings.network.filters import FINAL_RULE, admitted, admitted_by_name, through_acl
from moorings.network.parts import NetworkAcl, Peering
from moorings.network.ranges import ALL_PORTS, LINUX_EPHEMERAL_PORTS, Ports
from moorings.network.routing import INTERNET, LINK, LOCAL, NAT, Choice, Router, Rule, route_cuts
from moorings.network.snapshot import Snapshot

Step = Literal[
    "subnet",
    "acl_out",
    "route",
    "link",
    "acl_in",
    "security_group",
    "reply_acl_out",
    "return_route",
    "reply_acl_in",
]
"""In the order in which a connection passes them."""
Status = Literal["ok", "limited", "unknown", "broken"]
NameOf = Callable[[Peering, str], str]
"""Returns the name of the VPC with this id, which is at one end of this link."""

_UNMODELLED = {
    "tgw-": "a transit gateway",
    "vgw-": "a VPN or Direct Connect gateway",
    "eni-": "an appliance",
    "i-": "an appliance",
    "vpce-": "a Gateway Load Balancer endpoint",
    "arn:": "a Cloud WAN network",
}


@dataclass(frozen=True)
class Hop:
    step: Step
    status: Status
    id: str
    """The id of the route table, peering connection, ACL or security group that decides."""
    text: str
    rule: Rule | None = None
    """The route that was picked."""


def acl_hop(step: Step, acl: NetworkAcl, peer: IPv4Network, ports: Ports) -> tuple[Hop, Ports]:
    """Returns the hop and the ports that pass. A reply goes to the client's ephemeral ports."""
    is_outbound, is_reply = step.endswith("_out"), step.startswith("reply")
    passage = through_acl(acl, peer, ports, outbound=is_outbound)
    direction = "outbound" if is_outbound else "inbound"

    def said(numbers: tuple[int, ...], verb: tuple[str, str], which: Ports) -> str:
        named = ", ".join("*" if number == FINAL_RULE else str(number) for number in numbers)
        rules = f"rule {named} {verb[0]}" if len(numbers) == 1 else f"rules {named} {verb[1]}"
        return f"{direction} {rules} {'all TCP' if which == ALL_PORTS else f'TCP {which}'}"

    def denied() -> str:
        return said(passage.denying, ("denies", "deny"), ports - passage.ports)

    if not passage.ports:
        return Hop(step, "broken", acl.id, denied()), passage.ports
    if is_reply and LINUX_EPHEMERAL_PORTS & (ports - passage.ports):
        text = f"{denied()}, and Linux takes replies on any of {LINUX_EPHEMERAL_PORTS}"
        return Hop(step, "limited", acl.id, text), passage.ports
    text = said(passage.allowing, ("allows", "allow"), passage.ports)
    return Hop(step, "ok", acl.id, text), passage.ports


def dns_hop(client: Snapshot, server: Snapshot) -> Hop:
    text = "this is its Amazon DNS server, which"
    if client.vpc_id == server.vpc_id:
        return Hop("subnet", "ok", server.vpc.id, f"{text} no table or ACL guards")
    text += " answers no other VPC. A Route 53 Resolver inbound endpoint would"
    return Hop("subnet", "broken", server.vpc_id or server.name, text)


def group_hop(
    client: Snapshot, server: Snapshot, source: IPv4Network, port: int, *, is_sure: bool
) -> Hop:
    """Checks the API's groups. Unless `is_sure`, the destination may only share its subnet."""
    for group, cidr in admitted(server.api_groups, port):
        if source.subnet_of(cidr):
            return Hop("security_group", "ok", group, f"lets {cidr} reach TCP {port}")
    ids = ", ".join(group.id for group in server.api_groups)
    text = f"no rule lets this source reach TCP {port}"
    if named := [
        name
        for name in admitted_by_name(server.api_groups, port)
        if name.startswith("pl-") or _may_be_member(client, server, name in server.groups)
    ]:
        text += f" by address, but it may be in {', '.join(named)}, whose members are not read"
        return Hop("security_group", "unknown", ids, text)
    if not is_sure:
        text += ", which matters if the destination is the API's endpoint in this subnet"
        return Hop("security_group", "unknown", ids, text)
    return Hop("security_group", "broken", ids, text)


def _may_be_member(client: Snapshot, server: Snapshot, is_group_of_server: bool) -> bool:
    """Whether the client may be in a group. Groups count over a link only within one region."""
    if client.vpc_id == server.vpc_id:  # A group holds only interfaces of its own VPC.
        return is_group_of_server
    return not is_group_of_server and client.region == server.region


class Routing:
    """One VPC's routes towards another, for requests or for replies."""

    def __init__(self, step: Step, near: Snapshot, far: Snapshot, name_of: NameOf) -> None:
        self._step, self._near, self._far, self._name_of = step, near, far, name_of
        tables = {segment.table.id: segment.table for segment in near.segments}
        self._routers = {table_id: Router(table) for table_id, table in tables.items()}
        self.cuts = route_cuts(tables.values())
        self.follow = cache(self._follow)

    def _follow(self, table_id: str, piece: IPv4Network) -> tuple[tuple[Hop, ...], bool]:
        """Returns the hops, and whether the winning route arrives in the other VPC."""
        choice = self._routers[table_id].choose(piece)
        status, text = self._judge(choice, piece)
        link_hops = tuple(self._link_hops(choice)) if self._step == "route" else ()
        arrives = status == "ok" and all(hop.status == "ok" for hop in link_hops)
        if choice.lists:
            lists = ", ".join(f"{name} (to {route.target})" for name, route in choice.lists)
            status, text = "unknown", f"{text}; but prefix list {lists} is not read, and may win"
        return (Hop(self._step, status, table_id, text, choice.rule), *link_hops), arrives

    def _judge(self, choice: Choice, piece: IPv4Network) -> tuple[Status, str]:
        if choice.rule is None:
            return "broken", f"has no route to {self._far.name}"
        target = choice.target
        sends = f"sends {choice.rule.destination} to {target}"
        if link := self._near.peerings.get(target):
            status, remark = self._judge_link(link, piece, not choice.sends_over(link.id))
        elif choice.rule.route.is_blackhole:
            status, remark = "broken", ", which is gone: a blackhole"
        elif target == LOCAL:
            sends = f"keeps {choice.rule.destination} inside {self._near.name}"
            is_home = self._near.vpc_id == self._far.vpc_id
            status, remark = ("ok", "") if is_home else ("broken", ", whose range overlaps")
        elif target.startswith(INTERNET):
            status, remark = "broken", ", an internet gateway, which leads into no VPC"
        elif target.startswith(NAT):
            status, remark = self._judge_nat(piece)
        elif target.startswith(LINK):
            status, remark = "unknown", ", a link that AWS does not list for this account"
        else:
            kinds = (kind for start, kind in _UNMODELLED.items() if target.startswith(start))
            status, remark = "unknown", f", {next(kinds, 'a target')}, which is not modelled"
        return status, sends + remark

    def _judge_link(
        self, link: Peering, piece: IPv4Network, is_blackhole: bool
    ) -> tuple[Status, str]:
        peer = link.other_than(self._near.vpc.id)
        if peer == self._far.vpc_id:
            if link.status != "active":
                # For a request, the link's own hop says so.
                is_said = self._step == "route"
                return ("ok", "") if is_said else ("broken", f", which is {link.status}")
            return ("broken", ", but AWS marks it a blackhole") if is_blackhole else ("ok", "")
        if is_blackhole or link.status != "active":
            return "broken", f", which is {link.status}: a blackhole"
        ranges = link.ranges.get(peer, ())
        holds_it = any(piece.overlaps(cidr) for cidr in ranges)
        if self._far.vpc_id is None and (holds_it or not ranges):
            return "unknown", f", to {peer}, but nothing gives access to {self._far.name}"
        why = (
            f"not {self._far.name}, whose range overlaps" if holds_it else "which passes nothing on"
        )
        return "broken", f", a link to {self._name_of(link, peer)}, {why}"

    def _judge_nat(self, piece: IPv4Network) -> tuple[Status, str]:
        """Judges a NAT gateway. It forwards from its own address, by its own subnet's table."""
        if self._step != "route":
            return "broken", ", a NAT gateway, which drops replies to what it never sent"
        for router in self._routers.values():
            choice = router.choose(piece)
            is_onward = not choice.target.startswith(NAT) and self._may_arrive(choice, piece)
            if is_onward or choice.lists:
                return "unknown", f", a NAT gateway, which may pass it on by {router.id}"
        return "broken", f", a NAT gateway, and no table leads from there to {self._far.name}"

    def _may_arrive(self, choice: Choice, piece: IPv4Network) -> bool:
        statuses = [self._judge(choice, piece)[0], *(h.status for h in self._link_hops(choice))]
        return "broken" not in statuses

    def _link_hops(self, choice: Choice) -> Iterator[Hop]:
        link = self._near.peerings.get(choice.target)
        if link and link.other_than(self._near.vpc.id) == self._far.vpc_id:
            status: Status = "ok" if link.status == "active" else "broken"
            yield Hop("link", status, link.id, f"is {link.status}", choice.rule)
