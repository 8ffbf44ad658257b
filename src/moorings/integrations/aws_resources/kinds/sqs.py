"""sqs: queues, and one user for all of them."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, Literal, Self

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import (
    Timeouts,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import Policy, SpecWithUser, User, allow, document
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import sqs_checks
from moorings.integrations.aws_resources.kinds.key_uses import unusable_key
from moorings.integrations.aws_resources.kinds.kms import key_named
from moorings.integrations.aws_resources.kinds.sqs_removals import ON_REMOVAL
from moorings.integrations.aws_resources.kinds.sqs_values import (
    QueueArguments,
    QueueDefaults,
    QueueGroup,
    SqsValues,
)
from moorings.integrations.aws_resources.lifecycles import guards_of
from moorings.integrations.aws_resources.objections import Objection, Objections, other_region
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.policies import as_aws_keeps_it
from moorings.integrations.aws_resources.shortenings import Shortening, Values, cut
from moorings.integrations.aws_resources.spec import (
    TAG,
    Home,
    KeyRef,
    LifecycleRule,
    Lookups,
    Value,
    once_each,
)
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall
from moorings.inventory.parser import texts_in
from moorings.problems import Origin
from moorings.sources.shapes import fields

QUEUE = "aws:sqs/queue:Queue"

_LONGEST_NAME = 80
_MESSAGE_SECONDS = 345_600
"""The retention of a queue that names none."""


class Queue(Value):
    name: str
    """Without `.fifo`."""
    full_name: str
    arguments: QueueArguments = Field(default_factory=QueueArguments)
    key: KeyRef | None = None
    own_tags: dict[str, str] | None = None
    """The tags of its defaults file, which replace the entry's."""
    after: tuple[ResourceKey, ...] = ()
    timeouts: Timeouts | None = None


class QueuesSpec(SpecWithUser):
    kind: Literal["sqs"] = "sqs"
    queues: tuple[Queue, ...]
    names_by_key: dict[str, str] = Field(default_factory=dict)
    covered: tuple[tuple[str, ...], ...] = ()
    """For each of the user's policies, the names of its queues."""

    def parts(self) -> Iterator[Part]:
        for queue in self.queues:
            after = queue.after + (queue.key.after if queue.key else ())
            yield Part(QUEUE, queue.name, queue.full_name, after=(*after, *self.access()))
        yield from self.user_parts()

    def outputs(self) -> Outputs:
        region = self.published_region
        base = f"https://sqs.{region}.amazonaws.com/{self.home.account_id}"
        urls = {key: f"{base}/{name}" for key, name in self.names_by_key.items()}
        return {"aws_region": region, **urls, **self.user_outputs()}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        for queue in (queue for queue in self.queues if key == (QUEUE, queue.name)):
            return queue.arguments.inputs() | ({"kms_master_key_id": True} if queue.key else {})
        return {}

    def declared(self, key: ResourceKey) -> set[str]:
        names: set[str] = set()
        for queue in (queue for queue in self.queues if key == (QUEUE, queue.name)):
            names |= {*queue.arguments.inputs(), *(TAG + tag for tag in queue.own_tags or ())}
            # The two kinds of encryption exclude each other.
            if queue.key or queue.arguments.sqs_managed_sse_enabled is not None:
                names.add("kms_master_key_id")
        return names

    def is_named_by(self, key: ResourceKey, outputs: Mapping[str, Any]) -> bool:
        names = {str(url).rpartition("/")[2].removesuffix(".fifo") for url in outputs.values()}
        return key.name in names

    def restored(self, lookups: Lookups) -> Self:
        return self._with_keys(lambda key: key.pinned(lookups, self.home.region))

    def carried_on(self, lookups: Lookups) -> Self:
        names = self._policy_names(lookups.spec(QueuesSpec, self.identifier))
        named = zip(self.user.policies, names, strict=True)
        user = self.user.but(policies=tuple(policy.but(name=name) for policy, name in named))
        return self.but(user=user)._with_keys(lambda key: key.found(lookups, self.home.region))

    def _with_keys(self, resolve: Callable[[KeyRef], KeyRef]) -> Self:
        policies = (p.but(decrypts=tuple(map(resolve, p.decrypts))) for p in self.user.policies)
        return self.but(
            queues=tuple(queue.but(key=queue.key and resolve(queue.key)) for queue in self.queues),
            user=self.user.but(policies=tuple(policies)),
        )

    def _policy_names(self, old: "QueuesSpec | None") -> list[str]:
        """Returns the policies' names. Each is named by position once, and follows its queues."""
        free = (
            dict(zip((p.name for p in old.user.policies), old.covered, strict=True)) if old else {}
        )
        names: dict[int, str] = {}
        for position, queues in enumerate(self.covered):
            if name := next((name for name, held in free.items() if {*held} & {*queues}), None):
                names[position] = name
                del free[name]
        for position, policy in enumerate(self.user.policies):
            if position not in names:
                numbered = (f"{self.identifier}-{number}" for number in count())
                names[position] = next(
                    name
                    for candidates in (free, [policy.name], numbered)
                    for name in candidates
                    if name not in names.values()
                )
        return [names[position] for position in sorted(names)]


