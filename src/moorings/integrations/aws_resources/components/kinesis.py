"""A data stream, its user and its feed."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.feeds import WithFeed
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kinds.elasticsearch_login import secret_policy
from moorings.integrations.aws_resources.kinds.feeds import LOGGING, NETWORKING
from moorings.integrations.aws_resources.kinds.kinesis import StreamFeed, StreamSpec

_FEEDING = (
    *LOGGING,
    *NETWORKING,
    *("ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses"),
    *("kinesis:GetShardIterator", "kinesis:GetRecords"),
    *("kinesis:DescribeStream", "kinesis:ListStreams"),
    *("es:ESHttpPost", "es:ESHttpPut"),
)


class Stream(WithFeed[StreamSpec]):
    TYPE = "moorings:aws:Stream"

    def declare(self) -> None:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        self.stream = aws.kinesis.Stream(
            name,
            region=home.region,
            name=name,
            # The provider refuses a count of shards for a stream that was made on-demand by hand.
            stream_mode_details={"stream_mode": "PROVISIONED"},
            tags=home.tags,
            opts=self.child(),
            **spec.arguments.inputs(),
        )
        if spec.policy:
            aws.kinesis.ResourcePolicy(
                f"{name}-policy",
                region=home.region,
                resource_arn=self.stream.arn,
                policy=spec.policy,
                opts=self.child(),
            )
        if spec.feed:
            self._declare_feed(spec.feed)

    def _declare_feed(self, own: StreamFeed) -> None:
        feed, home = own.function, self.spec.home
        role = self.declare_role(feed.role, feed.role, "lambda.amazonaws.com", home.tags)
        policy = aws.iam.Policy(
            feed.policy,
            name=feed.policy,
            policy=document(allow([*_FEEDING], ["*"])),
            tags=home.tags,
            opts=self.child(),
        )
        aws.iam.RolePolicyAttachment(
            feed.policy, role=role.name, policy_arn=policy.arn, opts=self.child()
        )
        if own.has_login:
            arn = home.arn("iam", f"policy/{secret_policy(feed.domain)}", "")
            aws.iam.RolePolicyAttachment(
                own.login_attachment, role=role.name, policy_arn=arn, opts=self.child()
            )
        self.function = self.declare_function(feed, role, home.tags, **own.variables)
        aws.lambda_.EventSourceMapping(
            feed.function,
            region=home.region,
            event_source_arn=self.stream.arn,
            function_name=self.function.arn,
            tags=home.account_tags,
            opts=self.child(),
            **own.reading.inputs(),
        )
