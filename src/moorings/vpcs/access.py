"""The credentials with which the VPC at an end is reached."""

from dataclasses import dataclass
from typing import Self

from moorings.context import Context
from moorings.inventory import Inventory
from moorings.inventory.access import Organization
from moorings.inventory.base import Ref
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import Account, OcmOrganization
from moorings.problems import Failure


@dataclass(frozen=True)
class Grant:
    """A role in a cluster's account that OCM has granted to an infra account's IAM user."""

    organization: Organization
    user_arn: str
    login: Login

    @classmethod
    def of(cls, inventory: Inventory, ocm: Ref, account: Account) -> Self:
        organization = Organization.of(inventory.get(ocm, OcmOrganization), inventory)
        user_arn = f"arn:{account.partition}:iam::{account.uid}:user/{account.terraform_username}"
        return cls(organization, user_arn, Login.of(account))


def identity_of(context: Context, cluster: str, access: Identity | Grant) -> Identity:
    """Returns the identity to act as. For a grant, it asks OCM for the role."""
    if not isinstance(access, Grant):
        return access
    try:
        role = context.ocm.network_role(access.organization, cluster, access.user_arn)
    except Failure as failure:
        raise failure.while_(f"finding the role of account {access.login.account}") from failure
    return Identity(login=access.login, role=role)
