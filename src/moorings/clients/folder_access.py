"""Permissions of a state folder: only its owner, and its group if it is shared on purpose."""

import contextlib
import os
import stat
from pathlib import Path

_PRIVATE = 0o077


def umask_in(root: Path) -> int:
    """Returns the umask for files and folders below `root`."""
    try:
        found = root.stat()
    except OSError:
        return _PRIVATE
    mode = found.st_mode
    is_closed, hands_down_group = not mode & stat.S_IRWXO, mode & stat.S_ISGID
    # A plain `mkdir` gives 0755, which shows no wish to share.
    if not (is_closed or hands_down_group or mode & stat.S_IWGRP or _has_access_list(root)):
        return _PRIVATE
    denied_to_group = ~mode & stat.S_IRWXG
    if is_closed and not hands_down_group and found.st_gid != os.getegid():
        # Files get their writer's own group here, so the folder's members are "others" to them.
        return denied_to_group | denied_to_group >> 3
    return denied_to_group | stat.S_IRWXO


def make_private(root: Path, folder: Path) -> None:
    """Creates `folder` below `root`, and restricts the permissions of each folder between.

    An existing `root` stays as it is, because it may be a home or hold other things.
    """
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    umask, path = umask_in(root), root
    for name in folder.relative_to(root).parts:
        path /= name
        path.mkdir(mode=0o777 & ~umask, exist_ok=True)
        found = path.stat()
        if found.st_uid == os.geteuid() and found.st_mode & 0o777 != 0o777 & ~umask:
            # Some mounted file systems have no modes.
            with contextlib.suppress(OSError):
                path.chmod(found.st_mode & stat.S_ISGID | 0o777 & ~umask)


def _has_access_list(root: Path) -> bool:
    with contextlib.suppress(OSError, AttributeError):
        return "system.posix_acl_access" in os.listxattr(root)
    return False
