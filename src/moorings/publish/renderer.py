"""The process in which templates run: one line of JSON in, one line out.

Jinja's sandbox limits what a template can reach, but not its time or memory. A process can be held
to both. Run as a file, with no imports from the package, to keep its start short.
"""

import base64
import contextlib
import hashlib
import itertools
import json
import resource
import signal
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast
from urllib.parse import quote, unquote

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

_CPU_SECONDS = 2
_MEMORY_BYTES = 512 * 2**20
_LONGEST_RESULT = 2**20
_MOST_PATHS = 200
_TRIPLE_BRACES = "{{# triple braces #}}"


class _Group(dict[str, Any]):
    """The values whose dotted names share a prefix."""


class _NoSuchName(UndefinedError):
    pass


class _NotText(Exception):
    pass


class _NeedsSecret(Exception):
    pass


class _Strict(StrictUndefined):
    """Tells an undefined name from a lookup that fails only for some values."""

    __slots__ = ()

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        owner, name = self._undefined_obj, self._undefined_name
        if name is not None and (owner is missing or isinstance(owner, _Group)):
            self._undefined_exception = _NoSuchName
            self._undefined_hint = str(name)


class _Base64Block(Extension):
    tags = {"b64encode"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = parser.stream.expect("name").lineno
        body = parser.parse_statements(("name:endb64encode",), drop_needle=True)
        return nodes.FilterBlock(
            body, nodes.Filter(None, "_block64", [], [], None, None), lineno=line
        )


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # Or `db.keys` would be the method of a dict.
        if isinstance(obj, _Group) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def _printable(value: Any) -> Any:
    if not isinstance(value, str | int | float | Undefined | None):
        raise _NotText
    return value


def _printable_data(value: Any) -> Any:
    """Admits lists and mappings too, which qontract-reconcile prints in Python's form."""
    if not isinstance(value, list | dict):
        return _printable(value)
    for member in [*value, *value.values()] if isinstance(value, dict) else value:
        # Python's form of an undefined name is a word, not an error.
        _printable_data(str(member) if isinstance(member, Undefined) else member)
    return value


def _hash_list(values: Iterable[object]) -> str:
    """Hashes as qontract-reconcile's `hash_list` does, whose results are in existing Secrets."""
    return hashlib.sha256("".join(["a", *sorted(map(str, values))]).encode()).hexdigest()


def _flattened(values: Mapping[str, Any], parent_key: str = "", sep: str = ".") -> dict[str, str]:
    """Returns nested values as text under joined keys. Nulls are left out."""
    flat: dict[str, str] = {}
    for key, value in values.items():
        name = sep.join((parent_key, key)) if parent_key else key
        if isinstance(value, Mapping):
            flat |= _flattened(value, name, sep)
        elif value is not None:
            flat[name] = str(value)
    return flat


def _from_yaml(text: object) -> Any:
    import yaml

    return yaml.safe_load(str(text))


def _environment() -> _Environment:
    environment = _Environment(
        undefined=_Strict,
        extensions=[_Base64Block],
        finalize=_printable,
        keep_trailing_newline=True,
    )
    escaping: dict[str, Callable[..., str]] = {"urlescape": quote, "urlunescape": unquote}
    environment.globals |= {**escaping, "hash_list": _hash_list, "flatten_dict": _flattened}
    environment.filters |= {
        **escaping,
        "json_to_dict": lambda text: json.loads(str(text)),
        "yaml_to_dict": _from_yaml,
        "str_format": lambda value, format: str(format) % value,
        "_block64": lambda text: base64.b64encode(textwrap.dedent(text).encode()).decode(),
    }
    # A result that differs each time would restart workloads on every run.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


def _reader_of(source: str, environment: _Environment) -> _Environment:
    """Returns the environment for a whole template. A path in it always has the usual tags."""
    if source.startswith(_TRIPLE_BRACES):
        return environment.overlay(
            "{{%", "%}}", "{{{", "}}}", "{{#", "#}}", finalize=_printable_data
        )
    return environment


def _nested(values: Mapping[str, str]) -> _Group:
    root = _Group()
    for name, value in values.items():
        *parents, last = name.split(".")
        group = root
        for parent in parents:
            group = group.setdefault(parent, _Group())
        group[last] = value
    return root


def _render(environment: _Environment, request: Mapping[str, Any]) -> str:
    variables = _nested(request["values"])

    def vault(path: str, key: str, version: Any = None, allow_not_found: bool = False) -> Any:
        # Only what the template itself spells out: an output's value is never a template.
        place = [
            environment.from_string(part).render(variables) if part in request["source"] else part
            for part in map(str, (path, key))
        ]
        wanted = [*place, None if version is None else int(version), bool(allow_not_found)]
        for lookup, value in request["secrets"]:
            if lookup == wanted:
                return value
        raise _NeedsSecret(*wanted)

    source = request["source"]
    text = _reader_of(source, environment).from_string(source).render({**variables, "vault": vault})
    if len(text.encode()) > _LONGEST_RESULT:
        raise MemoryError
    return text


class _Paths:
    """Finds in a template's source the paths that it may pass to `vault()`, in any branch."""

    def __init__(self, environment: _Environment, request: Mapping[str, Any]) -> None:
        self._environment = environment
        self._tree = _reader_of(request["source"], environment).parse(request["source"])
        self._unknown: str = request["unknown"]
        assigned = {name.name for name in self._tree.find_all(nodes.Name) if name.ctx != "load"}
        self._values = {k: v for k, v in _nested(request["values"]).items() if k not in assigned}

    def find(self) -> list[str]:
        calls = [call for call in self._tree.find_all(nodes.Call) if _is_vault(call.node)]
        paths = set()
        for call in calls:
            named = [*call.args, *(kw.value for kw in call.kwargs if kw.key == "path")]
            for text in self._texts(named[0]) if named else [self._unknown]:
                paths.update(self._inner(text))
        # Under another name, its calls cannot be told from others.
        if sum(map(_is_vault, self._tree.find_all(nodes.Name))) > len(calls):
            paths.add(self._unknown)
        return sorted(paths)

    def _inner(self, text: str) -> list[str]:
        """Returns the texts that a path may render to, since a path is a template too."""
        try:
            body = self._environment.parse(text).body
        except TemplateSyntaxError:
            return [text]
        if len(body) == 1 and isinstance(body[0], nodes.Output):
            return self._joined(body[0].nodes)
        return [self._unknown]

    def _joined(self, parts: Iterable[nodes.Expr]) -> list[str]:
        every = itertools.product(*map(self._texts, parts))
        texts = ["".join(one) for one in itertools.islice(every, _MOST_PATHS + 1)]
        if len(texts) > _MOST_PATHS:
            raise OverflowError
        return texts

    def _texts(self, node: nodes.Expr) -> list[str]:
        if isinstance(node, nodes.TemplateData):
            return [node.data]
        if isinstance(node, nodes.Concat):
            return self._joined(node.nodes)
        if isinstance(node, nodes.Add):
            return self._joined([node.left, node.right])
        if isinstance(node, nodes.CondExpr):
            return [*self._texts(node.expr1), *(self._texts(node.expr2) if node.expr2 else [""])]
        if any(self._unknown in str(self._value(part)) for part in _variables_in(node)):
            return [self._unknown]
        return [str(self._value(node))]

    def _value(self, node: nodes.Expr) -> str:
        tree = nodes.Template([nodes.Output([node])]).set_lineno(1)
        tree.set_environment(self._environment)
        try:
            return self._environment.from_string(cast(nodes.Template, tree)).render(self._values)
        except Exception:  # noqa: BLE001
            return self._unknown


def _is_vault(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) and node.name == "vault"


def _variables_in(node: nodes.Node) -> Iterator[nodes.Expr]:
    """Yields each variable that the node uses, with its dotted parts."""
    if isinstance(node, nodes.Name) or (
        isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name)
    ):
        yield node
    else:
        for child in node.iter_child_nodes():
            yield from _variables_in(child)


