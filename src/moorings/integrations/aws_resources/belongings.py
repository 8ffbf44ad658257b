"""Finds the parts that have no name and belong to one that has, as a bucket's policy does.

These are of the types that many kinds share. `Spec.candidates` finds a kind's own.
"""

from collections.abc import Callable, Mapping
from typing import Any

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import s3_types
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET, SECRET_VERSION
from moorings.integrations.aws_resources.kinds.sns import SUBSCRIPTION, TopicSpec
from moorings.integrations.aws_resources.parts import Part
from moorings.integrations.aws_resources.spec import KMS_KEY

Attributes = Mapping[str, str]
"""What Terraform's state would have, as far as an import id needs it."""

_HOLDERS = {iam.USER_ATTACHMENT: (iam.USER, "user"), iam.ROLE_ATTACHMENT: (iam.ROLE, "role")}


class Belongings:
    """Looks only inside the parts that `ids` has."""

    def __init__(self, cloud: Cloud, item: AwsItem, ids: Mapping[ResourceKey, str]) -> None:
        self._cloud, self._parts, self._spec, self._ids = cloud, item.parts, item.spec, ids
        self.lookups: dict[str, Callable[[Part], Attributes | None]] = {
            **dict.fromkeys(s3_types.SETTINGS, self._setting),
            **dict.fromkeys(_HOLDERS, self._attachment),
            KMS_KEY: self._key,
            SECRET_VERSION: self._version,
            SUBSCRIPTION: self._subscription,
        }
        """By type. Of a setting or an attachment, only an import tells whether it exists."""

    def _setting(self, part: Part) -> Attributes | None:
        [bucket] = (key for key in self._parts if key.type == s3_types.BUCKET)
        return {"bucket": bucket.name} if bucket in self._ids else None

    def _attachment(self, part: Part) -> Attributes | None:
        kind, word = _HOLDERS[part.type]
        parts, home = self._parts, self._spec.home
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

    def _key(self, part: Part) -> Attributes | None:
        if (alias := ResourceKey(ALIAS, part.name)) not in self._ids:
            return None
        found = self._call("kms", "DescribeKey", KeyId=str(self._parts[alias].cloud_name))
        return {"id": found["KeyMetadata"]["KeyId"]} if found else None

    def _version(self, part: Part) -> Attributes | None:
        if (secret := self._ids.get(ResourceKey(SECRET, part.name))) is None:
            return None
        found = self._call("secretsmanager", "DescribeSecret", SecretId=secret)
        versions = found.get("VersionIdsToStages", {}).items()
        current = (version for version, stages in versions if "AWSCURRENT" in stages)
        return next(({"id": f"{found['ARN']}|{version}"} for version in current), None)

    def _subscription(self, part: Part) -> Attributes | None:
        """One that is not confirmed has no ARN, and is asked for again."""
        spec = self._spec
        assert isinstance(spec, TopicSpec)
        [wanted] = (s for s in spec.subscriptions if spec.name_of(s) == part.name)
        asked, action = {"TopicArn": spec.home.arn("sns", spec.name)}, "ListSubscriptionsByTopic"
        region = spec.home.region
        for one in self._cloud.pages("sns", action, region, "Subscriptions", asked, "NextToken"):
            is_it = (one["Protocol"], one["Endpoint"]) == (wanted.protocol, wanted.endpoint)
            if is_it and one["SubscriptionArn"].startswith("arn:"):
                return {"id": one["SubscriptionArn"]}
        return None

    def _call(self, service: str, action: str, **parameters: str) -> Any:
        return self._cloud.call(service, action, self._spec.home.region, GONE, parameters) or {}
