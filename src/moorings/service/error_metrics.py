"""Metrics about errors."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from moorings.service.errors import Cause, Finding
from moorings.support.words import printable

_LABELS = ("code", "cause", "stack", "item", "file")


def error_families(last: Iterable[Finding], totals: Mapping[Cause, int]) -> Iterator[Metric]:
    # A counter for each code would be born at 1, and `increase()` would miss that first error.
    gauge = GaugeMetricFamily("moorings_round_errors", "The last round's errors.", labels=_LABELS)
    for labels, number in Counter(labels for each in last for labels in _labels(each)).items():
        gauge.add_metric(labels, number)
    yield gauge
    counter = CounterMetricFamily("moorings_errors", "Errors since the start.", labels=["cause"])
    for cause in get_args(Cause):
        counter.add_metric([cause], totals.get(cause, 0))
    yield counter


def _labels(finding: Finding) -> Iterator[tuple[str, ...]]:
    """Yields an error's labels, once for each of its items."""
    problem = finding.problem
    file = problem.origin.file if problem.origin else ""
    for item in finding.items or ("",):
        values = problem.code, finding.cause or "", finding.stack or "", item, file
        yield tuple(map(printable, values))
