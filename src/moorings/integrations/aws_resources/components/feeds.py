"""The function that feeds a domain, for the components of log groups and streams."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.elasticsearch_login import member
from moorings.integrations.aws_resources.kinds.feeds import Feed
from moorings.integrations.aws_resources.spec import S


def _ids(name: str, block: Any) -> list[str]:
    return sorted(member(block, name) or ())


class WithFeed(Component[S]):
    def declare_function(
        self, feed: Feed, role: aws.iam.Role, tags: Mapping[str, str], **variables: str
    ) -> aws.lambda_.Function:
        endpoint: Any
        if found := feed.destination:
            endpoint, network = found.endpoint, found.model_dump(mode="json", exclude={"endpoint"})
        else:
            endpoint = self._neighbours.attribute(feed.domain_key, "endpoint")
            # Until the domain exists, its default security group is not known either.
            options = endpoint.apply(
                lambda _: self._neighbours.attribute(feed.domain_key, "vpc_options")
            )
            network = {
                name: options.apply(partial(_ids, name))
                for name in ("subnet_ids", "security_group_ids")
            }
        return aws.lambda_.Function(
            feed.function,
            region=self.spec.home.region,
            name=feed.function,
            role=role.arn,
            runtime=feed.runtime,
            handler=feed.handler,
            timeout=feed.timeout,
            memory_size=feed.memory_size,
            vpc_config=aws.lambda_.FunctionVpcConfigArgs(**network),
            environment={"variables": {"es_endpoint": endpoint, **variables}},
            tags=tags,
            opts=self.child(),
            **self.code(feed.code),
        )
