"""Tuning for our own processes. The library leaves the interpreter alone."""

import atexit
import gc


def collect_less_often() -> None:
    """The SDKs and a large inventory are many objects that stay; scanning them is wasted time."""
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
