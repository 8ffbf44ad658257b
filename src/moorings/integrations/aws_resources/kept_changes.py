"""Names the changes made by hand that an apply leaves in place and takes into the state."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_snake

from moorings.contract.differences import in_words
from moorings.contract.item import Item
from moorings.contract.keys import ResourceKey
from moorings.contract.plan import StackPlan
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.argument_paths import value_at
from moorings.integrations.aws_resources.drift_fields import changed_fields
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.problems import Problem

_LONGEST_VALUE = 200
_REMEDY = "Declare the value that you want. After this apply, `drift` may no longer report it."


def kept_changes(
    plan: StackPlan,
    state: StackState,
    refreshed: Mapping[ResourceKey, Mapping[str, Any]],
    wanted: Iterable[Item],
) -> Iterator[Problem]:
    """Yields a warning for each resource with such changes. No file declares those values."""
    planned = {change.key: change for change in plan.changes}
    specs = {key: one.spec for one in wanted if isinstance(one, AwsItem) for key in one.parts}
    for key, outputs in refreshed.items():
        stored, change = state.cloud.get(key), planned.get(key)
        item = state.item_of(stored) if stored and not stored.is_unfinished else None
        if not (stored and isinstance(item, AwsItem)) or (change and change.op != "update"):
            continue
        live = replace(stored, outputs={**stored.outputs, **outputs})
        declared = specs[key].arguments_of(key) if key in specs else {}
        kept = [
            f"{path} is {in_words(new)[:_LONGEST_VALUE]}"
            for path, _, new in changed_fields(item.spec, stored, live)
            if not (change and path.startswith(change.fields))
            if any(path.startswith(name) for name in outputs)
            if new is None or value_at(declared, path, to_snake) != new
        ]
        if kept:
            message = f"{item.NOUNS[key.type]} {key.name} was changed outside, and stays so"
            remedy = TYPES[key.type].outside_remedy or _REMEDY
            problem = Problem("outside_change_kept", f"{message}: {', '.join(kept)}", remedy)
            yield problem.as_warning().about(item.name)
