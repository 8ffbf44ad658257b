"""Runs slow lookups in threads, and caches their results."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from moorings.problems import Failure

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

LOOKUP_THREADS = 16


def attempt_each(
    function: Callable[[K], V], keys: Iterable[K], threads: int = LOOKUP_THREADS
) -> dict[K, V | Failure]:
    """Returns the result or Failure of `function` for each distinct key, in order."""

    def attempt(key: K) -> V | Failure:
        try:
            return function(key)
        except Failure as failure:
            return failure

    distinct = list(dict.fromkeys(keys))
    pool = ThreadPoolExecutor(threads)
    try:
        return dict(zip(distinct, pool.map(attempt, distinct), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def unwrap(outcome: V | Failure) -> V:
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


class Once(Generic[K, V]):
    """Caches a function's result, or its Failure, per key. Concurrent callers share one call."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function
        self._locks: dict[K, threading.Lock] = {}
        self._outcomes: dict[K, V | Failure] = {}

    def __call__(self, key: K) -> V:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = self._function(key)
                except Failure as failure:
                    self._outcomes[key] = failure
        return unwrap(self._outcomes[key])
