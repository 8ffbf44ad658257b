"""The inventory as it was at an earlier commit."""

import tempfile
from pathlib import Path

from moorings.inventory import Inventory
from moorings.sources.folder import load_inventory
from moorings.support import git


def inventory_of_commit(
    root: Path, now: Inventory, ref: str, scratch: Path
) -> tuple[Inventory, Path]:
    """Checks the commit out below `scratch`, and returns its inventory and that one's folder."""
    old_root = git.check_out(root, ref, Path(tempfile.mkdtemp(dir=scratch)))
    if not (old_root / "data").is_dir():
        return Inventory([]), old_root
    return load_inventory(old_root, like=(root, now)), old_root
