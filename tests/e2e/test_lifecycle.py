"""A link's whole life on the folder backend, and the edits that must drop no traffic."""

import os
import pty
import re

import yaml

from tests.support.cloud import tags_of
from tests.support.fleet import SETTINGS, Fleet, account_file, pair, ref

NOTHING = {"peerings": [], "routes": [], "rules": []}
WHOLE_LINK = ["Route"] * 3 + [
    "SecurityGroupRule",
    "VpcPeeringConnection",
    "VpcPeeringConnectionAccepter",
]


def released_urns(rig):
    """These are in users' state."""
    ids = rig.cloud.ids
    alder, birch = ids["vpc:alder"], ids["vpc:birch"]
    link = "_".join(sorted((alder, birch)))
    peering, routes, ingress = (
        f"moorings:index:Item$moorings:aws:{name}"
        for name in ("VpcPeering", "PeeringRoutes", "PeeringIngress")
    )
    group = ids["security_group:birch-default-sg"]
    return {
        f"urn:pulumi:vpc-peerings.netops::moorings::{rest}"
        for rest in (
            "pulumi:pulumi:Stack::moorings-vpc-peerings.netops",
            "pulumi:providers:aws::100000000002",
            "pulumi:providers:aws::100000000003",
            "moorings:index:Ledger::ledger",
            f"moorings:index:Item::{link}",
            f"moorings:index:Item$moorings:index:Label::alder-to-birch (alder <-> birch) {link}",
            f"{peering}::{link}",
            f"{peering}$aws:ec2/vpcPeeringConnection:VpcPeeringConnection::{link}",
            f"{peering}$aws:ec2/vpcPeeringConnectionAccepter:VpcPeeringConnectionAccepter::{link}",
            f"{routes}::{link}@{alder}",
            f"{routes}$aws:ec2/route:Route::{ids['route_table:alder-0']}_10.2.0.0/16",
            f"{routes}$aws:ec2/route:Route::{ids['route_table:alder-1']}_10.2.0.0/16",
            f"{routes}::{link}@{birch}",
            f"{routes}$aws:ec2/route:Route::{ids['route_table:birch-0']}_10.1.0.0/16",
            f"{ingress}::{link}@{birch}",
            f"{ingress}$aws:ec2/securityGroupRule:SecurityGroupRule::{group}_tcp-443_10.1.0.0/16",
        )
    }


def test_create_publish_refuse_and_delete(rig_for):
    fleet = pair()
    message = {"id": "disabled-deletion-instructions", "content": "Ask the network team."}
    fleet.files["/settings.yml"] = {"$schema": SETTINGS, "vault": True, "customMessages": [message]}
    rig = rig_for(fleet)

    preview = rig.run("preview", "--detailed-exitcode", expect=4)
    assert "+ alder-to-birch: alder <-> birch, 3 routes, 1 rule\n" in preview.out
    assert "\x1b" not in preview.err
    assert (rig.cloud.writes(), rig.backend_files(), rig.published()) == ([], {}, [])

    assert rig.apply().changes == [("create", kind) for kind in WHOLE_LINK]
    link_id = rig.cloud.link_id("alder-to-birch")
    values = {
        "vpc_peering_connection_id": link_id,
        "requester_vpc_id": rig.cloud.ids["vpc:alder"],
        "requester_cidr_block": "10.1.0.0/16",
        "requester_account_id": fleet.uid("alder-aws"),
        "requester_region": "us-east-1",
        "accepter_vpc_id": rig.cloud.ids["vpc:birch"],
        "accepter_cidr_block": "10.2.0.0/16",
        "accepter_account_id": fleet.uid("birch-aws"),
        "accepter_region": "eu-west-1",
    }
    assert rig.secret("alder/alder-to-birch")["data"] == values
    assert [o["values"] for o in rig.run("outputs", "--format=json").json["outputs"]] == [values]
    [listed] = rig.run("stacks", "--format=json").json["stacks"]
    assert (listed["name"], listed["resources"], listed["last_result"]) == (
        "vpc-peerings.netops",
        6,
        "succeeded",
    )
    assert {resource["urn"] for resource in rig.state()["resources"]} == released_urns(rig)

    # A secret is written only when it differs.
    rig.apply()
    assert rig.secret("alder/alder-to-birch")["metadata"]["version"] == 1
    rig.vault.delete("outputs/data/moorings/terraform-vpc-peerings/alder/alder-to-birch")
    assert rig.apply().changes == []
    assert rig.secret("alder/alder-to-birch")["data"] == values

    network = rig.cloud.network()
    fleet.remove("alder-to-birch")
    refused = rig.save().run("apply", "--yes", expect=3)
    assert "- alder-to-birch: alder <-> birch, 3 routes, 1 rule\n" in refused.out
    assert "Ask the network team." in refused.out
    assert (rig.cloud.network(), rig.published()) == (network, ["alder/alder-to-birch"])

    approvals = yaml.safe_load(re.search(r"deletionApprovals:.*?\n\n", refused.out, re.DOTALL)[0])
    [approval] = approvals["deletionApprovals"]
    assert approval["type"] == "aws_vpc_peering_connection"
    assert approval["name"] == f"{values['requester_vpc_id']}-{values['accepter_vpc_id']}"
    fleet["netops"].update(approvals)
    assert rig.save().apply().changes == [("delete", kind) for kind in WHOLE_LINK]
    assert (rig.cloud.network(), rig.published()) == (NOTHING, [])
    assert rig.secret("alder/alder-to-birch")["metadata"]["deletion_time"], (
        "the delete must be soft"
    )
    rig.assert_converged()
    assert list(rig.tmp.iterdir()) == []


