"""Finds the creates and updates that destroy data, so that they go through the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from moorings.contract.desired import Loss, Proposal
from moorings.contract.keys import Address, ResourceKey
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.spec import Lookups
from moorings.support.concurrency import Once


class Losses:
    def __init__(self, lookups: Lookups, items: Sequence[AwsItem]) -> None:
        self._lookups = lookups
        self._owners = {key: item for item in items for key in item.parts}
        # Remembered, because a failed apply's steps are judged again after the cloud has changed.
        self._overwritten: Once[ResourceKey, Values | None] = Once(
            lambda key: self._owners[key].spec.overwritten(key, lookups)
        )

    def of(self, proposal: Proposal) -> Loss | None:
        key = proposal.key
        if (owner := self._owners.get(key)) is None:
            return None
        subject = f"{TYPES[key.type].noun} {key.name}"
        if proposal.op == "create" and self._starts_empty(proposal):
            caution = (
                f"{subject} is gone from the cloud with {TYPES[key.type].loss}, and would be "
                "recreated empty; to keep the data, restore it under the same name first"
            )
            return Loss(caution, _addresses(owner, key, "recreated-empty"))
        if not (found := list(self._shortenings(proposal, owner))):
            return None
        doing = "updating" if proposal.op == "update" else "creating"
        effects = "; ".join(dict.fromkeys(one.effect for one in found))
        arguments = "+".join(sorted({one.argument for one in found}))
        return Loss(f"{doing} {subject} {effects}", _addresses(owner, key, arguments))

    def _starts_empty(self, proposal: Proposal) -> bool:
        """Returns whether a vanished store comes back as neither a replica nor a new restore."""
        key, stored, wanted = proposal.key, proposal.stored, proposal.wanted
        of = TYPES[key.type]
        if not of.is_store or not (stored or self._lookups.has_dropped(key)):
            return False
        is_restore = any(
            wanted.get(source) and stored and wanted[source] != stored.input(source)
            for source in of.restored_from
        )
        return not (is_restore or wanted.get(of.replicated_from))

    def _shortenings(self, proposal: Proposal, owner: AwsItem) -> Iterator[Shortening]:
        key = proposal.key
        live = proposal.live if proposal.op == "update" else self._overwritten(key)
        if live is not None:
            wanted = dict(proposal.wanted)
            if proposal.op == "update" and (kept := owner.spec.kept.get(key)):
                wanted |= {name: live.get(name) for name in map(to_camel, kept.arguments)}
            yield from TYPES[key.type].shortenings(_set(live), _set(wanted))
            proposal = replace(proposal, wanted=wanted)
        yield from owner.spec.shortenings(proposal, live, self._lookups)


def _addresses(owner: AwsItem, key: ResourceKey, loss: str) -> tuple[Address, ...]:
    """Returns the approvals that cover a loss. The first does not cover a deletion."""
    wider = owner.addresses_of(key)
    return (Address(wider[0].type, f"{wider[0].name}/{loss}"), *wider)


def _set(values: Values) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
