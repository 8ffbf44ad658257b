"""What every command does around its work: settings in, results and errors out."""

import contextlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import typer
from rich.console import Console
from rich.text import Text

from moorings.engine.progress import Progress
from moorings.problems import Failure, Problem, bug, errors_in, in_reading_order
from moorings.report.json_logs import JsonProgress
from moorings.report.problems import problem_lines, problems_json
from moorings.report.progress import PlainProgress, progress_on
from moorings.settings import Settings, load_settings
from moorings.support.markdown import code_block
from moorings.support.redaction import scrub
from moorings.support.words import harmless

FORMAT_VERSION = 1

_EXIT_CODES = {"usage": 2, "refused": 3}


class Session:
    settings: Settings

    def __init__(self, wants_json: bool) -> None:
        self.wants_json = wants_json
        self.wants_markdown = False
        self.wants_json_logs = False
        self.out = Console(soft_wrap=True, highlight=False)
        self.err = Console(stderr=True, soft_wrap=True, highlight=False)

    def choose_formats(self, format: object, log_format: object) -> None:
        self.wants_json, self.wants_markdown = format == "json", format == "markdown"
        self.wants_json_logs = log_format == "json"

    def progress(self, *, live: bool = True) -> Progress:
        if self.wants_json_logs:
            return JsonProgress()
        return progress_on(self.err) if live else PlainProgress(self.err)

    def complain(self, problems: Iterable[Problem]) -> None:
        if self.wants_json_logs:
            for problem in problems:
                JsonProgress().problem(problem)
        else:
            self.print(problem_lines(problems), to_stderr=True)

    def print_result(self, lines: Iterable[Text | str]) -> None:
        """Text that has no Markdown of its own goes into a code block."""
        if self.wants_markdown:
            print(code_block(map(str, lines)))
        else:
            self.print(lines)

    def print(self, lines: Iterable[Text | str], *, to_stderr: bool = False) -> None:
        for line in lines:
            text = Text(line) if isinstance(line, str) else line
            text.plain = harmless(text.plain)
            (self.err if to_stderr else self.out).print(text)

    def print_json(self, document: Mapping[str, Any]) -> None:
        print(as_json(document))

    def finish(
        self,
        document: Mapping[str, Any],
        lines: Iterable[Text | str],
        problems: Iterable[Problem],
        *,
        shown: bool = False,
        otherwise: int = 0,
    ) -> None:
        """Print a result, and exit with 1 if it has errors. `shown`: the lines hold them."""
        found = in_reading_order(problems)
        if self.wants_json:
            self.print_json({**document, **problems_json(found)})
        else:
            self.print_result(lines)
            self.complain(() if shown else found)
        raise typer.Exit(1 if errors_in(found) else otherwise)

    def require_consent(self, yes: bool) -> None:
        """Checked before the work, so that a job without a terminal fails at once."""
        if not yes and not sys.stdin.isatty():
            raise Failure.of("usage", "there is no terminal to ask on", "Pass --yes.")

    def ask(self, question: str) -> bool:
        self.err.print(f"{question} Type yes to go ahead: ", end="", markup=False)
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def as_json(document: Mapping[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **document}, indent=2)


@contextlib.contextmanager
def session(
    context: typer.Context,
    *,
    with_settings: bool = True,
    on_failure: Callable[[Session, Sequence[Problem]], None] | None = None,
) -> Iterator[Session]:
    """Every parameter of the command that is named like a setting overrides that setting."""
    params = context.params
    current = Session(wants_json=False)
    current.choose_formats(
        params.get("format") or os.environ.get("MOORINGS_FORMAT"),
        params.get("log_format") or os.environ.get("MOORINGS_LOG_FORMAT"),
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        if with_settings:
            flags = {
                name: v for name, v in params.items() if name in Settings.model_fields and v != ()
            }
            current.settings = load_settings(params.get("config"), **flags)
            current.choose_formats(current.settings.format, current.settings.log_format)
        yield current
    except (typer.Exit, BrokenPipeError):
        raise
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        if params.get("debug"):
            print(scrub(traceback.format_exc()), file=sys.stderr)
        problems = in_reading_order(_problems_of(error))
        if current.wants_json:
            current.print_json({"stacks": [], **problems_json(problems)})
        elif current.wants_markdown:
            current.print_result(problem_lines(problems))
        current.complain(problems)
        if on_failure and not isinstance(error, KeyboardInterrupt):
            on_failure(current, problems)
        raise typer.Exit(min(_EXIT_CODES.get(problem.code, 1) for problem in problems)) from None


def _problems_of(error: BaseException) -> tuple[Problem, ...]:
    if isinstance(error, Failure):
        return error.problems
    if isinstance(error, KeyboardInterrupt):
        return (Problem("interrupted", "interrupted"),)
    return (bug(error),)
