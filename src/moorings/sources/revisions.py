"""Tells whether a run's commit is older than one that has been applied."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from moorings.inventory import Inventory
from moorings.problems import Failure
from moorings.sources.snapshot import Snapshot
from moorings.support import ci, git

FORMAT_VERSION = 1

Order = Literal["older", "same", "newer", "unknown"]
"""How a run's commit stands to the one that was applied last."""

SHA = re.compile(r"[0-9a-f]{7,64}")
WAY_BACK = (
    "Apply a newer commit; `git revert` makes one that rolls back. "
    "To go back to this one on purpose, run it once by hand with --allow-older-commit."
)

_COMMIT = rf"({SHA.pattern}) (\d+)"
_RECORD = re.compile(rf"{FORMAT_VERSION} {_COMMIT}((?: {SHA.pattern})*)(?: undoes {_COMMIT})?")
_SHORT = 12
# As many as fit into a tag of 256 characters.
_EARLIER_KEPT = 13
_EARLIER_BESIDE_UNDONE = 6


@dataclass(frozen=True)
class Revision:
    """A commit, with enough about it for a shallow clone that lacks it to tell the order."""

    sha: str
    time: int = 0
    """When it was committed, in Unix seconds. 0 if that is not known."""
    earlier: tuple[str, ...] = ()
    """The first characters of its nearest ancestors, and of commits applied before it."""
    undone: "Revision | None" = None
    """The newer commit that was rolled back by applying this one on purpose."""

    def __str__(self) -> str:
        undone = ("undoes", self.undone.sha, self.undone.time) if self.undone else ()
        return " ".join(map(str, (FORMAT_VERSION, self.sha, self.time, *self.earlier, *undone)))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (found := _RECORD.fullmatch(text.strip())):
            return None
        undone = Revision(found[4], int(found[5])) if found[4] else None
        return cls(found[1], int(found[2]), tuple(found[3].split()), undone)

    def follows(self, other: "Revision") -> bool:
        return other.sha[:_SHORT] in self.earlier

    def after(self, *shas: str, most: int = _EARLIER_KEPT) -> Self:
        known = dict.fromkeys(sha[:_SHORT] for sha in (*shas, *self.earlier))
        return replace(self, earlier=tuple(known)[:most])

    def succeeding(self, last: "Revision | None", folder: Path | None) -> "Revision":
        """Returns the revision to store when this one is applied after `last`."""
        if last is None or (order := order_of(self, last, folder)) == "same":
            return last or self
        if order == "older":
            undone = last.undone or Revision(last.sha, last.time)
            return replace(self.after(most=_EARLIER_BESIDE_UNDONE), undone=undone)
        return self.after(last.sha, *self.earlier, *last.earlier)


def own_revision(folder: Path | None, inventory: Inventory) -> Revision | None:
    """Returns the commit of the checkout, else of the bundle or server, else of the CI job."""
    if folder and (head := git.lineage(folder, _EARLIER_KEPT)):
        return Revision(head.sha, head.time).after(*head.ancestors)
    sha = inventory.commit if isinstance(inventory, Snapshot) else ci.commit()
    return Revision(sha) if sha and SHA.fullmatch(sha) else None


def noted_revision(text: str, place: str) -> Revision | None:
    """Parses a stored revision, or returns None for empty text. `place` is for the error."""
    found = Revision.parse(text)
    if text and not found:
        message = "cannot read which commit was last applied"
        raise Failure.of("state_damaged", message, f"Upgrade Moorings, or remove {place}.")
    return found


def older_in_words(own: Revision, newer: Revision) -> str:
    if newer.undone:
        rollback = f"{newer.undone.sha[:_SHORT]}, which was rolled back to {newer.sha[:_SHORT]}"
        return f"commit {own.sha[:_SHORT]} is not newer than {rollback}"
    return f"commit {own.sha[:_SHORT]} is older than {newer.sha[:_SHORT]}, which has been applied"


def order_of(own: Revision, last: Revision, folder: Path | None) -> Order:
    """Compares two commits: by git if it can tell, else by stored ancestors, else by time."""
    if own.sha == last.sha:
        return "same"
    if last.undone and order_of(own, last.undone, folder) in ("older", "same"):
        return "older"
    if folder and git.is_ancestor(folder, last.sha, own.sha):
        return "newer"
    if folder and git.is_ancestor(folder, own.sha, last.sha):
        return "older"
    if folder and git.have_common_ancestor(folder, own.sha, last.sha):
        return "unknown"
    if own.follows(last):
        return "newer"
    if last.follows(own):
        return "older"
    if own.time and last.time and own.time != last.time:
        return "older" if own.time < last.time else "newer"
    return "unknown"
