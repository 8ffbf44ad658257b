"""Decides which TCP traffic network ACLs and security groups let through."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network

from moorings.network.parts import AclRule, NetworkAcl, SecurityGroup
from moorings.network.ranges import ALL_PORTS, Ports, contains

_EVERY_PROTOCOL = ("-1", "all")
_TCP = ("6", "tcp")
FINAL_RULE = 32767
"""The number of the rule that denies whatever no other matched. The console shows it as `*`."""


@dataclass(frozen=True)
class Passage:
    ports: Ports
    """The ports that get through."""
    allowing: tuple[int, ...]
    denying: tuple[int, ...]
    """Like `allowing`, the numbers of the rules that decided about some port."""


def through_acl(acl: NetworkAcl, peer: IPv4Network, ports: Ports, *, outbound: bool) -> Passage:
    """Returns the ports that pass. For each, the matching rule with the lowest number decides."""
    undecided, passing = ports, ports
    allowing, denying = [], []
    for rule in sorted(acl.rules, key=lambda rule: rule.number):
        is_about_peer = rule.is_outbound == outbound and contains(rule.cidr, peer)
        if is_about_peer and (matched := undecided & _ports_of(rule)):
            undecided -= matched
            if rule.allows:
                allowing.append(rule.number)
            else:
                denying.append(rule.number)
                passing -= matched
    if undecided:
        denying.append(FINAL_RULE)
    return Passage(passing - undecided, tuple(allowing), tuple(denying))


def admitted(groups: Iterable[SecurityGroup], port: int) -> list[tuple[str, IPv4Network]]:
    """Returns each range that may reach the port, with the id of the group that allows it."""
    return [
        (group.id, IPv4Network(source, strict=False))
        for group in groups
        for protocol, first, last, source in group.ingress
        if _opens(protocol, first, last, port)
    ]


def admitted_by_name(groups: Iterable[SecurityGroup], port: int) -> list[str]:
    """Returns the ids of the groups and prefix lists whose members may reach the port."""
    rules = (rule for group in groups for rule in group.references)
    return sorted({name for kind, first, last, name in rules if _opens(kind, first, last, port)})


def _opens(protocol: str, first: int | None, last: int | None, port: int) -> bool:
    return protocol in _EVERY_PROTOCOL or (protocol in _TCP and (first or 0) <= port <= (last or 0))


def _ports_of(rule: AclRule) -> Ports:
    if rule.protocol in _TCP:
        return Ports.between(*rule.ports) if rule.ports else ALL_PORTS
    return ALL_PORTS if rule.protocol in _EVERY_PROTOCOL else Ports()
