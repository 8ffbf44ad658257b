"""`reach` for UDP, ICMP and IPv6, through named groups and prefix lists, and what it leaves out."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from moorings.clients.ec2 import Ec2
from moorings.network.parts import GroupHome
from moorings.network.selectors import Selector
from moorings.problems import Failure
from moorings.reachability.chosen_groups import chosen_groups
from moorings.report.reach import answer_json, answer_markdown
from tests.support.commands import moorings
from tests.support.fleet import offline_id
from tests.support.networks import OPEN, acl_rule
from tests.support.topology import plain_vpcs
from tests.unit.test_ec2_states import PLACE
from tests.unit.test_reach import fault, fleet_of_two, text_of
from tests.unit.test_reach_remedies import LINK, Day

pytestmark = pytest.mark.slow

ENDS, GROUP, PCX = ("10.1.2.7", "10.2.2.7"), "sg-db-sg", "pcx-app-db"
APP6, DB6 = "2600:1f18:1:2::7", "2600:1f18:2:2::7"
DB = {"groups": ["db-sg"]}


def dual_stack(**changes):
    """`plain_vpcs`, with IPv6 in the public and private subnets of app and db."""
    fleet = plain_vpcs()
    for number, name in enumerate(("app", "db"), 1):
        subnets = fleet.world["vpcs"][name]["subnets"]
        for n, tier in enumerate(("public", "private"), 1):
            subnets[f"{name}-{tier}"]["ipv6_cidrs"] = [f"2600:1f18:{number}:{n}::/64"]
    fleet.world["vpcs"]["db"].update(changes)
    return fleet


@pytest.fixture
def now(tmp_path):
    return Day(dual_stack(security_groups=["db-sg", "db-admin"]), tmp_path).apply()


def layers(answer):
    return [layer["layer"] for layer in answer_json(answer)["not_read"]]


def test_udp_has_its_own_rules_and_arrives_without_a_reply(now):
    acls = now.cloud.acls
    acls["db-private"] = [*OPEN, acl_rule(10, "in", "deny", ports=(53, 53), protocol="17")]
    assert now.ask(*ENDS, 53).verdict == "path"
    assert fault(now.ask(*ENDS, 53, protocol=" UDP")).endswith("inbound rule 10 denies UDP 53")
    acls["db-private"] = [OPEN[0], acl_rule(100, "out", "allow", ports=(1024, 65535))]
    answer = now.ask(*ENDS, 514, protocol="udp")
    assert (answer.verdict, fault(answer)) == (
        "partial",
        "reply_acl_out acl-db-private outbound rule * denies UDP 1024-65535",
    )
    assert "Partial: datagrams arrive, but no reply gets back" in text_of(answer)


def test_an_echo_needs_its_request_in_and_its_reply_out(now):
    request = acl_rule(100, "in", "allow", protocol="1", icmp=(8, -1))
    now.cloud.acls["db-private"] = [request, replace(request, is_outbound=True)]
    assert fault(now.ask(*ENDS, protocol="icmp")).endswith("rule * denies ICMP echo replies")
    now.cloud.acls["db-private"][1] = replace(request, is_outbound=True, icmp=(0, 0))
    answer = now.ask(*ENDS, protocol="icmp")
    assert "can reach 10.2.2.7 in db by ICMP echo, if security groups let it in." in text_of(answer)
    assert answer_json(answer)["findings"][0]["ports"] == []


def test_amazons_dns_server_answers_only_on_port_53(now):
    def verdict(port, protocol):
        return now.ask("db", "10.2.0.2", port, protocol=protocol, **DB).verdict

    asked = [(53, "udp"), (53, "tcp"), (22, "tcp"), (None, "icmp")]
    assert [verdict(*each) for each in asked] == ["path", "path", "none", "none"]
    assert "Path, on UDP 53 only" in text_of(now.ask("db", "10.2.0.2", protocol="udp"))


@pytest.mark.parametrize("ends", [(APP6, DB6), ("app", f"{DB6.upper()}@db"), ("app", "db")])
def test_ipv6_needs_routes_of_its_own_and_the_remedy_gives_them(now, ends):
    assert fault(now.ask(*ends, ipv6=True)).endswith("has no IPv6 route to db")
    now.mended(*ends, ipv6=True)
    assert now.ask(*ENDS).verdict == "path"
    now.cloud.acls["db-private"] = OPEN
    assert fault(now.ask(APP6, DB6)) == "acl_in acl-db-private inbound rule * denies all TCP"


@pytest.mark.parametrize("form", ["none yet", "a cluster", "a mesh"])
def test_other_forms_of_connection_get_ipv6_routes(tmp_path, form):
    fleet, source = dual_stack().remove(LINK), "app"
    if form != "none yet":
        fleet.cluster(source := "alder", "10.9.0.0/16")
        fleet.world["vpcs"]["alder"] |= {"ipv6_cidrs": ["2600:1f18:9::/56"], "subnets": {}}
        fleet.world["vpcs"]["db"]["tags"] = {"mesh": "yes"}
    if form == "a cluster":
        fleet.link("alder", "db")
    if form == "a mesh":
        fleet.mesh("alder", "data", {"mesh": "yes"})
    Day(fleet, tmp_path).apply().mended(source, "db", ipv6=True)


def test_subnets_and_vpcs_that_lack_an_ip_version(now):
    now.fleet.world["vpcs"]["db"]["subnets"]["db-private"]["cidr"] = None
    assert "Left out for having no IPv4 range: 1 subnet of db." in now.ask("app", "db").notes
    assert fault(now.ask(*ENDS)).endswith("no subnet of db holds 10.2.2.7")
    now.mended(APP6, DB6)
    for ends in (("ci", "db"), ("app", "ci")):
        answer = now.ask(*ends, ipv6=True)
        assert (answer.verdict, fault(answer).endswith("ci has no IPv6 range")) == ("none", True)
    now.fleet.cluster("cedar", "10.8.0.0/16")
    answer = now.ask("app", "cedar", ipv6=True)
    assert (answer.verdict, "destination_network" in layers(answer)) == ("unknown", True)


def test_ipv6_may_cross_the_internet_but_only_into_a_public_subnet(now):
    for name in ("app", "db"):
        now.cloud.route(f"{name}-public", "::/0", "igw-1")
        now.cloud.route(f"{name}-private", "::/0", "eigw-1")
    assert fault(now.ask(APP6, DB6)).endswith(
        "an egress-only internet gateway, but the other subnet takes no IPv6 from the internet"
    )
    public = now.ask(APP6, "2600:1f18:2:1::7", 22)
    assert (public.verdict, "internet" in layers(public)) == ("unknown", True)
    assert now.ask(APP6, "2600:1f18:2:1::7", 22, **DB).verdict == "none"
    now.cloud.route("app-private", "2600:1f18:2::/56", PCX)
    assert fault(now.ask(APP6, DB6)).endswith("only for connections that start here")


def test_groups_are_judged_together_and_narrow_the_ports(now):
    now.cloud.admit("db-admin", "10.1.2.0/25", 22)
    assert [now.ask(*ENDS, port, **DB).verdict for port in (5432, 22)] == ["path", "none"]
    both = {"groups": ["DB-SG", " sg-db-admin"]}
    answer = now.ask("10.1.2.0/24", ENDS[1], **both)
    assert {str(f.sources[0].ranges[0]): str(f.ports) for f in answer.findings} == {
        "10.1.2.0/25": "22, 5432",
        "10.1.2.128/25": "5432",
    }
    document = answer_json(answer)
    assert [group["name"] for group in document["groups"]] == ["db-sg", "db-admin"]
    assert document["security_groups_checked"]
    assert "if security groups" not in text_of(answer)
    assert (
        now.ask("10.2.2.8", "10.2.2.9", 5432, **DB)
        .findings[0]
        .mend.text.endswith(
            "inside one VPC. Add a rule for TCP port 5432 from 10.2.2.8 to the group."
        )
    )


@pytest.mark.parametrize(
    ("ends", "port", "protocol", "said"),
    [
        (ENDS, 22, "tcp", "- 10.1.2.7/32"),
        (ENDS, 5432, "udp", "protocol: udp"),
        (ENDS, None, "icmp", "protocol: icmp"),
        ((APP6, DB6), None, "icmp", f"- {APP6}/128"),
        (("app", DB6), 5432, "tcp", "- 2600:1f18:1::/56"),
        (("app", "db"), 22, "tcp", "port: 22"),
    ],
)
def test_the_allow_that_is_proposed_lets_the_traffic_in(now, ends, port, protocol, said):
    for side in ("requester", "accepter"):
        now.fleet[LINK][side]["routes"] = [{"to": "all"}]
    assert said in now.apply().mended(*ends, port, protocol=protocol, **DB)
    now.cloud.ingress.clear()
    assert now.ask(*ends, port, protocol=protocol, **DB).findings[0].mend.by == "apply"
    assert "with --port" in now.ask(*ends, **DB).findings[0].mend.text


def test_a_group_that_would_refuse_is_named_although_a_route_fails_first(now):
    ends = "10.1.1.7", ENDS[1]
    assert (
        "no rule of the groups lets in TCP port 22 from 10.1.1.7"
        in now.ask(*ends, 22, **DB).notes[0]
    )
    assert now.ask(*ends, 5432, **DB).notes == ()


def test_chosen_groups_stand_in_for_a_private_api_and_udp_is_not_for_it(tmp_path):
    now = Day(fleet_of_two(), tmp_path).apply()
    chosen = now.ask("alder", "birch", 443, groups=["birch-default-sg"])
    assert (chosen.verdict, chosen.destination.is_api) == ("path", False)
    assert now.ask("alder", "birch", 53, protocol="udp").verdict == "path"


def test_a_group_that_is_not_there_is_an_error_that_offers_others(now):
    assert now.error(*ENDS, groups=["db-sg", "db-amdin"]).startswith(
        "[group_not_found] db has no security group `db-amdin` Did you mean `db-admin` (sg-"
    )
    assert "It has `db-admin` (sg-db-admin), `db-sg`" in now.error(*ENDS, groups=["zzz"])
    assert "[group_not_found]" in now.error(*ENDS, groups=["app-sg"])
    assert "[usage]" in now.error(*ENDS, groups=[" "])
    with pytest.raises(Failure, match="no security group with the tags a=b"):
        chosen_groups(Selector("tags", (("a", "b"),)), now.ask(*ENDS, **DB).destination.network)


@pytest.mark.parametrize(
    ("db", "named", "home", "shared", "verdict"),
    [
        ({}, "sg-x", "app", {}, "unknown"),
        ({}, "sg-x", None, {}, "unknown"),
        ({"region": "eu-west-1"}, "sg-x", "app", {}, "none"),
        ({}, "sg-x", "ci", {}, "none"),
        ({}, "sg-x", "ci", {"app": ["sg-x"]}, "unknown"),
        ({}, GROUP, None, {"ci": [GROUP]}, "none"),
        ({}, GROUP, None, {"app": [GROUP]}, "unknown"),
        ({}, GROUP, None, None, "unknown"),
        ({}, "sg-default", None, None, "none"),
        ({"account": "data"}, GROUP, None, None, "none"),
    ],
)
def test_a_rule_for_a_group_is_unknown_unless_the_source_cannot_be_in_it(
    tmp_path, db, named, home, shared, verdict
):
    fleet, db = plain_vpcs().remove(LINK), {"account": "netops", "region": "us-east-1"} | db
    groups = ["db-sg", "default"]
    fleet.tiered("db", db["account"], "10.2.0.0/16", db["region"], security_groups=groups)
    now = Day(fleet.join("app", "db"), tmp_path).apply()
    now.cloud.references[GROUP], now.cloud.shared = (("tcp", 22, 22, named),), shared
    now.cloud.homes = {named: GroupHome(offline_id(home), fleet.uid("netops"))} if home else {}
    answer = now.ask(*ENDS, 22, **DB)
    assert (answer.verdict, "group_members" in layers(answer)) == (verdict, verdict == "unknown")
    lacks_right = "Allow ec2:DescribeSecurityGroupVpcAssociations" in text_of(answer)
    assert lacks_right == (shared is None and verdict == "unknown")
    assert now.ask(*ENDS, 23, **DB).verdict == "none"


def test_a_prefix_list_in_a_rule(now):
    now.cloud.references[GROUP] = (("tcp", 22, 22, "pl-1"),)
    answer = now.ask(*ENDS, 22, **DB)
    assert (answer.verdict, "Allow ec2:GetManagedPrefixListEntries" in fault(answer)) == (
        "unknown",
        True,
    )
    answer = now.ask(*ENDS, **DB)
    assert "Path, on TCP 5432, and perhaps on 22" in text_of(answer)
    assert answer_json(answer)["findings"][0]["doubtful_ports"] == [[22, 22]]
    now.cloud.lists["pl-1"] = ["10.1.2.0/25"]
    assert "lets 10.1.2.0/25 (in pl-1) reach TCP 22" in text_of(now.ask(*ENDS, 22, **DB))
    assert now.ask("10.1.2.200", ENDS[1], 22, **DB).verdict == "none"


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [("10.0.0.0/8", "path"), ("10.2.0.0/16", "path"), ("10.2.2.0/24", "none"), ("::/0", "path")],
)
def test_an_entry_beats_a_static_route_only_by_a_longer_prefix(now, entry, verdict):
    now.cloud.route("app-private", "pl-1", "igw-1")
    now.cloud.lists["pl-1"] = [entry]
    answer = now.ask(*ENDS)
    assert answer.verdict == verdict
    if verdict == "none":
        assert "10.2.2.0/24 (in pl-1) is more specific" in answer.findings[0].mend.text


def test_two_lists_with_one_entry_and_a_list_to_an_endpoint(now):
    own = "pl-0123456789abcdef0"
    now.cloud.unroute("app-private", "10.2.0.0/16")
    now.cloud.route("app-private", "pl-1", PCX)
    now.cloud.lists = {"pl-1": ["10.2.0.0/16"], own: ["10.2.0.0/16"]}
    assert now.ask(*ENDS).verdict == "path"
    now.cloud.route("app-private", own, "vpce-1")
    assert "AWS picks one at random" in fault(now.ask(*ENDS))
    now.cloud.lists[own] = ["10.2.2.0/24"]
    assert "a Gateway Load Balancer endpoint" in fault(now.ask(*ENDS))


def test_only_the_lists_of_the_tables_and_groups_in_question_are_read(now):
    now.cloud.route("app-public", "pl-public", "tgw-1")
    now.cloud.route("app-private", "pl-63a5400a", "vpce-s3")
    now.cloud.route("db-private", "pl-back", "tgw-1")
    now.cloud.references = {"sg-db-admin": (("-1", None, None, "pl-admin"),)}
    now.ask(*ENDS, 5432, **DB)
    assert set(now.cloud.calls) == {"subnets", "network_acls", "pl-back"}


def test_a_list_is_read_once_and_so_is_its_refusal():
    asked, ec2 = [], Ec2(SimpleNamespace(keys=lambda identity: None))

    def pages(place, action, key, PrefixListId):
        asked.append(PrefixListId)
        if PrefixListId == "pl-2":
            raise Failure.of("aws_failed", "denied")
        return [{"Cidr": "10.0.0.0/8"}]

    ec2._pages = pages
    for _ in range(3):
        assert [*map(str, ec2.prefix_list(PLACE, "pl-1"))] == ["10.0.0.0/8"]
        with pytest.raises(Failure):
            ec2.prefix_list(PLACE, "pl-2")
    assert asked == ["pl-1", "pl-2"]


@pytest.mark.parametrize("port", [None, 5432])
@pytest.mark.parametrize("groups", [[], ["db-sg"]])
def test_every_verdict_says_what_was_not_read(now, port, groups):
    now.cloud.route("app-main", "10.2.0.0/16", "tgw-1")
    sources = {"path": ENDS[0], "none": "10.1.1.7", "unknown": "10.1.0.7", "partial": "app"}
    for verdict, source in sources.items():
        answer = now.ask(source, ENDS[1], port, groups=groups)
        assert answer.verdict == verdict
        assert layers(answer) == [
            "source_groups",
            "group_attachments" if groups else "destination_groups",
            *["gateways"] * (verdict in ("unknown", "partial")),
            *("hosts", "other_ways"),
        ]
        for shown in (text_of(answer), answer_markdown(answer)):
            assert "egress rules of the security groups in app" in shown.partition("Not read")[2]


def test_name_tags_stand_beside_ids_and_stay_text(now):
    vpc, listed = now.fleet.world["vpcs"]["app"], now.cloud.network_acls
    vpc["subnets"]["app-private"]["tags"]["Name"] = "inner\n@all ```"
    vpc["route_tables"]["app-private"]["tags"]["Name"] = "inner routes"
    now.cloud.network_acls = lambda place: {
        i: [replace(acl, tags={"Name": "open"}) for acl in acls]
        for i, acls in listed(place).items()
    }
    answer = now.ask(*ENDS)
    for said in (
        "from  10.1.2.7 (subnet-app-private, inner @all ```)\n",
        "rtb-app-private (inner routes): sends",
        "acl-default (open): outbound",
        "rtb-db-private: sends",
    ):
        assert said in text_of(answer)
    [finding] = answer_json(answer)["findings"]
    assert finding["from"][0]["route_table_name"] == finding["hops"][1]["name"] == "inner routes"
    blocks = MarkdownIt("commonmark").parse(answer_markdown(answer))
    assert {block.type for block in blocks if "@all" in block.content} == {"fence"}


@pytest.mark.parametrize("destination", ["10.2.0.0/16", "10.2.2.0/24", "10.0.0.0/8"])
def test_no_proposal_takes_the_route_of_an_undeclared_link_to_a_twin(tmp_path, destination):
    fleet = plain_vpcs().remove(LINK).network("twin", "netops", "10.2.0.0/16")
    now = Day(fleet, tmp_path)
    now.cloud.route("app-public", destination, now.cloud.link("app", "twin"))
    for ends in (("app", "db"), ("db", "app")):
        for finding in now.ask(*ends).findings:
            assert (finding.mend.by, finding.mend.edits) == ("cannot", ())
            assert "over pcx-app-twin, to another VPC with the addresses of db" in finding.mend.text


def test_a_question_that_contradicts_itself(now):
    assert "[usage] 10.1.2.7 is IPv4, but" in now.error(ENDS[0], DB6)
    assert "[usage] 10.2.2.7 is IPv4, but" in now.error("app", ENDS[1], ipv6=True)
    assert "[usage] `sctp` is not a protocol" in now.error(*ENDS, protocol="sctp")
    assert "[usage] `2600:::1` is not an address" in now.error("app", "2600:::1")
    asked = ("reach", "app", "db", "-i", str(now.folder))
    assert "ICMP has no ports" in moorings(*asked, "--protocol=Icmp", "--port=8", expect=2).err
    assert "--protocol" in moorings(*asked, "--protocol=gre", expect=2).err
