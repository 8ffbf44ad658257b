"""The jobs' variables. They hold every guard, since a merge request cannot edit them."""

import json
import re
from collections.abc import Iterable

from pydantic_core import to_jsonable_python

from moorings.settings.model import PREFIX
from moorings.starter.ci.design import Design
from moorings.starter.ci.iam import role_arn

CARRIED = (
    *("backend", "org", "secrets_provider", "state_url", "vault_output_path", "vault_kv_versions"),
    *("only", "account", "exclude_account", "owns", "unmanaged_kinds", "internal", "gitlab_url"),
    *("allowed_hosts", "allowed_vault_paths", "lambda_archives"),
)
"""The settings that the jobs take over. With guards set, they refuse these in moorings.toml."""

Variables = dict[str, str]


def for_all_jobs(design: Design) -> Variables:
    answers, settings = design.answers, design.settings
    values: dict[str, object] = {
        "allowed_hosts": sorted(design.needs.hosts) or ["none"],
        "allowed_vault_paths": _as_prefixes(secret.path for secret in design.secrets) or ["none"],
    }
    given = (name for name in CARRIED if name in settings.model_fields_set)
    values = {name: getattr(settings, name) for name in given} | {
        name: value for name, value in values.items() if getattr(settings, name) is None
    }
    if design.inventory_path != "." or "inventory" in settings.model_fields_set:
        values["inventory"] = design.inventory_path
    keyless = [login for login in design.needs.logins if not login.secret_path]
    if keyless or settings.aws_accounts:
        role = answers.name("apply")
        values["aws_accounts"] = {each.account: {"role": role_arn(each, role)} for each in keyless}
    if not design.uses_vault:
        return _named(values)
    vault = {"VAULT_ADDR": answers.vault, "VAULT_NAMESPACE": answers.vault_namespace}
    login = {"vault_auth": "jwt", "vault_auth_mount": answers.prefix}
    return {name: text for name, text in vault.items() if text} | _named(login | values)


def for_previews(design: Design) -> Variables:
    role, logins = design.answers.name("preview"), dict[str, object]()
    for login in design.needs.logins:
        if login.secret_path:
            logins["*"] = {"secret": design.read_only_path("aws", "{account}")}
        else:
            logins[login.account] = {"role": role_arn(login, role)}
    if design.needs.cloudflare:
        logins["cloudflare:*"] = {"secret": design.read_only_path("cloudflare", "{account}")}
    guards = _named({"read_only_logins": logins, "read_only_roles": {"*": role}})
    return _roles(design, "preview") | guards


def for_applies(design: Design) -> Variables:
    return _roles(design, "apply")


def _roles(design: Design, job: str) -> Variables:
    roles: dict[str, object] = {}
    if design.uses_vault:
        roles["vault_role"] = design.answers.name(job)
    if design.job_login:
        roles["aws_job_role"] = role_arn(design.job_login, design.answers.name(f"job-{job}"))
    return _named(roles)


def _as_prefixes(paths: Iterable[str]) -> list[str]:
    """Returns the paths as `allowed_vault_paths` takes them. Commas and spaces part its entries."""
    return sorted({re.sub(r"[,\s]", "?", re.sub(r"[\[?]", r"[\g<0>]", path)) for path in paths})


def _named(settings: dict[str, object]) -> Variables:
    def text(value: object) -> str:
        if isinstance(value, tuple | list):
            return ",".join(value) or ","
        return value if isinstance(value, str) else json.dumps(to_jsonable_python(value))

    return {PREFIX + name.upper(): text(value) for name, value in settings.items()}
