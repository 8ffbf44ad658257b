"""The policy that lets the domains of one region write to their log groups. They share it."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import allow, document
from moorings.integrations.aws_resources.kind import Buildable
from moorings.integrations.aws_resources.kinds.elasticsearch_values import ElasticsearchValues
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.spec import Home, Lookups, Spec, Unstored
from moorings.integrations.aws_resources.types import CloudType, FindCall
from moorings.problems import Failure

LOG_POLICY = "aws:cloudwatch/logResourcePolicy:LogResourcePolicy"

_KIND = "elasticsearch"
_NAME = "es-log-publishing-permissions"
_OLD_NAME = "es_log_publishing_resource_policy"
_MOST_CHARACTERS = 5120


def group_name(domain: str, log_type: str) -> str:
    return f"OpenSearchService/{domain}/{log_type.lower()}"


class DomainLogPolicySpec(Spec):
    """Its `identifier` is its name in AWS."""

    kind: Literal["elasticsearch-logs"] = "elasticsearch-logs"
    log_types: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By domain."""
    is_in_default_region: bool = False
    """qontract-reconcile makes its one policy there."""
    unread: Unstored[frozenset[str]] = frozenset()
    """The domains whose entries are faulty or left to others. They keep what they have."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(LOG_POLICY, f"{self.identifier}@{self.home.region}")

    @property
    def entry_kind(self) -> str:
        return _KIND

    @property
    def item_key(self) -> str:
        return f"{self.kind}/{self.home.region}"

    @property
    def item_name(self) -> str:
        return f"{self.home.region}-{self.kind}"

    @property
    def policy(self) -> str:
        def allowing(groups: list[str]) -> str:
            arns = [self.home.arn("logs", f"log-group:{group}:*") for group in sorted(groups)]
            statement = allow(["logs:PutLogEvents", "logs:CreateLogStream"], arns)
            return document(statement | {"Principal": {"Service": "es.amazonaws.com"}})

        listed = self.log_types.items()
        text = allowing([group_name(domain, one) for domain, types in listed for one in types])
        return text if len(text) <= _MOST_CHARACTERS else allowing([group_name("*", "*")])

    def parts(self) -> Iterator[Part]:
        yield Part(*self.key, self.identifier, (_OLD_NAME,) if self.is_in_default_region else ())

    def outputs(self) -> Outputs:
        return {}

    def carried_on(self, lookups: Lookups) -> Self:
        old = lookups.recorded(self.key)
        applied = old.log_types if isinstance(old, DomainLogPolicySpec) else {}
        kept = {domain: types for domain, types in applied.items() if domain in self.unread}
        return self.but(log_types=dict(sorted((self.log_types | kept).items())))


def log_policy(entry: Entry, home: Home) -> DomainLogPolicySpec:
    """Returns the policy for all the domains in this region, and adds it to `entry.shared`."""
    log_types, unread = {}, {name for kind, name in entry.siblings.set_aside if kind == _KIND}
    for other in entry.siblings.of_kind(_KIND):
        try:
            values = other.values(ElasticsearchValues)
            if values.publish_log_types and other.home(values.region).region == home.region:
                log_types[other.identifier] = tuple(sorted({*values.publish_log_types}))
        except Failure:
            unread.add(other.identifier)
    policy = DomainLogPolicySpec(
        identifier=_NAME,
        home=home.but(own_tags={}),
        log_types=log_types,
        is_in_default_region=home.region == entry.account.resources_default_region,
        unread=frozenset(unread),
    )
    entry.shared.append(policy)
    return policy


_LOG_POLICY = CloudType(
    "aws_cloudwatch_log_resource_policy",
    "log policy",
    named_by="policyName",
    find=FindCall("logs", "DescribeResourcePolicies", "", among=("resourcePolicies", "policyName")),
)

KIND = Buildable(spec=DomainLogPolicySpec, types={LOG_POLICY: _LOG_POLICY})
