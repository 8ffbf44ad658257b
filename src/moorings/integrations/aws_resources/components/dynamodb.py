"""Tables and their user."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.dynamodb import TABLE, TablesSpec
from moorings.integrations.aws_resources.parts import Attribute, Outputs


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

    def shown_outputs(self) -> Outputs:
        """Adds each table's name as `<name>_table`, unless the spec has chosen the keys."""
        unnamed = () if self.spec.names_by_key else self.spec.tables
        names = {
            f"{table.name}_table": Attribute(TABLE, table.name, ("name",)) for table in unnamed
        }
        return {**names, **self.spec.outputs()}
