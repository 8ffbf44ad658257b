"""rds: a database or a replica, with its monitoring and events."""

import contextlib

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import rds_checks
from moorings.integrations.aws_resources.kinds.kms import key_named
from moorings.integrations.aws_resources.kinds.parameter_group import (
    LOGICAL_REPLICATION,
    ParameterGroupSpec,
    parameter_group,
)
from moorings.integrations.aws_resources.kinds.rds_spec import DatabaseSpec, Events
from moorings.integrations.aws_resources.kinds.rds_types import DATABASE, DATABASE_EVENTS, TYPES
from moorings.integrations.aws_resources.kinds.rds_values import (
    EventNotification,
    InstanceArguments,
    RdsValues,
)
from moorings.integrations.aws_resources.kinds.sns import SnsValues
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.misreadings import Doubt
from moorings.integrations.aws_resources.objections import Objection, in_lower_case
from moorings.integrations.aws_resources.spec import (
    Home,
)
from moorings.inventory.access import SecretRef
from moorings.problems import Failure, Origin
from moorings.sources.shapes import JSON, SECRET_FIELD, fields

__all__ = ["KIND", "DatabaseSpec"]

_MONITORING_SECONDS = 60
_MAX_ROLE_NAME = 64
_BACKUP_DAYS = {"none": 0, "low": 3, "medium": 7, "high": 7}
_MUST_BE_FALSE = {
    "medium": ("skip_final_snapshot",),
    "high": ("skip_final_snapshot", "delete_automated_backups"),
}


def spec_of(entry: Entry, values: RdsValues) -> DatabaseSpec:
    home = _home_of(entry)
    _check_backups(entry, values)
    groups = _parameter_groups(entry, values, home)
    family = groups[0].family if groups else None
    entry.refuse(rds_checks.objections(entry, values, home.region, family))
    values = values.but(**in_lower_case(values, *rds_checks.LOWER_CASE))
    interval = values.monitoring_interval
    if values.enhanced_monitoring and interval is None:
        interval = _MONITORING_SECONDS
    # Without a name for it, the provider refuses to delete the database.
    final_snapshot = None if values.skip_final_snapshot else f"{entry.identifier}-final"
    key, origin = ResourceKey(DATABASE, entry.identifier), entry.at("lifecycle")
    guards = guards_of(entry, values.lifecycle, [key], InstanceArguments, origin, ["kms_key_id"])
    spec = DatabaseSpec(
        guards=guards or None,
        identifier=entry.identifier,
        home=home,
        arguments=InstanceArguments.among(
            values,
            availability_zone=None if values.multi_az else values.availability_zone or None,
            db_name=values.db_name or None,
            final_snapshot_identifier=values.final_snapshot_identifier or final_snapshot,
            monitoring_interval=interval if values.enhanced_monitoring else None,
            parameter_group_name=groups[0].identifier if groups else values.parameter_group_name,
        ),
        kms_key=key_named(entry, values.kms_key_id, home.region, entry.at("kms_key_id")),
        is_monitored=values.enhanced_monitoring,
        events=tuple(_events(entry, listed, home) for listed in values.event_notifications),
        after=tuple(group.key for group in groups),
        timeouts=values.timeouts,
        has_logical_replication=bool(groups) and groups[0].value_of(LOGICAL_REPLICATION) == "1",
        published_name=values.output_resource_db_name or values.db_name or "",
        name_of=_name_of(entry.identifier, values, values),
        ca_cert_source=SecretRef.of(values.ca_cert) if values.ca_cert else None,
        login_of=entry.identifier,
        reset_password=values.reset_password or None,
        login_reset=values.reset_password or None,
    )
    if spec.is_monitored and len(spec.monitoring_role) > _MAX_ROLE_NAME:
        message = f"the role name {spec.monitoring_role} is over IAM's {_MAX_ROLE_NAME} characters"
        raise entry.fault("enhanced_monitoring", message, "Shorten the identifier.")
    if values.auto_minor_version_upgrade is not False and "." in (values.engine_version or ""):
        message = "AWS will upgrade this database past its `engine_version`, which then fails runs"
        remedy = "Set `auto_minor_version_upgrade: false`."
        entry.warn(entry.at("auto_minor_version_upgrade", "defaults"), message, remedy, "unpinned")
    if values.replica_source:
        return _replica_of(entry, spec, values.replica_source)
    if values.replicate_source_db:
        return _as_replica(spec).but(login_of=None)
    if not (values.snapshot_identifier or values.restore_to_point_in_time):
        for name in (name for name in ("engine", "username") if not getattr(values, name)):
            remedy = "Set it in the defaults file or in `overrides`."
            raise entry.fault("defaults", f"`{name}` is missing", remedy, "missing_field")
    return spec


