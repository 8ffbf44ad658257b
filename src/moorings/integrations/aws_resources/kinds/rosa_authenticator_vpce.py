"""rosa-authenticator-vpce: a VPC endpoint for API Gateway, and its security group."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field

from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.integrations.aws_resources.arguments import (
    SET_BY_MOORINGS,
    Arguments,
    Document,
    EntryValues,
    Many,
    One,
    Timeouts,
)
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds.ec2_lookups import in_ec2, zones_of
from moorings.integrations.aws_resources.kinds.endpoint_types import (
    ASSOCIATION,
    ENDPOINT,
    GROUP,
    RULE,
    TYPES,
)
from moorings.integrations.aws_resources.kinds.network_ids import SubnetId
from moorings.integrations.aws_resources.kinds.rosa_shared import declared_in
from moorings.integrations.aws_resources.objections import Objection, Objections, outside, within
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.policies import objections_to
from moorings.integrations.aws_resources.spec import Lookups, Spec
from moorings.inventory.values import Region, VpcId, matching
from moorings.problems import Failure
from moorings.sources.shapes import fields

RANGES = {"ingress": "10.0.0.0/8", "egress": "0.0.0.0/0"}

_OLD_RULES = {"ingress": "vpce_inbound", "egress": "vpce_outbound"}
_PROTOCOLS = {"all": "-1", "6": "tcp", "17": "udp"}
_IN_USE = ("available", "pending", "pendingacceptance")


def _as_aws_names_it(protocol: str) -> str:
    return _PROTOCOLS.get(protocol.lower(), protocol.lower())


class RuleArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("type", "security_group_id", "cidr_blocks"), SET_BY_MOORINGS
    )

    protocol: Annotated[
        str,
        matching(r"[tT][cC][pP]|[uU][dD][pP]|[aA][lL][lL]|-1|6|17", "a protocol", "Write tcp."),
        AfterValidator(_as_aws_names_it),
    ]
    """`tcp`, `udp` or `all`."""
    from_port: int
    """The first port. With `all`, it is 0."""
    to_port: int
    """The last port. With `all`, it is 0."""
    description: str | None = None
    """The description of both rules."""
    ipv6_cidr_blocks: Many[str] | None = None
    """Further ranges for both rules."""
    prefix_list_ids: Many[str] | None = None
    """Prefix lists for both rules."""


class DnsOptions(Arguments):
    dns_record_ip_type: Literal["ipv4", "ipv6", "dualstack", "service-defined"] | None = None
    """The kinds of record that its names have."""
    private_dns_only_for_inbound_resolver_endpoint: bool | None = None
    """Whether only an inbound resolver gets the private names."""


class EndpointArguments(Arguments):
    REFUSED: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("vpc_id", "security_group_ids", "tags"), SET_BY_MOORINGS),
        "subnet_ids": "List them in the entry's own `subnet_ids`.",
    }

    service_name: str
    """The service, such as `com.amazonaws.us-east-1.execute-api`. A change replaces it."""
    vpc_endpoint_type: Literal["Interface"]
    """The only type that has subnets and a security group."""
    auto_accept: bool | None = None
    """Whether to accept the connection, for a service of the same account."""
    dns_options: One[DnsOptions] | None = None
    """Its DNS records."""
    ip_address_type: Literal["ipv4", "ipv6", "dualstack"] | None = None
    """The kinds of address that it has."""
    policy: Document | None = None
    """Who may call what through it. Unset, it admits everything."""
    private_dns_enabled: bool | None = None
    """Whether the service's public name resolves to the endpoint in the VPC."""
    service_region: Region | None = None
    """The service's region, if that is another."""
    timeouts: One[Timeouts] | None = None
    """How long the provider waits."""


class AuthenticatorEndpointValues(EntryValues):
    OWN = ("defaults", "region", "vpc_id", "subnet_ids")
    IS_CLOSED_IF_NEW = True
    TAKES_TAGS = False

    region: Region | None = None
    """It has no effect: the endpoint is in the account's `resourcesDefaultRegion`."""
    vpc_id: VpcId
    """The VPC of the endpoint."""
    subnet_ids: Many[SubnetId]
    """Its subnets, each in another zone."""
    vpc_endpoint_properties: EndpointArguments
    """The arguments of `aws_vpc_endpoint`."""
    vpce_security_group_rule_common_properties: RuleArguments
    """The arguments that the inbound and the outbound rule share."""


