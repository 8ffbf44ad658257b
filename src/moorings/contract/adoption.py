"""What an integration gives `adopt`: which of its declared resources exist, and under what id."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from moorings.context import Context
from moorings.contract.desired import Desired
from moorings.contract.integration import Integration
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.state import StackState


@dataclass(frozen=True)
class Match:
    """A declared resource that exists, with the values that its provider cannot read back.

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


class Adoptable(Integration):
    """An integration whose resources `adopt` can take over."""

    matches_live: ClassVar[bool] = False
    """Its resources hold no secret, their content identifies them, and any stack may hold one."""

    @property
    @abstractmethod
    def terraform_types(self) -> Collection[str]:
        """Returns the types by which an old state is known to be this integration's."""

    @abstractmethod
    def match(
        self,
        context: Context,
        state: StackState,
        old: OldState | None,
        others: Sequence[StackState],
    ) -> Matches:
        """Returns the declared resources that exist, less those that `others` hold.

        `old` is None only if the integration `matches_live`.
        """

    def old_key(self, unit: str, listed_as: str, listed_key: str | None) -> str | None:
        """Returns the old state's key in S3, given its entry in `terraformState.integrations`."""
        return listed_key


def adoptable(integration: Integration) -> Adoptable:
    assert isinstance(integration, Adoptable)
    return integration
