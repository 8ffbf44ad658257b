"""The entries of `servers_in_a_vpc` under qontract-reconcile's addresses, for OpenTofu."""

import base64
import gzip
import json
from collections import defaultdict

from tests.support.old_fleet import _DEFAULT_TAGS, _OWN_TAGS
from tests.support.servers_in_a_vpc import LOGIN, PROPERTIES, RENDERED

BUNDLE = {"ca_certificates_bundle_s3_bucket": "shop-trust", "ca_certificates_bundle_s3_key": "ca"}
# As Terraform's cloudinit provider lays it out. qontract-reconcile's Jinja drops the last line end.
_MIME = (
    'Content-Type: multipart/mixed; boundary="MIMEBOUNDARY"\nMIME-Version: 1.0\r\n\r\n'
    '--MIMEBOUNDARY\r\nContent-Disposition: attachment; filename="start"\r\n'
    "Content-Transfer-Encoding: 7bit\r\nContent-Type: text/x-shellscript\r\n"
    f"Mime-Version: 1.0\r\n\r\n{RENDERED[:-1]}\r\n--MIMEBOUNDARY--\r\n"
)
USER_DATA = base64.b64encode(gzip.compress(_MIME.encode(), 6, mtime=1)).decode()


class _Config:
    def __init__(self):
        self.resources, self.outputs = defaultdict(dict), {}

    def add(self, of, name, /, **arguments):
        """Returns a function that gives a reference to one of its attributes."""
        self.resources[f"aws_{of}"][name] = arguments
        return lambda attribute: f"${{aws_{of}.{name}.{attribute}}}"

    def publish(self, item, **values):
        self.outputs |= {f"{item}__{key}": {"value": value} for key, value in values.items()}


def in_terraform(yard, vpc_id, image_id):
    config = _Config()
    _kafka(config, yard, "old-events")
    _balancer(config, yard, "old-front", vpc_id)
    _group(config, yard, "old-workers", image_id)
    provider = {"region": "us-east-1", **_DEFAULT_TAGS}
    return {"provider": {"aws": provider}, "resource": config.resources, "output": config.outputs}


def _policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def _kafka(config, yard, name):
    add, user = config.add, f"AmazonMSK_{name}-orders"
    settings = add(
        "msk_configuration",
        f"{name}-3-6-0",
        name=f"{name}-3-6-0",
        kafka_versions=["3.6.0"],
        server_properties=PROPERTIES,
    )
    logs = add(
        "cloudwatch_log_group",
        name,
        name=f"{name}-msk-broker-logs",
        retention_in_days=30,
        tags=_OWN_TAGS,
    )
    cluster = add(
        "msk_cluster",
        name,
        cluster_name=name,
        kafka_version="3.6.0",
        number_of_broker_nodes=3,
        broker_node_group_info={
            "client_subnets": yard.subnets,
            "instance_type": "kafka.m5.large",
            "security_groups": [yard.security_group],
            "storage_info": {"ebs_storage_info": {"volume_size": 100}},
        },
        client_authentication={"sasl": {"scram": True}},
        configuration_info={"arn": settings("arn"), "revision": settings("latest_revision")},
        logging_info={
            "broker_logs": {"cloudwatch_logs": {"enabled": True, "log_group": logs("name")}}
        },
        open_monitoring={"prometheus": {"jmx_exporter": {"enabled_in_broker": True}}},
        tags=_OWN_TAGS,
    )
    key = add("kms_key", name, description="KMS key for MSK SCRAM credentials", tags=_OWN_TAGS)
    add("kms_alias", name, name=f"alias/{name}-msk-scram", target_key_id=key("arn"))
    arn = add("secretsmanager_secret", user, name=user, kms_key_id=key("arn"), tags=_OWN_TAGS)(
        "arn"
    )
    text = json.dumps(LOGIN, separators=(",", ":"))
    add("secretsmanager_secret_version", user, secret_id=arn, secret_string=text)
    policy = _policy(
        Sid="AWSKafkaResourcePolicy",
        Principal={"Service": "kafka.amazonaws.com"},
        Action="secretsmanager:getSecretValue",
        Resource=arn,
    )
    add("secretsmanager_secret_policy", user, secret_arn=arn, policy=policy)
    add(
        "msk_scram_secret_association",
        name,
        cluster_arn=cluster("arn"),
        secret_arn_list=[arn],
        depends_on=[f"aws_secretsmanager_secret_version.{user}"],
    )
    keys = (
        *("zookeeper_connect_string", "zookeeper_connect_string_tls", "bootstrap_brokers"),
        *("bootstrap_brokers_tls", "bootstrap_brokers_sasl_iam", "bootstrap_brokers_sasl_scram"),
    )
    config.publish(f"{name}-msk", **{key: cluster(key) for key in keys})


def _open_to(cidr):
    unused = dict.fromkeys(("prefix_list_ids", "security_groups", "self"))
    return [
        {"description": f"allow {scheme}", "from_port": port, "to_port": port, "protocol": "tcp"}
        | {"cidr_blocks": [cidr], "ipv6_cidr_blocks": ["::/0"], **unused}
        for scheme, port in (("http", 80), ("https", 443))
    ]


