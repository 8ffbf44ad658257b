"""The master user of a domain with fine-grained access control."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic.alias_generators import to_camel

from moorings.integrations.aws_resources.kinds.elasticsearch_values import ElasticsearchValues
from moorings.integrations.aws_resources.spec import Unstored, Value
from moorings.inventory.access import SecretRef
from moorings.problems import Failure
from moorings.support.redaction import conceal

NAME, PASSWORD = "master_user_name", "master_user_password"

_STRONG = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[^A-Za-z\d]).{8,}", re.DOTALL)


def secret_name(domain: str) -> str:
    """Returns the name of the login's copy in Secrets Manager."""
    return f"qrtf/es/{domain}"


def secret_part(domain: str) -> str:
    """Returns the name in state of that copy, and of the policy that allows reading it."""
    return f"qrtf-es-{domain}"


def secret_policy(domain: str) -> str:
    """Returns that policy's name in AWS."""
    return f"{domain}-secretsmanager-policy"


class MasterUser(Value):
    arn: str | None = None
    source: SecretRef | None = None
    is_internal: bool = False
    """The domain keeps its own users. The login is then published, and copied to a secret."""
    name: Unstored[str | None] = None
    password: Unstored[str | None] = None
    copied: Unstored[str | None] = None
    """All the fields of the Vault secret, as JSON."""

    @classmethod
    def of(cls, values: ElasticsearchValues) -> Self | None:
        auth, old = values.auth, values.advanced_security_options
        if auth and auth.admin_user_credentials:
            return cls(source=SecretRef.of(auth.admin_user_credentials), is_internal=True)
        if auth:
            return cls(arn=auth.admin_user_arn)
        if old and old.enabled and old.master_user_options:
            source = SecretRef.of(old.master_user_options.master_user_secret)
            return cls(source=source, is_internal=old.internal_user_database_enabled)
        return None

    def with_login(self, name: str | None, password: str | None) -> Self:
        conceal(password)
        return self.but(name=name, password=password)

    def read_from(self, data: Mapping[str, Any], stored: Self) -> Self:
        """Returns it with a Vault secret's fields. `stored` has what the state has."""
        path = self.source and self.source.path
        for field in (NAME, PASSWORD):
            if not (isinstance(data.get(field), str) and data[field]):
                message = f"the secret {path} has no text in the field `{field}`"
                raise Failure.of("invalid_secret", message, f"Give it `{NAME}` and `{PASSWORD}`.")
        if data[PASSWORD] != stored.password and not _STRONG.fullmatch(data[PASSWORD]):
            raise Failure.of(
                "invalid_secret",
                f"AWS refuses the `{PASSWORD}` in the secret {path}",
                "Use at least 8 characters, with a digit, a letter of each case and another sign.",
            )
        copied = json.dumps(data, sort_keys=True, default=str)
        conceal(copied)
        # Another tool may have spaced it otherwise, and any new text is a new version.
        with contextlib.suppress(ValueError):
            if stored.copied and json.loads(stored.copied) == json.loads(copied):
                copied = stored.copied
        return self.with_login(data[NAME], data[PASSWORD]).but(copied=copied)


def login_field(block: Any, field: str) -> str:
    """Returns the master user's name or password from `advanced_security_options`."""
    return str(member(member(block, "master_user_options"), field) or "")


def member(block: Any, name: str) -> Any:
    """Returns a member of a block, whose keys are in camel case if it comes from a state."""
    return (block.get(name) or block.get(to_camel(name))) if isinstance(block, Mapping) else None
