"""`history` and its search, on a folder backend's files."""

import pytest

from moorings.contract.credit import Credit
from moorings.engine.stacks.deeds import Deed
from tests.support.backend_history import Backend, alder_and, commit_of, noon
from tests.support.fleet import offline_id

pytestmark = pytest.mark.slow

DB, CACHE = "alder-to-db", "alder-to-cache"


@pytest.fixture(params=["deeds", "names only"])
def backend(request, tmp_path):
    """With names only, the messages are those of earlier releases. db is linked on the 3rd."""
    fleet = alder_and("db", "cache", "logs").link("alder", "db")
    return Backend(fleet, tmp_path, with_deeds=request.param == "deeds").apply(3)


def rename(backend, old, new):
    backend.fleet.entry(old)["name"] = new
    return backend


def search(backend, name, *options, expect=0):
    return backend.run("history", "--connection", name, "--format=json", *options, expect=expect)


def found(backend, name, *options):
    """The day, the operation and the name of each match, the oldest first."""
    updates = reversed(search(backend, name, *options).json["updates"])
    deeds = ((update, deed) for update in updates for deed in update["deeds"] if deed["matches"])
    return [(int(update["started"][8:10]), deed["op"], deed["name"]) for update, deed in deeds]


def test_a_link_is_found_by_any_of_its_names_its_ends_and_its_id(backend):
    link_id = backend.id_of(DB)
    backend.fleet.link("alder", "cache")
    rename(backend, DB, "orders").apply(5)
    rename(backend, "orders", "sales").apply(7).fleet.remove("sales")
    backend.apply(9)
    life = [
        (3, "create", DB),
        (5, "update", "orders"),
        (7, "update", "sales"),
        (9, "delete", "sales"),
    ]
    for name in (DB, "orders", " Sales ", "db", offline_id("db"), link_id.upper()):
        assert found(backend, name) == life
    assert sorted(found(backend, "alder")) == sorted([*life, (5, "create", CACHE)])
    assert found(backend, backend.id_of(CACHE)) == [(5, "create", CACHE)]
    assert found(backend, "sales", "--until=2025-03-05") == life[:2]
    assert found(backend, DB, "--since=2025-03-07") == life[2:]


@pytest.mark.parametrize("day", [5, 7])
def test_an_item_that_takes_a_name_is_not_mixed_with_the_one_that_had_it(backend, day):
    rename(backend, DB, "orders")
    if day > 5:
        backend.apply(5)
    backend.fleet.link("alder", "cache", DB)
    backend.apply(day)
    assert found(backend, "orders") == [(3, "create", DB), (5, "update", "orders")]
    assert found(backend, DB) == [(day, "create", DB)]
    assert "now named orders" in search(backend, DB).said("name_reused")
    assert found(backend, DB, "--until=2025-03-04") == [(3, "create", DB)]


def test_the_warning_leads_to_a_deleted_item_of_the_same_name(backend):
    backend.fleet.remove(DB)
    backend.apply(5).fleet.link("alder", "cache", DB)
    handle = search(backend.apply(7), DB).said("name_reused").split("`")[-2]
    assert found(backend, handle) == [(3, "create", DB), (5, "delete", DB)]


def test_a_link_to_a_rebuilt_vpc_is_the_same_connection_with_other_ids(backend):
    old_id = backend.id_of(DB)
    backend.fleet.remove(DB)
    backend.fleet["db"].update(name="retired", vpc_id=offline_id("db"))
    backend.fleet.vpc("db2", "netops", "10.60.0.0/16").link("alder", "db2", DB)
    backend.fleet["db2"].update(name="db", vpc_id=offline_id("db2"))
    rename(backend.apply(5), DB, "orders").apply(7)
    old, new = [(3, "create", DB), (5, "delete", DB)], [(5, "create", DB), (7, "update", "orders")]
    assert sorted(found(backend, "orders")) == sorted(old + new)
    assert (found(backend, old_id), found(backend, offline_id("db2"))) == (old, new)
    assert found(backend, "retired") == old


def test_a_peering_that_was_made_again_has_its_own_updates(backend):
    old_id = backend.id_of(DB)
    rename(backend.apply(5, remade=[DB]), DB, "orders").apply(7)
    assert [day for day, *_ in found(backend, old_id)] == [3, 5]
    assert [day for day, *_ in found(backend, backend.id_of("orders"))] == [5, 7]


def test_two_ends_find_what_joined_them(backend):
    backend.fleet.link("alder", "cache")
    assert found(backend.apply(5), "alder", "--vpc=cache") == [(5, "create", CACHE)]
    assert "no update changed a link" in backend.run("history", "--vpc=db", "--vpc=cache").out
    assert "`cahce` is unknown" in search(backend, "db", "--vpc=cahce", expect=1).said(
        "unknown_name"
    )


def test_a_mesh_is_found_by_its_name(backend):
    backend.fleet.network("lake", "netops", "10.70.0.0/16", tags={"mesh": "yes"})
    backend.fleet.mesh("alder", "netops", {"mesh": "yes"}, "lakes")
    [(day, op, name)] = found(backend.apply(5), "lakes")
    assert (day, op, offline_id("lake") in name) == (5, "create", True)


