"""Tables and their user."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.dynamodb import TablesSpec


class Tables(Component[TablesSpec]):
    TYPE = "moorings:aws:Tables"

    def declare(self) -> None:
        home = self.spec.home
        self.tables = {
            table.name: aws.dynamodb.Table(
                table.name,
                region=home.region,
                name=table.name,
                tags=home.tags_with(table.own_tags),
                opts=self.child(table.timeouts),
                **table.arguments.inputs(),
            )
            for table in self.spec.tables
        }
