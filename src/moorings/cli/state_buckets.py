"""`state-buckets`."""

from typing import Annotated

import typer
from typer import Option

from moorings.cli import options


def _resource(flag: str, old_flag: str, what: str) -> object:
    return Option(flag, old_flag, metavar="PATH", help=f"{what}, below resources/.")


def state_buckets(
    context: typer.Context,
    dry_run: options.DryRun = False,
    write: Annotated[
        bool, Option("--write", help="Edit the working tree, and open no merge request.")
    ] = False,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Let the template replace live settings; drop undeclared tags."),
    ] = False,
    repository: Annotated[
        str | None, Option("--repository", metavar="URL", help="Where merge requests are opened.")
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
        Option(
            "--collection-root",
            "--template-collection-root-path",
            metavar="FOLDER",
            help="Where the state template's result goes.",
        ),
    ] = None,
    detailed_exitcode: options.DetailedExitcode = False,
    inventory: options.Inventory = None,
    account: options.Account = None,
    exclude_account: options.ExcludeAccount = None,
    format: options.Format = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """Give each account its state bucket, and add the state settings of new accounts."""
    from moorings.cli.session import session

    with session(context) as current:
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
