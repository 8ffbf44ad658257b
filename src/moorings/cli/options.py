"""Options that several commands share. None means "not given", so that a setting can apply."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class LogStyle(StrEnum):
    TEXT = "text"
    JSON = "json"


Inventory = Annotated[
    str | None,
    Option(
        "--inventory",
        "-i",
        metavar="SOURCE",
        help="The folder that holds data/, a bundle file, or a qontract-server's URL.",
    ),
]
Config = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="The settings file [default: moorings.toml]."),
]
Only = Annotated[
    list[str] | None,
    Option("--only", metavar="INTEGRATION", help="Only this integration. Repeatable."),
]
Account = Annotated[
    list[str] | None,
    Option("--account", metavar="NAME", help="Only this infra account's stacks. Repeatable."),
]
ExcludeAccount = Annotated[
    list[str] | None,
    Option("--exclude-account", metavar="NAME", help="Not this account's stacks. Repeatable."),
]
Light = Annotated[
    bool | None, Option("--light/--no-light", help="Only publish the stored outputs; plan nothing.")
]
Internal = Annotated[
    bool | None,
    Option("--internal/--external", help="Write Secrets only on internal, or other, clusters."),
]
Format = Annotated[OutputFormat | None, Option("--format", help="How to print the result.")]
LogFormat = Annotated[LogStyle | None, Option("--log-format", help="How to print progress.")]
Base = Annotated[
    str | None,
    Option(
        "--base", metavar="REF", help="Skip stacks whose inputs are as at this commit or bundle."
    ),
]
Shard = Annotated[
    str | None,
    Option("--shard", metavar="I/N", help="Only this share of the stacks. Or auto, or auto/N."),
]
Backend = Annotated[
    str | None,
    Option(
        "--backend", metavar="URL", help="pulumi-cloud, account-bucket, or a Pulumi backend URL."
    ),
]
Org = Annotated[str | None, Option("--org", metavar="NAME", help="The Pulumi Cloud organization.")]
SecretsProvider = Annotated[
    str | None,
    Option(
        "--secrets-provider",
        metavar="URL",
        help="For new stacks: passphrase, hashivault://… or awskms://….",
    ),
]
EnableDeletion = Annotated[
    bool | None,
    Option(
        "--enable-deletion/--no-enable-deletion", help="Consent to all deletions and data loss."
    ),
]
AllowOlderCommit = Annotated[
    bool | None,
    Option("--allow-older-commit", help="Apply this commit although a newer one was applied."),
]
ForcePasswordReset = Annotated[
    bool | None,
    Option("--force-password-reset", help="Change a password even if its Secret cannot follow."),
]
ForceKeyDeactivation = Annotated[
    bool | None,
    Option("--force-key-deactivation", help="Deactivate keys in deleteKeys even if still in use."),
]
Strict = Annotated[
    bool | None,
    Option("--strict/--no-strict", help="Fail on pending links and on the peering rules."),
]
Full = Annotated[
    bool | None, Option("--full/--no-full", help="Refresh and plan everything with the engine.")
]
VaultOutputPath = Annotated[
    str | None, Option("--vault-output-path", metavar="PATH", help="Where outputs go, mount first.")
]
Parallel = Annotated[
    int | None,
    Option("--parallel", min=1, metavar="N", help="Stacks at once [default: as memory allows]."),
]
Resources = Annotated[bool, Option("--resources", "-r", help="List each resource and secret too.")]
DetailedExitcode = Annotated[
    bool, Option("--detailed-exitcode", help="Exit with 4 if anything differs.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Check and show, and change nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask. Needed without a terminal.")]
Debug = Annotated[bool, Option("--debug", envvar="MOORINGS_DEBUG", help="Show tracebacks.")]
