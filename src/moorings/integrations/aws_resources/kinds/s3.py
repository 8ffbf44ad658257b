"""s3: a bucket with its settings, and a user who may use it."""

from collections import Counter
from typing import Literal

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import User, allow, user_with
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import s3_checks
from moorings.integrations.aws_resources.kinds import s3_types as types
from moorings.integrations.aws_resources.kinds import s3_values as files
from moorings.integrations.aws_resources.kinds.cloudfront_values import S3CloudFrontValues
from moorings.integrations.aws_resources.kinds.s3_spec import (
    TRANSITION_CLASSES,
    BucketSpec,
    Replication,
    Singular,
    Target,
    bucket_arn,
    named_by_content,
    old_versions_rule,
)
from moorings.integrations.aws_resources.kinds.s3_sqs_values import S3SqsValues
from moorings.integrations.aws_resources.kinds.s3_values import S3Values
from moorings.integrations.aws_resources.kinds.sns import TOPIC, SnsValues
from moorings.integrations.aws_resources.kinds.sqs import declared_queue, managed_queue
from moorings.integrations.aws_resources.objections import foreign_arn
from moorings.integrations.aws_resources.policies import as_aws_keeps_it
from moorings.integrations.aws_resources.spec import Home
from moorings.problems import Origin
from moorings.sources.shapes import JSON, fields

__all__ = ["KIND", "BucketSpec"]

_BUCKET_KINDS: dict[str, type[S3Values]] = {
    "s3": S3Values,
    "s3-cloudfront": S3CloudFrontValues,
    "s3-sqs": S3SqsValues,
}


def spec_of(entry: Entry, values: S3Values, own_queue: Target | None = None) -> BucketSpec:
    home = entry.home(values.region)
    entry.refuse(s3_checks.objections(entry, values, home))
    if logging := values.s3_bucket_logging:
        name, origin = logging.target_bucket_name, entry.at("s3_bucket_logging")
        if target := _other_bucket(entry, name, origin):
            model = _BUCKET_KINDS[target.kind]
            entry.require_region(home.region, target, model, f"bucket {name}", origin)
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
        targets=_targets(entry, values, home, own_queue),
        policy=as_aws_keeps_it(values.bucket_policy),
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
    kind = next((kind for kind in _BUCKET_KINDS if entry.siblings.find(kind, name)), "s3")
    return entry.sibling(kind, name, named_at)


def _singular(entry: Entry, values: S3Values) -> Singular | None:
    keys = [key for key in ("lifecycle_rule", "cors_rule") if getattr(values, key) is not None]
    for key in keys:
        message = f"`{key}` has no effect, except on a bucket that an apply has given these rules"
        entry.warn(entry.at(key), message, f"Write `{key}s` to have them, or remove it.")
    rules = values.lifecycle_rule
    lifecycle = None if rules is None else _lifecycle(entry, values, rules)
    return Singular(lifecycle=lifecycle, cors=values.cors_rule) if keys else None


def _lifecycle(
    entry: Entry, values: S3Values, written: tuple[files.LifecycleRule, ...]
) -> tuple[files.LifecycleRule, ...]:
    rules = [rule if rule.id else named_by_content(rule) for rule in written]
    if values.versioning and not any(rule.noncurrent_version_expiration for rule in rules):
        rules.append(old_versions_rule())
    # Objects start out as STANDARD, and no rule can move them there.
    if (name := values.storage_class) and name != "STANDARD":
        if name not in TRANSITION_CLASSES:
            remedy = f"Use standard, {', '.join(TRANSITION_CLASSES).lower()}."
            raise entry.fault("storage_class", f"S3 cannot move objects to {name}", remedy)
        days = s3_checks.INFREQUENT_ACCESS_DAYS if name.endswith("_IA") else 1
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
        if not values.versioning or (
            target and not target.values(_BUCKET_KINDS[target.kind]).versioning
        ):
            message = f"replication to {name} needs versioning on both buckets"
            raise entry.fault(origin, message, "Remove `versioning: false`.")
    return Replication(named_after=rules[0].rule_name, rules=tuple(rules)) if rules else None


def _targets(
    entry: Entry, values: S3Values, home: Home, own_queue: Target | None
) -> tuple[Target, ...]:
    targets = [own_queue] if own_queue else []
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
    queues = bool(own_queue) + bool(values.sqs_identifier)
    entry.refuse(s3_checks.of_targets(targets, queues))
    return tuple(targets)


def _target(
    entry: Entry, service: Literal["sns", "sqs"], destination: str, home: Home, named_at: Origin
) -> Target:
    name = destination.rpartition(":")[2]
    arn = destination if destination.startswith("arn:") else home.arn(service, name)
    after: tuple[ResourceKey, ...] = ()
    entry.refuse(foreign_arn(named_at, arn, service, home.region))
    is_fifo = name.endswith(".fifo")
    if arn == home.arn(service, name):
        if service == "sqs":
            queue = declared_queue(entry, name)
            is_fifo |= bool(queue and queue[1].fifo_queue)
            after = managed_queue(entry, name, home.region, named_at)
        elif topic := entry.siblings.find("sns", name):
            entry.require_region(home.region, topic, SnsValues, f"topic {name}", named_at)
            is_fifo |= topic.values(SnsValues).fifo_topic
            after = (ResourceKey(TOPIC, name),)
    if is_fifo:
        noun = "queue" if service == "sqs" else "topic"
        raise entry.fault(
            named_at, f"S3 cannot notify the FIFO {noun} {name}", "Name a standard one."
        )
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
