"""sns: a topic, with subscriptions by email or text message."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources.arguments import Document, EntryValues, Many
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.namespaces import Fields
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.policies import as_aws_keeps_it, objections_to
from moorings.integrations.aws_resources.removals import Default, Removal
from moorings.integrations.aws_resources.spec import Spec, Value
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.sources.shapes import JSON, fields

TOPIC = "aws:sns/topic:Topic"
SUBSCRIPTION = "aws:sns/topicSubscription:TopicSubscription"

_OWNERS_ACTIONS = (
    *("GetTopicAttributes", "SetTopicAttributes", "AddPermission", "RemovePermission"),
    *("DeleteTopic", "Subscribe", "ListSubscriptionsByTopic", "Publish"),
)
_ENDPOINTS = {
    "email": (r"[\w.%+'=&/-]+@([A-Za-z0-9-]+\.)+[A-Za-z]{2,}", "an email address"),
    "sms": (r"\+?\d[\d./-]+", "a phone number"),
}


class SubscriptionFields(Fields):
    protocol: Literal["email", "sms"]
    endpoint: str
    """An email address, or a phone number without separators."""


class SnsValues(EntryValues):
    OWN = ("defaults", "region", "fifo_topic", "inline_policy", "subscriptions")
    IGNORED = (
        *("content_based_deduplication", "delivery_policy", "display_name"),
        *("kms_master_key_id", "tracing_config"),
    )
    TAKES_TAGS = False

    content_based_deduplication: bool | None = None
    delivery_policy: Document | None = None
    display_name: str | None = None
    kms_master_key_id: str | None = None
    tracing_config: str | None = None
    fifo_topic: bool = False
    """Makes it a FIFO topic, named `<identifier>.fifo`."""
    inline_policy: Document | None = None
    """The topic's policy."""
    subscriptions: Many[SubscriptionFields] = ()
    """Who gets its messages."""

    @property
    def name(self) -> str:
        return f"{self.identifier}.fifo" if self.fifo_topic else self.identifier


class Subscription(Value):
    protocol: str
    endpoint: str
    old_name: str | None = None
    """Its name in Terraform, which follows its position in the list."""


class TopicSpec(Spec):
    kind: Literal["sns"] = "sns"
    name: str
    policy: str | None = None
    subscriptions: tuple[Subscription, ...] = ()

    def name_of(self, subscription: Subscription) -> str:
        return f"{self.identifier}_{subscription.protocol}_{subscription.endpoint}"

    def parts(self) -> Iterator[Part]:
        yield Part(TOPIC, self.identifier, self.name)
        for subscription in self.subscriptions:
            old_names = (subscription.old_name,) if subscription.old_name else ()
            yield Part(SUBSCRIPTION, self.name_of(subscription), old_names=old_names)

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return {"policy": self.policy} if key.type == TOPIC and self.policy else {}

    def outputs(self) -> Outputs:
        region = self.published_region
        return {"aws_region": region, "endpoint": f"https://sns.{region}.amazonaws.com"}

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        if part.type != SUBSCRIPTION:
            return addressed
        # Their addresses follow the order of a list, which may have changed since.
        [wanted] = (s for s in self.subscriptions if self.name_of(s) == part.name)
        return [
            found
            for found in old.of_type(_SUBSCRIPTION.terraform)
            if (found.text("protocol"), found.text("endpoint"))
            == (wanted.protocol, wanted.endpoint)
            and found.text("topic_arn").endswith(f":{self.name}")
        ]


def spec_of(entry: Entry, values: SnsValues) -> TopicSpec:
    entry.refuse(objections_to("inline_policy", values.inline_policy, "topic"))
    subscriptions = []
    for position, listed in enumerate(values.subscriptions, 1):
        pattern, what = _ENDPOINTS[listed.protocol]
        if not re.fullmatch(pattern, listed.endpoint, re.ASCII):
            message = f"`{listed.endpoint[:80]}` is not {what}"
            raise entry.fault(listed.at("endpoint"), message, "Correct it.")
        if values.fifo_topic:
            message = f"a FIFO topic cannot deliver by {listed.protocol}"
            raise entry.fault(listed.at("protocol"), message, "Remove this, or `fifo_topic`.")
        if (
            listed.protocol == "sms"
            and (number := re.sub("[./-]", "", listed.endpoint)) != listed.endpoint
        ):
            message = "SNS drops the separators of a number, so each plan would replace this"
            raise entry.fault(listed.at("endpoint"), message, f"Write {number}.")
        suffix = f"_{position}" if len(values.subscriptions) > 1 else ""
        old_name = f"{entry.identifier}_{listed.protocol}_aws_sns_topic_subscription{suffix}"
        subscriptions.append(
            Subscription(protocol=listed.protocol, endpoint=listed.endpoint, old_name=old_name)
        )
    return TopicSpec(
        identifier=entry.identifier,
        home=entry.home(values.region),
        name=values.name,
        policy=as_aws_keeps_it(values.inline_policy),
        subscriptions=tuple(subscriptions),
    )


def _default_policy(topic: Removal) -> Default:
    """Returns the policy of a new topic, which admits its own account. SNS takes no empty one."""
    statement = {
        "Sid": "__default_statement_ID",
        "Effect": "Allow",
        "Principal": {"AWS": "*"},
        "Action": [f"SNS:{action}" for action in _OWNERS_ACTIONS],
        "Resource": topic.stored.id,
        "Condition": {"StringEquals": {"AWS:SourceOwner": topic.account_id}},
    }
    policy = {"Version": "2008-10-17", "Id": "__default_policy_ID", "Statement": [statement]}
    return Default(json.dumps(policy, sort_keys=True))


_FEEDBACK = tuple(
    f"{protocol}_{setting}"
    for protocol in ("application", "firehose", "http", "lambda", "sqs")
    for setting in (
        *("failure_feedback_role_arn", "success_feedback_role_arn"),
        "success_feedback_sample_rate",
    )
)
_TOPIC_ARN = "arn:{partition}:sns:{region}:{account_id}:{name}"
_TOPIC = CloudType(
    "aws_sns_topic",
    "topic",
    "all its subscriptions",
    find=FindCall("sns", "GetTopicAttributes", "TopicArn", value=_TOPIC_ARN),
    tags=TagCall("sns"),
    reset=(
        *("archive_policy", "content_based_deduplication", "delivery_policy", "display_name"),
        *("kms_master_key_id", *_FEEDBACK),
    ),
    on_removal={"policy": _default_policy},
    unseen_by_drift="subscriptions that no file declares",
    recreate_caution="gets back only the declared subscriptions",
)
_SUBSCRIPTION = CloudType(
    "aws_sns_topic_subscription",
    "subscription",
    importing=Importing(carried=("confirmation_timeout_in_minutes", "endpoint_auto_confirms")),
    reset=("delivery_policy", "filter_policy", "redrive_policy"),
)

KIND = Kind(
    spec=TopicSpec,
    values=SnsValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceSNSTopic_v1",
    graphql_fields=fields(
        "region defaults fifo_topic", inline_policy=JSON, subscriptions=fields("protocol endpoint")
    ),
    types={TOPIC: _TOPIC, SUBSCRIPTION: _SUBSCRIPTION},
)
