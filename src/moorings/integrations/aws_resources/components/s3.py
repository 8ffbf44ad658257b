"""A bucket, each of its settings as a resource, and its user."""

from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kinds.s3_spec import (
    BucketSpec,
    Replication,
    Target,
    bucket_arn,
)
from moorings.integrations.aws_resources.kinds.s3_values import (
    Expiration,
    LifecycleRule,
    Transition,
    Website,
)


class Bucket(Component[BucketSpec]):
    TYPE = "moorings:aws:Bucket"

    def declare(self) -> None:
        spec, name = self.spec, self.spec.identifier
        # Inline, because a new bucket has ACLs disabled and refuses even a call for `private`.
        self.bucket = aws.s3.Bucket(
            name,
            region=spec.home.region,
            bucket=name,
            acl=spec.acl,
            tags=spec.home.tags,
            opts=self.child(),
        )
        unversioned = "Disabled" if spec.was_never_versioned else "Suspended"
        status = "Enabled" if spec.is_versioned else unversioned
        aws.s3.BucketVersioning(
            name, versioning_configuration={"status": status}, **self._setting()
        )
        encryption: Any = spec.encryption_rule
        aws.s3.BucketServerSideEncryptionConfiguration(name, rules=[encryption], **self._setting())
        if spec.lifecycle:
            rules = [
                _lifecycle_rule(rule, rule.id in spec.joined_filters) for rule in spec.lifecycle
            ]
            aws.s3.BucketLifecycleConfiguration(name, rules=rules, **self._setting())
        if spec.cors:
            cors: list[Any] = [rule.inputs() for rule in spec.cors]
            aws.s3.BucketCorsConfiguration(name, cors_rules=cors, **self._setting())
        if spec.website:
            aws.s3.BucketWebsiteConfiguration(name, **_website(spec.website), **self._setting())
        if spec.payer:
            aws.s3.BucketRequestPaymentConfiguration(name, payer=spec.payer, **self._setting())
        if (policy := self.bucket_policy()) is not None:
            aws.s3.BucketPolicy(name, policy=policy, **self._setting())
        if spec.logging:
            aws.s3.BucketLogging(
                f"{name}-logging",
                target_bucket=spec.logging.target_bucket_name,
                target_prefix=spec.logging.target_prefix,
                **self._setting(),
            )
        if spec.targets:
            aws.s3.BucketNotification(
                name,
                queues=[_notified(t, "queue_arn") for t in spec.targets if t.service == "sqs"],
                topics=[_notified(t, "topic_arn") for t in spec.targets if t.service == "sns"],
                **self._setting(),
            )
        if spec.replication:
            self._declare_replication(spec.replication)

    def bucket_policy(self) -> pulumi.Input[str] | None:
        return self.spec.policy or None

    def _setting(self) -> dict[str, Any]:
        """Returns a setting's common arguments. A bucket that cannot be deleted keeps them."""
        options = self.child(deleted_with=self.bucket)
        return {"region": self.spec.home.region, "bucket": self.bucket.id, "opts": options}

    def _declare_replication(self, replication: Replication) -> None:
        home, rule_name = self.spec.home, replication.named_after
        name, own = f"{self.spec.identifier}_{rule_name}", bucket_arn(home, self.spec.identifier)
        arns = [bucket_arn(home, rule.destination_bucket_identifier) for rule in replication.rules]
        theirs = sorted({*arns})
        role = self.declare_role(name, f"{rule_name}_iam_role", "s3.amazonaws.com")
        policy = aws.iam.Policy(
            name,
            name=f"{rule_name}_iam_policy",
            policy=document(
                allow(["s3:GetReplicationConfiguration", "s3:ListBucket"], [own, *theirs]),
                allow(["s3:GetObjectVersion", "s3:GetObjectVersionAcl"], [f"{own}/*"]),
                allow(["s3:ReplicateObject", "s3:ReplicateDelete"], [f"{a}/*" for a in theirs]),
            ),
            tags=home.account_tags,
            opts=self.child(),
        )
        aws.iam.RolePolicyAttachment(name, role=role.name, policy_arn=policy.arn, opts=self.child())
        rules: list[Any] = [
            {
                "id": rule.rule_name,
                "status": rule.status,
                **({} if replication.is_unfiltered else _filtered(priority)),
                "destination": {"bucket": arn, "storage_class": rule.storage_class},
            }
            for priority, (rule, arn) in enumerate(zip(replication.rules, arns, strict=True), 1)
        ]
        aws.s3.BucketReplicationConfig(
            self.spec.identifier, role=role.arn, rules=rules, **self._setting()
        )


def _filtered(priority: int) -> dict[str, Any]:
    """Returns an empty filter, which S3 requires of rules with several destinations.

    Rules without a filter replicate delete markers, so these are told to do so too.
    """
    return {"priority": priority, "filter": {}, "delete_marker_replication": {"status": "Enabled"}}


def _lifecycle_rule(rule: LifecycleRule, is_joined: bool) -> Any:
    translated: dict[str, Any] = {
        "id": rule.id,
        "status": "Enabled" if rule.enabled else "Disabled",
        "filter": _lifecycle_filter(rule, is_joined),
        "expiration": _expiration(rule.expiration) if rule.expiration else None,
        "transitions": [_transition(transition) for transition in rule.transitions],
        "noncurrent_version_transitions": [
            {"noncurrent_days": transition.days, "storage_class": transition.storage_class}
            for transition in rule.noncurrent_version_transitions
        ],
    }
    if expiration := rule.noncurrent_version_expiration:
        translated["noncurrent_version_expiration"] = {"noncurrent_days": expiration.days}
    if days := rule.abort_incomplete_multipart_upload_days:
        translated["abort_incomplete_multipart_upload"] = {"days_after_initiation": days}
    return {key: value for key, value in translated.items() if value}


def _lifecycle_filter(rule: LifecycleRule, is_joined: bool) -> dict[str, Any]:
    if not rule.tags:
        return {"prefix": rule.prefix or ""}
    if is_joined or rule.prefix or len(rule.tags) > 1:
        return {"and_": {"prefix": rule.prefix, "tags": rule.tags}}
    [(key, value)] = rule.tags.items()
    return {"tag": {"key": key, "value": value}}


def _expiration(expiration: Expiration) -> dict[str, Any]:
    """Returns the first field that is set. S3 takes only one, as Terraform's bucket did."""
    return dict([(key, value) for key, value in _dated(expiration).items() if value][:1])


def _transition(transition: Transition) -> dict[str, Any]:
    """Spells out the default of 0 days. The provider would keep an earlier number."""
    return _dated(transition if transition.date else transition.but(days=transition.days or 0))


def _dated(action: Expiration | Transition) -> dict[str, Any]:
    return action.but(date=action.date and f"{action.date}T00:00:00Z").inputs()


def _website(website: Website) -> dict[str, Any]:
    translated: dict[str, Any] = {"routing_rule_details": website.routing_rules}
    if website.index_document:
        translated["index_document"] = {"suffix": website.index_document}
    if website.error_document:
        translated["error_document"] = {"key": website.error_document}
    if target := website.redirect_all_requests_to:
        protocol, _, host = target.rpartition("://")
        translated["redirect_all_requests_to"] = {"host_name": host, "protocol": protocol or None}
    return translated


def _notified(target: Target, arn_field: str) -> Any:
    filters = {"filter_prefix": target.filter_prefix, "filter_suffix": target.filter_suffix}
    return {"id": target.id, arn_field: target.arn, "events": list(target.events), **filters}
