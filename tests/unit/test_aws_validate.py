"""Faults in namespaces and defaults files, each found offline with its file and line."""

import itertools
import subprocess
import sys

import pytest
import yaml

from moorings.integrations.aws_resources import namespaces
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.integrations.namespaces import Namespace
from moorings.inventory.base import near_miss
from moorings.operations.validation import validate
from moorings.sources.folder import load_inventory
from tests.support.fleet import SETTINGS, account_file, pair, ref
from tests.support.namespaces import TABLE, Shop, every_kind, parameters, policy
from tests.support.public import public_folder

REPLICATION = {"rule_name": "copy", "destination_bucket_identifier": "mirror"}
LOGICAL = parameters(**{"rds.logical_replication": 1})


def test_every_kind_is_sound(check):
    assert check(every_kind()) == ()


@pytest.mark.parametrize(
    ("kind", "fields", "code", "line"),
    [
        ("rds", {"defaults": {"instance_clas": "a"}}, "untranslatable_key", "instance_clas: a"),
        (
            "rds",
            {"overrides": {"password": "hunter22"}},
            "untranslatable_key",
            "password: hunter22",
        ),
        ("rds", {"defaults": {"timeouts": {"read": "1h"}}}, "untranslatable_key", "read: 1h"),
        ("rds", {"defaults": {"timeouts.read": "1h"}}, "untranslatable_key", "timeouts.read: 1h"),
        ("rds", {"defaults": {"db_name": "second"}}, "duplicate_key", "db_name: second"),
        ("rds", {"defaults": {"multi_az": "maybe"}}, "invalid_value", "multi_az: maybe"),
        ("rds", {"defaults": {"engine": "postgres."}}, "invalid_value", "engine: postgres."),
        ("rds", {"overrides": {"name": "1st"}}, "invalid_value", "name: 1st"),
        ("rds", {"defaults": "/gone.yml"}, "broken_ref", "defaults: /gone.yml"),
        ("rds", {"defaults": "/../data/app.yml"}, "invalid_value", "defaults: /../data/app.yml"),
        ("rds", {"defaults": {"kms_key_id": "none"}}, "broken_ref", "kms_key_id: none"),
        ("rds", {"defaults": {"port": "${var.port}"}}, "unresolved_reference", "port: ${var.port}"),
        ("rds", {"replica_sorce": "a"}, "misspelt_field", "replica_sorce: a"),
        ("rds", {"managed_by_erv": True}, "misspelt_field", "managed_by_erv: true"),
        ("rds", {"replica_source": "none"}, "broken_ref", "replica_source: none"),
        ("rds", {"replica_source": "thing"}, "invalid_value", "replica_source: thing"),
        ("rds", {"region": "ap-south-1"}, "unsupported_region", "region: ap-south-1"),
        (
            "rds",
            {"region": "us-east-1", "availability_zone": "eu-west-1a"},
            "invalid_value",
            "availability_zone: eu-west-1a",
        ),
        ("rds", {"parameter_group": LOGICAL}, "invalid_value", "parameters:"),
        (
            "rds",
            {"old_parameter_group": parameters()},
            "invalid_value",
            "old_parameter_group: /thing-rds-old_parameter_group.yml",
        ),
        (
            "rds",
            {"event_notifications": [{"destination": "arn:aws:sns:x"}]},
            "invalid_value",
            "- destination: arn:aws:sns:x",
        ),
        (
            "rds",
            {"data_classification": {"loss_impact": "medium"}},
            "invalid_value",
            "loss_impact: medium",
        ),
        ("kms", {"overrides": {"name": "key"}}, "untranslatable_key", "name: key"),
        (
            "elasticache",
            {"defaults": {"service_updates_enabled": True}},
            "untranslatable_key",
            "service_updates_enabled: true",
        ),
        ("s3", {"defaults": {"policy": "open"}}, "untranslatable_key", "policy: open"),
        (
            "s3",
            {"defaults": {"lifecycle_rules": [{"enabled": True, "expiration": {"day": 1}}]}},
            "untranslatable_key",
            "day: 1",
        ),
        (
            "s3",
            {"defaults": {"replication_configurations": [REPLICATION]}},
            "broken_ref",
            "replication_configurations:",
        ),
        (
            "s3",
            {"bucket_policy": policy("a", "${aws:userid}")},
            "unresolved_reference",
            "Resource: ${aws:userid}",
        ),
        (
            "cloudwatch",
            {"defaults": {"retention_in_days": 10}},
            "invalid_value",
            "retention_in_days: 10",
        ),
        (
            "sns",
            {"subscriptions": [{"protocol": "email", "endpoint": "sre"}]},
            "invalid_value",
            "endpoint: sre",
        ),
        ("ecr", {"public": True, "region": "eu-west-1"}, "invalid_value", "public: true"),
        ("ecr", {"output_format": {"provider": "other"}}, "invalid_value", "provider: other"),
        (
            "ecr",
            {"output_format": {"provider": "generic-secret", "data": {"a": "{{ db.host }}"}}},
            "invalid_template",
            "output_format:",
        ),
        ("aws-iam-role", {"assume_role": {}}, "invalid_value", "assume_role: {}"),
        (
            "aws-iam-role",
            {"assume_role": {"AWS": ["1"]}, "max_session_duration": 60},
            "invalid_value",
            "max_session_duration: 60",
        ),
        (
            "aws-iam-service-account",
            {"user_policy": policy("${a}")},
            "unresolved_reference",
            "user_policy:",
        ),
        *(
            (
                "aws-iam-service-account",
                {"user_policy": policy("a"), "variables": {key: "b"}},
                "invalid_value",
                "variables:",
            )
            for key in ("a__b", "my_qrtf", "aws_access_key_id")
        ),
    ],
)
def test_one_fault(check, line_at, kind, fields, code, line):
    shop = Shop(supportedDeploymentRegions=["us-east-1", "eu-west-1"])
    [problem] = check(shop.add(kind, "thing", **fields))
    assert (problem.code, line_at(problem), problem.is_error) == (code, line, True)
    assert problem.remedy
    assert "hunter22" not in problem.message


