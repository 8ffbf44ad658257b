"""A stack with more providers than may run at once is worked through in groups."""

import json
import subprocess

from tests.support.fleet import Fleet
from tests.support.providers import ProviderCount

STACK = "vpc-peerings.netops"
SPOKES = ("alder", "birch", "cedar", "elm")
FEW, ALL = {"MOORINGS_PROVIDERS_AT_ONCE": "3"}, {"MOORINGS_PROVIDERS_AT_ONCE": "20"}


def hub():
    """Five accounts, so five providers."""
    fleet = Fleet().account("netops").vpc("hub", "netops", "10.0.0.0/16")
    for number, name in enumerate(SPOKES, 1):
        fleet.cluster(name, f"10.{number}.0.0/16").link(name, "hub", name)
    return fleet


def messages(rig):
    folder = rig.sandbox.folder / f"state/.pulumi/history/moorings/{STACK}"
    return [json.loads(f.read_text())["message"] for f in sorted(folder.glob("*.history.json"))]


def shape(rig):
    """All of the state that does not depend on when it was written."""
    root, *others = rig.state()["resources"]
    parts = ("id", "parent", "provider", "dependencies")
    return root["outputs"], {r["urn"]: [r.get(part) for part in parts] for r in others}


def spares_providers(rig):
    """An old engine starts each provider of the stored state, whatever its targets are."""
    version = subprocess.check_output(["pulumi", "version"], env=rig.env, text=True)
    return int(version.split(".")[1]) >= 259


def test_groups_plan_and_end_as_one_run_does_and_never_start_more_providers(rig_for):
    rig = rig_for(fleet := hub())
    started = ProviderCount(rig)
    planned = rig.preview("--out=plan", env=FEW).changes
    assert started.take() == [3, 3]
    assert rig.apply("--plan=plan", env=FEW).changes == planned
    assert started.take() == ([3, 3] if spares_providers(rig) else [3, 5])
    first, second = messages(rig)
    named = [{name for name in SPOKES if f'"{name}"' in told} for told in (first, second)]
    assert ([*map(len, named)], set.union(*named)) == ([2, 2], {*SPOKES})
    assert ("Updates-To-Follow: 1" in first, "To-Follow" in second) == (True, False)
    assert sorted(rig.state()["resources"][0]["outputs"]["items"]) == [*SPOKES]
    assert rig.assert_converged().stack("netops")["engine"] != "full"
    assert started.take() == []

    rig.cloud.ec2("alder").delete_route(**rig.cloud.route("alder-0", "10.0.0.0/16"))
    rig.cloud.ec2("elm").delete_vpc_peering_connection(
        VpcPeeringConnectionId=rig.cloud.link_id("elm")
    )
    fleet.remove("birch")
    fleet.entries("cedar")[0]["name"] = "renamed"
    whole = rig.save().preview("--full", "--enable-deletion", env=ALL).stack("netops")
    assert started.take() == [9], "two for each account, but for that of the removed link"
    grouped = rig.preview("--full", "--enable-deletion", env=FEW).stack("netops")
    assert (grouped["items"], grouped["outputs"]) == (whole["items"], whole["outputs"])
    assert max(started.take()) == 3
    assert rig.apply("--full", env=FEW, expect=3).statuses == {"netops": "refused"}

    started.take(), rig.cloud.forget_calls()
    done = rig.apply("--full", "--enable-deletion", env=FEW).stack("netops")
    assert done["changes"] == whole["changes"]
    assert max(started.take()) == (3 if spares_providers(rig) else 5)
    # As in a single update, all is made before anything is taken away.
    verbs = [write[:6] for write in rig.cloud.writes() if "Tags" not in write]
    assert verbs.index("Delete") > max(n for n, verb in enumerate(verbs) if verb != "Delete")
    assert [name for name, *_ in rig.cloud.network()["peerings"]] == ["alder", "elm", "renamed"]
    before, updates = shape(rig), len(messages(rig))
    assert rig.apply("--full", env=ALL).changes == []
    assert (shape(rig), len(messages(rig))) == (before, updates)
    assert sorted(before[0]["items"]) == ["alder", "elm", "renamed"]


def test_a_fault_in_one_group_stops_no_other_and_the_saved_plan_can_be_finished(rig_for):
    rig = rig_for(hub())
    rig.preview("--out=plan")
    denied = {"action": "^CreateVpcPeering", "status": 403, "code": "UnauthorizedOperation"}
    rig.cloud.inject(denied | {"account": rig.fleet.uid("alder-aws")})
    failed = rig.apply("--plan=plan", env=FEW, expect=1).stack("netops")
    assert {one["item"] for one in failed["unfinished"]} == {"alder"}
    assert [name for name, *_ in rig.cloud.network()["peerings"]] == [*SPOKES[1:]]

    rig.cloud.inject()
    done = rig.apply("--plan=plan", env=FEW).stack("netops")
    assert [item["name"] for item in done["items"]] == ["alder"]
    assert sorted(rig.state()["resources"][0]["outputs"]["items"]) == [*SPOKES]
    assert len(rig.published()) == len(SPOKES)
    rig.assert_converged("--full", env=FEW)


def test_a_route_that_is_repointed_while_an_earlier_group_runs_is_not_deleted(rig_for):
    rig = rig_for(fleet := hub())
    rig.apply(env=ALL)
    fleet.remove("elm")
    fleet.entries("alder")[0]["name"] = "renamed"
    rig.cloud.forget_calls()
    rig.cloud.inject({"action": "^CreateTags$", "delay": 3, "times": 1})
    options = ("--yes", "--format=json", "--enable-deletion")
    process = rig.save().start("apply", *options, env={"MOORINGS_PROVIDERS_AT_ONCE": "2"})
    rig.await_call(process, "CreateTags")
    route = rig.cloud.route("hub-0", "10.4.0.0/16")
    rig.cloud.ec2("hub").replace_route(**route, GatewayId=rig.cloud.gateway("hub"))
    assert "serve something else" in rig.finish(process, expect=1).said("plan_outdated")
    assert "released" in rig.apply("--enable-deletion").warnings
    [table] = rig.cloud.ec2("hub").describe_route_tables(RouteTableIds=[route["RouteTableId"]])[
        "RouteTables"
    ]
    assert "10.4.0.0/16" in {found.get("DestinationCidrBlock") for found in table["Routes"]}
