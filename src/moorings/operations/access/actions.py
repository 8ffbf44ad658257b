"""The IAM actions that each feature needs."""

from collections.abc import Collection, Iterable
from typing import Literal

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
# None of these returns stored data: objects, items, messages, log events or secrets. But
# AWS has no narrower reads for REST APIs and pool clients, which show API keys and client secrets.
SETTINGS_OF_SERVICES = {
    "apigateway": ("GET",),
    "autoscaling": ("Describe*",),
    "acm": ("DescribeCertificate", "GetCertificate", "ListCertificates", "ListTagsForCertificate"),
    "cloudfront": (
        "GetCloudFrontOriginAccessIdentity*",
        "GetDistribution*",
        "GetPublicKey",
        "List*",
    ),
    "cognito-idp": (
        *("DescribeResourceServer", "DescribeUserPool*", "GetUICustomization"),
        *("GetUserPoolMfaConfig", "ListTagsForResource", "ListUserPool*"),
    ),
    "dynamodb": ("Describe*", "ListTagsOfResource"),
    "ec2": ("Describe*",),
    "ecr": ("DescribeRepositories", "ListTagsForResource"),
    "ecr-public": ("DescribeRepositories", "GetRepositoryCatalogData", "ListTagsForResource"),
    "elasticache": ("Describe*", "ListTagsForResource"),
    "elasticloadbalancing": ("Describe*",),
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
        *("GetEventSourceMapping", "GetFunction", "GetFunctionCodeSigningConfig", "GetPolicy"),
        *("ListEventSourceMappings", "ListTags", "ListVersionsByFunction"),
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
    "wafv2": ("GetLoggingConfiguration", "GetWebACL*", "ListTagsForResource", "ListWebACLs"),
}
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
    return sorted(own | ({"kms:DescribeKey"} if _KEY_USERS & {*services} else set()))


def service_writes(services: Collection[str]) -> list[str]:
    """Returns all actions of the services, and those of others that they depend on."""
    actions = {f"{service}:*" for service in services}
    if _KEY_USERS & {*services} and "kms" not in services:
        actions |= {"kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey*"}
    if {"es", "lambda"} & {*services}:
        # They check the network with the caller's rights.
        actions |= {"ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVpcs"}
    if _WITH_LINKED_ROLES & {*services} and "iam" not in services:
        actions.add("iam:CreateServiceLinkedRole")
    if "kafka" in services and "ec2" not in services:
        # MSK connects its brokers to the subnets with the caller's rights.
        actions |= {"ec2:Describe*", "ec2:CreateTags", "ec2:CreateVpcEndpoint"}
        actions.add("ec2:DeleteVpcEndpoints")
    return sorted(actions)
