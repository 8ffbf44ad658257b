"""Matches the entries that a person has named with the live resources of the same names."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from moorings.context import Context
from moorings.contract.adoption import Match, Matches
from moorings.contract.keys import ResourceKey
from moorings.contract.names import unit_in
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.adoption import import_id
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.desire import cloud_of, desire
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES, s3_types
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET, SECRET_VERSION
from moorings.integrations.aws_resources.kinds.sns import SUBSCRIPTION, TopicSpec
from moorings.integrations.aws_resources.ownership import find
from moorings.integrations.aws_resources.spec import KMS_KEY, Candidate, Part
from moorings.problems import Failure, errors_in, explained, noted_in

_Attributes = Mapping[str, str]
"""What Terraform's state would have, as far as an import id needs it."""

_HOLDERS = {iam.USER_ATTACHMENT: (iam.USER, "user"), iam.ROLE_ATTACHMENT: (iam.ROLE, "role")}
_MOST_KEYS = 2


def live_matches(context: Context, declared: Declared, state: StackState) -> Matches:
    account = unit_in(state.name)
    result = Matches(desired := desire(context, account, declared, state, is_adopting=True))
    faulty = {name for error in errors_in(desired.problems) for name in error.items}
    sound = [i for i in desired.items if i.name not in faulty and i.key not in desired.frozen]
    named = [item for item in sound if item.name in context.settings.item]
    shared = [i for i in sound if i.is_shared_part and any(n.depends_on(i) for n in named)]
    for item in () if desired.is_stopped else (*named, *shared):
        assert isinstance(item, AwsItem)
        with noted_in(desired.problems), explained(at=declared.origin_of(item), item=item.name):
            live = LiveItem(cloud_of(context, account, state), state, item)
            matches = [*live.matches()]
            result.resets[item.name] = [*live.resets({match.key for match in matches})]
            result.found += matches
            if (login := item.spec.login) and any(match.key == login.key for match in matches):
                marked = item.with_spec(item.spec.with_secret_unknown())
                desired.items[desired.items.index(item)] = marked
                if recorded := state.items.get(item.key):
                    assert isinstance(recorded, AwsItem)
                    result.records.append(recorded.with_spec(recorded.spec.with_secret_unknown()))
    return result


