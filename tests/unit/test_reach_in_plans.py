"""What a plan says about the pairs that gain or lose reachability, and its picture."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from moorings.clients.store import FolderStore
from moorings.contract.plan import (
    Change,
    ItemPlan,
    LinkChange,
    LinkEnd,
    Plan,
    ReachChange,
    Refusal,
    StackPlan,
)
from moorings.engine.planning.early_exit import EarlyExit
from moorings.engine.planning.saved_plan import SavedStack, plan_digest
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations.vpc_peerings import names
from moorings.problems import Failure, Problem
from moorings.report.mermaid import GITLAB_CHARACTERS
from moorings.report.plan_json import plan_json
from moorings.report.plan_markdown import plan_markdown
from moorings.report.plan_reach import reachability_lines, reachability_summary
from moorings.report.plan_text import plan_lines
from tests.support.applied import STACK, Applied
from tests.support.fleet import offline_id, pair
from tests.support.networks import with_subnets
from tests.support.topology import plain_vpcs

ALDER, BIRCH, LINK = "10.1.0.0/16", "10.2.0.0/16", "pcx-alder-birch"


@pytest.fixture
def applied(tmp_path):
    return lambda fleet: Applied(fleet, tmp_path)


def test_a_new_link_gains_and_a_removed_one_loses(applied):
    now = applied(pair().vpc("db", "netops", "10.9.0.0/16"))
    now.fleet.remove("alder-to-birch").link("alder", "db")
    plan = now.plan()
    assert reachability_lines(plan) == [
        "- alder and birch lose each other: with the API of birch",
        "+ alder and db gain each other",
    ]
    assert reachability_summary(plan) == "Reachability: 1 pair lost, 1 pair gained."
    assert next(iter(plan_lines(plan))).plain == reachability_summary(plan)
    assert now.cloud.calls == {}
    lost, _ = json.loads(json.dumps(plan_json(plan)))["stacks"][0]["reachability"]
    assert (lost["effect"], lost["extent"], lost["connection"], lost["route_tables"]) == (
        "lose",
        "pair",
        "alder-to-birch",
        ["rtb-alder-0", "rtb-alder-1", "rtb-birch-0"],
    )


@pytest.mark.parametrize("fields", [{"manageRoutes": False}, {"manageAccountRoutes": False}])
def test_a_link_without_routes_both_ways_gains_nothing(applied, fields):
    now = applied(pair().vpc("db", "netops", "10.9.0.0/16"))
    now.fleet.link("alder", "db", **fields)
    assert reachability_summary(now.plan()) == "Reachability: no pair gained or lost."


def test_the_routes_of_others_complete_a_link_and_go_dark_with_it(applied):
    fleet = pair(api=False)
    for entry in fleet.all_entries():
        entry["manageRoutes"] = False
    now = applied(fleet)
    fleet.entry("alder-to-birch-accepted")["manageRoutes"] = True
    assert now.lines() == []
    now.cloud.route("alder-1", "10.2.8.0/24", LINK)
    assert now.lines() == [
        "+ alder and birch gain each other: "
        "only from 1 of 2 route tables of alder (rtb-alder-1) to 10.2.8.0/24"
    ]
    now.cloud.route("birch-0", "10.0.0.0/8", LINK)
    fleet.remove("alder-to-birch")
    assert now.lines()[0].startswith(
        "- alder and birch lose each other: all their traffic, routed from 1 of 2"
    )


def test_routes_turned_off_lose_the_pair_unless_a_wider_route_stays(applied):
    now = applied(pair(api=False))
    now.fleet.entry("alder-to-birch")["manageRoutes"] = False
    [stack] = now.plan().stacks
    assert [link.op for link in stack.links] == ["update"]
    assert now.lines() == ["- alder and birch lose each other"]
    now.cloud.route("alder-0", "10.0.0.0/8", LINK)
    assert now.lines() == [
        "- alder and birch lose each other: only from 1 of 2 route tables of alder (rtb-alder-1)"
    ]
    assert reachability_summary(now.plan()) == "Reachability: 1 pair partly lost."


@pytest.mark.parametrize(
    ("destination", "target", "doubt"),
    [
        ("0.0.0.0/0", "nat-1", None),
        ("0.0.0.0/0", "igw-1", None),
        ("pl-s3", "vpce-1", None),
        ("10.0.0.0/8", "tgw-1", "tgw-1"),
        ("pl-1", "tgw-1", "pl-1"),
    ],
)
def test_a_loss_is_not_certain_if_something_else_may_take_over(applied, destination, target, doubt):
    now = applied(pair(api=False))
    now.cloud.route("alder-0", destination, target)
    now.fleet.remove("alder-to-birch")
    note = f" (not certain: {doubt} may carry this traffic too)" if doubt else ""
    assert now.lines() == [f"- alder and birch lose each other{note}"]


def test_the_api_is_not_promised_where_a_more_specific_route_may_take_it(applied):
    now = applied(pair())
    for table in ("alder-0", "alder-1"):
        now.cloud.route(table, "10.2.0.0/24", "pcx-elsewhere")
    now.fleet.remove("alder-to-birch")
    [line] = now.lines()
    assert line.endswith(", perhaps with the API of birch")


@pytest.fixture
def plain(applied):
    fleet = plain_vpcs().remove("ci-to-logs")
    fleet["app-to-db"]["infraAccount"] = {"$ref": "/aws/netops.yml"}
    return applied(fleet)


def test_a_link_in_chosen_tables_is_gained_in_part_and_lost_whole(plain, applied):
    routed = (
        "from 1 of 3 route tables of app (rtb-app-private) "
        "and from 1 of 3 route tables of db (rtb-db-private)"
    )
    rule = "by the rule for tcp 5432 from 10.1.0.0/16 in db-sg"
    files = dict(plain.fleet.files)
    plain.fleet.remove("app-to-db")
    assert plain.lines() == [
        f"- app and db lose each other: all their traffic, routed {routed}",
        f"- app loses db: {rule}",
    ]
    empty = applied(plain.fleet)
    empty.fleet.files = files
    assert empty.lines() == [
        f"+ app and db gain each other: only {routed}",
        f"+ app gains db: {rule}",
    ]


def test_a_narrower_route_and_a_secondary_range(applied):
    fleet = pair(api=False)
    fleet.world["vpcs"]["birch"]["secondary_cidrs"] = ["100.64.0.0/16"]
    now, routes = applied(fleet), [{"to": "all"}]
    fleet.entry("alder-to-birch")["requester"] = {"routes": routes}
    assert now.lines() == ["+ alder and birch gain each other: only from alder to 100.64.0.0/16"]
    now = applied(fleet)
    for to, lost in {"100.64.0.0/16": BIRCH, "10.2.0.0/17": "10.2.128.0/17, 100.64.0.0/16"}.items():
        routes[0]["to"] = [to]
        assert now.lines() == [f"- alder and birch lose each other: only from alder to {lost}"]


def test_ipv6_routes_count_as_traffic(plain, applied):
    def route(there, back):
        for role, to in (("requester", there), ("accepter", back)):
            plain.fleet["app-to-db"][role] |= {"routes": [{"to": to}], "allow": []}

    ipv6 = "from app to 2600:1f18:2::/56 and from db to 2600:1f18:1::/56"
    route("declared", "declared")
    now = applied(plain.fleet)
    route("all", "all")
    assert now.lines() == [f"+ app and db gain each other: only {ipv6}"]
    now = applied(plain.fleet)
    route("declared", "all")
    assert now.lines() == [f"- app and db lose each other: only {ipv6}"]
    route("2600:1f18:2::/56", "2600:1f18:1::/56")
    assert reachability_summary(now.plan()) == "Reachability: 1 pair partly lost."
    now = applied(plain.fleet)
    plain.fleet.remove("app-to-db")
    assert reachability_summary(now.plan()) == "Reachability: 1 pair lost."


def test_forgetting_a_plain_vpc_loses_its_pair_even_over_ipv6(plain, applied):
    for role, to in (("requester", "2600:1f18:2::/56"), ("accepter", "2600:1f18:1::/56")):
        plain.fleet["app-to-db"][role]["routes"] = [{"to": to}]
    now = applied(plain.fleet)
    now.fleet.remove("app-to-db")
    assert now.lines(forgotten=("db",)) == [
        "- app and db lose each other: if db still routes back over pcx-app-db"
    ]


def test_a_changed_rule_is_a_loss_and_a_gain(plain):
    assert plain.lines(rule="update") == []
    plain.fleet["app-to-db"]["accepter"]["allow"][0] |= {"port": 5433, "from": "all"}
    assert plain.lines() == [
        "- app loses db: by the rule for tcp 5432 from 10.1.0.0/16 in db-sg",
        "+ app gains db: by the rule for tcp 5433 from 10.1.0.0/16 in db-sg",
        "+ app gains db: by the rule for tcp 5433 from 2600:1f18:1::/56 in db-sg, "
        "if both sides route it",
    ]
    summary = "Reachability: 1 pair partly lost, 1 pair partly gained."
    assert reachability_summary(plain.plan()) == summary


def test_a_rename_changes_nothing(applied):
    now = applied(pair())
    now.fleet.entry("alder-to-birch")["name"] = "renamed"
    plan = now.plan(link="update", acceptance="update", rule="update")
    assert (len(plan.stacks[0].links), reachability_lines(plan)) == (1, [])


def test_a_repair_regains_just_what_was_broken(applied):
    now = applied(pair())
    now.cloud.ingress.clear()
    assert now.lines(rule="create") == ["+ alder gains birch: only its API, on port 443"]
    now.cloud.admit("birch-default-sg", "10.0.0.0/8")
    assert now.lines(rule="create") == []
    now.cloud.unroute("alder-1", BIRCH)
    assert now.lines(route="create") == [
        "+ alder and birch gain each other: only from 1 of 2 route tables of alder (rtb-alder-1)"
    ]
    whole = ["+ alder and birch gain each other: with the API of birch"]
    now.cloud.set_status(LINK, "pending-acceptance")
    assert now.lines(acceptance="create", route="create") == whole
    now.cloud.set_status(LINK, "deleted")
    assert now.lines(link="create", acceptance="create", route="update") == whole
    now.fleet.remove("alder-to-birch")
    assert now.lines() == []


def test_accepting_a_link_brings_the_blackholed_routes_of_others_to_life(applied):
    fleet = pair(api=False)
    for entry in fleet.all_entries():
        entry["manageRoutes"] = False
    now = applied(fleet)
    now.cloud.set_status(now.cloud.join("alder", "birch"), "pending-acceptance")
    assert now.lines(acceptance="create") == ["+ alder and birch gain each other"]


def test_a_table_that_no_subnet_uses_carries_nothing(applied):
    now = applied(with_subnets(pair(api=False), "alder", a="alder-0"))
    now.cloud.unroute("alder-1", BIRCH)
    assert now.lines(route="create") == []


def test_the_loss_of_only_the_api_is_said_as_such(applied):
    now = applied(pair())
    now.fleet["birch"]["spec"]["hypershift"] = False
    assert now.lines() == ["- alder loses birch: only its API, on port 443"]
    now.cloud.admit("birch-default-sg", "10.1.0.0/17")
    assert now.lines() == ["- alder loses birch: only its API, on port 443, from 10.1.128.0/17"]


def test_a_more_specific_route_takes_traffic_from_a_link_that_does_not_change(applied):
    now = applied(pair(api=False).vpc("db", "netops", "10.2.8.0/24"))
    now.fleet.link("alder", "db")
    assert now.lines() == [
        "- alder and birch lose each other: only from alder to 10.2.8.0/24",
        "+ alder and db gain each other",
    ]


def test_it_takes_traffic_from_the_link_of_another_stack_too(applied):
    fleet = pair(api=False).vpc("db", "netops", "10.7.8.0/24").network("far", "shop", "10.7.0.0/16")
    now, far = applied(fleet), offline_id("far")
    link = now.cloud.join("alder", "far")
    fleet.link("alder", "db")
    assert now.lines() == [
        f"- alder and {far} lose each other: "
        f"only from alder to 10.7.8.0/24, if {far} routes back over {link}",
        "+ alder and db gain each other",
    ]


def test_a_failed_lookup_is_a_warning_and_no_claim(applied):
    def refuse(identity):
        raise Failure.of("aws_failed", "no answer", "Run again.")

    now = applied(pair())
    now.keys = refuse
    now.fleet.remove("alder-to-birch")
    plan = now.plan()
    assert [(p.code, p.is_error) for p in plan.all_problems] == [("reachability_unknown", False)]
    assert reachability_summary(plan) == "Reachability: not known for some links."


def test_forgetting_a_cluster_loses_its_pairs_only_if_their_links_are_still_up(applied):
    def refuse_birch(identity):
        if identity.role == now.fleet.role("birch"):
            raise Failure.of("role_refused", "gone", "")

    now = applied(pair())
    now.keys = refuse_birch
    now.fleet.remove("alder-to-birch")
    assert now.lines(forgotten=("birch",)) == [
        f"- alder and birch lose each other: if birch still routes back over {LINK}"
    ]
    nothing = "Reachability: no pair gained or lost."
    assert reachability_summary(now.plan(("alder", "birch"))) == nothing
    now.cloud.set_status(LINK, "deleted")
    assert reachability_summary(now.plan(("birch",))) == nothing


def test_a_stack_that_failed_only_to_publish_still_says_what_it_cut(applied):
    now = applied(pair(api=False))
    now.fleet.remove("alder-to-birch")
    [stack] = now.plan().stacks
    plan = Plan((replace(stack, is_applied=True, problems=(Problem("vault_failed", "down"),)),))
    assert reachability_summary(plan) == "Reachability: 1 pair lost."
    assert reachability_lines(plan) == ["- alder and birch lost each other"]
    assert len(plan_json(plan)["stacks"][0]["reachability"]) == 1
    assert "mermaid" in plan_markdown(plan, applied=True)


def test_pairs_come_by_name_and_not_by_vpc_id():
    plan = plan_of(2, 0, lambda number: "za"[number])
    assert reachability_lines(plan) == [f"+ hub and {name} gain each other" for name in "az"]


def test_refused_stacks_say_would_applied_ones_did_and_failed_ones_nothing(applied):
    now = applied(pair(api=False))
    now.fleet.remove("alder-to-birch")
    [stack] = now.plan().stacks
    refused = Plan((replace(stack, refusal=Refusal("no consent", (), "", None)),))
    assert reachability_lines(refused) == [
        f"- alder and birch would lose each other ({STACK} is refused)"
    ]
    assert reachability_summary(refused) == "Reachability: 1 pair would be lost."
    assert "removed (refused)" in plan_markdown(refused)
    done = Plan((replace(stack, is_applied=True),))
    assert reachability_lines(done) == ["- alder and birch lost each other"]
    broken = replace(stack, name="vpc-peerings.shop", problems=(Problem("failed", "broken"),))
    failed = Plan((broken,))
    assert plan_json(failed)["stacks"][0]["reachability"] == []
    for word in ("Reachability", "lose", "mermaid"):
        assert word not in plan_markdown(failed)
    assert reachability_summary(Plan((stack, broken))) == (
        "Reachability: 1 pair lost; not known for the stacks that failed."
    )


def test_saved_plans_update_messages_and_cached_plans_do_not_depend_on_it(applied, tmp_path):
    now = applied(pair())
    now.fleet.remove("alder-to-birch")
    [stack] = now.plan().stacks
    bare = replace(stack, links=(), reachability=())
    assert stack.reachability
    assert SavedStack.of(stack) == SavedStack.of(bare)
    assert plan_digest(Plan((stack,))) == plan_digest(Plan((bare,)))
    assert Provenance().for_stack(stack).message() == Provenance().for_stack(bare).message()

    store = FolderStore(tmp_path / "cache")
    cache = EarlyExit(store, STACK, "digest", is_apply=False)
    cache.remember(stack, 60)
    older = json.loads(store.get(cache.key))
    for key in ("links", "reachability", "is_reachability_known"):
        del older["plan"][key]
    store.put(cache.key, json.dumps(older).encode())
    assert cache.look_up() == ("HIT", bare)


def plan_of(created, deleted, name=lambda number: f"vpc{number}"):
    items, links, changes = [], [], []
    for number, op in enumerate(["create"] * created + ["delete"] * deleted):
        ends = LinkEnd("hub", "vpc-hub"), LinkEnd(name(number), f"vpc-{number}")
        items.append(ItemPlan(op, f"to-{number}", "", (Change(op, names.ROUTE, "r", "route"),)))
        links.append(LinkChange(op, name(number), ends))
        changes.append(ReachChange("gain" if op == "create" else "lose", "pair", "c", ends))
    stack = StackPlan(STACK, "vpc-peerings", "netops", tuple(items))
    return Plan((replace(stack, links=tuple(links), reachability=tuple(changes)),))


def fences(markdown):
    return [token for token in MarkdownIt("commonmark").parse(markdown) if token.type == "fence"]


@pytest.mark.slow
def test_the_pairs_lead_a_comment_that_is_cut_and_leave_room_for_the_deletions():
    text = plan_markdown(plan_of(9000, 1), limit=65_536)
    assert len(text.encode()) <= 65_536
    assert "Reachability: 1 pair lost, 9000 pairs gained." in text.splitlines()[0]
    first, *rest, last = fences(text)[0].content.splitlines()
    assert first == "- hub and vpc9000 lose each other"
    assert last == f"… and {9000 - len(rest)} more, in the job's output"
    assert fences(text)[1].content.startswith("- to-9000")
    assert len(fences(plan_markdown(plan_of(9000, 1)))[0].content.splitlines()) == 9001


def test_the_picture_is_small_draws_removals_first_and_says_what_it_leaves_out():
    text = plan_markdown(plan_of(30, 2))
    [chart] = [token.content for token in fences(text) if token.info == "mermaid"]
    assert (chart.count("removed"), chart.count("new"), chart.count('"hub"')) == (2, 10, 1)
    assert "Not drawn: 20 more links (20 new)." in text
    assert "Not drawn" not in plan_markdown(plan_of(1, 1))


@given(st.text('`"<>|#%;@/\n ]-', max_size=150), st.integers(300, 6000))
def test_no_name_and_no_cut_breaks_the_picture_or_escapes_its_block(text, limit):
    markdown = plan_markdown(plan_of(3, 1, lambda number: f"{text}MARK"), limit=limit)
    assert len(markdown.encode()) <= limit
    for token in MarkdownIt("commonmark").parse(markdown):
        assert token.type == "fence" or "MARK" not in token.content
        if token.info == "mermaid":
            assert len(token.content.strip()) <= GITLAB_CHARACTERS
            assert token.content.splitlines()[-1].lstrip().startswith("linkStyle")
