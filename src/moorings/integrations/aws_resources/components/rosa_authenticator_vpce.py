"""A VPC endpoint in its subnets, behind a security group."""

import pulumi_aws as aws

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.endpoint_types import ENDPOINT, GROUP
from moorings.integrations.aws_resources.kinds.rosa_authenticator_vpce import (
    RANGES,
    AuthenticatorEndpointSpec,
)


class AuthenticatorEndpoint(Component[AuthenticatorEndpointSpec]):
    TYPE = "moorings:aws:AuthenticatorEndpoint"

    def declare(self) -> None:
        spec, home = self.spec, self.spec.home
        self.group = aws.ec2.SecurityGroup(
            spec.group_name,
            region=home.region,
            name=spec.group_name,
            description="Control access to the API Gateway VPC endpoint",
            vpc_id=spec.vpc_id,
            tags=home.account_tags | spec.arguments_of(ResourceKey(GROUP, spec.group_name))["tags"],
            # Only another VPC replaces it, and it cannot go while the old endpoint uses it.
            opts=self.child(delete_before_replace=False),
        )
        for way, cidr in RANGES.items():
            aws.ec2.SecurityGroupRule(
                spec.name_for(way),
                region=home.region,
                type=way,
                security_group_id=self.group.id,
                cidr_blocks=[cidr],
                **spec.rules.inputs(),
                opts=self.child(),
            )
        arguments = spec.arguments_of(ResourceKey(ENDPOINT, spec.endpoint_name))
        self.endpoint = aws.ec2.VpcEndpoint(
            spec.endpoint_name,
            region=home.region,
            vpc_id=spec.vpc_id,
            security_group_ids=[self.group.id],
            **arguments | {"tags": home.account_tags | arguments["tags"]},
            opts=self.child(spec.endpoint.timeouts),
        )
        for subnet in spec.subnet_ids:
            aws.ec2.VpcEndpointSubnetAssociation(
                spec.name_for(subnet),
                region=home.region,
                vpc_endpoint_id=self.endpoint.id,
                subnet_id=subnet,
                opts=self.child(),
            )
