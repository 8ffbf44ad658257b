"""What moto lacks of Auto Scaling: instance refreshes, and some settings of a group."""

import uuid
from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult, EmptyResult
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateBackend

_moto_create = AutoScalingResponse.create_auto_scaling_group
_moto_update = AutoScalingResponse.update_auto_scaling_group
_moto_create_template = LaunchTemplateBackend.create_launch_template
_DISTRIBUTION = {
    "OnDemandAllocationStrategy": "prioritized",
    "OnDemandBaseCapacity": 0,
    "OnDemandPercentageAboveBaseCapacity": 100,
    "SpotAllocationStrategy": "lowest-price",
}


def complete_scaling() -> None:
    for name, call in {
        "create_auto_scaling_group": _create,
        "update_auto_scaling_group": _update,
        "enable_metrics_collection": _enable_metrics,
        "disable_metrics_collection": _disable_metrics,
        "start_instance_refresh": _start_refresh,
        "describe_instance_refreshes": _describe_refreshes,
    }.items():
        setattr(AutoScalingResponse, name, call)
    for owner, name, replacement in (
        (LaunchTemplateBackend, "create_launch_template", _create_template),
        # moto would go on showing the tags that a template was made with.
        (LaunchTemplate, "tags", property(LaunchTemplate.get_tags, lambda template, tags: None)),
    ):
        setattr(owner, name, replacement)


def _create_template(backend: Any, name: str, description: str, data: Any, tags: Any) -> Any:
    """moto lists the template's own tags among those for what it launches."""
    listed = data.get("TagSpecifications", ())
    data["TagSpecifications"] = [one for one in listed if one["ResourceType"] != "launch-template"]
    return _moto_create_template(backend, name, description, data, tags)


def _group(response: Any) -> Any:
    name = response._get_param("AutoScalingGroupName")
    if group := response.autoscaling_backend.autoscaling_groups.get(name):
        return group
    raise ValidationError(f"AutoScalingGroup name not found - {name}")


def _create(response: Any) -> ActionResult:
    answer = _moto_create(response)
    _group(response).refreshes = []
    _settle(response, None)
    return answer


def _update(response: Any) -> ActionResult:
    earlier = _group(response).mixed_instances_policy
    answer = _moto_update(response)
    _settle(response, earlier)
    return answer


def _settle(response: Any, earlier: dict[str, Any] | None) -> None:
    """Stores what moto drops. A part of the policy that a call leaves out stays as it is."""
    group = _group(response)
    if policy := (earlier or {}) | (group.mixed_instances_policy or {}):
        shares = ((one or {}).get("InstancesDistribution", {}) for one in (earlier, policy))
        policy["InstancesDistribution"] = _DISTRIBUTION | next(shares) | next(shares)
        group.mixed_instances_policy = policy
    if (lifetime := response._get_param("MaxInstanceLifetime")) is not None:
        group.max_instance_lifetime = lifetime or None
    if (rebalances := response._get_param("CapacityRebalance")) is not None:
        group.capacity_rebalance = rebalances


def _enable_metrics(response: Any) -> ActionResult:
    group = _group(response)
    group.metrics = sorted({*group.metrics, *response._get_param("Metrics", [])})
    return EmptyResult()


def _disable_metrics(response: Any) -> ActionResult:
    group = _group(response)
    going = response._get_param("Metrics") or group.metrics
    group.metrics = [metric for metric in group.metrics if metric not in going]
    return EmptyResult()


def _start_refresh(response: Any) -> ActionResult:
    """Notes a refresh as done. The emulator's instances run nothing, so none is replaced."""
    group = _group(response)
    refresh = {
        "InstanceRefreshId": str(uuid.uuid4()),
        "AutoScalingGroupName": group.name,
        "Status": "Successful",
        "Preferences": response._get_param("Preferences"),
    }
    group.refreshes.insert(0, refresh)
    return ActionResult(refresh)


def _describe_refreshes(response: Any) -> ActionResult:
    return ActionResult({"InstanceRefreshes": _group(response).refreshes})
