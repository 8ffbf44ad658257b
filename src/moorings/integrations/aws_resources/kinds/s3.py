"""s3: a bucket with its settings, and a user who may use it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import SpecWithUser, User, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import s3_live
from moorings.integrations.aws_resources.kinds import s3_types as types
from moorings.integrations.aws_resources.kinds import s3_values as files
from moorings.integrations.aws_resources.kinds.s3_values import S3Values
from moorings.integrations.aws_resources.kinds.sns import TOPIC, SnsValues
from moorings.integrations.aws_resources.kinds.sqs import managed_queue
from moorings.integrations.aws_resources.shortenings import Shortening, Values, undeclared
from moorings.integrations.aws_resources.spec import Home, Lookups, Outputs, Part, Unstored, Value
from moorings.problems import Failure, Origin
from moorings.sources.shapes import JSON, fields

_BUCKET_KINDS = ("s3", "s3-cloudfront", "s3-sqs")
_TRANSITION_CLASSES = (
    *("STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER", "GLACIER_IR", "DEEP_ARCHIVE"),
)
_BY_CONTENT = "rule-"
_NONCURRENT_DAYS = 30
_UPLOAD_DAYS = 3
_INFREQUENT_ACCESS_DAYS = 30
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

    def declared(self, key: ResourceKey) -> set[str]:
        is_given = {
            types.VERSIONING: self.is_versioning_given or self.replication or not self.is_versioned,
            types.ENCRYPTION: self.encryption,
            types.LIFECYCLE: any(rule != _old_versions_rule() for rule in self.lifecycle),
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
        region = self.home.region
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
        spec = spec.but(
            was_never_versioned=is_untouched or None,
            lifecycle=spec._carried_lifecycle(lookups),
            joined_filters=tuple(r["id"] for r in held if (r.get("filter") or {}).get("and")),
            replication=self.replication and self._carried_replication(lookups, self.replication),
        )
        return lookups.with_live_values(spec)

    def overwritten(self, key: ResourceKey, lookups: Lookups) -> Values | None:
        bucket, cloud = ResourceKey(types.BUCKET, key.name), lookups.cloud
        is_old = bucket in lookups.state.cloud or lookups.has_dropped(bucket)
        if not (is_old and key.type in s3_live.READABLE):
            return None
        live = s3_live.bucket_setting(cloud, key, self.home)
        # A first apply that was cut short between the bucket and its rules may go on.
        old = lookups.spec(BucketSpec, key.name)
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
        spec, old = self, lookups.spec(BucketSpec, self.identifier)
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
        old = lookups.spec(BucketSpec, self.identifier)
        recorded = {rule.id for rule in old.lifecycle} if old else set()
        # Only `adopt` records ids that the bucket lacks. Otherwise an unknown rule is hand-made.
        if recorded <= {*held}:
            held = [rule_id for rule_id in held if rule_id in recorded]
        named = {rule.id for rule in self.lifecycle}
        theirs = [i for i in held if i and i not in named and not i.startswith(_BY_CONTENT)]
        ours = [r.id for r in self.lifecycle if r == _named_by_content(r.but(id=None))]
        ids = dict(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else {}
        return tuple(rule.but(id=ids.get(rule.id, rule.id)) for rule in self.lifecycle)

    def _carried_replication(self, lookups: Lookups, replication: Replication) -> Replication:
        old = lookups.spec(BucketSpec, self.identifier)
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


def spec_of(entry: Entry, values: S3Values) -> BucketSpec:
    home = entry.home(values.region)
    if logging := values.s3_bucket_logging:
        name, origin = logging.target_bucket_name, entry.at("s3_bucket_logging")
        if target := _other_bucket(entry, name, origin):
            entry.require_region(home.region, target, S3Values, f"bucket {name}", origin)
    encryption = values.server_side_encryption_configuration
    return BucketSpec(
        identifier=entry.identifier,
        home=home,
        user=_user(values, home),
        is_versioned=values.versioning,
        encryption=encryption.rule if encryption else None,
        acl=values.acl,
        is_versioning_given="versioning" in values.model_fields_set,
        singular=_singular(entry, values),
        lifecycle=_lifecycle(entry, values, values.lifecycle_rules),
        cors=values.cors_rules,
        website=values.website,
        payer=values.request_payer,
        logging=logging,
        replication=_replication(entry, values),
        targets=_targets(entry, values, home),
        policy=values.bucket_policy,
    )


def _user(values: S3Values, home: Home) -> User:
    arn = bucket_arn(home, values.identifier)
    on_objects = {
        "s3:*Object*": True,
        "s3:PutObjectAcl": values.acl == "public-read",
        "s3:*ObjectTagging": values.allow_object_tagging,
    }
    actions = [action for action, is_allowed in on_objects.items() if is_allowed]
    return user_with(
        values.identifier,
        allow(["s3:ListBucket", "s3:PutBucketCORS"], [arn], "ListObjectsInBucket"),
        allow(actions, [f"{arn}/*"], "AllObjectActions"),
    )


def _other_bucket(entry: Entry, name: str, named_at: Origin) -> Entry | None:
    """Returns a bucket's entry, or None if that is left to another system."""
    if any((kind, name) in entry.siblings.set_aside for kind in _BUCKET_KINDS):
        return None
    return entry.sibling("s3", name, named_at)


def _singular(entry: Entry, values: S3Values) -> Singular | None:
    keys = [key for key in ("lifecycle_rule", "cors_rule") if getattr(values, key) is not None]
    for key in keys:
        message = f"`{key}` has no effect, except on a bucket that an apply has given these rules"
        entry.warn(entry.at(key), message, f"Write `{key}s` to have them, or remove it.")
    rules = values.lifecycle_rule
    lifecycle = None if rules is None else _lifecycle(entry, values, rules)
    return Singular(lifecycle=lifecycle, cors=values.cors_rule) if keys else None


