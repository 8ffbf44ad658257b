"""elasticache: a Redis or Valkey replication group."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    EntryValues,
    Many,
    One,
    Timeouts,
    spelled,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.parameter_group import (
    parameter_group,
    require_successor,
)
from moorings.integrations.aws_resources.spec import Attribute, Outputs, Part, Spec, Unstored
from moorings.inventory.forms import AlsoAs
from moorings.inventory.values import Text, matching

if TYPE_CHECKING:
    from moorings.integrations.aws_resources.last_apply import Past

_GROUP_ID = re.compile(r"(?!.*--)[a-z]([a-z0-9-]{0,38}[a-z0-9])?")
_SERVICE_UPDATES = ("enabled", "types", "severities", "cooldown_days")
_ENDPOINTS = ("primary_endpoint_address", "configuration_endpoint_address")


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
    replicas_per_node_group: int | None = None
    security_group_ids: Many[str] | None = None
    security_group_names: Many[str] | None = None
    snapshot_arns: Many[str] | None = None
    snapshot_name: str | None = None
    snapshot_retention_limit: int | None = None
    snapshot_window: str | None = None
    subnet_group_name: str | None = None
    transit_encryption_enabled: bool | None = None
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
    cluster_mode: Annotated[One[ClusterMode], BeforeValidator(_as_block), AlsoAs(Mode)] | None = (
        None
    )
    parameter_group: Text | None = None
    timeouts: One[Timeouts] | None = None


class CacheSpec(Spec):
    kind: Literal["elasticache"] = "elasticache"
    group_id: str
    arguments: CacheArguments
    cluster_mode: str | None = None
    is_sharded: bool = False
    after: tuple[ResourceKey, ...] = ()
    timeouts: Timeouts | None = None
    auth_token: Unstored[str | None] = None

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(types.CACHE, self.identifier)

    def parts(self) -> Iterator[Part]:
        yield Part(*self.key, self.group_id, after=self.after)

    def outputs(self) -> Outputs:
        # A group has only one of the two, also when a parameter group of AWS's decides which.
        endpoints = _ENDPOINTS[::-1] if self.is_sharded else _ENDPOINTS
        outputs = {
            "db.endpoint": Attribute(*self.key, endpoints),
            "db.port": Attribute(*self.key, ("port",)),
        }
        if self.arguments.transit_encryption_enabled:
            outputs["db.auth_token"] = Attribute(*self.key, ("auth_token",), self.auth_token)
        return outputs

    def declared(self, key: ResourceKey) -> set[str]:
        is_filled_in = self.arguments.description == self.identifier
        return set(self.arguments.inputs()) - ({"description"} if is_filled_in else set())

    def restored(self, past: "Past") -> Self:
        return self.but(auth_token=past.secret(self.key, "authToken"))

    def carried_on(self, past: "Past") -> Self:
        if existing := past.state.cloud.get(self.key):
            require_successor(past, existing, self.arguments.parameter_group_name)
        spec = super().carried_on(past)
        if not self.arguments.transit_encryption_enabled:
            return spec
        return spec.but(auth_token=self.restored(past).auth_token or past.new_password(self.key))


def spec_of(entry: Entry) -> CacheSpec:
    values = entry.values(ElasticacheValues)
    home = entry.home(values.region)
    entry.note_two_names(types.CACHE, "number_cache_clusters", "num_cache_clusters")
    entry.note_two_names(types.CACHE, "replication_group_description", "description")
    group_id = (values.replication_group_id or entry.identifier).lower()
    if not _GROUP_ID.fullmatch(group_id):
        raise entry.fault(
            entry.at("replication_group_id", "identifier"),
            f"ElastiCache does not take `{group_id}` as an id",
            "Set a `replication_group_id` of up to 40 letters, digits and single hyphens.",
        )
    arguments = CacheArguments.among(values, description=values.description or entry.identifier)
    if mode := values.cluster_mode:
        arguments = arguments.but(**mode.but(mode=None).inputs())
    zones = arguments.preferred_cache_cluster_azs
    if zones and len(zones) != arguments.num_cache_clusters:
        origin = entry.at("availability_zones", "preferred_cache_cluster_azs")
        message = "these zones have no effect: AWS takes one for each of `number_cache_clusters`"
        entry.warn(origin, message, "List that many, or none.")
        arguments = arguments.but(preferred_cache_cluster_azs=None)
    group = None
    if values.parameter_group:
        group = parameter_group(
            entry, "elasticache", "parameter_group", values.parameter_group, home
        )
        arguments = arguments.but(parameter_group_name=group.identifier)
    return CacheSpec(
        identifier=entry.identifier,
        home=home,
        group_id=group_id,
        arguments=arguments,
        cluster_mode=mode.mode if mode else None,
        is_sharded=bool(group and group.value_of("cluster-enabled") == "yes"),
        after=(group.key,) if group else (),
        timeouts=values.timeouts,
    )
