"""The integration for the AWS resources that namespaces list.

The kinds are imported when an inventory or a stack has one, which keeps other runs quick.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

from moorings.context import Context
from moorings.contract.adoption import Adoptable, Matches
from moorings.contract.desired import Desired, Desires, Skippable
from moorings.contract.findings import Reading, Unseen
from moorings.contract.integration import Claim, Drift, Locate
from moorings.contract.item import Item
from moorings.contract.names import unit_in
from moorings.contract.old_state import OldState
from moorings.contract.state import StackState
from moorings.contract.traces import Attempt
from moorings.integrations.aws_resources import NAME, NOT_SUPPORTED, OLD_NAME
from moorings.integrations.aws_resources.selection import select
from moorings.inventory import Inventory
from moorings.problems import Problem
from moorings.sources.shapes import Fields
from moorings.support.concurrency import Once, attempt_each


def entry_fields() -> dict[str, Fields]:
    """Returns the fields that each kind reads from a qontract-server, by GraphQL type."""
    from moorings.integrations.aws_resources.kinds import KINDS

    return {kind.graphql_type: kind.graphql_fields for kind in KINDS.values()}


def _declarations_by_account(inventory: Inventory) -> Once[str, Mapping[str, object]]:
    """Returns a cache, since one run compares the same commits for several purposes."""
    return Once(partial(_declarations, inventory))


def _declarations(inventory: Inventory, account: str) -> Mapping[str, object]:
    from moorings.integrations.aws_resources.declare import declare

    items = declare(inventory, inventory.derived(select), account).items
    return {item.name: item.model_copy(update={"file": ""}) for item in items}


class AwsResources(Adoptable):
    name = NAME
    old_name = OLD_NAME
    code = ("moorings.integrations.aws_resources",)
    matches_named = True
    unseen_by_drift = "resources that no stack holds, stored data, and other people's tags"
    drift_needs_reading = True
    remembers_attempts = True

    @cached_property
    def item_type(self) -> type[Item]:
        from moorings.integrations.aws_resources.item import AwsItem

        return AwsItem

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        selection = inventory.derived(select)
        problems = list(selection.problems.get(None, ()))
        for account in sorted(self.accounts(inventory)):
            from moorings.integrations.aws_resources.declare import declare
            from moorings.publish.clusters import check_access

            declared = declare(inventory, selection, account)
            problems += declared.problems
            for item in declared.items:
                found = (
                    check_access(inventory, item.target, (NAME, OLD_NAME)) if item.target else ()
                )
                problems += (problem.about(item.name) for problem in found)
        return [p.as_warning() if p.code == NOT_SUPPORTED else p for p in problems]

    def accounts(self, inventory: Inventory) -> set[str]:
        selection = inventory.derived(select)
        listed = (one.account for one in selection.listings if not one.heading.managed_by_erv2)
        return {*listed, *(account for account in selection.problems if account)}

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        selection = inventory.derived(select)
        if selection.problems.keys() & {account, None}:
            return None
        # Another account's entry in the same namespace can claim one of this account's Secrets.
        places = {listing.secret for listing in selection.listings if listing.account == account}
        files = (one.namespace.at().file for one in selection.listings if one.secret in places)
        return {file.removeprefix("data") for file in files}

    def declarations(self, inventory: Inventory, account: str) -> Mapping[str, object]:
        return inventory.derived(_declarations_by_account)(account)

    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        return self.desire_in_part(context, states, {})

    def desire_in_part(
        self,
        context: Context,
        states: Mapping[str, StackState | None],
        skippable: Mapping[str, Skippable],
    ) -> Desires:
        selection = context.inventory.derived(select)
        if not states:
            return Desires({}, list(selection.problems.get(None, ())))
        from moorings.integrations.aws_resources.applied import Recorded
        from moorings.integrations.aws_resources.declare import declare_for_run
        from moorings.integrations.aws_resources.desire import desire
        from moorings.integrations.aws_resources.misreadings import Applied

        declared = {
            account: declare_for_run(
                context, selection, account, Applied() if state is None else Recorded(state)
            )
            for account, state in states.items()
        }
        claimed = {listing.secret for listing in selection.listings}

        def for_account(account: str) -> Desired:
            state, spare = states[account], skippable.get(account)
            return desire(context, account, declared[account], state, claimed, skippable=spare)

        found = attempt_each(for_account, states)
        failed = {account: Desired(problems=[*f.problems]) for account, f in found.failed.items()}
        return Desires(found.done | failed)

    @contextlib.contextmanager
    def locating(self, context: Context, state: StackState) -> Iterator[Locate]:
        from moorings.integrations.aws_resources.inspection import locator

        yield locator(context, state)

    def remove_duplicates(
        self, context: Context, state: StackState, attempts: Sequence[Attempt]
    ) -> Sequence[Problem]:
        from moorings.integrations.aws_resources.inspection import remove_duplicates

        return remove_duplicates(context, state, attempts)

    def drift(
        self,
        context: Context,
        state: StackState,
        others: Sequence[StackState],
        reading: Reading | None = None,
    ) -> Sequence[Drift | Unseen]:
        from moorings.integrations.aws_resources.drift import stack_drift

        assert reading is not None
        return stack_drift(context, state, reading)

    def census(self, inventory: Inventory) -> Mapping[tuple[str, str, str], int]:
        listings = inventory.derived(select).listings
        return Counter(
            ("aws", one.account, one.kind) for one in listings if not one.heading.managed_by_erv2
        )

    def claims(self, inventory: Inventory) -> list[Claim]:
        listings = inventory.derived(select).listings
        return [
            Claim(one.account, f"{OLD_NAME}/{one.secret}", one.secret, one.namespace.vault_only)
            for one in listings
        ]

    @property
    def terraform_types(self) -> set[str]:
        from moorings.integrations.aws_resources.kinds import TYPES

        return {found.terraform for found in TYPES.values()}

    def match(
        self,
        context: Context,
        state: StackState,
        old: OldState | None,
        others: Sequence[StackState],
    ) -> Matches:
        from moorings.integrations.aws_resources.adoption import Matcher
        from moorings.integrations.aws_resources.applied import Inherited, Recorded
        from moorings.integrations.aws_resources.declare import declare_for_run
        from moorings.integrations.aws_resources.live_adoption import live_matches

        applied = Recorded(state) if old is None else Inherited(context, state, old)
        selection = context.inventory.derived(select)
        declared = declare_for_run(context, selection, unit_in(state.name), applied)
        if old is None:
            return live_matches(context, declared, state)
        return Matcher(context, declared, state, old).matches()
