"""cloudwatch: a log group, a user who may write to it, and optionally a feed into a domain."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import lambdas
from moorings.integrations.aws_resources.arguments import EntryValues
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import (
    ROLE,
    ROLE_POLICY,
    SpecWithUser,
    allow,
    user_with,
)
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.feeds import Feed, FeedValues, feed_of
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut, days_in_words
from moorings.integrations.aws_resources.spec import Lookups, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.inventory.base import Fault
from moorings.sources.shapes import fields

LOG_GROUP = "aws:cloudwatch/logGroup:LogGroup"
FILTER = "aws:cloudwatch/logSubscriptionFilter:LogSubscriptionFilter"
STATEMENT = "cloudwatch_allow"

_FEED = ("logs-to-elasticsearch", "nodejs18.x", "index.handler")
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


class CloudwatchValues(EntryValues, FeedValues):
    OWN = ("defaults", "region", "es_identifier", "filter_pattern")
    IGNORED = ("kms_key_id", "skip_destroy")

    kms_key_id: str | None = None
    skip_destroy: bool | None = None
    retention_in_days: Annotated[int, AfterValidator(_retention)] | None = None
    es_identifier: str | None = None
    """A domain in this region, which gets the log events. It need not be an entry."""
    filter_pattern: str | None = None
    """Picks the log events that go to `es_identifier`."""


class LogGroupSpec(SpecWithUser):
    kind: Literal["cloudwatch"] = "cloudwatch"
    retention_in_days: int = _DAYS
    is_retention_given: Unstored[bool] = False
    """True if a file gives the retention, even if that equals the default."""
    feed: Feed | None = None
    filter_pattern: str | None = None

    def declared(self, key: ResourceKey) -> set[str]:
        is_given = self.is_retention_given or self.retention_in_days != _DAYS
        return {"retention_in_days"} if is_given else set()

    def parts(self) -> Iterator[Part]:
        yield Part(LOG_GROUP, self.identifier, self.identifier, after=self.access())
        if feed := self.feed:
            rights, permission = (
                Part(ROLE_POLICY, feed.policy),
                Part(lambdas.PERMISSION, feed.function),
            )
            yield from (rights, *feed.function_parts(rights.key), permission)
            # CloudWatch Logs tries the function before it takes the filter.
            yield Part(FILTER, feed.function, after=(permission.key,))
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        own = {"log_group_name": self.identifier, "aws_region": self.published_region}
        return {**own, **self.user_outputs()}

    def further_services(self) -> set[str]:
        return {"es"} if self.feed else set()

    def files(self) -> Mapping[str, bytes]:
        return self.feed.code.files() if self.feed else {}

    def restored(self, lookups: Lookups) -> Self:
        return self.but(feed=self.feed and self.feed.restored(lookups))

    def carried_on(self, lookups: Lookups) -> Self:
        return self.but(feed=self.feed and self.feed.carried_on(lookups, self.home.region))

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        feed, region = self.feed, self.home.region
        if not feed or key.type not in (ROLE_POLICY, lambdas.PERMISSION, FILTER):
            return None
        if key.type == ROLE_POLICY:
            return self._rights(feed, cloud) if ResourceKey(ROLE, feed.role) in ids else []
        if ResourceKey(lambdas.FUNCTION, feed.function) not in ids:
            return []
        arn = self.home.arn("lambda", f"function:{feed.function}")
        if key.type == lambdas.PERMISSION:
            own = inside(STATEMENT, function_name=arn, statement_id=STATEMENT).given(function=arn)
            granted = lambdas.permissions(cloud, feed.function, region)
            return [own for one in granted if one["Sid"] == STATEMENT]
        asked = {"logGroupName": self.identifier}
        found = cloud.call("logs", "DescribeSubscriptionFilters", region, GONE, asked) or {}
        return [
            inside(f"{self.identifier}|{feed.function}")
            for one in found.get("subscriptionFilters", ())
            if (one["filterName"], one["destinationArn"]) == (feed.function, arn)
        ]

    def _rights(self, feed: Feed, cloud: Cloud) -> list[Candidate]:
        found = cloud.call("iam", "ListRolePolicies", cloud.region, GONE, {"RoleName": feed.role})
        names = found["PolicyNames"] if found else ()
        # Terraform makes a name up.
        ours = [n for n in names if n == feed.policy] or [
            n for n in names if n.startswith("terraform-")
        ]
        return [inside(f"{feed.role}:{name}") for name in ours]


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
        feed=feed_of(entry, values, home.region, _FEED) if values.es_identifier else None,
        filter_pattern=values.filter_pattern if values.es_identifier else None,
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
    unseen_by_drift="log groups' policies, and their filters that no file declares",
)
_FILTER = CloudType(
    "aws_cloudwatch_log_subscription_filter",
    "subscription filter",
    importing=Importing("{log_group_name}|{name}"),
)

KIND = Kind(
    spec=LogGroupSpec,
    values=CloudwatchValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceCloudWatch_v1",
    graphql_fields=fields("region defaults es_identifier filter_pattern managed_by_erv2 delete"),
    types={LOG_GROUP: _LOG_GROUP, **lambdas.TYPES, FILTER: _FILTER},
)
