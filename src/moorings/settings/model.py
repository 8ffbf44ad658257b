"""Every setting, with its type and its default."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from moorings.inventory.base import Fault
from moorings.inventory.values import RoleArn, Url, matching
from moorings.problems import Problem
from moorings.settings.shards import Shard, parse_shard
from moorings.support.times import seconds_in

FILE_NAME = "moorings.toml"
ACCOUNT_BUCKET = "account-bucket"

PREFIX = "MOORINGS_"
FOR_ONE_RUN = ("allow_older_commit", "force_password_reset", "force_key_deactivation")
"""Each overrides a safety check, so neither a file nor `watch` may keep it on."""

RoleName = Annotated[
    str,
    matching(
        r"[\w+=,.@/{}-]+", "a role's name", "Write the name alone: the account stays the same."
    ),
]
SecretsProvider = Annotated[
    str,
    matching(
        r"default|passphrase|hashivault://.+|awskms://.+",
        "a secrets provider",
        "Write default, passphrase, hashivault://KEY or awskms://KEY.",
    ),
]


class AwsLogin(BaseModel):
    """How to reach an account that has no `automationToken`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    profile: str | None = None
    role: RoleArn | None = None


class ReadOnlyLogin(BaseModel):
    """A preview's way into an account. Each field may hold `{account}` and `{uid}`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    secret: str | None = None
    profile: str | None = None
    role: str | None = None


def _span(value: object) -> object:
    seconds = seconds_in(value) if isinstance(value, str) else value
    if seconds is None:
        raise Fault(f"`{value}` is not a span of time", "Write one such as 30s, 5m or 1h.")
    return seconds


def is_url(value: str) -> bool:
    return value.strip().lower().startswith(("https://", "http://"))


def _source(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not is_url(value):
        return Path(value)
    if re.search(r"[@?#\s]", value.strip()):
        remedy = "Give the server's address alone, and credentials in MOORINGS_GRAPHQL_TOKEN."
        raise Fault("the URL has a user, a query or a space in it", remedy)
    return value


def _archive_source(value: object) -> object:
    if not isinstance(value, str):
        return value
    if is_url(value) and re.fullmatch(r"\w+://[\w.:-]+/\S*", value.strip()):
        return value.strip()
    if "://" in value or not value.strip():
        remedy = "Give the zip file's path, or its https:// address without a user or spaces."
        raise Fault("this is neither a path nor a URL that can be downloaded", remedy)
    return Path(value.strip()).expanduser()


def _checksum(value: object) -> object:
    return value.strip().lower().removeprefix("sha256:") if isinstance(value, str) else value


class LambdaArchive(BaseModel):
    """A zip file with the code of a Lambda function."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: Annotated[Path | str, BeforeValidator(_archive_source)]
    """A file; as text, a URL."""
    sha256: Annotated[
        str,
        matching("[0-9a-f]{64}", "a SHA-256 checksum", "Write the 64 digits of `sha256sum FILE`."),
        BeforeValidator(_checksum),
    ]

    def below(self, folder: Path) -> Self:
        """Returns it with a relative path taken to start at `folder`."""
        source = folder / self.source if isinstance(self.source, Path) else self.source
        return self.model_copy(update={"source": source})


class Quotas(BaseModel):
    """AWS's defaults. They decide only when a plan warns."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    peerings_per_vpc: int = 50
    open_requests: int = 25
    routes_per_table: int = 500
    rules_per_group: int = 60


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    inventory: Annotated[Path | str, BeforeValidator(_source)] = Path()
    """A folder or a bundle file; as text, a qontract-server's URL."""
    graphql_token: SecretStr | None = None
    gitlab_url: Url | None = None
    only: tuple[str, ...] = ()
    account: tuple[str, ...] = ()
    exclude_account: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    owns: tuple[str, ...] = ()
    """Accounts or stacks on which Moorings runs though the old tool is switched off there."""
    unmanaged_kinds: tuple[str, ...] = ()
    light: bool = False
    internal: bool | None = None
    format: Literal["text", "json", "markdown"] = "text"
    log_format: Literal["text", "json"] = "text"
    enable_deletion: bool = False
    allow_older_commit: bool = False
    force_password_reset: bool = False
    force_key_deactivation: bool = False
    strict: bool = False
    full: bool = False
    early_exit_ttl: int = Field(default=0, ge=0)
    parallel: int | None = Field(default=None, ge=1)
    providers_at_once: int | None = Field(default=None, ge=2)

    base: str | None = None
    shard: Annotated[Shard | None, NoDecode, BeforeValidator(parse_shard)] = None
    merge_request_url: Url | None = None
    interval: Annotated[float, BeforeValidator(_span), Field(ge=0, allow_inf_nan=False)] = 300
    listen: str = "127.0.0.1:9090"

    backend: str | None = None
    org: str | None = None
    secrets_provider: SecretsProvider | None = None
    state_url: str | None = None

    allowed_hosts: tuple[str, ...] | None = None
    allowed_vault_paths: tuple[str, ...] | None = None
    read_only_logins: dict[str, ReadOnlyLogin] = Field(default_factory=dict)
    read_only_roles: dict[str, RoleName] = Field(default_factory=dict)

    attempts: int = Field(default=4, ge=1, le=20)
    timeout: float = Field(default=60, gt=0)
    aws_accounts: dict[str, AwsLogin] = Field(default_factory=dict)
    aws_job_role: RoleArn | None = None
    """A CI job assumes it with its ID token. It then stands in for the standard AWS chain."""
    aws_jwt: SecretStr | None = None
    """The ID token for `aws_job_role`. On GitHub, it is fetched if unset."""
    quotas: Quotas = Quotas()
    lambda_archives: dict[str, LambdaArchive] = Field(default_factory=dict)

    vault_output_path: str | None = None
    vault_auth: Literal["token", "approle", "kubernetes", "jwt"] = "token"
    vault_auth_mount: str | None = None
    vault_role: str | None = None
    vault_role_id: SecretStr | None = None
    vault_secret_id: SecretStr | None = None
    vault_secret_id_file: Path | None = None
    vault_jwt: SecretStr | None = None
    vault_jwt_file: Path | None = None
    vault_kv_versions: dict[str, Literal[1, 2]] = Field(default_factory=dict)

    _secret_tables: dict[str, Any] = PrivateAttr(default_factory=dict)
    _file: Path | None = PrivateAttr(default=None)
    _is_deletion_in_file: bool = PrivateAttr(default=False)
    _is_unattended: bool = PrivateAttr(default=False)
    _ignored: tuple[Problem, ...] = PrivateAttr(default=())

    @property
    def is_deletion_standing(self) -> bool:
        """Returns whether `enable_deletion` is set, but was not given for this one run."""
        return self._is_deletion_in_file or (self.enable_deletion and self._is_unattended)

    @property
    def is_deletion_in_file(self) -> bool:
        return self._is_deletion_in_file

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def ignored(self) -> tuple[Problem, ...]:
        """Returns warnings about the file's settings that this run ignores."""
        return self._ignored

    @property
    def is_read_only(self) -> bool:
        return bool(self.read_only_logins or self.read_only_roles)

    def with_standing_consent(self) -> Self:
        """Returns a copy for unattended runs: `enable_deletion` counts as if from the file."""
        copy = self.model_copy(update=dict.fromkeys(FOR_ONE_RUN, False))
        copy._is_unattended = True
        return copy

    @property
    def secret_tables(self) -> dict[str, Any]:
        """Returns the file's other tables: the secrets of an inventory with `vault: false`."""
        return self._secret_tables
