"""A small Mermaid picture of the links that a plan changes."""

from collections.abc import Iterator, Sequence

from moorings.contract.plan import OPS, LinkChange, Plan
from moorings.report.mermaid import GITLAB_CHARACTERS, Edge, Flowchart, Line, Node, Style
from moorings.report.plan_reach import is_accounted_for
from moorings.support.markdown import Section, code_block
from moorings.support.words import count

MOST_LINKS = 12

# The word and the line say the same as the colour, for those who cannot tell red from green.
_LOOKS: dict[str, tuple[str, Line, Style]] = {
    "create": ("new", "thick", Style("#2da44e")),
    "update": ("changed", "solid", Style("#bf8700")),
    "delete": ("removed", "dotted", Style("#cf222e")),
}


def picture(plan: Plan) -> Iterator[Section]:
    stacks = filter(is_accounted_for, plan.stacks)
    links = [(link, bool(stack.refusal)) for stack in stacks for link in stack.links]
    links.sort(key=lambda pair: OPS.index(pair[0].op))
    shown = links[:MOST_LINKS]
    while shown and not _chart(shown).fits(GITLAB_CHARACTERS):
        shown.pop()
    if not shown:
        return
    left_out = [link.op for link, _ in links[len(shown) :]]
    parts = [f"{left_out.count(op)} {_LOOKS[op][0]}" for op in OPS if op in left_out]
    note = f"\n\nNot drawn: {count(len(left_out), 'more link')} ({', '.join(parts)})."
    # All in the heading, which is never cut: half a diagram is a syntax error.
    block = code_block(_chart(shown).lines(), "mermaid")
    yield Section(f"#### Links that change\n\n{block}{note if left_out else ''}")


def _chart(links: Sequence[tuple[LinkChange, bool]]) -> Flowchart:
    nodes = [Node(end.vpc_id, end.name) for link, _ in links for end in link.ends]
    return Flowchart(nodes, [_edge(link, is_refused) for link, is_refused in links])


def _edge(link: LinkChange, is_refused: bool) -> Edge:
    word, line, style = _LOOKS[link.op]
    label = (link.name, f"{word} (refused)" if is_refused else word)
    return Edge(link.ends[0].vpc_id, link.ends[1].vpc_id, label, line, style=style)
