"""Which state each link is in."""

import pytest

from moorings.network.parts import Route
from moorings.problems import Failure, Problem, errors_in
from moorings.topology.evidence import StackStates
from moorings.topology.model import State
from tests.support.fleet import Fleet, offline_id, pair, two_stacks
from tests.support.topology import Estate, every_state

pytestmark = pytest.mark.slow

LINK, ORDERS = "alder-to-birch", "cedar-to-orders"
UNREADABLE = (Problem("backend_failed", "the bucket cannot be read"),)


@pytest.fixture
def estate(tmp_path):
    return Estate(two_stacks(), tmp_path).apply()


def states(topology):
    return {peering.name: ", ".join(peering.states) for peering in topology.peerings}


def link(topology, name=LINK):
    [found] = [peering for peering in topology.peerings if peering.name == name]
    return found


def network(topology, name):
    [found] = [each for each in topology.networks if each.name == name]
    return found


def codes(topology):
    return {problem.code for problem in errors_in(topology.problems)}


def test_each_state(tmp_path):
    topology = every_state(tmp_path).topology()
    assert states(topology) == {state: state for state in State}
    assert codes(topology) == {"aws_failed"}
    assert all(peering.notes for peering in topology.peerings if peering.name != "healthy")


def test_an_applied_fleet_is_healthy_and_grouped_by_the_owners_of_its_vpcs(estate, line_at):
    topology = estate.topology()
    assert (states(topology), topology.problems) == ({LINK: "healthy", ORDERS: "healthy"}, ())
    titles = {account.id: account.title for account in topology.accounts}
    assert {each.name: titles[each.account_id] for each in topology.networks} == {
        **{name: estate.fleet.uid(f"{name}-aws") for name in ("alder", "birch", "cedar")},
        "orders": "shop",
    }
    assert line_at(link(topology)) == f"name: {LINK}"
    assert link(topology).stack == "vpc-peerings.netops"


def test_the_order_of_files_and_entries_changes_nothing(tmp_path):
    estate = every_state(tmp_path)
    before = estate.topology()
    for things in (estate.live, estate.held, estate.fleet.files, estate.fleet.world["vpcs"]):
        for key in reversed(list(things)):
            things[key] = things.pop(key)
    assert estate.topology() == before


@pytest.mark.parametrize(("silent", "sender"), [("alder", "birch"), ("birch", "alder")])
def test_losing_one_sides_routes_is_one_way_from_the_other(estate, silent, sender):
    estate.unroute(LINK, silent)
    found = link(estate.topology())
    assert found.states == ("one-way", "drifted")
    assert found.ends == (offline_id(sender), offline_id(silent))
    assert {(drift.kind, drift.noun) for drift in found.drift} == {("missing", "route")}


@pytest.mark.parametrize(
    ("destination", "target", "is_blackhole", "expected"),
    [
        ("10.1.0.0/16", None, False, "healthy"),
        ("10.1.4.0/24", None, False, "healthy"),
        ("pl-0123", None, False, "healthy"),
        ("10.9.0.0/16", None, False, "one-way"),
        ("fd00::/8", None, False, "one-way"),
        ("10.1.0.0/16", None, True, "one-way"),
        ("10.1.0.0/16", "tgw-1", False, "one-way"),
    ],
)
def test_a_route_of_somebody_elses_counts_if_it_leads_over_the_link(
    tmp_path, destination, target, is_blackhole, expected
):
    fleet = pair()
    fleet.entry(f"{LINK}-accepted")["manageRoutes"] = False
    estate = Estate(fleet, tmp_path).apply()
    estate.routes["rtb-birch-0", destination] = Route(target or estate.live[LINK].id, is_blackhole)
    assert states(estate.topology()) == {LINK: expected}


@pytest.mark.parametrize(
    ("meddle", "nouns"),
    [
        (lambda estate: estate.rules.clear(), {"rule"}),
        (lambda estate: estate.change(LINK, tags={}), {"link"}),
        (lambda estate: estate.change(LINK, status="deleted"), {"link"}),
        (lambda estate: estate.live.pop(LINK), {"link"}),
        (lambda e: e.fleet.world["vpcs"]["birch"]["route_tables"].update(new={}), {"route table"}),
    ],
)
def test_what_drift_would_report_is_drifted(estate, meddle, nouns):
    meddle(estate)
    topology = estate.topology()
    assert states(topology) == {LINK: "drifted", ORDERS: "healthy"}
    assert {drift.noun for drift in link(topology).drift} == nouns


