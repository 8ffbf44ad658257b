"""The three Cloudflare integrations.

All else is imported when an inventory or a stack has something of Cloudflare's, which keeps other
runs quick.
"""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from moorings.context import Context
from moorings.contract.adoption import Adoptable, Matches
from moorings.contract.desired import Desires
from moorings.contract.findings import Reading, Unseen
from moorings.contract.integration import Claim, Drift, Locate
from moorings.contract.item import Item
from moorings.contract.names import check_stack_name, stack_name, unit_in
from moorings.contract.old_state import OldState
from moorings.contract.state import StackState
from moorings.integrations import cloudflare as kinds
from moorings.integrations.cloudflare.cloud import CloudflareCloud
from moorings.integrations.cloudflare.declared import Declaration, Declared
from moorings.integrations.cloudflare.entries_in_state import entries_for_found
from moorings.integrations.cloudflare.types import TYPES
from moorings.inventory import Inventory
from moorings.inventory.models import NAMESPACE
from moorings.inventory.parser import nodes_in
from moorings.problems import Failure, Problem, errors_in
from moorings.publish.clusters import check_access
from moorings.support.concurrency import attempt_each

if TYPE_CHECKING:
    from moorings.integrations.cloudflare.access import Access


class _Cloudflare(Adoptable):
    code = ("moorings.integrations.cloudflare",)
    cloud = CloudflareCloud()
    audit_log = "Cloudflare's audit log, under Manage Account in its dashboard"

    @abstractmethod
    def _declare(self, inventory: Inventory) -> Declaration: ...

    @cached_property
    def item_type(self) -> type[Item]:
        from moorings.integrations.cloudflare.item import CloudflareItem

        return CloudflareItem

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        if not _is_used(inventory):
            return []
        from moorings.integrations.cloudflare.accounts import check_accounts

        declaration = self._declaration(inventory)
        problems = [*check_accounts(inventory), *declaration.doubts]
        for unit, declared in declaration.stacks.items():
            problems += declared.problems
            try:
                check_stack_name(stack_name(self.name, unit))
            except Failure as failure:
                origin = next(iter(declared.origins.values()), None)
                problems += (problem.or_at(origin) for problem in failure.problems if origin)
            for item in declared.items:
                if item.target:
                    found = check_access(inventory, item.target, (self.name, self.old_name))
                    problems += (problem.about(item.name) for problem in found)
        return problems

    def accounts(self, inventory: Inventory) -> set[str]:
        return {*self._declaration(inventory).stacks}

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        declared = self._declared(inventory, account)
        return None if errors_in(declared.problems) else declared.sources

    def declarations(self, inventory: Inventory, account: str) -> Mapping[str, object]:
        items = self._declared(inventory, account).items
        return {item.name: item.model_copy(update={"file": ""}) for item in items}

    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        if not states:
            return Desires({}, list(self._declaration(context.inventory).doubts))
        from moorings.integrations.cloudflare.desire import desire

        declared = {unit: self._declared(context.inventory, unit) for unit in states}
        found = attempt_each(lambda unit: desire(context, declared[unit], states[unit]), states)
        return Desires(found.all_done())

    def census(self, inventory: Inventory) -> Mapping[tuple[str, str, str], int]:
        return self._declaration(inventory).census

    def claims(self, inventory: Inventory) -> list[Claim]:
        return [
            Claim(account, item.output_path, item.target.place, item.target.vault_only)
            for account, declared in self._declaration(inventory).stacks.items()
            for item in declared.items
            if item.target
        ]

    @contextlib.contextmanager
    def locating(self, context: Context, state: StackState) -> Iterator[Locate]:
        from moorings.integrations.cloudflare.locating import locator

        with _access(context, state) as access:
            yield locator(access, state)

    def entries_for_found(
        self, state: StackState, entry: dict[str, Any], found_id: str
    ) -> Sequence[dict[str, Any]]:
        return entries_for_found(state, entry, found_id)

    def drift(
        self,
        context: Context,
        state: StackState,
        others: Sequence[StackState],
        reading: Reading | None = None,
    ) -> Sequence[Drift | Unseen]:
        from moorings.integrations.cloudflare.accounts import account_named
        from moorings.integrations.cloudflare.drift import find_drift
        from moorings.integrations.cloudflare.entries import account_item

        if not state.items:
            return []
        declared = self._declared(context.inventory, unit_in(state.name)).items
        # An account stays managed after its last namespace block has gone.
        if account := account_named(context.inventory, kinds.account_of(state.name)):
            declared = [*declared, account_item(account)]
        with _access(context, state) as access:
            return find_drift(access, state, declared, others)

    @property
    def terraform_types(self) -> set[str]:
        return {facts.terraform for facts in TYPES.values()}

    def old_key(self, unit: str, listed_as: str, listed_key: str | None) -> str:
        """Returns the Terraform state's key. qontract-reconcile never used the listed key."""
        prefix = listed_as if self.name == kinds.USERS else self.old_name.replace("-", "_")
        parts = unit.rsplit(".", 1) if self.is_divided else [unit]
        return f"{'-'.join((prefix, *parts))}.tfstate"

    def match(
        self,
        context: Context,
        state: StackState,
        old: OldState | None,
        others: Sequence[StackState],
    ) -> Matches:
        from moorings.integrations.cloudflare.adoption import Matcher
        from moorings.integrations.cloudflare.desire import desire

        assert old is not None
        declared = self._declared(context.inventory, unit_in(state.name))
        desired = desire(context, declared, state, is_adopting=True)
        if desired.is_stopped:
            return Matches(desired)
        with _access(context, state) as access:
            return Matcher(access, desired, old).matches()

    def _declared(self, inventory: Inventory, unit: str) -> Declared:
        declaration = self._declaration(inventory)
        declared = declaration.stacks.get(unit) or Declared()
        return replace(declared, problems=[*declared.problems, *declaration.doubts])

    def _declaration(self, inventory: Inventory) -> Declaration:
        return inventory.derived(self._declare) if inventory.derived(_is_used) else Declaration()


