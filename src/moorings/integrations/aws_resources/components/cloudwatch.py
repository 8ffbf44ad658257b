"""A log group, its user and its feed."""

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.feeds import WithFeed
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kinds.cloudwatch import STATEMENT, LogGroupSpec
from moorings.integrations.aws_resources.kinds.feeds import LOGGING, NETWORKING, Feed


class LogGroup(WithFeed[LogGroupSpec]):
    TYPE = "moorings:aws:LogGroup"

    def declare(self) -> None:
        name, home = self.spec.identifier, self.spec.home
        self.group = aws.cloudwatch.LogGroup(
            name,
            region=home.region,
            name=name,
            retention_in_days=self.spec.retention_in_days,
            tags=home.tags,
            opts=self.child(),
        )
        if self.spec.feed:
            self._declare_feed(self.spec.feed)

    def _declare_feed(self, feed: Feed) -> None:
        home = self.spec.home
        role = self.declare_role(feed.role, feed.role, "lambda.amazonaws.com")
        aws.iam.RolePolicy(
            feed.policy,
            name=feed.policy,
            role=role.id,
            policy=document(
                allow([*LOGGING, *NETWORKING], ["*"]),
                allow(["es:*"], [f"arn:{home.partition}:es:*"]),
            ),
            # An adopted one has a name that Terraform made up.
            opts=self.child(ignore_changes=["name"]),
        )
        self.function = self.declare_function(feed, role, home.account_tags)
        aws.lambda_.Permission(
            feed.function,
            region=home.region,
            statement_id=STATEMENT,
            action="lambda:InvokeFunction",
            function=self.function.arn,
            principal="logs.amazonaws.com",
            source_arn=home.arn("logs", f"log-group:{self.spec.identifier}:*"),
            opts=self.child(),
        )
        aws.cloudwatch.LogSubscriptionFilter(
            feed.function,
            region=home.region,
            name=feed.function,
            log_group=self.group.name,
            destination_arn=self.function.arn,
            filter_pattern=self.spec.filter_pattern or "",
            opts=self.child(),
        )
