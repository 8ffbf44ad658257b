"""A link between two VPCs, as it is desired and as it is recorded in state."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from moorings.contract.item import ProgramOutputs, ProviderFor, ResourceFinder
from moorings.contract.keys import Address, ResourceKey, Scope
from moorings.contract.labels import Labelled
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.vpc_peerings import names
from moorings.integrations.vpc_peerings.inputs import destination_in, rule_in
from moorings.integrations.vpc_peerings.layout import Layout
from moorings.integrations.vpc_peerings.side import Side
from moorings.inventory.identity import Identity
from moorings.vpcs.names import OLD_NAME, OWNER_TAG

if TYPE_CHECKING:
    import pulumi


class Link(Layout, Labelled):
    FORMAT_VERSION: ClassVar[int] = 2
    NOUNS: ClassVar[Mapping[str, str]] = {
        names.REQUEST: "link",
        names.ACCEPTANCE: "acceptance",
        names.ROUTE: "route",
        names.RULE: "rule",
        names.DNS: "DNS option",
    }
    UNREVIEWED: ClassVar[frozenset[str]] = frozenset({"file", "form"})
    IMPLIED: ClassVar[frozenset[str]] = frozenset({names.REQUEST, names.ACCEPTANCE})
    LISTS_VALUES: ClassVar[bool] = False

    @classmethod
    def upgraded(cls, record: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 listed only each side's tables, which all routed the other's declared range."""
        for role, other in (("requester", "accepter"), ("accepter", "requester")):
            tables = record[role].pop("route_tables")
            record[role]["routes"] = [[table, record[other]["cidr"]] for table in tables]
            record[role]["options"] = {"routes": [{}] if tables else []}
        return record

    @property
    def summary(self) -> str:
        return f"{self.requester.name} <-> {self.accepter.name}"

    @property
    def label_inputs(self) -> Mapping[str, str]:
        ends = {
            role: f"{side.name} ({side.vpc_id}, {side.cidr}, {side.identity.account_id}, "
            f"{side.region})"
            for role, side in (("requester", self.requester), ("accepter", self.accepter))
        }
        return {"connection": self.name, **ends}

    @property
    def output_path(self) -> str:
        return f"{OLD_NAME}/{self.requester.name}/{self.name}"

    @property
    def aliases(self) -> tuple[str, ...]:
        return (self.connection,)

    @property
    def is_recognisable(self) -> bool:
        return OWNER_TAG in self.tags_in_aws(self.sides_in_aws[0])

    def may_be_meant_by(self, name: str, file: str | None, *, is_recorded: bool) -> bool:
        # The survey knows the clusters of a faulty connection, and names the links in doubt.
        return False

    def scopes(self) -> Sequence[Scope]:
        return [*map(self._scope, self.sides)]

    def reached_as(self, identity_for: Callable[[Scope], Identity]) -> Self:
        return self.with_sides(lambda s: s.model_copy(update={"identity": identity_for(s.scope)}))

    def declaration(self) -> Self:
        found = {"routes": (), "rules": ()}
        bare = self.with_sides(lambda side: side.model_copy(update=found))
        return bare.model_copy(update={"borrowed": (), "mesh_tags": None})

    def with_sides(self, change: Callable[[Side], Side]) -> Self:
        requester, accepter = map(change, self.sides)
        return self.model_copy(update={"requester": requester, "accepter": accepter})

    def resources(self) -> Mapping[ResourceKey, Scope]:
        requesting, accepting = self.sides_in_aws
        return {
            self.request: self._scope(requesting),
            self.acceptance: self._scope(accepting),
            **{key: self._scope(side) for key, side, _, _ in self.routes()},
            **{key: self._scope(side) for key, side, _ in (*self.rules(), *self.dns_options())},
        }

    def scope_of(self, resource: Resource) -> Scope:
        return self._scope(self.side_of(resource))

    def fallback_scope(self, resource: Resource) -> Scope | None:
        # The owner of either VPC may delete a link.
        return self._scope(self.sides_in_aws[1]) if resource.type == names.REQUEST else None

    def addresses(self, resource: Resource) -> Sequence[Address]:
        pair = f"{self.requester.vpc_id}-{self.accepter.vpc_id}"
        own, link = self._address_of(resource, pair), Address(names.OLD_LINK_TYPES[0], pair)
        types = own.type, link.type
        named = (Address(kind, name) for kind in types for name in (self.name, self.connection))
        return tuple(dict.fromkeys((own, *named, link)))

    def remains(self, resource: Resource, *, is_item_gone: bool) -> str:
        if resource.type != names.DNS or is_item_gone:
            return ""
        side = self.side_of(resource)
        stays = "on; `dnsResolution: false` turns it off" if side.options.dns_resolution else "off"
        return f"DNS resolution of {side.name} is no longer managed, and stays {stays}"

    def caution(self, op: str, resource: Resource, fields: Sequence[str]) -> str:
        if op != "replace" or resource.key not in self.remade.targets:
            return ""
        return (
            "OCM's role cannot repoint a route, so it is deleted, and for a moment missing; "
            f"it is taken back from {self.remade.targets[resource.key]}"
        )

    def outputs(self, resources: Mapping[ResourceKey, Resource]) -> Mapping[str, str | None]:
        request = resources.get(self.request)
        return {
            "vpc_peering_connection_id": request.id if request else None,
            **self._side_outputs(),
        }

    def declare(
        self, parent: "pulumi.Resource", provider_for: ProviderFor, neighbours: ResourceFinder
    ) -> ProgramOutputs:
        # Pulumi's SDKs are slow to import, and only the program needs them.
        from moorings.integrations.vpc_peerings.program import declare_link

        link_id = declare_link(self, parent, provider_for)
        ends = {"requester_name": self.requester.name, "accepter_name": self.accepter.name}
        return {"vpc_peering_connection_id": link_id, **ends, **self._side_outputs()}

    def _scope(self, side: Side) -> Scope:
        """Returns the side's scope. A peering file's VPC can be forgotten, as a cluster can."""
        return replace(side.scope, cluster=side.name) if self.form == "file" else side.scope

    def _address_of(self, resource: Resource, pair: str) -> Address:
        side = self.side_of(resource)
        role = "requester" if side is self.requester else "accepter"
        if resource.type == names.ROUTE:
            name, to = f"{pair}-{resource.inputs['routeTableId']}", destination_in(resource.inputs)
            is_declared = to == self.other_than(side).cidr
            return Address(names.OLD_ROUTE, name if is_declared else f"{name}-{to}")
        if resource.type == names.RULE:
            of_api = f"{role}-api-access-from-peering-{self.name}"
            is_api = self.is_api_rule(rule_in(resource.inputs))
            return Address(names.OLD_RULE, of_api if is_api else resource.name)
        if resource.type == names.DNS:
            return Address(names.OLD_DNS, f"{pair}-{role}")
        return Address(names.OLD_LINK_TYPES[resource.type == names.ACCEPTANCE], pair)

    def side_of(self, resource: Resource) -> Side:
        if resource.type in (names.REQUEST, names.ACCEPTANCE):
            return self.sides_in_aws[resource.type == names.ACCEPTANCE]
        is_requester = names.vpc_in(resource.parent) == self.requester.vpc_id
        return self.requester if is_requester else self.accepter

    def _side_outputs(self) -> dict[str, str]:
        return {
            f"{role}_{key}": value
            for role, side in (("requester", self.requester), ("accepter", self.accepter))
            for key, value in (
                ("vpc_id", side.vpc_id),
                ("cidr_block", str(side.cidr)),
                ("account_id", side.identity.account_id),
                ("region", side.region),
            )
        }


def links_in(state: StackState | None) -> list[Link]:
    return [item for item in state.items.values() if isinstance(item, Link)] if state else []


def cluster_vpcs(states: Iterable[StackState | None]) -> set[tuple[str, str]]:
    """Returns the name and VPC id of each cluster that the stacks have linked."""
    sides = (side for state in states for link in links_in(state) for side in link.sides)
    return {(side.cluster, side.vpc_id) for side in sides if side.cluster}