class CloudflareResources(_Cloudflare):
    name = kinds.RESOURCES
    unseen_by_drift = (
        "the content of certificates, the query of log destinations, ownership challenges, "
        "upgrades from the free plan, and settings that no file declares"
    )
    old_name = kinds.old_name(name)

    def _declare(self, inventory: Inventory) -> Declaration:
        from moorings.integrations.cloudflare.entries import declare_entries

        return declare_entries(inventory)


class CloudflareUsers(_Cloudflare):
    name = kinds.USERS
    unseen_by_drift = "access to single zones, and whether an invitation was accepted"
    old_name = kinds.old_name(name)

    def _declare(self, inventory: Inventory) -> Declaration:
        from moorings.integrations.cloudflare.members import declare_members

        return declare_members(inventory)


class CloudflareDns(_Cloudflare):
    name = kinds.DNS
    unseen_by_drift = (
        "upgrades from the free plan, and what no file declares, such as comments, tags and "
        "whether a zone is paused"
    )
    old_name = kinds.old_name(name)
    is_divided = True

    def _declare(self, inventory: Inventory) -> Declaration:
        from moorings.integrations.cloudflare.zones import declare_zone_files

        return declare_zone_files(inventory)


def _access(context: Context, state: StackState) -> contextlib.AbstractContextManager["Access"]:
    from moorings.integrations.cloudflare.access import access_to

    return access_to(context, kinds.account_of(state.name), state)


def _is_used(inventory: Inventory) -> bool:
    return any(map(inventory.of_kind, (kinds.ACCOUNT, kinds.ACCOUNT_ROLE, kinds.ZONE_FILE))) or any(
        block.get("provider") == "cloudflare"
        for document in inventory.of_kind(NAMESPACE)
        for block in nodes_in(document.node and document.node.get("externalResources"))
    )
