"""`nox -s bench -- [--sizes 10 100 1000] [--latencies 0 50] [--parallel N]`."""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks import fleets, offline
from benchmarks.measure import Cost, measure
from benchmarks.tofu import Tofu
from tests.support.rig import Rig, open_rig

LARGEST_FOR_TOFU = 100
QUIET_ROUNDS = 5

Costs = dict[str, Cost]


def run_fleet(size: int, latency: int, parallel: int) -> Costs:
    """Both tools build the same links between the same VPCs, one after the other."""
    print(
        f"\n{size} peerings, {latency} ms added per call, {parallel} accounts at once", flush=True
    )
    fleet, peerings = fleets.build(size)
    costs: Costs = {}
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet) as rig:

        def time_it(name: str, work: Callable[[], object], rounds: int = 1) -> None:
            rig.cloud.inject({"delay": latency / 1000})
            found = sorted(
                (measure(work, rig.cloud) for _ in range(rounds)), key=lambda cost: cost.wall
            )
            costs[name] = found[rounds // 2]
            rig.cloud.inject()
            print(f"  {name:32}{costs[name]}", flush=True)

        rig.env["MOORINGS_PARALLEL"] = str(parallel)
        # The emulator builds a region on first use, and the adapter caches its schemas.
        rig.run("desired")
        rig.preview("--account=infra0")
        time_it("first apply", lambda: rig.finish(rig.start("apply", "--yes"), timeout=None))
        assert len(rig.cloud.links()) == size
        time_it("no-change preview", rig.assert_converged, QUIET_ROUNDS)
        added = fleets.add_one(fleet)
        rig.save()
        time_it("preview of one added", lambda: rig.preview("--detailed-exitcode", expect=4), 3)

        if size <= LARGEST_FOR_TOFU:
            routes = len(rig.cloud.network()["routes"])
            _wipe(rig)
            tofu = Tofu(rig, peerings, parallel)
            time_it("tofu plan and apply", tofu.plan_and_apply)
            assert (len(rig.cloud.links()), len(rig.cloud.network()["routes"])) == (size, routes)
            time_it("tofu no-change plan", lambda: tofu.plan(tofu.accounts))
            tofu.write([*peerings, added])
            time_it(
                "tofu plan of one added", lambda: tofu.plan(tofu.accounts, changed=[added.account])
            )
            time_it(
                "tofu plan of that account",
                lambda: tofu.plan([added.account], changed=[added.account]),
            )
    for ours, theirs in _COMPARISONS if size <= LARGEST_FOR_TOFU else ():
        print(f"  {ours} is {costs[theirs].wall / costs[ours].wall:.1f}x as quick as {theirs}")
    return costs


_COMPARISONS = (
    ("no-change preview", "tofu no-change plan"),
    ("preview of one added", "tofu plan of one added"),
    ("preview of one added", "tofu plan of that account"),
    ("first apply", "tofu plan and apply"),
)


def _wipe(rig: Rig) -> None:
    cloud = rig.cloud
    for table, destination, _ in cloud.network()["routes"]:
        cloud.ec2(table.rpartition("-")[0]).delete_route(**cloud.route(table, destination))
    for link_id, link in cloud.links().items():
        requester = cloud.name_of(link["RequesterVpcInfo"]["VpcId"])
        cloud.ec2(requester).delete_vpc_peering_connection(VpcPeeringConnectionId=link_id)


def run_offline() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, floor_name, (ours, floor) in (
            ("--help", "importing typer and rich", offline.time_help()),
            (
                f"validate of {offline.FILES:,} files",
                "parsing them",
                offline.time_validate(Path(folder)),
            ),
        ):
            print(
                f"{name}: {ours:.3f} s, {ours / floor:.2f}x the time "
                f"of {floor_name} ({floor:.3f} s)",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--sizes", type=int, nargs="*", default=[10, 100, 1000])
    parser.add_argument("--latencies", type=int, nargs="+", default=[0, 50], metavar="MS")
    parser.add_argument("--parallel", type=int, default=2, help="accounts at once, for both tools")
    parser.add_argument("--fleets-only", action="store_true", help="skip --help and validate")
    options = parser.parse_args()
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, "
        f"Python {platform.python_version()}"
    )

    if not options.fleets_only:
        run_offline()
    for latency in options.latencies:
        quiet = {
            size: run_fleet(size, latency, options.parallel)["no-change preview"]
            for size in options.sizes
        }
        if {100, 1000} <= quiet.keys():
            print(
                f"\nNo-change preview, 1,000 against 100: "
                f"{quiet[1000].wall / quiet[100].wall:.1f}x the time"
            )


if __name__ == "__main__":
    main()
