"""What each kind makes of its files, on Pulumi's mocks."""

import inspect
import json
from types import SimpleNamespace

import pulumi_aws as aws
import pytest

from moorings.integrations.aws_resources.kinds import (
    dynamodb_values,
    elasticache_values,
    kms,
    rds_values,
    sqs_values,
)
from tests.support.fleet import cluster_file, ref
from tests.support.namespaces import (
    TABLE,
    UID,
    Shop,
    bucket_policy,
    every_kind,
    parameters,
    policy,
    registered,
    short_type,
    statements,
)

USER = {"aws_access_key_id", "aws_secret_access_key"}


@pytest.mark.slow
def test_components_make_exactly_the_parts_that_are_recorded_and_name_them(desk):
    items = desk.items(every_kind()).values()
    made = registered(items)
    parts = {(short_type(p.type), p.name): p for item in items for p in item.spec.parts()}
    assert made.keys() == parts.keys()
    for key, part in parts.items():
        assert part.cloud_name in (None, *made[key].values()), key
        assert ("region" in made[key]) != key[0].startswith("iam."), key


def test_output_keys_are_those_that_applications_read(desk):
    items = desk.items(every_kind())
    database = {"db.host", "db.port", "db.name", "db.user", "db.password"}
    assert {key: set(item.outputs({})) for key, item in items.items() if item.publishes} == {
        "rds/orders": database | {"db.ca_cert"},
        "rds/orders-copy": database,
        "elasticache/sessions": {"db.endpoint", "db.port", "db.auth_token"},
        **{
            f"s3/shop-{name}": {"bucket", "aws_region", "endpoint", *USER}
            for name in ("logs", "mirror", "images")
        },
        "sqs/work": {"aws_region", "JOBS", "FAILED", "ORDERED", *USER},
        "sns/alerts": {"aws_region", "endpoint"},
        "dynamodb/tables": {"CARTS", "aws_region", "endpoint", *USER},
        "ecr/images": {"url", "aws_region", *USER},
        "kms/data-key": {"key_id"},
        "cloudwatch/audit": {"log_group_name", "aws_region", *USER},
        "secrets-manager/payment": {"arn", "version_id"},
        "aws-iam-service-account/robot": {"bucket", *USER},
        "aws-iam-role/deployer": {"role_arn"},
    }
    assert items["rds/orders"].output_path == "terraform-resources/alder/store/orders-rds"


@pytest.mark.parametrize(
    ("model", "sdk"),
    [
        (rds_values.InstanceArguments, aws.rds.InstanceArgs),
        (rds_values.PointInTime, aws.rds.InstanceRestoreToPointInTimeArgs),
        (rds_values.S3Import, aws.rds.InstanceS3ImportArgs),
        (elasticache_values.CacheArguments, aws.elasticache.ReplicationGroupArgs),
        (elasticache_values.NodeGroup, aws.elasticache.ReplicationGroupNodeGroupConfigurationArgs),
        (
            elasticache_values.LogDelivery,
            aws.elasticache.ReplicationGroupLogDeliveryConfigurationArgs,
        ),
        (kms.KeyArguments, aws.kms.KeyArgs),
        (sqs_values.QueueArguments, aws.sqs.QueueArgs),
        (dynamodb_values.TableArguments, aws.dynamodb.TableArgs),
        (dynamodb_values.GlobalIndex, aws.dynamodb.TableGlobalSecondaryIndexArgs),
        (dynamodb_values.LocalIndex, aws.dynamodb.TableLocalSecondaryIndexArgs),
        (dynamodb_values.Replica, aws.dynamodb.TableReplicaArgs),
        (dynamodb_values.Recovery, aws.dynamodb.TablePointInTimeRecoveryArgs),
    ],
)
def test_every_argument_that_is_passed_on_exists_in_the_sdk(model, sdk):
    assert model.model_fields.keys() <= inspect.signature(sdk.__init__).parameters.keys()