class LiveItem:
    def __init__(self, cloud: Cloud, state: StackState, item: AwsItem) -> None:
        self._cloud, self._state, self._item, self._spec = cloud, state, item, item.spec
        named = (part for part in item.spec.parts() if part.cloud_name)
        sightings = {part.key: found for part in named if (found := find(cloud, part, item))}
        for found in sightings.values():
            found.require_usable()
        self._ids = {key: found.id for key, found in sightings.items()}
        self._candidates: dict[ResourceKey, Candidate] = {}
        for key in (key for key in item.parts if key not in {*self._ids, *state.cloud}):
            if candidate := self._only_candidate(key):
                self._candidates[key], self._ids[key] = candidate, candidate.id

    def _only_candidate(self, key: ResourceKey) -> Candidate | None:
        ids = {**self._state.ids, **self._ids}
        listed = self._spec.candidates(key, self._cloud, ids) or ()
        free = sorted({one.id for one in listed} - {*ids.values()})
        if len(free) > 1:
            raise Failure.of(
                "ambiguous_resource",
                f"{self._item.NOUNS[key.type]} {key.name} could be any of {', '.join(free)}",
                "Delete those that are not in use, or adopt from a Terraform state.",
            )
        return next((one for one in listed if one.id in free), None)

    def matches(self) -> Iterator[Match]:
        """Yields what the stack lacks. The import leaves out a setting that was never made."""
        for part in self._spec.parts():
            if part.key not in self._state.cloud and (attributes := self._attributes(part)):
                of = TYPES[part.type]
                # A refresh corrects those that the provider can read.
                unread = ("region", *of.importing.carried, *of.importing.as_declared)
                yield Match(
                    part.key,
                    import_id(part, self._spec.home, attributes),
                    as_declared=tuple(map(to_camel, unread)),
                    holds_data=of.is_store,
                    is_seen=partial(self._ids.__contains__, part.key),
                )

    def resets(self, arriving: set[ResourceKey]) -> Iterator[str]:
        """Yields, in words, each published secret that AWS does not tell."""
        spec, name = self._spec, self._spec.identifier
        if (login := spec.login) and login.key in arriving and login.owner == name:
            what = f"{self._item.NOUNS[login.key.type]} {name}"
            if any(
                key in spec.outputs()
                for key in ("db.password", "db.auth_token", "master_user_password")
            ):
                yield (
                    f"{what} gets a new {login.noun}, which goes into the Secret; whoever has the "
                    "present one from elsewhere needs the new one"
                )
        for name in sorted(key.name for key in arriving if key.type == iam.USER):
            if ResourceKey(iam.ACCESS_KEY, name) in self._state.cloud:
                continue
            keys = self._cloud.access_keys(name)
            if len(keys) >= _MOST_KEYS:
                spare = min(keys, key=keys.__getitem__)
                raise Failure.of(
                    "too_many_keys",
                    f"user {name} needs a new access key, since AWS tells no key's secret, "
                    "but has IAM's limit of two",
                    f"Delete one that is no longer used, as with `aws iam delete-access-key "
                    f"--user-name {name} --access-key-id {spare}`, and adopt again.",
                )
            staying = (
                f"; {key} stays active until you list it in the account's `deleteKeys`"
                for key, is_active in keys.items()
                if is_active
            )
            yield f"user {name} gets a new access key, which goes into the Secret{''.join(staying)}"

    def _attributes(self, part: Part) -> _Attributes | None:
        if part.cloud_name:
            names = dict.fromkeys(("name", to_snake(TYPES[part.type].named_by)), part.cloud_name)
            return {"id": self._ids[part.key], **names} if part.key in self._ids else None
        if candidate := self._candidates.get(part.key):
            return {"id": candidate.id, **candidate.attributes}
        if own := self._spec.live_id(part, self._ids, self._cloud):
            return {"id": own}
        if part.type in s3_types.SETTINGS:
            bucket = ResourceKey(s3_types.BUCKET, self._spec.identifier)
            return {"bucket": bucket.name} if bucket in self._ids else None
        if part.type in _HOLDERS:
            return self._attachment(part)
        lookups = {
            KMS_KEY: self._key,
            SECRET_VERSION: self._version,
            SUBSCRIPTION: self._subscription,
        }
        found = lookups[part.type](part) if self._ids and part.type in lookups else None
        return {"id": found} if found else None

    def _attachment(self, part: Part) -> _Attributes | None:
        kind, word = _HOLDERS[part.type]
        parts, home = self._item.parts, self._spec.home
        holder = parts.get(ResourceKey(kind, part.name)) or parts.get(
            ResourceKey(kind, self._spec.identifier)
        )
        if holder is None or holder.key not in self._ids:
            return None
        if (own := ResourceKey(iam.POLICY, part.name)) in parts:
            policy = self._ids.get(own)
        elif part.name == holder.name:
            policy = home.aws_policy(iam.MONITORING_POLICY)
        else:
            policy = home.aws_policy(part.name.removeprefix(f"{holder.name}-"))
        return {word: str(holder.cloud_name), "policy_arn": policy} if policy else None

    def _key(self, part: Part) -> str | None:
        alias = self._item.parts.get(ResourceKey(ALIAS, part.name))
        found = alias and self._call("kms", "DescribeKey", KeyId=str(alias.cloud_name))
        return str(found["KeyMetadata"]["KeyId"]) if found else None

    def _version(self, part: Part) -> str | None:
        if (secret := self._ids.get(ResourceKey(SECRET, part.name))) is None:
            return None
        found = self._call("secretsmanager", "DescribeSecret", SecretId=secret)
        versions = found.get("VersionIdsToStages", {}).items()
        return next(
            (f"{found['ARN']}|{v}" for v, stages in versions if "AWSCURRENT" in stages), None
        )

    def _subscription(self, part: Part) -> str | None:
        """Returns its ARN. One that is not confirmed has none, and is asked for again."""
        spec = self._spec
        assert isinstance(spec, TopicSpec)
        [wanted] = (s for s in spec.subscriptions if spec.name_of(s) == part.name)
        asked = {"TopicArn": spec.home.arn("sns", spec.name)}
        while True:
            page = self._call("sns", "ListSubscriptionsByTopic", **asked)
            for one in page.get("Subscriptions", ()):
                is_it = (one["Protocol"], one["Endpoint"]) == (wanted.protocol, wanted.endpoint)
                if is_it and one["SubscriptionArn"].startswith("arn:"):
                    return str(one["SubscriptionArn"])
            if not page.get("NextToken"):
                return None
            asked["NextToken"] = page["NextToken"]

    def _call(self, service: str, action: str, **parameters: str) -> Any:
        return self._cloud.call(service, action, self._spec.home.region, GONE, parameters) or {}
