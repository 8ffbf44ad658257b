"""Signals, kills, races and outages in the middle of an apply."""

import os
import pty
import signal
import time

import pytest
from werkzeug import Response

from tests.support.fleet import pair
from tests.support.rig import TIMEOUT, family_of, is_alive, wait_until
from tests.support.servers import proxy_to

LINKED = {
    "peerings": [("alder-to-birch", "alder", "birch")],
    "routes": [
        ("alder-0", "10.2.0.0/16", "alder-to-birch"),
        ("alder-1", "10.2.0.0/16", "alder-to-birch"),
        ("birch-0", "10.1.0.0/16", "alder-to-birch"),
    ],
    "rules": [("birch-default-sg", "10.1.0.0/16", "tcp", 443, 443)],
}
REQUEST = "CreateVpcPeeringConnection"


def held_in(rig, action, seconds, times=1):
    """An apply whose call has taken effect, while the answer is still on its way."""
    rig.cloud.forget_calls()
    rig.cloud.inject({"action": f"^{action}$", "delay": seconds})
    process = rig.start("apply", "--yes", "--format=json", start_new_session=True)
    rig.await_call(process, action, times)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_lets_steps_finish_and_leaves_nothing_behind(rig_for, number):
    rig = rig_for(pair())
    process = held_in(rig, REQUEST, 5)
    family = family_of(process)
    assert len(family) > 4
    # To the whole group, as a terminal or a CI runner sends it.
    os.killpg(process.pid, number)
    result = rig.finish(process, expect=1)

    assert result.codes == {"interrupted"}
    assert ("create", "VpcPeeringConnection") in result.changes
    [link_id] = rig.cloud.links()
    assert link_id in {resource.get("id") for resource in rig.state()["resources"]}
    assert not rig.state().get("pending_operations")
    assert rig.cloud.network()["routes"] == []
    assert (rig.locks(), list(rig.tmp.iterdir())) == ([], [])
    wait_until(lambda: not any(map(is_alive, family)), 10)

    if number == signal.SIGTERM:
        rig.cloud.ec2("birch").reject_vpc_peering_connection(VpcPeeringConnectionId=link_id)
    rig.cloud.inject()
    rig.apply()
    assert rig.cloud.network() == LINKED
    assert (rig.cloud.link_id("alder-to-birch") == link_id) == (number == signal.SIGINT)


def test_a_second_signal_stops_at_once_and_repair_finds_the_link(rig_for):
    rig = rig_for(pair(api=False))
    process = held_in(rig, REQUEST, 2 * TIMEOUT)
    process.send_signal(signal.SIGINT)
    while "Interrupt again" not in (line := process.stderr.readline()):
        assert line
    # Two signals that reach the engine together count as one.
    time.sleep(2)
    process.send_signal(signal.SIGINT)
    assert "Stopping at once" in rig.finish(process, expect=1).err
    rig.cloud.inject()
    [link_id] = rig.cloud.links()
    assert f"({link_id})" in rig.run("unlock", "vpc-peerings.netops").out


def test_a_worker_whose_run_was_killed_drains_by_itself(rig_for):
    rig = rig_for(pair(api=False))
    process = held_in(rig, REQUEST, 4)
    family = family_of(process)
    process.kill()
    process.communicate()
    wait_until(lambda: not any(map(is_alive, family)), 120)
    [link_id] = rig.cloud.links()
    assert link_id in {resource.get("id") for resource in rig.state()["resources"]}
    assert (rig.locks(), rig.state().get("pending_operations")) == ([], None)


