"""Domains, streams and the feeds between them, without an engine or a cloud."""

import json

import pytest

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.kinds.elasticsearch_logs import DomainLogPolicySpec
from moorings.integrations.aws_resources.kinds.kinesis import STREAM, STREAM_POLICY
from moorings.integrations.aws_resources.spec import Home
from moorings.operations.access.needs import needs_of
from moorings.problems import errors_in
from tests.support.archives import listed
from tests.support.feeds import ARCHIVES, LOGIN, LOGIN_PATH, SHARING, domain, with_feeds
from tests.support.namespaces import UID, Shop, policy, statements

NODES = domain()["cluster_config"]
ADMIN = f"arn:aws:iam::{UID}:role/admin"
DOMAIN, POLICY = ("elasticsearch.Domain", "search"), "es-log-publishing-permissions"
LIVE = {
    "ARN": "arn-of-search",
    "ElasticsearchVersion": "7.10",
    "Endpoints": {"vpc": "vpc-search.example.invalid"},
    "VPCOptions": {"SubnetIds": ["subnet-2", "subnet-1"], "SecurityGroupIds": ["sg-1"]},
}


@pytest.fixture
def desk(desk, tmp_path_factory, monkeypatch):
    archives = listed(tmp_path_factory.mktemp("archives"), *ARCHIVES)
    monkeypatch.setenv("MOORINGS_LAMBDA_ARCHIVES", json.dumps(archives))
    desk.vault[LOGIN_PATH] = dict(LOGIN)
    desk.aws.answers["list_roles"] = {"Roles": [{"RoleName": "linked"}]}
    return desk


def exists(desk, **changes):
    desk.aws.answers["describe_elasticsearch_domain"] = {"DomainStatus": LIVE | changes}


def searching(**changes):
    return Shop().add("elasticsearch", "search", defaults=domain(**changes))


def faults(desk, shop, **settings):
    """The code of each error, by the item that it holds back."""
    problems = errors_in(desk.desire(shop, **settings).problems)
    return {name: problem.code for problem in problems for name in problem.items}


def line_of(problem, folder):
    return (folder / problem.origin.file).read_text().splitlines()[problem.origin.line - 1].strip()


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"cluster_config": NODES | {"instance_count": 0}}, "instance_count: 0"),
        ({"cluster_config": NODES | {"warm_enabled": True}}, "warm_enabled: true"),
        ({"cluster_config": NODES | {"instance_typ": "a"}}, "instance_typ: a"),
        ({"cluster_config": NODES | {"zone_awareness_enabled": True}}, "subnet_ids:"),
        (
            {"cluster_config": NODES | {"cold_storage_options": {"enabled": True}}},
            "cold_storage_options:",
        ),
        ({"ebs_options": {"ebs_enabled": True}}, "ebs_enabled: true"),
        ({"auth": {"admin_user_arn": "admin"}}, "auth:"),
        ({"auth": {"admin_user_arn": ADMIN, "admin_user_credentials": {"path": "a/b"}}}, "auth:"),
        (
            {"auth": {"admin_user_arn": ADMIN}, "encrypt_at_rest": {"enabled": False}},
            "encrypt_at_rest:",
        ),
        ({"advanced_security_options": {"enabled": True}}, "advanced_security_options:"),
    ],
)
def test_a_faulty_domain_is_named_with_its_line(check, tmp_path, changes, line):
    [problem] = check(searching(**changes))
    assert problem.is_error
    assert line_of(problem, tmp_path) == line


@pytest.mark.parametrize(
    ("defaults", "fields", "line"),
    [
        ({"retention_period": 12}, {}, "retention_period: 12"),
        ({"encryption_type": "KMS"}, {}, "encryption_type: KMS"),
        ({"encryption_type": "KMS", "kms_key_id": "data"}, {}, "kms_key_id: data"),
        ({"starting_position_timestamp": "noon"}, {}, "starting_position_timestamp: noon"),
        ({}, {"policy": policy("kinesis:GetRecords")}, "policy:"),
        ({}, {"es_identifier": "other"}, "es_identifier: other"),
        ({}, {"es_identifier": "search", "region": "eu-west-1"}, "es_identifier: search"),
        ({"timeout": 901}, {"es_identifier": "search"}, "timeout: 901"),
        (
            {"starting_position": "AT_TIMESTAMP"},
            {"es_identifier": "search"},
            "starting_position: AT_TIMESTAMP",
        ),
    ],
)
def test_a_faulty_stream_is_named_with_its_line(check, tmp_path, defaults, fields, line):
    shop = searching().add("kinesis", "clicks", defaults={"shard_count": 1, **defaults}, **fields)
    [problem] = errors_in(check(shop))
    assert (line_of(problem, tmp_path), problem.items) == (line, ("clicks-kinesis",))


