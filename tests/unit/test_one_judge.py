"""`reach`, `graph`, `drift` and plans against a model that routes one address at a time.

The model shares no code with them. Every range here is at least a /18, so one address of each
/18 stands for all.
"""

import re
from dataclasses import replace
from ipaddress import IPv4Network
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from moorings.contract.integration import Drift
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.network.parts import Route
from moorings.reachability.question import ask
from moorings.settings import Settings
from moorings.sources.folder import load_inventory
from moorings.topology.chart import chart
from moorings.topology.evidence import StackStates
from tests.support.applied import Applied
from tests.support.fleet import Fleet

pytestmark = pytest.mark.slow

HOME = {"alder": "10.1.0.0/16", "birch": "10.2.0.0/16"}
PEER = {"alder": "birch", "birch": "alder"}
TABLES = {"alder": ["rtb-alder-0", "rtb-alder-1", "rtb-alder-2"]}
TABLES["birch"] = ["rtb-birch-0", "rtb-birch-1"]
OWNER = {table: vpc for vpc, tables in TABLES.items() for table in tables}
NAME, LINK = "alder-to-birch", "pcx-alder-birch"
OVER_LINK = Route(LINK, False)
ELSEWHERE = [Route(to, False) for to in ("tgw-1", "igw-1", "nat-1", "pcx-other")]
ROUTES = st.sampled_from([OVER_LINK, OVER_LINK, *ELSEWHERE, Route("pcx-gone", True)])


def far_range(table):
    return HOME[PEER[OWNER[table]]]


def addresses(table):
    return {part[9] for part in IPv4Network(far_range(table)).subnets(new_prefix=18)}


def winner(routes, address):
    """The destination with the longest prefix that holds the address."""
    prefixes = (str(IPv4Network((address, length), strict=False)) for length in range(32, -1, -1))
    return next((prefix for prefix in prefixes if prefix in routes), None)


def within(cidrs, candidates):
    return {a for a in candidates if any(a in IPv4Network(cidr) for cidr in cidrs)}


@st.composite
def routes_of(draw, table):
    far = IPv4Network(far_range(table))
    narrower = [str(part) for length in (17, 18) for part in far.subnets(new_prefix=length)]
    others = st.sampled_from([*narrower, "10.0.0.0/8", "0.0.0.0/0", "10.9.0.0/16", "fd00::/8"])
    routes = {**draw(st.dictionaries(others, ROUTES, max_size=3))}
    if own := draw(st.sampled_from([OVER_LINK] * 3 + [None]) | st.just(OVER_LINK) | ROUTES):
        routes[str(far)] = own
    return routes


