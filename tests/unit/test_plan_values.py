"""Old and new values, whose change each is, and how they are cut. tests/e2e has the engine."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorings.contract.differences import differences
from moorings.contract.names import urn
from moorings.contract.plan import Change, Exposure, ItemPlan, Plan, StackPlan, ValueChange
from moorings.contract.resource import MASK, UNKNOWN
from moorings.engine.automation.jobs import Step
from moorings.engine.planning.explanation import after_failure
from moorings.engine.stacks.provenance import Provenance
from moorings.report.plan_json import plan_json
from moorings.report.plan_markdown import plan_markdown
from moorings.report.plan_text import plan_lines
from tests.support.changes import STACK, plan_for, state_with
from tests.support.namespaces import Desk, Shop
from tests.unit.test_comments import PIECES, tokens_of


def document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


READ, WRITE, STOP = (
    {"Effect": effect, "Action": action, "Resource": "*"}
    for effect, action in (("Allow", "s3:Get*"), ("Allow", "s3:Put*"), ("Deny", "s3:*"))
)


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (20.0, 20, []),
        ({"a": [], "b": ""}, None, []),
        (["a", "b"], ["b", "a"], []),
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', []),
        (False, None, [("f", False, None)]),
        ({"a": "1", "b": "2"}, {"b": "3"}, [("f.a", "1", None), ("f.b", "2", "3")]),
        (
            [{"id": "x", "n": 1}, {"id": "y"}],
            [{"id": "y"}, {"id": "x", "n": 2}],
            [("f[x].n", 1, 2)],
        ),
        ([{"n": 1}, {"n": 5}], [{"n": 5}, {"n": 2}], [("f[].n", 1, 2)]),
        (document(READ, WRITE), document(WRITE, READ | {"Action": ["s3:Get*"], "Sid": ""}), []),
        (document(READ, STOP), document(READ, WRITE), [("f[]", STOP, None), ("f[]", None, WRITE)]),
        (
            document(READ | {"Sid": "A"}),
            document(WRITE | {"Sid": "A"}),
            [("f[A]", READ | {"Sid": "A"}, WRITE | {"Sid": "A"})],
        ),
        (
            None,
            [{"name": "p", "policy": document(READ)}],
            [("f[p].policy[]", None, READ)],
        ),
    ],
)
def test_only_what_differs_in_meaning_is_a_difference(old, new, found):
    assert differences({"f": old}, {"f": new}) == found


@pytest.fixture(scope="module")
def log_group(tmp_path_factory):
    [item] = Desk(tmp_path_factory.mktemp("desk")).items(Shop().add("cloudwatch", "audit")).values()
    return item


def updated(item, *, applied, left, live, wanted, is_edited=True, predicted=None):
    """The plan for a change of the field `f`."""
    [key] = (key for key in item.resources() if "LogGroup" in key.type)
    step = Step("update", urn(STACK, *key), key.type, ("f",), {"f": live}, {"f": wanted})
    step = replace(step, predicted={} if predicted is None else {"f": predicted})
    new = item.with_spec(item.spec.but(removed={"x": "y"})) if is_edited else item
    return plan_for([step], state_with(item, key, {"f": applied}, {"f": left}), [new])


@pytest.mark.parametrize(
    ("applied", "left", "live", "wanted", "is_edited", "sources"),
    [
        (1, 1, 1, 2, True, ["inventory"]),
        (1, 1, 9, 1, True, ["outside"]),
        (1, 1, 9, 1, False, ["outside"]),
        (1, 1, 9, 2, True, ["both"]),
        # An import or a refresh was stored.
        (1, 1, 1, 2, False, ["other"]),
        (1, 9, 9, 1, True, ["other"]),
        # The last change took effect in a maintenance window.
        (2, 1, 2, 3, True, ["inventory"]),
        ({"a": 1}, {"a": 1}, {"a": 1, "b": 1}, {"a": 2}, True, ["inventory", "outside"]),
        (
            *[document(READ)] * 2,
            document(READ, STOP),
            document(WRITE),
            True,
            ["inventory", "outside", "inventory"],
        ),
        (MASK, MASK, MASK, MASK, True, ["inventory"]),
    ],
)
def test_whose_change_it_is(log_group, applied, left, live, wanted, is_edited, sources):
    versions = {"applied": applied, "left": left, "live": live, "wanted": wanted}
    [stack] = updated(log_group, **versions, is_edited=is_edited).stacks
    assert [value.source for value in stack.changes[0].values] == sources
    assert stack.drifted == bool({"outside", "both"} & {*sources})


def test_a_default_of_the_provider_is_no_difference(log_group):
    live = {"days": 7, "marker": False}
    versions = {"applied": {"days": 7}, "left": live, "live": live, "wanted": {"days": 3}}
    plan = updated(log_group, **versions, predicted=live | {"days": 3})
    assert plan.stacks[0].changes[0].values == (ValueChange("f.days", 7, 3),)


def test_a_replacement_shows_the_edits_that_the_provider_leaves_out(log_group):
    [key] = (key for key in log_group.resources() if "LogGroup" in key.type)
    old, new = {"a": 1, "b": 1, "c": 1}, {"a": 2, "b": 2, "c": 1}
    step = Step("replace", urn(STACK, *key), key.type, ("a",), old, new, forcing=("a",))
    edited = log_group.with_spec(log_group.spec.but(removed={"x": "y"}))
    [change] = plan_for([step], state_with(log_group, key, old, old), [edited]).stacks[0].changes
    assert change.values == (ValueChange("a", 1, 2, "inventory", True), ValueChange("b", 1, 2))


def test_storage_that_would_have_to_shrink_gets_a_caution(tmp_path):
    [item] = Desk(tmp_path).items(Shop().add("rds", "orders")).values()
    [key] = item.resources()

    def caution(live, wanted):
        sizes = [{"allocatedStorage": size} for size in (live, wanted)]
        step = Step("update", urn(STACK, *key), key.type, ("allocatedStorage",), *sizes)
        return plan_for([step], state_with(item, key, {}, {}), [item]).stacks[0].changes[0].caution

    assert caution(200.0, 20.0).endswith("of database orders; declare 200 or more")
    assert caution(20.0, 200.0) == ""


def test_a_value_that_is_not_known_yet_is_said_in_words(log_group):
    plan = updated(log_group, applied="a", left="a", live="a", wanted=UNKNOWN)
    assert 'f: "a" -> (known after apply)' in plan_markdown(plan)
    assert UNKNOWN not in json.dumps(plan_json(plan))


COMMIT = Provenance("ci", "Add a queue", "abc", "Ana", "https://git.example/mr/1", "digest")


@pytest.mark.parametrize(
    ("live", "wanted", "is_edited", "is_retry", "why", "repaired"),
    [
        (1, 2, True, False, "Add a queue", 0),
        (9, 2, True, False, "Add a queue", 1),
        (9, 1, False, False, "Repair of outside changes", 1),
        (9, 1, False, True, "Add a queue", 0),
        (1, 2, False, True, "Add a queue", 0),
        (1, 2, False, False, "Changes that no new edit caused", 0),
    ],
)
def test_an_update_quotes_only_a_commit_that_caused_it(
    log_group, live, wanted, is_edited, is_retry, why, repaired
):
    plan = updated(log_group, applied=1, left=1, live=live, wanted=wanted, is_edited=is_edited)
    [stack] = plan.stacks
    message = COMMIT.for_stack(
        replace(stack, items=after_failure(stack.items, None if is_retry else ()))
    ).message()
    read = Provenance.parse(message)
    assert (read.why, read.repaired) == (why, ("audit-cloudwatch: log group audit (f)",) * repaired)
    is_related = why == COMMIT.why
    assert [text in message for text in (COMMIT.why, "Ana", "mr/1")] == [is_related] * 3
    assert read.is_unprompted != is_related


def changing(name, *values, op="update", **fields):
    change = Change(op, "aws:t", name, "thing", ("f",), values=values, **fields)
    return ItemPlan("delete" if op == "delete" else "update", name, "here", (change,))


def plan_of(*items):
    return Plan((StackPlan(STACK, "aws-resources", "shop", items),))


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("x" * 9000 + "OLD" + "y" * 9000, "x" * 9000 + "NEW" + "y" * 9000, ("OLD", "NEW")),
        ([*map(str, range(2000))], [*map(str, range(2000)), "NEW"], ("2000 unchanged", "NEW")),
        (
            {"Sid": "A", "Action": [*map(str, range(2000))], "Resource": "OLD"},
            {"Sid": "A", "Action": [*map(str, range(2000))], "Resource": "NEW"},
            ("OLD", "NEW"),
        ),
    ],
)
def test_a_long_value_is_cut_around_what_changes(old, new, shown):
    plan = plan_of(changing("big", ValueChange("f", old, new)))
    text = plan_markdown(plan)
    assert len(text) < 1500
    assert all(part in text for part in shown)
    whole = "".join(map(str, plan_lines(plan, resources=True)))
    assert json.dumps(new["Action"] if isinstance(new, dict) else new) in whole
    assert plan_json(plan)["stacks"][0]["changes"][0]["values"][0]["new"] == new


def test_a_changed_statement_shows_what_stays_and_what_changes():
    old = {"Sid": "Team", "Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}
    plan = plan_of(changing("one", ValueChange("policy[Team]", old, old | {"Action": "s3:*"})))
    assert plan_markdown(plan).splitlines()[7:11] == [
        "~     policy[Team]:  [from the inventory]",
        '        Sid: "Team", Effect: "Allow", Resource: "*"',
        '-       Action: "s3:GetObject"',
        '+       Action: "s3:*"',
    ]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [6000, 20_000, 65_000])
def test_no_diff_pushes_a_deletion_or_a_change_out_of_the_comment(limit):
    huge = [ValueChange(f"f.{n}", "o" * 5000, "n" * 5000, "outside") for n in range(300)]
    opening = (Exposure("internet", "opens " * 200),)
    replaced = [changing(f"new-{n}", *huge, op="replace", exposures=opening) for n in range(5)]
    others = [changing(f"gone-{n}", op="delete") for n in range(30)] + [changing("last", *huge)]
    text = plan_markdown(plan_of(*replaced, *others), limit=limit)
    assert len(text.encode()) <= limit
    assert all(f"- gone-{n}: here" in text for n in range(30))
    assert "~ last: here" in text
    assert "**Cut to fit.**" in text


@given(st.lists(st.sampled_from([*PIECES, "\x1b[2J", "\u202e"]), max_size=8))
def test_values_and_names_from_the_cloud_stay_text(pieces):
    text = "".join(pieces) + "MARK" + "".join(reversed(pieces))
    fields = {"subject": text, "source": "outside", "exposures": (Exposure("account", text),)}
    plan = plan_of(changing("one", ValueChange(text, text, {text: [text]}, "outside"), **fields))
    comment = plan_markdown(plan)
    assert {token.type for token in tokens_of(comment) if "MARK" in token.content} == {"fence"}
    assert not any(line.startswith("/") for line in comment.splitlines())
    assert all(line.plain.isprintable() for line in plan_lines(plan))
