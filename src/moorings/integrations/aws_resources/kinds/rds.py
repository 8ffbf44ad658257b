"""rds: a database or a replica, with its monitoring role and event subscriptions."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Literal, Self

from pydantic.alias_generators import to_snake

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.arguments import Timeouts
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.kms import key_named
from moorings.integrations.aws_resources.kinds.parameter_group import (
    LOGICAL_REPLICATION,
    ParameterGroupSpec,
    parameter_group,
    require_successor,
)
from moorings.integrations.aws_resources.kinds.rds_live import live_database
from moorings.integrations.aws_resources.kinds.rds_types import DATABASE, DATABASE_EVENTS, TYPES
from moorings.integrations.aws_resources.kinds.rds_upgrades import Update, check_update
from moorings.integrations.aws_resources.kinds.rds_values import (
    EventNotification,
    InstanceArguments,
    RdsValues,
)
from moorings.integrations.aws_resources.kinds.sns import TOPIC, SnsValues
from moorings.integrations.aws_resources.spec import (
    Attribute,
    Home,
    KeyRef,
    Lookups,
    Outputs,
    Part,
    PublishedLogin,
    Spec,
    Unstored,
    Value,
)
from moorings.inventory.access import SecretRef
from moorings.problems import Failure, Problem
from moorings.sources.shapes import JSON, SECRET_FIELD, fields

_MONITORING_SECONDS = 60
_MAX_ROLE_NAME = 64
_BACKUP_DAYS = {"none": 0, "low": 3, "medium": 7, "high": 7}
_MUST_BE_FALSE = {
    "medium": ("skip_final_snapshot",),
    "high": ("skip_final_snapshot", "delete_automated_backups"),
}


class Events(Value):
    name: str
    """Its name in state, which is Terraform's."""
    cloud_name: str
    topic: str
    topic_arn: str
    source_type: str
    categories: tuple[str, ...] = ()

    def carried_on(self, lookups: Lookups) -> Self:
        """Keeps the name that Terraform made up for an adopted one, to avoid a replacement."""
        held = lookups.state.cloud.get(ResourceKey(DATABASE_EVENTS, self.name))
        name = str(held and held.input("name"))
        return self.but(cloud_name=name) if name.startswith("terraform-") else self


