"""Files as people save them give the clean result, or a message with file, line and cause."""

import json
import os

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from moorings.inventory.models import Account
from moorings.inventory.parser import MAX_FILE_BYTES, parse
from moorings.operations.validation import validate
from moorings.problems import Failure
from moorings.sources.folder import load_inventory
from moorings.vpcs.declare import declare
from tests.support.fleet import pair


def meaning(root):
    inventory = load_inventory(root)
    assert validate(inventory) == ()
    return [(c.name, c.account, c.requester, c.accepter) for c in declare(inventory).connections]


FORMS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "JSON with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    "document markers": lambda text: f"---\n{text}---\n".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "spaces in quotes": lambda text: text.replace("10.1.0.0/16", "' 10.1.0.0/16\u00a0'").encode(),
    "zero-width space": lambda text: text.replace("name: alder\n", "name: alder\u200b\n").encode(),
    "yes and no": lambda text: text.replace("true", "Yes").replace("false", "off").encode(),
    "quoted flags": lambda text: (
        text.replace("true", "'true'").replace("false", '"false"').encode()
    ),
    "unquoted id": lambda text: text.replace("'", "").encode(),
    "non-ASCII text": lambda text: f"# größer\n{text}description: 東京 🚢\n".encode(),
    "null for a list": lambda text: (
        f"{text}deletionApprovals:\nlabels: ~\norganization: null\n".encode()
    ),
    "unknown fields": lambda text: f"{text}futureThing: {{a: [1, 2]}}\n".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_means_the_same(tmp_path, form):
    clean = meaning(pair().write_inventory(tmp_path))
    for path in tmp_path.rglob("*.yml"):
        path.write_bytes(FORMS[form](path.read_text()))
    assert meaning(tmp_path) == clean != []


@pytest.mark.parametrize("extension", [".yaml", ".json"])
def test_other_extensions_are_read_and_strangers_skipped(tmp_path, extension):
    clean = meaning(pair().write_inventory(tmp_path))
    for path in list(tmp_path.rglob("*.yml")):
        content = yaml.safe_load(path.read_text().replace("birch.yml", f"birch{extension}"))
        content["description"] = "\U0001f6a2 a/b \\ud83d"
        target = path.with_suffix(extension) if path.stem == "birch" else path
        path.unlink()
        target.write_text(json.dumps(content, ensure_ascii=target.suffix == ".json"))
    for name, text in {
        "README.md": "a: [",
        ".hidden.yml": "a: [",
        "empty.yml": "# nothing\n",
    }.items():
        (tmp_path / "data" / name).write_text(text)
    (tmp_path / "data/other.yml").write_text(
        "$schema: /access/user-1.yml\nroles: [{$ref: /gone.yml}]\n"
    )
    assert meaning(tmp_path) == clean


def test_scalars_stay_as_written(tmp_path):
    node = parse(
        "uid: 012345670123\ntags: {on: no, v: 1.10, at: 12:30, day: 2027-01-01, null: 0x1F}",
        "f.yml",
    )
    assert node == {
        "uid": "012345670123",
        "tags": {"on": "no", "v": "1.10", "at": "12:30", "day": "2027-01-01", "null": "0x1F"},
    }
    pair().write_inventory(tmp_path)
    path = tmp_path / "data/aws/netops.yml"
    path.write_text(path.read_text().replace("'100000000001'", "000000000017"))
    assert load_inventory(tmp_path).each(Account)["/aws/netops.yml"].uid == "000000000017"


