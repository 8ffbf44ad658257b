"""Describes the resource types of a load balancer."""

from moorings.integrations.aws_resources.removals import NO_DEFAULT, Default, Stays, fixed
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall

BALANCER = "aws:lb/loadBalancer:LoadBalancer"
LISTENER = "aws:lb/listener:Listener"
TARGET_GROUP = "aws:lb/targetGroup:TargetGroup"
TARGET = "aws:lb/targetGroupAttachment:TargetGroupAttachment"

_TAGS = TagCall("elbv2", "DescribeTags", "ResourceArns", within="TagDescriptions")
_BY_PROTOCOL = Stays("its default depends on the protocol")


def _find(thing: str) -> FindCall:
    return FindCall("elbv2", f"Describe{thing}s", "Names", id_at=(f"{thing}s", 0, f"{thing}Arn"))


TYPES = {
    BALANCER: CloudType(
        "aws_lb",
        "load balancer",
        "the name at which DNS records point",
        find=_find("LoadBalancer"),
        tags=_TAGS,
        protected_by="enableDeletionProtection",
        reset=("access_logs", "enable_cross_zone_load_balancing", "enable_deletion_protection"),
        on_removal={
            "access_logs": Stays(
                "the provider cannot take the block away", "Set `enabled: false`."
            ),
            "internal": fixed(False),
            "ip_address_type": Default("ipv4"),
            "security_groups": NO_DEFAULT,
        },
    ),
    LISTENER: CloudType("aws_lb_listener", "listener", is_unique=True, tags=_TAGS),
    TARGET_GROUP: CloudType(
        "aws_lb_target_group",
        "target group",
        find=_find("TargetGroup"),
        tags=_TAGS,
        importing=Importing(as_declared=("lambda_multi_value_headers_enabled", "slow_start")),
        reset=("deregistration_delay", "proxy_protocol_v2"),
        on_removal={
            "connection_termination": Default(False),
            **dict.fromkeys(("health_check", "preserve_client_ip"), _BY_PROTOCOL),
            **{f"health_check.{name}": _BY_PROTOCOL for name in ("matcher", "path", "timeout")},
            "stickiness": Default({"type": "source_ip", "enabled": False}),
        },
        unseen_by_drift="targets that were added to target groups",
    ),
    TARGET: CloudType(
        "aws_lb_target_group_attachment",
        "target",
        importing=Importing("{target_group_arn},{target_id},{port}"),
    ),
}
