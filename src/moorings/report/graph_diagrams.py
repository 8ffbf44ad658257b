"""The topology in Graphviz's DOT, and as a Mermaid flowchart."""

from collections.abc import Iterator

from moorings.report import graph_looks as looks
from moorings.report.mermaid import Edge, Flowchart, Group, Node, Style
from moorings.support.redaction import scrub
from moorings.support.words import printable
from moorings.topology.model import Box, Peering, State, Topology

# Within quotes, Graphviz acts on backslashes and on HTML entities.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_LONGEST_LINE = 200
_ACCOUNT = Style(looks.ACCOUNT_OUTLINE, fill=looks.ACCOUNT_FILL, text=looks.TEXT)
_CAPTION = Style(looks.VPC_FILL, fill=looks.VPC_FILL, text=looks.TEXT)


def dot_lines(topology: Topology) -> Iterator[str]:
    ids = {network.key: f"n{number}" for number, network in enumerate(topology.networks)}
    yield "digraph peerings {"
    yield '  graph [rankdir=LR, fontname="Helvetica", fontsize=11, ranksep=1];'
    yield f"  graph [label={_quoted(*looks.caption(topology))}, labelloc=b];"
    yield f'  node [shape=box, fontname="Helvetica", fontsize=11, color="{looks.OUTLINE}"];'
    yield '  edge [fontname="Helvetica", fontsize=10];'
    for number, account in enumerate(topology.accounts):
        yield f"  subgraph cluster_{number} {{"
        yield (
            f"    graph [label={_quoted(looks.account_title(account))}, "
            f'labelloc=t, style="rounded,filled", color="{looks.ACCOUNT_OUTLINE}", '
            f'fillcolor="{looks.ACCOUNT_FILL}"];'
        )
        for network in topology.networks:
            if network.account_id == account.id:
                yield f"    {ids[network.key]} [{_dot_node(network)}];"
        yield "  }"
    for peering in topology.peerings:
        source, target = peering.ends
        yield f"  {ids[source]} -> {ids[target]} [{_dot_edge(peering)}];"
    for arrow in looks.flow_arrows(topology):
        yield f"  {ids[arrow.source]} -> {ids[arrow.destination]} [{_dot_arrow(arrow)}];"
    yield "}"


def _dot_node(network: Box) -> str:
    style = ["filled"]
    style += ["rounded"] if network.kind == "cluster" else []
    style += ["dashed"] if looks.is_sketched(network) else []
    return (
        f'label={_quoted(*looks.network_lines(network))}, style="{",".join(style)}", '
        f'fillcolor="{looks.fill_of(network)}", tooltip={_quoted(network.key)}'
    )


def _dot_edge(peering: Peering) -> str:
    look, words = looks.look_of(peering), looks.states_in_words(peering)
    style = "solid" if not look.dashes else "dashed" if look.dashes[0] > 4 else "dotted"
    attributes = [
        f'class="{peering.state}", color="{look.colour}", penwidth={look.width}, style={style}',
        f"dir={'forward' if State.ONE_WAY in peering.states else 'none'}",
        f"tooltip={_quoted(peering.name)}",
    ]
    if words:
        attributes.append(f'label={_quoted(words)}, fontcolor="{look.colour}"')
    return ", ".join(attributes)


def _dot_arrow(arrow: looks.FlowArrow) -> str:
    look = looks.FLOW_LOOKS[arrow.state]
    head = "tee" if arrow.state == "blocked-flow" else "normal"
    return (
        f'class="{arrow.state}", color="{look.colour}", penwidth={look.width}, style=dashed, '
        f'arrowhead={head}, label={_quoted(*arrow.lines)}, fontcolor="{look.colour}", '
        f"tooltip={_quoted(*arrow.flows[0].reasons[:1])}"
    )


def _quoted(*lines: str) -> str:
    plain = (printable(scrub(line)) for line in lines)
    return '"' + "\\n".join(line[:_LONGEST_LINE].translate(_ESCAPES) for line in plain) + '"'


def flowchart(topology: Topology) -> Flowchart:
    # A node, since not every forge's Mermaid draws a title.
    caption = Node("caption", looks.caption(topology), style=_CAPTION)
    return Flowchart(
        [*map(_mermaid_node, topology.networks), caption],
        [*map(_mermaid_edge, topology.peerings), *map(_mermaid_arrow, looks.flow_arrows(topology))],
        [Group(str(a.id), looks.account_title(a), _ACCOUNT) for a in topology.accounts],
    )


def _mermaid_node(network: Box) -> Node:
    dashes = (4, 3) if looks.is_sketched(network) else ()
    return Node(
        network.key,
        looks.network_lines(network),
        str(network.account_id),
        "rounded" if network.kind == "cluster" else "box",
        Style(looks.OUTLINE, fill=looks.fill_of(network), text=looks.TEXT, dashes=dashes),
    )


def _mermaid_edge(peering: Peering) -> Edge:
    look = looks.look_of(peering)
    return Edge(
        *peering.ends,
        looks.states_in_words(peering),
        "dotted" if look.dashes else "solid",
        "forward" if State.ONE_WAY in peering.states else "none",
        Style(look.colour, max(2, look.width), dashes=look.dashes),
    )


def _mermaid_arrow(arrow: looks.FlowArrow) -> Edge:
    look = looks.FLOW_LOOKS[arrow.state]
    return Edge(
        arrow.source,
        arrow.destination,
        arrow.lines,
        "dotted",
        "cross" if arrow.state == "blocked-flow" else "forward",
        Style(look.colour, look.width, dashes=look.dashes),
    )