def _name_of(identifier: str, source: RdsValues, values: RdsValues) -> str | None:
    is_restore = source.snapshot_identifier or source.restore_to_point_in_time
    ignored = source.lifecycle.ignore_changes if source.lifecycle else ()
    is_ignored = not {"all", "name", "db_name"}.isdisjoint(ignored)
    may_differ = is_ignored or (is_restore and source.db_name)
    return identifier if may_differ and not values.output_resource_db_name else None


def _home_of(entry: Entry) -> Home:
    values = entry.values(RdsValues)
    zone = values.availability_zone
    if not zone:
        return entry.home(values.region)
    if values.region not in (None, zone[:-1]):
        message = f"zone {zone} is not in region {values.region}"
        raise entry.fault("availability_zone", message, "Correct one of them.")
    return entry.home(zone[:-1], "availability_zone")


def _check_backups(entry: Entry, values: RdsValues) -> None:
    if (classification := values.data_classification) is None:
        return
    impact = classification.loss_impact
    needs = [
        f"`{key}: false`"
        for key in _MUST_BE_FALSE.get(impact, ())
        if getattr(values, key) is not False
    ]
    if (values.backup_retention_period or 0) < _BACKUP_DAYS[impact]:
        needs.append(f"a `backup_retention_period` of {_BACKUP_DAYS[impact]} or more")
    if needs:
        message = f"a loss impact of {impact} needs {' and '.join(needs)}"
        remedy = "Set that in the defaults file or in `overrides`."
        raise entry.fault(classification.at("loss_impact"), message, remedy)


def _parameter_groups(entry: Entry, values: RdsValues, home: Home) -> list[ParameterGroupSpec]:
    """Returns the entry's parameter groups, the attached one first."""
    if values.old_parameter_group and not values.parameter_group:
        message = "`old_parameter_group` needs a `parameter_group`"
        raise entry.fault("old_parameter_group", message, "Name the new group's file too.")
    groups = [
        parameter_group(entry, "rds", field, path, home)
        for field in ("parameter_group", "old_parameter_group")
        if (path := getattr(values, field))
    ]
    if len(groups) != len({group.identifier for group in groups}):
        message = f"both parameter groups are named {groups[0].identifier}"
        raise entry.fault("old_parameter_group", message, "Give the new one its own `name`.")
    return groups


def _events(entry: Entry, listed: EventNotification, home: Home) -> Events:
    topic, origin = listed.destination, listed.at("destination")
    if topic.startswith("arn:"):
        raise entry.fault(origin, "`destination` takes no ARN", "Name an sns entry's `identifier`.")
    sibling = entry.sibling("sns", topic, origin)
    values = sibling.values(SnsValues)
    entry.require_region(home.region, sibling, SnsValues, f"topic {topic}", origin)
    if values.fifo_topic:
        raise entry.fault(
            origin, f"RDS cannot notify the FIFO topic {topic}", "Name a standard one."
        )
    # AWS takes no source id without a source type.
    source_type = listed.source_type or "db-instance"
    old_name = f"{topic}_{listed.source_type}_aws_db_event_subscription"
    name = _subscription_name(entry, listed, old_name)
    return Events(
        name=name,
        old_name=None if name == old_name else old_name,
        cloud_name=f"{entry.identifier}-{topic}-{source_type}",
        topic=topic,
        topic_arn=home.arn("sns", values.name),
        source_type=source_type,
        categories=tuple(sorted({*listed.event_categories})),
    )


def _subscription_name(entry: Entry, listed: EventNotification, old_name: str) -> str:
    """Returns Terraform's name, which lacks the database's, unless another database has it too."""
    own_name = f"{entry.identifier}_{old_name}"
    if entry.applied.holder(ResourceKey(DATABASE_EVENTS, own_name)):
        return own_name
    if holder := entry.applied.holder(ResourceKey(DATABASE_EVENTS, old_name)):
        return old_name if holder == entry.identifier else own_name
    for other in (other for other in entry.siblings.of_kind("rds") if other is not entry):
        # A faulty entry reports itself.
        with contextlib.suppress(Failure):
            theirs = other.values(RdsValues).event_notifications
            if (listed.destination, listed.source_type) in (
                (one.destination, one.source_type) for one in theirs
            ):
                return own_name
    return old_name