def test_a_link_that_left_by_an_edit_is_found_and_said_to_be_gone(backend):
    link_id = backend.id_of(DB)
    backend.drop(DB, noon(5))
    assert found(backend, link_id) == [(3, "create", DB)]
    assert f"No update deleted {DB}" in backend.run("history", "--connection", link_id).out


def test_an_adopted_link_is_not_credited_to_its_first_update(backend):
    backend.fleet.link("alder", "cache")
    said = backend.adopt(noon(4)).run("history", "--vpc=cache").out
    assert said.startswith("cache is known, and no update changed it.")
    assert f"No update on record created {CACHE}" in said
    rename(backend, CACHE, "redis").apply(5)
    assert found(backend, "cache") == [(5, "update", "redis")]


def test_an_unknown_name_differs_from_one_without_updates(backend):
    assert "Did you mean `alder-to-db`" in search(backend, "alder-db", expect=1).said(
        "unknown_name"
    )
    assert "CloudTrail" in search(backend, "pcx-123", expect=1).said("unknown_name")
    assert backend.run("history", "--connection=nope", expect=1).out == ""
    assert search(backend, " ", expect=2).codes == {"usage"}
    assert backend.run("history", "--vpc=logs").out == (
        "logs is in the inventory, and no update changed it.\n"
    )
    assert backend.run("history", "--connection", DB, "--since=2025-03-04").out == (
        f"{DB} is known, and no update since 2025-03-04T00:00:00Z changed it.\n"
    )


def test_a_name_is_not_called_unknown_while_a_stack_is_unreadable(backend):
    backend.files(3, "history")[0].write_text("{")
    assert search(backend, "nope", expect=1).codes == {"state_damaged"}


def test_without_checkpoints_old_updates_are_found_by_name_with_a_warning(tmp_path):
    backend = Backend(alder_and("db").link("alder", "db"), tmp_path, with_deeds=False).apply(3)
    backend.prune(3, "checkpoint")
    assert found(backend, DB) == found(backend, "db") == [(3, "change", DB)]
    assert "1 update did not record" in search(backend, "db").said("unrecorded_items")


def test_updates_of_the_plain_cli_and_very_large_ones_are_read_from_the_states(backend):
    backend.fleet.link("alder", "cache").link("alder", "logs")
    brief = Deed("create", CACHE, commits=(commit_of(5),))
    backend.apply(5, items=None, deeds=(brief,)).held["netops"].popitem()
    backend.update(7, "Cut by hand")
    backend.update(9, "Nothing")
    assert found(backend, "db") == [(3, "create", DB)]
    both = found(backend, "cache") + found(backend, "logs")
    assert sorted((day, op) for day, op, _ in both) == [(5, "create"), (5, "create"), (7, "delete")]


def test_a_day_is_included_at_both_ends(backend):
    rename(backend, DB, "a").apply(5)
    rename(backend, "a", "b").apply(7)

    def days(*options):
        updates = backend.run("history", "--format=json", *options).json["updates"]
        return [int(update["started"][8:10]) for update in updates]

    assert days("--until=2025-03-05") == [5, 3]
    assert days("--since=2025-03-05", "--until=2025-03-05") == [5]
    assert days("--until=2025-03-05 12:59 Europe/Berlin") == [3]
    assert days("--until=2025-03-05 12:05", "--limit=1", "--page=2") == [3]
    assert "later than" in backend.run("history", "--since=1d", "--until=7d", expect=2).err


def test_each_item_is_shown_with_those_who_wrote_approved_and_merged_it(tmp_path):
    backend = Backend(alder_and("db", "cache").link("alder", "db").link("alder", "cache"), tmp_path)
    ours = Credit("a" * 40, "Link db", ("Ann",), ("bob", "cy"), "dee", "https://forge.invalid/4")
    pushed = Credit("b" * 40, "Link cache\n2025 forged", ("Eve",))
    deeds = (
        Deed("create", DB, "k1", commits=(ours.commit,)),
        Deed("create", CACHE, "k2", commits=(pushed.commit,)),
    )
    backend.apply(3, credits=(ours, pushed), deeds=deeds, accepted_by="fay")
    of_db = [
        "    Link db",
        "      written by Ann, approved by bob and cy, merged by dee, commit aaaaaaaaaaaa",
        "      https://forge.invalid/4",
        f"      created {DB}",
    ]
    of_cache = [
        "    Link cache 2025 forged",
        "      written by Eve, approvers not known, commit bbbbbbbbbbbb",
        f"      created {CACHE}",
    ]
    run = "    run by robot, plan dddddddddddd, accepted after the merge by fay"
    assert backend.run("history").out.splitlines()[1:] == [*of_db, *of_cache, run]
    shown = backend.run("history", "--connection=k1").out.splitlines()
    assert shown[1:7] == [*of_db, "    and 1 other item", run]
    [update] = backend.run("history", "--format=json").json["updates"]
    assert [credit["approvers"] for credit in update["credits"]] == [["bob", "cy"], None]
    assert [deed["commits"] for deed in update["deeds"]] == [[ours.commit], [pushed.commit]]


def test_a_failed_update_is_not_said_to_have_done_it(backend):
    backend.fleet.link("alder", "cache")
    said = backend.apply(5, result="failed").run("history", "--vpc=cache", "--failed").out
    assert (f"was to create {CACHE}" in said, "created" in said) == (True, False)
