"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

from moorings.cli.command import command
from moorings.cli.options import option
from moorings.cli.session import Session


@command("format", "debug")
def init(
    current: Session,
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Made if it is missing.", readable=False)
    ] = Path(),
    schemas_only: Annotated[
        bool, option("--schemas-only", "Only write or refresh the schemas for editors.")
    ] = False,
) -> None:
    """Write a first inventory, its settings and schemas for editors. Your files are kept."""
    from moorings.starter import create, report

    if schemas_only:
        written = create.refresh_schemas(folder)
        lines = report.schema_lines(folder, written)
    else:
        written = create.create_inventory(folder)
        lines = report.inventory_lines(folder, written)
    files = [*written.inventory, *written.schemas]
    current.finish({"folder": str(folder.absolute()), "written": files}, lines)
