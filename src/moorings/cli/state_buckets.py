"""The `state-buckets` command."""

from typing import Annotated

from moorings.cli.command import command
from moorings.cli.options import COMMON, DetailedExitcode, DryRun, option
from moorings.cli.session import Session


def _resource(flag: str, old_flag: str, what: str) -> object:
    return option(f"{flag} {old_flag} PATH", f"{what}, below resources/.")


@command("inventory", "account", "exclude_account", "format", *COMMON)
def state_buckets(
    current: Session,
    dry_run: DryRun = False,
    write: Annotated[
        bool, option("--write", "Edit the working tree, and open no merge request.")
    ] = False,
    overwrite: Annotated[
        bool, option("--overwrite", "Let the template replace live settings; drop undeclared tags.")
    ] = False,
    repository: Annotated[
        str | None, option("--repository URL", "Where merge requests are opened.")
    ] = None,
    template: Annotated[
        str | None,
        _resource("--template", "--cloudformation-template-resource", "The bucket's template"),
    ] = None,
    import_template: Annotated[
        str | None,
        _resource(
            "--import-template",
            "--cloudformation-import-template-resource",
            "The template that imports a bucket",
        ),
    ] = None,
    state_template: Annotated[
        str | None,
        _resource("--state-template", "--state-tmpl-resource", "The Jinja template of settings"),
    ] = None,
    collection_root: Annotated[
        str | None,
        option(
            "--collection-root --template-collection-root-path FOLDER",
            "Where the state template's result goes.",
        ),
    ] = None,
    detailed_exitcode: DetailedExitcode = False,
) -> None:
    """Give each account its state bucket, and add the state settings of new accounts."""
    from moorings.engine.stacks.selection import select
    from moorings.integrations import registry
    from moorings.report.state_buckets import bucket_lines, buckets_json
    from moorings.state_buckets.options import COLLECTION_ROOT, Options
    from moorings.state_buckets.run import reconcile

    wanted = Options(
        dry_run=dry_run,
        write=write,
        overwrite=overwrite,
        repository=repository,
        template=template,
        import_template=import_template,
        state_template=state_template,
        collection_root=collection_root or COLLECTION_ROOT,
    )
    run = registry.context(current.settings)
    # For its checks of the account names alone: this command has no stacks to choose among.
    select(run, registry.selected(), ())
    result = reconcile(run, wanted)
    has_changes = any(outcome.status == "changed" for outcome in result.outcomes)
    current.finish(
        buckets_json(result, dry_run=dry_run),
        bucket_lines(result, dry_run=dry_run),
        result.problems,
        otherwise=4 if detailed_exitcode and has_changes else 0,
    )
