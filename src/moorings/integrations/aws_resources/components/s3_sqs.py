"""A bucket, the queue that it notifies, the queue's key, and their users."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.s3 import Bucket
from moorings.integrations.aws_resources.kinds.s3_sqs import BucketWithQueueSpec


class BucketWithQueue(Bucket):
    TYPE = "moorings:aws:BucketWithQueue"

    spec: BucketWithQueueSpec

    def declare(self) -> None:
        super().declare()
        spec, home = self.spec, self.spec.home
        self.key: aws.kms.Key | None = None
        if spec.queue_key:
            self.key = aws.kms.Key(
                spec.key_name,
                region=home.region,
                tags=home.account_tags,
                opts=self.child(),
                **spec.queue_key.inputs(),
            )
            aws.kms.Alias(
                spec.key_name,
                region=home.region,
                name=f"alias/{spec.key_name}",
                target_key_id=self.key.id,
                opts=self.child(),
            )
        self.queue = aws.sqs.Queue(
            spec.queue_name,
            region=home.region,
            name=spec.queue_name,
            kms_master_key_id=self.key.arn if self.key else None,
            tags=home.account_tags,
            opts=self.child(),
            **spec.queue.inputs(),
        )