def test_defaults_that_aws_no_longer_offers_get_a_warning(check):
    shop = searching(cluster_config={"zone_awareness_enabled": False})
    problems = check(shop.add("cloudwatch", "audit", es_identifier="search"))
    assert {(p.code, p.is_error) for p in problems} == {
        ("likely_refused", False),
        ("deprecated_runtime", False),
    }


def test_an_iam_master_user_reaches_the_domain_and_needs_no_secret(desk):
    made = desk.resources(searching(auth={"admin_user_arn": ADMIN}))
    assert made.keys() == {DOMAIN}
    assert made[DOMAIN]["advancedSecurityOptions"] == {
        "enabled": True,
        "internalUserDatabaseEnabled": False,
        "masterUserOptions": {"masterUserArn": ADMIN},
    }


@pytest.mark.parametrize(
    "secret", [{"master_user_password": "weakpassword"}, {"master_user_name": 1}]
)
def test_a_faulty_login_holds_its_domain_and_is_not_shown(desk, secret):
    desk.vault[LOGIN_PATH] |= secret
    [problem] = errors_in(desk.desire(with_feeds()).problems)
    assert (problem.code, problem.items) == ("invalid_secret", ("search-elasticsearch",))
    assert "weakpassword" not in problem.message + problem.remedy


def test_a_record_holds_no_login_and_no_place_of_an_archive(desk):
    records = "".join(item.model_dump_json() for item in desk.items(with_feeds()).values())
    assert not [word for word in (*LOGIN.values(), "one.zip") if f'{word}"' in records]


def test_a_login_that_a_failed_update_may_have_lost_is_sent_again(desk):
    shop = searching(auth={"admin_user_credentials": {"path": LOGIN_PATH}})
    desk.apply(shop)
    exists(desk)
    desk.vault[LOGIN_PATH]["master_user_password"] = "Second-pass-2"
    assert len(desk.desire(shop).rotations) == 1
    desk.apply(shop)
    assert desk.desire(shop).groundwork == []

    desk.state = desk.state.edited(
        [
            raw | {"initErrors": ["refused"]} if raw["type"].endswith(":Domain") else raw
            for raw in desk.state.raw_resources
        ]
    )
    desk.aws.answers["update_elasticsearch_domain_config"] = {}
    [work] = desk.desire(shop).groundwork
    work.do()
    sent = desk.aws.calls[-1][2]["AdvancedSecurityOptions"]["MasterUserOptions"]
    assert sent == {"MasterUserName": "the-admin", "MasterUserPassword": "Second-pass-2"}


def test_adoption_records_the_login_that_the_old_tool_applied(desk):
    spec = desk.items(with_feeds())["elasticsearch/search"].spec
    old = {"master_user_name": "the-admin", "master_user_password": "Older-pass-0"}
    assert spec.as_adopted(desk.state, old.get).master_user.password == "Older-pass-0"


def test_the_linked_role_is_made_only_if_the_account_lacks_it(desk):
    assert desk.desire(searching()).groundwork == []
    desk.aws.answers["list_roles"] = {"Roles": []}
    assert len(desk.desire(searching()).groundwork) == 1


def test_only_a_new_domain_needs_a_version_and_none_is_replaced_for_one(desk):
    unversioned = searching(elasticsearch_version=None)
    assert desk.codes(unversioned) == {"invalid_value"}
    desk.apply(searching())
    exists(desk)
    assert "elasticsearchVersion" in desk.resources(unversioned)[DOMAIN].options.ignore_changes
    desk.aws.answers["get_compatible_elasticsearch_versions"] = {
        "CompatibleElasticsearchVersions": [{"TargetVersions": ["OpenSearch_1.3"]}]
    }
    assert desk.codes(searching(elasticsearch_version="OpenSearch_1.3")) == set()
    [problem] = errors_in(desk.desire(searching(elasticsearch_version="7.1")).problems)
    assert (problem.code, "OpenSearch_1.3" in problem.remedy) == ("invalid_upgrade", True)


def test_what_no_file_declares_stays_on_a_domain(desk):
    desk.apply(searching())
    audit = {"Enabled": True, "CloudWatchLogsLogGroupArn": "arn-of-audit"}
    exists(
        desk,
        DomainEndpointOptions={"TLSSecurityPolicy": "Policy-Min-TLS-1-2-2019-07"},
        LogPublishingOptions={"AUDIT_LOGS": audit, "INDEX_SLOW_LOGS": audit},
    )
    inputs = desk.resources(searching())[DOMAIN]
    assert inputs["domainEndpointOptions"]["tlsSecurityPolicy"] == "Policy-Min-TLS-1-2-2019-07"
    assert inputs["vpcOptions"]["securityGroupIds"] == ["sg-1"]
    assert {one["logType"] for one in inputs["logPublishingOptions"] if one["enabled"]} == {
        "AUDIT_LOGS"
    }


