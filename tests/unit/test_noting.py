"""The note of an update holds all that `repair` needs to look its resources up."""

import contextvars
import json

from moorings.contract.state import StackState, mark_of
from moorings.contract.traces import stand_in_for, with_ids
from moorings.engine.automation.jobs import Step
from moorings.engine.automation.trace import trace
from moorings.engine.planning.noting import noted
from moorings.engine.program import Program
from moorings.engine.providers import assign_providers
from moorings.engine.stacks.edits import with_attempts, with_under_way
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from tests.support.namespaces import Desk, every_kind

EMPTY = StackState("aws-resources.shop", AwsItem, None)


def noted_state(items, creating):
    providers = assign_providers(EMPTY, [scope for item in items for scope in item.scopes()])
    program = Program(tuple(items), providers, EMPTY.ledger)
    entries = contextvars.Context().run(trace, EMPTY.name, program, {})
    keys = (key for item in creating for key in item.resources())
    steps = [Step("create", f"urn::p::{key.type}::{key.name}", key.type) for key in keys]
    return noted(EMPTY, entries, steps)


def test_each_resource_is_noted_with_its_name_and_secrets_are_sealed(tmp_path):
    items = Desk(tmp_path).desire(every_kind()).items
    state = noted_state(items, items)
    pending = {operation.resource.key: operation.resource for operation in state.pending}
    assert pending.keys() == {key for item in items for key in item.resources()}
    names = {p.key: p.cloud_name for item in items for p in item.spec.parts() if p.cloud_name}
    assert {key: pending[key].input(TYPES[key.type].named_by) for key in names} == names

    [ledger] = [raw for raw in state.raw_resources if raw["type"].endswith("Ledger")]
    assert "password" in ledger["inputs"]["underWay"]["plaintext"]
    encrypted = json.loads(json.dumps(state.deployment).replace('"plaintext"', '"ciphertext"'))
    assert StackState(state.name, AwsItem, encrypted).pending == []
    assert mark_of(encrypted) == mark_of(state.deployment) != mark_of({})
    assert with_attempts(state, []).pending == state.pending
    assert with_under_way(state, None).pending == []


def test_an_item_that_the_update_leaves_out_is_not_noted(tmp_path):
    items = Desk(tmp_path).desire(every_kind()).items
    [chosen] = [item for item in items if item.kind == "ecr"]
    entries = noted_state(items, [chosen]).under_way.entries
    assert {e["urn"].rpartition("::")[2] for e in entries if not e["custom"]} == {chosen.key}


def test_an_input_gets_the_id_that_was_found_and_is_dropped_without_one():
    link, lost = stand_in_for("link"), stand_in_for("lost")
    inputs = {"id": link, "nested": {"arn": f"arn:{link}/x"}, "other": [lost], "port": 443}
    assert with_ids(inputs, {link: "pcx-1"}) == {
        "id": "pcx-1",
        "nested": {"arn": "arn:pcx-1/x"},
        "port": 443,
    }
