"""aws-iam-service-account: a user with the policies that the entry gives it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field

from moorings.integrations.aws_resources.arguments import AwsPolicyName, Document, EntryValues, Many
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import Policy, SpecWithUser, User
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.layers import with_variables
from moorings.integrations.aws_resources.namespaces import Fields
from moorings.integrations.aws_resources.parts import Outputs, Part
from moorings.integrations.aws_resources.policies import objections_to
from moorings.integrations.aws_resources.spec import Lookups, Unstored
from moorings.inventory.access import Organization
from moorings.inventory.base import Ref, to
from moorings.inventory.models import CLUSTER, Cluster, OcmOrganization
from moorings.inventory.values import Text
from moorings.sources.shapes import JSON, REF, fields


class InfrastructureAccess(Fields):
    assume_role: Text | None = None
    """The role's ARN, if it is known."""
    cluster: Annotated[Ref, to(CLUSTER)] | None = None
    """Otherwise, the cluster in whose AWS account OCM grants the role."""
    access_level: Text | None = None
    """The level of that grant, such as `read-only`."""


class ServiceAccountValues(EntryValues):
    OWN = ("policies", "user_policy", "variables", "aws_infrastructure_access")
    VERBATIM = ("user_policy",)

    policies: Many[AwsPolicyName] = ()
    """Names of AWS's managed policies, such as `ReadOnlyAccess`."""
    user_policy: Document | None = None
    """A policy of its own, in which `${name}` stands for one of `variables`."""
    variables: dict[str, str] = Field(default_factory=dict)
    """Values for `user_policy`. They are outputs too."""
    aws_infrastructure_access: InfrastructureAccess | None = None
    """A role that the user assumes, which is published as `role_arn`."""


@dataclass(frozen=True)
class Grant:
    """Access to a cluster's AWS account, for which OCM makes a role."""

    organization: Organization
    cluster: str
    access_level: str


class ServiceAccountSpec(SpecWithUser):
    kind: Literal["aws-iam-service-account"] = "aws-iam-service-account"
    variables: dict[str, str] = Field(default_factory=dict)
    role_arn: str | None = None
    grant: Unstored[Grant | None] = None

    def parts(self) -> Iterator[Part]:
        return self.user_parts()

    def outputs(self) -> Outputs:
        role = {"role_arn": self.role_arn} if self.role_arn else {}
        return {**self.variables, **role, **self.user_outputs()}

    def output_keys(self) -> set[str]:
        return {*self.outputs(), *(["role_arn"] if self.grant else [])}

    def carried_on(self, lookups: Lookups) -> Self:
        if (grant := self.grant) is None:
            return self
        user = self.home.arn("iam", f"user/{self.identifier}", region="")
        ocm = lookups.context.ocm
        return self.but(
            role_arn=ocm.granted_role(grant.organization, grant.cluster, user, grant.access_level)
        )


def spec_of(entry: Entry, values: ServiceAccountValues) -> ServiceAccountSpec:
    access = values.aws_infrastructure_access
    policies, variables = [], {}
    if values.user_policy:
        in_json = {key: json.dumps(value)[1:-1] for key, value in values.variables.items()}
        text = with_variables(
            values.user_policy, in_json, entry.at("user_policy"), entry.expressions
        )
        entry.refuse(objections_to("user_policy", text, "managed"))
        policies.append(Policy(name=entry.identifier, document=text))
        variables = entry.output_keys(
            ((key, value, entry.at("variables")) for key, value in values.variables.items()),
            *(["role_arn"] if access else []),
        )
    elif values.variables:
        entry.warn(entry.at("variables"), "`variables` need a `user_policy`", "Remove them.")
    return ServiceAccountSpec(
        identifier=entry.identifier,
        home=entry.home(None),
        user=User(policies=tuple(policies), aws_policies=tuple(sorted({*values.policies}))),
        variables=variables,
        role_arn=access.assume_role if access else None,
        grant=_grant(entry, access) if access and not access.assume_role else None,
    )


def _grant(entry: Entry, access: InfrastructureAccess) -> Grant:
    if not (access.cluster and access.access_level):
        remedy = "Give it `assume_role`, or both `cluster` and `access_level`."
        raise entry.fault(access.at(), "`aws_infrastructure_access` names no role", remedy)
    inventory = entry.inventory
    cluster = inventory.get(access.cluster, Cluster)
    if cluster.ocm is None:
        message = f"cluster {cluster.name} has no `ocm` that could grant a role"
        raise entry.fault(access.at("cluster"), message, "Add it there, or use `assume_role`.")
    organization = Organization.of(inventory.get(cluster.ocm, OcmOrganization), inventory)
    return Grant(organization, cluster.name, access.access_level)


KIND = Kind(
    spec=ServiceAccountSpec,
    values=ServiceAccountValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceServiceAccount_v1",
    graphql_fields=fields(
        "policies",
        variables=JSON,
        user_policy=JSON,
        aws_infrastructure_access=fields("access_level assume_role", cluster=REF),
    ),
)