def test_later_layers_win_and_only_defaults_expand_dots(desk):
    shop = Shop().add(
        "rds",
        "orders",
        defaults={"blue_green_update.enabled": True, "timeouts": {"create": "1h", "delete": "1h"}},
        overrides={"db_name": "other", "timeouts": {"update": "2h"}, "enhanced_monitoring": True},
        enhanced_monitoring=False,
    )
    made = desk.resources(shop)
    assert list(made) == [("rds.Instance", "orders")]
    [database] = made.values()
    assert (database["dbName"], database["blueGreenUpdate"]) == ("other", {"enabled": True})
    assert (
        vars(database.options.custom_timeouts).items() >= {"create": None, "update": "2h"}.items()
    )
    assert (database["applyImmediately"], database["allocatedStorage"]) == (False, 20)
    shop.listed("orders")["overrides"] = {"blue_green_update.enabled": False}
    assert desk.codes(shop) == {"untranslatable_key"}


def test_six_layers_of_tags(desk):
    layer = lambda name, *later: dict.fromkeys((name, *later), name)  # noqa: E731
    organization = {"payerAccount": ref("/aws/payer.yml"), "tags": layer("own", "x", "cluster")}
    shop = Shop(organization=organization)
    shop.account("payer", organizationAccountTags=layer("payer", "own", "y"))
    shop.files["/tags.yml"] = {
        "$schema": "/external-resources/settings-1.yml",
        "default_tags": layer("default", "payer"),
    }
    shop["webshop"].update(appCode="A-1", costCenter=100)
    shop["production"].update(costCenter=200, servicePhase="prod")
    made = desk.resources(shop.add("ecr", "images", tags={"servicePhase": "lab", "x": "entry"}))
    account = {"default": "default", "payer": "payer", "y": "payer", **layer("own", "x", "cluster")}
    assert made["iam.Policy", "images"]["tags"] == account
    assert made["iam.User", "images"]["tags"] == made["ecr.Repository", "images"]["tags"]
    assert made["iam.User", "images"]["tags"] == account | {
        "managed_by_integration": "terraform_resources",
        "cluster": "alder",
        "namespace": "store",
        "environment": "production",
        "app": "webshop",
        "app-code": "A-1",
        "cost-center": "200",
        "service-phase": "lab",
        "x": "entry",
    }


def test_tags_in_a_queues_defaults_replace_the_entrys(desk):
    shop = Shop()
    shop.add("sqs", "work", specs=[shop.group("queues", {"tags": {"a": "b"}}, Q="jobs")])
    assert desk.resources(shop)["sqs.Queue", "jobs"]["tags"] == {"app": "app-sre-infra", "a": "b"}


@pytest.mark.slow
def test_a_database_with_all_its_parts(desk):
    made = desk.resources(every_kind())
    database, role = made["rds.Instance", "orders"], "orders-enhanced-monitoring"
    assert database["kmsKeyId"] == "arn-of-data-key"
    assert (database["monitoringRoleArn"], database["monitoringInterval"]) == (f"arn-of-{role}", 60)
    assert (database["parameterGroupName"], database.secret) == ("tuned", {"password"})
    [trust] = statements(made["iam.Role", role], "assumeRolePolicy")
    assert trust["Principal"] == {"Service": "monitoring.rds.amazonaws.com"}
    assert made["rds.ParameterGroup", "tuned@us-east-1"]["parameters"] == [
        {"name": "work_mem", "value": "64"}
    ]
    events = made["rds.EventSubscription", "alerts_None_aws_db_event_subscription"]
    assert events["snsTopic"] == f"arn:aws:sns:us-east-1:{UID}:alerts"
    assert (events["sourceIds"], events["sourceType"]) == (["orders"], "db-instance")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"availability_zone": "eu-west-1b"},
            {"region": "eu-west-1", "availabilityZone": "eu-west-1b"},
        ),
        (
            {"availability_zone": "eu-west-1b", "overrides": {"multi_az": True}},
            {"region": "eu-west-1", "availabilityZone": None},
        ),
        ({"overrides": {"monitoring_interval": 5}}, {"monitoringInterval": None}),
        ({"overrides": {"skip_final_snapshot": None}}, {"finalSnapshotIdentifier": "orders-final"}),
        ({"overrides": {"name": ""}}, {"dbName": None}),
        ({"parameter_group": parameters(None)}, {"parameterGroupName": "orders-pg"}),
        (
            {"parameter_group": parameters("new"), "old_parameter_group": parameters("old")},
            {"parameterGroupName": "new"},
        ),
        ({"overrides": {"replicate_source_db": "theirs"}}, {"password": None, "username": None}),
    ],
)
def test_database_arguments(desk, fields, expected):
    database = desk.resources(Shop().add("rds", "orders", **fields))["rds.Instance", "orders"]
    assert {key: database.get(key) for key in expected} == expected


