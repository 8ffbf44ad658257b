"""Asks AWS what an identity may do, with calls that change nothing."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from botocore import xform_name
from botocore.exceptions import ClientError

from moorings.context import Context
from moorings.inventory.identity import Identity, partition_of
from moorings.operations.access.actions import network_reads
from moorings.operations.access.needs import Use
from moorings.support.concurrency import attempt

Answer = Literal["allowed", "denied", "untold"]

_ABSENT = "moorings-doctor-absent"
_FEW = {"MaxResults": 5}
_DENIALS = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError")
# Most services have no dry run, so one read stands for each. S3 has none without a bucket.
_OF_SERVICES: dict[str, tuple[str, dict[str, Any]]] = {
    "dynamodb": ("DescribeLimits", {}),
    "ecr": ("DescribeRepositories", {"maxResults": 1}),
    "elasticache": ("DescribeReplicationGroups", {"MaxRecords": 20}),
    "iam": ("ListRoles", {"MaxItems": 1}),
    "kms": ("ListAliases", {"Limit": 1}),
    "logs": ("DescribeLogGroups", {"limit": 1}),
    "rds": ("DescribeDBInstances", {"MaxRecords": 20}),
    "secretsmanager": ("DescribeSecret", {"SecretId": _ABSENT}),
    "sqs": ("GetQueueUrl", {"QueueName": _ABSENT}),
}
_NOT_FOUND = ("NotFound", "NonExistent", "DoesNotExist")


class Probe(NamedTuple):
    action: str
    region: str
    arguments: Mapping[str, Any]


def answer_to(context: Context, identity: Identity, probe: Probe) -> Answer:
    """Makes the call. It fails if AWS is out of reach, or refuses the keys."""
    with context.aws.client(identity, probe.action, probe.region) as client:
        try:
            getattr(client, xform_name(probe.action.partition(":")[2]))(**probe.arguments)
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code in _DENIALS:
                return "denied"
            if probe.arguments.get("DryRun"):
                return "allowed" if code == "DryRunOperation" else "untold"
            if not any(word in code for word in _NOT_FOUND):
                raise
    return "allowed"


def read_probes(context: Context, identity: Identity, use: Use) -> Iterator[Probe]:
    for region in sorted(use.regions):
        for action in network_reads(use.features):
            if action != "ec2:GetManagedPrefixListEntries":
                yield Probe(action, region, {} if action == "ec2:DescribeRegions" else _FEW)
                continue
            # AWS's own lists are in every region.
            lists = attempt(context.ec2.prefix_list_weights, (identity, region))
            for name in sorted(lists)[:1] if isinstance(lists, dict) else ():
                yield Probe(action, region, {"PrefixListId": name})
    region = identity.login.region
    for service in sorted(use.services & _OF_SERVICES.keys()):
        name, arguments = _OF_SERVICES[service]
        yield Probe(f"{service}:{name}", region, arguments)
    if "sns" in use.services:
        topic = f"arn:{partition_of(region)}:sns:{region}:{identity.account_id}:{_ABSENT}"
        yield Probe("sns:GetTopicAttributes", region, {"TopicArn": topic})


def write_probes(context: Context, identity: Identity, region: str) -> Iterator[Probe]:
    """Yields dry runs. Each removes something that does not exist, so it is harmless even so."""
    place, dry = (identity, region), {"DryRun": True}
    tables = attempt(context.ec2.route_tables, place)
    for vpc, [table, *_] in sorted(tables.items())[:1] if isinstance(tables, dict) else ():
        yield Probe(
            "ec2:DeleteTags", region, dry | {"Resources": [vpc], "Tags": [{"Key": _ABSENT}]}
        )
        # An address that is reserved for documentation.
        route = {"RouteTableId": table.id, "DestinationCidrBlock": "192.0.2.255/32"}
        yield Probe("ec2:DeleteRoute", region, dry | route)
