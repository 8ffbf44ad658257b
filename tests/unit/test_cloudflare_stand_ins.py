"""The stand-in API and plugin have the demands and the faults of the real ones."""

import httpx
import pytest
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import provider_pb2

from moorings.sandbox.cloudflare import provider
from moorings.sandbox.cloudflare.contract import KINDS
from moorings.sandbox.cloudflare.plugin import Plugin, check, diff
from tests.support.cloudflare import ACCOUNT_ID, TOKEN
from tests.support.cloudflare_desk import open_desk

pytestmark = pytest.mark.slow

SHOP = "shop.example"
RECORD = {"name": f"www.{SHOP}", "type": "A", "ttl": 1, "content": "192.0.2.1"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUDFLARE_API_TOKEN", TOKEN)
    with open_desk(tmp_path, monkeypatch) as desk:
        yield desk


@pytest.fixture
def api(desk):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=desk.stand_in.url, headers=headers) as client:
        yield client


@pytest.fixture
def zone(desk):
    return desk.add_zone(SHOP)["id"]


class Aborting:
    def abort(self, code, message):
        raise RuntimeError(message)


def read(kind, resource_id, **outputs):
    request = provider_pb2.ReadRequest(id=resource_id, urn=f"urn::p::cloudflare:x:{kind}::name")
    request.properties.update(outputs)
    return MessageToDict(Plugin("0").Read(request, Aborting()).properties)


def refusal(reply):
    return reply.status_code, reply.json()["errors"][0]["code"]


def test_the_stand_in_lengthens_names_and_refuses_a_rival_to_a_cname(desk, api, zone):
    def post(kind, content):
        body = {"name": "WWW", "type": kind, "ttl": 1, "content": content}
        return api.post(f"zones/{zone}/dns_records", json=body)

    assert post("CNAME", "B.Example.").is_success
    assert desk.store.records(SHOP) == [(f"www.{SHOP}", "CNAME", "b.example")]
    for kind, content in (("A", "192.0.2.1"), ("TXT", "text"), ("CNAME", "c.example")):
        assert refusal(post(kind, content)) == (400, 81053)


def test_the_stand_in_plugin_has_the_providers_demands_and_faults():
    record, pack = KINDS["DnsRecord"], KINDS["CertificatePack"]
    assert check(record, {"zone_id": "z", "name": "a", "type": "A"}) == ["missing required ttl"]
    assert diff(record, {"name": "www.a.example"}, {"name": "www"}) == ["name"]
    assert [name for name in record.arguments if record.replaces(name)] == ["zone_id", "type"]
    assert diff(pack, {"hosts": ["a", "b"]}, {"hosts": ["a"]}) == []
    assert diff(pack, {"hosts": ["a"]}, {"hosts": ["a", "b"]}) == ["hosts"]
    assert diff(pack, {}, {"cloudflare_branding": False}) == ["cloudflare_branding"]
    assert diff(KINDS["CustomSsl"], {"priority": 1}, {}) == ["priority"]


@pytest.mark.parametrize(
    ("path", "body", "taken", "refused"),
    [
        ("", {"paused": True}, "PATCH", "PUT"),
        ("/settings/ssl", {"value": "full"}, "PATCH", "PUT"),
        ("/ssl/universal/settings", {"enabled": False}, "PATCH", "POST"),
        ("/argo/tiered_caching", {"value": "on"}, "PATCH", "DELETE"),
        ("/cache/tiered_cache_smart_topology_enable", {"value": "on"}, "POST", "PUT"),
        ("/logs/control/retention/flag", {"flag": True}, "POST", "PUT"),
        ("/subscription", {"rate_plan": {"id": "enterprise"}}, "POST", "PATCH"),
    ],
)
def test_each_path_takes_only_cloudflares_verbs(api, zone, path, body, taken, refused):
    assert api.request(refused, url := f"zones/{zone}{path}", json=body).status_code == 405
    assert api.request(taken, url, json=body).is_success
    assert api.get(url).json()["result"].items() >= body.items()


