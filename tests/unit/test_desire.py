"""Desired state, from an inventory and a snapshot."""

from itertools import combinations
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.network.parts import Endpoint
from moorings.problems import Failure
from moorings.settings import Quotas, Settings
from moorings.sources.folder import load_inventory
from moorings.vpcs.snapshots import api_group_id
from tests.support.fleet import Fleet, account_file, offline_id, pair, ref, two_stacks
from tests.support.offline import desires_of
from tests.support.topology import Estate

CLUSTERS, VPCS = ("c0", "c1", "c2", "c3"), ("v0", "v1")
PROPERTY = settings(derandomize=True, deadline=None, max_examples=30)


def codes(desired):
    return {problem.code for problem in desired.problems}


@st.composite
def fleets(draw):
    fleet = Fleet().account("netops").account("shop")
    for number, name in enumerate(CLUSTERS):
        infra, region = (
            draw(st.sampled_from(["netops", "shop"])),
            draw(st.sampled_from(["us-east-1", "eu-west-1"])),
        )
        fleet.cluster(
            name,
            f"10.{number}.0.0/16",
            region,
            infra=infra,
            api=draw(st.booleans()),
            tables=draw(st.integers(1, 3)),
        )
    for number, name in enumerate(VPCS):
        fleet.vpc(name, "shop", f"10.5{number}.0.0/16", tables=2)
    fleet.network("meshed", "netops", "10.70.0.0/16").mesh("c0", "netops", {})
    for ends in draw(st.sets(st.sampled_from(list(combinations(CLUSTERS, 2))), min_size=1)):
        fleet.peer(*draw(st.permutations(ends)))
    for cluster, vpc in draw(st.sets(st.tuples(st.sampled_from(CLUSTERS), st.sampled_from(VPCS)))):
        fleet.link(cluster, vpc)
    return fleet


def links_of(fleet, tmp_path_factory):
    stacks = desires_of(fleet, tmp_path_factory.getbasetemp() / "desire")
    assert not any(desired.problems for desired in stacks.values())
    return {
        (account, link.key): link for account, desired in stacks.items() for link in desired.items
    }


@pytest.mark.slow
@PROPERTY
@given(fleets(), st.randoms(use_true_random=False))
def test_order_changes_nothing(tmp_path_factory, fleet, random):
    before = links_of(fleet, tmp_path_factory)
    for cluster in CLUSTERS:
        random.shuffle(fleet.entries(cluster))
    for vpc in fleet.world["vpcs"].values():
        vpc["route_tables"] = dict(reversed(vpc["route_tables"].items()))
    fleet.world["vpcs"] = dict(reversed(fleet.world["vpcs"].items()))
    assert links_of(fleet, tmp_path_factory) == before


@pytest.mark.slow
@PROPERTY
@given(fleets())
def test_routes_are_symmetric_and_cover_every_table(tmp_path_factory, fleet):
    vpcs = {offline_id(name): vpc for name, vpc in fleet.world["vpcs"].items()}
    for link in links_of(fleet, tmp_path_factory).values():
        one, other = vpcs[link.requester.vpc_id], vpcs[link.accepter.vpc_id]
        assert {(table, str(cidr)) for _, _, table, cidr in link.routes()} == {
            (f"rtb-{table}", far["cidr"])
            for near, far in ((one, other), (other, one))
            for table in near["route_tables"]
        }
        assert len(list(link.rules())) == ("endpoints" in one) + ("endpoints" in other)


@pytest.mark.slow
@PROPERTY
@given(fleets())
def test_names_survive_renames_and_new_roles(tmp_path_factory, fleet):
    def names():
        return [
            (place, key)
            for place, link in sorted(links_of(fleet, tmp_path_factory).items())
            for key in link.resources()
        ]

    before = names()
    assert len({key for _, key in before}) == len(before)
    for entry in fleet.all_entries():
        entry["name"] += "-renamed"
        entry["assumeRole"] += "-2"
    assert names() == before


def test_routes_follow_each_sides_own_flag(tmp_path):
    fleet = (
        pair().vpc("db", "netops", "10.50.0.0/16").link("alder", "db", manageAccountRoutes=False)
    )
    fleet.entry("alder-to-birch")["manageRoutes"] = False
    routes = {
        link.name: [table for _, _, table, _ in link.routes()]
        for link in desires_of(fleet, tmp_path)["netops"].items
    }
    assert routes == {
        "alder-to-birch": ["rtb-birch-0"],
        "alder-to-db": ["rtb-alder-0", "rtb-alder-1"],
    }


