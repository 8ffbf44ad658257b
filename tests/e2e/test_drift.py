"""Changes by hand, as `drift` reports them with read-only rights, and who made them."""

import json
import shlex

import boto3
from botocore.config import Config

from tests.e2e.test_aws_lifecycle import Look
from tests.support.fleet import POLICIES, pair
from tests.support.namespaces import UID, every_kind, policy, started

ONLY = "--only=aws-resources"
ADMIN = "arn:aws:iam::aws:policy/AdministratorAccess"
NEW_SECRET = "rotated-by-hand-4711"


def keys_of(rig, account, user):
    iam = rig.cloud.client("iam", account)
    iam.create_user(UserName=user)
    key = iam.create_access_key(UserName=user)["AccessKey"]
    return key["AccessKeyId"], key["SecretAccessKey"]


def client_with(rig, keys, service):
    options = {"endpoint_url": rig.cloud.url, "config": Config(proxies={})}
    return boto3.Session(*keys, region_name="us-east-1").client(service, **options)


def reader(keys):
    logins = {"MOORINGS_READ_ONLY_LOGINS": '{"*": {}}'}
    return logins | dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), keys, strict=True))


def allow(fleet, account, principal, *names):
    principals = fleet.world["accounts"][account].setdefault("principals", {})
    principals[principal] = {"policies": [f"{POLICIES}/{name}.json" for name in names]}


def lookups(rig):
    return [call for call in rig.cloud.calls() if call["service"] == "cloudtrail"]


def meddle(rig, look, dana):
    """Returns the id of a second access key."""
    look("rds").modify_db_instance(
        DBInstanceIdentifier="orders",
        DBInstanceClass="db.r6g.8xlarge",
        AllocatedStorage=200,
        BackupRetentionPeriod=1,
        ApplyImmediately=True,
    )
    suspended = {"Status": "Suspended"}
    look("s3").put_bucket_versioning(Bucket="shop-images", VersioningConfiguration=suspended)
    public = policy("s3:GetObject", "arn:aws:s3:::shop-images/*", Principal="*")
    client_with(rig, dana, "s3").put_bucket_policy(Bucket="shop-images", Policy=json.dumps(public))
    url = look("sqs").get_queue_url(QueueName="jobs")["QueueUrl"]
    timeout = {"VisibilityTimeout": "5"}
    client_with(rig, dana, "sqs").set_queue_attributes(QueueUrl=url, Attributes=timeout)

    look("iam").attach_user_policy(UserName="robot", PolicyArn=ADMIN)
    look("iam").attach_role_policy(RoleName="deployer", PolicyArn=ADMIN)
    look("secretsmanager").put_secret_value(SecretId="payment", SecretString=NEW_SECRET)
    look("ecr").delete_repository(repositoryName="images")
    # Neither is drift.
    look("sqs").tag_queue(QueueUrl=url, Tags={"cost-centre": "4711"})
    look("sqs").send_message(QueueUrl=url, MessageBody="work")
    return look("iam").create_access_key(UserName="robot")["AccessKey"]["AccessKeyId"]


def test_aws_resources_field_by_field_and_by_whom(rig_for):
    shop = every_kind()
    allow(shop, "shop", "user/auditor", "drift-resources", "drift-secrets", "drift-who")
    allow(shop, "shop", "user/intern", "drift-resources", "drift-secrets")
    rig = started(rig_for(shop))
    auditor, intern, dana = (keys_of(rig, "shop", name) for name in ("auditor", "intern", "dana"))
    rig.apply(ONLY)
    files = rig.backend_files()

    # The stack's own keys have moved since the apply, and their old place is empty.
    stored = rig.vault.get("secrets/data/aws/shop").json()["data"]["data"]
    rig.vault.post("secrets/data/aws/moved", json={"data": stored}).raise_for_status()
    rig.vault.delete("secrets/metadata/aws/shop").raise_for_status()
    shop["shop"]["automationToken"]["path"] = "secrets/aws/moved"
    clean = rig.save().run("drift", ONLY, "--detailed-exitcode").out
    assert clean.startswith("aws-resources.shop: nothing found\n  Not looked at: ")
    assert "public access blocks" in clean
    assert lookups(rig) == []

    second_key = meddle(rig, Look(rig), dana)
    rig.cloud.forget_calls()
    asked = ("drift", ONLY, "--who", "--detailed-exitcode")
    told = rig.run(*asked, "--format=json", env=reader(auditor), expect=4)
    found = {
        (d["kind"], d["noun"], d["subject"], d["field"]): (
            *(d["expected"], d["actual"]),
            *(d["last_write"]["call"], str(d["last_write"]["who"]).rpartition(":")[2]),
        )
        for d in told.stack_drift("shop")
    }
    by_role, database = "role/observer", ("changed", "database", "orders")
    opened = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    opened["Resource"] = "arn:aws:s3:::shop-images/*"
    assert found == {
        (*database, "instanceClass"): (
            "db.t3.micro",
            "db.r6g.8xlarge",
            "ModifyDBInstance",
            by_role,
        ),
        (*database, "allocatedStorage"): ("20", "200", "ModifyDBInstance", by_role),
        (*database, "backupRetentionPeriod"): ("7", "1", "ModifyDBInstance", by_role),
        ("changed", "versioning setting", "shop-images", "versioningConfiguration.status"): (
            *("Enabled", "Suspended", "PutBucketVersioning", by_role),
        ),
        ("unmanaged", "policy statement", "of bucket shop-images", ""): (
            *(None, json.dumps(opened), "PutBucketPolicy", "user/dana"),
        ),
        ("changed", "queue", "jobs", "visibilityTimeoutSeconds"): (
            *("30", "5", "SetQueueAttributes", "user/dana"),
        ),
        ("unmanaged", "attached policy", "of user robot", ""): (
            *(None, ADMIN, "AttachUserPolicy", by_role),
        ),
        ("unmanaged", "attached policy", "of role deployer", ""): (
            *(None, ADMIN, "AttachRolePolicy", by_role),
        ),
        ("unmanaged", "access key", "of user robot", ""): (
            *(None, second_key, "CreateAccessKey", by_role),
        ),
        ("changed", "secret version", "payment", "versionStages"): (
            *('["AWSCURRENT"]', '["AWSPREVIOUS"]', "PutSecretValue", by_role),
        ),
        ("missing", "repository", "images", ""): (None, None, "DeleteRepository", by_role),
    }
    assert NEW_SECRET not in str(told)
    assert {*rig.cloud.writes()} == {"LookupEvents"}
    # Nothing was denied, and no lookup was throttled.
    assert (rig.cloud.refusals(), told.json["warnings"]) == ([], [])

    # One resource cannot be read, and these keys may not ask CloudTrail.
    rig.cloud.inject({"action": "^GetSecretValue$", "status": 400, "code": "AccessDeniedException"})
    rig.cloud.forget_calls()
    partly = rig.run(*asked, env=reader(intern), expect=1)
    assert "aws-resources.shop: incomplete, 1 not read, 10 findings" in partly.out
    assert "Not looked at: secret version payment, which could not be read; " in partly.out
    assert "instanceClass is `db.r6g.8xlarge`, not `db.t3.micro`" in partly.out
    assert "AccessDeniedException" in partly.err
    assert len(lookups(rig)) == 1
    assert rig.backend_files() == files

    printed = next(
        line for line in partly.out.splitlines() if "lookup-events" in line and '"orders"' in line
    )
    account, _, command = printed.partition(": ")
    *words, attributes = shlex.split(command)
    assert account.endswith(UID)
    assert words == [
        *("aws", "cloudtrail", "lookup-events"),
        "--region",
        "us-east-1",
        "--lookup-attributes",
    ]
    events = Look(rig)("cloudtrail").lookup_events(LookupAttributes=json.loads(attributes))[
        "Events"
    ]
    assert "ModifyDBInstance" in {event["EventName"] for event in events}


