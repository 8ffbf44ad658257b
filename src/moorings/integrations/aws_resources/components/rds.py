"""A database, with its monitoring role and its event subscriptions."""

import pulumi
import pulumi_aws as aws
from pydantic.alias_generators import to_camel

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.iam import MONITORING_POLICY
from moorings.integrations.aws_resources.kinds.rds import DatabaseSpec
from moorings.integrations.aws_resources.parts import Outputs


class Database(Component[DatabaseSpec]):
    TYPE = "moorings:aws:Database"

    def declare(self) -> None:
        spec, home = self.spec, self.spec.home
        inputs = spec.arguments.inputs()
        ignored = list(map(to_camel, spec.pending))
        if spec.arguments.storage_encrypted is None:
            # Encryption can only be chosen at creation, so an existing database keeps its own.
            inputs["storage_encrypted"] = None if spec.inherits_encryption else True
            ignored.append("storageEncrypted")
        for name in spec.kept_by_restore:
            inputs.pop(name, None)
        if spec.is_monitored:
            inputs["monitoring_role_arn"] = self._declare_monitoring()
        if spec.password and not spec.arguments.replicate_source_db:
            inputs["password"] = pulumi.Output.secret(spec.password)
        self.instance = aws.rds.Instance(
            spec.identifier,
            region=home.region,
            identifier=spec.identifier,
            kms_key_id=self.key_arn(spec.kms_key) if spec.kms_key else None,
            tags=home.tags,
            opts=self.child(spec.timeouts, ignore_changes=ignored),
            **inputs,
        )
        for events in spec.events:
            aws.rds.EventSubscription(
                events.name,
                region=home.region,
                name=events.cloud_name,
                sns_topic=events.topic_arn,
                source_type=events.source_type,
                source_ids=[self.instance.identifier],
                event_categories=events.categories or None,
                tags=home.account_tags,
                opts=self.child(),
            )

    def shown_outputs(self) -> Outputs:
        """Leaves out the certificate, which comes from Vault and would be stored in clear."""
        return self.spec.but(ca_cert=None).outputs()

    def _declare_monitoring(self) -> pulumi.Output[str]:
        """Declares the role and returns its ARN. The provider waits for IAM to publish it."""
        name = self.spec.monitoring_role
        role = self.declare_role(name, name, "monitoring.rds.amazonaws.com")
        arn = self.spec.home.aws_policy(MONITORING_POLICY)
        aws.iam.RolePolicyAttachment(name, role=role.name, policy_arn=arn, opts=self.child())
        return role.arn
