"""Uses a folder or S3 backend's own files, which costs far less than starting the Pulumi CLI.

Only the usual layout is understood. For anything else the answer is `UNSURE`, and the CLI is asked.
The CLI takes some files that it cannot read for no stack or an empty one, so those are caught here.
"""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Final

from moorings.clients.store import Store
from moorings.contract.names import PROJECT
from moorings.problems import Failure

FORMAT = 3

_WITH_FEATURES = 4
_STACKS = ".pulumi/stacks/"
_OURS = f"{_STACKS}{PROJECT}/"
_BYSTANDERS = (".bak", ".attrs", ".pulumi-tags")
_NO_STATE = (".attrs", ".pulumi-tags", ".tmp")
_LIVE = ("", ".gz", ".zst")
_FILE = re.compile(
    rf"{re.escape(_STACKS)}(?:{PROJECT}/)?(?P<stack>[^/]+)\.json(?P<ending>\.[^/]+|)"
)
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_UPDATE_FIELDS = ("version", "kind", "message", "environment", "result", "resourceChanges")


class Unsure(Enum):
    UNSURE = 0


UNSURE: Final = Unsure.UNSURE


class Files:
    """The backend's checkpoints and their backups, as they were when listed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._live: dict[str, list[str]] = {}
        self._others: dict[str, list[str]] = {}
        keys = [key for key in store.keys(_STACKS) if not key.endswith(_NO_STATE)]
        for key in keys:
            if found := _FILE.fullmatch(key):
                kind = self._live if found["ending"] in _LIVE else self._others
                kind.setdefault(found["stack"], []).append(key)
        self.has_projects = not any(
            "/" not in key.removeprefix(_STACKS) and not key.endswith(_BYSTANDERS) for key in keys
        )
        """False if there is a file in Pulumi's old layout, which only the CLI can place."""

    def stack_names(self) -> list[str]:
        """Lists the stacks, including those with a lost state, so that opening them fails."""
        lost = (stack for stack in self._others if self._is_lost(stack))
        return sorted({*self._live, *lost})

    def removed_stacks(self) -> list[str]:
        """Lists the stacks of which only backups are left."""
        return sorted(self._others.keys() - set(self.stack_names()))

    def checkpoint(self, stack: str) -> str | None:
        """Returns the key of the stack's state file, or None if there is no such stack."""
        live = self._live.get(stack, [])
        if len(live) > 1:
            message = f"stack {stack} has several state files: {', '.join(live)}"
            remedy = "Keep the newest, and move the others out of the backend."
            raise Failure.of("state_damaged", message, remedy)
        if self._is_lost(stack):
            others = sorted(self._others[stack])
            raise Failure.of(
                "state_damaged",
                f"stack {stack} has no state file, only {', '.join(others[:3])}",
                f"Restore it, as docs/runbook.md shows under `state_damaged`. If the stack was "
                f"removed on purpose, delete {others[0].rpartition('.json')[0]}.json.* instead.",
            )
        return live[0] if live else None

    def exported(self, stack: str) -> dict[str, Any] | Unsure | None:
        """Returns what `pulumi stack export` prints, or None if there is no such stack."""
        key = self.checkpoint(stack)
        if key is None:
            return None if self.has_projects else UNSURE
        data = self._store.get(key)
        if data is None or data.startswith(_ZSTD):
            return UNSURE
        file = _parsed(data)
        if isinstance(version := file.get("version"), int) and version > _WITH_FEATURES:
            return UNSURE
        # Go reads keys in any case, and an import writes this one with a capital.
        content = file.get("checkpoint")
        checkpoint = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
        is_usual = checkpoint.keys() <= {"stack", "config", "latest"}
        latest = checkpoint.get("latest")
        is_whole = _is_deployment(latest) or (latest is None and is_usual)
        if version not in (FORMAT, _WITH_FEATURES) or "stack" not in checkpoint or not is_whole:
            raise Failure.of(
                "state_damaged",
                f"the state file {key} is {'damaged' if data.strip() else 'empty'}",
                "Restore it, as docs/runbook.md shows under `state_damaged`.",
            )
        is_plain = version == FORMAT and file.keys() == {"version", "checkpoint"}
        if not (self.has_projects and is_usual and is_plain):
            return UNSURE
        return {"version": FORMAT, "deployment": latest}

    def note_removal(self, stack: str) -> None:
        """Marks a stack as removed or renamed, so that its backup is not taken for a lost state."""
        if self._is_lost(stack) and not self._store.keys(_history_of(stack)):
            self._store.put(f"{_backups_of(stack)}removed", b"")

    def _is_lost(self, stack: str) -> bool:
        """Returns True if the state file is gone, and the stack was not removed on purpose.

        `stack rm` leaves a `.bak` too, but deletes the history and keeps the older backups.
        """
        others = self._others.get(stack)
        if stack in self._live or not others:
            return False
        are_copies = all(re.search(r"\.(bak|\d+)$", key) for key in others)
        keys = self._store.keys
        return not (are_copies and not keys(_history_of(stack)) and keys(_backups_of(stack)))


