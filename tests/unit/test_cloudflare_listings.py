"""The relay answers reads of records from a listing, and only with what Cloudflare would say."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from werkzeug import Response

from moorings.clients.cloudflare_listings import RecordListings
from moorings.integrations.cloudflare.access import access_to
from tests.support.cloudflare import TOKEN, Estate, addresses
from tests.support.cloudflare_desk import DNS, open_desk

pytestmark = pytest.mark.slow

CORP = "corp.example"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


class Zone:
    """A zone in the stand-in, whose ids are in the order of its listing."""

    def __init__(self, desk, size, domain=CORP):
        self.desk, self.calls = desk, desk.stand_in.calls
        self.path = f"zones/{desk.add_zone(domain)['id']}/dns_records"
        self.live = desk.store.collection("dns_records", domain)
        self.ids = [f"{len(desk.store.zones):02}{number:030x}" for number in range(size)]
        for key in self.ids:
            fields = {"type": "A", "content": "192.0.2.1", "ttl": 300, "comment": None}
            self.live[key] = {"id": key, "name": f"{key}.{domain}", **fields}

    @contextlib.contextmanager
    def relay(self, held=None):
        with (
            access_to(self.desk.context(Estate()), "acme") as access,
            access.session(self.ids if held is None else held) as variables,
            httpx.Client(base_url=variables["CLOUDFLARE_BASE_URL"], headers=SIGNED) as client,
        ):
            yield client

    def read(self, client, ids, query=""):
        return [client.get(f"{self.path}/{key}{query}").json()["result"] for key in ids]

    def stored(self, ids):
        return [self.live.get(key) for key in ids]

    def cost(self):
        """The single reads and the pages that have reached the stand-in."""
        paths = [path for verb, path in self.calls if verb == "GET"]
        return sum(p.startswith(f"{self.path}/") for p in paths), paths.count(self.path)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


@pytest.fixture
def zone(desk):
    return Zone(desk, 30)


def test_a_listed_answer_is_the_one_that_cloudflare_gives(desk, zone):
    bodies = [
        {"type": "TXT", "content": 'v=1 "\\ ' + "x" * 400, "comment": "grün ✓", "tags": ["a:b"]},
        {"type": "MX", "content": "mx.example.net", "priority": 0},
        {"type": "CAA", "data": {"flags": 0, "tag": "issue", "value": "ca.example"}},
        {"type": "AAAA", "content": "::1", "proxied": True, "settings": {"ipv6_only": False}},
    ]
    with httpx.Client(base_url=desk.stand_in.url, headers=SIGNED) as api, zone.relay() as relay:
        made = [api.post(zone.path, json={"name": "@", "ttl": 60} | body) for body in bodies]
        paths = [f"{zone.path}/{reply.json()['result']['id']}" for reply in made]
        zone.read(relay, zone.ids)
        listed = [relay.get(path) for path in paths]
        assert zone.cost() == (10, 1)
        for ours, theirs in zip(listed, map(api.get, paths), strict=True):
            assert (ours.status_code, ours.headers["content-type"]) == (200, "application/json")
            assert ours.json() == {"messages": []} | theirs.json()


def test_parallel_reads_share_one_listing_for_each_zone(desk):
    zones = Zone(desk, 100), Zone(desk, 100, "other.example")
    reads = [(zone, zone.ids[number]) for number in range(100) for zone in zones]
    with zones[0].relay() as relay, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda read: read[0].read(relay, [read[1]]), reads))
    assert answers == [zone.stored([key]) for zone, key in reads]
    assert [zone.cost() for zone in zones] == [(10, 1), (10, 1)]


@pytest.mark.parametrize(
    ("size", "reads", "cost"),
    [
        (12_000, 1, (1, 0)),
        (12_000, 10, (10, 0)),
        (3500, 11, (10, 1)),
        # The worst case: the first two pages hold nothing that is wanted.
        (12_000, 60, (30, 3)),
    ],
)
def test_pages_are_fetched_only_for_many_reads(desk, size, reads, cost):
    zone = Zone(desk, size)
    with zone.relay() as relay:
        assert zone.read(relay, zone.ids[-reads:]) == zone.stored(zone.ids[-reads:])
    assert zone.cost() == cost


def test_only_cloudflare_says_that_a_record_is_gone(desk):
    zone = Zone(desk, 5020)
    gone, slipped = zone.ids[5010], zone.ids[5000]
    with zone.relay() as relay:
        zone.read(relay, zone.ids[:20])
        # The second page now begins one record later.
        del zone.live[zone.ids[0]], zone.live[gone]
        assert zone.read(relay, [zone.ids[5001]]) == zone.stored([zone.ids[5001]])
        assert zone.cost() == (10, 2)
        assert zone.read(relay, [slipped]) == [zone.live[slipped]]
        assert relay.get(f"{zone.path}/{gone}").status_code == 404
    assert zone.cost() == (12, 2)


@pytest.mark.parametrize("verb", ["PUT", "PATCH", "DELETE"])
def test_a_read_after_a_write_is_fresh(zone, verb):
    key, before = zone.ids[-1], dict(zone.live[zone.ids[-1]])
    with zone.relay() as relay:
        zone.read(relay, zone.ids[:11])
        relay.request(verb, f"{zone.path}/{key}", json=before | {"ttl": 60}).raise_for_status()
        assert zone.read(relay, zone.ids[11:]) == zone.stored(zone.ids[11:])
    assert zone.live.get(key) != before
    assert zone.cost() == (21 if verb == "DELETE" else 20, 2)


def test_no_record_outlives_the_deletion_of_its_zone(zone):
    with zone.relay() as relay:
        zone.read(relay, zone.ids[:11])
        relay.delete(zone.path.removesuffix("/dns_records")).raise_for_status()
        assert {relay.get(f"{zone.path}/{key}").status_code for key in zone.ids[11:]} == {404}


def test_nothing_is_listed_while_a_write_is_under_way(desk, zone):
    arrived, released = threading.Event(), threading.Event()

    def hold_back(request):
        if request.method == "PATCH":
            arrived.set()
            released.wait(30)

    desk.stand_in.intercept = hold_back
    with zone.relay() as relay, ThreadPoolExecutor(1) as pool:
        write = pool.submit(relay.patch, f"{zone.path}/{zone.ids[-1]}", json={"ttl": 60})
        assert arrived.wait(30)
        zone.read(relay, zone.ids[:20])
        released.set()
        write.result().raise_for_status()
        assert zone.read(relay, zone.ids[-1:])[0]["ttl"] == 60
    assert zone.cost() == (21, 0)


def test_nothing_is_listed_after_a_write_that_may_yet_take_effect(desk, zone):
    desk.stand_in.intercept = lambda r: Response("", 504) if r.method == "PATCH" else None
    with zone.relay() as relay:
        relay.patch(f"{zone.path}/{zone.ids[-1]}", json={"ttl": 60})
        zone.read(relay, zone.ids[:20])
        zone.live[zone.ids[-1]]["ttl"] = 60
        assert zone.read(relay, zone.ids[-1:])[0]["ttl"] == 60
    assert zone.cost() == (21, 0)


def test_an_import_reads_twice_and_a_third_read_is_fresh(zone):
    twice = [key for key in zone.ids for _ in range(2)]
    with zone.relay(held=()) as relay:
        assert zone.read(relay, twice) == zone.stored(twice)
        assert zone.cost() == (10, 1)
        zone.live[zone.ids[-1]]["comment"] = "by hand"
        assert zone.read(relay, zone.ids[-1:])[0]["comment"] == "by hand"


@pytest.mark.parametrize("is_same_session", [False, True], ids=["apply", "plain CLI"])
def test_a_second_refresh_never_sees_the_first_ones_listing(desk, is_same_session):
    estate = desk.hold(Estate().zone_file(*addresses(20)), DNS)
    live = desk.store.collection("dns_records", CORP)
    path = f"zones/{desk.store.zones[CORP]['id']}/dns_records"

    def session():
        return desk.integration(DNS).cloud.session(desk.context(estate), "acme", desk.state(DNS))

    def refresh(variables):
        with httpx.Client(base_url=variables["CLOUDFLARE_BASE_URL"], headers=SIGNED) as relay:
            return {relay.get(f"{path}/{key}").json()["result"].get("comment") for key in live}

    with contextlib.ExitStack() as first:
        variables = first.enter_context(session())
        desk.stand_in.calls.clear()
        assert (refresh(variables), len(desk.stand_in.calls)) == ({None}, 11)
        for one in live.values():
            one["comment"] = "by hand"
        if not is_same_session:
            first.close()
            variables = first.enter_context(session())
        assert refresh(variables) == {"by hand"}


def test_a_listing_is_dropped_after_a_minute(desk, zone):
    now = 0
    with access_to(desk.context(Estate()), "acme") as access:
        listings = RecordListings(access.api, zone.ids, lambda: now)

        def ttls(ids):
            replies = (listings.send("GET", f"/{zone.path}/{key}", SIGNED) for key in ids)
            return {reply.json()["result"]["ttl"] for reply in replies}

        assert ttls(zone.ids[:11]) == {300}
        for one in zone.live.values():
            one["ttl"] = 60
        now = 60
        assert ttls(zone.ids[11:]) == {60}
    assert zone.cost() == (20, 2)


def _page(records, **envelope):
    return Response(json.dumps({"success": True, "result": records} | envelope))


def _cut_off(records):
    return Response(iter([b'{"success": true']), headers={"Content-Length": "999"})


@pytest.mark.parametrize(
    "answer",
    [
        lambda records: Response("<html>", 500),
        lambda records: Response("<html>", 404),
        lambda records: Response("<html>", 200),
        lambda records: Response("", 429, {"Retry-After": "0"}),
        lambda records: Response(json.dumps({"success": False, "errors": [{"code": 1}]}), 403),
        lambda records: _page([records[-1] | {"ttl": 1}], success=False),
        lambda records: _page(None),
        lambda records: _page(["text", None], result_info="none"),
        lambda records: _page([]),
        lambda records: _page([{"id": one["id"], "name": one["name"]} for one in records]),
        _cut_off,
    ],
)
def test_a_listing_that_fails_or_differs_from_single_reads_is_left_aside(desk, zone, answer):
    asked = []

    def spoil(request):
        if request.path.endswith("dns_records"):
            asked.append(request.path)
            return answer(zone.stored(zone.ids))
        return None

    desk.stand_in.intercept = spoil
    with zone.relay() as relay:
        assert zone.read(relay, zone.ids) == zone.stored(zone.ids)
    assert (zone.cost(), len(asked)) == ((30, 0), 1)


def test_a_listing_answers_only_the_token_that_fetched_it(zone):
    with zone.relay() as relay:
        zone.read(relay, zone.ids[:11])
        url = f"{relay.base_url}{zone.path}/{zone.ids[-1]}"
        for headers in ({}, {"Authorization": "Bearer another-token"}):
            reply = httpx.get(url, headers=headers)
            assert (reply.status_code, reply.json()["result"]) == (403, None)


@pytest.mark.parametrize(("value", "cost"), [("false", (10, 1)), ("true", (30, 0))])
def test_a_read_that_asks_for_more_goes_to_cloudflare(zone, value, cost):
    with zone.relay() as relay:
        answers = zone.read(relay, zone.ids, f"?include_shadow_metadata={value}")
    assert (answers, zone.cost()) == (zone.stored(zone.ids), cost)
