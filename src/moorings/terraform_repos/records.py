"""What was last handed to the executor for each repo.

The format is qontract-reconcile's, with nothing added, so that either tool can follow the other.
"""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

_INTEGRATION = "terraform-repo"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)


class SecretRecord(_Part):
    path: str
    field: str
    version: int | None = None
    format: str | None = None


class VariablesRecord(_Part):
    inputs: SecretRecord | None = None
    outputs: SecretRecord | None = None


class KeyRecord(_Part):
    integration: str | None = None
    key: str | None = None


class StateRecord(_Part):
    provider: str | None = None
    bucket: str | None = None
    region: str | None = None
    integrations: tuple[KeyRecord, ...] | None = None


class AccountRecord(_Part):
    name: str
    uid: str
    automation_token: SecretRecord
    terraform_state: StateRecord | None = None

    @property
    def state_location(self) -> tuple[str | None, str | None, str | None]:
        """Returns bucket, region and key. Without them the executor reads the token's secret."""
        if state := self.terraform_state:
            for item in state.integrations or ():
                if item.integration == _INTEGRATION:
                    return state.bucket, state.region, item.key
        return None, None, None


class AppRecord(_Part):
    name: str


class Record(_Part):
    account: AccountRecord
    app: AppRecord | None = None
    name: str
    repository: str
    ref: str
    project_path: str
    delete: bool | None = None
    require_fips: bool | None = None
    tf_version: str
    force_rerun_timestamp: str | None = None
    variables: VariablesRecord | None = None

    def differences(self, other: "Record") -> tuple[str, ...]:
        """Returns the changed fields that need a run. Unset equals false; `account` is left out."""
        # The account has rules of its own, in compare.py.
        return tuple(
            to_camel(name)
            for name in Record.model_fields
            if name != "account" and (getattr(self, name) or None) != (getattr(other, name) or None)
        )
