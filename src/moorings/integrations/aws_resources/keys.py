"""Replaces the access keys in an account's `deleteKeys`, so that no Secret ever holds a dead one.

The old key leaves the state and stays active. The engine makes a new one. Only when every workload
has that is the old key deactivated. Each step follows from the cloud, the state and the clusters
alone, so a run that is cut short anywhere is finished by the next.
"""

from collections.abc import Collection
from functools import partial
from typing import TypeVar

from moorings.clients.kubernetes_rollouts import moment
from moorings.contract.credentials import OldCredential
from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.iam import SpecWithUser
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.spec import Lookups
from moorings.problems import Failure, Origin
from moorings.support.concurrency import concurrently

S = TypeVar("S", bound=SpecWithUser)


def with_key_retired(
    spec: S, lookups: Lookups, listed: Collection[str], going: Collection[str] = ()
) -> S:
    """`going` are the keys that the apply deletes before it makes any."""
    for name, user in spec.users().items():
        key = lookups.state.cloud.get(ResourceKey(iam.ACCESS_KEY, name))
        if key is None or not _is_listed(key.id, listed):
            continue
        if others := sorted(lookups.cloud.access_keys(name).keys() - {key.id, *going}):
            raise Failure.of(
                "too_many_keys",
                f"user {name} needs a new access key in place of {key.id}, "
                "but has IAM's limit of two",
                f"If {others[0]} is no longer used, run "
                f"`aws iam delete-access-key --user-name {name} --access-key-id {others[0]}`.",
            )
        spec = spec.with_user(name, user.but(retired_key=key.id))
    return spec


def holds_listed_key(item: AwsItem, state: StackState, listed: Collection[str]) -> bool:
    """Returns whether an access key that the state has for the item is in `deleteKeys`."""
    keys = (state.cloud.get(key) for key in item.parts if key.type == iam.ACCESS_KEY)
    return any(_is_listed(key.id, listed) for key in keys if key)


def active_listed_keys(
    cloud: Cloud,
    listed: Collection[str],
    origin: Origin,
    state: StackState,
    item_keys: Collection[str],
) -> list[OldCredential]:
    """Returns the keys of these items' users that are in `deleteKeys` and still work."""
    owners = {
        part.name: item.key
        for item in items_in(state)
        if item.key in item_keys
        for part in item.parts
        if part.type == iam.USER and part in state.cloud
    }

    def of_user(user: str) -> list[OldCredential]:
        keys = cloud.access_keys(user)
        held = state.cloud.get(ResourceKey(iam.ACCESS_KEY, user))
        successor = held if held and keys.get(held.id) and not _is_listed(held.id, listed) else None
        return [
            OldCredential(
                key,
                f"access key {key} of user {user}",
                origin,
                owners[user],
                moment(successor.output("createDate")) if successor else None,
                partial(cloud.deactivate, user, key),
            )
            for key, is_active in keys.items()
            if is_active and _is_listed(key, listed)
        ]

    return [old for found in concurrently(of_user, owners) for old in found]


def _is_listed(key: str, listed: Collection[str]) -> bool:
    return key.upper() in (entry.strip().upper() for entry in listed)
