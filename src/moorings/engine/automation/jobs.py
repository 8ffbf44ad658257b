"""What a run and its worker processes say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.traces import Attempt
from moorings.engine.program import Program
from moorings.problems import Problem

Action = Literal["preview", "up", "refresh", "trace"]
"""A trace starts no engine."""
Entry = dict[str, Any]
"""A resource, in Pulumi's deployment format."""

INTERRUPT = b"\x03"
"""No JSON text holds it, so it may be sent in the middle of a line."""


@dataclass(frozen=True)
class Job:
    action: Action
    stack: str
    folder: Path
    program: Program
    plan_file: Path | None = None
    """Written by a preview, whose steps must agree with it. An `up` can do nothing else."""
    refresh: bool = False
    targets: tuple[str, ...] = ()
    message: str = ""
    cli_version: str | None = None
    asks_once_locked: bool = False
    """For an `up`: it sends `Locked` before it declares anything, and may be told to stop."""
    skips_checkpoints: bool = False
    """The engine writes the state only when it ends."""
    stored: Mapping[str, Resource] | None = field(default=None, repr=False)
    """For a trace that follows ids from one resource to the next: the state's resources by URN."""
    deleted_first: tuple[str, ...] = ()
    """For an `up`: URNs whose deletion the plan holds, and that cannot wait until its end."""
    owners: Mapping[ResourceKey, str] = field(default_factory=dict)
    """The name of each resource's item, to which its errors are pinned."""

    def aims_at(self, resource: Resource) -> bool:
        return pattern_for(resource.key) in self.targets


def pattern_for(key: ResourceKey) -> str:
    """Returns a target. The engine would refuse a plain URN that is not in the state."""
    return f"**{key.type}::{key.name}"


@dataclass(frozen=True)
class Step:
    """One of the engine's steps, with Pulumi's word for what it does."""

    op: str
    urn: str
    type: str
    fields: tuple[str, ...] = ()
    live: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The resource's outputs before the step, with secrets masked."""
    wanted: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The resource's inputs after the step, with secrets masked."""
    predicted: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """For an update in a preview, the outputs that the provider expects, with secrets masked."""
    forcing: tuple[str, ...] = field(default=(), compare=False)
    """The fields that force a replacement."""


@dataclass(frozen=True)
class StepDone:
    step: Step


class Locked:
    """Asks whether the state is still the one that was planned for. The answer is a JSON line."""


@dataclass(frozen=True)
class Outcome:
    steps: tuple[Step, ...] = ()
    """For a preview, all that were planned. For an `up`, those that finished."""
    problems: tuple[Problem, ...] = ()
    refresh_found_changes: bool = False
    refresh_dropped_resources: bool = False
    entries: tuple[Entry, ...] = ()
    """What a trace found."""
    refreshed: Mapping[ResourceKey, Mapping[str, Any]] = field(default_factory=dict)
    """The outputs that the refresh changed, apart from secret ones."""
    begun: Mapping[ResourceKey, str] = field(default_factory=dict)
    """For an `up`, the resources with a step that did not end well, each with its error if any."""
    has_gaps: bool = False
    """More may have happened than `steps` and `begun` say."""
    attempts: tuple[Attempt, ...] = ()
    """For an `up`, the creates that began."""
    spared: Mapping[ResourceKey, str] = field(default_factory=dict)
    """For an `up`, the replacements that it did not need, each with `same` or `update`."""