def _line_of(error: Exception) -> int | None:
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_code.co_filename == "<template>"), None)


def _answer(environment: _Environment, request: Mapping[str, Any]) -> dict[str, Any]:
    """Answers one request. Only errors about the source are quoted: others may hold a value."""
    try:
        _reader_of(request["source"], environment).from_string(request["source"])
    except TemplateSyntaxError as error:
        return {"fault": "syntax", "detail": error.message, "line": error.lineno}
    except (RecursionError, MemoryError, SyntaxError, ValueError):
        return {"fault": "limit"}
    try:
        if "unknown" in request:
            return {"paths": _Paths(environment, request).find()}
        return {"text": _render(environment, request)}
    except _NeedsSecret as need:
        return {"needs": need.args}
    except _NoSuchName as error:
        name = str(error) if str(error) in request["source"] else "…"
        return {"fault": "undefined", "detail": name, "line": _line_of(error)}
    except _NotText as error:
        return {"fault": "not_text", "line": _line_of(error)}
    except SecurityError as error:
        return {"fault": "unsafe", "line": _line_of(error)}
    except (RecursionError, MemoryError, OverflowError):
        return {"fault": "limit"}
    except Exception as error:  # noqa: BLE001
        return {"fault": "value", "detail": type(error).__name__, "line": _line_of(error)}


def main() -> None:
    # macOS refuses this limit; the timer still holds there.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    environment = _environment()
    print("{}", flush=True)
    for line in sys.stdin:
        # Unhandled, its signal ends the process even within one long operation.
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        print(json.dumps(_answer(environment, json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
