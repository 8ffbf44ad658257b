import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorings.report import mermaid
from moorings.report.mermaid import Edge, Flowchart, Group, Node, Style, escape
from moorings.support.redaction import conceal

GREEN = Style(stroke="#00aa00", width=2)


def test_a_chart_with_groups_labels_and_styles():
    chart = Flowchart(
        nodes=[
            Node("end", ("alder", "10.0.0.0/16"), group="ops", shape="rounded"),
            Node("a b", "birch", style=Style(fill="#ffffff", text="#000000", dashes=(4, 2))),
            Node("end", "a second time"),
        ],
        edges=[
            Edge("end", "a b", "new", style=GREEN),
            Edge("a b", "end", line="dotted", arrow="cross"),
            Edge("a b", "end", line="thick", arrow="both", style=GREEN),
        ],
        groups=[Group("empty", "nobody"), Group("ops", "netops")],
    )
    assert chart.lines() == [
        "flowchart LR",
        '  subgraph g0["netops"]',
        '    n0("alder',
        '10.0.0.0/16")',
        "  end",
        '  n1["birch"]',
        '  n0 ---|"new"| n1',
        "  n1 -.-x n0",
        "  n1 <==> n0",
        "  classDef s0 fill:#ffffff,stroke-dasharray:4 2,color:#000000",
        "  class n1 s0",
        "  linkStyle 0,2 stroke:#00aa00,stroke-width:2px",
    ]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ('"] --> x', "#34;#93; --#62; x"),
        ("a\n```", "a #96;#96;#96;"),
        ("%%{init}", "#37;#37;#123;init#125;"),
        ("#35;", "#35;35#59;"),
        ("direction TB", "directio#110; TB"),
        ("- www.a.b", "#45; www#46;a.b"),
        ("12. a (3)", "#49;2. a (3)"),
        ("/close", "#47;close"),
    ],
)
def test_what_mermaid_would_act_on_is_written_as_codes(text, written):
    assert escape(text) == written


@given(st.text(max_size=60))
def test_any_text_stays_within_its_quotes_and_reads_the_same(text):
    [_, line] = Flowchart([Node(text, text)]).lines()
    assert re.fullmatch(r'  n0\["([A-Za-z0-9 .,/()-]|#\d+;)+"\]', line)
    if text.isprintable():
        assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), escape(text)) == text.strip()


def test_labels_hold_no_secret_and_are_cut():
    conceal("hunter2hunter2")
    assert "hunter2" not in escape("key hunter2hunter2")
    assert escape("x" * 500) == "x" * 120 + "#8230;"


def test_a_style_takes_only_colours():
    with pytest.raises(ValueError, match="not a colour"):
        Style(stroke="red\nclick n0")


def test_a_chart_knows_whether_a_forge_will_draw_it():
    def chart(edges):
        return Flowchart([Node("a", "a"), Node("b", "b")], [Edge("a", "b")] * edges)

    assert chart(mermaid.MOST_EDGES).fits()
    assert not chart(mermaid.MOST_EDGES + 1).fits()
    assert not chart(200).fits(mermaid.GITLAB_CHARACTERS)
