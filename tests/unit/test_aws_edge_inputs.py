"""Inputs that qontract-reconcile takes: each works, or is refused alone with the edit to make."""

import json

import pytest

from moorings.contract.keys import ResourceKey
from moorings.problems import errors_in
from tests.support.namespaces import TABLE, UID, Shop, policy, statements

DATABASE, CACHE = ("rds.Instance", "orders"), ("elasticache.ReplicationGroup", "sessions")


def refusal(desk, shop, name):
    [problem] = errors_in(desk.desire(shop.add("ecr", "bystander")).problems)
    shop.drop("bystander")
    assert problem.items == (name,)
    return problem


def ignored(made, key):
    return set(made[key].options.ignore_changes or ())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "fields", "line"),
    [
        ("s3", {"defaults": {"force_destroy": True}}, "force_destroy: true"),
        ("sns", {"defaults": {"display_name": "Shop"}}, "display_name: Shop"),
        ("sns", {"defaults": {"kms_master_key_id": "key"}}, "kms_master_key_id: key"),
        ("sns", {"defaults": {"delivery_policy": "{}"}}, "delivery_policy: '{}'"),
        ("cloudwatch", {"defaults": {"kms_key_id": "key"}}, "kms_key_id: key"),
        ("sns", {"tags": {"team": "shop"}}, "tags:"),
        ("rds", {"blue_green_deployment": {"enabled": False}}, None),
    ],
)
def test_what_qontract_reconcile_ignores_changes_nothing(desk, line_at, kind, fields, line):
    before = desk.apply(Shop().add(kind, "thing"))
    shop = Shop().add(kind, "thing", **fields)
    assert desk.resources(shop) == before
    said = [(p.code, line_at(p)) for p in desk.desire(shop).problems]
    assert said == ([("no_effect", line)] if line else [])


def test_lifecycle_blocks_leave_arguments_alone(desk):
    def block(*names):
        return {"lifecycle": {"ignore_changes": list(names)}}

    shop = Shop().add("rds", "orders", overrides=block("engine_version", "name"))
    shop.add("elasticache", "sessions", defaults=block("number_cache_clusters"))
    shop.add("kms", "key", defaults=block("tags"))
    scaled = TABLE | {"billing_mode": "PROVISIONED", "read_capacity": 5, "write_capacity": 5}
    tables = shop.group("tables", scaled | block("read_capacity", "write_capacity"), T="scaled")
    shop.add("dynamodb", "data", specs=[tables, shop.group("tables", TABLE, U="plain")])
    queues = shop.group("queues", {"lifecycle": {"ignore_changes": "all"}}, URL="jobs")
    made = desk.apply(shop.add("sqs", "work", specs=[queues]))
    assert ignored(made, DATABASE) >= {"engineVersion", "dbName"}
    assert "numCacheClusters" in ignored(made, CACHE)
    assert ignored(made, ("kms.Key", "key")) == {"tags", "tagsAll"}
    assert ignored(made, ("dynamodb.Table", "scaled")) == {"readCapacity", "writeCapacity"}
    assert ignored(made, ("dynamodb.Table", "plain")) == set()
    assert ignored(made, ("sqs.Queue", "jobs")) >= {"policy", "delaySeconds", "kmsMasterKeyId"}
    assert made["dynamodb.Table", "scaled"]["readCapacity"] == 5

    show_database(desk, EngineVersion="15.12")
    assert desk.codes(shop) == set()


@pytest.mark.parametrize("listed", [["transit_encryption_enabled"], "all"])
@pytest.mark.parametrize("is_on", [True, False])
def test_a_caches_token_follows_the_encryption_that_is_left_alone(desk, listed, is_on):
    def shop(is_encrypted):
        own = {"transit_encryption_enabled": is_encrypted, "lifecycle": {"ignore_changes": listed}}
        return Shop().add("elasticache", "sessions", overrides=own)

    token = desk.apply(shop(is_on))[CACHE].get("authToken")
    assert bool(token) == is_on
    assert desk.resources(shop(not is_on))[CACHE].get("authToken") == token
    assert desk.published(shop(not is_on), "elasticache/sessions").get("db.auth_token") == token


