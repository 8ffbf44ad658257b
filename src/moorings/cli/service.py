"""`watch`."""

from typing import Annotated

from typer import Option

from moorings.cli.command import command
from moorings.cli.options import PLANNING, RECONCILING, STATE
from moorings.cli.session import Session


@command("log_format", *RECONCILING, "shard", "enable_deletion", *PLANNING, *STATE)
def watch(
    current: Session,
    interval: Annotated[
        str | None,
        Option("--interval", metavar="SPAN", help="The pause between rounds [default: 5m]."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only preview.")] = False,
    listen: Annotated[
        str | None,
        Option(
            "--listen",
            metavar="HOST:PORT",
            help="For /healthz, /metrics [default: 127.0.0.1:9090].",
        ),
    ] = None,
    rounds: Annotated[
        int | None, Option("--rounds", min=1, metavar="N", help="Stop after this many.")
    ] = None,
) -> None:
    """Apply in a loop, without asking, and serve health and metrics."""

    from moorings.service.loop import Watcher

    Watcher(current.settings, current.progress(live=False), dry_run=dry_run).run(rounds)
