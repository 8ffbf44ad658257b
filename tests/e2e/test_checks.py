"""The check stage sees all stacks' plans, also on a first apply, which needs no engine preview."""

import sys

from tests.support.fleet import two_stacks

APPLY_WITH_A_CHECK = """
import json
from dataclasses import replace

from moorings.context import Context
from moorings.contract.plan import Refusal
from moorings.engine.automation.workspace import open_run
from moorings.engine.planning.pipeline import Pipeline
from moorings.engine.progress import Progress
from moorings.integrations import registry
from moorings.settings import load_settings

seen = {}

def not_the_shop(run, every):
    seen[run.plan.account] = {other.plan.account: len(other.plan.items) for other in every}
    refusal = Refusal("closed today", (), "", None, is_final=True)
    return replace(run.plan, refusal=refusal) if run.plan.account == "shop" else run.plan

with open_run(Context(load_settings())) as run:
    plan = Pipeline(run, registry.selected(), Progress(), [not_the_shop]).apply(lambda plan: True)
print(json.dumps([seen, {stack.account: stack.status for stack in plan.stacks}]))
"""


def test_a_check_sees_every_plan_and_can_refuse_a_first_apply(rig_for):
    rig = rig_for(two_stacks())
    seen, statuses = rig.run("-c", APPLY_WITH_A_CHECK, program=sys.executable).json
    assert seen["netops"] == seen["shop"] == {"netops": 1, "shop": 1}
    assert statuses == {"netops": "changed", "shop": "refused"}
    assert len(rig.cloud.links()) == 1
    assert rig.published() == ["alder/alder-to-birch"]
