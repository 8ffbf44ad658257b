"""The topology as a Mermaid flowchart."""

from moorings.report import graph_looks as looks
from moorings.report.mermaid import Edge, Flowchart, Group, Node, Style
from moorings.topology.model import Box, Peering, State, Topology

_ACCOUNT = Style(looks.ACCOUNT_OUTLINE, fill=looks.ACCOUNT_FILL, text=looks.TEXT)


def flowchart(topology: Topology) -> Flowchart:
    return Flowchart(
        [_node(network) for network in topology.networks],
        [_edge(peering) for peering in topology.peerings],
        [Group(str(a.id), looks.account_title(a), _ACCOUNT) for a in topology.accounts],
    )


def _node(network: Box) -> Node:
    dashes = () if network.presence == "found" else (4, 3)
    return Node(
        network.key,
        looks.network_lines(network),
        str(network.account_id),
        "rounded" if network.kind == "cluster" else "box",
        Style(looks.OUTLINE, fill=looks.fill_of(network), text=looks.TEXT, dashes=dashes),
    )


def _edge(peering: Peering) -> Edge:
    look = looks.LOOKS[peering.state]
    return Edge(
        *peering.ends,
        looks.states_in_words(peering),
        "dotted" if look.dashes else "solid",
        "forward" if State.ONE_WAY in peering.states else "none",
        Style(look.colour, max(2, look.width), dashes=look.dashes),
    )
