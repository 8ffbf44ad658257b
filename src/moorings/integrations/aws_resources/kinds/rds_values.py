"""What files may say about an rds entry."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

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
from moorings.integrations.aws_resources.namespaces import Fields
from moorings.inventory.models import SecretField
from moorings.inventory.values import Text, matching

DatabaseName = Annotated[
    str,
    matching(
        r"([a-zA-Z]\w{1,62})?",
        "a database's name",
        "Start with a letter, and use 2 to 63 letters, digits or `_`.",
    ),
]
Zone = Annotated[
    str, matching(r"([a-z]{2,4}(-[a-z]+)+-\d+[a-z])?", "a zone", "Write one such as us-east-1a.")
]
Engine = Annotated[str, matching(r"[a-zA-Z0-9-]+", "an engine", "Write postgres or mysql.")]
SourceType = Annotated[str, matching(r"[a-z-]+", "a source type", "Write one such as db-instance.")]


class BlueGreenUpdate(Arguments):
    enabled: bool = False


class PointInTime(Arguments):
    restore_time: str | None = None
    source_db_instance_automated_backups_arn: str | None = None
    source_db_instance_identifier: str | None = None
    source_dbi_resource_id: str | None = None
    use_latest_restorable_time: bool | None = None


class S3Import(Arguments):
    bucket_name: str
    bucket_prefix: str | None = None
    ingestion_role: str
    source_engine: str
    source_engine_version: str


class InstanceArguments(Arguments):
    instance_class: Text
    allocated_storage: int | None = None
    allow_major_version_upgrade: bool | None = None
    apply_immediately: bool = False
    auto_minor_version_upgrade: bool | None = None
    availability_zone: Zone | None = None
    """Its zone, which also decides the region. With `multi_az`, AWS picks the zones."""
    backup_retention_period: int | None = None
    backup_target: str | None = None
    backup_window: str | None = None
    blue_green_update: One[BlueGreenUpdate] | None = None
    ca_cert_identifier: str | None = None
    character_set_name: str | None = None
    copy_tags_to_snapshot: bool | None = None
    custom_iam_instance_profile: str | None = None
    customer_owned_ip_enabled: bool | None = None
    database_insights_mode: str | None = None
    db_name: DatabaseName | None = spelled("db_name", "name")
    db_subnet_group_name: str | None = None
    dedicated_log_volume: bool | None = None
    delete_automated_backups: bool | None = None
    deletion_protection: bool | None = None
    domain: str | None = None
    domain_auth_secret_arn: str | None = None
    domain_dns_ips: Many[str] | None = None
    domain_fqdn: str | None = None
    domain_iam_role_name: str | None = None
    domain_ou: str | None = None
    enabled_cloudwatch_logs_exports: Many[str] | None = None
    engine: Engine | None = None
    engine_lifecycle_support: str | None = None
    engine_version: Text | None = None
    final_snapshot_identifier: str | None = None
    iam_database_authentication_enabled: bool | None = None
    iops: int | None = None
    license_model: str | None = None
    maintenance_window: str | None = None
    max_allocated_storage: int | None = None
    monitoring_interval: int | None = None
    monitoring_role_arn: str | None = None
    multi_az: bool | None = None
    nchar_character_set_name: str | None = None
    network_type: str | None = None
    option_group_name: str | None = None
    parameter_group_name: str | None = None
    performance_insights_enabled: bool | None = None
    performance_insights_kms_key_id: str | None = None
    performance_insights_retention_period: int | None = None
    port: int | None = None
    publicly_accessible: bool | None = None
    replica_mode: str | None = None
    replicate_source_db: str | None = None
    restore_to_point_in_time: One[PointInTime] | None = None
    s3_import: One[S3Import] | None = None
    skip_final_snapshot: bool | None = None
    snapshot_identifier: str | None = None
    storage_encrypted: bool | None = None
    storage_throughput: int | None = None
    storage_type: str | None = None
    timezone: str | None = None
    upgrade_storage_config: bool | None = None
    username: str | None = None
    vpc_security_group_ids: Many[str] | None = None


class EventNotification(Fields):
    destination: Text
    """The `identifier` of an sns entry in the same region."""
    source_type: SourceType | None = None
    """Unset, it is `db-instance`."""
    event_categories: Many[str] = ()


class DataClassification(Fields):
    loss_impact: Literal["none", "low", "medium", "high"] = "none"
    """`low` needs 3 days of backups. `medium` needs 7 and `skip_final_snapshot: false`, and `high`
    also `delete_automated_backups: false`."""


class RdsValues(InstanceArguments, EntryValues):
    OWN = (
        *("defaults", "region", "availability_zone", "parameter_group", "old_parameter_group"),
        *("enhanced_monitoring", "replica_source", "output_resource_db_name", "reset_password"),
        *("ca_cert", "event_notifications", "data_classification"),
    )
    LEFT_OUT = ("blue_green_deployment",)
    RENAMED: ClassVar[Mapping[str, str]] = {"name": "db_name"}
    REFUSED: ClassVar[Mapping[str, str]] = {
        "identifier_prefix": SET_BY_MOORINGS,
        **dict.fromkeys(
            ("password", "password_wo", "manage_master_user_password"),
            "Moorings makes the password, and `reset_password` changes it: remove this.",
        ),
    }

    identifier: Annotated[
        str,
        matching(
            r"(?!.*--)[a-z]([a-z0-9-]{0,61}[a-z0-9])?",
            "a database's identifier",
            "Start with a letter, and use up to 63 of a-z, 0-9 and single hyphens.",
        ),
    ]
    ca_cert: SecretField | None = None
    """A Vault secret, whose value is published as `db.ca_cert`."""
    data_classification: DataClassification | None = None
    """Makes weak backups an error."""
    enhanced_monitoring: bool = False
    """Adds the role that monitoring needs. `monitoring_interval` is then 60 unless set."""
    event_notifications: Many[EventNotification] = ()
    """Topics that get the database's events."""
    kms_key_id: str | None = None
    """A key's ARN, or the `identifier` of a kms entry."""
    old_parameter_group: Text | None = None
    """The former parameter-group file, whose group is kept during a major upgrade."""
    output_resource_db_name: str | None = None
    """Is published as `db.name`, in place of the database's name."""
    parameter_group: Text | None = None
    """The path of a parameter-group file below `resources/`."""
    replica_source: str | None = None
    """The `identifier` of the rds entry of which this one is a read replica."""
    reset_password: str | None = None
    """Any text. Adding, changing or removing it gives the database a new password."""
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None
