"""Gathers the consent that a run has for one stack."""

import os
from datetime import UTC, datetime

from moorings.engine.automation.workspace import Run
from moorings.engine.planning.gate import Consent
from moorings.engine.stacks.stack import Stack
from moorings.inventory.models import InventorySettings
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support import ci

_VARIABLE = "MOORINGS_ENABLE_DELETION"


class Consents:
    def __init__(self, run: Run, *, to_apply: bool) -> None:
        settings = run.context.settings
        self._run, self._context = run, run.context
        # An apply with --base runs after the merge, when the change has been reviewed.
        self._is_under_review = bool(ci.is_for_request() or (settings.base and not to_apply))

    def of(self, stack: Stack) -> Consent:
        settings, file = self._context.settings, self._context.inventory.only(InventorySettings)
        messages = {m.id: m.content for m in file.custom_messages} if file else {}
        return Consent(
            settings.enable_deletion and not settings.is_deletion_standing,
            stack.account,
            datetime.now(UTC).date(),
            messages.get("disabled-deletion-instructions", ""),
            standing=settings.is_deletion_standing,
            setting_source=_source_of_setting(settings),
            doubt=self._doubt(stack),
            state=stack.state,
        )

    def _doubt(self, stack: Stack) -> str:
        """Returns why `enableDeletion` does not count: a request cannot give itself consent."""
        if not (self._is_under_review and stack.account and stack.account.enable_deletion):
            return ""
        subject = f"enableDeletion in {stack.account.at('enableDeletion')}"
        unknown = (
            f"{subject} counts only if the target branch has it too, "
            "so fetch that branch and name it with --base"
        )
        if not (ref := self._context.settings.base or ci.target_commit()):
            return unknown
        try:
            before = stack.integration.cloud.owner(self._run.checkouts.at(ref), stack.account_name)
        except Failure:
            return unknown
        if before and before.enable_deletion:
            return ""
        return f"{subject} comes with this change, and counts only once it is merged"


def _source_of_setting(settings: Settings) -> str:
    if settings.is_deletion_in_file:
        return f"enable_deletion in {settings.file}"
    given = _VARIABLE if os.environ.get(_VARIABLE) else "--enable-deletion"
    return f"{given}, given to watch" if settings.is_deletion_standing else given