@pytest.mark.parametrize("listed", [["name"], ["db_name"], "all"])
def test_a_database_and_its_replica_publish_the_name_that_is_left_alone(desk, listed):
    def shop(name):
        own = {"name": name, "lifecycle": {"ignore_changes": listed}, "backup_retention_period": 7}
        made = Shop().add("rds", "orders", overrides=own)
        return made.add("rds", "copy", replica_source="orders")

    desk.apply(shop("one"))
    show_database(desk)
    names = [desk.published(shop("two"), f"rds/{each}")["db.name"] for each in ("orders", "copy")]
    assert names == ["one", "one"]


@pytest.mark.parametrize(
    ("name", "edit"), [("password", "take it out"), ("tags.team", "Write `tags`")]
)
def test_what_cannot_be_left_alone_is_refused(desk, line_at, name, edit):
    shop = Shop().add("rds", "orders", overrides={"lifecycle": {"ignore_changes": [name]}})
    problem = refusal(desk, shop, "orders-rds")
    assert (line_at(problem), edit in problem.remedy) == ("lifecycle:", True)


def test_prevent_destroy_protects_its_resource(desk):
    desk.apply(Shop().add("kms", "key", defaults={"lifecycle": {"prevent_destroy": True}}))
    item = desk.state.items["kms/key"]
    said = {key.type.rpartition(":")[2]: item.protection(r) for key, r in desk.state.cloud.items()}
    assert said == {"Key": "key has lifecycle.prevent_destroy", "Alias": ""}


def test_a_role_that_ignores_all_changes_keeps_other_peoples_tags(desk):
    fields = {"assume_role": {"AWS": [UID]}, "lifecycle": {"ignore_changes": ["all"]}}
    made = desk.resources(Shop().add("aws-iam-role", "deployer", **fields))
    assert ignored(made, ("iam.Role", "deployer")) >= {"tags", "tagsAll"}


@pytest.mark.parametrize(
    ("kind", "word", "defaults", "type_name"),
    [("sqs", "queues", {}, "sqs.Queue"), ("dynamodb", "tables", TABLE, "dynamodb.Table")],
)
def test_a_group_may_repeat_its_region_and_a_name(desk, line_at, kind, word, defaults, type_name):
    shop = Shop()
    group = shop.group(word, defaults | {"region": "us-west-2"}, OLD="jobs", NEW="jobs")
    problem = refusal(desk, shop.add(kind, "work", specs=[group]), f"work-{kind}")
    assert line_at(problem) == "region: us-west-2"
    assert "`region: us-west-2` on the entry" in problem.remedy

    shop.listed("work")["region"] = "us-west-2"
    assert desk.apply(shop)[type_name, "jobs"]["region"] == "us-west-2"
    published = desk.published(shop, f"{kind}/work")
    assert published["OLD"] == published["NEW"]
    assert published["NEW"].endswith("jobs")


def test_a_terraform_reference_is_refused_with_the_value_to_write(desk, line_at):
    text = policy("s3:*", "${aws_s3_bucket.own.arn}", Principal={"AWS": "${aws_iam_user.own.arn}"})
    shop = Shop().add("s3", "own", bucket_policy=text)
    edited = json.dumps(text)
    for problem in errors_in(desk.desire(shop).problems):
        assert (problem.items, line_at(problem)[:3]) in {(("own-s3",), w) for w in ("Res", "AWS")}
        edited = edited.replace(problem.message.split("`")[1], problem.remedy.split("`")[1])
    shop.listed("own")["bucket_policy"] = json.loads(edited)
    [statement] = statements(desk.resources(shop)["s3.BucketPolicy", "own"])
    assert statement["Resource"] == "arn:aws:s3:::own"
    assert statement["Principal"] == {"AWS": f"arn:aws:iam::{UID}:user/own"}


