"""Works out what no file ever declared on a resource, so that an apply leaves it as it is.

The provider resets each argument that a program leaves out, and removes each tag that it does not
name. Neither is right for what a colleague or another tool has set.
"""

import hashlib
import json

from pydantic.alias_generators import to_camel

from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.spec import TAG, Kept, S, Spec


def with_live_values(spec: S, state: StackState, cloud: Cloud) -> S:
    """Returns the spec with `kept` and `removed`. A value that has left the files is not kept."""
    kept, removed = {}, {}
    for part in spec.parts():
        if (stored := state.cloud.get(part.key)) is None:
            continue
        holder = state.item_of(stored)
        old = holder.spec if isinstance(holder, AwsItem) else spec
        ours = _declared(spec, stored)
        for name in (_declared(old, stored) | _being_removed(old, stored)) - ours:
            if _is_reset(stored.type, name) and (digest := _digest(stored, name)):
                removed[f"{_prefix(stored)}{name}"] = digest
                ours.add(name)
        tags = cloud.tags(TYPES[part.type], stored, spec.home.region)
        kept[part.key] = Kept(
            tuple(name for name in TYPES[part.type].reset if name not in ours),
            {key: value for key, value in tags.items() if f"{TAG}{key}" not in ours},
        )
    return spec.but(kept=kept, removed=dict(sorted(removed.items())) or None)


def _declared(spec: Spec, stored: Resource) -> set[str]:
    return spec.declared(stored.key) | {f"{TAG}{key}" for key in spec.home.tags}


def _is_reset(type_token: str, name: str) -> bool:
    return name.startswith(TAG) or name in TYPES[type_token].reset


def _being_removed(old: Spec, stored: Resource) -> set[str]:
    """Returns the resets that a failed apply recorded, but did not carry out."""
    prefix = _prefix(stored)
    return {
        name
        for label, digest in (old.removed or {}).items()
        if (name := label.removeprefix(prefix)) != label and digest == _digest(stored, name)
    }


def _prefix(stored: Resource) -> str:
    return f"{TYPES[stored.type].terraform}:{stored.name}:"


def _digest(stored: Resource, name: str) -> str:
    """Returns a digest of the value that the resource was last given, or nothing."""
    if name.startswith(TAG):
        value = (stored.input("tags") or {}).get(name.removeprefix(TAG))
    else:
        value = stored.input(to_camel(name))
    text = json.dumps(value, sort_keys=True)
    return "" if value is None else hashlib.sha256(text.encode()).hexdigest()[:8]
