"""The files that `discover` writes, read back with a plain YAML parser and with our own."""

import random
from ipaddress import IPv4Network, IPv6Network

import pytest
import yaml

from moorings import api
from moorings.discovery.spelling import first_free, scalar, slug
from moorings.discovery.tables import TableChooser
from moorings.discovery.texts import Party, account_text, peering_text
from moorings.discovery.writing import write_new
from moorings.inventory.parser import parse
from moorings.network.parts import Peering, Route, RouteTable, Subnet, Vpc
from moorings.network.snapshot import Snapshot
from moorings.problems import Failure
from moorings.settings import load_settings
from tests.support.fleet import pair

LINK = "pcx-1"
DB, PODS, DB6, NARROW = "10.2.0.0/16", "100.64.0.0/20", "2001:db8::/56", "10.2.1.0/24"
TABLES = {
    "rtb-0": {},
    "rtb-1": {"Name": "app-a", "CostCenter": "7", "tier": "private", "az": "a"},
    "rtb-2": {"Name": "app-b", "CostCenter": "7", "tier": "private", "az": "b"},
    "rtb-3": {"Name": "edge", "tier": "public", "az": "a", "aws:cdk": "x"},
    "rtb-4": {"Name": "twin\nname: x"},
    "rtb-5": {"Name": "twin\nname: x"},
}
SUBNETS = {"rtb-0": {"role": "db"}, "rtb-5": {"role": "db"}}
EVERY = "012345"


def written(routes=None, *, tags=None, far_tags=None, region="us-east-1", declared=DB, dns=()):
    """The file and notes for a link whose requester has `routes`: table numbers by destination."""
    over, routes = Route(LINK, False), routes or {}
    tables = {
        name: RouteTable(
            name,
            {"0.0.0.0/0": Route("pcx-2", False)}
            | {to: over for to, numbers in routes.items() if name[-1] in numbers},
            subnets=() if name == "rtb-0" else (f"in-{name}",),
            is_main=name == "rtb-0",
            tags=table_tags,
        )
        for name, table_tags in TABLES.items()
    }
    subnets = [Subnet(f"in-{table}", None, tags=SUBNETS.get(table, {})) for table in TABLES]

    def party(name, cidr, vpc, where, own_tags, **parts):
        link = Peering(LINK, "active", "vpc-a", "vpc-b", own_tags or {}, resolving=frozenset(dns))
        snapshot = Snapshot(name, where, vpc, peerings={LINK: link}, **parts)
        return Party("vpc", name, f"/{name}.yml", IPv4Network(cidr), TableChooser(snapshot))

    own, theirs = IPv4Network("172.16.0.0/16"), (IPv4Network(DB), IPv4Network(PODS))
    app = Vpc("vpc-a", "1", own, (own,), {})
    db = Vpc("vpc-b", "1", theirs[0], theirs, {}, (IPv6Network(DB6),))
    return peering_text(
        "app-to-db",
        LINK,
        party("app", own, app, "us-east-1", tags, tables=tables, subnets=subnets),
        party("db", declared, db, region, far_tags or tags),
    )


def routes_in(*arguments, **options):
    return yaml.safe_load(written(*arguments, **options)[0])["requester"].get("routes")


def test_a_whole_file():
    routes = {NARROW: "12", DB6: "04", "10.0.0.0/8": "3", "pl-1": "3"}
    text, notes = written(routes, tags={"Cost": "4711", "Name": "App to DB"}, dns=["vpc-b"])
    assert text.splitlines() == [
        "# Discovered as pcx-1.",
        "$schema: /moorings/peering-1.yml",
        "name: app-to-db",
        "defaultTags: false",
        "requester:",
        "  vpc: {$ref: /app.yml}",
        "  tags:",
        "    Name: 'App to DB'",
        "    Cost: '4711'",
        "  routes:",
        "  - tables: {tags: {tier: private}}",
        "    to: [10.2.1.0/24]",
        "  - tables:",
        "      ids:",
        "      - rtb-0  # the main table",
        "      - rtb-4  # twin name: x",
        "    to: ['2001:db8::/56']",
        "  # The route to 10.0.0.0/8 in rtb-3 is not managed: "
        "it is not inside a range of the other VPC.",
        "  # The route to pl-1 in rtb-3 is not managed: it is a prefix list.",
        "accepter:",
        "  vpc: {$ref: /db.yml}",
        "  dnsResolution: true",
        "  routes: []",
    ]
    assert [note.split()[4] for note in notes] == ["10.0.0.0/8", "pl-1"]


@pytest.mark.parametrize(
    ("tables", "selectors"),
    [
        ("12", [{"tags": {"tier": "private"}}]),
        ("3", [{"tags": {"tier": "public"}}]),
        ("1", [{"tags": {"az": "a", "tier": "private"}}]),
        ("05", [{"subnetTags": {"role": "db"}}]),
        ("123", [{"tags": {"tier": "private"}}, {"tags": {"tier": "public"}}]),
        ("45", [{"tags": {"Name": "twin\nname: x"}}]),
        ("14", [{"ids": ["rtb-1", "rtb-4"]}]),
    ],
)
def test_tables_are_chosen_as_a_person_would(tables, selectors):
    assert routes_in({DB: tables}) == [{"tables": selector} for selector in selectors]


