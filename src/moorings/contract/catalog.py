"""The integrations of a run, as a value that is passed to the engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from moorings.contract.cloud import Cloud
from moorings.contract.integration import Integration
from moorings.contract.names import integration_in, unit_in


@dataclass(frozen=True)
class Integrations:
    """Iterating gives the chosen ones."""

    every: tuple[Integration, ...]
    """Options and settings may also name the accounts and stacks of those that are not chosen."""
    chosen: tuple[Integration, ...]

    @classmethod
    def of(cls, *integrations: Integration) -> Self:
        return cls(integrations, integrations)

    def __iter__(self) -> Iterator[Integration]:
        return iter(self.chosen)

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def clouds(self) -> list[Cloud]:
        return list(dict.fromkeys(integration.cloud for integration in self.every))

    def where(self, is_kept: Callable[[Integration], bool]) -> Self:
        return replace(self, chosen=tuple(filter(is_kept, self.chosen)))

    def of_stack(self, stack: str) -> Integration | None:
        """Returns the stack's integration, whether or not that is chosen."""
        return next((each for each in self.every if each.name == integration_in(stack)), None)

    def split(self, stack: str) -> tuple[str, str]:
        """Returns the names of the stack's integration and account."""
        found = self.of_stack(stack)
        return integration_in(stack), found.account_of(stack) if found else unit_in(stack)
