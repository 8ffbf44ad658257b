"""Who holds a stack."""

import json
import socket
from dataclasses import dataclass
from datetime import UTC, datetime

import psutil

from moorings.contract.names import PROJECT
from moorings.engine.automation.pulumi_cli import LOCKED
from moorings.engine.automation.workspace import Workspace
from moorings.problems import Problem
from moorings.support.words import duration


@dataclass(frozen=True)
class Lock:
    user: str
    host: str = ""
    pid: int = 0
    since: datetime | None = None

    def __str__(self) -> str:
        holder = f"{self.user}@{self.host} (pid {self.pid})" if self.host else self.user
        age = f" for {duration(datetime.now(UTC) - self.since)}" if self.since else ""
        return holder + age

    @property
    def is_running_here(self) -> bool:
        """Returns whether the holder runs here. A process younger than the lock reuses its id."""
        if self.host != socket.gethostname() or self.since is None:
            return False
        try:
            process = psutil.Process(self.pid)
            is_older = process.create_time() <= self.since.timestamp() + 2
            return is_older and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def locks_on(workspace: Workspace) -> list[Lock]:
    """Lists the stack's locks. Only folders, S3 and Pulumi Cloud show theirs in advance."""
    store = workspace.backend.store
    if store is None:
        listed = workspace.list_stacks() if workspace.backend.org else []
        return [
            Lock(f"an update (see {stack.get('url', 'Pulumi Cloud')})")
            for stack in listed
            if stack["name"] == workspace.stack and stack.get("updateInProgress")
        ]
    locks = []
    for key in store.keys(f".pulumi/locks/organization/{PROJECT}/{workspace.stack}/"):
        if key.endswith(".json") and (data := store.get(key)) is not None:
            try:
                lock = json.loads(data)
                since = datetime.fromisoformat(lock["timestamp"])
                locks.append(Lock(lock["username"], lock["hostname"], lock["pid"], since))
            except (ValueError, KeyError):
                locks.append(Lock(f"the unreadable lock {key}"))
    return locks


def lock_problem(stack: str, lock: Lock) -> Problem:
    remedy = f"Wait for that run. If it is dead, run `moorings unlock {stack}`."
    return Problem(LOCKED, f"stack {stack} is held by {lock}", remedy)
