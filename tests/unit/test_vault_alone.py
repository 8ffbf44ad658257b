"""Namespaces whose outputs go to Vault alone, offline."""

import json

import yaml

from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.cloudflare.entries import declare_entries
from moorings.sources.folder import load_inventory
from tests.support.cloudflare import Estate, entry, pack
from tests.support.manual import ROOT
from tests.support.namespaces import Shop


def without_cluster(namespace):
    del namespace["cluster"]
    namespace["vaultOnly"] = True


def test_the_example_of_the_manual_is_valid_and_has_the_path_that_it_shows(desk):
    section = (ROOT / "docs/outputs.md").read_text().partition("### Vault alone")[2]
    shop = Shop()
    shop.files["/shop/app.yml"] = shop.files.pop("/app.yml")
    shop.files["/shop/production.yml"] = shop.files.pop("/env.yml")
    shop.files["/namespaces/store.yml"] = yaml.safe_load(section.split("```")[1][len("yaml") :])
    [item] = desk.items(shop).values()
    assert item.secret is None
    assert f"`{item.output_path}`" in section
    assert "cluster" not in desk.resources(shop)["ecr.Repository", "report-images"]["tags"]


def test_a_named_cluster_keeps_the_path_and_the_resources(desk):
    shop = Shop().add("ecr", "images")
    before = desk.resources(shop)
    shop["store"]["vaultOnly"] = True
    [item] = desk.items(shop).values()
    assert (item.secret, item.output_path) == (None, "terraform-resources/alder/store/images-ecr")
    assert desk.resources(shop) == before
    assert AwsItem.model_validate_json(item.model_dump_json()).secret is None


def test_other_records_do_not_gain_the_field(desk):
    [item] = desk.items(Shop().add("ecr", "images")).values()
    assert "vault_only" not in json.loads(item.model_dump_json())["target"]


def test_what_shapes_a_secret_gets_a_warning(check, line_at):
    shaped = {"provider": "generic-secret", "data": {"a": "{{ url }}"}}
    shop = Shop().add("ecr", "images", output_format=shaped, annotations={"a": "b"})
    without_cluster(shop["store"])
    assert {(p.code, p.is_error, line_at(p)) for p in check(shop)} == {
        ("no_effect", False, "output_format:"),
        ("no_effect", False, "annotations:"),
    }


def test_two_entries_cannot_share_a_path(check):
    shop = Shop().add("ecr", "one").add("ecr", "two", output_resource_name="one-ecr")
    without_cluster(shop["store"])
    assert [problem.code for problem in check(shop)] == ["duplicate_secret"]


def test_a_cloudflare_zone_needs_no_cluster_either(tmp_path):
    zone = entry("zone", "shop", zone="shop.example", certificates=[pack("a", "shop.example")])
    estate = Estate().namespace(zone)
    [namespace] = (file for file in estate.files.values() if "externalResources" in file)
    without_cluster(namespace)
    declared = declare_entries(load_inventory(estate.write_inventory(tmp_path))).stacks["acme"]
    [item] = (item for item in declared.items if item.publishes)
    assert (declared.problems, item.secret) == ([], None)
    assert item.output_path == f"terraform-cloudflare-resources/-/{namespace['name']}/shop-zone"
