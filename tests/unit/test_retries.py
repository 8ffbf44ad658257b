"""How long the clients wait for a service that is busy or failing over."""

import time

import pytest
from werkzeug import Request

from moorings.clients import retries
from moorings.clients.kubernetes import Kubernetes
from moorings.clients.vault import Vault
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.sources.qontract import QontractServer
from tests.support.forges import reply
from tests.support.servers import serving

pytestmark = pytest.mark.slow

SHA = "a" * 64
ANSWER = {"data": {"key": "value"}, "commit": "c0ffee", "resources": []}


class Clock:
    """Stands in for the module `time`, and passes only while a client sleeps."""

    def __init__(self):
        self.now = time.monotonic()
        self.waits = []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.waits.append(seconds)
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(retries, "time", clock := Clock())
    return clock


class Service:
    def __init__(self, clock):
        self.clock, self.requests = clock, 0
        self.fail_for(0)

    def fail_for(self, seconds, status=503, **headers):
        self.back_at = self.clock.now + seconds
        self.fault = reply({"errors": ["not now"], "message": "not now"}, status, **headers)

    @Request.application
    def __call__(self, request):
        self.requests += 1
        return self.fault if self.clock.now < self.back_at else reply(ANSWER)


@pytest.fixture
def service(clock, monkeypatch):
    with serving(service := Service(clock)) as service.url:
        monkeypatch.setenv("VAULT_ADDR", service.url)
        monkeypatch.setenv("VAULT_TOKEN", "any")
        yield service


@pytest.fixture(params=["vault", "kubernetes", "qontract"])
def ask(request, service):
    settings = Settings(vault_kv_versions={"kv": 1})
    if request.param == "vault":
        vault = Vault(settings)
        return lambda: vault.read("kv/a")
    if request.param == "kubernetes":
        return lambda: Kubernetes(settings, service.url, "any", verify=True)
    server = QontractServer(service.url, settings)
    return lambda: server.commit_of(SHA)


def test_the_default_attempts_outlast_an_election(service, ask):
    service.fail_for(13)
    ask()
    assert service.requests == 4


@pytest.mark.parametrize(("asked", "waited"), [(40, 40), (86_400, 60)])
def test_retry_after_is_obeyed_up_to_a_minute(service, clock, ask, asked, waited):
    service.fail_for(40, 429, Retry_After=asked)
    ask()
    assert (clock.waits, service.requests) == ([waited], 2)


def test_a_service_that_stays_down_is_not_waited_for_by_each_call(service, clock):
    vault = Vault(Settings(vault_kv_versions={"kv": 1}))
    service.fail_for(20 + retries.OUTAGE_SECONDS)
    for _ in range(10):
        with pytest.raises(Failure, match="not now"):
            vault.read("kv/a")
    assert (len(clock.waits), service.requests) == (3, 13)
    clock.now += retries.OUTAGE_SECONDS
    assert vault.read("kv/a").data == ANSWER["data"]


def test_a_replica_is_given_time_to_load_the_bundle_that_another_has_named(service):
    server = QontractServer(service.url, Settings())
    service.fail_for(10, 404)
    assert server.commit_of(SHA) == "c0ffee"
    service.fail_for(10, 404)
    before = service.requests
    with pytest.raises(Failure, match="sha256 answers 404"):
        server.pin()
    assert service.requests == before + 1
