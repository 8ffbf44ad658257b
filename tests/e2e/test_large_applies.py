"""An update that makes many resources writes the state once, and a kill still loses none."""

import json
import signal

import pytest

from tests.support.large import Entries, Links, Records
from tests.support.rig import deployment_in

WWW = {"name": "www", "type": "A", "records": ["192.0.2.1"]}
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


def test_a_namesake_from_after_the_kill_stays_its_makers_and_untagged_kinds_go_first(rig_for):
    batch = Entries(rig := rig_for(Entries.fleet()))
    shop, s3 = rig.fleet, rig.cloud.client("s3", "shop")
    shop.add("s3", "late-bucket").add("route53-zone", "dns", name="shop.example", records=[WWW])
    batch.declare(True)
    # The bucket waits for its user's key, whose answer never comes.
    rig.cloud.inject({"action": "^CreateAccessKey$", "body": "late-bucket", "delay": 120})
    process = rig.start("apply", "--yes")
    rig.await_call(process, "CreateAccessKey", times=14)
    rig.kill_tree(process)
    rig.cloud.inject()
    stored = {urn.rpartition("::")[2] for urn in cloud_ids(rig, Entries.STACK)}
    assert {name.partition("/")[0] for name in stored} == {"dns"}

    s3.create_bucket(Bucket="late-bucket")
    assert "not known to be this run's" in rig.run("unlock", Entries.STACK).out
    shop.drop("late-bucket", "dns")
    batch.declare(False)
    rig.apply("--enable-deletion")
    assert batch.census() == {}
    assert "late-bucket" in {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}
    assert rig.cloud.client("route53", "shop").list_hosted_zones()["HostedZones"] == []
