"""Cloudflare's files, offline: what they come to, and what is refused."""

import subprocess
import sys

import pytest

from moorings.integrations import registry
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.entries import declare_entries
from moorings.integrations.cloudflare.zones import declare_zone_files
from moorings.sources.folder import load_inventory
from tests.support.cloudflare import (
    ACME,
    SHOP,
    Estate,
    addresses,
    custom_certificate,
    entry,
    pack,
    record,
    script,
)
from tests.support.fleet import pair
from tests.support.git import Repository, compared


def shop(**fields):
    return entry("zone", "shop-example", **{"zone": "shop.example", **fields})


@pytest.fixture
def specs(tmp_path):
    """Of a namespace's entries, by kind."""

    def read(*entries):
        inventory = load_inventory(Estate().namespace(*entries).write_inventory(tmp_path))
        declared = declare_entries(inventory).stacks["acme"]
        assert declared.problems == []
        return {item.spec.kind: item.spec for item in declared.items}

    return read


CAA = {"flags": 0, "tag": "issue", "value": "ca.example"}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (record("r", "WWW", "A", "192.0.2.1"), {"name": "www.shop.example", "proxied": False}),
        (record("r", "@", "A", "192.0.2.1"), {"name": "shop.example"}),
        (record("r", "a.Shop.Example.", "A", "192.0.2.1"), {"name": "a.shop.example"}),
        (record("r", "myshop.example", "A", "192.0.2.1"), {"name": "myshop.example.shop.example"}),
        (record("r", "*.Bücher", "A", "192.0.2.1"), {"name": "*.xn--bcher-kva.shop.example"}),
        (record("r", "a", "AAAA", "2001:DB8:0::01"), {"content": "2001:db8::1"}),
        (
            record("r", "a", "CNAME", "LB.Example.", proxied=True),
            {"content": "lb.example", "ttl": 1},
        ),
        (record("r", "a", "CNAME", "@"), {"content": "shop.example"}),
        (record("r", "@", "MX", ".", priority=0), {"content": ".", "priority": 0}),
        (
            record("r", "a", "TXT", "Mixed Case.", priority=5),
            {"content": "Mixed Case.", "priority": None},
        ),
        (record("r", "a", "TXT", "x" * 256), {"content": f'"{"x" * 255}" "x"'}),
        (record("r", "a", "TXT", f'"{"x" * 256}"'), {"content": f'"{"x" * 255}" "x"'}),
        (record("r", "a", "TXT", '"one" "two"'), {"content": '"one" "two"'}),
        (
            record("r", "@", "CAA", "ignored", data=CAA | {"flags": "0"}),
            {"data": CAA, "content": None},
        ),
        (record("r", "@", "CAA", '0 issue "ca.example"'), {"data": CAA, "content": None}),
        (
            record("r", "sub", "DS", "2371 13 2 AB CD"),
            {"data": {"key_tag": 2371, "algorithm": 13, "digest_type": 2, "digest": "ABCD"}},
        ),
    ],
)
def test_a_record_is_sent_as_cloudflare_would_return_it(specs, written, sent):
    assert specs(shop(records=[written]))["record"].model_dump(include={*sent}) == sent


def test_settings_get_the_types_and_names_of_the_api(specs):
    written = {
        "always_use_https": True,
        "ssl": False,
        "zero_rtt": "on",
        "min_tls_version": 1.0,
        "origin_max_http_version": 2,
        "max_upload": "100",
        "ciphers": ["AES128-SHA"],
        "security_header": {"maxAge": 60, "include_subdomains": True},
        "universal_ssl": "off",
    }
    zone = specs(shop(settings=written))["zone"]
    assert zone.settings == {
        "always_use_https": "on",
        "ssl": "off",
        "0rtt": "on",
        "min_tls_version": "1.0",
        "origin_max_http_version": "2",
        "max_upload": 100,
        "ciphers": ["AES128-SHA"],
        "security_header": {
            "strict_transport_security": {"max_age": 60, "include_subdomains": True}
        },
    }
    assert zone.switches == {types.UNIVERSAL_SSL: False}


def test_a_free_zone_has_no_subscription_and_an_omitted_argo_flag_is_marked(specs):
    zone = specs(shop(plan="free", argo={"tiered_caching": True}))["zone"]
    assert zone.switches == {types.SMART_ROUTING: False, types.TIERED_CACHING: True}
    assert zone.omitted & zone.switches.keys() == {types.SMART_ROUTING}
    assert types.SUBSCRIPTION not in {key.type for key in zone.parts()}


def test_the_order_of_hosts_and_variables_changes_nothing(specs):
    hosts, variables = ["shop.example", "*.shop.example"], [{"name": n, "text": ""} for n in "ab"]
    one, other = (
        specs(shop(certificates=[pack("p", *hosts[::step])]), script(vars=variables[::step]))
        for step in (1, -1)
    )
    assert [s.model_dump_json() for s in one.values()] == [
        s.model_dump_json() for s in other.values()
    ]


