"""The walk against a model that sends single packets, for each protocol and IP version.

The model shares no code with the walk, and knows what the walk cannot: the entries of lists that
may not be read, who is in a group, and what gateways and the internet do. So whatever the walk is
sure of has to come true, and where nothing is hidden it has to be sure.
"""

from collections import Counter
from dataclasses import replace
from ipaddress import ip_network
from itertools import product
from random import Random

import pytest

from moorings.clients import ec2
from moorings.network.parts import Peering, PrefixList, Vpc
from moorings.network.snapshot import Snapshot, segments_of
from moorings.network.traffic import Traffic
from moorings.network.walk import Terminal, walk

pytestmark = pytest.mark.slow

HOME = {
    "a": {4: ip_network("10.1.0.0/23"), 6: ip_network("2600:1f18:a::/63")},
    "b": {4: ip_network("10.2.0.0/23"), 6: ip_network("2600:1f18:b::/63")},
}
EVERYWHERE = {4: ip_network("0.0.0.0/0"), 6: ip_network("::/0")}
SPANS = [(53, 53), (443, 443), (0, 1023), (1024, 65535), (32768, 60999), (49152, 65535), (0, 65535)]
PORTS = [22, 53, 443, 1024, 32768, 49152, 61000]
CLIENT_PORTS, LINUX_PORTS = {1024, 32768, 49152, 61000}, {32768, 49152}
ICMP_TYPES = [(-1, -1), (-1, -1), (8, -1), (8, 0), (8, 1), (0, 0), (128, 0), (129, -1), (3, 4)]
NUMBERS = {("tcp", 4): 6, ("tcp", 6): 6, ("udp", 4): 17, ("udp", 6): 17}
NUMBERS |= {("icmp", 4): 1, ("icmp", 6): 58}
NAMES = {-1: "-1", 6: "tcp", 17: "udp", 1: "icmp", 58: "icmpv6"}
ECHO = {4: (8, 0), 6: (128, 129)}
WORLDS = 120