def test_replicas_follow_the_region_of_each_entry(desk):
    subnets = {"db_subnet_group_name": "private"}
    shop = Shop().add("rds", "orders", region="eu-west-1", overrides={"storage_encrypted": False})
    shop.add("rds", "near", region="eu-west-1", replica_source="orders", defaults=subnets)
    shop.add("rds", "far", replica_source="orders", defaults=subnets | {"name": "ignored"})
    made = desk.apply(shop)
    near, far = made["rds.Instance", "near"], made["rds.Instance", "far"]
    assert (near["replicateSourceDb"], near.get("dbSubnetGroupName")) == ("orders", None)
    assert far["replicateSourceDb"] == f"arn:aws:rds:eu-west-1:{UID}:db:orders"
    assert (far["dbSubnetGroupName"], far["backupRetentionPeriod"]) == ("private", 0)
    assert not {"engine", "username", "password", "dbName"} & far.keys()
    assert desk.published(shop, "rds/far") == {
        "db.host": "far.example.invalid",
        "db.port": "5432",
        "db.name": "orders",
        "db.user": "shop",
        "db.password": made["rds.Instance", "orders"]["password"],
    }


def test_a_replica_is_encrypted_as_its_source_is(desk):
    shop = Shop().add("rds", "orders", overrides={"storage_encrypted": True})
    shop.add("rds", "copy", replica_source="orders", defaults={"db_subnet_group_name": "private"})
    assert desk.resources(shop)["rds.Instance", "copy"]["storageEncrypted"] is True
    shop.listed("copy")["region"] = "eu-west-1"
    assert desk.codes(shop) == {"missing_field"}
    shop.listed("copy")["overrides"] = {"kms_key_id": "arn:aws:kms:eu-west-1:1:key/k"}
    assert desk.codes(shop) == set()


@pytest.mark.slow
def test_one_region_per_entry_reaches_all_its_parts_without_a_list_of_regions(desk):
    shop = every_kind()
    del shop["shop"]["supportedDeploymentRegions"]
    for entry in shop["store"]["externalResources"][0]["resources"]:
        entry["region"] = "ap-south-1"
    made = desk.resources(shop)
    assert {inputs["region"] for inputs in made.values() if "region" in inputs} == {"ap-south-1"}
    assert "us-east-1" not in json.dumps(list(made.values()))


def test_a_caches_old_argument_names(desk):
    delivery = {
        "destination": "logs",
        "destination_type": "cloudwatch-logs",
        "log_format": "json",
        "log_type": "slow-log",
    }
    zones = ["us-east-1a", "us-east-1b"]
    shop = Shop().add("elasticache", "plain", defaults={"availability_zones": zones})
    shop.add(
        "elasticache",
        "sharded",
        region="eu-west-1",
        defaults={"cluster_mode.num_node_groups": 3, "log_delivery_configuration": [delivery]},
        overrides={"number_cache_clusters": None, "replication_group_id": "Other"},
        parameter_group=parameters("shards", "redis6.x", **{"cluster-enabled": "yes"}),
    )
    made = desk.resources(shop)
    plain, sharded = (made["elasticache.ReplicationGroup", name] for name in ("plain", "sharded"))
    assert (plain["description"], plain["numCacheClusters"]) == ("sessions", 2)
    assert (plain["preferredCacheClusterAzs"], plain.get("authToken")) == (zones, None)
    assert (sharded["numNodeGroups"], sharded["replicationGroupId"]) == (3, "other")
    assert not {"clusterMode", "numCacheClusters"} & sharded.keys()
    assert sharded["logDeliveryConfigurations"][0]["logType"] == "slow-log"
    both = {"primaryEndpointAddress": "primary", "configurationEndpointAddress": "configuration"}
    for name, expected in {"plain": "primary", "sharded": "configuration"}.items():
        item = desk.items(shop)[f"elasticache/{name}"]
        cache = SimpleNamespace(output=both.get, input=both.get)
        assert item.outputs({item.spec.key: cache})["db.endpoint"] == expected