def test_routes_that_shadow_or_add_to_a_link_and_by_whom(rig_for):
    fleet = pair(api=False)
    allow(fleet, "alder-aws", "role/auditor", "peerings-preview", "drift-who")
    allow(fleet, "birch-aws", "role/auditor", "peerings-preview")
    rig = rig_for(fleet)
    cloud, env = rig.cloud, reader(keys_of(rig, "netops", "auditor"))
    env["MOORINGS_READ_ONLY_ROLES"] = '{"*": "auditor"}'
    rig.apply()
    link_id, gateway = cloud.link_id("alder-to-birch"), cloud.gateway("alder")
    alder, birch = cloud.ec2("alder"), cloud.ec2("birch")
    tables = [cloud.ids[f"route_table:{name}"] for name in ("alder-0", "alder-1", "birch-0")]
    alder.create_tags(Resources=[tables[0]], Tags=[{"Key": "Name", "Value": "private-a"}])
    alder.create_route(**cloud.route("alder-0", "10.2.1.0/24"), GatewayId=gateway)
    # A later write to the same table, about another route.
    alder.create_route(**cloud.route("alder-0", "0.0.0.0/0"), GatewayId=gateway)
    birch.create_route(**cloud.route("birch-0", "10.0.0.0/8"), VpcPeeringConnectionId=link_id)
    # This one has not reached the history yet, whose last write to the route is the apply's.
    cloud.delay_history(3600)
    alder.delete_route(**cloud.route("alder-1", "10.2.0.0/16"))

    asked = ("drift", "--who", "--detailed-exitcode")
    told = rig.run(*asked, "--format=json", env=env, expect=4)
    found = {(d["kind"], d["subject"]): d["last_write"] for d in told.stack_drift("netops")}
    shadow = found.pop(("changed", f"10.2.1.0/24 in {tables[0]} (private-a) of alder"))
    deleted = found.pop(("missing", f"10.2.0.0/16 in {tables[1]} of alder"))
    added = found.pop(("unmanaged", f"10.0.0.0/8 in {tables[2]} of birch"))
    assert found == {}
    observer = f"arn:aws:iam::{fleet.uid('alder-aws')}:role/observer"
    assert (shadow["status"], shadow["who"], shadow["session"]) == ("found", observer, "tests")
    history = cloud.client("cloudtrail", "alder-aws").lookup_events(
        LookupAttributes=[{"AttributeKey": "EventId", "AttributeValue": shadow["event_id"]}]
    )
    assert "10.2.1.0/24" in history["Events"][0]["CloudTrailEvent"]
    assert (deleted["status"], deleted["who"]) == ("none_after_apply", None)
    assert (added["status"], added["is_complete"]) == ("not_asked", False)
    assert "cloudtrail:LookupEvents" in told.said("aws_failed")

    text = rig.run(*asked, env=env, expect=4).out
    assert f"Last write: CreateRoute at {shadow['time']} by {observer}, session tests" in text
    assert f"No write is on record after Moorings' own CreateRoute at {deleted['time']}." in text
    assert f"Run in account {fleet.uid('birch-aws')}: {added['lookups'][0]['command']}" in text
    assert "Not looked at: network ACLs" in text
