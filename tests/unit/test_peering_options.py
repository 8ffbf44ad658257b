"""What each side's options come to in a cloud made of values, and what holds a link back."""

import json
from types import SimpleNamespace

import pytest

from moorings.contract.names import ITEM_TYPE, urn
from moorings.contract.state import StackState, record_inputs
from moorings.engine.planning.isolation import Restraints, isolate
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.inputs import rule_inputs
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.integrations.vpc_peerings.link import Link
from moorings.network.parts import SecurityGroup
from moorings.problems import Failure, errors_in
from moorings.settings import Settings
from moorings.sources.opening import open_inventory
from moorings.vpcs.names import RULE_DESCRIPTION
from tests.support import qontract
from tests.support.fleet import Fleet, account_file, offline_id, pair, ref
from tests.support.offline import ListedWorld, desires_of

APP6 = "2001:db8:1::/56"
POSTGRES = {"groups": {"names": ["db-sg"]}, "port": 5432}


def two_vpcs(**sides):
    fleet = Fleet().account("shop").account("data")
    fleet.tiered("app", "shop", "10.1.0.0/16", secondary_cidrs=["10.11.0.0/16"], ipv6_cidrs=[APP6])
    groups = {"security_groups": ["db-sg", "ops"], "security_group_tags": {"ops": {"on": "call"}}}
    return fleet.tiered("db", "data", "10.2.0.0/16", **groups).join("app", "db", **sides)


def twins(account="data"):
    """Two peers with one range, which both need one rule in `db`."""
    fleet = Fleet().account("shop").account("data").tiered("db", "data", "10.2.0.0/16")
    for peer, tier in (("blue", "private"), ("green", "public")):
        options = {"routes": [{"tables": {"tags": {"tier": tier}}}], "allow": [dict(POSTGRES)]}
        fleet.vpc(peer, "data", "10.1.0.0/16").join(peer, "db", accepter=options)
    fleet["green-to-db"]["infraAccount"] = ref(account_file(account))
    return fleet


class Stacks:
    """Stacks that hold a fleet's records and rules, and what they desire after an edit."""

    def __init__(self, fleet, folder):
        self.fleet, self.folder = fleet, folder
        self.states = {
            account: StackState(
                f"vpc-peerings.{account}", Link, {"resources": [*_entries(desired)]}
            )
            for account, desired in desires_of(fleet, folder).items()
        }

    def context(self, source=None):
        settings = Settings(inventory=source or self.fleet.write_inventory(self.folder))
        inventory = open_inventory(settings)
        cloud, aws = ListedWorld(self.fleet.world), SimpleNamespace(keys=lambda identity: None)
        return SimpleNamespace(inventory=inventory, settings=settings, ec2=cloud, aws=aws)

    def after(self, account, source=None):
        """The names of the links that the stack goes on to hold, and the codes of its errors."""
        desired = VpcPeerings().desire(self.context(source), self.states).stacks[account]
        errors = errors_in(desired.problems)
        going = isolate(desired, self.states[account], Restraints(errors)).desired
        return {link.name: link for link in going.items}, {error.code for error in errors}

    def is_rule_kept(self):
        state = self.states["data"]
        [rule] = state.of_type(names.RULE)
        scope = state.item_of(rule).scope_of(rule)
        return VpcPeerings().is_taken_over(self.context(), state, rule, scope)


def _entries(desired):
    for link in desired.items:
        item = urn("stack", ITEM_TYPE, link.key)
        yield {"urn": item, "type": ITEM_TYPE, "inputs": record_inputs(link, link.FORMAT_VERSION)}
        for key, side, rule in link.rules():
            holder = urn("stack", names.INGRESS_COMPONENT, link.rule_component(side, rule))
            yield {"urn": holder, "type": names.INGRESS_COMPONENT, "parent": item}
            values = {"custom": True, "id": "x", "parent": holder, "inputs": rule_inputs(rule)}
            yield {"urn": urn("stack", *key), "type": key.type, **values}


@pytest.mark.parametrize(
    ("routes", "expected"),
    [
        ([{}], {(t, "10.1.0.0/16") for t in ("main", "public", "private")}),
        (
            [{"tables": {"tags": {"tier": "private"}}, "to": "all"}],
            {("private", to) for to in ("10.1.0.0/16", "10.11.0.0/16", APP6)},
        ),
        ([{"tables": {"subnetTags": {"role": "web"}}}], {("public", "10.1.0.0/16")}),
        ([{"tables": {"subnetTags": {"role": "batch"}}}], {("main", "10.1.0.0/16")}),
        (
            [
                {"tables": {"ids": ["rtb-db-main", "rtb-db-public"]}, "to": ["10.11.4.0/24"]},
                {"tables": {"ids": ["rtb-db-main"]}, "to": ["10.11.4.0/24", "2001:db8:1:4::/64"]},
            ],
            {("main", "10.11.4.0/24"), ("public", "10.11.4.0/24"), ("main", "2001:db8:1:4::/64")},
        ),
    ],
)
def test_routes(tmp_path, routes, expected):
    desired = desires_of(two_vpcs(accepter={"routes": routes}), tmp_path)["data"]
    [link] = desired.items
    assert not errors_in(desired.problems)
    assert sorted((t.removeprefix("rtb-db-"), str(to)) for t, to in link.accepter.routes) == sorted(
        expected
    )
    is_chosen = any("to" in item for item in routes)
    assert [p.code for p in desired.problems] == ([] if is_chosen else ["range_not_routed"])