def updates(store: Store, stack: str, page: int, size: int) -> list[dict[str, Any]] | Unsure:
    """Returns one page of `pulumi stack history --json`, without the stack's config."""
    keys = store.keys(_history_of(stack))
    keys = [key for key in keys if ".history.json" in key and not key.endswith(_BYSTANDERS)]
    if not keys and Files(store).exported(stack) is UNSURE:
        return UNSURE
    found = []
    for key in sorted(keys, reverse=True)[(page - 1) * size : page * size]:
        if not (update := _parsed(store.get(key) or b"")):
            return UNSURE
        found.append(_summary(update))
    return found


def history_keys(store: Store, stack: str) -> list[str]:
    """Lists the files of a stack's history, which the old layout has one folder higher."""
    return store.keys(_history_of(stack)) or store.keys(f".pulumi/history/{stack}/")


def summary_in(data: bytes, key: str) -> dict[str, Any] | Unsure:
    """Returns the update in a file of the history, as `updates` does."""
    if data.startswith(_ZSTD):
        return UNSURE
    update = _parsed(data)
    if not ({"kind", "result"} <= update.keys() and isinstance(update.get("startTime"), int)):
        remedy = "Restore it from a backup of the backend, or move it out of there."
        raise Failure.of("state_damaged", f"the history file {key} is damaged", remedy)
    return _summary(update)


def deployment_in(data: bytes) -> dict[str, Any] | Unsure | None:
    """Returns the state in a checkpoint of the history, or None if the file is damaged."""
    file = _parsed(data)
    version, content = file.get("version"), file.get("checkpoint")
    if data.startswith(_ZSTD) or (isinstance(version, int) and version > _WITH_FEATURES):
        return UNSURE
    checkpoint = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
    latest = checkpoint.get("latest") or {}
    return latest if "stack" in checkpoint and _is_deployment(latest) else None


def add_tags(store: Store, stack: str, tags: Mapping[str, str]) -> bool:
    """Does what `stack tag set` does for each, which would read the whole state each time.

    Returns False, and writes nothing, if the layout or the file of the tags is not the usual one.
    """
    key = f"{_OURS}{stack}.pulumi-tags"
    data = store.get(key)
    file: dict[str, Any] = {"version": 1} if data is None else _parsed(data)
    if file.get("version") != 1 or not Files(store).has_projects:
        return False
    store.put(key, json.dumps(file | {"tags": {**(file.get("tags") or {}), **tags}}).encode())
    return True


def write_copies(
    store: Store, stack: str, checkpoint: bytes | None, summaries: Mapping[str, bytes]
) -> None:
    """Makes a throwaway backend of files from another's history, for the CLI to read them."""
    write_new_backend(store, stack, None)
    if checkpoint:
        store.delete(f"{_OURS}{stack}.json")
        store.put(f"{_OURS}{stack}.json{'.zst' * checkpoint.startswith(_ZSTD)}", checkpoint)
    for key, data in summaries.items():
        store.put(_history_of(stack) + key.rpartition("/")[2], data)


def write_new_backend(store: Store, stack: str, deployment: dict[str, Any] | None) -> None:
    """Writes what `stack init` and `stack import` would. Use it for throwaway copies only."""
    checkpoint = {"stack": f"organization/{PROJECT}/{stack}", "latest": deployment}
    store.put(".pulumi/meta.yaml", b"version: 1\n")
    store.put(
        f"{_OURS}{stack}.json", json.dumps({"version": FORMAT, "checkpoint": checkpoint}).encode()
    )


def _history_of(stack: str) -> str:
    return f".pulumi/history/{PROJECT}/{stack}/"


def _backups_of(stack: str) -> str:
    return f".pulumi/backups/{PROJECT}/{stack}/"


def _is_deployment(latest: object) -> bool:
    if not isinstance(latest, dict):
        return False
    resources = latest.get("resources") or []
    return isinstance(resources, list) and all(
        isinstance(resource, dict) and {"urn", "type"} <= resource.keys() for resource in resources
    )


def _parsed(data: bytes) -> dict[str, Any]:
    """Returns the JSON object, plain or packed with gzip, or an empty one for other content."""
    try:
        content = json.loads(gzip.decompress(data) if data.startswith(_GZIP) else data)
    except (ValueError, OSError, EOFError, zlib.error):
        return {}
    return content if isinstance(content, dict) else {}


def _summary(update: Mapping[str, Any]) -> dict[str, Any]:
    times = {name: _time(update[name]) for name in ("startTime", "endTime") if update.get(name)}
    return {name: update[name] for name in _UPDATE_FIELDS if name in update} | times


def _time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