@pytest.mark.parametrize(
    ("expression", "remedy"),
    [
        ("aws_s3_bucket.own.id", "Write `own`."),
        ("data.aws_caller_identity.current.account_id", f"Write `{UID}`."),
        ("aws:username", "Write `$${aws:username}` to pass that text on to AWS."),
    ],
)
def test_an_expression_gets_only_the_edit_that_works(desk, expression, remedy):
    text = policy("s3:*", f"arn:aws:s3:::own/${{{expression}}}", Principal="*")
    assert refusal(desk, Shop().add("s3", "own", bucket_policy=text), "own-s3").remedy == remedy


def test_databases_may_notify_one_topic_and_no_subscription_is_renamed(desk):
    def subscriptions():
        made = desk.apply(shop).items()
        return {v["sourceIds"][0]: name for (of, name), v in made if of == "rds.EventSubscription"}

    events = [{"destination": "news", "source_type": "db-instance"}]
    shop = Shop().add("sns", "news").add("rds", "second", event_notifications=events)
    name = "news_db-instance_aws_db_event_subscription"
    assert subscriptions() == {"second": name}
    shop.add("rds", "first", event_notifications=events)
    assert subscriptions() == {"second": name, "first": f"first_{name}"}
    shop.drop("second")
    assert subscriptions() == {"first": f"first_{name}"}
    key = ResourceKey("aws:rds/eventSubscription:EventSubscription", f"first_{name}")
    assert desk.state.items["rds/first"].addresses_of(key) == [("aws_db_event_subscription", name)]


def test_a_service_account_named_as_a_bucket_is_told_what_to_write(desk):
    shop = Shop().add("aws-iam-service-account", "worker", policies=["AmazonSESFullAccess"])
    [problem] = errors_in(desk.desire(shop.add("s3", "worker")).problems)
    edits = dict(edit.split(": ") for edit in problem.remedy.split("`")[1::2])
    [account, _] = shop["store"]["externalResources"][0]["resources"]
    account.update(edits)
    secrets = {item.secret.name for item in desk.items(shop).values()}
    assert secrets == {"worker-s3", "worker-aws-iam-service-account"}


@pytest.mark.parametrize("name", ["worker", "w" * 60])
@pytest.mark.parametrize("kind", ["aws-iam-service-account", "sqs"])
def test_the_name_that_is_offered_is_free_and_renames_no_store(desk, kind, name):
    shop = Shop().add("s3", name).add("aws-iam-service-account", "worker-user")
    queues = {"specs": [shop.group("queues", {}, URL="jobs")]} if kind == "sqs" else {}
    [problem] = errors_in(desk.desire(shop.add(kind, name, **queues)).problems)
    edits = dict(edit.split(": ") for edit in problem.remedy.split("`")[1::2])
    shop["store"]["externalResources"][0]["resources"][2].update(edits)
    assert not errors_in(desk.desire(shop).problems)
    assert f"{name}-{kind}" in {item.secret.name for item in desk.items(shop).values()}


def test_every_retention_of_cloudwatch_and_the_longest_user_name(desk, line_at):
    shop = Shop().add("cloudwatch", "audit", defaults={"retention_in_days": 1096})
    made = desk.resources(shop.add("aws-iam-service-account", "a" * 64))
    assert made["cloudwatch.LogGroup", "audit"]["retentionInDays"] == 1096
    assert made["iam.User", "a" * 64]["name"] == "a" * 64

    shop.defaults("audit")["retention_in_days"] = 0
    problem = refusal(desk, shop, "audit-cloudwatch")
    assert line_at(problem) == "retention_in_days: 0"
    assert "`retention_in_days: 14`" in problem.remedy
    assert refusal(desk, Shop().add("s3", "a" * 64), f"{'a' * 64}-s3").code == "invalid_value"


@pytest.mark.parametrize(
    ("kind", "tags", "is_refused"),
    [
        ("rds", {"team": "shop, EU"}, True),
        ("rds", {"rds:team": "shop"}, True),
        ("ecr", {"team": "R&D"}, True),
        ("cloudwatch", {"team(s)": "shop"}, True),
        ("rds", {"Équipe 1": "a_b.c:d/e=f+g-h@i"}, False),
        ("ecr", {"rds:team": "shop"}, False),
    ],
)
def test_tags_that_iam_or_rds_would_refuse(check, line_at, kind, tags, is_refused):
    lines = [line_at(problem) for problem in check(Shop().add(kind, "thing", tags=tags))]
    assert lines == [f"{key}: {value}" for key, value in tags.items() if is_refused]


