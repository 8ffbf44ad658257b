import json
import signal

import httpx
import pytest

from moorings import api
from moorings.contract.plan import Change, ItemPlan, Plan, StackPlan, VaultRead
from moorings.engine.progress import Progress
from moorings.problems import Problem
from moorings.report.progress import JsonProgress
from moorings.service import loop
from moorings.service.loop import Watcher
from moorings.service.metrics import Metrics
from moorings.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_inventory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_the_inventory_gauge_has_the_old_name_and_outlasts_a_failed_round():
    metrics = Metrics()
    declared = {("terraform-resources", "aws", "shop", "rds"): 2}
    for plan in (Plan(declared=declared), Plan(problems=(Problem("no_inventory", ""),))):
        metrics.record(plan, 1, is_dry_run=False)
    labels = {
        "integration": "terraform_resources",
        "provision_provider": "aws",
        "provisioner_name": "shop",
        "provider": "rds",
    }
    name = "qontract_reconcile_external_resource_inventory"
    assert metrics.registry.get_sample_value(name, labels) == 2


def test_watch_applies_with_standing_consent_only(monkeypatch):
    given = []
    monkeypatch.setattr(api, "apply", lambda settings, *_: given.append(settings) or Plan())
    Watcher(Settings(enable_deletion=True, listen="0"), Progress()).run(rounds=1)
    assert [settings.is_deletion_standing for settings in given] == [True]


def test_watch_keeps_no_override_of_a_safety_check(monkeypatch):
    given = []
    monkeypatch.setattr(api, "apply", lambda settings, *_: given.append(settings) or Plan())
    overrides = ("allow_older_commit", "force_password_reset", "force_key_deactivation")
    Watcher(Settings(listen="0", **dict.fromkeys(overrides, True)), Progress()).run(rounds=1)
    assert [getattr(given[0], name) for name in overrides] == [False] * 3


def test_watch_logs_each_caution_its_consent_and_new_reads(monkeypatch, capsys):
    lost = Change("create", "t", "db", "database", was_lost=True, loses_data=True, caution="empty")
    reset = Change("update", "t", "cache", "cache", caution="a new token")
    stack = StackPlan(
        "aws-resources.shop",
        "aws-resources",
        "shop",
        (ItemPlan("update", "orders", "in us-east-1", (lost, reset)),),
        consent=("enableDeletion in a.yml:3",),
        vault_reads=(VaultRead("teams/api", "orders", "copied"),),
    )
    monkeypatch.setattr(api, "apply", lambda *_: Plan((stack,)))
    Watcher(Settings(listen="0"), JsonProgress()).run(rounds=1)
    logs = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [(log["level"], log["message"]) for log in logs[1:6]] == [
        ("info", "~ orders: in us-east-1, 1 database recreated empty, 1 cache updated"),
        ("warning", "aws-resources.shop: orders: empty"),
        ("warning", "aws-resources.shop: orders: a new token"),
        ("info", "Consent comes from enableDeletion in a.yml:3."),
        ("info", "! orders newly reads Vault secret teams/api: copied"),
    ]


def test_a_round_that_is_stuck_fails_the_health_check(monkeypatch):
    urls, answers = [], []

    class Listening(Progress):
        def note_with(self, text, facts):
            urls.append(facts.get("url"))

    def probing(*_):
        for limit in (3600, 0):
            monkeypatch.setattr(loop, "_STUCK_SECONDS", limit)
            reply = httpx.get(f"{urls[0]}/healthz", trust_env=False)
            answers.append((reply.status_code, reply.json()["status"]))
        return Plan()

    monkeypatch.setattr(api, "apply", probing)
    Watcher(Settings(listen="0"), Listening()).run(rounds=1)
    assert answers == [(200, "ok"), (503, "stuck")]


@pytest.mark.parametrize(
    ("login", "code", "status"),
    [
        ({"vault_auth": "approle", "vault_secret_id": "used-up"}, "vault_login_failed", 503),
        ({"vault_auth": "jwt", "vault_jwt": "expired"}, "vault_login_failed", 503),
        ({"vault_auth": "jwt", "vault_jwt_file": "read-each-round"}, "vault_login_failed", 200),
        ({"vault_auth": "jwt", "vault_jwt": "good"}, "vault_failed", 200),
    ],
)
def test_a_refused_credential_that_only_a_restart_renews_fails_the_health_check_between_rounds(
    monkeypatch, login, code, status
):
    urls, answers = [], []
    plans = [Plan(), Plan(), Plan(problems=(Problem(code, "no"),))]

    class Listening(Progress):
        def note_with(self, text, facts):
            urls.append(facts.get("url"))
            answers.append(health())

    def health():
        return httpx.get(f"{urls[0]}/healthz", trust_env=False).status_code

    def apply(*_):
        assert health() == 200
        return plans.pop()

    monkeypatch.setattr(api, "apply", apply)
    Watcher(Settings(listen="0", interval=0, **login), Listening()).run(rounds=2)
    assert (answers, len(plans)) == ([200, status, 200], 1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_watch_stops_for_a_signal_that_arrives_inside_a_finalizer(monkeypatch):
    class Client:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    rounds = []
    monkeypatch.setattr(api, "apply", lambda *_: rounds.append(bool(Client())) or Plan())
    Watcher(Settings(listen="0", interval="0.01s"), Progress()).run(rounds=2)
    assert len(rounds) == 1
