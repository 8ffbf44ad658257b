"""Splits whole stacks among parallel jobs."""

import hashlib
import os
import re
from typing import NamedTuple

from moorings.inventory.base import Fault


class Shard(NamedTuple):
    number: int
    """From 1."""
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def holds(self, stack: str) -> bool:
        digest = hashlib.sha256(stack.encode()).digest()
        return int.from_bytes(digest[:8]) % self.total == self.number - 1


def parse_shard(value: object) -> Shard | None:
    """Parses I/N or auto. 0/N means N/N, so that counting from 0 also covers every stack."""
    if value is None or isinstance(value, Shard):
        return value
    text = str(value).strip()
    if text.partition("/")[0] == "auto":
        text = _from_job(text.partition("/")[2])
    found = re.fullmatch(r"(\d{1,6})/([1-9]\d{0,5})", text, re.ASCII)
    if not found or int(found[1]) > int(found[2]):
        remedy = "Write I/N with I from 1 to N, as in 2/4; or auto/N, or auto."
        raise Fault(f"`{text}` is not a shard", remedy)
    return Shard(int(found[1]) or int(found[2]), int(found[2]))


def _from_job(total: str) -> str:
    if (index := os.environ.get("JOB_COMPLETION_INDEX", "")).isdecimal():
        if not total:
            remedy = "Write auto/N, with the Job's `completions` as N."
            raise Fault("an Indexed Job does not say how many pods it has", remedy)
        return f"{int(index) + 1}/{total}"
    if jobs := os.environ.get("CI_NODE_TOTAL"):
        if total not in ("", jobs):
            raise Fault(f"GitLab runs {jobs} jobs, not {total}", "Write auto alone.")
        # A job without `parallel` has a total of 1 and no index.
        return f"{os.environ.get('CI_NODE_INDEX') or 1}/{jobs}"
    remedy = "Run it in a Kubernetes Indexed Job or with GitLab's `parallel`, or write I/N."
    raise Fault("neither JOB_COMPLETION_INDEX nor CI_NODE_TOTAL is set", remedy)
