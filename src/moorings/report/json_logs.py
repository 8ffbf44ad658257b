"""Progress and faults as one JSON object per line, for a log collector."""

import json
import sys
import threading
from collections.abc import Mapping
from datetime import UTC, datetime

from moorings.engine.progress import Progress
from moorings.problems import Problem
from moorings.report.problems import problem_json
from moorings.support.redaction import scrub


class JsonProgress(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()

    def stage(self, stack: str, doing: str, steps: int | None = None) -> None:
        self.note_with(doing, {"stack": stack})

    def step(self, stack: str, done: str) -> None:
        self.note_with(done, {"stack": stack})

    def finished(self, stack: str, result: str) -> None:
        self.note_with(result, {"stack": stack})

    def note(self, text: str) -> None:
        self.note_with(text, {})

    def problem(self, problem: Problem) -> None:
        self.note_with(problem.message, {"level": problem.severity, **problem_json(problem)})

    def note_with(self, text: str, facts: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, "level": "info", "message": scrub(text), **facts})
        with self._lock:
            print(line, file=sys.stderr, flush=True)
