"""What an integration gives `adopt`: which of its declared resources exist, and under what id."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moorings.context import Context
    from moorings.contract.desired import Desired
    from moorings.contract.integration import Integration
    from moorings.contract.keys import ResourceKey
    from moorings.contract.old_state import OldResource, OldState
    from moorings.contract.state import StackState


@dataclass(frozen=True)
class Match:
    """A declared resource that exists. The provider reads it; the rest is what it cannot read.

    Values go by Pulumi's names. `as_declared` wins over `carried`.
    """

    key: ResourceKey
    import_id: str
    sources: Sequence[OldResource] = ()
    carried: Mapping[str, Any] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    as_declared: Collection[str] = ()
    """Arguments that only a create or a delete uses, or that the next refresh corrects."""
    is_readable: bool = True
    """False for a type that has no import. It is recorded under `import_id`, unread."""
    is_login: bool = False
    """Its secrets are published, and no file can give them again."""
    holds_data: bool = False
    """If it turns out to be gone, the first apply would make it again, empty."""


@dataclass
class Matches:
    desired: Desired
    """Its items are recorded as if they had been applied. An error in it stops the stack."""
    found: list[Match] = field(default_factory=list)
    """Also those that the stack holds already."""
    reasons: dict[OldResource, str] = field(default_factory=dict)
    """Why these have no match, where that is more than "it is not declared"."""


class Adoptable(ABC):
    """A base for an `Integration` whose resources `adopt` can take over."""

    @property
    @abstractmethod
    def terraform_types(self) -> Collection[str]:
        """A state with none of these is not one of this integration's."""

    def old_key(self, unit: str, listed_as: str, listed_key: str | None) -> str | None:
        """The state's object, given the integration's item in `terraformState.integrations`."""
        return listed_key

    @abstractmethod
    def match(self, context: Context, state: StackState, old: OldState) -> Matches: ...


class AdoptableLive(Adoptable):
    """For resources that hold no secret, that their content identifies, and that any account's
    stack could hold."""

    @abstractmethod
    def match_among(
        self,
        context: Context,
        state: StackState,
        old: OldState | None,
        others: Sequence[StackState],
    ) -> Matches:
        """With no `old`, by the live cloud alone. What `others` hold is not free to be taken."""

    def match(self, context: Context, state: StackState, old: OldState) -> Matches:
        return self.match_among(context, state, old, ())


def adoptable(integration: Integration) -> Adoptable:
    assert isinstance(integration, Adoptable)
    return integration
