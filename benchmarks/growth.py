"""`python -m benchmarks.growth`: how the cost of a first apply grows with its size."""

import tempfile
from pathlib import Path

from benchmarks.engine_clock import EngineClock
from benchmarks.measure import measure
from tests.support.cloudflare import Estate, Store, addresses
from tests.support.fleet import Fleet
from tests.support.namespaces import Shop, started
from tests.support.rig import open_rig


def roles(size: int) -> Shop:
    shop = Shop()
    for number in range(size):
        shop.add("aws-iam-role", f"role{number}", assume_role={"Service": "ec2.amazonaws.com"})
    return shop


def records(size: int) -> Estate:
    return Estate().zone_file(*addresses(size), max_records=size, plan="enterprise")


def first_apply(fleet: Fleet, size: int) -> tuple[float, float]:
    """Returns the wall time, and the CPU of all of the engine's commands."""
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet) as rig:
        is_zone = isinstance(fleet, Estate)
        if not is_zone:
            # The emulator builds a service on first use.
            started(rig).cloud.client("iam", "shop").list_roles()
        clock = EngineClock(Path(folder) / "clock", rig.env["PATH"])
        cost = measure(lambda: rig.finish(rig.start("apply", "--yes", env=clock.env), timeout=None))
        if is_zone:
            made = Store(rig.sandbox.cloudflare).records("corp.example")
        else:
            listed = rig.cloud.client("iam", "shop").list_roles(MaxItems=1000)["Roles"]
            made = [role for role in listed if role["RoleName"].startswith("role")]
        assert len(made) == size
        engine = clock.take().total()
    title = f"first apply of {size:,} {'records' if is_zone else 'entries'}"
    print(f"  {title:30}engine {engine:5.1f} s CPU {cost}", flush=True)
    return cost.wall, engine


def main() -> None:
    entries = {size: first_apply(roles(size), size) for size in (30, 300)}
    zones = {size: first_apply(records(size), size) for size in (50, 500, 1500)}
    for what, large, small in (
        ("the engine's CPU, 300 entries against 30", entries[300][1], entries[30][1]),
        ("the engine's CPU, 500 records against 50", zones[500][1], zones[50][1]),
        ("wall time, 1,500 records against 500", zones[1500][0], zones[500][0]),
    ):
        print(f"first apply, {what}: {large / small:.1f}x", flush=True)


if __name__ == "__main__":
    main()
