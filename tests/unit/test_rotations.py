"""Which changes end a published login, and what stays as it was when one is held back."""

import pytest

from moorings.integrations.aws_resources import iam
from moorings.problems import errors_in
from tests.support.namespaces import Shop, every_kind, registered

pytestmark = pytest.mark.slow

ROBOT = "aws-iam-service-account"


def carriers(desired):
    return [[carrier.item.key for carrier in rotation.carriers] for rotation in desired.rotations]


def held_back(desk, shop):
    desired = desk.desire(shop)
    for rotation in desired.rotations:
        rotation.hold_back()
    assert not errors_in(desired.problems)
    return desired


def test_new_and_unchanged_entries_end_no_login(desk):
    shop = every_kind()
    assert desk.desire(shop).rotations == []
    desk.apply(shop)
    shop.listed("orders")["tags"] = {"team": "web"}
    shop.drop("robot").add("rds", "second-copy", replica_source="orders")
    assert desk.desire(shop).rotations == []


def test_a_held_reset_keeps_the_database_its_replicas_and_what_they_need(desk):
    shop = Shop().add("sns", "alerts").add("rds", "other")
    shop.add("rds", "orders", event_notifications=[{"destination": "alerts"}])
    shop.add("rds", "copy", replica_source="orders")
    before = desk.apply(shop)
    shop.drop("orders", "alerts").add("rds", "orders", reset_password="leaked")
    shop.add("rds", "new-copy", replica_source="orders").add("ecr", "images")

    desired = desk.desire(shop)
    assert carriers(desired) == [["rds/orders", "rds/copy"]]
    [new] = {carrier.values["db.password"] for carrier in desired.rotations[0].carriers}
    assert new == registered(desired.items)["rds.Instance", "orders"]["password"]
    assert new not in repr(desired.rotations)

    held = held_back(desk, shop)
    made = registered(held.items)
    assert {key: made[key] for key in before} == before
    assert {name for _, name in made.keys() - before.keys()} == {"images"}
    assert held.frozen == desk.state.items.keys() - {"rds/other"}


@pytest.mark.parametrize(
    ("identifier", "overrides", "keys"),
    [
        ("orders", {"username": "other"}, ["rds/orders", "rds/copy"]),
        ("copy", {"port": 6543}, ["rds/copy"]),
        ("plain", {"transit_encryption_enabled": True}, ["elasticache/plain"]),
        ("guarded", {"transit_encryption_enabled": False}, ["elasticache/guarded"]),
        ("guarded", {"replication_group_id": "other"}, ["elasticache/guarded"]),
    ],
)
def test_other_changes_of_a_login_count_as_a_reset_does(desk, identifier, overrides, keys):
    shop = Shop().add("rds", "orders").add("rds", "copy", replica_source="orders")
    shop.add("elasticache", "plain")
    shop.add("elasticache", "guarded", defaults={"transit_encryption_enabled": True})
    before = desk.apply(shop)
    shop.listed(identifier)["overrides"] = overrides
    assert carriers(desk.desire(shop)) == [keys]
    assert registered(held_back(desk, shop).items) == before


def test_a_held_promotion_keeps_the_source_that_was_to_go(desk):
    shop = Shop().add("rds", "orders").add("rds", "copy", replica_source="orders")
    before = desk.apply(shop)
    del shop.drop("orders").listed("copy")["replica_source"]
    assert carriers(desk.desire(shop)) == [["rds/copy"]]
    assert registered(held_back(desk, shop).items) == before


@pytest.mark.parametrize(("account", "carrier"), [("shop", "new"), ("bank", "old")])
def test_a_user_stays_until_its_secret_can_pass_to_its_successor(desk, account, carrier):
    shop = Shop().add(ROBOT, "old", output_resource_name="robot")
    shop.account("bank")
    before = desk.apply(shop)
    shop.drop("old").add(ROBOT, "new", output_resource_name="robot", account=account)
    assert carriers(desk.desire(shop)) == [[f"{ROBOT}/{carrier}"]]
    held = held_back(desk, shop)
    assert (registered(held.items), held.spared_secrets) == (before, {("alder", "store", "robot")})


def test_a_password_in_doubt_is_not_published_while_its_reset_is_held(desk):
    shop = Shop().add("rds", "orders")
    desk.apply(shop)
    shop.listed("orders")["reset_password"] = "leaked"
    assert held_back(desk, shop).spared_secrets == set()
    desk.apply(shop)
    desk.state = desk.state.edited([r | {"initErrors": ["no"]} for r in desk.state.raw_resources])
    assert held_back(desk, shop).spared_secrets == {("alder", "store", "orders-rds")}


def test_a_listed_key_is_known_in_any_case_and_with_stray_spaces(desk):
    shop = Shop().add(ROBOT, "robot")
    desk.apply(shop)
    shop["shop"]["deleteKeys"] = [" ID-of-robot\n"]
    key = {"AccessKeyId": "id-of-robot", "Status": "Active"}
    desk.aws.answers["list_access_keys"] = {"AccessKeyMetadata": [key]}
    desired = desk.desire(shop)
    assert desired.superseded == {(iam.ACCESS_KEY, "robot")}
    [old] = desired.old_credentials(desk.state, desk.state.items)
    assert (old.id, old.item, old.replaced_at) == ("id-of-robot", f"{ROBOT}/robot", None)
