"""Runs the Pulumi CLI on the user's terminal, in a stack's workspace."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from moorings.engine.automation import checkpoints, own_project
from moorings.engine.automation.plain_commands import is_harmless
from moorings.engine.automation.pulumi_cli import umask_for
from moorings.engine.automation.workspace import Workspace
from moorings.engine.program import PROGRAM_FILE, Program

_FILE_OPTIONS = ("--file", "--out", "--plan", "--save-plan", "--import-file")


def run_attached(
    workspace: Workspace,
    arguments: Sequence[str],
    program: Program | None,
    variables: Mapping[str, str],
) -> int:
    """Returns the CLI's exit code."""
    extra = {"PULUMI_PYTHON_CMD": sys.executable, **variables}
    if program:
        program_file = workspace.folder / "program"
        program_file.write_bytes(pickle.dumps((program, own_project.unused_edits())))
        extra[PROGRAM_FILE] = str(program_file)
    _lay_out_project(workspace.folder)
    workspace.select()
    command = [workspace.run.cli.command, *_with_absolute_files(arguments)]
    code = _wait_for(command, workspace.folder, workspace.environment() | extra)
    if code == 0 and not is_harmless(arguments) and (store := workspace.backend.store):
        checkpoints.Files(store).note_removal(workspace.stack)
    return code


def _wait_for(command: Sequence[str], folder: Path, env: dict[str, str]) -> int:
    process = subprocess.Popen(command, cwd=folder, env=env, umask=umask_for(env))
    # A terminal sends its Ctrl-C to the CLI itself, which needs the keys until it has drained.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: process.send_signal(signal.SIGINT))
    return process.wait()


def _lay_out_project(folder: Path) -> None:
    """Copies the working folder's `Pulumi.yaml` and `stacks/`, or writes an equivalent."""
    if own_project.has_own_project():
        shutil.copyfile(own_project.PROJECT_FILE, folder / own_project.PROJECT_FILE)
        shutil.copytree(own_project.PROGRAM_FOLDER, folder / own_project.PROGRAM_FOLDER)
    else:
        (folder / "__main__.py").write_text(own_project.BUILT_IN_PROGRAM)


def _with_absolute_files(arguments: Sequence[str]) -> Iterator[str]:
    """Makes file names absolute, since the CLI runs in a folder that is thrown away."""
    for previous, argument in zip(("", *arguments), arguments, strict=False):
        option, equals, value = argument.partition("=")
        if previous in _FILE_OPTIONS:
            yield os.path.abspath(argument)
        elif equals and option in _FILE_OPTIONS:
            yield f"{option}={os.path.abspath(value)}"
        else:
            yield argument
