"""Cloudflare's plans, quotas and spellings are met in the plan, not halfway through an apply."""

import pytest

from moorings.contract.names import urn
from moorings.engine.automation.jobs import Step
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.script_syntax import is_module
from moorings.problems import Failure
from tests.support.cloudflare import (
    Estate,
    addresses,
    custom_certificate,
    entry,
    issued,
    record,
)
from tests.support.cloudflare_desk import DNS, RESOURCES, open_desk

pytestmark = pytest.mark.slow

CORP, SHOP = "corp.example", "shop.example"
ENTERPRISE = {"legacy_id": "enterprise"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


@pytest.mark.parametrize(
    "live", [{"plan": ENTERPRISE}, {"status": "pending", "plan_pending": ENTERPRISE}]
)
def test_an_enterprise_zone_is_not_emptied_before_it_can_be_deleted(desk, live):
    estate = desk.hold(Estate().zone_file(*addresses(1)), DNS).without("/zones")
    desk.store.zones[CORP].update(live)
    assert desk.error(estate, DNS).code == "enterprise_zone"
    assert desk.isolated(estate, DNS) == ({CORP, f"{CORP}/host-0"}, set())
    desk.store.zones[CORP].update(plan={"legacy_id": "free"}, plan_pending=None)
    assert desk.isolated(estate, DNS) == (set(), {CORP, f"{CORP}/host-0"})


def test_the_plan_that_a_pending_zone_has_ordered_is_no_drift(desk):
    estate = desk.hold(Estate().zone_file(plan="enterprise"), DNS)

    def drifts():
        found = desk.integration(DNS).drift(desk.context(estate), desk.state(DNS), [])
        return [drift.field for drift in found]

    assert drifts() == ["plan"]
    desk.store.zones[CORP].update(status="pending", plan_pending=ENTERPRISE)
    assert drifts() == []


def test_an_international_zone_that_someone_else_made_is_found(desk):
    desk.add_zone("bücher.example")
    estate = Estate().zone_file(zone="xn--bcher-kva.example")
    assert desk.error(estate, DNS).code == "unmanaged_resource"


def test_new_records_beyond_the_zones_quota_are_held_alone(desk):
    estate = desk.hold(Estate().zone_file(*addresses(2)), DNS)
    theirs = {str(n): {"id": str(n), "name": f"t{n}.{CORP}", "type": "TXT"} for n in range(197)}
    desk.store.collection("dns_records", CORP).update(theirs)
    estate.zone_file(record("host-0", "h0", "CNAME", "lb.example"), *addresses(5)[1:])
    error = desk.error(estate, DNS)
    assert (error.code, "may have 200 records" in error.message) == ("record_quota", True)
    assert desk.isolated(estate, DNS) == ({f"{CORP}/host-3", f"{CORP}/host-4"}, set())
    desk.store.zones[CORP]["plan"] = {"legacy_id": "pro"}
    assert desk.isolated(estate, DNS) == (set(), set())


@pytest.mark.parametrize(("plan", "held"), [("free", [f"{CORP}/host-200"]), ("enterprise", [])])
def test_a_new_zone_has_the_quota_of_its_declared_plan(desk, plan, held):
    problems = desk.desire(Estate().zone_file(*addresses(201), plan=plan), DNS).problems
    assert [name for problem in problems for name in problem.items] == held


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("export default { fetch() {} }", True),
        ("var a={fetch(){s.addEventListener('x',f)}};export{a as default};", True),
        ("addEventListener('fetch', e => e.respondWith(module.exports.f()))", False),
        ("// export default {}\naddEventListener('fetch', f)", False),
        ("addEventListener('fetch', () => new Response(`\nexport const a = ${1}`))", False),
    ],
)
def test_a_module_is_told_from_a_service_worker(text, expected):
    assert is_module(text) == expected


@pytest.fixture
def legacy(desk):
    """An applied legacy certificate of two hosts: the inventory, and its key in the state."""
    hosts = [SHOP, f"www.{SHOP}"]
    desk.secrets["tls"]["shop"]["certificate"] = text = issued(30, *hosts)[0]
    own = [custom_certificate(type="legacy_custom")]
    zone = entry("zone", "shop", zone=SHOP, custom_ssl_certificates=own)
    estate = desk.hold(Estate().namespace(zone), RESOURCES)
    [stored] = (r for r in desk.state(RESOURCES).cloud.values() if r.type == types.CERTIFICATE)
    stored.inputs.update(type="legacy_custom", certificate=text)
    raws = desk.state(RESOURCES).raw_resources
    entries = [raw | {"outputs": raw["inputs"] | {"__meta": ""}} for raw in raws]
    desk.states[RESOURCES] = desk.state(RESOURCES).edited(entries)
    live = {"id": stored.id, "type": "legacy_custom", "hosts": hosts, "bundle_method": "optimal"}
    desk.store.collection("custom_certificates", SHOP)[stored.id] = live
    return estate, stored.key


def test_a_legacy_certificate_is_uploaded_in_place_until_that_has_worked(desk, legacy):
    estate, _ = legacy
    assert desk.desire(estate, RESOURCES).clearings == []
    desk.secrets["tls"]["shop"]["certificate"], expiry = issued(90, SHOP, f"*.{SHOP}")
    desk.stand_in.refuse("PATCH", ".*")
    with pytest.raises(Failure) as raised:
        desk.desire(estate, RESOURCES).clearings[0].carry_out()
    assert raised.value.problems[0].items == (SHOP,)
    desired = desk.desire(estate, RESOURCES)
    desired.clearings[0].carry_out()
    live = desk.store.one("custom_certificates", SHOP)
    assert (live["expires_on"], live["bundle_method"]) == (expiry, "optimal")
    for item in desired.items:
        desk.state(RESOURCES).items[item.key] = item.model_validate_json(item.model_dump_json())
    assert desk.desire(estate, RESOURCES).clearings == []


@pytest.mark.parametrize(
    ("hosts", "is_refused"), [((SHOP, f"*.{SHOP}"), False), ((f"www.{SHOP}",), True)]
)
def test_a_renewal_needs_consent_only_if_it_drops_a_host(desk, legacy, hosts, is_refused):
    estate, key = legacy
    desk.secrets["tls"]["shop"]["certificate"] = issued(90, *hosts)[0]
    steps = [Step("clear", urn(RESOURCES, *key), key.type)]
    assert bool(desk.plan(estate, RESOURCES, steps=steps)[1]) == is_refused
    estate.approve(("cloudflare_custom_ssl", "own-cert"))
    assert desk.plan(estate, RESOURCES, steps=steps)[1] is None
