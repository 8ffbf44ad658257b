"""Finds the addresses of a Service's load balancer, in the AWS account of its cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from moorings.context import Context
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.kinds.ec2_lookups import in_ec2
from moorings.inventory import Inventory
from moorings.inventory.access import NO_ROLE
from moorings.inventory.base import Ref
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import Account, Cluster
from moorings.problems import Failure, Origin
from moorings.vpcs.ends import Grant, identity_of

_TAG = "kubernetes.io/service-name"
_TAGGED_PER_CALL = 20


class Services(NamedTuple):
    """Where an entry's Services are. It follows from today's files, so no record holds it."""

    cluster: Ref
    namespace: str
    account: str


class _Api(NamedTuple):
    service: str
    listed_at: str
    named_at: str


# Classic load balancers come first: qontract-reconcile knows no others.
_APIS = (
    _Api("elb", "LoadBalancerDescriptions", "LoadBalancerName"),
    _Api("elbv2", "LoadBalancers", "LoadBalancerArn"),
)


def access_to(
    inventory: Inventory, services: Services, origin: Origin | None = None
) -> tuple[Identity | Grant, str]:
    """Returns the way into the cluster's account, and the cluster's region."""
    cluster, account = inventory.get(services.cluster, Cluster), inventory.account(services.account)
    if not (cluster.spec and cluster.spec.region):
        message = f"a Service of cluster {cluster.name} is a target, and it has no `spec.region`"
        raise Failure.of("missing_field", message, "Set `spec.region`.", cluster.at("spec"))
    if cluster.spec.account:
        owner = inventory.get(cluster.spec.account, Account)
        return Identity(login=Login.of(owner)), cluster.spec.region
    if cluster.ocm and account and account.terraform_username:
        return Grant.of(inventory, cluster.ocm, account), cluster.spec.region
    raise Failure.of(
        NO_ROLE,
        f"nothing gives access to the AWS account of cluster {cluster.name}",
        "Set the cluster's `spec.account`, or its `ocm` and the account's `terraformUsername`. "
        "Or list the target's `ips`.",
        origin,
    )


def addresses_of(context: Context, services: Services, name: str) -> tuple[str, ...]:
    access, region = access_to(context.inventory, services)
    cluster = context.inventory.get(services.cluster, Cluster).name
    cloud = Cloud(context, identity_of(context, cluster, access))
    service = f"{services.namespace}/{name}"
    balancers = next(filter(None, ([*_tagged(cloud, api, region, service)] for api in _APIS)), [])
    found = {address for one in balancers for address in _addresses(cloud, region, one)}
    if not found:
        raise Failure.of(
            "no_target_address",
            f"cluster {cluster} has no load balancer with an address for the Service {service}",
            "Check the name, and that the Service is of type LoadBalancer. Until it has an "
            "address, the present targets stay.",
        )
    return tuple(sorted(found))


def _tagged(cloud: Cloud, api: _Api, region: str, service: str) -> Iterator[str]:
    """Yields the names by which the interfaces of the Service's load balancers know them."""
    listed = cloud.pages(
        api.service, "DescribeLoadBalancers", region, api.listed_at, {}, "NextMarker"
    )
    names = [one[api.named_at] for one in listed]
    parameter, key = f"{api.named_at}s", api.named_at
    if api.service == "elbv2":
        parameter, key = "ResourceArns", "ResourceArn"
    for start in range(0, len(names), _TAGGED_PER_CALL):
        asked = {parameter: names[start : start + _TAGGED_PER_CALL]}
        for one in cloud.call(api.service, "DescribeTags", region, (), asked)["TagDescriptions"]:
            if {"Key": _TAG, "Value": service} in one.get("Tags", ()):
                yield one[key].rpartition(":loadbalancer/")[2]


def _addresses(cloud: Cloud, region: str, balancer: str) -> Iterator[str]:
    listed = in_ec2(cloud, region, "NetworkInterfaces", description=f"ELB {balancer}")
    return (one["PrivateIpAddress"] for one in listed if one["Status"] == "in-use")
