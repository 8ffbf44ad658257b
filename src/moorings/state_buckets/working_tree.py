"""Writes a change into the checkout."""

import os
from pathlib import Path

from moorings.problems import Failure, Origin
from moorings.state_buckets.change import Change
from moorings.support.files import write_atomically


class WorkingTree:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, file: str) -> bytes | None:
        try:
            return self._path(file).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            message = f"cannot read the file: {error.strerror}"
            raise Failure.of("unreadable_file", message, "Check it.", Origin(file)) from None

    def write(self, change: Change) -> list[str]:
        """Writes each file of the change atomically, and returns their paths."""
        files = change.files(self.read)
        for file, edit in files.items():
            path = self._path(file)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, edit.content)
            except OSError as error:
                message, remedy = f"cannot write the file: {error.strerror}", "Make it writable."
                raise Failure.of("unwritable_file", message, remedy, Origin(file)) from None
        return list(files)

    def _path(self, file: str) -> Path:
        path = Path(os.path.realpath(self._root / file))
        if not any(path.is_relative_to(top.resolve()) for top in (self._root, self._root / "data")):
            message = "this path leads out of the inventory"
            raise Failure.of("unwritable_file", message, "Use one inside it.", Origin(file))
        return path
