"""rosa-authenticator: a Cognito pool, and a private REST API that admits its users."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from moorings.contract.desired import Proposal
from moorings.contract.keys import ResourceKey
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.resource import MASK, UNKNOWN, Resource
from moorings.integrations.aws_resources import iam, lambdas
from moorings.integrations.aws_resources.candidates import Candidate
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.kinds import alb_types as balancer
from moorings.integrations.aws_resources.kinds import cognito_types as cognito
from moorings.integrations.aws_resources.kinds import gateway_types as gateway
from moorings.integrations.aws_resources.kinds import rosa_adoption, rosa_checks, rosa_live
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.rosa_candidates import Search
from moorings.integrations.aws_resources.kinds.rosa_layout import TRIGGERS, Layout
from moorings.integrations.aws_resources.kinds.rosa_shared import declared_in
from moorings.integrations.aws_resources.kinds.rosa_values import (
    AuthenticatorArguments,
    AuthenticatorValues,
)
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.shortenings import Shortening, Values, undeclared
from moorings.integrations.aws_resources.spec import Lookups, Spec, Unstored
from moorings.problems import Failure, Problem
from moorings.sources.shapes import fields

_FOUND_BY_NAME = (
    *(iam.ROLE, iam.POLICY, lambdas.FUNCTION, LOG_GROUP),
    *(balancer.BALANCER, balancer.TARGET_GROUP, gateway.DOMAIN),
)
_OF_A_BALANCER = {
    token: balancer.TYPES[token]
    for token in (balancer.BALANCER, balancer.LISTENER, balancer.TARGET_GROUP, balancer.ATTACHMENT)
}


class AuthenticatorSpec(Spec):
    kind: Literal["rosa-authenticator"] = "rosa-authenticator"
    arguments: AuthenticatorArguments
    code: dict[str, lambdas.Code]
    """For `pre-signup` and `pre-token`."""
    bucket_region: str | None = None
    addresses: tuple[str, ...] = ()
    """Those of the network interfaces, once they have been looked up."""
    logo: Unstored[str | None] = None
    """In base64."""
    logo_sha256: str | None = None
    """It makes the record change with the logo."""
    logo_faults: Unstored[tuple[Problem, ...]] = ()

    @property
    def layout(self) -> Layout:
        region = self.bucket_region or self.home.region
        return Layout(self.identifier, self.home, self.arguments, region, self.addresses)

    def parts(self) -> Iterator[Part]:
        for key, row in self.layout.rows().items():
            name = row.fixed.get("name") or row.fixed.get("domain_name")
            old_names = (row.old_name,) if row.old_name else ()
            yield Part(*key, name if key.type in _FOUND_BY_NAME else None, old_names)

    def outputs(self) -> Outputs:
        return {}

    def stores(self) -> dict[str, ResourceKey]:
        """Returns the parts that hold data, by the stack's output that has each one's id."""
        key = self.layout.key
        return {
            "user_pool_id": key(cognito.POOL, "pool"),
            "api_log_group": key(LOG_GROUP, "api"),
            "waf_log_group": key(LOG_GROUP, "waf"),
        }

    def is_named_by(self, key: ResourceKey, outputs: Mapping[str, Any]) -> bool:
        named = (outputs.get(name) for name, store in self.stores().items() if store == key)
        return any(value not in (None, "", UNKNOWN) for value in named)

    def files(self) -> Mapping[str, bytes]:
        return {path: data for code in self.code.values() for path, data in code.files().items()}

    def arguments_of(self, key: ResourceKey) -> dict[str, Any]:
        return row.arguments() if (row := self.layout.rows().get(key)) else {}

    def declared(self, key: ResourceKey) -> set[str]:
        return declared_in(self.arguments_of(key))

    def carried_on(self, lookups: Lookups) -> Self:
        if old := lookups.spec(AuthenticatorSpec, self.identifier):
            rosa_live.check_attributes(lookups, self.layout, old.arguments.user_pool_properties)
        rosa_live.check_balancer(lookups, self.layout)
        return self._with_logo(lookups).but(
            code={trigger: code.found(lookups) for trigger, code in self.code.items()},
            addresses=rosa_live.addresses_of(lookups.cloud, self.layout),
        )

    def restored(self, lookups: Lookups) -> Self:
        code = {trigger: code.restored(lookups) for trigger, code in self.code.items()}
        return self.but(code=code, logo=self._applied_logo(lookups))

    def _with_logo(self, lookups: Lookups) -> Self:
        """Keeps the applied logo if the bucket's cannot be read, as by a role for previews."""
        faults: tuple[Problem, ...] = ()
        try:
            logo = rosa_live.logo_of(lookups.cloud, self.layout)
        except Failure as failure:
            if not (applied := self._applied_logo(lookups)):
                raise
            logo, faults = applied, failure.while_("looking for a new logo").problems
        return self.but(logo=logo, logo_sha256=_checksum(logo), logo_faults=faults)

    def _applied_logo(self, lookups: Lookups) -> str | None:
        stored = lookups.state.cloud.get(self.layout.key(cognito.LOOK, "pool"))
        return stored.input("imageFile") if stored else None

    def warnings(self, lookups: Lookups) -> Iterator[Problem]:
        yield from (fault.as_warning() for fault in self.logo_faults)
        old = lookups.spec(AuthenticatorSpec, self.identifier)
        if old and old.arguments.lambda_runtime and not self.arguments.lambda_runtime:
            message = f"`lambda_runtime` has left the files of {self.identifier}, and stays"
            remedy = "To change it, write the value that you want."
            yield Problem("setting_stays", message, remedy, severity="warning")

    def shown(self, values: Values) -> Values:
        if (logo := values.get("imageFile")) in (None, "", MASK, UNKNOWN):
            return values
        return {**values, "imageFile": f"sha256:{_checksum(logo)}"}

    def protection(self, resource: Resource) -> str:
        if resource.type == cognito.POOL and resource.output("deletionProtection") == "ACTIVE":
            return f"user pool {resource.name} has deletion_protection on, and would lose its users"
        return super().protection(resource)

    def shortenings(
        self, proposal: Proposal, live: Values | None, lookups: Lookups
    ) -> Iterator[Shortening]:
        if proposal.key.type == gateway.ACL and live:
            old = lookups.spec(AuthenticatorSpec, self.identifier) or self
            rules = (
                *(old.arguments.waf_acl_properties.rules or ()),
                *proposal.wanted.get("rules", ()),
            )
            names = {rule.get("name") for rule in rules}
            yield from undeclared("rule", "name", live.get("rules") or (), names)
        elif proposal.key.type == gateway.ACCOUNT:
            role = lookups.cloud.once(_logging_role, self.home.region)
            ours = self.arguments_of(self.layout.key(iam.ROLE, "logging"))["name"]
            if role and role.rpartition("/")[2] != ours:
                effect = f"takes the place of {role}, with which all REST APIs of the region log"
                yield Shortening("cloudwatch_role_arn", effect)

    def old_resources(
        self, part: Part, addressed: list[OldResource], old: OldState
    ) -> list[OldResource]:
        return rosa_adoption.old_resources(self.layout, part.key, addressed, old)

    def candidates(
        self, key: ResourceKey, cloud: Cloud, ids: Mapping[ResourceKey, str]
    ) -> list[Candidate] | None:
        return Search(self.layout, key, cloud, ids).candidates()


