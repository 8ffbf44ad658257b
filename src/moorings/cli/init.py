"""The `init` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from moorings.cli.command import command
from moorings.cli.options import option
from moorings.cli.session import Session
from moorings.problems import Failure

_SETTINGS = ("backend", "org", "secrets_provider", "vault_output_path")


@command(*_SETTINGS, "format", "debug")
def init(
    current: Session,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER", help="Made if it is missing.", readable=False),
    ] = None,
    schemas_only: Annotated[
        bool, option("--schemas-only", "Only write or refresh the schemas for editors.")
    ] = False,
    ci: Annotated[
        Literal["gitlab", "github"] | None,
        option("--ci", "Write or refresh an inventory's pipeline and policies instead."),
    ] = None,
    image: Annotated[str | None, option("--image NAME", "With --ci: the jobs' image.")] = None,
    vault: Annotated[
        str | None, option("--vault URL", "With --ci: Vault's address [default: VAULT_ADDR].")
    ] = None,
    project: Annotated[
        str | None, option("--project URL", "With --ci: the repository [default: git's origin].")
    ] = None,
    branch: Annotated[
        str | None, option("--branch NAME", "With --ci: the default branch [default: git's].")
    ] = None,
    prefix: Annotated[
        str | None,
        option("--prefix NAME", "With --ci: starts the roles' names [default: moorings]."),
    ] = None,
    key_folder: Annotated[
        str | None, option("--key-folder PATH", "With --ci: Vault's folder for read-only keys.")
    ] = None,
    job_account: Annotated[
        str | None,
        option("--job-account NAME", "With --ci: the account of the state's bucket or KMS key."),
    ] = None,
) -> None:
    """Write a first inventory, or with --ci its pipeline and policies. Your files are kept."""
    answers = {"image": image, "vault": vault, "project": project, "branch": branch}
    answers |= {"prefix": prefix, "key_folder": key_folder, "job_account": job_account}
    options = {name: value for name, value in answers.items() if value is not None}
    flags = {name: current.flags[name] for name in _SETTINGS if current.flags[name] is not None}
    if ci and schemas_only:
        raise Failure.of("usage", "--ci and --schemas-only exclude each other", "Pass one.")
    if ci:
        _write_pipeline(current, ci, folder, options, flags)
    elif stray := [*options, *flags]:
        message = f"--{stray[0].replace('_', '-')} is an option of --ci"
        raise Failure.of("usage", message, "Add --ci gitlab or --ci github.")
    else:
        _write_inventory(current, folder or Path(), schemas_only)


def _write_inventory(current: Session, folder: Path, schemas_only: bool) -> None:
    from moorings.starter import create, report

    if schemas_only:
        written = create.refresh_schemas(folder)
        lines = report.schema_lines(folder, written)
    else:
        written = create.create_inventory(folder)
        lines = report.inventory_lines(folder, written)
    files = [*written.inventory, *written.schemas]
    current.finish({"folder": str(folder.absolute()), "written": files}, lines)


def _write_pipeline(
    current: Session,
    forge: Literal["gitlab", "github"],
    folder: Path | None,
    options: dict[str, str],
    flags: dict[str, str],
) -> None:
    from moorings.starter.ci.report import pipeline_lines
    from moorings.starter.ci.run import write_pipeline

    pipeline = write_pipeline(forge, folder, options, flags)
    document = {"folder": str(pipeline.top), **vars(pipeline.outcome)}
    current.finish(document, pipeline_lines(pipeline), pipeline.warnings)
