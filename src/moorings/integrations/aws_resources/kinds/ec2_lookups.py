"""Asks EC2 for what the entries that live in a VPC name."""

from collections.abc import Iterable, Sequence
from typing import Any

from moorings.integrations.aws_resources.cloud import Cloud
from moorings.problems import Failure

_REMEDY = "Correct `subnet_ids` or `vpc_id`. Both must be in the default region."


def in_ec2(
    cloud: Cloud, region: str, things: str, **filters: str | Sequence[str]
) -> list[dict[str, Any]]:
    """Returns EC2's things that match. Unlike a list of ids, a filter may name an unknown one."""
    asked = [
        {"Name": name.replace("_", "-"), "Values": [value] if isinstance(value, str) else [*value]}
        for name, value in filters.items()
    ]
    action = f"Describe{things}"
    return [*cloud.pages("ec2", action, region, things, {"Filters": asked}, "NextToken")]


def zones_of(
    cloud: Cloud, region: str, subnet_ids: Iterable[str], vpc_id: str, remedy: str = _REMEDY
) -> dict[str, str]:
    """Returns each subnet's zone, and fails unless all are in the VPC and in different zones."""
    wanted, zones = sorted(subnet_ids), dict[str, str]()
    found = in_ec2(cloud, region, "Subnets", subnet_id=wanted, vpc_id=vpc_id)
    known = {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in found}
    for subnet in wanted:
        if subnet not in known:
            message = f"{region} has no {subnet} in {vpc_id}"
            raise Failure.of("broken_ref", message, remedy)
        if other := next((s for s, zone in zones.items() if zone == known[subnet]), None):
            message = f"{other} and {subnet} are both in {known[subnet]}"
            raise Failure.of("invalid_value", message, "AWS takes one subnet for each zone.")
        zones[subnet] = known[subnet]
    return zones
