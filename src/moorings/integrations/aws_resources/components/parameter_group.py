"""A parameter group of databases or of caches."""

from typing import Any

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.parameter_group import ParameterGroupSpec


class ParameterGroup(Component[ParameterGroupSpec]):
    TYPE = "moorings:aws:ParameterGroup"

    def declare(self) -> None:
        spec = self.spec
        group = aws.rds.ParameterGroup if spec.service == "rds" else aws.elasticache.ParameterGroup
        parameters: list[Any] = [parameter.inputs() for parameter in spec.parameters]
        self.group = group(
            spec.key.name,
            region=spec.home.region,
            name=spec.identifier,
            family=spec.family,
            description=spec.description,
            parameters=parameters,
            tags=spec.home.account_tags,
            opts=self.child(),
        )
