"""The kinds of file, and the fields of each, that are read from a qontract-server.

A field that a model reads must be listed here, or it would read as removed. `ServedInventory`
refuses a model with an unlisted field, and the tests hold the nested ones to the server's schema.
"""

from dataclasses import dataclass

from moorings.inventory import models
from moorings.sources.shapes import JSON, REF, Fields, Reference, fields

CLOUDFLARE_ACCOUNT = "/cloudflare/account-1.yml"


@dataclass(frozen=True)
class Root:
    name: str
    content: Fields
    retired: frozenset[str] = frozenset()
    """Fields of older files that models still read, and that the schemas now forbid."""

    @property
    def files(self) -> Fields:
        return Fields({**fields("path").common, **self.content.common})


_SECRET = fields("path field version format")
_DISABLED = fields("integrations")
_TOKEN_ENTRY = fields("active delete", secret=_SECRET)
_PROVISIONER = Reference(
    fields().by_type(AWSAccount_v1=fields("path"), CloudflareAccount_v1=fields("path"))
)

_ACCOUNT = fields(
    "name uid resourcesDefaultRegion supportedDeploymentRegions terraformUsername partition "
    "enableDeletion deleteKeys",
    automationToken=_SECRET,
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
    automationToken=_SECRET,
    automationTokens=_TOKEN_ENTRY,
    clusterAdminAutomationToken=_SECRET,
    clusterAdminAutomationTokens=_TOKEN_ENTRY,
)

_NOT_BUILT = ("Msk", "MskConnect", "RDSProxy", "VpcEndpoint", "VpcEndpointService")
_NAMED = fields("key value")
_AWS_RESOURCE = fields(
    "provider identifier output_resource_name",
    output_format=fields("provider").by_type(
        NamespaceTerraformResourceGenericSecretOutputFormat_v1=fields(data=JSON)
    ),
    annotations=JSON,
    tags=JSON,
).by_type(
    NamespaceTerraformResourceRDS_v1=fields(
        "region defaults availability_zone parameter_group old_parameter_group replica_source "
        "output_resource_db_name reset_password enhanced_monitoring managed_by_erv2 delete",
        overrides=JSON,
        ca_cert=_SECRET,
        event_notifications=fields("destination source_type event_categories"),
        data_classification=fields("loss_impact"),
        blue_green_deployment=fields(
            "enabled switchover switchover_timeout delete", target=fields("__typename")
        ),
    ),
    NamespaceTerraformResourceS3_v1=fields(
        "region defaults sqs_identifier s3_events storage_class managed_by_erv2",
        overrides=JSON,
        bucket_policy=JSON,
        event_notifications=fields(
            "destination destination_type event_type filter_prefix filter_suffix"
        ),
    ),
    NamespaceTerraformResourceElastiCache_v1=fields(
        "region defaults parameter_group managed_by_erv2 delete", overrides=JSON
    ),
    NamespaceTerraformResourceServiceAccount_v1=fields(
        "policies",
        variables=JSON,
        user_policy=JSON,
        aws_infrastructure_access=fields("access_level assume_role", cluster=REF),
    ),
    NamespaceTerraformResourceRole_v1=fields(
        "assume_action policies max_session_duration managed_by_erv2",
        assume_role=fields("AWS Service Federated"),
        assume_condition=JSON,
        inline_policy=JSON,
        role_policy=JSON,
        lifecycle=fields("create_before_destroy prevent_destroy ignore_changes"),
    ),
    NamespaceTerraformResourceSQS_v1=fields("region", specs=fields("defaults", queues=_NAMED)),
    NamespaceTerraformResourceSNSTopic_v1=fields(
        "region defaults fifo_topic", inline_policy=JSON, subscriptions=fields("protocol endpoint")
    ),
    NamespaceTerraformResourceDynamoDB_v1=fields("region", specs=fields("defaults", tables=_NAMED)),
    NamespaceTerraformResourceECR_v1=fields("region public"),
    NamespaceTerraformResourceKMS_v1=fields(
        "region defaults managed_by_erv2 delete", overrides=JSON
    ),
    NamespaceTerraformResourceCloudWatch_v1=fields(
        "region defaults es_identifier filter_pattern managed_by_erv2 delete"
    ),
    NamespaceTerraformResourceSecretsManager_v1=fields(
        "region", secret=_SECRET, secret_format=JSON
    ),
    # Kinds that are not built fail their stack, unless they are another system's.
    **dict.fromkeys(
        (f"NamespaceTerraformResource{kind}_v1" for kind in _NOT_BUILT),
        fields("managed_by_erv2"),
    ),
)

_NAMESPACE = fields(
    "name delete managedExternalResources clusterAdmin",
    cluster=REF,
    app=REF,
    environment=REF,
    externalResources=fields("provider", provisioner=_PROVISIONER).by_type(
        NamespaceTerraformProviderResourceAWS_v1=fields(resources=_AWS_RESOURCE)
    ),
)

_SETTINGS = fields(
    "vault repoUrl",
    customMessages=fields("id content"),
    state=fields("provider").by_type(
        AppInterfaceStateConfigurationS3_v1=fields("bucket region", credentials=_SECRET)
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
    variables=fields(inputs=_SECRET, outputs=_SECRET),
)

ROOTS = {
    models.ACCOUNT: Root("awsaccounts_v1", _ACCOUNT),
    models.VPC: Root("awsvpcs_v1", fields("name vpc_id cidr_block region", account=REF)),
    models.CLUSTER: Root("clusters_v1", _CLUSTER),
    models.OCM: Root(
        "ocm_instances_v1",
        fields(f"{_OCM_LOGIN} orgId", accessTokenClientSecret=_SECRET, environment=REF),
        frozenset({"url", "offlineToken"}),
    ),
    models.OCM_ENVIRONMENT: Root(
        "ocm_environments_v1",
        fields(f"{_OCM_LOGIN} url", accessTokenClientSecret=_SECRET),
        frozenset({"offlineToken"}),
    ),
    models.SETTINGS: Root("app_interface_settings_v1", _SETTINGS),
    models.RESOURCE_SETTINGS: Root("external_resources_settings_v1", fields(default_tags=JSON)),
    "/openshift/namespace-1.yml": Root("namespaces_v1", _NAMESPACE),
    "/app-sre/app-1.yml": Root("apps_v1", fields("name appCode costCenter")),
    "/app-sre/environment-1.yml": Root("environments_v1", fields("name costCenter servicePhase")),
    models.TERRAFORM_REPO: Root("terraform_repo_v1", _TERRAFORM_REPO),
    "/dependencies/gitlab-instance-1.yml": Root("gitlabinstance_v1", fields("url", token=_SECRET)),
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


def resources_query(count: int) -> str:
    """The variable `$r0` is a path, and the field `r0` a list of the file that has it."""
    names = [f"r{number}" for number in range(count)]
    variables = ", ".join(f"${name}: String" for name in names)
    wanted = " ".join(f"{n}: resources_v1(path: ${n}){RESOURCE.selection()}" for n in names)
    return f"query MooringsResources({variables}) {{ {wanted} }}"
