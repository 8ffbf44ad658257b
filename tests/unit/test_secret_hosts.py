"""Where a login goes with default settings, as the server that would get it sees it."""

import contextlib
from types import SimpleNamespace

import pytest
from werkzeug import Request, Response

from moorings.clients.allowed import Destination
from moorings.clients.forge import ForgeError
from moorings.clients.gitlab import GitLabRepository
from moorings.clients.projects import gitlab_project
from moorings.context import Context
from moorings.inventory.access import Organization, SecretRef
from moorings.inventory.models import OCM, OcmOrganization
from moorings.operations.validation import validate
from moorings.problems import Failure
from moorings.publish.clusters import Clusters, find_cluster
from moorings.settings import Settings
from moorings.sources.folder import load_inventory
from tests.support.namespaces import Shop
from tests.support.servers import serving

pytestmark = pytest.mark.slow

SSO = "https://sso.redhat.com/auth/realms/redhat-external/protocol/openid-connect/token"
AWS_KEYS = {"aws_access_key_id": "the-key-id", "aws_secret_access_key": "the-secret-key"}


@pytest.fixture
def listen():
    """Starts a server that answers as OCM's does, and keeps all that it was sent."""
    with contextlib.ExitStack() as stack:

        def start(answer=None):
            received = []

            @Request.application
            def app(request):
                received.append(f"{request.headers}{request.get_data(as_text=True)}")
                return answer or Response('{"access_token": "issued", "size": 0}')

            return SimpleNamespace(url=stack.enter_context(serving(app)), received=received)

        yield start


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.shop = Shop()
        self.vault = {"secrets/ocm": {"client_secret": "the-client-secret"}}

    def context(self, **settings):
        inventory = self.shop.write_inventory(self.folder)
        context = Context(Settings(inventory=inventory, attempts=1, **settings))
        context.vault.read = lambda path, version: SimpleNamespace(data=self.vault.get(path))
        return context

    def ocm(self, token_url, url, path="secrets/ocm", field="client_secret"):
        self.shop.files["/ocm.yml"] = {
            "$schema": OCM,
            "name": "org",
            "url": url,
            "accessTokenUrl": token_url,
            "accessTokenClientId": "client",
            "accessTokenClientSecret": {"path": path, "field": field},
        }
        return self

    def ask_ocm(self, **settings):
        """What ends the lookup. Once logged in, that is the lack of the cluster."""
        context = self.context(**settings)
        file = context.inventory.each(OcmOrganization)["/ocm.yml"]
        with pytest.raises(Failure) as caught:
            context.ocm.network_role(Organization.of(file, context.inventory), "alder", "user")
        [problem] = caught.value.problems
        return problem

    def gitlab(self, url, path="secrets/gitlab", field="token"):
        self.shop.files["/gitlab.yml"] = {
            "$schema": "/dependencies/gitlab-instance-1.yml",
            "url": url,
            "token": {"path": path, "field": field},
        }
        return self

    def faults(self, **settings):
        inventory = load_inventory(self.shop.write_inventory(self.folder))
        found = validate(inventory, settings=Settings(**settings))
        return [(p.severity, p.origin.field) for p in found if p.code == "not_allowed"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize(
    ("service", "field", "url", "expected"),
    [
        ("ocm", "token_url", SSO, True),
        ("ocm", "token_url", SSO.replace("redhat.com/auth", "openshiftusgov.com"), True),
        ("ocm", "url", "https://api.openshift.com", True),
        ("ocm", "url", "https://API.stage.openshift.com:443/", True),
        ("ocm", "token_url", SSO.replace("https", "http"), False),
        ("ocm", "token_url", SSO.replace(".com", ".com:8443"), False),
        ("ocm", "token_url", SSO.replace(".com", ".com.other.invalid"), False),
        ("ocm", "token_url", SSO.replace(".com", ".com@other.invalid"), False),
        ("ocm", "token_url", f"{SSO}/../../../other", False),
        ("ocm", "token_url", "https://api.openshift.com/api/anything", False),
        ("ocm", "url", "https://api.openshift.com/proxy?to=", False),
        ("ocm", "url", "https://api.tenant.openshift.com", False),
        ("gitlab", "url", "https://api.openshift.com", False),
        ("gitlab", "url", "https://gitlab.example.com:443/", True),
        ("gitlab", "url", "http://gitlab.example.com", False),
        ("ocm", "url", "https://gitlab.example.com", False),
    ],
)
def test_the_hosts_that_need_no_listing(service, field, url, expected):
    settings = Settings(gitlab_url="https://gitlab.example.com")
    assert Destination(service, url, field).is_trusted(settings) == expected


def test_ocm_gets_its_secret_only_at_urls_that_the_secret_or_the_settings_name(site, listen):
    real, other = listen(), listen()
    site.vault["secrets/ocm"] |= {"token_url": f"{real.url}/token", "url": real.url}
    for urls, key, field in (
        ((other.url, real.url), "accessTokenUrl", "token_url"),
        ((real.url, other.url), "url", "url"),
    ):
        problem = site.ocm(*urls).ask_ocm()
        assert (problem.code, problem.origin.field) == ("not_allowed", key)
        assert f"store it as `{field}`" in problem.remedy
        assert f"add {other.url} to allowed_hosts" in problem.remedy
    assert (real.received, other.received) == ([], [])

    site.ocm(f"{real.url}/token", real.url).ask_ocm()
    assert "the-client-secret" in real.received[0]
    assert real.url in site.ask_ocm(allowed_hosts=[other.url]).remedy
    site.ocm(other.url, other.url).ask_ocm(allowed_hosts=[other.url])
    assert "the-client-secret" in other.received[0]


def test_plain_http_beyond_loopback_needs_a_setting_that_spells_it_out(site):
    url = "http://gitlab.example.invalid"
    site.gitlab(url).vault["secrets/gitlab"] = {"token": "the-token", "url": url, "server": url}
    for service in ("gitlab", "cluster"):
        wanted = (service, SecretRef("secrets/gitlab", "token"), Destination(service, url, "url"))
        for settings in ({}, {"allowed_hosts": ["gitlab.example.invalid"]}):
            with pytest.raises(Failure, match=r"plain HTTP|does not list"):
                site.context(**settings).secrets.login(*wanted)
        assert site.context(allowed_hosts=[url]).secrets.login(*wanted) == "the-token"
    assert (site.faults(), site.faults(allowed_hosts=[url])) == ([("error", "url")], [])


@pytest.mark.parametrize(
    ("path", "field", "data"),
    [
        ("secrets/aws/shop", "aws_secret_access_key", AWS_KEYS),
        ("secrets/aws/shop", "password", {"password": "the-secret"}),
        ("elsewhere/file-is-gone", "aws_secret_access_key", AWS_KEYS),
        ("elsewhere/cloudflare", "api_token", {"api_token": "the-secret", "account_id": "1"}),
        ("secrets/clusters/alder", "token", {"token": "the-secret"}),
        ("elsewhere/cluster", "token", {"token": "the-secret", "server": "https://a.invalid"}),
        ("elsewhere/github", "token", {"token": "ghp_the-secret"}),
        ("outputs/moorings/alder/store/db", "password", {"password": "the-secret"}),
        ("auth/token/lookup-self", "id", {"id": "the-secret"}),
    ],
)
def test_another_services_login_goes_not_even_to_a_listed_host(site, listen, path, field, data):
    server = listen()
    site.vault[path] = data
    settings = {"allowed_hosts": [server.url], "vault_output_path": "outputs/moorings"}
    assert site.ocm(server.url, server.url, path, field).ask_ocm(**settings).code == "not_allowed"
    del site.shop.files["/ocm.yml"]
    with pytest.raises(Failure, match=path):
        gitlab_project(
            site.gitlab(server.url, path, field).context(**settings), f"{server.url}/a/b"
        )
    assert server.received == []


def test_one_secret_may_hold_logins_to_ocm_and_a_forge_but_not_share_a_field(site):
    site.ocm(SSO, "https://api.openshift.com", "secrets/both", "ocm")
    assert site.gitlab("https://gitlab.example.com", "secrets/both").faults() == []
    assert len(site.gitlab("https://gitlab.example.com", "secrets/both", "ocm").faults()) == 2


def test_an_aws_key_is_no_github_token_and_still_logs_in_to_aws(site):
    site.vault["secrets/aws/shop"] = AWS_KEYS
    key = SecretRef("secrets/aws/shop", "aws_secret_access_key")
    secrets = site.ocm(SSO, "https://api.openshift.com", key.path, key.field).context().secrets
    with pytest.raises(Failure, match="not sent to GitHub"):
        secrets.login("github", key)
    assert secrets.login("aws", key) == "the-secret-key"
    assert site.faults() == [("error", "accessTokenClientSecret.path")]


def test_no_redirect_carries_a_secret_to_another_host(site, listen):
    other = listen()
    real = listen(Response(status=307, headers={"Location": f"{other.url}/api/v4/x"}))
    site.vault["secrets/ocm"]["url"] = real.url
    site.vault["secrets/gitlab"] = {"token": "the-token", "url": real.url}
    assert site.ocm(real.url, real.url).ask_ocm().code == "ocm_failed"
    context = site.gitlab(real.url).context()
    repository = GitLabRepository(gitlab_project(context, f"{real.url}/a/b"), context.settings)
    with pytest.raises(ForgeError, match="gets no token"):
        repository.has_commit("0" * 40)
    assert (len(real.received), other.received) == (2, [])


def test_an_output_that_names_a_server_is_no_cluster_login(site, listen):
    server, path = listen(), "outputs/moorings/alder/store/robot"
    site.vault[path] = {"server": server.url, "token": "chosen-by-the-entry"}
    site.shop["alder"].update(
        serverUrl=server.url, automationToken={"path": path, "field": "token"}
    )
    context = site.context(vault_output_path="outputs/moorings")
    with pytest.raises(Failure, match="below vault_output_path"):
        Clusters(context).api(find_cluster(context.inventory, "alder"), as_admin=False)
    assert server.received == []


def test_validate_names_each_host_that_a_list_lacks(site):
    site.ocm(SSO, "https://ocm.example.com").shop.add("ecr", "images")
    assert site.faults() == []
    assert sorted(site.faults(allowed_hosts=["ocm.example.com"], backend="account-bucket")) == [
        ("warning", field) for field in ("accessTokenUrl", "bucket", "serverUrl")
    ]
