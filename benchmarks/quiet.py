"""A no-change preview beside its floor: a bare boto3 script that makes the same AWS calls.

The script is handed its keys and roles. It reads no inventory, state or Vault.
"""

import json
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.fleets import Peering
from benchmarks.measure import Cost, measure
from moorings.support.concurrency import LOOKUP_THREADS
from tests.support.rig import Rig

ROUNDS = 7
_SCRIPT = Path(__file__).with_name("bare_reads.py")


def compare(
    rig: Rig, peerings: Sequence[Peering], latencies: Sequence[int] = (0,), rounds: int = ROUNDS
) -> None:
    """Prints the medians of both and their ratios. The fleet must be applied, and unchanged."""
    job, links = json.dumps(_job(rig, peerings)), set(rig.cloud.links())

    def preview() -> None:
        # Not `rig.run`, which may fork a process that has done its imports.
        rig.finish(rig.start("preview", "--detailed-exitcode"))

    def script() -> None:
        command = [sys.executable, "-P", _SCRIPT]
        found = subprocess.check_output(command, input=job, env=rig.env, text=True)
        assert links <= set(found.split())

    for latency in latencies:
        rig.cloud.inject({"delay": latency / 1000})
        pairs = [_in_turn(rig, preview, script) for _ in range(rounds)]
        rig.cloud.inject()
        ours, bare = map(_median, zip(*pairs, strict=True))
        print(f"  {'no-change preview, as text':26}+{latency:2} ms{ours}")
        print(f"  {'bare boto3, same calls':26}+{latency:2} ms{bare}")
        print(
            f"  +{latency} ms: a no-change preview takes {ours.wall / bare.wall:.2f}x the time and "
            f"{ours.cpu / bare.cpu:.2f}x the CPU of the bare script",
            flush=True,
        )


def _in_turn(rig: Rig, preview: Callable[[], None], script: Callable[[], None]) -> list[Cost]:
    """Returns the cost of each, and fails unless the emulator got the same calls from both."""
    costs, logs = [], []
    for work in (preview, script):
        costs.append(measure(work, rig.cloud))
        logs.append(Counter(tuple(call.values()) for call in rig.cloud.calls()))
    ours, bare = logs
    assert ours == bare, f"only the preview: {ours - bare}; only the script: {bare - ours}"
    return costs


def _median(costs: Sequence[Cost]) -> Cost:
    fields = zip(*(vars(cost).values() for cost in costs), strict=True)
    return Cost(*map(statistics.median_low, fields))


def _job(rig: Rig, peerings: Sequence[Peering]) -> dict[str, object]:
    def account(name: str) -> dict[str, object]:
        ends = {end for p in peerings if p.account == name for end in (p.requester, p.accepter)}
        own = {end for end in ends if rig.fleet.world["vpcs"][end]["account"] == name}
        return {
            "keys": rig.sandbox.built.keys[name],
            "region": rig.fleet[name]["resourcesDefaultRegion"],
            "roles": sorted(map(rig.fleet.role, ends - own)),
            "vpcs": sorted(rig.cloud.ids[f"vpc:{vpc}"] for vpc in own),
            "has_mesh": any(p.is_mesh for p in peerings if p.account == name),
        }

    names = sorted({peering.account for peering in peerings})
    return {"threads": LOOKUP_THREADS, "accounts": [*map(account, names)]}
