"""kinesis: a data stream, a user who may write to it, and optionally a feed into a domain."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator

from moorings.contract.desired import Proposal
from moorings.contract.differences import differences
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam, lambdas
from moorings.integrations.aws_resources.arguments import (
    Arguments,
    Document,
    EntryValues,
    Many,
    UserName,
)
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.elasticsearch_login import (
    MasterUser,
    secret_name,
    secret_part,
    secret_policy,
)
from moorings.integrations.aws_resources.kinds.elasticsearch_values import (
    ElasticsearchValues,
)
from moorings.integrations.aws_resources.kinds.feeds import Feed, FeedValues, feed_of
from moorings.integrations.aws_resources.kinds.key_uses import unusable_key
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.objections import Objection, Objections, outside
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.policies import objections_to
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut
from moorings.integrations.aws_resources.spec import Lookups, Value
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.inventory.base import Fault
from moorings.inventory.values import Text
from moorings.problems import Failure
from moorings.sources.shapes import JSON, fields

STREAM = "aws:kinesis/stream:Stream"
STREAM_POLICY = "aws:kinesis/resourcePolicy:ResourcePolicy"
MAPPING = "aws:lambda/eventSourceMapping:EventSourceMapping"

_FEED = ("kinesis-to-opensearch", "python3.9", "lambda_function.handler")
_KEY = re.compile(r"arn:.+|alias/.+|[0-9a-f-]{36}|mrk-[0-9a-f]{32}")

Metric = Literal[
    "IncomingBytes",
    "IncomingRecords",
    "IteratorAgeMilliseconds",
    "OutgoingBytes",
    "OutgoingRecords",
    "ReadProvisionedThroughputExceeded",
    "WriteProvisionedThroughputExceeded",
]


def _in_utc(text: str) -> str:
    """Returns the time as the provider reads it back. Any other spelling would be a change."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        remedy = "Write one such as 2026-01-31T08:00:00Z."
        raise Fault(f"`{text[:40]}` is not a time with its zone", remedy)
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


class StreamArguments(Arguments):
    shard_count: int
    """One change can at most double or halve it."""
    retention_period: int | None = None
    """In hours, from 24 to 8760. Unset, a new stream has 24."""
    encryption_type: Literal["NONE", "KMS"] | None = None
    kms_key_id: Text | None = None
    """With `KMS`: a key's ARN or id, `alias/aws/kinesis`, or `alias/` and a kms entry's name."""
    shard_level_metrics: Many[Metric] | None = None


class Reading(Arguments):
    """How the feed reads the stream."""

    starting_position: Literal["LATEST", "TRIM_HORIZON", "AT_TIMESTAMP"] = "LATEST"
    """Where the feed starts to read. A change makes it start again."""
    starting_position_timestamp: Annotated[str, AfterValidator(_in_utc)] | None = None
    """With `AT_TIMESTAMP`, a time such as 2026-01-31T08:00:00Z."""
    batch_size: int = 100
    """The most records in one call of the feed's function."""
    parallelization_factor: int = 1
    """The calls at once for each shard, up to 10."""


class KinesisValues(EntryValues, StreamArguments, FeedValues, Reading):
    OWN = ("defaults", "region", "policy", "es_identifier")
    IS_CLOSED_IF_NEW = True

    identifier: UserName
    policy: Document | None = None
    """The stream's resource policy, for access from other accounts."""
    es_identifier: str | None = None
    """An elasticsearch entry of this account and region, which gets the stream's records."""
    index_prefix: str | None = None
    """Starts the names of the feed's indices. Unset, it is the identifier and a hyphen."""
    name: str | None = None
    """It has no effect. qontract-reconcile's schema requires it."""


class StreamFeed(Value):
    function: Feed
    reading: Reading
    index_prefix: str
    has_login: bool = False
    """The function logs in to the domain, with the copy of its master user."""

    @property
    def login_attachment(self) -> str:
        return f"{self.function.name}-lambda-secretsmanager-policy"

    @property
    def variables(self) -> dict[str, str]:
        login = {"secret_name": secret_name(self.function.domain)} if self.has_login else {}
        return {"index_prefix": self.index_prefix, **login}

    def parts(self) -> Iterator[Part]:
        feed = self.function
        rights = [Part(iam.ROLE_ATTACHMENT, feed.policy)]
        if self.has_login:
            policy = ResourceKey(iam.POLICY, secret_part(feed.domain))
            after = (policy,) if feed.is_domain_ours else ()
            rights.append(Part(iam.ROLE_ATTACHMENT, self.login_attachment, after=after))
        yield Part(iam.POLICY, feed.policy, feed.policy)
        yield from (*rights, *feed.function_parts(*(part.key for part in rights)))
        yield Part(MAPPING, feed.function)