WWW = record("www", "www", "A", "192.0.2.1")
ROUTE = {"identifier": "api", "pattern": "shop.example/*", "script_name": "edge"}


@pytest.mark.parametrize(
    ("entries", "code", "line"),
    [
        ([shop(records=[WWW, WWW | {"name": "b"}])], "duplicate_identifier", "identifier: www"),
        ([shop(records=[WWW, WWW | {"identifier": "b"}])], "duplicate_record", "name: www"),
        ([shop(records=[WWW, record("b", "WWW", "CNAME", "a.b")])], "record_clash", "name: WWW"),
        ([shop(records=[WWW | {"value": "a.example"}])], "invalid_value", "value: a.example"),
        ([shop(records=[WWW | {"name": "a.example."}])], "invalid_value", "name: a.example."),
        ([shop(records=[WWW | {"ttl": 5}])], "invalid_value", "ttl: 5"),
        ([shop(records=[record("b", "@", "MX", "a.b")])], "missing_field", "identifier: b"),
        ([shop(records=[record("b", "@", "TXT", "t", proxied=True)])], "invalid_value", "proxied"),
        ([shop(records=[record("b", "@", "DS", data={"key_tag": 1})])], "invalid_value", "data"),
        ([shop(recrods=[WWW])], "misspelt_field", "recrods"),
        ([shop(), shop(zone="b.example")], "duplicate_identifier", "identifier: shop-example"),
        ([shop(settings={"always_use_http": "on"})], "misspelt_field", "always_use_http"),
        ([shop(settings={"ssl": "loose"})], "invalid_value", "ssl: loose"),
        ([shop(certificates=[pack("p", "a.shop.example")])], "invalid_value", "hosts"),
        (
            [shop(argo={"tiered_caching": False}, tiered_cache={"cache_type": "smart"})],
            "invalid_value",
            "tiered_caching",
        ),
        (
            [shop(workers=[ROUTE, ROUTE | {"identifier": "b"}]), script()],
            "duplicate_identifier",
            "pattern",
        ),
        ([entry("worker_script", "edge", name="edge")], "missing_field", "worker_script"),
        ([script(commit="main")], "invalid_value", "ref: main"),
        ([script(), script() | {"identifier": "again"}], "duplicate_identifier", "again"),
        ([entry("zones", "shop")], "unknown_kind", "provider: zones"),
    ],
)
def test_a_faulty_entry_is_named_with_its_line(check, line_at, entries, code, line):
    [problem] = check(Estate().namespace(*entries))
    assert (problem.code, problem.is_error, bool(problem.remedy)) == (code, True, True)
    assert line in line_at(problem)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"custom_ssl_certificates": [custom_certificate(bundle_method="force")]}, "`force`"),
        ({"settings": {"minify": {"css": "on"}}}, "does not list the setting `minify`"),
        ({"workers": [ROUTE]}, "which no entry declares"),
        ({"certificates": [pack("p", "shop.example") | {"wait_for_active_status": True}]}, "wait"),
    ],
)
def test_what_may_not_work_is_a_warning(check, fields, said):
    [problem] = check(Estate().namespace(shop(**fields)))
    assert not problem.is_error
    assert said in problem.message


def test_records_of_two_zones_may_share_an_identifier(tmp_path, check):
    other = entry("zone", "other", zone="other.example", records=[WWW])
    assert check(Estate().namespace(shop(records=[WWW]), other)) == ()
    items = declare_entries(load_inventory(tmp_path)).stacks["acme"].items
    names = {key.name for item in items for key in item.resources() if key.type == types.RECORD}
    assert names == {"shop.example/www", "other.example/www"}


def test_an_apex_cname_may_stand_beside_mail_records(check):
    records = record("a", "@", "CNAME", "lb.example"), record("b", "@", "MX", "mx.b", priority=1)
    assert check(Estate().zone_file(*records)) == ()


def test_a_zone_declared_twice_stops_both_stacks(tmp_path, check):
    estate = Estate().namespace(shop()).zone_file(zone="Shop.Example")
    assert [problem.code for problem in check(estate)] == ["duplicate_zone"]
    for declare in (declare_entries, declare_zone_files):
        [declared] = declare(load_inventory(tmp_path)).stacks.values()
        assert declared.problems


@pytest.mark.parametrize(
    ("size", "setting", "own", "is_refused"),
    [(501, None, None, True), (3, 2, None, True), (3, 2, 3, False), (1501, None, 2000, True)],
)
def test_a_zone_file_has_a_limit(check, size, setting, own, is_refused):
    estate = Estate().zone_file(*addresses(size), max_records=own)
    estate.files["/settings.yml"]["cloudflareDNSZoneMaxRecords"] = setting
    assert [problem.code for problem in check(estate)] == ["too_many_records"] * is_refused


