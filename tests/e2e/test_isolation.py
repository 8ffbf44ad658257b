"""A fault stops only its item, and the report says what became of each change."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.fleet import Fleet, pair
from tests.support.isolation import changed_items, held
from tests.support.namespaces import TABLE, Shop, every_kind, started
from tests.support.publishing import Inside
from tests.support.rig import deployment_in

DENIED = {"status": 403, "code": "AccessDenied"}


def unfinished(result):
    found = (one for stack in result.json["stacks"] for one in stack["unfinished"])
    return {(one["op"], one["type"].rpartition(":")[2]): one["result"] for one in found}


def entries(rig, stack):
    """The state's resources, less what is encrypted anew by each update."""
    path = rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{stack}.json"
    listed = deployment_in(path.read_text())["resources"]
    text = json.dumps({entry["urn"]: entry for entry in listed if entry.get("provider")})
    return json.loads(text, object_hook=lambda o: {k: o[k] for k in o if k != "ciphertext"})


def hold(item, days=1):
    day = datetime.now(UTC).date() + timedelta(days=days)
    return {"item": item, "reason": "incident 7", "expiration": day.isoformat()}


def repositories(rig):
    listed = rig.cloud.client("ecr", "shop").describe_repositories()["repositories"]
    return {repository["repositoryName"] for repository in listed}


def retention(rig, name):
    listed = rig.cloud.client("logs", "shop").describe_log_groups()["logGroups"]
    return next(group["retentionInDays"] for group in listed if name in group["logGroupName"])


def test_every_kind_stays_as_it_is_while_its_entry_is_faulty(rig_for):
    shop = every_kind()
    rig = started(rig_for(shop))
    store = Inside(rig.sandbox.clusters["alder"], "store")
    rig.apply()
    secrets, state, sound = store.secrets(), entries(rig, "aws-resources.shop"), shop.copy()

    for entry in shop["store"]["externalResources"][0]["resources"]:
        entry["tags"] = "no mapping"
    shop.listed("images").update(provider="ecrr")
    shop.add("glacier", "stream").add("ecr", "newcomer")
    store.put(
        "stream-glacier", {"made": "elsewhere"}, secrets["images-ecr"]["metadata"]["annotations"]
    )
    secrets = store.secrets()
    rig.save().cloud.forget_calls()
    result = rig.apply("--enable-deletion", expect=1)

    assert changed_items(result) == {"newcomer-ecr"}
    assert repositories(rig) == {"images", "newcomer"}
    assert held(result).keys() >= {*secrets, "images-ecrr"}
    assert (held(result)["images-ecr"], held(result)["orders-rds"]) == ("dependency", "fault")
    assert store.secrets() == secrets | {"newcomer-ecr": store.secrets()["newcomer-ecr"]}
    assert entries(rig, "aws-resources.shop").items() >= state.items()
    assert not [call for call in rig.cloud.writes() if "Delete" in call or "DELETE" in call]
    for form in ("text", "markdown"):
        shown = rig.run("preview", f"--format={form}", expect=1).out
        assert "orders-rds is held: error [" in shown
        assert "images-ecr is held: it is no longer declared, but images-ecrr may be" in shown

    store.delete("stream-glacier")
    rig.fleet = sound.add("ecr", "newcomer")
    started(rig).save().assert_converged()


def test_failed_steps_hold_their_items_and_are_reported_truly(rig_for, tmp_path):
    shop = Shop().add("s3", "full", defaults={"versioning": False}).add("ecr", "old")
    shop.add("dynamodb", "tables", specs=[shop.group("tables", TABLE, ORDERS="orders")])
    shop.add("cloudwatch", "audit", defaults={"retention_in_days": 30})
    rig = started(rig_for(shop))
    store, plan = Inside(rig.sandbox.clusters["alder"], "store"), str(tmp_path / "plan.json")
    dynamodb, s3 = (rig.cloud.client(service, "shop") for service in ("dynamodb", "s3"))
    rig.apply()
    s3.put_object(Bucket="full", Key="data", Body=b"kept")

    rekeyed = TABLE | {"hash_key": "pk", "attributes": [{"name": "pk", "type": "S"}]}
    shop.listed("tables")["specs"] = [shop.group("tables", rekeyed, ORDERS="orders")]
    shop.defaults("audit")["retention_in_days"] = 60
    shop.drop("full", "old").add("kms", "key").add("sns", "alerts")
    shop.add("sqs", "work", specs=[shop.group("queues", {"kms_master_key_id": "key"}, J="jobs")])
    rig.save().preview("--enable-deletion", f"--out={plan}")
    rig.cloud.inject({"action": "^(CreateTable|CreateKey|PutRetentionPolicy)$", **DENIED})
    failed = rig.apply("--enable-deletion", f"--plan={plan}", expect=1)

    results = unfinished(failed)
    assert (results["replace", "Table"], dynamodb.list_tables()["TableNames"]) == ("half_done", [])
    assert results["create", "Key"] == results["create", "Queue"] == "not_done"
    assert results["update", "LogGroup"] == "unknown"
    assert results["delete", "Bucket"] == results["delete", "BucketVersioning"] == "not_done"
    assert not [kind for _, kind in failed.changes if kind.startswith(("Table", "Bucket", "Log"))]
    assert held(failed) == {
        **dict.fromkeys(("tables-dynamodb", "key-kms", "audit-cloudwatch", "full-s3"), "fault"),
        "work-sqs": "dependency",
    }
    assert repositories(rig) == set()
    assert {*store.secrets()} == {"alerts-sns", "full-s3", "tables-dynamodb", "audit-cloudwatch"}

    rig.cloud.inject()
    s3.delete_object(Bucket="full", Key="data")
    assert not unfinished(rig.apply("--enable-deletion", f"--plan={plan}"))
    assert (dynamodb.list_tables()["TableNames"], retention(rig, "audit")) == (["orders"], 60)
    assert "full-s3" not in store.secrets()
    rig.cloud.forget_calls()
    again = rig.run("apply", "--yes", "--enable-deletion", f"--plan={plan}")
    assert "aws-resources.shop: already applied" in again.out
    assert rig.cloud.writes() == []


