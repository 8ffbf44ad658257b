"""Saved plans and update messages, which later releases must go on reading."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from moorings.contract.plan import Change, ItemPlan, Plan, StackPlan, UpdateMark
from moorings.engine.planning.later_updates import use_of
from moorings.engine.planning.review import refusals
from moorings.engine.planning.saved_plan import SavedPlan, SavedStack, plan_digest
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure, Problem
from moorings.publish.target import OutputChange
from moorings.settings import Settings
from tests.support.fleet import pair
from tests.support.git import AUTHOR, Repository

STORED_PLAN = Path(__file__).parent / "stored/plan-format-1.json"
ROUTE = Change("delete", "aws:ec2/route:Route", "rtb-1_10.2.0.0/16", "route")
NETOPS = StackPlan(
    "vpc-peerings.netops",
    "vpc-peerings",
    "netops",
    (ItemPlan("update", "a-to-b", "a <-> b", (ROUTE,)),),
    values={"a-to-b": {"requester.cidr": '"10.1.0.0/16"'}},
    code="0123456789abcdef",
)
SHOP = replace(NETOPS, name="vpc-peerings.shop", account="shop")
WITH_SECRETS = replace(
    NETOPS,
    outputs=(OutputChange("update", "alder/store/db", ("host", "port"), "kubernetes"),),
    unseen_secrets=("alder/store/hidden",),
    replaced_records={"a-to-b": "fedcba9876543210"},
    made_after=UpdateMark("2027-01-01T10:00:00.000Z", "00112233aabbccdd"),
)
QUIET = StackPlan("vpc-peerings.quiet", "vpc-peerings", "quiet")
MESSAGE = """moorings apply by merger: Peer: a with b