def _written(rules: tuple[files.LifecycleRule, ...]) -> list[files.LifecycleRule]:
    """Returns the rules that files wrote, without ids, since adopted rules have their own."""
    added = {f"{name}_storage_class" for name in _TRANSITION_CLASSES}
    return [r.but(id=None) for r in rules if r.id not in added and r != _old_versions_rule()]


def _old_versions_rule() -> files.LifecycleRule:
    return files.LifecycleRule(
        id=_OLD_VERSIONS,
        enabled=True,
        noncurrent_version_expiration=files.NoncurrentExpiration(days=_NONCURRENT_DAYS),
        expiration=files.Expiration(expired_object_delete_marker=True),
        abort_incomplete_multipart_upload_days=_UPLOAD_DAYS,
    )


def _lifecycle(
    entry: Entry, values: S3Values, written: tuple[files.LifecycleRule, ...]
) -> tuple[files.LifecycleRule, ...]:
    rules = [rule if rule.id else _named_by_content(rule) for rule in written]
    if values.versioning and not any(rule.noncurrent_version_expiration for rule in rules):
        rules.append(_old_versions_rule())
    # Objects start out as STANDARD, and no rule can move them there.
    if (name := values.storage_class) and name != "STANDARD":
        if name not in _TRANSITION_CLASSES:
            remedy = f"Use standard, {', '.join(_TRANSITION_CLASSES).lower()}."
            raise entry.fault("storage_class", f"S3 cannot move objects to {name}", remedy)
        days = _INFREQUENT_ACCESS_DAYS if name.endswith("_IA") else 1
        rules.append(
            files.LifecycleRule(
                id=f"{name}_storage_class",
                enabled=True,
                transitions=(files.Transition(storage_class=name, days=days),),
                noncurrent_version_transitions=(
                    files.NoncurrentTransition(storage_class=name, days=days),
                ),
            )
        )
    for rule_id in (found for found, n in Counter(rule.id for rule in rules).items() if n > 1):
        message = f"two lifecycle rules have the id {rule_id}"
        raise entry.fault("lifecycle_rules", message, "Give each its own.")
    return tuple(rules)


def _named_by_content(rule: files.LifecycleRule) -> files.LifecycleRule:
    return rule.but(
        id=f"{_BY_CONTENT}{hashlib.sha256(rule.model_dump_json().encode()).hexdigest()[:12]}"
    )


def _replication(entry: Entry, values: S3Values) -> Replication | None:
    rules = sorted(values.replication_configurations, key=lambda rule: rule.rule_name)
    origin = entry.at("replication_configurations")
    if len(rules) != len({rule.rule_name for rule in rules}):
        raise entry.fault(origin, "two replication rules have one name", "Give each its own.")
    for rule in rules:
        name = rule.destination_bucket_identifier
        target = _other_bucket(entry, name, origin)
        if target is entry:
            raise entry.fault(origin, "a bucket cannot replicate to itself", "Name another.")
        if not values.versioning or (target and not target.values(S3Values).versioning):
            message = f"replication to {name} needs versioning on both buckets"
            raise entry.fault(origin, message, "Remove `versioning: false`.")
    return Replication(named_after=rules[0].rule_name, rules=tuple(rules)) if rules else None


def _targets(entry: Entry, values: S3Values, home: Home) -> tuple[Target, ...]:
    targets = []
    if queue := values.sqs_identifier:
        target = _target(entry, "sqs", queue, home, entry.at("sqs_identifier"))
        filters = {"filter_prefix": values.filter_prefix, "filter_suffix": values.filter_suffix}
        targets.append(target.but(events=values.s3_events, old_name=queue, **filters))
    old_name = f"{entry.identifier}-event-notifications"
    for listed in values.event_notifications:
        origin = listed.at("destination")
        target = _target(entry, listed.destination_type, listed.destination, home, origin)
        filters = {"filter_prefix": listed.filter_prefix, "filter_suffix": listed.filter_suffix}
        # S3 needs each id once, and one destination may be listed with several filters.
        if repeats := sum(t.arn.rpartition(":")[2] == target.id for t in targets):
            target = target.but(id=f"{target.id}-{repeats + 1}")
        targets.append(target.but(events=listed.event_type, old_name=old_name, **filters))
    return tuple(targets)


def _target(
    entry: Entry, service: Literal["sns", "sqs"], destination: str, home: Home, named_at: Origin
) -> Target:
    name = destination.rpartition(":")[2]
    arn = destination if destination.startswith("arn:") else home.arn(service, name)
    after: tuple[ResourceKey, ...] = ()
    if arn == home.arn(service, name):
        if service == "sqs":
            after = managed_queue(entry, name, home.region, named_at)
        elif topic := entry.siblings.find("sns", name):
            entry.require_region(home.region, topic, SnsValues, f"topic {name}", named_at)
            after = (ResourceKey(TOPIC, name),)
    return Target(service=service, id=name, arn=arn, events=(), after=after)


KIND = Kind(
    spec=BucketSpec,
    values=S3Values,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceS3_v1",
    graphql_fields=fields(
        "region defaults sqs_identifier s3_events storage_class managed_by_erv2",
        overrides=JSON,
        bucket_policy=JSON,
        event_notifications=fields(
            "destination destination_type event_type filter_prefix filter_suffix"
        ),
    ),
    types=types.TYPES,
)