@pytest.mark.parametrize("listed", [[], None])
def test_an_empty_allow_list_is_an_error(check, listed):
    estate = Estate().member("ana", "DNS")
    estate.files["/settings.yml"]["cloudflareEmailDomainAllowList"] = listed
    assert [(p.code, p.origin.file) for p in check(estate)] == [
        ("empty_allow_list", "data/settings.yml")
    ]


@pytest.mark.parametrize(
    ("stem", "old", "new", "code"),
    [
        ("ana", "cloudflare_user", "cloudflare_usr", "misspelt_field"),
        ("ana", "/roles/DNS.yml", "/roles/gone.yml", "broken_ref"),
        ("shop", "provider: cloudflare", "provider: cloudfare", "unknown_provider"),
        ("shop", "managedExternalResources", "managedExternalResource", "misspelt_field"),
        ("acme", "apiCredentials", "apiCredential", "misspelt_field"),
    ],
)
def test_a_slip_does_not_read_as_a_removal(check, tmp_path, stem, old, new, code):
    estate = Estate().member("ana", "DNS").namespace(shop())
    assert {p.code for p in check(estate, **{stem: lambda text: text.replace(old, new)})} == {code}
    [integration] = registry.selected([f"cloudflare-{'users' if stem == 'ana' else 'resources'}"])
    assert integration.sources(load_inventory(tmp_path), "acme") is None


def test_the_gauge_counts_entries_by_account_and_kind(tmp_path):
    estate = Estate().namespace(shop(records=[WWW]), script(), script("other"))
    [integration] = registry.selected(["cloudflare-resources"])
    assert integration.old_name == "terraform-cloudflare-resources"
    assert integration.census(load_inventory(estate.write_inventory(tmp_path))) == {
        ("cloudflare", "acme", "zone"): 1,
        ("cloudflare", "acme", "worker_script"): 2,
    }


def test_only_a_zone_with_packs_claims_a_secret_and_a_vault_path(tmp_path):
    plain = entry("zone", "plain", zone="plain.example")
    estate = Estate().namespace(shop(certificates=[pack("p", "shop.example")]), plain)
    [integration] = registry.selected(["cloudflare-resources"])
    place = "alder", "shop", "shop-example-zone"
    assert integration.claims(load_inventory(estate.write_inventory(tmp_path))) == [
        ("acme", f"terraform-cloudflare-resources/{'/'.join(place)}", place, False)
    ]


def test_a_stacks_name_gives_its_account_although_that_may_hold_dots():
    assert registry.selected().split("cloudflare-dns.acme.eu.corp-zone") == (
        "cloudflare-dns",
        "acme.eu",
    )
    assert registry.selected().split("cloudflare-users.acme.eu") == ("cloudflare-users", "acme.eu")


@pytest.mark.parametrize(
    ("edit", "units"),
    [
        (lambda e: e.zone_file(WWW), {"dns.acme.corp-zone"}),
        (lambda e: e.without("/zones/second"), {"dns.acme.second"}),
        (lambda e: e.files["/roles/DNS.yml"].pop("cloudflare_access"), {"users.acme"}),
        (lambda e: e.member("bo", "DNS"), {"users.acme"}),
        (lambda e: e.without(SHOP), {"resources.acme"}),
        (
            lambda e: e.files[ACME].update(description="Other"),
            {"dns.acme.corp-zone", "dns.acme.second", "dns.acme.*", "users.acme", "resources.acme"},
        ),
    ],
)
def test_base_finds_the_stacks_that_an_edit_touches(tmp_path, edit, units):
    estate = Estate().member("ana", "DNS").namespace(shop()).zone_file()
    estate.zone_file(identifier="second", zone="second.example").write_inventory(tmp_path)
    Repository(tmp_path).commit()
    edit(estate)
    now = load_inventory(estate.write_inventory(tmp_path))
    found = compared(tmp_path, now, "HEAD", registry.selected())
    assert found.differing == {f"cloudflare-{unit}" for unit in units}


@pytest.mark.slow
def test_validate_loads_no_sdk_and_a_peering_inventory_none_of_these_models(tmp_path):
    probe = """
import sys, pathlib
from moorings.sources.folder import load_inventory
from moorings.operations.validation import validate
for folder, unwanted in zip(sys.argv[1:], ("moorings.integrations.cloudflare.models", "pulumi")):
    assert validate(load_inventory(pathlib.Path(folder))) == ()
    assert unwanted not in sys.modules, unwanted
"""
    fleets = {"peering": pair(), "cloudflare": Estate().namespace(shop(), script()).zone_file(WWW)}
    folders = [fleet.write_inventory(tmp_path / name) for name, fleet in fleets.items()]
    subprocess.run([sys.executable, "-c", probe, *folders], check=True)
