"""What the worker makes of the engine's failures. The engine's part is played from a script."""

import json
from dataclasses import replace

import pytest
from pulumi import automation

from moorings.contract.resource import UNKNOWN
from moorings.contract.state import Ledger
from moorings.engine.automation import worker
from moorings.engine.automation.jobs import Job
from moorings.engine.automation.pulumi_cli import LOCKED
from moorings.engine.program import Program

ROOT = "urn:pulumi:s::moorings::pulumi:pulumi:Stack::moorings-s"
DEFAULT_PROVIDER = "urn:pulumi:s::moorings::pulumi:providers:aws::default_7_51_1"
REPLACEMENT = ["create-replacement", "replace", "delete-replaced"]
OLD, NEW = "urn:pulumi:s::moorings::t::old", "urn:pulumi:s::moorings::t::new"
UNREACHED = f"expected resource operations for {NEW} but none were seen"
FAILED = automation.CommandResult("", "error: update failed", 255)


@pytest.fixture
def job(tmp_path):
    write_plan(plan := tmp_path / "plan.json", {OLD: ["delete"], NEW: ["create"]})
    return Job("up", "s", tmp_path, Program((), {}, Ledger()), plan, refresh=False)


def write_plan(file, steps):
    secret = {"type": "t", "inputDiff": {"adds": {"password": "in-the-clear"}}}
    plans = {urn: {"steps": ops, "goal": secret} for urn, ops in steps.items()}
    file.write_text(json.dumps({"resourcePlans": plans}))


def event(sequence=0, **content):
    return automation.EngineEvent.from_json({"sequence": sequence, "timestamp": 0, **content})


def step(kind, urn, op, **states):
    states = {name: {"type": "t", "urn": urn, **state} for name, state in states.items()}
    return {kind: {"metadata": {"op": op, "urn": urn, "type": "t", **states}}}


def played(job, monkeypatch, script, lost=(), error=None):
    def deploying(job, cli, events):
        for number, content in enumerate([*script, {"summaryEvent": {"durationSeconds": 1}}]):
            if number not in lost:
                events.take(event(number, **content))
        if error:
            raise error

    monkeypatch.setattr(worker, "_deploy", deploying)
    return worker._run(job, None, print, bool)


def previewed(job, monkeypatch, planned, reported):
    write_plan(job.plan_file, planned)
    script = [step("resourcePreEvent", urn, op) for urn, ops in reported.items() for op in ops]
    return played(replace(job, action="preview"), monkeypatch, script)


@pytest.mark.parametrize(
    ("planned", "reported", "named"),
    [
        ({OLD: ["delete"], NEW: ["create"]}, {NEW: ["create"]}, "holds delete old"),
        ({NEW: ["create"]}, {}, "holds create new"),
        ({NEW: ["update"]}, {NEW: ["same"]}, "holds update new"),
        ({NEW: REPLACEMENT}, {NEW: REPLACEMENT[:2]}, "holds delete-replaced new"),
        ({NEW: ["same", "delete-replaced"]}, {NEW: ["same"]}, "holds delete-replaced new"),
        ({NEW: ["a-step-of-a-later-engine"]}, {}, "holds a-step-of-a-later-engine new"),
        ({NEW: ["same"]}, {NEW: ["update"]}, "lacks update new"),
        ({f"{OLD}{n}": ["delete"] for n in range(7)}, {}, "2 more differences"),
    ],
)
def test_a_plan_that_differs_from_the_steps_fails_the_preview(
    job, monkeypatch, planned, reported, named
):
    [problem] = previewed(job, monkeypatch, planned, reported).problems
    assert (problem.code, named in problem.message) == ("plan_mismatch", True)
    assert "in-the-clear" not in str(problem)


