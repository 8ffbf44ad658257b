"""`python -m benchmarks.zone [RECORDS]`: one zone file on the real engine and the stand-ins."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from tests.support.cloudflare import Estate, addresses
from tests.support.old_zone import make_as_terraform_did, zone_to_adopt
from tests.support.rig import Rig, open_rig


def without_checkpoints(folder: Path, path: str) -> dict[str, str]:
    """Moorings passes no such variable on, so a `pulumi` of our own sets it."""
    real = shlex.quote(shutil.which("pulumi", path=path) or "")
    folder.mkdir()
    wrapper = folder / "pulumi"
    variables = "PULUMI_EXPERIMENTAL=true PULUMI_SKIP_CHECKPOINTS=true"
    wrapper.write_text(f'#!/bin/sh\n{variables} exec {real} "$@"\n')
    wrapper.chmod(0o755)
    return {"PATH": f"{folder}:{path}"}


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
        # Only the setup. Rewriting the state around each of 3,000 steps would take many minutes.
        unsafe = without_checkpoints(Path(folder) / "unsafe", rig.env["PATH"])
        rig.finish(rig.start("apply", "--yes", env=unsafe), timeout=None)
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
