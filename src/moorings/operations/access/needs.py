"""Works out offline which identities, secrets and hosts an inventory's runs use, and for what."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from moorings.clients.allowed import host_of
from moorings.contract.aws import AWS
from moorings.contract.integration import Integration
from moorings.flows.declared import declared_flows
from moorings.flows.ends import name_in
from moorings.integrations import aws_resources, registry
from moorings.integrations.aws_resources.selection import select
from moorings.inventory import Inventory
from moorings.inventory.access import Organization
from moorings.inventory.identity import Identity, Login, is_ocm_network_role
from moorings.inventory.logins import NamedLogin, logins_in
from moorings.inventory.models import Account, OcmOrganization, TerraformState
from moorings.inventory.parser import is_true
from moorings.operations.access.actions import Feature, service_of
from moorings.problems import Failure, Origin
from moorings.publish import secret_checks
from moorings.publish.clusters import find_cluster
from moorings.settings import ACCOUNT_BUCKET, Settings
from moorings.vpcs.directory import Directory
from moorings.vpcs.ends import End, Grant, MeshEnd
from moorings.vpcs.names import NAME as PEERINGS

Purpose = Literal["aws", "cloudflare", "cluster", "ocm", "github", "resource", "output"]
"""The service that a login is for, or what a copied secret goes into."""

_IN_PREVIEWS = ("ocm", "github", "resource")
_CAN_WRITE = ("aws", "cloudflare", "cluster", "gitlab")


@dataclass
class Use:
    """What one identity does in AWS."""

    features: set[Feature] = field(default_factory=set)
    regions: set[str] = field(default_factory=set)
    """Those of its VPCs."""
    services: set[str] = field(default_factory=set)
    resources: set[tuple[str, str]] = field(default_factory=set)
    """The Pulumi type of each of its resources, with its name in AWS if it has one."""
    buckets: set[str] = field(default_factory=set)
    """The buckets that hold its stacks."""

    @property
    def types(self) -> set[str]:
        return {token for token, _ in self.resources}


class Secret(NamedTuple):
    path: str
    purpose: Purpose
    origin: Origin | None = None

    @property
    def is_read_by_previews(self) -> bool:
        return self.purpose in _IN_PREVIEWS


@dataclass
class Needs:
    uses: dict[Identity, Use] = field(default_factory=lambda: defaultdict(Use))
    """Each role's login is a key too, even if it does nothing else."""
    grants: dict[tuple[str, Grant], Use] = field(default_factory=lambda: defaultdict(Use))
    """The roles that only OCM can name, by cluster."""
    cloudflare: set[str] = field(default_factory=set)
    """The names of its accounts."""
    secrets: list[Secret] = field(default_factory=list)
    withheld: list[NamedLogin] = field(default_factory=list)
    """The logins that can write, in use or not. No preview may read one."""
    hosts: set[str] = field(default_factory=set)
    """As `allowed_hosts` lists them."""
    has_secrets_in_state: bool = False

    @property
    def logins(self) -> list[Login]:
        return sorted({identity.login for identity in self.uses}, key=lambda login: login.account)

    def use_of(self, access: Identity | Grant, cluster: str = "") -> Use:
        self.uses.setdefault(Identity(login=access.login), Use())
        return self.grants[cluster, access] if isinstance(access, Grant) else self.uses[access]

    def add_host(self, url: str) -> None:
        if host := host_of(url):
            self.hosts.add(str(host))


def needs_of(inventory: Inventory, settings: Settings) -> Needs:
    """Returns what the selected stacks need. Faulty files, which `validate` names, add nothing."""
    return _Survey(inventory, settings).needs()


