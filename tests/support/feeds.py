"""An inventory with a domain and both its feeds, and the same in qontract-reconcile's Terraform."""

import json

from tests.support.archives import listed
from tests.support.namespaces import UID, Desk, Shop, policy
from tests.support.old_fleet import _DEFAULT_TAGS, _OWN_TAGS, _Config, _document

ARCHIVES = ("logs-to-elasticsearch", "kinesis-to-opensearch")
LOGIN = {"master_user_name": "the-admin", "master_user_password": "First-pass-1", "team": "sre"}
LOGIN_PATH = "secrets/shop/search"
SHARING = policy(
    "kinesis:GetRecords",
    f"arn:aws:kinesis:us-east-1:{UID}:stream/clicks",
    Principal={"AWS": "arn:aws:iam::999988887777:root"},
)
OPTIONS = {
    "indices.query.bool.max_clause_count": "4000",
    "rest.action.multi.allow_explicit_index": "true",
}


def domain(subnet="subnet-1", **changes):
    """The defaults of a small domain."""
    nodes = {
        "instance_type": "t3.small.elasticsearch",
        "instance_count": 1,
        "dedicated_master_enabled": False,
        "zone_awareness_enabled": False,
    }
    return {
        "elasticsearch_version": "7.10",
        "cluster_config": nodes,
        "ebs_options": {"ebs_enabled": True, "volume_size": 10},
        "vpc_options": {"subnet_ids": [subnet]},
        **changes,
    }


def with_feeds(subnet="subnet-1", shop=None):
    shop = shop or Shop()
    subnets = {"search": {"cidr": "10.0.0.0/24", "az": "us-east-1a"}}
    shop.network("search", "shop", "10.0.0.0/16", subnets=subnets)
    auth = {"admin_user_credentials": {"path": LOGIN_PATH}}
    options = dict(OPTIONS)
    defaults = domain(subnet, auth=auth, advanced_options=options)
    shop.add("elasticsearch", "search", defaults=defaults, publish_log_types=["INDEX_SLOW_LOGS"])
    logs = {"runtime": "nodejs22.x"}
    shop.add("cloudwatch", "audit", defaults=logs, es_identifier="search", filter_pattern="ERROR")
    stream = {
        "name": "unused",
        "shard_count": 1,
        "runtime": "python3.13",
        "starting_position": "AT_TIMESTAMP",
        "starting_position_timestamp": "2026-01-31T09:00:00+01:00",
    }
    return shop.add("kinesis", "clicks", defaults=stream, es_identifier="search", policy=SHARING)


def resources(folder):
    """The inputs of all that `with_feeds` declares."""
    folder.mkdir()
    desk = Desk(folder / "inventory")
    desk.vault[LOGIN_PATH] = LOGIN
    return desk.resources(with_feeds(), lambda_archives=listed(folder, *ARCHIVES))


def in_terraform(subnet, archive):
    config = _Config()
    found, reading = _domain(config, subnet)
    function = {
        "filename": archive,
        "source_code_hash": f'${{filebase64sha256("{archive}")}}',
        "timeout": 30,
        "memory_size": 128,
        "vpc_config": {
            name: f"${{data.aws_elasticsearch_domain.search.vpc_options.0.{name}}}"
            for name in ("subnet_ids", "security_group_ids")
        },
    }
    _log_group(config, function, found("endpoint"))
    _stream(config, function, found("endpoint"), reading)
    lookup = {"domain_name": "search", "depends_on": ["aws_elasticsearch_domain.search"]}
    provider = {"aws": {"region": "us-east-1", **_DEFAULT_TAGS}}
    return {
        "provider": provider,
        "resource": config.resources,
        "output": config.outputs,
        "data": {"aws_elasticsearch_domain": {"search": lookup}},
    }


def _allow(actions, resource):
    return {"Effect": "Allow", "Action": actions.split(), "Resource": resource}


_BASIC = (
    "logs:CreateLogGroup logs:CreateLogStream logs:PutLogEvents "
    "ec2:CreateNetworkInterface ec2:DescribeNetworkInterfaces ec2:DeleteNetworkInterface"
)


