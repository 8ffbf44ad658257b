"""Writes several files at once, or none."""

import contextlib
import os
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path

from moorings.problems import Failure


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    except OSError as error:
        message = f"cannot read {path}: {error.strerror}"
        raise Failure.of("unreadable_file", message, "Make it readable.") from None


def write_all(files: Mapping[Path, str], replacing: Collection[Path]) -> None:
    """Writes all files, or undoes the new ones on any failure. Only `replacing` may exist."""
    path = Path()
    try:
        with contextlib.ExitStack() as undo:
            # First all that a full disk could stop, under names that the loader skips.
            drafts = {}
            for path, text in files.items():
                _make_folder(path.parent, undo)
                drafts[path] = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
                undo.callback(_remove, drafts[path])
                drafts[path].write_text(text, encoding="utf-8", newline="\n")
            for path in sorted(files, key=lambda path: path in replacing):
                if path not in replacing:
                    # Fails if someone has made the file meanwhile; a rename would not.
                    path.touch(exist_ok=False)
                    undo.callback(_remove, path)
                drafts[path].replace(path)
            undo.pop_all()
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        remedy = "Check the path, its permissions and the free space. No new file was left."
        raise Failure.of("unwritable_file", message, remedy) from error


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    for step in (*reversed(folder.parents), folder):
        if not os.path.lexists(step):
            step.mkdir()
            undo.callback(_remove, step)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
