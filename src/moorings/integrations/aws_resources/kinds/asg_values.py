"""What files may say about an asg entry."""

from typing import Annotated, Any, Literal

from pydantic import Field

from moorings.integrations.aws_resources.arguments import (
    Arguments,
    EntryValues,
    Lifecycle,
    Many,
    One,
    Timeouts,
    spelled,
)
from moorings.integrations.aws_resources.kinds.network_ids import SecurityGroupId, SubnetId
from moorings.inventory.values import Tags, Text, Url, matching

_Count = Annotated[int, Field(ge=0)]
_Percent = Annotated[int, Field(ge=0, le=100)]
_Switch = Literal["enabled", "disabled"]


class Volume(Arguments):
    volume_size: Annotated[int, Field(ge=1)] | None = None
    volume_type: Literal["standard", "gp2", "gp3", "io1", "io2", "sc1", "st1"] | None = None
    encrypted: bool | None = None


class Device(Arguments):
    device_name: Text
    ebs: One[Volume] | None = None


class MetadataOptions(Arguments):
    http_endpoint: _Switch | None = None
    http_protocol_ipv6: _Switch | None = None
    http_put_response_hop_limit: Annotated[int, Field(ge=1, le=64)] | None = None
    http_tokens: Literal["optional", "required"] | None = None
    instance_metadata_tags: _Switch | None = None


class TemplateArguments(Arguments):
    block_device_mappings: Many[Device] | None = None
    metadata_options: One[MetadataOptions] | None = None
    update_default_version: bool | None = None
    vpc_security_group_ids: Many[SecurityGroupId] | None = None


class GroupArguments(Arguments):
    min_size: _Count
    max_size: _Count
    vpc_zone_identifiers: Many[SubnetId] | None = spelled(
        "vpc_zone_identifiers", "vpc_zone_identifier"
    )
    """The subnets of its instances. At least one is needed."""
    capacity_rebalance: bool | None = None
    enabled_metrics: Many[Text] | None = None
    max_instance_lifetime: int | None = None
    """In seconds: 0, or from a day to a year."""
    protect_from_scale_in: bool | None = None


class Distribution(Arguments):
    on_demand_base_capacity: _Count | None = None
    on_demand_percentage_above_base_capacity: _Percent | None = None
    """Unset in this mapping, a new group gets 0, which means Spot Instances only."""
    spot_allocation_strategy: (
        Literal[
            "lowest-price",
            "price-capacity-optimized",
            "capacity-optimized",
            "capacity-optimized-prioritized",
        ]
        | None
    ) = None
    spot_instance_pools: Annotated[int, Field(ge=0, le=20)] | None = None


class Span(Arguments):
    min: _Count
    max: _Count | None = None


class Requirements(Arguments):
    vcpu_count: One[Span]
    memory_mib: One[Span]
    excluded_instance_types: Many[Text] | None = None


class RefreshPreferences(Arguments):
    instance_warmup: _Count | None = None
    min_healthy_percentage: _Percent = 90


class Instances(Arguments):
    instance_types: Many[Text] = ()
    instance_requirements: One[Requirements] | None = None
    """Admits any type that has these. This or `instance_types` is needed."""
    instances_distribution: One[Distribution] | None = None
    instance_refresh_preferences: One[RefreshPreferences] | None = None
    """How instances are replaced after a change."""


class ImageTag(Arguments):
    provider: Literal["static", "git"]
    tag_name: Text
    value: Text | None = None
    """For `static`: the tag's value."""
    url: Url | None = None
    """For `git`: a repository on GitHub or GitLab."""
    ref: Annotated[str, matching(r"\w[\w./-]*", "a ref", "Write a commit or a branch.")] | None = (
        None
    )
    """For `git`: a commit of 40 digits, or a branch. That commit is the tag's value."""


class ImageTagValues(ImageTag):
    upstream: dict[str, Any] | None = None
    """For `git`: the job that builds the image. With it, the last stays until one is built."""


class CloudinitConfig(Arguments):
    content: Annotated[str, matching(r"/.+", "a path", "Name a file below resources/.")]
    """The path of a template below `resources/`."""
    filename: (
        Annotated[str, matching(r'[^\x00-\x1f"\\]+', "a file's name", "Leave out quotes.")] | None
    ) = None
    content_type: Annotated[
        str, matching(r"[\w.+-]+/[\w.+-]+", "a MIME type", "Write one such as text/cloud-config.")
    ] = "text/plain"


class AsgValues(GroupArguments, TemplateArguments, Instances, EntryValues):
    OWN = ("defaults", "region", "image", "cloudinit_configs", "variables", "extra_tags")
    IS_CLOSED_IF_NEW = True
    VERBATIM = ("variables",)

    iam_role_name: (
        Annotated[
            str, matching(r"[\w+=,.@-]{1,64}", "a role's name", "Write the name, not the ARN.")
        ]
        | None
    ) = None
    """An existing role for the instances, or the identifier of an aws-iam-role entry."""
    image: Many[ImageTagValues]
    """Tags, all of which exactly one image must have."""
    cloudinit_configs: Many[CloudinitConfig] = ()
    """The parts of the instances' user data."""
    variables: dict[str, Any] = Field(default_factory=dict)
    """Values for those templates."""
    extra_tags: Tags = Field(default_factory=dict)
    """Tags that win over all others, `Name` included."""
    lifecycle: One[Lifecycle] | None = None
    """Applies to the group."""
    timeouts: One[Timeouts] | None = None
