"""Options that several commands share, and the groups in which they come."""

import inspect
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

SELECTION = ("inventory", "only", "account")
RECONCILING = (*SELECTION, "exclude_account", "light", "internal")
REVIEWING = ("format", "log_format", "base", "shard", "resources", "detailed_exitcode")
PLANNING = ("strict", "full", "vault_output_path", "parallel")
COMMON = ("config", "debug")
STATE = ("backend", "org", "secrets_provider", *COMMON)

# Options whose value a command reads itself, and so has as a parameter.
Resources = Annotated[bool, Option("--resources", "-r", help="List each resource and secret too.")]
DetailedExitcode = Annotated[
    bool, Option("--detailed-exitcode", help="Exit with 4 if anything differs.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Check and show, and change nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask. Needed without a terminal.")]
YesOnTerminal = Annotated[bool, Option("--yes", "-y", help="Do not ask on a terminal.")]


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class LogStyle(StrEnum):
    TEXT = "text"
    JSON = "json"


def _shared(
    inventory: Annotated[
        str | None,
        Option(
            "--inventory",
            "-i",
            metavar="SOURCE",
            help="The folder that holds data/, a bundle file, or a qontract-server's URL.",
        ),
    ] = None,
    config: Annotated[
        Path | None,
        Option("--config", metavar="FILE", help="The settings file [default: moorings.toml]."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option("--only", metavar="INTEGRATION", help="Only this integration. Repeatable."),
    ] = None,
    account: Annotated[
        list[str] | None,
        Option("--account", metavar="NAME", help="Only this infra account's stacks. Repeatable."),
    ] = None,
    exclude_account: Annotated[
        list[str] | None,
        Option("--exclude-account", metavar="NAME", help="Not this account's stacks. Repeatable."),
    ] = None,
    light: Annotated[
        bool | None,
        Option("--light/--no-light", help="Only publish the stored outputs; plan nothing."),
    ] = None,
    internal: Annotated[
        bool | None,
        Option("--internal/--external", help="Write Secrets only on internal, or other, clusters."),
    ] = None,
    format: Annotated[
        OutputFormat | None, Option("--format", help="How to print the result.")
    ] = None,
    log_format: Annotated[
        LogStyle | None, Option("--log-format", help="How to print progress.")
    ] = None,
    base: Annotated[
        str | None,
        Option(
            "--base",
            metavar="REF",
            help="Skip stacks whose inputs are as at this commit or bundle.",
        ),
    ] = None,
    shard: Annotated[
        str | None,
        Option("--shard", metavar="I/N", help="Only this share of the stacks. Or auto, or auto/N."),
    ] = None,
    backend: Annotated[
        str | None,
        Option(
            "--backend",
            metavar="URL",
            help="pulumi-cloud, account-bucket, or a Pulumi backend URL.",
        ),
    ] = None,
    org: Annotated[
        str | None, Option("--org", metavar="NAME", help="The Pulumi Cloud organization.")
    ] = None,
    secrets_provider: Annotated[
        str | None,
        Option(
            "--secrets-provider",
            metavar="URL",
            help="For new stacks: passphrase, hashivault://… or awskms://….",
        ),
    ] = None,
    enable_deletion: Annotated[
        bool | None,
        Option(
            "--enable-deletion/--no-enable-deletion", help="Consent to all deletions and data loss."
        ),
    ] = None,
    allow_older_commit: Annotated[
        bool | None,
        Option("--allow-older-commit", help="Apply this commit although a newer one was applied."),
    ] = None,
    force_password_reset: Annotated[
        bool | None,
        Option(
            "--force-password-reset", help="Change a password even if its Secret cannot follow."
        ),
    ] = None,
    force_key_deactivation: Annotated[
        bool | None,
        Option(
            "--force-key-deactivation", help="Deactivate keys in deleteKeys even if still in use."
        ),
    ] = None,
    strict: Annotated[
        bool | None,
        Option("--strict/--no-strict", help="Fail on pending links and on the peering rules."),
    ] = None,
    full: Annotated[
        bool | None, Option("--full/--no-full", help="Refresh and plan everything with the engine.")
    ] = None,
    vault_output_path: Annotated[
        str | None,
        Option("--vault-output-path", metavar="PATH", help="Where outputs go, mount first."),
    ] = None,
    parallel: Annotated[
        int | None,
        Option(
            "--parallel", min=1, metavar="N", help="Stacks at once [default: as memory allows]."
        ),
    ] = None,
    debug: Annotated[
        bool, Option("--debug", envvar="MOORINGS_DEBUG", help="Show tracebacks.")
    ] = False,
) -> None:
    """Declares the options that only the session reads. None lets the setting apply."""


SHARED = inspect.signature(_shared).parameters
