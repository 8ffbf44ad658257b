"""Remembers which commit a stack was last applied from, so that an older job undoes nothing.

The history alone would not do: a revert that finds nothing to change makes no update.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from moorings import ci, git
from moorings.context import Context
from moorings.engine.plan import Refusal
from moorings.engine.provenance import Provenance
from moorings.engine.stack import Stack
from moorings.inventory.snapshot import Snapshot
from moorings.inventory.sources import checkout_of
from moorings.problems import Failure

FORMAT_VERSION = 1

Order = Literal["older", "same", "newer", "unknown"]
"""How a run's commit stands to the one that was applied last."""

_TAG = "moorings:applied"
_SHA = re.compile(r"[0-9a-f]{7,64}")
_RECORD = re.compile(rf"{FORMAT_VERSION} ({_SHA.pattern}) (\d+)((?: {_SHA.pattern})*)")
_SHORT = 12
# As many as fit into a tag of 256 characters.
_EARLIER_KEPT = 13
_UPDATES_READ = 50


@dataclass(frozen=True)
class Revision:
    """A commit, with enough about it for a shallow clone that lacks it to tell the order."""

    sha: str
    time: int = 0
    """When it was committed, in Unix seconds. 0 if that is not known."""
    earlier: tuple[str, ...] = ()
    """The first characters of its nearest ancestors, and of commits applied before it."""

    def __str__(self) -> str:
        return " ".join((str(FORMAT_VERSION), self.sha, str(self.time), *self.earlier))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _RECORD.fullmatch(text.strip())
        return cls(found[1], int(found[2]), tuple(found[3].split())) if found else None

    def follows(self, other: "Revision") -> bool:
        return other.sha[:_SHORT] in self.earlier

    def after(self, *shas: str) -> Self:
        known = dict.fromkeys(sha[:_SHORT] for sha in (*shas, *self.earlier))
        return replace(self, earlier=tuple(known)[:_EARLIER_KEPT])


class AppliedCommits:
    """For one run. Its methods are called from several threads."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._folder = checkout_of(context.settings)
        self._recorded: dict[str, Revision | None] = {}

    def order(self, stack: Stack) -> Order:
        if not (self._own and stack.state.exists):
            return "unknown"
        orders = [order_of(self._own, last, self._folder) for last in self._last_applied(stack)]
        if not orders:
            return "unknown"
        # A note of this very commit stands, since going back on purpose may have made no update.
        return "older" if "older" in orders and orders[0] != "same" else orders[0]

    def refusal(self, stack: Stack) -> Refusal | None:
        """Why this run may not change the stack, if a newer commit has been applied to it."""
        own = self._own
        if not own or self._context.settings.allow_older_commit or self.order(stack) != "older":
            return None
        newer = next(
            last
            for last in self._last_applied(stack)
            if order_of(own, last, self._folder) == "older"
        )
        return Refusal(
            f"commit {own.sha[:_SHORT]} is older than {newer.sha[:_SHORT]}, which has been applied",
            approvals=(),
            expiration="",
            file=None,
            instructions="Apply the newest commit, and roll back with `git revert`. "
            "To go back to this one on purpose, pass --allow-older-commit.",
            is_final=True,
        )

    def record(self, stack: Stack) -> None:
        """Note this run's commit in a stack that exists. Fails if a newer one has come since."""
        own = self._own
        if own is None or ((planned_on := self._read(stack)) and planned_on.sha == own.sha):
            return
        last = _read_note(stack)
        is_older = last is not None and order_of(own, last, self._folder) == "older"
        if is_older and not self._context.settings.allow_older_commit:
            raise stack.changed_meanwhile()
        if last and not is_older:
            own = own.after(last.sha, *own.earlier, *last.earlier)
        if store := stack.workspace.backend.store:
            store.put(_key(stack), f"{own}\n".encode())
        else:
            stack.workspace.set_tags({_TAG: str(own)})

    @cached_property
    def _own(self) -> Revision | None:
        if self._folder and (head := git.lineage(self._folder, _EARLIER_KEPT)):
            return Revision(head.sha, head.time).after(*head.ancestors)
        inventory = self._context.inventory
        sha = inventory.commit if isinstance(inventory, Snapshot) else ci.commit()
        return Revision(sha) if sha and _SHA.fullmatch(sha) else None

    def _last_applied(self, stack: Stack) -> list[Revision]:
        """By the note, and by the history, which also has the updates that left no note."""
        updates = stack.workspace.updates(1, _UPDATES_READ if self._read(stack) is None else 1)
        commits = (Provenance.parse(update.get("message") or "").commit or "" for update in updates)
        shas = [sha for c in commits if _SHA.fullmatch(sha := c.removesuffix("-dirty"))]
        earlier = tuple(sha[:_SHORT] for sha in shas[1:])
        in_history = Revision(shas[0], earlier=earlier) if shas else None
        return [found for found in (self._read(stack), in_history) if found]

    def _read(self, stack: Stack) -> Revision | None:
        if stack.name not in self._recorded:
            self._recorded[stack.name] = _read_note(stack)
        return self._recorded[stack.name]


def order_of(own: Revision, last: Revision, folder: Path | None) -> Order:
    """By git if the clone can tell, else by what is known of each, else by their times."""
    if own.sha == last.sha:
        return "same"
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


def _read_note(stack: Stack) -> Revision | None:
    if store := stack.workspace.backend.store:
        text = (store.get(_key(stack)) or b"").decode(errors="replace")
        place = f"the file {_key(stack)} in {stack.workspace.backend.label}"
    else:
        text, place = stack.workspace.tag(_TAG) or "", f"the tag {_TAG}"
    if text and not (found := Revision.parse(text)):
        message = f"cannot read which commit stack {stack.name} was last applied from"
        raise Failure.of("state_damaged", message, f"Upgrade Moorings, or remove {place}.")
    return found if text else None


def _key(stack: Stack) -> str:
    return f".moorings/applied/{stack.name}"
