"""What `drift` and `repair` find of a zone's parts, scripts and jobs, whatever their status."""

from dataclasses import replace

import pytest

from moorings.integrations.cloudflare import types
from moorings.problems import Failure
from tests.support.cloudflare import Estate, custom_certificate, entry, pack, script
from tests.support.cloudflare_desk import RESOURCES, open_desk

pytestmark = pytest.mark.slow

SHOP = "shop.example"
ROUTE = {"identifier": "api", "pattern": f"{SHOP}/*", "script_name": "edge"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


@pytest.fixture
def estate(desk):
    parts = {"workers": [ROUTE], "custom_ssl_certificates": [custom_certificate()]}
    parts |= {"certificates": [pack("web", SHOP)], "settings": {"http3": "on"}}
    zone = entry("zone", "shop", zone=SHOP, argo={"smart_routing": True}, **parts)
    job = entry("logpush_job", "job", zone=SHOP, dataset="dns_logs", destination_conf="s3://a")
    worker = script(vars=[{"name": "A", "text": "a"}])
    return desk.hold(Estate().namespace(zone, worker, job | {"enabled": True}), RESOURCES)


def resource_of(desk, token):
    [found] = (r for key, r in desk.state(RESOURCES).cloud.items() if key.type == token)
    return found


def put(desk, token, path, key=None, **fields):
    key = key or resource_of(desk, token).id
    desk.store.collection(path, SHOP)[key] = live = {"id": key, **fields}
    return live


def test_drift_covers_a_zones_parts_variables_and_jobs(desk, estate):
    def drifts():
        found = desk.integration(RESOURCES).drift(desk.context(estate), desk.state(RESOURCES), [])
        return {(drift.kind, drift.noun, drift.field) for drift in found}

    route = put(desk, types.ROUTE, "workers/routes", pattern=ROUTE["pattern"], script="edge")
    order = put(desk, types.PACK, "ssl/certificate_packs", status="pending_validation")
    custom = put(desk, types.CERTIFICATE, "custom_certificates", bundle_method="optimal")
    job = put(desk, types.JOB, "logpush/jobs", dataset="dns_logs", enabled=True, name="by-hand")
    setting = put(desk, types.SETTING, "settings", "http3", value="on")
    argo = put(desk, None, "argo/smart_routing", desk.store.zones[SHOP]["id"], value="on")
    variable = {"type": "plain_text", "name": "A", "text": "a"}
    desk.store.one("workers/scripts")["bindings"] = [variable]
    put(desk, None, "ssl/certificate_packs", "universal", type="universal")
    assert drifts() == set()

    route["script"], order["status"], custom["status"] = "other", "validation_timed_out", "deleted"
    job["enabled"], setting["value"], argo["value"], variable["text"] = False, "off", "off", "b"
    put(desk, None, "logpush/jobs", "theirs")
    assert drifts() == {
        ("changed", "worker route", "script"),
        ("changed", "certificate pack", "status"),
        ("missing", "custom certificate", ""),
        ("changed", "logpush job", "enabled"),
        ("changed", "setting", "value"),
        ("changed", "smart routing setting", "value"),
        ("changed", "worker script", "variable A"),
        ("unmanaged", "logpush job", ""),
    }


def test_a_failed_pack_is_ordered_again_once_it_is_deleted(desk, estate):
    live = put(desk, types.PACK, "ssl/certificate_packs", status="validation_timed_out")
    assert [problem.code for problem in desk.desire(estate, RESOURCES).problems] == ["pack_failed"]
    live["status"] = "deleted"
    desired = desk.desire(estate, RESOURCES)
    assert (desired.problems, desired.superseded) == ([], {resource_of(desk, types.PACK).key})


def test_repair_takes_nothing_that_is_deleted_or_other_and_admits_what_it_cannot_see(desk, estate):
    def locate(token, **sent):
        given = {"zoneId": desk.store.zones[SHOP]["id"], **sent}
        pending = replace(resource_of(desk, types.PACK), type=token, id="", inputs=given)
        state = desk.state(RESOURCES)
        with desk.integration(RESOURCES).locating(desk.context(estate), state) as look_up:
            return look_up(pending, None)

    hosts = [SHOP, "sni.cloudflaressl.com"]
    for status in ("deleted", "pending_deletion", "initializing"):
        put(desk, None, "ssl/certificate_packs", status, status=status, hosts=hosts)
    assert locate(types.PACK, hosts=[SHOP]) == "initializing"
    assert locate(types.PACK, hosts=[SHOP, f"a.{SHOP}"]) is None
    put(desk, None, "custom_certificates", "theirs", hosts=[f"theirs.{SHOP}"])
    assert locate(types.CERTIFICATE, type="sni_custom", certificate="ours") is None
    desk.store.collection("workers/scripts")["new"] = {"id": "new", "content": "// theirs"}
    found = [locate(types.SCRIPT, scriptName="new", content=text) for text in ("//", "// theirs")]
    assert found == [None, "new"]
    with pytest.raises(Failure) as raised:
        locate(types.CHALLENGE, destinationConf="s3://a")
    assert raised.value.problems[0].code == "not_supported"


def test_what_repair_found_and_someone_then_deleted_is_made_again(desk, estate):
    state, zone_id = desk.state(RESOURCES), desk.store.zones[SHOP]["id"]
    route = resource_of(desk, types.ROUTE)
    [raw] = (raw for raw in state.raw_resources if raw["urn"] == route.urn)
    entries = desk.integration(RESOURCES).entries_for_found(state.edited([]), raw, "found")
    assert [entry["id"] for entry in entries] == [f"{zone_id}/found"]
    desk.states[RESOURCES] = state.with_entries(entries)
    put(desk, None, "workers/routes", "found", pattern=ROUTE["pattern"], script="edge")
    assert desk.desire(estate, RESOURCES).superseded == set()
    desk.store.collection("workers/routes", SHOP).clear()
    assert desk.desire(estate, RESOURCES).superseded == {route.key}
