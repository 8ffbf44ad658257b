"""Which stacks a run takes: `--base`, shards and toggles."""

import pytest

from moorings import api
from moorings.engine.stacks.toggles import Toggles
from moorings.integrations import registry
from moorings.problems import Failure
from moorings.report.plan_markdown import plan_markdown
from moorings.settings import Settings, load_settings
from moorings.sources.folder import load_inventory
from tests.support.fleet import SETTINGS, account_file, two_stacks
from tests.support.flows import flow, promise
from tests.support.git import Repository, compared
from tests.support.offline import desires_of
from tests.support.unleash import unleash
from tests.unit.test_records import STORED_PLAN

pytestmark = pytest.mark.slow

PEERINGS = ("vpc-peerings",)


def settings_file(fleet):
    fleet.files["/settings.yml"] = {"$schema": SETTINGS, "vault": True}


@pytest.fixture
def differing(tmp_path):
    """The accounts whose stacks an edit touches, with the inventory below the repository's root."""
    fleet, root = two_stacks().account("idle"), tmp_path / "inventory"
    fleet["orders"]["description"] = "/notes/orders.txt"
    fleet.write_inventory(root)
    (root / "resources/notes").mkdir(parents=True)
    (root / "resources/notes/orders.txt").write_text("one")
    (tmp_path / ".gitattributes").write_text("* export-ignore\n")
    repository = Repository(tmp_path)
    repository.commit()

    def compare(edit=lambda fleet: None, after=lambda root: None):
        edit(fleet)
        after(fleet.write_inventory(root))
        before = repository.git("status", "--porcelain")
        found = compared(root, load_inventory(root), "main", registry.selected(PEERINGS))
        assert repository.git("status", "--porcelain") == before
        return {name.partition(".")[2] for name in found.differing}

    return compare


@pytest.mark.parametrize(
    ("edit", "accounts"),
    [
        (lambda fleet: None, set()),
        (lambda fleet: fleet.vpc("unused", "shop", "10.60.0.0/16"), set()),
        (lambda fleet: fleet["orders"].update(region="eu-west-1"), {"shop"}),
        (lambda fleet: fleet.files["/aws/netops-state.yml"].update(bucket="new"), {"netops"}),
        (
            lambda fleet: fleet.entry("alder-to-birch-accepted").update(manageRoutes=False),
            {"netops"},
        ),
        (lambda fleet: fleet.remove("cedar-to-orders"), {"shop"}),
        (lambda fleet: fleet.files.pop("/clusters/cedar.yml"), {"shop"}),
        (lambda fleet: fleet.files.pop(account_file("idle")), {"idle"}),
        (lambda fleet: fleet["idle"].update(enableDeletion=True), {"idle"}),
        (
            lambda fleet: fleet.entry("cedar-to-orders").update(name="alder-to-birch"),
            {"shop", "netops"},
        ),
        (settings_file, {"netops", "shop", "idle"}),
    ],
)
def test_base_follows_every_reference(differing, edit, accounts):
    assert differing(edit) == accounts


def test_base_follows_peering_files(differing, tmp_path):
    def join(fleet):
        fleet.vpc("a", "netops", "10.70.0.0/16").vpc("b", "idle", "10.71.0.0/16").join("a", "b")

    assert differing(join) == {"idle"}
    Repository(tmp_path).commit()
    assert differing() == set()
    assert differing(lambda fleet: fleet["a"].update(cidr_block="10.70.0.0/17")) == {"idle"}
    assert differing(lambda fleet: fleet.remove("a-to-b")) == {"idle"}


def test_base_follows_flows_files(differing, tmp_path):
    every = {"netops", "shop", "idle"}
    assert differing(lambda fleet: promise(fleet, flow("alder", "birch"))) == every
    Repository(tmp_path).commit()
    assert differing() == set()
    assert differing(lambda fleet: promise(fleet)) == every
    assert differing(lambda fleet: fleet.files.pop("/flows/payments.yml")) == every


