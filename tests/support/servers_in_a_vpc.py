"""Entries of the kinds msk, alb and asg, which all live in a VPC's subnets."""

import copy

from tests.support.fleet import ref
from tests.support.namespaces import UID, Desk, Shop

ZONES = "abc"
SUBNETS = [f"subnet-0{zone}" for zone in ZONES]
CERTIFICATE = f"arn:aws:acm:us-east-1:{UID}:certificate/0a1b"
PROPERTIES = "auto.create.topics.enable=false\n"
LOGIN = {"username": "orders", "password": "only-vault-knows-this"}
TOKEN = "a-token-for-the-agent"
SCRIPT = (
    "#!/bin/sh\n{{% if is_verbose %}}set -x\n{{% endif %}}"
    "echo {{{ aws_region }}} ${HOME} {{ plain }} {{{ vault('secrets/shop/agent', 'token') }}}\n"
)
RENDERED = f"#!/bin/sh\necho us-east-1 ${{HOME}} {{{{ plain }}}} {TOKEN}\n"
VERIFY = {
    "mode": "verify",
    "ca_cert_bundle_s3_bucket_name": "shop-trust",
    "ca_cert_bundle_s3_bucket_key": "ca",
}
VAULT = {"secrets/shop/kafka": LOGIN, "secrets/shop/agent": {"token": TOKEN}}


def forward(**weights):
    shares = [{"target": target, "weight": weight} for target, weight in weights.items()]
    return {"type": "forward", "forward": {"target_group": shares}}


def on_path(path, action):
    return {"condition": [{"type": "path-pattern", "path_pattern": [path]}], "action": action}


RULES = [
    on_path("/api/*", forward(blue=80, green=20)),
    {
        "condition": [
            {"type": "host-header", "host_header": ["old.example.com"]},
            {"type": "query-string", "query_string": [{"key": "v", "value": "1"}]},
        ],
        "action": {
            "type": "redirect",
            "redirect": {"host": "example.com", "port": 443, "status_code": "HTTP_302"},
        },
    },
    on_path(
        "/closed",
        {
            "type": "fixed-response",
            "fixed_response": {
                "content_type": "text/plain",
                "message_body": "Closed\n",
                "status_code": "503",
            },
        },
    ),
    on_path("/next/*", forward(green=100)),
]


class Yard(Shop):
    """A shop with the VPC `yard`. In a sandbox, `locate` gives it the real ids."""

    def __init__(self, **account):
        super().__init__(**account)
        subnets = {
            f"yard-{zone}": {"cidr": f"10.9.{n}.0/24", "az": f"us-east-1{zone}"}
            for n, zone in enumerate(ZONES)
        }
        self.vpc("yard", "shop", "10.9.0.0/16", subnets=subnets, security_groups=["yard"])
        self.locate(SUBNETS, "sg-0a", CERTIFICATE)

    def locate(self, subnets, group, certificate):
        self.subnets, self.security_group, self.certificate = subnets, group, certificate
        self["yard"]["subnets"] = [{"id": subnet} for subnet in subnets]

    def msk(self, name="events", **changes):
        defaults = {
            "kafka_version": "3.6.0",
            "number_of_broker_nodes": 3,
            "broker_node_group_info": {
                "client_subnets": [*self.subnets],
                "instance_type": "kafka.m5.large",
                "ebs_volume_size": 100,
                "security_groups": [self.security_group],
            },
            "server_properties": PROPERTIES,
            "client_authentication": {"sasl": {"scram": True}},
            "logging_info": {
                "broker_logs": {"cloudwatch_logs": {"enabled": True, "retention_in_days": 30}}
            },
            "open_monitoring": {"prometheus": {"jmx_exporter": {"enabled_in_broker": True}}},
        }
        users = [{"name": "orders", "secret": {"path": "secrets/shop/kafka", "field": "all"}}]
        return self.add("msk", name, defaults=defaults | changes, users=users)

    def alb(self, name="front", **changes):
        fields = {
            "vpc": ref("/vpcs/yard.yml"),
            "certificate_arn": self.certificate,
            "ingress_cidr_blocks": ["198.51.100.0/24"],
            "targets": [
                {"name": "blue", "default": True, "ips": ["10.9.0.10"]},
                {"name": "green", "default": False, "ips": ["10.20.0.10"]},
            ],
            "rules": copy.deepcopy(RULES),
        }
        return self.add("alb", name, **fields | changes)

    def asg(self, name="workers", /, **changes):
        defaults = {
            "min_size": 1,
            "max_size": 2,
            "iam_role_name": "worker",
            "instance_types": ["t3.small", "t3a.small"],
            "vpc_zone_identifier": [*self.subnets],
            "vpc_security_group_ids": [self.security_group],
            "update_default_version": True,
            "enabled_metrics": ["GroupMinSize"],
            "max_instance_lifetime": 86400,
            "instances_distribution": {"on_demand_base_capacity": 1},
            "instance_refresh_preferences": {"instance_warmup": 60, "min_healthy_percentage": 50},
            "metadata_options": {"http_tokens": "required"},
            "block_device_mappings": [
                {"device_name": "/dev/xvda", "ebs": {"volume_size": 30, "encrypted": True}}
            ],
        }
        self.resources["/start.sh"] = SCRIPT
        return self.add(
            "asg",
            name,
            defaults=defaults | changes,
            image=[{"provider": "static", "tag_name": "release", "value": "one"}],
            cloudinit_configs=[
                {"content": "/start.sh", "filename": "start", "content_type": "text/x-shellscript"}
            ],
            variables={"is_verbose": False},
            extra_tags={"team": "sre"},
        )


def images(*ids, state="available"):
    return {"Images": [{"ImageId": one, "State": state} for one in ids]}


def desk_for_a_yard(folder):
    desk = Desk(folder)
    desk.vault |= VAULT
    zones = [{"SubnetId": subnet, "AvailabilityZone": f"zone-{subnet}"} for subnet in SUBNETS]
    desk.aws.answers |= {"describe_subnets": {"Subnets": zones}, "describe_images": images("ami-1")}
    return desk


def resources(folder):
    """The inputs of a resource of each type that these kinds can make."""
    yard = Yard().msk().asg().alb(access_logs=True, mutual_authentication=VERIFY)
    return desk_for_a_yard(folder).resources(yard)
