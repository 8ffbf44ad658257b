"""The emulator refuses and lists what AWS does. Only boto3 takes part."""

from functools import partial

import pytest
from botocore.exceptions import ClientError

from tests.support.cloud import change_records
from tests.support.fleet import Fleet
from tests.support.rig import open_rig

ON = {"AllowDnsResolutionFromRemoteVpc": True}
APP6, DB6 = "2001:db8:1::/56", "2001:db8:2::/56"
NOT_PERMITTED, DUPLICATE = "OperationNotPermitted", "InvalidPermission.Duplicate"


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    subnet = {"cidr": "10.2.1.0/24", "az": "us-east-1a", "tags": {"role": "db"}}
    fleet = Fleet().network("app", "one", "10.1.0.0/16", ipv6_cidrs=[APP6], security_groups=["db"])
    fleet.network(
        "db",
        "two",
        "10.2.0.0/16",
        secondary_cidrs=["100.64.0.0/20"],
        ipv6_cidrs=["2001:0db8:0002:0000::/56", "2001:db8:3::/56"],
        subnets={"db-a": subnet},
        security_groups=["db"],
        security_group_tags={"db": {"tier": "data"}},
    )
    fleet.network("far", "one", "10.3.0.0/16", "eu-west-1")
    fleet.network("bare", "one", "10.4.0.0/16", dns_hostnames=False)
    fleet.network("twin", "one", "10.5.0.0/16", ipv6_cidrs=["2001:db8:1::/48"])
    with open_rig(tmp_path_factory.mktemp("rules"), fleet) as rig:
        yield rig.cloud


def refusal(call, **arguments):
    with pytest.raises(ClientError) as caught:
        call(**arguments)
    return caught.value.response["Error"]["Code"]


def listed(cloud, link):
    reply = cloud.ec2("app").describe_vpc_peering_connections(VpcPeeringConnectionIds=[link])
    return reply["VpcPeeringConnections"][0]


def options(cloud, caller, link, side):
    return cloud.ec2(caller).modify_vpc_peering_connection_options(
        VpcPeeringConnectionId=link, **{f"{side}PeeringConnectionOptions": ON}
    )


@pytest.mark.parametrize("peer", ["db", "far"])
def test_options_need_an_active_link_and_their_own_side(cloud, peer):
    link = cloud.make_link("app", peer, accept=False)
    assert refusal(lambda: options(cloud, "app", link, "Requester")) == NOT_PERMITTED
    assert not {"PeeringOptions", "CidrBlockSet"} & {*listed(cloud, link)["AccepterVpcInfo"]}

    cloud.ec2(peer).accept_vpc_peering_connection(VpcPeeringConnectionId=link)
    assert refusal(lambda: options(cloud, "app", link, "Accepter")) == NOT_PERMITTED
    assert refusal(lambda: options(cloud, peer, link, "Requester")) == NOT_PERMITTED
    options(cloud, peer, link, "Accepter")
    sides = [listed(cloud, link)[f"{side}VpcInfo"] for side in ("Requester", "Accepter")]
    assert [ON.items() <= side["PeeringOptions"].items() for side in sides] == [False, True]
    cloud.ec2("app").delete_vpc_peering_connection(VpcPeeringConnectionId=link)


def test_dns_resolution_needs_host_names(cloud):
    link = cloud.make_link("app", "bare")
    code = refusal(lambda: options(cloud, "bare", link, "Accepter"))
    assert code == "InvalidVpcPeeringConnectionState.DnsHostnamesDisabled"


def test_overlapping_ipv6_ranges_fail_a_link(cloud):
    link = cloud.make_link("app", "twin", accept=False)
    assert listed(cloud, link)["Status"]["Code"] == "failed"


