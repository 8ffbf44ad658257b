"""The pace of requests, the relay that imposes it on the provider, and how answers are read."""

import json

import httpx
import pytest
from werkzeug import Response

from moorings.clients.cloudflare import Pace
from moorings.integrations.cloudflare.access import access_to
from tests.support.cloudflare import ACME, TOKEN, Estate
from tests.support.cloudflare_desk import open_desk

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


@pytest.fixture
def paced():
    """A pace on a clock that only its own sleeping moves, and those sleeps."""
    slept = []
    return Pace(lambda: sum(slept), slept.append), slept


def test_no_five_minutes_hold_more_requests_than_the_limit(paced):
    pace, slept = paced
    times = []
    for _ in range(3000):
        pace.wait()
        times.append(sum(slept))
    assert min(later - earlier for earlier, later in zip(times, times[1200:], strict=False)) >= 300
    assert sum(slept) == 600


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (200, {"Ratelimit": '"default";r=900;t=30'}, 0),
        (200, {"Ratelimit": '"default";r=50;t=30'}, 30),
        (429, {"Retry-After": "42"}, 42),
        (429, {}, 300),
    ],
)
def test_cloudflares_own_count_is_heeded(paced, status, headers, seconds):
    pace, slept = paced
    pace.heed(httpx.Response(status, headers=headers))
    pace.wait()
    assert sum(slept) == seconds


def test_the_relay_sends_a_throttled_write_again_and_adds_no_token(desk):
    answers = [Response("", 429, {"Retry-After": "0"})]
    desk.stand_in.intercept = lambda request: answers.pop() if answers else None
    context = desk.context(Estate())
    context.settings = context.settings.model_copy(update={"attempts": 2})
    with access_to(context, "acme") as access, access.session() as variables:
        zone = {"name": "New.Example", "account": {"id": access.account_id}}
        url, token = f"{variables['CLOUDFLARE_BASE_URL']}zones", variables["CLOUDFLARE_API_TOKEN"]
        made = httpx.post(url, json=zone, headers={"Authorization": f"Bearer {token}"})
        assert (made.json()["result"]["name"], answers) == ("new.example", [])
        assert httpx.get(url).status_code == 403


def test_accounts_take_turns_only_if_they_share_a_token(desk):
    estate = Estate()
    for name, token in (("twin", TOKEN), ("other", "another-token")):
        secret = {"path": f"secrets/cloudflare/{name}", "field": "all"}
        estate.files[f"/{name}.yml"] = estate.files[ACME] | {"name": name, "apiCredentials": secret}
        desk.secrets["cloudflare"][name] = {"api_token": token, "account_id": name}
    context = desk.context(estate)

    def has_to_wait(name):
        with access_to(context, name) as access:
            return access.api.pace.turn.locked()

    with access_to(context, "acme") as access, access.session():
        assert (has_to_wait("twin"), has_to_wait("other")) == (True, False)
    assert not has_to_wait("twin")


def through_the_relay(desk, method, path):
    with access_to(desk.context(Estate()), "acme") as access, access.session() as variables:
        url = variables["CLOUDFLARE_BASE_URL"] + path
        return httpx.request(method, url, headers={"Authorization": f"Bearer {TOKEN}"}).status_code


def test_the_provider_gets_a_404_only_for_a_zone_that_is_surely_deleted(desk):
    gone, listed = (desk.add_zone(domain)["id"] for domain in ("a.example", "b.example"))
    desk.stand_in.delete_zone(gone)
    invalid = json.dumps({"success": False, "errors": [{"code": 1001}]})
    desk.stand_in.intercept = lambda r: Response(invalid, 400) if listed in r.path else None
    paths = (gone, f"{gone}/dns_records/one", listed, "0" * 32)
    assert [through_the_relay(desk, "GET", f"zones/{p}") for p in paths] == [404, 404, 400, 403]
    desk.stand_in.refuse("GET", "zones")
    assert through_the_relay(desk, "GET", f"zones/{gone}") == 400


def test_deleting_what_is_gone_succeeds_unless_only_a_proxy_says_so(desk):
    path = f"zones/{desk.add_zone('a.example')['id']}/dns_records/gone"
    assert through_the_relay(desk, "DELETE", path) == 200
    desk.stand_in.intercept = lambda request: Response("<html>", 404)
    assert through_the_relay(desk, "DELETE", path) == 404


@pytest.mark.parametrize("is_paged", [True, False])
def test_a_listing_without_a_count_of_pages_is_read_to_its_end(desk, is_paged):
    roles = [{"id": str(number)} for number in range(120)]

    def answer(request):
        start = (int(request.args["page"]) - 1) * 50
        listed = roles[start : start + 50] if is_paged else roles
        return Response(json.dumps({"success": True, "result": listed}))

    desk.stand_in.intercept = answer
    with access_to(desk.context(Estate()), "acme") as access:
        assert access.listed("roles") == roles
