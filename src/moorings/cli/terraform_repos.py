"""The `terraform-repos` command."""

from pathlib import Path
from typing import Annotated, Literal

from moorings.cli.command import command
from moorings.cli.options import COMMON, DryRun, option
from moorings.cli.session import Session
from moorings.problems import Failure


@command("allow_older_commit", "inventory", "format", *COMMON)
def terraform_repos(
    current: Session,
    dry_run: DryRun = False,
    output_file: Annotated[
        Path | None, option("--output-file -o FILE", "The work list [default: stdout].")
    ] = None,
    validate_git: Annotated[
        bool, option("--validate-git/--no-validate-git", "Ask GitLab for each changed ref.")
    ] = True,
    comment: Annotated[
        bool, option("--comment", "Keep the compare links on this job's merge request.")
    ] = False,
    executor: Annotated[
        str | None, option("--executor COMMAND", "Run it; store records only if it succeeds.")
    ] = None,
    record: Annotated[
        bool, option("--record", "Store the records, for a list that another step has run.")
    ] = False,
    merge_records: Annotated[
        Literal["bucket", "state-url"] | None,
        option(
            "--merge-records",
            "Copy records from state_url to the inventory's bucket. Names the side that wins.",
        ),
    ] = None,
) -> None:
    """List the Terraform repos that were added or changed, for the executor that runs them."""
    from moorings.report.terraform_repos import repo_lines, repos_json
    from moorings.terraform_repos.run import Options, reconcile

    is_list_on_stdout = output_file is None and current.settings.format == "text"
    if not (is_list_on_stdout or output_file or dry_run):
        message = f"the work list cannot share stdout with --format {current.settings.format}"
        raise Failure.of("usage", message, "Pass --output-file.")

    def deliver(text: str) -> None:
        if is_list_on_stdout:
            print(text, flush=True)

    wanted = Options(dry_run, output_file, validate_git, comment, executor, record, merge_records)
    result = reconcile(current.settings, wanted, deliver)
    lines = list(repo_lines(result, dry_run=dry_run))
    if is_list_on_stdout:
        current.print(lines, to_stderr=True)
    current.finish(repos_json(result), () if is_list_on_stdout else lines, result.problems)
