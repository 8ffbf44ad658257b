"""alb: a public application load balancer, with its targets, rules and security group."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import Field
from pydantic.alias_generators import to_camel

from moorings.contract.keys import Address, ResourceKey
from moorings.contract.old_state import OldState
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import alb_checks
from moorings.integrations.aws_resources.kinds.alb_rules import Rule
from moorings.integrations.aws_resources.kinds.alb_services import Services, access_to, addresses_of
from moorings.integrations.aws_resources.kinds.alb_types import (
    ATTACHMENT,
    BALANCER,
    LISTENER,
    RULE,
    SECURITY_GROUP,
    TARGET_GROUP,
    TRUST_STORE,
    TYPES,
    listeners_on,
    targets_at,
)
from moorings.integrations.aws_resources.kinds.alb_values import (
    AlbValues,
    BalancerArguments,
    MutualAuthentication,
    Target,
    VpcWithSubnets,
)
from moorings.integrations.aws_resources.kinds.ec2_lookups import zones_of
from moorings.integrations.aws_resources.kinds.s3_types import BUCKET, BUCKET_POLICY
from moorings.integrations.aws_resources.misreadings import KEPT
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.spec import Lookups, Spec, Unstored
from moorings.problems import Failure, Problem
from moorings.sources.shapes import REF, fields

HTTP, HTTPS = 80, 443
ALL_IPV4, ALL_IPV6 = "0.0.0.0/0", "::/0"

_LONGEST_STEM = 23
"""Leaves room for a suffix in the 32 characters of a name."""

_Held = Callable[[ResourceKey, str], str]
"""Returns an attribute of an existing resource by Terraform's name for it, or nothing."""


