"""Converts routes and rules to and from the provider's inputs, as a stack's state has them."""

from collections.abc import Mapping
from ipaddress import ip_network
from typing import Any

from moorings.network.ingress import IngressRule, PortRange, Protocol
from moorings.network.ranges import Cidr

_DESTINATIONS = {4: "destinationCidrBlock", 6: "destinationIpv6CidrBlock"}
_SOURCES = {4: "cidrBlocks", 6: "ipv6CidrBlocks"}
_PROTOCOLS: dict[str, Any] = {"-1": "all", "icmpv6": "icmp"}


def route_inputs(table: str, destination: Cidr) -> dict[str, Any]:
    return {"routeTableId": table, _DESTINATIONS[destination.version]: str(destination)}


def destination_in(inputs: Mapping[str, Any]) -> Cidr:
    return ip_network(next(filter(None, map(inputs.get, _DESTINATIONS.values()))))


def rule_inputs(rule: IngressRule) -> dict[str, Any]:
    first, last = port_inputs(rule.protocol, rule.ports)
    return {
        "type": "ingress",
        "securityGroupId": rule.group,
        "protocol": protocol_input(rule.protocol, rule.source),
        "fromPort": first,
        "toPort": last,
        _SOURCES[rule.source.version]: [str(rule.source)],
    }


def protocol_input(protocol: Protocol, source: Cidr | None) -> str:
    if protocol == "icmp" and source and source.version == 6:
        return "icmpv6"
    return "-1" if protocol == "all" else protocol


def port_inputs(protocol: Protocol, ports: PortRange | None) -> PortRange:
    return ports or ((-1, -1) if protocol == "icmp" else (0, 0))


def rule_in(inputs: Mapping[str, Any]) -> IngressRule:
    [source] = next(filter(None, map(inputs.get, _SOURCES.values())))
    protocol = _PROTOCOLS.get(inputs["protocol"], inputs["protocol"])
    ports = (int(inputs["fromPort"]), int(inputs["toPort"])) if protocol in ("tcp", "udp") else None
    return IngressRule(inputs["securityGroupId"], ip_network(source), protocol, ports)
