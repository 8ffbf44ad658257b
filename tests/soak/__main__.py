"""`nox -s soak -- [--steps N] [--seed N] [--area NAME] [--kills]`."""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.soak.aws import Aws
from tests.soak.batches import BatchSoak
from tests.soak.cloudflare import Cloudflare
from tests.soak.peering_events import starting_fleet
from tests.soak.peerings import PeeringSoak
from tests.soak.resources import ResourceSoak
from tests.support.large import Entries, Links, Records
from tests.support.rig import open_rig

AREAS = {
    "peerings": (starting_fleet, PeeringSoak),
    "aws": (Aws.starting_fleet, partial(ResourceSoak, Aws)),
    "cloudflare": (Cloudflare.starting_fleet, partial(ResourceSoak, Cloudflare)),
    "many-links": (Links.fleet, partial(BatchSoak, Links)),
    "many-entries": (Entries.fleet, partial(BatchSoak, Entries)),
    "many-records": (Records.fleet, partial(BatchSoak, Records)),
}
VIOLATIONS = (
    "unconsented deletions",
    "orphans",
    "duplicates",
    "missing",
    "replaced links",
    "wrong DNS options",
    "wrong outputs",
    "dead Secrets",
    "false reports",
    "healthy items held up",
)


def run(area, steps, options):
    """Returns whether the area got through its steps without a violation."""
    (fleet, begin), started = AREAS[area], time.monotonic()
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet()) as rig:
        soak = begin(rig, options.seed)
        rig.apply()
        for number in range(1, steps + 1):
            print(f"{area} {number:3} {soak.step(kills_only=options.kills)}", flush=True)
            if any(soak.totals[name] for name in VIOLATIONS):
                print(*rig.transcript[-4:], sep="\n")
                break
    minutes = (time.monotonic() - started) / 60
    print(f"\n{area}: seed {options.seed}, {number} steps, {minutes:.0f} minutes")
    for name in (*sorted(soak.totals.keys() - VIOLATIONS), *VIOLATIONS):
        print(f"{soak.totals[name]:5} {name}")
    return not any(soak.totals[name] for name in VIOLATIONS)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=100, help="shared among the areas")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--area", choices=AREAS, action="append")
    parser.add_argument("--kills", action="store_true", help="stop a run in every step")
    options = parser.parse_args()
    areas = options.area or [*AREAS]
    results = [run(area, -(-options.steps // len(areas)), options) for area in areas]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
