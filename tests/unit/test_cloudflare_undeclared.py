"""What keeps its live value, what returns to its default, and the TXT values of packs."""

import inspect
import json

import pulumi_cloudflare
import pytest

from moorings.integrations.cloudflare import components, types
from moorings.integrations.cloudflare.item import CloudflareItem
from moorings.sandbox.cloudflare.contract import KINDS
from tests.support.cloudflare import ACME, Estate, entry, pack, record, script
from tests.support.cloudflare_desk import DNS, RESOURCES, open_desk

pytestmark = pytest.mark.slow

SHOP, CORP = "shop.example", "corp.example"
NAME = f"_acme-challenge.{SHOP}"

# What the program sends from a file or from the cloud, and what an update cannot erase.
SENT = {
    types.ACCOUNT: "settings managed_by unit",
    types.MEMBER: "email roles policies status",
    types.ZONE: "account name type",
    types.SUBSCRIPTION: "rate_plan",
    types.SETTING: "setting_id value enabled",
    types.UNIVERSAL_SSL: "enabled",
    types.RECORD: "name type ttl content data priority proxied include_shadow_metadata",
    types.ROUTE: "pattern script",
    types.PACK: "type hosts validation_method validity_days certificate_authority "
    "cloudflare_branding",
    types.CERTIFICATE: "type certificate private_key bundle_method geo_restrictions",
    types.SCRIPT: "script_name bindings bindings_inherit keep_bindings force "
    # These describe the code of one upload, which the file declares.
    "content content_file content_sha256 content_type body_part main_module files exports "
    "assets keep_assets annotations migrations package_dependencies",
    types.CHALLENGE: "destination_conf",
    types.JOB: "destination_conf ownership_challenge dataset name enabled logpull_options "
    "frequency filter kind",
    types.RETENTION: "flag",
}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


def shop(**fields):
    return entry("zone", "shop-example", zone=SHOP, **fields)


def item_of(desk, estate, stack, kind):
    [found] = [item for item in desk.desire(estate, stack).items if item.spec.kind == kind]
    return found


def recording(desk, stack, item):
    """As the first step of an update does, even of one that then fails."""
    desk.state(stack).items[item.key] = CloudflareItem.model_validate_json(item.model_dump_json())
    return item


@pytest.mark.parametrize("token", types.TYPES)
def test_every_argument_of_the_sdk_is_either_sent_or_kept(token):
    name = token.rpartition(":")[2]
    arguments = {*inspect.signature(getattr(pulumi_cloudflare, f"{name}Args")).parameters}
    kept = {*components._NEVER_DECLARED.get(token, "").split()}
    assert arguments - {"zone_id", "account_id"} == {*SENT.get(token, "value").split(), *kept}
    assert kept - {"standalone"} <= {*KINDS[name].arguments}


@pytest.mark.parametrize("declared", [{}, {"proxied": False}])
def test_proxying_by_hand_is_undone_only_if_the_file_says_so(desk, declared):
    estate = desk.hold(Estate().zone_file(record("www", "www", "A", "192.0.2.1", **declared)), DNS)
    desk.store.one("dns_records", CORP).update(proxied=True, ttl=1)
    assert ("record/corp.example/www" in desk.desire(estate, DNS).settled) == (not declared)
    drifts = desk.integration(DNS).drift(desk.context(estate), desk.state(DNS), [])
    assert [drift.field for drift in drifts] == (["ttl", "proxied"] if declared else [])


def test_a_field_that_is_taken_out_returns_to_its_default_also_after_a_failed_update(desk):
    www = record("www", "www", "A", "192.0.2.1", ttl=1)
    estate = desk.hold(Estate().zone_file(www | {"proxied": True}), DNS).zone_file(www)
    for _ in range(2):
        item = recording(desk, DNS, item_of(desk, estate, DNS, "record"))
        assert (item.spec.proxied, item.spec.omitted, item.spec.by_hand) == (False, set(), {})
        assert item.key not in desk.desire(estate, DNS).settled


def test_a_variable_that_is_taken_out_goes_also_after_a_failed_update(desk):
    estate = desk.hold(Estate().namespace(script(vars=[{"name": "OURS", "text": "x"}])), RESOURCES)
    live = [{"type": "plain_text", "name": name, "text": "x"} for name in ("OURS", "THEIRS")]
    desk.store.one("workers/scripts")["bindings"] = live
    estate.namespace(script())
    for _ in range(2):
        item = recording(desk, RESOURCES, item_of(desk, estate, RESOURCES, "worker_script"))
        assert (item.spec.by_hand["variables"], item.spec.omitted) == ({"THEIRS": "x"}, set())


def test_undoing_an_edit_of_a_script_keeps_its_secrets(desk):
    estate = desk.hold(Estate().namespace(script()), RESOURCES)
    live = desk.store.one("workers/scripts")
    live["bindings"] = [{"type": "secret_text", "name": "TOKEN"}]
    assert "bindings" in item_of(desk, estate, RESOURCES, "worker_script").spec.omitted
    live["etag"] = "of other code"
    spec = item_of(desk, estate, RESOURCES, "worker_script").spec
    assert (spec.by_hand["keep_bindings"], spec.omitted) == (["secret_text"], set())