def test_reverting_a_half_done_replacement_needs_no_consent(rig_for):
    shop = Shop()
    shop.add("dynamodb", "tables", specs=[shop.group("tables", TABLE, ORDERS="orders")])
    rig = started(rig_for(shop))
    rig.apply()
    rekeyed = TABLE | {"hash_key": "pk", "attributes": [{"name": "pk", "type": "S"}]}
    shop.listed("tables")["specs"] = [shop.group("tables", rekeyed, ORDERS="orders")]
    rig.save().cloud.inject({"action": "^CreateTable$", **DENIED})
    shown = rig.run("apply", "--yes", "--enable-deletion", expect=1).out
    assert "half done: replace table orders (deleted, not made again)" in shown
    assert "replaced" not in shown

    rig.cloud.inject()
    shop.listed("tables")["specs"] = [shop.group("tables", TABLE, ORDERS="orders")]
    assert rig.save().apply().changes == [("create", "Table")]


def test_a_hold_and_single_items(rig_for, tmp_path):
    shop = Shop().add("cloudwatch", "audit", defaults={"retention_in_days": 30})
    rig = started(rig_for(shop.add("cloudwatch", "trace", defaults={"retention_in_days": 30})))
    logs, plan = rig.cloud.client("logs", "shop"), str(tmp_path / "plan.json")
    rig.apply()
    for group in logs.describe_log_groups()["logGroups"]:
        logs.put_retention_policy(logGroupName=group["logGroupName"], retentionInDays=7)

    shop["shop"]["holds"] = [hold("audit-cloudwach")]
    assert "Did you mean `audit-cloudwatch`?" in rig.save().apply(expect=1).said("unknown_hold")
    assert retention(rig, "audit") == 7
    shop["shop"]["holds"] = [hold("audit-cloudwatch")]
    shop.add("ecr", "one").add("ecr", "two").add("glacier", "odd")

    assert "`one-ecr`" in rig.save().apply("--item=on-ecr", expect=2).said("usage")
    rig.preview("--item=one-ecr", f"--out={plan}")
    single = rig.apply(f"--plan={plan}")
    assert (repositories(rig), retention(rig, "trace")) == ({"one"}, 7)
    assert single.stack("shop")["not_looked_at"] == "3 other items"

    shop.drop("odd")
    rest = rig.save().apply()
    assert (held(rest), repositories(rig)) == ({"audit-cloudwatch": "hold"}, {"one", "two"})
    assert (retention(rig, "audit"), retention(rig, "trace")) == (7, 30)

    shop["shop"]["holds"] = [hold("audit-cloudwatch", days=-1)]
    assert "hold_expired" in rig.save().apply().warnings
    assert retention(rig, "audit") == 30


