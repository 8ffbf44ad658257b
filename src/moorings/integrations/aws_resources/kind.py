"""The descriptor of a kind. Each module that `kinds` lists has one, named `KIND`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic

from moorings.integrations.aws_resources.arguments import Arguments
from moorings.integrations.aws_resources.entry import Entry, V
from moorings.integrations.aws_resources.spec import Spec
from moorings.integrations.aws_resources.types import CloudType
from moorings.sources.shapes import Fields


@dataclass(frozen=True, kw_only=True)
class Buildable:
    """Describes an item. Alone, it describes one that entries share and no namespace lists."""

    spec: type[Spec]
    """The default of its field `kind` is the kind's name.

    Its component has its name without `Spec`, in the module of `components` that is named as the
    kind's module is.
    """
    types: Mapping[str, CloudType] = field(default_factory=dict)
    """The types that it owns, by Pulumi's token, in the order in which plans show them."""
    files: Mapping[str, type[Arguments]] = field(default_factory=dict)
    """The models of the files that it reads with `Entry.file`, by the name of their schema."""


@dataclass(frozen=True, kw_only=True)
class Kind(Buildable, Generic[V]):
    """Describes a kind of entry that namespaces list."""

    values: type[V]
    spec_of: Callable[[Entry, V], Spec]
    graphql_type: str
    graphql_fields: Fields
    """The fields to ask a qontract-server for, beside those that every entry has."""
