"""Which items a fault, a hold or `--item` leaves alone, and how a report names them."""

import pytest

from moorings.context import Context
from moorings.engine.planning.isolation import Restraints, isolate
from moorings.integrations import registry
from moorings.integrations.aws_resources.iam import ACCESS_KEY
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.integrations.vpc_peerings.integration import VpcPeerings
from moorings.inventory.kinds import kind_meant_by
from moorings.problems import Problem, errors_in
from moorings.settings import Settings
from moorings.sources.folder import load_inventory
from moorings.support.redaction import conceal, keep_readable, scrub
from tests.support.fleet import cluster_file, ref, two_stacks
from tests.support.git import Repository, compared
from tests.support.namespaces import TABLE, Shop, every_kind, parameters

ROBOT = "aws-iam-service-account"


def isolated(desk, shop, *faulty, holds=(), only=()):
    desired = desk.desire(shop)
    assert not desired.is_stopped
    faults = (*errors_in(desired.problems), *(Problem("odd", "", items=(n,)) for n in faulty))
    restraints = Restraints(faults, dict.fromkeys(holds, "why"), frozenset(only))
    return isolate(desired, desk.state, restraints)


def causes(found):
    return {item.name: item.cause for item in found.held}


def going(found):
    return {item.name for item in found.desired.items if item.key not in found.keys}


def deleted(desk, found):
    staying = {item.key for item in found.desired.items}
    return {item.name for key, item in desk.state.items.items() if key not in staying}


@pytest.mark.slow
@pytest.mark.parametrize("is_applied", [False, True])
@pytest.mark.parametrize("edit", [{"defaults": "/missing.yml"}, {"tags": "no mapping"}])
def test_what_needs_a_faulty_entry_waits_for_it(desk, is_applied, edit):
    shop = every_kind()
    if is_applied:
        desk.apply(shop)
    shop.listed("data-key").update(edit)
    found = isolated(desk, shop)
    waiting = {"data-key-kms", "orders-rds", "orders-copy-rds", "work-sqs", "shop-images-s3"}
    assert waiting <= causes(found).keys()
    assert going(found) >= {"alerts-sns", "images-ecr", "sessions-elasticache", "shop-logs-s3"}
    assert (waiting & going(found), deleted(desk, found)) == (set(), set())


@pytest.mark.parametrize(
    "edit",
    [
        {"provider": "ecrr"},
        {"provider": None},
        {"identifier": None},
        {"identifier": "Images!"},
        {"identifer": "images", "identifier": None},
        {"managed_by_erv2": "perhaps"},
    ],
)
def test_an_entry_that_a_slip_hides_is_not_deleted(desk, edit):
    shop = Shop().add("ecr", "images").add("sns", "alerts")
    desk.apply(shop)
    shop.listed("images").update(edit)
    found = isolated(desk, shop.add("kms", "new"))
    assert (deleted(desk, found), going(found)) == (set(), {"alerts-sns", "new-kms"})


@pytest.mark.parametrize(
    "edit",
    [
        lambda file: file.update(cluster=ref("/nowhere.yml")),
        lambda file: file.update(managedExternalResources="perhaps"),
        lambda file: file["externalResources"][0].update(provider="asw"),
        lambda file: file["externalResources"][0].update(provisioner=ref("/nowhere.yml")),
    ],
)
def test_a_faulty_namespace_keeps_its_entries_and_those_just_moved_into_it(desk, edit):
    shop = Shop().namespace("odd").add("ecr", "own", namespace="odd").add("ecr", "moving")
    desk.apply(shop)
    shop.drop("moving").add("ecr", "moving", namespace="odd").add("sns", "alerts")
    edit(shop["odd"])
    found = isolated(desk, shop)
    assert (deleted(desk, found), going(found)) == (set(), {"alerts-sns"})


