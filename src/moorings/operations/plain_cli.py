"""Runs the plain Pulumi CLI on a stack, with its backend, credentials and program."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from moorings.contract.identities import reach
from moorings.contract.names import PROJECT
from moorings.engine.automation import checkpoints
from moorings.engine.automation.plain_commands import is_harmless, runs_the_program
from moorings.engine.automation.pulumi_cli import umask_for
from moorings.engine.planning.prepare import prepare
from moorings.engine.program import PROGRAM_FILE, Program
from moorings.engine.stacks.stack import Stack
from moorings.inventory.checks import doubts_about_everything
from moorings.problems import Failure, errors_in

_FILE_OPTIONS = ("--file", "--out", "--plan", "--save-plan", "--import-file")
_MAIN = "from moorings.engine.program import run_prepared\n\nrun_prepared()\n"


def run_plain(stack: Stack, arguments: Sequence[str]) -> int:
    workspace, settings = stack.workspace, stack.context.settings
    may_write, needs_program = not is_harmless(arguments), runs_the_program(arguments)
    if may_write and (settings.is_deletion_standing or not settings.enable_deletion):
        message = "the plain CLI has no gate, and this is not one of its commands that only read"
        raise Failure.of("refused", message, "Pass --enable-deletion before the `--`.")
    if may_write:
        workspace.make_private()
    _allow_recorded_logins(stack)
    extra = {"PULUMI_PYTHON_CMD": sys.executable}
    if needs_program:
        program_file = workspace.folder / "program"
        program_file.write_bytes(pickle.dumps(_program(stack)))
        extra[PROGRAM_FILE] = str(program_file)
    _lay_out_project(workspace.folder)
    workspace.select()
    command = [workspace.run.cli.command, *_with_absolute_files(arguments)]
    with contextlib.ExitStack() as held:
        try:
            extra |= held.enter_context(stack.session())
        except Failure:
            # Mending the state needs no token.
            if needs_program:
                raise
        code = _wait_for(command, workspace.folder, workspace.environment() | extra)
    if may_write and code == 0 and (store := workspace.backend.store):
        checkpoints.Files(store).note_removal(stack.name)
    return code


def _wait_for(command: Sequence[str], folder: Path, env: dict[str, str]) -> int:
    process = subprocess.Popen(command, cwd=folder, env=env, umask=umask_for(env))
    # A terminal sends its Ctrl-C to the CLI itself, which needs the keys until it has drained.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: process.send_signal(signal.SIGINT))
    return process.wait()


def _program(stack: Stack) -> Program:
    context = stack.context
    desires = stack.integration.desire(context, {stack.unit: stack.state})
    desired = desires.stacks[stack.unit]
    if errors := errors_in([*doubts_about_everything(context.inventory), *desired.problems]):
        raise Failure(*errors)
    prepared = prepare(stack, desired)
    if prepared.start is not prepared.stored:
        message = f"stack {stack.name} needs an edit of its state that the plain CLI cannot make"
        raise Failure.of("state_outdated", message, "Run `moorings apply` first.")
    stack.workspace.allow(p.identity.login for p in prepared.program.providers.values())
    return prepared.program


def _allow_recorded_logins(stack: Stack) -> None:
    """This command is for mending, so it also runs when some account cannot be reached."""
    for item in stack.state.items.values():
        for scope in item.scopes():
            with contextlib.suppress(Failure):
                stack.workspace.allow([reach(stack.context, scope).identity.login])


def _lay_out_project(folder: Path) -> None:
    """The working folder's own `Pulumi.yaml` and `stacks/` if it has them, or their equal."""
    own_project, own_program = Path("Pulumi.yaml"), Path("stacks")
    if own_project.is_file() and own_program.is_dir():
        with contextlib.suppress(yaml.YAMLError, AttributeError):
            if yaml.safe_load(own_project.read_text()).get("name") == PROJECT:
                shutil.copyfile(own_project, folder / own_project)
                shutil.copytree(own_program, folder / own_program)
                return
    (folder / "__main__.py").write_text(_MAIN)


def _with_absolute_files(arguments: Sequence[str]) -> Iterator[str]:
    """The CLI runs in a throwaway folder, where an exported state would be lost."""
    for previous, argument in zip(("", *arguments), arguments, strict=False):
        option, equals, value = argument.partition("=")
        if previous in _FILE_OPTIONS:
            yield os.path.abspath(argument)
        elif equals and option in _FILE_OPTIONS:
            yield f"{option}={os.path.abspath(value)}"
        else:
            yield argument
