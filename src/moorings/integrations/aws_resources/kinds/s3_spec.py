"""A bucket as a stack records it, and what it carries on from the last apply."""

import hashlib
from collections.abc import Iterator
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.iam import SpecWithUser
from moorings.integrations.aws_resources.kinds import s3_live
from moorings.integrations.aws_resources.kinds import s3_types as types
from moorings.integrations.aws_resources.kinds import s3_values as files
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values, undeclared
from moorings.integrations.aws_resources.spec import Home, Lookups, Unstored, Value
from moorings.problems import Failure

TRANSITION_CLASSES = (
    *("STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER", "GLACIER_IR", "DEEP_ARCHIVE"),
)
_DEFAULT_ENCRYPTION = {"apply_server_side_encryption_by_default": {"sse_algorithm": "AES256"}}
_BY_CONTENT = "rule-"
_NONCURRENT_DAYS = 30
_UPLOAD_DAYS = 3
_OLD_VERSIONS = "expire_noncurrent_versions"


class Target(Value):
    """A queue or a topic that is told of events."""

    service: Literal["sns", "sqs"]
    id: str
    arn: str
    events: tuple[str, ...]
    filter_prefix: str | None = None
    filter_suffix: str | None = None
    after: tuple[ResourceKey, ...] = ()
    old_name: str | None = None


class Replication(Value):
    """A bucket has one configuration, and so one role for all its rules."""

    named_after: str
    rules: tuple[files.ReplicationRule, ...]
    is_unfiltered: bool | None = None
    """It was adopted without a filter, which S3 allows as long as there is one rule."""


class Singular(Value):
    """What `lifecycle_rule` and `cors_rule` would give. qontract-reconcile reads neither."""

    lifecycle: tuple[files.LifecycleRule, ...] | None = None
    cors: tuple[files.CorsRule, ...] | None = None


