"""The command that takes over what Terraform made."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moorings.cli.command import command
from moorings.cli.options import SELECTION, STATE, DryRun, Resources, YesOnTerminal, option
from moorings.cli.session import Session, as_json

if TYPE_CHECKING:
    from moorings.adoption.result import Adoption


@command(
    *SELECTION,
    "exclude_account",
    "format",
    "log_format",
    "resources",
    "enable_deletion",
    "vault_output_path",
    "parallel",
    *STATE,
)
def adopt(
    current: Session,
    state_file: Annotated[
        Path | None, option("--from FILE", "A Terraform state [default: each account's].")
    ] = None,
    live: Annotated[
        bool, option("--live", "Take over the matching peerings that exist, with no state.")
    ] = False,
    dry_run: DryRun = False,
    yes: YesOnTerminal = False,
    resources: Resources = False,
    enable_deletion: Annotated[
        bool | None,
        option(
            "--enable-deletion/--no-enable-deletion",
            "Adopt even if the first apply would replace something.",
        ),
    ] = None,
) -> None:
    """Import resources from Terraform's state. Changes nothing in the cloud."""
    from moorings import api
    from moorings.report.adoption import adoption_json, adoption_lines

    def confirm(found: "Adoption") -> bool:
        if yes or not sys.stdin.isatty():
            return True
        current.print(adoption_lines(found, resources=resources), to_stderr=True)
        return current.ask("Import this into the stacks that are neither refused nor failed?")

    done = api.adopt(
        current.settings,
        None if dry_run else confirm,
        current.progress(),
        state_file=state_file,
        live=live,
    )
    if current.wants_json:
        print(as_json(adoption_json(done)))
    else:
        current.print_result(adoption_lines(done, resources=resources))
    raise typer.Exit(done.exit_code())
