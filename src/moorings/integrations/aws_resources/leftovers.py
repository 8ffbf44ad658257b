"""Finds what a create has left in AWS, by the time of the attempt and the tags that it sent."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, NamedTuple

from moorings.contract.differences import differences
from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.contract.traces import Attempt, Found
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import GONE, Cloud, tags_in
from moorings.integrations.aws_resources.iam import ACCESS_KEY
from moorings.integrations.aws_resources.item import items_in
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.kinds.elasticsearch_logs import LOG_POLICY
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.sightings import Sighting, sight
from moorings.integrations.aws_resources.spec import KMS_KEY
from moorings.support.concurrency import concurrently

# The engine and IAM both give times in whole seconds.
_SLACK = timedelta(seconds=2)
_AFTER_A_KILL = timedelta(seconds=3)
_RETRIES_BEFORE_A_KILL = timedelta(minutes=5)
# These date a resource from when its machine starts, and not from the call.
_DATED_LATE = {"rds": timedelta(hours=6), "elasticache": timedelta(hours=1)}
_TAGGED_AFTERWARDS = ("s3", "route53")


class Surplus(NamedTuple):
    """Something that a create has made, and that nobody can use."""

    id: str
    subject: str
    fate: str
    remove: Callable[[], object]


class Leftovers:
    def __init__(self, cloud: Cloud, state: StackState, attempts: Sequence[Attempt]) -> None:
        self._cloud = cloud
        self._state = state
        self._attempts = attempts
        self._account_id = next((item.spec.home.account_id for item in items_in(state)), "")
        self._held = {resource.id for resource in state.resources}
        self._candidates: dict[ResourceKey, list[Candidate] | None] = {}
        self._takers: dict[str, ResourceKey] = {}
        """By id. Two entries may ask for equal certificates or zones."""

    def can_look_up(self, attempt: Attempt) -> bool:
        is_key = attempt.key.type in (KMS_KEY, ACCESS_KEY)
        return is_key or bool(_name_in(attempt)) or self.candidates(attempt) is not None

    def candidates(self, attempt: Attempt) -> list[Candidate] | None:
        """Asks the spec that was recorded with the attempt."""
        key, ids = attempt.key, self._state.ids
        if key not in self._candidates:
            spec = next((item.spec for item in items_in(self._state) if key in item.parts), None)
            found = spec.candidates(key, self._cloud, ids) if spec else None
            self._candidates[key] = found and unheld(found, key.type, ids)
        return self._candidates[key]

    def namesake(self, attempt: Attempt) -> Sighting | None:
        """Returns the resource that has the name which the attempt asked for, whoever made it."""
        if not (name := _name_in(attempt)):
            return None
        of = TYPES[attempt.key.type]
        return sight(self._cloud, of, name, self._account_id, self._region(attempt))

    def made_by(self, attempt: Attempt) -> Found | None:
        """Returns the resource that the state can take in for this attempt."""
        if attempt.key.type == KMS_KEY:
            return Found(kept) if (kept := self._kept_keys.get(attempt.key)) else None
        if not _name_in(attempt):
            return self._among_candidates(attempt)
        found = self.namesake(attempt)
        is_dead = found and found.phase not in ("", "being created")
        return Found(found.id) if found and not is_dead and _is_from(found, attempt) else None

    def _among_candidates(self, attempt: Attempt) -> Found | None:
        """Returns the oldest that dates from the attempt or is as declared, and has its tags."""
        listed = self.candidates(attempt) or ()
        dated = sorted((one.created, n) for n, one in enumerate(listed) if one.created)
        likely = [listed[n] for created, n in dated if _is_during(attempt, created)]
        likely += (one for one in listed if one.is_as_declared and not attempt.is_refused)
        for one in (one for one in likely if self._is_tagged_by(attempt, one)):
            if one.is_as_declared or self._takers.setdefault(one.id, attempt.key) == attempt.key:
                return Found(one.id, one.inputs)
        return None

    def _is_tagged_by(self, attempt: Attempt, one: Candidate) -> bool:
        if (how := TYPES[attempt.key.type].tags) is None:
            return True
        tags = self._cloud.listed_tags(how, one.arn or one.id, self._region(attempt)) or {}
        is_bare = how.service in _TAGGED_AFTERWARDS and not (tags or attempt.is_only_noted)
        return is_bare or _has_tags_of(attempt, tags)

    def surplus_of(self, attempt: Attempt) -> Iterator[Surplus]:
        key, region, call = attempt.key, self._region(attempt), self._cloud.call
        if key.type == ACCESS_KEY:
            for key_id in self._access_keys(attempt):
                asked: dict[str, object] = {"UserName": key.name, "AccessKeyId": key_id}
                yield Surplus(
                    key_id,
                    f"access key {key_id} of user {key.name}, whose secret was lost on the way,",
                    "deleted",
                    partial(call, "iam", "DeleteAccessKey", region, GONE, asked),
                )
        elif key.type == KMS_KEY:
            for key_id in self._bare(attempt):
                if key_id not in self._kept_keys.values():
                    asked = {"KeyId": key_id, "PendingWindowInDays": 30}
                    done = (*GONE, "InvalidState")
                    yield Surplus(
                        key_id,
                        f"KMS key {key_id}, an unused duplicate of {key.name},",
                        "scheduled for deletion",
                        partial(call, "kms", "ScheduleKeyDeletion", region, done, asked),
                    )

    def _region(self, attempt: Attempt) -> str:
        return str(attempt.inputs.get("region") or self._cloud.region)

    def _access_keys(self, attempt: Attempt) -> list[str]:
        """Returns the user's keys that date from the call, and that nobody has ever used."""
        region, user = self._region(attempt), {"UserName": attempt.key.name}
        answer = self._cloud.call("iam", "ListAccessKeys", region, GONE, user)
        listed = answer["AccessKeyMetadata"] if answer else ()
        made = {key["AccessKeyId"]: key["CreateDate"] for key in listed}

        def is_unused(key_id: str) -> bool:
            use = self._cloud.call(
                "iam", "GetAccessKeyLastUsed", region, (), {"AccessKeyId": key_id}
            )
            return not use["AccessKeyLastUsed"].get("LastUsedDate")

        others = {key_id: time for key_id, time in made.items() if key_id not in self._held}
        return [*filter(is_unused, _dating_from(attempt, others))]

    @cached_property
    def _kept_keys(self) -> dict[ResourceKey, str]:
        """Gives each entry that lacks a key one of its own. Two entries may ask for equal ones."""
        kept: dict[ResourceKey, str] = {}
        for attempt in self._attempts:
            if attempt.key.type == KMS_KEY and attempt.key not in {*self._state.cloud, *kept}:
                found = (*self._kms_keys(attempt, self._aliased(attempt)), *self._bare(attempt))
                free = (key for key in found if key not in kept.values())
                if key_id := next(free, None):
                    kept[attempt.key] = key_id
        return kept

    def _bare(self, attempt: Attempt) -> list[str]:
        return self._kms_keys(attempt, self._cloud.once(_keys_without_alias, self._region(attempt)))

    def _aliased(self, attempt: Attempt) -> list[dict[str, Any]]:
        """Returns the key that has the entry's alias. A noted update may have got that far."""
        key = ResourceKey(ALIAS, attempt.key.name)
        alias = next((item.parts[key] for item in items_in(self._state) if key in item.parts), None)
        if alias is None or key in self._state.cloud:
            return []
        asked = {"KeyId": alias.cloud_name}
        found = self._cloud.call("kms", "DescribeKey", self._region(attempt), GONE, asked)
        return [found["KeyMetadata"]] if found else []

    def _kms_keys(self, attempt: Attempt, among: Iterable[Mapping[str, Any]]) -> list[str]:
        """Returns the ids of the keys that date from the call, and are as it asked."""
        region, asked, how = self._region(attempt), attempt.inputs, TYPES[KMS_KEY].tags
        assert how is not None
        wanted = {
            "KeyState": "Enabled",
            "Description": asked.get("description", ""),
            "KeyUsage": asked.get("keyUsage") or "ENCRYPT_DECRYPT",
            "KeySpec": asked.get("customerMasterKeySpec") or "SYMMETRIC_DEFAULT",
            "MultiRegion": bool(asked.get("multiRegion")),
        }
        alike = {
            key["KeyId"]: key["CreationDate"]
            for key in among
            if key["KeyId"] not in self._held
            if all((key.get(name) or None) == (value or None) for name, value in wanted.items())
        }
        return [
            key_id
            for key_id in _dating_from(attempt, alike)
            if _has_tags_of(attempt, self._cloud.listed_tags(how, key_id, region) or {})
        ]


