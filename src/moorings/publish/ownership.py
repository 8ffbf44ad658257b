"""The annotations that mark a Secret as ours. They are qontract-reconcile's, so either tool
can take over from the other."""

import hashlib
import json
from collections.abc import Mapping
from itertools import chain, combinations, islice

from moorings.clients.kubernetes_objects import LiveSecret, encoded
from moorings.publish.target import SecretTarget

UPDATED = "qontract.update"
RESTART_DUE = "moorings.restart-due"
"""Set along with new data and removed after the restarts, so a run cut short loses none."""

_INTEGRATION = "qontract.integration"
_VERSION = "qontract.integration_version"
_CALLER = "qontract.caller_name"
_CHECKSUM = "qontract.sha256sum"
_RESERVED = (_INTEGRATION, _VERSION, _CALLER, _CHECKSUM, UPDATED, RESTART_DUE)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MOST_GUESSES = 4096


def annotations_for(target: SecretTarget, account: str, data: Mapping[str, str]) -> dict[str, str]:
    """All but the time of the update."""
    declared = {key: value for key, value in target.annotations.items() if key not in _RESERVED}
    declared["qontract.recycle"] = "true"
    return declared | {
        _INTEGRATION: target.owner,
        _VERSION: target.owner_version,
        _CALLER: account,
        _CHECKSUM: _checksum(target.name, declared, _encoded(data)),
    }


def own_annotations(secret: LiveSecret, data: Mapping[str, str]) -> set[str]:
    """Those that either tool put there. `data` is what the Secret should hold.

    qontract-reconcile writes with `oc apply`, under the field manager of anyone's `kubectl apply`.
    So only the checksum, which covers exactly the declared annotations, tells them from a team's.
    """
    own = {*secret.our_annotations}
    applied, applied_data = _last_applied(secret)
    is_applied_by_tool = applied is None or _INTEGRATION in applied
    if is_applied_by_tool and _LAST_APPLIED in secret.annotations:
        # It holds the old values.
        own.add(_LAST_APPLIED)
    others = sorted(secret.annotations.keys() - {*_RESERVED, _LAST_APPLIED})
    likely = ([key for key in others if key in keys] for keys in (own, applied or ()))
    subsets = chain.from_iterable(combinations(others, size) for size in range(len(others) + 1))
    # Someone may have edited the data since.
    versions = {json.dumps(d): d for d in (secret.encoded_data, _encoded(data), applied_data)}
    for keys in islice(chain(likely, subsets), _MOST_GUESSES):
        declared = {key: secret.annotations[key] for key in keys}
        sums = (_checksum(secret.name, declared, version) for version in versions.values())
        if secret.annotations.get(_CHECKSUM) in sums:
            return own | declared.keys()
    return own | (applied if applied and is_applied_by_tool else set())


def _last_applied(secret: LiveSecret) -> tuple[set[str] | None, Mapping[str, str]]:
    """The annotations and the data of the last `apply`. None if it left no manifest."""
    try:
        manifest = json.loads(secret.annotations[_LAST_APPLIED])
        return {*(manifest["metadata"].get("annotations") or ())}, manifest.get("data") or {}
    except (KeyError, TypeError, ValueError, AttributeError):
        return None, {}


def _encoded(data: Mapping[str, str]) -> dict[str, str]:
    return {key: encoded(value) for key, value in data.items()}


def _checksum(name: str, annotations: Mapping[str, str], encoded_data: Mapping[str, str]) -> str:
    body = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "annotations": annotations},
        "data": encoded_data,
    }
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def account_of(secret: LiveSecret) -> str:
    """The account that it was written for. Old Secrets may name none."""
    return secret.annotations.get(_CALLER, "")


def is_of_integration(secret: LiveSecret, target: SecretTarget) -> bool:
    """For any account: its entry may have moved here from another."""
    major = secret.annotations.get(_VERSION, "").partition(".")[0]
    return (
        secret.annotations.get(_INTEGRATION) == target.owner
        and major == target.owner_version.partition(".")[0]
        and _CHECKSUM in secret.annotations
    )


def may_delete(secret: LiveSecret, target: SecretTarget, account: str) -> bool:
    return (
        is_of_integration(secret, target) and account_of(secret) == account and not secret.has_owner
    )