def _balancer(config, yard, name, vpc_id):
    add, logs = config.add, f"{name}-lb-access-logs"
    rules = {"ingress": _open_to("198.51.100.0/24"), "egress": _open_to("0.0.0.0/0")}
    guard = add("security_group", name, vpc_id=vpc_id, tags=_OWN_TAGS, **rules)
    bucket = add("s3_bucket", logs, bucket=logs, force_destroy=True)
    writer = {"AWS": "arn:aws:iam::127311923021:root"}
    policy = _policy(Principal=writer, Action="s3:PutObject", Resource=f"{bucket('arn')}/*")
    add("s3_bucket_policy", f"{name}-s3-bucket-policy", bucket=bucket("id"), policy=policy)
    balancer = add(
        "lb",
        name,
        name=name,
        internal=False,
        load_balancer_type="application",
        security_groups=[guard("id")],
        subnets=yard.subnets,
        access_logs={"enabled": True, "bucket": bucket("id")},
        tags=_OWN_TAGS,
    )
    check = {"interval": 10, "timeout": 5, "unhealthy_threshold": 3, "healthy_threshold": 3}
    arns = {}
    for target, address, zone in (("blue", "10.9.0.10", None), ("green", "10.20.0.10", "all")):
        arns[target] = add(
            "lb_target_group",
            f"{name}-{target}",
            name=f"{target}-0123abcd",
            port=443,
            protocol="HTTPS",
            protocol_version="HTTP1",
            target_type="ip",
            vpc_id=vpc_id,
            health_check=check | {"path": "/", "protocol": "HTTPS", "port": 443},
        )("arn")
        add(
            "lb_target_group_attachment",
            f"{name}-{target}-{address.replace('.', '_')}",
            target_group_arn=arns[target],
            target_id=address,
            port=443,
            availability_zone=zone,
        )
    to_https = {"port": 443, "protocol": "HTTPS", "status_code": "HTTP_301"}
    add(
        "lb_listener",
        f"{name}-redirect",
        load_balancer_arn=balancer("arn"),
        port=80,
        protocol="HTTP",
        default_action={"type": "redirect", "redirect": to_https},
    )
    store = add("lb_trust_store", f"{name}-trust-store", **BUNDLE)
    listener = add(
        "lb_listener",
        f"{name}-forward",
        load_balancer_arn=balancer("arn"),
        port=443,
        protocol="HTTPS",
        ssl_policy="ELBSecurityPolicy-TLS13-1-0-2021-06",
        certificate_arn=yard.certificate,
        default_action={"type": "forward", "target_group_arn": arns["blue"]},
        mutual_authentication={"mode": "verify", "trust_store_arn": store("arn")},
    )
    for number, (conditions, action) in enumerate(_rules(arns), 1):
        add(
            "lb_listener_rule",
            f"{name}-rule-{number:02d}",
            listener_arn=listener("arn"),
            priority=number,
            condition=conditions,
            action=action,
        )
    config.publish(f"{name}-alb", dns_name=balancer("dns_name"), vpc_cidr_block="10.9.0.0/16")


def _rules(arns):
    def forward(**weights):
        shares = [{"arn": arns[target], "weight": weight} for target, weight in weights.items()]
        stickiness = {"enabled": False, "duration": 1}
        return {"type": "forward", "forward": {"target_group": shares, "stickiness": stickiness}}

    def path(pattern):
        return [{"path_pattern": {"values": [pattern]}}]

    old_site = [
        {"host_header": {"values": ["old.example.com"]}},
        {"query_string": [{"key": "v", "value": "1"}]},
    ]
    moved = {"host": "example.com", "port": 443, "status_code": "HTTP_302"}
    closed = {"content_type": "text/plain", "message_body": "Closed\n", "status_code": "503"}
    return [
        (path("/api/*"), forward(blue=80, green=20)),
        (old_site, {"type": "redirect", "redirect": moved}),
        (path("/closed"), {"type": "fixed-response", "fixed_response": closed}),
        (path("/next/*"), forward(green=100)),
    ]


def _group(config, yard, name, image_id):
    add, tags = config.add, _OWN_TAGS | {"Name": name, "team": "sre"}
    profile = add("iam_instance_profile", name, name=name, role="worker")
    template = add(
        "launch_template",
        name,
        name=name,
        image_id=image_id,
        user_data=USER_DATA,
        iam_instance_profile={"name": profile("name")},
        vpc_security_group_ids=[yard.security_group],
        update_default_version=True,
        metadata_options={"http_tokens": "required"},
        block_device_mappings=[
            {"device_name": "/dev/xvda", "ebs": {"volume_size": 30, "encrypted": True}}
        ],
        tags=tags,
        tag_specifications=[{"resource_type": of, "tags": tags} for of in ("instance", "volume")],
    )
    version = {"launch_template_id": template("id"), "version": template("latest_version")}
    add(
        "autoscaling_group",
        name,
        name=name,
        min_size=1,
        max_size=2,
        vpc_zone_identifier=yard.subnets,
        enabled_metrics=["GroupMinSize"],
        max_instance_lifetime=86400,
        mixed_instances_policy={
            "instances_distribution": {"on_demand_base_capacity": 1},
            "launch_template": {
                "launch_template_specification": version,
                "override": [{"instance_type": "t3.small"}, {"instance_type": "t3a.small"}],
            },
        },
        instance_refresh={
            "strategy": "Rolling",
            "preferences": {"instance_warmup": 60, "min_healthy_percentage": 50},
        },
        tag=[{"key": k, "value": v, "propagate_at_launch": True} for k, v in tags.items()],
    )
    config.publish(
        f"{name}-asg", template_latest_version=template("latest_version"), image_id=image_id
    )