def test_an_unwritten_switch_gets_no_resource_and_loses_none(desk):
    estate = Estate().namespace(shop(argo={"tiered_caching": True}))
    assert item_of(desk, estate, RESOURCES, "zone").spec.switches == {types.TIERED_CACHING: True}
    both = shop(argo={"tiered_caching": True, "smart_routing": False})
    desk.hold(Estate().namespace(both), RESOURCES)
    assert desk.plan(estate, RESOURCES) == ((), None)
    assert types.SMART_ROUTING in item_of(desk, estate, RESOURCES, "zone").spec.omitted


def test_two_factor_login_stays_when_its_field_is_taken_out_and_the_plan_says_so(desk):
    estate = Estate().namespace()
    estate.files[ACME]["enforceTwofactor"] = True
    desk.store.account["settings"]["enforce_twofactor"] = True
    del desk.hold(estate, RESOURCES).files[ACME]["enforceTwofactor"]
    assert [p.code for p in desk.desire(estate, RESOURCES).problems] == ["setting_stays"]
    item = recording(desk, RESOURCES, item_of(desk, estate, RESOURCES, "account"))
    assert item.spec.omitted == {"enforce_twofactor"}
    desk.store.account["name"] = "Acme, Inc."
    context = desk.context(estate.without("/namespaces"))
    assert desk.integration(RESOURCES).drift(context, desk.state(RESOURCES), []) == []


def published_when(desk, estate, *asked):
    """The outputs of an apply at which each pack asks for these values of the apex."""
    state = desk.state(RESOURCES)
    ids = [found for key, found in state.ids.items() if key.type == types.PACK]
    for found, values in zip(ids, asked, strict=True):
        records = [{"txt_name": NAME, "txt_value": value} for value in values]
        desk.store.collection("ssl/certificate_packs", SHOP)[found] = {
            "validation_records": records
        }
    item = recording(desk, RESOURCES, item_of(desk, estate, RESOURCES, "zone"))
    outputs = state.items[item.key].outputs(state.cloud)
    return {key: json.loads(text)[NAME] for key, text in outputs.items()}


def test_both_values_of_a_host_and_its_wildcard_are_published_and_then_kept(desk):
    both = pack("both", SHOP, f"*.{SHOP}")
    estate = desk.hold(Estate().namespace(shop(certificates=[both])), RESOURCES)
    for asked in ("ba", "b", ""):
        assert published_when(desk, estate, asked) == {
            "validation_records": "b",
            "all_validation_records": ["a", "b"],
        }


def test_two_packs_get_the_second_key_unless_they_were_active_before_it_existed(desk):
    packs = [pack(name, SHOP, f"{name}.{SHOP}") for name in "ab"]
    estate = desk.hold(Estate().namespace(shop(certificates=packs)), RESOURCES)
    for asked in (("b", "a"), ("", "")):
        assert published_when(desk, estate, *asked) == {
            "validation_records": "a",
            "all_validation_records": ["a", "b"],
        }
    zone = desk.state(RESOURCES).items[f"zone/{SHOP}"]
    earlier = tuple(one.but(all_validation={}) for one in zone.spec.packs)
    recording(desk, RESOURCES, zone.with_spec(zone.spec.but(packs=earlier)))
    assert published_when(desk, estate, "", "") == {"validation_records": "a"}


def test_a_template_that_uses_the_second_key_always_gets_it(desk):
    template = {"provider": "generic-secret", "data": {"all": "{{ all_validation_records }}"}}
    zone = shop(certificates=[pack("one", SHOP)], output_format=template)
    estate = desk.hold(Estate().namespace(zone), RESOURCES)
    assert published_when(desk, estate, "a")["all_validation_records"] == ["a"]


def test_a_key_that_leaves_a_setting_is_reset_or_said_to_stay(desk):
    written = {"security_header": {"enabled": True, "preload": True}, "aegis": {"pool_id": "a"}}
    estate = desk.hold(Estate().namespace(shop(settings=written)), RESOURCES)
    live = {"enabled": True, "preload": True, "nosniff": True}
    desk.store.collection("settings", SHOP).update(
        security_header={"value": {"strict_transport_security": live}},
        aegis={"value": {"pool_id": "a"}},
    )
    estate.namespace(shop(settings={"security_header": {"enabled": True}, "aegis": {}}))
    assert [p.code for p in desk.desire(estate, RESOURCES).problems] == ["setting_stays"]
    for _ in range(2):
        item = recording(desk, RESOURCES, item_of(desk, estate, RESOURCES, "zone"))
        assert item.spec.by_hand["settings"] == {
            "security_header": {"strict_transport_security": live | {"preload": False}},
            "aegis": {"pool_id": "a"},
        }
    live["preload"] = False
    assert item_of(desk, estate, RESOURCES, "zone").spec.withdrawn == ()