def unheld(
    candidates: Iterable[Candidate], type_token: str, ids: Mapping[ResourceKey, str]
) -> list[Candidate]:
    """Leaves out those that are other parts. An id inside a resource is unique only there."""
    held = {held_id for key, held_id in ids.items() if key.type == type_token}
    return [one for one in candidates if one.is_as_declared or one.id not in held]


def _name_in(attempt: Attempt) -> str:
    of = TYPES[attempt.key.type]
    return str(attempt.inputs.get(of.named_by) or "") if of.find else ""


def _keys_without_alias(cloud: Cloud, region: str) -> list[dict[str, Any]]:
    def listed(action: str, field: str) -> Iterator[dict[str, Any]]:
        return cloud.pages("kms", action, region, field, {"Limit": 100}, "NextMarker")

    def describe(key_id: str) -> Any:
        return cloud.call("kms", "DescribeKey", region, (*GONE, "AccessDenied"), {"KeyId": key_id})

    named = {alias.get("TargetKeyId") for alias in listed("ListAliases", "Aliases")}
    bare = {key["KeyId"] for key in listed("ListKeys", "Keys")} - named
    return [found["KeyMetadata"] for found in concurrently(describe, sorted(bare)) if found]


def _is_from(found: Sighting, attempt: Attempt) -> bool:
    if attempt.key.type == ALIAS:
        return bool(found.record.get("KeyId") == attempt.inputs.get("targetKeyId"))
    if attempt.key.type == LOG_POLICY and differences(
        {"policy": found.record["policyDocument"]}, {"policy": attempt.inputs["policyDocument"]}
    ):
        return False
    # A cache that is being created does not list its tags.
    found.require_usable()
    service, tags, created = found.of.find and found.of.find.service, found.tags(), found.created()
    if not _has_tags_of(attempt, tags):
        is_bare = (service in _TAGGED_AFTERWARDS or found.of.tags is None) and not tags
        is_bare &= not attempt.is_only_noted
        return bool(is_bare and created and _dating_from(attempt, {found.id: created}))
    return created is None or _is_during(attempt, created, service or "")


def _is_during(attempt: Attempt, created: datetime, service: str = "") -> bool:
    grace = _RETRIES_BEFORE_A_KILL if attempt.is_cut_short else _SLACK
    if not attempt.is_refused:
        grace = _DATED_LATE.get(service, grace)
    return attempt.since - _SLACK <= created <= attempt.until + grace


def _has_tags_of(attempt: Attempt, live: Mapping[str, str]) -> bool:
    sent = tags_in(attempt.inputs.get("tags"))
    return bool(sent) and sent.items() <= live.items()


def _dating_from(attempt: Attempt, made: Mapping[str, datetime]) -> list[str]:
    """Returns the ids of what was made during the attempt, oldest first."""

    def until(end: datetime) -> list[str]:
        ids = (one for one, time in made.items() if attempt.since - _SLACK <= time <= end)
        return sorted(ids, key=lambda one: (made[one], one))

    if not attempt.is_cut_short:
        return until(attempt.until + _SLACK)
    # The run's last sign of life may be its note that the call is about to go out.
    return until(attempt.until) or until(attempt.until + _AFTER_A_KILL)[:1]
