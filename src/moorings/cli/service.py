"""The `watch` command."""

from typing import Annotated

from moorings.cli.command import command
from moorings.cli.options import PLANNING, RECONCILING, STATE, option
from moorings.cli.session import Session


@command("log_format", *RECONCILING, "shard", "enable_deletion", *PLANNING, *STATE)
def watch(
    current: Session,
    interval: Annotated[
        str | None, option("--interval SPAN", "The pause between rounds [default: 5m].")
    ] = None,
    dry_run: Annotated[bool, option("--dry-run", "Only preview.")] = False,
    listen: Annotated[
        str | None,
        option("--listen HOST:PORT", "For /healthz, /metrics [default: 127.0.0.1:9090]."),
    ] = None,
    rounds: Annotated[int | None, option("--rounds N", "Stop after this many.", min=1)] = None,
) -> None:
    """Apply in a loop, without asking, and serve health and metrics."""
    from moorings.service.loop import Watcher

    Watcher(current.settings, current.progress(live=False), dry_run=dry_run).run(rounds)
