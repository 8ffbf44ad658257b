"""Which changes to records, zones, logs and members need consent."""

import pytest

from moorings.contract.names import urn
from moorings.engine.automation.jobs import Step
from moorings.integrations.cloudflare import types
from tests.support.cloudflare import ACME, Estate, addresses, entry, record
from tests.support.cloudflare_desk import DNS, RESOURCES, USERS, open_desk

pytestmark = pytest.mark.slow

APEX = record("vital", "@", "A", "192.0.2.1")
MAIL = record("vital", "@", "MX", "mx.example.net", priority=10)
DELEGATION = record("vital", "lab", "NS", "ns.example.net")
SIGNER = record("vital", "lab", "DS", "2371 13 2 ABCD")
SHOP = "shop.example"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


def needed(desk, estate, stack, *steps):
    """The approvals that the refusal prints, once they have been seen to work."""
    if (refusal := desk.plan(estate, stack, steps=steps)[1]) is None:
        return []
    assert desk.plan(estate.approve(*refusal.approvals), stack, steps=steps)[1] is None
    return [*refusal.approvals]


def step(op, stack, token, name, **live):
    return Step(op, urn(stack, token, name), token, live=live)


def changed(desk, before, after):
    estate = desk.hold(Estate().zone_file(*addresses(9), *before), DNS)
    estate.files[ACME]["enableDeletion"] = True
    return estate.zone_file(*addresses(9), *after)


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ([APEX], [record("text", "@", "TXT", "stays")], "corp.example/address"),
        ([record("vital", "Corp.Example.", "CNAME", "lb.example")], [], "corp.example/address"),
        ([APEX, record("six", "@", "AAAA", "::1")], [], "corp.example/address"),
        ([APEX], [APEX | {"name": "www"}], "corp.example/address"),
        ([MAIL], [MAIL | {"name": "mail"}], "corp.example/MX"),
        ([MAIL, MAIL | {"identifier": "eu", "name": "eu"}], [MAIL], "eu.corp.example/MX"),
        ([DELEGATION], [], "lab.corp.example/NS"),
        ([SIGNER | {"identifier": "ds"}, DELEGATION], [DELEGATION], "lab.corp.example/DS"),
    ],
)
def test_the_last_vital_record_of_a_name_needs_its_own_approval(desk, before, after, name):
    assert needed(desk, changed(desk, before, after), DNS) == [("cloudflare_last_record", name)]


@pytest.mark.parametrize(
    ("before", "after", "is_refused"),
    [
        (APEX, APEX | {"type": "CNAME", "value": "lb.example"}, False),
        (APEX, APEX | {"type": "TXT"}, True),
        (DELEGATION, record("other", "lab", "CNAME", "lb.example"), True),
    ],
)
def test_a_change_of_type_is_free_only_within_a_kind(desk, before, after, is_refused):
    replacing = step("replace", DNS, types.RECORD, "corp.example/vital")
    assert bool(needed(desk, changed(desk, [before], [after]), DNS, replacing)) == is_refused


POOL = [record(f"pool-{n}", "www", "A", f"192.0.2.{n}") for n in range(12)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([MAIL], [MAIL | {"identifier": "new", "value": "other.example.net"}]),
        ([MAIL, MAIL | {"identifier": "backup", "value": "other.example.net"}], [MAIL]),
        ([APEX], [record("six", "@", "AAAA", "::1")]),
        ([record("text", "@", "TXT", "goes")], []),
        (POOL, [record("alias", "www", "CNAME", "lb.example")]),
        (POOL, [record(f"new-{n}", "www", "A", f"198.51.100.{n}") for n in range(12)]),
    ],
)
def test_records_that_lose_nothing_vital_go_freely(desk, before, after):
    assert needed(desk, changed(desk, before, after), DNS) == []


def test_a_mass_deletion_names_the_vital_records_in_it_and_takes_one_approval(desk):
    estate = changed(desk, [MAIL], []).zone_file(*addresses(1))
    assert "with the last MX record of corp.example" in desk.plan(estate, DNS)[1].reason
    assert needed(desk, estate, DNS) == [("cloudflare_zone_records", "corp-zone")]


