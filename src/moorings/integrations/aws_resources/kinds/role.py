"""aws-iam-role: a role with one trust statement, and its policies."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.arguments import (
    Arguments,
    AwsPolicyName,
    Document,
    EntryValues,
    Many,
)
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.iam import document
from moorings.integrations.aws_resources.kind import Kind
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.policies import objections_to
from moorings.integrations.aws_resources.spec import Lookups, Spec
from moorings.inventory.values import matching
from moorings.sources.shapes import JSON, fields

_IGNORED = {
    "assume_role_policy": ["assumeRolePolicy"],
    "inline_policy": ["inlinePolicies"],
    "all": ["assumeRolePolicy", "inlinePolicies", "maxSessionDuration", "description", "tags"],
}


class Principal(Arguments):
    AWS: Many[str] | None = None
    Service: Many[str] | None = None
    Federated: str | None = None


class Lifecycle(Arguments):
    create_before_destroy: bool = False
    prevent_destroy: bool = False
    ignore_changes: Many[Literal["all", "inline_policy", "assume_role_policy"]] = ()


class RoleValues(EntryValues):
    OWN = (
        *("assume_role", "assume_action", "assume_condition", "inline_policy", "role_policy"),
        *("policies", "max_session_duration", "lifecycle"),
    )

    identifier: Annotated[
        str, matching(r"[\w+=,.@-]{1,64}", "a role's name", "Use 64 letters, digits or `+=,.@_-`.")
    ]
    assume_role: Principal
    """Who may assume the role. Name at least one."""
    assume_action: Annotated[
        str, matching(r"\w+", "an STS action", "Write one such as AssumeRoleWithWebIdentity.")
    ] = "AssumeRole"
    """The STS action that they use."""
    assume_condition: Document | None = None
    """The `Condition` of the trust statement."""
    inline_policy: Document | None = None
    """A policy that is embedded in the role."""
    role_policy: Document | None = None
    """A policy that is attached as a managed one, named after the role."""
    policies: Many[AwsPolicyName] = ()
    """Names of AWS's managed policies, such as `ReadOnlyAccess`."""
    max_session_duration: Annotated[int, Field(ge=3600, le=43200)] | None = None
    """In seconds, from 3600 to 43200."""
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)
    """Terraform's block, for the role alone."""


class RoleSpec(Spec):
    kind: Literal["aws-iam-role"] = "aws-iam-role"
    trust: str
    inline_policy: str | None = None
    had_inline_policy: bool = False
    """If so, the provider is told to remove it. Naming none would leave it in place."""
    policy: str | None = None
    aws_policies: tuple[str, ...] = ()
    max_session_duration: int | None = None
    lifecycle: Lifecycle = Field(default_factory=Lifecycle)

    @property
    def ignored_inputs(self) -> list[str]:
        return sorted({name for key in self.lifecycle.ignore_changes for name in _IGNORED[key]})

    def parts(self) -> Iterator[Part]:
        name = self.identifier
        yield Part(iam.ROLE, name, name)
        if self.policy:
            yield Part(iam.POLICY, name, name)
            yield Part(iam.ROLE_ATTACHMENT, name)
        for aws_policy in self.aws_policies:
            yield Part(iam.ROLE_ATTACHMENT, f"{name}-{aws_policy}")

    def declared(self, key: ResourceKey) -> set[str]:
        return {"max_session_duration"} if self.max_session_duration else set()

    def outputs(self) -> Outputs:
        return {"role_arn": Attribute(iam.ROLE, self.identifier, ("arn",))}

    def protection(self, resource: Resource) -> str:
        is_kept = self.lifecycle.prevent_destroy and resource.type == iam.ROLE
        return f"role {resource.name} has lifecycle.prevent_destroy" if is_kept else ""

    def carried_on(self, lookups: Lookups) -> Self:
        old = lookups.spec(RoleSpec, self.identifier)
        had_one = bool(old and (old.inline_policy or old.had_inline_policy))
        return self.but(had_inline_policy=had_one and not self.inline_policy)


def spec_of(entry: Entry, values: RoleValues) -> RoleSpec:
    principal = {key: value for key, value in values.assume_role.inputs().items() if value}
    if not principal:
        remedy = "Give it `AWS`, `Service` or `Federated`."
        raise entry.fault("assume_role", "`assume_role` names nobody", remedy)
    inline = objections_to("inline_policy", values.inline_policy, "inline")
    entry.refuse([*inline, *objections_to("role_policy", values.role_policy, "managed")])
    statement = {"Effect": "Allow", "Action": f"sts:{values.assume_action}", "Principal": principal}
    if condition := json.loads(values.assume_condition or "{}"):
        statement["Condition"] = condition
    return RoleSpec(
        identifier=entry.identifier,
        home=entry.home(None),
        trust=document(statement),
        inline_policy=values.inline_policy,
        policy=values.role_policy,
        aws_policies=tuple(sorted({*values.policies})),
        max_session_duration=values.max_session_duration,
        lifecycle=values.lifecycle,
    )


KIND = Kind(
    spec=RoleSpec,
    values=RoleValues,
    spec_of=spec_of,
    graphql_type="NamespaceTerraformResourceRole_v1",
    graphql_fields=fields(
        "assume_action policies max_session_duration managed_by_erv2",
        assume_role=fields("AWS Service Federated"),
        assume_condition=JSON,
        inline_policy=JSON,
        role_policy=JSON,
        lifecycle=fields("create_before_destroy prevent_destroy ignore_changes"),
    ),
)