@pytest.mark.parametrize(
    ("planned", "reported"),
    [
        ({}, {}),
        ({NEW: REPLACEMENT}, {NEW: REPLACEMENT[::-1]}),
        ({OLD: ["same"], NEW: []}, {ROOT: ["same"]}),
        ({DEFAULT_PROVIDER: ["create"]}, {}),
        ({DEFAULT_PROVIDER: ["create"]}, {DEFAULT_PROVIDER: ["create"]}),
        ({OLD: ["remove-pending-replace"]}, {}),
    ],
)
def test_what_engines_report_differently_is_no_mismatch(job, monkeypatch, planned, reported):
    assert previewed(job, monkeypatch, planned, reported).problems == ()


def test_only_a_deletion_that_is_no_target_may_go_unreported(job, monkeypatch):
    planned = {OLD: ["delete"]}
    assert not previewed(replace(job, targets=("**t::n*",)), monkeypatch, planned, {}).problems
    assert previewed(replace(job, targets=("**t::o*",)), monkeypatch, planned, {}).problems


@pytest.mark.parametrize("text", ["", '{"resourcePlans": "in-the-clear', None])
def test_a_preview_with_no_readable_plan_fails(job, monkeypatch, text):
    job.plan_file.unlink() if text is None else job.plan_file.write_text(text)
    [problem] = played(replace(job, action="preview"), monkeypatch, []).problems
    assert (problem.code, "in-the-clear" in str(problem)) == ("plan_mismatch", False)


@pytest.mark.parametrize(
    ("old", "lost", "found"),
    [
        ({}, (), False),
        ({}, (1,), True),
        ({}, (2,), True),
        ({}, (1, 2), True),
        ({"outputs": {"size": 1}}, (), True),
        ({"inputs": {"size": 1}}, (), True),
        ({"initErrors": ["timed out"]}, (), True),
    ],
)
def test_up_refreshes_unless_the_previews_refresh_is_known_to_have_found_nothing(
    job, monkeypatch, old, lost, found
):
    write_plan(job.plan_file, {})
    script = [
        {"stdoutEvent": {"message": "", "color": ""}},
        step("resourcePreEvent", OLD, "refresh"),
        step("resOutputsEvent", OLD, "refresh", old=old, new={}),
    ]
    outcome = played(replace(job, action="preview", refresh=True), monkeypatch, script, lost)
    assert (outcome.problems, outcome.refresh_found_changes) == ((), found)


def test_an_update_lists_no_field_that_the_provider_only_fills_in(job, monkeypatch):
    write_plan(job.plan_file, {NEW: ["update"]})
    unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
    old = {"inputs": {"bindings": ["a"], "zone": "z"}, "outputs": {"etag": "1", "note": "by hand"}}
    new = {"inputs": {"zone": unknown}}
    after = new | {"outputs": {"etag": unknown, "bindings": unknown, "zone": unknown}}
    script = [
        step("resourcePreEvent", NEW, "update", old=old, new=new),
        step("resOutputsEvent", NEW, "update", old=old, new=after),
    ]
    script[0]["resourcePreEvent"]["metadata"]["diffs"] = ["bindings", "etag", "note", "zone"]
    [update] = played(replace(job, action="preview"), monkeypatch, script).steps
    assert update.fields == ("bindings", "note", "zone")


def test_a_mandatory_policy_gives_its_reason_and_names_the_item(job, monkeypatch):
    def broken(level):
        names = {"policyName": "no-public-buckets", "policyPackName": "acme", "resourceUrn": NEW}
        return {"policyEvent": names | {"message": "<{%reset%}>open\n", "enforcementLevel": level}}

    owned = replace(job, owners={("t", "new"): "images"})
    script = [broken("warning"), broken("mandatory")]
    [problem] = played(owned, monkeypatch, script, error=automation.CommandError(FAILED)).problems
    assert (problem.code, problem.items) == ("policy_violated", ("images",))
    assert problem.message == "new breaks policy no-public-buckets of acme: open"


def test_a_failed_up_that_lost_events_lists_no_refresh_as_a_deletion_and_says_so(job, monkeypatch):
    script = [
        step("resourcePreEvent", OLD, "refresh"),
        step("resOutputsEvent", OLD, "delete", old={}),
    ]
    outcome = played(job, monkeypatch, script, (0,), automation.CommandError(FAILED))
    assert outcome.steps == ()
    assert "more may have been done" in outcome.problems[-1].message


