"""What S3 would refuse of a bucket's settings."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import combinations, product

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.key_uses import unusable_key
from moorings.integrations.aws_resources.kinds.s3_spec import TRANSITION_CLASSES, Target, bucket_arn
from moorings.integrations.aws_resources.kinds.s3_types import BUCKET
from moorings.integrations.aws_resources.kinds.s3_values import LifecycleRule, S3Values, Website
from moorings.integrations.aws_resources.objections import Objection, Objections, not_among
from moorings.integrations.aws_resources.policies import objections_to
from moorings.integrations.aws_resources.spec import Home

INFREQUENT_ACCESS_DAYS = 30

_ACLS = (
    *("private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read"),
    *("bucket-owner-read", "bucket-owner-full-control", "log-delivery-write"),
)
_METHODS = ("GET", "PUT", "POST", "DELETE", "HEAD")
_EVENTS = (
    *("ObjectCreated:", "ObjectRemoved:", "ObjectRestore:", "ObjectTagging:", "ObjectAcl:Put"),
    *("Replication:", "Lifecycle", "IntelligentTiering", "ReducedRedundancyLostObject"),
)


def objections(entry: Entry, values: S3Values, home: Home) -> Objections:
    yield from not_among(values, acl=_ACLS)
    own_arn = bucket_arn(home, values.identifier)
    yield from objections_to("bucket_policy", values.bucket_policy, "bucket", own_arn)
    yield from _encryption(entry, values, home)
    for rule in values.lifecycle_rules:
        for fault, remedy in _lifecycle_faults(rule):
            yield Objection(
                "lifecycle_rules", f"{f'rule {rule.id}' if rule.id else 'a rule'} {fault}", remedy
            )
    for method in (m for cors in values.cors_rules for m in cors.allowed_methods):
        if method not in _METHODS:
            remedy = f"Use {', '.join(_METHODS)}."
            yield Objection("cors_rules", f"S3 refuses the method `{method}`", remedy)
    classes = ("STANDARD", "REDUCED_REDUNDANCY", *TRANSITION_CLASSES)
    for copying in values.replication_configurations:
        yield from not_among(copying, "replication_configurations", storage_class=classes)
    if values.website:
        yield from _website(values.website)


def of_targets(targets: Sequence[Target], queues: int) -> Objections:
    """Checks the events of a bucket's notifications, of which each may go to one target only.

    The first `queues` of the targets have the events of `s3_events`.
    """

    def field(target: Target) -> str:
        return "s3_events" if target in targets[:queues] else "event_notifications"

    for target in targets:
        for event in target.events:
            if not event.startswith(tuple(f"s3:{known}" for known in _EVENTS)):
                remedy = "Write one such as s3:ObjectCreated:*."
                yield Objection(field(target), f"S3 has no event `{event[:60]}`", remedy)
    for one, other in combinations(targets, 2):
        prefixes = sorted((t.filter_prefix or "" for t in (one, other)), key=len)
        suffixes = sorted((t.filter_suffix or "" for t in (one, other)), key=len)
        events = product(one.events, other.events)
        if (
            prefixes[1].startswith(prefixes[0])
            and suffixes[1].endswith(suffixes[0])
            and any(fnmatchcase(a, b) or fnmatchcase(b, a) for a, b in events)
        ):
            message = f"S3 cannot send one event to both {one.id} and {other.id}"
            remedy = "Give them other events, or filters that do not overlap."
            yield Objection(field(other), message, remedy)


def _encryption(entry: Entry, values: S3Values, home: Home) -> Objections:
    at, given = "server_side_encryption_configuration", values.server_side_encryption_configuration
    default = given.rule.apply_server_side_encryption_by_default if given else None
    if default is None or not (key := default.kms_master_key_id):
        return
    if default.sse_algorithm == "AES256":
        yield Objection(at, "AES256 takes no `kms_master_key_id`", "Set `sse_algorithm: aws:kms`.")
    elif entry.siblings.find("kms", key):
        message = f"S3 would take `{key}` for a key's id, and refuse every upload"
        yield Objection(at, message, f"Write `alias/{key}`, or the key's ARN.")
    else:
        yield from unusable_key(entry, at, key, home.region, ResourceKey(BUCKET, entry.identifier))


def _lifecycle_faults(rule: LifecycleRule) -> list[tuple[str, str]]:
    expiry, old_expiry = rule.expiration, rule.noncurrent_version_expiration
    expires = expiry and any(expiry.inputs().values())
    only_markers = (
        expiry and expiry.expired_object_delete_marker and not (expiry.days or expiry.date)
    )
    aborts = rule.abort_incomplete_multipart_upload_days
    faults = []
    if not (
        expires or old_expiry or aborts or rule.transitions or rule.noncurrent_version_transitions
    ):
        faults.append(("does nothing", "Give it an expiration or a transition, or remove it."))
    if rule.tags and (aborts or only_markers):
        remedy = "Move that to a rule without `tags`."
        faults.append(("cannot select uploads or delete markers by tags", remedy))
    if old_expiry and old_expiry.days < 1:
        faults.append(("cannot expire versions after 0 days", "Use 1 or more."))
    moves = [
        (t.storage_class, t.days or 0, expiry.days if expiry else None)
        for t in rule.transitions
        if not t.date
    ]
    moves += [
        (t.storage_class, t.days, old_expiry.days if old_expiry else None)
        for t in rule.noncurrent_version_transitions
    ]
    for name, days, last_day in moves:
        if name not in TRANSITION_CLASSES:
            faults.append(
                (f"cannot move objects to {name}", f"Use {', '.join(TRANSITION_CLASSES)}.")
            )
        elif name.endswith("_IA") and days < INFREQUENT_ACCESS_DAYS:
            remedy = f"Use {INFREQUENT_ACCESS_DAYS} days or more."
            faults.append((f"cannot move objects to {name} after {days} days", remedy))
        elif last_day and last_day <= days:
            faults.append((f"expires objects before it moves them to {name}", "Expire them later."))
    return faults


def _website(site: Website) -> Objections:
    serves = site.index_document or site.error_document or site.routing_rules
    if (serves and site.redirect_all_requests_to) or not (
        site.index_document or site.redirect_all_requests_to
    ):
        message = "a website needs an `index_document`, or `redirect_all_requests_to` alone"
        yield Objection("website", message, "Give it one of the two.")
