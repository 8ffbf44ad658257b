"""The inventory as it was at earlier commits."""

import tempfile
from pathlib import Path

from moorings.inventory import Inventory
from moorings.sources.folder import load_inventory
from moorings.sources.snapshot import Snapshot
from moorings.support import git
from moorings.support.concurrency import Once


class Checkouts:
    """Checks each commit out once, below `scratch`. Several threads call it."""

    def __init__(self, source: Path | str, now: Inventory, scratch: Path) -> None:
        self.root, self.now, self._scratch = Path(source), now, scratch
        self.folder_at: Once[str, Path] = Once(self._check_out)
        self.at: Once[str, Inventory] = Once(self._read)
        """Gives the inventory of a commit or, beside a bundle or a server, of an earlier bundle."""

    def _check_out(self, ref: str) -> Path:
        return git.check_out(self.root, ref, Path(tempfile.mkdtemp(dir=self._scratch)))

    def _read(self, ref: str) -> Inventory:
        if isinstance(self.now, Snapshot):
            return self.now.earlier(ref)
        if not ((folder := self.folder_at(ref)) / "data").is_dir():
            return Inventory([])
        return load_inventory(folder, like=(self.root, self.now))
