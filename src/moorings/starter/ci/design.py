"""Decides how the jobs log in and what they may use, and refuses what a job could not do safely."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urlsplit

from moorings.engine.automation.backend import PULUMI_CLOUD
from moorings.inventory import Inventory
from moorings.inventory.identity import Login
from moorings.inventory.parser import Node, Value
from moorings.operations.access.actions import REVEALING
from moorings.operations.access.needs import Needs, Secret
from moorings.problems import Failure, Origin, Problem
from moorings.publish.templates import COMPUTED
from moorings.settings import Settings
from moorings.starter.ci.answers import Answers, ask_for

_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_PATTERN_OR_CONTROL = re.compile(r"[*{}\x00-\x1f\x7f-\x9f\u2028\u2029]|(^|/)\+(/|$)")


@dataclass(frozen=True)
class Design:
    answers: Answers
    settings: Settings
    needs: Needs
    inventory_path: str = "."
    """From the top of the repository."""
    job_login: Login | None = None
    """The account whose roles the jobs assume with their ID tokens, if they need any."""

    @property
    def uses_vault(self) -> bool:
        return uses_vault(self.needs, self.settings)

    @property
    def uses_pulumi_cloud(self) -> bool:
        backend = self.settings.backend or ""
        return backend == PULUMI_CLOUD or backend.startswith(("https://", "http://"))

    @property
    def uses_passphrase(self) -> bool:
        provider = self.settings.secrets_provider or "default"
        return provider == "passphrase" or (provider == "default" and not self.uses_pulumi_cloud)

    @property
    def has_flows(self) -> bool:
        uses = (*self.needs.uses.values(), *self.needs.grants.values())
        return any("flows" in use.features for use in uses)

    @property
    def secrets(self) -> list[Secret]:
        """Those whose whole path is known."""
        return [secret for secret in self.needs.secrets if COMPUTED not in secret.path]

    def read_only_path(self, cloud: str, account: str) -> str:
        prefix = "" if self.answers.prefix == Answers.prefix else f"{self.answers.prefix}-"
        return f"{self.answers.key_folder}/{prefix}{cloud}-read-only/{account}"

    @property
    def read_only_paths(self) -> list[str]:
        stored = (login.account for login in self.needs.logins if login.secret_path)
        return [
            *(self.read_only_path("aws", account) for account in stored),
            *(self.read_only_path("cloudflare", name) for name in sorted(self.needs.cloudflare)),
        ]

    def mount_of(self, path: str) -> tuple[str, int]:
        """Returns a path's mount and KV version. Unless the settings say, they are assumed."""
        for name, version in self.settings.vault_kv_versions.items():
            if f"{path}/".startswith(f"{name.strip('/')}/"):
                return name.strip("/"), version
        return path.partition("/")[0], 2


def uses_vault(needs: Needs, settings: Settings) -> bool:
    is_key_store = (settings.secrets_provider or "").startswith("hashivault://")
    return bool(needs.secrets or settings.vault_output_path or is_key_store)


def is_literal(path: str) -> bool:
    """Returns whether a Vault policy would take the path for just that path."""
    return not _PATTERN_OR_CONTROL.search(path)


def completed(design: Design, inventory: Inventory) -> Design:
    """Chooses the folder of the read-only keys and the jobs' account, and checks the result."""
    logins = [secret for secret in design.secrets if secret.purpose in ("aws", "cloudflare")]
    if logins and not design.answers.key_folder:
        mount, _ = design.mount_of(min(logins, key=lambda secret: secret[:2]).path)
        if not re.fullmatch(r"\w[\w./-]*", mount, re.ASCII):
            raise Failure(ask_for("key_folder", "the read-only keys need a folder in Vault"))
        design = replace(design, answers=replace(design.answers, key_folder=mount))
    if login := _job_login(design, inventory):
        answers = replace(design.answers, job_account=login.account)
        design = replace(design, answers=answers, job_login=login)
    problems = [*_faults_of_settings(design.settings), *_faults_of_paths(design)]
    if problems := [*problems, *_faults_of_names(design.needs, inventory)]:
        raise Failure(*problems)
    return design


