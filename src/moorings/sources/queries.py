"""The kinds of file, and the fields of each, that are read from a qontract-server.

A field that a model reads must be listed here or in an AWS kind's descriptor, or it would read as
removed. `ServedInventory` refuses a model with an unlisted field, and the tests hold the nested
ones to the server's schema.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from moorings.inventory import models
from moorings.inventory.logins import CLOUDFLARE_ACCOUNT, GITLAB_INSTANCE
from moorings.sources.shapes import JSON, REF, SECRET_FIELD, Fields, Reference, fields


@dataclass(frozen=True)
class Root:
    name: str
    content: Fields
    unserved: frozenset[str] = frozenset()
    """Fields that models read, and that the schemas forbid: those of older files, and our own."""

    @property
    def files(self) -> Fields:
        return Fields({**fields("path").common, **self.content.common})


_DISABLED = fields("integrations")
_TOKEN_ENTRY = fields("active delete", secret=SECRET_FIELD)
_PROVISIONER = Reference(
    fields().by_type(AWSAccount_v1=fields("path"), CloudflareAccount_v1=fields("path"))
)

_ACCOUNT = fields(
    "name uid resourcesDefaultRegion supportedDeploymentRegions terraformUsername partition "
    "enableDeletion deleteKeys",
    automationToken=SECRET_FIELD,
    deletionApprovals=fields("type name expiration"),
    disable=_DISABLED,
    # No root lists these files, so they are read as if the account held them.
    terraformState=fields("provider bucket region", integrations=fields("integration key")),
    organization=fields(payerAccount=REF, tags=JSON),
    organizationAccountTags=JSON,
)

_CONNECTION = fields("provider name manageRoutes delete").by_type(
    ClusterPeeringConnectionAccount_v1=fields("assumeRole manageAccountRoutes", vpc=REF),
    ClusterPeeringConnectionAccountVPCMesh_v1=fields("assumeRole", account=REF, tags=JSON),
    ClusterPeeringConnectionClusterRequester_v1=fields("assumeRole", cluster=REF),
    ClusterPeeringConnectionClusterAccepter_v1=fields(
        "assumeRole", cluster=REF, awsInfrastructureManagementAccount=REF
    ),
)

_CLUSTER = fields(
    "name internal serverUrl insecureSkipTLSVerify allowedToBypassPublicPeeringRestriction",
    ocm=REF,
    spec=fields("region private hypershift").by_type(ClusterSpecROSA_v1=fields(account=REF)),
    network=fields("vpc"),
    disable=_DISABLED,
    peering=fields(connections=_CONNECTION),
    awsInfrastructureManagementAccounts=fields("accessLevel default", account=REF),
    automationToken=SECRET_FIELD,
    automationTokens=_TOKEN_ENTRY,
    clusterAdminAutomationToken=SECRET_FIELD,
    clusterAdminAutomationTokens=_TOKEN_ENTRY,
)

_OWN_OF_CLUSTERS = frozenset(
    {"network.vpcId", "peering.connections.requester", "peering.connections.accepter"}
)

_NOT_BUILT = ("MskConnect", "RDSProxy", "VpcEndpoint", "VpcEndpointService")
# Kinds that another system builds get a warning, unless they are marked as its own.
_HANDED_OVER = {f"NamespaceTerraformResource{k}_v1": fields("managed_by_erv2") for k in _NOT_BUILT}
_AWS_RESOURCE = fields(
    "provider identifier output_resource_name",
    output_format=fields("provider").by_type(
        NamespaceTerraformResourceGenericSecretOutputFormat_v1=fields(data=JSON)
    ),
    annotations=JSON,
    tags=JSON,
)


def namespaces(entry_fields: Mapping[str, Fields]) -> Root:
    """Returns the root of namespaces, with these further fields of AWS entries by GraphQL type."""
    block = fields(resources=_AWS_RESOURCE.by_type(**{**_HANDED_OVER, **entry_fields}))
    content = fields(
        "name delete managedExternalResources clusterAdmin",
        cluster=REF,
        app=REF,
        environment=REF,
        externalResources=fields("provider", provisioner=_PROVISIONER).by_type(
            NamespaceTerraformProviderResourceAWS_v1=block
        ),
    )
    return Root("namespaces_v1", content, frozenset({"vaultOnly"}))


_SETTINGS = fields(
    "vault repoUrl",
    customMessages=fields("id content"),
    state=fields("provider").by_type(
        AppInterfaceStateConfigurationS3_v1=fields("bucket region", credentials=SECRET_FIELD)
    ),
    terraformResourcesProviderExclusions=fields(
        "provider excludeAllProvisioners", excludeProvisioners=_PROVISIONER
    ),
)

_OCM_LOGIN = "name accessTokenClientId accessTokenUrl"
_TERRAFORM_REPO = fields(
    "name repository ref projectPath tfVersion delete requireFips forceRerunTimestamp",
    account=REF,
    app=REF,
    variables=fields(inputs=SECRET_FIELD, outputs=SECRET_FIELD),
)

ROOTS = {
    models.ACCOUNT: Root("awsaccounts_v1", _ACCOUNT, frozenset({"holds"})),
    models.VPC: Root(
        "awsvpcs_v1", fields("name vpc_id cidr_block region", account=REF, subnets=fields("id"))
    ),
    models.CLUSTER: Root("clusters_v1", _CLUSTER, _OWN_OF_CLUSTERS),
    models.OCM: Root(
        "ocm_instances_v1",
        fields(f"{_OCM_LOGIN} orgId", accessTokenClientSecret=SECRET_FIELD, environment=REF),
        frozenset({"url", "offlineToken"}),
    ),
    models.OCM_ENVIRONMENT: Root(
        "ocm_environments_v1",
        fields(f"{_OCM_LOGIN} url", accessTokenClientSecret=SECRET_FIELD),
        frozenset({"offlineToken"}),
    ),
    models.SETTINGS: Root("app_interface_settings_v1", _SETTINGS),
    models.RESOURCE_SETTINGS: Root("external_resources_settings_v1", fields(default_tags=JSON)),
    models.NAMESPACE: namespaces({}),
    "/app-sre/app-1.yml": Root("apps_v1", fields("name appCode costCenter")),
    "/app-sre/environment-1.yml": Root("environments_v1", fields("name costCenter servicePhase")),
    models.TERRAFORM_REPO: Root("terraform_repo_v1", _TERRAFORM_REPO),
    GITLAB_INSTANCE: Root("gitlabinstance_v1", fields("url", token=SECRET_FIELD)),
    # Only to know them by name: the schema has lost the types that their integrations need.
    CLOUDFLARE_ACCOUNT: Root("cloudflare_accounts_v1", fields("name")),
}
"""By kind of file."""

INLINED = frozenset({models.TERRAFORM_STATE, models.CLUSTER_INTEGRATIONS})
"""Kinds whose content arrives inside the files that refer to them."""

OF_CLOUDFLARE_ACCOUNTS = frozenset(
    {"/access/user-1.yml", "/cloudflare/account-role-1.yml", "/cloudflare/dns-zone-1.yml"}
)
"""Kinds that are not read, and that count only where there is a Cloudflare account."""

RESOURCE_LIST = fields("path sha256sum")
RESOURCE = fields("path content")


def inventory_query() -> str:
    roots = Fields({root.name: root.files for root in ROOTS.values()})
    everything = Fields({**roots.common, "resources_v1": RESOURCE_LIST})
    return f"query MooringsInventory{everything.selection()}"


def entries_query(root: Root) -> str:
    return f"query MooringsEntries{Fields({root.name: root.files}).selection()}"


def resources_query(count: int) -> str:
    """Returns a query for files below resources/. `$r0` is a path, and `r0` lists its file."""
    names = [f"r{number}" for number in range(count)]
    variables = ", ".join(f"${name}: String" for name in names)
    wanted = " ".join(f"{n}: resources_v1(path: ${n}){RESOURCE.selection()}" for n in names)
    return f"query MooringsResources({variables}) {{ {wanted} }}"
