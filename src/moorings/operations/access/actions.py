"""The IAM actions that each feature needs."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

Feature = Literal["peerings", "subnetTags", "dnsResolution", "flows", "drift"]

_TO_READ: dict[Feature, tuple[str, ...]] = {
    "peerings": (
        *("DescribeManagedPrefixLists", "DescribeRegions", "DescribeRouteTables"),
        *("DescribeSecurityGroupRules", "DescribeSecurityGroups", "DescribeVpcEndpoints"),
        *("DescribeVpcPeeringConnections", "DescribeVpcs"),
    ),
    "subnetTags": ("DescribeSubnets",),
    "flows": (
        *("DescribeNetworkAcls", "DescribeRegions", "DescribeRouteTables"),
        *("DescribeSecurityGroupVpcAssociations", "DescribeSecurityGroups", "DescribeSubnets"),
        *("DescribeVpcEndpoints", "DescribeVpcPeeringConnections", "DescribeVpcs"),
        "GetManagedPrefixListEntries",
    ),
    "drift": ("GetManagedPrefixListEntries",),
}
_TO_WRITE: dict[Feature, tuple[str, ...]] = {
    "peerings": (
        *("AcceptVpcPeeringConnection", "AuthorizeSecurityGroupIngress", "CreateRoute"),
        *("CreateTags", "CreateVpcPeeringConnection", "DeleteRoute", "DeleteTags"),
        *("DeleteVpcPeeringConnection", "ReplaceRoute", "RevokeSecurityGroupIngress"),
        "UpdateSecurityGroupRuleDescriptionsIngress",
    ),
    "dnsResolution": ("ModifyVpcPeeringConnectionOptions",),
}
# None of these returns stored data, or a setting in which people keep secrets.
SETTINGS_OF_SERVICES: dict[str, tuple[str, ...]] = {
    "apigateway": (),
    "autoscaling": ("DescribeAutoScalingGroups", "DescribeTags"),
    "acm": ("DescribeCertificate", "GetCertificate", "ListCertificates", "ListTagsForCertificate"),
    "cloudfront": (
        *("GetCloudFrontOriginAccessIdentity*", "GetPublicKey"),
        *("ListCloudFrontOriginAccessIdentities", "ListKeyGroups", "ListPublicKeys"),
        "ListTagsForResource",
    ),
    "cognito-idp": (
        *("DescribeResourceServer", "DescribeUserPool", "DescribeUserPoolDomain"),
        *("GetUICustomization", "GetUserPoolMfaConfig", "ListTagsForResource"),
        *("ListUserPoolClients", "ListUserPools"),
    ),
    "dynamodb": ("Describe*", "ListTagsOfResource"),
    "ec2": (
        *("DescribeImages", "DescribeInstanceTypes", "DescribeLaunchTemplates"),
        *("DescribeNetworkInterfaces", "DescribePrefixLists", "DescribeSecurityGroupRules"),
        *("DescribeSecurityGroups", "DescribeSubnets", "DescribeTags", "DescribeVpcEndpoints"),
        "DescribeVpcs",
    ),
    "ecr": ("DescribeRepositories", "ListTagsForResource"),
    "ecr-public": ("DescribeRepositories", "GetRepositoryCatalogData", "ListTagsForResource"),
    "elasticache": ("Describe*", "ListTagsForResource"),
    "elasticloadbalancing": (
        *("DescribeCapacityReservation", "DescribeListener*", "DescribeLoadBalancer*"),
        *("DescribeTags", "DescribeTarget*", "DescribeTrustStores"),
    ),
    "es": ("DescribeElasticsearchDomain*", "GetCompatibleElasticsearchVersions", "ListTags"),
    "iam": (
        *("GetInstanceProfile", "GetPolicy", "GetPolicyVersion", "GetRole", "GetRolePolicy"),
        *("GetUser", "List*"),
    ),
    "kafka": ("Describe*", "GetBootstrapBrokers", "List*"),
    "kinesis": ("DescribeLimits", "DescribeStreamSummary", "GetResourcePolicy", "ListTags*"),
    "kms": (
        *("DescribeKey", "GetKeyPolicy", "GetKeyRotationStatus", "ListAliases"),
        "ListResourceTags",
    ),
    "lambda": (
        *("GetEventSourceMapping", "GetFunctionCodeSigningConfig", "GetPolicy"),
        *("ListEventSourceMappings", "ListTags"),
    ),
    "logs": (
        *("DescribeLogGroups", "DescribeLogStreams", "DescribeResourcePolicies"),
        *("DescribeSubscriptionFilters", "ListTagsForResource"),
    ),
    "rds": ("Describe*", "ListTagsForResource"),
    "route53": (
        "GetHostedZone",
        "ListHostedZones",
        "ListResourceRecordSets",
        "ListTagsForResource",
    ),
    "s3": ("Get*Configuration", "GetBucket*", "ListBucket", "ListTagsForResource"),
    "secretsmanager": ("DescribeSecret", "GetResourcePolicy"),
    "sns": (
        *("GetSubscriptionAttributes", "GetTopicAttributes", "ListSubscriptionsByTopic"),
        "ListTagsForResource",
    ),
    "sqs": ("GetQueueAttributes", "GetQueueUrl", "ListQueueTags"),
    "wafv2": ("GetLoggingConfiguration", "ListTagsForResource", "ListWebACLs"),
}


class Revealing(NamedTuple):
    """Reads that can show a secret. Only an account that has a resource of the type gets them."""

    name: str
    type: str
    actions: tuple[str, ...]
    resources: tuple[str, ...] = ("*",)
    """They may use `partition` and `account_id`, and `name` for each such resource's."""


