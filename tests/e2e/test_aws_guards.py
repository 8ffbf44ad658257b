"""What stands between a slip, or a failed run, and someone's data."""

import json
import shutil

from tests.support.namespaces import Shop, started
from tests.support.public import public_folder
from tests.support.publishing import Inside
from tests.support.rig import open_rig


def databases(rig, account="shop"):
    listed = rig.cloud.client("rds", account).describe_db_instances()["DBInstances"]
    return {database["DBInstanceIdentifier"]: database for database in listed}


def test_a_database_from_a_killed_create_to_its_replacement(rig_for):
    shop = Shop().add("rds", "orders", overrides={"deletion_protection": True})
    rig = started(rig_for(shop))
    store, overrides = (
        Inside(rig.sandbox.clusters["alder"], "store"),
        shop.listed("orders")["overrides"],
    )

    def password():
        assert store.data("orders-rds")["db.password"] == rig.cloud.passwords()["orders"]
        return rig.cloud.passwords()["orders"]

    rig.cloud.inject({"action": "^CreateDBInstance$", "delay": 120})
    killed = rig.start("apply", "--yes")
    rig.await_call(killed, "CreateDBInstance")
    rig.kill_tree(killed)
    rig.cloud.inject()
    assert "imported database orders" in rig.run("unlock", "aws-resources.shop", "--yes").out
    assert ("create", "Instance") not in rig.apply().changes
    first, made = password(), databases(rig)["orders"]["DbiResourceId"]

    shop.listed("orders")["reset_password"] = "leaked"
    rig.save().cloud.inject({"action": "^ModifyDBInstance$", "status": 400, "code": "Refused"})
    rig.apply(expect=1)
    assert password() == first
    rig.cloud.inject()
    assert rig.apply().changes == [("update", "Instance")]
    second = password()
    assert second != first

    overrides.update(name="renamed", deletion_protection=False)
    refused = rig.save().run("apply", "--yes", "--enable-deletion", expect=3)
    assert "database orders has deletion_protection on" in refused.out
    del overrides["name"]
    rig.save().apply()
    overrides["name"] = "renamed"
    assert (
        "replacing database orders loses all its data"
        in rig.save().run("apply", "--yes", expect=3).out
    )
    assert databases(rig)["orders"]["DbiResourceId"] == made
    rig.apply("--enable-deletion")
    assert (databases(rig)["orders"]["DBName"], password()) == ("renamed", second)


def test_what_is_not_ours_to_touch(rig_for):
    shop = Shop().add("kms", "shared").add("s3", "shared")
    shop.add("rds", "orders", overrides={"kms_key_id": "shared", "storage_encrypted": True})
    shop.add("sqs", "work", specs=[shop.group("queues", {}, JOBS="jobs")])
    rig = started(rig_for(shop))
    store, s3 = Inside(rig.sandbox.clusters["alder"], "store"), rig.cloud.client("s3", "shop")

    rig.cloud.client("sqs", "shop").create_queue(QueueName="jobs")
    assert "queue jobs exists already" in rig.apply(expect=1).said("unmanaged_resource")
    shop.drop("work")
    rig.save().apply()
    secrets = store.secrets()

    # The key is edited too, and has the same name as the bucket, which does change.
    key, bucket = shop["store"]["externalResources"][0]["resources"][:2]
    key["tags"] = bucket["tags"] = {"team": "web"}
    shop.drop("orders").add("lighthouse", "certificate")
    assert rig.save().preview("--enable-deletion", expect=1).codes == {"not_supported"}
    result = rig.apply("--enable-deletion", env={"MOORINGS_UNMANAGED_KINDS": "lighthouse,rds,kms"})
    assert result.changes == [("update", "Bucket"), ("update", "User")]
    assert "1 lighthouse resource of account shop left alone" in result.said("unmanaged_kind")
    assert (list(databases(rig)), store.secrets()) == (["orders"], secrets)

    s3.put_object(Bucket="shared", Key="precious", Body=b"data")
    shop.drop("certificate").add("rds", "orders", managed_by_erv2=True)
    key["managed_by_erv2"] = True
    shop["store"]["externalResources"][0]["resources"].remove(bucket)
    assert "BucketNotEmpty" in rig.save().apply("--enable-deletion", expect=1).said("engine_failed")
    assert s3.get_bucket_versioning(Bucket="shared")["Status"] == "Enabled"
    assert s3.get_object(Bucket="shared", Key="precious")["Body"].read() == b"data"
    assert list(databases(rig)) == ["orders"]
    [live] = rig.cloud.client("iam", "shop").list_access_keys(UserName="shared")[
        "AccessKeyMetadata"
    ]
    assert live["AccessKeyId"] == store.data("shared-s3")["aws_access_key_id"]

    shop["store"]["externalResources"][0]["resources"].append(bucket)
    rig.save().apply()
    rig.assert_converged()


def test_the_public_rds_namespaces_apply(tmp_path):
    inventory = tmp_path / "inventory"
    shutil.copytree(
        public_folder("app-interface"),
        inventory,
        copy_function=shutil.copyfile,
        ignore=shutil.ignore_patterns("example-elasticsearch-*"),
    )
    clusters = {f"appint-ex-0{number}": {} for number in (1, 2)}
    (tmp_path / "world.json").write_text(json.dumps({"clusters": clusters}))
    with open_rig(tmp_path) as rig:
        rig.cloud.world["accounts"] = {"both": {"uid": "1234567890"}}
        rig.apply("--only", "aws-resources")
        found = databases(rig, "both")
        assert len(found) == 4
        for number in ("01", "02"):
            name = f"app-int-example-{number}-rds"
            source, replica = found[name], found[f"{name}-replica"]
            assert source["PubliclyAccessible"]
            assert replica["ReadReplicaSourceDBInstanceIdentifier"] == name
            assert replica["MonitoringRoleArn"].endswith(f"/{name}-replica-enhanced-monitoring")
            inside = Inside(rig.sandbox.clusters[f"appint-ex-{number}"], f"example-rds-{number}")
            assert inside.data("creds")["db.password"] == rig.cloud.passwords()[name]
            assert inside.data("creds-replica") == inside.data("creds") | {
                "db.host": replica["Endpoint"]["Address"]
            }
        rig.assert_converged("--only", "aws-resources")