def test_a_role_comes_before_a_rosa_account(tmp_path):
    fleet = pair().account("alder-aws").account("birch-aws")
    for cluster in ("alder", "birch"):
        fleet[cluster]["spec"]["account"] = ref(account_file(f"{cluster}-aws"))
    del fleet.entry("alder-to-birch-accepted")["assumeRole"]
    [link] = desires_of(fleet, tmp_path)["netops"].items
    assert [
        (side.identity.login.account, side.identity.role)
        for side in (link.requester, link.accepter)
    ] == [
        ("netops", fleet.role("alder")),
        ("birch-aws", None),
    ]


@pytest.mark.parametrize(
    ("secondary", "code"), [("100.64.0.0/16", "range_not_routed"), ("10.1.8.0/24", "cidr_overlap")]
)
def test_a_secondary_range_is_checked_and_never_routed(tmp_path, secondary, code):
    fleet = pair()
    fleet.world["vpcs"]["birch"]["secondary_cidrs"] = [secondary]
    desired = desires_of(fleet, tmp_path)["netops"]
    assert code in codes(desired)
    assert secondary not in {str(cidr) for link in desired.items for *_, cidr in link.routes()}


def test_conflicts_that_only_discovery_shows_fail_both_stacks(tmp_path):
    fleet = (
        two_stacks()
        .account("tools")
        .network("ci", "tools", "10.2.0.0/16")
        .mesh("alder", "tools", {})
    )
    found = {
        account: codes(desired) - {"peer_overlap"}
        for account, desired in desires_of(fleet, tmp_path).items()
    }
    assert found == {"netops": {"duplicate_route"}, "tools": {"duplicate_route"}, "shop": set()}


def test_a_mesh_and_a_named_vpc_cannot_both_link_one_pair(tmp_path):
    fleet = two_stacks().mesh("cedar", "shop", {})
    assert codes(desires_of(fleet, tmp_path)["shop"]) == {"duplicate_link"}


def test_a_mesh_skips_the_clusters_own_vpc_and_warns_when_empty(tmp_path):
    fleet = (
        Fleet()
        .account("netops")
        .cluster("alder", "10.1.0.0/16", owner="netops")
        .network("ci", "netops", "10.9.0.0/16")
    )
    fleet.mesh("alder", "netops", {}).mesh("alder", "netops", {"no": "match"}, "other")
    desired = desires_of(fleet, tmp_path)["netops"]
    assert [link.name for link in desired.items] == [f"alder-mesh_netops-{offline_id('ci')}"]
    assert codes(desired) == {"empty_mesh"}


@pytest.mark.parametrize(("strict", "severity"), [(False, "warning"), (True, "error")])
def test_a_mesh_that_overlaps_another_peer(tmp_path, strict, severity):
    fleet = pair().network("ci", "netops", "10.2.9.0/24").mesh("alder", "netops", {})
    problems = desires_of(fleet, tmp_path, strict=strict)["netops"].problems
    assert {(problem.code, problem.severity) for problem in problems} == {
        ("peer_overlap", severity)
    }


def test_an_error_whose_stack_cannot_be_told_stops_those_of_either_cluster(tmp_path):
    fleet = two_stacks().account("tools").vpc("ci", "tools", "10.60.0.0/16").link("birch", "ci")
    fleet.entries("birch").pop(0)
    assert {
        account: codes(desired) for account, desired in desires_of(fleet, tmp_path).items()
    } == {
        "tools": {"no_matching_peering"},
        "shop": set(),
    }


def test_a_named_vpc_must_exist_and_have_its_range(tmp_path):
    fleet = two_stacks()
    fleet["orders"]["cidr_block"] = "10.51.0.0/16"
    assert codes(desires_of(fleet, tmp_path)["shop"]) == {"cidr_mismatch"}
    del fleet.world["vpcs"]["orders"]
    assert codes(desires_of(fleet, tmp_path)["shop"]) == {"vpc_not_found"}


def test_quotas_count_over_all_stacks(tmp_path):
    stacks = desires_of(
        two_stacks().link("alder", "orders"),
        tmp_path,
        quotas=Quotas(peerings_per_vpc=1, routes_per_table=1),
    )
    messages = {problem.message for problem in stacks["netops"].problems}
    assert f"{offline_id('alder')} would have 2 active peerings (0 now); the quota is 1" in messages
    assert "rtb-alder-1 would have 2 routes (0 now); the quota is 1" in messages


def desired_in(estate, *, has_state=True, **settings):
    inventory = load_inventory(estate.fleet.write_inventory(estate.folder))
    context = SimpleNamespace(inventory=inventory, settings=Settings(**settings), ec2=estate)
    state = estate.states().get("netops") if has_state else None
    return VpcPeerings().desire(context, {"netops": state}).stacks["netops"]


