"""`nox -s bench -- [--sizes 10 100 1000] [--latencies 0 50] [--parallel N] [--no-tofu]`."""

import argparse
import os
import platform
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from benchmarks import discovery, fleets, flows, growth, offline, quiet, small_runs
from benchmarks.measure import Cost, measure
from benchmarks.tofu import Tofu
from tests.support.rig import Rig, open_rig

LARGEST_FOR_TOFU = 100
ROUNDS = 3
ADOPT_MEGABYTES = 4096
CALLS_BEFORE_PEERING_FILES = {100: 240}
"""By fleet size, the AWS calls of a no-change preview at commit 8df9cba."""

Costs = dict[str, Cost]


def run_fleet(
    size: int, latencies: Sequence[int], parallel: int, with_tofu: bool, is_brief: bool
) -> dict[int, Costs]:
    """Both tools build the same links between the same VPCs. The first latency times that."""
    print(f"\n{size} peerings, {parallel} accounts at once", flush=True)
    fleet, peerings = fleets.build(size)
    costs: dict[int, Costs] = {latency: {} for latency in latencies}
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet) as rig:

        def time_it(
            name: str,
            work: Callable[[], object],
            rounds: int = 1,
            at: Sequence[int] = latencies,
            **limits: float,
        ) -> None:
            for latency in at:
                rig.cloud.inject({"delay": latency / 1000})
                found = [measure(work, rig.cloud, **limits) for _ in range(rounds)]
                costs[latency][name] = sorted(found, key=lambda cost: cost.wall)[rounds // 2]
                rig.cloud.inject()
                print(f"  {name:26}+{latency:2} ms{costs[latency][name]}", flush=True)

        def apply() -> None:
            rig.finish(rig.start("apply", "--yes"), timeout=None)

        rig.env["MOORINGS_PARALLEL"] = str(parallel)
        # The emulator builds a region on first use, and the adapter caches its schemas.
        rig.run("desired")
        rig.preview("--account=infra0")
        time_it("first apply", apply, at=latencies[:1])
        assert len(rig.cloud.links()) == size
        time_it("no-change preview", rig.assert_converged, ROUNDS)
        if size <= LARGEST_FOR_TOFU:
            quiet.compare(rig, peerings, latencies)
        if size <= LARGEST_FOR_TOFU and not is_brief:
            with flows.promised(rig, peerings) as check:
                time_it(flows.title(size), check, ROUNDS)
            for name, regions in _DISCOVERIES.items():
                time_it(name, discovery.prepared(rig, size, regions), ROUNDS)
        added = fleets.add_one(fleet)
        rig.save()
        time_it(
            "preview of one added", partial(rig.preview, "--detailed-exitcode", expect=4), ROUNDS
        )

        def preview_and_apply() -> None:
            for command in (["preview", "--out=plan"], ["apply", "--yes", "--plan=plan"]):
                rig.finish(rig.start(*command, "--account", added.account), timeout=None)

        time_it("plan and apply one added", preview_and_apply, at=latencies[:1])
        assert len(rig.cloud.links()) == size + 1
        fleet.remove(added.name)
        rig.save().apply("--enable-deletion")
        fleets.add_one(fleet)
        rig.save()

        if with_tofu and size <= LARGEST_FOR_TOFU:
            routes = len(rig.cloud.network()["routes"])
            _wipe(rig)
            tofu = Tofu(rig, peerings, parallel)
            time_it("tofu plan and apply", tofu.plan_and_apply, at=latencies[:1])
            assert (len(rig.cloud.links()), len(rig.cloud.network()["routes"])) == (size, routes)
            if not is_brief:
                time_it("tofu no-change plan", partial(tofu.plan, tofu.accounts))
            tofu.write([*peerings, added])
            plan_added = partial(tofu.plan, changed=[added.account])
            if not is_brief:
                time_it("tofu plan of one added", partial(plan_added, tofu.accounts))
                time_it("tofu plan of that account", partial(plan_added, [added.account]))
            _drop_stacks(rig, tofu.accounts)
            adopt = partial(_adopt, rig, tofu, parallel)
            time_it("adopt within 4 GB", adopt, at=latencies[:1], most_megabytes=ADOPT_MEGABYTES)
            assert rig.cloud.writes() == []
            left = rig.preview("--full").statuses
            assert {account for account in left if left[account] != "unchanged"} == {added.account}
            one_account = partial(tofu.plan_and_apply, [added.account])
            time_it("tofu, that account", one_account, at=latencies[:1])
    _print_ratios(size, costs)
    return costs


def _print_ratios(size: int, costs: dict[int, Costs]) -> None:
    for latency, found in costs.items():
        for ours, theirs in (pair for pair in _COMPARISONS if pair[1] in found):
            ratio = found[theirs].wall / found[ours].wall
            print(f"  +{latency} ms: {ours} is {ratio:.1f}x as quick as {theirs}", end="")
            print(f", with {found[ours].megabytes / found[theirs].megabytes:.2f}x the memory")
        preview = found["no-change preview"]
        for name in (name for name in (flows.title(size), *_DISCOVERIES) if name in found):
            ratio = found[name].wall / preview.wall
            print(f"  +{latency} ms: {name} takes {ratio:.2f}x the time of a no-change preview")
        if before := CALLS_BEFORE_PEERING_FILES.get(size):
            print(
                f"  +{latency} ms: a no-change preview makes {preview.calls} AWS calls, "
                f"{preview.calls / before:.2f}x the {before} of commit 8df9cba"
            )


_DISCOVERIES = {"discover": (), "discover of two regions": ("us-east-1", "us-west-2")}
_COMPARISONS = (
    ("no-change preview", "tofu no-change plan"),
    ("preview of one added", "tofu plan of one added"),
    ("preview of one added", "tofu plan of that account"),
    ("plan and apply one added", "tofu, that account"),
    ("first apply", "tofu plan and apply"),
)


def _wipe(rig: Rig) -> None:
    cloud = rig.cloud
    for table, destination, _ in cloud.network()["routes"]:
        cloud.ec2(table.rpartition("-")[0]).delete_route(**cloud.route(table, destination))
    for link_id, link in cloud.links().items():
        requester = cloud.name_of(link["RequesterVpcInfo"]["VpcId"])
        cloud.ec2(requester).delete_vpc_peering_connection(VpcPeeringConnectionId=link_id)


def _drop_stacks(rig: Rig, accounts: Sequence[str]) -> None:
    for account in accounts:
        stack = f"vpc-peerings.{account}"
        rig.run("pulumi", stack, "--enable-deletion", "--", "stack", "rm", "--force", "--yes")


def _adopt(rig: Rig, tofu: Tofu, parallel: int) -> None:
    def adopt(account: str) -> None:
        source = str(tofu.state_file(account))
        rig.finish(rig.start("adopt", "--account", account, "--from", source), timeout=None)

    with ThreadPoolExecutor(parallel) as pool:
        list(pool.map(adopt, tofu.accounts))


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
    parser.add_argument("--fleets-only", action="store_true", help="skip all but the fleets")
    parser.add_argument("--no-tofu", action="store_true", help="skip OpenTofu and adopt")
    parser.add_argument("--brief", action="store_true", help="skip check, discover and plans alone")
    options = parser.parse_args()
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}, "
        f"Python {platform.python_version()}"
    )

    if not options.fleets_only:
        run_offline()
        small_runs.main()
        growth.main()
    costs: dict[int, dict[int, Costs]] = defaultdict(dict)
    for size in options.sizes:
        # The largest fleet takes too long to build once for each latency.
        is_small = size <= LARGEST_FOR_TOFU
        for latencies in [[one] for one in options.latencies] if is_small else [options.latencies]:
            costs[size] |= run_fleet(
                size, latencies, options.parallel, not options.no_tofu, options.brief
            )
    for latency in options.latencies if {100, 1000} <= costs.keys() else ():
        large, small = (costs[size][latency]["no-change preview"].wall for size in (1000, 100))
        print(f"+{latency} ms: no-change preview, 1,000 against 100: {large / small:.1f}x the time")


if __name__ == "__main__":
    main()
