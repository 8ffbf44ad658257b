"""The publish stage against two real API servers and a real Vault."""

import itertools
import json
import os
import re
import ssl
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest
from werkzeug import Request, Response

from moorings.contract.integration import Claim
from moorings.contract.plan import Change
from moorings.sandbox.kubernetes import api_servers, client_environment
from moorings.sandbox.services import closed_port
from moorings.sandbox.vault import dev_vault
from tests.support.fleet import ACCOUNT
from tests.support.publishing import DATABASE, Account, Inside, write_cluster
from tests.support.rig import wait_until
from tests.support.servers import proxy_to, serving

pytestmark = pytest.mark.xdist_group("secrets")

FIRST = {"db.host": "orders.example", "db.password": "pässword-one", "empty": ""}
SECOND = FIRST | {"db.password": "pässword-two"}
OURS = {
    "qontract.recycle": "true",
    "qontract.integration": "terraform_resources",
    "qontract.integration_version": "0.5.5",
    "qontract.caller_name": "shop",
    # What qontract-reconcile 0.10.2.dev734 works out for orders-rds with FIRST and `team: café`.
    "qontract.sha256sum": "b04832e7957526d9a3d07f1107c3ccaf70304cb5611333c20d1f44e423509fed",
}
_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    with (
        dev_vault(folder, os.environ) as vault,
        api_servers(folder, os.environ, 2) as servers,
        httpx.Client(
            base_url=f"{vault.address}/v1/", headers={"X-Vault-Token": vault.token}, trust_env=False
        ) as http,
    ):
        vault.seed({"kv", "out"}, {}, 0)
        clusters = dict(zip(("alder", "birch"), servers, strict=True))
        env = client_environment(folder, clusters)
        env |= {"VAULT_ADDR": vault.address, "VAULT_TOKEN": vault.token}
        yield SimpleNamespace(clusters=clusters, env=env, vault=http)


class Site:
    """A namespace of the test's own on both clusters."""

    def __init__(self, services, inventory):
        self.inventory = inventory
        self.name = f"shop-{next(_NUMBERS)}"
        self._services = services
        for name, server in services.clusters.items():
            server.add_namespace(self.name)
            self.point(name, server.url)
        self.alder, self.birch = (Inside(s, self.name) for s in services.clusters.values())
        self.shop = self.account("shop")

    def account(self, name):
        (self.inventory / f"data/{name}.yml").write_text(f"$schema: {ACCOUNT}\nname: {name}\n")
        return Account(name, self.inventory, self.name, vault_output_path="out/base")

    def point(self, cluster, url=None, token=None, **fields):
        server = self._services.clusters[cluster]
        self.store(f"kv/{cluster}", server=url or server.url, token=token or server.token)
        write_cluster(self.inventory, cluster, url or server.url, **fields)

    def store(self, path, **data):
        mount, _, rest = path.partition("/")
        self._services.vault.post(f"{mount}/data/{rest}", json={"data": data}).raise_for_status()

    def vault_path(self, name, cluster="alder"):
        return f"base/terraform-resources/{cluster}/{self.name}/{name}"

    def in_vault(self, name, cluster="alder"):
        found = self._services.vault.get(f"out/data/{self.vault_path(name, cluster)}")
        return found.json()["data"]["data"] if found.is_success else None


@pytest.fixture
def site(services, tmp_path, monkeypatch):
    for name, value in services.env.items():
        monkeypatch.setenv(name, value)
    return Site(services, tmp_path)


@pytest.fixture
def front(site):
    """Puts a proxy before alder. What its `intercept` returns, if anything, is the answer."""
    server = site.alder.server
    front = SimpleNamespace(intercept=lambda request: None, requests=[])

    @Request.application
    def app(request):
        front.requests.append((request.method, request.path))
        if answer := front.intercept(request):
            return answer
        headers = {k: v for k, v in request.headers if k in ("Authorization", "Content-Type")}
        reply = http.request(
            request.method, request.full_path, content=request.data, headers=headers
        )
        return Response(reply.content, reply.status_code, content_type="application/json")

    trust = ssl.create_default_context(cadata=server.ca)
    with (
        httpx.Client(base_url=server.url, verify=trust, trust_env=False) as http,
        serving(app) as front.url,
    ):
        site.point("alder", front.url)
        yield front


def refusal(status, message="no"):
    return Response(json.dumps({"message": message}), status, content_type="application/json")


def changes(plan):
    found = (change for change in plan.outputs if change.target == "kubernetes")
    return [(c.op, c.path.rpartition("/")[2], *c.keys, *c.restarts) for c in found]


def errors(plan):
    return [problem.code for problem in (*plan.problems, *plan.held) if problem.is_error]


def warnings(plan):
    return [problem.code for problem in plan.problems if not problem.is_error]


def test_a_secret_is_previewed_made_and_then_left_as_it_is(site):
    site.shop.declare("orders-rds", FIRST, annotations={"team": "café"})
    expected = [("create", "orders-rds", "db.host", "db.password", "empty")]
    assert changes(site.shop.preview()) == expected
    assert (site.alder.secrets(), site.in_vault("orders-rds")) == ({}, None)

    applied = site.shop.apply()
    assert (changes(applied), applied.problems) == (expected, ())
    made = site.alder.secrets()
    annotations = site.alder.annotations("orders-rds")
    assert annotations.pop("qontract.update").endswith("Z")
    assert annotations == OURS | {"team": "café"}
    assert made["orders-rds"]["type"] == "Opaque"
    assert site.alder.data("orders-rds") == site.in_vault("orders-rds") == FIRST
    assert site.shop.preview().outputs == site.shop.apply().outputs == ()
    assert site.alder.secrets() == made