def _as_replica(spec: DatabaseSpec, **changes: object) -> DatabaseSpec:
    """Drops the engine and login, which a replica inherits, and the final snapshot."""
    unset = dict.fromkeys(("engine", "username", "db_name", "final_snapshot_identifier"))
    return spec.but(arguments=spec.arguments.but(**unset, skip_final_snapshot=True, **changes))


def _replica_of(entry: Entry, spec: DatabaseSpec, name: str) -> DatabaseSpec:
    values, origin = entry.values(RdsValues), entry.at("replica_source")
    if values.replicate_source_db:
        message = "`replica_source` and `replicate_source_db` exclude each other"
        raise entry.fault(origin, message, "Keep one.")
    source = entry.sibling("rds", name, origin)
    theirs, their_home = source.values(RdsValues), _home_of(source)
    first = _first_source(entry, origin)
    if not theirs.backup_retention_period:
        remedy = f"Give {name} a `backup_retention_period` above 0."
        raise entry.fault(origin, f"{name} keeps no backups, so it can have no replica", remedy)
    # AWS encrypts a replica as its source is. Told otherwise, every plan would replace it.
    is_encrypted = theirs.storage_encrypted or values.storage_encrypted
    is_default = theirs.storage_encrypted is None
    if is_default:
        is_encrypted = is_encrypted or None
    is_copy = (
        theirs.replicate_source_db or theirs.snapshot_identifier or theirs.restore_to_point_in_time
    )
    address, subnets = name, None
    if their_home.region != spec.home.region:
        address, subnets = their_home.arn("rds", f"db:{name}"), spec.arguments.db_subnet_group_name
        if not subnets or (is_encrypted and not spec.kms_key):
            missing = "kms_key_id" if subnets else "db_subnet_group_name"
            message = f"a replica in another region than its source needs `{missing}`"
            raise entry.fault(origin, message, f"Name one in {spec.home.region}.", "missing_field")
    else:
        entry.refuse(rds_checks.as_replica(values, theirs))
    if is_encrypted and theirs.storage_encrypted is False:
        message = f"a replica cannot be encrypted while its source {name} is not"
        raise entry.fault("storage_encrypted", message, "Give both the same `storage_encrypted`.")
    replica = _as_replica(
        spec,
        replicate_source_db=address,
        db_subnet_group_name=subnets,
        backup_retention_period=0,
        storage_encrypted=is_encrypted,
    )
    original = first.values(RdsValues)
    published = values.output_resource_db_name or original.db_name or ""
    if first is not source:
        message = f"{name} is a replica and keeps no backups, so AWS makes no replica of it"
        remedy = f"Write `replica_source: {first.identifier}`."
        entry.refuse([Objection(origin, message, remedy, if_new=(spec.key,))])
        why, remedy = "found no name in a replica", f"Set `output_resource_db_name: {published}`."
        doubt = Doubt("db.name", published, why, remedy, output="db_name")
        if not values.output_resource_db_name and (kept := entry.kept(doubt, origin)) is not None:
            published = kept
    return replica.but(
        after=(*spec.after, ResourceKey(DATABASE, name)),
        published_name=published,
        name_of=_name_of(first.identifier, original, values),
        login_of=None if original.replicate_source_db else first.identifier,
        login_reset=original.reset_password or None,
        source_by_default=name if is_default and not is_copy else None,
    )


def _first_source(replica: Entry, origin: Origin) -> Entry:
    """Returns the database at the start of a chain of replicas."""
    chain = [replica]
    while name := chain[-1].values(RdsValues).replica_source:
        if (source := replica.sibling("rds", name, origin)) in chain:
            remedy = "Name a database that is no replica."
            raise replica.fault(origin, f"{name} would be a replica of itself", remedy)
        chain.append(source)
    return chain[-1]


KIND = Kind(
    spec=DatabaseSpec,
    values=RdsValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceRDS_v1",
    graphql_fields=fields(
        "region defaults availability_zone parameter_group old_parameter_group replica_source "
        "output_resource_db_name reset_password enhanced_monitoring managed_by_erv2 delete",
        overrides=JSON,
        ca_cert=SECRET_FIELD,
        event_notifications=fields("destination source_type event_categories"),
        data_classification=fields("loss_impact"),
        blue_green_deployment=fields(
            "enabled switchover switchover_timeout delete", target=fields("__typename")
        ),
    ),
    types=TYPES,
)