class DatabaseSpec(Spec):
    kind: Literal["rds"] = "rds"
    arguments: InstanceArguments
    kms_key: KeyRef | None = None
    is_monitored: bool = False
    events: tuple[Events, ...] = ()
    after: tuple[ResourceKey, ...] = ()
    timeouts: Timeouts | None = None
    has_logical_replication: bool = False
    published_name: str = ""
    ca_cert_source: SecretRef | None = None

    login_of: str | None = None
    """The database whose user and password work here: itself, or a replica's source."""
    reset_password: str | None = None
    login_reset: str | None = None
    """The `reset_password` of the database `login_of`."""
    retired_password: str | None = None
    """The fingerprint of the password that a reset is to replace."""

    password: Unstored[str | None] = None
    ca_cert: Unstored[str | None] = None
    source_by_default: Unstored[str | None] = None
    """For a replica: its source, if that leaves its encryption to the default."""
    pending: Unstored[tuple[str, ...]] = ()
    """The arguments that AWS has been given already, and applies in the maintenance window."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(DATABASE, self.identifier)

    @property
    def monitoring_role(self) -> str:
        return f"{self.identifier}-enhanced-monitoring"

    @property
    def inherits_encryption(self) -> bool:
        """Returns True for a replica or a restore, which AWS encrypts as its source is."""
        given = self.arguments
        sources = (given.replicate_source_db, given.snapshot_identifier)
        return bool(any(sources) or given.restore_to_point_in_time)

    def declared(self, key: ResourceKey) -> set[str]:
        if key != self.key:
            return set()
        names = set(self.arguments.inputs())
        if self.arguments.replicate_source_db and not self.arguments.backup_retention_period:
            names.discard("backup_retention_period")
        return names

    def parts(self) -> Iterator[Part]:
        after = self.after + (self.kms_key.after if self.kms_key else ())
        if self.is_monitored:
            after += (ResourceKey(iam.ROLE_ATTACHMENT, self.monitoring_role),)
        yield Part(*self.key, self.identifier, after=after)
        if self.is_monitored:
            yield Part(iam.ROLE, self.monitoring_role, self.monitoring_role)
            yield Part(iam.ROLE_ATTACHMENT, self.monitoring_role)
        for events in self.events:
            topic = ResourceKey(TOPIC, events.topic)
            yield Part(DATABASE_EVENTS, events.name, events.cloud_name, after=(topic,))

    def outputs(self) -> Outputs:
        outputs: dict[str, str | Attribute | None] = {
            "db.host": Attribute(*self.key, ("address",)),
            "db.port": Attribute(*self.key, ("port",)),
            "db.name": self.published_name,
        }
        if login := self.login_of:
            outputs["db.user"] = Attribute(DATABASE, login, ("username",))
            outputs["db.password"] = Attribute(DATABASE, login, ("password",), self.password)
        if self.ca_cert_source:
            outputs["db.ca_cert"] = self.ca_cert
        if self.reset_password:
            outputs["reset_password"] = self.reset_password
        return outputs

    def restored(self, lookups: Lookups) -> Self:
        key = self.kms_key and self.kms_key.pinned(lookups, self.home.region)
        return self._with_secrets(lookups).but(kms_key=key)

    def _stored_password(self, lookups: Lookups) -> str | None:
        return lookups.secret(ResourceKey(DATABASE, self.login_of or ""), "password")

    def _with_secrets(self, lookups: Lookups) -> Self:
        ca_cert = self.ca_cert_source and lookups.context.secrets.exact(self.ca_cert_source)
        return self.but(password=self._stored_password(lookups), ca_cert=ca_cert)

    def carried_on(self, lookups: Lookups) -> Self:
        spec = super().carried_on(lookups)._with_secrets(lookups)._with_password(lookups)
        spec = spec.but(
            kms_key=self.kms_key and self.kms_key.found(lookups, self.home.region),
            events=tuple(events.carried_on(lookups) for events in self.events),
        )
        if (existing := lookups.state.cloud.get(self.key)) is None:
            self._check_new_replica(lookups)
            return spec
        require_successor(lookups, existing, self.arguments.parameter_group_name)
        self._check_promotion(existing)
        region, replicates = self.home.region, self.has_logical_replication
        update = Update(self.identifier, region, self.arguments, replicates)
        return spec.but(pending=check_update(update, lookups.cloud))

    def removal_problems(self, lookups: Lookups) -> Iterator[Problem]:
        """Yields an error if deletion protection was turned on since the state last saw it."""
        held = lookups.state.cloud.get(self.key)
        live = held and live_database(lookups.cloud, self.identifier, self.home.region)
        if held and live and live.is_protected and not TYPES[DATABASE].protection(held):
            yield Problem(
                "deletion_protected",
                f"database {self.identifier} would be deleted, but has deletion protection on",
                "Restore its entry with `deletion_protection: false` and apply that first.",
            )

    @property
    def login(self) -> PublishedLogin:
        given = self.arguments
        address = self.home.region, given.port, given.username, given.db_name
        return PublishedLogin(self.key, "password", self.login_of, address)

    def has_new_secret(self, lookups: Lookups) -> bool:
        old = lookups.spec(DatabaseSpec, self.identifier) or self
        return self.password != old._stored_password(lookups)

    def as_adopted(self, state: StackState, old_output: Callable[[str], str]) -> Self:
        """Records the `reset_password` that Terraform carried out, so that another stays due."""
        is_held = self.key in state.cloud
        return self if is_held else self.but(reset_password=old_output("reset_password") or None)

    def _check_new_replica(self, lookups: Lookups) -> None:
        """Checks its encryption against its source's in state, if no file gives that."""
        if (source := self.source_by_default) is None:
            return
        held = lookups.state.cloud.get(ResourceKey(DATABASE, source))
        is_encrypted = held is None or bool(held.output("storageEncrypted"))
        if self.arguments.storage_encrypted and not is_encrypted:
            message = f"replica {self.identifier} cannot be encrypted while {source} is not"
            raise Failure.of("invalid_value", message, "Remove its `storage_encrypted`.")
        if is_encrypted and self.arguments.replicate_source_db != source and not self.kms_key:
            raise Failure.of(
                "missing_field",
                f"{source} is encrypted, so its replica in another region needs `kms_key_id`",
                f"Name a key in {self.home.region} in the `overrides` of {self.identifier}.",
            )

    def _check_promotion(self, existing: Resource) -> None:
        """Refuses a promotion that would replace the replica, which may be the last copy."""
        if self.arguments.replicate_source_db or not existing.input("replicateSourceDb"):
            return
        wanted = {"dbName": self.arguments.db_name, "username": self.arguments.username}
        for field, value in wanted.items():
            if value and (inherited := existing.output(field)) and value != inherited:
                raise Failure.of(
                    "invalid_value",
                    f"promoting {self.identifier} with another {to_snake(field)} would replace it",
                    f"Set `{to_snake(field)}: {inherited}` in `overrides`, as its source had.",
                )

    def _with_password(self, lookups: Lookups) -> Self:
        """Returns the spec with a new password, if it has none or a reset is due.

        The record is stored before the database changes, so it cannot say that a reset is done.
        It names the password that has to go, so an interrupted run leaves the reset due.
        """
        if self.login_of is None:
            return self
        login = ResourceKey(DATABASE, self.login_of)
        old = lookups.spec(DatabaseSpec, self.login_of)
        is_reset = old is not None and old.reset_password != self.login_reset
        if not self.password:
            existing = lookups.state.cloud.get(login)
            if existing and not (is_reset or existing.input("replicateSourceDb")):
                message = f"the state has database {self.login_of}, but not its password"
                remedy = "Change its `reset_password` to have a new one made."
                raise Failure.of("password_unknown", message, remedy)
            return self.but(password=lookups.new_password(login))
        if old is None:
            return self
        # This fingerprint tells it from its successor, and is too short to recover it.
        current = hashlib.sha256(self.password.encode()).hexdigest()[:8]
        # After a failed update, a plugin may store the new password though AWS never took it.
        is_in_doubt = old.retired_password and lookups.state.cloud[login].is_unfinished
        if is_reset or old.retired_password == current or is_in_doubt:
            return self.but(password=lookups.new_password(login), retired_password=current)
        return self


