"""The commands that inspect the network: `status` and `graph`."""

import sys
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moorings.cli.command import command
from moorings.cli.options import STATE, option
from moorings.cli.session import Session, as_json
from moorings.problems import Failure, Problem, errors_in

if TYPE_CHECKING:
    from moorings.topology.model import Topology
_LINKS = ("inventory", "account", "exclude_account")
_Focus = Annotated[
    list[str] | None,
    option("--cluster --vpc NAME", "Only the links of this cluster or VPC file. Repeatable."),
]
_At = Annotated[
    str | None,
    option(
        "--at WHEN",
        "Show what was applied then, from the backend's history. Such as 3d, tuesday or "
        "'2026-03-01 14:30', in UTC. A day means its end.",
    ),
]


class Kind(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"
    HTML = "html"
    JSON = "json"
    MARKDOWN = "markdown"
    TEXT = "text"


_ENDINGS = {
    **dict.fromkeys((".mmd", ".mermaid"), Kind.MERMAID),
    **dict.fromkeys((".dot", ".gv"), Kind.DOT),
    **dict.fromkeys((".html", ".htm"), Kind.HTML),
    ".json": Kind.JSON,
    ".md": Kind.MARKDOWN,
}


@command(*_LINKS, "format", *STATE)
def status(
    current: Session,
    cluster: _Focus = None,
    at: _At = None,
    detailed_exitcode: Annotated[
        bool, option("--detailed-exitcode", "Exit with 4 if any link is not healthy.")
    ] = False,
) -> None:
    """List each peering on one line, with its state and what is wrong."""
    from moorings.report.status import status_json, status_lines, status_markdown
    from moorings.topology import read_topology

    if at is None:
        topology = read_topology(current.settings, cluster or ())
    else:
        topology = _applied_at(current, at, cluster or ())
    code = 4 if detailed_exitcode and not all(each.is_usual for each in topology.peerings) else 0
    if current.wants_markdown:
        print(status_markdown(topology))
        current.complain(topology.problems)
        raise typer.Exit(1 if errors_in(topology.problems) else code)
    current.finish(status_json(topology), status_lines(topology), topology.problems, otherwise=code)


def _applied_at(current: Session, at: str, clusters: Collection[str]) -> "Topology":
    from moorings.support.times import period
    from moorings.topology import read_past_topology

    return read_past_topology(current.settings, period(at), clusters)


def _choose_error_format(flags: dict[str, Any]) -> None:
    """Has an error that stops the run printed as a document only where one is expected."""
    kind, out = flags["kind"], flags["out"]
    if kind or out:
        flags["format"] = str(kind) if not out and kind in (Kind.JSON, Kind.MARKDOWN) else "text"


@command(*_LINKS, *STATE, adjust_flags=_choose_error_format)
def graph(
    current: Session,
    # Not named `format`, which would hand `dot` to the setting of that name.
    kind: Annotated[
        Kind | None,
        option(
            "--format",
            "markdown is Mermaid in a code fence, and text is Mermaid "
            "[default: by the ending of --out, else mermaid].",
            case_sensitive=False,
        ),
    ] = None,
    out: Annotated[Path | None, option("--out FILE", "Write it there, not to stdout.")] = None,
    cluster: _Focus = None,
    at: _At = None,
) -> None:
    """Draw the VPCs by account, each peering in its state, and the broken flows."""
    from moorings.report.graph_looks import tally
    from moorings.support.files import write_text
    from moorings.topology import read_topology

    kind = kind or (_kind_of(out) if out else Kind(current.settings.format))
    if kind is Kind.HTML and not out and sys.stdout.isatty():
        raise Failure.of("usage", "the page is no use on a terminal", "Pass --out FILE.html.")
    if at is None:
        topology = read_topology(current.settings, cluster or (), with_flows=True)
    else:
        topology = _applied_at(current, at, cluster or ())
    text, warnings = _render(topology, kind)
    if out:
        write_text(out, text, "--out")
        current.print([f"Wrote {out}: {tally(topology)}."], to_stderr=True)
    else:
        # UTF-8 whatever the locale, as the page and Graphviz expect.
        typer.echo(text.encode())
    if not current.wants_json:
        current.complain((*topology.problems, *warnings))
    raise typer.Exit(1 if errors_in(topology.problems) else 0)


def _kind_of(out: Path) -> Kind:
    if kind := _ENDINGS.get(out.suffix.lower()):
        return kind
    remedy = f"Pass --format, or end it in one of {', '.join(_ENDINGS)}."
    if out.suffix.lower() in (".png", ".svg", ".pdf"):
        remedy = f"Pipe `moorings graph --format dot` into `dot -T{out.suffix.lower()[1:]}`."
    raise Failure.of("usage", f"the name {out.name} tells no format that graph writes", remedy)


def _render(topology: "Topology", kind: Kind) -> tuple[str, list[Problem]]:
    from moorings.report import mermaid
    from moorings.report.graph_diagrams import dot_lines, flowchart
    from moorings.report.graph_document import html_page, topology_json

    if kind is Kind.JSON:
        return as_json(topology_json(topology)), []
    if kind is Kind.HTML:
        return html_page(topology), []
    if kind is Kind.DOT:
        return "\n".join(dot_lines(topology)), []
    chart = flowchart(topology)
    too_large = Problem(
        "too_large",
        f"Mermaid draws at most {mermaid.MOST_EDGES} links and {mermaid.MOST_CHARACTERS:,} "
        "characters, so GitHub and GitLab will not show this",
        "Pass --account or --cluster, or --format html.",
        severity="warning",
    )
    text = f"```mermaid\n{chart.render()}\n```" if kind is Kind.MARKDOWN else chart.render()
    return text, [] if chart.fits() else [too_large]
