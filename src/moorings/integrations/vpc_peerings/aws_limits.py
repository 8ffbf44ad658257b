"""What AWS would refuse in a connection, caught before anything is written."""

import re

from moorings.integrations.vpc_peerings.connections import ClusterEnd, Connection, MeshEnd
from moorings.integrations.vpc_peerings.models import Entry
from moorings.integrations.vpc_peerings.names import mesh_link_name, rule_description
from moorings.inventory.identity import partition_of
from moorings.inventory.models import Account
from moorings.inventory.values import MAX_TAG_VALUE
from moorings.problems import Failure

_MAX_TAGS = 50
_MAX_DESCRIPTION = 255
_RULE_DESCRIPTION = re.compile(r"[a-zA-Z0-9. _\-:/()#,@\[\]+=&;{}!$*]*")
_LONGEST_VPC_ID = "vpc-" + "0" * 17


def require_partition(account: Account, region: str, entry: Entry | None) -> None:
    remedy = "AWS partitions are sealed off from each other. Check `partition` and the regions."
    for used in (account.resources_default_region, region):
        if partition_of(used) != account.partition:
            message = f"account {account.name} is in partition {account.partition}; {used} is not"
            raise Failure.of("mixed_partitions", message, remedy, account.at("partition"))
    if entry and entry.assume_role and entry.assume_role.split(":")[1] != account.partition:
        message = f"account {account.name} is in partition {account.partition}; the role is not"
        raise Failure.of("mixed_partitions", message, remedy, entry.at("assumeRole"))


def check_for_aws(connection: Connection) -> None:
    def refuse(code: str, message: str, remedy: str) -> Failure:
        return Failure.of(
            code, f"connection {connection.name[:80]}: {message}", remedy, connection.origin
        )

    requester, accepter = connection.requester, connection.accepter
    name = connection.name
    if isinstance(accepter, MeshEnd):
        name = mesh_link_name(name, connection.account, _LONGEST_VPC_ID)
    other_region = (
        accepter.access.login.region if isinstance(accepter, MeshEnd) else accepter.region
    )
    if partition_of(requester.region) != partition_of(other_region):
        message = f"{requester.region} and {other_region} are in different partitions"
        raise refuse("mixed_partitions", message, "AWS cannot peer them; remove the connection.")
    if len(name) > MAX_TAG_VALUE:
        raise refuse("invalid_value", "the name is too long for a tag", "Shorten it.")
    if len({*dict(requester.tags), *dict(accepter.tags)}) + 2 > _MAX_TAGS:
        raise refuse(
            "invalid_value", f"it would get over {_MAX_TAGS} tags", "Use fewer default tags."
        )
    description = rule_description(name)
    has_rule = any(
        isinstance(end, ClusterEnd) and end.has_private_api for end in (requester, accepter)
    )
    if has_rule and (
        len(description) > _MAX_DESCRIPTION or not _RULE_DESCRIPTION.fullmatch(description)
    ):
        message = "AWS refuses this name in the description of a security group rule"
        raise refuse("invalid_value", message, "Use up to 150 ASCII letters, digits and `-`.")
