"""A log group and its user."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.cloudwatch import LogGroupSpec


class LogGroup(Component[LogGroupSpec]):
    TYPE = "moorings:aws:LogGroup"

    def declare(self) -> None:
        name, home = self.spec.identifier, self.spec.home
        self.group = aws.cloudwatch.LogGroup(
            name,
            region=home.region,
            name=name,
            retention_in_days=self.spec.retention_in_days,
            tags=home.tags,
            opts=self.child(),
        )
