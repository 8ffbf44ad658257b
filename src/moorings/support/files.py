"""Results that go to a file."""

from pathlib import Path

from moorings.problems import Failure


def write_text(path: Path, text: str, option: str) -> None:
    try:
        path.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise Failure.of("unwritable_file", message, f"Check {option}.") from error
