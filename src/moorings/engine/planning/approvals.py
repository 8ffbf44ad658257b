"""Binds each deletion approval to the resources that existed when a stack first met it.

An approval has only a type, a name and a day, and a later resource may have the same name. So the
ledger notes how new the stack's newest resource was, before any update that could make another.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from moorings.contract.item import Item
from moorings.contract.keys import Address
from moorings.contract.plan import Change
from moorings.contract.resource import Resource
from moorings.contract.state import SeenApproval, StackState
from moorings.inventory.models import DeletionApproval

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def seen_approvals(
    state: StackState, items: Iterable[Item], approvals: Sequence[DeletionApproval]
) -> tuple[SeenApproval, ...]:
    """Returns the ledger's approvals with the new ones."""
    today, known = datetime.now(UTC).date(), state.ledger.approvals
    new = [one for one in approvals if one.last_day() >= today and not _seen(known, one)]
    if new and all(key in state.cloud for item in items for key in item.resources()):
        # Only what is there can be made again. Noting another stack's approval costs an update.
        types = {a.type for resource in state.cloud.values() for a in _addresses(state, resource)}
        new = [one for one in new if one.type in types]
    if not new:
        return known
    newest = max(map(_made_at, state.cloud.values()), default=_LONG_AGO)
    added = {SeenApproval(one.type, one.name, one.last_day(), newest) for one in new}
    return (*(one for one in known if one.last_day >= today), *sorted(added))


def was_for_earlier_one(state: StackState, approval: DeletionApproval, change: Change) -> bool:
    """Returns whether the approval is older than the resource that it names."""
    seen, own = _seen(state.ledger.approvals, approval), state.cloud.get(change.key)
    if not (seen and own):
        return False
    address, owner = Address(approval.type, approval.name), state.item_of(own)
    # A link's approval covers its routes, also those that it has gained since.
    named = {
        resource.key
        for resource in state.cloud.values()
        if state.item_of(resource) is owner
        and address in (addresses := _addresses(state, resource))
        and addresses[0].type == address.type
    }
    keys = named if named and own.key not in named else {own.key}
    # A replacement that has failed leaves the old resource beside the new one.
    return min(_made_at(r) for r in state.resources if r.key in keys) > seen.covers_until


def _seen(known: Iterable[SeenApproval], approval: DeletionApproval) -> SeenApproval | None:
    wanted = (approval.type, approval.name, approval.last_day())
    return next((one for one in known if one[:3] == wanted), None)


def _addresses(state: StackState, resource: Resource) -> Sequence[Address]:
    owner = state.item_of(resource)
    return owner.addresses(resource) if owner else ()


def _made_at(resource: Resource) -> datetime:
    """Returns when it was made or taken in. What an earlier release has adopted has no time."""
    return datetime.fromisoformat(resource.created) if resource.created else _LONG_AGO