def declared_queue(entry: Entry, name: str) -> tuple[Entry, QueueDefaults] | None:
    """Returns the entry and the defaults of the account's queue with this name, without `.fifo`."""
    # Reading a faulty entry fails, which must not hold up those that do not refer to it.
    likely = (s for s in entry.siblings.of_kind("sqs") if name in texts_in(s.common.place))
    for sibling in likely if name else ():
        for group in sibling.values(SqsValues).specs:
            if any(queue.value == name for queue in group.queues):
                return sibling, group.read_defaults(sibling)
    return None


def managed_queue(
    entry: Entry, full_name: str, region: str, named_at: Origin
) -> tuple[ResourceKey, ...]:
    """Returns the queue of this name if the account declares it. Others must exist already."""
    name = full_name.removesuffix(".fifo")
    if (found := declared_queue(entry, name)) and found[1].full_name(name) == full_name:
        entry.require_region(region, found[0], SqsValues, f"queue {name}", named_at)
        return (ResourceKey(QUEUE, name),)
    return ()


def spec_of(entry: Entry, values: SqsValues) -> QueuesSpec:
    name, home = entry.identifier, entry.home(values.region)
    groups = [_queues_of(entry, group, home) for group in values.specs]
    if not (groups and all(groups)):
        raise entry.fault("specs", "one of `specs` lists no queue", "List one, or remove it.")
    queues = once_each(queue for group in groups for queue in group)
    queues.sort(key=lambda queue: queue.name)
    guards = once_each(guard for group in values.specs for guard in _guards(entry, group))
    keys = tuple(sorted({queue.key for queue in queues if queue.key}, key=repr))
    policies = tuple(
        Policy(
            name=name if len(groups) == 1 else f"{name}-{position}",
            document=document(
                allow(["sqs:*"], sorted(home.arn("sqs", q.full_name, region="*") for q in group)),
                allow(["sqs:ListQueues"], ["*"]),
            ),
            decrypts=keys,
        )
        for position, group in enumerate(groups)
    )
    full_names = {queue.name: queue.full_name for queue in queues}
    outputs = ((q.key, full_names[q.value], q.at("key")) for g in values.specs for q in g.queues)
    return QueuesSpec(
        identifier=name,
        home=home,
        user=User(policies=policies),
        queues=tuple(queues),
        guards=tuple(sorted(guards, key=lambda guard: guard.key)) or None,
        names_by_key=entry.output_keys(outputs, "aws_region"),
        covered=tuple(tuple(sorted(queue.name for queue in group)) for group in groups),
    )