def test_an_odd_entry_holds_up_no_removal_that_is_plainly_another(desk):
    shop = Shop().namespace("odd").add("ecr", "images").add("sns", "alerts").add("kms", "key")
    desk.apply(shop)
    shop.drop("images", "alerts").add("glacier", "stream").add("ecr", "Bad!", namespace="odd")
    assert deleted(desk, isolated(desk, shop)) == {"images-ecr", "alerts-sns"}


def test_a_queue_that_moves_to_a_faulty_entry_stays_with_the_old_one(desk):
    shop = Shop()
    shop.add("sqs", "old", specs=[shop.group("queues", {}, A="first", B="second")])
    desk.apply(shop)
    shop.listed("old")["specs"] = [shop.group("queues", {}, A="first")]
    shop.add("sqs", "new", specs=[shop.group("queues", {}, B="second")])
    assert causes(isolated(desk, shop, "new-sqs")) == {"new-sqs": "fault", "old-sqs": "dependency"}


@pytest.mark.parametrize("is_emptied", [False, True])
@pytest.mark.parametrize(
    "slip", [{"region": "us-east1"}, {"managed_by_erv2": "perhaps"}, {"identifier": None}]
)
@pytest.mark.parametrize(
    ("kind", "word", "defaults"), [("sqs", "queues", {}), ("dynamodb", "tables", TABLE)]
)
def test_a_store_that_an_unreadable_entry_names_is_not_deleted(
    desk, kind, word, defaults, slip, is_emptied
):
    shop = Shop().namespace("odd")
    shop.add(kind, "old", specs=[shop.group(word, defaults, A="first", B="second")])
    shop.add(kind, "other", specs=[shop.group(word, defaults, C="third", D="fourth")])
    desk.apply(shop)
    shop.listed("old")["specs"] = [shop.group(word, defaults, A="first")]
    shop.listed("other")["specs"] = [shop.group(word, defaults, C="third")]
    if is_emptied:
        shop.drop("old")
    shop.add(kind, "new", namespace="odd", specs=[shop.group(word, defaults, B="second")])
    shop.listed("new").update(slip)
    found = isolated(desk, shop)
    assert causes(found)[f"old-{kind}"] == "dependency"
    assert going(found) == (set() if "identifier" in slip else {f"other-{kind}"})


@pytest.mark.parametrize(
    "written",
    ["/openshift/namespace-1.yaml", "openshift/namespace-1.yml", "/OpenShift/namespce.yml"],
)
def test_a_renamed_file_with_a_slip_in_its_kind_deletes_nothing(desk, check, written):
    shop = Shop().namespace("odd").add("ecr", "images", namespace="odd")
    desk.apply(shop)
    shop.drop("images").namespace("renamed").add("ecr", "images", namespace="renamed")
    shop["renamed"]["$schema"] = written
    found = isolated(desk, shop.add("sns", "alerts"))
    assert (deleted(desk, found), going(found)) == (set(), {"alerts-sns"})
    assert [(p.code, p.origin.line) for p in check(shop)] == [("wrong_kind", 1)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("/cloudflare/dns_zone-1.yml", "/cloudflare/dns-zone-1.yml"),
        ("/access/users-1.yml", "/access/user-1.yml"),
        ("/aws/terraform-repo.yaml", "/aws/terraform-repo-1.yml"),
        ("/dependencies/dns-zone-1.yml", None),
        ("/access/role-1.yml", None),
    ],
)
def test_only_a_near_miss_of_a_declaring_kind_is_one(written, meant):
    assert kind_meant_by(written) == meant


def test_a_store_that_aws_will_not_delete_keeps_the_user_of_its_secret(desk):
    """The engine deletes a resource before those that it depends on."""
    kinds = set()
    for item in desk.desire(every_kind()).items:
        key = next((key for key in item.parts if key.type == ACCESS_KEY), None)
        for part in (p for p in item.parts.values() if key and TYPES[p.type].is_store):
            assert key in part.after
            kinds.add(item.kind)
    assert kinds == {"s3", "ecr", "sqs", "dynamodb", "cloudwatch"}


