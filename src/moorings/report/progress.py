"""Progress on stderr: plain or JSON lines."""

import json
import sys
import threading
from collections.abc import Mapping
from datetime import UTC, datetime

from rich.console import Console
from rich.text import Text

from moorings.engine.progress import Progress
from moorings.problems import Problem
from moorings.report.problems import problem_json, problem_lines
from moorings.support.redaction import scrub
from moorings.support.words import harmless

_PLACE = ("round", "stack", "item")


class LineProgress(Progress):
    """Reports each event of a stack as a note."""

    def stage(self, stack: str, doing: str, steps: int | None = None) -> None:
        self.note_with(doing, {"stack": stack})

    def step(self, stack: str, done: str) -> None:
        self.note_with(done, {"stack": stack})

    def finished(self, stack: str, result: str) -> None:
        self.note_with(result, {"stack": stack})


class JsonProgress(LineProgress):
    """Writes progress and faults as one JSON object per line, for a log collector."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def note(self, text: str) -> None:
        self.note_with(text, {})

    def problem(self, problem: Problem, facts: Mapping[str, object] = {}) -> None:
        fields = {"level": problem.severity, **problem_json(problem), **facts}
        self.note_with(problem.message, fields)

    def note_with(self, text: str, facts: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, "level": "info", "message": scrub(text), **facts})
        with self._lock:
            print(line, file=sys.stderr, flush=True)


class PlainProgress(LineProgress):
    def __init__(self, console: Console) -> None:
        self._console = console

    def note(self, text: str) -> None:
        self._console.print(Text(harmless(text)), soft_wrap=True)

    def problem(self, problem: Problem, facts: Mapping[str, object] = {}) -> None:
        first, *rest = (line.plain for line in problem_lines([problem]))
        place = ", ".join(f"{name} {facts[name]}" for name in _PLACE if facts.get(name))
        for line in (f"{first} ({place})" if place else first, *rest):
            self.note(line)
