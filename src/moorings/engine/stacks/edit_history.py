"""Finds the commits that changed an item's declaration, by comparing what each one declares.

Files would not do: one file declares many items, and an item draws on many files.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorings.engine.stacks.inputs import inputs_behind
from moorings.engine.stacks.stack import Stack
from moorings.inventory import Inventory
from moorings.problems import Failure
from moorings.sources.committed import Checkouts
from moorings.support import git
from moorings.support.concurrency import attempt

_MOST_COMMITS = 20
"""How many commits that touch a stack's files are looked into. Each costs a checkout."""

Names = Mapping[str, Collection[str]]
"""By item, the names under which the inventory may declare it."""


@dataclass(frozen=True)
class EditHistory:
    stack: Stack
    checkouts: Checkouts
    names: Names

    def differing(self, one: Inventory, other: Inventory) -> set[str]:
        """Returns the items that the two inventories declare differently."""
        these, those = self._declared(one), self._declared(other)
        return {
            item
            for item, names in self.names.items()
            if any(these.get(name) != those.get(name) for name in names)
        }

    def edits(
        self, folder: Path, tip: str, applied: str | None, files: Iterable[str], sought: set[str]
    ) -> list[tuple[git.Landing, set[str]]]:
        """Returns the commits up to `tip` whose edits are not applied, with their items.

        Those are the commits since `applied`. An item in `sought` that none of them explains was
        held or has failed since, or is the stack's first, and gets its last edit before that.
        """
        paths, at = inputs_behind(self.stack.context.inventory, files), self.checkouts.at
        found: list[tuple[git.Landing, set[str]]] = []
        if applied and (
            since := git.landings(folder, tip, _MOST_COMMITS, after=applied, paths=paths)
        ):
            # An edit that was reverted in between has caused nothing.
            open_items = self.differing(at(applied), at(tip))
            found = self._edits_in(folder, since, open_items, is_once=False)
        if unexplained := sought.difference(*(items for _, items in found)):
            older = git.landings(folder, applied or tip, _MOST_COMMITS, paths=paths)
            found += self._edits_in(folder, older, unexplained, is_once=True)
        return found

    def _edits_in(
        self, folder: Path, commits: Sequence[git.Landing], items: set[str], *, is_once: bool
    ) -> list[tuple[git.Landing, set[str]]]:
        found, at = [], self.checkouts.at
        for commit in commits:
            is_edge_of_clone = not commit.parents and git.parents_of(folder, commit.sha)
            if is_edge_of_clone or not items:
                break
            before = at(commit.parents[0]) if commit.parents else Inventory([])
            if edited := items & self.differing(before, at(commit.sha)):
                found.append((commit, edited))
                items = items - edited if is_once else items
        return found

    def _declared(self, inventory: Inventory) -> Mapping[str, object]:
        declared = attempt(self.stack.integration.declarations, inventory, self.stack.unit)
        return {} if isinstance(declared, Failure) else declared
