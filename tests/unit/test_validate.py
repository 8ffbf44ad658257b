"""Faults in what the files say: each with its code, its line and a remedy."""

import pytest
import yaml

from moorings.inventory import models
from moorings.inventory.base import near_miss
from moorings.operations.validation import validate
from moorings.sources.folder import load_inventory
from moorings.vpcs import entries as peering
from tests.support.fleet import SETTINGS, account_file, cluster_file, pair, ref
from tests.support.public import public_folder


def codes(problems):
    return sorted({problem.code for problem in problems})


def test_a_cycle_of_references_is_normal(check):
    assert check(pair()) == ()


def test_all_faults_come_in_one_run(check, line_at):
    fleet = pair().account("shop", uid="12a", partition="mars").vpc("db", "shop", "10.5.0.1/16")
    fleet.entry("alder-to-birch").update(manageRoutes="maybe", assumeRole="network")
    fleet.link("alder", "db").entry("alder-to-db")["vpc"] = ref("/vpcs/dv.yml")
    fleet.link("birch", "db").entry("birch-to-db")["vpc"] = ref(account_file("netops"))
    del fleet["db"]["region"]
    problems = [problem for problem in check(fleet) if problem.is_error]
    assert {(p.origin.file, p.origin.field, p.code, line_at(p)) for p in problems} == {
        ("data/aws/shop.yml", "uid", "invalid_value", "uid: 12a"),
        ("data/aws/shop.yml", "partition", "invalid_value", "partition: mars"),
        ("data/vpcs/db.yml", "cidr_block", "invalid_value", "cidr_block: 10.5.0.1/16"),
        ("data/vpcs/db.yml", "region", "missing_field", "$schema: /aws/vpc-1.yml"),
        (
            "data/clusters/alder.yml",
            "peering.connections[0].manageRoutes",
            "invalid_value",
            "manageRoutes: maybe",
        ),
        (
            "data/clusters/alder.yml",
            "peering.connections[0].assumeRole",
            "invalid_value",
            "assumeRole: network",
        ),
        (
            "data/clusters/alder.yml",
            "peering.connections[1].vpc",
            "broken_ref",
            "$ref: /vpcs/dv.yml",
        ),
        (
            "data/clusters/birch.yml",
            "peering.connections[1].vpc",
            "wrong_kind",
            "$ref: /aws/netops.yml",
        ),
    }
    remedies = " ".join(problem.remedy for problem in problems)
    assert all(problem.remedy for problem in problems)
    assert "Did you mean `/vpcs/db.yml`?" in remedies
    assert "Did you mean `10.5.0.0/16`?" in remedies


@pytest.mark.parametrize(
    ("meant", "written"),
    [
        ("manageRoutes", "manageRoute"),
        ("manageRoutes", "manage_routes"),
        ("connections", "conections"),
        ("assumeRole", "AssumeRole"),
        ("cluster", "clsuter"),
    ],
)
def test_a_near_miss_gets_one_did_you_mean(check, line_at, meant, written):
    [problem] = [
        p
        for p in check(pair(), alder=lambda text: text.replace(f" {meant}:", f" {written}:"))
        if p.is_error
    ]
    assert (problem.code, problem.remedy) == ("misspelt_field", f"Did you mean `{meant}`?")
    assert line_at(problem).startswith(written)


@pytest.mark.slow
def test_no_field_of_the_real_schemas_reads_as_a_near_miss():
    def fields(path, *steps):
        schema = yaml.safe_load((public_folder("qontract-schemas") / f"schemas{path}").read_text())
        for step in steps:
            schema = schema["properties"][step]
            schema = schema.get("items", schema)
        return {
            key for part in (schema, *schema.get("oneOf", ())) for key in part.get("properties", ())
        }

    entry_fields = fields(models.CLUSTER, "peering", "connections")
    real = {
        **{
            model: fields(model.KIND)
            for model in (models.Account, models.Vpc, peering.PeeredCluster)
        },
        **{model: fields(model.KIND) for model in (models.OcmOrganization, models.OcmEnvironment)},
        models.InventorySettings: fields(models.SETTINGS),
        models.TerraformState: fields(models.TERRAFORM_STATE),
        models.ClusterSpec: fields(models.CLUSTER, "spec"),
        models.ClusterNetwork: fields(models.CLUSTER, "network"),
        **dict.fromkeys(peering.Entry.__subclasses__(), entry_fields),
    }
    assert all(real.values())
    mistaken = {
        (model.__name__, key)
        for model, keys in real.items()
        for key in keys - model.keys_read()
        if near_miss(key, model.keys_read())
    }
    assert mistaken == set()


def test_the_public_inventorys_only_error_is_that_two_domains_name_one_secret():
    problems = validate(load_inventory(public_folder("app-interface")))
    assert {(problem.code, problem.severity) for problem in problems} == {
        ("odd_account_id", "warning"),
        ("duplicate_secret", "error"),
    }


def with_db(fleet, name="db", cidr="10.50.0.0/16", region="us-east-1"):
    return fleet.vpc(name, "netops", cidr, region)


