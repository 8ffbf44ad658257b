"""The HTML page in headless Chromium. Every test also fails on a request or a console message."""

import itertools

import pytest

from benchmarks.fleets import build
from moorings.report.graph_document import html_page
from moorings.report.graph_looks import LOOKS
from tests.support import topology
from tests.support.backend_history import Backend, alder_and, commit_of
from tests.support.browser import GraphPage, open_browser
from tests.support.fleet import Fleet, offline_id
from tests.support.flows import with_broken_flows

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def view(browser, tmp_path):
    pages = []

    def open_page(estate):
        path = tmp_path / "graph.html"
        path.write_text(html_page(estate.topology()), encoding="utf-8")
        pages.append(GraphPage(browser, path))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()


@pytest.fixture
def estate(tmp_path):
    return topology.every_state(tmp_path)


def test_each_state_is_painted_in_its_colour_with_its_line_and_its_word(view, estate):
    page = view(estate)
    drawn = page.each(
        "edge",
        "[e.data('thing').title, [e.numericStyle('line-color'), e.style('line-style'), "
        "e.style('target-arrow-shape') === 'triangle']]",
    )
    colours = {state: list(bytes.fromhex(look.colour[1:])) for state, look in LOOKS.items()}
    assert dict(drawn) == {
        state: [colours[state], "dashed" if look.dashes else "solid", state == "one-way"]
        for state, look in LOOKS.items()
    }
    assert page.each("edge.one-way", "e.target().data('thing').title") == ["alder"]
    assert set(page.each(".label", "e.data('label')")) == LOOKS.keys() - {"healthy"}
    painted = page.tab.evaluate(
        """colours => {
          const seen = new Set();
          for (const canvas of document.querySelectorAll("#picture canvas")) {
            const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            for (let n = 0; n < data.length; n += 4) {
              if (data[n + 3]) seen.add(data[n] << 16 | data[n + 1] << 8 | data[n + 2]);
            }
          }
          return colours.map(([r, g, b]) => seen.has(r << 16 | g << 8 | b));
        }""",
        [colour for state, colour in colours.items() if state != "healthy"],
    )
    assert all(painted)
    assert "DescribeVpcs as account locked: denied" in page.panel


def test_a_page_of_the_past_has_its_time_and_commit_and_nothing_healthy(browser, tmp_path):
    backend = Backend(alder_and("db", "cache").link("alder", "db"), tmp_path).apply(3)
    backend.fleet.link("alder", "cache")
    backend.apply(10).run("graph", "--at=2025-03-10 12:05", "--out", tmp_path / "then.html")
    page = GraphPage(browser, tmp_path / "then.html")
    caption = page.tab.inner_text("#caption")
    assert ("2025-03-10T12:05:00Z" in caption, commit_of(3)[:12] in caption) == (True, True)
    assert page.each(".label", "e.data('label')") == ["uncertain"]
    assert ("1 applied link" in page.panel, "healthy" in page.tab.inner_text("body")) == (
        True,
        False,
    )
    page.click("edge", "alder-to-db")
    assert backend.id_of("alder-to-db") in page.panel
    page.close()


def test_boxes_show_their_regions_if_those_differ(view, tmp_path):
    page = view(topology.Estate(topology.plain_vpcs(), tmp_path).apply())
    assert "db\neu-west-1\n10.2.0.0/16" in page.each(".vpc", "e.data('label')")


def test_clicks_show_details(view, estate):
    page = view(estate)
    page.click("edge", "healthy")
    assert estate.live["healthy"].id in page.panel
    page.click(".label", "drifted")
    for words in (
        "missing route 10.0.48.0/20 in rtb-alder-0 of alder",
        "rtb-alder-1 → 10.0.48.0/20",
        "in 1 of 2 tables",
        offline_id("drifted-vpc"),
        "vpc-peerings.netops",
        "data/clusters/alder.yml:",
    ):
        assert words in page.panel
    assert page.names(".vpc.stressed") == ["alder", "drifted-vpc"]
    page.click(".vpc", "unknown-vpc")
    assert ("could not be looked up" in page.panel, page.rows()) == (True, ["unknown"])
    page.click(".title", "locked")
    assert estate.fleet.uid("locked") in page.panel
    page.tab.keyboard.press("Escape")
    assert (len(page.rows()), page.names(".faded")) == (len(LOOKS), [])


