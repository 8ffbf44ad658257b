"""What all the components do alike: order, replacement, outputs, and the IAM user."""

import json
from abc import ABC, abstractmethod
from copy import copy
from typing import Any, ClassVar, Generic

import pulumi
import pulumi_aws as aws
from pydantic.alias_generators import to_camel

from moorings.contract.item import ResourceFinder
from moorings.contract.keys import ResourceKey
from moorings.engine.neighbours import Neighbours
from moorings.integrations.aws_resources.argument_paths import with_value
from moorings.integrations.aws_resources.arguments import Timeouts
from moorings.integrations.aws_resources.components.extra_inputs import ByClass, ExtraInputs
from moorings.integrations.aws_resources.iam import Policy, SpecWithUser, User, allow, trusting
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.aws_resources.lambdas import Code
from moorings.integrations.aws_resources.parts import Attribute, Outputs
from moorings.integrations.aws_resources.spec import KMS_KEY, OUTPUT_REMEDY, KeyRef, S
from moorings.support.pulumi_outputs import require_plain


class Component(pulumi.ComponentResource, ABC, Generic[S]):
    TYPE: ClassVar[str]
    """Its type token. It is a part of every child's URN in users' state."""

    outputs: dict[str, pulumi.Input[str]]
    """The values of its Secret, by key."""
    user: aws.iam.User
    """Only for a kind that has a user."""

    def __init__(
        self,
        name: str,
        spec: S,
        opts: pulumi.ResourceOptions | None = None,
        neighbours: ResourceFinder | None = None,
        *,
        inputs: ByClass | None = None,
    ) -> None:
        """Declares the resources. Components that refer to each other share `neighbours`.

        `inputs` has, by resource class, arguments that replace the spec's and may be outputs.
        """
        require_plain(name, "name", "Write it as plain text.")
        # Again, since a copy of a spec is not validated.
        require_plain(spec, type(spec).__name__, OUTPUT_REMEDY)
        self._extra = ExtraInputs(inputs or {}, [part.type for part in spec.parts()])
        self.spec = spec
        self._neighbours = neighbours or Neighbours()
        self._parts = {part.key: part for part in spec.parts()}
        own = pulumi.ResourceOptions(transformations=[self._as_part])
        super().__init__(self.TYPE, name, None, pulumi.ResourceOptions.merge(opts, own))
        self.declare()
        if isinstance(spec, SpecWithUser):
            users = {name: self._declare_user(name, user) for name, user in spec.users().items()}
            self.user = users[spec.identifier]
        self.outputs = {
            key: self._read(value) if isinstance(value, Attribute) else value
            for key, value in self.shown_outputs().items()
            if value is not None
        }
        self.register_outputs({})

    @abstractmethod
    def declare(self) -> None:
        """Makes each of the spec's parts, under the part's name. An IAM user is made for it."""

    def shown_outputs(self) -> Outputs:
        return self.spec.outputs()

    def with_kept_tags(self, declared: Any, kept: dict[str, str]) -> Any:
        """Returns a resource's `tags`, with those that others have set."""
        return kept | (declared or {})

    def child(self, timeouts: Timeouts | None = None, **options: Any) -> pulumi.ResourceOptions:
        limits = pulumi.CustomTimeouts(**timeouts.inputs()) if timeouts else None
        return pulumi.ResourceOptions(parent=self, custom_timeouts=limits, **options)

    def key_arn(self, key: KeyRef) -> pulumi.Input[str]:
        return key.arn or self._neighbours.attribute(ResourceKey(KMS_KEY, key.entry or ""), "arn")

    def code(self, code: Code) -> dict[str, Any]:
        """Returns a function's arguments for this code. With the checksum, edits by hand show."""
        if not code.sha256:
            return {}
        return {"code": pulumi.FileArchive(code.path), "code_sha256": code.base64_sha256}

    def declare_role(
        self, name: str, cloud_name: str, service: str, tags: dict[str, str] | None = None
    ) -> aws.iam.Role:
        return aws.iam.Role(
            name,
            name=cloud_name,
            assume_role_policy=trusting(service),
            tags=tags or self.spec.home.account_tags,
            opts=self.child(),
        )

    def _as_part(
        self, args: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult | None:
        if not isinstance(args.resource, pulumi.CustomResource):
            return None
        part = self._parts[ResourceKey(args.type_, args.name)]
        self._neighbours.add(part.key, args.resource)
        options = copy(args.opts)
        if options.delete_before_replace is None:
            options.delete_before_replace = not TYPES[part.type].is_created_first
        if part.after:
            options.depends_on = self._neighbours.among(part.after)
        inputs: Any = self._extra.over(args)
        names = self.spec.left_alone(part.key)
        if ignored := [*(options.ignore_changes or ()), *map(to_camel, names)]:
            # The provider works `tagsAll` out from the declared tags, even if those are ignored.
            ignored += ["tagsAll"] if "tags" in ignored else []
            options.ignore_changes = list(dict.fromkeys(ignored))
        if kept := self.spec.kept.get(part.key):
            for path, default in kept.defaults.items():
                inputs = with_value(inputs, path, default)
            if kept.tags:
                inputs = {**inputs, "tags": self.with_kept_tags(inputs.get("tags"), kept.tags)}
        return pulumi.ResourceTransformationResult(inputs, options)

    def _read(self, attribute: Attribute) -> pulumi.Output[str]:
        def first_of(found: list[pulumi.CustomResource]) -> pulumi.Output[str]:
            values = [getattr(resource, name) for resource in found for name in attribute.names]
            every = pulumi.Output.all(*values, attribute.default)
            return every.apply(lambda read: attribute.as_text(next(filter(None, read), "")))

        return self._neighbours.among([attribute.key]).apply(first_of)

    def _declare_user(self, name: str, rights: User) -> aws.iam.User:
        home = self.spec.home
        tags = home.tags if name == self.spec.identifier else home.account_tags
        # Forced, or a retired key that is still on the user would keep it from being deleted.
        user = aws.iam.User(name, name=name, force_destroy=True, tags=tags, opts=self.child())
        aws.iam.AccessKey(name, user=user.name, opts=self.child())
        arns: dict[str, pulumi.Input[str]] = {
            f"{name}-{policy}": home.aws_policy(policy) for policy in rights.aws_policies
        }
        for policy in rights.policies:
            arns[policy.name] = aws.iam.Policy(
                policy.name,
                name=policy.name,
                policy=self.policy_document(policy),
                tags=home.account_tags,
                opts=self.child(),
            ).arn
        for attachment, arn in arns.items():
            aws.iam.UserPolicyAttachment(
                attachment, user=user.name, policy_arn=arn, opts=self.child()
            )
        return user

    def policy_document(self, policy: Policy) -> pulumi.Input[str]:
        """Returns the text of a user's policy, with what only the apply can tell filled in."""

        def with_keys(arns: list[str]) -> str:
            content = json.loads(policy.document)
            content["Statement"].append(allow(["kms:Decrypt"], sorted({*arns})))
            return json.dumps(content, sort_keys=True)

        if not policy.decrypts:
            return policy.document
        return pulumi.Output.all(*map(self.key_arn, policy.decrypts)).apply(with_keys)
