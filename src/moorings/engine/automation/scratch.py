"""The private folder that holds a run's keys and Pulumi files, for the length of the run."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "moorings-run-"
_MARKER = "in-use"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        # Locked before it gets its name, so that no other run can find it unlocked.
        with (folder / "starting").open("w") as marker:
            fcntl.flock(marker, fcntl.LOCK_SH)
            (folder / "starting").rename(folder / _MARKER)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keeps a scratch folder from being swept while a worker outlives its run."""
    with (folder / _MARKER).open() as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
        yield


def _remove_abandoned() -> None:
    """Deletes the folders of killed runs, which could not remove their keys."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), (folder / _MARKER).open() as marker:
            if folder.lstat().st_uid == os.getuid():
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
