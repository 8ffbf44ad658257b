"""Garbage collector tuning for our own processes. Use as a library changes nothing."""

import atexit
import gc


def collect_less_often() -> None:
    """Makes garbage collection rare: the SDKs and a large inventory are long-lived objects."""
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
