"""AWS logins and roles. They are stored in state, so they hold the keys' path, never keys."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict

from moorings.inventory.models import Account


def partition_of(region: str) -> str:
    if region.startswith("us-gov-"):
        return "aws-us-gov"
    return "aws-cn" if region.startswith("cn-") else "aws"


def uses_fips(region: str) -> bool:
    """Returns True in GovCloud, unless the user names an endpoint: the SDKs refuse both."""
    return partition_of(region) == "aws-us-gov" and not os.environ.get("AWS_ENDPOINT_URL")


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
