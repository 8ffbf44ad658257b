"""A new account, from no bucket to a peering whose state is in its own."""

from tests.support.fleet import Fleet

BUCKET = "terraform-netops"


def test_a_new_account_gets_a_bucket_that_then_holds_its_stack(rig_for):
    fleet = Fleet().account("netops", "eu-west-1").vpc("db", "netops", "10.50.0.0/16")
    fleet.cluster("alder", "10.1.0.0/16").link("alder", "db")
    del fleet["netops"]["terraformState"], fleet.files["/aws/netops-state.yml"]
    rig = rig_for(fleet)
    rig.env["MOORINGS_BACKEND"] = "account-bucket"
    s3, stacks = (rig.cloud.client(s, "netops", "eu-west-1") for s in ("s3", "cloudformation"))
    assert s3.list_buckets()["Buckets"] == []

    first = rig.run("state-buckets", "--write")
    assert f"netops: bucket {BUCKET} in eu-west-1 created; wrote data/aws/" in first.out
    assert stacks.describe_stacks(StackName=BUCKET)["Stacks"][0]["StackStatus"] == "CREATE_COMPLETE"
    assert s3.get_bucket_location(Bucket=BUCKET)["LocationConstraint"] == "eu-west-1"

    assert rig.apply().statuses == {"netops": "changed"}
    assert rig.cloud.network()["peerings"] == [("alder-to-db", "alder", "db")]
    s3.head_object(Bucket=BUCKET, Key="moorings/.pulumi/stacks/moorings/vpc-peerings.netops.json")

    def files():
        return {path: path.read_bytes() for path in rig.sandbox.inventory.rglob("*.yml")}

    before = files()
    rig.cloud.forget_calls()
    again = rig.run("state-buckets", "--write", "--detailed-exitcode", "--format=json")
    assert [account["status"] for account in again.json["accounts"]] == ["unchanged"]
    actions = {call["action"] for call in rig.cloud.calls()}
    assert (actions, files()) == ({"GetCallerIdentity", "DescribeStacks", "GetTemplate"}, before)
    rig.assert_converged()


def test_an_update_keeps_the_key_and_the_tags_that_a_bucket_got_by_hand(rig_for):
    fleet = Fleet().account("netops")
    del fleet["netops"]["terraformState"], fleet.files["/aws/netops-state.yml"]
    rig = rig_for(fleet)
    rig.run("state-buckets", "--write")
    s3, by_key = (
        rig.cloud.client("s3", "netops"),
        {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": "k"},
    )
    rules = {"Rules": [{"ApplyServerSideEncryptionByDefault": by_key}]}
    s3.put_bucket_encryption(Bucket=BUCKET, ServerSideEncryptionConfiguration=rules)
    s3.put_bucket_tagging(Bucket=BUCKET, Tagging={"TagSet": [{"Key": "by", "Value": "hand"}]})

    with rig.file("/aws/netops.yml").open("a") as file:
        file.write("organization: {tags: {team: net}}\n")
    assert "updated (tags)" in rig.run("state-buckets").out
    [rule] = s3.get_bucket_encryption(Bucket=BUCKET)["ServerSideEncryptionConfiguration"]["Rules"]
    assert rule["ApplyServerSideEncryptionByDefault"] == by_key
    assert {"Key": "by", "Value": "hand"} in s3.get_bucket_tagging(Bucket=BUCKET)["TagSet"]
    rig.run("state-buckets", "--detailed-exitcode")
