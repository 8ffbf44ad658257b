"""What `graph` writes, and where, for a topology that is made of values."""

import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files

import pytest

from moorings.report.graph_looks import LOOKS
from moorings.support.redaction import conceal
from moorings.topology.model import Stamp, State
from tests.support.commands import moorings
from tests.support.fleet import pair
from tests.support.git import Repository
from tests.support.topology import AWKWARD_NAMES, Estate, awkwardly_named, every_state, hub

pytestmark = pytest.mark.slow

STAMP = Stamp(datetime(2026, 3, 1, 14, 30, tzinfo=UTC), "c0ffee" * 6 + "abcd")
OPENINGS = {
    "mermaid": "flowchart LR\n",
    "text": "flowchart LR\n",
    "markdown": "```mermaid\nflowchart LR\n",
    "dot": "digraph ",
    "html": "<!DOCTYPE html>",
    "json": '{\n  "format_version": 1',
}


@pytest.fixture
def show(tmp_path, monkeypatch):
    """Has the command find this estate."""
    monkeypatch.chdir(tmp_path)

    def use(estate):
        monkeypatch.setattr(
            "moorings.topology.read_topology",
            lambda _, c, with_flows: replace(estate.topology(c), stamp=STAMP),
        )

    use(Estate(pair(), tmp_path).apply())
    return use


@pytest.mark.parametrize("kind", OPENINGS)
def test_the_flag_beats_the_setting(show, kind):
    result = moorings("graph", "--format", kind, env={"MOORINGS_FORMAT": "json"})
    assert (result.out.startswith(OPENINGS[kind]), result.err) == (True, "")


@pytest.mark.parametrize("kind", OPENINGS)
def test_every_format_has_its_time_and_commit(show, kind):
    text = moorings("graph", "--format", kind).out.replace("#58;", ":")
    assert ("2026-03-01T14:30:00Z" in text, "c0ffeec0ffee" in text) == (True, True)


def test_the_commit_is_the_inventorys_and_local_edits_show(tmp_path):
    estate, begun = Estate(pair(), tmp_path).apply(), datetime.now(UTC)
    assert estate.topology(inventory=tmp_path).stamp.commit is None
    commit = Repository(tmp_path).commit()
    stamp = estate.topology(inventory=tmp_path).stamp
    assert (stamp.commit, stamp.time >= begun, stamp.is_past) == (commit, True, False)
    estate.fleet["alder"]["description"] = "edited"
    assert estate.topology(inventory=tmp_path).stamp.commit == f"{commit}-dirty"


@pytest.mark.parametrize("kind", ["text", "json", "markdown"])
def test_the_setting_is_the_default(show, kind):
    assert moorings("graph", env={"MOORINGS_FORMAT": kind}).out.startswith(OPENINGS[kind])


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.mmd", "mermaid"), ("a.md", "markdown"), ("a.gv", "dot"), ("a.HTML", "html")],
)
def test_the_ending_of_a_file_tells_its_format(show, tmp_path, name, kind):
    result = moorings("graph", "--out", name, env={"MOORINGS_FORMAT": "json"})
    assert (result.out, result.err) == ("", f"Wrote {name}: 1 link, 1 healthy.\n")
    assert (tmp_path / name).read_text() == moorings("graph", "--format", kind).out


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--out", "a.png"], 2, "dot -Tpng"),
        (["--out", "a"], 2, "Pass --format"),
        (["--format", "png"], 2, "mermaid"),
        (["--cluster", "aldr"], 2, "Did you mean `alder`?"),
        (["--out", "nowhere/a.dot"], 1, "cannot write"),
    ],
)
def test_mistakes_say_what_to_do(show, arguments, code, words):
    result = moorings("graph", *arguments, expect=code)
    assert (result.out, words in result.err) == ("", True)


def test_a_fault_that_stops_the_run_is_json_only_if_that_was_asked_for(tmp_path):
    arguments = "graph", "-i", tmp_path / "nowhere", "--format"
    assert moorings(*arguments, "json", expect=1).codes == {"no_inventory"}
    assert moorings(*arguments, "dot", expect=1, env={"MOORINGS_FORMAT": "json"}).out == ""


def test_unknown_links_are_drawn_and_exit_with_1(show, tmp_path):
    show(every_state(tmp_path))
    result = moorings("graph", expect=1)
    assert "error [aws_failed]" in result.err
    edges = [line.strip() for line in result.out.splitlines() if "|" in line or "---" in line]
    assert edges == [
        'n0 ---|"drifted"| n1',
        "n0 --- n2",
        'n3 -->|"one-way"| n0',
        'n0 -.-|"pending"| n4',
        'n0 -.-|"undeclared"| n5',
        'n0 -.-|"unknown"| n6',
        'n0 -.-|"unmanaged"| n7',
        'n0 -.-|"unrouted"| n8',
    ]


def test_json(show, tmp_path):
    show(every_state(tmp_path))
    document = moorings("graph", "--format=json", expect=1).json
    links, vpcs = ({each["name"]: each for each in document[key]} for key in ("links", "vpcs"))
    assert {name: link["state"] for name, link in links.items()} == {s: s for s in State}
    assert links["drifted"]["requester"] == vpcs["alder"]["key"]
    assert links["drifted"]["requester_routes"] == {
        "rtb-alder-0": [],
        "rtb-alder-1": vpcs["drifted-vpc"]["cidrs"],
    }
    assert links["drifted"]["drift"][0]["text"].startswith("missing route ")
    assert links["unknown"]["errors"] == document["errors"]


def test_no_two_states_differ_only_in_colour():
    assert LOOKS.keys() == set(State)
    assert len({(look.width, look.dashes) for look in LOOKS.values()}) == len(State)


def test_mermaid_warns_of_a_picture_that_no_forge_will_draw(show, tmp_path):
    show(Estate(hub(501), tmp_path))
    assert "warning [too_large]" in moorings("graph").err


@pytest.mark.parametrize("kind", ["mermaid", "dot", "html", "json"])
def test_no_format_holds_a_secret(show, tmp_path, kind):
    conceal("hunter2hunter2")
    show(awkwardly_named(tmp_path, ["key hunter2hunter2"]))
    text = moorings("graph", "--format", kind).out
    assert ("hunter2" in text, "secret" in text) == (False, True)


def test_no_name_ends_the_code_fence(show, tmp_path):
    show(awkwardly_named(tmp_path, AWKWARD_NAMES))
    assert moorings("graph", "--format=markdown").out.count("`") == 6


def test_the_vendored_library_is_as_it_was_fetched():
    folder = files("moorings.report") / "graph_page/vendor"
    digests = json.loads((folder / "cytoscape.json").read_text())["sha256"]
    assert digests == {
        name: hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for name in ("cytoscape.min.js", "cytoscape.LICENSE")
    }
