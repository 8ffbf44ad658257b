"""What files may say about an alb entry."""

from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from moorings.integrations.aws_resources.arguments import Arguments, EntryValues, Many, One
from moorings.integrations.aws_resources.kinds.alb_rules import Port, Protocol, Range, Rule
from moorings.integrations.aws_resources.kinds.network_ids import SubnetId
from moorings.inventory.base import Fault, Model, Ref, to
from moorings.inventory.models import VPC, Vpc
from moorings.inventory.values import Region, Text, matching

_Threshold = Annotated[int, Field(ge=2, le=10)]
_SslPolicy = Annotated[
    str,
    matching(
        r"ELBSecurityPolicy-[\w-]+",
        "a security policy",
        "Write its whole name, such as ELBSecurityPolicy-TLS13-1-2-2021-06.",
    ),
]


def _address(written: str) -> str:
    try:
        return str(IPv4Address(written))
    except ValueError:
        message = f"`{written[:60]}` is not an IPv4 address"
        raise Fault(message, "Write one such as 10.0.1.20.") from None


class Subnet(Model):
    id: SubnetId


class VpcWithSubnets(Vpc):
    """An existing VPC."""

    subnets: tuple[Subnet, ...] = ()
    """Where a load balancer in this VPC is placed."""


class HealthCheck(Arguments):
    interval: Annotated[int, Field(ge=5, le=300)] = 10
    timeout: Annotated[int, Field(ge=2, le=120)] = 5
    healthy_threshold: _Threshold = 3
    unhealthy_threshold: _Threshold = 3
    path: Annotated[str, matching(r"/.{0,1023}", "a path", "Start it with a slash.")] = "/"
    port: Port = 443
    protocol: Protocol = "HTTPS"


class Target(Arguments):
    name: Annotated[
        str,
        matching(
            r"[A-Za-z0-9][A-Za-z0-9-]{0,22}",
            "a target's name",
            "Use up to 23 letters, digits and `-`.",
        ),
    ]
    """Begins the name of its target group."""
    default: bool = False
    """True for the one that gets the requests which no rule matches."""
    ips: Many[Annotated[str, AfterValidator(_address)]] | None = None
    """Its addresses, which are called on port 443."""
    openshift_service: Text | None = None
    """In place of `ips`: a Service of the namespace, whose load balancer's addresses are used."""
    protocol: Protocol = "HTTPS"
    protocol_version: Literal["HTTP1", "HTTP2", "GRPC"] = "HTTP1"
    health_check: One[HealthCheck] = Field(default_factory=HealthCheck)


class MutualAuthentication(Arguments):
    mode: Literal["off", "passthrough", "verify"]
    ca_cert_bundle_s3_bucket_name: Text | None = None
    """The bucket with the certificates that `verify` trusts."""
    ca_cert_bundle_s3_bucket_key: Text | None = None
    """Their key in that bucket."""


class BalancerArguments(Arguments):
    enable_http2: bool | None = None
    """Unset, it is true."""
    idle_timeout: Annotated[int, Field(ge=1, le=4000)] | None = None
    """In seconds. Unset, it is 60."""
    ip_address_type: Literal["ipv4", "dualstack"] | None = None
    """Unset, it is `ipv4`."""


class AlbValues(BalancerArguments, EntryValues):
    OWN = (
        *("region", "vpc", "certificate_arn", "ingress_cidr_blocks", "ssl_policy", "idle_timeout"),
        *("enable_http2", "ip_address_type", "access_logs", "mutual_authentication"),
        *("targets", "rules"),
    )
    IS_CLOSED_IF_NEW = True
    # A response's body would lose the space around it.
    VERBATIM = ("rules",)
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("internal", "scheme"),
        "An alb entry is always internet-facing. Remove this, and limit who may connect with "
        "`ingress_cidr_blocks`.",
    )

    identifier: Annotated[
        str,
        matching(
            r"(?!internal-)[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?",
            "a load balancer's name",
            "Use up to 32 of a-z, 0-9 and `-`, with no `-` at either end and no `internal-` first.",
        ),
    ]
    region: Region | None = None
    """Has no effect: everything is in the VPC's region."""
    vpc: Annotated[Ref, to(VPC)]
    """A VPC's file. Its `subnets` must be one for each of two or more zones."""
    certificate_arn: Text
    """The certificate of the HTTPS listener."""
    ingress_cidr_blocks: Many[Range]
    """The IPv4 and IPv6 ranges that may connect. `0.0.0.0/0` admits IPv6 too."""
    ssl_policy: _SslPolicy | None = None
    """Unset, it is `ELBSecurityPolicy-TLS13-1-0-2021-06`."""
    access_logs: bool = False
    """True keeps them in a new bucket, `<identifier>-lb-access-logs`."""
    mutual_authentication: One[MutualAuthentication] | None = None
    """Whether clients must show a certificate."""
    targets: Many[Target]
    """Each becomes a target group."""
    rules: Many[Rule] = ()
    """The rules of the HTTPS listener. The first that matches a request counts."""
