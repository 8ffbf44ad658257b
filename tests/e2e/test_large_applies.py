"""An update that makes many resources writes the state once, and a kill still loses none."""

import json
import signal

import pytest

from tests.support.large import Entries, Links, Records
from tests.support.rig import deployment_in

KEEP_EACH_WRITE = {"PULUMI_DIY_BACKEND_RETAIN_CHECKPOINTS": "true"}


def state_file(rig, stack):
    return rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{stack}.json"


def state_writes(rig, stack):
    file = state_file(rig, stack)
    return sum(copy.suffix[1:].isdigit() for copy in file.parent.glob(f"{file.name}.*"))


def cloud_ids(rig, stack):
    resources = deployment_in(state_file(rig, stack).read_text())["resources"]
    return {r["urn"]: r["id"] for r in resources if r.get("id") and "providers" not in r["type"]}


@pytest.mark.parametrize(("kind", "writes"), [(Links, 55), (Records, 30), (Entries, 46)])
def test_unlock_takes_in_all_that_a_killed_apply_has_made(rig_for, kind, writes):
    batch = kind(rig := rig_for(kind.fleet()))
    batch.declare(True)
    assert batch.killed_after(writes)
    made = batch.census()
    assert (cloud_ids(rig, kind.STACK), made.total() >= 20) == ({}, True)
    # A note that holds a secret is encrypted whole.
    assert ("since" in state_file(rig, kind.STACK).read_text()) == (kind is not Entries)
    assert rig.apply(expect=1).codes == {"stack_locked", "pending_operations"}

    rig.run("unlock", kind.STACK)
    # Whatever the state lacks now stays behind, or makes AWS refuse to delete its holder.
    batch.declare(False)
    rig.apply("--enable-deletion")
    assert batch.census() == {}

    batch.declare(True)
    before = state_writes(rig, kind.STACK)
    rig.apply(env=KEEP_EACH_WRITE)
    assert batch.census() == kind.WHOLE
    assert 2 <= state_writes(rig, kind.STACK) - before <= 3
    assert "underWay" not in state_file(rig, kind.STACK).read_text()
    rig.assert_converged("--full")


def test_an_apply_that_is_interrupted_or_refused_a_step_needs_no_unlock(rig_for):
    batch = Links(rig := rig_for(Links.fleet()))
    batch.declare(True)
    rig.cloud.inject({"action": "^CreateRoute$", "delay": 2})
    process = rig.start("apply", "--yes", "--format=json")
    rig.await_call(process, "CreateRoute")
    process.send_signal(signal.SIGTERM)
    told = rig.finish(process, expect=1)
    assert told.codes == {"interrupted"}
    assert told.changes.count(("create", "Route")) == batch.census()["routes"] < 60
    assert len(cloud_ids(rig, Links.STACK)) == len(told.changes)

    rig.cloud.inject()
    batch.declare(False)
    rig.apply("--enable-deletion")
    batch.declare(True)
    rig.cloud.inject({"action": "^CreateRoute$", "status": 403, "code": "Denied", "times": 1})
    assert len(rig.apply(expect=1).stack("netops")["held"]) == 1
    rig.apply()
    assert batch.census() == Links.WHOLE
    assert "underWay" not in json.dumps(rig.state())
