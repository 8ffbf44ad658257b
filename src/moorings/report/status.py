"""The result of `status`: one line for each link, as text, JSON and Markdown."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from moorings.problems import errors_in
from moorings.report.drift import drift_line
from moorings.report.graph_document import scrubbed, stamp_json
from moorings.report.graph_looks import caption, look_of, tally
from moorings.support.markdown import code, code_block
from moorings.support.redaction import scrub
from moorings.support.words import harmless, printable
from moorings.topology.model import PastState, Peering, Topology
from moorings.topology.states import DRIFT_NOTE

_HEADINGS = ("Name", "Ends", "Accounts", "Regions", "Id", "State", "What is wrong")
_STATE = _HEADINGS.index("State")
_MOST_REASONS = 4


@dataclass(frozen=True)
class _End:
    name: str
    vpc_id: str | None
    account: str | None
    account_id: str | None
    region: str | None


def status_lines(topology: Topology) -> Iterator[Text]:
    """Yields the headings and a line for each link. No cell is wrapped or cut."""
    if topology.stamp.is_past:
        yield from (Text(_one_line(line), "dim") for line in caption(topology))
    if not topology.peerings:
        return
    headings = [heading.upper() for heading in _headings(topology)]
    rows = [[*map(_one_line, _cells(*link))] for link in _links(topology)]
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]

    def line(cells: list[str], state_style: str) -> Text:
        padded = [Text(cell) for cell in (*map(set_cell_size, cells[:-1], widths), cells[-1])]
        padded[_STATE].stylize(state_style)
        return Text("  ").join(padded)

    yield Text(line(headings, "").plain, "bold")
    for peering, cells in zip(topology.peerings, rows, strict=True):
        yield line(cells, look_of(peering).colour)


def status_markdown(topology: Topology) -> str:
    """Returns a table in which every name is code, so that none is taken for markup."""
    rows = [
        [cell if cell == "-" else code(cell).replace("|", "\\|") for cell in _cells(*link)]
        for link in _links(topology)
    ]
    table = [_headings(topology), ["---"] * len(_HEADINGS), *rows] if rows else []
    summary = f"**{tally(topology)}.**"
    if topology.stamp.is_past:
        summary += f"\n\n{code_block(map(_one_line, caption(topology)))}"
    else:
        summary += f" Only {code(topology.selection)}." if topology.selection else ""
        summary += " The run had errors, so links may be missing." * bool(
            errors_in(topology.problems)
        )
    return "\n".join((summary, "", *(f"| {' | '.join(row)} |" for row in table))).strip()


def status_json(topology: Topology) -> dict[str, Any]:
    links = [
        {
            "name": peering.name,
            "requester": asdict(requester),
            "accepter": asdict(accepter),
            "peering_id": peering.peering_id,
            "status": peering.status,
            "state": peering.state,
            "states": peering.states,
            "wrong": [] if peering.state is PastState.APPLIED else _reasons(peering),
            "notes": peering.notes,
            "stack": peering.stack,
            "file": peering.origin and peering.origin.file,
            "line": peering.origin and peering.origin.line,
        }
        for peering, requester, accepter in _links(topology)
    ]
    document = {**stamp_json(topology.stamp), "selection": topology.selection, "links": links}
    return dict(scrubbed(document))


def _headings(topology: Topology) -> tuple[str, ...]:
    return (*_HEADINGS[:-1], "Notes") if topology.stamp.is_past else _HEADINGS


def _links(topology: Topology) -> Iterator[tuple[Peering, _End, _End]]:
    names = {account.id: account.name for account in topology.accounts}
    ends = {
        box.key: _End(box.name, box.vpc_id, names[box.account_id], box.account_id, box.region)
        for box in topology.networks
    }
    return ((p, ends[p.requester], ends[p.accepter]) for p in topology.peerings)


def _cells(peering: Peering, one: _End, other: _End) -> tuple[str, ...]:
    def both(*values: str | None) -> str:
        return ", ".join(dict.fromkeys(value or "?" for value in values))

    reasons = _reasons(peering)
    if (more := len(reasons) - _MOST_REASONS) > 0:
        reasons[_MOST_REASONS:] = [f"And {more} more, which --format json lists."]
    return (
        peering.name,
        f"{one.name} <-> {other.name}",
        both(one.account or one.account_id, other.account or other.account_id),
        both(one.region, other.region),
        peering.peering_id or "-",
        ", ".join(peering.states),
        " ".join(reasons) or "-",
    )


def _reasons(peering: Peering) -> list[str]:
    """Returns what is wrong, in sentences. The drift itself says more than the note on it."""
    errors = (
        f"{problem.origin}: {problem.message}." if problem.origin else f"{problem.message}."
        for problem in errors_in(peering.problems)
    )
    drift = (drift_line(replace(each, item=None)).plain.strip() for each in peering.drift)
    return [
        *(note for note in peering.notes if note != DRIFT_NOTE),
        *errors,
        *(f"{text[0].upper()}{text[1:]}." for text in drift),
    ]


def _one_line(text: str) -> str:
    plain = printable(scrub(text))
    # A name starts its line, where a CI runner would take `::` for a command.
    return harmless(f"\n{plain}").removeprefix("\n")
