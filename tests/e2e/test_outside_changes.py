"""The cloud is changed by other hands."""

import pytest

from tests.support.adoption import adopt
from tests.support.cloud import tags_of
from tests.support.fleet import Fleet, pair


def test_a_deleted_link_comes_back_with_its_routes_and_needs_no_consent(rig_for):
    rig = rig_for(pair())
    rig.apply()
    old_id, network = rig.cloud.link_id("alder-to-birch"), rig.cloud.network()
    rig.cloud.ec2("birch").delete_vpc_peering_connection(VpcPeeringConnectionId=old_id)
    rig.cloud.ec2("alder").delete_route(**rig.cloud.route("alder-1", "10.2.0.0/16"))

    drift = rig.run("drift", "--detailed-exitcode", "--format=json", expect=4).stack_drift("netops")
    assert sorted((d["kind"], d["noun"]) for d in drift) == [
        *[("blackhole", "route")] * 2,
        ("missing", "link"),
        ("missing", "route"),
    ]
    assert {op for op, _ in rig.apply().changes} == {"create", "update"}
    assert rig.cloud.network() == network
    new_id = rig.cloud.link_id("alder-to-birch")
    assert (
        rig.secret("alder/alder-to-birch")["data"]["vpc_peering_connection_id"] == new_id != old_id
    )
    rig.run("drift", "--detailed-exitcode")


