"""For each type: the differences between live and wanted values that shorten the life of data."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.expiries import days_in_words, earlier_expiries

Values = Mapping[str, Any]
"""With pulumi_aws's keys."""

# What the provider, or AWS, takes for an argument that is left out.
_MESSAGE_SECONDS = 345_600
_RECOVERY_DAYS = 35
_DATABASE_LOG_MINUTES = 4320
_DATABASE_LOGS = "rds.log_retention_period"


class Shortening(NamedTuple):
    argument: str
    """Names its approval."""
    effect: str


def _cut(
    argument: str, what: str, old: float | None, new: float | None, unit: str = "days"
) -> Iterator[Shortening]:
    """None for `new` leaves the live value."""

    def in_words(amount: float) -> str:
        return days_in_words(amount) if unit == "days" else f"{int(amount)} {unit}"

    if old and new is not None and new < old:
        effect = f"keeps its {what} for {in_words(new)}" if new else f"deletes all its {what}"
        yield Shortening(argument, f"{effect} (at present they are kept for {in_words(old)})")


def _database(live: Values, wanted: Values) -> Iterator[Shortening]:
    field = "backupRetentionPeriod"
    yield from _cut(
        "backup_retention_period", "automated backups", live.get(field), wanted.get(field)
    )
    if live.get("performanceInsightsEnabled"):
        field = "performanceInsightsRetentionPeriod"
        days = wanted.get(field) if wanted.get("performanceInsightsEnabled") else 0
        yield from _cut("performance_insights", "Performance Insights data", live.get(field), days)


def _database_parameters(live: Values, wanted: Values) -> Iterator[Shortening]:
    def minutes(group: Values) -> int:
        given = (p["value"] for p in group.get("parameters") or () if p["name"] == _DATABASE_LOGS)
        return next((int(text) for text in given if text.isdecimal()), _DATABASE_LOG_MINUTES)

    yield from _cut(_DATABASE_LOGS, "databases' logs", minutes(live), minutes(wanted), "minutes")


def _cache(live: Values, wanted: Values) -> Iterator[Shortening]:
    field = "snapshotRetentionLimit"
    yield from _cut("snapshot_retention_limit", "snapshots", live.get(field), wanted.get(field, 0))


def _queue(live: Values, wanted: Values) -> Iterator[Shortening]:
    old, new = (side.get("messageRetentionSeconds", _MESSAGE_SECONDS) for side in (live, wanted))
    yield from _cut("message_retention_seconds", "messages", old, new, "seconds")


def _log_group(live: Values, wanted: Values) -> Iterator[Shortening]:
    """To CloudWatch, no retention means for ever."""
    old, new = live.get("retentionInDays"), wanted.get("retentionInDays")
    if new and not old:
        effect = f"keeps its logs for {days_in_words(new)} (at present they never expire)"
        yield Shortening("retention_in_days", effect)
    yield from _cut("retention_in_days", "logs", old, new or None)


def _key(live: Values, wanted: Values) -> Iterator[Shortening]:
    if live.get("isEnabled") is not False and wanted.get("isEnabled") is False:
        yield Shortening("is_enabled", "disables it, so that nothing encrypted with it can be read")


def _table(live: Values, wanted: Values) -> Iterator[Shortening]:
    staying = {replica["regionName"]: replica for replica in wanted.get("replicas") or ()}
    for replica in live.get("replicas") or ():
        region = replica["regionName"]
        if region not in staying:
            yield Shortening(f"replica-{region}", f"deletes its replica in {region}")
        elif replica.get("pointInTimeRecovery") and not staying[region].get("pointInTimeRecovery"):
            yield Shortening(f"recovery-{region}", f"deletes the recovery points in {region}")
    old, new = (_expiring_by(side) for side in (live, wanted))
    if new and new != old:
        present = f"`{old}` decides" if old else "none expires"
        yield Shortening(
            "ttl", f"deletes the items whose `{new}` has passed (at present {present})"
        )
    recovery = (_recovery_days(side) for side in (live, wanted))
    yield from _cut("point_in_time_recovery", "recovery points", next(recovery), next(recovery))
    if live.get("streamEnabled"):
        old = live.get("streamViewType")
        new = wanted.get("streamViewType") or old if wanted.get("streamEnabled") else None
        if new != old:
            successor = f"one of {new} starts empty" if new else "none follows"
            yield Shortening("stream", f"closes its stream of {old}, and {successor}")


def _expiring_by(table: Values) -> str | None:
    ttl = table.get("ttl") or {}
    return ttl.get("attributeName") if ttl.get("enabled") else None


def _recovery_days(table: Values) -> float | None:
    if (recovery := table.get("pointInTimeRecovery")) is None:
        return None
    return recovery.get("recoveryPeriodInDays") or _RECOVERY_DAYS if recovery.get("enabled") else 0


def _versioning(live: Values, wanted: Values) -> Iterator[Shortening]:
    old, new = (
        (side.get("versioningConfiguration") or {}).get("status") for side in (live, wanted)
    )
    if old == "Enabled" and new != old:
        effect = "suspends it (at present it is enabled), so what is overwritten is gone for good"
        yield Shortening("suspended", effect)


def _lifecycle(live: Values, wanted: Values) -> Iterator[Shortening]:
    for effect in earlier_expiries(live.get("rules") or (), wanted.get("rules") or ()):
        yield Shortening("expiry", effect)


def _replication(live: Values, wanted: Values) -> Iterator[Shortening]:
    def destinations(configuration: Values) -> set[str]:
        rules = (rule for rule in configuration.get("rules") or () if rule["status"] == "Enabled")
        return {rule["destination"]["bucket"].rpartition(":")[2] for rule in rules}

    for bucket in sorted(destinations(live) - destinations(wanted)):
        yield Shortening(f"to-{bucket}", f"stops the copying of objects to {bucket}")


SHORTENINGS: Mapping[str, Callable[[Values, Values], Iterator[Shortening]]] = {
    types.DATABASE: _database,
    types.DATABASE_PARAMETERS: _database_parameters,
    types.CACHE: _cache,
    types.QUEUE: _queue,
    types.LOG_GROUP: _log_group,
    types.KEY: _key,
    types.TABLE: _table,
    types.VERSIONING: _versioning,
    types.LIFECYCLE: _lifecycle,
    types.REPLICATION: _replication,
}