class _Survey:
    def __init__(self, inventory: Inventory, settings: Settings) -> None:
        self._inventory, self._settings = inventory, settings
        self._integrations = registry.selected(settings.only)
        self._needs = Needs()

    def needs(self) -> Needs:
        needs, chosen = self._needs, {each.name: each for each in self._integrations}
        if PEERINGS in chosen:
            directory = Directory(self._inventory)
            self._add_peerings(directory)
            self._add_flows(directory)
            self._add_ocm()
        if resources := chosen.get(aws_resources.NAME):
            for account in self._accounts_of(resources):
                self._add_resources(account)
        for integration in self._integrations:
            if integration.cloud is not AWS:
                self._add_cloudflare(integration)
            if self._settings.backend == ACCOUNT_BUCKET:
                self._add_buckets(integration)
        if needs.has_secrets_in_state:
            self._add_entries()
        for login in needs.logins:
            file = self._account(login.account)
            if file and (token := file.automation_token):
                needs.secrets.append(Secret(token.path.strip("/"), "aws", token.at("path")))
        needs.withheld = [each for each in logins_in(self._inventory) if each.service in _CAN_WRITE]
        return needs

    def _is_selected(self, account: str) -> bool:
        chosen = self._settings.account
        return (not chosen or account in chosen) and account not in self._settings.exclude_account

    def _accounts_of(self, integration: Integration) -> list[str]:
        units = integration.accounts(self._inventory)
        names = {integration.account_of(f"{integration.name}.{unit}") for unit in units}
        return sorted(filter(self._is_selected, names))

    def _account(self, name: str) -> Account | None:
        with suppress(Failure):
            return self._inventory.account(name)
        return None

    def _add_peerings(self, directory: Directory) -> None:
        for connection in (c for c in directory.connections if self._is_selected(c.account)):
            for end in connection.ends:
                self._add_end(end).features.update(_features_of(end))

    def _add_end(self, end: End) -> Use:
        name, region = (
            ("", end.access.login.region) if isinstance(end, MeshEnd) else (end.name, end.region)
        )
        use = self._needs.use_of(end.access, name)
        use.regions.add(region)
        return use

    def _add_flows(self, directory: Directory) -> None:
        """A flow may pass any link, and may end in a VPC that has none."""
        flows = self._inventory.derived(declared_flows).flows
        if not flows:
            return
        for end in (end for connection in directory.connections for end in connection.ends):
            self._add_end(end).features.add("flows")
        names = {name_in(end) for flow in flows for end in (flow.source, flow.destination)}
        for listed in directory.listed:
            # Tags and bare addresses have no name, and may mean any VPC.
            if names & {"", listed.name, listed.handle}:
                with suppress(Failure):
                    is_cluster = listed.kind == "cluster"
                    ways = (
                        directory.accesses(listed.name)
                        if is_cluster
                        else directory.identities(listed)
                    )
                    for access in ways[:1]:
                        use = self._needs.use_of(access, listed.name)
                        use.features.add("flows")
                        use.regions.add(listed.region)

    def _add_ocm(self) -> None:
        needs = self._needs
        organizations = [grant.organization for _, grant in needs.grants]
        # To find the read-only twin of a role that a file names, a preview asks every one.
        if any(is_ocm_network_role(identity.role) for identity in needs.uses):
            for file in self._inventory.each(OcmOrganization).done.values():
                with suppress(Failure):
                    organizations.append(Organization.of(file, self._inventory))
        for each in dict.fromkeys(organizations):
            needs.secrets.append(Secret(each.secret.path, "ocm", each.origins.get("secret")))
            needs.add_host(each.url)
            needs.add_host(each.token_url)

    def _add_resources(self, account: str) -> None:
        from moorings.integrations.aws_resources.declare import declare

        selection, unmanaged = self._inventory.derived(select), self._settings.unmanaged_kinds
        for item in declare(self._inventory, selection, account, unmanaged).items:
            self._needs.has_secrets_in_state = True
            use = self._needs.use_of(item.identity)
            use.services |= item.spec.further_services()
            for part in item.spec.parts():
                use.services.add(service_of(part.type))
                use.resources.add((part.type, part.cloud_name or ""))

    def _add_cloudflare(self, integration: Integration) -> None:
        for name in self._accounts_of(integration):
            from moorings.integrations.cloudflare import RESOURCES
            from moorings.integrations.cloudflare.accounts import account_named

            self._needs.has_secrets_in_state |= integration.name == RESOURCES
            with suppress(Failure):
                if account := account_named(self._inventory, name):
                    secret = account.api_credentials
                    self._needs.cloudflare.add(name)
                    self._needs.secrets.append(
                        Secret(secret.path.strip("/"), "cloudflare", secret.at("path"))
                    )

    def _add_buckets(self, integration: Integration) -> None:
        """Each run looks into every account's bucket, for stacks that no file declares."""
        cloud, inventory = integration.cloud, self._inventory
        for name in filter(self._is_selected, cloud.accounts_with_state(inventory)):
            with suppress(Failure):
                account = cloud.state_account(inventory, name)
                if not (account and account.terraform_state):
                    continue
                if bucket := inventory.get(account.terraform_state, TerraformState).bucket:
                    self._needs.use_of(Identity(login=Login.of(account))).buckets.add(bucket)
                    self._needs.hosts.add(f"s3://{bucket}")

    def _add_entries(self) -> None:
        """Adds what namespaces' entries copy, and the clusters that get their Secrets."""
        inventory, needs = self._inventory, self._needs
        for namespace, entry in secret_checks.managed_entries(inventory, self._settings):
            for path, origin in secret_checks.copies_for_resource(inventory, entry):
                needs.secrets.append(Secret(path.strip("/"), "resource", origin))
            if is_true(namespace, "vaultOnly"):
                continue
            for path, origin in secret_checks.copies_for_output(entry):
                needs.secrets.append(Secret(path.strip("/"), "output", origin))
            file = inventory.followed(namespace.get("cluster"))
            with suppress(Failure):
                if file and (cluster := find_cluster(inventory, str(file.get("name")))):
                    token = cluster.login(as_admin=is_true(namespace, "clusterAdmin"))
                    needs.secrets.append(Secret(token.path.strip("/"), "cluster", token.at("path")))
                    needs.add_host(cluster.server_url)
        if scripts := [url for url, _ in secret_checks.script_sources(inventory, self._settings)]:
            for url in scripts:
                needs.add_host(url)
            tokens = (login for login in logins_in(inventory) if login.service == "github")
            owners = self._files_of_owners(scripts)
            needs.secrets += (
                Secret(token.path.strip("/"), "github", token.origin)
                for token in tokens
                if token.origin and token.origin.file in owners
            )

    def _files_of_owners(self, repositories: list[str]) -> set[str]:
        from moorings.integrations.cloudflare.scripts import organization_of

        found = (organization_of(self._inventory, url) for url in repositories)
        return {f"data{file.identity}" for file in found if file}


def _features_of(end: End) -> Iterator[Feature]:
    yield "peerings"
    if end.options.needs_subnets:
        yield "subnetTags"
    if end.options.dns_resolution is not None:
        yield "dnsResolution"