class AuthenticatorEndpointSpec(Spec):
    kind: Literal["rosa-authenticator-vpce"] = "rosa-authenticator-vpce"
    vpc_id: str
    subnet_ids: tuple[str, ...]
    endpoint: EndpointArguments
    rules: RuleArguments = Field(
        default_factory=lambda: RuleArguments(protocol="tcp", from_port=443, to_port=443)
    )

    @property
    def group_name(self) -> str:
        return f"{self.identifier}-vpce-sg"

    @property
    def endpoint_name(self) -> str:
        return f"{self.identifier}-vpce"

    def name_for(self, direction_or_subnet: str) -> str:
        return f"{self.endpoint_name}-{direction_or_subnet}"

    def parts(self) -> Iterator[Part]:
        def part(token: str, name: str, old: str) -> Part:
            # Terraform's names lack the identifier. An approval of ours covers this entry alone.
            return Part(token, name, name if token == GROUP else None, (name, old))

        yield part(GROUP, self.group_name, "api_gw_vpce")
        yield from (part(RULE, self.name_for(way), old) for way, old in _OLD_RULES.items())
        yield part(ENDPOINT, self.endpoint_name, "api_gw")
        yield from (part(ASSOCIATION, self.name_for(s), f"api_gw_{s}") for s in self.subnet_ids)

    def outputs(self) -> Outputs:
        return {}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        if key.type == GROUP:
            return {"tags": {"Name": f"ocm-{self.identifier}-api-gateway-vpce-sg"}}
        if key.type == ENDPOINT:
            given = self.endpoint.but(timeouts=None).inputs()
            return given | {"tags": {"Name": self.endpoint_name}}
        return self.rules.inputs() if key.type == RULE else {}

    def declared(self, key: ResourceKey) -> set[str]:
        return declared_in(self.arguments_of(key))

    def carried_on(self, lookups: Lookups) -> Self:
        held = lookups.state.cloud
        new = {s for s in self.subnet_ids if ResourceKey(ASSOCIATION, self.name_for(s)) not in held}
        if new:
            zones = zones_of(lookups.cloud, self.home.region, self.subnet_ids, self.vpc_id)
            self._require_free(lookups, {zones[subnet]: subnet for subnet in new})
        return self

    def _require_free(self, lookups: Lookups, arriving: Mapping[str, str]) -> None:
        """Refuses to swap subnets within a zone, since the engine deletes after it has created."""
        endpoint = lookups.state.cloud.get(ResourceKey(ENDPOINT, self.endpoint_name))
        live = self._subnets_of(lookups.cloud, endpoint.id if endpoint else "")
        if not (others := live - {*self.subnet_ids}):
            return
        for subnet, zone in zones_of(lookups.cloud, self.home.region, others, self.vpc_id).items():
            if zone in arriving:
                raise Failure.of(
                    "invalid_value",
                    f"{arriving[zone]} is in {zone}, where the endpoint still has {subnet}",
                    f"Take {subnet} away first, and add {arriving[zone]} in a later change.",
                )

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        # All entries of an account shared these addresses, and only the last was made.
        if not any(
            one.text("name") == self.group_name for one in old.of_type("aws_security_group")
        ):
            return []
        if part.type == RULE:
            return [replace(one, attributes=_with_ends(one.attributes)) for one in addressed]
        return addressed

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        if key.type == GROUP:
            return None
        if key.type == RULE:
            group = ids.get(ResourceKey(GROUP, self.group_name))
            groups = (
                in_ec2(cloud, self.home.region, "SecurityGroups", group_id=group) if group else ()
            )
            return [found for one in groups for found in self._in_group(key, one)]
        if key.type == ENDPOINT:
            named = self._endpoints(cloud, **{"tag:Name": self.endpoint_name})
            return [Candidate(one["VpcEndpointId"], one["CreationTimestamp"]) for one in named]
        endpoint = ids.get(ResourceKey(ENDPOINT, self.endpoint_name), "")
        return [
            inside(f"{endpoint}/{subnet}", vpc_endpoint_id=endpoint, subnet_id=subnet)
            for subnet in self._subnets_of(cloud, endpoint)
            if self.name_for(subnet) == key.name
        ]

    def _in_group(self, key: ResourceKey, group: Mapping[str, Any]) -> Iterator[Candidate]:
        group_id, way, rules = group["GroupId"], key.name.rpartition("-")[2], self.rules
        wanted = rules.protocol, rules.from_port, rules.to_port
        for rule in group["IpPermissions" if way == "ingress" else "IpPermissionsEgress"]:
            traffic = rule["IpProtocol"], rule.get("FromPort", 0), rule.get("ToPort", 0)
            if traffic == wanted and RANGES[way] in (one["CidrIp"] for one in rule["IpRanges"]):
                given = rules.inputs() | {"cidr_blocks": [RANGES[way]], "type": way}
                found = inside(f"{group_id}-{way}", security_group_id=group_id, **_with_ends(given))
                # No refresh fills in this default, and without it any update is a replacement.
                yield found.given(self=False)

    def _endpoints(self, cloud: Cloud, **filters: str) -> list[dict[str, Any]]:
        found = in_ec2(cloud, self.home.region, "VpcEndpoints", vpc_id=self.vpc_id, **filters)
        return [one for one in found if one["State"].lower() in _IN_USE]

    def _subnets_of(self, cloud: Cloud, endpoint_id: str) -> set[str]:
        found = self._endpoints(cloud, vpc_endpoint_id=endpoint_id) if endpoint_id else ()
        return {subnet for one in found for subnet in one.get("SubnetIds", ())}


