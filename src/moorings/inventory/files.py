"""Reads an inventory from a folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from moorings.inventory.encoding import decode
from moorings.inventory.inventory import Document, Inventory, file_of
from moorings.inventory.parser import parse
from moorings.problems import Failure, Origin, Problem

MAX_FILE_BYTES = 5 * 1024 * 1024

_EXTENSIONS = (".yml", ".yaml", ".json")
_SCHEMA_LINE = re.compile(r"""^[\s{]{0,8}["']?\$schema["']?:[ "']*(/[\w./-]+)""", re.MULTILINE)


def load_inventory(root: Path) -> Inventory:
    """Parse every file below `root/data`. A faulty file becomes a faulty document."""
    data = root / "data"
    if not data.is_dir():
        raise Failure.of(
            "no_inventory",
            f"{root.absolute()} has no data/ folder",
            "Point --inventory (or MOORINGS_INVENTORY) at the folder that holds data/.",
        )
    real_data = data.resolve()
    return Inventory(_walk(real_data, "", (root.resolve(), real_data), (real_data,)))


def _walk(
    folder: Path, prefix: str, allowed: tuple[Path, ...], above: tuple[Path, ...]
) -> Iterator[Document]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield _unreadable(prefix, f"cannot list the folder: {error.strerror}", "Make it readable.")
        return
    for entry in entries:
        identity = f"{prefix}/{entry.name}"
        is_folder = os.path.isdir(entry)
        if entry.name.startswith("."):
            continue
        if entry.is_symlink() and not os.path.exists(entry):
            # It may stand for a whole folder that was not checked out.
            yield _unreadable(identity, "this link points at nothing", "Mend it or remove it.")
            continue
        if not (is_folder or identity.lower().endswith(_EXTENSIONS)):
            continue
        path = Path(os.path.realpath(entry) if entry.is_symlink() else entry.path)
        if entry.is_symlink() and (path in above or not any(map(path.is_relative_to, allowed))):
            message = "this link leads out of the inventory, or in a circle"
            yield _unreadable(identity, message, "Replace it with what it points at.")
        elif is_folder:
            yield from _walk(path, identity, allowed, (*above, path))
        else:
            yield _read(path, identity)


def _read(path: Path, identity: str) -> Document:
    file = file_of(identity)
    if not path.is_file():
        return _unreadable(identity, "not a regular file", "Remove it, or mend the link.")
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        return _unreadable(identity, f"cannot read the file: {error.strerror}", "Make it readable.")
    try:
        if len(data) > MAX_FILE_BYTES:
            message = f"larger than {MAX_FILE_BYTES // 2**20} MiB"
            raise Failure.of("too_large", message, "Split the file.", Origin(file, 1))
        return Document.of(identity, parse(decode(data, file), file))
    except Failure as failure:
        # The kind, if it can still be made out, limits which stacks the fault has to stop.
        kind = _SCHEMA_LINE.search(data[:4096].decode("utf-8-sig", errors="replace"))
        return Document(identity, kind[1] if kind else None, None, failure.problems)


def _unreadable(identity: str, message: str, remedy: str) -> Document:
    problem = Problem("unreadable_file", message, remedy, Origin(file_of(identity), 1))
    return Document(identity, None, None, (problem,))
