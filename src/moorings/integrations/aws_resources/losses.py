"""Finds the creates and updates that destroy data, so that they go through the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from moorings.contract.desired import Loss, Proposal
from moorings.contract.keys import Address, ResourceKey
from moorings.integrations.aws_resources import waiting
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.shortenings import Shortening, Values
from moorings.integrations.aws_resources.spec import KMS_KEY, Lookups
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
                "recreated empty; if you can restore it, do that first, under the same name"
            )
            held = key.type == KMS_KEY and waiting.last_held(self._lookups.state, key)
            if held and waiting.is_scheduled(self._lookups.cloud, held):
                caution = f"{subject} is scheduled for deletion, and a new key takes its alias"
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
        sources = (source for source in of.restored_from if wanted.get(source))
        is_restore = any(self._is_new_source(proposal, source) for source in sources)
        return not (is_restore or wanted.get(of.replicated_from))

    def _is_new_source(self, proposal: Proposal, source: str) -> bool:
        """Returns False for the backup that the vanished store itself was once made from."""
        key, wanted = proposal.key, proposal.wanted[source]
        if proposal.stored:
            return bool(wanted != proposal.stored.input(source))
        # A restore that failed has put its source in the record already.
        attempts = self._lookups.state.ledger.attempts
        if any(one.key == key and one.inputs.get(source) == wanted for one in attempts):
            return True
        old = self._lookups.recorded(key)
        recorded = _texts(old.model_dump(mode="json") if old else {}, to_snake(source))
        return not {*_texts(wanted)} <= {*recorded}

    def _shortenings(self, proposal: Proposal, owner: AwsItem) -> Iterator[Shortening]:
        key = proposal.key
        live = proposal.live if proposal.op == "update" else self._overwritten(key)
        if live is not None:
            wanted = dict(proposal.wanted)
            if proposal.op == "update":
                unsent = map(to_camel, owner.spec.left_alone(key))
                wanted |= {name: live.get(name) for name in unsent}
            yield from TYPES[key.type].shortenings(_set(live), _set(wanted))
            proposal = replace(proposal, wanted=wanted)
        yield from owner.spec.shortenings(proposal, live, self._lookups)


def _addresses(owner: AwsItem, key: ResourceKey, loss: str) -> tuple[Address, ...]:
    """Returns the approvals that cover a loss. The first does not cover a deletion."""
    wider = owner.addresses_of(key)
    return (Address(wider[0].type, f"{wider[0].name}/{loss}"), *wider)


def _texts(value: Any, below: str = "") -> Iterator[str]:
    """Yields the texts in a JSON value, or only those below each key of this name."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _texts(part, "" if name == below else below)
    elif isinstance(value, list):
        yield from (text for part in value for text in _texts(part, below))
    elif isinstance(value, str) and not below:
        yield value


def _set(values: Values) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
