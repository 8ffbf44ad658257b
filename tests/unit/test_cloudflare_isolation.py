"""Which Cloudflare items a fault holds back, and that mending it as told frees them."""

import pytest

from moorings.integrations.cloudflare import types
from tests.support.cloudflare import (
    SHOP,
    Estate,
    custom_certificate,
    entry,
    pack,
    record,
    script,
)
from tests.support.cloudflare_desk import DNS, RESOURCES, USERS, open_desk

pytestmark = pytest.mark.slow

CORP = "corp.example"
WWW, OLD = record("www", "www", "A", "192.0.2.1"), record("old", "old", "A", "192.0.2.2")
NEW = record("new", "new", "A", "192.0.2.3")
NS, DS = record("ns", "lab", "NS", "ns.example.net"), record("ds", "lab", "DS", "1 13 2 ABCD")
ROUTE = {"identifier": "api", "pattern": "shop.example/*", "script_name": "edge"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


def corp(*identifiers):
    return {f"{CORP}/{identifier}" for identifier in identifiers}


def shop(**fields):
    return entry("zone", "shop-example", zone="shop.example", **fields)


def by_hand(desk, name, kind, content):
    live = {"id": "theirs", "name": f"{name}.{CORP}", "type": kind, "content": content, "ttl": 1}
    desk.store.collection("dns_records", CORP)["theirs"] = live


@pytest.mark.parametrize(
    ("written", "code", "held"),
    [
        ([WWW | {"type": "SPF"}], "invalid_value", ["www"]),
        ([WWW | {"ttl": "soon"}], "invalid_value", ["www"]),
        ([WWW | {"ttl": 30}], "invalid_value", ["www"]),
        ([WWW | {"proxeid": True}], "misspelt_field", ["www"]),
        ([WWW | {"identifier": None}], "missing_field", ["www", "(no usable identifier)"]),
        ([WWW | {"identifier": "web", "value": "nowhere"}], "invalid_value", ["www", "web"]),
        ([WWW, WWW | {"identifier": "twin"}], "duplicate_record", ["www", "twin"]),
        ([WWW, WWW | {"name": "api"}], "duplicate_identifier", ["www"]),
        ([WWW, record("alias", "www", "CNAME", "a.example")], "record_clash", ["www", "alias"]),
        ([WWW, NS | {"name": "www"}], "record_clash", ["www", "ns"]),
        ([WWW, DS], "missing_delegation", ["ds"]),
        ([WWW, record("self", "me", "CNAME", f"me.{CORP}")], "invalid_value", ["self"]),
        ([WWW, record("mx", "@", "MX", "192.0.2.1", priority=1)], "invalid_value", ["mx"]),
        ([WWW, NS, DS | {"value": "1 13 2 XY"}], "invalid_value", ["ds"]),
    ],
)
def test_a_faulty_record_holds_only_itself(desk, written, code, held):
    estate = desk.hold(Estate().zone_file(WWW, OLD), DNS).zone_file(*written, NEW)
    assert desk.isolated(estate, DNS) == (corp(*held), corp("old"))
    error = desk.error(estate, DNS)
    assert (error.code, error.origin.file) == (code, "data/zones/corp-zone.yml")
    assert desk.desire(estate.zone_file(WWW, NEW), DNS).problems == []


def test_a_record_below_a_delegation_is_warned_of_and_applied(desk):
    estate = desk.hold(Estate().zone_file(WWW), DNS)
    estate.zone_file(WWW, NS, record("deep", "a.b.lab", "TXT", "t"))
    desired = desk.desire(estate, DNS)
    assert corp("deep") <= {item.name for item in desired.items}
    [warning] = desired.problems
    assert (warning.code, warning.severity) == ("record_below_delegation", "warning")
    assert desk.isolated(estate, DNS) == (set(), set())


@pytest.mark.parametrize("written", ["www", {"identifier": "web", "name": "not a name"}])
def test_a_record_that_could_be_any_keeps_those_that_seem_removed(desk, written):
    estate = desk.hold(Estate().zone_file(WWW, OLD), DNS).zone_file(written, OLD, NEW)
    held, deleted = desk.isolated(estate, DNS)
    assert (held & corp("www", "old", "new"), deleted) == (corp("www"), set())


def test_a_faulty_record_gives_its_resource_to_no_other_and_stops_what_it_is_in_the_way_of(desk):
    estate = desk.hold(Estate().zone_file(WWW), DNS)
    faulty = WWW | {"ttl": 5}
    estate.zone_file(faulty, NEW | {"name": "www"})
    assert desk.isolated(estate, DNS) == (corp("www"), set())
    estate.zone_file(faulty | {"name": "web"}, record("alias", "www", "CNAME", "a.example"))
    assert desk.isolated(estate, DNS) == (corp("www", "alias"), set())


def test_records_that_wait_for_each_other_are_held_alone(desk):
    def alias(identifier, name):
        return record(identifier, name, "CNAME", f"{identifier}.example")

    estate = desk.hold(
        Estate().zone_file(WWW, WWW | {"identifier": "b", "value": "192.0.2.9"}), DNS
    )
    by_hand(desk, "www", "TXT", "theirs")
    estate.zone_file(alias("alias", "www"), NEW)
    assert desk.isolated(estate, DNS) == (corp("alias", "www", "b"), set())
    assert desk.error(estate, DNS).code == "unmanaged_record"
    del desk.store.collection("dns_records", CORP)["theirs"]
    assert desk.isolated(estate, DNS) == (set(), corp("www"))


@pytest.mark.parametrize(
    ("theirs", "ours", "is_blocked"),
    [
        (("lab", "NS", "ns.example.net"), record("r", "lab", "TXT", "t"), True),
        (("lab", "NS", "ns.example.net"), record("r", "a.lab", "A", "192.0.2.1"), True),
        (("lab", "NS", f"ns.lab.{CORP}"), record("r", "ns.lab", "A", "192.0.2.1"), False),
        (("lab", "NS", "ns.example.net"), DS, False),
        (("a.lab", "A", "192.0.2.1"), NS, True),
    ],
)
def test_a_delegation_made_by_hand_counts_too(desk, theirs, ours, is_blocked):
    estate = desk.hold(Estate().zone_file(), DNS).zone_file(ours)
    by_hand(desk, *theirs)
    assert [p.code for p in desk.desire(estate, DNS).problems] == ["unmanaged_record"] * is_blocked


def test_glue_and_the_apexs_name_servers_are_no_fault(check):
    glue = NS | {"value": f"ns.lab.{CORP}"}, record("glue", "ns.lab", "A", "192.0.2.1")
    apex = NS | {"identifier": "apex", "name": "@"}, record("text", "@", "TXT", "t")
    assert check(Estate().zone_file(*glue, DS, *apex, WWW)) == ()


def test_a_ds_record_keeps_its_last_ns_record_and_goes_before_it(desk):
    estate = desk.hold(Estate().zone_file(DS, NS), DNS)
    assert desk.isolated(estate.zone_file(DS), DNS) == (corp("ds", "ns"), set())
    desired = desk.desire(estate.zone_file(record("ds", "lab", "A", "192.0.2.1")), DNS)
    assert desired.items[1].spec.slot == "ns"
    assert desired.deleted_first == {(types.RECORD, f"{CORP}/ds")}


def test_a_text_with_line_breaks_is_not_repeated(check):
    [problem] = check(Estate().zone_file(record("key", "key", "TXT", "v=DKIM1;\np=first")))
    assert ("line break" in problem.message, "DKIM" in problem.message) == (True, False)
    assert check(Estate().zone_file(record("key", "key", "TXT", "v=DKIM1; p=first"))) == ()


@pytest.mark.parametrize(
    "fields",
    [
        {"settings": {"ssl": "maybe"}},
        {"certificates": [pack("p", "shop.example") | {"certificate_authority": "digicert"}]},
        {"certificates": [pack("p", "shop.example") | {"validity_days": 30}]},
        {"workers": [ROUTE | {"pattern": "shop.example/*/a"}]},
        {"workers": [ROUTE | {"script_name": "missing"}]},
        {"custom_ssl_certificates": [custom_certificate()]},
    ],
)
def test_a_fault_in_a_zones_other_parts_holds_no_record(desk, fields):
    estate = desk.hold(Estate().namespace(shop(records=[WWW, OLD]), script()), RESOURCES)
    del desk.secrets["tls"]
    estate.namespace(shop(records=[WWW, NEW], **fields), script())
    assert desk.isolated(estate, RESOURCES) == ({"shop.example"}, {"shop.example/old"})


@pytest.mark.parametrize("fields", [{"plan": "gold"}, {"records": "none"}, {"provider": "zones"}])
def test_an_unreadable_zone_keeps_its_records(desk, fields):
    estate = desk.hold(Estate().namespace(shop(records=[WWW]), script()), RESOURCES)
    estate.namespace(shop() | fields, script())
    assert desk.isolated(estate, RESOURCES) == ({"shop.example", "shop.example/www"}, set())


@pytest.mark.parametrize("path", ["", "/dns_records"])
def test_a_failed_lookup_holds_one_zone(desk, path):
    other = entry("zone", "other", zone="other.example", records=[WWW])
    estate = desk.hold(Estate().namespace(shop(records=[WWW]), other, script()), RESOURCES)
    desk.stand_in.refuse("GET", desk.store.zones["shop.example"]["id"] + path)
    estate.namespace(shop(), other)
    held = {"shop.example", "shop.example/www"}
    assert desk.isolated(estate, RESOURCES) == (held, {"edge-script-worker-script"})


def test_a_bad_entry_holds_no_other_of_its_namespace(desk):
    estate = desk.hold(Estate().namespace(shop(), script(), script("gone")), RESOURCES)
    estate.namespace(shop(), script(commit="main"), entry("logpush_job", "job"))
    held = {"edge-script-worker-script", "job-logpush-job"}
    assert desk.isolated(estate, RESOURCES) == (held, {"gone-script-worker-script"})
    estate.namespace(shop(), script(), "gone")
    assert desk.isolated(estate, RESOURCES) == ({"gone-script-worker-script"}, set())
    estate.files[SHOP]["externalResources"][0]["resources"].pop()
    assert desk.desire(estate, RESOURCES).problems == []


def test_a_route_that_someone_else_made_is_not_taken(desk):
    estate = desk.hold(Estate().namespace(shop(), script()), RESOURCES)
    routes = desk.store.collection("workers/routes", "shop.example")
    routes["theirs"] = {"id": "theirs", "pattern": ROUTE["pattern"], "script": "edge"}
    estate.namespace(shop(workers=[ROUTE]), script())
    assert desk.error(estate, RESOURCES).code == "unmanaged_resource"
    routes.clear()
    assert desk.desire(estate, RESOURCES).problems == []


@pytest.mark.parametrize(
    ("file", "edit"),
    [
        ("/grants/DNS.yml", {"roles": []}),
        ("/grants/DNS.yml", {"roles": ["DSN"]}),
        ("/grants/DNS.yml", {"account": {"$ref": "/cloudflare/gone.yml"}}),
        ("/roles/DNS.yml", {"cloudflare_access": "all"}),
        ("/users/ana.yml", {"roles": [{"$ref": "/roles/gone.yml"}]}),
        ("/users/ana.yml", {"cloudflare_user": "a/na@example.com"}),
    ],
)
def test_a_fault_on_the_way_to_a_role_holds_those_who_have_it(desk, file, edit):
    estate = Estate().member("ana", "DNS", "Analytics").member("bo", "Analytics")
    desk.hold(estate.member("cy", "Analytics"), USERS).without("/users/cy").files[file] |= edit
    held, deleted = desk.isolated(estate, USERS)
    assert held & {"ana@example.com", "bo@example.com"} == {"ana@example.com"}
    assert deleted == {"cy@example.com"}
