"""Looks up a stack's resources for `repair`, and after an update."""

from collections.abc import Sequence
from functools import cache

from moorings.context import Context
from moorings.contract.identities import recorded_item
from moorings.contract.integration import Fate, Locate
from moorings.contract.keys import Scope
from moorings.contract.names import unit_in
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.contract.traces import Attempt, Found, ImportId, Leftover
from moorings.integrations.aws_resources.adoption import import_id
from moorings.integrations.aws_resources.belongings import Belongings
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.desire import cloud_of
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.leftovers import Leftovers
from moorings.inventory.identity import Identity
from moorings.problems import Failure, Problem
from moorings.support.concurrency import concurrently


def locator(context: Context, state: StackState) -> Locate:
    """Returns the lookup of pending creates, whose attempts are in the state's ledger."""
    attempts = {one.urn: one for one in state.ledger.attempts}

    @cache
    def leftovers_of(identity: Identity) -> Leftovers:
        return Leftovers(Cloud(context, identity), state, state.ledger.attempts)

    def locate(resource: Resource, scope: Scope | None) -> Fate:
        assert scope is not None
        attempt, leftovers = attempts[resource.urn], leftovers_of(scope.identity)
        if leftovers.can_look_up(attempt):
            return _fate_of(attempt, leftovers)
        item = recorded_item(state, resource)
        assert isinstance(item, AwsItem)
        # By the state's ids, so that nothing is taken from inside a namesake of someone else's.
        lookups = Belongings(Cloud(context, scope.identity), item, state.ids).lookups
        if (part := item.parts.get(resource.key)) and part.type in lookups:
            attributes = lookups[part.type](part)
            return ImportId(import_id(part, item.spec.home, attributes)) if attributes else None
        message = f"{resource.name} has no name by which to find it"
        raise Failure.of("not_supported", message, "The next apply sets it again.")

    return locate


def _fate_of(attempt: Attempt, leftovers: Leftovers) -> Found | Leftover | None:
    namesake = leftovers.namesake(attempt)
    if namesake and namesake.phase:
        return Leftover(f"which exists and is {namesake.phase}. The next apply looks again.")
    if found := leftovers.made_by(attempt):
        return found
    if surplus := [*leftovers.surplus_of(attempt)]:
        fates = (f"{one.subject} is {one.fate} by the next apply" for one in surplus)
        return Leftover(f"which was made: {'; '.join(fates)}")
    if namesake or (TYPES[attempt.key.type].is_unique and leftovers.candidates(attempt)):
        words = "whose name is taken by one that is not known to be this run's"
        return Leftover(words, stops_dependents=True)
    return None


def remove_duplicates(
    context: Context, state: StackState, attempts: Sequence[Attempt]
) -> list[Problem]:
    cloud = cloud_of(context, unit_in(state.name), state)
    leftovers = Leftovers(cloud, state, (*state.ledger.attempts, *attempts))
    found = concurrently(lambda attempt: [*leftovers.surplus_of(attempt)], attempts)
    surplus = {one.id: one for listed in found for one in listed}.values()
    concurrently(lambda one: one.remove(), surplus)
    return [
        Problem("leftover_removed", f"{one.subject} was {one.fate}", severity="warning")
        for one in surplus
    ]
