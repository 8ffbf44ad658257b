"""What AWS would refuse of an alb entry."""

from collections import Counter
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.alb_values import AlbValues, Target, VpcWithSubnets
from moorings.integrations.aws_resources.objections import Objection, Objections, foreign_arn
from moorings.inventory.parser import nodes_in
from moorings.problems import Origin

_FEWEST_ZONES = 2
_PRIVATE = [*map(IPv4Network, ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"))]


def objections(entry: Entry, values: AlbValues, vpc: VpcWithSubnets) -> Objections:
    if len({subnet.id for subnet in vpc.subnets}) < _FEWEST_ZONES:
        message = f"a load balancer needs two subnets or more, and VPC {vpc.name} lists fewer"
        yield Objection(vpc.at("subnets"), message, "List one `id` for each zone under `subnets`.")
    if ":server-certificate/" not in values.certificate_arn:
        yield from foreign_arn("certificate_arn", values.certificate_arn, "acm", vpc.region)
    if not values.ingress_cidr_blocks:
        yield Objection("ingress_cidr_blocks", "no range may connect", "List at least one.")
    mutual = values.mutual_authentication
    has_bundle = (
        mutual and mutual.ca_cert_bundle_s3_bucket_name and mutual.ca_cert_bundle_s3_bucket_key
    )
    if mutual and mutual.mode == "verify" and not has_bundle:
        remedy = "Set `ca_cert_bundle_s3_bucket_name` and `ca_cert_bundle_s3_bucket_key`."
        yield Objection("mutual_authentication", "`verify` needs certificates to trust", remedy)
    if (defaults := sum(target.default for target in values.targets)) != 1:
        message = f"{defaults} targets have `default: true`"
        yield Objection("targets", message, "Give it to exactly one.")
    names = Counter(target.name for target in values.targets)
    for number, target in enumerate(values.targets):
        origin = origin_of(entry, "targets", number)
        if names[target.name] > 1:
            yield Objection(origin, f"two targets are named {target.name}", "Rename one.")
        yield from (Objection(origin, *fault) for fault in _faults(target, vpc.cidr_block))
    for number, rule in enumerate(values.rules):
        origin = origin_of(entry, "rules", number)
        yield from (Objection(origin, *fault) for fault in rule.faults(names))


def origin_of(entry: Entry, key: str, number: int) -> Origin:
    """Returns the place of one member of the entry's list."""
    members = nodes_in(entry.common.place.get(key))
    return members[number].origin() if members else entry.at(key)


def _faults(target: Target, cidr: IPv4Network) -> Iterator[tuple[str, str]]:
    if bool(target.ips) == bool(target.openshift_service):
        yield f"target {target.name} needs either `ips` or `openshift_service`", "Give it one."
    for address in map(IPv4Address, target.ips or ()):
        if not any(address in network for network in (cidr, *_PRIVATE)):
            yield f"AWS forwards to no public address, such as {address}", "Use a private one."
    if target.health_check.timeout >= target.health_check.interval:
        yield "a health check's `timeout` is not below its `interval`", "Lower the `timeout`."