REQUEST, ACCEPT = "alder-to-birch", "alder-to-birch-accepted"
FAULTS = {
    "no accepter": (lambda f: f.entries("birch").clear(), "no_matching_peering"),
    "a peer without peering": (lambda f: f["birch"].pop("peering"), "no_matching_peering"),
    "no default account": (
        lambda f: f["birch"]["awsInfrastructureManagementAccounts"][0].pop("default"),
        "no_account_available",
    ),
    "a read-only default": (
        lambda f: f["birch"]["awsInfrastructureManagementAccounts"][0].update(
            accessLevel="read-only"
        ),
        "no_account_available",
    ),
    "an unlisted account": (
        lambda f: (
            f.account("x")
            .entry(ACCEPT)
            .update(awsInfrastructureManagementAccount=ref(account_file("x")))
        ),
        "account_not_allowed",
    ),
    "no credentials": (lambda f: f.entry(ACCEPT).pop("assumeRole"), "assume_role_not_found"),
    "a mesh without credentials": (
        lambda f: f.mesh("alder", "netops", {}).entry("alder-mesh").pop("assumeRole"),
        "assume_role_not_found",
    ),
    "one name twice": (lambda f: with_db(f).link("birch", "db", REQUEST), "duplicate_names"),
    "one cluster name twice": (
        lambda f: f.files.update({"/copy.yml": {**f["alder"], "peering": None}}),
        "duplicate_names",
    ),
    "one pair twice": (lambda f: f.peer("birch", "alder"), "duplicate_link"),
    "overlapping sides": (
        lambda f: f["birch"]["network"].update(vpc="10.1.128.0/17"),
        "cidr_overlap",
    ),
    "a cluster with itself": (lambda f: f.peer("alder", "alder"), "cidr_overlap"),
    "one destination twice": (
        lambda f: with_db(f, cidr="10.2.0.0/16").link("alder", "db"),
        "duplicate_route",
    ),
    "overlapping peers": (
        lambda f: with_db(f, cidr="10.2.4.0/24").link("alder", "db"),
        "peer_overlap",
    ),
    "an overlapping requester": (
        lambda f: with_db(f, cidr="10.1.4.0/24").link("birch", "db"),
        "peer_overlap",
    ),
    "an overlap with a deleted entry": (
        lambda f: with_db(f, cidr="10.1.0.0/16").link("alder", "db", delete=True),
        "peer_overlap",
    ),
    "a region of another partition": (
        lambda f: f["birch"]["spec"].update(region="us-gov-west-1"),
        "mixed_partitions",
    ),
    "a role of another partition": (
        lambda f: f.entry(REQUEST).update(assumeRole="arn:aws-cn:iam::100000000002:role/a1"),
        "mixed_partitions",
    ),
    "no range": (lambda f: f["alder"].pop("network"), "missing_field"),
    "another cloud's region": (
        lambda f: f["alder"]["spec"].update(region="europe-west1"),
        "invalid_value",
    ),
    "a name that no rule can hold": (
        lambda f: f.entry(REQUEST).update(name="brücke"),
        "invalid_value",
    ),
    "a name that leaves its Vault folder": (
        lambda f: f.entry(REQUEST).update(name="../../aws"),
        "invalid_value",
    ),
    "a name too long for a tag": (
        lambda f: with_db(f).link("alder", "db", "x" * 257),
        "invalid_value",
    ),
    "a reserved tag": (
        lambda f: f["netops"].update(organization={"tags": {"aws:x": "y"}}),
        "invalid_value",
    ),
    "too many tags": (
        lambda f: f["netops"].update(organization={"tags": {f"t{n}": "" for n in range(48)}}),
        "invalid_value",
    ),
    "a mesh tag without a value": (
        lambda f: f.mesh("alder", "netops", {"env": None}),
        "invalid_value",
    ),
    "a bad date": (
        lambda f: f["netops"].update(
            deletionApprovals=[{"type": "a", "name": "b", "expiration": "1/2/27"}]
        ),
        "invalid_value",
    ),
    "two settings files": (
        lambda f: f.files.update({f"/{n}.yml": {"$schema": SETTINGS} for n in "ab"}),
        "duplicate_settings",
    ),
    "a relative reference": (
        lambda f: f.entry(REQUEST).update(cluster=ref("birch.yml")),
        "broken_ref",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_has_its_code_place_and_remedy(check, fault):
    edit, code = FAULTS[fault]
    edit(fleet := pair())
    errors = [problem for problem in check(fleet) if problem.is_error]
    assert code in codes(errors)
    assert all(problem.origin.line and problem.remedy for problem in errors)


@pytest.mark.parametrize(
    ("alder", "birch", "expected"),
    [
        ("internal", "public", ["internal_public_peering"]),
        ("public bypass", "internal", ["internal_public_peering"]),
        ("internal", "private", []),
        ("internal", "internal", []),
        ("public", "private", []),
        ("public", "public", ["public_peering"]),
        ("public bypass", "public", ["public_peering"]),
        ("public bypass", "public bypass", []),
    ],
)
def test_exposure_rules(check, alder, birch, expected):
    fleet = pair()
    for name, words in (("alder", alder), ("birch", birch)):
        fleet[name].update(
            internal="internal" in words, allowedToBypassPublicPeeringRestriction="bypass" in words
        )
        fleet[name]["spec"]["private"] = "private" in words
    assert codes(check(fleet)) == expected


def test_what_is_ignored(check):
    fleet = pair()
    gateway = {"provider": "account-tgw", "name": REQUEST, "cidrBlock": "?", "delete": True}
    fleet.entries("alder").append(gateway)
    fleet.entry(ACCEPT)["delete"] = True
    fleet.cluster("gcp", "10.1.0.0/16", "europe-west1")
    fleet.connect(
        "gcp", "cluster-vpc-requester", "gone", cluster=ref(cluster_file("birch")), delete=True
    )
    assert check(fleet) == ()


def test_an_accepter_that_nobody_asks_is_a_warning(check):
    fleet = pair()
    fleet.entries("alder").clear()
    assert [(problem.code, problem.severity) for problem in check(fleet)] == [
        ("unused_accepter", "warning")
    ]