def test_all_faults_of_a_file_come_at_once(check):
    shop = Shop().add("rds", "orders", defaults={"a": 1, "b": 2, "port": "high"})
    assert len(check(shop.add("kms", "key", defaults={"c": 3}))) == 4


@pytest.mark.parametrize(
    ("impact", "enough"),
    [
        ("low", {"backup_retention_period": 3}),
        ("medium", {"backup_retention_period": 7, "skip_final_snapshot": False}),
        ("high", {"skip_final_snapshot": False, "delete_automated_backups": False}),
    ],
)
def test_a_loss_impact_needs_each_of_its_settings(check, impact, enough):
    def codes(overrides):
        fields = {"overrides": overrides, "data_classification": {"loss_impact": impact}}
        return [problem.code for problem in check(Shop().add("rds", "orders", **fields))]

    assert codes(enough) == []
    for key, value in enough.items():
        assert codes(enough | {key: None if value is False else value - 1}) == ["invalid_value"]


def test_what_has_no_effect_is_said(check, line_at):
    shop = Shop().add("s3", "files", versioning=False, delete=True, defaults={"tags": {"a": "b"}})
    problems = check(shop)
    assert {line_at(problem) for problem in problems} == {
        "versioning: false",
        "delete: true",
        "tags:",
    }
    assert not any(problem.is_error for problem in problems)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("unheard-of", {}),
        ("rds", {"blue_green_deployment": {"enabled": True}}),
    ],
)
def test_what_is_not_supported_warns_in_validate_and_fails_a_run(check, desk, kind, fields):
    shop = Shop().add(kind, "thing", **fields).add("ecr", "images")
    [problem] = check(shop)
    assert (problem.is_error, "not supported yet" in problem.message) == (False, True)
    assert desk.codes(shop) == {"not_supported"}

    desired = desk.desire(shop, unmanaged_kinds=(kind,))
    assert [item.key for item in desired.items] == ["ecr/images"]
    assert [(p.code, p.is_error) for p in desired.problems] == [("unmanaged_kind", False)]
    assert desired.spared_secrets == {("alder", "store", f"thing-{kind}")}


def notifying(shop):
    events = [{"destination": "alerts"}, {"destination": "alerts", "event_categories": ["failure"]}]
    shop.add("sns", "alerts").add("rds", "one", event_notifications=events)


def replicating(shop):
    shop.add("s3", "mirror")
    for name in ("one", "two"):
        shop.add("s3", name, defaults={"replication_configurations": [REPLICATION]})


@pytest.mark.parametrize(
    "declare",
    [
        lambda shop: shop.add("s3", "same").add("ecr", "same"),
        lambda shop: (
            shop.add("kms", "same").namespace("other").add("kms", "same", namespace="other")
        ),
        lambda shop: shop.add("rds", "one", parameter_group=parameters(a=1)).add(
            "rds", "two", parameter_group=parameters(a=2)
        ),
        lambda shop: shop.add(
            "dynamodb",
            "one",
            specs=[
                shop.group("tables", TABLE, A="same"),
                shop.group("tables", TABLE | {"table_class": "STANDARD"}, B="other", C="same"),
            ],
        ),
        notifying,
        replicating,
    ],
)
def test_collisions_are_rejected(check, declare):
    shop = Shop()
    declare(shop)
    assert [problem.code for problem in check(shop)] == ["duplicate_resource"]


def test_a_queue_cannot_be_its_own_dead_letter_queue(check):
    shop = Shop()
    shop.add("sqs", "work", specs=[shop.group("queues", {"dl_queue": "dead"}, A="jobs", B="dead")])
    assert [problem.code for problem in check(shop)] == ["circular_reference"]


