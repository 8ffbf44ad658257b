"""Finds the creates and updates that destroy data, so that they go through the gate."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from moorings.contract.desired import Loss, Proposal
from moorings.contract.keys import Address, ResourceKey
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds.dynamodb import TablesSpec
from moorings.integrations.aws_resources.kinds.s3 import BucketSpec
from moorings.integrations.aws_resources.last_apply import Past
from moorings.integrations.aws_resources.shortenings import SHORTENINGS, Shortening, Values
from moorings.support.concurrency import Once

_RESTORED_FROM = (
    *("snapshotIdentifier", "restoreToPointInTime", "s3Import", "snapshotName", "snapshotArns"),
    *("restoreSourceName", "restoreSourceTableArn"),
)


class Losses:
    def __init__(self, past: Past, items: Sequence[AwsItem]) -> None:
        self._past = past
        self._owners = {key: item for item in items for key in item.parts}
        # Once, since the steps of a failed apply are judged again, when the cloud has changed.
        self._overwritten: Once[ResourceKey, Values | None] = Once(self._look_at_bucket)

    def of(self, proposal: Proposal) -> Loss | None:
        key = proposal.key
        if (owner := self._owners.get(key)) is None:
            return None
        subject = f"{types.TYPES[key.type].noun} {key.name}"
        if proposal.op == "create" and self._starts_empty(proposal):
            caution = (
                f"{subject} is gone from the cloud with {types.TYPES[key.type].loss}, and would be "
                "recreated empty; to keep the data, restore it under the same name first"
            )
            return Loss(caution, _addresses(owner, key, "recreated-empty"))
        if not (found := list(self._shortenings(proposal, owner))):
            return None
        doing = "updating" if proposal.op == "update" else "creating"
        effects = "; ".join(dict.fromkeys(one.effect for one in found))
        arguments = "+".join(sorted({one.argument for one in found}))
        return Loss(f"{doing} {subject} {effects}", _addresses(owner, key, arguments))

    def _starts_empty(self, proposal: Proposal) -> bool:
        """A replica fills from its source, and a backup that a file newly names is a restore."""
        key, stored, wanted = proposal.key, proposal.stored, proposal.wanted
        if key.type not in types.STORES or not (stored or self._past.has_dropped(key)):
            return False
        is_restore = any(
            wanted.get(source) and stored and wanted[source] != stored.input(source)
            for source in _RESTORED_FROM
        )
        return not (is_restore or wanted.get("replicateSourceDb"))

    def _shortenings(self, proposal: Proposal, owner: AwsItem) -> Iterator[Shortening]:
        key = proposal.key
        if proposal.op == "create" and key.type == types.SECRET_VERSION:
            yield from self._overwritten_secret(proposal, owner)
        live = proposal.live if proposal.op == "update" else self._overwritten(key)
        if live is not None and key.type == types.NOTIFICATION:
            yield from self._hand_made_targets(owner, key, live)
        if live is None or key.type not in SHORTENINGS:
            return
        wanted = dict(proposal.wanted)
        if proposal.op == "update" and (kept := owner.spec.kept.get(key)):
            wanted |= {name: live.get(name) for name in map(to_camel, kept.arguments)}
        yield from SHORTENINGS[key.type](_set(live), _set(wanted))
        yield from self._hand_made(key, live, wanted)

    def _look_at_bucket(self, key: ResourceKey) -> Values | None:
        """What the create of a bucket's setting replaces. None if no data can be at stake."""
        spec, bucket = self._owners[key].spec, ResourceKey(types.BUCKET, key.name)
        is_setting = key.type in types.BUCKET_SETTINGS & {*SHORTENINGS, types.NOTIFICATION}
        is_old = bucket in self._past.state.cloud or self._past.has_dropped(bucket)
        if not (is_setting and is_old and isinstance(spec, BucketSpec)):
            return None
        cloud, region = self._past.cloud, spec.home.region
        live = cloud.bucket_setting(key, region)
        # A first apply that was cut short between the bucket and its rules may go on.
        old = self._past.spec(BucketSpec, key.name)
        is_resumed = key.type == types.LIFECYCLE and old and old.lifecycle == spec.lifecycle
        return None if live == {} and is_resumed and cloud.is_empty(key.name, region) else live

    def _hand_made(self, key: ResourceKey, live: Values, wanted: Values) -> Iterator[Shortening]:
        """The provider writes these lists whole, and so removes what someone else has added."""
        old = self._past.recorded(key)
        if isinstance(old, BucketSpec) and key.type == types.LIFECYCLE:
            field, label, noun = "rules", "id", "rule"
            ours = {rule.id for rule in old.lifecycle}
        elif isinstance(old, TablesSpec) and key.type == types.TABLE:
            field, label, noun = "globalSecondaryIndexes", "name", "index"
            tables = (table.arguments for table in old.tables if table.name == key.name)
            ours = {
                index.name for table in tables for index in table.global_secondary_indexes or ()
            }
        elif key.type == types.LIFECYCLE:
            field, label, noun, ours = "rules", "id", "rule", set()
        else:
            return
        ours |= {one.get(label) for one in wanted.get(field) or ()}
        for name in sorted({one.get(label) or "" for one in live.get(field) or ()} - ours):
            yield Shortening("undeclared", f"removes the {noun} {name}, which no file declares")

    def _hand_made_targets(
        self, owner: AwsItem, key: ResourceKey, live: Values
    ) -> Iterator[Shortening]:
        """S3 keeps all of a bucket's notifications in one document."""
        specs = (owner.spec, self._past.recorded(key))
        ours = {t.arn for spec in specs if isinstance(spec, BucketSpec) for t in spec.targets}
        targets = {
            target.get(f"{kind}Arn") or ""
            for kind in ("queue", "topic", "lambdaFunction")
            for target in live.get(f"{kind}s") or ()
        } | ({"EventBridge"} if live.get("eventbridge") else set())
        for name in sorted(targets - ours):
            yield Shortening("undeclared", f"stops the events to {name}, which no file declares")

    def _overwritten_secret(self, proposal: Proposal, owner: AwsItem) -> Iterator[Shortening]:
        """AWS forgets our version once others have put newer ones."""
        region = owner.spec.home.region
        if proposal.stored and self._past.cloud.secret_has_value((proposal.key.name, region)):
            yield Shortening("overwritten", "replaces a value that someone else has put there")


def _addresses(owner: AwsItem, key: ResourceKey, loss: str) -> tuple[Address, ...]:
    """The first covers this loss alone, and never the resource's deletion."""
    wider = owner.addresses_of(key)
    return (Address(wider[0].type, f"{wider[0].name}/{loss}"), *wider)


def _set(values: Values) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
