"""The CPU that the Pulumi CLI itself uses, without its providers and the program."""

import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil


class EngineClock:
    def __init__(self, folder: Path, path: str) -> None:
        """Puts a `pulumi` in `folder` that notes what each call of the real one has cost."""
        folder.mkdir()
        self._log, wrapper = folder / "log", folder / "pulumi"
        real = shutil.which("pulumi", path=path) or ""
        command = shlex.join([sys.executable, "-P", __file__, str(self._log), real])
        wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        wrapper.chmod(0o755)
        self._log.touch()
        self.env = {"PATH": f"{folder}:{path}"}

    def take(self) -> Counter[str]:
        """Returns the seconds by command since the last call."""
        seconds: Counter[str] = Counter()
        for command, spent in (line.split() for line in self._log.read_text().splitlines()):
            seconds.update({command: float(spent)})
        self._log.write_text("")
        return seconds


def _run(log: str, *command: str) -> int:
    process = subprocess.Popen(command)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    spent = sum(psutil.Process(process.pid).cpu_times()[:2])
    with open(log, "a") as file:
        print(next(word for word in command[1:] if not word.startswith("-")), spent, file=file)
    return process.wait()


if __name__ == "__main__":
    sys.exit(_run(*sys.argv[1:]))
