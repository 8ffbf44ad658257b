"""The walk, which reasons about ranges, against a model that sends one packet at a time.

The model shares no code with it. Every range here is at least a /26 and every port range ends on
one of a few numbers, so one address per /26 and one port per gap stand for all.
"""

from ipaddress import IPv4Address, IPv4Network
from itertools import product

import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from moorings.network.parts import (
    Endpoint,
    NetworkAcl,
    Peering,
    Route,
    RouteTable,
    SecurityGroup,
    Subnet,
    Vpc,
)
from moorings.network.snapshot import Snapshot, segments_of
from moorings.network.traffic import Traffic
from moorings.network.walk import Terminal, overall, walk
from moorings.reachability.findings import gather
from tests.support.networks import OPEN, acl_rule

pytestmark = pytest.mark.slow

HOME = {"a": "10.1.0.0/23", "b": "10.2.0.0/23"}
SPANS = [
    (443, 443),
    (1, 1023),
    (1024, 65535),
    (32768, 60999),
    (49152, 65535),
    (1024, 49151),
    (0, 65535),
]
PORTS = [22, 443, 1000, 1024, 32768, 49152, 61000]
CLIENT_PORTS, LINUX_PORTS = {1024, 32768, 49152, 61000}, {32768, 49152}
TARGETS = [*["pcx-ab"] * 5, "pcx-other", "pcx-gone", "tgw-1", "igw-1", "nat-1"]


def ranges_near(vpc):
    start = HOME[vpc].removesuffix(".0.0/23")
    ends = (".0.0/23", ".0.0/24", ".1.0/24", ".1.128/25", ".0.64/26")
    return st.sampled_from(["0.0.0.0/0", "10.0.0.0/8", *(start + end for end in ends)])


@st.composite
def vpcs(draw, own, far, *, is_routed=False):
    """`is_routed`: with plain tables, whose faults would hide what the ACLs do, and more rules."""

    def table():
        if is_routed:
            return {"static": {HOME[far]: "pcx-ab"}, "learnt": []}
        usual = {HOME[far]: "pcx-ab"} if draw(st.integers(0, 5)) < 5 else {}
        static = usual | draw(
            st.dictionaries(ranges_near(far), st.sampled_from(TARGETS), max_size=2)
        )
        return {"static": static, "learnt": draw(st.lists(ranges_near(far), max_size=1))}

    def acl():
        rule = st.tuples(
            st.sampled_from(["in", "out"]),
            st.sampled_from(["allow", "deny"]),
            ranges_near(far),
            st.sampled_from([None, *SPANS]),
            st.sampled_from(["6", "6", "17", "-1"]),
        )
        numbers = draw(st.permutations([5, 20, 90, 110]))[
            : 3 if is_routed else draw(st.integers(0, 2))
        ]
        numbered = {number: draw(rule) for number in numbers}
        usual = [r for r in OPEN if draw(st.integers(0, 9)) < 9]
        return [*usual, *(acl_rule(number, *fields) for number, fields in numbered.items())]

    halves = IPv4Network(HOME[own]).subnets()
    return {
        "tables": [table(), table()],
        "acls": [acl(), acl()],
        # None: it names no table or ACL.
        "subnets": [
            (cidr, draw(st.sampled_from([None, 0, 1])), draw(st.sampled_from([None, 0, 1])))
            for cidr in halves
        ],
    }


def network_of(name, vpc, status, group=None):
    def named_by(position, index):
        return tuple(f"{name}-{s[0]}" for s in vpc["subnets"] if s[position] == index)

    def route(target):
        return Route(target, target == "pcx-gone" or (target == "pcx-ab" and status != "active"))

    tables = [
        RouteTable(
            f"rtb-{name}{n}",
            {to: route(via) for to, via in {HOME[name]: "local", **table["static"]}.items()},
            dict.fromkeys(table["learnt"], route("vgw-1")),
            named_by(1, n),
            is_main=n == 0,
        )
        for n, table in enumerate(vpc["tables"])
    ]
    acls = [
        NetworkAcl(f"acl-{name}{n}", tuple(rules), named_by(2, n), is_default=n == 0)
        for n, rules in enumerate(vpc["acls"])
    ]
    subnets = [Subnet(f"{name}-{cidr}", cidr) for cidr, _, _ in vpc["subnets"]]
    links = Peering("pcx-ab", status, "a", "b", {}), Peering("pcx-other", "active", name, "c", {})
    home = Vpc(name, "", IPv4Network(HOME[name]), (IPv4Network(HOME[name]),), {})
    return Snapshot(
        name,
        "r",
        home,
        {table.id: table for table in tables},
        {link.id: link for link in links},
        [Endpoint("vpce-1", {"api": group.id})] if group else [],
        {group.id: group} if group else {},
        segments_of(home, subnets, tables, acls),
    )


