"""A folder, its bundle and a server that holds the bundle must say the same, or fail."""

import copy
import importlib
import json
import pkgutil
import re
import shutil
import typing
from pathlib import Path
from types import SimpleNamespace

import graphql
import pytest
from werkzeug import Response

import moorings as package
from moorings.clients.store import FolderStore
from moorings.engine.automation import checkpoints
from moorings.engine.automation.workspace import open_run
from moorings.engine.planning.pipeline import Pipeline
from moorings.engine.progress import Progress
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations import registry
from moorings.integrations.aws_resources.integration import entry_fields
from moorings.integrations.aws_resources.kinds import KINDS
from moorings.inventory.base import File, Model, Ref
from moorings.inventory.logins import CLOUDFLARE_ACCOUNT
from moorings.inventory.models import ACCOUNT
from moorings.operations.inspection import desired_state
from moorings.problems import Failure
from moorings.report.listings import desired_json
from moorings.settings import Settings, load_settings
from moorings.sources import queries
from moorings.sources.opening import open_inventory
from moorings.sources.shapes import Fields
from moorings.terraform_repos.declared import declared_repos
from tests.support import cloudflare, qontract
from tests.support.cloudflare import Estate, entry, record
from tests.support.cloudflare_desk import DNS, RESOURCES, USERS, open_desk
from tests.support.commands import moorings
from tests.support.fleet import offline_id, pair, ref, two_stacks
from tests.support.forges import reply
from tests.support.git import compared
from tests.support.namespaces import ListedAws, Shop, every_kind
from tests.support.offline import ListedWorld
from tests.support.qontract import bundle_of, with_required_fields

pytestmark = pytest.mark.slow

CASES = sorted(path for path in (Path(__file__).parents[1] / "cases").iterdir() if path.is_dir())
SECRETS = {"secrets/rds/ca": {"pem": "a certificate\n"}, "secrets/shop/payment": {"token": "pay"}}
NAMESPACES = queries.namespaces(entry_fields())
OURS = ("vpc-peerings", "aws-resources")


@pytest.fixture(scope="module")
def _server():
    with qontract.running_server() as server:
        yield server


@pytest.fixture
def server(_server, monkeypatch):
    monkeypatch.setenv("MOORINGS_GRAPHQL_TOKEN", qontract.TOKEN)
    monkeypatch.setenv("MOORINGS_ATTEMPTS", "1")
    _server.schema, _server.intercept, _server.paths = None, lambda request: None, []
    return _server


@pytest.fixture
def serve(server, tmp_path):
    """Has the server load a fleet, and returns the bundle's sha."""
    server.schema = qontract.published_schema()
    return lambda fleet: server.load(
        bundle_of(with_required_fields(fleet).write_inventory(tmp_path / "served"))
    )


def bundled(root, name="bundle.json"):
    path = root / name
    path.write_text(bundle_of(root))
    return path


def desired_from(source, world, integration):
    context = registry.context(Settings(inventory=source))
    context.ec2, context.aws = ListedWorld(world), ListedAws()
    context.vault.read = lambda path, version: SimpleNamespace(data=SECRETS.get(path))

    def granted(organization, cluster, user):
        uid = world["accounts"][world["vpcs"][cluster]["account"]]["uid"]
        return f"arn:aws:iam::{uid}:role/{organization.client_id}-{organization.org_id}"

    context.ocm.network_role = granted
    state = desired_state(context, registry.selected([integration.name]))
    problems = {
        (p.code, re.sub(r"\.yml:\d+", ".yml", p.message), p.origin and p.origin.file)
        for p in state.problems
    }
    return desired_json(state)["stacks"], problems


def inventories():
    for case in CASES:
        yield pytest.param(case, id=case.name)
    yield pytest.param(every_kind, id="every-kind")


