"""Works out what no file ever declared on a resource, so that an apply leaves it as it is.

The provider resets each argument that a program leaves out, and removes each tag that it does not
name. Neither is right for what a colleague or another tool has set.
"""

import hashlib
import json
from typing import TYPE_CHECKING, TypeVar

from pydantic.alias_generators import to_camel

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.spec import TAG, Kept, Spec

if TYPE_CHECKING:
    from moorings.integrations.aws_resources.last_apply import Past

S = TypeVar("S", bound=Spec)

_FEEDBACK = tuple(
    f"{protocol}_{setting}"
    for protocol in ("application", "firehose", "http", "lambda", "sqs")
    for setting in (
        *("failure_feedback_role_arn", "success_feedback_role_arn"),
        "success_feedback_sample_rate",
    )
)

# What the provider, or a default of ours, would put back. The rest it leaves alone by itself.
_RESET = {
    types.DATABASE: (
        *("auto_minor_version_upgrade", "backup_retention_period", "copy_tags_to_snapshot"),
        *("customer_owned_ip_enabled", "dedicated_log_volume", "deletion_protection", "domain"),
        *("domain_auth_secret_arn", "domain_dns_ips", "domain_iam_role_name", "domain_ou"),
        *("enabled_cloudwatch_logs_exports", "iam_database_authentication_enabled"),
        *("max_allocated_storage", "monitoring_interval", "performance_insights_enabled"),
        "publicly_accessible",
    ),
    types.DATABASE_EVENTS: ("enabled",),
    types.CACHE: (
        *("automatic_failover_enabled", "description", "kms_key_id", "multi_az_enabled"),
        *("log_delivery_configurations", "notification_topic_arn", "snapshot_retention_limit"),
        "user_group_ids",
    ),
    types.VERSIONING: ("versioning_configuration",),
    types.ENCRYPTION: ("rules",),
    types.LIFECYCLE: ("rules",),
    types.QUEUE: (
        *("content_based_deduplication", "delay_seconds", "kms_master_key_id", "max_message_size"),
        *("message_retention_seconds", "receive_wait_time_seconds", "visibility_timeout_seconds"),
    ),
    types.TOPIC: (
        *("archive_policy", "content_based_deduplication", "delivery_policy", "display_name"),
        *("kms_master_key_id", *_FEEDBACK),
    ),
    types.SUBSCRIPTION: ("delivery_policy", "filter_policy", "redrive_policy"),
    types.TABLE: (
        *("deletion_protection_enabled", "on_demand_throughput", "replicas", "stream_enabled"),
        *("stream_view_type", "table_class"),
    ),
    types.REPOSITORY: (
        *("encryption_configurations", "image_scanning_configuration", "image_tag_mutability"),
        "image_tag_mutability_exclusion_filters",
    ),
    types.PUBLIC_REPOSITORY: ("catalog_data",),
    types.KEY: ("description", "enable_key_rotation", "is_enabled"),
    types.LOG_GROUP: ("kms_key_id", "retention_in_days"),
    types.SECRET: ("description", "kms_key_id"),
    types.USER: ("path", "permissions_boundary"),
    types.ACCESS_KEY: ("status",),
    types.ROLE: ("description", "max_session_duration", "permissions_boundary"),
    types.POLICY: ("description",),
}


def with_live_values(spec: S, past: "Past") -> S:
    """What a file did declare, and declares no more, is not kept."""
    kept, removed = {}, {}
    for part in spec.parts():
        if (stored := past.state.cloud.get(part.key)) is None:
            continue
        old = past.holder(stored) or spec
        ours = _declared(spec, stored)
        for name in (_declared(old, stored) | _being_removed(old, stored)) - ours:
            if _is_reset(stored.type, name) and (digest := _digest(stored, name)):
                removed[f"{_prefix(stored)}{name}"] = digest
                ours.add(name)
        tags = past.cloud.tags(stored, spec.home)
        kept[part.key] = Kept(
            tuple(name for name in _RESET.get(part.type, ()) if name not in ours),
            {key: value for key, value in tags.items() if f"{TAG}{key}" not in ours},
        )
    return spec.but(kept=kept, removed=dict(sorted(removed.items())) or None)


def _declared(spec: Spec, stored: Resource) -> set[str]:
    return spec.declared(stored.key) | {f"{TAG}{key}" for key in spec.home.tags}


def _is_reset(type_token: str, name: str) -> bool:
    return name.startswith(TAG) or name in _RESET.get(type_token, ())


def _being_removed(old: Spec, stored: Resource) -> set[str]:
    """A record is stored before its resources change, so an apply that failed leaves these due."""
    prefix = _prefix(stored)
    return {
        name
        for label, digest in (old.removed or {}).items()
        if (name := label.removeprefix(prefix)) != label and digest == _digest(stored, name)
    }


def _prefix(stored: Resource) -> str:
    return f"{types.TYPES[stored.type].terraform}:{stored.name}:"


def _digest(stored: Resource, name: str) -> str:
    """Of the value that the resource was last given. Empty if it was given none."""
    if name.startswith(TAG):
        value = (stored.input("tags") or {}).get(name.removeprefix(TAG))
    else:
        value = stored.input(to_camel(name))
    text = json.dumps(value, sort_keys=True)
    return "" if value is None else hashlib.sha256(text.encode()).hexdigest()[:8]
