"""The cloud resources that a spec lists, and the outputs that it takes from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from moorings.contract.keys import ResourceKey


@dataclass(frozen=True)
class Part:
    """One cloud resource."""

    type: str
    name: str
    """Its name in state. It is also Terraform's name, unless `old_names` has any."""
    cloud_name: str | None = None
    """Its name in AWS, if its type has a name that we choose."""
    old_names: tuple[str, ...] = ()
    after: tuple[ResourceKey, ...] = ()
    """What must exist first, beyond what its inputs say."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.name)


@dataclass(frozen=True)
class Attribute:
    """An output that only the cloud can tell: the first of `names` that a resource has."""

    type: str
    resource: str
    names: tuple[str, ...]
    expected: str | None = None
    """If set, any other value is about to change, and is not published."""
    default: str | None = None
    """For a resource that has none of `names`."""
    as_text: Callable[[Any], str] = str
    """Writes a value that is no text. A block's keys are in camel case only if read from state."""

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(self.type, self.resource)


Outputs = Mapping[str, str | Attribute | None]
"""An item's outputs by key. None stands for a value that has not been read."""