def test_removed_settings_of_a_domain_are_reset_or_said_to_stay_even_after_a_failure(desk):
    option = "indices.query.bool.max_clause_count"
    cold = {"warm_enabled": True, "dedicated_master_enabled": True}
    cold |= {"dedicated_master_type": "m5.large.elasticsearch"}
    before = searching(
        advanced_options={option: "4000"},
        auth={"admin_user_arn": ADMIN},
        cluster_config=NODES | cold | {"cold_storage_options": {"enabled": True}},
    )
    desk.apply(before)
    exists(desk, AdvancedOptions={option: "4000"})
    after = searching(cluster_config=NODES | cold)
    [warning] = desk.desire(after).problems
    assert (warning.code, "access control" in warning.message) == ("setting_stays", True)
    desk.apply(after, records_only=True)
    inputs = desk.resources(after)[DOMAIN]
    assert inputs["advancedOptions"] == {option: "1024"}
    assert inputs["clusterConfig"]["coldStorageOptions"] == {"enabled": False}


def test_each_region_has_a_log_policy_in_which_a_faulty_domain_keeps_its_place(desk):
    shop = Shop()
    for name, region in (("two", "us-east-1"), ("one", "us-east-1"), ("far", "eu-west-1")):
        logs = ["INDEX_SLOW_LOGS"]
        shop.add("elasticsearch", name, defaults=domain(), region=region, publish_log_types=logs)
    made = desk.apply(shop)
    for region, names in (("us-east-1", ("one", "two")), ("eu-west-1", ("far",))):
        inputs = made["cloudwatch.LogResourcePolicy", f"{POLICY}@{region}"]
        start = f"arn:aws:logs:{region}:{UID}:log-group:OpenSearchService"
        assert statements(inputs, "policyDocument")[0]["Resource"] == [
            f"{start}/{name}/index_slow_logs:*" for name in names
        ]

    def listed_domains():
        items = {item.key: item for item in desk.desire(shop).items}
        return [*items["elasticsearch-logs/us-east-1"].spec.log_types]

    shop.defaults("two")["ebs_options"] = "large"
    assert (faults(desk, shop).keys(), listed_domains()) == ({"two-elasticsearch"}, ["one", "two"])
    shop.drop("two")
    assert listed_domains() == ["one"]


def test_a_log_policy_stays_within_its_limit():
    many = {f"domain-{number}": ("INDEX_SLOW_LOGS",) for number in range(60)}
    home = Home(account_id=UID, region="us-east-1")
    text = DomainLogPolicySpec(identifier=POLICY, home=home, log_types=many).policy
    [arn] = json.loads(text)["Statement"][0]["Resource"]
    assert arn.endswith(":log-group:OpenSearchService/*/*:*")


def test_a_log_group_may_feed_a_domain_that_is_no_entry(desk):
    shop = Shop().add("cloudwatch", "audit", es_identifier="search").add("ecr", "images")
    assert faults(desk, shop) == {"audit-cloudwatch": "broken_ref"}
    exists(desk)
    function = desk.resources(shop)["lambda.Function", "audit-lambda"]
    assert function["environment"] == {"variables": {"es_endpoint": LIVE["Endpoints"]["vpc"]}}
    assert function["vpcConfig"]["subnetIds"] == ["subnet-1", "subnet-2"]
    exists(desk, VPCOptions=None)
    assert faults(desk, shop) == {"audit-cloudwatch": "broken_ref"}


def test_a_domain_is_not_deleted_under_its_feed(desk):
    shop = with_feeds().drop("clicks")
    desk.apply(shop)
    exists(desk)
    assert faults(desk, shop.drop("search")) == {"audit-cloudwatch": "broken_ref"}


def test_a_stream_logs_in_to_a_domain_that_another_system_has(desk):
    shop = with_feeds().drop("audit")
    shop.listed("search")["managed_by_erv2"] = True
    exists(desk)
    desk.aws.answers["get_policy"] = lambda PolicyArn: (
        {"Policy": {}} if "search" in PolicyArn else None
    )
    made = desk.resources(shop)
    assert ("iam.RolePolicyAttachment", "clicks-lambda-secretsmanager-policy") in made
    variables = made["lambda.Function", "clicks-lambda"]["environment"]["variables"]
    assert variables["secret_name"] == "qrtf/es/search"


