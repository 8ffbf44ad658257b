"""The engine runs only for what differs, and that never changes the plan."""

import random
import shlex
import shutil
from collections import Counter

import pytest

from moorings.clients.store import FolderStore
from moorings.engine.automation import checkpoints
from tests.support.fleet import Fleet, pair
from tests.support.rig import open_rig


def counting_providers(rig, tmp_path):
    """An environment in which each start of the AWS plugin adds a line to the returned file."""
    starts, wrapper = tmp_path / "starts", tmp_path / "pulumi-resource-aws"
    starts.touch()
    wrapper.write_text(
        f'#!/bin/sh\necho >> {starts}\nexec {rig.sandbox.folder}/bin/pulumi-resource-aws "$@"\n'
    )
    wrapper.chmod(0o755)
    return {"PATH": f"{tmp_path}:{rig.env['PATH']}"}, lambda: starts.read_text().count("\n")


def test_a_quiet_run_starts_no_provider_and_lists_each_place_once(standing, tmp_path):
    env, started = counting_providers(standing, tmp_path)
    result = standing.apply(env=env)
    assert {stack["engine"] for stack in result.json["stacks"]} == {"none"}
    assert started() == 0
    assert Counter(call["action"] for call in standing.cloud.calls()) == {
        "GetCallerIdentity": 2,
        "AssumeRole": 3,
        "DescribeVpcs": 4,
        "DescribeRouteTables": 4,
        "DescribeVpcPeeringConnections": 4,
        "DescribeVpcEndpoints": 1,
        "DescribeSecurityGroups": 1,
    }
    assert standing.preview("--full", "--account=shop", env=env).stack("shop")["engine"] == "full"
    assert started() >= 2


def test_a_quiet_run_needs_no_pulumi_command_and_reads_what_the_cli_would(standing, tmp_path):
    broken = tmp_path / "pulumi"
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    standing.assert_converged(env={"PATH": f"{tmp_path}:{standing.env['PATH']}"})

    def ask(*words):
        return standing.run(
            *words, "--stack", f"organization/moorings/{name}", program="pulumi"
        ).json

    store, name = FolderStore(standing.sandbox.folder / "state"), "vpc-peerings.netops"
    assert checkpoints.Files(store).exported(name) == ask("stack", "export")
    [ours], [theirs] = checkpoints.updates(store, name, 1, 5), ask("stack", "history", "--json")
    assert ours | {"config": {}} == theirs


def test_a_first_apply_starts_each_provider_once_and_plans_as_the_engine_does(rig_for, tmp_path):
    rig = rig_for(pair())
    planned = rig.preview().stack("netops")
    env, started = counting_providers(rig, tmp_path)
    applied = rig.apply(env=env | {"PULUMI_DIY_BACKEND_GZIP": "true"}).stack("netops")
    assert (applied["changes"], started()) == (planned["changes"], 2)
    assert any(name.endswith("netops.json.gz") for name in rig.backend_files())
    assert rig.assert_converged().stack("netops")["engine"] == "none"


def test_a_first_apply_stops_if_another_run_filled_the_stack_at_the_last_moment(rig_for, tmp_path):
    rig = rig_for(pair(api=False).vpc("db", "netops", "10.9.0.0/16"))
    other = rig.fleet.copy().remove("alder-to-birch").link("alder", "db")
    other.write_inventory(tmp_path / "other", rig.cloud.ids)
    real, wrapper = shutil.which("pulumi", path=rig.env["PATH"]), tmp_path / "pulumi"
    race = shlex.join(["env", "-i", *map("=".join, rig.env.items()), "moorings", "apply", "--yes"])
    wrapper.write_text(
        f'#!/bin/sh\n[ "$2" = up ] && {race} -i {tmp_path}/other >&2\nexec {real} "$@"\n'
    )
    wrapper.chmod(0o755)
    result = rig.apply(env={"PATH": f"{tmp_path}:{rig.env['PATH']}"}, expect=1)
    assert result.codes == {"state_changed"}
    assert list(rig.cloud.links()) == [rig.cloud.link_id("alder-to-db")]


