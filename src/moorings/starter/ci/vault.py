"""The Vault policies and JWT roles of the preview and the apply."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from moorings.starter.ci.answers import Answers
from moorings.starter.ci.design import Design, is_literal
from moorings.vpcs.names import OLD_NAME as PEERING_OUTPUTS

ENVIRONMENT = "production"

_READ = ("read",)
_PURPOSES = {
    "aws": "The accounts' keys.",
    "cloudflare": "Cloudflare's tokens.",
    "cluster": "The clusters' tokens, to write Secrets.",
    "ocm": "The OCM client, which finds the clusters' roles.",
    "github": "The tokens that fetch worker scripts.",
    "resource": "Secrets that entries copy into resources.",
    "output": "Secrets that templates copy into Kubernetes Secrets.",
}


class _Rules(NamedTuple):
    comment: str
    paths: Iterable[str]
    """As Vault's API has them."""
    capabilities: tuple[str, ...]


def preview_policy(design: Design) -> str:
    withheld = (login.path.strip("/") for login in design.needs.withheld)
    rules = [
        _Rules("The read-only keys and tokens.", _in_api(design, design.read_only_paths), _READ),
        *_named_secrets(design, for_preview=True),
    ]
    if base := design.settings.vault_output_path:
        paths = _in_api(design, [f"{base.strip('/')}/{PEERING_OUTPUTS}/*"])
        rules.append(_Rules("The peerings' outputs. Those of resources hold keys.", paths, _READ))
    if design.needs.has_secrets_in_state:
        rules.append(_Rules("The state's key.", _transit(design, "decrypt"), ("update",)))
    comment = "Logins that can write stay closed, even if the token gets another policy."
    rules.append(_Rules(comment, _in_api(design, filter(is_literal, withheld)), ("deny",)))
    return _policy(rules)


def apply_policy(design: Design) -> str:
    rules = []
    if base := design.settings.vault_output_path:
        paths = _in_api(design, [f"{base.strip('/')}/*"])
        rules.append(_Rules("The outputs.", paths, ("create", "read", "update", "delete")))
    # An exact path would override the rule above, and an account's keys may be an output.
    outputs = tuple(path.removesuffix("*") for each in rules for path in each.paths)
    rules += (
        each._replace(paths=[path for path in each.paths if not path.startswith(outputs)])
        for each in _named_secrets(design, for_preview=False)
    )
    rules.append(_Rules("The state's key.", _transit(design, "encrypt", "decrypt"), ("update",)))
    return _policy(rules)


def mounts(design: Design) -> list[tuple[str, int]]:
    """Returns the mounts and KV versions that the policies rely on."""
    paths = [*(secret.path for secret in design.secrets), *design.read_only_paths]
    paths += filter(None, [(design.settings.vault_output_path or "").strip("/")])
    return sorted({design.mount_of(path) for path in paths})


def preview_role(answers: Answers) -> dict[str, Any]:
    claims: dict[str, Any] = {"pipeline_source": ["merge_request_event", "schedule"]}
    if answers.forge == "github":
        # A workflow that a pull request adds or edits has that request's ref here.
        folder, ref = f"{answers.project_path}/.github/workflows", f"refs/heads/{answers.branch}"
        claims = {
            "workflow_ref": [f"{folder}/{name}.yml@{ref}" for name in ("preview", "drift")],
            "event_name": ["pull_request_target", "schedule", "workflow_dispatch"],
        }
    return _role(answers, "preview", claims)


def apply_role(answers: Answers) -> dict[str, Any]:
    claims: dict[str, Any] = {
        "ref": answers.branch,
        "ref_type": "branch",
        "ref_protected": "true",
        "pipeline_source": ["push", "web"],
    }
    if answers.forge == "github":
        ref = f"refs/heads/{answers.branch}"
        claims = {"ref": ref, "event_name": ["push", "workflow_dispatch"]}
    # On GitHub, a preview has the default branch as its ref too.
    return _role(answers, "apply", {"environment": ENVIRONMENT, **claims})


def _role(answers: Answers, job: str, claims: dict[str, Any]) -> dict[str, Any]:
    project = "repository" if answers.forge == "github" else "project_path"
    return {
        "role_type": "jwt",
        "user_claim": project,
        "bound_audiences": [answers.vault],
        "bound_claims": {project: answers.project_path, **claims},
        "token_policies": [answers.name(job)],
        "token_ttl": "3h",
    }


def _named_secrets(design: Design, *, for_preview: bool) -> Iterator[_Rules]:
    secrets = [secret for secret in design.secrets if secret.is_read_by_previews or not for_preview]
    for purpose, comment in _PURPOSES.items():
        paths = (secret.path for secret in secrets if secret.purpose == purpose)
        yield _Rules(comment, _in_api(design, paths), _READ)


def _in_api(design: Design, paths: Iterable[str]) -> list[str]:
    def spelled(path: str) -> str:
        mount, version = design.mount_of(path)
        return f"{mount}/data{path.removeprefix(mount)}" if version == 2 else path

    return sorted({*map(spelled, paths)})


def _transit(design: Design, *operations: str) -> list[str]:
    url = urlsplit(design.settings.secrets_provider or "")
    key = f"{url.netloc}{url.path}".strip("/")
    return [f"transit/{name}/{key}" for name in operations if url.scheme == "hashivault"]


def _policy(rules: Iterable[_Rules]) -> str:
    sections = ["# Written by `moorings init --ci`: see docs/setup.md.\n"]
    for comment, paths, capabilities in rules:
        allowed = json.dumps(capabilities)
        quoted = (json.dumps(path, ensure_ascii=False) for path in paths)
        if blocks := [f"path {path} {{\n  capabilities = {allowed}\n}}\n" for path in quoted]:
            sections.append(f"# {comment}\n{''.join(blocks)}")
    return "\n".join(sections)
