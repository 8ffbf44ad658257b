"""Finds offline the secrets that a run would refuse to send or to copy.

It reads the bare files, for their lines. A run judges again, with the secrets' own fields.
"""

import contextlib
from collections.abc import Iterator, Mapping

from moorings.clients.allowed import (
    Destination,
    destinations_of,
    require_allowed_bucket,
    require_allowed_url,
)
from moorings.clients.logins import Logins
from moorings.inventory import Inventory
from moorings.inventory.access import Organization
from moorings.inventory.logins import GITLAB_INSTANCE, logins_in, references_in
from moorings.inventory.models import ACCOUNT, NAMESPACE, TERRAFORM_REPO, OcmOrganization
from moorings.inventory.other_systems import BUILT_ELSEWHERE
from moorings.inventory.parser import Node, Value, is_true, nodes_in
from moorings.problems import Failure, Origin, Problem, explained, noted_in
from moorings.publish import templates
from moorings.settings import ACCOUNT_BUCKET, Settings
from moorings.support.encoding import decode

_COPIED = {
    "acm": ("secret",),
    "elasticsearch": ("auth", "advanced_security_options"),
    "msk": ("users",),
    "rds": ("ca_cert",),
    "s3-cloudfront-public-key": ("secret",),
    "secrets-manager": ("secret",),
    "zone": ("custom_ssl_certificates",),
}
"""By kind, the fields that name secrets to copy."""
_READ_FROM_DEFAULTS = ("asg", "elasticsearch", "msk")


def check_secrets(inventory: Inventory, settings: Settings) -> list[Problem]:
    logins = Logins(settings, inventory)
    found = check_repo_variables(inventory, logins)
    # These fail only a run that needs the host, and this job's list may differ.
    uncertain: list[Problem] = []
    for login in logins_in(inventory):
        with noted_in(found), explained(at=login.origin):
            logins.require_for(login.service, login.path, login.field)
    for _, entry in managed_entries(inventory, settings):
        for path, origin in (*copies_for_resource(inventory, entry), *copies_for_output(entry)):
            with noted_in(found), explained(at=origin):
                logins.require_copyable(path)
    without_list = settings.model_copy(update={"allowed_hosts": None})
    for destination in _destinations(inventory, settings):
        with noted_in(uncertain), explained(at=destination.origin):
            require_allowed_url(settings, destination.url)
        if not destination.is_trusted(settings):
            with noted_in(found), explained(at=destination.origin):
                destination.require_possible(without_list)
    for url, origin in script_sources(inventory, settings):
        with noted_in(uncertain), explained(at=origin):
            require_allowed_url(settings, url)
    for state in _states(inventory) if settings.backend == ACCOUNT_BUCKET else ():
        with noted_in(uncertain), explained(at=state.origin("bucket")):
            require_allowed_bucket(settings, str(state["bucket"]))
    return [*found, *(problem.as_warning() for problem in uncertain)]


def check_repo_variables(inventory: Inventory, logins: Logins) -> list[Problem]:
    """Refuses logins as `inputs`, which a repo's code gets, or `outputs`, which it overwrites."""
    found: list[Problem] = []
    for repo in inventory.nodes(TERRAFORM_REPO):
        for reference in references_in(repo.get("variables")):
            with noted_in(found), explained(at=reference.origin("path")):
                logins.require_copyable(str(reference["path"]))
    return found


def origin_of_template(inventory: Inventory, file: str, source: str) -> Origin:
    document = inventory.documents.get(file.removeprefix("data"))
    entries = _entries_of(document.node) if document and document.node else ()
    found = (at for entry in entries for text, at in _templates_in(entry) if text == source.strip())
    return next(found, Origin(file))


def _destinations(inventory: Inventory, settings: Settings) -> Iterator[Destination]:
    for file in inventory.each(OcmOrganization).done.values():
        # Other checks report a faulty file.
        with contextlib.suppress(Failure):
            yield from destinations_of(Organization.of(file, inventory))
    for instance in inventory.nodes(GITLAB_INSTANCE):
        if url := _url(instance, "url"):
            yield Destination("gitlab", url, "url", instance.origin("url"))
    for namespace, _ in managed_entries(inventory, settings):
        cluster = inventory.followed(namespace.get("cluster"))
        if cluster and not is_true(namespace, "vaultOnly") and (url := _url(cluster, "serverUrl")):
            yield Destination("cluster", url, "server", cluster.origin("serverUrl"))