def cautions(design: Design) -> Iterator[Problem]:
    for secret in (secret for secret in design.needs.secrets if COMPUTED in secret.path):
        yield Problem(
            "not_granted",
            f"a template computes the Vault path {secret.path}, so no policy names it",
            "Add it to the apply's Vault policy and to MOORINGS_ALLOWED_VAULT_PATHS.",
            secret.origin,
            "warning",
        )
    for cluster, grant in design.needs.grants:
        if not grant.login.secret_path:
            message = (
                f"OCM grants the role of cluster {cluster} to an IAM user, and the jobs "
                f"enter account {grant.login.account} through a role"
            )
            remedy = "Store that user's keys in Vault, and name them as its `automationToken`."
            yield Problem("not_granted", message, remedy, severity="warning")


def _job_login(design: Design, inventory: Inventory) -> Login | None:
    settings, needs = design.settings, design.needs
    urls = (settings.backend, settings.state_url, settings.secrets_provider)
    has_shared_state = any((url or "").startswith(("s3://", "awskms://")) for url in urls)
    keyless = [login for login in needs.logins if not login.secret_path]
    if not (keyless or has_shared_state):
        return None
    if name := design.answers.job_account:
        if account := inventory.account(name):
            return Login.of(account)
        raise Failure(ask_for("job_account", f"the inventory has no account {name}"))
    if not has_shared_state:
        return keyless[0]
    if len(needs.logins) == 1:
        return needs.logins[0]
    reason = "the jobs need a role in the account that owns the state's bucket or KMS key"
    raise Failure(ask_for("job_account", reason))


def _faults_of_settings(settings: Settings) -> Iterator[Problem]:
    for name in ("backend", "state_url", "secrets_provider"):
        url = urlsplit(getattr(settings, name) or "")
        if url.password:
            message = f"`{name}` holds a password, which a pipeline's file must not"
            yield Problem("invalid_setting", message, "Take it out, and give it to the jobs.")
        if "profile" in parse_qs(url.query):
            message = f"`{name}` names an AWS profile, and a job has none"
            yield Problem("invalid_setting", message, "Take `profile` out of the URL.")
    for name in ("vault_output_path", "secrets_provider"):
        if not is_literal(getattr(settings, name) or ""):
            message = f"`{name}` holds `*`, `+`, a brace or a control character"
            yield Problem("invalid_setting", message, "Name a plain path.")


def _faults_of_names(needs: Needs, inventory: Inventory) -> Iterator[Problem]:
    """Refuses names that a policy would take for a pattern, or an allow-list for several."""
    names = {*needs.cloudflare, *(identity.role or "" for identity in needs.uses)}
    by_name = {reads.type for reads in REVEALING if "{name}" in reads.resources[0]}
    names |= {n for use in needs.uses.values() for token, n in use.resources if token in by_name}
    odd = {name for name in names if re.search(r"[*?${}]", name)}
    odd |= {b for use in needs.uses.values() for b in use.buckets if not _BUCKET.fullmatch(b)}
    for name in sorted(odd):
        files = (file.node for file in inventory.documents.values())
        message = f"`{name[:120]}` would stand for more than itself in a policy or an allow-list"
        origin = next((found for node in files if (found := _origin_in(node, name))), None)
        yield Problem("not_allowed", message, "Write the plain name.", origin)


def _origin_in(value: Value, text: str) -> Origin | None:
    if isinstance(value, Node) and (keys := [key for key in value if value[key] == text]):
        return value.origin(keys[0])
    if not isinstance(value, dict | list):
        return None
    members = value.values() if isinstance(value, dict) else value
    return next(filter(None, (_origin_in(each, text) for each in members)), None)


def _faults_of_paths(design: Design) -> Iterator[Problem]:
    for secret in design.secrets:
        if not is_literal(secret.path):
            message = "a Vault policy would take this path for a pattern"
            remedy = "Use a path without `*`, a segment `+`, braces and control characters."
            yield Problem("not_allowed", message, remedy, secret.origin)
    readable = {path.casefold() for path in design.read_only_paths}
    readable |= {s.path.casefold() for s in design.secrets if s.is_read_by_previews}
    for login in design.needs.withheld:
        if login.path.strip("/").casefold() in readable:
            yield Problem(
                "not_allowed",
                f"previews would have to read {login.path}, which holds a login that can write",
                "Store that login in a secret of its own, apart from the read-only keys.",
                login.origin,
            )
