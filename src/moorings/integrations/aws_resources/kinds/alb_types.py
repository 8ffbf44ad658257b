"""The resource types of a load balancer, and how to find those that have no name."""

from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import GONE, Cloud
from moorings.integrations.aws_resources.removals import NO_DEFAULT, Default, Removal, Stays, fixed
from moorings.integrations.aws_resources.types import (
    EC2_TAGS,
    CloudType,
    FindCall,
    Importing,
    TagCall,
)

BALANCER = "aws:lb/loadBalancer:LoadBalancer"
TARGET_GROUP = "aws:lb/targetGroup:TargetGroup"
ATTACHMENT = "aws:lb/targetGroupAttachment:TargetGroupAttachment"
LISTENER = "aws:lb/listener:Listener"
RULE = "aws:lb/listenerRule:ListenerRule"
TRUST_STORE = "aws:lb/trustStore:TrustStore"
SECURITY_GROUP = "aws:ec2/securityGroup:SecurityGroup"

_TAGS = TagCall("elbv2", "DescribeTags", "ResourceArns", within="TagDescriptions")
_BY_PROTOCOL = Stays("its default depends on the protocol")


def _logs_off(balancer: Removal) -> Default:
    bucket = (balancer.stored.input("accessLogs") or {}).get("bucket", "")
    return Default({"bucket": bucket, "enabled": False})


def _by_name(thing: str) -> FindCall:
    return FindCall("elbv2", f"Describe{thing}s", "Names", id_at=(f"{thing}s", 0, f"{thing}Arn"))


def listeners_on(cloud: Cloud, region: str, balancer: str, port: int) -> list[Candidate]:
    asked = {"LoadBalancerArn": balancer}
    listed = cloud.pages("elbv2", "DescribeListeners", region, "Listeners", asked, "NextMarker")
    return [inside(one["ListenerArn"]) for one in listed if one["Port"] == port]


def targets_at(cloud: Cloud, region: str, group: str, address: str, port: int) -> list[Candidate]:
    """Returns the group's target at this address, unless it is leaving."""
    if (address, port) not in cloud.once(_targets, (group, region)):
        return []
    return [inside(f"{group},{address},{port}").given(targetGroupArn=group)]


def _targets(cloud: Cloud, place: tuple[str, str]) -> set[tuple[str, int]]:
    asked, region = {"TargetGroupArn": place[0]}, place[1]
    found = cloud.call("elbv2", "DescribeTargetHealth", region, GONE, asked) or {}
    return {
        (one["Target"]["Id"], one["Target"].get("Port"))
        for one in found.get("TargetHealthDescriptions", ())
        if one["TargetHealth"]["State"] != "draining"
    }


TYPES = {
    BALANCER: CloudType(
        "aws_lb",
        "load balancer",
        "its DNS name, and cuts off all who call through it",
        find=_by_name("LoadBalancer"),
        tags=_TAGS,
        reset=(
            *("access_logs", "client_keep_alive", "connection_logs", "desync_mitigation_mode"),
            *("drop_invalid_header_fields", "enable_deletion_protection", "enable_http2"),
            *("enable_tls_version_and_cipher_suite_headers", "enable_waf_fail_open"),
            *("enable_xff_client_port", "enable_zonal_shift", "health_check_logs", "idle_timeout"),
            *("preserve_host_header", "xff_header_processing_mode"),
            "enable_cross_zone_load_balancing",
        ),
        on_removal={
            "access_logs": _logs_off,
            "internal": fixed(False),
            "ip_address_type": Default("ipv4"),
            "security_groups": NO_DEFAULT,
        },
        protected_by="enableDeletionProtection",
        recreate_caution="comes back with another DNS name",
        unseen_by_drift="listeners, rules, certificates and targets added to load balancers",
    ),
    LISTENER: CloudType(
        "aws_lb_listener",
        "listener",
        is_implied=True,
        is_unique=True,
        tags=_TAGS,
        reset=("ssl_policy",),
        on_removal={"mutual_authentication": Default({"mode": "off"})},
        update_cautions={"mutualAuthentication": "changes which clients may connect"},
    ),
    RULE: CloudType(
        "aws_lb_listener_rule",
        "listener rule",
        is_unique=True,
        if_taken="give the rule that has this priority a far higher number in AWS",
        tags=_TAGS,
    ),
    TARGET_GROUP: CloudType(
        "aws_lb_target_group",
        "target group",
        is_created_first=True,
        find=_by_name("TargetGroup"),
        tags=_TAGS,
        reset=("deregistration_delay", "proxy_protocol_v2", "slow_start"),
        on_removal={
            "connection_termination": Default(False),
            **dict.fromkeys(("health_check", "preserve_client_ip"), _BY_PROTOCOL),
            **{f"health_check.{name}": _BY_PROTOCOL for name in ("matcher", "path", "timeout")},
            "stickiness": Default({"type": "source_ip", "enabled": False}),
        },
    ),
    ATTACHMENT: CloudType(
        "aws_lb_target_group_attachment",
        "target",
        # Or a group that is being replaced would be emptied while it still gets requests.
        is_created_first=True,
        importing=Importing("{target_group_arn},{target_id},{port}", ("availability_zone",)),
    ),
    TRUST_STORE: CloudType(
        "aws_lb_trust_store",
        "trust store",
        find=_by_name("TrustStore"),
        tags=_TAGS,
        importing=Importing(
            carried=("ca_certificates_bundle_s3_bucket", "ca_certificates_bundle_s3_key")
        ),
    ),
    SECURITY_GROUP: CloudType(
        "aws_security_group",
        "security group",
        find=FindCall(
            "ec2",
            "DescribeSecurityGroups",
            "Filters.group-name",
            id_at=("GroupId",),
            among=("SecurityGroups", "GroupName"),
        ),
        tags=EC2_TAGS,
        importing=Importing(carried=("revoke_rules_on_delete",)),
    ),
}
