"""A public hosted zone, its records and its user."""

from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.arguments import Arguments
from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.iam import Policy
from moorings.integrations.aws_resources.kinds.route53_zone import ZONE_ID, ZoneSpec


class Zone(Component[ZoneSpec]):
    TYPE = "moorings:aws:Zone"

    def declare(self) -> None:
        spec = self.spec
        self.zone = aws.route53.Zone(
            spec.identifier,
            name=spec.name,
            # What adopted zones have. Pulumi's default is another text.
            comment="Managed by Terraform",
            force_destroy=False,
            tags=spec.home.tags,
            opts=self.child(),
        )
        for record in spec.records:
            aws.route53.Record(
                record.label(spec.identifier),
                zone_id=self.zone.id,
                name=record.name,
                type=record.type,
                records=[*record.records] if record.records else None,
                ttl=record.ttl,
                aliases=_listed(record.alias),
                set_identifier=record.set_identifier,
                weighted_routing_policies=_listed(record.weighted),
                geolocation_routing_policies=_listed(record.geolocation),
                opts=self.child(),
            )

    def policy_document(self, policy: Policy) -> pulumi.Input[str]:
        text = super().policy_document(policy)
        return pulumi.Output.all(text, self.zone.zone_id).apply(
            lambda read: read[0].replace(ZONE_ID, str(read[1]))
        )


def _listed(block: Arguments | None) -> list[Any] | None:
    return [block.inputs()] if block else None