def test_a_secret_does_not_pass_to_or_from_a_held_entry(desk):
    shop = Shop().add(ROBOT, "old", output_resource_name="robot")
    desk.apply(shop)
    shop.drop("old").add("ecr", "new", output_resource_name="robot")
    assert deleted(desk, isolated(desk, shop, "new-ecr")) == set()
    assert going(isolated(desk, shop, holds=[f"old-{ROBOT}"])) == set()


def test_a_password_is_not_reset_while_a_replica_cannot_get_it(desk):
    shop = Shop().add("rds", "orders").add("rds", "copy", replica_source="orders")
    desk.apply(shop)
    shop.listed("copy")["tags"] = "no mapping"
    assert going(isolated(desk, shop)) == {"orders-rds"}
    shop.listed("orders")["reset_password"] = "leaked"
    assert going(isolated(desk, shop)) == set()


def test_a_hold_keeps_one_item_with_its_errors_and_its_own_parameter_group(desk):
    shop = Shop().add("kms", "key")
    encrypted = {"kms_key_id": "key", "storage_encrypted": True}
    shop.add("rds", "orders", overrides=encrypted, parameter_group=parameters())
    desk.apply(shop)
    found = isolated(desk, shop, "key-kms", holds=["key-kms"])
    assert (causes(found), errors_in(found.problems)) == ({"key-kms": "hold"}, ())
    assert going(isolated(desk, shop, holds=["orders-rds"])) == {"key-kms"}
    assert deleted(desk, isolated(desk, shop.drop("orders", "key"), holds=["orders-rds"])) == set()


def test_a_single_item_brings_only_what_it_lacks(desk):
    shop = Shop().add("sns", "alerts").add("ecr", "leaving")
    desk.apply(shop)
    shop.drop("leaving").add("kms", "key").add("ecr", "other").add("glacier", "odd")
    events, encrypted = (
        [{"destination": "alerts"}],
        {"kms_key_id": "key", "storage_encrypted": True},
    )
    shop.add("rds", "orders", overrides=encrypted, event_notifications=events)
    found = isolated(desk, shop, only=["orders-rds"])
    assert (going(found), deleted(desk, found)) == ({"orders-rds", "key-kms"}, set())
    assert (found.held, errors_in(found.problems)) == ((), ())
    assert deleted(desk, isolated(desk, shop, only=["leaving-ecr"])) == {"leaving-ecr"}


def test_masking_spares_a_name_and_nothing_beside_it():
    conceal("orders-queue", "us-east-1", "made-up-password", "orders-queue-password")
    keep_readable("orders-queue", "in us-east-1 for alder/store", "made-up")
    shown = "queue orders-queue in us-east-1 for alder/store"
    assert scrub(shown) == shown
    assert scrub("made-up-password, orders-queue-password") == "[secret], [secret]"


def test_base_sees_space_at_the_end_of_a_template(tmp_path):
    def write(template):
        output = {"provider": "generic-secret", "data": {"KEY": template}}
        return Shop().add(ROBOT, "robot", output_format=output).write_inventory(tmp_path)

    write("id={{ aws_access_key_id }} ")
    Repository(tmp_path).commit("base")

    def differing(template):
        inventory = load_inventory(write(template))
        return compared(tmp_path, inventory, "HEAD", registry.selected()).differing

    assert differing("id={{ aws_access_key_id }} ") == set()
    assert differing("id={{ aws_access_key_id }}") == {"aws-resources.shop"}


@pytest.mark.parametrize(("account", "is_reported"), [("shop", True), ("other", False)])
def test_a_cluster_without_a_name_fails_a_run_for_its_account(tmp_path, account, is_reported):
    fleet = two_stacks().account("other")
    del fleet.files[cluster_file("cedar")]["name"]
    context = Context(Settings(inventory=fleet.write_inventory(tmp_path), account=(account,)))
    assert bool(VpcPeerings().desire(context, {}).problems) == is_reported
