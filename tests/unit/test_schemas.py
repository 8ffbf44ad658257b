"""The schemas that `init` writes, judged by a real validator and compared with the loader."""

import ast
import copy
import json
import re
import shutil
import tomllib
from pathlib import Path
from typing import Annotated

import pytest
import yaml
from jsonschema import Draft7Validator
from pydantic import Field
from referencing import Registry, Resource

import moorings
from moorings.integrations.aws_resources.kinds import KINDS
from moorings.integrations.cloudflare import entries
from moorings.inventory import models
from moorings.inventory.values import Region
from moorings.operations.validation import validate
from moorings.problems import Failure, errors_in
from moorings.schemas import catalog, namespaces
from moorings.schemas.fields import YAML
from moorings.settings import Settings, load_settings
from moorings.sources.folder import load_inventory
from moorings.starter.create import SCHEMAS, create_inventory
from scripts.field_tables import page_of
from tests.support import cloudflare
from tests.support.all_kinds import all_kinds
from tests.support.feeds import with_feeds
from tests.support.namespaces import Shop, every_kind
from tests.support.public import public_folder
from tests.support.rosa import with_endpoint
from tests.support.servers_in_a_vpc import Yard
from tests.support.web_kinds import add_web_kinds
from tests.unit.test_aws_pages import example_of

ROOT = Path(__file__).parents[2]
INVENTORIES = [*sorted(ROOT.glob("tests/cases/*/inventory")), ROOT / "examples/demo/inventory"]
ABSENT = object()
DEPENDS_ON_OTHER_VALUES = re.compile(
    # Needed by the record's type, and once there are members; read once there are Terraform repos.
    r"missed: \S+ \S*records\.\d\.value absent"
    r"|missed: settings.yml cloudflareEmailDomainAllowList(\.0)? absent"
    r"|stricter: \S+-state.yml provider wrong"
)


class Editor:
    """Reads the schemas from disk, and follows their references as paths."""

    def __init__(self, folder):
        self.folder = folder
        self.schemas = {
            path.relative_to(folder / SCHEMAS).as_posix(): json.loads(path.read_text())
            for path in (folder / SCHEMAS).rglob("*.json")
        }
        self._registry = Registry().with_resources(
            (name, Resource.from_contents(schema)) for name, schema in self.schemas.items()
        )

    def faults(self, content, schema=catalog.ANY_FILE):
        validator = Draft7Validator(self.schemas[schema], registry=self._registry)
        return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(content)]

    def faults_in(self, inventory):
        files = files_of(inventory)
        assert files
        return {path: found for path, content in files.items() if (found := self.faults(content))}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    create_inventory(folder)
    return Editor(folder)


def as_editors_read(text):
    """With JSON's types, so a date is text. A case's VPC ids are filled in, as the sandbox does."""
    content = yaml.safe_load(re.sub(r"\$\{vpc:[^}]+\}", "vpc-0a1b2c3d", text))
    return json.loads(json.dumps(content, default=str))


def files_of(inventory):
    paths = (inventory / f"data{identity}" for identity in load_inventory(inventory).documents)
    return {path: content for path in paths if (content := as_editors_read(path.read_text()))}


def cloudflare_estate():
    entry, record = cloudflare.entry, cloudflare.record("www", "www", "A", "10.0.0.1")
    zone = entry(
        "zone",
        "shop",
        zone="shop.example",
        records=[record],
        certificates=[cloudflare.pack("pack", "shop.example")],
        custom_ssl_certificates=[cloudflare.custom_certificate()],
    )
    logs = {"zone": "shop.example", "destination_conf": "s3://logs/http?region=us-east-1"}
    estate = cloudflare.Estate().zone_file(dict(record)).member("ana", "DNS")
    return estate.namespace(
        zone,
        cloudflare.script(),
        entry("logpush_ownership_challenge", "proof", **logs),
        entry("logpush_job", "requests", dataset="http_requests", **logs),
        entry("logpull_retention", "kept", zone="shop.example", enabled=True),
    )