def rules_of(desk, **fields):
    made = desk.resources(Shop().add("s3", "files", **fields))
    rules = made.get(("s3.BucketLifecycleConfiguration", "files"), {}).get("rules", [])
    return {rule.pop("id"): rule for rule in rules}


def test_a_versioned_bucket_expires_old_versions_unless_a_rule_does(desk):
    assert rules_of(desk) == {
        "expire_noncurrent_versions": {
            "status": "Enabled",
            "filter": {"prefix": ""},
            "noncurrentVersionExpiration": {"noncurrentDays": 30},
            "expiration": {"expiredObjectDeleteMarker": True},
            "abortIncompleteMultipartUpload": {"daysAfterInitiation": 3},
        }
    }
    assert rules_of(desk, overrides={"versioning": False}) == {}
    other = {"id": "other", "enabled": True, "expiration": {"days": 1}}
    assert len(rules_of(desk, defaults={"lifecycle_rules": [other]})) == 2
    own = other | {"noncurrent_version_expiration": {"days": 5}}
    assert list(rules_of(desk, defaults={"lifecycle_rules": [own]})) == ["other"]


@pytest.mark.parametrize(("name", "days"), [("glacier", 1), ("onezone_ia", 30)])
def test_a_storage_class_moves_objects(desk, name, days):
    rule = rules_of(desk, storage_class=name)[f"{name.upper()}_storage_class"]
    assert rule["transitions"] == [{"days": days, "storageClass": name.upper()}]
    assert rule["noncurrentVersionTransitions"][0]["noncurrentDays"] == days


def test_a_lifecycle_rule_keeps_its_filter(desk):
    rule = {"enabled": False, "transition": {"date": "2030-01-02", "storage_class": "GLACIER"}}
    filters = {"one": {"tags": {"a": "b"}}, "both": {"tags": {"a": "b"}, "prefix": "p/"}}
    listed = [rule | {"id": name} | more for name, more in filters.items()]
    rules = rules_of(desk, defaults={"lifecycle_rules": listed})
    assert rules["one"]["filter"] == {"tag": {"key": "a", "value": "b"}}
    assert rules["both"]["filter"] == {"and": {"prefix": "p/", "tags": {"a": "b"}}}
    assert rules["one"]["status"] == "Disabled"
    assert rules["one"]["transitions"][0]["date"] == "2030-01-02T00:00:00Z"


@pytest.mark.slow
def test_a_bucket_has_one_notification_one_replication_and_nothing_inline(desk):
    shop = every_kind().add("s3", "shop-archive")
    second = {"rule_name": "second", "destination_bucket_identifier": "shop-archive"}
    shop.defaults("shop-images")["replication_configurations"].append(
        second | {"status": "disabled"}
    )
    made = desk.resources(shop)
    assert made["s3.Bucket", "shop-images"].keys() == {"bucket", "region", "tags"}
    assert made["s3.BucketLogging", "shop-images-logging"]["targetBucket"] == "shop-logs"
    [notification] = [inputs for key, inputs in made.items() if key[0] == "s3.BucketNotification"]
    assert [(queue["id"], queue["events"]) for queue in notification["queues"]] == [
        ("failed", ["s3:ObjectCreated:*"])
    ]
    assert notification["topics"][0]["topicArn"] == f"arn:aws:sns:us-east-1:{UID}:alerts"
    [replication] = [v for key, v in made.items() if key[0] == "s3.BucketReplicationConfig"]
    assert [rule["status"] for rule in replication["rules"]] == ["Enabled", "Disabled"]
    assert made["iam.Role", "shop-images_mirror"]["name"] == "mirror_iam_role"
    assert statements(made["iam.Policy", "shop-images_mirror"])[2]["Resource"] == [
        "arn:aws:s3:::shop-archive/*",
        "arn:aws:s3:::shop-mirror/*",
    ]


