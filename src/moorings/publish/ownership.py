"""The annotations that mark a Secret as ours. They are qontract-reconcile's, so either tool
can take over from the other."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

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
_MOST_GUESSES = 16_384
_MOST_KEY_SETS = 64


def annotations_for(target: SecretTarget, account: str, data: Mapping[str, str]) -> dict[str, str]:
    """Returns the annotations to write, except for the time of the update."""
    declared = {key: value for key, value in target.annotations.items() if key not in _RESERVED}
    declared["qontract.recycle"] = "true"
    return declared | {
        _INTEGRATION: target.owner,
        _VERSION: target.owner_version,
        _CALLER: account,
        _CHECKSUM: _checksum(target.name, declared, _encoded(data)),
    }


class Own(NamedTuple):
    annotations: set[str]
    keys: set[str]


def own_parts(secret: LiveSecret, data: Mapping[str, str]) -> Own:
    """Returns the annotations and keys that either tool wrote. `data` is the wanted content.

    qontract-reconcile writes with `oc apply`, under the field manager of anyone's `kubectl apply`.
    So only the checksum, which covers exactly what was declared, tells these from a team's.
    """
    own = Own({*secret.our_annotations}, {*secret.our_keys})
    applied, applied_data = _last_applied(secret)
    is_applied_by_tool = applied is None or _INTEGRATION in applied
    if is_applied_by_tool and _LAST_APPLIED in secret.annotations:
        # This annotation holds the Secret's old values, so it must go with them.
        own.annotations.add(_LAST_APPLIED)
    others = sorted(secret.annotations.keys() - {*_RESERVED, _LAST_APPLIED})
    likely = ([key for key in others if key in keys] for keys in (own.annotations, applied or ()))
    versions = _possible_data(secret, _encoded(data), applied_data)
    guesses = ((keys, version) for keys in chain(likely, _subsets(others)) for version in versions)
    for keys, version in islice(guesses, _MOST_GUESSES):
        declared = {key: secret.annotations[key] for key in keys}
        if secret.annotations.get(_CHECKSUM) == _checksum(secret.name, declared, version):
            return Own(own.annotations | declared.keys(), own.keys | version.keys())
    if applied and is_applied_by_tool:
        return Own(own.annotations | applied, own.keys | applied_data.keys())
    return own


def _possible_data(
    secret: LiveSecret, wanted: Mapping[str, str], applied: Mapping[str, str]
) -> list[Mapping[str, str]]:
    """Returns candidates for the last written data: someone may have edited or added keys."""
    live = secret.encoded_data
    unknown = sorted(live.keys() - wanted.keys() - secret.our_keys)
    without_some = (
        {key: value for key, value in live.items() if key not in added}
        for added in (unknown, *islice(_subsets(unknown), _MOST_KEY_SETS))
    )
    return list({json.dumps(data): data for data in (*without_some, wanted, applied)}.values())


def _subsets(names: Sequence[str]) -> Iterator[Sequence[str]]:
    return chain.from_iterable(combinations(names, size) for size in range(len(names) + 1))


def _last_applied(secret: LiveSecret) -> tuple[set[str] | None, Mapping[str, str]]:
    """Returns the annotation names and data of the last `kubectl apply`; None if unknown."""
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
    """Returns the account that the Secret was written for. Old Secrets may name none."""
    return secret.annotations.get(_CALLER, "")


def is_of_integration(secret: LiveSecret, target: SecretTarget) -> bool:
    """Returns whether this integration wrote it, for any account: its entry may have moved."""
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
