"""docs/getting-started.md, followed by someone with AWS profiles and nothing else set up."""

import json
import re
import shutil

import pytest

from moorings.support.files import cache_folder
from tests.support.cloud import tags_of
from tests.support.page import Shell, sections_of, set_field
from tests.support.rig import open_rig

PAGE = sections_of("getting-started.md")
VALUES = PAGE["Fill in your values"]
KEYS = PAGE["Give it keys and a passphrase"]
PASSPHRASE = "four quiet mooring lines"
VPCS = {
    "app": ("netops", "us-east-1", "10.1.0.0/16"),
    "db": ("netops", "eu-west-1", "10.2.0.0/16"),
    "shop-app": ("shop", "us-east-1", "10.3.0.0/16"),
}
WORLD = {
    "accounts": {"netops": {"uid": "111122223333"}, "shop": {"uid": "444455556666"}},
    "vpcs": {
        name: {
            "account": owner,
            "region": region,
            "cidr": cidr,
            "route_tables": {
                name: {"main": 1, "tags": {"tier": "private"}},
                f"{name}-public": {"tags": {"tier": "public"}},
            },
            "security_groups": [name],
        }
        for name, (owner, region, cidr) in VPCS.items()
    },
}
# The programs, the emulator's address, and what keeps every other address out of reach.
KEPT = (
    *("PATH", "PYTHONPATH", "TMPDIR", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"),
    *("CHECKPOINT_DISABLE", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"),
)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    case = tmp_path_factory.mktemp("case")
    (case / "inventory/data").mkdir(parents=True)
    (case / "world.json").write_text(json.dumps(WORLD))
    with open_rig(case) as rig:
        yield rig


@pytest.fixture
def shell(rig, tmp_path):
    """In the folder that `init` has just made."""
    home = tmp_path / "home"
    (home / ".aws").mkdir(parents=True)
    (home / ".aws/credentials").write_text(
        "".join(
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
            for name, keys in rig.sandbox.built.keys.items()
        )
    )
    if (plugins := rig.sandbox.folder / "pulumi-home/plugins").exists():
        (home / ".pulumi").mkdir()
        (home / ".pulumi/plugins").symlink_to(plugins)
    env = {k: v for k, v in rig.env.items() if k in KEPT or k.lower().endswith("_proxy")}
    env |= {"HOME": str(home), "XDG_CACHE_HOME": str(cache_folder().parent)}
    shell = Shell(env, home, tmp_path / "variables")
    shell.follow(PAGE["Write an inventory"])
    return shell


def fill_in(rig, shell, app="app", **instead):
    ids = {"app_vpc_id": rig.cloud.ids[f"vpc:{app}"], "db_vpc_id": rig.cloud.ids["vpc:db"]}
    VALUES.edit(shell.folder, **ids | instead)


def choose_tables(shell):
    path = shell.folder / "data/peerings/app-to-db.yml"
    start = path.read_text().partition("requester:")[0]
    path.write_text(start + PAGE["Choose tables and open a port"].block("yaml"))
    return path


def said(shell, command, code, expect=1):
    """The command's output, which must show a code that the page explains."""
    output = str(shell.run(command, expect=expect))
    assert f"[{code}]" in output, output
    assert f"| `{code}` |" in PAGE["If it goes wrong"].text
    return output


def test_from_an_empty_folder_to_a_peering_and_back(rig, shell):
    before = rig.cloud.network()
    fill_in(rig, shell)
    shell.follow(VALUES)
    choose_tables(shell)
    checks = shell.follow(KEYS, typing=PASSPHRASE).out.splitlines()
    assert {line[:2] for line in checks} == {"ok"}
    shell.follow(PAGE["Preview"])
    assert rig.cloud.network() == before
    assert not (shell.folder.parent / ".moorings").exists()

    applied = shell.follow(PAGE["Apply"], typing="yes")
    network = rig.cloud.network()
    assert set(network["peerings"]) - set(before["peerings"]) == {("app-to-db", "app", "db")}
    assert set(network["routes"]) - set(before["routes"]) == {
        ("app", "10.2.0.0/16", "app-to-db"),
        ("db", "10.1.0.0/16", "app-to-db"),
    }
    assert re.search(r"^app-to-db .* healthy +-$", applied.out, re.MULTILINE)
    link = re.search(r"vpc_peering_connection_id: (\S+)", applied.out)[1]
    assert tags_of(rig.cloud.links()[link])["managed-by"] == "moorings"

    from_below = shell.run("(cd data/peerings && moorings doctor --inventory ../..)")
    assert "has 1 stack" in from_below.out, "the state must not depend on the working folder"
    said(shell, "PULUMI_CONFIG_PASSPHRASE=mistyped moorings doctor", "wrong_passphrase")

    shell.follow(PAGE["Undo it"], typing="yes")
    assert rig.cloud.network() == before


def test_a_vpc_in_another_account(rig, shell):
    section = PAGE["A VPC in another account"]
    fill_in(rig, shell, "shop-app", app_cidr_block="10.3.0.0/16")
    (shell.folder / "data/aws/shop.yml").write_text(section.block("yaml"))
    section.edit(shell.folder)
    shell.run(KEYS.block("sh").replace("moorings doctor", ""), typing=PASSPHRASE)
    assert "under [aws_accounts.shop]" in said(shell, "moorings doctor", "wrong_account")

    with (shell.folder / "moorings.toml").open("a") as settings:
        settings.write(section.block("toml"))
    shell.run("moorings apply --yes")
    network = rig.cloud.network()
    assert ("app-to-db", "shop-app", "db") in network["peerings"]
    assert {route[:2] for route in network["routes"]} >= {
        ("shop-app", "10.2.0.0/16"),
        ("db", "10.3.0.0/16"),
    }


def test_each_usual_slip_names_its_remedy_and_writes_nothing(rig, shell):
    before = rig.cloud.network()
    for command in ("moorings doctor", "moorings preview"):
        assert said(shell, command, "placeholder").count("[placeholder] data/") == 5

    fill_in(rig, shell, netops_uid="111122223334")
    assert "AWS_PROFILE" in said(shell, "moorings preview", "no_credentials")
    assert "the profile's name" in shell.run("AWS_PROFILE=netop moorings preview", expect=1).out
    shell.run("export AWS_PROFILE=netops")
    assert "belong to 111122223333" in said(shell, "moorings preview", "wrong_account")

    fill_in(rig, shell)
    assert "choose one" in said(shell, "moorings preview", "no_passphrase")
    shell.run("export PULUMI_CONFIG_PASSPHRASE=chosen")
    program = shutil.which("moorings", path=shell.env["PATH"])
    assert "not on PATH" in said(shell, f"PATH=/nowhere {program} preview", "no_pulumi")
    for command in ("preview", "doctor"):
        output = said(shell, f"cd data/peerings && moorings {command}", "no_inventory")
        assert f"The inventory is in {shell.folder}" in output
        assert output.count("error [") == 1

    path = choose_tables(shell)
    path.write_text(path.read_text().replace("names: [db]", "names: [postgres]"))
    assert "It has db, default." in said(shell, "moorings apply --yes", "no_match")
    set_field(shell.folder / "data/aws/vpcs/db.yml", "region", "us-east-1")
    said(shell, "moorings preview", "vpc_not_found")
    assert rig.cloud.network() == before
