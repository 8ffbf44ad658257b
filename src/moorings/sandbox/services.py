"""Starts and stops the sandbox's servers."""

import contextlib
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorings.problems import Failure
from moorings.sandbox.tether import tethered

LOOPBACK = "127.0.0.1"

_START_SECONDS = 180


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
                raise Failure.of("sandbox_failed", f"{self.log.stem} did not start:\n{tail}")
            time.sleep(0.05)


@contextlib.contextmanager
def running(command: Sequence[str], env: Mapping[str, str], log: Path) -> Iterator[Service]:
    """Runs in a session of its own, so that Ctrl-C leaves it up while the command drains."""
    with log.open("wb") as stream:
        process = subprocess.Popen(
            tethered(*command),
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        yield Service(process, log)
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def closed_port() -> Iterator[int]:
    """A loopback port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that a server may listen on, and that Linux hands to no one else."""
    with socket.socket() as holder:
        holder.bind((LOOPBACK, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            # Other systems would refuse the server too.
            holder.close()
        yield port