def test_anchors_and_merge_keys():
    node = parse(
        "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  z: 3\n  <<: [*a, *b]\nd: *b\n", "f.yml"
    )
    assert (node["c"], node["d"]) == ({"x": "1", "y": "1", "z": "3"}, {"y": "2", "z": "2"})
    assert [node["c"].origin(key).line for key in "xz"] == [1, 4]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("data", "code", "line", "cause"),
    [
        (b"a: 1\nb: 2\na: 3\n", "duplicate_key", 3, "already set on line 1"),
        (b"a:\n\tb: 1\n", "invalid_syntax", 2, "spaces in place of the tab"),
        (b"a: 1\nb: caf\xe9\n", "unreadable_file", 2, "Save the file as UTF-8"),
        (b"a: 1\nb: \x07\n", "invalid_syntax", 2, "control character"),
        ("a: 1\nb:\u00a02\nc: 3\n".encode(), "invalid_syntax", 3, "no-break space"),
        (b"```yaml\na: 1\n```\n", "invalid_syntax", 1, "Markdown fence"),
        (b"a: 1\n---\nb: 2\n", "invalid_syntax", 3, "second document"),
        (b"- a\n", "invalid_syntax", 1, "not a mapping"),
        (b"a: 1\nb: {{ c }}\n", "invalid_syntax", 2, "Quote the value"),
        (b"a: &a [*a]\n", "invalid_syntax", 1, "no finished anchor"),
        (b"a: 1\nb: !vault x\n", "invalid_syntax", 2, "unknown YAML tag"),
        (b"name: a\n", "missing_field", 1, "$schema"),
        (b"a: " + b"[" * 1_000_000, "too_large", 1, "nested more than 64"),
        (BOMB.encode(), "too_large", 16, "aliases expand"),
        (b"#" * (MAX_FILE_BYTES + 1), "too_large", 1, "5 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(tmp_path, data, code, line, cause):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file.yml").write_bytes(data)
    [problem] = validate(load_inventory(tmp_path))
    assert (problem.code, problem.origin.file, problem.origin.line) == (code, "data/file.yml", line)
    assert cause in f"{problem.message} {problem.remedy}"


def test_nothing_outside_the_inventory_is_read(tmp_path):
    fleet, root, outside = pair(), tmp_path / "inventory", tmp_path / "outside"
    fleet.entry("alder-to-birch")["cluster"] = {"$ref": "/../../outside/data/clusters/birch.yml"}
    fleet.write_inventory(outside)
    fleet.write_inventory(root)
    (root / "data/file.yml").symlink_to(outside / "data/aws/netops.yml")
    (root / "data/folder").symlink_to(outside)
    (root / "data/aws/loop").symlink_to(root / "data")
    (root / "data/vendored").symlink_to("../not-checked-out")
    os.mkfifo(root / "data/pipe.yml")
    found = {
        (problem.code, problem.origin.file)
        for problem in validate(load_inventory(root))
        if problem.is_error
    }
    assert found == {
        ("broken_ref", "data/clusters/alder.yml"),
        *(
            ("unreadable_file", f"data/{name}")
            for name in ("file.yml", "folder", "aws/loop", "pipe.yml", "vendored")
        ),
    }


WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8).filter(
    lambda s: s != "<<"
)
TREES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3)
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(WORDS, TREES, min_size=1, max_size=4), st.booleans())
def test_any_tree_of_text_reads_back(tree, flow):
    assert parse(yaml.safe_dump(tree, default_flow_style=flow), "f.yml") == tree
    assert parse(json.dumps(tree, indent="\t" if flow else None), "f.json") == tree


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab:-[]{}&*!<,?'\"#\n \t|>%"))
def test_any_text_parses_or_fails_with_a_line(text):
    try:
        parse(text, "f.yml")
    except Failure as failure:
        lines = [problem.origin.line for problem in failure.problems]
    else:
        lines = [1]
    assert all(1 <= line <= text.count("\n") + 2 for line in lines)


def _places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _places(inner)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.data(),
    st.sampled_from(
        [None, "", "x", [], ["x"], [None], {}, {"a": None}, {"$ref": "/aws/netops.yml"}]
    ),
)
def test_any_wrong_value_gives_placed_problems_and_no_crash(tmp_path_factory, data, wrong):
    fleet = (
        pair()
        .vpc("db", "netops", "10.50.0.0/16")
        .link("alder", "db")
        .mesh("birch", "netops", {"a": "b"})
    )
    places = [place for file in fleet.files.values() for place in _places(file)]
    container, key = places[data.draw(st.integers(0, len(places) - 1))]
    container[key] = wrong
    problems = validate(
        load_inventory(fleet.write_inventory(tmp_path_factory.getbasetemp() / "wrong"))
    )
    assert all(problem.origin.line and problem.remedy for problem in problems)
