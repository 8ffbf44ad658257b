"""A digest of the code that turns items into resources. It invalidates saved and skipped plans."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from moorings.contract.integration import Integration

_IN_EVERY_PROGRAM = ("moorings.engine.program", "moorings.engine.neighbours")


@cache
def code_digest(integration: type[Integration]) -> str:
    """Changes with the provider's version, and with each file of `hashed_files`."""
    digest = hashlib.sha256(version(f"pulumi-{integration.cloud.package}").encode())
    for path in hashed_files(integration):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def hashed_files(integration: type[Integration]) -> Iterator[Path]:
    for name in (*_IN_EVERY_PROGRAM, type(integration.cloud).__module__, *integration.code):
        spec = find_spec(name)
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(f"{integration.name} names {name} as its code")
        file = Path(spec.origin)
        yield from sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file]