def test_a_change_restarts_each_workload_that_uses_it_once(site):
    site.shop.declare("db", FIRST)
    site.shop.declare("cache", FIRST)
    site.shop.declare("steady", FIRST)
    site.shop.apply()
    variable = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "x"}}}]}
    projected = {"sources": [{"secret": {"name": "db"}}, {"secret": {"name": "cache"}}]}
    alder = site.alder
    alder.add_workload("Deployment", "env", variable)
    alder.add_workload(
        "Deployment", "init", initContainers=[{"name": "i", "image": "i"} | variable]
    )
    alder.add_user_of("db", "all", "StatefulSet")
    alder.add_workload("DaemonSet", "file", volumes=[{"name": "v", "secret": {"secretName": "db"}}])
    alder.add_workload("Deployment", "both", volumes=[{"name": "v", "projected": projected}])
    alder.add_user_of("steady", "other")
    alder.add_workload("Deployment", "map", {"envFrom": [{"configMapRef": {"name": "db"}}]})
    users = ["Deployment/both", "Deployment/env", "Deployment/init"]
    users += ["StatefulSet/all", "DaemonSet/file"]

    site.shop.declare("db", SECOND)
    site.shop.declare("cache", {"db.host": FIRST["db.host"]})
    applied = site.shop.apply()
    assert changes(applied) == [
        ("update", "cache", "db.password", "empty", "Deployment/both"),
        ("update", "db", "db.password", *users),
    ]
    assert "pässword" not in repr(applied)
    assert (alder.data("db"), alder.data("cache")) == (SECOND, {"db.host": FIRST["db.host"]})
    site.shop.apply()
    assert [alder.restarts(*reversed(user.split("/"))) for user in users] == [1] * 5
    assert (alder.restarts("other"), alder.restarts("map")) == (0, 0)


def test_a_deployment_config_restarts_where_that_kind_is_served(site):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    definition = {
        "metadata": {"name": "deploymentconfigs.apps.openshift.io"},
        "spec": {
            "group": "apps.openshift.io",
            "scope": "Namespaced",
            "names": {"kind": "DeploymentConfig", "plural": "deploymentconfigs"},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }
    server = site.birch.server
    server.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=definition)
    wait_until(lambda: server.call("GET", "/apis/apps.openshift.io/v1").is_success, 60)
    site.birch.add_user_of("db", kind="DeploymentConfig")
    site.shop.declare("db", FIRST, cluster="birch")
    assert site.shop.apply().problems == ()
    assert site.birch.restarts(kind="DeploymentConfig") == 1


def test_a_preview_names_what_the_plan_will_change_and_writes_nothing(site, front):
    template = {"url": "{{ db.host }}:{{ db.password }}", "host": "{{ db.host }}"}
    site.shop.declare("db", FIRST, template=template)
    site.shop.declare("gone", FIRST)
    site.shop.apply()
    site.alder.add_user_of("db")
    site.shop.remove("gone")
    front.requests.clear()

    plan = site.shop.preview(Change("update", DATABASE, "db", "database", ("db.password",)))
    assert changes(plan) == [("update", "db", "url", "Deployment/web"), ("delete", "gone")]
    plan = site.shop.preview(Change("replace", DATABASE, "db", "database"))
    assert changes(plan)[0] == ("update", "db", "host", "url", "Deployment/web")
    assert {method for method, _ in front.requests} == {"GET"}
    assert site.in_vault("gone") == FIRST


def test_output_format_shapes_the_secret_and_vault_gets_the_raw_outputs(site):
    site.store("kv/shop/api", key="from-vault")
    template = {"url": "pg://{{ db.host }}", "key": "{{ vault('kv/shop/api', 'key') }}"}
    site.shop.declare("db", FIRST, template=template)
    site.shop.apply()
    rendered = {"url": "pg://orders.example", "key": "from-vault"}
    assert (site.alder.data("db"), site.in_vault("db")) == (rendered, FIRST)

    site.shop.declare("db", FIRST, template={"url": "{{ db.hots }}"})
    site.shop.declare("other", FIRST)
    assert errors(site.shop.preview()) == errors(site.shop.apply()) == ["invalid_template"]
    assert (site.alder.data("db"), site.alder.data("other")) == (rendered, FIRST)


def test_a_read_only_preview_shows_a_new_template_no_real_value(site):
    site.store("kv/shop/api", key="from-vault")
    applied = {"host": "{{ db.host }}"}
    site.shop.declare("db", FIRST, template=applied)
    site.shop.apply()
    for guess in ("db.password[0] == 'p'", "vault('kv/shop/api', 'key')[0] == 'f'"):
        probe = {"probe": f"{{{{ fails if {guess} else '' }}}}"}
        site.shop.declare("db", FIRST, template=applied | probe)
        assert errors(site.shop.preview()) == ["invalid_template"]
        plan = site.shop.preview(read_only_roles={"*": "reader"})
        assert (errors(plan), changes(plan)) == ([], [("update", "db", "probe")])


def test_qontract_reconciles_secret_is_taken_over_without_a_restart(site):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(FIRST)}
    theirs = OURS | applied | {"team": "café", "qontract.update": "2024-01-01T00:00:00"}
    site.alder.put("orders-rds", FIRST, theirs, manager="kubectl-client-side-apply")
    site.alder.edit("orders-rds", {"metadata": {"annotations": {"a": "b"}, "labels": {"c": "d"}}})
    site.alder.add_user_of("orders-rds")
    before = site.alder.secrets()

    site.shop.declare("orders-rds", FIRST, annotations={"team": "café"})
    assert changes(site.shop.apply()) == []
    assert site.alder.secrets() == before

    site.shop.declare("orders-rds", FIRST, annotations={"owner": "me"})
    assert changes(site.shop.apply()) == [("update", "orders-rds")]
    metadata = site.alder.secrets()["orders-rds"]["metadata"]
    assert metadata["annotations"].keys() == {*OURS, "qontract.update", "owner", "a"}
    assert (metadata["labels"], site.alder.restarts()) == ({"c": "d"}, 0)

    site.shop.declare("orders-rds", FIRST)
    site.shop.apply()
    assert "owner" not in site.alder.annotations("orders-rds")


