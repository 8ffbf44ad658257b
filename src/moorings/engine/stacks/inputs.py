"""Tells offline which stacks have other inputs than they had at a commit or bundle."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from moorings.contract.integration import Integration
from moorings.contract.names import stack_name
from moorings.inventory import Inventory
from moorings.inventory.models import FLOWS, RESOURCE_SETTINGS, SETTINGS
from moorings.inventory.parser import MAX_FILE_BYTES, Quoted, Trimmed, Value, paths_in
from moorings.settings import FILE_NAME
from moorings.sources.committed import Checkouts
from moorings.sources.snapshot import Snapshot
from moorings.support import git
from moorings.vpcs.names import NAME as PEERINGS


@dataclass
class Comparison:
    differing: set[str] = field(default_factory=set)
    """Also undeclared stacks: an account's file may approve what is still to be deleted."""
    equal: set[str] = field(default_factory=set)
    """Declared stacks only."""


def compare_inputs(
    checkouts: Checkouts,
    ref: str,
    integrations: Iterable[Integration],
    settings_file: Path | None = None,
) -> Comparison:
    then, now, folder = checkouts.at(ref), checkouts.now, checkouts.root
    if isinstance(then, Snapshot) and isinstance(now, Snapshot):
        is_all = False
        affected = _affected_files(then, now, lambda path: then.digest(path) != now.digest(path))
    else:
        affected = _affected_files(then, now, partial(_differs, checkouts.folder_at(ref), folder))
        # Also where one may have been before: a file that is gone changes the settings too.
        places = [folder / FILE_NAME, Path(FILE_NAME), settings_file or folder / FILE_NAME]
        is_all = git.differs(folder, ref, places)
    result = Comparison()
    for integration in integrations:
        before, after = (_sources(integration, inventory) for inventory in (then, now))
        declared = integration.accounts(now)
        for account in before.keys() | after.keys():
            files, name = after.get(account), stack_name(integration.name, account)
            if is_all or files is None or files != before.get(account) or files & affected:
                result.differing.add(name)
            elif account in declared:
                result.equal.add(name)
    return result


def inputs_behind(inventory: Inventory, files: Iterable[str]) -> set[str]:
    """Returns the paths of these files and the settings, and of all that those refer to."""
    shared = (d.identity for kind in (SETTINGS, RESOURCE_SETTINGS) for d in inventory.of_kind(kind))
    reached = {*(file.removeprefix("data") for file in files), *shared}
    waiting = [*reached]
    while waiting:
        document = inventory.documents.get(waiting.pop())
        more = {*paths_in(document.node if document else None)} - reached
        reached |= more
        waiting += more
    inside = (path for path in reached if path.startswith("/") and ".." not in path.split("/"))
    return {f"{top}{path}" for path in inside for top in ("data", "resources") if path.strip("/")}


def _differs(old_root: Path, root: Path, resource: str) -> bool:
    return _content(old_root, f"resources{resource}") != _content(root, f"resources{resource}")


def _sources(integration: Integration, inventory: Inventory) -> dict[str, set[str] | None]:
    """Returns, by unit, the files from which its stack's inputs are reached."""
    kinds = [SETTINGS, RESOURCE_SETTINGS]
    # A change to a flows file may let through a plan that was refused before.
    kinds += [FLOWS] if integration.name == PEERINGS and inventory.has_own_formats else []
    shared = {document.identity for kind in kinds for document in inventory.of_kind(kind)}
    files_of: dict[str, set[str]] = defaultdict(set)
    for document in inventory.of_kind(integration.cloud.account_kind):
        if document.name:
            files_of[document.name].add(document.identity)
    units = {*integration.accounts(inventory), *map(integration.any_unit_of, files_of)}
    own = {u: files_of[integration.account_of(stack_name(integration.name, u))] for u in units}
    declaring = {account: integration.sources(inventory, account) for account in own}
    return {
        account: None if files is None else files | own[account] | shared
        for account, files in declaring.items()
    }


def _affected_files(
    then: Inventory, now: Inventory, resource_differs: Callable[[str], bool]
) -> set[str]:
    """Returns the changed files and all that refer to one. Layout and comments do not count."""
    users: dict[str, set[str]] = defaultdict(set)
    changed = set()
    for identity in then.documents.keys() | now.documents.keys():
        old, new = then.documents.get(identity), now.documents.get(identity)
        if not (old and new) or _as_written(old.node) != _as_written(new.node) or new.problems:
            changed.add(identity)
        for path in paths_in(new.node if new else None):
            users[path].add(identity)
    for path, naming in users.items():
        if resource_differs(path):
            changed |= naming
    waiting = list(changed)
    while waiting:
        reached = users.get(waiting.pop(), set()) - changed
        changed |= reached
        waiting += reached
    return changed


def _as_written(value: Value) -> object:
    """Returns the value with the space and the quotes around each text, as a template sees it."""
    if isinstance(value, dict):
        return {key: _as_written(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_as_written(member) for member in value]
    return (value.exact if isinstance(value, Trimmed) else value), isinstance(value, Quoted)


def _content(root: Path, name: str) -> bytes | None:
    try:
        path = Path(os.path.realpath(root / name))
        if not (path.is_relative_to(root.resolve()) and path.is_file()):
            return None
        with path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError):
        return None
