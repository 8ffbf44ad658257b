"""A domain, its log groups, and the copy of its master user's login."""

from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kinds import elasticsearch_login as login
from moorings.integrations.aws_resources.kinds.elasticsearch import DomainSpec

_LOG_DAYS = 90
_READING = ("GetResourcePolicy", "GetSecretValue", "DescribeSecret", "ListSecretVersionIds")


class Domain(Component[DomainSpec]):
    TYPE = "moorings:aws:Domain"

    def declare(self) -> None:
        spec, home, user = self.spec, self.spec.home, self.spec.master_user
        for group in spec.log_groups().values():
            aws.cloudwatch.LogGroup(
                group.name,
                region=home.region,
                name=group.cloud_name,
                retention_in_days=_LOG_DAYS,
                tags=home.tags,
                opts=self.child(),
            )
        self.domain = aws.elasticsearch.Domain(
            spec.identifier,
            region=home.region,
            domain_name=spec.identifier,
            advanced_security_options=_access_control(user) if user else None,
            tags=home.tags,
            opts=self.child(),
            **spec.inputs(),
        )
        if user and spec.secret_part:
            self._declare_copy(spec.secret_part, user.copied)

    def _declare_copy(self, name: str, content: str | None) -> None:
        domain, home = self.spec.identifier, self.spec.home
        secret = aws.secretsmanager.Secret(
            name,
            region=home.region,
            name=login.secret_name(domain),
            tags=home.tags,
            opts=self.child(),
        )
        aws.secretsmanager.SecretVersion(
            name,
            region=home.region,
            secret_id=secret.id,
            secret_string=content and pulumi.Output.secret(content),
            opts=self.child(),
        )
        actions = [f"secretsmanager:{action}" for action in _READING]
        aws.iam.Policy(
            name,
            name=login.secret_policy(domain),
            policy=secret.id.apply(lambda arn: document(allow(actions, [arn]))),
            tags=home.tags,
            opts=self.child(),
        )


def _access_control(user: login.MasterUser) -> Any:
    options: dict[str, Any] = {"master_user_arn": user.arn} if user.arn else {}
    if user.name and user.password:
        options[login.NAME] = pulumi.Output.secret(user.name)
        options[login.PASSWORD] = pulumi.Output.secret(user.password)
    return {
        "enabled": True,
        "internal_user_database_enabled": user.is_internal,
        "master_user_options": options or None,
    }
