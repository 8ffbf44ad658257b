"""The vpc-peerings integration, as the engine sees it."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence

from moorings.context import Context
from moorings.contract.adoption import Adoptable, Matches
from moorings.contract.desired import Desires
from moorings.contract.findings import Reading, Unseen
from moorings.contract.integration import Claim, Drift, Locate, Move
from moorings.contract.item import Item
from moorings.contract.keys import Scope
from moorings.contract.names import unit_in
from moorings.contract.old_state import OldState
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.drift import stack_drift
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.integrations.vpc_peerings.observe import current_scopes, live_route, locate
from moorings.integrations.vpc_peerings.ownership import link_ids, serves_another
from moorings.integrations.vpc_peerings.recorded_links import new_homes
from moorings.integrations.vpc_peerings.rule_users import is_needed_elsewhere
from moorings.integrations.vpc_peerings.survey import Survey
from moorings.inventory import Inventory
from moorings.inventory.models import CLUSTER
from moorings.problems import Problem
from moorings.support.grouping import grouped
from moorings.vpcs import policy
from moorings.vpcs.advice import one_way
from moorings.vpcs.declare import declare
from moorings.vpcs.ends import Place
from moorings.vpcs.finding import find_vpc
from moorings.vpcs.names import NAME, OLD_NAME

# A request takes a while to reach another region, and the provider accepts it without waiting.
_NOT_THERE_YET = re.compile(
    r"(reading|accepting) EC2 VPC Peering Connection \(pcx-\w+\): "
    r".*(couldn't find resource|empty result|InvalidVpcPeeringConnectionID\.NotFound)"
)


class VpcPeerings(Adoptable):
    name = NAME
    old_name = OLD_NAME
    code = ("moorings.integrations.vpc_peerings", "moorings.vpcs", "moorings.network")
    matches_live = True
    unseen_by_drift = (
        "network ACLs, security group rules that no link needs, and which table a subnet uses; "
        "`moorings check` judges those for the declared flows"
    )

    @property
    def item_type(self) -> type[Item]:
        return Link

    def validate(self, inventory: Inventory) -> Sequence[Problem]:
        declared = inventory.derived(declare)
        return [
            *(p for fault in (*declared.faults, *declared.advice) for p in fault.problems),
            *filter(None, map(one_way, declared.connections)),
            *(breach.problem for breach in policy.breaches(inventory)),
            *policy.idle_accepters(inventory),
        ]

    def accounts(self, inventory: Inventory) -> set[str]:
        declared = inventory.derived(declare)
        return {
            *(connection.account for connection in declared.connections),
            *(fault.account for fault in declared.faults if fault.account),
            *declared.idle_accounts,
        }

    def sources(self, inventory: Inventory, account: str) -> set[str] | None:
        declared = inventory.derived(declare)
        if any(fault.account in (account, None) for fault in declared.faults):
            return None
        files = (c.origin.file for c in declared.with_frozen if c.account == account)
        # Only the state knows which stacks hold a disabled cluster's links.
        disabled = (d for d in inventory.of_kind(CLUSTER) if d.name in declared.disabled_clusters)
        return {file.removeprefix("data") for file in files} | {d.identity for d in disabled}

    def declarations(self, inventory: Inventory, account: str) -> Mapping[str, object]:
        own = (c for c in inventory.derived(declare).with_frozen if c.account == account)
        return grouped((c.name, (c.ends, c.has_default_tags)) for c in own)

    def desire(self, context: Context, states: Mapping[str, StackState | None]) -> Desires:
        return Survey(context, context.inventory.derived(declare), states).desires()

    def will_pass(self, fault: Problem) -> bool:
        return fault.code == "engine_failed" and bool(_NOT_THERE_YET.search(fault.message))

    def is_taken_over(
        self, context: Context, state: StackState, resource: Resource, scope: Scope
    ) -> bool:
        """Returns True for a route that someone has repointed, or a rule that another needs."""
        if resource.type == names.RULE:
            return is_needed_elsewhere(context, state, resource, scope)
        route = live_route(context, resource, scope) if resource.type == names.ROUTE else None
        return route is not None and serves_another(route, link_ids(state))

    def is_present(self, context: Context, scope: Scope) -> bool:
        return find_vpc(context, Place(scope.identity, scope.region), scope.id) is not None

    @contextlib.contextmanager
    def locating(self, context: Context, state: StackState) -> Iterator[Locate]:
        yield lambda resource, scope: locate(context, resource, scope) if scope else None

    def drift(
        self,
        context: Context,
        state: StackState,
        others: Sequence[StackState],
        reading: Reading | None = None,
    ) -> Sequence[Drift | Unseen]:
        return stack_drift(context, state, others)

    def moves(self, inventory: Inventory, state: StackState, account: str) -> list[Move]:
        return [
            Move(link.key, frozenset({link.name, link.connection, new.name}), account, new.account)
            for link in links_in(state)
            for new in new_homes(link, account, inventory.derived(declare))
        ]

    def current_scopes(self, context: Context, state: StackState, account: str) -> list[Scope]:
        connections = context.inventory.derived(declare).connections
        return current_scopes(
            context, links_in(state), [c for c in connections if c.account == account]
        )

    def claims(self, inventory: Inventory) -> list[Claim]:
        return [
            Claim(connection.account, f"{OLD_NAME}/{connection.requester.name}/{connection.name}")
            for connection in inventory.derived(declare).connections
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
