"""`owns` overrides the old tool's switches, for the listed accounts alone."""

import pytest

from moorings.context import Context
from moorings.engine.automation.workspace import open_run
from moorings.engine.planning.pipeline import Pipeline
from moorings.engine.progress import Progress
from moorings.integrations import registry
from moorings.inventory.switches import SWITCHES
from moorings.operations.validation import validate
from moorings.settings import load_settings
from moorings.sources.folder import load_inventory
from moorings.state_buckets.buckets import why_skipped
from tests.support.fleet import two_stacks
from tests.support.offline import ListedWorld
from tests.support.unleash import unleash

NETOPS, SHOP = "vpc-peerings.netops", "vpc-peerings.shop"
OFF = {"integrations": ["terraform-vpc-peerings", "terraform-init"]}


@pytest.fixture
def visited(tmp_path):
    """The stacks that a preview takes up, and its plan. With no Vault, each fails there."""

    def run(fleet, *owns):
        inventory, backend = fleet.write_inventory(tmp_path), f"file://{tmp_path}/state"
        context = Context(load_settings(inventory=inventory, backend=backend, owns=owns))
        context.ec2 = ListedWorld(fleet.world)
        with open_run(context) as opened:
            plan = Pipeline(opened, registry.selected(["vpc-peerings"]), Progress()).preview()
        return {stack.name for stack in plan.stacks}, plan

    return run


@pytest.mark.parametrize(
    ("owns", "expected"),
    [
        ((), set()),
        (("shop",), {SHOP}),
        ((NETOPS,), {NETOPS}),
        (("aws-resources.shop",), set()),
        (("shop", "netops"), {NETOPS, SHOP}),
    ],
)
@pytest.mark.parametrize("switch", ["file", "toggle"])
def test_only_owned_stacks_run_once_the_old_tool_is_off(
    visited, monkeypatch, switch, owns, expected
):
    fleet = two_stacks()
    with unleash() as service:
        service.toggles = {"terraform-vpc-peerings": switch != "toggle"}
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        for account in ("netops", "shop") if switch == "file" else ():
            fleet[account]["disable"] = OFF
        stacks, plan = visited(fleet, *owns)
    assert stacks == expected
    assert {*plan.skipped} in ({NETOPS, SHOP} - expected, {"vpc-peerings"})


@pytest.mark.parametrize(
    "written", ["Terraform-VPC-Peerings", "terraform_vpc_peerings", "terraform vpc peerings"]
)
def test_a_switch_holds_in_any_case_and_with_any_separator(visited, written):
    fleet = two_stacks()
    fleet["shop"]["disable"] = {"integrations": [written, "terraform-vpc-resources"]}
    assert visited(fleet)[0] == {NETOPS}


@pytest.mark.parametrize(
    "written", ["terraform-vpc-peering", "terrafrom-resources", "terraform-users, terraform-init"]
)
@pytest.mark.parametrize("owner", ["shop", "cedar"])
def test_a_misspelt_switch_stops_the_stack_at_its_line(visited, tmp_path, owner, written):
    fleet = two_stacks()
    fleet[owner]["disable"] = {"integrations": [written]}
    [stack] = [stack for stack in visited(fleet)[1].stacks if stack.name == SHOP] or [None]
    [problem] = validate(load_inventory(tmp_path))
    assert (problem.code, problem.origin.file[-len(owner) - 4 :]) == (
        "misspelt_switch",
        f"{owner}.yml",
    )
    assert problem.origin.line
    assert stack is None or problem in stack.problems


def test_every_integration_is_a_known_switch():
    assert {name for e in registry.selected() for name in (e.name, e.old_name)} <= {*SWITCHES}


def test_a_slip_in_owns_is_named(visited):
    [problem] = visited(two_stacks(), "netosp", SHOP)[1].problems
    assert (problem.code, problem.is_error) == ("unknown_account", False)
    assert "`netops`" in problem.remedy


def test_owns_comes_from_the_file_or_the_environment(tmp_path, monkeypatch):
    (file := tmp_path / "moorings.toml").write_text('owns = ["netops"]\n')
    assert load_settings(file).owns == ("netops",)
    monkeypatch.setenv("MOORINGS_OWNS", f"shop, {NETOPS}")
    assert load_settings(file).owns == ("shop", NETOPS)


def test_an_owned_account_gets_its_state_bucket(tmp_path):
    fleet = two_stacks()
    fleet["shop"]["disable"] = OFF
    account = Context(load_settings(inventory=fleet.write_inventory(tmp_path))).inventory.account(
        "shop"
    )
    assert (bool(why_skipped(account)), why_skipped(account, is_owned=True)) == (True, None)
