"""Runs the Pulumi CLI for the Automation API, in an environment and a process group of our own."""

import json
import re
import signal
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semver import VersionInfo

from moorings.clients.folder_access import umask_in
from moorings.engine.automation.environment import clean_environment
from moorings.engine.automation.scratch import scratch_folder
from moorings.problems import Failure, Problem
from moorings.support.concurrency import Once
from moorings.support.redaction import scrub

if TYPE_CHECKING:
    from pulumi import automation

OLDEST_VERSION = "3.125.0"
LOCKED = "stack_locked"

_SPARES_PROVIDERS = "3.259.0"
_EMPTY_ATTRS = re.compile(r"error: (failed to load checkpoint: )?EOF$", re.MULTILINE)
_NOISE = re.compile(r"^\s*(warning: using pulumi-|\[?resource plugin .* is expected)")


def umask_for(env: Mapping[str, str]) -> int:
    """Returns the umask that keeps a folder backend private, or -1 to leave it unchanged."""
    url = env.get("PULUMI_BACKEND_URL", "")
    folder = url.removeprefix("file://").partition("?")[0]
    return umask_in(Path(folder)) if url.startswith("file://") else -1


class PulumiCli:
    """Stands in for the SDK's `PulumiCommand`. A quiet run needs neither the SDK nor the CLI."""

    command = "pulumi"

    def __init__(self, known_version: str | None = None) -> None:
        """`known_version` saves asking the CLI again."""
        self._version: Once[VersionInfo] = Once(
            lambda: VersionInfo.parse(known_version) if known_version else self._ask_version()
        )
        self._lock = threading.Lock()
        self._deployment: subprocess.Popen[str] | None = None
        self._interrupted = False

    @property
    def version(self) -> VersionInfo:
        return self._version()

    @property
    def starts_every_provider(self) -> bool:
        """Returns whether it may start all of a state's providers, whatever its targets are."""
        return self.version.compare(_SPARES_PROVIDERS) < 0

    def run(
        self,
        args: list[str],
        cwd: str,
        additional_env: Mapping[str, str],
        on_output: object = None,
        on_error: object = None,
    ) -> "automation.CommandResult":
        """`additional_env` is the whole environment: nothing is inherited."""
        return _as_result(self._call(args, cwd, additional_env))

    def output_of(self, args: list[str], cwd: str, env: Mapping[str, str]) -> str:
        """Runs the CLI and returns its stdout. It imports the SDK only to name an error."""
        done = self._call(args, cwd, env)
        return _as_result(done).stdout if done.returncode else done.stdout

    def plugins(self) -> list[dict[str, Any]]:
        with scratch_folder() as scratch:
            listed = self.output_of(["plugin", "ls", "--json"], ".", clean_environment(scratch))
        return json.loads(listed) or []

    def _ask_version(self) -> VersionInfo:
        remedy = f"Install the Pulumi CLI, {OLDEST_VERSION} or later, and put it on PATH."
        try:
            with scratch_folder() as scratch:
                env = clean_environment(scratch)
                said = subprocess.check_output([self.command, "version"], env=env)
            version = VersionInfo.parse(said.decode().strip().removeprefix("v"))
        except FileNotFoundError as error:
            raise Failure.of("no_pulumi", "cannot run pulumi: it is not on PATH", remedy) from error
        except (OSError, subprocess.CalledProcessError, ValueError) as error:
            raise Failure.of("no_pulumi", f"cannot run pulumi: {error}", remedy) from error
        if version.compare(OLDEST_VERSION) < 0:
            raise Failure.of("no_pulumi", f"Pulumi {version} is too old", remedy)
        return version

    def _call(
        self, args: list[str], cwd: str, env: Mapping[str, str]
    ) -> subprocess.CompletedProcess[str]:
        self._version()
        deploys = args[0] in ("preview", "up")
        if "--save-plan" in args:
            # A plan made on a copy would be encrypted with the copy's key, which `up` lacks.
            args = [*args, "--show-secrets"]
        with self._lock:
            if deploys and self._interrupted:
                raise Failure.of("interrupted", "interrupted before it began", "Run again.")
            process = subprocess.Popen(
                [self.command, "--non-interactive", *args],
                cwd=cwd,
                env={**env, "PULUMI_AUTOMATION_API": "true"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                umask=umask_for(env),
                # A terminal's Ctrl-C would reach the providers and cut steps short.
                start_new_session=True,
            )
            if deploys:
                self._deployment = process
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def interrupt(self) -> None:
        """Lets the steps in flight finish and then stops. A second call stops at once."""
        with self._lock:
            self._interrupted = True
            if self._deployment:
                self._deployment.send_signal(signal.SIGINT)


def _as_result(done: subprocess.CompletedProcess[str]) -> "automation.CommandResult":
    from pulumi import automation
    from pulumi.automation.errors import create_command_error

    result = automation.CommandResult(stdout=done.stdout, stderr=done.stderr, code=done.returncode)
    if done.returncode:
        raise create_command_error(result)
    return result


def reason_for(error: Exception) -> str:
    """Returns what the CLI said on stderr, on one line."""
    stderr = str(error).partition("\n stderr: ")[2] or str(error)
    lines = [
        line.strip() for line in stderr.splitlines() if line.strip() and not _NOISE.match(line)
    ]
    return scrub(" ".join(lines).removeprefix("error: ")) or "it gave no reason"


def known_cause(error: Exception, stack: str) -> Problem | None:
    """Returns the problem behind a failure of the CLI, if that has a remedy of its own."""
    if "incorrect passphrase" in str(error):
        message = f"incorrect passphrase: stack {stack} was encrypted with another one"
        remedy = "Set PULUMI_CONFIG_PASSPHRASE to that of its first apply."
        return Problem("wrong_passphrase", message, remedy)
    if "Legacy DIY state" in str(error):
        message = "the backend has Pulumi's flat layout, which this Pulumi no longer opens"
        remedy = (
            "With PULUMI_BACKEND_URL set to it, run `PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR=1 "
            "pulumi state upgrade`, which moves other people's stacks in it too. Or choose another "
            "`backend`."
        )
        return Problem("backend_outdated", message, remedy)
    if _EMPTY_ATTRS.search(str(error)):
        message = "Pulumi met an empty file in the backend, which a killed run can leave"
        remedy = "Delete the empty `.attrs` files in its .pulumi folder. They hold no state."
        return Problem("state_damaged", message, remedy)
    return None