@pytest.mark.slow
def test_each_is_a_valid_schema(editor):
    assert {"inventory.json", "moorings.json", "aws/vpc-1.json"} < editor.schemas.keys()
    for schema in editor.schemas.values():
        Draft7Validator.check_schema(schema)


@pytest.mark.slow
def test_no_model_of_a_file_and_no_kind_of_entry_is_left_out():
    source = Path(moorings.__file__).parent
    in_source = {
        (".".join(path.relative_to(source.parent).with_suffix("").parts), model.name)
        for path in source.rglob("*.py")
        if "KIND = " in (text := path.read_text())
        for model in ast.parse(text).body
        if isinstance(model, ast.ClassDef) and re.search(r"^ +KIND = ", ast.unparse(model), re.M)
    }
    used = {(m.__module__, m.__name__) for ms in catalog.models_by_kind().values() for m in ms}
    assert ("moorings.inventory.models", "Vpc") in in_source
    assert in_source - used == set(), "List the module in schemas/catalog.py"
    assert set(namespaces._aws_entry()["properties"]["provider"]["examples"]) == KINDS.keys()
    assert set(namespaces.CLOUDFLARE_KINDS) == set(entries._KINDS)


def test_a_field_added_to_a_model_appears_with_its_description():
    class Later(models.Vpc):
        backup_regions: tuple[Region, ...]
        """Where its
        copies are."""
        weight: Annotated[int, Field(le=9)] = 3

    schema = YAML.model(Later)
    assert schema["properties"]["backupRegions"]["description"] == "Where its copies are."
    assert schema["properties"]["cidr_block"]["description"].startswith("The range")
    assert schema["properties"]["weight"].items() >= {"default": 3, "maximum": 9}.items()
    assert {"backupRegions", "vpc_id"} < set(schema["required"])
    assert not any("place" in key for key in schema["properties"])


@pytest.mark.parametrize("inventory", INVENTORIES, ids=lambda path: path.parent.name)
def test_the_cases_and_the_demo_are_accepted(editor, inventory):
    assert editor.faults_in(inventory) == {}


def test_the_public_inventory_is_accepted(editor):
    assert editor.faults_in(public_folder("app-interface")) == {}


def test_each_starter_file_names_a_schema_that_accepts_it(editor):
    named = {}
    for path in (*files_of(editor.folder), editor.folder / "moorings.toml"):
        text = path.read_text()
        is_toml = path.suffix == ".toml"
        comment = r"#:schema (\S+)\n" if is_toml else r"# yaml-language-server: \$schema=(\S+)\n"
        schema = (path.parent / re.match(comment, text)[1]).resolve()
        name = named[path.name] = schema.relative_to(editor.folder / SCHEMAS).as_posix()
        assert editor.faults(tomllib.loads(text) if is_toml else yaml.safe_load(text), name) == []
    assert (named["app-to-db.yml"], named["moorings.toml"]) == ("inventory.json", "moorings.json")


