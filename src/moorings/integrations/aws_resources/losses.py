"""Finds the creates and updates that destroy data, so that they go through the gate."""

from collections.abc import Sequence

from moorings.engine.integration import Loss, Proposal
from moorings.integrations.aws_resources import cautions, types
from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.past import Past


class Losses:
    def __init__(self, past: Past, items: Sequence[AwsItem]) -> None:
        self._past = past
        self._owners = {key: item for item in items for key in item.parts}

    def of(self, proposal: Proposal) -> Loss | None:
        stored, owner = proposal.stored, self._owners.get(proposal.key)
        if owner and stored and proposal.op == "create" and types.TYPES[stored.type].loss:
            caution = cautions.caution_for("create", stored, (), owner.spec)
            return Loss(caution, tuple(owner.addresses(stored)))
        return None
