"""What `watch` says of each link, from the judge behind `graph`."""

import pytest

from moorings.contract.plan import HeldItem, Plan
from moorings.network.parts import Route
from moorings.problems import Failure, Problem
from moorings.topology.evidence import StackStates
from moorings.topology.model import State
from tests.support.fleet import Fleet, offline_id
from tests.support.rounds import STACK, run_rounds, stack_plan
from tests.support.topology import AWKWARD_NAMES, Estate, every_state

pytestmark = pytest.mark.slow

LINK, STRAY = "alder-to-db", "pcx-by-hand"
IDS = ("link", "key", "stack")
UNREADABLE = StackStates(unreadable={"netops": (Problem("backend_failed", "no answer"),)})


@pytest.fixture
def estate(tmp_path):
    fleet = Fleet().account("netops").account("labs").cluster("alder", "10.1.0.0/16", tables=2)
    fleet.vpc("db", "netops", "10.2.0.0/16").link("alder", "db")
    fleet.vpc("ci", "labs", "10.3.0.0/16").vpc("logs", "labs", "10.4.0.0/16").join("ci", "logs")
    return Estate(fleet.network("lab", "netops", "10.9.0.0/16"), tmp_path).apply()


@pytest.fixture
def watch(monkeypatch, capsys, estate):
    """Runs a round after each step, which changes the estate or returns the round's answers."""

    def look(step):
        given = step() if step else None
        given = given if isinstance(given, dict) else {}
        return {"topology": estate.topology(stacks=given.pop("stacks", None))} | given

    def run(*steps):
        looks = (lambda step=step: look(step) for step in steps)
        return run_rounds(monkeypatch, capsys, *looks, inventory=estate.folder)

    return run


def test_each_link_of_the_graph_has_the_graphs_states(monkeypatch, capsys, tmp_path):
    topology = every_state(tmp_path).topology()
    [seen] = run_rounds(monkeypatch, capsys, lambda: {"topology": topology}, inventory=tmp_path)
    assert seen.states == {link.name: {*link.states} for link in topology.peerings}
    assert all(state in seen.states[state] for state in State)
    assert len(seen.series("link_state", "link", "state")) == len(State) ** 2
    assert seen.lit("link_down", "link") == {("drifted",), ("one-way",)}
    warned = {item: code for level, code, _, item in seen.problems if level == "warning"}
    assert warned == {
        **{name: f"link_{name}" for name in State if name != "healthy"},
        **dict.fromkeys(("drifted", "one-way"), "link_down"),
    }


def test_a_link_made_by_hand_is_named_with_its_ends_until_it_is_gone(estate, watch):
    _, made, gone = watch(
        None,
        lambda: estate.link_by_hand("by-hand", "lab", "db"),
        lambda: estate.live.pop("by-hand"),
    )
    assert "unmanaged" in made.states[STRAY]
    assert (STRAY, "", "db") in made.lit("link_info", "peering", "stack", "accepter")
    assert made.problems == [("warning", "link_unmanaged", None, STRAY)]
    assert (STRAY in gone.text, gone.problems) == (False, [])


def test_links_of_one_name_have_their_own_series_and_a_name_stays_text(estate, watch):
    names = [LINK, LINK, *AWKWARD_NAMES, 'a\n"} 1\nmoorings_link_down{link="\udc80']
    for number, name in enumerate(names):
        estate.link_by_hand(f"n{number}", f"far-{number}", "db")
        estate.change(f"n{number}", tags={"Name": name})
    [seen] = watch(None)
    links = [name for name, *_ in seen.series("link_down", *IDS)]
    assert (len(links), links.count(LINK)) == (len(names) + 2, 3)
    assert {*AWKWARD_NAMES} < {*links}


def test_labels_outlast_a_link_that_is_made_again(estate, watch):
    def make_again():
        account, link, _ = estate.held[LINK]
        estate.change(LINK, id="pcx-new")
        estate.held[LINK] = account, link, "pcx-new"

    first, second = watch(None, make_again)
    assert first.series("link_state", *IDS, "state").keys() == (
        second.series("link_state", *IDS, "state").keys()
    )
    assert (LINK, "pcx-new") in second.lit("link_info", "link", "peering")


@pytest.mark.parametrize(
    ("meddle", "is_down"),
    [
        (lambda e: e.unroute(LINK, "alder", tables=1), True),
        (lambda e: e.change(LINK, status="deleted"), True),
        (lambda e: e.routes.update({("rtb-db-0", "10.1.0.0/16"): Route("igw-1", False)}), True),
        (lambda e: e.routes.update({("rtb-db-0", "10.1.7.0/24"): Route("igw-1", False)}), True),
        (lambda e: e.change(LINK, tags={}), False),
    ],
    ids=["route", "peering", "diverted", "overridden", "tags"],
)
def test_only_drift_that_cuts_traffic_is_down(estate, watch, meddle, is_down):
    [seen] = watch(lambda: meddle(estate))
    assert "drifted" in seen.states[LINK]
    assert seen.series("link_down", "link")[LINK,] == is_down


def break_cluster_file(estate):
    estate.fleet["alder"]["peering"] = "oops"


