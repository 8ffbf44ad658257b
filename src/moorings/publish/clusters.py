"""Selects the clusters that a run publishes to, and logs in to them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from moorings.clients.allowed import Destination
from moorings.context import Context
from moorings.inventory import Inventory
from moorings.inventory.access import SecretRef
from moorings.inventory.base import Model, Ref
from moorings.inventory.models import CLUSTER, Cluster, Disabled, SecretField
from moorings.problems import Failure, Problem
from moorings.publish.target import VAULT_ALONE, SecretTarget
from moorings.support.concurrency import Once

if TYPE_CHECKING:
    from moorings.clients.kubernetes import Kubernetes

_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", re.ASCII)
_TOKEN = re.compile(r"[!-~]+")
_SKIP_VERIFICATION = "insecureSkipTLSVerify"


class TokenEntry(Model):
    active: bool = False
    delete: bool = False
    secret: SecretField | None = None


class ClusterApi(Cluster):
    server_url: str = ""
    skips_verification: bool = Field(default=False, alias="insecureSkipTLSVerify")
    automation_token: SecretField | None = None
    automation_tokens: tuple[TokenEntry, ...] = ()
    cluster_admin_automation_token: SecretField | None = None
    cluster_admin_automation_tokens: tuple[TokenEntry, ...] = ()

    def token(self, *, as_admin: bool) -> SecretField | None:
        entries = self.cluster_admin_automation_tokens if as_admin else self.automation_tokens
        single = self.cluster_admin_automation_token if as_admin else self.automation_token
        return next((e.secret for e in entries if e.active and not e.delete and e.secret), single)

    def login(self, *, as_admin: bool) -> SecretField:
        """Returns the token's secret, or fails if the file lacks a usable URL or a token."""
        if not _URL.fullmatch(self.server_url):
            message = f"cluster {self.name} has no usable `serverUrl`"
            remedy = (
                f"Write the URL of its API, such as https://api.example.com:6443. {VAULT_ALONE}"
            )
            raise Failure.of("no_cluster_access", message, remedy, self.at("serverUrl"))
        if token := self.token(as_admin=as_admin):
            return token
        key = "clusterAdminAutomationToken" if as_admin else "automationToken"
        message = f"cluster {self.name} has no `{key}`, nor an active entry in `{key}s`"
        remedy = "Add one" + (", or take `clusterAdmin` off the namespace." if as_admin else ".")
        raise Failure.of("no_cluster_access", message, f"{remedy} {VAULT_ALONE}", self.at(key))

    @property
    def gives_access(self) -> bool:
        return bool(self.server_url and (self.token(as_admin=False) or self.token(as_admin=True)))

    def disables(self, inventory: Inventory, names: Sequence[str]) -> bool:
        return bool(self.disable and inventory.get(self.disable, Disabled).covers(*names))


def find_cluster(inventory: Inventory, name: str) -> ClusterApi | None:
    """Returns the cluster's file, or None only if it is certain that there is none."""
    documents = inventory.of_kind(CLUSTER)
    for document in documents:
        if document.name == name:
            return inventory.get(Ref(document.identity), ClusterApi)
    for document in documents:
        if document.name is None:
            message = f"its file may be data{document.identity}, whose name cannot be read"
            raise Failure.of("unreadable_file", message, "Mend that file.")
    return None


def check_access(
    inventory: Inventory, target: SecretTarget, integration_names: Sequence[str]
) -> list[Problem]:
    """Checks offline for a URL and a token. Only warns: a new cluster often has no API yet."""
    try:
        cluster = None if target.vault_only else find_cluster(inventory, target.cluster)
        if cluster and not cluster.disables(inventory, integration_names):
            cluster.login(as_admin=target.as_admin)
    except Failure as failure:
        return [p.as_warning() if p.code == "no_cluster_access" else p for p in failure.problems]
    return []


class Clusters:
    """Connects once per cluster and token."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._connected: Once[str, bool, Kubernetes] = Once(self._connect)

    def why_skipped(self, cluster: ClusterApi, integration_names: Sequence[str]) -> str | None:
        if cluster.disables(self._context.inventory, integration_names):
            return f"{cluster.at('disable')} disables this integration there"
        if self._context.settings.internal not in (None, cluster.internal):
            return f"this run is for {'external' if cluster.internal else 'internal'} clusters"
        return None

    def names_of(self, cluster: ClusterApi) -> set[str]:
        """Returns the clusters with this API URL, which must not prune each other's Secrets."""
        return {
            document.name
            for document in self._context.inventory.of_kind(CLUSTER)
            if document.name
            and document.node
            and str(document.node.get("serverUrl")).rstrip("/") == cluster.server_url.rstrip("/")
        }

    def api(self, cluster: ClusterApi, *, as_admin: bool) -> "Kubernetes":
        return self._connected(cluster.name, as_admin)

    def _connect(self, name: str, as_admin: bool) -> "Kubernetes":
        cluster = find_cluster(self._context.inventory, name)
        assert cluster is not None
        login = cluster.login(as_admin=as_admin)
        secrets, ref = self._context.secrets, SecretRef.of(login)
        to = Destination("cluster", cluster.server_url, "server", cluster.at("serverUrl"))
        token = secrets.login("cluster", ref, to, origin=login.at())
        if not _TOKEN.fullmatch(token):
            message = f"`{ref.field}` of the secret {ref.path} is not a token"
            remedy = "Store the bare token, on one line."
            raise Failure.of("invalid_secret", message, remedy, login.at())
        # Skipping TLS checks lets anyone pose as the server, so the secret must agree to it too.
        consent = secrets.of_login("cluster", SecretRef(ref.path, _SKIP_VERIFICATION, ref.version))
        verify = not (cluster.skips_verification and str(consent).lower() == "true")

        from moorings.clients.kubernetes import Kubernetes

        try:
            return Kubernetes(self._context.settings, cluster.server_url, token, verify=verify)
        except Failure as failure:
            problem = failure.problems[0]
            if not (cluster.skips_verification and verify and "SSL" in problem.message):
                raise
            remedy = (
                f"{problem.remedy} `{_SKIP_VERIFICATION}` counts only if the secret {ref.path} "
                f"holds `{_SKIP_VERIFICATION}` with the value true as well."
            )
            origin = cluster.at(_SKIP_VERIFICATION)
            raise Failure(replace(problem, remedy=remedy, origin=origin)) from failure
