"""`status --at` and `graph --at`, on a folder backend's history. No cloud is there to ask."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from moorings.engine.automation.update_log import Entry, UpdateLog
from moorings.integrations.vpc_peerings import names
from moorings.support.times import Period
from moorings.topology.stack_then import stack_then
from tests.support.backend_history import LENGTH, Backend, alder_and, commit_of, noon
from tests.support.fleet import offline_id

pytestmark = pytest.mark.slow

DB, CACHE = "alder-to-db", "alder-to-cache"


@pytest.fixture
def backend(tmp_path, monkeypatch):
    """db is linked on the 3rd, cache on the 10th, and both are gone on the 17th."""
    monkeypatch.chdir(tmp_path)
    return with_three_updates(Backend(alder_and("db", "cache", "logs"), tmp_path))


def with_three_updates(backend):
    backend.fleet.link("alder", "db")
    backend.apply(3).fleet.link("alder", "cache")
    backend.apply(10).fleet.remove(DB, CACHE)
    return backend.apply(17)


def at(backend, when, *options, expect=0):
    return backend.run("status", "--at", when, "--format=json", *options, expect=expect)


def states(backend, when, *options, expect=0):
    links = at(backend, when, *options, expect=expect).json["links"]
    return {link["name"]: link["state"] for link in links}


@pytest.mark.parametrize("packed", [False, True])
def test_each_time_shows_what_the_last_update_before_it_left(tmp_path, packed):
    backend = with_three_updates(Backend(alder_and("db", "cache"), tmp_path, packed=packed))
    assert states(backend, "2025-03-03 11:59:59") == {}
    assert states(backend, "2025-03-03 12:10") == {DB: "applied"}
    assert states(backend, "2025-03-12") == {DB: "applied", CACHE: "applied"}
    assert states(backend, "2025-03-18") == {}


def test_nothing_of_the_inventory_gets_in(backend):
    before = backend.run("graph", "--at=2025-03-12", "--format=json").json
    backend.fleet = alder_and("other").link("alder", "other")
    backend.fleet.files["/aws/netops.yml"]["name"] = "renamed"
    assert backend.run("graph", "--at=2025-03-12", "--format=json").json == before
    assert {account["name"] for account in before["accounts"]} == {"netops", None}
    assert {vpc["presence"] for vpc in before["vpcs"]} == {"recorded"}


@pytest.mark.parametrize("kind", ["mermaid", "markdown", "dot", "html", "json"])
def test_a_graph_has_its_time_and_the_commit_of_then_and_claims_no_health(backend, kind):
    text = backend.run("graph", "--at=2025-03-12 09:30", "--format", kind).out.replace("#58;", ":")
    assert ("2025-03-12T09:30:00Z" in text, commit_of(10)[:12] in text) == (True, True)
    if kind == "html":
        text = text.partition('type="application/json">')[2].partition('"ranks"')[0]
    assert ("healthy" in text, commit_of(17)[:12] in text) == (False, False)


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_status_says_what_it_rests_on(backend, kind):
    said = backend.run("status", "--at=2025-03-04", "--format", kind, "--detailed-exitcode").out
    assert "As applied at 2025-03-04T23:59:59Z" in said
    assert "AWS was not looked at" in said
    assert f"commit {commit_of(3)[:12]}, applied 2025-03-03T12:10:00Z" in said


def test_a_day_means_its_end_and_points_to_what_happened_on_it(backend):
    result = at(backend, "2025-03-17")
    assert (result.json["links"], result.warnings) == ([], {"changed_that_day", "no_links"})
    options = result.said("changed_that_day").split("`")[1].split()[1:]
    [update] = backend.run(*options, "--format=json").json["updates"]
    assert update["items"] == [CACHE, DB]


def test_the_future_is_refused_and_today_ends_now(backend):
    assert "in the future" in at(backend, "2999-01-01", expect=2).said("usage")
    assert at(backend, "today").json["time"] <= at(backend, "now").json["time"]


def test_a_running_update_casts_doubt_only_on_what_it_changes(backend):
    assert states(backend, "2025-03-10 12:05") == {DB: "applied", CACHE: "uncertain"}
    result = at(backend, "2025-03-17 12:00", "--detailed-exitcode", expect=4)
    assert {link["state"] for link in result.json["links"]} == {"uncertain"}
    assert (
        "from 2025-03-17T12:00:00Z to 2025-03-17T12:10:00Z" in result.json["links"][0]["wrong"][0]
    )


def test_a_failed_update_counts_for_what_it_made(backend):
    backend.fleet.link("alder", "logs")
    backend.apply(20, result="failed", lacking=(names.REQUEST, names.ACCEPTANCE, names.ROUTE))
    backend.apply(22, result="failed", lacking=(names.ROUTE,), remade=["alder-to-logs"])
    assert states(backend, "2025-03-21") == {}
    result = at(backend, "2025-03-23").json
    [link], [update] = result["links"], result["updates"]
    assert (link["state"], link["wrong"]) == ("partial", ["The stack lacked 2 routes."])
    assert update["result"] == "failed"


def test_a_killed_create_is_uncertain(backend):
    backend.fleet.link("alder", "logs")
    backend.apply(20).prune(20)
    root, item, request, *_ = backend.edit(noon(20))["checkpoint"]["latest"]["resources"]
    pending = [{"type": "creating", "resource": request | {"id": ""}}]
    backend.store(noon(20), {"resources": [root, item], "pending_operations": pending})
    assert states(backend, "2025-03-21") == {"alder-to-logs": "uncertain"}


def test_an_adoption_is_in_doubt_until_the_history_or_the_files_age_settles_it(tmp_path):
    backend = Backend(alder_and("db", "cache").link("alder", "db"), tmp_path).adopt(noon(5))
    assert states(backend, "2025-03-04") == {DB: "uncertain"}
    assert states(backend, "2025-03-06") == {DB: "applied"}
    backend.fleet.link("alder", "cache")
    backend.apply(10, items=(DB, CACHE))
    assert states(backend, "2025-03-06") == {DB: "uncertain"}
    assert "`adopt`" in at(backend, "2025-03-06").said("history_gap")
    assert states(backend, "2025-03-11") == {DB: "applied", CACHE: "applied"}


def test_a_link_that_an_edit_dropped_is_not_shown_as_applied_ever_after(tmp_path):
    backend = Backend(alder_and("db", "cache").link("alder", "db"), tmp_path).apply(3)
    backend.drop(DB, noon(5))
    assert (states(backend, "2025-03-04"), states(backend, "2025-03-06")) == ({DB: "uncertain"}, {})
    backend.fleet.link("alder", "cache")
    [link] = at(backend.apply(10), "2025-03-06").json["links"]
    assert (
        "left the stack between 2025-03-03T12:10:00Z and 2025-03-10T12:00:00Z" in link["wrong"][0]
    )


def test_a_moved_link_is_shown_once(tmp_path):
    backend = Backend(alder_and("db").link("alder", "db"), tmp_path).apply(3)
    backend.held["data"] = backend.drop(DB, noon(5))
    backend.edit(noon(5), "data")
    for day, stack in (("04", "netops"), ("06", "data")):
        result = at(backend, f"2025-03-{day}")
        [link] = result.json["links"]
        assert (link["state"], link["stack"]) == ("applied", f"vpc-peerings.{stack}")
        assert not result.warnings


def test_pruned_history_is_not_taken_for_an_empty_network(backend):
    backend.prune(3)
    result = at(backend, "2025-03-05", expect=1)
    assert [(link["name"], link["state"]) for link in result.json["links"]] == [(DB, "uncertain")]
    assert "begins at 2025-03-10T12:00:00Z" in result.said("history_missing")
    assert "links may be missing" in backend.run("graph", "--at=2025-03-05", expect=1).out
    assert states(backend, "2025-03-01") == {}
    assert states(backend, "2025-03-12") == {DB: "applied", CACHE: "applied"}
    shutil.rmtree(backend.root / ".pulumi/history")
    assert "is gone" in at(backend, "2025-03-12", expect=1).said("history_missing")


@pytest.mark.parametrize("content", [None, b"", b'{"version": 3}'])
def test_a_lost_checkpoint_is_named(backend, content):
    path = backend.files(10, "checkpoint")[0]
    path.unlink() if content is None else path.write_bytes(content)
    assert path.name in at(backend, "2025-03-12", expect=1).said("history_missing")
    earlier = at(backend, "2025-03-05")
    assert (len(earlier.json["links"]), earlier.warnings) == (1, {"history_missing"})


def test_a_damaged_summary_is_named(backend):
    path = backend.files(10, "history")[0]
    path.write_text("{")
    assert path.name in at(backend, "2025-03-12", expect=1).said("state_damaged")


def test_a_removed_stack_is_mentioned(backend):
    state = backend.root / ".pulumi/stacks/moorings/vpc-peerings.netops.json"
    state.rename(f"{state}.bak")
    (backend.root / ".pulumi/history").rename(backend.root / ".pulumi/backups")
    assert "was removed" in at(backend, "2025-03-12").said("history_missing")


def test_an_end_is_chosen_by_its_name_of_then_or_its_id(backend):
    for name in ("db", offline_id("db")):
        assert states(backend, "2025-03-12", "--vpc", name) == {DB: "applied"}
    assert "Did you mean `cache`?" in at(backend, "2025-03-12", "--vpc=cahce").said("no_links")


def test_records_of_version_1_are_read(tmp_path):
    stored = json.loads((Path(__file__).parent / "stored/state-format-1.json").read_text())
    backend = Backend(alder_and(), tmp_path)
    backend.store(noon(3) - timedelta(days=1), stored)
    links = backend.run("graph", "--at=2025-03-03", "--format=json").json["links"]
    ends = ("requester_routes", "accepter_routes")
    shown = {
        (t, to) for link in links for end in ends for t, tos in link[end].items() for to in tos
    }
    routes = [raw["inputs"] for raw in stored["resources"] if raw["type"] == names.ROUTE]
    assert shown == {(route["routeTableId"], route["destinationCidrBlock"]) for route in routes}
    assert {link["state"] for link in links} == {"applied"}


class NumberedLog(UpdateLog):
    """The folder's updates as Pulumi Cloud lists them. tests/e2e asks the real CLI for those."""

    lists_edits = True

    def __init__(self, backend):
        self.stack, self.states, self.listed = "vpc-peerings.netops", {}, []
        for version, day in enumerate((3, 10, 17), 1):
            file = json.loads(backend.files(day, "checkpoint")[0].read_text())
            self.states[version] = file["checkpoint"]["latest"]
            ended = noon(day) + LENGTH
            self.listed.insert(0, Entry("update", noon(day), ended, "succeeded", "", {}, version))

    def entries(self, around=None):
        return iter(self.listed)

    def state_after(self, entry):
        return self.states[entry.version]

    def url_of(self, entry):
        return None

    def doubts_on(self, day):
        found = stack_then(self, Period(noon(day), noon(day)))
        doubts = {link.held.link.name: bool(link.doubt) for link in found.links}
        return doubts, [problem.code for problem in found.problems]


def test_a_backend_that_lists_edits_leaves_no_doubt_between_two_updates(backend):
    log = NumberedLog(backend)
    log.listed[1] = replace(log.listed[1], kind="import")
    assert log.doubts_on(2) == ({}, [])
    assert log.doubts_on(5) == ({DB: False}, [])
    assert log.doubts_on(11) == ({DB: False, CACHE: False}, [])
    assert stack_then(log, Period(noon(11), noon(11))).update.version == 1


def test_an_update_that_never_ended_and_a_missing_number_leave_doubt(backend):
    log = NumberedLog(backend)
    log.listed[0] = replace(log.listed[0], ended=None, result="in-progress")
    assert log.doubts_on(20) == ({DB: True, CACHE: True}, [])
    log.listed.pop()
    assert log.doubts_on(5) == ({DB: True}, ["history_missing"])