class LoadBalancerSpec(Spec):
    kind: Literal["alb"] = "alb"
    vpc_id: str
    vpc_cidr: str
    subnets: tuple[str, ...]
    certificate_arn: str
    ingress: tuple[str, ...]
    targets: tuple[Target, ...]
    rules: tuple[Rule, ...] = ()
    arguments: BalancerArguments = Field(default_factory=BalancerArguments)
    ssl_policy: str | None = None
    has_logs: bool = False
    mutual_authentication: MutualAuthentication | None = None
    kept_names: dict[str, str] | None = None
    """The names in AWS that another tool has generated, by the name of the part."""
    keeps_open_ipv6: bool | None = None
    """qontract-reconcile admitted all of IPv6, whatever the entry listed."""
    services: Unstored[Services | None] = None

    @property
    def key(self) -> ResourceKey:
        return ResourceKey(BALANCER, self.identifier)

    @property
    def https_listener(self) -> ResourceKey:
        return ResourceKey(LISTENER, f"{self.identifier}-forward")

    @property
    def log_bucket(self) -> str:
        return f"{self.identifier}-lb-access-logs"

    @property
    def log_policy(self) -> ResourceKey:
        return ResourceKey(BUCKET_POLICY, f"{self.identifier}-s3-bucket-policy")

    @property
    def ipv6_ingress(self) -> list[str]:
        listed = [one for one in self.ingress if ":" in one]
        return listed or ([ALL_IPV6] if self.keeps_open_ipv6 or ALL_IPV4 in self.ingress else [])

    @property
    def security_group(self) -> Part:
        return self._named(SECURITY_GROUP, self.identifier, f"{self.identifier}-load-balancer")

    @property
    def trust_store(self) -> Part | None:
        if not (self.mutual_authentication and self.mutual_authentication.mode == "verify"):
            return None
        # AWS takes no two hyphens in a row here.
        name = re.sub("-+", "-", f"{self.identifier[:_LONGEST_STEM]}-{_suffix(self.identifier)}")
        return self._named(TRUST_STORE, f"{self.identifier}-trust-store", name)

    def group_of(self, target: Target) -> Part:
        """Returns a group whose name changes with all that replaces it, so that both can exist."""
        suffix = _suffix(self.identifier, target.protocol, target.protocol_version, self.vpc_id)
        name = f"{self.identifier}-{target.name}"
        return self._named(TARGET_GROUP, name, f"{target.name}-{suffix}")

    def attachments_of(self, target: Target) -> dict[ResourceKey, str]:
        """Returns the target's addresses, by the keys of their parts."""
        stem = f"{self.identifier}-{target.name}"
        addresses = target.ips or ()
        return {ResourceKey(ATTACHMENT, f"{stem}-{a.replace('.', '_')}"): a for a in addresses}

    def numbered_rules(self) -> dict[str, tuple[int, Rule]]:
        """Returns each rule with its priority, by the name of its part."""
        numbered = enumerate(self.rules, 1)
        return {f"{self.identifier}-rule-{n:02d}": (n, rule) for n, rule in numbered}

    def parts(self) -> Iterator[Part]:
        name = self.identifier
        yield self.security_group
        # AWS tries the bucket's policy as soon as the logs are turned on.
        yield Part(BALANCER, name, name, after=(self.log_policy,) if self.has_logs else ())
        if self.has_logs:
            yield Part(BUCKET, self.log_bucket, self.log_bucket)
            yield Part(*self.log_policy)
        if store := self.trust_store:
            yield store
        for target in self.targets:
            yield self.group_of(target)
            yield from (Part(*key) for key in self.attachments_of(target))
        yield Part(LISTENER, f"{name}-redirect")
        default = {target.name for target in self.targets if target.default}
        yield Part(*self.https_listener, after=self._filling(default))
        for part_name, (_, rule) in self.numbered_rules().items():
            used = {share.target for share in rule.action.shares}
            yield Part(RULE, part_name, after=self._filling(used))

    def outputs(self) -> Outputs:
        return {"dns_name": Attribute(*self.key, ("dns_name",)), "vpc_cidr_block": self.vpc_cidr}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        given: dict[str, Any] = {}
        if key == self.key:
            logs = self.has_logs and {"enabled": True, "bucket": self.log_bucket}
            given = self.arguments.inputs() | {"access_logs": logs or None}
        elif key == self.https_listener:
            mutual = self.mutual_authentication and {"mode": self.mutual_authentication.mode}
            given = {"ssl_policy": self.ssl_policy, "mutual_authentication": mutual}
        return {name: value for name, value in given.items() if value is not None}

    def carried_on(self, lookups: Lookups) -> Self:
        held, old = _held_in(lookups.state), lookups.spec(type(self), self.identifier)
        if (vpc_id := held(self.key, "vpc_id")) not in ("", self.vpc_id):
            raise Failure.of(
                "invalid_value",
                f"load balancer {self.identifier} is in {vpc_id}, and AWS cannot move it",
                "Add an entry with another identifier for the new VPC, then remove this one.",
            )
        if old is None or old.subnets != self.subnets:
            remedy = "In the VPC's file, list one of its subnets for each zone."
            zones_of(lookups.cloud, self.home.region, self.subnets, self.vpc_id, remedy)
        is_same_type = old and old.arguments.ip_address_type == self.arguments.ip_address_type
        stays_open = old and old.keeps_open_ipv6 and is_same_type and not self.ipv6_ingress
        return self._named_as(held).but(
            targets=tuple(self._with_addresses(target, lookups) for target in self.targets),
            keeps_open_ipv6=True if stays_open else None,
        )

    def inherited(self, old: OldState, state: StackState) -> Self:
        def held(key: ResourceKey, attribute: str) -> str:
            if key in state.cloud:
                return _held_in(state)(key, attribute)
            found = old.at(Address(TYPES[key.type].terraform, key.name))
            return found.text(attribute) if found else ""

        spec, group = self._named_as(held), self.security_group.key
        is_arriving = group not in state.cloud and held(group, "name")
        return spec.but(keeps_open_ipv6=True) if is_arriving and not self.ipv6_ingress else spec

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        subject = f"load balancer {self.identifier}"
        if self.arguments.ip_address_type != "dualstack":
            return
        if self.keeps_open_ipv6:
            message = f"{subject} admits anyone over IPv6, as qontract-reconcile made it"
            remedy = f"List the IPv6 ranges in `ingress_cidr_blocks`, or `{ALL_IPV6}` for all."
            yield Problem(KEPT, message, remedy, severity="warning")
        elif not self.ipv6_ingress:
            message = f"{subject} has IPv6 addresses, and admits no IPv6 range"
            remedy = "List some in `ingress_cidr_blocks`, or remove `ip_address_type`."
            yield Problem("no_effect", message, remedy, severity="warning")

    def caution(self, op: str, resource: Resource) -> str:
        if resource.type != RULE or op != "update":
            return ""
        priority, rule = self.numbered_rules()[resource.name]
        return f"priority {priority} then {rule.in_words()}"

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        """Returns the listener on a part's port, the rule at its priority, or its target."""
        region = self.home.region
        if key.type == LISTENER and (balancer := ids.get(self.key)):
            port = HTTPS if key == self.https_listener else HTTP
            return listeners_on(cloud, region, balancer, port)
        if key.type == RULE and (listener := ids.get(self.https_listener)):
            priority, _ = self.numbered_rules()[key.name]
            found = cloud.once(_rules, (listener, region)).get(str(priority))
            return [inside(found)] if found else []
        for target in self.targets if key.type == ATTACHMENT else ():
            group = ids.get(self.group_of(target).key)
            if group and (address := self.attachments_of(target).get(key)):
                return targets_at(cloud, region, group, address, HTTPS)
        return [] if key.type in (LISTENER, RULE, ATTACHMENT) else None

    def _named(self, type_token: str, name: str, cloud_name: str) -> Part:
        return Part(type_token, name, (self.kept_names or {}).get(name, cloud_name))

    def _named_as(self, held: _Held) -> Self:
        """Returns it with the names of the resources that exist and can stay."""
        ours = self.but(kept_names=None)
        staying = [ours.security_group, *filter(None, [ours.trust_store])]
        for target in self.targets:
            group = ours.group_of(target)
            protocol = held(group.key, "protocol"), held(group.key, "protocol_version")
            staying += [group] if protocol == (target.protocol, target.protocol_version) else []
        names = ((part, held(part.key, "name")) for part in staying)
        kept = {part.name: name for part, name in names if name not in ("", part.cloud_name)}
        return self.but(kept_names=kept or None)

    def _filling(self, names: set[str]) -> tuple[ResourceKey, ...]:
        """Returns the parts that these targets need before they get requests."""
        return tuple(k for t in self.targets if t.name in names for k in self.attachments_of(t))

    def _with_addresses(self, target: Target, lookups: Lookups) -> Target:
        if not (target.openshift_service and self.services):
            return target
        return target.but(
            ips=addresses_of(lookups.context, self.services, target.openshift_service)
        )


