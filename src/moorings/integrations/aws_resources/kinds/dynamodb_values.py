"""What files may say about a dynamodb entry."""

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
from moorings.inventory.values import Region, Tags, Text, matching


class TableAttribute(Arguments):
    name: str
    type: Literal["S", "N", "B"]


class OnDemandThroughput(Arguments):
    max_read_request_units: int | None = None
    max_write_request_units: int | None = None


class WarmThroughput(Arguments):
    read_units_per_second: int | None = None
    write_units_per_second: int | None = None


class KeySchema(Arguments):
    attribute_name: str
    key_type: str


class LocalIndex(Arguments):
    name: str
    projection_type: str
    non_key_attributes: Many[str] | None = None
    range_key: str | None = None


class GlobalIndex(LocalIndex):
    hash_key: str | None = None
    key_schemas: Many[KeySchema] | None = spelled("key_schemas", "key_schema")
    on_demand_throughput: One[OnDemandThroughput] | None = None
    read_capacity: int | None = None
    warm_throughput: One[WarmThroughput] | None = None
    write_capacity: int | None = None


class Replica(Arguments):
    region_name: str
    consistency_mode: str | None = None
    deletion_protection_enabled: bool | None = None
    kms_key_arn: str | None = None
    point_in_time_recovery: bool | None = None
    propagate_tags: bool | None = None


class Witness(Arguments):
    region_name: str


class Recovery(Arguments):
    enabled: bool
    recovery_period_in_days: int | None = None


class Encryption(Arguments):
    enabled: bool
    kms_key_arn: str | None = None


class TimeToLive(Arguments):
    attribute_name: str | None = None
    enabled: bool | None = None


class TableArguments(Arguments):
    attributes: Many[TableAttribute] = spelled("attributes", "attribute", default=...)
    billing_mode: Literal["PROVISIONED", "PAY_PER_REQUEST"] | None = None
    deletion_protection_enabled: bool | None = None
    global_secondary_indexes: Many[GlobalIndex] | None = spelled(
        "global_secondary_indexes", "global_secondary_index"
    )
    global_table_witness: One[Witness] | None = None
    hash_key: str | None = None
    local_secondary_indexes: Many[LocalIndex] | None = spelled(
        "local_secondary_indexes", "local_secondary_index"
    )
    on_demand_throughput: One[OnDemandThroughput] | None = None
    point_in_time_recovery: One[Recovery] | None = None
    range_key: str | None = None
    read_capacity: int | None = None
    replicas: Many[Replica] | None = spelled("replicas", "replica")
    restore_date_time: str | None = None
    restore_source_name: str | None = None
    restore_source_table_arn: str | None = None
    restore_to_latest_time: bool | None = None
    server_side_encryption: One[Encryption] | None = None
    stream_enabled: bool | None = None
    stream_view_type: str | None = None
    table_class: str | None = None
    ttl: One[TimeToLive] | None = None
    warm_throughput: One[WarmThroughput] | None = None
    write_capacity: int | None = None


class TableDefaults(TableArguments):
    REFUSED: ClassVar[Mapping[str, str]] = {"name": SET_BY_MOORINGS}

    region: Region | None = None
    """If set, it must be the entry's."""
    tags: Tags | None = None
    """Replace the tags that the namespace and the entry give."""
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None


class TableFields(Fields):
    key: Text
    """The output that gets the table's name."""
    value: Annotated[
        str, matching(r"[\w.-]{3,255}", "a table's name", "Use 3 to 255 letters, digits or `_.-`.")
    ]
    """The table's name."""


class TableGroup(Fields):
    defaults: Text
    """The path of a dynamodb file below `resources/`."""
    tables: tuple[TableFields, ...]
    """The tables that have those settings."""


class DynamodbValues(EntryValues):
    OWN = ("region", "specs")

    specs: tuple[TableGroup, ...]
    """Groups of tables that share their settings."""
