"""Nothing is deleted or replaced without consent. The same check runs in preview and in apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from moorings.engine.integration import Address, Owner
from moorings.engine.plan import Change, ItemPlan, Refusal
from moorings.words import count

MASS_DELETION_ITEMS = 10
MASS_DELETION_PERCENT = 30

ALWAYS_ALLOWED = frozenset(
    {"random_id", "aws_lb_target_group_attachment", "aws_iam_user_policy", "cloudflare_record"}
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
    """Given in the settings file, which counts as the account's `enableDeletion` does."""

    @property
    def is_standing(self) -> bool:
        return self.standing or (self.account is not None and self.account.enable_deletion)

    def approves(self, change: Change) -> bool:
        approvals = self.account.deletion_approvals if self.account else ()
        return any(
            approval.last_day() >= self.today
            for approval in approvals
            if Address(approval.type, approval.name) in change.addresses
        )


def judge(items: Sequence[ItemPlan], items_in_stack: int, consent: Consent) -> Refusal | None:
    """None if the plan may go ahead. A deletion that no approval could cover never does."""
    destroyed = [change for item in items for change in item.changes if _needs_consent(change)]
    if protected := [change for change in destroyed if not change.addresses]:
        names = ", ".join(f"{change.noun} {change.name}" for change in protected)
        instructions = "Turn the protection off and apply that first, in a change of its own."
        return Refusal(f"protected from deletion: {names}", (), "", None, instructions, True)
    if consent.flag:
        return None
    losing = sum(any(map(_needs_consent, item.changes)) for item in items)
    is_mass = losing > MASS_DELETION_ITEMS and losing * 100 > MASS_DELETION_PERCENT * items_in_stack
    if consent.is_standing and not is_mass:
        refused = [c for c in destroyed if c.guard and not consent.approves(c)]
    else:
        refused = [change for change in destroyed if not consent.approves(change)]
    if not refused:
        return None

    reason = f"{count(len(refused), 'resource')} would be deleted or replaced without consent"
    if guards := sorted({change.guard for change in refused if change.guard}):
        reason = f"{'; '.join(guards)}; that needs consent of its own"
    elif consent.is_standing:
        reason = (
            f"{losing} of the stack's {items_in_stack} items would lose resources; enableDeletion "
            f"does not cover more than {MASS_DELETION_ITEMS} that are over {MASS_DELETION_PERCENT}%"
        )
    # Suggest a wider approval only where the resource that it names goes too.
    going = {change.addresses[0] for change in destroyed}
    approvals = {[a for a in change.addresses if a in going][-1] for change in refused}
    return Refusal(
        reason,
        tuple(sorted(approvals)),
        (consent.today + _SUGGESTED_VALIDITY).isoformat(),
        consent.account.at().file if consent.account else None,
        consent.instructions,
    )


def _needs_consent(change: Change) -> bool:
    is_exempt = bool(change.addresses) and change.addresses[0].type in ALWAYS_ALLOWED
    return change.destroys and not is_exempt
