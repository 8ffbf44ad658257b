"""The ways to get a Vault token."""

import os
from pathlib import Path

import hvac

from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.redaction import conceal

_SERVICE_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


def describe_login(settings: Settings) -> str:
    if settings.vault_auth == "token":
        return "token login"
    return f"{settings.vault_auth} login at auth/{_mount(settings)}"


def log_in(client: hvac.Client, settings: Settings) -> str:
    """Returns a Vault token. Files are read each time, since service account tokens rotate."""
    mount = _mount(settings)
    if settings.vault_auth == "token":
        return _own_token()
    if settings.vault_auth == "approle":
        if settings.vault_role_id is None:
            raise _missing(settings, "vault_role_id")
        secret_id = (
            settings.vault_secret_id.get_secret_value() if settings.vault_secret_id else None
        )
        conceal(secret_id)
        role_id = settings.vault_role_id.get_secret_value()
        reply = client.auth.approle.login(role_id, secret_id, use_token=False, mount_point=mount)
    elif settings.vault_role is None:
        raise _missing(settings, "vault_role")
    elif settings.vault_auth == "kubernetes":
        jwt = _jwt(settings, _SERVICE_ACCOUNT_TOKEN)
        reply = client.auth.kubernetes.login(settings.vault_role, jwt, False, mount_point=mount)
    else:
        reply = client.auth.jwt.jwt_login(settings.vault_role, _jwt(settings), False, path=mount)
    return str(reply["auth"]["client_token"])


def _mount(settings: Settings) -> str:
    return (settings.vault_auth_mount or settings.vault_auth).strip("/").removeprefix("auth/")


def _own_token() -> str:
    if token := os.environ.get("VAULT_TOKEN", "").strip():
        return token
    try:
        return (Path.home() / ".vault-token").read_text().strip()
    except OSError:
        remedy = "Run `vault login`, set VAULT_TOKEN, or choose another method with vault_auth."
        raise Failure.of("vault_login_failed", "there is no Vault token", remedy) from None


def _jwt(settings: Settings, default_file: Path | None = None) -> str:
    if settings.vault_jwt:
        jwt = settings.vault_jwt.get_secret_value()
    elif path := settings.vault_jwt_file or default_file:
        try:
            jwt = path.read_text().strip()
        except OSError as error:
            message = f"Vault {describe_login(settings)} cannot read {path}: {error.strerror}"
            raise Failure.of("vault_login_failed", message, "Check vault_jwt_file.") from None
    else:
        raise _missing(settings, "vault_jwt")
    conceal(jwt)
    return jwt


def _missing(settings: Settings, name: str) -> Failure:
    message = f"Vault {describe_login(settings)} needs the setting {name}"
    return Failure.of("vault_login_failed", message, f"Set MOORINGS_{name.upper()}.")
