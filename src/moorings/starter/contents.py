"""The text of each file, by its path below the inventory's folder."""

import hashlib
import json
import re
from pathlib import Path

from moorings.inventory import placeholders
from moorings.schemas.catalog import all_schemas

SCHEMAS = ".moorings/schemas"
GENERATED = "Written by `moorings init`. `moorings init --schemas-only` replaces this file."
"""Marks the files that a refresh may replace, so it must stay the same in every version."""

_TEMPLATES = Path(__file__).with_name("files")


def inventory_files(folder: Path) -> dict[str, str]:
    blue, green = placeholders.RANGES
    values = {
        "SCHEMAS": SCHEMAS,
        "STATE": _state_name(folder),
        "ACCOUNT_ID": placeholders.ACCOUNT_ID,
        "BLUE_RANGE": blue,
        "GREEN_RANGE": green,
    }
    return {
        path.relative_to(_TEMPLATES).as_posix(): re.sub(
            r"@([A-Z_]+)@", lambda found: values[found[1]], path.read_text(encoding="utf-8")
        )
        for path in sorted(_TEMPLATES.rglob("*"))
        if path.suffix in (".yml", ".toml")
    }


def schema_files() -> dict[str, str]:
    return {
        f"{SCHEMAS}/{path}": json.dumps({"$comment": GENERATED, **schema}, separators=(",", ":"))
        + "\n"
        for path, schema in all_schemas().items()
    }


def _state_name(folder: Path) -> str:
    """Returns a backend name that is unique to the folder."""
    # Two inventories with one backend would each plan to delete the other's peerings.
    path = folder.resolve()
    readable = "-".join(re.findall(r"[A-Za-z0-9]+", path.name))[:40] or "inventory"
    return f"{readable}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
