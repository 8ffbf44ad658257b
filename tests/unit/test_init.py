"""`moorings init`, and what a new inventory's first commands say."""

import errno
import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest

from moorings.clients.store import FolderStore
from moorings.engine.automation.checkpoints import write_new_backend
from moorings.operations.doctor import examine
from moorings.settings import load_settings
from moorings.sources.folder import load_inventory
from moorings.starter.create import SCHEMAS
from moorings.vpcs.declare import declare
from tests.support.commands import moorings
from tests.support.fleet import pair
from tests.support.page import set_field

pytestmark = pytest.mark.slow


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def started(tmp_path):
    moorings("init", tmp_path)
    return tmp_path


def test_what_it_writes_is_valid_and_all_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = moorings("init", "--format=json").json["written"]
    assert {tmp_path / name for name in written} == {p for p in tmp_path.rglob("*") if p.is_file()}
    assert moorings("validate").out == "6 files: 0 errors, 0 warnings.\n"


def test_the_marked_lines_are_those_that_it_lists_and_that_stop_a_run(tmp_path):
    folder = tmp_path / "new/r\u00e9seau 1"
    said = moorings("init", folder).out
    marked = {
        (path.relative_to(folder).as_posix(), number)
        for path in folder.glob("data/**/*.yml")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if "# PLACEHOLDER" in line
    }
    assert len(marked) == 5
    assert {(file, int(line)) for file, line in re.findall(r"(data/\S+):(\d+):", said)} == marked
    assert f"cd '{folder}'" in said
    result = moorings("desired", "-i", folder, "--format=json", expect=1)
    assert result.codes == {"placeholder"}
    assert {(error["file"], error["line"]) for error in result.json["errors"]} == marked


def test_two_inventories_of_one_name_do_not_share_their_state(tmp_path):
    backends = set()
    for team in ("a", "b"):
        moorings("init", tmp_path / team / "network")
        backends.add(load_settings(tmp_path / team / "network/moorings.toml").backend)
    assert len(backends) == 2
    assert all(backend.startswith("file://~/.moorings/state/network-") for backend in backends)


def test_the_commented_settings_work_once_uncommented(started):
    path = started / "moorings.toml"
    path.write_text(re.sub(r"^# (\[|\w+ = )", r"\1", path.read_text(), flags=re.MULTILINE))
    assert load_settings(path).aws_accounts["netops"].profile == "netops"


def test_the_commented_options_work_once_uncommented(started):
    path = started / "data/peerings/app-to-db.yml"
    path.write_text(re.sub(r"^  # (- |\w+:)", r"  \1", path.read_text(), flags=re.MULTILINE))
    assert moorings("validate", "-i", started).out == "6 files: 0 errors, 0 warnings.\n"
    [connection] = declare(load_inventory(started)).connections
    options = connection.accepter.options
    assert (options.dns_resolution, len(options.allow)) == (True, 1)
    assert [end.options.routes[0].tables.by for end in connection.ends] == ["tags", "tags"]


@pytest.mark.parametrize(
    "existing",
    ["moorings.toml", "data", "data/aws/vpcs/app.yml", "data/own.yml", f"{SCHEMAS}/moorings.json"],
)
def test_an_existing_file_stops_it_and_nothing_is_touched(tmp_path, existing):
    (tmp_path / existing).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / existing).write_text("mine")
    before = everything_in(tmp_path)
    result = moorings("init", tmp_path, "--format=json", expect=1)
    assert "Nothing was written" in result.said("already_exists")
    assert everything_in(tmp_path) == before
    moorings("init", tmp_path / "new-folder")


def test_it_writes_neither_through_a_broken_link_nor_into_a_file(tmp_path):
    (tmp_path / "moorings.toml").symlink_to("elsewhere.toml")
    (tmp_path / "notes").write_text("mine")
    before = everything_in(tmp_path)
    assert "moorings.toml exists" in moorings("init", tmp_path, expect=1).err
    assert "is not a folder" in moorings("init", tmp_path / "notes", expect=1).err
    assert "Not a directory" in moorings("init", tmp_path / "notes/below", expect=1).err
    assert everything_in(tmp_path) == before