def test_a_link_that_was_made_again_by_hand_is_drawn_beside_the_lost_one(estate):
    estate.change(LINK, status="deleted")
    estate.link_by_hand("again", "alder", "birch")
    found = states(estate.topology())
    assert (found[LINK], found["pcx-again"]) == ("drifted", "unmanaged, unrouted")


def test_a_cluster_that_is_gone_is_drifted_and_an_error(estate):
    del estate.fleet.world["vpcs"]["birch"]
    topology = estate.topology()
    assert states(topology) == {LINK: "drifted", ORDERS: "healthy"}
    assert (network(topology, "birch").presence, codes(topology)) == ("absent", {"vpc_not_found"})


def test_a_cluster_with_no_vpc_yet_is_pending_and_no_error(estate):
    estate.fleet.cluster("elm", "10.8.0.0/16").peer("elm", "alder").mesh("elm", "shop", {})
    del estate.fleet.world["vpcs"]["elm"]
    topology = estate.topology()
    found = states(topology)
    assert (found["elm-to-alder"], found[f"elm-mesh_shop-{offline_id('orders')}"]) == 2 * (
        "pending",
    )
    assert link(topology, "elm-to-alder").notes == ("elm has no VPC yet.",)
    assert network(topology, "elm").account_id == estate.fleet.uid("elm-aws")
    assert not codes(topology)


def test_a_named_vpc_that_does_not_exist_is_pending_and_an_error(estate):
    estate.unmake(ORDERS)
    del estate.fleet.world["vpcs"]["orders"]
    topology = estate.topology()
    assert link(topology, ORDERS).notes == ("orders was not found.",)
    assert (states(topology)[ORDERS], codes(topology)) == ("pending", {"vpc_not_found"})


def test_a_link_that_is_not_accepted_is_pending(estate):
    estate.change(LINK, status="pending-acceptance")
    estate.unroute(LINK, "birch")
    assert states(estate.topology())[LINK] == "pending"


@pytest.mark.parametrize("edit", [{"name": "renamed"}, {"manageRoutes": False}])
def test_an_edit_that_is_not_applied_is_pending(estate, edit):
    estate.fleet.entry(LINK).update(edit)
    assert states(estate.topology()) == {edit.get("name", LINK): "pending", ORDERS: "healthy"}


def test_an_entry_marked_for_deletion_is_undeclared(estate):
    estate.fleet.entry(LINK)["delete"] = True
    assert states(estate.topology())[LINK] == "undeclared"


@pytest.mark.parametrize("account", [(), ("netops",), ("shop",)])
def test_a_link_that_belongs_to_another_stack_now_is_pending(estate, account):
    estate.fleet.manage("birch", "shop")
    found = link(estate.topology(account=account))
    assert found.states == ("pending",)
    assert f"moorings move {LINK}" in found.notes[0]


def test_before_adopt_every_link_is_unmanaged_and_drawn_once(estate):
    estate.held.clear()
    topology = estate.topology()
    assert states(topology) == {LINK: "unmanaged", ORDERS: "unmanaged"}
    assert link(topology).peering_id == estate.live[LINK].id


def test_stray_links_are_drawn_with_what_is_known_of_the_far_end(estate):
    estate.fleet.network("spare", "shop", "10.70.0.0/16", tags={"Name": "spare"})
    estate.link_by_hand("near", "alder", "spare")
    estate.link_by_hand("far", "stranger", "alder")
    estate.link_by_hand("asked", "stranger", "birch", "pending-acceptance")
    estate.link_by_hand("old", "alder", "cedar", "deleted")
    topology = estate.topology()
    assert states(topology) == {
        LINK: "healthy",
        ORDERS: "healthy",
        "pcx-near": "unmanaged, unrouted",
        "pcx-far": "unmanaged",
        "pcx-asked": "pending, unmanaged",
    }
    assert network(topology, "spare").cidrs == ("10.70.0.0/16",)
    assert network(topology, offline_id("stranger")).presence == "outside"
    assert link(topology, "pcx-far").requester_routes is None


@pytest.mark.parametrize("is_applied", [True, False])
def test_a_failed_lookup_is_unknown_and_leaves_the_rest(estate, is_applied):
    if not is_applied:
        estate.unmake(LINK)
    estate.denied.add("birch-aws")
    topology = estate.topology()
    assert states(topology) == {LINK: "unknown", ORDERS: "healthy"}
    assert (network(topology, "birch").presence, codes(topology)) == ("unknown", {"aws_failed"})
    assert len(topology.problems) == 1