def test_a_patch_changes_one_field_of_a_record(api, zone):
    made = api.post(f"zones/{zone}/dns_records", json=RECORD).json()["result"]
    assert api.patch(url := f"zones/{zone}/dns_records/{made['id']}", json={"ttl": 300}).is_success
    assert api.get(url).json()["result"].items() >= (RECORD | {"ttl": 300}).items()


def test_records_are_paged_by_offset_in_the_order_of_their_types(api, zone):
    url = f"zones/{zone}/dns_records"
    api.post(url, json=RECORD | {"type": "TXT"})
    made = [api.post(url, json=RECORD | {"name": f"h{n:03}"}).json()["result"] for n in range(101)]
    first = api.get(url).json()
    info = {"page": 1, "per_page": 100, "count": 100, "total_count": 102, "total_pages": 2}
    assert (first["result"], first["result_info"]) == (made[:100], info)
    api.delete(f"{url}/{made[0]['id']}")
    assert [one["type"] for one in api.get(f"{url}?page=2").json()["result"]] == ["TXT"]
    assert api.get(f"{url}?page=3").json()["result"] == []
    assert len(api.get(f"{url}?per_page=5000000").json()["result"]) == 101
    assert api.get(f"{url}?per_page=0").status_code == 400


def test_a_zone_is_deleted_only_off_the_enterprise_plan_and_then_has_an_invalid_id(desk, api, zone):
    api.post(f"zones/{zone}/subscription", json={"rate_plan": {"id": "enterprise"}})
    assert api.delete(f"zones/{zone}").status_code == 400
    desk.store.downgrade(SHOP)
    assert api.delete(f"zones/{zone}").is_success
    assert refusal(api.get(f"zones/{zone}")) == (400, 1001)
    assert refusal(api.get(f"zones/{'0' * 32}")) == (403, 9109)


def test_a_script_is_a_form_and_a_module_needs_its_name(desk, api):
    path, text = f"accounts/{ACCOUNT_ID}/workers/scripts/edge", "export default {}"
    assert api.put(path, json={"content": text}).status_code == 415
    given = {"account_id": ACCOUNT_ID, "script_name": "edge", "content": text}
    with pytest.raises(provider.Failed, match="Unexpected token 'export'"):
        provider.create(KINDS["WorkersScript"], given)
    provider.create(KINDS["WorkersScript"], given | {"main_module": "a.js"})
    assert api.get(f"{path}/content/v2").headers["content-type"].startswith("multipart/")
    assert read("WorkersScript", f"{ACCOUNT_ID}/edge")["content"] == text


def test_the_plugin_takes_the_id_from_the_outputs_and_keeps_nulls_as_secrets(api, zone):
    made = api.post(f"zones/{zone}/dns_records", json=RECORD).json()["result"]["id"]
    outputs = read("DnsRecord", "not-asked-for", id=made, zoneId=zone)
    noted = outputs["__pulumi_raw_state_delta"]["obj"]["ps"]
    assert noted["comment"]["value"] == {"replace": {"raw": None}}
    with pytest.raises(RuntimeError, match="missing required id"):
        read("DnsRecord", made, zoneId=zone, **RECORD)
    with pytest.raises(RuntimeError, match="v4 format"):
        read("Zone", zone, id=zone)


def test_an_import_fails_for_what_is_gone_and_for_a_nested_setting(api, zone):
    assert read("DnsRecord", "gone", id="gone", zoneId=zone) == {}
    with pytest.raises(RuntimeError, match="404 Not Found"):
        read("DnsRecord", f"{zone}/gone")
    value = {"strict_transport_security": {"enabled": True}}
    api.patch(f"zones/{zone}/settings/security_header", json={"value": value})
    with pytest.raises(RuntimeError, match="panic"):
        read("ZoneSetting", f"{zone}/security_header")
