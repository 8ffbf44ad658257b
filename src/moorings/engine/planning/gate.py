"""Nothing is deleted, replaced or emptied without consent. Preview and apply run the same check."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from moorings.contract.cloud import Owner
from moorings.contract.desired import MASS_DELETION_ITEMS, MASS_DELETION_PERCENT
from moorings.contract.keys import Address
from moorings.contract.plan import Change, ItemPlan, Refusal
from moorings.contract.state import StackState
from moorings.engine.planning.approvals import was_for_earlier_one
from moorings.inventory.models import DeletionApproval
from moorings.support.words import count

ALWAYS_ALLOWED = frozenset(
    {"random_id", "aws_lb_target_group_attachment", "aws_iam_user_policy", "cloudflare_record"}
    # Deleting this one changes nothing in the cloud.
    | {"aws_vpc_peering_connection_options"}
)
"""Terraform types that have never needed consent, so existing inventories give none for them."""

_SUGGESTED_VALIDITY = timedelta(days=7)


@dataclass(frozen=True)
class Consent:
    flag: bool
    account: Owner | None
    today: date
    """In UTC: an approval lasts until its last day ends there."""
    instructions: str = ""
    standing: bool = False
    """Given in the settings file or to `watch`. It counts as `enableDeletion` does."""
    setting_source: str = "--enable-deletion"
    """Where `flag` or `standing` was given, in words."""
    doubt: str = ""
    """Why the account's `enableDeletion` does not count in this run."""
    state: StackState | None = None
    """The stack's, which knows the approvals that were given for earlier resources."""

    @property
    def is_standing(self) -> bool:
        return bool(self.standing_source)

    @property
    def standing_source(self) -> str:
        """Returns where standing consent was given, or nothing if there is none."""
        if self.account and self.account.enable_deletion and not self.doubt:
            return f"enableDeletion in {self.account.at('enableDeletion')}"
        return self.setting_source if self.standing else ""

    def approval_of(self, change: Change) -> DeletionApproval | None:
        return next((a for a in self.naming(change) if not self._is_used_up(a, change)), None)

    def naming(self, change: Change) -> list[DeletionApproval]:
        """Returns the approvals in force that have the type and name of the change's resource."""
        approvals = self.account.deletion_approvals if self.account else ()
        matching = (a for a in approvals if Address(a.type, a.name) in change.addresses)
        return [approval for approval in matching if approval.last_day() >= self.today]

    def fresh_expiration(self, addresses: Collection[Address]) -> date:
        """Returns a day that no earlier approval of these names has, or it would count as that."""
        seen = self.state.ledger.approvals if self.state else ()
        taken = {one.last_day for one in seen if Address(one.type, one.name) in addresses}
        day = self.today + _SUGGESTED_VALIDITY
        while day in taken:
            day += timedelta(days=1)
        return day

    def _is_used_up(self, approval: DeletionApproval, change: Change) -> bool:
        return bool(self.state and was_for_earlier_one(self.state, approval, change))


def judge(
    items: Sequence[ItemPlan], items_in_stack: int, consent: Consent, *, empties: bool = False
) -> Refusal | None:
    """Returns a refusal, or None. `empties` says that all of several items would be deleted."""
    destroyed = _needing_consent(items)
    if protected := [change for change in destroyed if not change.addresses]:
        names = ", ".join(f"{change.noun} {change.name}" for change in protected)
        instructions = (
            "Turn the protection off and apply that first, in a change of its own. "
            "If no file sets it, turn it off in the cloud."
        )
        return Refusal(f"protected from deletion: {names}", (), "", None, instructions, True)
    if consent.flag:
        return None
    limit = _limit_of_standing_consent(items, items_in_stack, consent, empties)
    is_covered = consent.is_standing and not limit
    refused = [c for c in destroyed if (c.guard or not is_covered) and not consent.approval_of(c)]
    if not refused:
        return None
    # Suggest a wider approval only where the resource that it names goes too.
    going = {change.addresses[0] for change in destroyed}
    approvals = {[a for a in change.addresses if a in going][-1] for change in refused}
    reason = _reason(refused, limit if consent.is_standing else consent.doubt)
    if outdated := sorted({str(a.at()) for change in refused for a in consent.naming(change)}):
        reason += f"; the approval at {' and '.join(outdated)} is older than what it names"
    return Refusal(
        reason,
        tuple(sorted(approvals)),
        consent.fresh_expiration(approvals).isoformat(),
        consent.account.at().file if consent.account else None,
        consent.instructions,
        subjects={c.addresses[0]: i.name for i in items for c in i.changes if c.addresses},
    )


def sources_of_consent(items: Sequence[ItemPlan], consent: Consent) -> tuple[str, ...]:
    """Names what allows the destructive changes of a plan that the gate has passed."""
    if not (changes := _needing_consent(items)):
        return ()
    if consent.flag:
        return (consent.setting_source,)
    approvals = [*map(consent.approval_of, changes)]
    sources = [] if all(approvals) else [consent.standing_source]
    if places := {approval.at() for approval in approvals if approval}:
        first = min(places, key=lambda place: place.line or 0)
        others = f" and {count(len(places) - 1, 'further line')}" * (len(places) > 1)
        sources.append(f"deletionApprovals in {first}{others}")
    return tuple(sorted(sources))


def _limit_of_standing_consent(
    items: Sequence[ItemPlan], items_in_stack: int, consent: Consent, empties: bool
) -> str:
    """Returns why standing consent does not cover this plan, or nothing if it does."""
    losing = sum(any(map(_needs_consent, item.changes)) for item in items)
    if consent.account is None:
        return "standing consent does not cover a stack whose account has no file"
    if losing > MASS_DELETION_ITEMS and losing * 100 > MASS_DELETION_PERCENT * items_in_stack:
        return (
            f"{losing} of the stack's {items_in_stack} items would lose resources; enableDeletion "
            f"does not cover more than {MASS_DELETION_ITEMS} that are over {MASS_DELETION_PERCENT}%"
        )
    return "standing consent does not cover deleting all that a stack holds" if empties else ""


def _reason(refused: Sequence[Change], why_not_standing: str) -> str:
    if guards := sorted({change.guard for change in refused if change.guard}):
        return f"{'; '.join(guards)}; that needs consent of its own"
    harm = f"{' and '.join(_harms(refused))} without consent"
    return f"{harm}; {why_not_standing}" if why_not_standing else harm


def _harms(refused: Sequence[Change]) -> Iterator[str]:
    emptied = sum(change.loses_data and change.was_lost for change in refused)
    shortened = sum(change.loses_data for change in refused) - emptied
    for number, harm in (
        (len(refused) - emptied - shortened, "be deleted or replaced"),
        (shortened, "lose data"),
        (emptied, "be recreated empty"),
    ):
        if number:
            yield f"{count(number, 'resource')} would {harm}"


def _needing_consent(items: Sequence[ItemPlan]) -> list[Change]:
    return [change for item in items for change in item.changes if _needs_consent(change)]


def _needs_consent(change: Change) -> bool:
    is_exempt = bool(change.addresses) and change.addresses[0].type in ALWAYS_ALLOWED
    return change.destroys and not is_exempt
