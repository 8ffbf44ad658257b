"""A worker's stdin: lines from its run, and interrupts at any place between or within them."""

import os
import queue
import threading

from moorings.engine.automation.jobs import INTERRUPT, Job
from moorings.engine.automation.pulumi_cli import PulumiCli


class Orders:
    """Reads stdin, and passes each interrupt on to the CLI of the job at hand or the next."""

    def __init__(self) -> None:
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        """An empty one is the last."""
        self._cli: PulumiCli | None = None
        self._is_interrupted = False
        threading.Thread(target=self._read, daemon=True).start()

    def cli_for(self, job: Job) -> PulumiCli:
        self._cli = cli = PulumiCli(job.cli_version)
        if self._is_interrupted:
            cli.interrupt()
        return cli

    def answer(self) -> bool:
        """Returns the run's answer to a question, or False if that run is gone."""
        if not (line := self.lines.get()):
            self.lines.put(line)
        return line == b"true"

    def _read(self) -> None:
        begun = b""
        while data := os.read(0, 2**16):
            for _ in range(data.count(INTERRUPT)):
                self._interrupt()
            *whole, begun = (begun + data.replace(INTERRUPT, b"")).split(b"\n")
            for line in whole:
                self.lines.put(line)
        if not self._is_interrupted:
            self._interrupt()
        self.lines.put(b"")

    def _interrupt(self) -> None:
        self._is_interrupted = True
        if self._cli:
            self._cli.interrupt()
