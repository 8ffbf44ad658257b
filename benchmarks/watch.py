"""`python -m benchmarks.watch [SIZE]`: the calls of a quiet round, beside those of an apply."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.fleets import build
from tests.support.rig import open_rig

ROUND = ("watch", "--rounds=1", "--listen=0")


def main(size: int) -> None:
    fleet, _ = build(size)
    with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder), fleet) as rig:
        rig.apply("--parallel=1")
        for command in (("apply", "--yes"), ROUND, (*ROUND, "--dry-run")):
            rig.cloud.forget_calls()
            rig.run(*command)
            calls = Counter(call["action"] for call in rig.cloud.calls())
            print(f"{' '.join(command)}: {calls.total()} calls, {dict(sorted(calls.items()))}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