def test_a_refused_tag_is_reported_where_it_was_written(check, line_at):
    shop = Shop(organization={"tags": {"owner": "R&D"}}).add("ecr", "images")
    shop.files["/app.yml"]["costCenter"] = "12#3"
    assert {line_at(problem) for problem in check(shop)} == {"owner: R&D", "costCenter: 12#3"}


def show_database(desk, **fields):
    live = {"DBInstanceIdentifier": "orders", "Engine": "postgres", "EngineVersion": "15.4"}
    desk.aws.answers["describe_db_instances"] = {"DBInstances": [live | fields]}


def pending_notes(desk, shop):
    return [p.message.split("`")[1] for p in desk.desire(shop).problems if "pending" in p.code]


def test_all_of_a_databases_pending_values_are_seen(desk):
    wanted = {"backup_retention_period": 14, "port": 5433, "ca_cert_identifier": "rds-ca-2"}
    wanted |= {"iam_database_authentication_enabled": True, "storage_throughput": 500}
    wanted |= {"enabled_cloudwatch_logs_exports": ["upgrade", "postgresql"]}
    desk.apply(shop := Shop().add("rds", "orders", overrides=wanted))
    before = ignored(desk.resources(shop), DATABASE)
    pending = {"BackupRetentionPeriod": 14, "Port": 5433, "CACertificateIdentifier": "rds-ca-2"}
    pending |= {"IAMDatabaseAuthenticationEnabled": True, "StorageThroughput": 500}
    pending |= {"PendingCloudwatchLogsExports": {"LogTypesToEnable": ["upgrade"]}}
    pending |= {"DBInstanceClass": "db.m5.large", "MultiAZ": True}
    show_database(desk, PendingModifiedValues=pending, EnabledCloudwatchLogsExports=["postgresql"])
    assert ignored(desk.resources(shop), DATABASE) - before == {
        *("backupRetentionPeriod", "port", "caCertIdentifier", "storageThroughput"),
        *("iamDatabaseAuthenticationEnabled", "enabledCloudwatchLogsExports"),
    }
    assert pending_notes(desk, shop) == ["instance_class"]


def test_a_caches_pending_values_are_seen(desk):
    log = {"destination": "slow", "destination_type": "cloudwatch-logs"}
    wanted = {"engine_version": "7.1", "automatic_failover_enabled": True}
    wanted["log_delivery_configuration"] = [log | {"log_format": "json", "log_type": "slow-log"}]
    desk.apply(shop := Shop().add("elasticache", "sessions", overrides=wanted))
    before = ignored(desk.resources(shop), CACHE)
    delivery = {"LogType": "slow-log", "LogFormat": "json", "DestinationType": "cloudwatch-logs"}
    delivery["DestinationDetails"] = {"CloudWatchLogsDetails": {"LogGroup": "slow"}}
    of_group = {"AutomaticFailoverStatus": "enabled", "LogDeliveryConfigurations": [delivery]}
    of_member = {"EngineVersion": "7.1.0", "CacheNodeType": "cache.m5.large"}
    group, member = (
        {"ReplicationGroupId": "sessions", "PendingModifiedValues": pending}
        for pending in (of_group, of_member)
    )
    desk.aws.answers["describe_replication_groups"] = {"ReplicationGroups": [group]}
    desk.aws.answers["describe_cache_clusters"] = {"CacheClusters": [member, {}]}
    waiting = {"engineVersion", "automaticFailoverEnabled", "logDeliveryConfigurations"}
    assert ignored(desk.resources(shop), CACHE) - before == waiting
    assert pending_notes(desk, shop) == ["node_type"]
    wanted["apply_immediately"] = True
    assert ignored(desk.resources(shop), CACHE) == before