def shop(**fields):
    return entry("zone", "shop-example", zone=SHOP, **fields)


def job(**fields):
    return entry("logpush_job", "job", dataset="audit_logs", destination_conf="s3://a", **fields)


@pytest.mark.parametrize(
    ("declared", "token", "name", "live", "approval"),
    [
        (shop(type="partial"), types.ZONE, SHOP, {"type": "full"}, "zone_type"),
        (shop(type="full"), types.ZONE, SHOP, {"type": "full"}, None),
        (shop(), types.ZONE, SHOP, {"type": "partial"}, None),
        (job(enabled=False), types.JOB, "job", {"enabled": True}, "logpush_job"),
        (job(enabled=True), types.JOB, "job", {"enabled": False}, None),
        (job(), types.JOB, "job", {"enabled": True}, None),
        (
            shop(settings={"ssl": "off"}),
            *(types.SETTING, f"{SHOP}/ssl", {"value": "full"}, "zone_settings_override"),
        ),
        (
            shop(settings={"universal_ssl": "off"}),
            *(types.UNIVERSAL_SSL, SHOP, {"enabled": True}, "zone_settings_override"),
        ),
    ],
)
def test_an_update_that_cuts_a_service_needs_consent(desk, declared, token, name, live, approval):
    estate = desk.hold(Estate().namespace(declared), RESOURCES)
    wanted = [(f"cloudflare_{approval}", declared["identifier"])] if approval else []
    assert needed(desk, estate, RESOURCES, step("update", RESOURCES, token, name, **live)) == wanted


@pytest.mark.parametrize("is_on", [True, False])
def test_a_create_that_turns_off_what_a_zone_has_needs_consent(desk, is_on):
    estate = desk.hold(Estate().namespace(shop()), RESOURCES)
    zone_id = desk.store.zones[SHOP]["id"]
    desk.store.collection("logs/control/retention/flag", SHOP)[zone_id] = {"flag": is_on}
    desk.store.collection("ssl/universal/settings", SHOP)[zone_id] = {"enabled": is_on}
    retention = entry("logpull_retention", "kept", zone=SHOP, enabled=False)
    estate.namespace(shop(settings={"universal_ssl": "off"}), retention)
    assert [name for _, name in needed(desk, estate, RESOURCES)] == ["kept", "shop-example"] * is_on


def test_a_new_zone_is_free_and_a_vanished_one_is_not(desk):
    estate = Estate().zone_file()
    assert needed(desk, estate, DNS) == []
    desk.hold(estate, DNS)
    desk.stand_in.delete_zone(desk.store.zones["corp.example"]["id"])
    making = step("create", DNS, types.ZONE, "corp.example")
    assert needed(desk, estate, DNS, making) == [("cloudflare_zone", "corp-zone")]


def test_a_zone_that_was_added_again_by_hand_is_held_until_that_one_is_deleted(desk):
    estate = desk.hold(Estate().zone_file(), DNS)
    desk.stand_in.delete_zone(desk.store.zones["corp.example"]["id"])
    theirs = desk.add_zone("corp.example")
    assert desk.error(estate, DNS).remedy.startswith("Delete the new zone")
    desk.stand_in.delete_zone(theirs["id"])
    making = step("create", DNS, types.ZONE, "corp.example")
    assert needed(desk, estate, DNS, making) == [("cloudflare_zone", "corp-zone")]


@pytest.mark.parametrize(("scope", "is_refused"), [("0123", False), ("zone.4567", True)])
def test_new_roles_overwrite_access_to_one_zone_only_with_consent(desk, scope, is_refused):
    estate = desk.hold(Estate().member("ana", "DNS"), USERS).member("ana", "Analytics")
    group = {"scope": {"key": f"com.cloudflare.api.account.{scope}"}}
    desk.store.one("members")["policies"] = [{"access": "allow", "resource_groups": [group]}]
    updating = step("update", USERS, types.MEMBER, "ana@example.com")
    wanted = [("cloudflare_account_member", "ana")] * is_refused
    assert needed(desk, estate, USERS, updating) == wanted
