"""What could get past the gate, or expose the state, by way of the engine itself."""

import json
import os
import shlex

import pytest

from tests.support.cloudflare import COMMIT, Estate, Store, entry, github_with, script
from tests.support.namespaces import Shop

STACK = "aws-resources.shop"
STATE = f"state/.pulumi/stacks/moorings/{STACK}.json"
USER = "aws-iam-service-account"

# Python runs this in each process. The worker's callback then never hears of some steps.
LOSING = """
import os, sys
if "moorings.engine.automation.worker" in sys.orig_argv:
    from pulumi.automation import EngineEvent

    parse = EngineEvent.from_json

    def losing(data):
        step = (data.get("resourcePreEvent") or data.get("resOutputsEvent") or {}).get("metadata")
        if step and step["op"] == os.environ["LOSE"] and step["type"].startswith("aws:"):
            event = parse({})
            event.sequence = losing.last
            return event
        losing.last = data["sequence"]
        return parse(data)

    EngineEvent.from_json = losing
"""


@pytest.fixture
def rig(rig_for):
    shop = Shop().add(USER, "robot")
    shop["alder"]["disable"] = {"integrations": ["terraform-resources"]}
    del shop.world["clusters"]
    return rig_for(shop)


def users(rig):
    listed = rig.cloud.client("iam", "shop").list_users()["Users"]
    return {user["UserName"] for user in listed} - {"terraform"}


def zstd(data):
    """A frame with one block that is stored as it is."""
    header = b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little")
    return header + (len(data) << 3 | 1).to_bytes(3, "little") + data


def test_a_lost_event_a_variable_or_an_unreadable_state_gets_nothing_past_the_gate(rig, tmp_path):
    folder, trace = rig.sandbox.folder, tmp_path / "grpc.json"
    rig.env |= {"PULUMI_DEBUG_GRPC": str(trace), "PULUMI_DIY_BACKEND_LEGACY_LAYOUT": "true"}
    (folder / "state").rmdir()
    rig.apply()
    written = [folder / "state", *(folder / "state").rglob("*")]
    assert [path for path in written if path.stat().st_mode & 0o077] == []

    (tmp_path / "sitecustomize.py").write_text(LOSING)
    path = os.pathsep.join(filter(None, (str(tmp_path), rig.env.get("PYTHONPATH"))))
    rig.fleet.drop("robot").add(USER, "other")
    lost = rig.save().apply(env={"PYTHONPATH": path, "LOSE": "delete"}, expect=1)
    assert "holds delete robot" in lost.said("plan_mismatch")
    assert users(rig) == {"robot"}

    # A new engine reads this file, and then sees the deletion. An old one must not start afresh.
    state, packed = folder / STATE, folder / f"{STATE}.zst"
    whole = state.read_bytes()
    packed.write_bytes(zstd(whole))
    assert rig.apply(expect=1).codes == {"state_damaged"}
    state.unlink()
    result = rig.apply(expect=None)
    assert (result.code, result.codes) in [(1, {"state_unreadable"}), (3, set())]
    packed.unlink()
    assert ".bak" in rig.apply(expect=1).said("state_damaged")
    assert "FAIL backend" in rig.run("doctor", expect=1).out
    state.write_text(json.dumps(json.loads(whole) | {"version": 99}))
    assert rig.apply(expect=1).codes == {"state_unreadable"}
    state.write_bytes(whole)

    # Pulumi rewrites these in place, so a kill can leave one empty.
    assert not list((folder / "state").rglob("*.attrs"))
    (emptied := folder / f"{STATE}.attrs").touch()
    assert ".attrs" in rig.apply(expect=1).said("state_damaged")
    assert ".attrs" in rig.run("stacks", expect=1).err
    emptied.unlink()
    assert users(rig) == {"robot"}

    # The state itself is replaced in one step: another name of the old file keeps its content.
    os.link(state, earlier := folder / "earlier.json")
    rig.apply("--enable-deletion")
    assert earlier.read_bytes() == whole != state.read_bytes()

    assert not trace.exists()
    assert not list((folder / "pulumi-home").glob("logs/*"))
    assert not list(rig.tmp.glob("moorings-run-*"))


def test_an_empty_passphrase_makes_no_stack_and_an_old_stack_can_leave_it(rig, tmp_path):
    rig.env["PULUMI_CONFIG_PASSPHRASE"] = ""
    for command in (rig.preview, rig.apply):
        assert command(expect=1).codes == {"empty_passphrase"}
    assert (users(rig), rig.backend_files()) == (set(), {})

    def rekey(command, phrase, **options):
        (typed := tmp_path / "typed").write_text(f"{phrase}\n")
        with typed.open() as stdin:
            rig.run(*command, stdin=stdin, **options)

    first = {"PULUMI_CONFIG_PASSPHRASE": "the first one"}
    rig.apply(env=first)
    change = ("stack", "change-secrets-provider", "passphrase")
    rekey(("pulumi", STACK, "--enable-deletion", "--", *change), "", env=first)

    export = ("pulumi", STACK, "--", "stack", "export", "--show-secrets")
    before = rig.run(*export).json["deployment"]["resources"]
    remedy = rig.assert_converged().said("empty_passphrase")
    rekey(shlex.split(remedy.split("`")[1])[1:], "a better one")
    assert "incorrect passphrase" in rig.run(*export, expect=1).err
    rig.env["PULUMI_CONFIG_PASSPHRASE"] = "a better one"
    assert rig.run(*export).json["deployment"]["resources"] == before
    assert "plaintext" in json.dumps(before)


def test_a_deletion_that_goes_first_leaves_the_rest_of_the_plan_valid(rig_for):
    route = {"identifier": "api", "pattern": "shop.example/*", "script_name": "edge"}
    zone = entry("zone", "shop-example", zone="shop.example", workers=[route])
    rig = rig_for(Estate().namespace(zone, script()))
    with github_with({COMMIT: b"// first\n"}) as (rig.env["GITHUB_API"], _):
        rig.apply()
        store = Store(rig.sandbox.cloudflare)
        old = store.one("workers/routes", "shop.example")["id"]
        route["identifier"] = "renamed"
        changed = rig.save().apply("--enable-deletion")
    assert changed.changes == [("create", "WorkersRoute"), ("delete", "WorkersRoute")]
    assert store.one("workers/routes", "shop.example")["id"] != old