def _domain(config, subnet):
    name = "OpenSearchService/search/index_slow_logs"
    group = config.add(
        "cloudwatch_log_group",
        name.replace("/", "-"),
        name=name,
        retention_in_days=90,
        tags=_OWN_TAGS,
    )
    writing = _allow("logs:PutLogEvents logs:CreateLogStream", [f"{group('arn')}:*"])
    config.add(
        "cloudwatch_log_resource_policy",
        "es_log_publishing_resource_policy",
        policy_name="es-log-publishing-permissions",
        policy_document=_document(writing | {"Principal": {"Service": "es.amazonaws.com"}}),
    )
    logs = [{"log_type": "INDEX_SLOW_LOGS", "cloudwatch_log_group_arn": group("arn")}] + [
        {"log_type": log_type, "enabled": False, "cloudwatch_log_group_arn": ""}
        for log_type in ("SEARCH_SLOW_LOGS", "ES_APPLICATION_LOGS")
    ]
    config.add("iam_service_linked_role", "elasticsearch", aws_service_name="es.amazonaws.com")
    login = {key: value for key, value in LOGIN.items() if key != "team"}
    found = config.add(
        "elasticsearch_domain",
        "search",
        domain_name="search",
        **domain(subnet)
        | {
            "ebs_options": {"ebs_enabled": True, "volume_size": 10, "volume_type": "gp2", "iops": 0}
        },
        advanced_options=dict(OPTIONS),
        encrypt_at_rest={"enabled": True},
        node_to_node_encryption={"enabled": True},
        domain_endpoint_options={"tls_security_policy": "Policy-Min-TLS-1-0-2019-07"},
        snapshot_options={"automated_snapshot_start_hour": 23},
        access_policies=_document(_allow("es:*", "*") | {"Principal": {"AWS": "*"}}),
        log_publishing_options=logs,
        advanced_security_options={
            "enabled": True,
            "internal_user_database_enabled": True,
            "master_user_options": login,
        },
        tags=_OWN_TAGS,
        depends_on=[
            "aws_cloudwatch_log_resource_policy.es_log_publishing_resource_policy",
            "aws_iam_service_linked_role.elasticsearch",
        ],
    )
    own = "qrtf-es-search"
    secret = config.add("secretsmanager_secret", own, name="qrtf/es/search", tags=_OWN_TAGS)
    config.add(
        "secretsmanager_secret_version",
        own,
        secret_id=secret("id"),
        secret_string=json.dumps(LOGIN),
    )
    verbs = ("GetResourcePolicy", "GetSecretValue", "DescribeSecret", "ListSecretVersionIds")
    rights = _document(_allow(" ".join(f"secretsmanager:{verb}" for verb in verbs), secret("id")))
    reading = config.add(
        "iam_policy", own, name="search-secretsmanager-policy", policy=rights, tags=_OWN_TAGS
    )
    config.output(
        "search-elasticsearch",
        **{key: found(key) for key in ("arn", "domain_id", "domain_name")},
        **{key: f"https://{found(key)}" for key in ("endpoint", "kibana_endpoint")},
        vpc_id=found("vpc_options.0.vpc_id"),
        cloudwatch_log_group_index_slow_logs_arn=group("arn"),
        cloudwatch_log_group_index_slow_logs_name=name,
        secret_name="qrtf/es/search",
        secret_policy_arn=reading("arn"),
        **login,
    )
    return found, reading("arn")


def _log_group(config, shared, endpoint):
    group = config.add(
        "cloudwatch_log_group", "audit", name="audit", retention_in_days=14, tags=_OWN_TAGS
    )
    own = "logs:CreateLogGroup logs:DescribeLogStreams logs:CreateLogStream logs:PutLogEvents"
    rights = [_allow(own, f"{group('arn')}:*"), _allow("logs:DescribeLogGroups", "*")]
    config.user("audit", "cloudwatch", rights)
    config.output("audit-cloudwatch", log_group_name="audit", aws_region="us-east-1")
    role = config.role(*["audit-lambda-execution-role"] * 2, "lambda.amazonaws.com")
    rights = _document(_allow(_BASIC, "*"), _allow("es:*", "arn:aws:es:*"))
    config.add("iam_role_policy", "audit-lambda-execution-policy", role=role("id"), policy=rights)
    function = config.add(
        "lambda_function",
        "audit-lambda",
        function_name="audit-lambda",
        role=role("arn"),
        runtime="nodejs22.x",
        handler="index.handler",
        environment={"variables": {"es_endpoint": endpoint}},
        **shared,
    )
    config.add(
        "lambda_permission",
        "audit-lambda",
        statement_id="cloudwatch_allow",
        action="lambda:InvokeFunction",
        function_name=function("arn"),
        principal="logs.amazonaws.com",
        source_arn=f"{group('arn')}:*",
    )
    config.add(
        "cloudwatch_log_subscription_filter",
        "audit-lambda",
        name="audit-lambda",
        log_group_name=group("name"),
        destination_arn=function("arn"),
        filter_pattern="ERROR",
    )


def _stream(config, shared, endpoint, reading):
    stream = config.add(
        "kinesis_stream",
        "clicks",
        name="clicks",
        shard_count=1,
        retention_period=24,
        tags=_OWN_TAGS,
    )
    config.add(
        "kinesis_resource_policy",
        "clicks-policy",
        resource_arn=stream("arn"),
        policy=json.dumps(SHARING),
    )
    own = _allow("kinesis:Get* kinesis:Describe* kinesis:PutRecord", [stream("arn")])
    config.user("clicks", "kinesis", [own, _allow("kinesis:ListStreams", ["*"])])
    config.output("clicks-kinesis", stream_name="clicks", aws_region="us-east-1")
    role = config.role(
        *["clicks-lambda-execution-role"] * 2, "lambda.amazonaws.com", tags=_OWN_TAGS
    )
    more = (
        "ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses kinesis:GetShardIterator "
        "kinesis:GetRecords kinesis:DescribeStream kinesis:ListStreams es:ESHttpPost es:ESHttpPut"
    )
    name, rights = "clicks-lambda-execution-policy", _document(_allow(f"{_BASIC} {more}", "*"))
    made = config.add("iam_policy", name, name=name, policy=rights, tags=_OWN_TAGS)
    config.attach(name, role, made("arn"))
    config.attach("clicks-lambda-secretsmanager-policy", role, reading)
    variables = {"index_prefix": "clicks-", "secret_name": "qrtf/es/search"}
    function = config.add(
        "lambda_function",
        "clicks-lambda",
        function_name="clicks-lambda",
        role=role("arn"),
        runtime="python3.13",
        handler="lambda_function.handler",
        environment={"variables": {"es_endpoint": endpoint, **variables}},
        tags=_OWN_TAGS,
        **shared,
    )
    config.add(
        "lambda_event_source_mapping",
        "clicks-lambda",
        event_source_arn=stream("arn"),
        function_name=function("arn"),
        starting_position="LATEST",
        batch_size=100,
        parallelization_factor=1,
    )