def test_after_a_kill_unlock_and_repair_leave_no_orphan_and_no_duplicate(rig_for):
    rig = rig_for(fleet := pair())
    rig.cloud.forget_calls()
    rig.cloud.inject({"action": f"{REQUEST}|AuthorizeSecurityGroupIngress", "delay": 120})
    process = rig.start("apply", "--yes")
    rig.await_call(process, REQUEST)
    rig.await_call(process, "AuthorizeSecurityGroupIngress")
    assert "still running" in rig.run("unlock", "vpc-peerings.netops", expect=1).err
    rig.kill_tree(process)
    [link_id] = rig.cloud.links()

    blocked = rig.apply(expect=1)
    assert all(
        part in blocked.said("stack_locked")
        for part in ("@", "(pid ", " second", "moorings unlock")
    )
    assert all(
        part in blocked.said("pending_operations") for part in ("creating link", "creating rule")
    )
    assert not list(rig.tmp.glob("moorings-run-*")), "the killed run's keys are swept"
    assert "moorings unlock" in rig.run("repair", "vpc-peerings.netops", expect=1).err
    unlocked = rig.run("unlock", "vpc-peerings.netops").out
    assert all(part in unlocked for part in ("removed the lock", f"({link_id})", "imported rule"))

    # Again, among the routes. One of them turns out never to have been made.
    rig.kill_tree(held_in(rig, "CreateRoute", 120, times=3))
    rig.cloud.inject()
    rig.cloud.ec2("birch").delete_route(**rig.cloud.route("birch-0", "10.1.0.0/16"))
    rig.run("pulumi", "vpc-peerings.netops", "--enable-deletion", "--", "cancel", "--yes")
    assert rig.preview(expect=1).codes == {"pending_operations"}
    repaired = rig.run("repair", "vpc-peerings.netops").out
    assert (repaired.count("imported route"), repaired.count("never made")) == (2, 1)

    assert rig.apply().changes == [("create", "Route")]
    assert (rig.cloud.network(), list(rig.cloud.links())) == (LINKED, [link_id])
    fleet.remove("alder-to-birch")
    rig.save().apply("--enable-deletion")
    assert rig.cloud.network() == {"peerings": [], "routes": [], "rules": []}


def test_of_two_applies_at_once_one_wins_and_the_other_says_who(rig_for):
    rig = rig_for(pair())
    rig.cloud.inject({"action": REQUEST, "delay": 10})
    processes = [rig.start("apply", "--yes", "--format=json") for _ in range(2)]
    winner, loser = sorted(
        (rig.finish(process, None) for process in processes), key=lambda r: r.code
    )
    assert (winner.code, loser.code) == (0, 1), f"{winner}\n{loser}"
    assert "is held by" in loser.said("stack_locked")
    assert "(pid " in loser.said("stack_locked")
    assert rig.cloud.network() == LINKED
    assert rig.cloud.writes().count(REQUEST) == 1


def test_what_changes_between_the_gate_and_the_apply_is_not_deleted(rig_for):
    rig = rig_for(fleet := pair())
    rig.apply()
    # The gate sees no deletion: these routes are gone already.
    tables = ("alder-0", "alder-1")
    for table in tables:
        rig.cloud.ec2("alder").delete_route(**rig.cloud.route(table, "10.2.0.0/16"))
    fleet.entry("alder-to-birch")["manageRoutes"] = False
    ours, theirs = pty.openpty()
    process = rig.save().start("apply", "--format=json", stdin=theirs)
    shown = ""
    while "Type yes" not in shown:
        shown += process.stderr.read(1) or pytest.fail(shown)
    assert "delete" not in shown

    link_id = rig.cloud.link_id("alder-to-birch")
    for table in tables:
        rig.cloud.ec2("alder").create_route(
            **rig.cloud.route(table, "10.2.0.0/16"), VpcPeeringConnectionId=link_id
        )
    os.write(ours, b"yes\n")
    result = rig.finish(process, expect=1)
    os.close(ours)
    os.close(theirs)

    assert result.codes == {"plan_outdated"}
    assert rig.cloud.network() == LINKED
    assert rig.preview(expect=3).changes == [("delete", "Route")] * 2


def test_when_vault_is_down_after_the_apply_the_next_run_publishes(rig_for):
    rig = rig_for(fleet := pair())

    def apply_while_outputs_are_down():
        with proxy_to(rig.env["VAULT_ADDR"]) as vault:
            vault.intercept = lambda request: (
                Response(status=503) if "/outputs/" in request.path else None
            )
            assert "the next apply publishes" in rig.apply(
                env={"VAULT_ADDR": vault.url}, expect=1
            ).said("vault_failed")

    def catch_up():
        rig.cloud.forget_calls()
        assert (rig.apply().changes, rig.cloud.writes()) == ([], [])
        return rig.published()

    apply_while_outputs_are_down()
    assert (rig.cloud.network(), rig.published()) == (LINKED, [])
    assert catch_up() == ["alder/alder-to-birch"]

    fleet.remove("alder-to-birch")["netops"]["enableDeletion"] = True
    rig.save()
    apply_while_outputs_are_down()
    assert (rig.cloud.links(), rig.published()) == ({}, ["alder/alder-to-birch"])
    assert catch_up() == []

    # The path is no longer ours, so what someone else puts there stays.
    rig.vault.post(
        "outputs/data/moorings/terraform-vpc-peerings/alder/alder-to-birch",
        json={"data": {"a": "b"}},
    )
    assert catch_up() == ["alder/alder-to-birch"]