Moorings-Format: 1
Run-By: merger
Commit: 0a1b
Author: Test Author <author@example.invalid>
Merge-Request: https://gitlab.example.com/a/-/merge_requests/1
Plan: 9f8e
Changes: {"delete": 1}
Items: ["a-to-b"]"""


def refused(*stacks):
    saved = SavedPlan.read(STORED_PLAN)
    return {name: r.differences for name, r in refusals(saved, saved.stacks, stacks).items()}


def test_a_plan_of_format_1_still_holds():
    assert SavedPlan.read(STORED_PLAN).digest == plan_digest(Plan((NETOPS, QUIET, SHOP)))
    assert refused(NETOPS, SHOP, QUIET) == {}


def test_a_plan_of_format_2_holds_secrets_and_what_it_replaces():
    saved = SavedPlan.read(STORED_PLAN.with_name("plan-format-2.json"))
    assert saved.stacks == {WITH_SECRETS.name: SavedStack.of(WITH_SECRETS)}

    def differences(advancing=(), **changed):
        found = refusals(
            saved, saved.stacks, [replace(WITH_SECRETS, **changed)], advancing=advancing
        )
        return [text for refusal in found.values() for text in refusal.differences]

    def secret(op, name, *keys):
        return (OutputChange(op, f"alder/store/{name}", keys, "kubernetes"),)

    for covered in ((), secret("create", "db", "host"), secret("delete", "hidden")):
        assert differences(outputs=covered) == []
    for other in (secret("update", "db", "user"), secret("delete", "db"), secret("create", "new")):
        assert differences(outputs=other)[0].startswith(f"not reviewed: {other[0].op} Secret")
    overtaken = {"replaced_records": {"a-to-b": "other"}}
    assert differences(**overtaken) == ["a-to-b: another apply has changed it since the preview"]
    assert differences(advancing=[WITH_SECRETS.name], **overtaken) == []


@pytest.mark.parametrize(
    ("results", "is_so"),
    [
        ([], False),
        (["succeeded"], True),
        (["failed"], False),
        (["failed", "another"], True),
        (["succeeded", *["another"] * 60], True),
        (["another"], False),
        (["succeeded, to be continued"], False),
        (["succeeded, to be continued", "succeeded"], True),
        (["succeeded without an-item-that-was-never-planned"], True),
        ([f"succeeded without {NETOPS.items[0].name}"], False),
    ],
)
def test_a_plan_is_spent_by_an_update_since_its_preview(results, is_so):
    def update(result, second):
        digest = "other" if result == "another" else plan_digest(Plan((NETOPS,)))
        result, *held = result.split(" without ")
        result, *rest = result.split(", ")
        made = Provenance(plan_digest=digest, why=str(second), held=(*held,))
        message = replace(made, updates_to_follow=len(rest)).message()
        return {"startTime": f"2027-01-01T10:00:{second:02}Z", "message": message, "result": result}

    # The same change was made and reverted before this preview.
    history = [update("succeeded", 0), update("another", 1)]
    plan = Plan((replace(NETOPS, made_after=UpdateMark.of(history[-1])),))
    saved = SavedPlan.of(plan, is_partial=False, commit=None, request=None)
    newest_first = [*history, *(update(result, 2) for result in results)][::-1]
    stack = SimpleNamespace(
        name=NETOPS.name,
        state=SimpleNamespace(exists=True),
        workspace=SimpleNamespace(
            updates=lambda page, size: newest_first[(page - 1) * size :][:size]
        ),
    )
    assert (use_of(saved, stack) == "spent") == is_so


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"items": ()}, "no longer planned: a-to-b: delete"),
        ({"values": {"a-to-b": {"requester.cidr": "other"}}}, '"10.1.0.0/16", is now other'),
        ({"values": NETOPS.values | {"new": {"x": "1"}}}, "not reviewed: new"),
        ({"identity_changes": ("a new role",)}, "not reviewed: a new role"),
        ({"code": "later"}, "another version"),
    ],
)
def test_any_difference_is_shown_and_stops_every_stack(changed, said):
    found = refused(replace(NETOPS, **changed), SHOP, QUIET)
    assert (said in found[NETOPS.name][0], found[SHOP.name], len(found)) == (True, (), 2)


def test_a_stack_that_vanished_differs_and_one_that_failed_stops_no_other():
    assert "no longer planned" in refused(NETOPS)[SHOP.name][0]
    assert refused(NETOPS, replace(SHOP, items=(), problems=(Problem("aws_failed", ""),))) == {}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: text.replace("delete", "create"), "edited"),
        (lambda text: text[:200], "not a saved plan"),
        (lambda text: "[]", "not a saved plan"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 3}), "format 3"),
    ],
)
def test_a_damaged_plan_is_an_error(tmp_path, edit, said):
    (tmp_path / "plan").write_text(edit(STORED_PLAN.read_text()))
    with pytest.raises(Failure, match=said):
        SavedPlan.read(tmp_path / "plan")


def test_messages_of_every_age_are_read():
    made = Provenance.parse(MESSAGE)
    assert (made.why, made.author, made.items) == ("Peer: a with b", AUTHOR, ("a-to-b",))
    assert made.message() == MESSAGE
    assert Provenance.parse("moorings apply by sre@laptop") == Provenance("sre@laptop")
    assert Provenance.parse("By hand\n\nCommit: no") == Provenance(why="By hand")
    assert made.for_stack(NETOPS).why == made.why
    forged = Provenance.parse(replace(made, author="x\nPlan: forged", plan_digest=None).message())
    assert forged.plan_digest is None


@pytest.mark.parametrize(
    ("variables", "message", "url"),
    [
        (
            {"CI_SERVER_URL": "https://gitlab.example.com"},
            "Merge branch 'x'\n\nTitle\n\nSee merge request sre/inventory!12",
            "https://gitlab.example.com/sre/inventory/-/merge_requests/12",
        ),
        ({"GITHUB_REPOSITORY": "a/b"}, "Merge pull request #7 from a/x\n\nTitle", "/a/b/pull/7"),
        ({"GITHUB_REPOSITORY": "a/b"}, "Title (#8)\n\n* Older (#2)", "/a/b/pull/8"),
    ],
)
def test_the_merge_request_is_found_after_the_merge(tmp_path, monkeypatch, variables, message, url):
    sha = Repository(pair().write_inventory(tmp_path)).commit(message)
    assert Provenance.of_run(Settings(inventory=tmp_path)).merge_request is None
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "data/new.yml").touch()
    made = Provenance.of_run(Settings(inventory=tmp_path))
    assert (made.commit, made.why[:5]) == (f"{sha}-dirty", "Title")
    assert made.merge_request.endswith(url)
