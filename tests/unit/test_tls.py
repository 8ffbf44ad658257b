"""Many connections read the trusted certificates once, and each server is still verified."""

import ssl
from itertools import count

import pytest
from werkzeug import Request, Response

from moorings.clients.aws import calling
from moorings.clients.aws_keys import Keys
from moorings.context import Context
from moorings.inventory import Inventory
from moorings.problems import Failure
from moorings.settings import Settings
from moorings.support.concurrency import concurrently
from tests.support.certificates import self_signed
from tests.support.servers import serving

pytestmark = pytest.mark.slow

REGIONS = ("us-east-1", "us-west-2", "eu-west-1")
CALLER = """<GetCallerIdentityResponse><GetCallerIdentityResult>
<Account>served</Account></GetCallerIdentityResult></GetCallerIdentityResponse>"""


@Request.application
def service(request):
    """Its server closes each connection after one answer."""
    is_vault = request.path.startswith("/v1/")
    return Response('{"data": {"by": "served"}}' if is_vault else CALLER)


def ask_aws(context, url, region):
    with (
        calling("sts:GetCallerIdentity", "a test"),
        context.aws.acting(Keys("id", "secret"), "sts", region, url) as sts,
    ):
        return sts.get_caller_identity()["Account"]


def ask_vault(context, url, region):
    return context.vault.read(f"kv/{region}").data["by"]


both = pytest.mark.parametrize("ask", [ask_aws, ask_vault])


@pytest.fixture
def certificate(tmp_path):
    """Returns a new file with a key and its self-signed certificate."""
    numbers = count(1)
    return lambda address="127.0.0.1": self_signed(tmp_path / f"{next(numbers)}.pem", address)


@pytest.fixture
def answers(monkeypatch):
    """Returns what 12 concurrent calls get from a server that shows this certificate."""

    def run(ask, shown, trusted, clients_need=None):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(shown)
        if clients_need:
            tls.verify_mode = ssl.CERT_REQUIRED
            tls.load_verify_locations(clients_need)
        with serving(service, tls) as url:
            for name, value in (("VAULT_ADDR", url), ("VAULT_TOKEN", "token")):
                monkeypatch.setenv(name, value)
            monkeypatch.setenv("AWS_CA_BUNDLE", trusted)
            # hvac reads VAULT_CACERT when it is imported.
            monkeypatch.setattr("hvac.v1.VAULT_CACERT", trusted)
            context = Context(Settings(attempts=1, vault_kv_versions={"kv": 1}), Inventory([]))
            return concurrently(lambda region: ask(context, url, region), REGIONS * 4)

    return run


@both
def test_twelve_connections_load_the_bundle_once(ask, answers, certificate, monkeypatch):
    loads, load = [], ssl.SSLContext.load_verify_locations

    def counted(context, file, *others):
        loads.append(file)
        load(context, file, *others)

    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", counted)
    own = certificate()
    assert answers(ask, own, own) == ["served"] * 12
    assert loads == [own]


@both
def test_a_run_does_not_trust_what_the_one_before_did(ask, answers, certificate):
    own = certificate()
    assert answers(ask, own, own) == ["served"] * 12
    with pytest.raises(Failure, match="CERTIFICATE_VERIFY_FAILED"):
        answers(ask, own, certificate())


@both
def test_a_trusted_certificate_of_another_host_is_refused(ask, answers, certificate):
    misnamed = certificate("127.0.0.2")
    with pytest.raises(Failure, match="match"):
        answers(ask, misnamed, misnamed)


def test_vault_gets_the_client_certificate_on_each_connection(answers, certificate, monkeypatch):
    own, client = certificate(), certificate()
    for name in ("VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"):
        monkeypatch.setattr(f"hvac.v1.{name}", client)
    assert answers(ask_vault, own, own, clients_need=client) == ["served"] * 12


def test_vault_skip_verify_still_takes_any_certificate(answers, certificate, monkeypatch):
    monkeypatch.setenv("VAULT_SKIP_VERIFY", "true")
    with pytest.warns(Warning, match="Unverified HTTPS request"):
        assert answers(ask_vault, certificate(), certificate()) == ["served"] * 12
