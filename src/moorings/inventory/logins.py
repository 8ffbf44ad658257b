"""The secrets that an inventory names as logins.

They are read from the bare files, so that a fault in a file does not free its login for copying.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from moorings.inventory import models
from moorings.inventory.inventory import Inventory
from moorings.inventory.parser import Node, Value
from moorings.problems import Origin

Service = Literal["aws", "cloudflare", "cluster", "github", "gitlab", "ocm"]

CLOUDFLARE_ACCOUNT = "/cloudflare/account-1.yml"
GITLAB_INSTANCE = "/dependencies/gitlab-instance-1.yml"

SERVICE_NAMES: dict[Service, str] = {
    "aws": "AWS",
    "cloudflare": "Cloudflare",
    "cluster": "a cluster",
    "github": "GitHub",
    "gitlab": "GitLab",
    "ocm": "OCM",
}

_OF_OCM = ("accessTokenClientSecret", "offlineToken")
_OF_CLUSTERS = (
    *("automationToken", "automationTokens"),
    *("clusterAdminAutomationToken", "clusterAdminAutomationTokens"),
)
_KEYS: dict[str | None, tuple[Service, tuple[str, ...]]] = {
    models.ACCOUNT: ("aws", ("automationToken",)),
    models.SETTINGS: ("aws", ("state",)),
    models.CLUSTER: ("cluster", _OF_CLUSTERS),
    models.OCM: ("ocm", _OF_OCM),
    models.OCM_ENVIRONMENT: ("ocm", _OF_OCM),
    CLOUDFLARE_ACCOUNT: ("cloudflare", ("apiCredentials",)),
    "/dependencies/github-org-1.yml": ("github", ("token",)),
    GITLAB_INSTANCE: ("gitlab", ("token",)),
}


@dataclass(frozen=True)
class NamedLogin:
    service: Service
    path: str
    named_by: str
    """What names the login, for messages, such as a file and a line."""
    field: str = ""
    origin: Origin | None = None


def logins_in(inventory: Inventory) -> Iterator[NamedLogin]:
    for document in inventory.documents.values():
        if document.node and document.kind in _KEYS:
            service, keys = _KEYS[document.kind]
            for node in references_in([document.node.get(key) for key in keys]):
                origin = node.origin("path")
                field = str(node.get("field") or "all")
                yield NamedLogin(service, str(node["path"]), str(origin), field, origin)


def references_in(value: Value) -> Iterator[Node]:
    """Yields each mapping in the value that names a secret's path."""
    if isinstance(value, Node) and isinstance(path := value.get("path"), str) and path.strip("/"):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from references_in(member)