def test_routes_on_an_entry_win_over_its_switches(tmp_path):
    fleet = pair()
    fleet.entry("alder-to-birch").update(requester={"routes": []}, accepter={"routes": [{}]})
    fleet.entry("alder-to-birch-accepted")["manageRoutes"] = False
    [link] = desires_of(fleet, tmp_path)["netops"].items
    assert [side.route_tables for side in link.sides] == [(), ("rtb-birch-0",)]


def test_rules_are_chosen_by_name_tag_or_id_and_made_once(tmp_path):
    allow = [
        {"groups": {"names": ["DB-SG"]}, "port": 5432},
        {"groups": {"ids": ["sg-db-sg"]}, "port": 5432},
        {"groups": {"tags": {"on": "call"}}, "protocol": "icmp", "from": "all"},
    ]
    [link] = desires_of(two_vpcs(accepter={"allow": allow}), tmp_path)["data"].items
    assert sorted(key.name for key, _, _ in link.rules()) == [
        "sg-db-sg_tcp-5432_10.1.0.0/16",
        "sg-ops_icmp_10.1.0.0/16",
        "sg-ops_icmp_10.11.0.0/16",
        "sg-ops_icmp_2001:db8:1:0:0:0:0:0/56",
    ]


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"routes": [{"tables": {"tags": {"tier": "Private"}}}]}, "no_match", "`tier=private`?"),
        ({"routes": [{"tables": {"subnetTags": {"tier": "x"}}}]}, "no_match", "role=db"),
        ({"routes": [{"tables": {"ids": ["rtb-db-main", "rtb-0"]}}]}, "no_match", "`ids rtb-0`"),
        ({"allow": [POSTGRES | {"groups": {"names": ["ops", "db-gs"]}}]}, "no_match", "`db-sg`?"),
        ({"routes": [{"to": ["10.0.0.0/8"]}]}, "range_outside_vpc", "which has 10.1.0.0/16"),
        ({"allow": [POSTGRES | {"from": ["0.0.0.0/0"]}]}, "range_outside_vpc", "not inside"),
    ],
)
def test_a_choice_that_finds_nothing_holds_the_link_as_it_is(tmp_path, options, code, said):
    stacks = Stacks(two_vpcs(accepter={"allow": [POSTGRES]}), tmp_path)
    stacks.fleet["app-to-db"]["accepter"] = {"vpc": ref("/vpcs/db.yml"), **options}
    [recorded] = stacks.states["data"].items.values()
    assert stacks.after("data") == ({"app-to-db": recorded}, {code})
    [error] = errors_in(desires_of(stacks.fleet, tmp_path)["data"].problems)
    assert said in f"{error.message} {error.remedy}"
    assert error.origin.field == f"accepter.{next(iter(options))}[0]"


def _renamed(fleet):
    file = fleet.files["/peerings/new.yml"] = fleet.files.pop("/peerings/app-to-db.yml")
    file.update(name="new", infraAccount=ref(account_file("shop")))
    return file


@pytest.mark.parametrize(
    "edit",
    [
        lambda fleet: fleet["app-to-db"].update(extra=1),
        lambda fleet: fleet["app-to-db"].pop("name"),
        lambda fleet: fleet["app-to-db"].pop("accepter"),
        lambda fleet: fleet["app-to-db"].update({"$schema": "/moorings/peering-2.yml"}),
        lambda fleet: fleet["app-to-db"].update({"$schema": "/something/else-1.yml"}),
        lambda fleet: fleet.files.update({"/peerings/app-to-db.yml": None}),
        lambda fleet: fleet.files.pop("/vpcs/db.yml"),
        lambda fleet: fleet["app"].update(region="nowhere"),
        lambda fleet: fleet.world["vpcs"].pop("app"),
        lambda fleet: _renamed(fleet).update(extra=1),
        lambda fleet: _renamed(fleet).update({"$schema": "/something/else-1.yml"}),
        lambda fleet: _renamed(fleet)["accepter"].update(vpc=ref("/vpcs/bd.yml")),
        lambda fleet: _renamed(fleet)["accepter"].update(routes=[{"to": ["10.9.0.0/16"]}]),
    ],
)
def test_a_fault_is_never_taken_for_a_removal(tmp_path, edit):
    stacks = Stacks(two_vpcs(), tmp_path)
    stacks.states["shop"] = StackState("vpc-peerings.shop", Link, None)
    edit(stacks.fleet)
    links, errors = stacks.after("data")
    assert ([*links], bool(errors)) == (["app-to-db"], True)