class Pair:
    """An applied link between two clusters, with routes that a test sets."""

    def __init__(self, folder):
        fleet = Fleet().account("netops")
        for name, cidr in HOME.items():
            fleet.cluster(name, cidr, tables=len(TABLES[name]))
        self.applied = Applied(fleet.peer("alder", "birch"), folder)
        self.cloud, self.state = self.applied.cloud, self.applied.state
        [link] = self.state.items.values()
        self.cloud.links[LINK] = replace(self.cloud.links[LINK], tags=link.requester.tags)
        self.context = SimpleNamespace(
            inventory=load_inventory(folder), ec2=self.cloud, settings=Settings()
        )
        fleet.remove(NAME)

    def set_routes(self, tables):
        for table, routes in tables.items():
            self.cloud.routes[table] = {HOME[OWNER[table]]: Route("local", False), **routes}

    def sent_by_reach(self):
        sent = {table: set() for table in OWNER}
        for source, destination in PEER.items():
            for finding in ask(self.context, source, destination).findings:
                there = [hop for hop in finding.hops if hop.step in ("route", "link")]
                if all(hop.status == "ok" for hop in there):
                    cidrs = [cidr for part in finding.destinations for cidr in part.ranges]
                    for table in (part.route_table for part in finding.sources):
                        sent[table] |= within(cidrs, addresses(table))
        return sent

    def lost_by_deleting(self):
        """Reads the plan's words, which leave out a side that loses everything."""
        lost = {table: set() for table in OWNER}
        for change in self.applied.plan().stacks[0].reachability:
            lost |= {table: addresses(table) for table in change.route_tables}
            for vpc, named, cidrs in re.findall(
                r"(alder|birch)(?: \(([^)]*)\))? to ([\d./, ]+\d)", change.detail
            ):
                for table in named.split(", ") if named else TABLES[vpc]:
                    lost[table] = within(cidrs.split(", "), addresses(table))
        return lost

    def graph(self):
        [link] = chart(self.context, StackStates({"netops": self.state})).peerings
        return link

    def drift(self):
        found = VpcPeerings().drift(self.context, self.state, [])
        return [drift for drift in found if isinstance(drift, Drift) and drift.item == NAME]

    def desired(self):
        return VpcPeerings().desire(self.context, {"netops": self.state}).stacks["netops"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return Pair(tmp_path_factory.mktemp("inventory"))


INTACT = {table: {far_range(table): OVER_LINK} for table in OWNER}
HALVES_ELSEWHERE = dict.fromkeys(["10.1.0.0/17", "10.1.128.0/17"], ELSEWHERE[0])


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=[*HealthCheck])
@given(tables=st.fixed_dictionaries({table: routes_of(table) for table in OWNER}))
@example(tables=INTACT)
@example(tables=INTACT | {table: INTACT[table] | HALVES_ELSEWHERE for table in TABLES["birch"]})
def test_all_four_agree_on_what_each_table_sends_over_the_link(pair, tables):
    pair.set_routes(tables)
    sent = {
        table: {a for a in addresses(table) if routes.get(winner(routes, a)) == OVER_LINK}
        for table, routes in tables.items()
    }
    senders = {OWNER[table] for table in tables if sent[table]}

    assert pair.sent_by_reach() == sent

    assert pair.lost_by_deleting() == (sent if len(senders) == 2 else {t: set() for t in tables})

    link = pair.graph()
    drawn = {table: set(to) for table, to in (link.requester_routes | link.accepter_routes).items()}
    assert drawn == {
        table: {
            to
            for to, route in routes.items()
            if route == OVER_LINK and "." in to and within([to], sent[table])
        }
        for table, routes in tables.items()
    }
    assert ("one-way" in link.states, "unrouted" in link.states) == (len(senders) == 1, not senders)

    repairable = {(far_range(t), t) for t in tables if tables[t].get(far_range(t)) != OVER_LINK}
    overriding = {
        (to, table)
        for table, routes in tables.items()
        for address in addresses(table) - sent[table]
        if (to := winner(routes, address)) and IPv4Network(to).prefixlen > 16
    }
    added = {
        (to, table)
        for table, routes in tables.items()
        for to, route in routes.items()
        if route == OVER_LINK and to != far_range(table)
    }
    drift = pair.drift()
    assert {tuple(d.subject.split()[0:3:2]) for d in drift} == repairable | overriding | added
    assert (list(link.drift), "drifted" in link.states) == (drift, bool(drift))
    assert drift or all(sent[table] == addresses(table) for table in tables)

    # The engine is skipped unless an apply could repair something.
    assert bool(pair.desired().settled) == (not repairable)


def test_someone_elses_more_specific_route_is_drift_and_no_work_for_an_apply(pair):
    pair.set_routes(INTACT)
    before = pair.desired()
    pair.cloud.route("alder-1", "10.2.8.0/24", "tgw-1")
    [drift] = pair.drift()
    assert (drift.kind, drift.noun, drift.subject, drift.field, drift.expected, drift.actual) == (
        *("changed", "overriding route", "10.2.8.0/24 in rtb-alder-1 of alder"),
        *("target", LINK, "tgw-1"),
    )
    assert pair.graph().states == ("drifted",)
    after = pair.desired()
    assert (after.items, after.settled, after.problems) == (before.items, before.settled, [])
    assert after.settled