class BucketSpec(SpecWithUser):
    kind: Literal["s3"] = "s3"
    is_versioned: bool = True
    was_never_versioned: bool | None = None
    """It was adopted unversioned. Suspending its versioning could not be undone."""
    encryption: files.EncryptionRule | None = None
    acl: str | None = None
    lifecycle: tuple[files.LifecycleRule, ...] = ()
    cors: tuple[files.CorsRule, ...] = ()
    website: files.Website | None = None
    payer: str | None = None
    logging: files.Logging | None = None
    replication: Replication | None = None
    targets: tuple[Target, ...] = ()
    policy: str | None = None

    is_versioning_given: Unstored[bool] = False
    singular: Unstored[Singular | None] = None
    joined_filters: Unstored[tuple[str, ...]] = ()
    """The ids of the rules whose filter is an `And` in S3, as Terraform wrote even a single tag."""

    @property
    def encryption_rule(self) -> dict[str, Any]:
        return self.encryption.inputs() if self.encryption else _DEFAULT_ENCRYPTION

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        given: dict[str, dict[str, Any]] = {
            types.BUCKET: {"acl": self.acl},
            types.ENCRYPTION: {"rules": [self.encryption_rule]},
            types.WEBSITE: {"routing_rule_details": self.website and self.website.routing_rules},
        }
        return {name: value for name, value in given.get(key.type, {}).items() if value}

    def declared(self, key: ResourceKey) -> set[str]:
        if key.type in (types.BUCKET, types.WEBSITE):
            return super().declared(key)
        is_given = {
            types.VERSIONING: self.is_versioning_given or self.replication or not self.is_versioned,
            types.ENCRYPTION: self.encryption,
            types.LIFECYCLE: any(rule != old_versions_rule() for rule in self.lifecycle),
        }
        name = "versioning_configuration" if key.type == types.VERSIONING else "rules"
        return {name} if is_given.get(key.type) else set()

    def parts(self) -> Iterator[Part]:
        name = self.identifier
        versioning = ResourceKey(types.VERSIONING, name)
        yield Part(types.BUCKET, name, name, after=self.access())
        yield Part(*versioning)
        yield Part(types.ENCRYPTION, name)
        if self.lifecycle:
            yield Part(types.LIFECYCLE, name, after=(versioning,))
        settings = {
            types.CORS: self.cors,
            types.WEBSITE: self.website,
            types.PAYER: self.payer,
            types.BUCKET_POLICY: self.policy,
        }
        yield from (Part(setting, name) for setting, value in settings.items() if value)
        if self.logging:
            target = self.logging.target_bucket_name
            after = tuple(ResourceKey(kind, target) for kind in (types.BUCKET, types.BUCKET_POLICY))
            yield Part(types.LOGGING, f"{name}-logging", after=after)
        if self.targets:
            old_names = tuple(dict.fromkeys(t.old_name for t in self.targets if t.old_name))
            after = tuple(key for target in self.targets for key in target.after)
            yield Part(types.NOTIFICATION, name, old_names=old_names, after=after)
        if self.replication:
            yield from self._replication_parts(self.replication, versioning)
        yield from self.user_parts()

    def _replication_parts(self, replication: Replication, own: ResourceKey) -> Iterator[Part]:
        rule = replication.named_after
        attachment = Part(iam.ROLE_ATTACHMENT, f"{self.identifier}_{rule}")
        yield Part(iam.ROLE, attachment.name, f"{rule}_iam_role")
        yield Part(iam.POLICY, attachment.name, f"{rule}_iam_policy")
        yield attachment
        theirs = (
            ResourceKey(types.VERSIONING, found.destination_bucket_identifier)
            for found in replication.rules
        )
        yield Part(types.REPLICATION, self.identifier, after=(own, attachment.key, *theirs))

    def outputs(self) -> Outputs:
        region = self.published_region
        own = {"aws_region": region, "endpoint": f"s3.{region}.amazonaws.com"}
        return {"bucket": self.identifier, **own, **self.user_outputs()}

    def carried_on(self, lookups: Lookups) -> Self:
        existing = lookups.state.cloud.get(ResourceKey(types.BUCKET, self.identifier))
        # The engine would strip it of its settings, and only then find that it is not empty.
        if existing and (region := existing.input("region")) != self.home.region:
            message = f"bucket {self.identifier} is in {region}, and cannot move"
            remedy = f"Set `region: {region}`, or declare a new bucket under another identifier."
            raise Failure.of("invalid_value", message, remedy)
        versioning = self._held(lookups, types.VERSIONING, "versioningConfiguration") or {}
        is_untouched = versioning.get("status") == "Disabled" and not self.is_versioned
        spec = self._with_singular(lookups)
        held = self._held(lookups, types.LIFECYCLE, "rules") or []
        return spec.but(
            was_never_versioned=is_untouched or None,
            lifecycle=spec._carried_lifecycle(lookups),
            joined_filters=tuple(r["id"] for r in held if (r.get("filter") or {}).get("and")),
            replication=self.replication and self._carried_replication(lookups, self.replication),
        )

    def overwritten(self, key: ResourceKey, lookups: Lookups) -> Values | None:
        bucket, cloud = ResourceKey(types.BUCKET, key.name), lookups.cloud
        is_old = bucket in lookups.state.cloud or lookups.has_dropped(bucket)
        if not (is_old and key.type in s3_live.READABLE):
            return None
        live = s3_live.bucket_setting(cloud, key, self.home)
        # A first apply that was cut short between the bucket and its rules may go on.
        old = lookups.spec(type(self), key.name)
        is_resumed = key.type == types.LIFECYCLE and old and old.lifecycle == self.lifecycle
        is_new = live == {} and is_resumed and s3_live.is_empty(cloud, key.name, self.home.region)
        return None if is_new else live

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        old = lookups.recorded(proposal.key)
        recorded = [old] if isinstance(old, BucketSpec) else []
        if live and proposal.key.type == types.NOTIFICATION:
            ours = {target.arn for spec in (self, *recorded) for target in spec.targets}
            for arn in sorted(s3_live.notified(live) - ours):
                yield Shortening("undeclared", f"stops the events to {arn}, which no file declares")
        if live and proposal.key.type == types.LIFECYCLE:
            ids = {rule.id for spec in recorded for rule in spec.lifecycle}
            ids |= {rule.get("id") for rule in proposal.wanted.get("rules") or ()}
            yield from undeclared("rule", "id", live.get("rules") or (), ids)

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        # Two buckets that notify one queue shared an address, and only the last was made.
        is_setting = part.type in types.SETTINGS
        return [one for one in addressed if not is_setting or one.text("bucket") == self.identifier]

    def _with_singular(self, lookups: Lookups) -> Self:
        """Takes `lifecycle_rule` and `cors_rule` only if an apply has set those rules before."""
        spec, old = self, lookups.spec(type(self), self.identifier)
        if self.singular is None or old is None:
            return spec
        if (rules := self.singular.lifecycle) is not None:
            held = {rule.get("id") for rule in self._held(lookups, types.LIFECYCLE, "rules") or []}
            applied = _written(tuple(rule for rule in old.lifecycle if rule.id in held))
            if applied == _written(rules) or (applied and not _written(self.lifecycle)):
                spec = spec.but(lifecycle=rules)
        if (cors := self.singular.cors) is not None:
            given = (
                old.cors if ResourceKey(types.CORS, self.identifier) in lookups.state.cloud else ()
            )
            if given == cors or (given and not self.cors):
                spec = spec.but(cors=cors)
        return spec

    def _carried_lifecycle(self, lookups: Lookups) -> tuple[files.LifecycleRule, ...]:
        """Returns the rules. Adopted ones keep their made-up ids until a rule comes or goes."""
        held = [rule.get("id") for rule in self._held(lookups, types.LIFECYCLE, "rules") or []]
        old = lookups.spec(type(self), self.identifier)
        recorded = {rule.id for rule in old.lifecycle} if old else set()
        # Only `adopt` records ids that the bucket lacks. Otherwise an unknown rule is hand-made.
        if recorded <= {*held}:
            held = [rule_id for rule_id in held if rule_id in recorded]
        named = {rule.id for rule in self.lifecycle}
        theirs = [i for i in held if i and i not in named and not i.startswith(_BY_CONTENT)]
        ours = [r.id for r in self.lifecycle if r == named_by_content(r.but(id=None))]
        ids = dict(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else {}
        return tuple(rule.but(id=ids.get(rule.id, rule.id)) for rule in self.lifecycle)

    def _carried_replication(self, lookups: Lookups, replication: Replication) -> Replication:
        old = lookups.spec(type(self), self.identifier)
        # The role keeps its name when rules come and go.
        named_after = ((old and old.replication) or replication).named_after
        rules = self._held(lookups, types.REPLICATION, "rules") or []
        is_unfiltered = len(rules) == len(replication.rules) == 1 and not rules[0].get("priority")
        return replication.but(named_after=named_after, is_unfiltered=is_unfiltered or None)

    def _held(self, lookups: Lookups, setting: str, output: str) -> Any:
        resource = lookups.state.cloud.get(ResourceKey(setting, self.identifier))
        return resource and resource.output(output)


def bucket_arn(home: Home, name: str) -> str:
    return f"arn:{home.partition}:s3:::{name}"


def _written(rules: tuple[files.LifecycleRule, ...]) -> list[files.LifecycleRule]:
    """Returns the rules that files wrote, without ids, since adopted rules have their own."""
    added = {f"{name}_storage_class" for name in TRANSITION_CLASSES}
    return [r.but(id=None) for r in rules if r.id not in added and r != old_versions_rule()]


def old_versions_rule() -> files.LifecycleRule:
    return files.LifecycleRule(
        id=_OLD_VERSIONS,
        enabled=True,
        noncurrent_version_expiration=files.NoncurrentExpiration(days=_NONCURRENT_DAYS),
        expiration=files.Expiration(expired_object_delete_marker=True),
        abort_incomplete_multipart_upload_days=_UPLOAD_DAYS,
    )


def named_by_content(rule: files.LifecycleRule) -> files.LifecycleRule:
    return rule.but(
        id=f"{_BY_CONTENT}{hashlib.sha256(rule.model_dump_json().encode()).hexdigest()[:12]}"
    )
