"""Plans and makes the updates that a provider cannot make, as steps beside the engine's."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Final

from moorings.contract.desired import Desired
from moorings.contract.keys import key_in
from moorings.contract.state import StackState
from moorings.engine.automation.jobs import Outcome, Step
from moorings.problems import Failure

CLEAR: Final = "clear"


def clearing_steps(
    desired: Desired, state: StackState, steps: Sequence[Step], keys: Collection[str]
) -> Iterator[Step]:
    """Yields a step for each clearing of these items whose resource outlasts the engine's steps."""
    keys = {*keys} - desired.frozen
    going = {step.urn for step in steps if step.op not in ("same", "update")}
    for wanted in sorted(desired.clearings, key=lambda one: one.resource):
        held = state.cloud.get(wanted.resource)
        if held and held.urn not in going and wanted.item in keys:
            yield Step(CLEAR, held.urn, held.type, tuple(wanted.live), wanted.live, wanted.wanted)


class ClearingFailed(Failure):
    outcome: Outcome


def clear(desired: Desired, steps: Sequence[Step], report: Callable[[Step], None]) -> None:
    """Carries out the clearings among the steps, and stops at the first that fails."""
    by_key = {wanted.resource: wanted for wanted in desired.clearings}
    for step in (step for step in steps if step.op == CLEAR):
        try:
            by_key[key_in(step.urn)].carry_out()
        except Failure as failure:
            failed = ClearingFailed(*failure.problems)
            failed.outcome = Outcome(
                problems=failure.problems, begun={key_in(step.urn): f"{failure}"}
            )
            raise failed from failure
        report(step)