def _guards(entry: Entry, group: QueueGroup) -> tuple[LifecycleRule, ...]:
    block, keys = group.read_defaults(entry).lifecycle, (q.value for q in group.queues)
    origin = entry.inventory.resource(group.defaults, group.at("defaults")).origin("lifecycle")
    parts = (ResourceKey(QUEUE, name) for name in keys)
    return guards_of(entry, block, parts, QueueArguments, origin, ["kms_master_key_id"])


def _queues_of(entry: Entry, group: QueueGroup, home: Home) -> list[Queue]:
    defaults = group.read_defaults(entry)
    file = entry.inventory.resource(group.defaults, group.at("defaults"))
    entry.refuse(_objections(entry, group, defaults, home), (QueueDefaults, file))
    arguments = QueueArguments.among(defaults, policy=as_aws_keeps_it(defaults.policy))
    after: tuple[ResourceKey, ...] = ()
    if target := defaults.dead_letter_queue:
        named_at = file.origin("dl_queue" if defaults.dl_queue else "redrive_policy")
        after = managed_queue(entry, target, home.region, named_at)
    if target and defaults.dl_queue:
        redrive = {
            "deadLetterTargetArn": home.arn("sqs", target),
            "maxReceiveCount": defaults.max_receive_count,
        }
        arguments = arguments.but(redrive_policy=json.dumps(redrive, sort_keys=True))
    key = key_named(
        entry, defaults.kms_master_key_id, home.region, file.origin("kms_master_key_id")
    )
    return [
        Queue(
            name=listed.value,
            full_name=defaults.full_name(listed.value),
            arguments=arguments,
            key=key,
            own_tags=defaults.tags,
            after=after,
            timeouts=defaults.timeouts,
        )
        for listed in group.queues
    ]


def _objections(entry: Entry, group: QueueGroup, defaults: QueueDefaults, home: Home) -> Objections:
    yield from other_region(defaults.region, home.region)
    yield from sqs_checks.objections(defaults, home)
    key, users = defaults.kms_master_key_id, (ResourceKey(QUEUE, q.value) for q in group.queues)
    yield from unusable_key(entry, "kms_master_key_id", key, home.region, *users)
    names = {defaults.full_name(listed.value): listed.at("value") for listed in group.queues}
    for name in (name for name in names if len(name) > _LONGEST_NAME):
        yield Objection(names[name], f"{name} is over {_LONGEST_NAME} characters", "Shorten it.")
    target = (defaults.dead_letter_queue or "").removesuffix(".fifo")
    if found := declared_queue(entry, target):
        at, arns = (
            "dl_queue" if defaults.dl_queue else "redrive_policy",
            [home.arn("sqs", name) for name in names],
        )
        yield from sqs_checks.as_dead_letter_queue(at, defaults, arns, target, found[1])


def _shortenings(live: Values, wanted: Values) -> Iterator[Shortening]:
    old, new = (side.get("messageRetentionSeconds", _MESSAGE_SECONDS) for side in (live, wanted))
    yield from cut("message_retention_seconds", "messages", old, new, "seconds")


_QUEUE = CloudType(
    "aws_sqs_queue",
    "queue",
    "its data: every waiting message",
    is_store=True,
    find=FindCall("sqs", "GetQueueUrl", "QueueName", "Exist", ("QueueUrl",)),
    tags=TagCall("sqs", "ListQueueTags", "QueueUrl", "url"),
    # An old state may have a legacy URL, which the provider no longer imports.
    importing=Importing("https://sqs.{region}.{domain}/{account_id}/{name}"),
    reset=(
        *("content_based_deduplication", "delay_seconds", "kms_master_key_id", "max_message_size"),
        *("message_retention_seconds", "receive_wait_time_seconds", "visibility_timeout_seconds"),
    ),
    on_removal=ON_REMOVAL,
    shortenings=_shortenings,
)

KIND = Kind(
    spec=QueuesSpec,
    values=SqsValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceSQS_v1",
    graphql_fields=fields("region", specs=fields("defaults", queues=fields("key value"))),
    files={"sqs": QueueDefaults},
    types={QUEUE: _QUEUE},
)