class StreamSpec(iam.SpecWithUser):
    kind: Literal["kinesis"] = "kinesis"
    arguments: StreamArguments
    policy: str | None = None
    feed: StreamFeed | None = None
    after: tuple[ResourceKey, ...] = ()

    @property
    def arn(self) -> str:
        return self.home.arn("kinesis", f"stream/{self.identifier}")

    def parts(self) -> Iterator[Part]:
        yield Part(STREAM, self.identifier, self.identifier, after=(*self.after, *self.access()))
        if self.policy:
            yield Part(STREAM_POLICY, f"{self.identifier}-policy")
        yield from self.feed.parts() if self.feed else ()
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        own = {"stream_name": self.identifier, "aws_region": self.published_region}
        return {**own, **self.user_outputs()}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return self.arguments.inputs() if key.type == STREAM else {}

    def further_services(self) -> set[str]:
        return {"es"} if self.feed else set()

    def files(self) -> Mapping[str, bytes]:
        return self.feed.function.code.files() if self.feed else {}

    def restored(self, lookups: Lookups) -> Self:
        feed = self.feed
        return self.but(feed=feed and feed.but(function=feed.function.restored(lookups)))

    def carried_on(self, lookups: Lookups) -> Self:
        if ResourceKey(STREAM, self.identifier) in lookups.state.cloud:
            self._require_reachable_shards(lookups.cloud)
        if not (feed := self.feed):
            return self
        function, home = feed.function.carried_on(lookups, self.home.region), self.home
        if not function.is_domain_ours:
            of, name = iam.TYPES[iam.POLICY], secret_policy(function.domain)
            found = lookups.cloud.find(of, name, home.account_id, home.region)
            feed = feed.but(has_login=found is not None)
        return self.but(feed=feed.but(function=function))

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        if key.type == STREAM_POLICY:
            return self._policies(cloud) if ResourceKey(STREAM, self.identifier) in ids else []
        if key.type == MAPPING:
            return self._mappings(key.name, cloud)
        if not (self.feed and key.type == iam.ROLE_ATTACHMENT):
            return None
        feed = self.feed.function
        policy = feed.policy if key.name == feed.policy else secret_policy(feed.domain)
        arn = self.home.arn("iam", f"policy/{policy}", "")
        has_role = ResourceKey(iam.ROLE, feed.role) in ids
        return iam.attachments(cloud, feed.role, arn) if has_role else []

    def _policies(self, cloud: Cloud) -> list[Candidate]:
        if not (live := _policy_of(cloud, (self.arn, self.home.region))):
            return []
        is_ours = not differences({"policy": live}, {"policy": self.policy})
        return [Candidate(self.arn, is_as_declared=is_ours).given(resourceArn=self.arn)]

    def _mappings(self, function: str, cloud: Cloud) -> list[Candidate]:
        asked = {"FunctionName": function, "EventSourceArn": self.arn}
        found = cloud.call("lambda", "ListEventSourceMappings", self.home.region, GONE, asked)
        return [
            inside(one["UUID"]).tagged_at(
                self.home.arn("lambda", f"event-source-mapping:{one['UUID']}")
            )
            for one in (found["EventSourceMappings"] if found else ())
            if one.get("State") != "Deleting"
        ]

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        if (proposal.op, proposal.key.type) == ("create", STREAM_POLICY):
            theirs = lookups.cloud.once(_policy_of, (self.arn, self.home.region))
            if theirs and differences({"policy": theirs}, {"policy": self.policy}):
                yield Shortening("overwritten", "replaces one that someone else has put there")

    def _require_reachable_shards(self, cloud: Cloud) -> None:
        asked = {"StreamName": self.identifier}
        found = cloud.call("kinesis", "DescribeStreamSummary", self.home.region, GONE, asked)
        stream = found["StreamDescriptionSummary"] if found else {}
        if not stream or stream.get("StreamModeDetails", {}).get("StreamMode") == "ON_DEMAND":
            return
        live, wanted = stream["OpenShardCount"], self.arguments.shard_count
        if stream["StreamStatus"] == "ACTIVE" and not live / 2 <= wanted <= live * 2:
            step = live * 2 if wanted > live else (live + 1) // 2
            raise Failure.of(
                "invalid_value",
                f"AWS cannot take stream {self.identifier} from {live} to {wanted} shards at once",
                f"One change can at most double or halve them. Apply `shard_count: {step}` first.",
            )


def _policy_of(cloud: Cloud, place: tuple[str, str]) -> str:
    """Returns a stream's policy, or nothing. AWS gives an empty document for none."""
    arn, region = place
    found = cloud.call("kinesis", "GetResourcePolicy", region, GONE, {"ResourceARN": arn})
    return str(found["Policy"]) if found and json.loads(found.get("Policy") or "{}") else ""