def test_base_sees_resource_files_and_ignores_comments(differing):
    def comment(root):
        path = root / "data/vpcs/orders.yml"
        path.write_text(f"# Ours.\n\n{path.read_text()}")

    assert differing(after=comment) == set()
    assert differing(after=lambda root: (root / "resources/notes/orders.txt").unlink()) == {"shop"}


def test_base_sees_a_disabled_cluster_go_and_a_settings_file_change(tmp_path, monkeypatch):
    fleet, root = two_stacks(), tmp_path / "inventory"
    fleet["cedar"]["disable"] = {"integrations": ["terraform-vpc-peerings"]}
    fleet.write_inventory(root)
    (tmp_path / "moorings.toml").write_text("attempts = 2\n")
    Repository(tmp_path).commit()
    monkeypatch.chdir(tmp_path)

    def differing():
        chosen = registry.selected(PEERINGS)
        return compared(root, load_inventory(root), "main", chosen).differing

    assert differing() == set()
    (root / "data/clusters/cedar.yml").unlink()
    assert "vpc-peerings.shop" in differing()
    fleet.write_inventory(root)
    (tmp_path / "moorings.toml").unlink()
    assert len(differing()) == 2


def test_base_needs_no_backend_when_nothing_differs_and_names_an_unknown_ref(differing, tmp_path):
    plan = api.preview(Settings(inventory=tmp_path / "inventory", base="main", backend="nowhere"))
    assert (plan.stacks, plan.exit_code(detailed=True), len(plan.skipped)) == ((), 0, 2)
    for ref in ("origin/gone", "--output=x"):
        with pytest.raises(Failure, match="git knows no commit"):
            api.preview(Settings(inventory=tmp_path / "inventory", base=ref))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("total", [1, 2, 7])
def test_shards_are_disjoint_and_complete_counted_from_0_or_1(first, total):
    shards = [Settings(shard=f"{first + n}/{total}").shard for n in range(total)]
    names = [f"vpc-peerings.account{n}" for n in range(200)]
    held = [[name for name in names if shard.holds(name)] for shard in shards]
    assert sorted(name for own in held for name in own) == sorted(names)
    assert min(map(len, held)) > 100 / total


def test_a_stack_keeps_its_shard_in_every_release():
    # printf vpc-peerings.netops | sha256sum
    assert Settings(shard=f"{0xA9CC9D4DD7BC9883 % 1000 + 1}/1000").shard.holds(
        "vpc-peerings.netops"
    )


