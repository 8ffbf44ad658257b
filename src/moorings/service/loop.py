"""The `watch` loop. Each round reads the inventory, logins, keys and the cloud afresh."""

import gc
import time
from itertools import count
from pathlib import Path
from typing import Any

from moorings import __version__, api
from moorings.clients.vault_login import LOGIN_FAILED, is_credential_fixed
from moorings.contract.plan import Plan
from moorings.engine.automation.workers import INTERRUPTED
from moorings.engine.progress import Progress
from moorings.flows.outcome import Checked
from moorings.integrations.registry import selected
from moorings.problems import Failure, Problem, bug
from moorings.service.errors import Findings
from moorings.service.links import Holds, Links, all_unseen, holds_after, links_after
from moorings.service.metrics import ROUND_RESULTS, Metrics
from moorings.service.repairs import FailedRepairs
from moorings.service.round_log import RoundLog
from moorings.service.server import serving
from moorings.service.source import Source
from moorings.service.stopping import Stopping
from moorings.settings import Settings
from moorings.settings.read_only import refuse_writing
from moorings.support.redaction import forget_older_secrets
from moorings.topology import read_topology
from moorings.vpcs.names import NAME as PEERINGS

# A database can take over an hour to change, and a restart in mid-apply leaves a lock behind.
_STUCK_SECONDS = 3 * 3600


class Watcher:
    def __init__(self, settings: Settings, progress: Progress, *, dry_run: bool = False) -> None:
        selected(settings.only)
        if not dry_run:
            refuse_writing(settings)
        # Nobody sees a round's plan, so no flag may pass the mass-deletion guard for good.
        self._settings = settings.with_standing_consent()
        self._progress = progress
        self._dry_run = dry_run
        self._metrics = Metrics()
        self._links: Links = {}
        self._holds: Holds = {}
        self._repairs = FailedRepairs()
        self._round_began: float | None = None
        self._needs_new_credential = False
        self._last: dict[str, Any] = {"rounds": 0, "last_result": None}

    def run(self, rounds: int | None = None) -> None:
        """Runs rounds until an interrupt, a signal that reached the engines, or `rounds`."""
        stopping = Stopping()
        with (
            serving(self._settings.listen, self._metrics.registry, self._health) as url,
            stopping.on_signals(),
        ):
            self._progress.note_with(
                f"Serving {url}/healthz and /metrics", {"url": url, "version": __version__}
            )
            for number in count(1):
                if not self._round(number) or number == rounds:
                    break
                forget_older_secrets()
                # The SDKs' clients hold cycles, and our processes seldom collect on their own.
                gc.collect()
                stopping.pause(self._settings.interval)
        self._progress.note("Stopped")

    def _round(self, number: int) -> bool:
        """Runs one round, and returns whether to go on."""
        self._round_began = began = time.monotonic()
        source = Source(self._settings)
        log = RoundLog(self._progress, number, source, dry_run=self._dry_run)
        plan = self._repairs.marked_in(self._reconcile(source.settings, log))
        self._holds = holds_after(self._holds, plan)
        findings = Findings(source)
        log.plan(plan)
        log.findings(findings.add_plan(plan))

        goes_on, only = INTERRUPTED not in plan.problems, self._settings.only
        is_refused = any(problem.code == LOGIN_FAILED for problem in plan.all_problems)
        checked = None
        if is_refused:
            # Each look would log in again, and Vault locks a role out after a few refusals.
            self._links, checked = all_unseen(self._links), Checked(is_complete=False)
        elif goes_on and (not only or PEERINGS in only):
            self._look_at_links(source.settings, findings, log)
            checked = self._check_flows(source.settings, findings, log)
        log.links(self._links, self._holds)

        self._needs_new_credential = is_refused and is_credential_fixed(self._settings)
        seconds, self._round_began = time.monotonic() - began, None
        with self._metrics.together():
            self._metrics.record(plan, seconds, is_dry_run=self._dry_run)
            self._metrics.record_commit(source.commit)
            self._metrics.record_errors(findings.every)
            self._metrics.record_links(self._links, self._holds)
            if checked:
                self._metrics.record_flows(checked)
        result = ROUND_RESULTS[plan.exit_code()]
        self._last = {"rounds": number, "last_result": result}
        log.end(plan, result, seconds)
        return goes_on

    def _reconcile(self, settings: Settings, log: RoundLog) -> Plan:
        try:
            if self._dry_run:
                return api.preview(settings, log)
            return api.apply(settings, lambda plan: True, log)
        except Exception as error:  # noqa: BLE001
            return Plan(problems=_problems_of(error))

    def _look_at_links(self, settings: Settings, findings: Findings, log: RoundLog) -> None:
        """Looks at the links as the round has left them."""
        try:
            topology = read_topology(settings)
        except Exception as error:  # noqa: BLE001
            log.findings(findings.add(_problems_of(error)))
            self._links = all_unseen(self._links)
        else:
            log.findings(findings.add_topology(topology))
            self._links = links_after(self._links, topology, findings.file_faults)

    def _check_flows(self, settings: Settings, findings: Findings, log: RoundLog) -> Checked | None:
        """Judges the flows as the round has left them. A server has none, and is not asked."""
        if not isinstance(settings.inventory, Path):
            return None
        try:
            checked = api.check(settings)
        except Exception as error:  # noqa: BLE001
            checked = Checked(problems=_problems_of(error), is_complete=False)
        log.findings(findings.add(checked.problems))
        log.flows(checked)
        return checked

    def _health(self) -> dict[str, Any]:
        """Reports only what a restart can mend. For other failed rounds, alert on the metrics."""
        began = self._round_began
        if began is None:
            status = LOGIN_FAILED if self._needs_new_credential else "ok"
        else:
            status = "stuck" if time.monotonic() - began > _STUCK_SECONDS else "ok"
        return {"status": status, **self._last}


def _problems_of(error: Exception) -> tuple[Problem, ...]:
    """Returns why a step failed. Not even a bug may end the loop."""
    return error.problems if isinstance(error, Failure) else (bug(error),)
