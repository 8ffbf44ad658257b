"""A stack's updates and the state that each has left, as its backend keeps them.

A folder or S3 backend has two files for an update, `<stack>-<nanoseconds>.history.json` and
`.checkpoint.json`, both written when it ends. Pulumi Cloud numbers its updates, and exports the
state of any number. Nothing here decrypts a secret.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import count
from typing import Any, Self

from moorings.clients.store import Store
from moorings.contract.state import Deployment
from moorings.engine.automation import checkpoints
from moorings.engine.automation.checkpoints import UNSURE
from moorings.engine.automation.workspace import Workspace
from moorings.problems import Failure
from moorings.support.concurrency import concurrently
from moorings.support.times import stamp

MISSING = "history_missing"

_PAGE = 25
_SUMMARY = re.compile(r"-(\d+)\.history\.json(\.gz|\.zst)?$")
# Summaries are timed to the second, so the first file after a time may be of an update before it.
_LATER_FILES = 2


@dataclass(frozen=True)
class Entry:
    kind: str
    started: datetime
    ended: datetime | None
    """None while it runs. Only Pulumi Cloud lists such an update."""
    result: str
    message: str
    resource_changes: dict[str, int] = field(compare=False)
    version: int | None
    file: str | None = None
    """The key of its summary, in a folder or S3 backend."""

    @classmethod
    def of(cls, summary: Mapping[str, Any], file: str | None = None) -> Self:
        started, ended = datetime.fromisoformat(summary["startTime"]), summary.get("endTime")
        return cls(
            summary["kind"],
            started,
            # The CLI prints 1970 for an end that the service has not recorded.
            max(started, datetime.fromisoformat(ended)) if ended else None,
            summary["result"],
            summary.get("message") or "",
            summary.get("resourceChanges") or {},
            summary.get("version") or None,
            file,
        )


def times_in(deployment: Deployment | None, event: str = "created") -> dict[str, datetime]:
    """Returns by URN when the engine `created` or last `modified` each resource, to the second.

    A cloud resource that an edit of the state has added has the time of that edit, or none.
    """
    return {
        raw["urn"]: datetime.fromisoformat(raw[event]).replace(microsecond=0)
        for raw in (deployment or {}).get("resources") or ()
        if raw.get(event)
    }


def each_update(workspace: Workspace) -> Iterator[dict[str, Any]]:
    """Yields Pulumi's summaries of the stack's updates, newest first, and pages as it goes."""
    for page in count(1):
        yield from (summaries := workspace.updates(page, _PAGE))
        if len(summaries) < _PAGE:
            return


class UpdateLog:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.stack = workspace.stack
        self._store = workspace.backend.store

    @property
    def lists_edits(self) -> bool:
        """Whether an edit of the state is an update too, so that nothing happens between two."""
        return bool(self.workspace.backend.org)

    def entries(self, around: datetime | None = None) -> Iterator[Entry]:
        """Yields the updates, newest first. `around` lets it skip all but the next after that."""
        if self._store is None:
            yield from self._listed()
            return
        files = self._summaries
        if around:
            later = sum(written > around.timestamp() * 1e9 for written, _ in files)
            files = files[max(0, later - _LATER_FILES) :]
        for start in range(0, len(files), _PAGE):
            yield from self._read(self._store, [key for _, key in files[start : start + _PAGE]])

    def state_after(self, entry: Entry) -> Deployment:
        """Returns the state as an update left it, or fails if the backend no longer has that."""
        if entry.ended is None:
            return self.current() or {}
        if self._store and entry.file:
            return self._checkpoint(self._store, entry.file, entry)
        if not (self.lists_edits and entry.version):
            raise Failure.of(
                "not_supported",
                f"the earlier states of {self.stack} cannot be read in "
                f"{self.workspace.backend.label}",
                "Copy its .pulumi folder into a local one, and pass --backend file://FOLDER.",
            )
        return self.workspace.export_sealed(entry.version) or {}

    def current(self) -> Deployment | None:
        return self.workspace.export_sealed()

    def last_written(self) -> datetime | None:
        """Returns when the state file was last written, in a folder or S3 backend."""
        key = self._store and checkpoints.Files(self._store).checkpoint(self.stack)
        return self._store.modified(key) if self._store and key else None

    def was_removed(self) -> bool:
        """Returns whether only backups are left of the stack, as after `pulumi stack rm`."""
        return bool(self._store and self.stack in checkpoints.Files(self._store).removed_stacks())

    def url_of(self, entry: Entry) -> str | None:
        backend = self.workspace.backend
        return backend.console_url(self.stack, entry.version) if entry.version else None

    @cached_property
    def _summaries(self) -> list[tuple[int, str]]:
        keys = checkpoints.history_keys(self._store, self.stack) if self._store else ()
        found = ((int(name[1]), key) for key in keys if (name := _SUMMARY.search(key)))
        return sorted(found, reverse=True)

    def _listed(self) -> Iterator[Entry]:
        last: Entry | None = None
        for entry in map(Entry.of, each_update(self.workspace)):
            # An update that lands meanwhile pushes the last of one page onto the next.
            if entry != last:
                yield entry
            last = entry

    def _read(self, store: Store, keys: Sequence[str]) -> Iterator[Entry]:
        contents = zip(keys, concurrently(store.get, keys), strict=True)
        files = {key: data for key, data in contents if data is not None}
        summaries = {key: checkpoints.summary_in(data, key) for key, data in files.items()}
        known = [summary for summary in summaries.values() if summary is not UNSURE]
        if len(known) < len(files):
            known = self.workspace.copy_of_files(None, files).updates(1, len(files))
        if len(known) < len(files):
            raise Failure.of(
                "state_unreadable",
                f"Pulumi {self.workspace.run.cli.version} cannot read the history of {self.stack}",
                "Install a Pulumi CLI at least as new as the one that wrote it.",
            )
        return map(Entry.of, known, files)

    def _checkpoint(self, store: Store, summary_key: str, entry: Entry) -> Deployment:
        key = ".checkpoint.json".join(summary_key.rsplit(".history.json", 1))
        data = store.get(key)
        found = None if data is None else checkpoints.deployment_in(data)
        if found is UNSURE:
            found = self.workspace.copy_of_files(data, {}).export_sealed()
        if found is None:
            raise Failure.of(
                MISSING,
                f"the state that the update of {stamp(entry.started)} left in {self.stack} is "
                f"{'gone' if data is None else 'damaged'}",
                f"Restore {key} from a backup of the backend.",
            )
        return found
