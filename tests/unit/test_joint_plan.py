"""Plans that were reviewed side by side allow their own changes, and nothing else."""

from types import SimpleNamespace

import pytest

from moorings.contract.plan import Change, ItemPlan, StackPlan
from moorings.engine.automation.backend import Backend
from moorings.engine.planning.acceptance import accept_code, read_code
from moorings.engine.planning.joint_plan import caught_up, joint_plan
from moorings.engine.planning.overtaken import _result
from moorings.engine.planning.reviewed import Unreviewed
from moorings.engine.planning.saved_plan import SavedStack
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure


def stack_with(*steps, code="code"):
    """Each step is like `create a/route=value`."""
    items, values = [], {}
    for op, item, resource, value in (s.replace("/", " ").replace("=", " ").split() for s in steps):
        items.append(ItemPlan("update", item, "", (Change(op, "type", item + resource, "noun"),)))
        values[item] = {"field": value}
    return StackPlan("s.a", "s", "a", tuple(items), values=values, code=code)


def plan(*steps, **fields):
    return SavedStack.of(stack_with(*steps, **fields))


OWN, OTHER, THIRD = "create own/x=1", "create other/x=1", "delete third/x=1"


@pytest.mark.parametrize(
    ("beside", "now", "said"),
    [
        ([plan(OTHER), plan(THIRD)], plan(OWN, OTHER, THIRD), None),
        ([plan(OTHER)], plan(OWN), None),
        ([plan("update own/x=2")], plan("update own/x=2"), None),
        ([plan(OTHER)], plan(OWN, OTHER, THIRD), "not reviewed: third"),
        ([plan(OTHER)], plan(OTHER), "no longer planned: own"),
        ([plan(OTHER)], plan(OWN, "create other/x=2"), "other: field was 1, is now 2"),
        ([plan("create own/x=2")], plan("create own/x=3"), "own: field was 1, is now 3"),
        # Half of a request could cut what its other half was to replace.
        ([plan(OTHER, THIRD)], plan(OWN, THIRD), "not reviewed: third"),
        ([plan(OTHER, code="older")], plan(OWN, OTHER), "another version"),
    ],
)
def test_each_item_must_be_as_one_of_the_plans_had_it(beside, now, said):
    found = [*joint_plan(plan(OWN), beside, now, ()).differences_to(now)]
    assert [text.startswith(said) for text in found] == [True] * bool(said)


def test_what_an_earlier_job_has_done_drops_out_and_nothing_else():
    then = plan(OWN, OTHER, "create other/y=1")
    for now, is_same in (
        (plan(OWN), True),
        (plan(OWN, "create other/y=1"), True),
        (plan(OWN, "delete other/y=1"), False),
        (plan(OWN, "create other/y=2"), False),
        (plan("create other/y=1"), False),
    ):
        assert any(caught_up(then, now, ["other"]).differences_to(now)) != is_same


def test_a_code_is_read_as_people_paste_it_and_is_bound_to_the_values():
    code = accept_code([stack_with(OWN), StackPlan("s.idle", "s", "idle")])
    name, _, digest = code.partition(":")
    for pasted in (code, f" `{code}`\r\n", f"'{name}:{digest.upper()}',"):
        assert read_code(pasted).digests == {"s.a": digest}
    assert accept_code([stack_with("create own/x=2")]) != code
    assert isinstance(read_code(" "), Unreviewed)
    with pytest.raises(Failure, match="cannot read"):
        read_code(code[:-1])


@pytest.mark.parametrize(
    ("newest_first", "codes"),
    [
        (["succeeded own"], []),
        (["failed own"], ["failed_in_later_job"]),
        (["succeeded other", "failed own,other"], []),
        (["succeeded other own", "failed own,other"], ["failed_in_later_job"]),
        (["failed other", "succeeded own"], []),
        (["succeeded other"], ["overtaken"]),
    ],
)
def test_a_late_job_reports_what_newer_jobs_did_to_its_items(newest_first, codes):
    def update(result, items, *held):
        told = Provenance(plan_digest="newer", items=(*items.split(","),), held=held)
        return {"result": result, "message": told.message()}

    updates = [update(*words.split()) for words in newest_first]
    stack = SimpleNamespace(
        name="s.a",
        account_name="a",
        integration=SimpleNamespace(name="s"),
        state=SimpleNamespace(exists=True, items={}),
        workspace=SimpleNamespace(updates=lambda *_: updates, backend=Backend("file:///unused")),
    )
    result = _result(plan(OWN), stack, "c" * 40)
    assert [problem.code for problem in result.problems] == codes
    assert result.is_applied_already == (codes != ["overtaken"])
