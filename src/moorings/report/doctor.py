"""The result of `doctor`, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from moorings.operations.doctor import Check
from moorings.report.problems import problem_lines


def checks_json(checks: Sequence[Check]) -> dict[str, Any]:
    return {"checks": [{"subject": c.subject, "ok": c.is_ok, "finding": c.finding} for c in checks]}


def check_lines(checks: Sequence[Check]) -> Iterator[Text]:
    for check in checks:
        passed = ("warn", "yellow") if check.problems else ("ok  ", "green")
        if check.is_ok:
            yield Text.assemble(passed, f" {check.subject}: {check.finding}")
        else:
            yield Text.assemble(("FAIL", "bold red"), f" {check.subject}")
        yield from problem_lines(check.problems, "     ")
