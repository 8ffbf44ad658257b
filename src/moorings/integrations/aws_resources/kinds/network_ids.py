"""Field types for the ids of a VPC's parts."""

from typing import Annotated

from moorings.inventory.values import matching

SubnetId = Annotated[
    str, matching(r"subnet-[0-9a-f]+", "a subnet's id", "Write one such as subnet-0a1b2c3d.")
]
SecurityGroupId = Annotated[
    str, matching(r"sg-[0-9a-f]+", "a security group's id", "Write one such as sg-0a1b2c3d.")
]