def test_rename_reorder_swap_and_tables_never_remove_the_link(rig_for):
    rig = rig_for(fleet := pair())
    rig.apply()
    link_id = rig.cloud.link_id("alder-to-birch")

    fleet.files = {
        identity: dict(reversed(file.items())) for identity, file in reversed(fleet.files.items())
    }
    assert rig.save().assert_converged().stack("netops")["engine"] == "none"

    rig.cloud.forget_calls()
    fleet.remove("alder-to-birch").peer("birch", "alder", "backbone")
    updated = ["SecurityGroupRule", "VpcPeeringConnection", "VpcPeeringConnectionAccepter"]
    assert rig.save().apply().changes == [("update", kind) for kind in updated]
    assert set(rig.cloud.writes()) == {"CreateTags", "UpdateSecurityGroupRuleDescriptionsIngress"}
    assert rig.cloud.link_id("backbone") == link_id
    assert rig.published() == ["birch/backbone"]
    assert rig.secret("birch/backbone")["data"]["requester_vpc_id"] == rig.cloud.ids["vpc:birch"]

    rig.cloud.add_table("birch", "birch-new")
    rig.cloud.ec2("alder").delete_route_table(RouteTableId=rig.cloud.ids["route_table:alder-1"])
    rig.cloud.forget_calls()
    assert rig.apply().changes == [("create", "Route")]
    assert rig.cloud.writes() == ["CreateRoute"]
    assert [route[0] for route in rig.cloud.network()["routes"]] == [
        "alder-0",
        "birch-0",
        "birch-new",
    ]
    assert rig.assert_converged().stack("netops")["engine"] == "none"


def test_each_side_gets_its_accounts_default_tags_and_one_account_gets_one_set(rig_for):
    fleet = Fleet().account("payer", organizationAccountTags={"cost": "payer", "tier": "payer"})
    organization = {"payerAccount": ref(account_file("payer")), "ou": "x", "tags": {"tier": "own"}}
    fleet.account("netops", organization=organization).account("rosa")
    defaults = {"cost": "default", "team": "réseau"}
    fleet.files["/settings.yml"] = {
        "$schema": "/external-resources/settings-1.yml",
        "default_tags": defaults,
    }
    fleet.vpc("db", "netops", "10.50.0.0/16")
    for cluster, cidr, owner in (("near", "10.1.0.0/16", "netops"), ("far", "10.2.0.0/16", "rosa")):
        fleet.cluster(cluster, cidr, owner=owner).link(cluster, "db", assumeRole=None)
        fleet[cluster]["spec"]["account"] = ref(account_file(owner))
    rig = rig_for(fleet)
    rig.apply()

    def tags(vpc, name):
        ids = [rig.cloud.link_id(name)]
        [link] = rig.cloud.ec2(vpc).describe_vpc_peering_connections(VpcPeeringConnectionIds=ids)[
            "VpcPeeringConnections"
        ]
        found = tags_of(link)
        assert (found.pop("Name"), found.pop("managed_by_integration")) == (
            name,
            "terraform_vpc_peerings",
        )
        return found

    layered = {"cost": "payer", "tier": "own", "team": "réseau"}
    assert tags("far", "far-to-db") == defaults
    assert tags("db", "far-to-db") == tags("near", "near-to-db") == layered
    assert rig.assert_converged().stack("netops")["engine"] == "none"
    rig.assert_converged("--full")


def test_govcloud(rig_for):
    fleet = Fleet().account("netops", "us-gov-west-1", partition="aws-us-gov")
    fleet.vpc("db", "netops", "10.50.0.0/16", "us-gov-west-1").cluster(
        "alder", "10.1.0.0/16", "us-gov-east-1"
    )
    fleet.link("alder", "db", assumeRole=fleet.role("alder").replace(":aws:", ":aws-us-gov:"))
    rig = rig_for(fleet)
    rig.apply()
    assert rig.cloud.network()["peerings"] == [("alder-to-db", "alder", "db")]


def test_on_a_terminal_apply_shows_live_progress_and_asks(rig_for):
    rig = rig_for(pair(api=False))
    assert "--yes" in rig.run("apply", expect=2).err

    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = rig.start("apply", "--full", env={"CI": None, "TERM": "xterm"}, **terminal)
    os.close(theirs)
    screen = b""
    while b"Type yes" not in screen:
        screen += os.read(ours, 4096)
    os.write(ours, b"no\n")
    assert process.wait(60) == 1
    os.close(ours)
    assert b"+ alder-to-birch: alder <-> birch, 3 routes" in screen
    assert screen.count(b"planning") > 3, "the line is redrawn in place"
    assert (rig.cloud.writes(), rig.backend_files()) == ([], {})