def test_managed_targets_are_waited_for_and_others_taken_as_they_are(desk):
    shop = every_kind()
    shop.listed("shop-logs")["sqs_identifier"] = "theirs"
    after = {
        (short_type(part.type), part.name): {key.name for key in part.after}
        for item in desk.items(shop).values()
        for part in item.spec.parts()
    }
    assert after["s3.BucketNotification", "shop-images"] == {"failed", "alerts"}
    own_user = {"work", "work-0", "work-1", "work-2"}
    assert after["sqs.Queue", "jobs"] == {"failed", "data-key", *own_user}
    assert after["s3.BucketNotification", "shop-logs"] == set()


def test_a_buckets_policy_is_in_its_region_and_its_user_gets_what_it_asks_for(desk):
    overrides = {"acl": "public-read", "allow_object_tagging": True}
    fields = {
        "overrides": overrides,
        "region": "eu-west-1",
        "bucket_policy": bucket_policy("files"),
    }
    made = desk.resources(Shop().add("s3", "files", **fields))
    assert made["s3.BucketPolicy", "files"]["region"] == "eu-west-1"
    assert {
        s["Sid"]: (s["Action"], s["Resource"]) for s in statements(made["iam.Policy", "files"])
    } == {
        "ListObjectsInBucket": (["s3:ListBucket", "s3:PutBucketCORS"], ["arn:aws:s3:::files"]),
        "AllObjectActions": (
            ["s3:*Object*", "s3:PutObjectAcl", "s3:*ObjectTagging"],
            ["arn:aws:s3:::files/*"],
        ),
    }


def test_fifo_names_reach_the_policy_the_url_and_the_dead_letter_queue(desk):
    shop = Shop()
    defaults = {"fifo_queue": True, "dl_queue": "dead", "sqs_policy": policy("sqs:SendMessage")}
    made = desk.apply(shop.add("sqs", "work", specs=[shop.group("queues", defaults, Q="jobs")]))
    queue = made["sqs.Queue", "jobs"]
    assert (queue["name"], statements(queue)[0]["Action"]) == ("jobs.fifo", "sqs:SendMessage")
    assert json.loads(queue["redrivePolicy"]) == {
        "deadLetterTargetArn": f"arn:aws:sqs:us-east-1:{UID}:dead.fifo",
        "maxReceiveCount": 10,
    }
    assert statements(made["iam.Policy", "work"])[0]["Resource"] == [
        f"arn:aws:sqs:*:{UID}:jobs.fifo"
    ]
    url = f"https://sqs.us-east-1.amazonaws.com/{UID}/jobs.fifo"
    assert desk.published(shop, "sqs/work")["Q"] == url


def test_each_queue_policy_may_decrypt_with_all_keys_in_order(desk):
    shop = Shop().add("kms", "zeta").add("kms", "alpha")
    keys = ("zeta", "arn:aws:kms:us-east-1:1:key/m", "alpha")
    specs = [
        shop.group("queues", {"kms_master_key_id": k}, **{f"Q{n}": f"q{n}"})
        for n, k in enumerate(keys)
    ]
    made = desk.resources(shop.add("sqs", "work", specs=specs))
    for number in range(3):
        assert statements(made["iam.Policy", f"work-{number}"])[2]["Resource"] == sorted(
            ["arn-of-alpha", "arn-of-zeta", keys[1]]
        )


def test_the_table_policy_uses_the_partition_and_covers_indexes(desk):
    shop = Shop(region="us-gov-west-1", partition="aws-us-gov")
    shop.add("dynamodb", "tables", specs=[shop.group("tables", TABLE, T="carts")])
    shop.add("aws-iam-service-account", "robot", policies=["ReadOnlyAccess"])
    made, arn = desk.resources(shop), f"arn:aws-us-gov:dynamodb:us-gov-west-1:{UID}:table/carts"
    assert statements(made["iam.Policy", "tables"])[0]["Resource"] == [arn, f"{arn}/index/*"]
    attachment = made["iam.UserPolicyAttachment", "robot-ReadOnlyAccess"]
    assert attachment["policyArn"] == "arn:aws-us-gov:iam::aws:policy/ReadOnlyAccess"