@pytest.mark.parametrize(
    "theirs",
    [
        {},
        {"annotations": OURS | {"qontract.integration": "external_resources"}},
        {"annotations": OURS | {"qontract.integration_version": "1.0.0"}},
        {"annotations": OURS | {"qontract.caller_name": "of-another-inventory"}},
        {"type": "example.com/other"},
    ],
)
def test_a_foreign_secret_is_refused(site, theirs):
    site.alder.put("db", {"a": "theirs"}, **theirs)
    before = site.alder.secrets()["db"]
    site.shop.declare("db", FIRST)
    site.shop.declare("other", FIRST)
    assert errors(site.shop.preview()) == ["foreign_secret"]
    [problem] = site.shop.apply().problems
    assert (problem.code, site.alder.secrets()["db"]) == ("foreign_secret", before)
    assert site.alder.data("other") == FIRST

    if annotating := re.search(r"`kubectl annotate .* (\S+) (\S+)=(\S+)`", problem.remedy):
        name, key, value = annotating.groups()
        site.alder.edit(name, {"metadata": {"annotations": {key: value}}})
    else:
        assert "delete that Secret" in problem.remedy
        site.alder.delete("db")
    assert site.shop.apply().problems == ()
    assert FIRST.items() <= site.alder.data("db").items()


def test_only_this_accounts_own_secrets_are_pruned(site):
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "1"}
    site.alder.put("stale", FIRST, OURS | {"qontract.integration_version": "0.4.0"})
    site.alder.put("plain", FIRST)
    site.alder.put("spared", FIRST, OURS)
    site.alder.put("owned", FIRST, OURS, metadata={"ownerReferences": [owner]})
    site.alder.put("unsummed", FIRST, {k: v for k, v in OURS.items() if "sha256" not in k})
    for name, value in (("caller_name", "b"), ("integration", "b"), ("integration_version", "1.0")):
        site.alder.put(name.replace("_", "-"), FIRST, OURS | {f"qontract.{name}": value})
    before = site.alder.secrets().keys()
    site.shop.desired.spared_secrets.add(("alder", site.name, "spared"))
    site.shop.declare("db", FIRST)
    site.shop.desired.frozen.add("db")
    assert changes(site.shop.preview()) == [("create", "db", *FIRST)]
    site.shop.desired.frozen.clear()
    assert site.shop.apply().problems == ()
    assert site.alder.secrets().keys() == before - {"stale"} | {"db"}


def test_two_accounts_share_a_namespace_and_an_entry_moves_between_them(site):
    bank = site.account("bank")
    site.shop.declare("moving", FIRST)
    bank.declare("ledger", FIRST)
    site.shop.apply()
    bank.apply()
    site.shop.remove("moving")
    bank.declare("moving", SECOND)
    [item] = [item for item in bank.desired.items if item.key == "moving"]
    site.shop.claims = [Claim("bank", item.output_path, item.secret.place)]
    assert site.shop.preview().outputs == ()
    bank.apply()
    assert (site.shop.apply().outputs, site.in_vault("moving")) == ((), SECOND)
    assert site.alder.secrets().keys() == {"moving", "ledger"}
    assert site.alder.annotations("moving")["qontract.caller_name"] == "bank"


def test_two_files_for_one_server_do_not_prune_each_other(site):
    server = site.alder.server
    site.point("birch", server.url, server.token)
    site.shop.declare("one", FIRST)
    site.shop.declare("two", FIRST, cluster="birch")
    site.shop.apply()
    assert changes(site.shop.apply()) == []
    assert site.alder.secrets().keys() == {"one", "two"}


def test_a_namespace_that_left_is_cleaned_as_soon_as_it_can_be_reached(site):
    site.shop.declare("db", FIRST, cluster="birch")
    site.shop.apply()
    site.shop.remove("db")
    with closed_port() as port:
        site.point("birch", f"https://127.0.0.1:{port}")
        assert errors(site.shop.apply()) == ["cluster_unreachable"]
    assert site.in_vault("db", "birch") is None
    site.point("birch", token=site.birch.server.token_of(site.name))
    denied = site.shop.apply()
    assert (errors(denied), warnings(denied)) == ([], ["secrets_left_behind"])
    site.point("birch")
    assert changes(site.shop.apply(internal=True)) == []
    assert site.birch.secrets().keys() == {"db"}

    assert changes(site.shop.apply()) == [("delete", "db")]
    assert (site.birch.secrets(), site.shop.state.ledger.retired_secrets) == ({}, ())


def test_a_removed_cluster_is_given_up_but_an_unreadable_one_is_not(site):
    site.shop.declare("db", FIRST, cluster="birch")
    site.shop.apply()
    site.shop.remove("db")
    (site.inventory / "data/birch.yml").write_text("$schema: /openshift/cluster-1.yml\n")
    assert errors(site.shop.apply()) == ["unreadable_file"]
    (site.inventory / "data/birch.yml").unlink()
    assert warnings(site.shop.apply()) == ["secrets_left_behind"]
    assert site.shop.apply().problems == ()


def test_an_unreachable_cluster_stops_pruning_but_neither_vault_nor_other_clusters(site):
    site.shop.declare("old", FIRST)
    site.shop.apply()
    site.shop.remove("old")
    site.shop.declare("near", FIRST)
    site.shop.declare("far", FIRST, cluster="birch")
    site.shop.declare("farther", FIRST, cluster="birch", namespace="default")
    with closed_port() as port:
        site.point("birch", f"https://127.0.0.1:{port}")
        assert errors(site.shop.preview()) == ["cluster_unreachable"]
        [problem] = site.shop.apply().problems
    assert (problem.is_error, str(problem.origin)) == (True, "data/birch.yml:3")
    assert problem.message == "cluster birch: the first request failed: no connection"
    assert site.alder.secrets().keys() == {"old", "near"}
    assert site.in_vault("far", "birch") == FIRST


