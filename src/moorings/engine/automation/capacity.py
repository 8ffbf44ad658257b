"""Runs as many stacks and providers at once as memory allows."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEGABYTE = 2**20
_PER_PROVIDER = 400 * _MEGABYTE
_PER_STACK = 400 * _MEGABYTE
# More would make a large stack little quicker, and each costs hundreds of megabytes.
_MOST_PROVIDERS = 6
# Limit, usage and the statistic of reclaimable page cache, for cgroup versions 2 and 1.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def memory_needed(providers: int, *, refreshes: bool) -> int:
    """A run that refreshes first starts each provider twice, and keeps both processes."""
    return _PER_STACK + providers * _PER_PROVIDER * (2 if refreshes else 1)


def available_memory(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """Returns the machine's free memory, or less if a container's limit is tighter."""
    return min((psutil.virtual_memory().available, *_cgroup_headrooms(cgroups, membership)))


def _cgroup_headrooms(cgroups: Path, membership: Path) -> Iterator[int]:
    own = {Path()}
    with contextlib.suppress(OSError):
        own |= {
            Path(line.split(":", 2)[2].lstrip("/")) for line in membership.read_text().splitlines()
        }
    for group in {ancestor for path in own for ancestor in (path, *path.parents)}:
        for controller, limit, usage, cache in _CGROUP_FILES:
            folder = cgroups / controller / group
            # An unlimited group says "max", and most of these folders do not exist.
            with contextlib.suppress(OSError, ValueError):
                headroom = int((folder / limit).read_text()) - int((folder / usage).read_text())
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield headroom + int(statistics.get(cache, 0))


class Capacity:
    """Admits `limit` stacks at once if that is given, or else as many as fit and at least one."""

    def __init__(
        self, limit: int | None, memory: int | None = None, providers: int | None = None
    ) -> None:
        memory = memory or available_memory()
        fitting = (memory // (limit or 1) - _PER_STACK) // _PER_PROVIDER
        self.providers = providers or max(2, min(fitting, _MOST_PROVIDERS))
        """How many provider processes one engine run may start. A peering needs two."""
        # Engines mostly wait for the cloud, so a core can carry two.
        self._slots = limit or max(4, 2 * (os.cpu_count() or 1))
        self._free = float("inf") if limit else memory
        self._running = 0
        self._waiting: list[int] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def reserved(self, memory: int) -> Iterator[None]:
        """Waits for room. The largest that is waiting goes first, since it will take longest."""

        def may_start() -> bool:
            fits = self._running < self._slots and memory <= self._free
            return memory == max(self._waiting) and (fits or not self._running)

        with self._changed:
            self._waiting.append(memory)
            self._changed.wait_for(may_start)
            self._waiting.remove(memory)
            self._book(1, memory)
        try:
            yield
        finally:
            with self._changed:
                self._book(-1, -memory)

    def _book(self, stacks: int, memory: int) -> None:
        self._running += stacks
        self._free -= memory
        self._changed.notify_all()
