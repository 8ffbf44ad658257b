"""The commit, the errors and the log levels of a round of `watch`."""

import io
import json
import shutil
from dataclasses import replace

import pytest
from rich.console import Console

from moorings import __version__
from moorings.contract.plan import HeldItem, ItemPlan, Plan, Refusal
from moorings.flows.outcome import Checked
from moorings.operations.validation import validate
from moorings.problems import Failure, Origin, Problem
from moorings.report.progress import PlainProgress
from moorings.sources.folder import load_inventory
from tests.support.fleet import pair
from tests.support.git import Repository
from tests.support.rounds import STACK, denied, route, run_rounds, stack_plan
from tests.support.topology import Estate

pytestmark = pytest.mark.slow

LINK = "alder-to-birch"
ERRORS = ("round_errors", "code", "cause", "stack", "item")


@pytest.fixture
def estate(tmp_path):
    return Estate(pair(), tmp_path / "first").apply()


@pytest.fixture
def watch(monkeypatch, capsys, estate):
    """Runs a round for each plan."""

    def run(*plans, **options):
        topology = estate.topology()
        steps = (lambda plan=plan: {"plan": plan, "topology": topology} for plan in plans)
        return run_rounds(monkeypatch, capsys, *steps, **{"inventory": estate.folder} | options)

    return run


def made(source):
    return stack_plan(items=(ItemPlan("update", LINK, "", (route(source),)),))


def test_a_round_keeps_to_one_commit_when_git_sync_moves_its_link(
    monkeypatch, capsys, estate, tmp_path
):
    topology, link, read = estate.topology(), tmp_path / "inventory", []
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1700000000 +0200")
    old = Repository(estate.folder).commit()
    second = shutil.copytree(estate.folder, tmp_path / "second")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1700000060 +0200")
    new = Repository(second).commit()
    link.symlink_to(estate.folder)

    def sync(settings):
        link.unlink()
        link.symlink_to(second)
        return stack_plan()

    def sync_back_and_clean(settings):
        link.unlink()
        link.symlink_to(estate.folder)
        shutil.rmtree(second)
        (link / "data/new.yml").touch()
        return stack_plan()

    def look(settings):
        read.append(settings.inventory.resolve().name)
        return topology

    plans = sync, sync_back_and_clean, stack_plan()
    steps = (lambda plan=plan: {"plan": plan, "topology": look} for plan in plans)
    rounds = run_rounds(monkeypatch, capsys, *steps, inventory=link)
    assert read == ["first", "first", "first"]
    for seen, commit, time in zip(rounds, (old, new, f"{old}-dirty"), (0, 60, 0), strict=True):
        assert seen.series("info", "version", "commit") == {(__version__, commit): 1}
        assert seen.series("commit_timestamp_seconds") == {(): 1700000000 + time}
        assert {entry["commit"] for entry in seen.logs} == {commit}
        assert commit in seen.logs[-1]["message"]


def test_a_bundle_tells_its_commit_and_a_plain_folder_none(watch, tmp_path):
    bundle = tmp_path / "bundle.json"
    files = {"/aws/netops.yml": pair()["netops"]}
    bundle.write_text(json.dumps({"data": files, "resources": {}, "git_commit": "c0ffee1"}))
    for source, commit in (({"inventory": bundle}, "c0ffee1"), ({}, "")):
        [seen] = watch(stack_plan(), **source)
        assert seen.series("info", "commit") == {(commit,): 1}
        assert seen.series("commit_timestamp_seconds") == {}