def test_a_failed_lookup_of_an_undeclared_link_is_unknown(estate):
    estate.fleet.remove(LINK)
    estate.denied.add("birch-aws")
    topology = estate.topology()
    assert (states(topology)[LINK], codes(topology)) == ("unknown", {"aws_failed"})


@pytest.mark.parametrize(("is_applied", "links"), [(True, 2), (False, 1)])
def test_a_mesh_that_cannot_be_listed_is_unknown(tmp_path, is_applied, links):
    fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16").mesh("alder", "netops", {})
    fleet.network("one", "netops", "10.5.0.0/16").network("two", "netops", "10.6.0.0/16")
    estate = Estate(fleet, tmp_path)
    if is_applied:
        estate.apply()
    estate.denied.add("netops")
    assert list(states(estate.topology()).values()) == ["unknown"] * links


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda fleet: fleet.entries("birch").clear(), "no_matching_peering"),
        (lambda fleet: fleet["alder"]["network"].update(vpc="nonsense"), "invalid_value"),
        (lambda fleet: fleet["alder"]["network"].update(vpc="10.99.0.0/16"), "vpc_not_found"),
    ],
)
def test_a_link_behind_a_faulty_entry_is_unknown_not_undeclared(estate, edit, code):
    edit(estate.fleet)
    topology = estate.topology()
    assert (states(topology), codes(topology)) == ({LINK: "unknown", ORDERS: "healthy"}, {code})


def test_an_unreadable_stack_leaves_its_links_and_all_strays_unknown(estate):
    stacks = StackStates({"shop": estate.states()["shop"]}, {"netops": UNREADABLE})
    assert states(estate.topology(stacks=stacks)) == {LINK: "unknown", ORDERS: "healthy"}
    assert not codes(estate.topology(stacks=stacks, account=["shop"]))
    estate.link_by_hand("whose", "cedar", "stranger")
    topology = estate.topology(stacks=stacks, account=["shop"])
    assert (states(topology)["pcx-whose"], codes(topology)) == ("unknown", {"backend_failed"})


def test_without_a_backend_all_is_unknown(estate):
    topology = estate.topology(stacks=StackStates(backend_problems=UNREADABLE))
    assert (set(states(topology).values()), topology.problems) == ({"unknown"}, UNREADABLE)


def test_a_disabled_cluster_is_drawn_and_said_to_be_left_alone(estate):
    estate.fleet["alder"]["disable"] = {"integrations": ["terraform-vpc-peerings"]}
    found = link(estate.topology())
    assert found.states == ("healthy",)
    assert "alder disables" in found.notes[0]


def test_a_disabled_account_is_left_alone_unless_it_is_owned(estate):
    estate.fleet["netops"]["disable"] = {"integrations": ["terraform-vpc-peerings"]}
    assert "account netops is disabled" in link(estate.topology()).notes[0]
    assert link(estate.topology(owns=["netops"])).notes == ()


def test_a_cluster_is_one_vpc_even_if_one_of_its_roles_fails(estate):
    estate.fleet.link("alder", "orders", assumeRole=estate.fleet.role("birch"))
    topology = estate.topology()
    assert link(topology, "alder-to-orders").requester == network(topology, "alder").key


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"account": ["shop"]}, "--account shop"),
        ({"exclude_account": ["netops"]}, "--exclude-account netops"),
        ({"clusters": ["cedar"]}, "--cluster cedar"),
    ],
)
def test_what_is_not_chosen_is_not_looked_up(estate, choice, words):
    estate.denied |= {"alder-aws", "birch-aws"}
    topology = estate.topology(**choice)
    assert (states(topology), topology.problems) == ({ORDERS: "healthy"}, ())
    assert topology.selection == words


def test_another_stacks_link_at_a_chosen_vpc_is_not_a_stray(tmp_path):
    estate = Estate(two_stacks().link("alder", "orders"), tmp_path).apply()
    assert states(estate.topology(account=["netops"])) == {LINK: "healthy"}
    estate.link_by_hand("elsewhere", "birch", "stranger")
    assert states(estate.topology(["alder"])) == {LINK: "healthy", "alder-to-orders": "healthy"}


def test_a_mistyped_cluster_is_wrong_usage(estate):
    with pytest.raises(Failure) as caught:
        estate.topology(["aldr"])
    [problem] = caught.value.problems
    assert (problem.code, "`alder`" in problem.remedy) == ("usage", True)


def test_an_empty_picture_warns(estate):
    topology = estate.topology(["cedar"], account=["netops"])
    assert (topology.peerings, [p.code for p in topology.problems]) == ((), ["no_links"])
