"""Prometheus metrics about rounds and stacks, and the registry for all others."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from moorings import __version__
from moorings.contract.plan import OPS, Plan, StackPlan, Status
from moorings.flows.outcome import Checked
from moorings.service.error_metrics import error_families
from moorings.service.errors import Cause, Finding
from moorings.service.flow_metrics import Verdicts, flow_families, verdicts_after
from moorings.service.link_metrics import link_families
from moorings.service.links import Holds, Links
from moorings.service.source import Commit
from moorings.support.words import printable

ROUND_RESULTS = {0: "succeeded", 1: "failed", 3: "refused"}

_LABELS = ("stack", "integration", "account")


@dataclass(frozen=True)
class _Stack:
    labels: tuple[str, str, str]
    status: Status = "failed"
    seconds: float = 0
    changes: Counter[str] = field(default_factory=Counter)
    applied: Counter[str] = field(default_factory=Counter)
    drifted: int = 0
    last_success: float = 0


class Metrics(Collector):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stacks: dict[str, _Stack] = {}
        self._rounds = dict.fromkeys(ROUND_RESULTS.values(), 0)
        self._seconds = 0.0
        self._declared: Mapping[tuple[str, str, str, str], int] = {}
        self._flows: Verdicts = {}
        self._links: Links = {}
        self._holds: Holds = {}
        self._commit: Commit | None = None
        self._errors: list[Finding] = []
        self._error_totals: Counter[Cause] = Counter()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def together(self) -> AbstractContextManager[object]:
        """Keeps scrapes waiting, so that none sees half of a round."""
        return self._lock

    def record(self, plan: Plan, seconds: float, *, is_dry_run: bool) -> None:
        result = ROUND_RESULTS[plan.exit_code()]
        stacks = {stack.name: self._after(stack, is_dry_run) for stack in plan.stacks}
        if result == "failed" and not plan.stacks:
            # The round did not get as far as finding them. They must not drop out of the alerts.
            stacks = {
                name: replace(old, status="failed", changes=Counter(), drifted=0)
                for name, old in self._stacks.items()
            }
        else:
            self._declared = plan.declared
        self._stacks, self._seconds = stacks, seconds
        self._rounds[result] += 1

    def record_flows(self, checked: Checked) -> None:
        self._flows = verdicts_after(self._flows, checked)

    def record_links(self, links: Links, holds: Holds) -> None:
        self._links, self._holds = links, holds

    def record_commit(self, commit: Commit | None) -> None:
        self._commit = commit

    def record_errors(self, findings: Iterable[Finding]) -> None:
        self._errors = [each for each in findings if each.cause]
        self._error_totals.update(each.cause for each in self._errors if each.cause)

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._families()]

    def _families(self) -> Iterator[Metric]:
        commit = self._commit or Commit("")
        about = {"version": __version__, "commit": printable(commit.name)}
        yield InfoMetricFamily("moorings", "The version, and the last round's commit.", about)
        if commit.time is not None:
            name = "moorings_commit_timestamp_seconds"
            yield GaugeMetricFamily(name, "When the last round's commit was made.", commit.time)
        rounds = CounterMetricFamily("moorings_rounds", "Rounds by result.", labels=["result"])
        for result, number in self._rounds.items():
            rounds.add_metric([result], number)
        yield rounds
        yield GaugeMetricFamily("moorings_round_duration_seconds", "The last round.", self._seconds)
        yield from _stack_families(list(self._stacks.values()))
        yield from error_families(self._errors, self._error_totals)
        yield from link_families(self._links, self._holds)
        yield from flow_families(self._flows)
        # Under qontract-reconcile's name and labels, for the dashboards that exist.
        declared = GaugeMetricFamily(
            "qontract_reconcile_external_resource_inventory",
            "Resources that the inventory lists.",
            labels=["integration", "provision_provider", "provisioner_name", "provider"],
        )
        for (integration, *labels), number in self._declared.items():
            declared.add_metric([integration.replace("-", "_"), *labels], number)
        yield declared

    def _after(self, stack: StackPlan, is_dry_run: bool) -> _Stack:
        labels = stack.name, stack.integration, stack.account
        old = self._stacks.get(stack.name) or _Stack(labels)
        changes = Counter(str(change.op) for change in stack.changes)
        # After an apply, `changes` has only those that were made.
        left = [each.change for each in stack.unfinished]
        is_fine = stack.status in ("unchanged", "changed")
        return _Stack(
            labels,
            stack.status,
            stack.seconds,
            changes + Counter(str(change.op) for change in left),
            old.applied if is_dry_run or stack.refusal else old.applied + changes,
            stack.drifted + sum(change.undoes for change in left),
            time.time() if is_fine else old.last_success,
        )


def _stack_families(stacks: list[_Stack]) -> tuple[Metric, ...]:
    def gauge(name: str, meaning: str, *more: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"moorings_stack_{name}", meaning, labels=[*_LABELS, *more])

    seconds = gauge("duration_seconds", "Planning, applying and publishing in the last round.")
    result = gauge("result", "1 for the stack's status in the last round.", "result")
    changes = gauge("changes", "Resources that the last round changed, or would have.", "op")
    drifted = gauge("drifted_resources", "Resources found changed outside in the last round.")
    success = gauge("last_success_timestamp_seconds", "The last good round. 0 if there was none.")
    applied = CounterMetricFamily(
        "moorings_stack_applied_changes", "Resources changed.", labels=[*_LABELS, "op"]
    )
    for stack in stacks:
        seconds.add_metric(stack.labels, stack.seconds)
        drifted.add_metric(stack.labels, stack.drifted)
        success.add_metric(stack.labels, stack.last_success)
        for status in get_args(Status):
            result.add_metric([*stack.labels, status], status == stack.status)
        for op in OPS:
            changes.add_metric([*stack.labels, op], stack.changes[op])
            applied.add_metric([*stack.labels, op], stack.applied[op])
    return seconds, result, changes, applied, drifted, success
