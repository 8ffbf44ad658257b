"""A certificate in ACM, requested or imported."""

from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.acm import CertificateSpec


class Certificate(Component[CertificateSpec]):
    TYPE = "moorings:aws:Certificate"

    def declare(self) -> None:
        spec = self.spec
        form: dict[str, Any] = {}
        if spec.domain_name:
            form = {
                "domain_name": spec.domain_name,
                # Always sent: the provider would keep the names of a list that is left out.
                "subject_alternative_names": spec.names,
                "validation_method": "DNS",
            }
        elif spec.material:
            form = {
                "private_key": pulumi.Output.secret(spec.material.key),
                "certificate_body": spec.material.certificate,
                "certificate_chain": spec.material.chain,
            }
        self.certificate = aws.acm.Certificate(
            spec.resource.name,
            region=spec.home.region,
            tags=spec.home.account_tags,
            opts=self.child(),
            **form,
        )
