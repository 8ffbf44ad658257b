"""Wall time, CPU, peak memory and AWS calls of the processes that some work starts."""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import psutil

from tests.support.cloud import Cloud

_SAMPLE_SECONDS = 0.5
_KINDS = {
    "engine_clock": "other",
    "terraform-provider": "providers",
    "moorings.sandbox": "providers",
    "automation.worker": "worker",
    "pulumi": "engine",
    "tofu": "engine",
    "moorings": "moorings",
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    """The largest sum of proportional set sizes in one sample, so shared pages count once."""
    calls: int
    services: float = 0
    """CPU seconds of the emulator and Vault. The emulator answers one call at a time."""
    profile: Mapping[str, float] = field(default_factory=dict)
    """CPU seconds by kind of process, as last sampled, so short ones are missing."""

    def __str__(self) -> str:
        parts = ", ".join(f"{kind} {spent:.1f}" for kind, spent in sorted(self.profile.items()))
        return (
            f"{self.wall:8.2f} s {self.cpu:8.1f} s CPU "
            f"{self.megabytes:7.0f} MB {self.calls:6} calls {self.services:6.1f} s in services"
            f"  ({parts})"
        )


def measure(
    work: Callable[[], object], cloud: Cloud | None = None, most_megabytes: float = float("inf")
) -> Cost:
    """The services' own time is counted apart, and their memory is left out.

    Work that takes more than `most_megabytes` is killed, as it would be in a container.
    """
    me = psutil.Process()
    services = set(me.children(recursive=True))
    cpu: dict[psutil.Process, float] = {}
    kinds: dict[psutil.Process, str] = {}
    peak, done = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(_SAMPLE_SECONDS):
            resident = 0
            for process in (working := set(me.children(recursive=True)) - services):
                with contextlib.suppress(psutil.Error), process.oneshot():
                    resident += process.memory_full_info().pss
                    cpu[process] = sum(process.cpu_times()[:2])
                    kinds[process] = _kind_of(process.cmdline()) or kinds.get(process, "other")
            peak = max(peak, resident)
            for process in working if resident > most_megabytes * 2**20 else ():
                with contextlib.suppress(psutil.Error):
                    process.kill()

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
    profile: Counter[str] = Counter()
    for process, kind in kinds.items():
        profile.update({kind: cpu[process]})
    return Cost(wall, seconds, peak / 2**20, len(cloud.calls()) if cloud else 0, served, profile)


def _kind_of(command: list[str]) -> str | None:
    start = " ".join(os.path.basename(word) for word in command[:4])
    return next((kind for mark, kind in _KINDS.items() if mark in start), None)


def _cpu_of(processes: set[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())
