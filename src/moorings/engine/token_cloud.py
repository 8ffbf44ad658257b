"""What an integration gives the engine for a cloud other than AWS, which one token opens."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from moorings.context import Context
    from moorings.contract.cloud import Owner
    from moorings.contract.integration import Move
    from moorings.contract.item import Item
    from moorings.contract.keys import Scope
    from moorings.contract.resource import Resource
    from moorings.contract.state import StackState
    from moorings.inventory import Inventory
    from moorings.inventory.models import Account


class TokenIntegration(ABC):
    """A base for such an `Integration`. Its items have no scopes, and its stacks one provider."""

    account_kind: ClassVar[str]
    """Of the files whose `name` is in its stacks' names, and is chosen by `--account`."""
    is_divided: ClassVar[bool] = False
    """An account has several stacks, with the units `<account>.<part>`. A part has no dot."""
    parallel_steps: ClassVar[int]

    @property
    @abstractmethod
    def item_type(self) -> type[Item]: ...

    @abstractmethod
    def owner(self, inventory: Inventory, account: str) -> Owner | None:
        """None if the account has no file."""

    @abstractmethod
    def state_account(self, inventory: Inventory, account: str, *, needed: bool) -> Account | None:
        """The AWS account whose bucket holds the stacks. `needed`: something is declared."""

    @abstractmethod
    def session(
        self, context: Context, state: StackState
    ) -> AbstractContextManager[Mapping[str, str]]:
        """Waits for the token to be free, and gives the variables that carry it to the provider."""

    @abstractmethod
    def find(self, context: Context, state: StackState, resource: Resource) -> str | None:
        """In place of `locate`."""

    @abstractmethod
    def check_account(self, context: Context, account: str) -> str:
        """For `doctor`: what was found to work, in words."""

    def is_taken_over(
        self, context: Context, state: StackState, resource: Resource, scope: Scope
    ) -> bool:
        return False

    def current_scopes(self, context: Context, state: StackState, account: str) -> list[Scope]:
        return []

    def is_present(self, context: Context, scope: Scope) -> bool:
        return True

    def locate(self, context: Context, resource: Resource, scope: Scope) -> str | None:
        return None

    def moves(self, inventory: Inventory, state: StackState, account: str) -> list[Move]:
        return []
