"""dynamodb: tables, and one user for all of them."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import (
    Timeouts,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import dynamodb_checks
from moorings.integrations.aws_resources.kinds.dynamodb_removals import (
    ON_REMOVAL,
    RECOVERY_DAYS,
    RESTORE_SOURCES,
)
from moorings.integrations.aws_resources.kinds.dynamodb_values import (
    DynamodbValues,
    TableArguments,
    TableDefaults,
)
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import other_region
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut, undeclared
from moorings.integrations.aws_resources.spec import TAG, LifecycleRule, Lookups, Value, once_each
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.sources.shapes import fields

TABLE = "aws:dynamodb/table:Table"


class Table(Value):
    name: str
    arguments: TableArguments
    own_tags: dict[str, str] | None = None
    """The tags of its defaults file, which replace the entry's."""
    timeouts: Timeouts | None = None


class TablesSpec(SpecWithUser):
    kind: Literal["dynamodb"] = "dynamodb"
    tables: tuple[Table, ...]
    names_by_key: dict[str, str] = Field(default_factory=dict)

    def parts(self) -> Iterator[Part]:
        yield from (
            Part(TABLE, table.name, table.name, after=self.access()) for table in self.tables
        )
        yield from self.user_parts()

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return next((t.arguments.inputs() for t in self.tables if key == (TABLE, t.name)), {})

    def declared(self, key: ResourceKey) -> set[str]:
        names: set[str] = set()
        for table in (table for table in self.tables if key == (TABLE, table.name)):
            names |= {*table.arguments.inputs(), *(TAG + tag for tag in table.own_tags or ())}
        return names | ({"stream_view_type"} if "stream_enabled" in names else set())

    def is_named_by(self, key: ResourceKey, outputs: Mapping[str, Any]) -> bool:
        return key.name in outputs.values()

    def outputs(self) -> Outputs:
        region = self.published_region
        own = {"aws_region": region, "endpoint": f"https://dynamodb.{region}.amazonaws.com"}
        return {**self.names_by_key, **own, **self.user_outputs()}

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        key, field = proposal.key, "globalSecondaryIndexes"
        if live and key.type == TABLE and isinstance(old := lookups.recorded(key), TablesSpec):
            tables = (table.arguments for table in old.tables if table.name == key.name)
            ours = {i.name for table in tables for i in table.global_secondary_indexes or ()}
            wanted = {index.get("name") for index in proposal.wanted.get(field) or ()}
            yield from undeclared("index", "name", live.get(field) or (), wanted | ours)


def spec_of(entry: Entry, values: DynamodbValues) -> TablesSpec:
    home, tables = entry.home(values.region), []
    guards: list[LifecycleRule] = []
    for group in values.specs:
        defaults = entry.file(group.defaults, TableDefaults, group.at("defaults"))
        file = entry.inventory.resource(group.defaults, group.at("defaults"))
        entry.refuse(other_region(defaults.region, home.region), (TableDefaults, file))
        entry.refuse(dynamodb_checks.objections(defaults, home.region), (TableDefaults, file))
        parts = (ResourceKey(TABLE, listed.value) for listed in group.tables)
        origin = file.origin("lifecycle")
        guards += guards_of(entry, defaults.lifecycle, parts, TableArguments, origin)
        tables += [
            Table(
                name=listed.value,
                arguments=TableArguments.among(defaults),
                own_tags=defaults.tags,
                timeouts=defaults.timeouts,
            )
            for listed in group.tables
        ]
    if not tables:
        raise entry.fault("specs", "`specs` lists no table", "List one, or remove the entry.")
    tables = sorted(once_each(tables), key=lambda table: table.name)
    arns = [home.arn("dynamodb", f"table/{table.name}") for table in tables]
    keys = ((t.key, t.value, t.at("key")) for group in values.specs for t in group.tables)
    return TablesSpec(
        identifier=entry.identifier,
        home=home,
        user=user_with(
            entry.identifier, allow(["dynamodb:*"], [*arns, *(f"{arn}/index/*" for arn in arns)])
        ),
        tables=tuple(tables),
        guards=tuple(sorted(once_each(guards), key=lambda guard: guard.key)) or None,
        names_by_key=entry.output_keys(keys, "aws_region", "endpoint"),
    )


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    staying = {replica["regionName"]: replica for replica in wanted.get("replicas") or ()}
    for replica in live.get("replicas") or ():
        region = replica["regionName"]
        if region not in staying:
            yield Shortening(f"replica-{region}", f"deletes its replica in {region}")
        elif replica.get("pointInTimeRecovery") and not staying[region].get("pointInTimeRecovery"):
            yield Shortening(f"recovery-{region}", f"deletes the recovery points in {region}")
    old, new = (_expiring_by(side) for side in (live, wanted))
    if new and new != old:
        present = f"`{old}` decides" if old else "none expires"
        yield Shortening(
            "ttl", f"deletes the items whose `{new}` has passed (at present {present})"
        )
    before, after = _recovery_days(live), _recovery_days(wanted)
    yield from cut("point_in_time_recovery", "recovery points", before, after)
    if live.get("streamEnabled"):
        old = live.get("streamViewType")
        new = wanted.get("streamViewType") or old if wanted.get("streamEnabled") else None
        if new != old:
            successor = f"one of {new} starts empty" if new else "none follows"
            yield Shortening("stream", f"closes its stream of {old}, and {successor}")


def _expiring_by(table: Values) -> str | None:
    ttl = table.get("ttl") or {}
    return ttl.get("attributeName") if ttl.get("enabled") else None


def _recovery_days(table: Values) -> float | None:
    if (recovery := table.get("pointInTimeRecovery")) is None:
        return None
    return recovery.get("recoveryPeriodInDays") or RECOVERY_DAYS if recovery.get("enabled") else 0


_TABLE = CloudType(
    "aws_dynamodb_table",
    "table",
    "all its data",
    is_store=True,
    find=FindCall("dynamodb", "DescribeTable", "TableName"),
    tags=TagCall("dynamodb", "ListTagsOfResource"),
    importing=Importing(
        carried=("restore_date_time", "restore_source_name", "restore_to_latest_time")
    ),
    reset=(
        *("deletion_protection_enabled", "on_demand_throughput", "replicas", "stream_enabled"),
        *("stream_view_type", "table_class", *RESTORE_SOURCES),
    ),
    on_removal=ON_REMOVAL,
    shortenings=_shortenings,
    # It rises with the traffic, for the table and for each index.
    changed_by_aws=lambda applied, live: ("warmThroughput",),
    unseen_by_drift="tables' resource policies and autoscaling",
    restored_from=("restoreSourceName", "restoreSourceTableArn"),
    protected_by="deletionProtectionEnabled",
)

KIND = Kind(
    spec=TablesSpec,
    values=DynamodbValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceDynamoDB_v1",
    graphql_fields=fields("region", specs=fields("defaults", tables=fields("key value"))),
    files={"dynamodb": TableDefaults},
    types={TABLE: _TABLE},
)