def script_sources(inventory: Inventory, settings: Settings) -> Iterator[tuple[str, Origin]]:
    for _, entry in managed_entries(inventory, settings):
        source = entry.get("content_from_github")
        if isinstance(source, Node) and (url := _url(source, "repo")):
            yield url, source.origin("repo")


def _states(inventory: Inventory) -> Iterator[Node]:
    named = (inventory.followed(one.get("terraformState")) for one in inventory.nodes(ACCOUNT))
    return (state for state in named if state and state.get("bucket"))


def copies_for_resource(inventory: Inventory, entry: Node) -> Iterator[tuple[str, Origin]]:
    """Yields the Vault paths that must be read to plan the entry."""
    kind = str(entry.get("provider"))
    given = _with_defaults(inventory, entry) if kind in _READ_FROM_DEFAULTS else entry
    for reference in references_in([given.get(key) for key in _COPIED.get(kind, ())]):
        yield str(reference["path"]), reference.origin("path")
    yield from _paths_in(entry.get("secret_format"))
    if kind == "asg":
        yield from _paths_in_user_data(inventory, given)


def _with_defaults(inventory: Inventory, entry: Node) -> dict[str, Value]:
    """Returns the entry's fields over its overrides and its defaults file."""
    layers = [entry.get("overrides"), entry]
    if isinstance(path := entry.get("defaults"), str):
        # The entry's own checks report a faulty file.
        with contextlib.suppress(Failure):
            layers.insert(0, inventory.resource(path, entry.origin("defaults")))
    given: dict[str, Value] = {}
    for key, value in (pair for layer in nodes_in(layers) for pair in layer.items()):
        outer, is_inner, _ = key.partition(".")
        if value is not None:
            given[outer] = [given.get(outer), value] if is_inner else value
    return given


def _paths_in_user_data(
    inventory: Inventory, given: Mapping[str, Value]
) -> Iterator[tuple[str, Origin]]:
    configs, variables = given.get("cloudinit_configs"), given.get("variables")
    pairs = variables.items() if isinstance(variables, Node) else ()
    values = {name: str(value) for name, value in pairs if isinstance(value, str)}
    for config in nodes_in(configs if isinstance(configs, list) else [configs]):
        name = str(config.get("content"))
        with contextlib.suppress(Failure):
            text = decode(inventory.resource_bytes(name), f"resources{name}")
            for path in sorted(templates.paths_read(templates.with_triple_braces(text), values)):
                yield path, Origin(f"resources{name}", templates.line_of_read(text, path))


def copies_for_output(entry: Node) -> Iterator[tuple[str, Origin]]:
    """Yields the Vault paths that the templates of the entry's Secret read."""
    yield from _paths_in(_output_template(entry))


def _paths_in(template: Value) -> Iterator[tuple[str, Origin]]:
    for source, origin in _sources_in(template):
        yield from ((path, origin) for path in templates.paths_read(source, {}))


def _templates_in(entry: Node) -> Iterator[tuple[str, Origin]]:
    yield from _sources_in(_output_template(entry))
    yield from _sources_in(entry.get("secret_format"))


def _output_template(entry: Node) -> Value:
    output = entry.get("output_format")
    return output.get("data") if isinstance(output, Node) else None


def _sources_in(template: Value) -> Iterator[tuple[str, Origin]]:
    if isinstance(template, Node):
        yield from ((str(text), template.origin(key)) for key, text in template.items())


def managed_entries(inventory: Inventory, settings: Settings) -> Iterator[tuple[Node, Node]]:
    """Yields each namespace and resource entry that Moorings manages."""
    left_alone = (*settings.unmanaged_kinds, *BUILT_ELSEWHERE)
    for namespace in inventory.nodes(NAMESPACE):
        if is_true(namespace, "managedExternalResources") and not is_true(namespace, "delete"):
            for entry in _entries_of(namespace):
                is_unmanaged = entry.get("provider") in left_alone
                if not (is_unmanaged or is_true(entry, "managed_by_erv2")):
                    yield namespace, entry


def _entries_of(namespace: Node) -> Iterator[Node]:
    for block in nodes_in(namespace.get("externalResources")):
        yield from nodes_in(block.get("resources"))


def _url(node: Node, key: str) -> str | None:
    url = node.get(key)
    return url if isinstance(url, str) and url.startswith(("https://", "http://")) else None
