"""A throwaway Pulumi project folder, through which one stack's state is read and written."""

import contextlib
import itertools
import json
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from moorings.clients.store import FolderStore
from moorings.context import Context
from moorings.contract.names import PROJECT
from moorings.contract.state import Deployment
from moorings.engine.automation import checkpoints, encryption
from moorings.engine.automation.aws_profiles import AwsProfiles
from moorings.engine.automation.backend import Backend
from moorings.engine.automation.capacity import Capacity
from moorings.engine.automation.checkpoints import UNSURE
from moorings.engine.automation.environment import clean_environment
from moorings.engine.automation.jobs import Action, Job
from moorings.engine.automation.pulumi_cli import LOCKED, PulumiCli, known_cause, reason_for
from moorings.engine.automation.raw_state import Deltas
from moorings.engine.automation.scratch import scratch_folder
from moorings.engine.automation.workers import Workers
from moorings.engine.program import Program
from moorings.inventory.identity import Identity, Login
from moorings.problems import Failure, Problem, ignoring
from moorings.sources.committed import Checkouts
from moorings.support.files import write_atomically

STATE_EDIT = "import"
"""The kind of update that Pulumi Cloud makes of `stack import`."""

_UPDATES_READ = 10
_SELF_MANAGED_TAGS = "3.211.0"
_ABSENT = "stack_not_found"
_EXISTS = "stack_exists"
# The last is how an engine without zstd fails on such content in a file named `.json`.
_UNKNOWN_FORMAT = re.compile(
    "unsupported checkpoint|needs support for|this version of the Pulumi CLI"
    r"|invalid character '\('"
)
_PLAIN_ENVELOPE = {"version": checkpoints.FORMAT}


@dataclass(frozen=True)
class Run:
    """What all workspaces of one run share."""

    context: Context
    scratch: Path
    cli: PulumiCli
    aws_profiles: AwsProfiles = field(default_factory=AwsProfiles)

    @cached_property
    def workers(self) -> Workers:
        settings = self.context.settings
        capacity = Capacity(settings.parallel, providers=settings.providers_at_once)
        return Workers(capacity, self.scratch)

    @cached_property
    def checkouts(self) -> Checkouts:
        return Checkouts(self.context.settings.inventory, self.context.inventory, self.scratch)


@contextlib.contextmanager
def open_run(context: Context) -> Iterator[Run]:
    with scratch_folder() as scratch, contextlib.closing(AwsProfiles()) as aws_profiles:
        run = Run(context, scratch, PulumiCli(), aws_profiles)
        with contextlib.closing(run.workers):
            yield run


