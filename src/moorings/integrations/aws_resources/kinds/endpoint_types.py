"""Describes the resource types of a VPC endpoint and its security group."""

import json

from moorings.integrations.aws_resources.kinds import alb_types
from moorings.integrations.aws_resources.removals import (
    CHOSEN_BY_AWS,
    Default,
    Stays,
    fixed,
)
from moorings.integrations.aws_resources.types import EC2_TAGS, CloudType, Importing

GROUP = alb_types.SECURITY_GROUP
RULE = "aws:ec2/securityGroupRule:SecurityGroupRule"
ENDPOINT = "aws:ec2/vpcEndpoint:VpcEndpoint"
ASSOCIATION = "aws:ec2/vpcEndpointSubnetAssociation:VpcEndpointSubnetAssociation"

_FULL_ACCESS = {
    "Statement": [{"Action": "*", "Effect": "Allow", "Principal": "*", "Resource": "*"}]
}

TYPES = {
    ENDPOINT: CloudType(
        "aws_vpc_endpoint",
        "VPC endpoint",
        "its id and addresses, and cuts off all who call through it",
        is_unique=True,
        tags=EC2_TAGS,
        importing=Importing(as_declared=("auto_accept",)),
        on_removal={
            "dns_options": Stays("the provider cannot take the block away"),
            "dns_options.dns_record_ip_type": CHOSEN_BY_AWS,
            "ip_address_type": Default("ipv4"),
            "policy": Default(json.dumps(_FULL_ACCESS, separators=(",", ":"))),
            "private_dns_enabled": Default(False),
            "service_region": fixed(),
        },
        # Each association changes these after the endpoint has been stored.
        changed_by_aws=lambda applied, live: ("subnetIds", "subnetConfigurations"),
        recreate_caution="comes back with another id and other addresses",
        unseen_by_drift="subnets that were added to VPC endpoints",
    ),
    ASSOCIATION: CloudType(
        "aws_vpc_endpoint_subnet_association",
        "endpoint subnet",
        "the endpoint's address in that subnet",
        is_unique=True,
        importing=Importing("{vpc_endpoint_id}/{subnet_id}"),
    ),
    GROUP: alb_types.TYPES[GROUP],
    RULE: CloudType(
        "aws_security_group_rule",
        "security group rule",
        is_unique=True,
        importing=Importing("{security_group_id}_{type}_{protocol}_{from_port}_{to_port}_{ends}"),
        reset=("description",),
    ),
}
