"""Asks AWS about a domain, and makes the two calls for it that the provider cannot."""

from collections.abc import Mapping
from typing import Any

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.problems import Failure

DOMAIN = "aws:elasticsearch/domain:Domain"
SERVICE = "es.amazonaws.com"

_UNREAD_OPTIONS = {
    "override_main_response_version": "false",
    "rest.action.multi.allow_explicit_index": "true",
}
"""With these values, the provider reads them only if its state has them already."""
DEFAULT_OPTIONS = {
    "indices.fielddata.cache.size": "20",
    "indices.query.bool.max_clause_count": "1024",
    **_UNREAD_OPTIONS,
}

Place = tuple[str, str]
"""A domain's name and region."""


def status_of(cloud: Cloud, place: Place) -> Mapping[str, Any]:
    """Returns AWS's description of a domain, or nothing if it is gone or going."""
    name, region = place
    found = cloud.call("es", "DescribeElasticsearchDomain", region, GONE, {"DomainName": name})
    return found["DomainStatus"] if found and not found["DomainStatus"].get("Deleted") else {}


def require_upgrade(cloud: Cloud, place: Place, live: str, wanted: str) -> None:
    """Refuses a version that the provider could reach only by replacing the domain."""
    name, region = place
    found = cloud.call("es", "GetCompatibleElasticsearchVersions", region, (), {"DomainName": name})
    listed = found.get("CompatibleElasticsearchVersions") or ()
    targets = [version for one in listed for version in one.get("TargetVersions") or ()]
    if wanted not in targets:
        raise Failure.of(
            "invalid_upgrade",
            f"AWS cannot take domain {name} from version {live} to {wanted}",
            f"Write {' or '.join(f'`{version!r}`' for version in (live, *targets))}. "
            "For any other version, declare a new domain and move the data.",
        )


def has_linked_role(cloud: Cloud, region: str) -> bool:
    asked = {"PathPrefix": f"/aws-service-role/{SERVICE}/"}
    return any(cloud.pages("iam", "ListRoles", region, "Roles", asked))


def make_linked_role(cloud: Cloud, region: str) -> None:
    """Makes the role that every domain in a VPC needs. No stack holds it, so none deletes it."""
    if not has_linked_role(cloud, region):
        cloud.call("iam", "CreateServiceLinkedRole", region, (), {"AWSServiceName": SERVICE})


def set_master_user(cloud: Cloud, place: Place, user: str, password: str) -> None:
    name, region = place
    login = {"MasterUserName": user, "MasterUserPassword": password}
    change = {"DomainName": name, "AdvancedSecurityOptions": {"MasterUserOptions": login}}
    cloud.call("es", "UpdateElasticsearchDomainConfig", region, (), change)


def undeclarable(status: Mapping[str, Any], stored: Resource) -> dict[str, Any]:
    """Returns, as arguments, the live values that the provider would remove if it were not told.

    AWS sets some of them by itself, and files cannot give others.
    """
    endpoint = status.get("DomainEndpointOptions") or {}
    kept = {"tls_security_policy": endpoint.get("TLSSecurityPolicy")}
    if endpoint.get("CustomEndpointEnabled"):
        kept |= {
            "custom_endpoint_enabled": True,
            "custom_endpoint": endpoint.get("CustomEndpoint"),
            "custom_endpoint_certificate_arn": endpoint.get("CustomEndpointCertificateArn"),
        }
    groups = (status.get("VPCOptions") or {}).get("SecurityGroupIds")
    # The provider reads a log that is off only if its state has that type already.
    known_logs = {one["logType"] for one in stored.output("logPublishingOptions") or ()}
    logs = [
        {
            "log_type": log_type,
            "enabled": bool(one.get("Enabled")),
            "cloudwatch_log_group_arn": one.get("CloudWatchLogsLogGroupArn", ""),
        }
        for log_type, one in sorted((status.get("LogPublishingOptions") or {}).items())
        if one.get("Enabled") or log_type in known_logs
    ]
    known = stored.output("advancedOptions") or {}
    options = {
        name: value
        for name, value in (status.get("AdvancedOptions") or {}).items()
        if name in known or _UNREAD_OPTIONS.get(name) != value
    }
    # The provider reads these while warm nodes are off, and then sends nothing that clears them.
    nodes = status.get("ElasticsearchClusterConfig") or {}
    warm = {"warm_count": nodes.get("WarmCount"), "warm_type": nodes.get("WarmType")}
    return {
        "advanced_options": options,
        "cluster_config": {name: value for name, value in warm.items() if value},
        "domain_endpoint_options": {name: value for name, value in kept.items() if value},
        "vpc_options": {"security_group_ids": sorted(groups)} if groups else {},
        "log_publishing_options": logs,
    }
