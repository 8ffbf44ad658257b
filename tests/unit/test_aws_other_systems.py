"""Entries of the kinds that only another system builds."""

import pytest

from moorings.inventory.other_systems import BUILT_ELSEWHERE
from tests.support.fleet import SETTINGS
from tests.support.namespaces import Shop, registered

FORMAT = {"provider": "generic-secret", "data": {"a": "{{ vault('secrets/aws/shop', 'a') }}"}}


@pytest.mark.parametrize("kind", BUILT_ELSEWHERE)
def test_it_gets_a_warning_and_holds_up_nothing(check, line_at, desk, kind):
    shop = Shop().add("ecr", "images").add("sns", "leaving")
    desk.apply(shop)
    shop.drop("leaving").add(kind, "theirs", output_format=FORMAT, any_field=1).add("kms", "new")
    excluded = [{"provider": kind, "excludeAllProvisioners": True}]
    shop.files["/settings.yml"] = {
        "$schema": SETTINGS,
        "vault": True,
        "terraformResourcesProviderExclusions": excluded,
    }
    [problem] = check(shop)
    assert (problem.code, problem.is_error) == ("built_elsewhere", False)
    assert "built by another system" in problem.message
    assert line_at(problem) == f"- provider: {kind}"

    desired = desk.desire(shop)
    assert desired.problems == [problem]
    assert {item.key for item in desired.items} == {"ecr/images", "kms/new"}
    assert (desired.frozen, desired.spared_secrets) == (
        set(),
        {("alder", "store", f"theirs-{kind}")},
    )


def test_a_database_beside_its_proxy_is_managed_as_ever(desk):
    shop = Shop().add("rds", "orders").add("rds-proxy", "orders")
    desk.apply(shop)
    shop.resources["/orders-rds-defaults.yml"]["allocated_storage"] = 30
    assert desk.resources(shop)["rds.Instance", "orders"]["allocatedStorage"] == 30


def test_an_entry_whose_provider_becomes_such_a_kind_is_not_deleted(desk):
    shop = Shop().add("rds", "orders")
    before = desk.apply(shop)
    shop.listed("orders")["provider"] = "rds-proxy"
    desired = desk.desire(shop)
    assert (registered(desired.items), desired.frozen) == (before, {"rds/orders"})
    assert ("alder", "store", "orders-rds") in desired.spared_secrets
    [kept] = (problem for problem in desired.problems if problem.code == "kept_for_namesake")
    assert "To delete orders-rds, set `managed_by_erv2: true`" in kept.remedy

    shop.listed("orders")["managed_by_erv2"] = True
    desired = desk.desire(shop)
    assert (desired.items, desired.released, desired.problems) == ([], set(), [])


def test_its_secret_is_not_written_for_an_entry_that_names_it_too(desk):
    shop = Shop().add("rds-proxy", "proxy", output_resource_name="db")
    desired = desk.desire(shop.add("rds", "orders", output_resource_name="db"))
    assert {(p.code, p.is_error) for p in desired.problems} == {
        ("built_elsewhere", False),
        ("duplicate_secret", False),
    }
    assert desired.spared_secrets == {("alder", "store", "db")}