@pytest.mark.parametrize(
    ("messages", "code"),
    [([UNREACHED, "access denied"], "engine_failed"), ([UNREACHED], "plan_outdated")],
)
def test_steps_that_were_never_reached_do_not_bury_the_cause(job, monkeypatch, messages, code):
    def failing(job, cli, events):
        for message in messages:
            events.take(event(diagnosticEvent={"message": message, "severity": "error"}))
        raise automation.CommandError(FAILED)

    monkeypatch.setattr(worker, "_deploy", failing)
    [problem] = worker._run(job, None, print, bool).problems
    assert (problem.code, problem.message) == (code, messages[-1])


@pytest.mark.parametrize(
    ("op", "lost", "is_spared"),
    [("same", (), True), ("update", (), True), ("same", (0,), False), ("create", (), False)],
)
def test_a_replacement_that_the_engine_did_not_need_is_no_failure(
    job, monkeypatch, op, lost, is_spared
):
    script = [
        step("resourcePreEvent", OLD, "same"),
        *(step(kind, NEW, op) for kind in ("resourcePreEvent", "resOutputsEvent")),
        {"diagnosticEvent": {"message": UNREACHED, "severity": "error"}},
    ]
    outcome = played(job, monkeypatch, script, lost, automation.CommandError(FAILED))
    assert [*outcome.spared.values()] == [op] * is_spared
    assert [problem.code for problem in outcome.problems[:1]] == ["plan_outdated"] * (not is_spared)


def test_the_plan_binds_the_inputs_of_resources_and_no_outputs_of_the_stack(job, monkeypatch):
    diff = {"updates": {"items": {"cache": "foreseen"}}, "deletes": ["old"]}
    root = {"goal": {"custom": False, "outputDiff": diff}, "state": diff["updates"]}
    cloud = {"goal": {"custom": True, "inputDiff": diff}, "state": diff["updates"]}
    job.plan_file.write_text(json.dumps({"resourcePlans": {ROOT: root, OLD: cloud}}))
    assert played(replace(job, action="preview"), monkeypatch, []).problems == ()
    plans = json.loads(job.plan_file.read_text())["resourcePlans"]
    assert plans[ROOT]["goal"]["outputDiff"] == {"adds": {"items": UNKNOWN}, "deletes": ["old"]}
    assert plans[OLD] == cloud


def clearing_engine(updates, would_delete):
    def deploying(job, cli, events):
        if job.action == "preview":
            write_plan(job.plan_file, dict.fromkeys(would_delete, ("delete",)))
            return
        updates.append((job.targets, [*json.loads(job.plan_file.read_text())["resourcePlans"]]))
        if len(updates) == 2:
            raise automation.ConcurrentUpdateError(FAILED)
        events.take(event(summaryEvent={"durationSeconds": 1}))

    return deploying


def test_deletions_that_went_first_are_not_repeated_after_a_lock(job, monkeypatch):
    monkeypatch.setattr(worker, "_deploy", clearing_engine(updates := [], [OLD]))
    job = replace(job, deleted_first=(OLD,))
    assert [problem.code for problem in worker._run(job, None, print, bool).problems] == [LOCKED]
    assert worker._run(job, None, print, bool).problems == ()
    assert updates == [((OLD,), [OLD]), ((), [NEW]), ((), [NEW])]


def test_deletions_that_go_first_take_nothing_else_with_them(job, monkeypatch):
    write_plan(job.plan_file, {(starred := f"{OLD}*"): ["delete"]})
    monkeypatch.setattr(worker, "_deploy", clearing_engine(updates := [], [starred, f"{OLD}-too"]))
    [problem] = worker._run(replace(job, deleted_first=(starred,)), None, print, bool).problems
    assert (problem.code, updates) == ("plan_mismatch", [])
