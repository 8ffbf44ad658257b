"""The IAM types, the user and the policy documents that several kinds share."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.candidates import Candidate, inside
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.parts import Attribute, Outputs, Part
from moorings.integrations.aws_resources.spec import KeyRef, Spec, Value
from moorings.integrations.aws_resources.types import CloudType, FindCall, Importing, TagCall

USER = "aws:iam/user:User"
ACCESS_KEY = "aws:iam/accessKey:AccessKey"
ROLE = "aws:iam/role:Role"
POLICY = "aws:iam/policy:Policy"
USER_ATTACHMENT = "aws:iam/userPolicyAttachment:UserPolicyAttachment"
ROLE_ATTACHMENT = "aws:iam/rolePolicyAttachment:RolePolicyAttachment"
ROLE_POLICY = "aws:iam/rolePolicy:RolePolicy"

MONITORING_POLICY = "service-role/AmazonRDSEnhancedMonitoringRole"

_POLICY_ARN = "arn:{partition}:iam::{account_id}:policy/{name}"


def _type(terraform: str, noun: str, **facts: Any) -> CloudType:
    return CloudType(terraform, noun, is_regional=False, has_global_name="find" in facts, **facts)


def _attachment(to: str) -> CloudType:
    terraform, how = f"aws_iam_{to}_policy_attachment", Importing(f"{{{to}}}/{{policy_arn}}")
    return _type(terraform, f"{to} attachment", is_implied=True, importing=how)


TYPES = {
    USER: _type(
        "aws_iam_user",
        "user",
        find=FindCall("iam", "GetUser", "UserName", "NoSuchEntity"),
        tags=TagCall("iam", "ListUserTags", "UserName", "name"),
        importing=Importing("{name}", as_declared=("force_destroy",)),
        reset=("path", "permissions_boundary"),
        unseen_by_drift="users' console passwords and credentials other than access keys",
    ),
    ACCESS_KEY: _type(
        "aws_iam_access_key",
        "access key",
        is_created_first=True,
        importing=Importing(secret="secret", output="aws_secret_access_key"),
        reset=("status",),
        in_use_as={"status": "Active"},
    ),
    ROLE: _type(
        "aws_iam_role",
        "role",
        find=FindCall("iam", "GetRole", "RoleName", "NoSuchEntity"),
        tags=TagCall("iam", "ListRoleTags", "RoleName", "name"),
        reset=("description", "max_session_duration", "permissions_boundary"),
        mirrors={"managedPolicyArns": ROLE_ATTACHMENT},
    ),
    POLICY: _type(
        "aws_iam_policy",
        "policy document",
        is_implied=True,
        find=FindCall("iam", "GetPolicy", "PolicyArn", "NoSuchEntity", value=_POLICY_ARN),
        tags=TagCall("iam", "ListPolicyTags", "PolicyArn"),
        reset=("description",),
    ),
    USER_ATTACHMENT: _attachment("user"),
    ROLE_ATTACHMENT: _attachment("role"),
    ROLE_POLICY: _type("aws_iam_role_policy", "inline policy", is_implied=True),
}


class Policy(Value):
    """A policy of our own, attached under the same name."""

    name: str
    document: str
    decrypts: tuple[KeyRef, ...] = ()
    """Keys that it may decrypt with. The component adds them, once their ARNs exist."""


class User(Value):
    """An IAM user with one access key."""

    policies: tuple[Policy, ...] = ()
    aws_policies: tuple[str, ...] = ()
    retired_key: str | None = None
    """The id of the key that `deleteKeys` last had replaced."""


class SpecWithUser(Spec):
    user: User = Field(default_factory=User)

    def users(self) -> dict[str, User]:
        """Returns its users by name. A kind with several overrides this and `with_user`."""
        return {self.identifier: self.user}

    def with_user(self, name: str, user: User) -> Self:
        return self.but(user=user)

    def user_parts(self) -> Iterator[Part]:
        for name, user in self.users().items():
            yield Part(USER, name, name)
            yield Part(ACCESS_KEY, name)
            for policy in user.policies:
                after = tuple(key for used in policy.decrypts for key in used.after)
                yield Part(POLICY, policy.name, policy.name, after=after)
                yield Part(USER_ATTACHMENT, policy.name)
            for aws_policy in user.aws_policies:
                yield Part(USER_ATTACHMENT, f"{name}-{aws_policy}")

    def access(self) -> tuple[ResourceKey, ...]:
        """Returns the user's parts, for a store's `after`.

        The store is then deleted first, so its Secret still works if AWS refuses that.
        """
        return tuple(part.key for part in self.user_parts())

    def user_outputs(self) -> Outputs:
        return {
            "aws_access_key_id": Attribute(ACCESS_KEY, self.identifier, ("id",)),
            "aws_secret_access_key": Attribute(ACCESS_KEY, self.identifier, ("secret",)),
        }


def retired_keys(spec: Spec) -> set[str]:
    users = spec.users().values() if isinstance(spec, SpecWithUser) else ()
    return {user.retired_key for user in users if user.retired_key}


def attachments(cloud: Cloud, role: str, policy_arn: str) -> list[Candidate]:
    """Returns the attachment of this policy to the role, if there is one."""
    listed = cloud.pages(
        "iam", "ListAttachedRolePolicies", cloud.region, "AttachedPolicies", {"RoleName": role}
    )
    found = inside(f"{role}/{policy_arn}").given(policyArn=policy_arn)
    return [found for one in listed if one["PolicyArn"] == policy_arn]


def allow(actions: list[str], resources: list[str], sid: str | None = None) -> dict[str, Any]:
    statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
    return {"Sid": sid, **statement} if sid else statement


def document(*statements: Mapping[str, Any]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements}, sort_keys=True)


def trusting(service: str) -> str:
    """Returns the trust policy of a role that only this service may assume."""
    principal = {"Service": service}
    return document({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal})


def user_with(name: str, *statements: Mapping[str, Any]) -> User:
    return User(policies=(Policy(name=name, document=document(*statements)),))
