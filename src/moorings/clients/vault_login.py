"""The ways to get a Vault token."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.redaction import conceal

if TYPE_CHECKING:
    import hvac

LOGIN_FAILED = "vault_login_failed"

_SERVICE_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


def describe_login(settings: Settings) -> str:
    if settings.vault_auth == "token":
        return "token login"
    return f"{settings.vault_auth} login at auth/{_auth_mount(settings)}"


def is_credential_fixed(settings: Settings) -> bool:
    """Returns whether the login uses a value that only a new process can get anew."""
    if settings.vault_auth == "token":
        return bool(os.environ.get("VAULT_TOKEN", "").strip())
    return bool(
        settings.vault_secret_id if settings.vault_auth == "approle" else settings.vault_jwt
    )


def new_token(client: "hvac.Client", settings: Settings) -> str:
    """Returns a Vault token. Files are read each time, since their content rotates."""
    mount = _auth_mount(settings)
    if settings.vault_auth == "token":
        return _own_token()
    if settings.vault_auth == "approle":
        if settings.vault_role_id is None:
            raise _missing(settings, "vault_role_id")
        role_id = settings.vault_role_id.get_secret_value()
        given, file = settings.vault_secret_id, settings.vault_secret_id_file
        secret_id = _credential(settings, given, file, "vault_secret_id_file")
        reply = client.auth.approle.login(role_id, secret_id, use_token=False, mount_point=mount)
    elif settings.vault_role is None:
        raise _missing(settings, "vault_role")
    elif settings.vault_auth == "kubernetes":
        jwt = _jwt(settings, _SERVICE_ACCOUNT_TOKEN)
        reply = client.auth.kubernetes.login(settings.vault_role, jwt, False, mount_point=mount)
    else:
        reply = client.auth.jwt.jwt_login(settings.vault_role, _jwt(settings), False, path=mount)
    return str(reply["auth"]["client_token"])


def _auth_mount(settings: Settings) -> str:
    return (settings.vault_auth_mount or settings.vault_auth).strip("/").removeprefix("auth/")


def _own_token() -> str:
    if token := os.environ.get("VAULT_TOKEN", "").strip():
        return token
    try:
        # Unlike Path.home, this does not raise for a user id without a home.
        return Path(os.path.expanduser("~/.vault-token")).read_text().strip()
    except OSError:
        remedy = "Run `vault login`, set VAULT_TOKEN, or choose another method with vault_auth."
        raise Failure.of(LOGIN_FAILED, "there is no Vault token", remedy) from None


def _jwt(settings: Settings, default_file: Path | None = None) -> str:
    file = settings.vault_jwt_file or default_file
    if (jwt := _credential(settings, settings.vault_jwt, file, "vault_jwt_file")) is not None:
        return jwt
    # It loads `requests`, which `validate` does without.
    from moorings.clients.id_tokens import ON_GITHUB, github_id_token

    if jwt := github_id_token(settings, os.environ.get("VAULT_ADDR", "").rstrip("/")):
        return jwt
    raise _missing(settings, "vault_jwt", ON_GITHUB)


def _credential(
    settings: Settings, given: SecretStr | None, file: Path | None, file_setting: str
) -> str | None:
    try:
        value = given.get_secret_value() if given else file.read_text().strip() if file else None
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not text"
        message = f"Vault {describe_login(settings)} cannot read {file}: {reason}"
        raise Failure.of(LOGIN_FAILED, message, f"Check {file_setting}.") from None
    conceal(value)
    return value


def _missing(settings: Settings, name: str, alternative: str = "") -> Failure:
    message = f"Vault {describe_login(settings)} needs the setting {name}"
    return Failure.of(LOGIN_FAILED, message, f"Set MOORINGS_{name.upper()}. {alternative}".strip())