def test_a_denied_repair_stays_a_repair_until_it_is_made(watch):
    blind = stack_plan(
        held=(Problem("aws_failed", "down", items=(LINK,)),),
        held_items=(HeldItem(LINK, "fault", ""),),
    )
    retry = denied(LINK, "failed_apply")
    quiet, first, _, again, done, new = watch(
        stack_plan(), denied(LINK, "outside"), blind, retry, made("failed_apply"), retry
    )
    assert {*quiet.series("errors_total", "cause").values()} == {0}
    for seen in (first, again):
        assert seen.series(*ERRORS) == {("engine_failed", "repair", STACK, LINK): 1}
        assert seen.lit("stack_changes", "op") == {("create",)}
        assert seen.lit("stack_applied_changes_total", "op") == set()
        assert seen.series("stack_drifted_resources") == {(): 1}
        assert seen.problems == [
            ("warning", "drift_found", STACK, LINK),
            ("error", "engine_failed", STACK, LINK),
        ]
    assert (done.series(*ERRORS), done.problems) == (
        {},
        [("warning", "drift_repaired", STACK, LINK)],
    )
    assert new.series(*ERRORS) == {("engine_failed", "change", STACK, LINK): 1}
    assert new.series("errors_total", "cause") == {
        ("inventory",): 0,
        ("repair",): 2,
        ("change",): 1,
        ("other",): 1,
    }


def test_a_typo_has_its_own_cause_and_counts_once_for_all_steps(monkeypatch, capsys, estate):
    estate.fleet.entry(LINK)["manageRoutes"] = "ture"
    topology = estate.topology()
    [typo] = (p for p in validate(load_inventory(estate.folder)) if p.is_error)
    # An error at the same line, which only the cloud could tell.
    lookup = Problem("aws_failed", "denied", origin=typo.origin, items=(LINK,))
    plan = replace(stack_plan(held=(typo.about(LINK), lookup)), problems=(typo,))
    answers = {"plan": plan, "topology": topology, "checked": Checked(problems=(typo,))}
    [seen] = run_rounds(monkeypatch, capsys, lambda: answers, inventory=estate.folder)
    assert seen.series(*ERRORS, "file") == {
        ("invalid_value", "inventory", STACK, LINK, typo.origin.file): 1,
        ("aws_failed", "other", STACK, LINK, typo.origin.file): 1,
    }
    assert [level for level, *_ in seen.problems].count("error") == 2


def test_an_error_counts_for_each_stack_and_item_that_it_stops(watch):
    error = Problem("vault_failed", "down", origin=Origin("data/\udc80\n.yml"), items=("a", "b"))
    [stack] = stack_plan(held=(error,)).stacks
    [seen] = watch(Plan((stack, replace(stack, name="aws-resources.netops"))))
    assert seen.lit("round_errors", "stack", "item") == {
        (name, item) for name in (STACK, "aws-resources.netops") for item in "ab"
    }
    assert [(entry["stack"], entry["items"]) for entry in seen.logs[:2]] == [
        (STACK, ["a", "b"]),
        ("aws-resources.netops", ["a", "b"]),
    ]


def test_a_round_ends_at_the_level_of_its_result(watch):
    refused = replace(made("outside").stacks[0], refusal=Refusal("it deletes", (), "", None))
    rounds = watch(made("inventory"), Plan((refused,)), Failure.of("no_inventory", "gone"))
    assert [(seen.logs[-1]["level"], seen.logs[-1]["result"]) for seen in rounds] == [
        ("info", "succeeded"),
        ("warning", "refused"),
        ("error", "failed"),
    ]
    assert [seen.problems for seen in rounds] == [
        [],
        [("warning", "drift_found", STACK, LINK), ("warning", "refused", STACK, None)],
        [("error", "no_inventory", None, None)],
    ]


def test_a_dry_run_shows_links_and_claims_no_repair(watch):
    [seen] = watch(made("outside"), dry_run=True)
    assert seen.problems == [("warning", "drift_found", STACK, LINK)]
    assert seen.states.keys() == {LINK}


def test_a_text_log_tells_where_an_error_arose():
    out = io.StringIO()
    facts = {"round": 4, "stack": STACK, "item": LINK, "commit": None}
    PlainProgress(Console(file=out)).problem(Problem("aws_failed", "denied", "Ask."), facts)
    assert out.getvalue().splitlines() == [
        f"error [aws_failed] denied (round 4, stack {STACK}, item {LINK})",
        "    Ask.",
    ]