def written(given, root):
    """The world, once the inventory is in `root`."""
    if not isinstance(given, Path):
        fleet = with_required_fields(given())
        fleet.write_inventory(root)
        return fleet.world
    shutil.copytree(given / "inventory", root)
    for path in root.rglob("*.yml"):
        text = re.sub(r"\$\{vpc:([\w-]+)\}", lambda found: offline_id(found[1]), path.read_text())
        path.write_text(text)
    world = json.loads((given / "world.json").read_text())
    for vpc in world["vpcs"].values():
        # `ListedWorld` takes every endpoint for a cluster's API.
        listed = vpc.get("endpoints", {}).items()
        vpc["endpoints"] = {name: e for name, e in listed if "private-router" in e["tags"].values()}
    return world


@pytest.mark.parametrize("source", ["bundle", "server"])
@pytest.mark.parametrize("given", list(inventories()))
def test_each_source_gives_the_desired_state_of_the_files(given, source, server, tmp_path):
    root = tmp_path / "inventory"
    world = written(given, root)
    if source == "server":
        server.schema = qontract.published_schema()
        server.load(bundle_of(root))
    other = server.url if source == "server" else bundled(root)
    compared = []
    for integration in registry.selected():
        from_files = desired_from(root, world, integration)
        assert desired_from(other, world, integration) == from_files
        compared += from_files[1] if "error-" in str(given) else from_files[0]
    assert compared, "the files themselves gave no stack, or not the error that the case is for"


def test_repo_files_give_the_same_records_from_each_source(serve, server, tmp_path):
    fleet = Shop()
    fleet.files["/aws/shop-state.yml"]["integrations"] = [{"integration": "a", "key": "b"}]
    fleet.files["/repo.yml"] = {
        "$schema": "/aws/terraform-repo-1.yml",
        "name": "network",
        "account": ref("/aws/shop.yml"),
        "app": ref("/app.yml"),
        "repository": "https://gitlab.example.com/a/b",
        "projectPath": "",
        "ref": "1" * 40,
        "tfVersion": "1.5.7",
        "requireFips": False,
        "forceRerunTimestamp": "2026-01-01T00:00Z",
        "variables": {"inputs": {"path": "a/b", "field": "all", "version": 3, "format": "base64"}},
    }
    serve(fleet)
    sources = (tmp_path / "served", bundled(tmp_path / "served"), server.url)
    found = [declared_repos(open_inventory(Settings(inventory=each)))[0] for each in sources]
    assert found[0]["network"].record == found[1]["network"].record == found[2]["network"].record


@pytest.mark.parametrize(
    "query",
    [queries.inventory_query(), queries.entries_query(NAMESPACES), queries.resources_query(3)],
    ids=len,
)
def test_our_queries_are_valid_for_the_published_schema(query):
    assert graphql.validate(qontract.published_schema(), graphql.parse(query)) == []


def _subclasses(model):
    return {model, *(found for child in model.__subclasses__() for found in _subclasses(child))}


def _models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _unselected(model, shape):
    parts = (shape, *shape.variants.values())
    selected = {name: member for part in parts for name, member in part.common.items()}
    for name, info in model.model_fields.items():
        key = info.alias or name
        if key in model.keys_read() and key not in selected:
            yield key
        elif isinstance(selected.get(key), Fields):
            for inner in _models_in(info.annotation):
                yield from (f"{key}.{missing}" for missing in _unselected(inner, selected[key]))


def test_every_field_that_a_model_reads_is_in_the_query():
    for module in pkgutil.walk_packages(package.__path__, "moorings."):
        source = Path(module.module_finder.find_spec(module.name).origin).read_text()
        if re.search(r"^class \w+\(.*\b(File|Cluster|Account)\)", source, re.MULTILINE):
            importlib.import_module(module.name)
    ours = [m for m in _subclasses(File) if m.__module__.startswith("moorings.")]
    served = [model for model in ours if "cloudflare" not in model.__module__]
    checked = [model for model in served if getattr(model, "KIND", None) in queries.ROOTS]
    assert {model.KIND for model in checked} == queries.ROOTS.keys() - {CLOUDFLARE_ACCOUNT}
    for model in checked:
        root = queries.ROOTS[model.KIND]
        assert set(_unselected(model, root.content)) <= root.unserved, model


