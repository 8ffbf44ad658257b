"""Fetches a worker script from its commit."""

import os
from urllib.parse import urlsplit

from moorings.clients.allowed import NOT_ALLOWED, require_allowed_url
from moorings.context import Context
from moorings.integrations.cloudflare import GITHUB_ORG
from moorings.integrations.cloudflare.models import GitHubOrg
from moorings.integrations.cloudflare.specs import ScriptSpec, Unstored
from moorings.inventory import Inventory
from moorings.inventory.access import SecretRef
from moorings.inventory.base import Ref
from moorings.problems import Failure

# The organization whose token qontract-reconcile used for every repository.
_FALLBACK_ORGANIZATION = "https://github.com/app-sre"


def content_of(context: Context, spec: ScriptSpec) -> Unstored:
    require_allowed_url(context.settings, spec.repo)
    url = urlsplit(spec.repo)
    # Otherwise another server's token would go to github.com, and fetch the wrong script.
    if url.hostname not in ("github.com", "www.github.com") and not os.environ.get("GITHUB_API"):
        remedy = "Correct `repo`, or set GITHUB_API to that server's API."
        raise Failure.of(NOT_ALLOWED, f"{spec.repo} is not on github.com", remedy)
    from moorings.clients.github import read_text

    repository, token = url.path.strip("/"), _token(context, spec)
    text = read_text(context.settings, repository, spec.path, spec.ref, token)
    if not text.strip():
        raise Failure.of("invalid_script", f"{spec.path} is empty", "Name a script.")
    return Unstored.of(text)


def organization_of(inventory: Inventory, repository: str) -> Ref | None:
    """Returns the file of the GitHub organization whose token is used for the repository."""
    by_url = {
        str(document.node.get("url")).rstrip("/").lower(): Ref(document.identity)
        for document in inventory.of_kind(GITHUB_ORG)
        if document.node
    }
    return by_url.get(repository.rpartition("/")[0].lower()) or by_url.get(_FALLBACK_ORGANIZATION)


def _token(context: Context, spec: ScriptSpec) -> str | None:
    """Returns the token of the GitHub organization's file. A public repository needs none."""
    file = organization_of(context.inventory, spec.repo)
    secret = context.inventory.get(file, GitHubOrg).token if file else None
    if secret is None:
        return None
    ref = SecretRef.of(secret)
    context.secrets.used_for[f"{spec.kind}/{spec.name}"] = ("github", ref.path)
    return context.secrets.login("github", ref, origin=secret.at("path"))