def test_vault_is_compared_by_itself_and_its_failure_stops_no_secret(site, monkeypatch):
    site.shop.declare("db", FIRST)
    site.shop.list_key("AKIAOLD", "db")
    with proxy_to(os.environ["VAULT_ADDR"]) as proxy, monkeypatch.context() as patch:
        proxy.intercept = lambda request: "/out/" in request.path and refusal(403)
        patch.setenv("VAULT_ADDR", proxy.url)
        assert errors(site.shop.apply()) == ["vault_failed", "key_still_active"]
    assert (site.alder.data("db"), [*site.shop.active_keys]) == (FIRST, ["AKIAOLD"])
    assert [change.target for change in site.shop.apply().outputs] == ["vault"]
    assert (site.in_vault("db"), site.shop.active_keys) == (FIRST, {})


def test_a_restart_that_failed_is_made_up_for_before_keys_are_retired(site, front):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.alder.add_user_of("db", "stuck")
    site.alder.add_user_of("db", "web")
    site.shop.declare("db", SECOND)
    site.shop.list_key("AKIAOLD", "db")
    site.alder.report("stuck")
    front.intercept = lambda request: request.path.endswith("/stuck") and refusal(500)
    assert errors(site.shop.apply()) == ["cluster_failed", "key_still_active"]
    assert site.alder.data("db") == SECOND
    assert (site.alder.restarts("stuck"), site.alder.restarts("web")) == (0, 1)

    front.intercept = lambda request: None
    site.alder.report("web")
    assert errors(site.shop.apply()) == ["key_still_active"]
    assert (site.alder.restarts("stuck"), site.alder.restarts("web")) == (1, 1)
    site.alder.report("stuck")
    assert (changes(site.shop.apply()), site.shop.active_keys) == ([], {})


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_a_secret_that_turns_foreign_just_before_the_write_is_kept(site, front, method):
    site.shop.declare("db", FIRST)
    site.shop.apply()

    def take_it(request):
        if request.method == method:
            site.alder.edit("db", {"metadata": {"annotations": {"qontract.integration": "other"}}})

    front.intercept = take_it
    site.shop.declare("db", SECOND)
    if method == "DELETE":
        site.shop.remove("db")
    assert errors(site.shop.apply()) == (["foreign_secret"] if method == "PATCH" else [])
    assert site.alder.data("db") == FIRST


def test_a_run_that_was_overtaken_restores_no_old_password_and_prunes_nothing(site):
    def another_run(name, values):
        site.shop.declare(name, values)
        assert site.shop.apply().problems == ()

    site.shop.declare("db", FIRST)
    site.shop.apply()
    assert set(errors(site.shop.apply(lambda: another_run("db", SECOND)))) == {"state_changed"}
    assert site.alder.data("db") == site.in_vault("db") == SECOND
    assert errors(site.shop.apply(lambda: another_run("new", FIRST))) == ["state_changed"]
    assert site.alder.secrets().keys() == {"db", "new"}


def test_a_refusal_that_quotes_the_secret_is_scrubbed_and_a_busy_server_is_asked_again(site, front):
    site.shop.declare("db", FIRST)
    front.intercept = lambda r: r.method == "POST" and refusal(400, f"{r.data} {FIRST}")
    [problem] = site.shop.apply().problems
    assert "db.password" in problem.message
    assert not any(text in problem.message for text in ("pässword", "cMOkc3N3b3Jk"))

    busy = [refusal(429)]
    front.intercept = lambda request: request.method == "POST" and busy and busy.pop()
    assert site.shop.apply(attempts=2).problems == ()
    assert (site.alder.data("db"), busy) == (FIRST, [])


def test_a_long_listing_is_read_to_its_end(site, monkeypatch):
    monkeypatch.setattr("moorings.clients.kubernetes._PAGE_SIZE", 2)
    for name in "abcde":
        site.alder.put(name, FIRST, OURS)
    site.shop.declare("db", FIRST)
    site.shop.apply()
    assert site.alder.secrets().keys() == {"db"}


@pytest.mark.parametrize(
    ("settings", "birch", "reached"),
    [
        ({"internal": True}, {"internal": True}, "birch"),
        ({"internal": False}, {"internal": True}, "alder"),
        ({}, {"disable": {"integrations": ["terraform-resources"]}}, "alder"),
    ],
)
def test_a_skipped_cluster_gets_no_secret_and_holds_back_its_own_keys(
    site, settings, birch, reached
):
    site.point("birch", **birch)
    for cluster in ("alder", "birch"):
        site.shop.declare(cluster, FIRST, cluster=cluster)
        site.shop.list_key(f"key-on-{cluster}", cluster)
    plan = site.shop.apply(**settings)
    assert [*site.alder.secrets(), *site.birch.secrets()] == [reached]
    assert site.in_vault("alder") == site.in_vault("birch", "birch") == FIRST
    assert errors(plan) == ["key_still_active"]
    assert warnings(plan) == ["secrets_skipped", "key_deactivated"]
    assert site.shop.active_keys.keys() == {"key-on-alder", "key-on-birch"} - {f"key-on-{reached}"}


def test_the_admin_token_and_the_first_active_entry_are_used(site):
    server = site.alder.server
    site.store("kv/admin", server=server.url, token=server.admin_token)
    site.store("kv/good", server=server.url, other=server.token)
    powerless = server.token_of(site.name)
    site.shop.declare("db", FIRST, as_admin=True)
    site.point("alder", token=powerless)
    assert errors(site.shop.apply()) == ["no_cluster_access"]
    admin = {"path": "kv/admin", "field": "token"}
    site.point("alder", token=powerless, clusterAdminAutomationToken=admin)
    assert site.shop.apply().problems == ()

    site.shop.declare("db", SECOND)
    preview = site.shop.preview()
    assert (errors(preview), warnings(preview)) == ([], ["cluster_denied"])
    assert (errors(site.shop.apply()), site.alder.data("db")) == (["cluster_denied"], FIRST)
    bad, good = {"path": "kv/alder", "field": "token"}, {"path": "kv/good", "field": "other"}
    entries = [{"secret": bad}, {"active": True, "delete": True, "secret": bad}, {"active": True}]
    entries += [{"active": True, "secret": secret} for secret in (good, bad)]
    site.point("alder", token=powerless, automationTokens=entries)
    assert (site.shop.apply().problems, site.alder.data("db")) == ((), SECOND)


