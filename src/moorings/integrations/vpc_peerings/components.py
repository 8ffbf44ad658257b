"""Pulumi components for a VPC peering, for any Pulumi program. See docs/python.md."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import pulumi
import pulumi_aws as aws

from moorings.contract.keys import ResourceKey
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.arguments import (
    NAME_REMEDY,
    NamedIds,
    Range,
    check_ids,
    check_texts,
    check_unique,
    peer_region,
    ports_of,
    range_in,
    when_known,
)
from moorings.integrations.vpc_peerings.inputs import port_inputs, protocol_input
from moorings.network.ingress import IngressRule, PortRange, Protocol
from moorings.network.ranges import Cidr
from moorings.support.pulumi_outputs import require_plain

_Tags = pulumi.Input[Mapping[str, pulumi.Input[str]]]


class _Component(pulumi.ComponentResource):
    def __init__(self, token: str, name: str, opts: pulumi.ResourceOptions | None) -> None:
        require_plain(name, "name", NAME_REMEDY)
        super().__init__(token, name, None, opts)

    def _child(
        self, provider: pulumi.ProviderResource | None, **options: Any
    ) -> pulumi.ResourceOptions:
        # AWS allows one link per pair, and one route or rule per content. Creating the replacement
        # first would fail. For a link, AWS would return the old one, which is then deleted.
        return pulumi.ResourceOptions(
            parent=self, provider=provider, delete_before_replace=True, **options
        )


@dataclass(frozen=True, kw_only=True)
class PeeringSide:
    vpc_id: pulumi.Input[str]
    account_id: pulumi.Input[str]
    region: pulumi.Input[str]
    provider: pulumi.ProviderResource | None = None
    """The provider for this side's account. The default is the component's own provider."""
    tags: _Tags = field(default_factory=dict)
    kept_tags: _Tags = field(default_factory=dict)
    """Other people's tags on this side. The provider removes every tag that it is not given."""

    def __post_init__(self) -> None:
        check_texts(self)


@dataclass(frozen=True, kw_only=True)
class VpcPeeringArgs:
    requester: PeeringSide
    accepter: PeeringSide

    def __post_init__(self) -> None:
        when_known(peer_region, self.requester.region, self.accepter.region)


