"""What files may say about an elasticache entry."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    EntryValues,
    Lifecycle,
    Many,
    One,
    Timeouts,
    spelled,
)
from moorings.inventory.forms import AlsoAs
from moorings.inventory.values import Text, matching

_SERVICE_UPDATES = ("enabled", "types", "severities", "cooldown_days")


class LogDelivery(Arguments):
    destination: str
    destination_type: Literal["cloudwatch-logs", "kinesis-firehose"]
    log_format: Literal["text", "json"]
    log_type: Literal["slow-log", "engine-log"]


class NodeGroup(Arguments):
    node_group_id: str | None = None
    primary_availability_zone: str | None = None
    primary_outpost_arn: str | None = None
    replica_availability_zones: Many[str] | None = None
    replica_count: int | None = None
    replica_outpost_arns: Many[str] | None = None
    slots: str | None = None


class CacheArguments(Arguments):
    apply_immediately: bool = False
    at_rest_encryption_enabled: bool | None = None
    auth_token_update_strategy: str | None = None
    auto_minor_version_upgrade: bool | None = None
    automatic_failover_enabled: bool | None = None
    data_tiering_enabled: bool | None = None
    description: str | None = spelled("description", "replication_group_description")
    engine: str | None = None
    engine_version: str | None = None
    final_snapshot_identifier: str | None = None
    global_replication_group_id: str | None = None
    ip_discovery: str | None = None
    kms_key_id: str | None = None
    log_delivery_configurations: Many[LogDelivery] | None = spelled(
        "log_delivery_configurations", "log_delivery_configuration"
    )
    maintenance_window: str | None = None
    multi_az_enabled: bool | None = None
    network_type: str | None = None
    node_group_configurations: Many[NodeGroup] | None = spelled(
        "node_group_configurations", "node_group_configuration"
    )
    node_type: str | None = None
    notification_topic_arn: str | None = None
    num_cache_clusters: int | None = spelled("num_cache_clusters", "number_cache_clusters")
    num_node_groups: int | None = None
    parameter_group_name: str | None = None
    port: int | None = None
    preferred_cache_cluster_azs: Many[str] | None = spelled(
        "preferred_cache_cluster_azs", "availability_zones"
    )
    """Applies only if it lists one zone per cluster."""
    replicas_per_node_group: int | None = None
    security_group_ids: Many[str] | None = None
    security_group_names: Many[str] | None = None
    snapshot_arns: Many[str] | None = None
    snapshot_name: str | None = None
    snapshot_retention_limit: int | None = None
    snapshot_window: str | None = None
    subnet_group_name: str | None = None
    transit_encryption_enabled: bool | None = None
    """Also gives the cache a token, which is published as `db.auth_token`."""
    transit_encryption_mode: str | None = None
    user_group_ids: Many[str] | None = None


Mode = Literal["enabled", "disabled", "compatible"]


class ClusterMode(Arguments):
    """A block in older providers, and a word in newer ones."""

    mode: Mode | None = None
    num_node_groups: int | None = None
    replicas_per_node_group: int | None = None


def _as_block(value: Any) -> Any:
    return {"mode": value} if isinstance(value, str) else value


class ElasticacheValues(CacheArguments, EntryValues):
    OWN = ("defaults", "region", "parameter_group")
    RENAMED: ClassVar[Mapping[str, str]] = {
        "number_cache_clusters": "num_cache_clusters",
        "replication_group_description": "description",
    }
    REFUSED: ClassVar[Mapping[str, str]] = {
        "auth_token": SET_BY_MOORINGS,
        **{
            f"service_updates_{name}": "No provider applies service updates: remove it."
            for name in _SERVICE_UPDATES
        },
    }

    identifier: Annotated[
        str, matching(r"[\w.-]+", "a usable identifier", "Use letters, digits and `_.-`.")
    ]
    replication_group_id: str | None = None
    """Its name in AWS. Unset, it is the `identifier`."""
    cluster_mode: Annotated[One[ClusterMode], BeforeValidator(_as_block), AlsoAs(Mode)] | None = (
        None
    )
    """The older block, or just its `mode`."""
    parameter_group: Text | None = None
    """The path of a parameter-group file below `resources/`."""
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None
