"""`history`."""

from typing import Annotated

import typer
from typer import Option

from moorings.cli import options


def history(
    context: typer.Context,
    since: Annotated[
        str | None, Option("--since", metavar="WHEN", help="Such as 12h, 7d or 2026-03-01.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="Only updates that failed.")] = False,
    connection: Annotated[
        str | None, Option("--connection", metavar="NAME", help="Only updates that changed it.")
    ] = None,
    limit: Annotated[int, Option("--limit", min=1, metavar="N", help="Updates per page.")] = 20,
    page: Annotated[int, Option("--page", min=1, metavar="N", help="1 is the newest.")] = 1,
    inventory: options.Inventory = None,
    only: options.Only = None,
    account: options.Account = None,
    format: options.Format = None,
    backend: options.Backend = None,
    org: options.Org = None,
    config: options.Config = None,
    debug: options.Debug = False,
) -> None:
    """List the updates of all stacks, newest first: when, who, why and with what result."""
    from moorings.cli.session import session

    with session(context) as current:
        from moorings import api
        from moorings.operations.history import Query
        from moorings.report.history import history_json, history_lines
        from moorings.support.times import moment

        query = Query(moment(since) if since else None, failed, connection, limit, page)
        found = api.history(current.settings, query)
        current.finish(history_json(found, query), history_lines(found, query), found.problems)