def test_ipv6_routes_over_a_link(cloud):
    ec2, link, other = cloud.ec2("app"), *(cloud.make_link("app", peer) for peer in ("db", "far"))
    table = {"RouteTableId": cloud.ids["route_table:app-0"]}
    short = table | {"DestinationIpv6CidrBlock": DB6}
    long = table | {"DestinationIpv6CidrBlock": "2001:0DB8:2:0::1/56"}

    def routes():
        [found] = ec2.describe_route_tables(RouteTableIds=[*table.values()])["RouteTables"]
        return {
            route["DestinationIpv6CidrBlock"]: (route.get("VpcPeeringConnectionId"), route["State"])
            for route in found["Routes"]
            if "DestinationIpv6CidrBlock" in route
        }

    side = listed(cloud, link)["AccepterVpcInfo"]
    assert [block["CidrBlock"] for block in side["CidrBlockSet"]] == [
        "10.2.0.0/16",
        "100.64.0.0/20",
    ]
    assert [b["Ipv6CidrBlock"] for b in side["Ipv6CidrBlockSet"]] == [DB6, "2001:db8:3::/56"]

    ec2.create_route(**long, VpcPeeringConnectionId=link)
    assert routes() == {APP6: (None, "active"), DB6: (link, "active")}
    assert refusal(ec2.create_route, **short, VpcPeeringConnectionId=other) == "RouteAlreadyExists"
    ec2.replace_route(**long, VpcPeeringConnectionId=other)
    ec2.delete_vpc_peering_connection(VpcPeeringConnectionId=other)
    assert routes()[DB6] == (other, "blackhole")
    ec2.delete_route(**long)
    assert [*routes()] == [APP6]

    for wrong in (
        {"DestinationCidrBlock": "10.1.0.0/16"},
        {"DestinationCidrBlock": "10.1.5.0/24"},
        {"DestinationIpv6CidrBlock": "2001:db8:1::/64"},
        {"DestinationCidrBlock": DB6},
    ):
        code = refusal(ec2.create_route, **table, **wrong, VpcPeeringConnectionId=link)
        assert code == "InvalidParameterValue"
    ec2.create_route(**table, DestinationCidrBlock="10.0.0.0/8", VpcPeeringConnectionId=link)
    ec2.delete_vpc_peering_connection(VpcPeeringConnectionId=link)


@pytest.mark.parametrize(
    ("protocol", "alias", "ports"),
    [
        ("tcp", "6", {"FromPort": 5432, "ToPort": 5432}),
        ("icmp", "1", {"FromPort": -1, "ToPort": -1}),
        ("icmpv6", "58", {"FromPort": -1, "ToPort": -1}),
        ("-1", "-1", {}),
    ],
)
def test_a_rule_is_its_protocol_ports_and_source(cloud, protocol, alias, ports):
    ec2 = cloud.ec2("app")
    group = ec2.create_security_group(
        VpcId=cloud.ids["vpc:app"], GroupName=f"for {protocol}", Description="rules"
    )["GroupId"]

    def rule(source, name=protocol, **more):
        kind, key = ("Ipv6Ranges", "CidrIpv6") if ":" in source else ("IpRanges", "CidrIp")
        sent = {"IpProtocol": name, "FromPort": 0, "ToPort": 0, kind: [{key: source, **more}]}
        return {"GroupId": group, "IpPermissions": [sent | ports]}

    def permission():
        [found] = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"]
        [only] = found["IpPermissions"]
        return {key: value for key, value in only.items() if value != []}

    for source in ("10.2.0.0/16", "10.3.0.0/16", DB6):
        ec2.authorize_security_group_ingress(**rule(source, Description="first"))
    for source in ("10.2.0.0/16", "10.2.0.9/16", DB6, "2001:0db8:2:0::/56"):
        again = rule(source, alias, Description="second")
        assert refusal(ec2.authorize_security_group_ingress, **again) == DUPLICATE

    ec2.revoke_security_group_ingress(**rule("10.2.0.0/16"))
    ec2.update_security_group_rule_descriptions_ingress(**rule(DB6, Description="third"))
    ec2.update_security_group_rule_descriptions_ingress(**rule("10.3.0.0/16"))
    assert permission() == {
        "IpProtocol": protocol,
        **ports,
        "IpRanges": [{"CidrIp": "10.3.0.0/16"}],
        "Ipv6Ranges": [{"CidrIpv6": DB6, "Description": "third"}],
    }


def test_a_world_tags_subnets_and_groups(cloud):
    ec2, group = cloud.ec2("db"), cloud.ids["security_group:db/db"]
    [found] = ec2.describe_security_groups(GroupIds=[group])["SecurityGroups"]
    [subnet] = ec2.describe_subnets(SubnetIds=[cloud.ids["subnet:db-a"]])["Subnets"]
    assert found["Tags"] == [{"Key": "tier", "Value": "data"}]
    assert subnet["Tags"] == [{"Key": "role", "Value": "db"}]
    assert group != cloud.ids["security_group:app/db"]


def test_a_cname_and_a_plain_record_stand_alone(cloud):
    route53 = cloud.client("route53", "one")
    zone = route53.create_hosted_zone(Name="example.com", CallerReference="a")["HostedZone"]["Id"]
    plain = {"Name": "www.example.com", "Type": "A", "TTL": 60}
    plain["ResourceRecords"] = [{"Value": "192.0.2.1"}]
    cname = plain | {"Type": "CNAME", "ResourceRecords": [{"Value": "example.net"}]}
    change = partial(change_records, route53, zone)

    change(CREATE=plain)
    for other in (cname, plain | {"TTL": 5}, plain | {"SetIdentifier": "blue", "Weight": 1}):
        assert refusal(change, CREATE=other) == "InvalidChangeBatch"
    change(DELETE=plain, CREATE=cname)
    assert refusal(change, UPSERT=plain) == "InvalidChangeBatch"
