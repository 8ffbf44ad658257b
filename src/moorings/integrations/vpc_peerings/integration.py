"""Joins the stages for VPC peerings, behind the engine's protocol.

The stages that need the cloud are imported when used, which keeps `validate` quick.
"""

from collections.abc import Mapping, Sequence

from moorings.context import Context
from moorings.contract.adoption import Adoptable, Matches
from moorings.contract.desired import Desires
from moorings.contract.integration import Claim, Drift, Move
from moorings.contract.item import Item
from moorings.contract.keys import Scope
from moorings.contract.names import unit_in
from moorings.contract.old_state import OldState
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import NAME, OLD_NAME, names, policy
from moorings.integrations.vpc_peerings.conflicts import declared_conflicts
from moorings.integrations.vpc_peerings.connections import Declarations
from moorings.integrations.vpc_peerings.declare import declare
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.inventory import Inventory
from moorings.inventory.models import CLUSTER
from moorings.problems import Problem


class VpcPeerings(Adoptable):
    name = NAME
    old_name = OLD_NAME
    code = ("moorings.integrations.vpc_peerings",)
    matches_live = True

    def __init__(self) -> None:
        self._declared: tuple[Inventory, Declarations] | None = None

    @property
    def item_type(self) -> type[Item]:
        return Link

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        faults = self._declarations(inventory).faults
        return [
            *(problem for fault in faults for problem in fault.problems),
            *(breach.problem for breach in policy.breaches(inventory)),
            *policy.idle_accepters(inventory),
        ]

    def accounts(self, inventory: Inventory) -> set[str]:
        declared = self._declarations(inventory)
        return {
            *(connection.account for connection in declared.connections),
            *(fault.account for fault in declared.faults if fault.account),
            *declared.idle_accounts,
        }

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        declared = self._declarations(inventory)
        if any(fault.account in (account, None) for fault in declared.faults):
            return None
        every = (*declared.connections, *declared.frozen)
        files = (c.origin.file for c in every if c.account == account)
        # Only the state knows which stacks hold a disabled cluster's links.
        disabled = (d for d in inventory.of_kind(CLUSTER) if d.name in declared.disabled_clusters)
        return {file.removeprefix("data") for file in files} | {d.identity for d in disabled}

    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        from moorings.integrations.vpc_peerings.survey import Survey

        return Survey(context, self._declarations(context.inventory), states).desires()

    def is_taken_over(
        self, context: Context, state: StackState, resource: Resource, scope: Scope
    ) -> bool:
        """A route that was pointed elsewhere, say at a transit gateway, carries others' traffic."""
        from moorings.integrations.vpc_peerings.locate import live_route
        from moorings.integrations.vpc_peerings.ownership import link_ids, serves_another

        route = live_route(context.ec2, resource, scope) if resource.type == names.ROUTE else None
        return route is not None and serves_another(route, link_ids(state))

    def is_present(self, context: Context, scope: Scope) -> bool:
        return any(vpc.id == scope.id for vpc in context.ec2.vpcs((scope.identity, scope.region)))

    def locate(
        self, context: Context, state: StackState, resource: Resource, scope: Scope | None
    ) -> str | None:
        from moorings.integrations.vpc_peerings.locate import locate

        return locate(context.ec2, resource, scope) if scope else None

    def drift(
        self, context: Context, state: StackState, others: Sequence[StackState]
    ) -> list[Drift]:
        from moorings.integrations.vpc_peerings.drift import stack_drift

        return stack_drift(context, state, others)

    def moves(self, inventory: Inventory, state: StackState, account: str) -> list[Move]:
        from moorings.integrations.vpc_peerings.recorded_links import new_homes

        return [
            Move(link.key, frozenset({link.name, link.connection, new.name}), account, new.account)
            for link in links_in(state)
            for new in new_homes(link, account, self._declarations(inventory))
        ]

    def current_scopes(self, context: Context, state: StackState, account: str) -> list[Scope]:
        from moorings.integrations.vpc_peerings.observe import current_scopes

        connections = self._declarations(context.inventory).connections
        return current_scopes(
            context, links_in(state), [c for c in connections if c.account == account]
        )

    def claims(self, inventory: Inventory) -> list[Claim]:
        return [
            Claim(connection.account, f"{OLD_NAME}/{connection.requester.name}/{connection.name}")
            for connection in self._declarations(inventory).connections
        ]

    @property
    def terraform_types(self) -> Sequence[str]:
        return (*names.OLD_LINK_TYPES, names.OLD_ROUTE, names.OLD_RULE)

    def match(
        self,
        context: Context,
        state: StackState,
        old: OldState | None,
        others: Sequence[StackState],
    ) -> Matches:
        from moorings.integrations.vpc_peerings.adoption import Matcher

        account = unit_in(state.name)
        desired = self.desire(context, {account: state}).stacks[account]
        return Matcher(context, state, old, others).matches(desired)

    def _declarations(self, inventory: Inventory) -> Declarations:
        if self._declared is None or self._declared[0] is not inventory:
            declared = declare(inventory)
            declared.faults += declared_conflicts(declared.connections)
            self._declared = inventory, declared
        return self._declared[1]