@pytest.mark.parametrize(
    ("text", "variables", "outcome"),
    [
        ("auto/4", {"JOB_COMPLETION_INDEX": "0"}, "1/4"),
        ("auto", {"CI_NODE_INDEX": "3", "CI_NODE_TOTAL": "3"}, "3/3"),
        ("auto", {"CI_NODE_TOTAL": "1"}, "1/1"),
        ("auto/4", {"JOB_COMPLETION_INDEX": "4"}, "`5/4` is not a shard"),
        ("auto", {"JOB_COMPLETION_INDEX": "0"}, "does not say how many"),
        ("auto/2", {"CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "3"}, "runs 3 jobs, not 2"),
        ("auto", {}, "neither"),
        ("1/0", {}, "not a shard"),
        ("2", {}, "not a shard"),
    ],
)
def test_a_shard_comes_from_the_job(monkeypatch, text, variables, outcome):
    for name, value in (variables | {"MOORINGS_SHARD": text}).items():
        monkeypatch.setenv(name, value)
    try:
        found = str(load_settings().shard)
    except Failure as failure:
        found = str(failure)
    assert outcome in found


def test_a_shard_sees_a_clash_that_only_another_stacks_mesh_reveals(tmp_path):
    fleet = two_stacks().network("twin", "netops", "10.50.0.0/16", tags={"mesh": "yes"})
    fleet.mesh("cedar", "netops", {"mesh": "yes"})
    for account in ("shop", "netops"):
        [desired] = desires_of(fleet, tmp_path, [account], shard="1/2").values()
        assert "duplicate_route" in {problem.code for problem in desired.problems}


def test_toggles_are_on_unless_unleash_says_otherwise(monkeypatch, tmp_path):
    [peerings] = chosen = registry.selected(PEERINGS)
    settings = Settings(inventory=two_stacks().write_inventory(tmp_path), only=PEERINGS, attempts=1)

    def read():
        toggles = Toggles.read(settings, chosen)
        return toggles.allows(peerings), toggles.allows_early_exit(peerings), len(toggles.problems)

    with unleash() as service:
        assert read() == (True, True, 0)
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        service.is_up = False
        assert read() == (True, True, 1)
        service.is_up = True
        assert read() == (True, True, 0)
        service.toggles = {"terraform-vpc-peerings-extended-early-exit": False}
        assert read() == (True, False, 0)
        service.toggles = {"terraform-vpc-peerings": False}
        plan = api.apply(settings, confirm=None)
        assert (plan.stacks, plan.exit_code(), [*plan.skipped]) == ((), 0, ["vpc-peerings"])
        assert plan_markdown(plan).startswith("**Moorings: incomplete.")
        assert api.apply(settings, None, plan_file=STORED_PLAN).exit_code() == 0
        service.is_up = False
        assert read() == (False, True, 1)


@pytest.mark.parametrize(
    ("fault", "variables"),
    [
        ({"is_up": False}, {}),
        ({}, {"UNLEASH_CLIENT_ACCESS_TOKEN": "revoked"}),
        ({}, {"UNLEASH_CLIENT_ACCESS_TOKEN": " "}),
        ({}, {"UNLEASH_API_URL": ""}),
        ({}, {"UNLEASH_API_URL": "127.0.0.1/api"}),
        ({"body": "<html>Sign in</html>"}, {}),
        ({"body": '{"toggles": []}'}, {}),
        ({"body": '{"features": {}}'}, {}),
        ({"body": '{"features": [{"name": "terraform-vpc-peerings"}]}'}, {}),
    ],
    ids=str,
)
def test_nothing_is_written_while_the_toggles_cannot_be_told(
    monkeypatch, tmp_path, fault, variables
):
    inventory, backend = two_stacks().write_inventory(tmp_path), f"file://{tmp_path}/state"
    settings = Settings(inventory=inventory, backend=backend, only=PEERINGS, attempts=1)
    with unleash() as service:
        vars(service).update(fault)
        for name, value in (service.env | variables).items():
            monkeypatch.setenv(name, value)
        for write in (
            lambda: api.apply(settings, None),
            lambda: api.forget(settings, ["alder"], None),
            lambda: api.move(settings, ["alder-to-birch"]),
        ):
            with pytest.raises(Failure) as caught:
                write()
            assert [problem.code for problem in caught.value.problems] == ["unleash_failed"]
        [warning] = Toggles.read(settings, registry.selected(PEERINGS)).problems
    assert (warning.is_error, (tmp_path / "state").exists()) == (False, False)


def test_a_toggle_is_off_even_in_an_answer_that_the_client_cannot_evaluate(monkeypatch, tmp_path):
    settings = Settings(inventory=two_stacks().write_inventory(tmp_path), only=PEERINGS, attempts=1)
    with unleash() as service:
        feature = '{"name": "terraform-vpc-peerings", "enabled": false, "strategies": 7}'
        service.body = f'{{"features": [{feature}]}}'
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        assert [*api.apply(settings, None).skipped] == ["vpc-peerings"]
        with pytest.raises(Failure) as caught:
            api.forget(settings, ["alder"], None)
    assert "terraform-vpc-peerings is off" in caught.value.problems[0].remedy
