"""The ACL of a bucket that takes CloudFront's logs."""

from typing import Any

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.cloudfront_logs import Grant, LogAccessSpec


class LogAccess(Component[LogAccessSpec]):
    TYPE = "moorings:aws:LogAccess"

    def declare(self) -> None:
        spec = self.spec
        self.acl = aws.s3.BucketAcl(
            spec.identifier,
            region=spec.home.region,
            bucket=spec.identifier,
            access_control_policy={
                "owner": {"id": spec.owner or ""},
                "grants": [*map(_grant, spec.grants)],
            },
            opts=self.child(),
        )


def _grant(grant: Grant) -> Any:
    user, group = {"type": "CanonicalUser", "id": grant.id}, {"type": "Group", "uri": grant.uri}
    return {"permission": grant.permission, "grantee": user if grant.id else group}
