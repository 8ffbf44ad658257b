"""Deactivates old credentials once nothing needs them, and says why the others stay active."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from moorings.contract.credentials import OldCredential
from moorings.contract.plan import StackPlan
from moorings.engine.planning.planned import Planned
from moorings.problems import Failure, Problem, errors_in, explained
from moorings.publish.kubernetes import Receipt
from moorings.publish.readers import Outgoing, Wait
from moorings.support.concurrency import attempt_each

_STILL_ACTIVE = "key_still_active"
_FORCE = "--force-key-deactivation"


class Retiring:
    """The old credentials of one stack, as its present state and the cloud show them."""

    def __init__(self, run: Planned) -> None:
        self._run = run
        self._settings = run.stack.context.settings
        self._items = {item.key: item for item in run.prepared.program.items}
        self._faults: Sequence[Problem] = ()
        self._old: list[OldCredential] = []
        try:
            looked_at = self._items.keys() - (run.isolated.unchosen if run.isolated else ())
            self._old = run.desired.old_credentials(run.state, looked_at)
        except Failure as failure:
            self._faults = failure.while_("looking for the keys in deleteKeys").problems

    @property
    def outgoing(self) -> list[Outgoing]:
        """Returns the old credentials whose users are to be looked for on the clusters."""
        return [
            Outgoing(old.id, target.place, old.replaced_at)
            for old in self._old
            if (target := self._items[old.item].secret)
        ]

    def foretell(self, receipt: Receipt, failed_paths: Collection[str]) -> Iterator[Problem]:
        """Yields a warning for each old credential."""
        for old in self._old:
            waits = [*self._waits(old, receipt, failed_paths, is_planning=True)]
            if waits and not self._settings.force_key_deactivation:
                yield _still_active(old, waits).as_warning().about(self._items[old.item].name)
            else:
                message = f"{old.subject} is still active, and an apply will deactivate it"
                yield _note(_STILL_ACTIVE, message, old, waits)
        yield from (replace(p, code=_STILL_ACTIVE, severity="warning") for p in self._faults)

    def finish(self, plan: StackPlan, receipt: Receipt, failed_paths: Collection[str]) -> StackPlan:
        """Deactivates what it can. One that stays active fails the run, as it may have leaked."""

        def retire(number: int) -> Problem:
            old = self._old[number]
            waits = [*self._waits(old, receipt, failed_paths, is_planning=False)]
            if waits and not self._settings.force_key_deactivation:
                return _still_active(old, waits).about(self._items[old.item].name)
            with explained(f"{old.subject} is still active"):
                old.deactivate()
            return _note("key_deactivated", f"deactivated {old.subject}", old, waits)

        problems = [*self._faults]
        for outcome in attempt_each(retire, range(len(self._old))).values():
            problems += outcome.problems if isinstance(outcome, Failure) else [outcome]
        others = (problem for problem in plan.problems if problem.code != _STILL_ACTIVE)
        return replace(
            plan,
            problems=(*others, *(problem for problem in problems if not problem.is_error)),
            held=(*plan.held, *errors_in(problems)),
        )

    def _waits(
        self,
        old: OldCredential,
        receipt: Receipt,
        failed_paths: Collection[str],
        *,
        is_planning: bool,
    ) -> Iterator[Wait]:
        item, is_light = self._items[old.item], self._settings.light
        is_frozen = old.item in self._run.desired.frozen
        if is_light:
            yield Wait("--light changes nothing in the cloud", "Apply without --light.")
        elif old.replaced_at is None and (is_frozen or not is_planning):
            remedy = "Have Moorings manage the entry again." if is_frozen else "Apply again."
            yield Wait("it has no successor that works", remedy)
        if item.secret and item.secret.place not in receipt.current:
            place = item.secret.place
            why = receipt.skipped.get(place.cluster)
            yield Wait(
                f"Secret {place} is not known to hold the new key" + (f" ({why})" if why else ""),
                "Let an apply publish that Secret.",
            )
        if item.is_for_vault_alone:
            yield Wait(
                "nothing shows whether those who read its outputs from Vault have the new key",
                f"Once they have, pass {_FORCE} to end this wait.",
            )
        if item.output_path in failed_paths:
            yield Wait("Vault is not known to hold the new key", "Let an apply write to Vault.")
        yield from receipt.waits.get(old.id, ())


def has_old_credentials(plan: StackPlan) -> bool:
    return any(problem.code == _STILL_ACTIVE for problem in plan.problems)


def _still_active(old: OldCredential, waits: Sequence[Wait]) -> Problem:
    remedies = " ".join(dict.fromkeys(wait.remedy for wait in waits))
    return Problem(
        _STILL_ACTIVE,
        f"{old.subject} is in deleteKeys and still active: {_reasons(waits)}",
        f"{remedies} A later apply then deactivates the key, and each one fails until then. "
        f"If the key has leaked, apply with {_FORCE}.",
        old.origin,
    )


def _note(code: str, message: str, old: OldCredential, waits: Sequence[Wait]) -> Problem:
    despite = f" by {_FORCE}, although {_reasons(waits)}" if waits else ""
    return Problem(code, message + despite, origin=old.origin, severity="warning")


def _reasons(waits: Sequence[Wait]) -> str:
    return "; ".join(dict.fromkeys(wait.reason for wait in waits))
