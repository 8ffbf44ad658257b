"""Writes files, so that a reader never sees half of one."""

import contextlib
import errno
import os
import stat
from pathlib import Path

from moorings.problems import Failure

# The folder is read-only, or the file is a mount of its own.
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moorings"


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replaces `path` in one step. Without `mode`, an existing file keeps its permissions."""
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    # Whatever lists inventories and stores skips names that start with a dot.
    partial = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}")
    created = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(partial, created, 0o666 if mode is None else 0o600)
    try:
        with open(descriptor, "wb") as stream:
            stream.write(data)
        if mode is not None:
            # Some mounted file systems have no modes.
            with contextlib.suppress(OSError):
                partial.chmod(mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, option: str) -> None:
    """Writes the file that `option` names: atomically if it can be replaced, else in place."""
    data = f"{text}\n".encode()
    try:
        if not (_is_replaceable(path) and _try_replacing(path, data)):
            path.write_bytes(data)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise Failure.of("unwritable_file", message, f"Check {option}.") from error


def _try_replacing(path: Path, data: bytes) -> bool:
    try:
        write_atomically(path, data)
    except OSError as error:
        if error.errno not in _CANNOT_REPLACE:
            raise
        return False
    return True


def _is_replaceable(path: Path) -> bool:
    """Returns False for links, pipes, devices, and files that are read-only or not ours."""
    if not os.path.lexists(path):
        return True
    found = path.lstat()
    is_ours = (found.st_uid, found.st_gid) == (os.geteuid(), os.getegid())
    is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
    return is_plain and is_ours and os.access(path, os.W_OK)
