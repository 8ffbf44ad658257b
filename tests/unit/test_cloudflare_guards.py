"""What a Cloudflare stack may do, judged before the engine runs."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from werkzeug import Response

from moorings.clients.store import FolderStore
from moorings.contract.keys import Address, ResourceKey
from moorings.contract.names import urn
from moorings.engine.automation import checkpoints
from moorings.engine.automation.jobs import Step
from moorings.engine.automation.workspace import open_run
from moorings.engine.planning.gate import Consent, judge
from moorings.engine.planning.steps import plan_items
from moorings.engine.stacks.edits import without
from moorings.engine.stacks.finder import Finder
from moorings.integrations.cloudflare import types
from moorings.integrations.cloudflare.item import CloudflareItem
from moorings.integrations.registry import selected
from moorings.operations.inspection import desired_state
from moorings.problems import Failure
from moorings.report.plan_text import item_line
from moorings.settings.model import ReadOnlyLogin
from tests.support.cloudflare import (
    ACCOUNT_ID,
    ACME,
    COMMIT,
    NEXT_COMMIT,
    SHOP,
    Estate,
    addresses,
    custom_certificate,
    entry,
    pack,
    record,
    script,
)
from tests.support.cloudflare_desk import DNS, RESOURCES, USERS, open_desk

pytestmark = pytest.mark.slow

ROUTE = {"identifier": "1.api", "pattern": "shop.example/*", "script_name": "edge"}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    with open_desk(tmp_path / "inventory", monkeypatch) as desk:
        yield desk


def shop(**fields):
    return entry("zone", "shop-example", zone="shop.example", **fields)


def retention(zone="shop.example"):
    return entry("logpull_retention", "kept", zone=zone, enabled=True)


def by_kind(desired):
    return {item.spec.kind: item for item in desired.items}


def test_a_members_line_names_the_roles_of_every_path(desk):
    estate = Estate().member("ana", "Administrator").member("bo", "DNS", "Analytics")
    estate.member("eve", "DNS", email="eve@evil-example.com")
    items, _ = desk.plan(estate, USERS)
    assert [*map(item_line, items)] == [
        "+ ana@example.com: Administrator",
        "+ bo@example.com: Analytics, DNS",
    ]
    assert [p.code for p in desk.desire(estate, USERS).problems] == ["domain_not_allowed"]


def test_an_unknown_role_is_an_error_at_its_file(desk):
    error = desk.error(Estate().member("ana", "Administator"), USERS)
    assert (error.code, error.origin.file) == ("unknown_role", "data/grants/Administator.yml")
    assert "Did you mean `Administrator`?" in error.remedy


def test_roles_beyond_the_first_page_are_found(desk):
    roles = desk.store.collection("roles")
    roles |= {f"id-{n}": {"id": f"id-{n}", "name": f"Role{n}"} for n in range(120)}
    [member] = desk.desire(Estate().member("ana", "Role119"), USERS).items
    assert member.spec.role_ids == ("id-119",)


def test_removing_a_member_takes_the_old_approval(desk):
    estate = desk.hold(Estate().member("1ana.b", "DNS"), USERS).without("/users")
    address = Address("cloudflare_account_member", "_1ana_b")
    assert desk.plan(estate, USERS)[1].approvals == (address,)
    assert desk.plan(estate.approve(address), USERS)[1] is None


@pytest.mark.parametrize(
    ("held", "kept", "is_refused"),
    [
        *((1, 0, False), (2, 1, False), (10, 7, False), (60, 50, False)),
        *((3, 1, True), (3, 0, True), (11, 1, True), (30, 20, True), (60, 49, True)),
    ],
)
def test_deleting_records_needs_consent_only_in_mass(desk, held, kept, is_refused):
    estate = desk.hold(Estate().zone_file(*addresses(held)), DNS).zone_file(*addresses(kept))
    estate.files[ACME]["enableDeletion"] = is_refused
    refusal = desk.plan(estate, DNS)[1]
    assert bool(refusal) == is_refused
    if refusal:
        assert f"{held - kept} of the {held} records of corp.example" in refusal.reason
        assert refusal.approvals == (Address("cloudflare_zone_records", "corp-zone"),)
        assert desk.plan(estate, DNS, flag=True)[1] is None
        assert desk.plan(estate.approve(*refusal.approvals), DNS)[1] is None


@pytest.mark.parametrize("field", [{"managedExternalResources": None}, {"delete": True}])
def test_standing_consent_does_not_delete_the_zones_of_a_namespace(desk, field):
    estate = desk.hold(Estate().namespace(shop()), RESOURCES)
    estate.files[SHOP] |= field
    estate.files[ACME]["enableDeletion"] = True
    items, refusal = desk.plan(estate, RESOURCES)
    assert [item.name for item in items] == ["shop.example"]
    assert refusal.approvals == (Address("cloudflare_zone", "shop-example"),)


def test_a_zone_files_delete_needs_the_zones_approval_alone(desk):
    estate = desk.hold(Estate().zone_file(*addresses(12), plan="enterprise"), DNS)
    estate.zone_file(*addresses(12), delete=True)
    items, refusal = desk.plan(estate, DNS)
    assert (len(items), refusal.approvals) == (13, (Address("cloudflare_zone", "corp-zone"),))
    assert desk.plan(estate.approve(*refusal.approvals), DNS)[1] is None


def test_each_part_of_a_zone_keeps_its_terraform_address_and_says_if_it_is_only_forgotten(desk):
    full = shop(
        settings={"http3": "on"},
        argo={"smart_routing": False},
        tiered_cache={"cache_type": "smart"},
        workers=[ROUTE],
        certificates=[pack("*.shop", "shop.example")],
        custom_ssl_certificates=[custom_certificate()],
    )
    job = entry("logpush_job", "job", dataset="audit_logs", destination_conf="s3://logs")
    estate = desk.hold(Estate().namespace(full, script(), retention(), job), RESOURCES)
    items, refusal = desk.plan(estate.namespace(shop()), RESOURCES)
    assert {*refusal.approvals} == {
        ("cloudflare_zone_settings_override", "shop-example"),
        ("cloudflare_argo", "shop-example"),
        ("cloudflare_tiered_cache", "shop-example"),
        ("cloudflare_worker_route", "_1_api"),
        ("cloudflare_certificate_pack", "_star_shop"),
        ("cloudflare_custom_ssl", "own-cert"),
        ("cloudflare_worker_script", "edge"),
        ("cloudflare_logpull_retention", "kept"),
        ("cloudflare_logpush_job", "job"),
    }
    forgotten = [c for item in items for c in item.changes if c.is_only_forgotten]
    assert {change.type for change in forgotten} == {
        *(types.SETTING, types.SMART_ROUTING, types.TIERED_CACHING, types.RETENTION)
    }
    assert all("its live value stays" in change.caution for change in forgotten)


def test_a_zone_is_not_deleted_because_its_declaration_has_moved(desk):
    estate = desk.hold(Estate().zone_file(), DNS).without("/zones").zone_file(identifier="renamed")
    assert desk.error(estate, DNS).code == "zone_moved"
    assert desk.error(estate, "cloudflare-dns.acme.renamed").code == "unmanaged_resource"


def test_a_file_whose_schema_is_mistyped_deletes_nothing(desk):
    estate = desk.hold(Estate().zone_file(), DNS)
    estate.files["/zones/corp-zone.yml"]["$schema"] = "/cloudflare/dns-zone-l.yml"
    assert desk.error(estate, DNS).code == "wrong_kind"


@pytest.mark.parametrize("is_emptied", [True, False])
@pytest.mark.parametrize(
    ("stack", "file"), [(DNS, "/zones/corp-zone.yml"), (RESOURCES, SHOP), (USERS, "/users/ana.yml")]
)
def test_an_emptied_or_unreadable_file_deletes_nothing(desk, stack, file, is_emptied):
    estate = desk.hold(Estate().zone_file().namespace(script()).member("ana", "DNS"), stack)
    path = desk.folder / f"data{file}"
    path.write_text("" if is_emptied else path.read_text() + "labels: [x\n")
    estate.write_inventory = lambda folder: folder
    assert desk.error(estate, stack).code == ("wrong_kind" if is_emptied else "invalid_syntax")
    assert desk.desire(estate, stack).is_stopped or desk.isolated(estate, stack)[1] == set()


@pytest.mark.parametrize(
    ("theirs", "ours", "is_blocked"),
    [
        ({"type": "AAAA", "content": "::1"}, record("www", "www", "CNAME", "lb.example"), True),
        ({"type": "A", "content": "192.0.2.2"}, record("www", "www", "A", "192.0.2.2"), True),
        ({"type": "A", "content": "192.0.2.3"}, record("www", "www", "A", "192.0.2.2"), False),
    ],
)
def test_a_record_stays_if_someone_elses_would_block_its_successor(desk, theirs, ours, is_blocked):
    estate = desk.hold(Estate().zone_file(record("www", "www", "A", "192.0.2.1")), DNS)
    live = desk.store.collection("dns_records", "corp.example")
    live["theirs"] = {"id": "theirs", "name": "www.corp.example", "ttl": 1, **theirs}
    problems = desk.desire(estate.zone_file(ours), DNS).problems
    assert [problem.code for problem in problems] == ["unmanaged_record"] * is_blocked


def test_renaming_an_account_deletes_nothing(desk):
    estate = Estate().zone_file().member("ana", "DNS")
    desk.hold(desk.hold(estate, DNS), USERS).files[ACME]["name"] = "acme-prod"
    assert {desk.error(estate, stack).code for stack in (DNS, USERS)} == {"account_renamed"}
    estate.files[ACME]["apiCredentials"]["path"] = "secrets/cloudflare/acme-prod"
    assert desk.error(estate, DNS).code == "zone_moved"


def test_standing_consent_replaces_no_zone(desk):
    desired = desk.desire(desk.hold(Estate().zone_file(), DNS), DNS)
    step = Step("replace", urn(DNS, types.ZONE, "corp.example"), types.ZONE)
    items = plan_items([step], desk.state(DNS), desired.items, guarded=desired.guarded)
    refusal = judge(items, 1, Consent(False, None, date(2027, 1, 1), standing=True))
    assert refusal.approvals == (Address("cloudflare_zone", "corp-zone"),)


def test_standing_consent_removes_a_leaver_but_nobody_for_a_slip_in_the_allow_list(desk):
    estate = desk.hold(Estate().member("ana", "DNS").member("bo", "DNS"), USERS)
    estate.files[ACME]["enableDeletion"] = True
    assert desk.plan(estate.without("/users/bo"), USERS)[1] is None
    estate.files["/settings.yml"]["cloudflareEmailDomainAllowList"] = ["exmaple.com"]
    assert desk.plan(estate, USERS)[1].approvals == (Address("cloudflare_account_member", "ana"),)


def test_standing_consent_removes_nobody_for_a_slip_in_their_address(desk):
    estate = desk.hold(Estate().member("ana", "DNS").member("bo", "DNS"), USERS)
    estate.files[ACME]["enableDeletion"] = True
    estate.files["/users/ana.yml"]["cloudflare_user"] = "ana@example.con"
    assert desk.plan(estate, USERS)[1].approvals == (Address("cloudflare_account_member", "ana"),)


def test_a_script_or_member_that_someone_else_made_is_not_taken_over(desk):
    estate = Estate().namespace(script()).member("ana", "DNS")
    for stack in (RESOURCES, USERS):
        desk.hold(estate, stack)
        del desk.states[stack]
        assert desk.error(estate, stack).code == "unmanaged_resource"


@pytest.mark.parametrize("key", ["api_token", "account_id"])
def test_an_incomplete_secret_is_named_with_its_missing_key(desk, key):
    del desk.secrets["cloudflare"]["acme"][key]
    error = desk.error(Estate().zone_file(), DNS)
    assert error.message == f"the secret secrets/cloudflare/acme of account acme has no `{key}`"
    assert error.origin.field == "apiCredentials"


def test_another_account_id_stops_the_stack_before_any_request(desk):
    estate = desk.hold(Estate().zone_file(*addresses(2)), DNS)
    desk.secrets["cloudflare"]["acme"]["account_id"] = "f" * 32
    desk.stand_in.calls.clear()
    assert (desk.error(estate, DNS).code, desk.stand_in.calls) == ("wrong_account", [])


@pytest.mark.parametrize(
    ("status", "code"),
    [(403, "cloudflare_denied"), (500, "cloudflare_failed"), (404, "cloudflare_failed")],
)
def test_a_failed_lookup_is_not_an_absence(desk, status, code):
    estate = desk.hold(Estate().zone_file(*addresses(2)), DNS)
    desk.stand_in.intercept = lambda request: Response("<html>", status)
    assert desk.error(estate, DNS).code == code


def test_the_account_is_imported_and_what_that_changes_is_said(desk):
    desk.store.account["settings"]["enforce_twofactor"] = True
    estate = Estate().namespace()
    assert desk.desire(estate, RESOURCES).problems == []
    estate.files[ACME]["enforceTwofactor"] = False
    desired = desk.desire(estate, RESOURCES)
    assert [(one.resource, one.id) for one in desired.imports] == [
        ((types.ACCOUNT, "acme"), ACCOUNT_ID)
    ]
    assert "`enforceTwofactor` from True to False" in desired.problems[0].message
    making = Step("create", urn(RESOURCES, types.ACCOUNT, "acme"), types.ACCOUNT)
    with pytest.raises(Failure, match="unexpected create"):
        plan_items([making], desk.state(RESOURCES), desired.items)


def test_read_only_runs_and_allow_lists_hold_for_tokens_and_scripts(desk):
    estate = Estate().namespace(script())
    for settings, code in (
        ({"read_only_logins": {"*": ReadOnlyLogin(secret="secrets/a/b")}}, "no_read_only_access"),
        ({"allowed_vault_paths": ["secrets/aws"]}, "not_allowed"),
        ({"allowed_hosts": ["gitlab.example"]}, "not_allowed"),
    ):
        assert desk.error(estate, RESOURCES, **settings).code == code
    assert desk.github_tokens == []


def test_a_record_holds_no_secret(desk):
    job = entry("logpush_job", "job", dataset="audit_logs", ownership_challenge="the proof")
    job["destination_conf"] = "s3://logs?secret-access-key=the key"
    zone = shop(custom_ssl_certificates=[custom_certificate()])
    items = by_kind(desk.desire(Estate().namespace(zone, job), RESOURCES))
    assert items["zone"].spec.certificates[0].key == "the private key\n"
    shown = "".join(item.model_dump_json() + repr(item) for item in items.values())
    assert [t for t in ("the private key", "the proof", "the key", "token-of") if t in shown] == []


def test_a_script_comes_from_its_commit_with_its_owners_token(desk):
    estate = Estate().namespace(script())
    for owner in ("app-sre", "acme"):
        desk.secrets[owner] = {"github": {"token": f"token-for-{owner}"}}
        estate.files[f"/github/{owner}.yml"] = {
            "$schema": "/dependencies/github-org-1.yml",
            "url": f"https://github.com/{owner}",
            "token": {"path": f"secrets/{owner}/github", "field": "token"},
        }
        desk.scripts[COMMIT] = b"/" * 2**20
        content = by_kind(desk.desire(estate, RESOURCES))["worker_script"].spec.content
        assert (len(content.text), desk.github_tokens[-1]) == (2**20, f"token token-for-{owner}")


@pytest.mark.parametrize(
    ("content", "code"),
    [(None, "script_not_found"), (b"", "invalid_script"), (b"\xff", "invalid_script")],
)
def test_an_applied_script_needs_no_github_and_a_bad_one_is_an_error(desk, content, code):
    estate = desk.hold(Estate().namespace(script()), RESOURCES)
    desk.scripts.clear()
    assert by_kind(desk.desire(estate, RESOURCES))["worker_script"].spec.content.text == "// edge\n"
    desk.scripts |= {} if content is None else {NEXT_COMMIT: content}
    assert desk.error(estate.namespace(script(commit=NEXT_COMMIT)), RESOURCES).code == code


def test_a_route_needs_its_script_and_a_renamed_one_goes_first(desk):
    estate = Estate().namespace(shop(workers=[ROUTE]))
    assert desk.error(estate, RESOURCES).code == "script_not_found"
    desk.hold(estate.namespace(shop(workers=[ROUTE]), script()), RESOURCES)
    assert desk.error(estate.namespace(shop(workers=[ROUTE])), RESOURCES).code == "script_not_found"
    estate.namespace(shop(workers=[ROUTE | {"identifier": "other"}]), script())
    assert desk.desire(estate, RESOURCES).deleted_first == {(types.ROUTE, "shop.example/1.api")}


def test_logs_wait_for_a_zone_files_zone(desk):
    estate = Estate().namespace(retention("corp.example"))
    assert desk.error(estate, RESOURCES).code == "zone_not_found"
    waiting = desk.desire(estate.zone_file(), RESOURCES)
    assert ([*by_kind(waiting)], [p.code for p in waiting.problems]) == (["account"], ["pending"])
    zone = desk.add_zone("corp.example")
    assert by_kind(desk.desire(estate, RESOURCES))["logpull_retention"].spec.zone_id == zone["id"]


def test_validation_records_of_all_packs_are_merged_once_they_come_and_then_kept(desk):
    packs = [pack(name, "shop.example", f"{name}.shop.example") for name in "ab"]
    estate = desk.hold(Estate().namespace(shop(certificates=packs)), RESOURCES)
    state, live = (
        desk.state(RESOURCES),
        desk.store.collection("ssl/certificate_packs", "shop.example"),
    )
    ids = [found for key, found in state.ids.items() if key.type == types.PACK]
    live |= {found: {"status": "initializing"} for found in ids}
    early = desk.desire(estate, RESOURCES)
    assert by_kind(early)["zone"].outputs(state.cloud) == {}
    assert {problem.code for problem in early.problems} == {"pending"}
    for name, found in zip("ab", ids, strict=True):
        live[found]["validation_records"] = [{"txt_name": name, "txt_value": name.upper()}]
    zone = by_kind(desk.desire(estate, RESOURCES))["zone"]
    merged = {"validation_records": json.dumps({"a": "A", "b": "B"})}
    assert zone.outputs(state.cloud) == merged
    state.items[zone.key] = zone
    live |= {found: {"status": "active"} for found in ids}
    assert by_kind(desk.desire(estate, RESOURCES))["zone"].outputs(state.cloud) == merged


def a(identifier, name, last=1):
    return record(identifier, name, "A", f"192.0.2.{last}")


def cname(identifier, name):
    return record(identifier, name, "CNAME", f"{identifier}.example")


@pytest.mark.parametrize(
    ("before", "after", "slots", "first"),
    [
        ([a("old", "x")], [a("new", "x")], {"new": "old"}, []),
        ([a("old", "x")], [a("new", "x", 2)], {"new": "old"}, []),
        ([a("old", "x")], [cname("new", "x")], {"new": "old"}, []),
        ([a("old", "x")], [a("old", "y"), a("new", "x")], {"old": "old.2", "new": "old"}, []),
        ([a("one", "x"), a("two", "x", 2)], [cname("two", "x")], {"two": "two"}, ["one"]),
        (
            [cname("one", "x"), cname("two", "y")],
            [cname("one", "y"), cname("two", "x")],
            {"one": "two", "two": "one"},
            [],
        ),
    ],
)
def test_a_new_record_takes_over_from_the_one_in_its_way(desk, before, after, slots, first):
    desired = desk.desire(desk.hold(Estate().zone_file(*before), DNS).zone_file(*after), DNS)
    assert {item.spec.identifier: item.spec.slot for item in desired.items[1:]} == slots
    assert desired.deleted_first == {ResourceKey(types.RECORD, f"corp.example/{s}") for s in first}
    assert [*desired.guarded] == [(types.ZONE, "corp.example")]


def test_outside_changes_unsettle_only_their_records_and_show_as_drift(desk):
    estate = desk.hold(Estate().zone_file(*addresses(3)), DNS)
    live = desk.store.collection("dns_records", "corp.example")
    first, second, _ = live
    live[first]["ttl"] = 60
    live["stray"] = live.pop(second) | {"id": "stray", "name": "stray.corp.example"}
    assert desk.desire(estate, DNS).settled == {"zone/corp.example", "record/corp.example/host-2"}
    drifts = desk.integration(DNS).drift(desk.context(estate), desk.state(DNS), [])
    assert [(drift.kind, drift.subject, drift.field) for drift in drifts] == [
        ("changed", "h0.corp.example A", "ttl"),
        ("missing", "h1.corp.example A", ""),
        ("unmanaged", "stray.corp.example A", ""),
    ]


def test_repair_finds_a_record_whose_create_was_cut_short(desk):
    context = desk.context(desk.hold(Estate().zone_file(*addresses(2)), DNS))
    state = desk.state(DNS)
    made = state.cloud[ResourceKey(types.RECORD, "corp.example/host-1")]
    never = replace(made, inputs={**made.inputs, "content": "192.0.2.9"})
    with desk.integration(DNS).locating(context, without(state, [made.urn])) as locate:
        found = [locate(resource, None) for resource in (made, never)]
    assert found == [made.id, None]


@pytest.fixture
def stored(desk, tmp_path):
    """Four applied stacks in a folder backend. Gives the estate, and the names that a run finds."""
    estate = Estate().member("ana", "DNS").namespace(shop()).zone_file(*addresses(2))
    estate.zone_file(identifier="second", zone="second.example")
    for name in (USERS, RESOURCES, DNS, "cloudflare-dns.acme.second"):
        desk.hold(estate, name)
        deployment = desk.state(name).deployment
        checkpoints.write_new_backend(FolderStore(tmp_path / "state"), name, deployment)

    def find(among=None, **settings):
        context = desk.context(estate, backend=f"file://{tmp_path}/state", **settings)
        with open_run(context) as run:
            return {*Finder(run, selected()).find(among=among).stacks}

    return estate, find


def test_stacks_are_found_from_state_and_selected_whole(desk, stored):
    estate, find = stored
    every = {*desk.states}
    assert find(account=["acme"]) == every
    assert find(account=["netops"]) == find(exclude_account=["acme"]) == set()
    assert sorted(len(find(shard=f"{n}/3")) for n in (1, 2, 3)) == [0, 0, 4]
    estate.without("/users", "/roles", "/grants", "/zones/second", SHOP)
    assert find() == every
    assert find(among={"cloudflare-dns.acme.*"}) == {"cloudflare-dns.acme.second"}
    estate.files[ACME]["disable"] = {"integrations": ["terraform_cloudflare_dns"]}
    assert find() == {USERS, RESOURCES}


def test_account_selects_every_record_of_a_zone(desk):
    context = desk.context(Estate().zone_file(*addresses(2)), account=["acme"])
    stacks = desired_state(context, selected()).stacks
    assert {name: len(items) for name, items in stacks.items()} == {DNS: 3}


def test_doctor_tries_each_accounts_token(desk):
    context = desk.context(Estate(), account=["acme"])
    cloud = selected().of_stack(DNS).cloud
    [name] = cloud.account_names(context.inventory)
    assert cloud.check_account(context, name).endswith("the Cloudflare account acme")


def test_only_the_account_bucket_needs_the_integration_listed(desk):
    estate = Estate().zone_file()
    with open_run(desk.context(estate, backend="account-bucket")) as run:
        state_account = selected().of_stack(DNS).cloud.state_account
        assert state_account(run.context.inventory, "acme").name == "netops"
        with pytest.raises(Failure, match="does not list terraform-cloudflare-dns"):
            Finder(run, selected()).open(DNS, needed=True)


STORED_ITEMS = Path(__file__).with_name("stored") / "cloudflare-items-format-1.json"


def test_records_of_format_1_still_name_the_same_resources():
    stored = json.loads(STORED_ITEMS.read_text())
    assert {name for one in stored for name, _ in one["resources"]} == {*types.TYPES}
    for one in stored:
        item = CloudflareItem.model_validate(one["record"])
        assert (item.key, sorted(map(list, item.resources()))) == (one["key"], one["resources"])
        assert json.loads(item.model_dump_json()) == one["record"]