def _left_out(type_name, shape):
    """The fields of the schema, at any depth and of any variant, that `shape` does not select."""
    types = qontract.published_types()
    variants = types[type_name].get("interfaceResolve", {}).get("fieldMap", {None: type_name})
    for provider, variant in variants.items():
        selected = {**shape.common, **shape.variants.get(variant, Fields({})).common}
        for spec in types[variant]["fields"]:
            member = selected.get(spec["name"])
            if member is None:
                yield provider, spec["name"]
            elif isinstance(member, Fields):
                yield from ((provider, key) for _, key in _left_out(spec["type"], member))


def test_connections_and_resources_are_read_whole_but_for_what_has_no_effect():
    cluster = queries.ROOTS["/openshift/cluster-1.yml"].content.common
    namespace = NAMESPACES.content.common
    connections = _left_out("ClusterPeeringConnection_v1", cluster["peering"].common["connections"])
    assert {key for kind, key in connections if kind != "account-tgw"} == {"description"}
    [block] = namespace["externalResources"].variants.values()
    resources = list(_left_out("NamespaceTerraformResourceAWS_v1", block.common["resources"]))
    target = qontract.published_types()["RDSBlueGreenDeploymentTarget_v1"]["fields"]
    assert {key for kind, key in resources if kind in KINDS} - {s["name"] for s in target} == {
        *("database_access", "grafana_datasource", "mirror", "module_overrides"),
        "instance",  # The Jenkins that builds an image, which Moorings does not ask.
        *("_healthcheck", "_records_from_vault", "_target_cluster", "_target_namespace_zone"),
    }
    assert "managed_by_erv2" not in {key for _, key in resources}


def test_what_is_not_built_is_an_error_of_its_entry(serve, server):
    shop = Shop().add("ecr", "images").add("rds", "orders", blue_green_deployment={"target": {}})
    serve(shop)
    stacks, problems = desired_from(server.url, shop.world, *registry.selected(OURS[1:]))
    assert [item["name"] for stack in stacks for item in stack["items"]] == ["images-ecr"]
    assert any("supported" in message for _, message, _ in problems), problems


def test_a_field_that_the_servers_schema_lacks_is_an_error(serve, server):
    serve(two_stacks())
    older = copy.deepcopy(qontract.published_types())
    link = older["ClusterPeeringConnectionAccount_v1"]
    link["fields"] = [spec for spec in link["fields"] if spec["name"] != "manageAccountRoutes"]
    server.schema = qontract.schema_of(older)
    result = moorings("validate", "-i", server.url, "--format=json", expect=1)
    assert "manageAccountRoutes" in result.said("graphql_failed")


def test_a_field_or_kind_that_the_query_lacks_is_an_error(serve, server):
    class Newer(File):
        KIND = ACCOUNT
        premium_support: bool = False

    serve(pair())
    inventory = open_inventory(Settings(inventory=server.url))
    with pytest.raises(Failure, match=r"`premiumSupport` .* cannot be read through GraphQL"):
        inventory.get(Ref("/aws/netops.yml"), Newer)
    with pytest.raises(Failure, match="cannot be read through GraphQL"):
        inventory.of_kind("/dependencies/dns-zone-1.yml")


def test_aws_entries_are_refused_unless_their_kinds_fields_were_asked_for(serve, server):
    serve(Shop().add("ecr", "images", public=True))
    settings = Settings(inventory=server.url)
    [integration] = registry.selected(OURS[1:])
    assert integration.validate(registry.inventory(settings)) == []
    assert [problem.code for problem in integration.validate(open_inventory(settings))] == [
        "not_served"
    ]