def test_other_files_may_be_there(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("README.md", "data/.gitkeep"):
        (tmp_path / name).write_text("mine")
    before = everything_in(tmp_path)
    moorings("init", tmp_path)
    assert everything_in(tmp_path).items() > before.items()


def test_it_starts_no_inventory_inside_another(started):
    before = everything_in(started)
    assert "inside the inventory" in moorings("init", started / "data/more", expect=1).err
    assert everything_in(started) == before


@pytest.mark.parametrize("step", ["write_text", "replace"])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_at_the_last_file_leaves_nothing(tmp_path, monkeypatch, step, fault):
    real = getattr(Path, step)

    def failing(path, *arguments, **options):
        if "moorings.toml" in path.name:
            raise fault
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, step, failing)
    result = moorings("init", tmp_path / "new/network", "--format=json", expect=1)
    assert result.codes == {"unwritable_file" if isinstance(fault, OSError) else "interrupted"}
    assert everything_in(tmp_path) == {}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch):
    real, theirs = Path.replace, tmp_path / "moorings.toml"

    def racing(path, target):
        theirs.write_text("mine")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", racing)
    moorings("init", tmp_path, expect=1)
    assert everything_in(tmp_path) == {theirs: b"mine"}


def test_schemas_only_adds_them_to_an_existing_inventory(tmp_path):
    before = everything_in(pair().write_inventory(tmp_path))
    assert "# yaml-language-server: $schema=" in moorings("init", "--schemas-only", tmp_path).out
    after = everything_in(tmp_path)
    assert after[tmp_path / SCHEMAS / "inventory.json"]
    assert {p: text for p, text in after.items() if ".moorings" not in p.parts} == before


def test_schemas_only_refreshes_just_what_is_out_of_date(started):
    set_field(started / "data/aws/netops.yml", "uid", "111122223333")
    (started / SCHEMAS / "own.json").write_text("{}")
    current = everything_in(started)
    older, lost = started / SCHEMAS / "aws/vpc-1.json", started / SCHEMAS / "moorings.json"
    older.write_text(json.dumps(json.loads(older.read_text()) | {"properties": {}}, indent=2))
    lost.unlink()
    written = moorings("init", "--schemas-only", started, "--format=json").json["written"]
    assert {started / name for name in written} == {older, lost}
    assert everything_in(started) == current
    assert "up to date" in moorings("init", "--schemas-only", started).out


def test_the_wrong_folder_is_pointed_to_the_right_one(tmp_path):
    assert "`moorings init`" in moorings("validate", "-i", tmp_path, expect=1).err
    assert "leave out --schemas-only" in moorings("init", "--schemas-only", tmp_path, expect=1).err
    moorings("init", tmp_path)
    below = tmp_path / "data/aws"
    assert f"is in {tmp_path}:" in moorings("validate", "-i", below, expect=1).err
    assert f"folder, {tmp_path}." in moorings("init", "--schemas-only", below, expect=1).err


def test_doctor_asks_for_vault_only_once_a_file_names_a_secret(started, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HOME", str(started))
    (started / "data/settings.yml").unlink()

    def vault_check():
        # No such account, so that AWS is not asked.
        checks = examine(load_settings(inventory=str(started), account=["none"]))
        return next(check for check in checks if check.subject == "vault")

    assert vault_check().finding == "not used"
    with (started / "data/aws/netops.yml").open("a") as account:
        account.write("automationToken: {path: secrets/aws/netops}\n")
    assert [problem.code for problem in vault_check().problems] == ["vault_failed"]


def test_doctor_misses_the_plugin_version_that_a_stored_stack_names(started, monkeypatch):
    installed = [{"name": "aws", "version": version("pulumi-aws")}]
    (cli := started / "pulumi").write_text(
        f"#!/bin/sh\n[ $1 = version ] && echo v3.260.0 || echo '{json.dumps(installed)}'\n"
    )
    cli.chmod(0o755)
    stack, kind = "vpc-peerings.netops", "pulumi:providers:aws"
    provider = {"urn": f"urn:pulumi:{stack}::moorings::{kind}::old", "type": kind}
    state = {"resources": [provider | {"inputs": {"version": "7.0.1"}}]}
    (started / "state").mkdir()
    write_new_backend(FolderStore(started / "state"), stack, state)
    monkeypatch.setenv("PATH", str(started))
    monkeypatch.setenv("HOME", str(started))
    monkeypatch.setenv("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true")
    (started / "data/settings.yml").unlink()
    monkeypatch.setattr("moorings.operations.doctor._aws_account", lambda *_: "not asked")

    settings = load_settings(inventory=str(started), backend=f"file://{started}/state")
    checks = {check.subject: check for check in examine(settings)}
    assert checks["aws plugin"].problems == ()
    [problem] = checks["plugins in state"].problems
    assert "`pulumi plugin install resource aws 7.0.1`" in problem.remedy
