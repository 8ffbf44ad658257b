"""`reach` on peering files and options. Each remedy is followed, applied, and asked again."""

import re

import pytest
import yaml

from moorings.inventory import Inventory
from moorings.operations.validation import validate
from moorings.problems import Failure, errors_in
from moorings.report.reach import answer_json, answer_markdown
from moorings.sources.folder import load_inventory
from tests.support.fleet import SETTINGS, offline_id
from tests.support.offline import desires_of
from tests.support.topology import plain_vpcs
from tests.unit.test_peering_options import twins
from tests.unit.test_reach import Night, fleet_of_two, text_of

LINK, FILE, PODS = "app-to-db", "data/peerings/app-to-db.yml", "100.64.0.0/16"
ROLE = "arn:aws:iam::100000000002:role/network"


class Day(Night):
    def apply(self):
        assert not errors_in(validate(load_inventory(self.fleet.write_inventory(self.folder))))
        for desired in desires_of(self.fleet, self.folder).values():
            assert not errors_in([*desired.problems, *desired.held])
            for link in desired.items:
                self.cloud.make(link)
        return self

    def mended(self, *question, **details):
        """Makes every edit where its `field` says, applies, and gives the text of the remedies."""
        before = self.ask(*question, **details)
        assert before.verdict != "path"
        for edit in {e for finding in before.findings if finding.mend for e in finding.mend.edits}:
            identity, value = edit.origin.file.removeprefix("data"), yaml.safe_load(edit.text)
            if edit.action == "create":
                assert self.fleet.files.setdefault(identity, value) is value
                continue
            *steps, key = re.findall(r"\w+", edit.origin.field)
            holder = self.fleet.files[identity]
            for step in steps:
                holder = holder[int(step) if step.isdigit() else step]
            holder.update({key: holder[key] + value} if edit.action == "add" else value)
        assert self.apply().ask(*question, **details).verdict == "path"
        return text_of(before)


@pytest.fixture
def day(tmp_path):
    return lambda fleet: Day(fleet, tmp_path)


def with_pods(fleet, name):
    vpc = fleet.world["vpcs"][name]
    vpc["secondary_cidrs"] = [PODS]
    vpc.setdefault("subnets", {})["pods"] = {"cidr": "100.64.0.0/20"}
    return fleet


def test_two_plain_vpcs_get_a_peering_file(day):
    now = day(plain_vpcs().remove(LINK).join("app", "ci", LINK))
    said = now.mended("app", "db")
    assert "data/peerings/app-to-db-2.yml: create this file" in said
    assert "routes:" not in said


@pytest.mark.parametrize("source", ["app", "alder"])
def test_a_proposal_routes_the_secondary_range_that_was_asked_about(day, source):
    fleet = plain_vpcs().remove(LINK).cluster("alder", "10.9.0.0/16").link("alder", "ci")
    assert f"- {PODS}" in day(with_pods(fleet, "db")).mended(source, "db")


def test_a_proposal_names_a_route_in_its_way_and_a_link_made_by_hand(day):
    now = day(plain_vpcs().remove(LINK))
    now.cloud.route("db-public", "10.1.0.0/16", "tgw-1")
    assert "route for 10.1.0.0/16 in rtb-db-public first" in text_of(now.ask("app", "db"))
    now.cloud.link("db", "app")
    mend = now.ask("app", "db").findings[0].mend
    assert ("adopt --live" in mend.text, "name: db-to-app" in mend.edits[0].text) == (True, True)


def test_a_proposal_says_what_would_stop_its_apply(day):
    now = day(plain_vpcs().remove(LINK))
    now.fleet["data"]["disable"] = {"integrations": ["terraform-vpc-peerings"]}
    now.fleet.files.update({f"/{name}.yml": {"$schema": SETTINGS} for name in "ab"})
    said = now.ask("app", "db").findings[0].mend.text
    assert ("stack of data is disabled" in said, "It is stopped until" in said) == (True, True)


def test_no_file_is_proposed_beside_a_faulty_or_an_unserved_one(day, monkeypatch):
    now = day(plain_vpcs())
    now.fleet[LINK]["accepter"]["rootes"] = []
    mend = now.ask("app", "db").findings[0].mend
    assert (mend.edits, mend.origin.file, "`rootes`" in mend.text) == ((), FILE, True)
    now.fleet.remove(LINK)
    monkeypatch.setattr(Inventory, "has_own_formats", False)
    assert "serves no peering files" in now.ask("app", "db").findings[0].mend.text


def test_a_side_is_read_with_its_role_and_a_proposal_keeps_it(day):
    fleet = plain_vpcs()
    fleet[LINK].update(infraAccount={"$ref": "/aws/netops.yml"})
    fleet[LINK]["accepter"]["assumeRole"] = ROLE
    now = day(fleet.remove("ci-to-logs")).apply()
    listed = now.cloud.vpcs

    def vpcs(place):
        if place[0].login.account == "data":
            raise Failure.of("no_credentials", "account data has no keys")
        return listed(place)

    now.cloud.vpcs = vpcs
    assert now.ask("10.1.2.1@app", "10.2.2.1@db").verdict == "path"
    assert f"assumeRole: {ROLE}" in now.mended("ci", "db")
    assert fleet["ci-to-db"]["infraAccount"] == {"$ref": "/aws/netops.yml"}
    fleet.remove("ci-to-db")[LINK]["accepter"]["rootes"] = []
    with pytest.raises(Failure) as raised:
        now.ask("app", "db")
    assert {p.origin.file for p in raised.value.problems if p.origin} == {FILE}