def test_a_deleted_file_is_a_removal_also_beside_another_links_fault(tmp_path):
    stacks = Stacks(twins(), tmp_path)
    stacks.fleet.remove("blue-to-db")["green-to-db"]["extra"] = 1
    assert [*stacks.after("data")[0]] == ["green-to-db"]


def test_what_a_server_cannot_serve_stays_as_it_is(tmp_path, monkeypatch):
    fleet = pair().vpc("db", "netops", "10.5.0.0/16").join("birch", "db").link("alder", "db")
    fleet.entry("alder-to-birch")["requester"] = {"routes": [{"to": ["10.2.1.0/24"]}]}
    stacks = Stacks(fleet, tmp_path)
    recorded = {link.name: link for link in stacks.states["netops"].items.values()}
    del recorded["alder-to-db"]
    qontract.with_required_fields(fleet.remove("alder-to-db")).write_inventory(tmp_path)
    (bundle := tmp_path / "bundle.json").write_text(qontract.bundle_of(tmp_path))
    assert stacks.after("netops", bundle) == (recorded, set())
    # Read here, since the server's thread could not report that the schemas are missing.
    qontract.published_types()
    monkeypatch.setenv("MOORINGS_GRAPHQL_TOKEN", qontract.TOKEN)
    with qontract.running_server() as server:
        server.load(bundle.read_text())
        assert stacks.after("netops", f"{server.url}/graphql") == (recorded, {"not_served"})


def test_a_file_gives_the_link_that_the_entry_gave(tmp_path):
    def link_of(fleet):
        [link] = desires_of(fleet, tmp_path)["netops"].items
        return link.model_dump(exclude={"file", "form"})

    assert link_of(pair()) == link_of(pair().remove("alder-to-birch").join("alder", "birch"))


def test_a_record_of_format_1_equals_what_its_entry_asks_for_now(tmp_path):
    [link] = desires_of(pair(), tmp_path)["netops"].items
    old = link.model_dump(mode="json", exclude={"form", "borrowed"})
    for role, tables in (("requester", ["alder-0", "alder-1"]), ("accepter", ["birch-0"])):
        old[role] = {k: v for k, v in old[role].items() if k not in ("options", "routes", "rules")}
        old[role]["route_tables"] = [f"rtb-{table}" for table in tables]
    inputs = {"formatVersion": 1, "record": json.dumps(old)}
    entry = {"urn": urn("s", ITEM_TYPE, link.key), "type": ITEM_TYPE, "inputs": inputs}
    assert StackState("s", Link, {"resources": [entry]}).items == {link.key: link}


def test_tags(tmp_path):
    def tags(fleet):
        desired = desires_of(fleet, tmp_path)["data"]
        [link] = desired.items
        return [link.tags_in_aws(s) for s in link.sides], {p.code for p in desired.problems}

    sides = {"requester": {"tags": {"a": "1"}}, "accepter": {"tags": {"app": "db", "a": "2"}}}
    assert tags(two_vpcs(**sides, defaultTags=False))[0] == [{"a": "1"}, {"app": "db", "a": "2"}]
    fleet = two_vpcs(**sides)
    fleet["app"]["account"], fleet.world["vpcs"]["app"]["account"] = ref("/aws/data.yml"), "data"
    shared = {"Name": "app-to-db", "managed_by_integration": "terraform_vpc_peerings"}
    assert tags(fleet) == (
        [shared | {"app": "db", "a": "1"}] * 2,
        {"no_effect", "range_not_routed"},
    )


def test_peers_with_one_range_clash_only_in_a_table_that_both_choose(tmp_path):
    fleet = twins()
    assert desires_of(fleet, tmp_path)["data"].problems == []
    fleet["green-to-db"]["accepter"]["routes"] = [{"tables": {"subnetTags": {"role": "db"}}}]
    problems = desires_of(fleet, tmp_path)["data"].problems
    assert sorted((p.code, *p.items) for p in problems) == [
        ("duplicate_route", "blue-to-db"),
        ("duplicate_route", "green-to-db"),
    ]


def test_ipv6_ranges_count_as_an_overlap(tmp_path):
    fleet = two_vpcs()
    fleet.world["vpcs"]["db"]["ipv6_cidrs"] = ["2001:db8:1::/60"]
    [error] = errors_in(desires_of(fleet, tmp_path)["data"].problems)
    assert (error.code, APP6 in error.message) == ("cidr_overlap", True)


