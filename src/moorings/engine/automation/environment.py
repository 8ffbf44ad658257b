"""The variables that Pulumi and its plugins get, and a home in which they leave no logs."""

import contextlib
import os
from pathlib import Path

# Most others stand for flags, such as --target or --continue-on-error, or write secrets to a file.
PULUMI_SETTINGS = frozenset(
    f"PULUMI_{name}"
    for name in (
        *("ACCESS_TOKEN", "CREDENTIAL_STORE", "CONSOLE_DOMAIN", "DISABLE_JOURNALING"),
        *("CONFIG_PASSPHRASE", "CONFIG_PASSPHRASE_FILE"),
        *("DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "IGNORE_AMBIENT_PLUGINS"),
        "PLUGIN_DOWNLOAD_URL_OVERRIDES",
        *("DIY_BACKEND_GZIP", "SELF_MANAGED_STATE_GZIP"),
        *("DIY_BACKEND_ZSTD", "SELF_MANAGED_STATE_ZSTD"),
        *("DIY_BACKEND_RETAIN_CHECKPOINTS", "RETAIN_CHECKPOINTS"),
        *("DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS", "DISABLE_CHECKPOINT_BACKUPS"),
        *("DIY_BACKEND_NO_LEGACY_WARNING", "SELF_MANAGED_STATE_NO_LEGACY_WARNING"),
        *("DIY_BACKEND_IGNORE_DEPRECATION_ERROR", "DIY_BACKEND_PARALLEL"),
        *("CI_SYSTEM", "CI_BRANCH_NAME", "CI_BUILD_ID", "CI_BUILD_NUMBER", "CI_BUILD_TYPE"),
        *("CI_BUILD_URL", "CI_PULL_REQUEST_SHA", "DISABLE_CI_DETECTION"),
    )
)
_KEPT_AWS_SETTINGS = ("AWS_ENDPOINT_URL", "AWS_CA_BUNDLE", "AWS_RETRY_MODE", "AWS_USE_DUALSTACK")
_DROPPED = (
    "PULUMI_",
    # These could choose other keys or another region.
    *("AWS_", "CLOUDFLARE_", "MOORINGS_", "VAULT_TOKEN", "VAULT_SERVER_"),
    # The plugins hold Terraform's providers, which take default tags and a log file from these.
    "TF_",
    # Traces and debug logs hold the requests, with the secrets in them.
    *("OTEL_", "TRACEPARENT", "TRACESTATE", "GRPC_TRACE", "GRPC_GO_LOG_", "GRPC_BINARY_LOG_"),
    "SSLKEYLOGFILE",
)
_CACHES = ("plugins", "policies")


def clean_environment(scratch: Path) -> dict[str, str]:
    """Returns the environment without ambient credentials or what would change a result."""
    kept = {name: value for name, value in os.environ.items() if _is_kept(name)}
    if file := kept.get("PULUMI_CONFIG_PASSPHRASE_FILE"):
        # Pulumi runs in another folder.
        kept["PULUMI_CONFIG_PASSPHRASE_FILE"] = os.path.abspath(file)
    switches = {"AWS_EC2_METADATA_DISABLED": "true", "PULUMI_SKIP_UPDATE_CHECK": "true"}
    return kept | switches | _home_in(scratch)


def _is_kept(name: str) -> bool:
    is_listed = name in PULUMI_SETTINGS or name.startswith(_KEPT_AWS_SETTINGS)
    return is_listed or not name.startswith(_DROPPED)


def _home_in(scratch: Path) -> dict[str, str]:
    """Makes a Pulumi home for this run. Downloads and the login stay in the user's own."""
    own = os.path.abspath(os.environ.get("PULUMI_HOME") or os.path.expanduser("~/.pulumi"))
    home = scratch / "pulumi-home"
    home.mkdir(exist_ok=True)
    # Its logs hold secrets, take much CPU and have no switch. It does without if it has no folder.
    (home / "logs").touch()
    for name in _CACHES:
        # The link may be there already. With no writable home, downloads last for this run.
        with contextlib.suppress(OSError):
            os.makedirs(own, mode=0o700, exist_ok=True)
            Path(own, name).mkdir(mode=0o700, exist_ok=True)
            (home / name).symlink_to(Path(own, name))
    login = os.environ.get("PULUMI_CREDENTIALS_PATH") or (own if os.path.isdir(own) else home)
    return {"PULUMI_HOME": str(home), "PULUMI_CREDENTIALS_PATH": os.path.abspath(login)}