class Workspace:
    def __init__(self, run: Run, backend: Backend, stack: str = "") -> None:
        self.run = run
        self.backend = backend
        self.stack = stack
        self.qualified_name = backend.qualified(stack)
        self.folder = Path(tempfile.mkdtemp(dir=run.scratch))
        self._logins: set[Login] = set()
        self._stored_provider: str | None = None
        self._has_key = False
        self._own_passphrase: str | None = None
        self._envelope: dict[str, Any] = dict(_PLAIN_ENVELOPE)
        self._deltas = Deltas()
        project = {"name": PROJECT, "runtime": "python"}
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump(project))

    @property
    def secrets_provider(self) -> str:
        return self._stored_provider or encryption.configured_provider(
            self.run.context, self.backend
        )

    def warnings(self) -> list[Problem]:
        """Returns the warnings about the stack's encryption. Call `export` first."""
        has_passphrase = self._has_key and self._stored_provider == encryption.PASSPHRASE
        if has_passphrase and encryption.is_passphrase_empty():
            return [encryption.empty_passphrase_warning(self.stack)]
        return []

    def allow(self, logins: Iterable[Login]) -> None:
        """Makes these accounts' keys available to the providers."""
        self._logins.update(logins)

    def environment(self, *, decrypting: bool = True) -> dict[str, str]:
        """Returns the whole environment for Pulumi, and writes the keys that it points to."""
        context = self.run.context
        access = self._secrets_access() if decrypting else encryption.Access()
        profiles = {
            **self.backend.profiles,
            **access.profiles,
            **{login.profile: context.aws.keys(Identity(login=login)) for login in self._logins},
        }
        config = self.folder / "aws-config"
        self.run.aws_profiles.write(config, profiles, self.run.scratch)
        empty = self.folder / "aws-credentials"
        empty.touch()
        env = clean_environment(self.run.scratch) | access.env
        if self._own_passphrase:
            env.pop("PULUMI_CONFIG_PASSPHRASE_FILE", None)
        if self.backend.store is None:
            # An old engine takes such a file for no stack, and here nothing could tell.
            env = {k: v for k, v in env.items() if not re.fullmatch("PULUMI_.*_ZSTD", k)}
        if env.get("PULUMI_ACCESS_TOKEN"):
            # The CLI would keep the token in the user's home, and prefer it there to a later one.
            env["PULUMI_CREDENTIALS_PATH"] = str(self.folder / "login")
        return env | {
            "AWS_CONFIG_FILE": str(config),
            "AWS_SHARED_CREDENTIALS_FILE": str(empty),
            "PULUMI_BACKEND_URL": self.backend.url,
            "TMPDIR": str(self.run.scratch),
        }

    def list_stacks(self) -> list[dict[str, Any]]:
        """Returns Pulumi's summaries of the project's stacks. It fails if one is unreadable."""
        if self.backend.store:
            files = checkpoints.Files(self.backend.store)
            for name in files.stack_names():
                if files.exported(name) is UNSURE and files.has_projects:
                    Workspace(self.run, self.backend, name)._export_unless_absent()
        return self._listed()

    def stack_names(self) -> list[str]:
        """Lists the stacks, including those with an unreadable state, so that opening fails."""
        files = checkpoints.Files(self.backend.store) if self.backend.store else None
        listed = [] if files and files.has_projects else self._listed()
        return sorted(
            {*(stack["name"] for stack in listed), *(files.stack_names() if files else ())}
        )

    def export(self) -> Deployment | None:
        """Returns the state with secrets in the clear, or None after a definite "not found"."""
        exported = self._stored()
        if exported is None:
            return None
        deployment = self._deltas.taken_from(exported.pop("deployment") or {})
        self._restore_settings(deployment)
        # The first export tells which secrets provider a second one needs access to.
        if '"ciphertext"' in json.dumps(deployment):
            exported = self._export(decrypting=True)
            deployment = self._deltas.taken_from(exported.pop("deployment") or {})
        # Newer engines list the format's features beside its version.
        self._envelope = exported
        return dict(deployment)

    def export_sealed(self, version: int | None = None) -> Deployment | None:
        """Returns the state with its secrets still encrypted. Pulumi Cloud has each `version`."""
        if version:
            asked = ("stack", "export", "--version", str(version))
            exported = json.loads(self._on_stack(*asked, decrypting=False))
        else:
            exported = self._stored()
        return None if exported is None else dict(exported.get("deployment") or {})

    def check_passphrase(self) -> None:
        """Fails for a wrong passphrase, by making a throwaway stack with this one's salt."""
        salt = encryption.stack_settings(self.export() or {}, encryption.PASSPHRASE)
        if "encryptionsalt" not in salt:
            return
        trial, _ = self._throwaway(encryption.PASSPHRASE)
        trial._settings_file.write_text(yaml.safe_dump(dict(salt)))
        trial.create()

    def make_private(self) -> None:
        """Restricts access to a folder backend, including its earlier files, before a write."""
        if isinstance(self.backend.store, FolderStore):
            self.backend.store.make_private(".pulumi")

    def create(self) -> None:
        self.make_private()
        provider = ["--secrets-provider", self.secrets_provider]
        with ignoring(_EXISTS):
            self._pulumi("stack", "init", self.qualified_name, "--no-select", *provider)

    def replace_state(self, deployment: Deployment) -> None:
        deployment = self._deltas.put_into(deployment)
        # Only an update gives a stack its key, and the CLI crashes on secrets without one.
        if not deployment.get("secrets_providers") and _holds_secrets(deployment):
            deployment = {**deployment, "secrets_providers": self._new_key()}
        file = self.folder / "import.json"
        text = json.dumps(self._envelope | {"deployment": deployment})
        write_atomically(file, text.encode(), 0o600)
        self._on_stack("stack", "import", "--file", str(file))
        file.unlink()

    def newest_update(self) -> dict[str, Any]:
        """Returns Pulumi's summary of the last update, without secrets. It may be empty.

        Pulumi Cloud also lists each edit of the state, which would hide a failed update before it.
        """
        size = _UPDATES_READ if self.backend.org else 1
        for page in itertools.count(1):
            listed = self.updates(page, size)
            newest = next((update for update in listed if update["kind"] != STATE_EDIT), {})
            if newest or len(listed) < size:
                break
        return newest

    def updates(self, page: int, size: int) -> list[dict[str, Any]]:
        """Returns a page of Pulumi's summaries, without secrets. Page 1 has the newest."""
        store = self.backend.store
        found = checkpoints.updates(store, self.stack, page, size) if store else UNSURE
        if found is UNSURE:
            paging = ("--page-size", str(size), "--page", str(page))
            with self._unless_absent():
                history = self._on_stack("stack", "history", "--json", *paging, decrypting=False)
                return list(json.loads(history) or ())
            return []
        return found

    def set_tags(self, tags: Mapping[str, str]) -> None:
        """Sets the stack's tags, if the backend has tags."""
        store = self.backend.store
        if self._has_tags and not (store and checkpoints.add_tags(store, self.stack, tags)):
            for name, value in tags.items():
                command = ("stack", "tag", "set", "--stack", self.qualified_name, "--")
                self._pulumi(*command, name, value, decrypting=False)

    def tag(self, name: str) -> str | None:
        """Returns a tag, or None if the tag, the stack or the backend's support is missing."""
        if self._has_tags and not self.backend.is_untouched():
            with self._unless_absent():
                listed = self._on_stack("stack", "tag", "ls", "--json", decrypting=False)
                tags: dict[str, str] = json.loads(listed) or {}
                return tags.get(name)
        return None

    def job(self, action: Action, program: Program, **details: Any) -> Job:
        version = str(self.run.cli.version)
        return Job(
            action, self.qualified_name, self.folder, program, cli_version=version, **details
        )

    def select(self) -> None:
        self._on_stack("stack", "select")

    def cancel(self) -> None:
        self._on_stack("cancel", "--yes", decrypting=False)

    def copy_holding(self, deployment: Deployment) -> "Workspace":
        """Returns this stack in a throwaway folder backend, where a preview may write."""
        copy, store = self._throwaway(encryption.PASSPHRASE)
        copy._own_passphrase = secrets.token_hex(16)
        copy._envelope = self._envelope
        copy.allow(self._logins)
        if self._envelope == _PLAIN_ENVELOPE and not _holds_secrets(deployment):
            # With nothing to encrypt, that saves the CLI two slow derivations of a key.
            bare = {k: v for k, v in deployment.items() if k != "secrets_providers"}
            checkpoints.write_new_backend(store, self.stack, bare or None)
            return copy
        copy.create()
        if deployment.get("resources"):
            copy.replace_state({**deployment, "secrets_providers": copy._key_from_init()})
        return copy

    def copy_of_files(
        self, checkpoint: bytes | None, summaries: Mapping[str, bytes]
    ) -> "Workspace":
        """Returns a throwaway stack made of files of the history that only the CLI can unpack."""
        copy, store = self._throwaway(encryption.PASSPHRASE)
        checkpoints.write_copies(store, self.stack, checkpoint, summaries)
        return copy

    @property
    def _has_tags(self) -> bool:
        return bool(self.backend.org) or self.run.cli.version.compare(_SELF_MANAGED_TAGS) >= 0

    def _listed(self) -> list[dict[str, Any]]:
        if self.backend.is_untouched():
            return []
        org = ["--organization", self.backend.org] if self.backend.org else []
        listed = json.loads(self._pulumi("stack", "ls", "--json", *org, decrypting=False))
        return [{**stack, "name": stack["name"].rpartition("/")[2]} for stack in listed]

    def _stored(self) -> dict[str, Any] | None:
        store = self.backend.store
        exported = checkpoints.Files(store).exported(self.stack) if store else UNSURE
        return self._export_unless_absent() if exported is UNSURE else exported

    def _export_unless_absent(self) -> dict[str, Any] | None:
        with self._unless_absent():
            return self._export(decrypting=False)
        return None

    @contextlib.contextmanager
    def _unless_absent(self) -> Iterator[None]:
        """Ignores the CLI's "not found", unless the backend has a file that the CLI overlooks."""
        try:
            yield
        except Failure as failure:
            problem, store = failure.problems[0], self.backend.store
            is_about_file = problem.code == _ABSENT or _UNKNOWN_FORMAT.search(problem.message)
            if store and is_about_file and (key := checkpoints.Files(store).checkpoint(self.stack)):
                raise Failure.of(
                    "state_unreadable",
                    f"Pulumi {self.run.cli.version} cannot read {key} in {self.backend.label}",
                    "Install a Pulumi CLI at least as new as the one that wrote it.",
                ) from failure
            if problem.code != _ABSENT:
                raise

    def _throwaway(self, secrets_provider: str) -> tuple["Workspace", FolderStore]:
        store = FolderStore(Path(tempfile.mkdtemp(dir=self.run.scratch)))
        workspace = Workspace(self.run, Backend(f"file://{store.root}", store=store), self.stack)
        workspace._stored_provider = secrets_provider
        return workspace, store

    def _new_key(self) -> dict[str, Any]:
        """Returns a new key from a throwaway stack, since `stack init` may be long past."""
        if self.secrets_provider == encryption.SERVICE:
            return encryption.described_service(self.backend, self.stack)
        maker, _ = self._throwaway(self.secrets_provider)
        maker.create()
        return maker._key_from_init()

    def _key_from_init(self) -> dict[str, Any]:
        return encryption.described(yaml.safe_load(self._settings_file.read_text()))

    @property
    def _settings_file(self) -> Path:
        return self.folder / f"Pulumi.{self.stack}.yaml"

    def _restore_settings(self, deployment: Deployment) -> None:
        self._stored_provider = encryption.stored_provider(deployment)
        self._has_key = self._stored_provider is not None
        if settings := encryption.stack_settings(deployment, self.secrets_provider):
            self._settings_file.write_text(yaml.safe_dump(dict(settings)))

    def _secrets_access(self) -> encryption.Access:
        if self._own_passphrase:
            return encryption.Access({"PULUMI_CONFIG_PASSPHRASE": self._own_passphrase})
        return encryption.access_to(self.run.context, self.secrets_provider, has_key=self._has_key)

    def _export(self, *, decrypting: bool) -> dict[str, Any]:
        flags = ["--show-secrets"] if decrypting else []
        return dict(json.loads(self._on_stack("stack", "export", *flags, decrypting=decrypting)))

    def _on_stack(self, *arguments: str, decrypting: bool = True) -> str:
        return self._pulumi(*arguments, "--stack", self.qualified_name, decrypting=decrypting)

    def _pulumi(self, *arguments: str, decrypting: bool = True) -> str:
        env = self.environment(decrypting=decrypting)
        try:
            return self.run.cli.output_of(list(arguments), str(self.folder), env)
        except Exception as error:
            from pulumi import automation

            if not isinstance(error, automation.CommandError):
                raise
            if known := known_cause(error, self.stack):
                raise Failure(known) from error
            code = {
                automation.ConcurrentUpdateError: LOCKED,
                automation.StackNotFoundError: _ABSENT,
                automation.StackAlreadyExistsError: _EXISTS,
            }.get(type(error), "backend_failed")
            command = " ".join(arguments[:2])
            message = f"pulumi {command} on {self.backend.label} failed: {reason_for(error)}"
            remedy = "Check that the backend exists and that these credentials may use it."
            raise Failure.of(code, message, remedy) from error


def _holds_secrets(deployment: Deployment) -> bool:
    return '"plaintext"' in json.dumps(deployment)