def test_a_release_url_only_names_an_archive_and_a_missing_one_holds_one_entry(desk):
    shop = with_feeds()
    shop.defaults("clicks")["release_url"] = "https://example.invalid/releases/latest"
    assert faults(desk, shop) == {"clicks-kinesis": "archive_missing"}


def test_a_light_run_needs_the_archive_of_the_last_apply(desk, tmp_path_factory):
    shop = with_feeds()
    desk.apply(shop)
    assert desk.items(shop, light=True)["kinesis/clicks"].files()
    newer = listed(tmp_path_factory.mktemp("newer"), *ARCHIVES, text="two")
    found = faults(desk, shop, light=True, lambda_archives=newer)
    assert found == dict.fromkeys(("audit-cloudwatch", "clicks-kinesis"), "archive_missing")


def test_shards_change_in_steps_that_aws_takes(desk):
    shop = Shop().add("kinesis", "clicks", defaults={"shard_count": 4})
    desk.apply(shop)
    summary = {"OpenShardCount": 4, "StreamStatus": "ACTIVE"}
    desk.aws.answers["describe_stream_summary"] = {"StreamDescriptionSummary": summary}
    for count, codes in ((2, set()), (8, set()), (1, {"invalid_value"}), (9, {"invalid_value"})):
        shop.defaults("clicks")["shard_count"] = count
        assert desk.codes(shop) == codes


def test_a_shorter_retention_and_an_overwritten_policy_need_consent(desk):
    stream = {"shard_count": 1, "retention_period": 48}
    shop = Shop().add("kinesis", "clicks", defaults=stream, policy=SHARING)
    desk.apply(shop)
    del shop.defaults("clicks")["retention_period"]
    key, live = ResourceKey(STREAM, "clicks"), {"retentionPeriod": 48}
    loss = desk.desire(shop).loss_of(Proposal("update", key, (), live, {}, None))
    assert loss.addresses[0] == ("aws_kinesis_stream", "clicks/retention_period")

    creating = Proposal("create", ResourceKey(STREAM_POLICY, "clicks-policy"), (), {}, {}, None)
    for theirs, is_loss in (({}, False), (SHARING, False), (policy("kinesis:*"), True)):
        desk.aws.answers["get_resource_policy"] = {"Policy": json.dumps(theirs)}
        assert bool(desk.desire(shop).loss_of(creating)) == is_loss


def test_a_stream_waits_for_the_alias_of_its_key(desk):
    encrypted = {"shard_count": 1, "encryption_type": "KMS", "kms_key_id": "alias/data"}
    items = desk.items(Shop().add("kms", "data").add("kinesis", "clicks", defaults=encrypted))
    assert items["kinesis/clicks"].depends_on(items["kms/data"])


def test_the_jobs_may_read_the_master_user_and_look_the_domain_up(desk):
    context = desk.context(with_feeds())
    needs = needs_of(context.inventory, context.settings)
    assert LOGIN_PATH in {secret.path for secret in needs.secrets if secret.is_read_by_previews}
    context = desk.context(Shop().add("cloudwatch", "audit", es_identifier="search"))
    [use] = needs_of(context.inventory, context.settings).uses.values()
    assert use.services == {"es", "iam", "lambda", "logs"}


@pytest.mark.parametrize(
    "left", [{}, {"WarmCount": 4, "WarmType": "ultrawarm1.large.elasticsearch"}]
)
def test_warm_nodes_that_are_off_keep_what_aws_still_tells_of_them(desk, left):
    desk.apply(searching())
    exists(desk, ElasticsearchClusterConfig={"WarmEnabled": False, **left})
    nodes = desk.resources(searching())[DOMAIN]["clusterConfig"]
    warm = {f"W{name[1:]}": value for name, value in nodes.items() if name.startswith("warm")}
    assert warm == left
    on = NODES | {"dedicated_master_enabled": True, "warm_enabled": True, "warm_count": 3}
    assert desk.resources(searching(cluster_config=on))[DOMAIN]["clusterConfig"]["warmCount"] == 3


def test_a_stream_may_have_any_name_that_its_user_can_and_an_empty_index_prefix(desk):
    shop = with_feeds()
    shop.defaults("clicks")["index_prefix"] = ""
    shop.listed("clicks").update(identifier="Click_stream", output_resource_name="clicks")
    made = desk.resources(shop)
    assert made["kinesis.Stream", "Click_stream"]["name"] == "Click_stream"
    variables = made["lambda.Function", "Click_stream-lambda"]["environment"]["variables"]
    assert variables["index_prefix"] == ""