def test_what_no_file_declared_outlives_adoption_and_applies_and_a_dropped_tag_goes(rig_for):
    rig = rig_for(fleet := pair())
    fleet["netops"]["organization"] = {"tags": {"team": "net"}}
    cloud, link_id = rig.save().cloud, rig.cloud.make_link("alder", "birch")
    group = cloud.ids["security_group:birch-default-sg"]
    source = {"CidrIp": "10.1.0.0/16", "Description": "NET-12"}
    rule = {"IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "IpRanges": [source]}
    cloud.ec2("birch").authorize_security_group_ingress(GroupId=group, IpPermissions=[rule])
    dns = {"AllowDnsResolutionFromRemoteVpc": True}
    cloud.ec2("alder").modify_vpc_peering_connection_options(
        VpcPeeringConnectionId=link_id, RequesterPeeringConnectionOptions=dns
    )

    def tag(vpc, **tags):
        listed = [{"Key": key, "Value": value} for key, value in tags.items()]
        cloud.ec2(vpc).create_tags(Resources=[link_id], Tags=listed)

    def tags(vpc):
        found = cloud.ec2(vpc).describe_vpc_peering_connections(VpcPeeringConnectionIds=[link_id])
        return tags_of(found["VpcPeeringConnections"][0])

    tag("alder", CostCenter="4711", app="payments")
    cloud.forget_calls()
    adopt(rig, "--live")
    rig.apply()
    tag("birch", Ticket="NET-13")
    assert rig.assert_converged().stack("netops")["engine"] == "none"
    rig.run("drift", "--detailed-exitcode")
    assert tags("alder")["team"] == tags("birch")["team"] == "net"

    # The first attempt stores the record without the tag, and fails to remove it.
    del fleet["netops"]["organization"]
    cloud.inject({"action": "DeleteTags", "status": 403, "code": "UnauthorizedOperation"})
    rig.save().apply(expect=1)
    cloud.inject()
    rig.apply()
    ours = {"Name": "alder-to-birch", "managed_by_integration": "terraform_vpc_peerings"}
    assert tags("alder") == ours | {"CostCenter": "4711", "app": "payments"}
    assert tags("birch") == ours | {"Ticket": "NET-13", "app": "app-sre-infra"}
    assert set(cloud.writes()) == {"CreateTags", "DeleteTags", "CreateRoute"}
    [found] = cloud.ec2("birch").describe_security_groups(GroupIds=[group])["SecurityGroups"]
    assert found["IpPermissions"][0]["IpRanges"] == [source]
    assert rig.assert_converged().stack("netops")["engine"] == "none"


def test_an_expired_request_is_made_again(rig_for):
    rig = rig_for(pair(api=False))
    rig.cloud.inject(
        {"action": "AcceptVpcPeeringConnection", "status": 403, "code": "UnauthorizedOperation"}
    )
    rig.apply(expect=1)
    [old_id] = rig.cloud.links()
    rig.cloud.inject()
    rig.cloud.expire_requests()
    assert list(rig.cloud.links(["expired"])) == [old_id]
    rig.apply()
    assert rig.cloud.link_id("alder-to-birch") != old_id
    assert {route[2] for route in rig.cloud.network()["routes"]} == {"alder-to-birch"}


@pytest.fixture
def with_spare(standing):
    """Declares a link to a VPC that has none yet."""
    standing.fleet.cluster("spare", "10.77.0.0/16", "eu-west-1", owner="birch-aws").peer(
        "spare", "birch"
    )
    return standing.save()


@pytest.mark.parametrize(
    "ends", [("spare", "birch"), ("birch", "spare")], ids=["same way", "reversed"]
)
def test_an_unmanaged_link_for_the_pair_fails_the_preview(with_spare, ends):
    link_id = with_spare.cloud.make_link(*ends)
    result = with_spare.preview(expect=1)
    drift = with_spare.run("drift", "--account=netops").out
    with_spare.cloud.ec2("birch").delete_vpc_peering_connection(VpcPeeringConnectionId=link_id)
    assert link_id in result.said("unmanaged_link")
    assert f"unmanaged link {link_id}" in drift


def test_a_foreign_route_or_rule_fails_the_preview(with_spare):
    cloud, ec2 = with_spare.cloud, with_spare.cloud.ec2("birch")
    gateway, route = cloud.gateway("birch"), cloud.route("birch-0", "10.77.0.0/16")
    rule = {
        "GroupId": cloud.ids["security_group:birch-default-sg"],
        "IpProtocol": "tcp",
        "FromPort": 443,
        "ToPort": 443,
        "CidrIp": "10.77.0.0/16",
    }
    ec2.create_route(**route, GatewayId=gateway)
    ec2.authorize_security_group_ingress(**rule)
    result = with_spare.preview(expect=1)
    ec2.delete_route(**route)
    ec2.revoke_security_group_ingress(**rule)
    assert all(part in result.said("foreign_route") for part in (route["RouteTableId"], gateway))
    assert rule["GroupId"] in result.said("foreign_rule")


def test_a_route_that_was_pointed_elsewhere_is_neither_overwritten_nor_deleted(rig_for):
    rig = rig_for(fleet := pair(api=False))
    rig.apply()
    gateway, route = rig.cloud.gateway("alder"), rig.cloud.route("alder-1", "10.2.0.0/16")
    rig.cloud.ec2("alder").replace_route(**route, GatewayId=gateway)
    assert gateway in rig.apply(expect=1).said("foreign_route")

    fleet.remove("alder-to-birch")
    assert route["RouteTableId"] in rig.save().apply("--enable-deletion").said("released")
    [table] = rig.cloud.ec2("alder").describe_route_tables(RouteTableIds=[route["RouteTableId"]])[
        "RouteTables"
    ]
    assert gateway in [found.get("GatewayId") for found in table["Routes"]]
    assert rig.cloud.network() == {"peerings": [], "routes": [], "rules": []}


def test_a_disabled_clusters_link_is_never_touched_even_by_a_full_run_with_new_keys(rig_for):
    fleet = pair(api=False).vpc("db", "netops", "10.50.0.0/16").link("alder", "db")
    fleet["netops"]["automationToken"]["version"] = 1
    rig = rig_for(fleet)
    rig.apply()
    rig.cloud.ec2("birch").replace_route(
        **rig.cloud.route("birch-0", "10.1.0.0/16"), GatewayId=rig.cloud.gateway("birch")
    )
    fleet["birch"]["disable"] = {"integrations": ["terraform-vpc-peerings"]}
    fleet["netops"]["automationToken"]["version"] = 2
    fleet.entry("alder-to-db")["name"] = "renamed"
    rig.rotate_keys("netops")
    rig.save().cloud.forget_calls()
    assert [item["name"] for item in rig.apply("--full").stack("netops")["items"]] == ["renamed"]
    assert set(rig.cloud.writes()) == {"CreateTags"}


def test_a_rebuilt_vpc_gets_a_new_link_and_the_routes_are_repointed(rig_for):
    fleet = (
        Fleet()
        .account("netops")
        .vpc("db", "netops", "10.50.0.0/16")
        .network("db2", "netops", "10.50.0.0/16")
    )
    rig = rig_for(fleet.cluster("alder", "10.1.0.0/16", api=True).link("alder", "db"))
    rig.apply()
    fleet["db"]["vpc_id"] = rig.cloud.ids["vpc:db2"]
    rig.save().cloud.forget_calls()
    rig.apply("--enable-deletion")
    assert rig.cloud.network() == {
        "peerings": [("alder-to-db", "alder", "db2")],
        "routes": [
            ("alder-0", "10.50.0.0/16", "alder-to-db"),
            ("db2-0", "10.1.0.0/16", "alder-to-db"),
        ],
        "rules": [("alder-default-sg", "10.50.0.0/16", "tcp", 443, 443)],
    }
    writes = rig.cloud.writes()
    assert writes.index("ReplaceRoute") < writes.index("DeleteVpcPeeringConnection")
    assert rig.published() == ["alder/alder-to-db"]
    assert rig.assert_converged().stack("netops")["engine"] == "none"


def test_a_mass_deletion_needs_more_than_standing_consent(rig_for):
    fleet = Fleet().account("netops", enableDeletion=True).cluster("alder", "10.1.0.0/16")
    for number in range(11):
        fleet.network(f"ci{number}", "netops", f"10.{100 + number}.0.0/16", tags={"mesh": "ci"})
    fleet.mesh("alder", "netops", {"mesh": "ci"}).entry("alder-mesh")["manageRoutes"] = False
    rig = rig_for(fleet)
    rig.apply()

    fleet.entry("alder-mesh")["tags"] = {"mesh": "typo"}
    (rig.cwd / "moorings.toml").write_text("enable_deletion = true\n")
    refusal = rig.save().apply(expect=3).stack("netops")["refusal"]
    assert "11 of the stack's 11" in refusal["reason"]
    assert len(rig.cloud.links()) == len(refusal["approvals"]) == 11
    rig.apply("--enable-deletion")
    assert (rig.cloud.links(), rig.published()) == ({}, [])


def test_passing_a_default_quota_warns_with_the_numbers(with_spare):
    ec2, group = (
        with_spare.cloud.ec2("birch"),
        with_spare.cloud.ids["security_group:birch-default-sg"],
    )
    ranges = [{"CidrIp": f"192.168.{number}.0/24"} for number in range(59)]
    rules = {
        "GroupId": group,
        "IpPermissions": [{"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": ranges}],
    }
    ec2.authorize_security_group_ingress(**rules)
    result = with_spare.preview()
    ec2.revoke_security_group_ingress(**rules)
    assert f"{group} would have 61 inbound rules (60 now); the quota is 60" in result.said("quota")
