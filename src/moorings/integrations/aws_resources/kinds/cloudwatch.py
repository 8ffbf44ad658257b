"""cloudwatch: a log group, and a user who may write to it."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut, days_in_words
from moorings.integrations.aws_resources.spec import Outputs, Part, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall, TagCall
from moorings.inventory.base import Fault
from moorings.sources.shapes import fields

LOG_GROUP = "aws:cloudwatch/logGroup:LogGroup"

_DAYS = 14
RETENTIONS = (
    *(1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731),
    *(1096, 1827, 2192, 2557, 2922, 3288, 3653),
)
_WRITING = ("CreateLogGroup", "DescribeLogStreams", "CreateLogStream", "PutLogEvents")


def _retention(days: int) -> int:
    if days == 0:
        raise Fault(
            f"0 days mean for ever to Terraform, but qontract-reconcile sets {_DAYS}",
            f"Write `retention_in_days: {_DAYS}` to keep that, or up to {RETENTIONS[-1]}.",
        )
    if days not in RETENTIONS:
        remedy = f"Use one of {', '.join(map(str, RETENTIONS))}."
        raise Fault(f"logs cannot be kept for {days} days", remedy)
    return days


class CloudwatchValues(EntryValues):
    OWN = ("defaults", "region", "filter_pattern")
    LEFT_OUT = ("es_identifier",)
    IGNORED = ("kms_key_id", "skip_destroy")

    kms_key_id: str | None = None
    skip_destroy: bool | None = None
    retention_in_days: Annotated[int, AfterValidator(_retention)] | None = None

    # These shape the Elasticsearch feed alone. Entries without one share files that hold them.
    filter_pattern: str | None = None
    """Picks the log events that go to `es_identifier`."""
    handler: str | None = None
    memory_size: int | None = None
    release_url: str | None = None
    runtime: str | None = None
    timeout: int | None = None


class LogGroupSpec(SpecWithUser):
    kind: Literal["cloudwatch"] = "cloudwatch"
    retention_in_days: int = _DAYS
    is_retention_given: Unstored[bool] = False
    """True if a file gives the retention, even if that equals the default."""

    def declared(self, key: ResourceKey) -> set[str]:
        is_given = self.is_retention_given or self.retention_in_days != _DAYS
        return {"retention_in_days"} if is_given else set()

    def parts(self) -> Iterator[Part]:
        yield Part(LOG_GROUP, self.identifier, self.identifier, after=self.access())
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        own = {"log_group_name": self.identifier, "aws_region": self.published_region}
        return {**own, **self.user_outputs()}


def spec_of(entry: Entry, values: CloudwatchValues) -> LogGroupSpec:
    name, home = entry.identifier, entry.home(values.region)
    user = user_with(
        name,
        allow([f"logs:{action}" for action in _WRITING], [home.arn("logs", f"log-group:{name}:*")]),
        allow(["logs:DescribeLogGroups"], ["*"]),
    )
    return LogGroupSpec(
        identifier=name,
        home=home,
        user=user,
        retention_in_days=values.retention_in_days or _DAYS,
        is_retention_given=values.retention_in_days is not None,
    )


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    # Without a retention, CloudWatch keeps logs for ever.
    old, new = live.get("retentionInDays"), wanted.get("retentionInDays")
    if new and not old:
        effect = f"keeps its logs for {days_in_words(new)} (at present they never expire)"
        yield Shortening("retention_in_days", effect)
    yield from cut("retention_in_days", "logs", old, new or None)


_LOG_GROUP = CloudType(
    "aws_cloudwatch_log_group",
    "log group",
    "all its data",
    is_store=True,
    find=FindCall("logs", "DescribeLogStreams", "logGroupName"),
    tags=TagCall("logs", parameter="resourceArn", listed_at="tags"),
    reset=("kms_key_id", "retention_in_days"),
    shortenings=_shortenings,
    unseen_by_drift="log groups' filters and policies",
)

KIND = Kind(
    spec=LogGroupSpec,
    values=CloudwatchValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceCloudWatch_v1",
    graphql_fields=fields("region defaults es_identifier filter_pattern managed_by_erv2 delete"),
    types={LOG_GROUP: _LOG_GROUP},
)
