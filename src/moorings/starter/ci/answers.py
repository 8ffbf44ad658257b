"""What the inventory cannot tell: the project, the image and Vault's address."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from moorings.problems import Failure, Problem
from moorings.support import git

Forge = Literal["gitlab", "github"]

_SERVER = r"https?://[\w.-]+(:\d+)?"
# By option. They go into YAML, JSON and shell scripts, and some into Vault's and IAM's patterns.
_FORMS = {
    "project": (rf"{_SERVER}(/\w[\w.-]*|/\.[\w-][\w.-]*){{2,}}", "https://gitlab.com/sre/network"),
    "image": (r"\w[\w./:@-]*", "registry.example.com/moorings:1"),
    "vault": (rf"{_SERVER}(/[\w.-]+)*", "https://vault.example.com"),
    "vault_namespace": (r"\w[\w./-]*", "teams/sre"),
    "branch": (r"\w[\w./-]*", "main"),
    "prefix": (r"[a-z][a-z0-9-]{0,39}", "moorings"),
    "key_folder": (r"\w[\w.-]*(/\w[\w.-]*)*", "secrets"),
    "job_account": (r"\w[\w.-]*", "netops"),
}
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):/?(?!/)(.+)")


@dataclass(frozen=True)
class Answers:
    """Each field but `forge` is an option of `init --ci`."""

    forge: Forge
    project: str
    """The address of the inventory's repository."""
    image: str
    vault: str = ""
    vault_namespace: str = ""
    branch: str = "main"
    prefix: str = "moorings"
    key_folder: str = ""
    job_account: str = ""

    @property
    def server(self) -> str:
        return "/".join(self.project.split("/")[:3])

    @property
    def project_path(self) -> str:
        return self.project.split("/", 3)[3]

    @property
    def issuer(self) -> str:
        """Who signs the jobs' ID tokens."""
        host = urlsplit(self.server).hostname or ""
        if self.forge == "gitlab":
            return self.server
        if host == "github.com":
            return "https://token.actions.githubusercontent.com"
        if host.endswith(".ghe.com"):
            return f"https://token.actions.{host}"
        return f"{self.server}/_services/token"

    def name(self, what: str) -> str:
        """Returns the name of a policy, role or user."""
        return f"{self.prefix}-{what}"


def answers_from(forge: Forge, given: Mapping[str, str], folder: Path, *, vault: bool) -> Answers:
    """Completes the options from git and the environment. `vault` says that the jobs need one."""
    found = {
        "project": git.answer(folder, "remote", "get-url", "origin"),
        "branch": _branch(folder),
    }
    if vault:
        found["vault"] = os.environ.get("VAULT_ADDR", "")
        found["vault_namespace"] = os.environ.get("VAULT_NAMESPACE", "")
    values = {name: text.strip().rstrip("/") for name, text in (found | dict(given)).items()}
    values["project"] = _web_address(values["project"])
    if "project" not in given and not _has_form("project", values["project"]):
        # A remote may also be a folder.
        values["project"] = ""
    values = {name: text for name, text in values.items() if text and name in _FORMS}
    lacks = {
        "image": "the jobs need an image",
        "project": "no git remote `origin` tells the project's address",
        **({"vault": "the jobs need Vault, and VAULT_ADDR is not set"} if vault else {}),
    }
    problems = [ask_for(name, why) for name, why in lacks.items() if name not in values]
    problems += (
        # The value is left out, since a URL may hold a password.
        ask_for(name, f"the value for {_flag(name)} is not of the usual form")
        for name, text in values.items()
        if not _has_form(name, text)
    )
    if problems:
        raise Failure(*problems)
    return Answers(forge, **values)


def ask_for(name: str, reason: str) -> Problem:
    return Problem("usage", reason, f"Pass {_flag(name)}, as in `{_flag(name)} {_FORMS[name][1]}`.")


def repository_of(folder: Path) -> Path:
    """Returns the top of the folder's repository, or the folder if it is in none yet."""
    return Path(git.answer(folder, "rev-parse", "--show-toplevel") or folder).resolve()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _has_form(name: str, text: str) -> bool:
    return bool(re.fullmatch(_FORMS[name][0], text, re.ASCII))


def _web_address(remote: str) -> str:
    """Returns a remote's address for a browser, without the user and any token."""
    remote = remote.removesuffix(".git")
    scheme, is_url, rest = remote.partition("://")
    if not is_url:
        found = _SCP_LIKE.fullmatch(remote)
        return f"https://{found[1].lower()}/{found[2]}" if found else remote
    server, _, path = rest.partition("/")
    server = server.rpartition("@")[2].lower()
    if scheme.lower() in ("http", "https"):
        return f"{scheme.lower()}://{server}/{path}"
    return f"https://{server.partition(':')[0]}/{path}"


def _branch(folder: Path) -> str:
    if head := git.answer(folder, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return head.removeprefix("origin/")
    local = git.answer(folder, "branch", "--list", "--format=%(refname:short)", "main", "master")
    return local.partition("\n")[0]