def places_in(value, above=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for step, member in members:
        yield (*above, step), member
        if isinstance(member, dict | list):
            yield from places_in(member, (*above, step))


def changed(content, place, value):
    result = parent = copy.deepcopy(content)
    for step in place[:-1]:
        parent = parent[step]
    if value is ABSENT:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return result


def damaged(content):
    """Each field left out in turn, and with a value of another type."""
    for place, value in places_in(content):
        if place != ("$schema",):
            wrong = "maybe" if isinstance(value, dict | list | int) else [["nested"], []]
            yield from ((place, v, changed(content, place, v)) for v in (ABSENT, wrong))


def is_about_the_shape(problem, file):
    """As opposed to how values fit together, which no schema sees."""
    shape = r"expected |not a (reference|CIDR)|a connection must|.*is missing or|.*is no mapping"
    return problem.origin and problem.origin.file == file and re.match(shape, problem.message)


def disagreements(editor, inventory):
    """Where the schema rejects what `validate` accepts, or misses a wrong type or missing field."""
    assert errors_in(validate(load_inventory(inventory))) == ()
    assert editor.faults_in(inventory) == {}
    found, rejected = set(), 0
    for path, content in files_of(inventory).items():
        file = path.relative_to(inventory).as_posix()
        for place, value, edited in damaged(content):
            path.write_text(json.dumps(edited))
            errors, faults = errors_in(validate(load_inventory(inventory))), editor.faults(edited)
            rejected += bool(faults and errors)
            is_missed = not faults and any(is_about_the_shape(error, file) for error in errors)
            if is_missed or (faults and not errors):
                verdict = "missed" if is_missed else "stricter"
                how = "absent" if value is ABSENT else "wrong"
                found.add(f"{verdict}: {path.name} {'.'.join(map(str, place))} {how}")
        path.write_text(json.dumps(content))
    assert rejected > 50
    return sorted(line for line in found if not DEPENDS_ON_OTHER_VALUES.fullmatch(line))


@pytest.mark.slow
def test_the_loader_agrees_on_every_damaged_field_of_the_demo(editor, tmp_path):
    inventory = shutil.copytree(INVENTORIES[-1], tmp_path / "inventory")
    for path, content in files_of(inventory).items():
        path.write_text(json.dumps(content))
    assert disagreements(editor, inventory) == []


@pytest.mark.slow
def test_the_loader_agrees_on_every_damaged_field_of_the_twelve_aws_kinds(editor, tmp_path):
    assert disagreements(editor, every_kind().write_inventory(tmp_path)) == []


@pytest.mark.slow
def test_the_loader_agrees_on_every_damaged_field_of_feeds_and_web_kinds(editor, tmp_path):
    add_web_kinds(shop := with_feeds(), "site")
    assert disagreements(editor, shop.write_inventory(tmp_path)) == []


@pytest.mark.slow
def test_the_loader_agrees_on_every_damaged_field_of_the_servers(editor, tmp_path):
    found = disagreements(editor, Yard().msk().alb().asg().write_inventory(tmp_path))
    # The `defaults` file may give it, which a schema cannot see.
    assert found == ["missed: store.yml externalResources.0.resources.2.image absent"]


def test_an_entry_may_leave_a_required_field_to_its_defaults_file(editor, tmp_path):
    shop = with_endpoint(Yard().asg())
    for name, field in (("door", "vpc_id"), ("workers", "image")):
        shop.defaults(name)[field] = shop.listed(name).pop(field)
    inventory = shop.write_inventory(tmp_path)
    assert errors_in(validate(load_inventory(inventory))) == ()
    assert editor.faults_in(inventory) == {}


@pytest.mark.slow
def test_the_loader_agrees_on_every_damaged_field_of_cloudflare(editor, tmp_path):
    assert disagreements(editor, cloudflare_estate().write_inventory(tmp_path)) == []


@pytest.mark.parametrize(
    ("is_valid", "account", "entry"),
    [
        (True, {"uid": 111122223333, "unknownToUs": [1], "disable": None}, {"unknown_to_us": 1}),
        (True, {"enableDeletion": "yes", "organizationAccountTags": {"a": 1.1, "b": False}}, {}),
        (True, {"terraformState": {"bucket": "inline"}, "name": " shop "}, {}),
        (
            True,
            {},
            {
                "overrides": {
                    "versioning": "false",
                    "website": [{"index_document": "i", "routing_rules": [{}]}],
                }
            },
        ),
        (True, {}, {"overrides": {"cors_rule": {"allowed_methods": "GET", "allowed_origins": 1}}}),
        (True, {}, {"managed_by_erv2": True, "defaults": None, "overrides": {"anything": 1}}),
        (False, {"uid": "netops"}, {}),
        (False, {"resourcesDefaultRegion": "Ohio"}, {}),
        (False, {"partition": "azure"}, {}),
        (False, {"enableDeletion": 2}, {}),
        (False, {"organization": {"payerAccount": {"$ref": "/aws/shop.yml", "more": 1}}}, {}),
        (False, {"organization": {"payerAccount": {"$ref": "shop.yml"}}}, {}),
        (False, {}, {"overrides": {"no_such_argument": 1}}),
        (False, {}, {"overrides": {"website": [{}, {}]}}),
        (False, {}, {"identifier": "Capitals"}),
    ],
)
def test_the_loader_agrees_on_other_spellings(editor, tmp_path, is_valid, account, entry):
    shop = Shop().add("s3", "images")
    shop["shop"].update(account)
    shop.listed("images").update(entry)
    inventory = shop.write_inventory(tmp_path)
    assert (not errors_in(validate(load_inventory(inventory)))) == is_valid
    assert (not editor.faults_in(inventory)) == is_valid


@pytest.mark.parametrize("is_valid", [True, False])
def test_only_a_namespace_for_vault_alone_may_lack_a_cluster(editor, is_valid):
    namespace = Shop().add("ecr", "images")["store"] | {"vaultOnly": is_valid}
    del namespace["cluster"]
    assert (editor.faults(namespace, "openshift/namespace-1.json") == []) == is_valid


def test_a_kind_of_file_or_entry_that_we_do_not_read_is_allowed(editor):
    assert editor.faults({"$schema": "/other/thing-1.yml", "name": []}) == []
    assert editor.faults({"name": "of no kind"}) != []
    assert editor.faults(Shop().add("glacier", "events", brokers=3)["store"]) == []


def test_files_below_resources(editor, desk):
    shop, checked = all_kinds(desk), set()
    for entry in shop["store"]["externalResources"][0]["resources"]:
        named = [(entry["provider"], part.get("defaults")) for part in entry.get("specs", [entry])]
        for name, path in (*named, ("parameter-group", entry.get("parameter_group"))):
            if path:
                schema, content = f"resources/{name}.json", shop.resources[path]
                assert editor.faults({"$schema": "/aws/defaults-1.yml", **content}, schema) == []
                assert editor.faults(content | {"no_such_argument": 1}, schema) != []
                checked.add(schema)
    # The other kinds' files are in the examples of their pages.
    for kind in KINDS:
        entries, files = example_of(page_of(kind))
        for entry in (entry for entry in entries if "defaults" in entry):
            schema = f"resources/{entry['provider']}.json"
            content = yaml.safe_load(files[f"resources{entry['defaults']}"]) or {}
            assert editor.faults(content, schema) == []
            assert editor.faults(content | {"no_such_argument": 1}, schema) != []
            checked.add(schema)
    assert checked == {name for name in editor.schemas if name.startswith("resources/")}
    assert editor.faults({"timeouts.create": "2h"}, "resources/rds.json") == []
    assert editor.faults({"family": "a", "description": "b"}, "resources/parameter-group.json")


@pytest.mark.parametrize(
    ("is_valid", "text"),
    [
        (True, 'interval = "5m"\nshard = "1/4"\nonly = ["vpc-peerings"]\ninventory = "../all"'),
        (True, 'interval = 90\nvault-output-path = "outputs/a"\nvault_kv_versions = {a = 2}'),
        (True, '[aws_accounts.netops]\nprofile = "sre"\n[creds.aws.net]\nkey = "value"'),
        (False, 'bakend = "account-bucket"'),
        (False, "backend = 1"),
        (False, "vault-output-path = []"),
        (False, "attempts = 99"),
        (False, 'secrets_provider = "vault"'),
        (False, 'format = "xml"'),
        (False, '[aws_accounts.netops]\nrole = "admin"'),
        (False, "[quotas]\nroutes = 1"),
    ],
)
def test_the_loader_agrees_on_settings(editor, tmp_path, is_valid, text):
    (path := tmp_path / "moorings.toml").write_text(text)
    if is_valid:
        load_settings(path)
    else:
        with pytest.raises(Failure):
            load_settings(path)
    assert (not editor.faults(tomllib.loads(text), catalog.SETTINGS_FILE)) == is_valid


def test_every_setting_is_offered(editor):
    assert editor.schemas["moorings.json"]["properties"].keys() == Settings.model_fields.keys()


def test_entries_in_a_vpc_fit_the_schema_of_a_namespace(editor):
    yard = Yard().msk().alb().asg()
    assert editor.faults(yard["store"]) == []
    yard.listed("front")["targets"][0]["protocol"] = "TCP"
    assert editor.faults(yard["store"]) != []
