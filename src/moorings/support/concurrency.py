"""Runs slow lookups in threads, and caches their results."""

import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar, TypeVarTuple

from moorings.problems import Failure

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Arguments = TypeVarTuple("Arguments")

LOOKUP_THREADS = 16


def attempt(function: Callable[[*Arguments], V], *arguments: *Arguments) -> V | Failure:
    try:
        return function(*arguments)
    except Failure as failure:
        return failure


def attempt_each(
    function: Callable[[K], V], keys: Iterable[K], threads: int = LOOKUP_THREADS
) -> dict[K, V | Failure]:
    """Returns the result or Failure of `function` for each distinct key, in order."""
    distinct = list(dict.fromkeys(keys))
    pool = ThreadPoolExecutor(threads)
    try:
        outcomes = pool.map(lambda key: attempt(function, key), distinct)
        return dict(zip(distinct, outcomes, strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def unwrap(outcome: V | Failure) -> V:
    if isinstance(outcome, Failure):
        raise outcome
    return outcome


class Once(Generic[*Arguments, V]):
    """Caches a function's result, or its Failure, by arguments. Concurrent callers share a call."""

    def __init__(self, function: Callable[[*Arguments], V]) -> None:
        self._function = function
        self._locks: dict[tuple[*Arguments], threading.Lock] = {}
        self._outcomes: dict[tuple[*Arguments], V | Failure] = {}

    def __call__(self, *arguments: *Arguments) -> V:
        with self._locks.setdefault(arguments, threading.Lock()):
            if arguments not in self._outcomes:
                self._outcomes[arguments] = attempt(self._function, *arguments)
        return unwrap(self._outcomes[arguments])
