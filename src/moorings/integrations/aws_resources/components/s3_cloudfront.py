"""A bucket with its user, and the distribution and the identity that serve it."""

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.s3 import Bucket
from moorings.integrations.aws_resources.kinds.s3_cloudfront import BucketWithDistributionSpec


class BucketWithDistribution(Bucket):
    TYPE = "moorings:aws:BucketWithDistribution"

    spec: BucketWithDistributionSpec

    def declare(self) -> None:
        spec, name = self.spec, self.spec.identifier
        self.identity = aws.cloudfront.OriginAccessIdentity(
            name, comment=spec.identity_comment, opts=self.child()
        )
        super().declare()
        path = self.identity.cloudfront_access_identity_path
        inputs = spec.distribution.inputs()
        # The provider would keep countries that were listed by hand, beside our type `none`.
        inputs["restrictions"]["geo_restriction"].setdefault("locations", [])
        self.distribution = aws.cloudfront.Distribution(
            name,
            origins=[
                {
                    "domain_name": spec.origin_domain(is_global=spec.has_global_origin),
                    "origin_id": spec.distribution.default_cache_behavior.target_origin_id,
                    "s3_origin_config": {"origin_access_identity": path},
                }
            ],
            tags=spec.home.tags,
            opts=self.child(),
            **inputs,
        )

    def bucket_policy(self) -> pulumi.Input[str]:
        return self.identity.iam_arn.apply(self.spec.policy_for)
