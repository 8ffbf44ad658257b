"""Reads an inventory from a folder."""

import filecmp
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from moorings.inventory.inventory import Document, Inventory, file_of
from moorings.inventory.parser import MAX_FILE_BYTES, parse_bytes
from moorings.problems import Failure, Origin, Problem
from moorings.support.words import did_you_mean

_EXTENSIONS = (".yml", ".yaml", ".json")
_SCHEMA_LINE = re.compile(r"""^[\s{]{0,8}["']?\$schema["']?:[ "']*(/[\w./-]+)""", re.MULTILINE)


def load_inventory(root: Path, like: tuple[Path, Inventory] | None = None) -> Inventory:
    """Parses every file below `root/data`. A faulty file becomes a document with problems.

    `like` is another folder with its inventory. Files that it has too are not parsed again.
    """
    data = root / "data"
    if not data.is_dir():
        remedy = (
            "Point --inventory (or MOORINGS_INVENTORY) at the folder that holds data/. "
            "`moorings init` starts a new inventory."
        )
        if above := inventory_above(root):
            remedy = f"The inventory is in {above}: run there, or point --inventory at it."
        raise Failure.of("no_inventory", f"{root.absolute()} has no data/ folder", remedy)
    real_data = data.resolve()
    read = partial(_read_unless_in, *like) if like else _read
    documents = _walk(real_data, "", (root.resolve(), real_data), (real_data,), read)
    return Inventory(documents, partial(_read_resource, root.resolve()))


def inventory_above(folder: Path) -> Path | None:
    """Returns the nearest parent with data/ and moorings.toml; data/ alone is too common."""
    for parent in Path(os.path.realpath(folder)).parents:
        if os.path.isdir(parent / "data") and os.path.isfile(parent / "moorings.toml"):
            return parent
    return None


def _read_resource(root: Path, name: str) -> bytes:
    """Reads a file below resources/. A fault in `name` has no origin: the caller adds it."""
    folder, file = root / "resources", f"resources{name}"
    how = "Write the exact path below resources/, with a leading slash."
    if not name.startswith("/") or "\0" in name or ".." in name.split("/"):
        raise Failure.of("invalid_value", f"`{name[:120]}` is not a path below resources/", how)
    path = Path(os.path.realpath(f"{folder}{name}"))
    # Faults quote what they find, so a merge request must not be able to name a runner's files.
    if not any(path.is_relative_to(os.path.realpath(top)) for top in (folder, root / "data")):
        message = f"{file} is a link that leads out of the inventory"
        raise Failure.of("unreadable_file", message, "Replace it with what it points at.")
    if not os.path.isfile(path):
        beside = os.listdir(path.parent) if os.access(f"{path.parent}/.", os.R_OK) else []
        remedy = did_you_mean(path.name, beside, 0.8) + how
        raise Failure.of("broken_ref", f"there is no file {file}", remedy)
    return _bytes_of(path, file)


def _walk(
    folder: Path,
    prefix: str,
    allowed: tuple[Path, ...],
    above: tuple[Path, ...],
    read: Callable[[Path, str], Document],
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
            yield from _walk(path, identity, allowed, (*above, path), read)
        else:
            yield read(path, identity)


def _read_unless_in(root: Path, other: Inventory, path: Path, identity: str) -> Document:
    known = other.documents.get(identity)
    if known and known.node and filecmp.cmp(path, root / file_of(identity), shallow=False):
        return known
    return _read(path, identity)


def _read(path: Path, identity: str) -> Document:
    file = file_of(identity)
    if not path.is_file():
        return _unreadable(identity, "not a regular file", "Remove it, or mend the link.")
    data = b""
    try:
        data = _bytes_of(path, file)
        return Document.of(identity, parse_bytes(data, file))
    except Failure as failure:
        # The kind, if it can still be made out, limits which stacks the fault has to stop.
        kind = _SCHEMA_LINE.search(data[:4096].decode("utf-8-sig", errors="replace"))
        return Document(identity, kind[1] if kind else None, None, failure.problems)


def _bytes_of(path: Path, file: str) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise Failure.of("unreadable_file", message, "Make it readable.", Origin(file, 1)) from None


def _unreadable(identity: str, message: str, remedy: str) -> Document:
    problem = Problem("unreadable_file", message, remedy, Origin(file_of(identity), 1))
    return Document(identity, None, None, (problem,))
