"""What files may say about an sqs entry."""

import json
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator

from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    Document,
    EntryValues,
    Lifecycle,
    One,
    Timeouts,
    spelled,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.namespaces import Fields
from moorings.inventory.values import Region, Tags, Text, matching

QueueName = Annotated[
    str,
    matching(
        r"[\w-]{1,80}",
        "a queue's name",
        "Use up to 80 letters, digits, `_` and `-`. `fifo_queue` adds `.fifo` by itself.",
    ),
]


def _with_number(redrive_policy: str) -> str:
    """Makes `maxReceiveCount` a number, as SQS has it. As text, it would differ in every plan."""
    content = json.loads(redrive_policy)
    if str(content.get("maxReceiveCount")).isdecimal():
        content["maxReceiveCount"] = int(content["maxReceiveCount"])
    return json.dumps(content, sort_keys=True)


class QueueArguments(Arguments):
    content_based_deduplication: bool | None = None
    deduplication_scope: str | None = None
    delay_seconds: int | None = None
    fifo_queue: bool | None = None
    fifo_throughput_limit: str | None = None
    kms_data_key_reuse_period_seconds: int | None = None
    max_message_size: int | None = None
    message_retention_seconds: int | None = None
    policy: Document | None = spelled("policy", "sqs_policy")
    receive_wait_time_seconds: int | None = None
    redrive_allow_policy: Document | None = None
    redrive_policy: Annotated[Document, AfterValidator(_with_number)] | None = None
    sqs_managed_sse_enabled: bool | None = None
    visibility_timeout_seconds: int | None = None


class QueueDefaults(QueueArguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(("name", "name_prefix"), SET_BY_MOORINGS)

    region: Region | None = None
    """If set, it must be the entry's."""
    dl_queue: QueueName | None = None
    """The name of the dead-letter queue, without `.fifo`."""
    max_receive_count: int = 10
    """How often a message is received before it goes to `dl_queue`."""
    kms_master_key_id: str | None = None
    """A key's ARN, or the `identifier` of a kms entry."""
    tags: Tags | None = None
    """Replace the tags that the namespace and the entry give."""
    lifecycle: One[Lifecycle] | None = None
    timeouts: One[Timeouts] | None = None

    def full_name(self, name: str) -> str:
        return f"{name}.fifo" if self.fifo_queue else name

    @property
    def dead_letter_queue(self) -> str | None:
        """Returns its full name, from either of the two arguments that give one."""
        if self.dl_queue:
            return self.full_name(self.dl_queue)
        arn = json.loads(self.redrive_policy or "{}").get("deadLetterTargetArn")
        return str(arn).rpartition(":")[2] if arn else None


class QueueFields(Fields):
    key: Text
    """The output that gets the queue's URL."""
    value: QueueName
    """The queue's name. `fifo_queue` adds `.fifo` to it."""


class QueueGroup(Fields):
    defaults: Text
    """The path of an sqs file below `resources/`."""
    queues: tuple[QueueFields, ...]
    """The queues that have those settings."""

    def read_defaults(self, entry: Entry) -> QueueDefaults:
        return entry.file(self.defaults, QueueDefaults, self.at("defaults"))


class SqsValues(EntryValues):
    OWN = ("region", "specs")

    specs: tuple[QueueGroup, ...]
    """Groups of queues that share their settings."""