def spec_of(entry: Entry, values: KinesisValues) -> StreamSpec:
    name, home = entry.identifier, entry.home(values.region)
    key_id = values.kms_key_id if values.encryption_type == "KMS" else None
    if values.kms_key_id and not key_id:
        message = "`kms_key_id` has no effect without `encryption_type: KMS`"
        entry.warn(entry.at("kms_key_id"), message, "Add that, or remove this.")
    entry.refuse(_objections(entry, values, home.region))
    key = entry.siblings.find("kms", (key_id or "").rpartition("alias/")[2])
    actions = ["kinesis:Get*", "kinesis:Describe*", "kinesis:PutRecord"]
    return StreamSpec(
        identifier=name,
        home=home,
        user=iam.user_with(
            name,
            iam.allow(actions, [home.arn("kinesis", f"stream/{name}")]),
            iam.allow(["kinesis:ListStreams"], ["*"]),
        ),
        arguments=StreamArguments.among(values, kms_key_id=key_id),
        policy=values.policy,
        feed=_feed(entry, values, home.region) if values.es_identifier else None,
        after=(ResourceKey(ALIAS, key.identifier),) if key else (),
    )


def _feed(entry: Entry, values: KinesisValues, region: str) -> StreamFeed:
    feed, user = feed_of(entry, values, region, _FEED), None
    if not feed.is_domain_set_aside:
        domain = entry.sibling("elasticsearch", feed.domain, entry.at("es_identifier"))
        user = MasterUser.of(domain.values(ElasticsearchValues))
    is_timed = values.starting_position == "AT_TIMESTAMP"
    time = values.starting_position_timestamp if is_timed else None
    return StreamFeed(
        function=feed,
        reading=Reading.among(values, starting_position_timestamp=time),
        index_prefix=f"{entry.identifier}-" if values.index_prefix is None else values.index_prefix,
        has_login=bool(user and user.is_internal),
    )


def _objections(entry: Entry, values: KinesisValues, region: str) -> Objections:
    yield from outside(values, shard_count=(1, 100_000), retention_period=(24, 8760))
    yield from objections_to("policy", values.policy, "stream")
    if values.encryption_type == "KMS":
        key_id = values.kms_key_id or ""
        if not _KEY.fullmatch(key_id):
            at = "kms_key_id" if key_id else "encryption_type"
            remedy = f"Write `kms_key_id: alias/{key_id or 'aws/kinesis'}`."
            yield Objection(at, "encryption needs a key's ARN, id or alias", remedy)
        else:
            stream = ResourceKey(STREAM, entry.identifier)
            yield from unusable_key(entry, "kms_key_id", key_id, region, stream)
    if values.es_identifier:
        yield from outside(values, batch_size=(1, 10_000), parallelization_factor=(1, 10))
        if values.starting_position == "AT_TIMESTAMP" and not values.starting_position_timestamp:
            message = "AT_TIMESTAMP needs a time"
            yield Objection("starting_position", message, "Set `starting_position_timestamp`.")


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    old, new = (values.get("retentionPeriod") for values in (live, wanted))
    yield from cut("retention_period", "records", old, new or 24, "hours")


_SUMMARY = "StreamDescriptionSummary"
_STREAM = CloudType(
    "aws_kinesis_stream",
    "stream",
    "all its records",
    is_store=True,
    find=FindCall("kinesis", "DescribeStreamSummary", "StreamName", id_at=(_SUMMARY, "StreamARN")),
    tags=TagCall("kinesis", parameter="ResourceARN"),
    importing=Importing("{name}", carried=("enforce_consumer_deletion",)),
    reset=("encryption_type", "kms_key_id", "retention_period", "shard_level_metrics"),
    shortenings=_shortenings,
    unseen_by_drift="streams' consumers, and their policies that no file declares",
)
_STREAM_POLICY = CloudType(
    "aws_kinesis_resource_policy",
    "stream policy",
    # The provider compares the text, until a refresh finds that it says something else.
    importing=Importing("{resource_arn}", as_declared=("policy",)),
)
_MAPPING = CloudType(
    "aws_lambda_event_source_mapping",
    "event source mapping",
    "its place in the stream",
    is_unique=True,
    tags=TagCall("lambda", "ListTags", "Resource"),
    reset=(
        *("bisect_batch_on_function_error", "destination_config", "enabled", "filter_criteria"),
        *("function_response_types", "maximum_batching_window_in_seconds", "metrics_config"),
    ),
    recreate_caution="starts to read at its `starting_position` again",
)

KIND = Kind(
    spec=StreamSpec,
    values=KinesisValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceKinesis_v1",
    graphql_fields=fields("region defaults es_identifier", overrides=JSON, policy=JSON),
    types={
        STREAM: _STREAM,
        STREAM_POLICY: _STREAM_POLICY,
        lambdas.FUNCTION: lambdas.TYPES[lambdas.FUNCTION],
        MAPPING: _MAPPING,
    },
)
