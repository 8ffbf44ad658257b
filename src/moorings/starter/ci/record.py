"""Remembers the last run's options and files, so that a refresh replaces only what it wrote."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from moorings.problems import Failure, Origin
from moorings.starter.ci.files import WORKFLOWS, as_json
from moorings.starter.writing import text_of, write_all

NAME = "written.json"
BESIDE = ".new"


class Record(BaseModel):
    options: dict[str, str] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    """Those that came from flags or variables, which the next shell may lack."""
    files: dict[str, str] = Field(default_factory=dict)
    """The digest of each file as it was written, by its path from the top of the repository."""


@dataclass
class Outcome:
    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Someone else's text. Ours is beside it."""
    removed: list[str] = field(default_factory=list)


def read_record(path: Path) -> Record:
    if not os.path.lexists(path):
        return Record()
    try:
        return Record.model_validate_json(_normal(text_of(path)))
    except ValidationError:
        remedy = "Restore it from git. Or delete it, and give all options again."
        message = "this is not the record that `init --ci` wrote"
        raise Failure.of("invalid_syntax", message, remedy, Origin(str(path))) from None


def write_files(top: Path, folder: str, files: Mapping[str, str], record: Record) -> Outcome:
    """Writes the files and the record. `record.files` describes the run before."""
    outcome, texts, digests = Outcome(), dict[str, str](), dict[str, str]()

    def present(name: str) -> str | None:
        return _digest(text_of(top / name)) if os.path.lexists(top / name) else None

    for name, text in files.items():
        found, digests[name] = present(name), _digest(text)
        if found == digests[name]:
            outcome.unchanged.append(name)
        elif found in (None, record.files.get(name)):
            outcome.written.append(name)
            texts[name] = text
        else:
            outcome.kept.append(name)
            texts[name + BESIDE], digests[name + BESIDE] = text, digests[name]
    texts[f"{folder}/{NAME}"] = as_json(record.model_dump() | {"files": digests})
    for name in texts:
        if not _is_plainly_below(top, name):
            message = f"{top / name} lies behind a symbolic link"
            raise Failure.of("unwritable_file", message, "Nothing was written. Remove the link.")
    paths = {top / name: text for name, text in texts.items()}
    write_all(paths, replacing={path for path in paths if os.path.lexists(path)})

    for name in sorted(record.files.keys() - digests.keys()):
        # Anyone may have edited the record, so it cannot name a file elsewhere.
        is_ours = name.startswith(f"{folder}/") or name.removesuffix(BESIDE) in WORKFLOWS
        if is_ours and _is_plainly_below(top, name) and present(name) == record.files[name]:
            with suppress(OSError):
                (top / name).unlink()
                outcome.removed.append(name)
                (top / name).parent.rmdir()
    return outcome


def _is_plainly_below(top: Path, name: str) -> bool:
    """Returns whether no `..` or link is on the way. A link at the end is only replaced."""
    return (top / name).parent.resolve() == (top / name).parent


def _normal(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _digest(text: str) -> str:
    return hashlib.sha256(_normal(text).encode()).hexdigest()