def test_the_kinds_fields_are_not_asked_for_without_aws_entries(serve, server):
    serve(Shop())
    open_inventory(Settings(inventory=server.url), lambda: pytest.fail("it loads the kinds"))


def whole_estate():
    zone = entry(
        "zone",
        "shop-example",
        zone="shop.example",
        plan="enterprise",
        settings={
            "always_use_https": True,
            "min_tls_version": 1.2,
            "browser_cache_ttl": 1800,
            "zero_rtt": "off",
            "security_header": {"enabled": True, "max_age": 86400},
        },
        argo={"smart_routing": True},
        tiered_cache={"cache_type": "smart"},
        cache_reserve={"enabled": False},
        dns_records=[record("www", "www", "CNAME", "origin.example.net", proxied=True)],
        workers=[{"identifier": "api", "pattern": "shop.example/*", "script_name": "edge"}],
        certificates=[cloudflare.pack("pack", "shop.example")],
        custom_ssl_certificates=[cloudflare.custom_certificate()],
    )
    logs = {"zone": "shop.example", "destination_conf": "s3://logs/shop"}
    estate = Estate().member("ana", "Administrator").member("bo", "DNS", "Analytics")
    estate.namespace(
        zone,
        cloudflare.script(vars=[{"name": "RETRIES", "text": "3"}]),
        entry("logpush_ownership_challenge", "proof", **logs),
        entry("logpush_job", "requests", dataset="http_requests", enabled=True, **logs),
        entry("logpull_retention", "kept", zone="shop.example", enabled=True),
    )
    authority = {"flags": 0, "tag": "issue", "value": "letsencrypt.org"}
    return estate.zone_file(
        *cloudflare.addresses(2),
        record("mail", "@", "MX", "mx.example.net", priority=0),
        record("authority", "@", "CAA", data=authority),
    )


def test_a_bundle_gives_the_cloudflare_state_of_the_files(tmp_path):
    root = whole_estate().write_inventory(tmp_path)
    from_files, from_bundle = (
        [desired_from(source, {}, integration) for integration in registry.selected()]
        for source in (root, bundled(root))
    )
    assert from_bundle == from_files
    assert [problems for _, problems in from_files if problems] == []
    sizes = {stack["name"]: len(stack["items"]) for stacks, _ in from_files for stack in stacks}
    assert sizes == {DNS: 5, RESOURCES: 7, USERS: 2}


def _servable(estate):
    estate.files["/app.yml"] = {"$schema": "/app-sre/app-1.yml", "name": "shop"}
    estate.files["/prod.yml"] = {"$schema": "/app-sre/environment-1.yml", "name": "prod"}
    estate.files[cloudflare.SHOP] |= {"app": ref("/app.yml"), "environment": ref("/prod.yml")}
    estate.files["/settings.yml"]["repoUrl"] = "https://gitlab.example.com/sre/inventory"
    return estate


@pytest.mark.parametrize(
    "unlisted",
    [(), ("/zones", cloudflare.SHOP), ("/cloudflare", "/zones", "/grants", cloudflare.SHOP)],
    ids=["everything", "the-account-alone", "no-account"],
)
def test_a_server_fails_cloudflare_stacks_and_plans_no_deletion(
    unlisted, serve, server, tmp_path, monkeypatch
):
    estate = Estate().member("ana", "DNS").zone_file(*cloudflare.addresses(2))
    estate.namespace(entry("zone", "shop-example", zone="shop.example"))
    with open_desk(tmp_path / "applied", monkeypatch) as desk:
        for name in (DNS, RESOURCES, USERS):
            deployment = desk.hold(estate, name) and desk.state(name).deployment
            checkpoints.write_new_backend(FolderStore(tmp_path / "state"), name, deployment)
        serve(_servable(estate).without(*unlisted))
        backend = f"file://{tmp_path}/state"
        settings = Settings(inventory=server.url, backend=backend, enable_deletion=True)
        settings.secret_tables["secrets"] = desk.secrets
        with open_run(registry.context(settings)) as run:
            plan = Pipeline(run, registry.selected(), Progress()).preview()
    assert [stack.name for stack in plan.stacks] == [DNS, RESOURCES, USERS]
    for stack in plan.stacks:
        assert (stack.status, stack.items) == ("failed", ())
        assert "not_served" in {problem.code for problem in stack.problems}