class World:
    """Two linked VPCs of two subnets each. Most rules are about the traffic in question."""

    def __init__(self, seed, protocol, version):
        self.random = random = Random(f"{seed} {protocol} {version}")
        self.protocol, self.version, self.number = protocol, version, NUMBERS[protocol, version]
        self.has_secrets = seed % 2 == 1
        self.lists, self.unread = {}, set()
        self.is_member, self.gateway_carries, self.is_advertised = (
            random.random() < 0.5 for _ in range(3)
        )
        self.subnets = {
            vpc: [{"table": self._table(far), "acl": self._acl(far)} for _ in range(2)]
            for vpc, far in ("ab", "ba")
        }
        self.groups = [self._group() for _ in range(random.randrange(3))]

    def _range(self, vpc):
        """No range is narrower than a quarter of the VPC."""
        version = self.version if self.random.random() < 0.85 else 10 - self.version
        home = HOME[vpc][version]
        return self.random.choice([EVERYWHERE[version], home, *home.subnets(), *home.subnets(2)])

    def _list(self, vpc):
        name, entries = f"pl-{len(self.lists):017}", [self._range(vpc) for _ in range(3)]
        self.lists[name] = [entry for entry in entries if entry.version == entries[0].version]
        if self.has_secrets and self.random.random() < 0.4:
            self.unread.add(name)
        return name

    def _table(self, far):
        random, static, learnt = self.random, {}, []
        targets = ["pcx-ab", "pcx-ab", "pcx-other"]
        if self.has_secrets:
            targets += ["tgw-1", "igw-1", "eigw-1" if self.version == 6 else "igw-1"]
            learnt = [self._range(far) for _ in range(random.random() < 0.3)]
        if random.random() < 0.8:
            static = dict.fromkeys(HOME[far].values(), "pcx-ab")
        static |= {self._range(far): random.choice(targets) for _ in range(random.randrange(2))}
        # Two lists may tie, and nobody can read which of them AWS has picked.
        number = random.randrange(3 if self.has_secrets else 2)
        listed = [(self._list(far), random.choice(targets)) for _ in range(number)]
        return {"static": static, "listed": listed, "learnt": learnt}

    def _traffic(self):
        number = self.random.choice([self.number] * 5 + [*NAMES])
        return number, *self.random.choice(ICMP_TYPES if number in (1, 58) else SPANS)

    def _acl(self, far):
        random = self.random
        rules = [
            (100 + version, is_out, True, EVERYWHERE[version], -1, None, None)
            for version, is_out in product((4, 6), (True, False))
            if random.random() < 0.93
        ]
        for number in random.sample([5, 20, 90, 110], random.randrange(4)):
            is_out, allows = random.random() < 0.5, random.random() < 0.5
            rules.append((number, is_out, allows, self._range(far), *self._traffic()))
        return rules

    def _group(self):
        makers = [self._range, self._range, self._list]
        makers += [lambda vpc: "sg-of-a"] * self.has_secrets
        return [(*self._traffic(), self.random.choice(makers)("a")) for _ in range(3)]

    # The model.

    def send(self, client, server, port):
        """Returns whether the request arrives, and the client ports to which a reply does."""
        near, far = self._subnet("a", client), self._subnet("b", server)
        request, reply = ECHO[self.version] if self.protocol == "icmp" else (port, None)
        there, back = self._next_hop(near, server), self._next_hop(far, client)
        is_public = there in ("igw-1", "eigw-1")
        if not (
            self._passes(near, True, server, request)
            and (self._enters(far) if is_public else self._carries(there))
            and self._passes(far, False, client, request)
            and self._is_let_in(client, request)
        ):
            return False, set()
        returns = self._carries(back) or (back == "igw-1" and (is_public or self._enters(near)))
        return True, {
            own
            for own in CLIENT_PORTS
            for to in [own if reply is None else reply]
            if returns
            and self._passes(far, True, client, to)
            and self._passes(near, False, server, to)
        }

    def _subnet(self, vpc, address):
        halves = HOME[vpc][self.version].subnets()
        return next(s for s, half in zip(self.subnets[vpc], halves, strict=True) if address in half)

    def _routes(self, subnet):
        table = subnet["table"]
        yield from table["static"].items()
        for name, target in reversed(table["listed"]):
            yield from ((entry, target) for entry in self.lists[name])
        yield from ((cidr, "vgw-1") for cidr in table["learnt"])

    def _next_hop(self, subnet, address):
        longest, target = -1, None
        for cidr, via in self._routes(subnet):
            if address in cidr and cidr.prefixlen > longest:
                longest, target = cidr.prefixlen, via
        return target

    def _carries(self, target):
        return target == "pcx-ab" or (target in ("tgw-1", "vgw-1") and self.gateway_carries)

    def _enters(self, subnet):
        is_public = any(to.version == 6 and via == "igw-1" for to, via in self._routes(subnet))
        return self.version == 6 and self.is_advertised and is_public

    def _fits(self, number, first, last, packet):
        if number != self.number:
            return number == -1
        if self.protocol == "icmp":
            return first in (-1, packet) and last in (-1, 0)
        return first <= packet <= last

    def _passes(self, subnet, is_out, address, packet):
        for _, direction, allows, cidr, *traffic in sorted(subnet["acl"], key=lambda r: r[0]):
            if direction == is_out and address in cidr and self._fits(*traffic, packet):
                return allows
        return False

    def _is_let_in(self, client, packet):
        return not self.groups or any(
            self.is_member
            if source == "sg-of-a"
            else any(client in cidr for cidr in self.lists.get(source, [source]))
            for group in self.groups
            for *traffic, source in group
            if self._fits(*traffic, packet)
        )

    # The same, as AWS lists it.

    def terminals(self):
        groups = tuple(self._listed_group(n, rules) for n, rules in enumerate(self.groups))
        return Terminal(self._snapshot("a")), Terminal(self._snapshot("b"), groups=groups)

    def _as_read(self, names):
        return {n: PrefixList(None if n in self.unread else tuple(self.lists[n])) for n in names}

    def _snapshot(self, name):
        home, subnets, tables, acls = HOME[name], [], [], []
        for n, (ipv4, ipv6) in enumerate(zip(home[4].subnets(), home[6].subnets(), strict=True)):
            own, held = self.subnets[name][n], {"SubnetId": f"subnet-{name}{n}"}
            block = {"Ipv6CidrBlock": str(ipv6), "Ipv6CidrBlockState": {"State": "associated"}}
            ranges = {"CidrBlock": str(ipv4), "Ipv6CidrBlockAssociationSet": [block]}
            subnets.append(ec2._subnet(held | ranges))
            table = {"RouteTableId": f"rtb-{name}{n}", "Associations": [held | {"Main": n == 0}]}
            table = ec2._route_table(table | {"Routes": [*listed_routes(home, own["table"])]})
            tables.append(replace(table, prefix_lists=self._as_read(dict(own["table"]["listed"]))))
            acl = {"NetworkAclId": f"acl-{name}{n}", "Associations": [held], "IsDefault": n == 0}
            acls.append(ec2._network_acl(acl | {"Entries": [listed_entry(*r) for r in own["acl"]]}))
        links = [Peering("pcx-ab", "active", "a", "b", {})]
        links.append(Peering("pcx-other", "active", name, "c", {}))
        vpc = Vpc(name, "1", home[4], (home[4],), {}, (home[6],))
        by_id = ({each.id: each for each in listed} for listed in (tables, links))
        return Snapshot(name, "r", vpc, *by_id, segments=segments_of(vpc, subnets, tables, acls))

    def _listed_group(self, n, rules):
        permissions = [listed_permission(*rule) for rule in rules]
        group = ec2._group({"GroupId": f"sg-{n}", "IpPermissions": permissions})
        return replace(group, prefix_lists=self._as_read({r[3] for r in rules} & {*self.lists}))


