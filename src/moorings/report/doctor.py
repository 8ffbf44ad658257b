"""The result of `doctor`, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from moorings.operations.doctor import Check
from moorings.report.problems import problem_lines


def checks_json(checks: Sequence[Check]) -> dict[str, Any]:
    return {
        "checks": [
            {"subject": c.subject, "ok": not c.problems, "finding": c.finding} for c in checks
        ]
    }


def check_lines(checks: Sequence[Check]) -> Iterator[Text]:
    for check in checks:
        mark = ("FAIL", "bold red") if check.problems else ("ok  ", "green")
        yield Text.assemble(
            mark, f" {check.subject}", "" if check.problems else f": {check.finding}"
        )
        yield from problem_lines(check.problems, "     ")
