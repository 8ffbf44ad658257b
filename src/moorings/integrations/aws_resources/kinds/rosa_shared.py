"""What the two kinds of the ROSA authenticator have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.spec import TAG, Home
from moorings.inventory.values import matching
from moorings.problems import Failure

SubnetId = Annotated[
    str, matching(r"subnet-[0-9a-f]+", "a subnet id", "Write one such as subnet-0a1b2c3d4e5f60718.")
]


def where(**values: str | Sequence[str]) -> list[dict[str, Any]]:
    """Returns EC2's filters. Unlike a list of ids, they do not fail for one that is unknown."""
    return [
        {"Name": name.replace("_", "-"), "Values": [value] if isinstance(value, str) else [*value]}
        for name, value in values.items()
    ]


def tags_in(listed: Iterable[Mapping[str, str]] | None) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in listed or ()}


def declared_in(arguments: Mapping[str, Any]) -> set[str]:
    """Returns the names of the arguments, with each tag as one of its own."""
    return {*arguments, *(TAG + key for key in arguments.get("tags", ()))} - {"tags"}


def only_one(found: Sequence[dict[str, Any]], what: str, id_at: str) -> dict[str, Any] | None:
    """Returns the resource of a name that AWS lets several have, and fails if several do."""
    if len(found) > 1:
        ids = ", ".join(sorted(one[id_at] for one in found))
        remedy = "Delete or rename all but the one that is in use."
        raise Failure.of("ambiguous_resource", f"{what} exists more than once: {ids}", remedy)
    return found[0] if found else None


def zones_of(cloud: Cloud, home: Home, subnet_ids: Iterable[str], vpc_id: str) -> dict[str, str]:
    """Returns each subnet's zone, and fails unless all are in the VPC and in different zones."""
    wanted, zones = sorted(subnet_ids), dict[str, str]()
    asked = where(subnet_id=wanted, vpc_id=vpc_id)
    found = cloud.listed("ec2", "DescribeSubnets", home.region, "Subnets", Filters=asked)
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
