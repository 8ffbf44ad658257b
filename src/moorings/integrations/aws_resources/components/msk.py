"""A Kafka cluster, with its configuration, its log group and its users' secrets."""

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.iam import document
from moorings.integrations.aws_resources.kinds.msk import KafkaClusterSpec, ScramUser


class KafkaCluster(Component[KafkaClusterSpec]):
    TYPE = "moorings:aws:KafkaCluster"

    def declare(self) -> None:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        inputs = spec.arguments_of(spec.key)
        configuration = aws.msk.Configuration(
            spec.configuration,
            region=home.region,
            name=spec.configuration,
            kafka_versions=[spec.arguments.kafka_version],
            server_properties=spec.server_properties,
            opts=self.child(),
        )
        if logs := spec.arguments.logs:
            group = aws.cloudwatch.LogGroup(
                name,
                region=home.region,
                name=spec.log_group,
                retention_in_days=logs.retention_in_days,
                tags=home.tags,
                opts=self.child(),
            )
            inputs["logging_info"]["broker_logs"]["cloudwatch_logs"]["log_group"] = group.name
        self.cluster = aws.msk.Cluster(
            name,
            region=home.region,
            cluster_name=name,
            configuration_info={
                "arn": configuration.arn,
                "revision": configuration.latest_revision,
            },
            tags=home.tags,
            opts=self.child(spec.timeouts),
            **inputs,
        )
        if spec.users:
            key = self._declare_key()
            aws.msk.ScramSecretAssociation(
                name,
                region=home.region,
                cluster_arn=self.cluster.arn,
                secret_arn_lists=[self._declare_secret(user, key) for user in spec.users],
                opts=self.child(),
            )

    def _declare_key(self) -> aws.kms.Key:
        """Declares the key of the secrets. MSK takes none that AWS's own key encrypts."""
        name, home = self.spec.identifier, self.spec.home
        key = aws.kms.Key(
            name,
            region=home.region,
            description="KMS key for MSK SCRAM credentials",
            tags=home.tags,
            opts=self.child(),
        )
        aws.kms.Alias(
            name,
            region=home.region,
            name=self.spec.alias,
            target_key_id=key.id,
            opts=self.child(),
        )
        return key

    def _declare_secret(self, user: ScramUser, key: aws.kms.Key) -> pulumi.Output[str]:
        """Declares a user's secret, and returns its ARN."""
        name, region = self.spec.secret_of(user), self.spec.home.region
        secret = aws.secretsmanager.Secret(
            name,
            region=region,
            name=name,
            kms_key_id=key.arn,
            tags=self.spec.home.tags,
            opts=self.child(),
        )
        aws.secretsmanager.SecretVersion(
            name,
            region=region,
            secret_id=secret.arn,
            secret_string=user.content and pulumi.Output.secret(user.content),
            opts=self.child(),
        )
        aws.secretsmanager.SecretPolicy(
            name,
            region=region,
            secret_arn=secret.arn,
            policy=secret.arn.apply(_readable_by_kafka),
            opts=self.child(),
        )
        return secret.arn


def _readable_by_kafka(arn: str) -> str:
    statement = {
        "Sid": "AWSKafkaResourcePolicy",
        "Effect": "Allow",
        "Principal": {"Service": "kafka.amazonaws.com"},
        # MSK spells it so.
        "Action": "secretsmanager:getSecretValue",
        "Resource": arn,
    }
    return document(statement)
