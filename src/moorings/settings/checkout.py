"""Tells whether a file is among those that a merge request can edit."""

import os
import subprocess
from pathlib import Path

from moorings.settings.model import is_url
from moorings.support import ci


def is_in_checkout(file: Path, inventory: object) -> bool:
    """Returns whether the path or its target is in the checkout: a request can add symlinks."""
    source = None if is_url(str(inventory)) else Path(str(inventory))
    roots = [ci.workspace(), _repository_of(Path())]
    if source:
        roots += [source, _repository_of(source)]
    named = Path(os.path.abspath(file))
    on_the_way = (named, *named.parents)
    return any(is_within(step, root) for root in roots if root for step in on_the_way)


def may_be_committed(file: Path) -> bool:
    """Returns False only for an untracked file, which the job has put there itself."""
    named = Path(os.path.abspath(file))
    if named.resolve() != named:
        return True
    if _repository_of(named) is None:
        return False
    command = ["git", "-C", str(named.parent), "--literal-pathspecs", "ls-files", "--", named.name]
    try:
        return bool(subprocess.run(command, capture_output=True, check=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        return True


def is_within(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _repository_of(path: Path) -> Path | None:
    start = path.resolve()
    return next((f for f in (start, *start.parents) if os.path.exists(f / ".git")), None)