def spec_of(entry: Entry, values: RdsValues) -> DatabaseSpec:
    home = _home_of(entry)
    _check_backups(entry, values)
    entry.note_two_names(DATABASE, "name", "db_name")
    groups = _parameter_groups(entry, values, home)
    interval = values.monitoring_interval
    if values.enhanced_monitoring and interval is None:
        interval = _MONITORING_SECONDS
    # Without a name for it, the provider refuses to delete the database.
    final_snapshot = None if values.skip_final_snapshot else f"{entry.identifier}-final"
    spec = DatabaseSpec(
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
        for key in (key for key in ("engine", "username") if not getattr(values, key)):
            remedy = "Set it in the defaults file or in `overrides`."
            raise entry.fault("defaults", f"`{key}` is missing", remedy, "missing_field")
    return spec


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
    # AWS takes no source id without a source type.
    source_type = listed.source_type or "db-instance"
    return Events(
        name=f"{topic}_{listed.source_type}_aws_db_event_subscription",
        cloud_name=f"{entry.identifier}-{topic}-{source_type}",
        topic=topic,
        topic_arn=home.arn("sns", values.name),
        source_type=source_type,
        categories=tuple(sorted({*listed.event_categories})),
    )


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
    if theirs.replica_source or not theirs.backup_retention_period:
        remedy = "Name a database that is no replica, with a `backup_retention_period` above 0."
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
        address, subnets = their_home.arn("rds", f"db:{name}"), values.db_subnet_group_name
        if not subnets or (is_encrypted and not spec.kms_key):
            missing = "kms_key_id" if subnets else "db_subnet_group_name"
            message = f"a replica in another region than its source needs `{missing}`"
            raise entry.fault(origin, message, f"Name one in {spec.home.region}.", "missing_field")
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
    return replica.but(
        after=(*spec.after, ResourceKey(DATABASE, name)),
        published_name=values.output_resource_db_name or theirs.db_name or "",
        login_of=None if theirs.replicate_source_db else name,
        login_reset=theirs.reset_password or None,
        source_by_default=name if is_default and not is_copy else None,
    )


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
