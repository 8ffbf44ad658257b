"""A KMS key and its alias."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.kms import KeySpec


class Key(Component[KeySpec]):
    TYPE = "moorings:aws:Key"

    def declare(self) -> None:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        self.key = aws.kms.Key(
            name,
            region=home.region,
            tags=home.tags,
            opts=self.child(spec.timeouts),
            **spec.arguments.inputs(),
        )
        aws.kms.Alias(
            name,
            region=home.region,
            name=spec.alias,
            target_key_id=self.key.id,
            opts=self.child(),
        )
