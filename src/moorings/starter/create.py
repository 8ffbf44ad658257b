"""Decides what `init` may write into a folder, and writes it."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from moorings.inventory import placeholders
from moorings.problems import Failure, Problem
from moorings.schemas.catalog import all_schemas
from moorings.settings import FILE_NAME
from moorings.sources.folder import inventory_above
from moorings.starter.writing import text_of, write_all

SCHEMAS = ".moorings/schemas"
GENERATED = "Written by `moorings init`. `moorings init --schemas-only` replaces this file."
"""Marks the files that a refresh may replace, so it must stay the same in every version."""

_TEMPLATES = Path(__file__).with_name("files")


@dataclass(frozen=True)
class Written:
    """The files that were written, as paths below the folder."""

    inventory: tuple[str, ...]
    schemas: tuple[str, ...]
    """Only the schemas that were new or out of date."""


def create_inventory(folder: Path) -> Written:
    _require_folder(folder)
    above = inventory_above(folder)
    if above and folder.resolve().is_relative_to(above / "data"):
        message = f"{folder.absolute()} is inside the inventory at {above}"
        raise Failure.of("already_exists", message, "Name a folder outside its data/.")
    if taken := list(_taken(folder)):
        raise Failure(*taken)
    return _write(folder, _inventory_files(folder))


def refresh_schemas(folder: Path) -> Written:
    _require_folder(folder)
    if not (os.path.isdir(folder / "data") or os.path.isfile(folder / FILE_NAME)):
        message = f"{folder.absolute()} has neither data/ nor {FILE_NAME}"
        remedy = "Name an inventory's folder, or leave out --schemas-only to start one."
        if above := inventory_above(folder):
            remedy = f"Name the inventory's folder, {above}."
        raise Failure.of("no_inventory", message, remedy)
    return _write(folder, {})


def _require_folder(folder: Path) -> None:
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise Failure.of("already_exists", f"{folder} is not a folder", "Name another.")


def _taken(folder: Path) -> Iterator[Problem]:
    """Reports moorings.toml or any file in data/, so the example joins no live inventory."""
    remedy = (
        "Nothing was written. Name a new folder, or pass --schemas-only "
        "to give an existing inventory its schemas."
    )
    data, settings = folder / "data", folder / FILE_NAME
    if os.path.lexists(data) and not _is_vacant(data):
        yield Problem("already_exists", f"{data} exists and is not an empty folder", remedy)
    if os.path.lexists(settings):
        yield Problem("already_exists", f"{settings} exists", remedy)


def _is_vacant(folder: Path) -> bool:
    """Returns whether the folder holds only dot-files, such as .gitkeep, which are not loaded."""
    try:
        return all(name.startswith(".") for name in os.listdir(folder))
    except OSError:
        return False


def _write(folder: Path, inventory: Mapping[str, str]) -> Written:
    schemas = _schema_files()
    present = {name: text_of(folder / name) for name in schemas if os.path.lexists(folder / name)}
    if foreign := [name for name, text in present.items() if GENERATED not in text]:
        remedy = "Nothing was written. Move it away, then run again."
        raise Failure(
            *(
                Problem("already_exists", f"{folder / name} is not a schema of ours", remedy)
                for name in foreign
            )
        )
    outdated = {name: text for name, text in schemas.items() if present.get(name) != text}
    files = {folder / name: text for name, text in (outdated | dict(inventory)).items()}
    write_all(files, replacing={folder / name for name in present})
    return Written(tuple(inventory), tuple(outdated))


def _inventory_files(folder: Path) -> dict[str, str]:
    """Returns the text of each file, by its path below the folder."""
    values = {
        "SCHEMAS": SCHEMAS,
        "STATE": _state_name(folder),
        "ACCOUNT_ID": placeholders.ACCOUNT_ID,
        **dict(zip(("APP_ID", "DB_ID"), placeholders.VPC_IDS, strict=True)),
        **dict(zip(("APP_RANGE", "DB_RANGE"), placeholders.RANGES, strict=True)),
    }
    return {
        path.relative_to(_TEMPLATES).as_posix(): re.sub(
            r"@([A-Z_]+)@", lambda found: values[found[1]], path.read_text(encoding="utf-8")
        )
        for path in sorted(_TEMPLATES.rglob("*"))
        if path.suffix in (".yml", ".toml")
    }


def _schema_files() -> dict[str, str]:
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