def listed_routes(home, table):
    keys = {"pcx": "VpcPeeringConnectionId", "tgw": "TransitGatewayId"}
    keys["eigw"] = "EgressOnlyInternetGatewayId"

    def route(to, target):
        kind = "PrefixListId" if isinstance(to, str) else f"{'Ipv6' * (to.version == 6)}CidrBlock"
        return {f"Destination{kind}": str(to), keys.get(target.split("-")[0], "GatewayId"): target}

    yield from (route(cidr, "local") for cidr in home.values())
    yield from (route(*each) for each in (*table["static"].items(), *table["listed"]))
    yield from (
        route(to, "vgw-1") | {"Origin": "EnableVgwRoutePropagation"} for to in table["learnt"]
    )


def listed_entry(number, is_out, allows, cidr, protocol, first, last):
    entry = {"RuleNumber": number, "Egress": is_out, "Protocol": str(protocol)}
    entry |= {"RuleAction": "allow" if allows else "deny"}
    entry[f"{'Ipv6' * (cidr.version == 6)}CidrBlock"] = str(cidr)
    if protocol in (1, 58):
        return entry | {"IcmpTypeCode": {"Type": first, "Code": last}}
    return entry | ({} if protocol == -1 else {"PortRange": {"From": first, "To": last}})


def listed_permission(protocol, first, last, source):
    rule = {"IpProtocol": NAMES[protocol]}
    rule |= {} if protocol == -1 else {"FromPort": first, "ToPort": last}
    if source == "sg-of-a":
        return rule | {"UserIdGroupPairs": [{"GroupId": source, "VpcId": "a", "UserId": "1"}]}
    if isinstance(source, str):
        return rule | {"PrefixListIds": [{"PrefixListId": source}]}
    if source.version == 6:
        return rule | {"Ipv6Ranges": [{"CidrIpv6": str(source)}]}
    return rule | {"IpRanges": [{"CidrIp": str(source)}]}


def fate(world, client, server, port):
    arrives, answered = world.send(client, server, port)
    if answered >= LINUX_PORTS:
        return "path"
    return "partial" if answered or (arrives and world.protocol == "udp") else "none"


def has(ports, port):
    return any(first <= port <= last for first, last in ports.spans)


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("protocol", ["tcp", "udp", "icmp"])
def test_what_the_walk_is_sure_of_comes_true_for_each_packet(protocol, version):
    seen = Counter()
    clients, servers = ([part[9] for part in HOME[vpc][version].subnets(2)] for vpc in "ab")
    for seed in range(WORLDS):
        world = World(seed, protocol, version)
        port = None if protocol == "icmp" else world.random.choice([None, None, 53, 443])
        trips = walk(*world.terminals(), Traffic(protocol, port, version))
        for client, server in product(clients, servers):
            [trip] = [t for t in trips if client in t.source.cidr and server in t.destination.cidr]
            seen[trip.verdict] += 1
            assert world.has_secrets or (trip.verdict != "unknown" and not trip.doubtful), seed
            assert bool(trip.ports) == (trip.verdict != "none"), seed
            for each in [port] if port else PORTS:
                if not (has(trip.ports, each) or has(trip.doubtful, each)):
                    assert fate(world, client, server, each) == "none", (seed, each, trip.hops)
                elif has(trip.ports, each) and trip.verdict != "unknown":
                    assert fate(world, client, server, each) == trip.verdict, (
                        seed,
                        each,
                        trip.hops,
                    )
    verdicts = {"path", "none", "unknown", *["partial"] * (protocol != "icmp")}
    assert {verdict for verdict, number in seen.items() if number >= 5} == verdicts, seen
