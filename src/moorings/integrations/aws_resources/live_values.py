"""Tells what has left the files from what no file ever declared, and leaves only the latter alone.

The provider resets some arguments that a program leaves out, and removes each tag that it does not
name. Neither is right for what a colleague or another tool has set. Other arguments it leaves as
they are, which is not right for what a file has ceased to declare.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic.alias_generators import to_camel

from moorings.contract.desired import Clearing
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import argument_paths as paths
from moorings.integrations.aws_resources.cloud import GONE, Cloud, tags_in
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.removals import Cleared, Default, Removal, Stays
from moorings.integrations.aws_resources.spec import TAG, Kept, S, Spec
from moorings.problems import Problem, explained


@dataclass
class Unsent:
    """The removed arguments of one item that the provider will not be told about."""

    warnings: list[Problem] = field(default_factory=list)
    clearings: list[Clearing] = field(default_factory=list)


def with_live_values(spec: S, state: StackState, cloud: Cloud) -> tuple[S, Unsent]:
    """Returns the spec with `kept` and `removed`. A value that has left the files is not kept."""
    kept, unsent = {}, Unsent()
    removed: dict[str, str] = {}
    for part in spec.parts():
        if (stored := state.cloud.get(part.key)) is None:
            continue
        holder = state.item_of(stored)
        settings = _Settings(spec, stored, cloud)
        settings.withdraw_since(holder.spec if isinstance(holder, AwsItem) else spec)
        kept[part.key] = settings.kept()
        removed |= settings.removed
        unsent.warnings += settings.warnings
        unsent.clearings += settings.clearings()
    return spec.but(kept=kept, removed=dict(sorted(removed.items())) or None), unsent


class _Settings:
    """The arguments and tags of one resource in state."""

    def __init__(self, spec: Spec, stored: Resource, cloud: Cloud) -> None:
        self._spec, self._stored, self._cloud = spec, stored, cloud
        self._of = TYPES[stored.type]
        self._prefix = f"{self._of.terraform}:{stored.name}:"
        self._ours = self._declared(spec) | {*spec.ignored(stored.key)}
        self._defaults: dict[str, Any] = {}
        self._cleared: dict[str, tuple[Cleared, Any]] = {}
        home, arguments = spec.home, spec.arguments_of(stored.key)
        self._removal = Removal(stored, arguments, home.partition, home.account_id, self._call)
        self.removed: dict[str, str] = {}
        self.warnings: list[Problem] = []

    def withdraw_since(self, old: Spec) -> None:
        nested = paths.left_blocks(old.arguments_of(self._stored.key), self._removal.arguments)
        left = {name for name in {*self._declared(old), *nested} if self._digest(name)}
        # A failed apply has stored the record, but perhaps not carried out these.
        begun = {
            label.removeprefix(self._prefix): digest
            for label, digest in (old.removed or {}).items()
            if label.startswith(self._prefix)
        }
        for name in sorted((left | begun.keys()) - self._ours):
            if not name.startswith(TAG) and paths.unlabelled(name) in self._of.on_removal:
                self._follow_rule(name)
                continue
            # After a failed update, a plugin may store the new inputs though AWS never took them.
            is_due = name in left or self._stored.is_unfinished or begun[name] == self._digest(name)
            if is_due and (name.startswith(TAG) or name in self._of.reset):
                self._note_reset(name, begun.get(name, ""))

    def kept(self) -> Kept:
        tags = self._cloud.tags(self._of, self._stored, self._spec.home.region)
        return Kept(
            tuple(name for name in self._of.reset if name not in self._ours),
            {key: value for key, value in tags.items() if f"{TAG}{key}" not in self._ours},
            self._defaults,
        )

    def clearings(self) -> Iterator[Clearing]:
        if live := {to_camel(name): value for name, (_, value) in self._cleared.items()}:
            yield Clearing(self._spec.item_key, self._stored.key, live, self._clear)

    def _follow_rule(self, name: str) -> None:
        rule = self._of.on_removal[paths.unlabelled(name)]
        fate = rule(self._removal) if callable(rule) else rule
        if isinstance(fate, Default):
            self._send_default(name, fate)
        elif isinstance(fate, Cleared) and (live := fate.read(self._removal)):
            self._cleared[name] = fate, live
        elif isinstance(fate, Stays) and self._given(name) not in (None, fate.default):
            subject = f"{self._of.noun} {self._stored.name}"
            message = f"`{name}` has left the files of {subject}, and stays: {fate.why}"
            warning = Problem("setting_stays", message, fate.remedy, severity="warning")
            self.warnings.append(warning.about(self._spec.item_name))

    def _send_default(self, name: str, default: Default) -> None:
        target, arguments = default.sets or name, self._removal.arguments
        block = target.rpartition(".")[0]
        is_given = paths.value_at(arguments, target) is not None
        if is_given or (block and paths.value_at(arguments, block) is None):
            return
        # After a failed update, a plugin may store the new inputs though AWS never took them.
        if self._stored.is_unfinished or self._given(target) != paths.as_stored(default.value):
            self._defaults[target] = default.value
            self._note_reset(name)

    def _note_reset(self, name: str, earlier_digest: str = "") -> None:
        self.removed[self._prefix + name] = self._digest(name) or earlier_digest
        self._ours.add(name if name.startswith(TAG) else paths.root(name))

    def _clear(self) -> None:
        for name, (how, _) in self._cleared.items():
            doing = f"removing `{name}` from {self._of.noun} {self._stored.name}"
            with explained(doing, item=self._spec.item_name):
                how.clear(self._removal)

    def _call(self, service: str, action: str, **parameters: object) -> Any:
        region = self._stored.input("region") or self._spec.home.region
        absent = GONE if action.startswith(("Get", "Describe")) else ()
        return self._cloud.call(service, action, region, absent, parameters)

    def _declared(self, spec: Spec) -> set[str]:
        return spec.declared(self._stored.key) | {f"{TAG}{key}" for key in spec.home.tags}

    def _given(self, name: str) -> Any:
        """Returns the value that the resource was last given."""
        if name.startswith(TAG):
            return tags_in(self._stored.input("tags")).get(name.removeprefix(TAG))
        top = to_camel(paths.root(name))
        return paths.value_at({top: self._stored.input(top)}, name, to_camel)

    def _digest(self, name: str) -> str:
        value = self._given(name)
        text = json.dumps(value, sort_keys=True)
        return "" if value is None else hashlib.sha256(text.encode()).hexdigest()[:8]
