"""elasticache: a Redis or Valkey replication group."""

import re
from collections.abc import Iterator
from typing import Any, Literal, Self

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource
from moorings.integrations.aws_resources.arguments import (
    Timeouts,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import elasticache_checks
from moorings.integrations.aws_resources.kinds import parameter_group as groups
from moorings.integrations.aws_resources.kinds.elasticache_live import pending_of
from moorings.integrations.aws_resources.kinds.elasticache_removals import ON_REMOVAL
from moorings.integrations.aws_resources.kinds.elasticache_values import (
    CacheArguments,
    ElasticacheValues,
)
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import in_lower_case
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.pending import Pending, agreed, surprises
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut
from moorings.integrations.aws_resources.spec import Lookups, PublishedLogin, Spec, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.problems import Problem
from moorings.sources.shapes import JSON, fields

CACHE = "aws:elasticache/replicationGroup:ReplicationGroup"

_GROUP_ID = re.compile(r"(?!.*--)[a-z]([a-z0-9-]{0,38}[a-z0-9])?")
_ENDPOINTS = ("primary_endpoint_address", "configuration_endpoint_address")


class CacheSpec(Spec):
    kind: Literal["elasticache"] = "elasticache"
    group_id: str
    arguments: CacheArguments
    cluster_mode: str | None = None
    is_sharded: bool = False
    after: tuple[ResourceKey, ...] = ()
    timeouts: Timeouts | None = None
    keeps_token: bool | None = None
    """Whether it has a token, if its transit encryption stays other than the files say."""
    is_token_new: bool | None = None
    """After a failed update, the plugin stores a new token though AWS may never have taken it."""
    auth_token: Unstored[str | None] = None
    pending: Unstored[tuple[str, ...]] = ()
    """The arguments that AWS has been given already, and applies in the maintenance window."""

    @property
    def has_token(self) -> bool:
        is_declared = bool(self.arguments.transit_encryption_enabled)
        return is_declared if self.keeps_token is None else self.keeps_token

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(CACHE, self.identifier)

    def parts(self) -> Iterator[Part]:
        yield Part(*self.key, self.group_id, after=self.after)

    def outputs(self) -> Outputs:
        # A group has only one of the two, also when a parameter group of AWS's decides which.
        endpoints = _ENDPOINTS[::-1] if self.is_sharded else _ENDPOINTS
        outputs = {
            "db.endpoint": Attribute(*self.key, endpoints),
            "db.port": Attribute(*self.key, ("port",)),
        }
        if self.has_token:
            outputs["db.auth_token"] = Attribute(*self.key, ("auth_token",), self.auth_token)
        return outputs

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        mode = {"cluster_mode": self.cluster_mode} if self.cluster_mode else {}
        return self.arguments.inputs() | mode

    def declared(self, key: ResourceKey) -> set[str]:
        is_filled_in = self.arguments.description == self.identifier
        return set(self.arguments_of(key)) - ({"description"} if is_filled_in else set())

    def restored(self, lookups: Lookups) -> Self:
        return self.but(auth_token=lookups.secret(self.key, "authToken"))

    def carried_on(self, lookups: Lookups) -> Self:
        if existing := lookups.state.cloud.get(self.key):
            groups.require_successor(lookups, existing, self.arguments.parameter_group_name)
        waiting = () if self.arguments.apply_immediately else self._waiting(lookups)
        return self.but(pending=agreed(self.arguments, waiting))._with_token(lookups)

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        subject, ignored = f"cache {self.identifier}", self.ignored(self.key)
        return surprises(subject, self.arguments, self._waiting(lookups), ignored)

    def _waiting(self, lookups: Lookups) -> Pending:
        is_held = self.key in lookups.state.cloud
        return pending_of(lookups.cloud, self.group_id, self.home.region) if is_held else ()

    def _with_token(self, lookups: Lookups) -> Self:
        token, old = self.restored(lookups).auth_token, lookups.spec(CacheSpec, self.identifier)
        existing = lookups.state.cloud.get(self.key)
        if existing and "transit_encryption_enabled" in self.ignored(self.key):
            is_on = bool(existing.output("transitEncryptionEnabled"))
            if is_on != bool(self.arguments.transit_encryption_enabled):
                return self.but(auth_token=token, keeps_token=bool(token))
        if self.arguments.transit_encryption_enabled:
            is_in_doubt = existing and existing.is_unfinished and old and old.is_token_new
            if token and not is_in_doubt:
                return self.but(auth_token=token)
            new = lookups.new_password(self.key)
            return self.but(auth_token=new, is_token_new=True if existing else None)
        if self.arguments.transit_encryption_enabled is None and token and old and old.has_token:
            return self.but(auth_token=token, keeps_token=True)
        return self

    @property
    def login(self) -> PublishedLogin:
        address = self.home.region, self.arguments.port, self.group_id, self.is_sharded
        return PublishedLogin(self.key, "token", self.identifier, address)

    def has_new_secret(self, lookups: Lookups) -> bool:
        return self.auth_token != lookups.secret(self.key, "authToken")

    def why_secret_is_needed(self, old: OldResource) -> str:
        # Turning encryption on is a change like any other, and brings a new token.
        was_on = old.attributes.get("transit_encryption_enabled")
        stays_on = was_on and self.arguments.transit_encryption_enabled
        return "Moorings would otherwise lock its clients out with a new one." if stays_on else ""


def spec_of(entry: Entry, values: ElasticacheValues) -> CacheSpec:
    home = entry.home(values.region)
    group_id = (values.replication_group_id or entry.identifier).lower()
    if not _GROUP_ID.fullmatch(group_id):
        raise entry.fault(
            entry.at("replication_group_id", "identifier"),
            f"ElastiCache does not take `{group_id}` as an id",
            "Set a `replication_group_id` of up to 40 letters, digits and single hyphens.",
        )
    arguments = CacheArguments.among(values, description=values.description or entry.identifier)
    arguments = arguments.but(**in_lower_case(arguments, *elasticache_checks.LOWER_CASE))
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
        group = groups.parameter_group(
            entry, "elasticache", "parameter_group", values.parameter_group, home
        )
        arguments = arguments.but(parameter_group_name=group.identifier)
    family = group.family if group else None
    entry.refuse(elasticache_checks.objections(arguments, home.region, family))
    key, origin = ResourceKey(CACHE, entry.identifier), entry.at("lifecycle")
    guards = guards_of(entry, values.lifecycle, [key], CacheArguments, origin, ["cluster_mode"])
    return CacheSpec(
        guards=guards or None,
        identifier=entry.identifier,
        home=home,
        group_id=group_id,
        arguments=arguments,
        cluster_mode=mode.mode if mode else None,
        is_sharded=bool(group and group.value_of("cluster-enabled") == "yes"),
        after=(group.key,) if group else (),
        timeouts=values.timeouts,
    )


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    field = "snapshotRetentionLimit"
    yield from cut("snapshot_retention_limit", "snapshots", live.get(field), wanted.get(field, 0))


def _changed_by_aws(applied: Values, live: Values) -> Iterator[str]:
    # A failover moves the primaries. The numbers of nodes and groups are arguments of their own.
    yield "nodeGroupConfigurations"
    majors = {str(side.get("engineVersion")).partition(".")[0] for side in (applied, live)}
    if applied.get("autoMinorVersionUpgrade") in (True, "true") and len(majors) == 1:
        yield "engineVersion"


_TAGS = TagCall(
    "elasticache",
    parameter="ResourceName",
    listed_at="TagList",
    busy=("InvalidReplicationGroupState",),
)
_CACHE = CloudType(
    "aws_elasticache_replication_group",
    "cache",
    "all its data",
    is_store=True,
    named_by="replicationGroupId",
    find=FindCall("elasticache", "DescribeReplicationGroups", "ReplicationGroupId"),
    tags=_TAGS,
    importing=Importing(
        carried=("engine_version", "snapshot_arns", "snapshot_name"),
        as_declared=(
            *("apply_immediately", "auth_token_update_strategy", "final_snapshot_identifier"),
            "preferred_cache_cluster_azs",
        ),
        secret="auth_token",
        output="db_auth_token",
    ),
    reset=(
        *("automatic_failover_enabled", "description", "kms_key_id", "multi_az_enabled"),
        *("log_delivery_configurations", "notification_topic_arn", "snapshot_retention_limit"),
        *("port", "snapshot_arns", "snapshot_name", "user_group_ids"),
    ),
    on_removal=ON_REMOVAL,
    shortenings=_shortenings,
    restored_from=("snapshotName", "snapshotArns"),
    changed_by_aws=_changed_by_aws,
    unseen_by_drift="caches' tokens and changes that wait for their maintenance window",
)
_PARAMETERS = CloudType(
    "aws_elasticache_parameter_group",
    "cache parameter group",
    find=FindCall("elasticache", "DescribeCacheParameterGroups", "CacheParameterGroupName"),
    tags=_TAGS,
    collision_remedy=groups.COLLISION_REMEDY,
)

KIND = Kind(
    spec=CacheSpec,
    values=ElasticacheValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceElastiCache_v1",
    graphql_fields=fields("region defaults parameter_group managed_by_erv2 delete", overrides=JSON),
    types={CACHE: _CACHE, groups.GROUP_TYPES["elasticache"]: _PARAMETERS},
)
