"""Plants marked secrets at random depths of each resource's values, and searches every format."""

import json
import random
from types import SimpleNamespace

import pytest
from pulumi import automation

from moorings.contract.names import urn
from moorings.contract.resource import MASK, sealed
from moorings.engine.automation import worker
from moorings.engine.planning.saved_plan import SavedPlan
from moorings.engine.planning.values import values_behind
from moorings.engine.stacks.provenance import Provenance
from moorings.report.plan_json import plan_json
from moorings.report.plan_markdown import plan_markdown
from moorings.report.plan_text import plan_lines
from moorings.support import redaction
from tests.support.changes import STACK, plan_for, state_with
from tests.support.namespaces import Desk, every_kind

pytestmark = pytest.mark.slow

MARK, PLAIN = "planted", "harmless"


class Planter:
    """Makes the versions of one value. They have one shape, and other texts in each."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def text(self, mark):
        odd = self.random.choice(["", '"', "\n", "é", "\\", "x" * 500])
        return f"{mark}-{odd}-{self.random.randbytes(6).hex()}-{mark}"

    def known(self):
        """A secret that the run has read from Vault, and that someone has pasted elsewhere."""
        redaction.conceal(text := self.text(MARK))
        return text

    def versions(self, number, depth=0):
        shapes = ["plain", "sealed", "read back", "pasted", "key", "policy"]
        shape = self.random.choice(shapes + ["mapping", "list"] * (3 - depth))
        if shape in ("mapping", "list"):
            parts = zip(*(self.versions(number, depth + 1) for _ in range(2)), strict=True)
            found = [{"a": a, "b": b} for a, b in parts]
            return found if shape == "mapping" else [[one, {"c": PLAIN}] for one in found]
        if shape == "read back":
            # Only one version is marked as a secret.
            texts, marked = [self.text(MARK) for _ in range(number)], self.random.randrange(number)
            return [sealed(text) if n == marked else text for n, text in enumerate(texts)]
        make = {
            "plain": lambda: self.text(PLAIN),
            "sealed": lambda: sealed({"inner": [self.text(MARK)]}),
            "pasted": lambda: f"https://{self.known()}@example.com",
            "key": lambda: {self.known(): PLAIN},
            "policy": self.policy,
        }
        return [make[shape]() for _ in range(number)]

    def policy(self):
        statement = {"Sid": self.known(), "Effect": "Allow", "Action": self.known()}
        return json.dumps({"Statement": [statement | {"Principal": {"AWS": self.known()}}]})


def steps_from_events(key, op, live, wanted, predicted):
    name = urn(STACK, *key)
    states = {"old": {"outputs": live}, "new": {"inputs": wanted, "outputs": predicted}}
    metadata = {"op": op, "urn": name, "type": key.type, "diffs": [*wanted], "keys": [*wanted]}
    metadata |= {side: {"type": key.type, "urn": name, **state} for side, state in states.items()}
    events = worker._Events(lambda message: None)
    for number, kind in enumerate(("resourcePreEvent", "resOutputsEvent")):
        content = {"sequence": number, "timestamp": 0, kind: {"metadata": metadata}}
        events.take(automation.EngineEvent.from_json(content))
    return events.foreseen()


def every_format(plan, state, items):
    [stack] = plan.stacks
    prepared = SimpleNamespace(stored=state, program=SimpleNamespace(items=items))
    saved = SavedPlan.of(plan, is_partial=False, commit=None, request=None)
    yield from (saved.model_dump_json(), json.dumps(values_behind(prepared, stack.items)))
    yield from map(str, (*plan_lines(plan), *plan_lines(plan, resources=True)))
    yield from (plan_markdown(plan), plan_markdown(plan, limit=1500), json.dumps(plan_json(plan)))
    yield Provenance("ci").for_stack(stack).message()


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    """One resource of each type, with its item."""
    items = Desk(tmp_path_factory.mktemp("desk")).items(every_kind()).values()
    return {key.type: (item, key) for item in items for key in item.resources()}.values()


@pytest.mark.parametrize("seed", range(4))
def test_no_planted_secret_reaches_any_format(resources, seed, monkeypatch):
    planter, everything = Planter(seed), ""
    for item, key in resources:
        monkeypatch.setattr(redaction, "_secrets", set())
        op = planter.random.choice(["create", "update", "replace", "delete"])
        fields = {name: planter.versions(5) for name in ("one", "two", "policy")}
        if op != "update":
            # Only an update has a prediction, so another version carries the mark.
            fields = {name: [*planter.versions(4), None] for name in fields}
        applied, left, *reported = ({k: v[n] for k, v in fields.items()} for n in range(5))
        state, items = state_with(item, key, applied, left), [] if op == "delete" else [item]
        plan = plan_for(steps_from_events(key, op, *reported), state, items)
        shown = "\n".join(every_format(plan, state, items))
        assert MARK not in shown, (op, key)
        everything += shown
    assert min(everything.count(text) for text in (PLAIN, MASK)) > 50
