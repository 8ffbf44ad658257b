"""The example's PodMonitor, and its rules on rounds that a sandbox would be slow to give."""

import json
import re
from dataclasses import replace

import pytest

from moorings.contract.plan import HeldItem, ItemPlan, Refusal
from tests.support.alerts import ALERTS, EXAMPLES, MONITOR, POD, RULE, Timeline, promtool, targets
from tests.support.flows import flow, with_broken_flows
from tests.support.rounds import STACK, denied, route, run_rounds, stack_plan
from tests.support.topology import Estate, every_state, plain_vpcs

pytestmark = pytest.mark.slow

LINK = "ci-to-logs"


@pytest.fixture
def estate(tmp_path):
    return Estate(plain_vpcs(), tmp_path).apply()


@pytest.fixture
def metrics(monkeypatch, capsys, estate):
    """Returns the metrics after one round."""

    def run(**answers):
        answers = {"topology": answers.get("topology") or estate.topology()} | answers
        [seen] = run_rounds(monkeypatch, capsys, lambda: answers, inventory=estate.folder)
        return seen.text

    return run


def test_the_monitor_scrapes_the_ports_that_both_containers_listen_on():
    ports = {name: labels["instance"].partition(":")[2] for name, labels in targets().items()}
    own, sidecar = (container["args"] for container in POD["spec"]["containers"])
    assert f"--listen=0.0.0.0:{ports['moorings']}" in own
    assert {f"--http-bind=:{ports['git-sync']}", "--http-metrics"} <= {*sidecar}
    assert len(MONITOR["spec"]["podMetricsEndpoints"]) == len(ports)


def test_the_manifests_use_only_fields_of_prometheus_operator(tmp_path):
    """The names are those of its custom resource definitions. A server drops any other."""
    for manifest, kind in ((MONITOR, "PodMonitor"), (RULE, "PrometheusRule")):
        assert (manifest["apiVersion"], manifest["kind"]) == ("monitoring.coreos.com/v1", kind)
        assert manifest.keys() == {"apiVersion", "kind", "metadata", "spec"}
    assert MONITOR["spec"].keys() == {"jobLabel", "selector", "podMetricsEndpoints"}
    for endpoint in MONITOR["spec"]["podMetricsEndpoints"]:
        assert endpoint.keys() <= {"port", "path", "interval"}
    # Its `spec` is a rule file, which promtool reads strictly.
    (tmp_path / "rules.json").write_text(json.dumps(RULE["spec"]))
    promtool("check", "rules", "--lint=all", "--lint-fatal", tmp_path / "rules.json")


def test_the_manual_has_each_alert_with_its_severity():
    page = (EXAMPLES.parents[1] / "docs/service.md").read_text()
    listed = dict(re.findall(r"^\| `(Moorings\w+)` \| (\w+)", page, re.MULTILINE))
    assert listed == {name: rule["labels"]["severity"] for name, rule in ALERTS.items()}


def test_each_state_has_one_alert_and_only_cut_traffic_pages(metrics, tmp_path):
    text = metrics(topology=every_state(tmp_path / "all").topology())
    down = [f"Link {s} between alder and {s}-vpc is down." for s in ("drifted", "one-way")]
    lasting = ("undeclared", "pending", "unmanaged", "unrouted")
    failing = "Rounds keep meeting the error aws_failed in vpc-peerings.locked."
    (
        Timeline()
        .scrape(text, minutes=6)
        .expect()
        .scrape(text, minutes=6)
        .expect(LinkDown=down)
        .scrape(text, minutes=50)
        .expect(
            LinkDown=down,
            LinkUnknown="The state of link unknown is not known.",
            LinkNotHealthy=[f"Link {state} has been {state} for an hour." for state in lasting],
            RoundsFailing=failing,
        )
        .check(tmp_path)
    )


def test_two_shards_page_once_for_a_stray_and_not_for_a_mere_request(estate, metrics, tmp_path):
    estate.link_by_hand("open", "ci", "db")
    estate.link_by_hand("asked", "stranger", "db", "pending-acceptance")
    text = metrics()
    Timeline().scrape(text, text, minutes=62).expect(
        LinkUnmanaged="Unmanaged peering pcx-open joins ci and db.",
        LinkNotHealthy=[
            f"Link pcx-asked has been {state} for an hour." for state in ("pending", "unmanaged")
        ],
    ).check(tmp_path)


def test_a_hold_silences_its_link_only(estate, metrics, tmp_path):
    estate.unroute(LINK, "ci")
    estate.unroute("app-to-db", "app")
    [name] = {link.stack for link in estate.topology().peerings if link.name == LINK}
    plan = stack_plan(held_items=(HeldItem(LINK, "hold", "incident 7"),))
    text = metrics(plan=replace(plan, stacks=(replace(plan.stacks[0], name=name),)))
    Timeline().scrape(text, minutes=62).expect(
        LinkDown="Link app-to-db between app and db is down."
    ).check(tmp_path)


def test_refusals_failed_changes_and_lasting_drift_warn(metrics, tmp_path):
    repair = (ItemPlan("update", LINK, "", (route("outside"),)),)
    (
        Timeline()
        .scrape(metrics(plan=stack_plan(refusal=Refusal("deletes", (), "", None))), minutes=17)
        .expect(StackRefused=f"Stack {STACK} is refused.")
        .scrape(metrics(plan=denied(LINK, "inventory")), minutes=17)
        .expect(RoundsFailing=f"Rounds keep meeting the error engine_failed in {STACK}.")
        .scrape(repaired := metrics(plan=stack_plan(items=repair)), minutes=6)
        .expect()
        .scrape(repaired, minutes=56)
        .expect(DriftPersists=f"Each round of the last hour has found outside changes in {STACK}.")
        .check(tmp_path)
    )


def test_a_broken_flow_and_an_untold_one_are_told_apart(metrics, tmp_path):
    cloud = with_broken_flows(tmp_path / "flows")
    cloud.cloud.denied["labs"] = "vpcs"
    checked = cloud.check(flow("app", "db"), flow("db", "app", "denied"), flow("dev", "db"))
    Timeline().scrape(metrics(checked=checked), minutes=22).expect(
        FlowBroken="Traffic from db to app is not denied, as payments promises.",
        FlowUntold="The flow from dev to db in payments cannot be judged.",
        RoundsFailing="Rounds keep meeting the error aws_failed.",
    ).check(tmp_path)


def test_a_stalled_sync_a_stuck_round_and_a_dead_pod_show(metrics, tmp_path):
    text = metrics()
    stale = "git-sync has stalled, and Moorings stays at commit unknown."
    dead = "Moorings is not running, or cannot be scraped."
    (
        Timeline()
        .scrape(text, minutes=70)
        .expect()
        .scrape(text, minutes=22, git="error")
        .expect(InventoryStale=stale)
        .scrape(text, minutes=3, git="success")
        .expect()
        .scrape(text, minutes=22, git=None)
        .expect(InventoryStale=stale)
        .scrape(text, minutes=62, rounds_end=False)
        .expect(RoundsStalled="moorings-0 has not finished a round for 45 minutes or more.")
        .scrape(None, minutes=17)
        .expect(Down=dead)
        .scrape(text, minutes=3)
        .expect()
        .scrape(minutes=17)
        .expect(Down=dead)
        .check(tmp_path)
    )
