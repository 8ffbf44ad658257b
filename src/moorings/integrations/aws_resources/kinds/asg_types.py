"""The resource types of an asg entry."""

from moorings.integrations.aws_resources.removals import Default, Stays
from moorings.integrations.aws_resources.types import (
    EC2_TAGS,
    CloudType,
    FindCall,
    Importing,
    TagCall,
)

GROUP = "aws:autoscaling/group:Group"
TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
PROFILE = "aws:iam/instanceProfile:InstanceProfile"

_DISTRIBUTION = "mixed_instances_policy.instances_distribution"
ON_DEMAND = {"on_demand_base_capacity": 0, "on_demand_percentage_above_base_capacity": 100}
_SPOT = Stays("it only says how Spot Instances are chosen, and AWS has no way to unset it")
_OF_IMAGE = Stays("the provider cannot return to the image's own value")
_METADATA = {
    "http_endpoint": "enabled",
    "http_protocol_ipv6": "disabled",
    "http_put_response_hop_limit": 1,
    "instance_metadata_tags": "disabled",
}
_TOKENS = Stays(
    "without it, a forged request could read the role's keys",
    "To allow that, write `http_tokens: optional`.",
    "optional",
)


TYPES = {
    GROUP: CloudType(
        "aws_autoscaling_group",
        "Auto Scaling group",
        "all its instances, and what is on their disks",
        find=FindCall(
            "autoscaling",
            "DescribeAutoScalingGroups",
            "AutoScalingGroupNames",
            among=("AutoScalingGroups", "AutoScalingGroupName"),
        ),
        tags=TagCall("autoscaling", "DescribeTags", "Filters.auto-scaling-group", "name"),
        importing=Importing(
            as_declared=(
                *("force_delete", "force_delete_warm_pool", "ignore_failed_scaling_activities"),
                *("instance_refresh", "wait_for_capacity_timeout"),
            )
        ),
        reset=(
            *("capacity_rebalance", "default_instance_warmup", "desired_capacity_type"),
            *("enabled_metrics", "health_check_grace_period", "instance_maintenance_policy"),
            *("max_instance_lifetime", "placement_group", "protect_from_scale_in"),
            *("suspended_processes", "termination_policies", "warm_pool"),
        ),
        on_removal={
            _DISTRIBUTION: Default(ON_DEMAND),
            f"{_DISTRIBUTION}.on_demand_base_capacity": Default(0),
            f"{_DISTRIBUTION}.on_demand_percentage_above_base_capacity": Stays(
                "a new group would get 0, which means Spot Instances only", default=0
            ),
            f"{_DISTRIBUTION}.spot_allocation_strategy": _SPOT,
            f"{_DISTRIBUTION}.spot_instance_pools": _SPOT,
        },
        update_cautions={"mixedInstancesPolicy": "replaces all its instances, a few at a time"},
        changed_by_aws=lambda applied, live: ("desiredCapacity",),
        unseen_by_drift="Auto Scaling groups' instances, scaling policies and hooks",
    ),
    TEMPLATE: CloudType(
        "aws_launch_template",
        "launch template",
        find=FindCall(
            "ec2",
            "DescribeLaunchTemplates",
            "Filters.launch-template-name",
            id_at=("LaunchTemplateId",),
            among=("LaunchTemplates", "LaunchTemplateName"),
        ),
        tags=EC2_TAGS,
        importing=Importing(as_declared=("update_default_version",), secret="user_data"),
        on_removal={
            "block_device_mappings.ebs.volume_size": _OF_IMAGE,
            "block_device_mappings.ebs.volume_type": _OF_IMAGE,
            "metadata_options": Stays(_TOKENS.why, "Write the values that you want."),
            "metadata_options.http_tokens": _TOKENS,
            **{f"metadata_options.{name}": Default(value) for name, value in _METADATA.items()},
        },
    ),
    PROFILE: CloudType(
        "aws_iam_instance_profile",
        "instance profile",
        is_regional=False,
        has_global_name=True,
        find=FindCall("iam", "GetInstanceProfile", "InstanceProfileName", "NoSuchEntity"),
        tags=TagCall(
            "iam", "GetInstanceProfile", "InstanceProfileName", "name", "InstanceProfile.Tags"
        ),
        reset=("path",),
    ),
}
