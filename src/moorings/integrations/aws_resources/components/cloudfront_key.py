"""A public key in CloudFront."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.cloudfront_key import PublicKeySpec


class PublicKey(Component[PublicKeySpec]):
    TYPE = "moorings:aws:PublicKey"

    def declare(self) -> None:
        name = self.spec.identifier
        self.key = aws.cloudfront.PublicKey(
            name,
            name=name,
            comment="managed by app-interface",
            encoded_key=self.spec.encoded_key,
            opts=self.child(),
        )