def test_tables_that_routes_leave_out(day, line_at):
    now = day(plain_vpcs()).apply()
    [edit] = now.ask("10.1.1.7", "10.2.2.7").findings[0].mend.edits
    assert (edit.origin.file, line_at(edit)) == (FILE, "routes:")
    said = now.mended("10.1.1.7", "10.2.2.7")
    assert "The `routes` of app leave out rtb-app-public. After this edit" in said
    assert "add to requester.routes" in said
    assert now.ask("10.1.1.7", "10.2.1.7").verdict == "none"
    assert "The `routes` of db leave out rtb-db-main, rtb-db-public." in now.mended("app", "db")


def test_a_chosen_table_that_lost_its_route_needs_only_an_apply(day):
    now = day(plain_vpcs()).apply()
    now.cloud.unroute("app-private", "10.2.0.0/16")
    assert now.ask("10.1.2.7", "10.2.2.7").findings[0].mend.by == "apply"
    now.mended("10.1.2.7", "10.2.2.7")


@pytest.mark.slow
@pytest.mark.parametrize(
    "routes", [None, [], [{"to": ["10.2.2.0/25"]}], [{"tables": {"subnetTags": {"role": "db"}}}]]
)
@pytest.mark.parametrize("destination", ["db", "100.64.0.9", "10.2.2.0/24"])
def test_ranges_that_routes_leave_out(day, routes, destination):
    fleet = with_pods(plain_vpcs(), "db")
    fleet[LINK]["accepter"]["routes"] = [] if destination == "10.2.2.0/24" else [{}]
    fleet[LINK]["requester"] = {"vpc": {"$ref": "/vpcs/app.yml"}}
    fleet[LINK]["requester"] |= {} if routes is None else {"routes": routes}
    now = day(fleet).apply()
    had = {(table, to) for table, routes in now.cloud.routes.items() for to in routes}
    assert "cannot mend" not in now.mended("app", destination)
    links = (link for desired in desires_of(fleet, now.folder).values() for link in desired.items)
    kept = {(table, str(to)) for link in links for _, _, table, to in link.routes()}
    assert all(now.cloud.routes[table][to].target == "local" for table, to in had - kept)


@pytest.mark.parametrize("is_routed", [True, False])
@pytest.mark.parametrize(
    "ends", [("alder", "birch"), ("birch", "alder"), ("alder", "db"), ("alder", "tools")]
)
def test_a_secondary_range_on_a_clusters_entry(day, ends, is_routed):
    fleet = fleet_of_two(api=False).vpc("db", "netops", "10.9.0.0/16").link("alder", "db")
    for name, cidr in (("tools", "10.8.0.0/16"), ("more", "10.7.0.0/16")):
        fleet.network(name, "netops", cidr, tags={"Name": name, "mesh": "yes"})
    fleet.mesh("alder", "netops", {"mesh": "yes"})
    for entry in fleet.all_entries():
        entry["manageRoutes"] = is_routed
    day(with_pods(fleet, ends[1])).apply().mended(*ends)


def test_an_empty_routes_wins_over_the_switch(day):
    fleet = fleet_of_two(api=False)
    fleet.entry("alder-to-birch")["accepter"] = {"routes": []}
    assert "manageRoutes" not in day(fleet).apply().mended("alder", "birch")


@pytest.mark.parametrize(("source", "port"), [("alder", 6443), ("100.64.0.9", 443)])
def test_allow_opens_an_api_to_another_port_or_range(day, source, port):
    fleet = with_pods(fleet_of_two(), "alder")
    fleet.entry("alder-to-birch")["accepter"] = {"routes": [{"to": "all"}]}
    now = day(fleet).apply()
    assert f"`allow` can open port {port}." in now.mended(source, "birch", port)
    now.cloud.ingress.clear()
    assert now.ask(source, "birch", port).findings[0].mend.by == "apply"


def test_what_stops_an_apply_is_said(day):
    now, ends = day(plain_vpcs()).apply(), ("10.1.2.7", "10.2.2.7")
    now.cloud.unroute("app-private", "10.2.0.0/16")
    now.fleet[LINK]["accepter"]["allow"][0]["groups"] = {"names": ["typo"]}
    mend = now.ask(*ends).findings[0].mend
    assert (mend.by, f"is corrected: {FILE}:" in mend.text) == ("edit", True)
    now.fleet["data"]["holds"] = [{"item": LINK, "reason": "incident", "expiration": "2999-01-01"}]
    assert "keeps it on hold" in now.ask(*ends).findings[0].mend.text


def test_an_answer_about_a_port_says_that_groups_were_not_looked_at(day):
    now, ends = day(plain_vpcs()).apply(), ("10.1.2.7", "10.2.2.7")
    answer = now.ask(*ends, 5432)
    assert "on TCP port 5432, if security groups let it in." in text_of(answer)
    assert f"The `allow` at {FILE}:" in answer.notes[-1]
    assert "Security groups were not looked at" in answer_markdown(answer)
    assert answer_json(answer)["security_groups_checked"] is False
    assert f"An `allow` under `accepter` ({FILE}:" in now.ask(*ends, 22).notes[-1]
    assert "were not looked at" in now.ask(offline_id("app"), "logs", 22).notes[-1]
    assert now.ask(*ends).notes == ()


def test_no_remedy_takes_a_table_from_a_peer_with_the_same_range(day):
    answer = day(twins()).apply().ask("green", "db")
    said = text_of(answer)
    assert "rtb-db-private sends 10.1.0.0/16 over" in said
    assert "Remove the route" not in said
    edits = {edit.text for f in answer.findings if f.mend for edit in f.mend.edits}
    assert [re.findall(r"rtb-[\w-]+", text) for text in edits] == [["rtb-db-main"]]