def test_search(view, estate):
    page = view(estate)
    for text, found in {
        "PENDING-v": ["pending"],
        estate.live["healthy"].id: ["healthy"],
        "rtb-unrouted-vpc-0": ["unrouted"],
        "10.0.63.255": ["drifted"],
        "alder locked": ["unknown"],
        "10.99.0.1": [],
    }.items():
        page.search(text)
        assert (page.rows(), page.names("edge.stressed")) == (found, found)
    assert "Nothing matches" in page.panel
    page.search("")
    page.tab.get_by_role("button", name="Fit").click()
    page.tab.keyboard.type("/one-way-vpc\n")
    assert page.tab.locator("h2").inner_text() == "one-way-vpc"


def test_the_legend_filters(view, estate):
    page = view(estate)
    legend = page.tab.locator("#legend")
    for state, shown in (
        ("drifted", ["drifted"]),
        ("pending", ["drifted", "pending"]),
        ("drifted", ["pending"]),
    ):
        legend.get_by_role("button", name=f"{state} 1").click()
        assert (page.names("edge"), page.rows()) == (shown, shown)
        assert page.names(".vpc") == ["alder", *(f"{name}-vpc" for name in shown)]
    legend.get_by_role("button", pressed=True).click()
    assert page.names("edge") == sorted(LOOKS)


@pytest.mark.parametrize(
    "shape",
    [topology.hub, topology.scattered, lambda size: build(size)[0]],
    ids=["hub", "scattered", "benchmark"],
)
def test_100_peerings_fit_one_screen_and_no_text_covers_another(view, tmp_path, shape):
    page = view(topology.troubled(shape(100), tmp_path))
    assert len(page.names("edge")) == 100
    box = "e.renderedBoundingBox({includeOverlays: false})"
    texts, accounts = page.each(".vpc, .title, .label", box), page.each(".account", box)
    for boxes in (texts, accounts):
        assert [pair for pair in itertools.combinations(boxes, 2) if overlap(*pair)] == []
    frame = page.tab.locator("#picture").bounding_box()
    assert all(
        min(b["x1"], b["y1"]) >= 0 and b["x2"] <= frame["width"] and b["y2"] <= frame["height"]
        for b in texts
    )
    assert min(page.each(".vpc", "e.numericStyle('font-size') * e.cy().zoom()")) >= 9
    places = page.each(".vpc", "e.position()")
    page.tab.reload()
    page.requests.pop()
    assert page.each(".vpc", "e.position()") == places


def overlap(one, other):
    """Cytoscape pads each box by up to two pixels, for antialiasing."""
    return all(
        min(one[high], other[high]) - max(one[low], other[low]) > 4
        for low, high in (("x1", "x2"), ("y1", "y2"))
    )


def test_names_stay_text(view, tmp_path):
    page = view(topology.awkwardly_named(tmp_path, topology.AWKWARD_NAMES))
    labels = page.each(".vpc", "e.data('label').split('\\n')[0]")
    assert sorted(labels) == sorted(["alder", *topology.AWKWARD_NAMES])
    for name in topology.AWKWARD_NAMES:
        page.search(name)
        page.tab.keyboard.press("Enter")
        assert page.tab.locator("h2").inner_text() == name


def test_the_policy_lets_the_page_load_and_run_nothing_else(view, estate):
    page = view(estate)
    refused = page.tab.evaluate(
        """async () => {
          const script = document.createElement("script");
          script.textContent = "window.ran = true";
          document.body.append(script);
          return [!window.ran, await fetch("data:,x").then(() => false, () => true)];
        }"""
    )
    assert refused == [True, True]
    page.settle()
    assert all("Content Security Policy" in complaint for complaint in page.complaints)
    page.complaints.clear()


def test_an_empty_fleet(view, tmp_path):
    page = view(topology.Estate(Fleet().account("netops"), tmp_path))
    assert "There is no link." in page.panel


def test_a_broken_flow_is_an_arrow_that_tells_its_hop(view, tmp_path):
    page = view(with_broken_flows(tmp_path))
    ends = "[e.source(), e.target()].map(end => end.data('thing').title)"
    assert page.each("edge.blocked-flow", ends) == [["dev", "db"]]
    assert page.each("edge.open-flow", ends) == [["app", "db"], ["app", "app"]]
    assert "4 broken flows" in page.tab.locator("#totals").inner_text()
    page.click("edge", "2 flows")
    assert "data/flows/payments.yml:" in page.panel
    assert "route table rtb-dev-private has no route to db" in page.panel
    page.search("5432")
    assert page.tab.locator(".row.flow").count() == 1