def test_a_changed_server_url_receives_nothing(site, front, monkeypatch):
    site.shop.declare("db", FIRST)
    with proxy_to(os.environ["VAULT_ADDR"]) as vault:
        monkeypatch.setenv("VAULT_ADDR", vault.url)
        allowed = {"allowed_hosts": (site.alder.server.url,)}
        assert errors(site.shop.preview(**allowed)) == ["not_allowed"]
        assert errors(site.shop.apply(**allowed)) == ["not_allowed"]
        assert not any("/kv/" in request.path for request in vault.requests)

        site.point("alder")
        write_cluster(site.inventory, "alder", front.url)
        assert errors(site.shop.preview()) == errors(site.shop.apply()) == ["server_mismatch"]
        site.point("alder")
        assert (site.shop.apply().problems, site.alder.data("db")) == ((), FIRST)
    assert front.requests == []


def test_a_redirect_is_not_followed(site, front):
    site.shop.declare("db", FIRST)
    moved = Response(status=307, headers={"Location": f"{front.url}/elsewhere"})
    front.intercept = lambda request: request.method == "POST" and moved
    assert errors(site.shop.apply()) == ["cluster_failed"]
    assert ("POST", "/elsewhere") not in front.requests


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_an_unknown_authority_is_refused_unless_the_file_and_the_secret_agree(site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    site.shop.declare("db", FIRST)
    [problem] = site.shop.apply().problems
    assert ("SSL_CERT_FILE" in problem.remedy, site.alder.secrets()) == (True, {})
    site.point("alder", insecureSkipTLSVerify=True)
    [problem] = site.shop.apply().problems
    assert ("the secret kv/alder holds" in problem.remedy, site.alder.secrets()) == (True, {})
    server = site.alder.server
    site.store("kv/alder", server=server.url, token=server.token, insecureSkipTLSVerify="true")
    assert (site.shop.apply().problems, site.alder.data("db")) == ((), FIRST)


def test_a_missing_namespace_only_warns(site):
    site.shop.declare("db", FIRST, namespace=f"{site.name}-later")
    plan = site.shop.apply()
    assert (errors(plan), warnings(plan), changes(plan)) == ([], ["namespace_missing"], [])
    site.alder.server.add_namespace(f"{site.name}-later")
    assert changes(site.shop.apply()) == [("create", "db", *FIRST)]


def test_a_moved_secret_stays_until_its_successor_is_there(site):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.shop.declare("db", FIRST, namespace=f"{site.name}-later")
    assert changes(site.shop.apply()) == []
    site.alder.server.add_namespace(f"{site.name}-later")
    assert changes(site.shop.apply()) == [("delete", "db"), ("create", "db", *FIRST)]


def test_a_failed_apply_still_publishes_what_it_finished_and_prunes_nothing(site):
    for name in ("reset", "broken", "removed"):
        site.shop.declare(name, FIRST)
    site.shop.apply()
    site.shop.remove("removed")
    for name in ("reset", "broken"):
        site.shop.declare(name, SECOND)
        site.shop.list_key(f"key-of-{name}", name)
    assert errors(site.shop.fail_to_apply("broken")) == ["engine_failed", "key_still_active"]
    for name, values in {"reset": SECOND, "broken": FIRST, "removed": FIRST}.items():
        assert site.alder.data(name) == site.in_vault(name) == values
    assert [*site.shop.active_keys] == ["key-of-broken"]


def test_the_plan_warns_of_a_secret_or_of_pods_that_will_keep_old_values(site):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.alder.add_user_of("db")
    site.alder.edit_workload({"paused": True})
    reset = Change("update", DATABASE, "db", "database", ("db.password",))
    assert warnings(site.shop.preview(reset)) == ["restart_by_hand"]
    assert "secret_goes_stale" in warnings(site.shop.preview(reset, internal=True))


def test_an_item_without_outputs_leaves_its_secret_and_vault_alone(site):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.shop.declare("db", {})
    assert site.shop.apply().outputs == ()
    site.shop.declare("db", SECOND | {"db.host": None})
    assert set(errors(site.shop.apply())) == {"state_damaged"}
    assert site.shop.apply(light=True).outputs == ()
    assert site.alder.data("db") == site.in_vault("db") == FIRST


def test_a_light_run_restores_from_state_and_acts_on_nothing_unapplied(site):
    for name in ("lost", "removed", "renamed"):
        site.shop.declare(name, FIRST)
    site.shop.apply()
    site.alder.delete("lost")
    site.alder.put("stale", FIRST, OURS)
    site.shop.remove("removed")
    site.shop.declare("renamed", FIRST, name="new-name")
    site.shop.declare("early", FIRST)
    plan = site.shop.apply(light=True)
    assert [(change.op, change.target) for change in plan.outputs] == [("create", "kubernetes")]
    assert site.alder.secrets().keys() == {"lost", "removed", "renamed", "stale"}
    assert site.alder.data("lost") == FIRST
    assert warnings(plan) == ["secrets_skipped"] * 2

    site.shop.apply()
    assert site.alder.secrets().keys() == {"lost", "new-name", "early"}


def test_released_and_spared_items_keep_their_secret_and_vault_path(site):
    for name in ("released", "spared", "db"):
        site.shop.declare(name, FIRST)
    site.shop.apply()
    site.shop.remove("released")
    site.shop.desired.released.add("released")
    plan = site.shop.apply()
    assert (plan.outputs, warnings(plan)) == ((), ["released"])

    site.shop.desired.released.clear()
    site.shop.declare("spared", SECOND)
    site.shop.desired.spared_secrets.add(("alder", site.name, "spared"))
    for name in ("spared", "db"):
        site.shop.list_key(f"key-of-{name}", name)
    assert (site.shop.apply().outputs, [*site.shop.active_keys]) == ((), ["key-of-spared"])
    for name in ("released", "spared"):
        assert site.alder.data(name) == site.in_vault(name) == FIRST


def said(plan, code):
    return " ".join(f"{p.message} {p.remedy}" for p in plan.all_problems if p.code == code)


def test_the_vault_path_of_another_systems_entry_is_not_deleted(site):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    [item] = site.shop.desired.items
    site.shop.remove("db")
    site.shop.claims = [Claim("shop", item.output_path, item.secret.place)]
    site.shop.desired.spared_secrets.add(item.secret.place)
    assert (site.shop.apply().outputs, site.in_vault("db")) == ((), FIRST)


def test_a_preview_lists_the_secrets_that_it_could_not_compare(site):
    for name in ("seen", "unrendered", "retired"):
        site.shop.declare(name, FIRST)
    site.shop.declare("far", FIRST, cluster="birch")
    site.shop.apply()
    site.shop.remove("retired")
    assert site.shop.preview().unseen_secrets == ()
    site.point("birch", internal=True)
    far = f"birch/{site.name}/far"
    assert site.shop.preview(internal=False).unseen_secrets == (far,)
    site.shop.declare("unrendered", FIRST, template={"a": "{{ nothing }}"})
    unseen = (f"alder/{site.name}/retired", f"alder/{site.name}/unrendered", far)
    assert site.shop.preview(internal=False).unseen_secrets == unseen


def test_a_teams_annotations_stay_whatever_wrote_them_and_the_entrys_own_go(site):
    last = "kubectl.kubernetes.io/last-applied-configuration"
    manager = "kubectl-client-side-apply"
    site.alder.put("orders-rds", FIRST, OURS | {"team": "café"}, manager=manager)
    theirs = {"applied": "yes", last: json.dumps({"metadata": {"annotations": {"applied": "yes"}}})}
    metadata = {"annotations": theirs, "labels": {"a": "b"}, "finalizers": ["example.com/keep"]}
    site.alder.edit("orders-rds", {"metadata": metadata}, manager)

    # The first write leaves `team` with qontract-reconcile's field manager.
    site.shop.declare("orders-rds", SECOND, annotations={"team": "café"})
    site.shop.apply()
    site.shop.declare("orders-rds", FIRST)
    site.shop.apply()
    found = site.alder.secrets()["orders-rds"]["metadata"]
    assert found["annotations"].keys() == {*OURS, "qontract.update", *theirs}
    assert (found["labels"], found["finalizers"]) == (metadata["labels"], metadata["finalizers"])


@pytest.mark.parametrize("is_taken_over", [False, True])
def test_a_key_that_someone_added_stays_and_one_that_the_entry_drops_goes(site, is_taken_over):
    if is_taken_over:
        manager = "kubectl-client-side-apply"
        site.alder.put("orders-rds", FIRST, OURS | {"team": "café"}, manager=manager)
    site.shop.declare("orders-rds", FIRST, annotations={"team": "café"})
    site.shop.apply()
    site.alder.add_user_of("orders-rds")
    site.alder.edit("orders-rds", {"stringData": {"licence": "the only copy"}})
    assert (changes(site.shop.apply()), site.alder.restarts()) == ([], 0)

    fewer = {"db.password": "another"}
    site.shop.declare("orders-rds", fewer)
    site.shop.apply()
    assert site.alder.data("orders-rds") == fewer | {"licence": "the only copy"}
    assert changes(site.shop.apply()) == []


def test_an_immutable_secret_takes_annotations_and_its_new_values_fail_the_preview(site):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.alder.edit("db", {"immutable": True})
    site.shop.declare("db", FIRST, annotations={"team": "web"})
    assert (site.shop.apply().problems, site.alder.annotations("db")["team"]) == ((), "web")
    site.shop.declare("db", SECOND)
    preview = site.shop.preview(Change("update", DATABASE, "db", "database", ("db.password",)))
    assert errors(preview) == errors(site.shop.apply()) == ["immutable_secret"]
    site.alder.delete("db")
    assert (site.shop.apply().problems, site.alder.data("db")) == ((), SECOND)


def test_an_outage_of_openshifts_own_api_holds_back_only_its_restarts(site, front):
    site.shop.declare("db", FIRST)
    site.alder.add_user_of("db")

    def outage(request):
        return "apps.openshift.io" in request.path and refusal(503, "no endpoints")

    front.intercept = outage
    assert "no endpoints" in said(site.shop.apply(), "cluster_failed")
    assert (site.alder.data("db"), site.alder.restarts()) == (FIRST, 1)
    assert "moorings.restart-due" in site.alder.annotations("db")

    front.intercept = lambda request: None
    assert (site.shop.apply().problems, site.alder.restarts()) == ((), 1)
    front.intercept = outage
    site.shop.declare("db", FIRST, annotations={"team": "web"})
    assert (site.shop.apply().problems, site.alder.annotations("db")["team"]) == ((), "web")


def test_a_preview_knows_the_size_at_which_the_server_refuses_a_secret(site):
    half = 512 * 1024
    site.shop.declare("db", {"ours": "x"})
    site.shop.apply(vault_output_path=None)
    site.alder.edit("db", {"stringData": {"theirs": "t" * half}})
    site.shop.declare("db", {"ours": "é" * (half // 2)})
    assert site.shop.apply(vault_output_path=None).problems == ()
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        site.alder.edit("db", {"stringData": {"one": "1"}})

    site.shop.reset("db", {"ours": "x" * (half + 1)})
    assert "1 MiB" in said(site.shop.preview(vault_output_path=None), "credential_held")
    site.shop.declare("notes", FIRST, annotations={"note": "x" * 256 * 1024})
    site.shop.remove("db")
    assert "256 KiB" in said(site.shop.apply(vault_output_path=None), "too_large")
    [item] = site.shop.desired.items
    assert [problem.code for problem in item.secret.check(FIRST)] == ["too_large"]


def test_a_quota_or_an_ending_namespace_is_not_blamed_on_the_token(site, front):
    server, namespace = site.alder.server, f"/api/v1/namespaces/{site.name}"
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.shop.declare("more", FIRST)
    quota = {"metadata": {"name": "few"}, "spec": {"hard": {"secrets": "1"}}}
    made = server.call("POST", f"{namespace}/resourcequotas", json=quota).json()
    # As the quota's controller, which this server lacks.
    made["status"] = {"hard": {"secrets": "1"}, "used": {"secrets": "1"}}
    server.call("PUT", f"{namespace}/resourcequotas/few/status", json=made).raise_for_status()

    def await_refusal(words):
        probe = {"json": {"metadata": {"name": "probe"}}, "params": {"dryRun": "All"}}
        wait_until(lambda: words in server.call("POST", f"{namespace}/secrets", **probe).text, 60)

    await_refusal("exceeded quota")
    assert "Raise that quota" in said(site.shop.apply(), "cluster_failed")
    server.call("DELETE", namespace).raise_for_status()
    await_refusal("being terminated")
    assert "until the namespace is gone" in said(site.shop.apply(), "cluster_failed")
    denial = 'admission webhook "labels.example.com" denied the request'
    front.intercept = lambda request: request.method == "POST" and refusal(403, denial)
    assert "Meet that policy" in said(site.shop.apply(), "cluster_failed")


def test_a_reset_waits_for_each_obstacle_to_go_and_the_rest_is_applied(site, front):
    shop, alder = site.shop, site.alder
    shop.declare("db", FIRST)
    shop.apply()
    alder.add_user_of("db")
    shop.reset("db", SECOND)

    def assert_held(cause, is_certain=True, **settings):
        preview = shop.preview(**settings)
        assert cause in said(preview, "credential_held" if is_certain else "credential_unchecked")
        shop.declare("other", {"round": cause}, cluster="birch")
        applied = shop.apply(**settings)
        assert cause in said(applied, "credential_held")
        assert "--force-password-reset" in said(applied, "credential_held")
        assert shop.in_cloud("db") == site.in_vault("db")["db.password"] == FIRST["db.password"]
        assert (alder.data("db"), alder.restarts()) == (FIRST, 0)
        assert site.birch.data("other") == {"round": cause}

    front.intercept = lambda request: refusal(503, "down")
    assert_held("down")
    for what in ("/secrets/db", "/deployments/web"):
        front.intercept = lambda r, w=what: (
            r.method == "PATCH" and r.path.endswith(w) and refusal(403, f"may not patch {w}")
        )
        assert_held(f"may not patch {what}", is_certain=False)
    site.point("birch", internal=True)
    site.point("alder")
    assert_held("this run is for internal clusters", internal=True)

    shop.declare("db", FIRST, template={"url": "{{ db.password | json_to_dict }}"})
    assert_held("fails on the actual values")
    shop.declare("db", FIRST, namespace=f"{site.name}-later")
    assert_held("there is no namespace")
    shop.declare("db", FIRST)
    alder.edit("db", {"metadata": {"annotations": {"qontract.integration": "other"}}})
    assert_held("did not write it")
    alder.edit("db", {"metadata": {"annotations": OURS}, "immutable": True})
    assert_held("immutable")

    alder.delete("db")
    assert errors(shop.apply()) == []
    assert (shop.in_cloud("db"), alder.data("db")) == (SECOND["db.password"], SECOND)


@pytest.mark.parametrize("version", [1, 2])
def test_a_reset_waits_for_the_right_to_write_to_vault(site, services, monkeypatch, version):
    vault, mount = services.vault, f"{site.name}-out"
    vault.post(f"sys/mounts/{mount}", json={"type": "kv", "options": {"version": str(version)}})
    wait_until(lambda: vault.get(f"{mount}/data/none").status_code == httpx.codes.NOT_FOUND)
    site.shop.settings["vault_output_path"] = f"{mount}/base"
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.shop.reset("db", SECOND)
    path = f"{mount}/{'data/' * (version - 1)}{site.vault_path('db')}"
    before = vault.get(path).raise_for_status().json()["data"]
    assert (site.shop.preview().all_problems, vault.get(path).json()["data"]) == ((), before)

    def allow(*rights):
        rules = {"path": {"kv/*": {"capabilities": ["read"]}, path: {"capabilities": rights}}}
        vault.post(f"sys/policies/acl/{mount}", json={"policy": json.dumps(rules)})

    allow("read")
    token = vault.post("auth/token/create", json={"policies": [mount]}).json()["auth"]
    monkeypatch.setenv("VAULT_TOKEN", token["client_token"])
    assert "permission denied" in said(site.shop.apply(), "credential_held")
    assert site.shop.in_cloud("db") == site.alder.data("db")["db.password"] == FIRST["db.password"]
    allow("read", "update")
    assert (site.shop.apply().all_problems, site.alder.data("db")) == ((), SECOND)


def test_a_password_for_vault_alone_needs_vault_and_no_cluster(site, front, monkeypatch):
    shop = site.shop
    shop.declare("db", FIRST, vault_only=True)
    assert (shop.apply().all_problems, site.in_vault("db")) == ((), FIRST)
    shop.reset("db", SECOND)
    with monkeypatch.context() as patch:
        patch.setenv("VAULT_TOKEN", "revoked")
        assert "credential_held" in errors(shop.apply())
    assert shop.in_cloud("db") == FIRST["db.password"]
    assert (shop.apply().all_problems, site.in_vault("db")) == ((), SECOND)

    # An apply that fails elsewhere has changed the password all the same.
    shop.declare("db", FIRST, vault_only=True)
    shop.declare("broken", FIRST, vault_only=True)
    assert errors(shop.fail_to_apply("broken")) == ["engine_failed"]
    assert (site.in_vault("db"), site.in_vault("broken")) == (FIRST, None)
    assert (front.requests, site.alder.secrets()) == ([], {})


def test_a_reader_plans_a_reset_that_it_cannot_check_and_a_flag_forces_one(site, front):
    site.shop.declare("db", FIRST)
    site.shop.apply()
    site.shop.reset("db", SECOND)
    reader = {"read_only_roles": {"*": "reader"}}
    blind = site.shop.preview(**reader, allowed_vault_paths=("kv/other",))
    assert (errors(blind), "credential_unchecked" in warnings(blind)) == (["not_allowed"], True)
    front.requests.clear()
    assert site.shop.preview(**reader).all_problems == ()
    assert {method for method, _ in front.requests} == {"GET"}
    site.alder.edit("db", {"immutable": True})
    assert "immutable" in said(site.shop.preview(**reader), "credential_held")

    forced = site.shop.apply(force_password_reset=True)
    assert (errors(forced), warnings(forced)) == (["immutable_secret"], ["credential_forced"])
    assert site.shop.in_cloud("db") == SECOND["db.password"]


def test_a_key_stays_active_until_each_workload_has_rolled(site):
    shop, alder = site.shop, site.alder
    shop.declare("robot", {"id": "AKIAOLD"})
    shop.apply()
    for name in ("web", "paused", "idle"):
        alder.add_user_of("robot", name)
    alder.add_user_of("robot", "store", "StatefulSet")
    alder.add_user_of("another", "unrelated")
    alder.edit_workload({"paused": True}, "paused")
    alder.edit_workload({"replicas": 0}, "idle")
    on_delete = {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}
    alder.edit_workload(on_delete, "store", "StatefulSet")
    alder.report("web")
    alder.put("foreign", FIRST)
    shop.declare("foreign", FIRST)
    shop.declare("robot", {"id": "AKIANEW"})
    shop.list_key("AKIAOLD", "robot")

    def waited_for(plan):
        text = said(plan, "key_still_active")
        assert ("--force-key-deactivation" in text, [*shop.active_keys]) == (True, ["AKIAOLD"])
        return {n for n in ("web", "paused", "idle", "store", "unrelated") if f"/{n} in" in text}

    assert waited_for(shop.apply()) == {"web", "paused", "store"}
    alder.report("web", replicas=2)
    alder.report("paused", updatedReplicas=0)
    revisions = {"currentRevision": "old", "updateRevision": "new"}
    alder.report("store", "StatefulSet", updatedReplicas=0, **revisions)
    assert waited_for(shop.preview()) == waited_for(shop.apply()) == {"web", "paused", "store"}

    alder.report("web")
    alder.report("store", "StatefulSet")
    alder.edit_workload({"paused": False}, "paused")
    assert waited_for(shop.apply()) == {"paused"}
    alder.report("paused")
    assert "an apply will deactivate it" in said(shop.preview(), "key_still_active")
    assert "Apply without --light" in said(shop.apply(light=True), "key_still_active")
    assert (errors(shop.apply()), shop.active_keys) == (["foreign_secret"], {})


def test_a_key_stays_active_for_pods_that_no_rollout_has_replaced(site):
    shop, alder = site.shop, site.alder
    shop.declare("robot", {"id": "AKIANEW"})
    shop.apply()
    alder.add_user_of("robot")
    alder.report()
    shop.list_key("AKIAOLD", "robot", datetime.now(UTC) + timedelta(hours=1))
    assert "was not restarted" in said(shop.apply(), "key_still_active")

    alder.edit_workload({"replicas": 0})
    alder.report(replicas=0, updatedReplicas=0, readyReplicas=0, availableReplicas=0)
    container = {"name": "a", "image": "a", "envFrom": [{"secretRef": {"name": "robot"}}]}
    pod = {"metadata": {"name": "job"}, "spec": {"containers": [container]}}
    for kind, body in (("serviceaccounts", {"metadata": {"name": "default"}}), ("pods", pod)):
        path = f"/api/v1/namespaces/{site.name}/{kind}"
        alder.server.call("POST", path, json=body).raise_for_status()
    site.point("alder", token=alder.server.admin_token)
    assert "Pod/job" in said(shop.apply(), "key_still_active")
    assert [*shop.active_keys] == ["AKIAOLD"]
    forced = shop.apply(force_key_deactivation=True)
    assert (errors(forced), shop.active_keys) == ([], {})
    assert "Pod/job" in said(forced, "key_deactivated")


def test_a_key_and_its_renamed_secret_stay_while_a_workload_reads_that(site):
    shop, alder = site.shop, site.alder
    shop.declare("robot", {"id": "AKIAOLD"})
    shop.apply()
    alder.add_user_of("robot")
    shop.declare("robot", {"id": "AKIANEW"}, name="renamed")
    shop.list_key("AKIAOLD", "robot")
    for _run in range(2):
        assert "reads the old key from Secret robot" in said(shop.apply(), "key_still_active")
    assert (alder.secrets().keys(), [*shop.active_keys]) == ({"robot", "renamed"}, ["AKIAOLD"])

    container = {"name": "app", "image": "app", "envFrom": [{"secretRef": {"name": "renamed"}}]}
    restarted = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
    template = {"metadata": {"annotations": restarted}, "spec": {"containers": [container]}}
    alder.edit_workload({"template": template})
    alder.report()
    assert (errors(shop.apply()), shop.active_keys) == ([], {})
    assert alder.secrets().keys() == {"renamed"}
