"""Wall time, CPU, peak memory and AWS calls of the processes that some work starts."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from tests.support.cloud import Cloud

_SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    """The largest sum of proportional set sizes in one sample, so shared pages count once."""
    calls: int
    services: float = 0
    """CPU seconds of the emulator and Vault. The emulator answers one call at a time."""

    def __str__(self) -> str:
        return (
            f"{self.wall:8.2f} s {self.cpu:8.1f} s CPU "
            f"{self.megabytes:7.0f} MB {self.calls:6} calls {self.services:6.1f} s in services"
        )


def measure(work: Callable[[], object], cloud: Cloud | None = None) -> Cost:
    """The services' own time is counted apart, and their memory is left out."""
    me = psutil.Process()
    services = set(me.children(recursive=True))
    cpu: dict[psutil.Process, float] = {}
    peak, done = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(_SAMPLE_SECONDS):
            resident = 0
            for process in set(me.children(recursive=True)) - services:
                with contextlib.suppress(psutil.Error), process.oneshot():
                    resident += process.memory_full_info().pss
                    cpu[process] = sum(process.cpu_times()[:2])
            peak = max(peak, resident)

    if cloud:
        cloud.forget_calls()
    sampler = threading.Thread(target=sample)
    reaped, started = sum(os.times()[2:4]), time.monotonic()
    served = _cpu_of(services)
    sampler.start()
    try:
        work()
    finally:
        wall = time.monotonic() - started
        done.set()
        sampler.join()
    # Sampling misses short processes, and the kernel's count misses those that nobody waited for.
    seconds = max(sum(cpu.values()), sum(os.times()[2:4]) - reaped)
    served = _cpu_of(services) - served
    return Cost(wall, seconds, peak / 2**20, len(cloud.calls()) if cloud else 0, served)


def _cpu_of(processes: set[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())