def test_a_public_repository(desk):
    made = desk.resources(Shop().add("ecr", "images", public=True))
    assert made["ecrpublic.Repository", "images"]["repositoryName"] == "images"
    assert ("ecr.Repository", "images") not in made


@pytest.mark.slow
def test_escapes_are_undone_and_variables_filled_in(desk):
    shop = every_kind()
    condition = {"StringEquals": {"$${aws:userid}": "$${aws:username}"}}
    shop.listed("deployer").update(assume_condition=condition, assume_action="TagSession")
    made = desk.resources(shop)
    [statement] = statements(made["iam.Policy", "robot"])
    assert statement["Resource"] == "arn:aws:s3:::shop-images/${aws:username}/*"
    [trust] = statements(made["iam.Role", "deployer"], "assumeRolePolicy")
    assert trust["Condition"] == {"StringEquals": {"${aws:userid}": "${aws:username}"}}
    assert trust["Action"] == "sts:TagSession"


def test_vault_values_stay_literal_and_secret(desk):
    data = {"db.host": " ${a} $${b}\n", "db.port": 5432}
    desk.vault["secrets/app"] = data
    source = {"path": "secrets/app", "field": "all"}
    shop = Shop().add("secrets-manager", "whole", secret=source)
    template = {"url": "${x}{{ db.host }}:{{ db.port }}\n"}
    made = desk.resources(
        shop.add("secrets-manager", "shaped", secret=source, secret_format=template)
    )
    whole, shaped = (made["secretsmanager.SecretVersion", name] for name in ("whole", "shaped"))
    assert (json.loads(whole["secretString"]), whole.secret) == (data, {"secretString"})
    assert json.loads(shaped["secretString"]) == {"url": "${x} ${a} $${b}\n:5432\n"}
    desk.vault["secrets/app"] = data | {"db": "also a value"}
    assert desk.codes(shop) == {"invalid_template"}


def test_a_key_that_starts_with_db_gets_its_dot(desk):
    variables = {"db_name": "a", "my_db_name": "b"}
    shop = Shop().add(
        "aws-iam-service-account", "robot", variables=variables, user_policy=policy("a:b")
    )
    outputs = desk.published(shop, "aws-iam-service-account/robot")
    assert outputs.keys() - USER == {"db.name", "my_db_name"}


def test_a_roles_lifecycle(desk):
    lifecycle = {"ignore_changes": ["inline_policy"], "create_before_destroy": True}
    shop = Shop().add("aws-iam-role", "deployer", assume_role={"AWS": ["1"]}, lifecycle=lifecycle)
    options = desk.resources(shop)["iam.Role", "deployer"].options
    assert (options.ignore_changes, options.delete_before_replace) == (["inlinePolicies"], False)


def test_a_granted_role_is_published_once_ocm_lists_it(desk, monkeypatch):
    access = {"cluster": ref(cluster_file("alder")), "access_level": "read-only"}
    shop = Shop().add("aws-iam-service-account", "robot", aws_infrastructure_access=access)
    assert desk.codes(shop) == {"invalid_value"}
    shop["alder"]["ocm"] = ref("/ocm.yml")
    shop.files["/ocm.yml"] = {
        "$schema": "/openshift/openshift-cluster-manager-1.yml",
        "name": "org",
        "url": "https://ocm.example.invalid",
        "accessTokenUrl": "https://ocm.example.invalid/token",
        "accessTokenClientId": "id",
        "accessTokenClientSecret": {"path": "secrets/ocm", "field": "secret"},
    }
    grant = {
        "user_arn": f"arn:aws:iam::{UID}:user/robot",
        "role": {"id": "read-only"},
        "console_url": "https://signin.example.invalid/?account=222222222222&roleName=reader",
    }
    monkeypatch.setattr(
        "moorings.clients.ocm.Ocm._list",
        lambda _, organization, path, **query: [{"name": "alder", "id": "1"} if query else grant],
    )
    for state, expected in {
        "failed": None,
        "pending": "arn:aws:iam::222222222222:role/reader",
    }.items():
        grant["state"] = state
        assert desk.published(shop, "aws-iam-service-account/robot").get("role_arn") == expected
