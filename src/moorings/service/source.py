"""Which files a round reads, and the commit that they are from."""

import os
from dataclasses import dataclass
from pathlib import Path

from moorings.inventory import Inventory
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.sources.snapshot import Snapshot
from moorings.support import git


@dataclass(frozen=True)
class Commit:
    name: str
    """Its id, with `-dirty` if the files differ from it."""
    time: int | None = None
    """When it was committed, in Unix seconds. A bundle and a server do not tell."""


class Source:
    """One round's inventory. git-sync may point its link at another commit in mid-round."""

    def __init__(self, settings: Settings) -> None:
        self._given = settings
        folder = checkout_of(settings)
        self._folder = Path(os.path.realpath(folder)) if folder else None
        self.commit = _head_of(self._folder) if self._folder else None
        self.inventory: Inventory | None = None
        """None until the run has read it."""

    @property
    def settings(self) -> Settings:
        """Returns the settings for the folder that the round began with, while that exists."""
        if self._folder and os.path.isdir(self._folder):
            return self._given.model_copy(update={"inventory": self._folder})
        return self._given

    def was_read_as(self, inventory: Inventory) -> None:
        self.inventory = inventory
        if isinstance(inventory, Snapshot) and inventory.commit:
            self.commit = Commit(inventory.commit)


def _head_of(folder: Path) -> Commit | None:
    head, dated = git.head_commit(folder), git.lineage(folder, 1)
    return Commit(head.sha + "-dirty" * head.is_modified, dated.time) if head and dated else None
