"""A problem about one zone, record, member, script or job carries that item's name."""

import pytest

from moorings.problems import UNNAMED
from moorings.report.problems import problem_json
from tests.support.cloudflare import Estate, entry, record, script
from tests.support.cloudflare_desk import DNS, RESOURCES, USERS, open_desk

pytestmark = pytest.mark.slow

WWW = record("www", "www", "A", "192.0.2.1")
ROUTE = {"identifier": "api", "pattern": "shop.example/*", "script_name": "edge"}
JOB = {"destination_conf": "s3://logs", "dataset": "http_requests"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path / "inventory", monkeypatch) as desk:
        yield desk


def shop(**fields):
    return entry("zone", "shop-example", zone="Shop.Example.", **fields)


def named(desk, estate, stack):
    return {problem.code: problem.items for problem in desk.desire(estate, stack).problems}


@pytest.mark.parametrize(
    ("entries", "code", "items"),
    [
        ([shop(plan="gold")], "invalid_value", ["shop.example"]),
        ([shop(settings={"ssl": "maybe"})], "invalid_value", ["shop.example"]),
        ([shop(workers=[ROUTE])], "undeclared_script", ["shop.example"]),
        ([shop(workers=[ROUTE])], "script_not_found", ["shop.example"]),
        ([script(commit="main")], "invalid_value", ["edge-script-worker-script"]),
        ([script(commit="c" * 40)], "script_not_found", ["edge-script-worker-script"]),
        (
            [script(), script() | {"identifier": "twin"}],
            "duplicate_identifier",
            [UNNAMED, "edge-script-worker-script", "twin-worker-script"],
        ),
        ([entry("logpush_job", "web")], "missing_field", ["web-logpush-job"]),
        (
            [entry("logpush_job", "web", zone="gone.example", **JOB)],
            "zone_not_found",
            ["web-logpush-job"],
        ),
        ([entry("tunnel", "web")], "unknown_kind", [UNNAMED]),
    ],
)
def test_a_namespaces_entry_is_named(desk, entries, code, items):
    assert named(desk, Estate().namespace(*entries), RESOURCES)[code] == tuple(items)


@pytest.mark.parametrize(
    ("other", "code", "records"),
    [
        (record("api", "api", "A", "nowhere"), "invalid_value", ["api"]),
        (record("www", "api", "A", "192.0.2.2"), "duplicate_identifier", ["www"]),
        (record("api", "www", "CNAME", "a.example"), "record_clash", ["api", "www"]),
    ],
)
def test_a_faulty_record_is_named_without_its_zone(desk, other, code, records):
    items = tuple(f"corp.example/{name}" for name in records)
    assert named(desk, Estate().zone_file(WWW, other), DNS) == {code: items}


def test_a_record_that_a_live_one_blocks_is_named_alone(desk):
    estate = desk.hold(Estate().zone_file(WWW), DNS)
    theirs = {"id": "theirs", "name": "api.corp.example", "type": "A", "content": "192.0.2.9"}
    desk.store.collection("dns_records", "corp.example")["theirs"] = theirs
    estate.zone_file(WWW, record("api", "api", "CNAME", "a.example"))
    assert named(desk, estate, DNS) == {"unmanaged_record": ("corp.example/api",)}


def test_members_are_named(desk):
    estate = Estate().member("ana", "Administator").member("bo", "DNS", email="Bo@else.example")
    assert named(desk, estate.member("cy", "DNS"), USERS) == {
        "unknown_role": ("ana@example.com",),
        "domain_not_allowed": ("bo@else.example",),
    }
    assert problem_json(desk.error(estate, USERS))["items"] == ["ana@example.com"]


def test_a_fault_of_the_whole_account_names_no_item(desk):
    desk.secrets["cloudflare"]["acme"]["api_token"] = "revoked-token"
    assert named(desk, Estate().namespace(shop()), RESOURCES) == {"cloudflare_denied": ()}