def _checksum(in_base64: Any) -> str:
    return hashlib.sha256(base64.b64decode(in_base64)).hexdigest()


def _logging_role(cloud: Cloud, region: str) -> str:
    return str(
        cloud.call("apigateway", "GetAccount", region, (), {}).get("cloudwatchRoleArn") or ""
    )


def spec_of(entry: Entry, values: AuthenticatorValues) -> AuthenticatorSpec:
    home = entry.home(None)
    entry.refuse(rosa_checks.objections(entry, values, home.region))
    if values.release_url:
        message = "`release_url` gives both functions the same code, as in qontract-reconcile"
        remedy = "Remove it, and list an archive for each in the setting `lambda_archives`."
        entry.warn(entry.at("release_url"), message, remedy, "invalid_value")
    in_order = {
        name: tuple(sorted({*(getattr(values, name) or ())}))
        for name in ("subnet_ids", "network_interface_ids", "insights_callback_urls")
    }
    return AuthenticatorSpec(
        identifier=entry.identifier,
        home=home,
        arguments=AuthenticatorArguments.among(values, **in_order),
        code={t: lambdas.Code(archive=values.release_url or f"cognito-{t}") for t in TRIGGERS},
        bucket_region=values.region,
    )


KIND = Kind(
    spec=AuthenticatorSpec,
    values=AuthenticatorValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceRosaAuthenticator_V1",
    graphql_fields=fields(" ".join(AuthenticatorValues.OWN)),
    types=cognito.TYPES | lambdas.TYPES | _OF_A_BALANCER | gateway.TYPES,
)
