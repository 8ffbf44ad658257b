"""The states of links that peering files declare, and of sides with options."""

import pytest

from moorings.inventory import Inventory
from moorings.problems import Failure
from tests.support.topology import Estate, plain_vpcs
from tests.unit.test_topology import codes, link, states

pytestmark = pytest.mark.slow

LINK, OTHER = "app-to-db", "ci-to-logs"
PRIVATE = {"tags": {"tier": "private"}}


@pytest.fixture
def estate(tmp_path):
    return Estate(plain_vpcs(), tmp_path).apply()


def test_a_link_in_chosen_tables_is_healthy(estate, line_at):
    topology = estate.topology()
    assert (states(topology), topology.problems) == ({LINK: "healthy", OTHER: "healthy"}, ())
    assert line_at(link(topology, LINK)) == f"name: {LINK}"


@pytest.mark.parametrize(
    ("there", "back", "expected"),
    [
        (["2600:1f18:2::/56"], ["2600:1f18:1::/56"], "healthy"),
        ("all", "declared", "healthy"),
        (["10.2.2.0/24"], "declared", "healthy"),
        (["2600:1f18:2::/56"], "declared", "one-way"),
    ],
)
def test_a_link_needs_one_version_of_ip_both_ways(tmp_path, there, back, expected):
    fleet = plain_vpcs()
    fleet[LINK]["requester"]["routes"][0]["to"] = there
    fleet[LINK]["accepter"]["routes"][0]["to"] = back
    assert states(Estate(fleet, tmp_path).apply().topology())[LINK] == expected


@pytest.mark.parametrize(
    "edit",
    [
        {"routes": [{"tables": "all"}]},
        {"routes": [{"tables": PRIVATE, "to": "all"}]},
        {"allow": []},
        {"allow": [{"groups": {"names": ["db-sg"]}, "port": 5433}]},
        {"dnsResolution": True},
        {"tags": {"team": "data"}},
    ],
)
def test_an_edit_of_options_is_pending(estate, edit):
    estate.fleet[LINK]["accepter"].update(edit)
    assert states(estate.topology()) == {LINK: "pending", OTHER: "healthy"}


def test_a_new_match_and_a_lost_one_are_drift(estate):
    tables = estate.fleet.world["vpcs"]["app"]["route_tables"]
    tables["unrelated"] = {}
    assert states(estate.topology())[LINK] == "healthy"
    tables["new"] = PRIVATE
    assert states(estate.topology())[LINK] == "drifted"
    estate.apply()
    tables["new"] = {}
    found = link(estate.topology(), LINK)
    assert found.states == ("drifted",)
    assert [(d.kind, d.subject) for d in found.drift] == [("changed", "rtb-new of app")]


def test_a_range_that_comes_or_goes_is_drift_if_all_are_routed(estate):
    def drift():
        return [(d.kind, d.noun, d.subject) for d in link(estate.topology(), LINK).drift]

    app = estate.fleet.world["vpcs"]["app"]
    estate.fleet[LINK]["accepter"]["routes"] = [{"to": "all"}]
    estate.apply()
    app["secondary_cidrs"] = [*app.get("secondary_cidrs", ()), "100.64.0.0/16"]
    assert drift() == [("unmanaged", "range", "100.64.0.0/16 of app")]
    estate.apply()
    assert drift() == []
    app["secondary_cidrs"].pop()
    assert drift() == [("missing", "range", "100.64.0.0/16 of app")]


def test_a_faulty_file_leaves_only_its_own_link_unknown(estate):
    estate.fleet[LINK]["accepter"]["routs"] = []
    assert states(estate.topology()) == {LINK: "unknown", OTHER: "healthy"}
    assert not codes(estate.topology(["ci"]))
    estate.fleet.remove(OTHER)
    assert states(estate.topology()) == {LINK: "unknown", OTHER: "undeclared"}


def test_a_new_faulty_file_may_be_the_successor_of_a_removed_link(estate):
    estate.fleet.remove(OTHER).join("ci", "logs", "renamed", requester={"routs": []})
    assert states(estate.topology()) == {LINK: "healthy", OTHER: "unknown"}


def test_a_source_that_serves_no_files_leaves_their_links_unknown(estate, monkeypatch):
    estate.fleet.remove(LINK, OTHER)
    monkeypatch.setattr(Inventory, "has_own_formats", False)
    topology = estate.topology()
    assert (set(states(topology).values()), codes(topology)) == ({"unknown"}, {"not_served"})
    assert len(topology.problems) == 2


def test_a_vpc_file_narrows_the_links_even_those_of_a_mesh(tmp_path):
    fleet = plain_vpcs().cluster("alder", "10.9.0.0/16").mesh("alder", "data", {})
    estate = Estate(fleet, tmp_path).apply()
    found = states(estate.topology(["logs"]))
    assert (len(found), found[OTHER], set(found.values())) == (2, "healthy", {"healthy"})
    estate.denied.add("data")
    assert set(states(estate.topology(["app"]))) == {LINK}
    with pytest.raises(Failure, match="no cluster or VPC lgos"):
        estate.topology(["lgos"])
