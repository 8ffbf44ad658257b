"""Parses YAML or JSON into mappings that remember their lines.

Scalars stay text, so that YAML cannot turn the account id 012345670123 into a number or the tag
value `no` into false. The model that reads a field decides its type.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import yaml

from moorings.problems import Failure, Origin, Problem
from moorings.support.encoding import decode

MAX_FILE_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 64
MAX_ALIASED_VALUES = 200_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)
_STANDARD_TAGS = "tag:yaml.org,2002:"
_MERGE_KEY = "<<"
# Pasted text brings these along, and no editor shows them.
_INVISIBLE = "\u200b\u2060\ufeff"
_SURROGATE_PAIR = re.compile(r"\\\\|(\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2})", re.IGNORECASE)
_CULPRITS = {
    "\t": "Use spaces in place of the tab.",
    "\u00a0": "Use a plain space in place of the no-break space.",
    "```": "Remove the Markdown fence.",
}

Value: TypeAlias = "Node | list[Value] | str | None"


class Trimmed(str):
    """A scalar that had space around it, which matters in a template and nowhere else."""

    exact: str


class Quoted(str):
    """Text that would be a flag or a number without its quotes. Only templates need to know."""


class Node(dict[str, Value]):
    __slots__ = ("file", "line", "lines", "path")

    def __init__(self, file: str, line: int, path: str) -> None:
        self.file = file
        self.line = line
        self.path = path
        self.lines: dict[str, int] = {}

    def origin(self, key: str = "") -> Origin:
        field = ".".join(part for part in (self.path, key) if part)
        return Origin(self.file, self.lines.get(key, self.line), field)


def scalar(written: str, *, is_quoted: bool = False) -> str:
    text = written.strip().strip(_INVISIBLE)
    if text == written:
        return Quoted(text) if is_quoted and unquoted(text) != text else text
    trimmed = Trimmed(text)
    trimmed.exact = written
    return trimmed


def unquoted(text: str) -> str | bool | int | float:
    """Returns a flag or a number as such. A number that would print otherwise, as 1.10, is text."""
    if _NUMBER.fullmatch(text) and str(number := json.loads(text)) == text:
        return cast(int | float, number)
    return _FLAGS.get(text.lower(), text)


def is_true(node: Node, key: str) -> bool:
    """Reads a switch as the models do, in a file that may not be valid."""
    return str(node.get(key)).lower() in ("true", "yes", "on", "1", "y", "t")


def nodes_in(value: Value) -> list[Node]:
    """Returns the mappings in a list, or none for any other value."""
    return [node for node in value if isinstance(node, Node)] if isinstance(value, list) else []


def values_in(value: Value) -> Iterator[Value]:
    """Yields the value, and all that it holds at any depth."""
    yield value
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from values_in(member)


def texts_in(value: Value) -> set[str]:
    """Returns each text in the value, as a model would read it."""
    return {text.strip() for text in values_in(value) if isinstance(text, str)}


def paths_in(value: Value) -> Iterator[str]:
    """Yields each text that starts with a slash, as a `$ref` or a resource file's name does."""
    return (text for text in values_in(value) if isinstance(text, str) and text.startswith("/"))


def parse_bytes(data: bytes, file: str) -> Node | None:
    if len(data) > MAX_FILE_BYTES:
        message = f"larger than {MAX_FILE_BYTES // 2**20} MiB"
        raise Failure.of("too_large", message, "Split the file.", Origin(file, 1))
    return parse(decode(data, file), file)