def test_cloudflare_on_a_server_is_an_error_that_stops_no_other_stack(serve, server):
    shop = Shop().add("ecr", "images")
    serve(shop)
    moorings("validate", "-i", server.url)
    edge = Estate().namespace(entry("zone", "shop-example", zone="shop.example")).files
    shop.files[cloudflare.ACME] = edge[cloudflare.ACME]
    [namespace] = (file for file in shop.files.values() if "externalResources" in file)
    namespace["externalResources"] += edge[cloudflare.SHOP]["externalResources"]
    serve(shop)
    assert moorings("validate", "-i", server.url, "--format=json", expect=1).codes == {"not_served"}
    moorings("validate", "-i", server.url, "--only", OURS[0], "--only", OURS[1])
    found = [desired_from(server.url, shop.world, each) for each in registry.selected()]
    with_items = [stack["name"] for stacks, _ in found for stack in stacks if stack["items"]]
    assert with_items == ["aws-resources.shop"]
    assert [{code for code, *_ in problems} for _, problems in found[2:]] == [{"not_served"}] * 3


def test_one_file_that_the_server_cannot_resolve_fails_the_whole_read(serve, server):
    fleet = two_stacks()
    del fleet["shop"]["uid"]
    serve(fleet)
    result = moorings("validate", "-i", server.url, "--format=json", expect=1)
    assert "AWSAccount_v1.uid" in result.said("graphql_failed")


def test_a_reload_in_mid_run_changes_nothing(serve, server):
    shop = Shop().add("cloudwatch", "audit", defaults={"retention_in_days": 30})
    first = serve(shop)
    inventory = registry.inventory(Settings(inventory=f"{server.url}/graphql"))
    shop.defaults("audit")["retention_in_days"] = 1
    serve(shop)
    path = shop.listed("audit")["defaults"]
    assert inventory.resource(path, None) == {"retention_in_days": "30"}
    assert {path for path in server.paths if "graphql" in path} == {f"/graphqlsha/{first}"}
    pinned = registry.inventory(Settings(inventory=f"{server.url}/graphqlsha/{first}"))
    del server.bundles[first]
    with pytest.raises(Failure, match="answers 404"):
        pinned.resource(path, None)


def _least_reply():
    roots = {root.name: [] for root in queries.ROOTS.values()} | {"resources_v1": []}
    return roots | {"apps_v1": [{"path": "/a.yml", "name": "a", "appCode": "", "costCenter": None}]}


def _answering(server, answer):
    server.load(json.dumps({"git_commit": qontract.COMMIT}))
    server.intercept = lambda request: answer if request.method == "POST" else None


@pytest.mark.parametrize(
    "answer",
    [
        reply({"data": _least_reply(), "errors": [{"message": f"no {qontract.TOKEN}"}]}),
        reply({"data": None}),
        reply({"data": _least_reply() | {"clusters_v1": None}}),
        reply({"data": _least_reply() | {"clusters_v1": [None]}}),
        reply({"data": _least_reply() | {"clusters_v1": [{"path": "/c.yml", "name": "c"}]}}),
        reply({"data": {k: v for k, v in _least_reply().items() if k != "namespaces_v1"}}),
        reply({"data": _least_reply() | {"apps_v1": []}}),
        Response(json.dumps({"data": _least_reply()})[:-9]),
        Response("<html>Sign in</html>"),
        Response("No loaded data.", 503),
        Response("", 302, {"Location": "/sha256"}),
    ],
)
def test_a_partial_or_failed_reply_is_an_error(answer, server):
    _answering(server, answer)
    result = moorings("validate", "-i", server.url, "--format=json", expect=1)
    assert result.codes == {"graphql_failed"}
    assert qontract.TOKEN.split()[1] not in str(result)


