"""AWS logins and roles. They are stored in state, so they hold the keys' path, never keys."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict

from moorings.inventory.models import Account

JOB_AUDIENCE = "sts.amazonaws.com"
"""The audience of the ID token with which a CI job assumes a role."""

# AWS turns every later region off until an account opts in.
_REGIONS_OF_ALL_ACCOUNTS = (
    *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-south-1", "ap-southeast-1"),
    *("ap-southeast-2", "ca-central-1", "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2"),
    *("eu-west-3", "sa-east-1", "us-east-1", "us-east-2", "us-west-1", "us-west-2"),
)


def partition_of(region: str) -> str:
    if region.startswith("us-gov-"):
        return "aws-us-gov"
    return "aws-cn" if region.startswith("cn-") else "aws"


def uses_fips(region: str) -> bool:
    """Returns True in GovCloud, unless the user names an endpoint: the SDKs refuse both."""
    return partition_of(region) == "aws-us-gov" and not os.environ.get("AWS_ENDPOINT_URL")


def is_opt_in(region: str) -> bool:
    return partition_of(region) == "aws" and region not in _REGIONS_OF_ALL_ACCOUNTS


def is_ocm_network_role(role: str | None) -> bool:
    """Returns whether the role is named as those are that OCM's `network-mgmt` grant makes."""
    return ":role/network-mgmt-" in (role or "")


class Login(BaseModel):
    """An inventory account's own keys."""

    model_config = ConfigDict(frozen=True)

    account: str
    uid: str
    region: str
    secret_path: str | None = None
    secret_version: int | None = None

    @classmethod
    def of(cls, account: Account) -> Self:
        token = account.automation_token
        return cls(
            account=account.name,
            uid=account.uid,
            region=account.resources_default_region,
            secret_path=token.path.strip("/") if token else None,
            secret_version=token.version if token else None,
        )

    @property
    def profile(self) -> str:
        return f"moorings-account-{self.account}"

    @property
    def sts_region(self) -> str:
        """Where it assumes roles. In an opt-in region, both accounts would have to be."""
        return "us-east-1" if is_opt_in(self.region) else self.region


class Identity(BaseModel):
    """A login, or a role that is assumed with it."""

    model_config = ConfigDict(frozen=True)

    login: Login
    role: str | None = None

    @property
    def account_id(self) -> str:
        return self.role.split(":")[4] if self.role else self.login.uid

    def __str__(self) -> str:
        keys = f"account {self.login.account}"
        return f"{self.role} (from {keys})" if self.role else keys


def session_name(role: str) -> str:
    """Returns the role's name, as qontract-reconcile sends it: trust policies may require it."""
    return role.rpartition("/")[2].ljust(2, "-")
