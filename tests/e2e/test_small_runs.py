"""A small change gives the engine a small program, and ends where a full run would."""

from tests.support.cloudflare import Estate, Store, record
from tests.support.git import Repository
from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside
from tests.support.rig import deployment_in

REFRESHES = {"GetKeyRotationStatus", "GetQueueAttributes"}
"""Calls that only the provider makes, for a key and for a queue."""


def stored(rig, stack):
    """Each resource's id and inputs, and the stack's outputs, from the backend's own file."""
    text = (rig.sandbox.folder / f"state/.pulumi/stacks/moorings/{stack}.json").read_text()
    root, *others = deployment_in(text)["resources"]
    return sorted(root["outputs"]["items"]), {r["urn"]: r.get("id") for r in others}


def test_a_request_plans_its_entry_and_the_users_of_it_and_says_so(rig_for):
    shop = Shop().add("kms", "data-key", defaults={"description": "first"})
    shop.add(
        "sqs", "work", specs=[shop.group("queues", {"kms_master_key_id": "data-key"}, A="jobs")]
    )
    # The engine takes the components of `audit2` for targets of `audit`.
    for name in ("audit", "audit2", "third"):
        shop.add("cloudwatch", name, defaults={"retention_in_days": 30})
    rig = started(rig_for(shop))
    logs, store = rig.cloud.client("logs", "shop"), Inside(rig.sandbox.clusters["alder"], "store")
    repository = Repository(rig.save().sandbox.inventory)
    repository.commit()
    rig.apply()
    before, secrets = stored(rig, "aws-resources.shop"), store.secrets().keys()

    def refreshed():
        return {call["action"] for call in rig.cloud.calls()}

    def retentions():
        groups = logs.describe_log_groups()["logGroups"]
        return {group["logGroupName"]: group["retentionInDays"] for group in groups}

    shop.defaults("audit")["retention_in_days"] = 90
    rig.save()
    rig.cloud.forget_calls()
    full = rig.preview().stack("shop")
    assert refreshed() >= REFRESHES
    logs.put_retention_policy(logGroupName="audit2", retentionInDays=7)
    rig.cloud.forget_calls()
    narrowed = rig.preview("--base=main", "--out=plan").stack("shop")
    assert (narrowed["changes"], narrowed["not_looked_at"]) == (full["changes"], "4 other items")
    assert rig.apply("--plan=plan").stack("shop")["changes"] == full["changes"]
    assert refreshed().isdisjoint(REFRESHES)
    assert retentions() == {"audit": 90, "audit2": 7, "third": 30}
    assert (stored(rig, "aws-resources.shop"), store.secrets().keys()) == (before, secrets)

    repository.commit()
    shop.defaults("data-key")["description"] = "second"
    shop.drop("third")
    options = ("--base=main", "--enable-deletion")
    narrowed = rig.save().apply(*options).stack("shop")
    assert narrowed["not_looked_at"] == "2 other items"
    assert {item["name"] for item in narrowed["items"]} == {"data-key-kms", "third-cloudwatch"}
    [repair] = rig.preview().stack("shop")["changes"]
    assert (repair["item"], repair["source"]) == ("audit2-cloudwatch", "outside")


def test_one_record_is_applied_without_its_zone_and_a_zone_without_losing_its_records(rig_for):
    records = [record(name, name, "A", "192.0.2.1") for name in ("one", "two", "three")]
    rig = rig_for(Estate().zone_file(*records))
    stack, stand_in = "cloudflare-dns.acme.corp-zone", rig.sandbox.cloudflare
    rig.apply()
    before = stored(rig, stack)

    records[0]["value"] = "192.0.2.9"
    records.append(record("four", "four", "A", "192.0.2.4"))
    rig.fleet.files["/zones/corp-zone.yml"]["records"] = records
    planned = rig.save().preview("--full").changes
    assert rig.preview().changes == rig.apply().changes == planned
    live = Store(stand_in).all("dns_records", "corp.example")
    assert sorted(found["content"][-1] for found in live) == ["1", "1", "4", "9"]
    names, ids = stored(rig, stack)
    assert ({*before[0]} < {*names}, before[1].items() < ids.items()) == (True, True)

    rig.fleet.files["/zones/corp-zone.yml"]["type"] = "partial"
    assert rig.save().apply("--enable-deletion").changes == [("update", "Zone")]
    assert stored(rig, stack) == (names, ids)
    rig.assert_converged("--full")
