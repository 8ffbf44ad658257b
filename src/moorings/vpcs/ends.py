"""The ends of a connection: how to find each one's VPC, and what the connection asks of it."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import NamedTuple

from moorings.inventory.identity import Identity
from moorings.network.parts import Vpc
from moorings.problems import Origin
from moorings.vpcs.access import Grant

Tags = tuple[tuple[str, str], ...]


class Place(NamedTuple):
    identity: Identity
    region: str


@dataclass(frozen=True)
class ClusterEnd:
    name: str
    cidr: IPv4Network
    region: str
    access: Identity | Grant
    has_private_api: bool
    manages_routes: bool
    tags: Tags
    cidr_origin: Origin | None = field(default=None, compare=False)


@dataclass(frozen=True)
class VpcEnd:
    name: str
    cidr: IPv4Network
    region: str
    vpc_id: str
    access: Identity
    manages_routes: bool
    tags: Tags


@dataclass(frozen=True)
class MeshEnd:
    wanted_tags: Tags
    access: Identity
    manages_routes: bool
    tags: Tags

    @property
    def tags_in_words(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.wanted_tags)

    def includes(self, vpc: Vpc) -> bool:
        # Only its owner can accept a link to a VPC that is shared into this account.
        return vpc.owner == self.access.account_id and set(self.wanted_tags) <= vpc.tags.items()


End = ClusterEnd | VpcEnd | MeshEnd
