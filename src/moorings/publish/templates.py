"""Renders an inventory's Jinja templates, which on a merge request are untrusted.

No message from here holds a value, nor anything that a template has worked out from one.
"""

import atexit
import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from moorings.clients.allowed import NOT_ALLOWED
from moorings.clients.secrets import Secrets
from moorings.inventory.access import SecretRef
from moorings.problems import Failure, Origin, Problem, noted_in

INVALID_TEMPLATE = "invalid_template"

COMPUTED = "…"
"""In a path from `paths_read`, a part that is known only when the template is rendered."""

Scalar = str | int | float | None

_STAND_IN = "1"
_MOST_LOOKUPS = 20
_SECRET_PATH = re.compile(r"(?!.*(^|/)\.\.?(/|$))[^/?#]+(/[^/?#]+)+")
_FAULTS = {
    "syntax": ("is not valid Jinja: {}", "Correct it."),
    "undefined": ("uses `{}`, which is not defined", "It can use: {}."),
    "not_text": ("prints something that is not text", "Name one value, or add `| tojson`."),
    "unsafe": ("reaches for something that templates may not use", "Take that out."),
    "limit": ("needs too much time, memory or room, or too many secrets", "Simplify it."),
    "value": ("fails on the actual values, with {}", "Check what it does with them."),
}


def render(
    template: Mapping[str, str],
    values: Mapping[str, Scalar],
    secrets: Secrets,
    origin: Origin | None = None,
) -> dict[str, str]:
    """Renders each entry of `template`. A value named `db.host` is `{{ db.host }}`."""
    _require_nestable(values, origin)
    return {
        key: _Entry(key, text, origin).render(values, secrets) for key, text in template.items()
    }


def foresee(
    template: Mapping[str, str],
    values: Mapping[str, str | None],
    secrets: Secrets,
    origin: Origin | None = None,
    untrusted: Collection[str] = (),
) -> dict[str, str | None]:
    """Renders for a preview. An entry that uses a value that is not known yet is None.

    So are the `untrusted` entries. They see only stand-ins, since whether a template fails can
    tell its author a secret bit by bit.
    """
    _require_nestable(values, origin)
    unknown = [name.split(".") for name, value in values.items() if value is None]
    filled = {name: _STAND_IN if value is None else value for name, value in values.items()}
    result: dict[str, str | None] = {}
    for key, text in template.items():
        entry = _Entry(key, text, origin)
        if key in untrusted or any(all(part in text for part in parts) for parts in unknown):
            entry.rehearse(dict.fromkeys(values, _STAND_IN), secrets)
            result[key] = None
        else:
            result[key] = entry.render(filled, secrets)
    return result


def check(
    template: Mapping[str, str], keys: Collection[str] | None, origin: Origin | None = None
) -> list[Problem]:
    """Returns the faults that show offline. `keys` is the values' names, or None if unknown."""
    problems: list[Problem] = []
    values = dict.fromkeys(keys or (), _STAND_IN)
    with noted_in(problems):
        _require_nestable(values, origin)
        for key, text in template.items():
            with noted_in(problems):
                _Entry(key, text, origin).rehearse(values, None, knows_names=keys is not None)
    return problems


def check_with(
    template: Mapping[str, str], values: Mapping[str, Any], origin: Origin | None = None
) -> list[Problem]:
    """Returns the faults that show offline, for values that are known and no secret."""
    problems: list[Problem] = []
    with noted_in(problems):
        _require_nestable(values, origin)
        for key, text in template.items():
            _Entry(key, text, origin).rehearse(values, None)
    return problems


def with_triple_braces(source: str) -> str:
    """Returns a template for a text whose tags are `{{{ }}}`, `{{% %}}` and `{{# #}}`."""
    # The renderer knows such a template by this comment.
    return "{{# triple braces #}}" + source


def within_json(source: str) -> str:
    """Returns a template that gives what qontract-reconcile makes of this one.

    That tool renders the JSON text of all templates and parses the result. So its tags see `\\n`
    and `\\"` for a line break and a quote, and a backslash in a value starts an escape.
    """
    return f"{{% filter yaml_to_dict %}}{json.dumps(source, ensure_ascii=False)}{{% endfilter %}}"


def as_qontract_rendered(source: str, values: Mapping[str, str | None]) -> str:
    """Returns `within_json(source)` if that works and gives other bytes, and else `source`."""
    filled = {name: _STAND_IN if value is None else value for name, value in values.items()}
    ours, theirs = (
        _RENDERER.ask({"source": text, "values": filled, "secrets": []})
        for text in (source, within_json(source))
    )
    return within_json(source) if "text" in theirs and theirs != ours else source


def paths_read(source: str, values: Mapping[str, str | None]) -> set[str]:
    """Returns the paths that a template may give to `vault()`, without reading any secret.

    The result may be shown, so `values` must hold no secret.
    """
    if "vault" not in source:
        return set()
    filled = {name: COMPUTED if value is None else value for name, value in values.items()}
    request = {"source": source, "values": filled}
    paths = {*_RENDERER.ask({**request, "unknown": COMPUTED}).get("paths", [COMPUTED])}
    # A trial finds what the text alone does not show, such as a path kept in a variable.
    found: list[tuple[list[Any], str]] = []
    while len(found) <= _MOST_LOOKUPS:
        if not (lookup := _RENDERER.ask({**request, "secrets": found}).get("needs")):
            break
        found.append((lookup, COMPUTED))
    return {path.strip("/") for path in (*paths, *(lookup[0] for lookup, _ in found))}