def test_quotas_count_every_range_and_ipv6_apart(tmp_path):
    routes = [{"tables": {"ids": ["rtb-db-main"]}, "to": "all"}]
    sixes = [f"2001:db8:1:{n}::/64" for n in range(3)]
    allow = [POSTGRES | {"from": ["10.1.0.0/16", *sixes]}]
    quotas = {"routes_per_table": 1, "rules_per_group": 2}
    fleet = two_vpcs(accepter={"routes": routes, "allow": allow})
    assert {p.message for p in desires_of(fleet, tmp_path, quotas=quotas)["data"].problems} == {
        "rtb-db-main would have 2 routes (0 now); the quota is 1",
        "sg-db-sg would have 3 IPv6 inbound rules (0 now); the quota is 2",
    }


def test_a_pinned_vpc_settles_a_range_that_two_have(tmp_path):
    fleet = pair().network("copy", "alder-aws", "10.1.0.0/16")
    [error] = desires_of(fleet, tmp_path)["netops"].problems
    assert (error.code, "Set `network.vpcId`" in error.remedy) == ("ambiguous_vpc", True)
    fleet["alder"]["network"]["vpcId"] = offline_id("copy")
    [link] = desires_of(fleet, tmp_path)["netops"].items
    assert link.requester.vpc_id == offline_id("copy")
    fleet["alder"]["network"]["vpcId"] = "vpc-0"
    [error] = errors_in(desires_of(fleet, tmp_path)["netops"].problems)
    assert (error.code, error.origin.field) == ("vpc_not_found", "network.vpcId")


def test_a_run_warns_of_unknown_fields_and_strict_holds_the_link(tmp_path):
    fleet = pair()
    fleet.entry("alder-to-birch")["routeTables"] = {"tags": {"tier": "private"}}
    for is_strict in (False, True):
        [problem] = desires_of(fleet, tmp_path, strict=is_strict)["netops"].problems
        found = problem.code, problem.is_error, problem.items
        assert found == ("unknown_field", is_strict, ("alder-to-birch",))


@pytest.mark.parametrize("account", ["data", "shop"])
def test_one_link_makes_a_rule_that_two_need(tmp_path, account):
    def holders(**settings):
        links = (
            i for d in desires_of(twins(account), tmp_path, **settings).values() for i in d.items
        )
        return [link.name for link in links for _ in link.rules()]

    assert holders() == ["blue-to-db"]
    assert holders(item=["green-to-db"]) == ["green-to-db"]


def test_the_desired_state_keeps_a_rule_that_is_live(tmp_path, monkeypatch):
    rule = {("tcp", 5432, 5432, "10.1.0.0/16"): RULE_DESCRIPTION}
    groups = {offline_id("db"): [SecurityGroup("sg-1", rule, name="db-sg")]}
    monkeypatch.setattr(ListedWorld, "groups", lambda self, place: groups)
    [link] = desires_of(two_vpcs(accepter={"allow": [POSTGRES]}), tmp_path)["data"].items
    assert [key.name for key, _, _ in link.rules()] == ["sg-1_tcp-5432_10.1.0.0/16"]


def test_a_rule_stays_with_a_faulty_holder_and_holds_up_no_other(tmp_path):
    stacks = Stacks(twins(), tmp_path)
    stacks.fleet["blue-to-db"]["extra"] = 1
    stacks.fleet["green-to-db"]["accepter"]["dnsResolution"] = True
    links, _ = stacks.after("data")
    assert [link.name for link in links.values() for _ in link.rules()] == ["blue-to-db"]
    assert links["green-to-db"].accepter.options.dns_resolution


def test_a_rule_is_deleted_only_if_surely_no_other_stack_needs_it(tmp_path):
    stacks = Stacks(twins("shop"), tmp_path)
    green = stacks.fleet.remove("blue-to-db")["green-to-db"]
    assert stacks.is_rule_kept()
    green["accepter"]["allow"][0]["port"] = 22
    assert not stacks.is_rule_kept()
    green["accepter"]["allow"][0] = POSTGRES | {"groups": {"names": ["typo"]}}
    with pytest.raises(Failure, match="whether another link needs tcp 5432"):
        stacks.is_rule_kept()
    green["extra"] = 1
    with pytest.raises(Failure, match="unknown field `extra`"):
        stacks.is_rule_kept()


@pytest.mark.parametrize("account", ["data", "shop"])
@pytest.mark.parametrize("key", ["allow", "vpc"])
def test_a_misspelt_key_does_not_hide_that_a_link_needs_a_rule(tmp_path, account, key):
    stacks = Stacks(twins(account), tmp_path)
    side = stacks.fleet.remove("blue-to-db")["green-to-db"]["accepter"]
    side[key[::-1]] = side.pop(key)
    with pytest.raises(Failure, match="whether another link needs"):
        stacks.is_rule_kept()
