"""`terraform-repos` as a function."""

import contextlib
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moorings.context import Context
from moorings.inventory.checks import doubts_about_everything
from moorings.problems import Failure, errors_in
from moorings.read_only import refuse_writing
from moorings.report.files import write_text
from moorings.secret_checks import check_repo_variables
from moorings.settings import Settings
from moorings.terraform_repos.comment import DiffComment
from moorings.terraform_repos.compare import Comparison, compare
from moorings.terraform_repos.declared import declared_repos
from moorings.terraform_repos.store import RecordStore
from moorings.terraform_repos.work_list import as_text, discard, work_list

_STDERR = 2


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    output_file: Path | None = None
    validate_git: bool = True
    comment: bool = False
    executor: str | None = None
    """A command that works through the output file. Records are stored only if it succeeds."""


@dataclass(frozen=True)
class Result:
    comparison: Comparison
    work_list: dict[str, Any]


def reconcile(settings: Settings, options: Options, deliver: Callable[[str], None]) -> Result:
    """Checks all, hands the work over, and only then stores it, so that a failure is retried.

    `deliver` gets the work list, if there is work and no output file.
    """
    if options.output_file:
        discard(options.output_file)
    command = _command(options)
    if not options.dry_run:
        refuse_writing(settings)
    comment = DiffComment(settings) if options.comment else None
    try:
        context = Context(settings)
        store = RecordStore(context)
        comparison = _checked(context, store, options)
    except Failure:
        # Else the comment would go on showing an earlier commit's links.
        with contextlib.suppress(Failure):
            if comment:
                comment.show(())
        raise
    if comment:
        comment.show(comparison.work)
    records = [work.repo.record for work in comparison.work]
    document = work_list(records, dry_run=options.dry_run)
    if records and options.output_file:
        write_text(options.output_file, as_text(document), "--output-file")
    elif records:
        deliver(as_text(document))
    if records and command:
        _execute(command)
    if not options.dry_run:
        for record in (*records, *comparison.refreshed):
            store.put(record)
        for name in comparison.obsolete:
            store.remove(name)
    return Result(comparison, document)


def _checked(context: Context, store: RecordStore, options: Options) -> Comparison:
    repos, faults = declared_repos(context.inventory)
    faults += check_repo_variables(context.inventory, context.secrets.logins)
    if faults := [*doubts_about_everything(context.inventory), *faults]:
        raise Failure(*faults)
    comparison = compare(repos, store.read())
    problems = list(comparison.problems)
    if options.validate_git and comparison.work:
        from moorings.terraform_repos.refs import check_refs

        problems += check_refs(context, [work.repo.file for work in comparison.work])
    if errors_in(problems):
        raise Failure(*problems)
    return comparison


def _command(options: Options) -> list[str]:
    if options.executor is None:
        return []
    if options.output_file is None:
        raise Failure.of("usage", "--executor has no file to read", "Pass --output-file too.")
    with contextlib.suppress(ValueError):
        if command := shlex.split(options.executor):
            return command
    raise Failure.of("usage", "--executor is not a command", "Check its quotes.")


def _execute(command: list[str]) -> None:
    remedy = "No record was stored, so the next run lists the same work."
    try:
        code = subprocess.run(command, stdout=_STDERR, check=False).returncode
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}"
        raise Failure.of("executor_failed", message, remedy) from None
    if code:
        raise Failure.of("executor_failed", f"{command[0]} exited with {code}", remedy)