def test_two_entries_cannot_give_one_secret_even_across_accounts(desk):
    shop = Shop().account("data").add("ecr", "images", output_resource_name="creds")
    shop.add("kms", "key", account="data", output_resource_name="creds")
    assert desk.codes(shop) == {"duplicate_secret"}
    shop.listed("key")["managed_by_erv2"] = True
    desired = desk.desire(shop)
    assert [(p.code, p.is_error) for p in desired.problems] == [("duplicate_secret", False)]
    assert desired.spared_secrets == {("alder", "store", "creds")}


@pytest.mark.parametrize(
    ("exclusion", "codes"),
    [
        ({"provider": "ecr", "excludeAllProvisioners": True}, {"provider_excluded"}),
        (
            {"provider": "ecr", "excludeProvisioners": [ref(account_file("shop"))]},
            {"provider_excluded"},
        ),
        ({"provider": "ecr", "excludeProvisioners": [ref(account_file("data"))]}, set()),
        ({"provider": "rds", "excludeAllProvisioners": True}, set()),
    ],
)
def test_provider_exclusions(desk, exclusion, codes):
    shop = Shop().account("data").add("ecr", "images")
    shop.files["/settings.yml"] = {
        "$schema": SETTINGS,
        "terraformResourcesProviderExclusions": [exclusion],
    }
    assert desk.codes(shop) == codes
    shop.listed("images")["managed_by_erv2"] = True
    assert desk.codes(shop) == set()


@pytest.mark.parametrize("change", [{"delete": True}, {"managedExternalResources": False}])
def test_a_namespace_that_is_not_selected_declares_nothing(desk, change):
    shop = Shop().add("ecr", "images").add("no-such-kind", "thing")
    shop["store"].update(change)
    assert desk.items(shop) == {}


def test_a_fault_stops_its_own_account_or_all_if_that_cannot_be_told(desk):
    def failing(shop):
        stacks = AwsResources().desire(desk.context(shop), {"shop": None, "data": None}).stacks
        return {account for account, desired in stacks.items() if desired.problems}

    shop = Shop().account("data").add("ecr", "images").add("kms", "key", account="data")
    shop["store"]["externalResources"].append(
        {"provider": "cloudflare", "provisioner": ref("/x"), "resources": []}
    )
    assert failing(shop) == set()
    shop.listed("key")["defaults"] = "/gone.yml"
    assert failing(shop) == {"data"}
    shop["store"]["externalResources"][1]["provisioner"] = ref("/aws/gone.yml")
    assert failing(shop) == {"shop", "data"}


def test_a_defaults_file_cannot_be_a_link_out_of_the_inventory(tmp_path):
    root = Shop().add("kms", "key", defaults="/link.yml").write_inventory(tmp_path / "inventory")
    (tmp_path / "private.yml").write_text("private_word: 1\n")
    (root / "resources/link.yml").symlink_to(tmp_path / "private.yml")
    [problem] = validate(load_inventory(root))
    assert "leads out of the inventory" in problem.message


def test_the_census_and_a_stacks_sources(tmp_path):
    shop = Shop().account("data").namespace("other").add("s3", "one").add("s3", "two")
    shop.add("acm", "cert", namespace="other", account="data").add(
        "rds", "gone", managed_by_erv2=True
    )
    inventory, integration = load_inventory(shop.write_inventory(tmp_path)), AwsResources()
    assert integration.census(inventory) == {("aws", "shop", "s3"): 2, ("aws", "data", "acm"): 1}
    assert integration.sources(inventory, "data") == {"/namespaces/other.yml"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fleet", "unneeded"), [(pair, "aws_resources.kinds"), (every_kind, "pulumi")]
)
def test_validate_imports_only_what_it_needs(tmp_path, fleet, unneeded):
    program = (
        "import pathlib, sys; from moorings.operations import validation;"
        "from moorings.sources import folder as inventory;"
        "assert not validation.validate(inventory.load_inventory(pathlib.Path(sys.argv[1])));"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, fleet().write_inventory(tmp_path)]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not [name for name in modules if name.endswith((unneeded, "boto3", "jinja2"))]


def test_no_field_of_the_real_schemas_reads_as_a_near_miss():
    def schema(path):
        return yaml.safe_load((public_folder("qontract-schemas") / f"schemas{path}").read_text())

    def mistaken(keys, known):
        return {key for key in keys - known if near_miss(key, known)}

    entries = schema("/aws/terraform-resource-2.yml")["oneOf"]
    for model in (
        Namespace,
        namespaces.Placement,
        namespaces.Provisioner,
        namespaces.Exclusions,
    ):
        assert mistaken(schema(model.KIND)["properties"].keys(), model.keys_read()) == set()
    for entry, model in itertools.product(entries, (namespaces.Heading, namespaces.Common)):
        assert (
            mistaken(
                entry["properties"].keys() - {"identifier"}, model.keys_read() - {"identifier"}
            )
            == set()
        )
