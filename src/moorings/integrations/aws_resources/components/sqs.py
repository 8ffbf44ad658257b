"""Queues and their user."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.sqs import QUEUE, QueuesSpec
from moorings.integrations.aws_resources.parts import Attribute, Outputs


class Queues(Component[QueuesSpec]):
    TYPE = "moorings:aws:Queues"

    def declare(self) -> None:
        home = self.spec.home
        self.queues = {
            queue.name: aws.sqs.Queue(
                queue.name,
                region=home.region,
                name=queue.full_name,
                kms_master_key_id=self.key_arn(queue.key) if queue.key else None,
                tags=home.tags_with(queue.own_tags),
                opts=self.child(queue.timeouts),
                **queue.arguments.inputs(),
            )
            for queue in self.spec.queues
        }

    def shown_outputs(self) -> Outputs:
        """Adds each queue's URL as `<name>_url`, unless the spec has chosen the keys."""
        unnamed = () if self.spec.names_by_key else self.spec.queues
        urls = {f"{queue.name}_url": Attribute(QUEUE, queue.name, ("url",)) for queue in unnamed}
        return {**urls, **self.spec.outputs()}
