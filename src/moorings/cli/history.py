"""The `history` command."""

from typing import Annotated

from moorings.cli.command import command
from moorings.cli.options import COMMON, SELECTION, option
from moorings.cli.session import Session


@command(*SELECTION, "format", "backend", "org", *COMMON)
def history(
    current: Session,
    since: Annotated[str | None, option("--since WHEN", "Such as 12h, 7d or 2026-03-01.")] = None,
    failed: Annotated[bool, option("--failed", "Only updates that failed.")] = False,
    connection: Annotated[
        str | None, option("--connection NAME", "Only updates that changed it.")
    ] = None,
    limit: Annotated[int, option("--limit N", "Updates per page.", min=1)] = 20,
    page: Annotated[int, option("--page N", "1 is the newest.", min=1)] = 1,
) -> None:
    """List the updates of all stacks, newest first: when, who, why and with what result."""
    from moorings import api
    from moorings.operations.history import Query
    from moorings.report.history import history_json, history_lines
    from moorings.support.times import moment

    query = Query(moment(since) if since else None, failed, connection, limit, page)
    found = api.history(current.settings, query)
    current.finish(history_json(found, query), history_lines(found, query), found.problems)