def parse(text: str, file: str) -> Node | None:
    """Returns the file's one mapping, or None if the file is empty."""
    if file.lower().endswith(".json"):
        text = _json_as_yaml(text)
    try:
        return _Builder(file).build(text)
    except yaml.MarkedYAMLError as error:
        raise _syntax_failure(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Failure.of(
            "invalid_syntax",
            "the file holds a control character",
            "Remove it.",
            Origin(file, line),
        ) from None


def _json_as_yaml(text: str) -> str:
    """Replaces the tabs and escaped surrogate pairs that YAML refuses. Keeps line numbers."""
    return _SURROGATE_PAIR.sub(
        lambda match: json.loads(f'"{match[1]}"') if match[1] else match[0],
        text.replace("\t", " "),
    )


def _syntax_failure(error: yaml.MarkedYAMLError, text: str, file: str) -> Failure:
    marks: list[Any] = [error.problem_mark, error.context_mark or error.problem_mark]
    line, start = (mark.line + 1 if mark else 1 for mark in marks)
    # Newer versions of libyaml reach a limit of their own first.
    if "nesting depth" in str(error.problem):
        return too_deep(Origin(file, line))
    message = f"not valid YAML or JSON: {error.problem}"
    if error.context and start != line:
        message += f" ({error.context} that starts on line {start})"
    remedy = "Check the indentation, quotes and brackets there."
    nearby = "".join(text.split("\n")[min(start, line) - 1 : line])
    remedy = next((hint for culprit, hint in _CULPRITS.items() if culprit in nearby), remedy)
    return Failure.of("invalid_syntax", message, remedy, Origin(file, line))


def too_deep(origin: Origin) -> Failure:
    return Failure.of("too_large", f"nested more than {MAX_DEPTH} deep", "Flatten it.", origin)


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not been read yet."""

    value: "Node | list[Value]"
    path: str
    anchor: str | None
    values_before: int
    key: str | None = None


class _Builder:
    """Builds nodes from YAML events, so limits apply before a hostile file costs time or memory."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Value, int]] = {}
        self._values = 0
        self._aliased_values = 0
        self._line = 1
        self._root: Node | None = None
        self._duplicates: list[Problem] = []

    def build(self, text: str) -> Node | None:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            self._line = event.start_mark.line + 1  # type: ignore[union-attr]
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._start(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end()
            elif isinstance(event, yaml.AliasEvent):
                self._alias(str(event.anchor))
        if self._duplicates:
            raise Failure(*self._duplicates)
        return self._root

    def _scalar(self, event: yaml.ScalarEvent) -> None:
        self._check_tag(event.tag)
        is_null = event.implicit[0] and event.value in _NULLS and not self._expects_key()
        value = None if is_null else scalar(event.value, is_quoted=not event.implicit[0])
        self._values += 1
        if event.anchor:
            self._anchors[event.anchor] = value, 1
        self._add(value)

    def _start(self, event: yaml.CollectionStartEvent) -> None:
        self._check_tag(event.tag)
        if len(self._open) >= MAX_DEPTH:
            raise too_deep(Origin(self._file, self._line))
        path = self._next_path()
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        value: Node | list[Value] = Node(self._file, self._line, path) if is_mapping else []
        self._add(value)
        self._open.append(_Open(value, path, event.anchor, self._values))
        self._values += 1

    def _end(self) -> None:
        closed = self._open.pop()
        if isinstance(closed.value, Node) and _MERGE_KEY in closed.value:
            self._merge(closed.value)
        if closed.anchor:
            self._anchors[closed.anchor] = closed.value, self._values - closed.values_before

    def _alias(self, name: str) -> None:
        if name not in self._anchors:
            raise self._fail(
                "invalid_syntax",
                f"alias *{name} has no finished anchor &{name} above it",
                "Define the anchor first, or quote the value if the * is part of it.",
            )
        value, size = self._anchors[name]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
            raise self._fail("too_large", message, "Use fewer aliases inside aliases.")
        self._add(value)

    def _merge(self, node: Node) -> None:
        self._line = node.lines[_MERGE_KEY]
        merged = node.pop(_MERGE_KEY)
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Node):
                raise self._fail("invalid_syntax", "<< merges mappings only", "Name a mapping.")
            for key, value in source.items():
                if key not in node:
                    node[key], node.lines[key] = value, source.lines[key]

    def _add(self, value: Value) -> None:
        if not self._open:
            self._set_root(value)
            return
        parent = self._open[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is None:
            parent.key = self._new_key(parent.value, value)
        else:
            parent.value[parent.key] = value
            parent.key = None

    def _new_key(self, node: Node, key: Value) -> str:
        if not isinstance(key, str):
            remedy = "Quote the value if it starts with a brace or a bracket."
            raise self._fail("invalid_syntax", "a key must be plain text", remedy)
        first_line = node.lines.get(key)
        node.lines[key] = self._line
        if first_line is not None:
            message = f"`{key}` is already set on line {first_line}"
            problem = Problem("duplicate_key", message, "Keep one of the two.", node.origin(key))
            self._duplicates.append(problem)
        return key

    def _set_root(self, value: Value) -> None:
        if value is None:
            return
        if self._root is not None:
            raise self._fail("invalid_syntax", "a second document starts", "Give it its own file.")
        if not isinstance(value, Node):
            remedy = "Write one mapping that starts with `$schema:`."
            raise self._fail("invalid_syntax", "the file is not a mapping", remedy)
        self._root = value

    def _expects_key(self) -> bool:
        parent = self._open[-1] if self._open else None
        return parent is not None and isinstance(parent.value, Node) and parent.key is None

    def _next_path(self) -> str:
        if not self._open:
            return ""
        parent = self._open[-1]
        if isinstance(parent.value, list):
            return f"{parent.path}[{len(parent.value)}]"
        return f"{parent.path}.{parent.key}" if parent.path else str(parent.key)

    def _check_tag(self, tag: str | None) -> None:
        if tag and not tag.startswith(_STANDARD_TAGS):
            remedy = "Remove it, or quote the value if the ! is part of it."
            raise self._fail("invalid_syntax", f"unknown YAML tag {tag}", remedy)

    def _fail(self, code: str, message: str, remedy: str) -> Failure:
        return Failure.of(code, message, remedy, Origin(self._file, self._line))