def line_of_read(source: str, path: str) -> int | None:
    """Returns the line that spells this Vault path out, or else the first that calls `vault()`."""
    found = re.search(rf"""["']/?{re.escape(path)}/?["']""", source)
    found = found or re.search(r"\bvault\s*\(", source)
    return source.count("\n", 0, found.start()) + 1 if found else None


def _require_nestable(names: Collection[str], origin: Origin | None) -> None:
    for name in sorted(names):
        parts = name.split(".")
        for parent in (".".join(parts[:length]) for length in range(1, len(parts))):
            if parent in names:
                message = f"a template cannot be given both `{parent}` and `{name}`"
                raise Failure.of(INVALID_TEMPLATE, message, "Rename one of them.", origin)


class _Entry:
    def __init__(self, key: str, source: str, origin: Origin | None) -> None:
        self._key = key
        self._source = source
        self._origin = origin

    def render(self, values: Mapping[str, Scalar], secrets: Secrets) -> str:
        answer = self._run(values, secrets, is_rehearsal=False)
        if "fault" in answer:
            raise self._failure(answer, values)
        return str(answer["text"])

    def rehearse(
        self, values: Mapping[str, str], secrets: Secrets | None, *, knows_names: bool = True
    ) -> None:
        """Renders with placeholder values, and fails only for faults that real ones would keep."""
        answer = self._run(values, secrets, is_rehearsal=True)
        excused = (None, "value") if knows_names else (None, "value", "undefined")
        if answer.get("fault") not in excused:
            raise self._failure(answer, values)

    def _run(
        self, values: Mapping[str, Scalar], secrets: Secrets | None, *, is_rehearsal: bool
    ) -> dict[str, Any]:
        """Runs the renderer. It has no credentials, so it is run again after each `vault()`."""
        found: list[tuple[list[Any], str | None]] = []
        while len(found) <= _MOST_LOOKUPS:
            request = {"source": self._source, "values": dict(values), "secrets": found}
            answer = _RENDERER.ask(request)
            if not (lookup := answer.get("needs")):
                # Where it fails on a secret says something about that secret.
                return answer | {"line": None} if found and not is_rehearsal else answer
            ref, is_optional = SecretRef(lookup[0].strip("/"), *lookup[1:3]), lookup[3]
            value: str | None = _STAND_IN
            if secrets and (self._spells_out(ref) or not is_rehearsal):
                value = self._look_up(ref, secrets, is_optional)
            found.append((lookup, _STAND_IN if is_rehearsal else value))
        return {"fault": "limit"}

    def _look_up(self, ref: SecretRef, secrets: Secrets, is_optional: bool) -> str | None:
        try:
            if not _SECRET_PATH.fullmatch(ref.path):
                message = f"`{ref.path}` is not a secret's path"
                raise Failure.of(INVALID_TEMPLATE, message, "Write the mount, then the path in it.")
            return secrets.exact(ref)
        except Failure as failure:
            problem = failure.problems[0]
        if is_optional and problem.code == "secret_not_found":
            return None
        unnamed = "may not be copied" if problem.code == NOT_ALLOWED else "is unreadable"
        cause = problem.message if self._spells_out(ref) else f"a secret that it names {unnamed}"
        message = f"the template for `{self._key}`: {cause}"
        line = line_of_read(self._source, ref.path) if self._spells_out(ref) else None
        raise Failure.of(problem.code, message, problem.remedy, self._at(line))

    def _at(self, line: int | None) -> Origin | None:
        """Returns the template's place, with this line if the template is a whole file."""
        is_file = self._source.startswith(with_triple_braces(""))
        return replace(self._origin, line=line) if self._origin and is_file else self._origin

    def _spells_out(self, ref: SecretRef) -> bool:
        return all(str(part or "") in self._source for part in (ref.path, ref.field, ref.version))

    def _failure(self, answer: Mapping[str, Any], names: Collection[str]) -> Failure:
        what, remedy = _FAULTS[answer["fault"]]
        return Failure.of(
            INVALID_TEMPLATE,
            f"the template for `{self._key}` {what.format(answer.get('detail'))}",
            remedy.format(", ".join([*sorted(names), "vault()"])),
            self._at(answer.get("line")),
        )


class _Renderer:
    """One process for all templates, started when the first needs it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self._stop)

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            try:
                line = self._exchange(f"{json.dumps(request)}\n")
            except BaseException:
                # Or the next template would get this one's answer.
                self._stop()
                raise
            if not line:
                self._stop()
            return dict(json.loads(line)) if line else {"fault": "limit"}

    def _start(self) -> None:
        self._stop()
        loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("renderer.py"))],
            env={**loader, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            # Ctrl-C lets stacks finish, and they still publish.
            start_new_session=True,
        )
        if not self._exchange(""):
            self._stop()
            message = "the process that renders templates did not start"
            raise Failure.of("renderer_failed", message, "Check that Jinja2 is installed.")

    def _exchange(self, line: str) -> str:
        """Sends a line and returns the reply, which is empty if the process has ended."""
        assert self._process is not None
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()
        return self._process.stdout.readline()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


_RENDERER = _Renderer()