def _suffix(*facts: str) -> str:
    return hashlib.sha256(" ".join(facts).encode()).hexdigest()[:8]


def _held_in(state: StackState) -> _Held:
    def held(key: ResourceKey, attribute: str) -> str:
        found = state.cloud.get(key)
        return str(found.output(to_camel(attribute)) or "") if found else ""

    return held


def _rules(cloud: Cloud, place: tuple[str, str]) -> dict[str, str]:
    asked, region = {"ListenerArn": place[0]}, place[1]
    listed = cloud.pages("elbv2", "DescribeRules", region, "Rules", asked, "NextMarker")
    return {one["Priority"]: one["RuleArn"] for one in listed}


def spec_of(entry: Entry, values: AlbValues) -> LoadBalancerSpec:
    vpc = entry.inventory.get(values.vpc, VpcWithSubnets)
    entry.refuse(alb_checks.objections(entry, values, vpc))
    if values.region not in (None, vpc.region):
        message = f"`region` has no effect: the load balancer is in its VPC's, {vpc.region}"
        entry.warn(entry.at("region"), message, "Remove it.")
    return LoadBalancerSpec(
        identifier=entry.identifier,
        home=entry.home(vpc.region, "vpc"),
        vpc_id=vpc.vpc_id,
        vpc_cidr=str(vpc.cidr_block),
        subnets=tuple(sorted({subnet.id for subnet in vpc.subnets})),
        certificate_arn=values.certificate_arn,
        ingress=tuple(dict.fromkeys(values.ingress_cidr_blocks)),
        targets=tuple(sorted(values.targets, key=lambda target: target.name)),
        rules=values.rules,
        arguments=BalancerArguments.among(values),
        ssl_policy=values.ssl_policy,
        has_logs=values.access_logs,
        mutual_authentication=values.mutual_authentication,
        services=_services(entry, values),
    )


def _services(entry: Entry, values: AlbValues) -> Services | None:
    numbers = (n for n, target in enumerate(values.targets) if target.openshift_service)
    if (first := next(numbers, None)) is None:
        return None
    origin = alb_checks.origin_of(entry, "targets", first)
    if entry.namespace.cluster is None:
        remedy = "Set the namespace's `cluster`, or list the target's `ips`."
        raise entry.fault(origin, "a Service is a target, and there is no cluster", remedy)
    services = Services(entry.namespace.cluster, entry.namespace.name, entry.account.name)
    access_to(entry.inventory, services, origin)
    return services


def _variants(noun: str, **own: Any) -> Any:
    named = {f"NamespaceTerraformResourceALB{noun}{key}_v1": one for key, one in own.items()}
    return fields("type").by_type(**named)


_CONDITION = _variants(
    "Condition",
    HostHeader=fields("host_header"),
    HTTPRequestMethod=fields("http_request_method"),
    PathPattern=fields("path_pattern"),
    SourceIP=fields("source_ip"),
    QueryString=fields(query_string=fields("key value")),
)
_ACTION = _variants(
    "Action",
    Forward=fields(forward=fields(target_group=fields("target weight"))),
    FixedResponse=fields(fixed_response=fields("content_type message_body status_code")),
    Redirect=fields(redirect=fields("host path port protocol query status_code")),
)
_HEALTH_CHECK = fields("interval timeout healthy_threshold unhealthy_threshold path port protocol")

KIND = Kind(
    spec=LoadBalancerSpec,
    values=AlbValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceALB_v1",
    graphql_fields=fields(
        "region certificate_arn ingress_cidr_blocks ssl_policy idle_timeout enable_http2 "
        "ip_address_type access_logs",
        vpc=REF,
        mutual_authentication=fields(
            "mode ca_cert_bundle_s3_bucket_name ca_cert_bundle_s3_bucket_key"
        ),
        targets=fields(
            "name default ips openshift_service protocol protocol_version",
            health_check=_HEALTH_CHECK,
        ),
        rules=fields(condition=_CONDITION, action=_ACTION),
    ),
    types=TYPES,
)
