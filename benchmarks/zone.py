"""`python -m benchmarks.zone [RECORDS]`: one zone file on the real engine and the stand-ins."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from tests.support.cloudflare import Estate, addresses
from tests.support.old_zone import make_as_terraform_did, zone_to_adopt
from tests.support.rig import Rig, open_rig


def _time(rig: Rig, name: str, *arguments: str) -> None:
    calls = rig.sandbox.cloudflare.calls
    calls.clear()
    cost = measure(lambda: rig.finish(rig.start(*arguments), timeout=None))
    figures = f"{cost.wall:7.1f} s {cost.cpu:7.1f} s CPU {cost.megabytes:5.0f} MB"
    print(f"{name:24}{figures} {len(calls):5} requests", flush=True)


def new_zone(size: int) -> None:
    records = addresses(size)
    estate = Estate().zone_file(*records, max_records=size, plan="enterprise")
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), estate) as rig:
        _time(rig, "preview, new zone", "preview")
        _time(rig, "first apply", "apply", "--yes")
        _time(rig, "preview, no change", "preview")
        records[0]["value"] = "192.0.2.1"
        rig.save()
        _time(rig, "preview, one change", "preview")
        _time(rig, "apply, one change", "apply", "--yes")


def adopted_zone(size: int) -> None:
    """Measures the runs that read every record."""
    records = addresses(size)
    estate = zone_to_adopt(records)
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), estate) as rig:
        make_as_terraform_did(rig, records)
        _time(rig, "adopt", "adopt")
        _time(rig, "apply after adopt", "apply", "--yes")
        _time(rig, "preview --full", "preview", "--full")


if __name__ == "__main__":
    for scenario in (new_zone, adopted_zone):
        scenario(int(sys.argv[1]) if len(sys.argv) > 1 else 1500)
