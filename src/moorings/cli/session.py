"""One command's settings and output.

`--help` imports this module, so what only a running command needs is imported in functions.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from moorings.problems import Failure, Problem, errors_in, in_reading_order
from moorings.support.markdown import code_block
from moorings.support.words import harmless

if TYPE_CHECKING:
    from rich.text import Text

    from moorings.engine.progress import Progress
    from moorings.settings import Settings

FORMAT_VERSION = 1


class Session:
    settings: "Settings"

    def __init__(self, flags: Mapping[str, Any]) -> None:
        from rich.console import Console

        self.flags = flags
        self.out = Console(soft_wrap=True, highlight=False, emoji=False)
        self.err = Console(stderr=True, soft_wrap=True, highlight=False, emoji=False)
        # These apply until the settings are loaded, so an error in the settings has a format.
        self._format = flags.get("format") or os.environ.get("MOORINGS_FORMAT")
        self._log_format = flags.get("log_format") or os.environ.get("MOORINGS_LOG_FORMAT")

    def load_settings(self) -> None:
        self.settings = self.settings_from(self.flags["config"])
        self._format, self._log_format = self.settings.format, self.settings.log_format

    def settings_from(self, file: Path | None) -> "Settings":
        from moorings.settings import Settings, load_settings

        flags = {k: v for k, v in self.flags.items() if k in Settings.model_fields and v != ()}
        return load_settings(file, **flags)

    @property
    def wants_json(self) -> bool:
        return self._format == "json"

    @property
    def wants_markdown(self) -> bool:
        return self._format == "markdown"

    def progress(self, *, live: bool = True) -> "Progress":
        from moorings.report.progress import JsonProgress, PlainProgress

        if self._log_format == "json":
            return JsonProgress()
        if not (live and self.err.is_terminal) or self.err.is_dumb_terminal or os.environ.get("CI"):
            return PlainProgress(self.err)
        from moorings.report.live_progress import LiveProgress

        return LiveProgress(self.err)

    def complain(self, problems: Iterable[Problem]) -> None:
        """Prints problems on stderr, in the format of the log."""
        from moorings.report.problems import problem_lines

        if self._log_format == "json":
            for problem in problems:
                self.progress().problem(problem)
        else:
            self.print(problem_lines(problems), to_stderr=True)

    def print_failure(self, problems: Sequence[Problem]) -> None:
        """Prints what stopped the command, also on stdout if a document is expected there."""
        from moorings.report.problems import problem_lines

        if self.wants_json:
            print(as_json({"stacks": []}, problems))
        elif self.wants_markdown:
            self.print_result(problem_lines(problems))
        self.complain(problems)

    def print_result(self, lines: Iterable["Text | str"]) -> None:
        """Prints lines on stdout. With `--format markdown` they go into a code block."""
        if self.wants_markdown:
            print(code_block(map(str, lines)))
        else:
            self.print(lines)

    def print(self, lines: Iterable["Text | str"], *, to_stderr: bool = False) -> None:
        from rich.text import Text

        for line in lines:
            text = Text(line) if isinstance(line, str) else line
            text.plain = harmless(text.plain)
            (self.err if to_stderr else self.out).print(text)

    def finish(
        self,
        document: Mapping[str, Any],
        lines: Iterable["Text | str"],
        problems: Iterable[Problem] = (),
        *,
        shown: bool = False,
        otherwise: int = 0,
    ) -> None:
        """Prints a result and exits, with 1 if it has errors. `shown`: the lines include them."""
        found = in_reading_order(problems)
        if self.wants_json:
            print(as_json(document, found))
        else:
            self.print_result(lines)
            self.complain(() if shown else found)
        raise typer.Exit(1 if errors_in(found) else otherwise)

    def require_consent(self, yes: bool) -> None:
        """Fails without a terminal or `--yes`. Call it before the work, so a job fails at once."""
        if not yes and not sys.stdin.isatty():
            raise Failure.of("usage", "there is no terminal to ask on", "Pass --yes.")

    def ask(self, question: str) -> bool:
        self.err.print(f"{question} Type yes to go ahead: ", end="", markup=False)
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def as_json(document: Mapping[str, Any], problems: Iterable[Problem] | None = None) -> str:
    """Returns the document with its format version and, if given, its errors and warnings."""
    from moorings.report.problems import problems_json

    listed = {} if problems is None else problems_json(problems)
    return json.dumps({"format_version": FORMAT_VERSION, **document, **listed}, indent=2)