class VpcPeering(_Component):
    """Requests a link from one VPC and accepts it in the other."""

    id_when_active: pulumi.Output[str]
    """Known once the link is accepted. A route that is made before then is a blackhole."""

    def __init__(
        self, name: str, args: VpcPeeringArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(names.PEERING_COMPONENT, name, opts)
        requester, accepter = args.requester, args.accepter
        places = [[side.account_id, side.region] for side in (requester, accepter)]

        def declared(side: PeeringSide) -> pulumi.Output[dict[str, str]]:
            # Within one account and region, both sides write to one set of tags.
            return pulumi.Output.all(
                places=places, own=side.tags, both=_merged(accepter.tags, requester.tags)
            ).apply(lambda v: dict(v["both" if v["places"][0] == v["places"][1] else "own"] or {}))

        self.request = aws.ec2.VpcPeeringConnection(
            name,
            region=requester.region,
            vpc_id=requester.vpc_id,
            peer_vpc_id=accepter.vpc_id,
            peer_owner_id=accepter.account_id,
            peer_region=when_known(peer_region, requester.region, accepter.region),
            auto_accept=False,
            tags=_merged(requester.kept_tags, declared(requester)),
            opts=self._child(requester.provider),
        )
        self.acceptance = aws.ec2.VpcPeeringConnectionAccepter(
            name,
            region=accepter.region,
            vpc_peering_connection_id=self.request.id,
            auto_accept=True,
            tags=_merged(accepter.kept_tags, declared(accepter)),
            opts=self._child(accepter.provider),
        )
        self.id_when_active = self.acceptance.vpc_peering_connection_id
        tag_keys = {
            "requester": declared(requester).apply(lambda tags: sorted(tags)),
            "accepter": declared(accepter).apply(lambda tags: sorted(tags)),
        }
        self.register_outputs(
            {"vpcPeeringConnectionId": self.id_when_active, names.TAG_KEYS: tag_keys}
        )


@dataclass(frozen=True, kw_only=True)
class PeeringRoutesArgs:
    peering: VpcPeering | pulumi.Input[str]
    """The component, or the id of a peering connection that is active."""
    route_table_ids: Sequence[str] | NamedIds
    """Plain ids, after which the routes are named, or a mapping from names to ids or outputs."""
    destination: Range
    """It may be an output if the tables have names."""
    region: pulumi.Input[str]
    provider: pulumi.ProviderResource | None = None
    remade_in: Collection[str] = ()
    """Tables whose route is repointed by a delete and a create, without `ec2:ReplaceRoute`."""

    def __post_init__(self) -> None:
        check_texts(self)
        tables, example = self.route_table_ids, '{"main": vpc.main_route_table_id}'
        if isinstance(tables, str):
            raise ValueError(f'`route_table_ids` takes a list or a mapping: write ["{tables}"].')
        if not isinstance(tables, Mapping | pulumi.Output):
            # A generator can be read only once.
            object.__setattr__(self, "route_table_ids", tables := tuple(tables))
        check_ids("route_table_ids", tables, example, destination=self.destination)
        check_unique("route_table_ids", tables.values() if isinstance(tables, Mapping) else ())
        require_plain(self.remade_in, "remade_in", "List the names of `route_table_ids`.")
        when_known(partial(range_in, "destination"), self.destination)


class PeeringRoutes(_Component):
    """Routes one range over a link, in each of one side's tables. Other routes are left alone."""

    routes: dict[str, aws.ec2.Route]
    """By the table's name or, without names, by its id."""

    def __init__(
        self, name: str, args: PeeringRoutesArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(names.ROUTES_COMPONENT, name, opts)
        to = when_known(partial(range_in, "destination"), args.destination)
        self.routes = {}
        for key, table_id in _by_key(args.route_table_ids).items():
            own_name = f"{name}/{key}" if isinstance(args.route_table_ids, Mapping) else None
            route_name, aliases = _naming(own_name, names.route_key, table_id, to)
            remaking = ["vpcPeeringConnectionId"] if key in args.remade_in else None
            self.routes[key] = aws.ec2.Route(
                route_name,
                region=args.region,
                route_table_id=table_id,
                destination_cidr_block=_if_version(4, to, str),
                destination_ipv6_cidr_block=_if_version(6, to, str),
                vpc_peering_connection_id=_id_of(args.peering),
                opts=self._child(args.provider, aliases=aliases, replace_on_changes=remaking),
            )
        self.register_outputs({})


@dataclass(frozen=True, kw_only=True)
class PeeringIngressArgs:
    security_group_id: str | NamedIds
    """A plain id, after which the rule is named, or a mapping from one name to an id or output."""
    source: Range
    """It may be an output if the group has a name, and so may the ports."""
    region: pulumi.Input[str]
    description: pulumi.Input[str]
    protocol: Protocol = "tcp"
    port: pulumi.Input[int] | None = None
    """For tcp, where it is 443 unless given, and for udp."""
    last_port: pulumi.Input[int] | None = None
    """Makes `port` the first of a range."""
    provider: pulumi.ProviderResource | None = None

    def __post_init__(self) -> None:
        check_texts(self)
        group, example = self.security_group_id, '{"database": group.id}'
        traffic = {"source": self.source, "port": self.port, "last_port": self.last_port}
        check_ids("security_group_id", group, example, **traffic)
        if not (isinstance(group, str) or (isinstance(group, Mapping) and len(group) == 1)):
            raise ValueError(
                f"`security_group_id` takes one id, or one name with its id, as in `{example}`. "
                "Use one PeeringIngress for each group."
            )
        require_plain(self.protocol, "protocol", "Write tcp, udp, icmp or all.")
        when_known(ports_of, self.protocol, self.port, self.last_port)
        when_known(partial(range_in, "source"), self.source)


class PeeringIngress(_Component):
    """Lets one of the other side's ranges in through a security group."""

    def __init__(
        self, name: str, args: PeeringIngressArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(names.INGRESS_COMPONENT, name, opts)
        group, protocol = args.security_group_id, args.protocol
        [(key, group_id)] = _by_key([group] if isinstance(group, str) else group).items()
        source = when_known(partial(range_in, "source"), args.source)
        first_and_last = args.port, args.last_port

        def ports(*given: int | None) -> PortRange | None:
            return ports_of(protocol, *given)

        def rule_key(group_id: str, source: Cidr, *given: int | None) -> ResourceKey:
            return names.rule_key(IngressRule(group_id, source, protocol, ports(*given)))

        def port(end: int) -> pulumi.Input[int]:
            return when_known(lambda *v: port_inputs(protocol, ports(*v))[end], *first_and_last)

        own_name = None if isinstance(group, str) else f"{name}/{key}"
        rule_name, aliases = _naming(own_name, rule_key, group_id, source, *first_and_last)
        self.rule = aws.ec2.SecurityGroupRule(
            rule_name,
            region=args.region,
            type="ingress",
            security_group_id=group_id,
            # Only ICMP's name depends on the range, so a preview can show the others.
            protocol=when_known(
                partial(protocol_input, protocol), source if protocol == "icmp" else None
            ),
            from_port=port(0),
            to_port=port(1),
            cidr_blocks=_if_version(4, source, lambda cidr: [str(cidr)]),
            ipv6_cidr_blocks=_if_version(6, source, lambda cidr: [str(cidr)]),
            description=args.description,
            opts=self._child(args.provider, aliases=aliases),
        )
        self.register_outputs({})


@dataclass(frozen=True, kw_only=True)
class PeeringDnsArgs:
    peering: VpcPeering | pulumi.Input[str]
    """The component, or the id of a peering connection that is active."""
    side: Literal["requester", "accepter"]
    """The side whose public host names resolve to private addresses from the other one."""
    region: pulumi.Input[str]
    enabled: pulumi.Input[bool] = True
    provider: pulumi.ProviderResource | None = None
    """The provider for that side's account. AWS lets no other set the option."""

    def __post_init__(self) -> None:
        check_texts(self)
        require_plain(self.side, "side", "Write requester or accepter.")
        if self.side not in ("requester", "accepter"):
            raise ValueError(f"`side` is requester or accepter, not {self.side}")


class PeeringDns(_Component):
    """Sets one side's DNS resolution, once the link is active. Deleting it changes nothing."""

    def __init__(
        self, name: str, args: PeeringDnsArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__(names.DNS_COMPONENT, name, opts)
        setting: Any = {"allow_remote_vpc_dns_resolution": args.enabled}
        self.options = aws.ec2.PeeringConnectionOptions(
            name,
            region=args.region,
            vpc_peering_connection_id=_id_of(args.peering),
            requester=setting if args.side == "requester" else None,
            accepter=setting if args.side == "accepter" else None,
            opts=self._child(args.provider),
        )
        self.register_outputs({})


def _naming(
    own_name: str | None, key_of: Callable[..., ResourceKey], *content: Any
) -> tuple[str, list[Any] | None]:
    """Returns a resource's name and aliases. Without a name of its own, its content names it.

    The name by content stays as an alias, so that giving names to plain ids replaces nothing.
    """
    if own_name is None:
        return key_of(*content).name, None
    return own_name, [when_known(lambda *known: pulumi.Alias(name=key_of(*known).name), *content)]


def _by_key(ids: Sequence[str] | NamedIds) -> NamedIds:
    return ids if isinstance(ids, Mapping) else {one: one for one in sorted(ids)}


def _if_version(
    version: int, cidr: Cidr | pulumi.Output[Cidr], form: Callable[[Cidr], object]
) -> Any:
    return when_known(lambda known: form(known) if known.version == version else None, cidr)


def _id_of(peering: VpcPeering | pulumi.Input[str]) -> pulumi.Input[str]:
    return peering.id_when_active if isinstance(peering, VpcPeering) else peering


def _merged(under: _Tags, over: _Tags) -> pulumi.Output[dict[str, str]]:
    """Merges tags. Those of a resource without any are None."""
    return pulumi.Output.all(under, over).apply(lambda two: {**(two[0] or {}), **(two[1] or {})})