def outcome(desired):
    return [link.name for link in desired.items], {p.code for p in desired.held}, codes(desired)


def expose(fleet, inner="alder", outer="birch"):
    fleet[inner]["internal"], fleet[outer]["spec"]["private"] = True, False
    return fleet


EXPOSED = {"internal_public_peering"}


@pytest.mark.parametrize("ends", [("alder", "birch"), ("birch", "alder")])
@pytest.mark.parametrize("status", [None, "pending-acceptance", "deleted"])
def test_a_new_link_from_an_internal_to_a_public_cluster_is_held_back(tmp_path, ends, status):
    fleet = pair().vpc("db", "netops", "10.50.0.0/16").link("alder", "db")
    estate = Estate(expose(fleet, *ends), tmp_path)
    if status:
        estate.link_by_hand("asked", "alder", "birch", status)
    assert outcome(desired_in(estate)) == (["alder-to-db"], EXPOSED, set())
    assert [p.is_error for p in desired_in(estate, strict=True).problems] == [True]


@pytest.mark.parametrize("has_state", [True, False])
def test_an_exposed_link_that_exists_only_warns(tmp_path, has_state):
    fleet = pair(api=False)
    for entry in fleet.all_entries():
        entry["manageRoutes"] = False
    estate = Estate(fleet, tmp_path).apply()
    expose(fleet)
    desired = desired_in(estate, has_state=has_state)
    assert outcome(desired) == (["alder-to-birch"], set(), EXPOSED)
    assert not desired.problems[0].is_error


@pytest.mark.parametrize("is_routed", [True, False])
def test_a_new_link_may_not_take_the_traffic_of_a_live_one(tmp_path, is_routed):
    estate = Estate(pair(api=False), tmp_path).apply()
    estate.fleet.vpc("db", "netops", "10.2.9.0/24").link("alder", "db", manageRoutes=is_routed)
    made, held, _ = outcome(desired_in(estate))
    assert ("alder-to-db" in made, bool(held)) == (not is_routed, is_routed)
    assert "alder-to-birch" in made


@pytest.mark.parametrize("strict", [False, True])
def test_a_mistyped_range_is_pending_at_its_line_and_fails_a_strict_run_alone(tmp_path, strict):
    fleet = pair().vpc("db", "netops", "10.50.0.0/16").link("alder", "db")
    fleet["birch"]["network"]["vpc"] = "10.22.0.0/16"
    desired = desires_of(fleet, tmp_path, strict=strict)["netops"]
    [problem] = desired.held if strict else desired.problems
    line = (tmp_path / problem.origin.file).read_text().splitlines()[problem.origin.line - 1]
    assert (problem.code, problem.is_error, line.strip()) == (
        "pending",
        strict,
        "vpc: 10.22.0.0/16",
    )
    assert "mistyped" in problem.remedy
    assert [link.name for link in desired.items] == ["alder-to-db"]
    assert not any(problem.is_error for problem in desired.problems)


@pytest.mark.parametrize(("declared", "app"), [({}, "payments"), ({"app": "ours"}, "ours")])
def test_a_live_app_tag_yields_only_to_one_that_a_file_declares(tmp_path, declared, app):
    estate = Estate(pair(api=False), tmp_path)
    estate.fleet["netops"]["organization"] = {"tags": declared}
    estate.link_by_hand("theirs", "alder", "birch")
    estate.change("theirs", tags={"app": "payments", "aws:owner": "x"})
    [link] = desired_in(estate).items
    for side in link.sides:
        given = {**link.undeclared.tags[side.vpc_id], **side.tags}
        assert (given["app"], "aws:owner" in given) == (app, False)
    assert "payments" not in link.model_dump_json()


def endpoint(*groups):
    return Endpoint("vpce-1", {name: f"id of {name}" for name in groups})


def test_the_api_group():
    assert api_group_id("vpc-1", []) is None
    assert (
        api_group_id("vpc-1", [endpoint("x", "a-vpce-private-router")])
        == "id of a-vpce-private-router"
    )
    assert (
        api_group_id("vpc-1", [endpoint("a-vpce-private-router", "a-default-sg")])
        == "id of a-default-sg"
    )


@pytest.mark.parametrize(
    ("endpoints", "code"),
    [
        ([endpoint("a-default-sg")] * 2, "ambiguous_api_endpoint"),
        ([endpoint("a-default-sg", "b-default-sg")], "ambiguous_api_group"),
        ([endpoint("other")], "api_group_not_found"),
    ],
)
def test_an_api_group_that_cannot_be_told(endpoints, code):
    with pytest.raises(Failure) as caught:
        api_group_id("vpc-1", endpoints)
    assert caught.value.problems[0].code == code