_OF_REST_APIS = ("account", "domainnames/*", "restapis", "restapis/*", "tags/*", "vpclinks*")
REVEALING = (
    Revealing(
        "ManagedSecrets",
        "aws:secretsmanager/secret:Secret",
        ("secretsmanager:GetSecretValue",),
        # AWS adds six characters to a secret's name.
        ("arn:{partition}:secretsmanager:*:{account_id}:secret:{name}-??????",),
    ),
    Revealing(
        "Functions",
        "aws:lambda/function:Function",
        ("lambda:GetFunction", "lambda:ListVersionsByFunction"),
        ("arn:{partition}:lambda:*:{account_id}:function:{name}",),
    ),
    Revealing(
        "UserData",
        "aws:ec2/launchTemplate:LaunchTemplate",
        ("ec2:DescribeLaunchTemplateVersions",),
    ),
    Revealing(
        "ListenerRules",
        "aws:lb/listenerRule:ListenerRule",
        ("elasticloadbalancing:DescribeRules",),
    ),
    Revealing(
        "Distributions",
        "aws:cloudfront/distribution:Distribution",
        ("cloudfront:GetDistribution*", "cloudfront:ListDistributions"),
    ),
    Revealing(
        "PoolClients",
        "aws:cognito/userPoolClient:UserPoolClient",
        ("cognito-idp:DescribeUserPoolClient",),
    ),
    # API keys lie below other paths.
    Revealing(
        "RestApis",
        "aws:apigateway/restApi:RestApi",
        ("apigateway:GET",),
        tuple(f"arn:{{partition}}:apigateway:*::/{path}" for path in _OF_REST_APIS),
    ),
    Revealing("WebAcls", "aws:wafv2/webAcl:WebAcl", ("wafv2:GetWebACL*",)),
)
_SERVICES_OF_MODULES = {
    "cloudwatch": "logs",
    "cognito": "cognito-idp",
    "ecrpublic": "ecr-public",
    "elasticsearch": "es",
    "lb": "elasticloadbalancing",
    "msk": "kafka",
}
# These can be encrypted with a key that no entry declares.
_KEY_USERS = {
    *("dynamodb", "elasticache", "logs", "rds", "s3", "secretsmanager", "sns", "sqs"),
    *("es", "kafka", "kinesis"),
}
_WITH_LINKED_ROLES = {
    "apigateway",
    *("autoscaling", "dynamodb", "elasticache", "elasticloadbalancing", "kafka", "rds"),
}
# What a service's resources, or our lookups for them, read of other services.
_FURTHER_READS = {
    "apigateway": ("ec2:DescribeVpcEndpointServiceConfigurations",),
    "elasticloadbalancing": ("ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"),
}
_NETWORK = ("ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVpcs")
# What a service does in others with the caller's rights.
_FURTHER_WRITES = {
    # A VPC link is an endpoint service.
    "apigateway": (
        "ec2:CreateVpcEndpointServiceConfiguration",
        "ec2:DeleteVpcEndpointServiceConfigurations",
        "ec2:ModifyVpcEndpointServicePermissions",
    ),
    "cloudfront": ("acm:DescribeCertificate", "acm:ListCertificates", "wafv2:GetWebACL"),
    "elasticloadbalancing": (
        *_NETWORK,
        *("ec2:DescribeAccountAttributes", "ec2:DescribeAddresses"),
        *("ec2:DescribeAvailabilityZones", "ec2:DescribeInternetGateways"),
        *("ec2:GetSecurityGroupsForVpc", "ec2:ValidateSecurityGroupQuotasForInterface"),
    ),
    "es": _NETWORK,
    "kafka": (
        *("ec2:CreateTags", "ec2:CreateVpcEndpoint", "ec2:DeleteVpcEndpoints"),
        *("ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets"),
        "ec2:DescribeVpc*",
    ),
    "lambda": _NETWORK,
}
ENDPOINT = "aws:ec2/vpcEndpoint:VpcEndpoint"
KAFKA_USERS = "aws:msk/scramSecretAssociation:ScramSecretAssociation"
SIGN_IN_PAGE = "aws:cognito/userPoolUICustomization:UserPoolUICustomization"
LOGO = "Logo-RedHat-B-Color-RGB.png"
"""The key of the object that a sign-in page shows."""