def test_a_whole_reply_is_read_with_its_commit_and_only_with_the_token(server):
    _answering(server, reply({"data": _least_reply()}))
    arguments = ("validate", "-i", server.url, "--only", OURS[0], "--format=json")
    assert moorings(*arguments).json["files"] == 1
    settings = Settings(inventory=server.url)
    assert Provenance.of_run(settings, open_inventory(settings)).commit == qontract.COMMIT
    refused = moorings(*arguments, env={"MOORINGS_GRAPHQL_TOKEN": "Basic other"}, expect=1)
    assert "MOORINGS_GRAPHQL_TOKEN" in refused.said("graphql_failed")


def test_a_url_is_a_setting_like_a_folder_but_holds_no_password(tmp_path):
    (tmp_path / "moorings.toml").write_text('inventory = "http://127.0.0.1:1/graphql"\n')
    assert load_settings(tmp_path / "moorings.toml").inventory == "http://127.0.0.1:1/graphql"
    result = moorings("validate", "-i", "http://me:hunter2pass@127.0.0.1:1", expect=1)
    assert "MOORINGS_GRAPHQL_TOKEN" in result.err
    assert "hunter2pass" not in str(result)


@pytest.mark.parametrize("source", ["bundle", "server"])
def test_base_names_the_earlier_bundle(source, server, tmp_path):
    fleet = Shop().account("other").namespace("lab").add("cloudwatch", "audit")
    with_required_fields(fleet.add("cloudwatch", "trail", account="other", namespace="lab"))
    server.schema = qontract.published_schema() if source == "server" else None

    def publish(name):
        path = bundled(fleet.write_inventory(tmp_path), name)
        return server.load(path.read_text()) if source == "server" else str(path)

    def differing(base):
        where = server.url if source == "server" else tmp_path / "new.json"
        now = registry.inventory(Settings(inventory=where))
        found = compared(where, now, base, registry.selected(OURS[1:]))
        assert len(found.differing | found.equal) == 2
        return found.differing

    first = publish("first.json")
    fleet.defaults("trail")["retention_in_days"] = 1
    second = publish("second.json")
    fleet.drop("audit")
    publish("new.json")
    assert differing(second) == {"aws-resources.shop"}
    assert differing(first) == {"aws-resources.shop", "aws-resources.other"}
    for unknown in ("main", "0" * 64):
        with pytest.raises(Failure):
            differing(unknown)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: text.replace('"netops"', '"\\ud800"'), "half of a character"),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: text.replace('"data"', '"files"'), "no mapping `data`"),
        (lambda text: json.dumps(json.loads(text) | {"data": {}}), "holds no file"),
        (lambda text: text.replace('"/aws/netops.yml":', '"netops.yml":'), "leading slash"),
        (lambda text: text.replace('/birch.yml":', '/alder.yml":'), "set twice"),
        (lambda text: text.replace('"resources": {}', '"resources": {"/a": {}}'), "no `content`"),
    ],
)
def test_a_damaged_bundle_is_an_error(damage, said, tmp_path):
    path = bundled(pair().write_inventory(tmp_path))
    path.write_text(damage(path.read_text()))
    assert said in moorings("validate", "-i", path, "--format=json", expect=1).said(
        "invalid_bundle"
    )


def test_a_fault_in_a_bundle_names_its_file_and_field(tmp_path):
    fleet = pair()
    fleet.entry("alder-to-birch")["cluster"] = ref("/clusters/birk.yml")
    path = bundled(fleet.write_inventory(tmp_path))
    errors = moorings("validate", "-i", path, "--format=json", expect=1).json["errors"]
    [error] = [error for error in errors if error["code"] == "broken_ref"]
    place = error["file"], error["line"], error["field"]
    assert place == ("data/clusters/alder.yml", None, "peering.connections[0].cluster")