def _with_ends(rule: Mapping[str, Any]) -> dict[str, Any]:
    """Adds a rule's sources or destinations as its import id lists them."""
    lists = ("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids")
    return {**rule, "ends": "_".join(end for name in lists for end in rule.get(name) or ())}


def spec_of(entry: Entry, values: AuthenticatorEndpointValues) -> AuthenticatorEndpointSpec:
    home = entry.home(None)
    if values.region not in (None, home.region):
        message = f"`region` has no effect, as in qontract-reconcile: it is made in {home.region}"
        entry.warn(entry.at("region"), message, "Remove it.")
    entry.refuse(_objections(entry, values, home.region))
    return AuthenticatorEndpointSpec(
        identifier=entry.identifier,
        home=home,
        vpc_id=values.vpc_id,
        subnet_ids=tuple(sorted({*values.subnet_ids})),
        endpoint=values.vpc_endpoint_properties,
        rules=values.vpce_security_group_rule_common_properties,
    )


def _objections(entry: Entry, values: AuthenticatorEndpointValues, region: str) -> Objections:
    rules, key = values.vpce_security_group_rule_common_properties, "vpc_endpoint_properties"
    endpoint = values.vpc_endpoint_properties
    found = [*outside(rules, from_port=(0, 65535), to_port=(0, 65535))]
    if rules.protocol == "-1" and (rules.from_port, rules.to_port) != (0, 0):
        found.append(Objection("protocol", "`all` opens every port", "Set both ports to 0."))
    elif rules.from_port > rules.to_port:
        found.append(Objection("to_port", "`to_port` is below `from_port`", "Swap them."))
    yield from within(entry.block("vpce_security_group_rule_common_properties"), found)
    found = [*objections_to("policy", endpoint.policy, "topic")]
    prefix, _, service = endpoint.service_name.rpartition(".")
    meant = f"com.amazonaws.{endpoint.service_region or region}"
    if prefix.startswith("com.amazonaws.") and prefix.count(".") == 2 and prefix != meant:
        message = f"this service is of another region than {region}"
        found.append(Objection("service_name", message, f"Write {meant}.{service}."))
    yield from within(entry.block(key), found)


KIND = Kind(
    spec=AuthenticatorEndpointSpec,
    values=AuthenticatorEndpointValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceRosaAuthenticatorVPCE_V1",
    graphql_fields=fields("region defaults vpc_id subnet_ids"),
    types=TYPES,
)