def next_hop(table, address):
    for length in range(32, -1, -1):
        prefix = str(IPv4Network((address, length), strict=False))
        if prefix in table["static"]:
            return table["static"][prefix]
        if prefix in table["learnt"]:
            return "vgw-1"
    return None


def passes(rules, outbound, address, port):
    for rule in sorted(rules, key=lambda rule: rule.number):
        first, last = rule.ports or (0, 65535)
        is_for_it = rule.protocol == "-1" or (rule.protocol == "6" and first <= port <= last)
        if is_for_it and rule.is_outbound == outbound and address in rule.cidr:
            return rule.allows
    return False


class Model:
    def __init__(self, a, b, status, let_in):
        self.a, self.b, self.let_in = a, b, let_in
        self.carriers = {"pcx-ab": status == "active", "tgw-1": None, "vgw-1": None}

    def connect(self, client, server, port):
        """The verdict, for one pair of addresses and one port."""
        (near_table, near_acl), (far_table, far_acl) = (
            self._home(self.a, client),
            self._home(self.b, server),
        )
        if not passes(near_acl, True, server, port):
            return "none"
        via = next_hop(near_table, server)
        if via == "nat-1":
            onward = (next_hop(self.a["tables"][s[1] or 0], server) for s in self.a["subnets"])
            may_arrive = any(self.carriers.get(hop, False) is not False for hop in onward)
            return "unknown" if may_arrive else "none"
        if not (arrives := self.carriers.get(via, False)):
            return "unknown" if arrives is None else "none"
        is_let_in = self.let_in is None or any(client in IPv4Network(c) for c in self.let_in)
        answered = {
            own
            for own in CLIENT_PORTS
            if passes(far_acl, True, client, own) and passes(near_acl, False, server, own)
        }
        returns = self.carriers.get(next_hop(far_table, client), False)
        if not (passes(far_acl, False, client, port) and is_let_in and answered):
            return "none"
        if not returns:
            return "unknown" if returns is None else "none"
        return "path" if answered >= LINUX_PORTS else "partial"

    def _home(self, vpc, address):
        [(table, acl)] = [(t, a) for cidr, t, a in vpc["subnets"] if address in cidr]
        return vpc["tables"][table or 0], vpc["acls"][acl or 0]


def addresses(cidr):
    return [IPv4Address(int(block[0]) + 9) for block in cidr.subnets(new_prefix=26)]


examples = settings(
    derandomize=True, deadline=None, max_examples=150, suppress_health_check=[*HealthCheck]
)


@examples
@given(vpcs("a", "b", is_routed=True), vpcs("b", "a", is_routed=True), st.sampled_from([443, None]))
def test_each_packet_fares_as_its_one_finding_says_among_many_acl_rules(a, b, port):
    compare(a, b, "active", port, None, None)


@examples
@given(
    vpcs("a", "b"),
    vpcs("b", "a"),
    st.sampled_from([*["active"] * 6, "pending-acceptance"]),
    st.sampled_from([None, 22, 443]),
    st.none() | st.lists(ranges_near("a"), max_size=2),
    st.sampled_from([None, IPv4Network("10.1.1.0/25")]),
)
def test_each_packet_fares_as_its_one_finding_says(a, b, status, port, let_in, within):
    compare(a, b, status, port, let_in if port else None, within)


def compare(a, b, status, port, let_in, within):
    group = SecurityGroup("sg-1", {("tcp", port, port, cidr): "" for cidr in let_in or ()})
    api = None if let_in is None else group
    source = Terminal(network_of("a", a, status), within)
    destination = Terminal(network_of("b", b, status, api), is_api=api is not None)
    findings = gather(walk(source, destination, Traffic(port=port)), lambda trip: None)
    model, verdicts = Model(a, b, status, let_in), set()

    def holds(parts, address):
        return any(address in cidr for part in parts for cidr in part.ranges)

    clients, servers = (
        addresses(within or IPv4Network(HOME["a"])),
        addresses(IPv4Network(HOME["b"])),
    )
    for client, server in product(clients, servers):
        [found] = [
            f for f in findings if holds(f.sources, client) and holds(f.destinations, server)
        ]
        sent = {each: model.connect(client, server, each) for each in ([port] if port else PORTS)}
        best = min(sent.values(), key=["path", "partial", "unknown", "none"].index)
        assert found.verdict == best, (client, server, found)
        assert {p for p in sent if any(lo <= p <= hi for lo, hi in found.ports.spans)} == {
            p for p, verdict in sent.items() if verdict in ("path", "partial")
        }
        verdicts.add(best)
    verdict = overall(finding.verdict for finding in findings)
    event(verdict)
    assert (verdict == "path", verdict == "none") == (verdicts == {"path"}, verdicts == {"none"})
