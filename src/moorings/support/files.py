"""Results that go to a file."""

import os
from pathlib import Path

from moorings.problems import Failure


def write_text(path: Path, text: str, option: str) -> None:
    try:
        path.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise Failure.of("unwritable_file", message, f"Check {option}.") from error


def write_private(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}")
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(descriptor, "w", encoding="utf-8") as stream:
        stream.write(text)
    partial.replace(path)
