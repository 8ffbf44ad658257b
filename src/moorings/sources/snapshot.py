"""An inventory that was bundled from one commit, as in the JSON file of qontract-bundler."""

import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moorings.inventory.inventory import Document, Inventory, file_of
from moorings.inventory.parser import MAX_DEPTH, Node, Value, scalar, too_deep
from moorings.problems import Failure, Origin
from moorings.support.encoding import decode

_ADDED_BY_BUNDLING = frozenset({"$file_sha256sum", "__identifier"})
_NOT_LONE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..)")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_WHOLE_BUNDLE = "Give --inventory a whole bundle, the folder that holds data/, or a server's URL."


class Snapshot(Inventory, ABC):
    def __init__(self, files: Mapping[str, object], commit: str | None) -> None:
        """`files` holds each file's content by identity, with its references unresolved."""
        as_walked = sorted(files, key=lambda identity: identity.split("/"))
        documents = (_document(identity, files[identity]) for identity in as_walked)
        super().__init__(documents, self._content)
        self.commit = commit

    def digest(self, path: str) -> str | None:
        """Returns a value that changes with this file below `resources/`, or None if absent."""
        return self._text(path)

    @abstractmethod
    def earlier(self, base: str) -> "Snapshot":
        """Returns the inventory that `--base` names."""

    @abstractmethod
    def _text(self, path: str) -> str | None:
        """Returns a file below `resources/`, or None only if it is certainly absent."""

    def _content(self, path: str) -> bytes:
        text = self._text(path)
        if text is None:
            remedy = "Write the exact path below resources/, with a leading slash."
            raise Failure.of("broken_ref", f"there is no file resources{path[:120]}", remedy)
        return text.encode()


def load_json(text: str) -> Any:
    """Parses JSON, with numbers as text. Raises ValueError, also for a duplicate key."""
    if _LONE_SURROGATE.search(_NOT_LONE.sub("", text)):
        raise ValueError("an escape in it is half of a character")
    try:
        return json.loads(
            text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_mapping
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key `{twice[:120]}` is set twice")
    return mapping


class _Unnumbered(Node):
    """A node without line numbers, which bundling loses."""

    __slots__ = ()

    def origin(self, key: str = "") -> Origin:
        return Origin(self.file, None, super().origin(key).field)


def _document(identity: str, content: object) -> Document:
    file = file_of(identity)
    try:
        if isinstance(node := _value(content, file, "", 0), Node):
            return Document.of(identity, node)
        remedy = "Write one mapping that starts with `$schema:`."
        raise Failure.of("invalid_syntax", "the file is not a mapping", remedy, Origin(file))
    except Failure as failure:
        return Document(identity, None, None, failure.problems)


def _value(value: object, file: str, path: str, depth: int) -> Value:
    """Converts JSON to what the parser returns: scalars are text, which the models type."""
    if depth > MAX_DEPTH:
        raise too_deep(Origin(file))
    if isinstance(value, dict):
        node = _Unnumbered(file, 1, path)
        for key, member in value.items():
            if key not in _ADDED_BY_BUNDLING:
                node[scalar(key)] = _value(member, file, f"{path}.{key}".lstrip("."), depth + 1)
        return node
    if isinstance(value, list):
        return [_value(item, file, f"{path}[{n}]", depth + 1) for n, item in enumerate(value)]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else scalar(str(value), is_quoted=isinstance(value, str))


class Bundle(Snapshot):
    def __init__(self, path: Path) -> None:
        content = _read(path)
        if fault := _fault_in(content):
            message = f"not a usable bundle: {fault}"
            raise Failure.of("invalid_bundle", message, _WHOLE_BUNDLE, Origin(str(path)))
        self._texts: dict[str, str] = {
            name: resource["content"] for name, resource in content["resources"].items()
        }
        commit = content.get("git_commit")
        super().__init__(content["data"], commit if isinstance(commit, str) else None)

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
        raise Failure.of("invalid_bundle", message, _WHOLE_BUNDLE, Origin(file, line)) from None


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