def test_a_failed_wait_and_a_changed_port_both_reach_the_secret(rig_for):
    rig = started(rig_for(Shop().add("rds", "orders")))
    store, rds = Inside(rig.sandbox.clusters["alder"], "store"), rig.cloud.client("rds", "shop")

    def apply_with_failed_wait(action):
        rig.cloud.forget_calls()
        rig.cloud.inject({"action": f"^{action}$", "delay": 3, "times": 1})
        process = rig.start("apply", "--yes", "--format=json")
        rig.await_call(process, action)
        rig.cloud.inject({"action": "DescribeDBInstances", **DENIED})
        result = rig.finish(process, 1)
        rig.cloud.inject()
        return result

    assert unfinished(apply_with_failed_wait("CreateDBInstance")) == {
        ("create", "Instance"): "half_done"
    }
    rig.apply()
    assert store.data("orders-rds")["db.password"] == rig.cloud.passwords()["orders"]

    rig.fleet.listed("orders")["reset_password"] = "leaked"
    rig.save()
    assert "may no longer work" in apply_with_failed_wait("ModifyDBInstance").said("login_in_doubt")
    rig.apply()
    assert store.data("orders-rds")["db.password"] == rig.cloud.passwords()["orders"]

    [old] = rds.describe_db_instances()["DBInstances"]
    rds.delete_db_instance(DBInstanceIdentifier="orders", FinalDBSnapshotIdentifier="by-hand")
    rds.restore_db_instance_from_db_snapshot(
        DBInstanceIdentifier="orders",
        DBSnapshotIdentifier="by-hand",
        Port=6543,
        Tags=old["TagList"],
        AutoMinorVersionUpgrade=False,
        PubliclyAccessible=False,
    )
    foreseen = rig.preview("--detailed-exitcode", expect=4).stack("shop")["outputs"]
    assert [o["keys"] for o in foreseen if o["target"] == "kubernetes"] == [["db.port"]]
    rig.apply()
    assert store.data("orders-rds")["db.port"] == "6543"


@pytest.fixture
def hub():
    fleet = Fleet().account("netops").cluster("hub", "10.0.0.0/16")
    for number, name in enumerate(("alder", "birch", "cedar", "elm"), 1):
        fleet.cluster(name, f"10.{number}.0.0/16")
    return fleet.peer("hub", "alder").peer("hub", "birch")


def test_links_go_on_beside_one_that_cannot_be_reached_or_made(rig_for, hub):
    rig = rig_for(hub)
    rig.apply()
    network, state = rig.cloud.network(), entries(rig, "vpc-peerings.netops")

    def peerings():
        return {name for name, *_ in rig.cloud.network()["peerings"]}

    # One cluster's role is refused, and AWS refuses one of two new links.
    hub.peer("hub", "cedar").peer("hub", "elm")
    rig.save().cloud.inject(
        {"action": "AssumeRole", "body": hub.uid("alder-aws") + ":role/network", **DENIED},
        {"action": "CreateVpcPeeringConnection", "body": rig.cloud.ids["vpc:elm"], **DENIED},
    )
    result = rig.apply("--enable-deletion", expect=1)
    assert held(result) == {"hub-to-alder": "fault", "hub-to-elm": "fault"}
    assert peerings() == {"hub-to-alder", "hub-to-birch", "hub-to-cedar"}
    assert {*rig.cloud.network()["routes"]} > {*network["routes"]}
    assert entries(rig, "vpc-peerings.netops").items() >= state.items()
    assert sorted(rig.published()) == [f"hub/{name}" for name in sorted(peerings())]

    # A removed link whose side cannot be reached waits, and the next one is deleted.
    hub.remove("hub-to-alder", "hub-to-birch")
    hub.remove("hub-to-elm")
    result = rig.save().apply("--enable-deletion", expect=1)
    assert (held(result), peerings()) == (
        {"hub-to-alder": "fault"},
        {"hub-to-alder", "hub-to-cedar"},
    )

    rig.cloud.inject()
    rig.apply("--enable-deletion")
    assert (peerings(), rig.published()) == ({"hub-to-cedar"}, ["hub/hub-to-cedar"])
    rig.assert_converged("--full")


def test_a_link_a_route_and_a_rule_are_found_again_after_lost_answers(rig_for):
    rig = rig_for(pair())
    # The provider does not repeat a call after this status.
    lost = {"status": 400, "code": "Garbled", "lose": True, "times": 1}
    rig.cloud.inject({"action": "^CreateVpcPeeringConnection$", **lost})
    rig.apply(expect=1)
    [link] = rig.cloud.links()

    rig.cloud.inject({"action": "^CreateRoute$", **lost})
    assert rig.apply(expect=1).codes == {"engine_failed"}
    rig.cloud.inject()
    assert ("import", "Route") in rig.apply().changes

    rig.cloud.ec2("birch").revoke_security_group_ingress(
        GroupId=rig.cloud.ids[f"security_group:{rig.cloud.network()['rules'][0][0]}"],
        CidrIp="10.1.0.0/16",
        IpProtocol="tcp",
        FromPort=443,
        ToPort=443,
    )
    rig.cloud.inject({"action": "^AuthorizeSecurityGroupIngress$", **lost})
    rig.apply(expect=1)
    assert rig.apply().changes == [("import", "SecurityGroupRule")]
    network = rig.cloud.network()
    assert ([*rig.cloud.links()], len(network["routes"]), len(network["rules"])) == ([link], 3, 1)
    rig.assert_converged("--full")
