"""Keys and secrets in the waiting period that follows their deletion.

One that the stack deleted comes back when its entry does, with all that is encrypted with it. One
that someone else has scheduled is never brought back or replaced unasked.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.contract.traces import Recoverable
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.kinds.kms import ALIAS
from moorings.integrations.aws_resources.kinds.secrets_manager import SECRET
from moorings.integrations.aws_resources.spec import KMS_KEY, Spec
from moorings.inventory.models import Account
from moorings.problems import Failure

TYPES_THAT_WAIT = (KMS_KEY, SECRET)


def is_scheduled(cloud: Cloud, one: Recoverable) -> bool | None:
    """Returns whether it waits for its deletion, or None if it is gone for good."""
    if (found := cloud.once(_describe, one)) is None:
        return None
    return bool(found.get("DeletedDate")) or "Deletion" in found.get("KeyState", "")


def bring_back(cloud: Cloud, one: Recoverable, spec: Spec) -> None:
    if one.key.type == SECRET:
        cloud.call("secretsmanager", "RestoreSecret", one.region, (), {"SecretId": one.id})
        return
    cloud.call("kms", "CancelKeyDeletion", one.region, (), {"KeyId": one.id})
    # AWS leaves it disabled.
    if spec.arguments_of(one.key).get("is_enabled") is not False:
        cloud.call("kms", "EnableKey", one.region, (), {"KeyId": one.id})


def last_held(state: StackState, key: ResourceKey) -> Recoverable | None:
    """Returns the key or secret that the stack has, or had until a refresh found it scheduled."""
    if held := state.cloud.get(key):
        return Recoverable(key=key, id=held.id, region=held.input("region") or "")
    alias = state.cloud.get(ResourceKey(ALIAS, key.name)) if key.type == KMS_KEY else None
    if alias and (key_id := alias.input("targetKeyId")):
        return Recoverable(key=key, id=key_id, region=alias.input("region") or "")
    return None


def require_given_up(one: Recoverable, account: Account | None) -> None:
    """Fails for a key that someone has scheduled, unless an approval asks for a new one."""
    name, today = f"{one.key.name}/recreated-empty", datetime.now(UTC).date()
    for approval in account.deletion_approvals if account else ():
        if (approval.type, approval.name) == ("aws_kms_key", name) and approval.last_day() >= today:
            return
    place = f"--region {one.region} --key-id {one.id}"
    raise Failure.of(
        "pending_deletion",
        f"KMS key {one.key.name} is scheduled for deletion, with all that is encrypted with it",
        f"To keep it, run `aws kms cancel-key-deletion {place}` and `aws kms enable-key {place}`. "
        f"To have a new one, add `type: aws_kms_key`, `name: {name}` and an `expiration` to the "
        "account's `deletionApprovals`.",
    )


def noted(
    cloud: Cloud, state: StackState, doomed: Iterable[Recoverable]
) -> tuple[Recoverable, ...]:
    """Returns the ledger's list with these added. Old entries are looked up only then."""
    old = state.ledger.recoverable
    if not (new := {one.key: one for one in doomed if one not in old}):
        return old
    staying = (one for one in old if one.key not in new and is_scheduled(cloud, one) is not None)
    return (*staying, *new.values())


def _describe(cloud: Cloud, one: Recoverable) -> Any:
    region = one.region or cloud.region
    if one.key.type == SECRET:
        return cloud.call("secretsmanager", "DescribeSecret", region, GONE, {"SecretId": one.id})
    found = cloud.call("kms", "DescribeKey", region, GONE, {"KeyId": one.id})
    return found and found["KeyMetadata"]
