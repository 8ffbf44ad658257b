"""Starts worker processes, gives them jobs, and passes signals on to them."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from moorings.engine.automation.capacity import Capacity, memory_needed
from moorings.engine.automation.environment import clean_environment
from moorings.engine.automation.jobs import INTERRUPT, Job, Outcome, Step, StepDone
from moorings.problems import Problem
from moorings.support.redaction import scrub

INTERRUPTED = Problem("interrupted", "interrupted", "What was done is kept. Run again to finish.")

# The SDK does not free all that a job has used.
_JOBS_PER_WORKER = 20


class Listener(NamedTuple):
    on_step: Callable[[Step], None] = lambda step: None
    may_go_on: Callable[[], bool] = lambda: False
    """Answers a job that `asks_once_locked`."""


NOBODY = Listener()


class _Worker:
    def __init__(self, env: Mapping[str, str], scratch: Path) -> None:
        self.jobs_done = 0
        with tempfile.NamedTemporaryFile(dir=scratch, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._process = subprocess.Popen(
                # -P: never import from the working folder, which may be a merge request's.
                [sys.executable, "-P", "-m", "moorings.engine.automation.worker"],
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, env: Mapping[str, str], listener: Listener) -> Outcome:
        assert self._process.stdout
        job_file = job.folder / "job"
        job_file.write_bytes(pickle.dumps(job))
        self.jobs_done += 1
        with contextlib.suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
            self._say([str(job_file), dict(env)])
            while not isinstance(message := pickle.load(self._process.stdout), Outcome):
                if isinstance(message, StepDone):
                    listener.on_step(message.step)
                else:
                    self._say(listener.may_go_on())
            return message
        self.end()
        tail = " ".join(self._log.read_text(errors="replace").splitlines()[-3:])
        said = f"the worker ended with status {self._process.returncode}: {tail}".rstrip(": ")
        remedy = "If it ran out of memory, lower --parallel. Then run again."
        return Outcome(problems=(Problem("engine_failed", said, remedy),), has_gaps=True)

    def _say(self, value: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{json.dumps(value)}\n".encode())
        self._process.stdin.flush()

    def interrupt(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            os.write(self._process.stdin.fileno(), INTERRUPT)

    def end(self) -> None:
        """Closes its stdin, and waits until it has drained."""
        if self._process.stdout and not self._process.stdout.closed:
            self._process.communicate()


class Workers:
    """Reuses a worker whose job has ended well, since loading the SDKs takes seconds."""

    def __init__(self, capacity: Capacity, scratch: Path) -> None:
        self.capacity = capacity
        self.is_interrupted = False
        self._scratch = scratch
        self._running: set[_Worker] = set()
        self._idle: list[_Worker] = []

    def warm_up(self) -> None:
        """Starts a worker ahead of its first job, so that it loads during the lookups."""
        self._idle.append(_Worker(clean_environment(self._scratch), self._scratch))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()

    @contextlib.contextmanager
    def draining_on_signals(self, announce: Callable[[str], None]) -> Iterator[None]:
        """While engines run, SIGINT and SIGTERM let them finish the steps in flight."""

        def interrupt(_number: int, _frame: FrameType | None) -> None:
            announce(
                "Stopping at once. The stacks may need `moorings repair`."
                if self.is_interrupted
                else "Finishing the steps in flight. Interrupt again to stop at once."
            )
            self.is_interrupted = True
            for worker in self._running.copy():
                worker.interrupt()

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
        previous = {number: signal.signal(number, interrupt) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def run(
        self,
        job: Job,
        get_ready: Callable[[], Mapping[str, str]],
        providers: int,
        listener: Listener = NOBODY,
    ) -> Outcome:
        """Waits for room, asks `get_ready` for the environment, and runs the job."""
        with self.capacity.reserved(memory_needed(providers, refreshes=job.refresh)):
            if self.is_interrupted:
                return Outcome(problems=(INTERRUPTED,))
            outcome = self._run(job, get_ready(), listener)
        if outcome.problems and self.is_interrupted:
            return replace(outcome, problems=(INTERRUPTED,))
        scrubbed = (replace(found, message=scrub(found.message)) for found in outcome.problems)
        return replace(outcome, problems=tuple(scrubbed))

    def _run(self, job: Job, env: Mapping[str, str], listener: Listener) -> Outcome:
        worker, is_reusable = self._waiting() or _Worker(env, self._scratch), False
        self._running.add(worker)
        try:
            if self.is_interrupted:
                worker.interrupt()
            outcome = worker.run(job, env, listener)
            is_reusable = not outcome.problems and worker.jobs_done < _JOBS_PER_WORKER
            return outcome
        finally:
            self._running.discard(worker)
            if is_reusable:
                self._idle.append(worker)
            else:
                worker.end()

    def _waiting(self) -> _Worker | None:
        with contextlib.suppress(IndexError):
            while not (worker := self._idle.pop()).is_alive:
                worker.end()
            return worker
        return None
