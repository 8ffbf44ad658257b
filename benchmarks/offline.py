"""The commands that need no cloud, each beside its floor."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import yaml

from benchmarks.fleets import build

FILES = 10_000

_PARSE_ALL = """
import sys, pathlib, yaml
for path in pathlib.Path(sys.argv[1]).rglob("*.yml"):
    yaml.load(path.read_bytes(), Loader=yaml.CSafeLoader)
"""


def compare(ours: list[str], floor: list[str], rounds: int) -> tuple[float, float]:
    """Median seconds of two Python processes, run in turn."""

    def seconds(arguments: list[str]) -> float:
        started = time.monotonic()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - started

    pairs = [(seconds(ours), seconds(floor)) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs)


def time_help() -> tuple[float, float]:
    return compare(["-m", "moorings", "--help"], ["-c", "import typer, rich"], 21)


def time_validate(folder: Path) -> tuple[float, float]:
    """1,000 peerings, among the namespaces that make up most of a real inventory."""
    fleet, _ = build(1000)
    fleet.write_inventory(folder)
    for number in range(FILES - len(fleet.files)):
        namespace = {
            "$schema": "/openshift/namespace-1.yml",
            "labels": {"service": f"service{number}"},
            "name": f"namespace{number}",
            "description": "A team's namespace",
            **{
                key: {"$ref": f"/{key}s/{key}{number % 250}.yml"}
                for key in ("cluster", "app", "environment")
            },
            "managedRoles": True,
            "openshiftResources": [
                {"provider": "vault-secret", "path": f"team/{number}/{n}", "version": n}
                for n in range(4)
            ],
        }
        path = folder / f"data/services/{number // 100}/{number}.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.dump(namespace, Dumper=yaml.CSafeDumper))
    return compare(
        ["-m", "moorings", "validate", "-i", str(folder)], ["-c", _PARSE_ALL, str(folder)], 5
    )
