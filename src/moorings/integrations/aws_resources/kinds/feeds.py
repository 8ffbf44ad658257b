"""What the functions that feed a domain from a log group or a stream have in common."""

import re
from typing import Self

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.arguments import Arguments
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.elasticsearch_live import DOMAIN, status_of
from moorings.integrations.aws_resources.kinds.elasticsearch_values import (
    DOMAIN_NAME,
    ElasticsearchValues,
)
from moorings.integrations.aws_resources.lambdas import FUNCTION, Code
from moorings.integrations.aws_resources.objections import Objection, Objections, outside
from moorings.integrations.aws_resources.parts import Part
from moorings.integrations.aws_resources.spec import Lookups, Value
from moorings.problems import Failure

LOGGING = ("logs:CreateLogGroup", "logs:CreateLogStream", "logs:PutLogEvents")
NETWORKING = (
    "ec2:CreateNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DeleteNetworkInterface",
)

_ROLE = "-lambda-execution-role"
_LONGEST_ROLE = 64


class FeedValues(Arguments):
    """Entries without a feed share files that hold these."""

    es_identifier: str | None = None
    runtime: str | None = None
    """The Lambda runtime of the feed. The default is one that AWS has deprecated."""
    handler: str | None = None
    timeout: int = 30
    """The seconds that the feed's function may run."""
    memory_size: int = 128
    """Of the feed's function, in MB."""
    release_url: str | None = None
    """The name of the feed's code in the setting `lambda_archives`. It is never opened."""


class Destination(Value):
    """Where a domain is."""

    endpoint: str
    subnet_ids: tuple[str, ...]
    security_group_ids: tuple[str, ...]


class Feed(Value):
    name: str
    """The identifier of its entry."""
    domain: str
    is_domain_ours: bool = True
    """An entry of this stack makes the domain, so the function takes its values from that."""
    is_domain_set_aside: bool = False
    destination: Destination | None = None
    """For any other domain, as it was looked up."""
    code: Code
    runtime: str
    handler: str
    timeout: int = 30
    memory_size: int = 128

    @property
    def function(self) -> str:
        return f"{self.name}-lambda"

    @property
    def role(self) -> str:
        return self.name + _ROLE

    @property
    def policy(self) -> str:
        return f"{self.name}-lambda-execution-policy"

    @property
    def domain_key(self) -> ResourceKey:
        return ResourceKey(DOMAIN, self.domain)

    def function_parts(self, *rights: ResourceKey) -> tuple[Part, Part]:
        """Returns the role and the function. Lambda needs the rights to join and leave a VPC."""
        after = (*rights, self.domain_key) if self.is_domain_ours else rights
        function = Part(FUNCTION, self.function, self.function, after=after)
        return Part(iam.ROLE, self.role, self.role), function

    def carried_on(self, lookups: Lookups, region: str) -> Self:
        found = None if self.is_domain_ours else self._looked_up(lookups, region)
        return self.but(code=self.code.found(lookups), destination=found)

    def restored(self, lookups: Lookups) -> Self:
        """Pins the destination too, since the domain may have left the stack."""
        feed = self.but(code=self.code.restored(lookups))
        held = lookups.state.cloud.get(ResourceKey(FUNCTION, self.function))
        if self.destination or not held or self.domain_key in lookups.state.cloud:
            return feed
        network = held.output("vpcConfig")
        destination = Destination(
            endpoint=held.output("environment")["variables"]["es_endpoint"],
            subnet_ids=network["subnetIds"],
            security_group_ids=network["securityGroupIds"],
        )
        return feed.but(destination=destination)

    def _looked_up(self, lookups: Lookups, region: str) -> Destination:
        subject = f"domain {self.domain}, which {self.name} feeds,"
        if self.domain_key in lookups.state.cloud and not self.is_domain_set_aside:
            message = f"{subject} has left the inventory, and would be deleted"
            raise Failure.of("broken_ref", message, "Remove `es_identifier` too.")
        if not (status := lookups.cloud.once(status_of, (self.domain, region))):
            message = f"{subject} does not exist in {region}"
            raise Failure.of("broken_ref", message, "Correct `es_identifier`, or declare it.")
        if not (network := status.get("VPCOptions")):
            message = f"{subject} is in no VPC"
            raise Failure.of("broken_ref", message, "Name a domain in a VPC in `es_identifier`.")
        if not (endpoint := (status.get("Endpoints") or {}).get("vpc")):
            message = f"{subject} has no endpoint yet"
            raise Failure.of("resource_busy", message, "Apply again when AWS has finished.")
        return Destination(
            endpoint=endpoint,
            subnet_ids=tuple(sorted(network["SubnetIds"])),
            security_group_ids=tuple(sorted(network["SecurityGroupIds"])),
        )


def feed_of(entry: Entry, values: FeedValues, region: str, usual: tuple[str, str, str]) -> Feed:
    """Returns the entry's feed. `usual` are the kind's archive, runtime and handler."""
    archive, runtime, handler = usual
    domain, at = str(values.es_identifier), entry.at("es_identifier")
    if other := entry.siblings.find("elasticsearch", domain):
        entry.require_region(region, other, ElasticsearchValues, f"domain {domain}", at)
    entry.refuse(_objections(entry, values))
    if values.runtime is None:
        message = f"the feed of {entry.identifier} runs on {runtime}, which AWS has deprecated"
        remedy = "Set `runtime` to a current one that its code supports."
        entry.warn(at, message, remedy, "deprecated_runtime")
    return Feed(
        name=entry.identifier,
        domain=domain,
        is_domain_ours=other is not None,
        is_domain_set_aside=("elasticsearch", domain) in entry.siblings.set_aside,
        code=Code(archive=values.release_url or archive),
        runtime=values.runtime or runtime,
        handler=values.handler or handler,
        timeout=values.timeout,
        memory_size=values.memory_size,
    )


def _objections(entry: Entry, values: FeedValues) -> Objections:
    yield from outside(values, timeout=(1, 900), memory_size=(128, 10_240))
    if not re.fullmatch(DOMAIN_NAME, str(values.es_identifier)):
        yield Objection("es_identifier", "`es_identifier` is not a domain's name", "Correct it.")
    if len(entry.identifier) > (most := _LONGEST_ROLE - len(_ROLE)):
        message = "the name of its feed's role would be too long for IAM"
        yield Objection("identifier", message, f"Use an identifier of up to {most} characters.")
