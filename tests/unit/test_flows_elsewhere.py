"""Flows in `graph`'s formats and in `watch`'s gauges and log."""

import json
import subprocess
from dataclasses import replace

import pytest

from moorings import api
from moorings.contract.plan import Plan
from moorings.flows.outcome import Checked
from moorings.problems import Failure
from moorings.report.graph_diagrams import dot_lines, flowchart
from moorings.report.graph_document import topology_json
from moorings.report.graph_looks import tally
from moorings.report.progress import JsonProgress
from moorings.service.loop import Watcher
from moorings.service.metrics import Metrics
from moorings.settings import Settings
from tests.support.fleet import offline_id
from tests.support.flows import flow, with_broken_flows
from tests.support.programs import path_of

pytestmark = pytest.mark.slow


@pytest.fixture
def estate(tmp_path):
    return with_broken_flows(tmp_path)


def test_each_diagram_has_an_arrow_for_each_broken_pair_and_a_box_for_an_unlinked_end(estate):
    estate.fleet["payments"]["name"] = 'a"] --> b\\'
    topology = estate.topology()
    assert tally(topology).endswith("4 broken flows")
    first = topology_json(topology)["broken_flows"][0]
    assert (first["from"], first["to"], first["line"]) == (offline_id("dev"), offline_id("db"), 7)

    drawn = subprocess.run(
        [path_of("graphviz"), "-Tjson0"],
        input="\n".join(dot_lines(topology)).encode(),
        capture_output=True,
    )
    graph = json.loads(drawn.stdout)
    names = {node["_gvid"]: node["label"].partition("\\n")[0] for node in graph["objects"]}
    arrows = {(names[e["tail"]], names[e["head"]], e["class"]) for e in graph["edges"]}
    assert {arrow for arrow in arrows if arrow[2].endswith("flow")} == {
        ("dev", "db", "blocked-flow"),
        ("app", "db", "open-flow"),
        ("app", "app", "open-flow"),
    }
    chart = flowchart(topology).render()
    assert ('n2 -.-x|"blocked flow' in chart, chart.count("-.->"), "-->" in chart) == (
        True,
        2,
        False,
    )


def test_a_narrowed_picture_has_its_own_flows_and_an_untold_flow_warns(estate):
    assert {each.source for each in estate.topology(["app"]).broken_flows} == {offline_id("app")}
    assert {each.source for each in estate.topology(["dev"]).broken_flows} == {offline_id("dev")}
    estate.cloud.denied["labs"] = "network_acls"
    topology = estate.topology()
    assert (len(topology.broken_flows), [p.message for p in topology.problems]) == (
        2,
        ["2 flows cannot be told, and may be broken too"],
    )


def gauges(metrics):
    """By source, the values of `holds` and `untold`."""
    found = {}
    for family in metrics.registry.collect():
        for sample in family.samples if family.name.startswith("moorings_flow_") else ():
            found.setdefault(sample.labels["from"], []).append(sample.value)
    return found


def test_a_gauge_goes_with_its_flow_and_is_never_1_for_what_is_not_known(estate):
    metrics = Metrics()
    estate.cloud.denied["labs"] = "vpcs"
    flows = flow("app", "db"), flow("db", "app", "denied"), flow("dev", "db", "denied")
    metrics.record_flows(estate.check(*flows))
    assert gauges(metrics) == {"app": [1, 0], "db": [0, 0], "dev": [0, 1]}
    metrics.record_flows(estate.check(*flows[:2]))
    assert gauges(metrics) == {"app": [1, 0], "db": [0, 0]}
    metrics.record_flows(estate.check(flow("app", "db", port="x"), flows[1]))
    assert gauges(metrics) == {"app": [0, 1], "db": [0, 0]}
    metrics.record_flows(Checked())
    assert gauges(metrics) == {}


def test_watch_logs_broken_flows_and_outlives_a_failed_check(estate, monkeypatch, capsys):
    answers = [estate.check(flow("dev", "db")), Failure.of("no_inventory", "gone")]
    no_links = replace(estate.topology(), peerings=(), problems=())

    def check(settings):
        if isinstance(answer := answers.pop(0), Failure):
            raise answer
        return answer

    monkeypatch.setattr(api, "apply", lambda *_: Plan())
    monkeypatch.setattr(api, "check", check)
    monkeypatch.setattr("moorings.service.loop.read_topology", lambda _: no_links)
    Watcher(Settings(listen="0", interval="0.01s"), JsonProgress()).run(rounds=2)
    logs = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [entry["code"] for entry in logs if "code" in entry] == ["flow_broken", "no_inventory"]
    for settings in ({"only": ["aws-resources"]}, {"inventory": "https://qontract.invalid"}):
        Watcher(Settings(listen="0", **settings), JsonProgress()).run(rounds=1)
        assert "internal_error" not in capsys.readouterr().err