def test_ranges_are_named_where_a_word_is_exactly_right():
    assert routes_in({DB: EVERY}) is None
    assert routes_in(dict.fromkeys((DB, PODS, DB6), EVERY)) == [{"tables": "all", "to": "all"}]
    assert routes_in(dict.fromkeys((DB, PODS), EVERY)) == [{"tables": "all", "to": [DB, PODS]}]
    assert routes_in({DB: EVERY}, declared=NARROW) == [{"tables": "all", "to": [DB]}]
    assert routes_in({"10.0.0.0/8": EVERY, PODS: EVERY}, declared="10.0.0.0/8") == [
        {"tables": "all"},
        {"tables": "all", "to": [PODS]},
    ]


def chosen_by(tables):
    if tables == "all" or "ids" in tables:
        return TABLES if tables == "all" else tables["ids"]
    [(by, wanted)] = tables.items()
    tagged = TABLES if by == "tags" else SUBNETS
    return [table for table, tags in tagged.items() if wanted.items() <= tags.items()]


@pytest.mark.slow
def test_any_routes_are_written_exactly():
    dice, words = random.Random(0), {"declared": [DB], "all": [DB, PODS, DB6]}
    for _ in range(200):
        ranges = dice.sample((DB, PODS, DB6, NARROW), dice.randint(1, 4))
        shared = dice.sample(EVERY, 3)
        routes = {
            to: dice.choice((shared, dice.sample(EVERY, dice.randint(1, 6)))) for to in ranges
        }
        meant = {
            (table, to)
            for item in routes_in(routes) or [{"tables": "all"}]
            for table in chosen_by(item["tables"])
            for to in words.get(str(item.get("to", "declared"))) or item["to"]
        }
        assert meant == {(f"rtb-{n}", to) for to, numbers in routes.items() for n in numbers}


def test_each_region_has_its_own_tags_and_some_cannot_be_held():
    tags = {"aws:x": "1", "pad": " a", "<<": "b", "$ref": "/c.yml", "managed_by_integration": "tf"}
    text, notes = written(tags=tags, far_tags={"side": "far"}, region="eu-west-1")
    sides = [yaml.safe_load(text)[side]["tags"] for side in ("requester", "accepter")]
    assert sides == [{"managed_by_integration": "tf"}, {"side": "far"}]
    assert [note.partition("The tag ")[2].split()[0] for note in notes] == [
        *("managed_by_integration=tf", "'$ref'", "'<<'", "pad")
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("no", "null", "~", "", "007", "1e3", "1:30", "2026-01-01", ".inf", "=", "_1", "a: b"),
        *(
            "a #b",
            "it's",
            '"',
            "*a",
            "!!python/name:os.system",
            "{a}",
            "a,b",
            "- a",
            "---",
            "é日😀",
        ),
        *(
            "a\nb",
            "a\n...\nb",
            "a\x1b[2Jb",
            "a\u2028b",
            "a\x85b",
            "a\u202eb",
            "a\\n",
            "a b " * 60 + "c",
        ),
    ],
)
def test_text_stays_text(text):
    spelled = scalar(text)
    assert spelled.isprintable()
    document = f"block: {spelled}\nflow: {{{spelled}: {spelled}}}\n"
    assert (
        yaml.safe_load(document)
        == parse(document, "a.yml")
        == {"block": text, "flow": {text: text}}
    )


def test_names_are_safe_and_unique():
    titles = ("../../etc/passwd", "Büro: #1", ".hidden", "日本", "x" * 300)
    assert [*map(slug, titles)] == ["etc-passwd", "buro-1", "hidden", "", "x" * 60]
    assert first_free(["", "a", "b"], {"a"}.__contains__) == "b"
    assert first_free(["a", "b"], {"a", "b", "b-2"}.__contains__) == "b-3"


def test_an_account_keeps_its_zeros_and_its_partition():
    account = yaml.safe_load(account_text("no", "012345670123", "us-gov-west-1"))
    assert [account[key] for key in ("name", "uid", "partition")] == [
        "no",
        "012345670123",
        "aws-us-gov",
    ]


def test_writing_replaces_nothing_and_leaves_nothing_half_done(tmp_path):
    (tmp_path / "taken.yml").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Failure, match=r"cannot write .*taken\.yml"):
        write_new(tmp_path, {"first.yml": "a", "taken.yml": "b"})
    assert [path.name for path in tmp_path.iterdir()] == ["taken.yml"]


@pytest.mark.parametrize(
    ("out", "flags", "regions", "code"),
    [
        ("data/more", {}, (), "usage"),
        ("new", {}, ["Frankfurt"], "usage"),
        ("new", {"account": ["netop"]}, (), "usage"),
        ("new", {"inventory": "http://127.0.0.1:1"}, (), "usage"),
        ("new", {"inventory": "mistyped"}, (), "no_inventory"),
        ("new", {"inventory": "new", "account": ["../x"]}, (), "usage"),
        ("new", {"inventory": "new"}, (), "no_credentials"),
    ],
)
def test_a_wrong_start_writes_nothing(tmp_path, monkeypatch, out, flags, regions, code):
    monkeypatch.chdir(pair().write_inventory(tmp_path))
    with pytest.raises(Failure) as caught:
        api.discover(load_settings(**flags), tmp_path / out, regions)
    assert [problem.code for problem in caught.value.problems] == [code]
    assert not (tmp_path / out).exists()
