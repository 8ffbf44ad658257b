"""`python -m benchmarks.small_runs`: what one change costs in a large stack and in a small one."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from benchmarks.growth import roles
from benchmarks.measure import Cost, measure
from tests.support.fleet import Fleet
from tests.support.git import Repository
from tests.support.namespaces import started
from tests.support.rig import Rig, open_rig

ROUNDS = 3
_VPCS = 24


@contextmanager
def _applied(fleet: Fleet) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet) as rig:
        rig.finish(rig.start("apply", "--yes"), timeout=None)
        yield rig


def _cost(rig: Rig, *commands: str) -> Cost:
    def work() -> None:
        for command in commands:
            rig.finish(rig.start(*command.split()), timeout=None)

    return measure(work, rig.cloud)


def _median(title: str, one_round: Callable[[int], Cost]) -> Cost:
    cost = sorted(map(one_round, range(ROUNDS)), key=lambda cost: cost.cpu)[ROUNDS // 2]
    print(f"  {title:44}{cost}", flush=True)
    return cost


def added_link(size: int) -> float:
    """Returns the CPU of an apply that adds one link to a stack, less that of its lookups."""
    fleet, names = Fleet().account("netops"), [f"net{number}" for number in range(_VPCS)]
    for number, name in enumerate(names):
        fleet.vpc(name, "netops", f"10.{number}.0.0/16")
    pairs = [*combinations(names, 2)]
    for pair in pairs[:size]:
        fleet.join(*pair)
    with _applied(fleet) as rig:

        def add(number: int) -> Cost:
            fleet.join(*pairs[size + number])
            return _cost(rig.save(), "apply --yes")

        quiet = _median(f"no-change preview of {size} links", lambda _: _cost(rig, "preview"))
        added = _median(f"apply of one link more than {size}", add)
        assert len(rig.cloud.links()) == size + ROUNDS
    return added.cpu - quiet.cpu


def changed_entry(size: int) -> float:
    """Returns the CPU of a request's preview and apply that change one role in a stack."""
    shop = roles(size)
    with _applied(shop) as rig:
        repository = Repository(started(rig).save().sandbox.inventory)

        def change(number: int) -> Cost:
            repository.commit()
            shop.listed(f"role{number}")["tags"] = {"edited": "yes"}
            cost = _cost(rig.save(), "preview --base=main --out=plan", "apply --yes --plan=plan")
            tags = rig.cloud.client("iam", "shop").list_role_tags(RoleName=f"role{number}")["Tags"]
            assert {"Key": "edited", "Value": "yes"} in tags
            return cost

        return _median(f"preview and apply of one entry of {size}", change).cpu


def main() -> None:
    for what, run, small, large in (
        ("one added link, apart from the lookups", added_link, 25, 250),
        ("one changed entry", changed_entry, 30, 300),
    ):
        ratio = run(large) / run(small)
        print(f"{what}: {ratio:.2f}x the CPU among {large} as among {small}", flush=True)


if __name__ == "__main__":
    main()
