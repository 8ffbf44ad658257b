"""What publishing does without a cluster: the ledger, releases, and checks of cluster files."""

import subprocess
import sys

import pytest

from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.state import Ledger
from moorings.operations.inspection import _masked
from moorings.problems import Failure
from moorings.publish.clusters import check_access
from moorings.publish.target import SecretTarget
from moorings.sources.folder import load_inventory
from tests.support.publishing import DATABASE, SCOPE, Account, Database, sealed, write_cluster

DISABLED = {"disable": {"integrations": ["terraform-resources"]}}


@pytest.fixture
def shop(tmp_path):
    write_cluster(tmp_path, "alder", "", **DISABLED)
    account = Account("shop", tmp_path, "web")
    for name in ("orders", "cache"):
        account.declare(name, {"db.password": "hunter-two"}, template={"a": "{{ db.password }}"})
    account.apply()
    return account


def test_a_released_item_leaves_the_state_in_the_edit_that_shields_its_secret(shop):
    shop.remove("orders")
    shop.desired.released |= {"orders", "never-recorded"}
    prepared = shop.prepared()
    assert [*prepared.start.items] == [key.name for key in prepared.start.cloud] == ["cache"]
    assert [problem.code for problem in prepared.warnings] == ["released"]
    for ledger in (prepared.start.ledger, prepared.program.ledger):
        assert ledger.released_secrets == (("alder", "web", "orders"),)
        assert ledger.retired_secrets == ledger.retired_outputs == ()

    shop.apply()
    assert (shop.prepared().start, shop.prepared().warnings) == (shop.state, ())
    shop.declare("orders", {"a": "b"})
    assert shop.prepared().program.ledger.released_secrets == ()


def test_a_released_items_resource_stays_if_another_item_declares_it(shop):
    class Heir(Database):
        def resources(self):
            return {ResourceKey(DATABASE, name): SCOPE for name in ("orders", "cache")}

    shop.desired.items = [Heir(**vars(shop.state.items["cache"]))]
    shop.desired.released.add("orders")
    prepared = shop.prepared()
    assert prepared.start.cloud == shop.state.cloud
    assert prepared.program.ledger.retired_secrets == prepared.program.ledger.retired_outputs == ()


def test_listed_outputs_are_masked_by_key_whatever_vault_holds():
    stored = {"host": "h", "url": "pg://u:new-one@h", "api_token": "t", "port": None}
    in_vault = stored | {"url": "pg://u:old-one@h", "extra": "x"}
    hidden = dict.fromkeys(("url", "api_token", "extra"), "[secret]")
    assert _masked(in_vault, stored, {"new-one"}) == {"host": "h", "port": None, **hidden}


def test_a_superseded_resource_leaves_the_state_and_its_item_stays(shop):
    shop.desired.superseded.add(ResourceKey(DATABASE, "orders"))
    prepared = shop.prepared()
    assert [key.name for key in prepared.start.cloud] == ["cache"]
    assert (prepared.start.items, prepared.warnings) == (shop.state.items, ())


def test_the_ledger_holds_a_secret_on_a_disabled_cluster_until_it_is_wanted_again(shop):
    shop.remove("orders")
    shop.apply()
    shop.apply()
    [retired] = shop.state.ledger.retired_secrets
    assert (retired.place, retired.template) == (("alder", "web", "orders"), None)
    shop.declare("orders", {"a": "b"})
    assert shop.prepared().program.ledger.retired_secrets == ()


def test_stored_ledgers_load():
    old = Ledger.model_validate_json('{"retired_outputs":["a/b"],"forgotten_clusters":[]}')
    assert (old.retired_outputs, old.retired_secrets, old.released_secrets) == (("a/b",), (), ())
    stored = (
        '{"retired_secrets":[{"cluster":"c","namespace":"n","name":"s","annotations":{},'
        '"as_admin":true,"template":null,"owner":"o","owner_version":"0.5.5"}],'
        '"released_secrets":[["c","n","r"]]}'
    )
    assert Ledger.model_validate_json(stored).model_dump_json(exclude_unset=True) == stored


def test_a_resource_gives_its_secrets_in_the_clear_and_knows_which_they_are():
    outputs = {
        "port": 1,
        "user": "app",
        "auth": [{"token": sealed("t")}],
        "all": sealed({"a": "b"}),
    }
    raw = {"urn": "u", "type": "t", "inputs": {"password": sealed("p")}, "outputs": outputs}
    resource = Resource.parse(raw)
    assert (resource.input("password"), resource.output("password")) == ("p", None)
    assert (resource.output("auth"), resource.output("port")) == ([{"token": "t"}], 1)
    assert sorted(resource.secret_texts()) == ["b", "p", "t"]

    raw["inputs"]["password"]["ciphertext"] = raw["inputs"]["password"].pop("plaintext")
    with pytest.raises(Failure, match="not decrypted"):
        Resource.parse(raw).input("password")


@pytest.mark.parametrize(
    ("url", "fields", "as_admin", "expected"),
    [
        ("https://api.example:6443", {}, False, []),
        ("", DISABLED, True, []),
        ("", {}, False, [("warning", "serverUrl")]),
        ("https://me@api.example", {}, False, [("warning", "serverUrl")]),
        ("https://api.example", {}, True, [("warning", "clusterAdminAutomationToken")]),
        ("https://api.example", {"automationTokens": "x"}, False, [("error", "automationTokens")]),
    ],
)
def test_a_cluster_file_is_checked_offline(tmp_path, url, fields, as_admin, expected):
    write_cluster(tmp_path, "alder", url, **fields)
    target = SecretTarget(
        cluster="alder", namespace="n", name="s", as_admin=as_admin, owner="o", owner_version="1"
    )
    found = check_access(load_inventory(tmp_path), target, ["terraform-resources"])
    assert [(problem.severity, problem.origin.field) for problem in found] == expected


@pytest.mark.slow
def test_a_run_without_secrets_loads_neither_kubernetes_nor_jinja():
    code = "import sys, moorings.api, moorings.operations.validation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "moorings.publish.kubernetes" in loaded
    assert not {"kubernetes", "jinja2"} & {*loaded}