def test_a_small_change_starts_only_its_own_providers(standing, tmp_path):
    standing.fleet.cluster("spare", "10.77.0.0/16", "eu-west-1", owner="birch-aws").peer(
        "spare", "birch"
    )
    env, started = counting_providers(standing.save(), tmp_path)
    result = standing.preview(env=env)
    assert (result.stack("netops")["engine"], len(result.changes), started()) == ("partial", 5, 1)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    fleet = Fleet().account("netops").cluster("alder", "10.1.0.0/16", api=True, tables=2)
    for number in range(4):
        fleet.vpc(f"db{number}", "netops", f"10.5{number}.0.0/16").link("alder", f"db{number}")
    with open_rig(tmp_path_factory.mktemp("hub"), fleet) as rig:
        rig.apply()
        yield rig


def disturb(rig, number, kind):
    cloud, vpc, cidr = rig.cloud, f"db{number}", f"10.5{number}.0.0/16"
    link_id = cloud.link_id(f"alder-to-{vpc}")
    rule = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "IpRanges": [{"CidrIp": cidr}]}
    group = {"GroupId": cloud.ids["security_group:alder-default-sg"], "IpPermissions": [rule]}
    match kind:
        case "link":
            cloud.ec2(vpc).delete_vpc_peering_connection(VpcPeeringConnectionId=link_id)
        case "route":
            cloud.ec2("alder").delete_route(**cloud.route("alder-1", cidr))
        case "target":
            other = cloud.link_id("alder-to-db3")
            cloud.ec2("alder").replace_route(
                **cloud.route("alder-0", cidr), VpcPeeringConnectionId=other
            )
        case "rule":
            cloud.ec2("alder").revoke_security_group_ingress(**group)
        case "description":
            rule["IpRanges"][0]["Description"] = "HCP API access from peering connection old"
            cloud.ec2("alder").update_security_group_rule_descriptions_ingress(**group)
        case "changed tag":
            cloud.ec2(vpc).create_tags(Resources=[link_id], Tags=[{"Key": "app", "Value": "hand"}])
        case "lost tag":
            cloud.ec2("alder").delete_tags(Resources=[link_id], Tags=[{"Key": "app"}])
        case "table":
            cloud.add_table(vpc, f"{vpc}-new")
        case "edit":
            rig.fleet.entry(f"alder-to-{vpc}")["manageAccountRoutes"] ^= True
            rig.save()


KINDS = [
    "link",
    "route",
    "target",
    "rule",
    "description",
    "changed tag",
    "lost tag",
    "table",
    "edit",
]


@pytest.mark.xdist_group("hub")
@pytest.mark.parametrize("round_number", range(3))
def test_the_quick_path_and_the_full_engine_plan_the_same_over_random_drift(hub, round_number):
    kinds = random.Random(20261225).sample(KINDS, len(KINDS))[round_number * 3 :][:3]
    for number, kind in enumerate(kinds):
        disturb(hub, number, kind)
    hub.cloud.forget_calls()
    drift = hub.run("drift", "--format=json").stack_drift("netops")
    assert hub.cloud.writes() == []
    outside = {f"alder-to-db{number}" for number, kind in enumerate(kinds) if kind != "edit"}
    assert {found["item"] for found in drift} == outside

    full = hub.preview("--full", "--enable-deletion").stack("netops")
    assert full["engine"] == "full"
    for command in (hub.preview, hub.apply):
        quick = command("--enable-deletion").stack("netops")
        assert hub.cloud.calls_beyond(f"peerings-{command.__name__}") == set()
        assert quick["engine"] == "partial"
        assert (quick["changes"], quick["outputs"]) == (full["changes"], full["outputs"])
    assert len(quick["items"]) == 3
    assert hub.assert_converged().stack("netops")["engine"] == "none"
    [root] = [
        resource
        for resource in hub.state()["resources"]
        if resource["type"] == "pulumi:pulumi:Stack"
    ]
    assert {
        values["vpc_peering_connection_id"] for values in root["outputs"]["items"].values()
    } == set(hub.cloud.links())
    after_quick = settled_state(hub)
    assert hub.apply("--full").changes == []
    assert settled_state(hub) == after_quick


def settled_state(rig):
    """All but the cloud's outputs, which a full run refreshes."""
    return {
        raw["urn"]: [raw.get(key) for key in ("id", "inputs", "parent", "provider")]
        + [sorted(raw.get("dependencies") or ()), None if raw["custom"] else raw.get("outputs")]
        for raw in rig.state()["resources"]
    }
