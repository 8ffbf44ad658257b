"""Reads an inventory from the JSON file that qontract-bundler makes."""

import json
from pathlib import Path
from typing import Any

from moorings.problems import Failure, Origin
from moorings.sources.snapshot import Snapshot, load_json
from moorings.support.encoding import decode

_REMEDY = "Give --inventory a whole bundle, the folder that holds data/, or a server's URL."


class Bundle(Snapshot):
    def __init__(self, path: Path) -> None:
        content = _read(path)
        if fault := _fault_in(content):
            message = f"not a usable bundle: {fault}"
            raise Failure.of("invalid_bundle", message, _REMEDY, Origin(str(path)))
        self._texts: dict[str, str] = {
            name: resource["content"] for name, resource in content["resources"].items()
        }
        commit = content.get("git_commit")
        super().__init__(content["data"], commit if isinstance(commit, str) else None)

    def digest(self, path: str) -> str | None:
        return self._text(path)

    def earlier(self, base: str) -> "Bundle":
        if not Path(base).is_file():
            remedy = "With a bundle as the inventory, --base names the earlier bundle's file."
            raise Failure.of("usage", f"there is no file {base}", remedy)
        return Bundle(Path(base))

    def _text(self, path: str) -> str | None:
        return self._texts.get(path)


def _read(path: Path) -> Any:
    file = str(path)
    try:
        return load_json(decode(path.read_bytes(), file))
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise Failure.of("unreadable_file", message, "Make it readable.", Origin(file)) from None
    except ValueError as error:
        line = error.lineno if isinstance(error, json.JSONDecodeError) else None
        message = f"not valid JSON: {error}"
        raise Failure.of("invalid_bundle", message, _REMEDY, Origin(file, line)) from None


def _fault_in(content: Any) -> str | None:
    for key in ("data", "resources"):
        if not (isinstance(content, dict) and isinstance(content.get(key), dict)):
            return f"it has no mapping `{key}`"
        for name in content[key]:
            if not name.startswith("/") or ".." in name.split("/"):
                return f"`{name[:120]}` is not a path below {key}/ with a leading slash"
    if not content["data"]:
        return "it holds no file, which would read as the removal of everything"
    for name, resource in content["resources"].items():
        if not (isinstance(resource, dict) and isinstance(resource.get("content"), str)):
            return f"the resource {name[:120]} has no `content`"
    return None
