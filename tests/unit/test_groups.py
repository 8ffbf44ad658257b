"""How a stack's items are divided among engine runs."""

import random
from types import SimpleNamespace

import pytest

from moorings.engine.automation.capacity import Capacity
from moorings.engine.planning.groups import Bundle, bundles_of, in_safe_order, packed
from tests.unit.test_labels import LINK, STATE

GIGABYTE = 2**30


def link(key, *providers):
    return Bundle(frozenset([key]), frozenset(providers))


def plan(key, *ops):
    return SimpleNamespace(key=key, changes=[SimpleNamespace(op=op) for op in ops])


@pytest.mark.parametrize("seed", range(20))
def test_each_item_is_in_one_group_and_no_group_has_too_many_providers(seed):
    chance = random.Random(seed)
    most, accounts = chance.randint(2, 8), [f"account{n}" for n in range(chance.randint(2, 50))]
    needs = {f"link{n}": chance.choices(accounts, k=2) for n in range(chance.randint(1, 120))}
    groups = packed([link(key, *used) for key, used in needs.items()], most)
    assert sorted(key for group in groups for key in group) == sorted(needs)
    assert max(len({one for key in group for one in needs[key]}) for group in groups) <= most


def test_a_hub_with_48_spokes_takes_the_fewest_groups():
    spokes = [link(f"link{n}", "hub", f"spoke{n}") for n in range(48)]
    assert [len(group) for group in packed(spokes, 7)] == [6] * 8


def test_what_cannot_be_divided_gets_a_group_of_its_own():
    bundles = [link("small", "a", "b"), link("large", *"cdefg"), link("other", "x", "y")]
    assert {*packed(bundles, 4)} == {frozenset({"small", "other"}), frozenset({"large"})}


def test_groups_that_only_delete_come_last_unless_one_update_does_all():
    bundles = [link(key, "hub", key) for key in ("gone", "mixed", "new", "renamed")]
    plans = [plan("gone", "delete"), plan("mixed", "create", "delete"), plan("new", "create")]
    assert in_safe_order(bundles, plans, 3) == [{"new", "renamed"}, {"mixed"}, {"gone"}]
    assert in_safe_order(bundles, plans, 5) == [{"gone", "mixed", "new", "renamed"}]


def test_a_route_that_passes_to_another_link_keeps_both_links_in_one_update():
    def moved(vpc_id, routes):
        requester = LINK.requester.model_copy(update={"routes": routes})
        accepter = LINK.accepter.model_copy(update={"vpc_id": vpc_id, "routes": (), "rules": ()})
        return LINK.model_copy(update={"requester": requester, "accepter": accepter})

    heir, stranger = moved("vpc-heir", LINK.requester.routes), moved("vpc-other", ())
    program = SimpleNamespace(items=(heir, stranger), providers_for=lambda item: set())
    bundles = bundles_of(program, STATE, {LINK.key, heir.key, stranger.key})
    assert {bundle.keys for bundle in bundles} == {
        frozenset({LINK.key, heir.key}),
        frozenset({stranger.key}),
    }


@pytest.mark.parametrize(
    ("gigabytes", "parallel", "chosen", "providers"),
    [(64, None, None, 6), (2, None, None, 4), (4, 2, None, 4), (1, 4, None, 2), (1, 4, 30, 30)],
)
def test_the_providers_of_one_run_fit_its_share_of_memory(gigabytes, parallel, chosen, providers):
    assert Capacity(parallel, gigabytes * GIGABYTE, chosen).providers == providers