FAULTS = {
    "lookup": lambda estate: estate.denied.add("netops"),
    "state": lambda estate: {"stacks": UNREADABLE},
    "no inventory": lambda estate: {"topology": Failure.of("no_inventory", "gone")},
    "bug": lambda estate: {"topology": KeyError("oops")},
    "file": break_cluster_file,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_makes_a_link_unknown_and_neither_drops_nor_heals_it(estate, watch, fault):
    estate.fleet.vpc("new", "netops", "10.5.0.0/16").link("alder", "new")
    estate.fleet.vpc("old", "netops", "10.6.0.0/16").link("alder", "old")
    estate.apply().unmake("alder-to-new")
    estate.fleet.remove("alder-to-old")
    estate.link_by_hand("by-hand", "lab", "db")
    estate.unroute(LINK, "alder", tables=1)
    fleet = estate.fleet.copy()

    def mend():
        estate.fleet = fleet
        estate.denied.clear()
        estate.apply()

    before, *during, after = watch(None, *[lambda: FAULTS[fault](estate)] * 2, mend)
    for seen in during:
        assert seen.series("link_down", *IDS) == before.series("link_down", *IDS)
        assert all("unknown" in seen.states[f"alder-to-{end}"] for end in ("db", "new", "old"))
        assert "unmanaged" in seen.states[STRAY]
        assert not any({"unknown", "healthy"} <= states for states in seen.states.values())
        assert len(seen.lit("round_errors", "code", "stack", "item")) >= 1
        assert seen.logs[-1]["result"] == "succeeded"
    assert (after.states[LINK], after.lit("link_down", "link")) == ({"healthy"}, set())


def test_a_link_that_is_mended_under_a_faulty_file_is_no_longer_down(estate, watch):
    routes = dict(estate.routes)
    estate.unroute(LINK, "alder", tables=1)
    _, faulty, mended = watch(
        None, lambda: break_cluster_file(estate), lambda: estate.routes.update(routes)
    )
    assert (faulty.states[LINK], mended.states[LINK]) == ({"unknown", "drifted"}, {"unknown"})
    assert mended.lit("link_down", "link") == set()


def test_a_refused_login_is_not_tried_again_for_the_links(watch):
    refused = Failure.of("vault_login_failed", "no")
    asked = AssertionError("logged in again")
    _, seen = watch(None, lambda: {"plan": refused, "topology": asked, "checked": asked})
    assert seen.states == {LINK: {"unknown"}, "ci-to-logs": {"unknown"}}
    assert seen.lit("round_errors", "code") == {("vault_login_failed",)}


def test_a_typo_makes_no_link_down_that_no_stack_holds(estate, watch):
    estate.unroute(LINK, "alder")
    del estate.held[LINK]
    before, after = watch(None, lambda: estate.fleet.entry(LINK).update(manageRoutes="ture"))
    assert before.states[LINK] == {"one-way", "unmanaged"}
    assert after.states[LINK] == {"unknown", "one-way", "unmanaged"}
    assert before.lit("link_down", "link") == after.lit("link_down", "link") == set()


def test_a_lasting_fault_elsewhere_keeps_no_link_that_is_gone(estate, watch):
    estate.link_by_hand("by-hand", "lab", "db")
    estate.denied.add("labs")

    def remove():
        estate.fleet.remove(LINK)
        estate.unmake(LINK)

    first, second, third = watch(None, lambda: estate.live.pop("by-hand"), remove)
    assert first.states.keys() == {LINK, STRAY, "ci-to-logs"}
    assert second.states.keys() == {LINK, "ci-to-logs"}
    assert third.states == {"ci-to-logs": {"unknown"}}


def test_a_hold_shows_until_its_stack_is_read_without_it(estate, watch):
    estate.unroute(LINK, "alder", tables=1)
    stopped = (Problem("backend_failed", "no answer"),)
    plans = (
        stack_plan(held_items=(HeldItem(LINK, "hold", "incident 7"),)),
        stack_plan(problems=stopped),
        Plan(problems=stopped),
        stack_plan(held_items=(HeldItem(LINK, "fault", "error [aws_failed]"),)),
    )
    rounds = watch(*(lambda plan=plan: {"plan": plan} for plan in plans))
    assert [seen.series("link_held", "link")[LINK,] for seen in rounds] == [1, 1, 1, 0]
    assert rounds[0].problems == []
    assert rounds[3].problems == [("warning", "link_down", STACK, LINK)]


def test_shards_and_accounts_share_the_links_out_and_call_none_unmanaged(
    monkeypatch, capsys, estate
):
    def shown(**selection):
        def look(settings):
            return estate.topology(shard=settings.shard, account=settings.account)

        estate.fleet.write_inventory(estate.folder)
        [seen] = run_rounds(
            monkeypatch, capsys, lambda: {"topology": look}, inventory=estate.folder, **selection
        )
        return seen.states

    estate.fleet.join("logs", "db")
    estate.apply()
    everything = shown()
    assert everything == {name: {"healthy"} for name in (LINK, "ci-to-logs", "logs-to-db")}
    assert shown(account=["labs"]) == {"ci-to-logs": {"healthy"}}
    shards = [shown(shard=f"{number}/5") for number in range(5)]
    assert sorted(name for shard in shards for name in shard) == sorted(everything)
    assert everything not in shards
    assert shown(only=["aws-resources"]) == {}


def test_the_error_of_a_look_has_the_links_stack_and_name(estate, watch):
    [seen] = watch(lambda: estate.denied.add("labs"))
    assert ("error", "aws_failed", "vpc-peerings.labs", "ci-to-logs") in seen.problems
    assert seen.lit("link_state", "key", "state") >= {
        ("_".join(sorted(map(offline_id, ("ci", "logs")))), "unknown")
    }