def service_of(token: str) -> str:
    """Returns IAM's prefix for a Pulumi type, such as `aws:rds/instance:Instance`."""
    module = token.split(":")[1].partition("/")[0]
    return _SERVICES_OF_MODULES.get(module, module)


def network_reads(features: Iterable[Feature]) -> list[str]:
    return sorted({f"ec2:{name}" for feature in features for name in _TO_READ.get(feature, ())})


def network_writes(features: Iterable[Feature]) -> list[str]:
    return sorted({f"ec2:{name}" for feature in features for name in _TO_WRITE.get(feature, ())})


def service_reads(services: Collection[str]) -> list[str]:
    own = {f"{service}:{name}" for service in services for name in SETTINGS_OF_SERVICES[service]}
    further = {action for service in services for action in _FURTHER_READS.get(service, ())}
    return sorted(own | further | ({"kms:DescribeKey"} if _KEY_USERS & {*services} else set()))


def service_writes(services: Collection[str], types: Collection[str]) -> list[str]:
    """Returns all actions of the services, and those of others that they depend on."""
    further = {
        action
        for table in (_FURTHER_READS, _FURTHER_WRITES)
        for service in services
        for action in table.get(service, ())
    }
    if _KEY_USERS & {*services}:
        further |= {"kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey*"}
    if _WITH_LINKED_ROLES & {*services}:
        further.add("iam:CreateServiceLinkedRole")
    if ENDPOINT in types:
        # Its private DNS name is in a hosted zone that AWS owns.
        further.add("route53:AssociateVPCWithHostedZone")
    lacking = {action for action in further if action.partition(":")[0] not in services}
    return sorted({f"{service}:*" for service in services} | lacking)
