"""An Auto Scaling group, with its launch template and its instance profile."""

from typing import Any

import pulumi
import pulumi_aws as aws

from moorings.integrations.aws_resources.components.base import Component
from moorings.integrations.aws_resources.kinds.asg import ScalingGroupSpec

# The provider's own defaults. An import cannot read them, and takes them from here.
_UNREAD: dict[str, Any] = {
    "force_delete": False,
    "force_delete_warm_pool": False,
    "ignore_failed_scaling_activities": False,
    "wait_for_capacity_timeout": "10m",
}
_UNREAD_PREFERENCES = {
    "max_healthy_percentage": 100,
    "scale_in_protected_instances": "Ignore",
    "skip_matching": False,
    "standby_instances": "Ignore",
}


class ScalingGroup(Component[ScalingGroupSpec]):
    TYPE = "moorings:aws:ScalingGroup"

    def declare(self) -> None:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        self.template = self._declare_template()
        inputs = spec.arguments_of(spec.key)
        inputs["mixed_instances_policy"]["launch_template"] = {
            "launch_template_specification": {
                "launch_template_id": self.template.id,
                "version": self.template.latest_version.apply(lambda number: str(int(number or 1))),
            },
            "overrides": self._overrides(),
        }
        self.group = aws.autoscaling.Group(
            name,
            region=home.region,
            name=name,
            instance_refresh=self._refresh(),
            tags=[_tag(key, value, is_passed_on=True) for key, value in home.own_tags.items()],
            opts=self.child(spec.timeouts),
            **inputs | _UNREAD,
        )

    def with_kept_tags(self, declared: Any, kept: dict[str, str]) -> Any:
        if not isinstance(declared, list):
            return super().with_kept_tags(declared, kept)
        passed_on = self.spec.propagated
        return [*declared, *(_tag(k, v, is_passed_on=k in passed_on) for k, v in kept.items())]

    def _declare_template(self) -> aws.ec2.LaunchTemplate:
        spec, name, home = self.spec, self.spec.identifier, self.spec.home
        inputs = spec.launch.inputs()
        for volume in (device.get("ebs", {}) for device in inputs.get("block_device_mappings", ())):
            if "encrypted" in volume:
                volume["encrypted"] = str(volume["encrypted"]).lower()
        if spec.role:
            profile = aws.iam.InstanceProfile(
                name, name=name, role=spec.role, tags=home.account_tags, opts=self.child()
            )
            inputs["iam_instance_profile"] = {"name": profile.name}
        return aws.ec2.LaunchTemplate(
            name,
            region=home.region,
            name=name,
            image_id=spec.image_id,
            user_data=spec.user_data and pulumi.Output.secret(spec.user_data),
            tag_specifications=[
                {"resource_type": what, "tags": home.own_tags} for what in ("instance", "volume")
            ],
            tags=home.tags,
            opts=self.child(additional_secret_outputs=["userData"]),
            **inputs,
        )

    def _overrides(self) -> list[dict[str, Any]]:
        types, needs = self.spec.instances.instance_types, self.spec.instances.instance_requirements
        named: list[dict[str, Any]] = [{"instance_type": name} for name in types]
        return [*named, {"instance_requirements": needs.inputs()}] if needs else named

    def _refresh(self) -> Any:
        if (given := self.spec.instances.instance_refresh_preferences) is None:
            return {"strategy": "Rolling"}
        preferences = _UNREAD_PREFERENCES | given.inputs()
        if given.instance_warmup is not None:
            preferences["instance_warmup"] = str(given.instance_warmup)
        return {"strategy": "Rolling", "preferences": preferences}


def _tag(key: str, value: str, *, is_passed_on: bool) -> Any:
    return {"key": key, "value": value, "propagate_at_launch": is_passed_on}
