"""What the two kinds of the ROSA authenticator have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.spec import TAG, Home
from moorings.problems import Failure


def in_ec2(
    cloud: Cloud, home: Home, things: str, **filters: str | Sequence[str]
) -> list[dict[str, Any]]:
    """Returns EC2's things that match. Unlike a list of ids, a filter may name an unknown one."""
    asked = [
        {"Name": name.replace("_", "-"), "Values": [value] if isinstance(value, str) else [*value]}
        for name, value in filters.items()
    ]
    action = f"Describe{things}"
    return [*cloud.pages("ec2", action, home.region, things, {"Filters": asked}, "NextToken")]


def declared_in(arguments: Mapping[str, Any]) -> set[str]:
    """Returns the names of the arguments, with each tag as one of its own."""
    return {*arguments, *(TAG + key for key in arguments.get("tags", ()))} - {"tags"}


def zones_of(cloud: Cloud, home: Home, subnet_ids: Iterable[str], vpc_id: str) -> dict[str, str]:
    """Returns each subnet's zone, and fails unless all are in the VPC and in different zones."""
    wanted, zones = sorted(subnet_ids), dict[str, str]()
    found = in_ec2(cloud, home, "Subnets", subnet_id=wanted, vpc_id=vpc_id)
    known = {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in found}
    for subnet in wanted:
        if subnet not in known:
            message = f"{home.region} has no {subnet} in {vpc_id}"
            remedy = "Correct `subnet_ids` or `vpc_id`. Both must be in the default region."
            raise Failure.of("broken_ref", message, remedy)
        if other := next((s for s, zone in zones.items() if zone == known[subnet]), None):
            message = f"{other} and {subnet} are both in {known[subnet]}"
            raise Failure.of("invalid_value", message, "AWS takes one subnet for each zone.")
        zones[subnet] = known[subnet]
    return zones
