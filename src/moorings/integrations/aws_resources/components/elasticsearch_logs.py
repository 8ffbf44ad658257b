"""The policy that lets the domains of one region write their logs."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.elasticsearch_logs import DomainLogPolicySpec


class DomainLogPolicy(Component[DomainLogPolicySpec]):
    TYPE = "moorings:aws:DomainLogPolicy"

    def declare(self) -> None:
        self.policy = aws.cloudwatch.LogResourcePolicy(
            self.spec.key.name,
            region=self.spec.home.region,
            policy_name=self.spec.identifier,
            policy_document=self.spec.policy,
            opts=self.child(),
        )
