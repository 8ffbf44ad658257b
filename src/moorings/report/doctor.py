"""The result of `doctor`, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from moorings.operations.doctor import Check
from moorings.problems import Problem
from moorings.report.problems import problem_lines


def checks_json(checks: Sequence[Check]) -> dict[str, Any]:
    return {"checks": [{"subject": c.subject, "ok": c.is_ok, "finding": c.finding} for c in checks]}


def check_lines(checks: Sequence[Check]) -> Iterator[Text]:
    """Yields a line for each check. A problem that fails several is shown with the first."""
    shown: set[Problem] = set()
    for check in checks:
        new = [problem for problem in check.problems if problem not in shown]
        shown.update(new)
        if check.is_ok:
            mark = ("warn", "yellow") if check.problems else ("ok  ", "green")
            yield Text.assemble(mark, f" {check.subject}: {check.finding}")
        else:
            yield Text.assemble(
                ("FAIL", "bold red"), f" {check.subject}", "" if new else ": as above"
            )
        yield from problem_lines(new, "     ")
