"""With default settings no login is copied, and no state goes to a stranger's bucket."""

import sys

from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside

ONLY = "--only=aws-resources"
NEW_READS = (
    "from moorings import api, settings\n"
    "[stack] = api.preview(settings.load_settings(only=['aws-resources'], light=True)).stacks\n"
    "print(*(read.path for read in stack.vault_reads))"
)


def test_a_secret_gets_a_teams_own_value_and_nothing_of_ours(rig_for):
    data = {}
    shop = Shop().account("other")
    shop.add("cloudwatch", "audit", output_format={"provider": "generic-secret", "data": data})
    rig = started(rig_for(shop))
    store = Inside(rig.sandbox.clusters["alder"], "store")
    rig.vault.post("secrets/data/shop/api", json={"data": {"key": "the-teams-key"}})

    def copy(path, field):
        data["KEY"] = f"{{{{ vault('{path}', '{field}') }}}}"
        return rig.save()

    copy("secrets/aws/other", "aws_secret_access_key")
    assert "data/aws/other.yml" in rig.preview(ONLY, expect=1).said("not_allowed")
    assert rig.apply(ONLY, expect=1).codes == {"not_allowed"}

    # Only the secret's own fields tell what it is.
    del shop.files["/aws/other.yml"]
    assert "its fields" in rig.save().apply(ONLY, expect=1).said("not_allowed")
    copy("transit/keys/moorings", "name")
    assert "key-value" in rig.apply(ONLY, "--light", expect=1).said("not_allowed")
    assert (store.secrets(), rig.cloud.writes()) == ({}, [])

    # This path shows only once the access key has been made.
    data["KEY"] = "{{ vault('secrets/aws/' ~ 'shop'[: aws_access_key_id | length], 'any') }}"
    assert "may not be copied" in rig.save().apply(ONLY, expect=1).said("not_allowed")
    assert store.secrets() == {}

    copy("secrets/shop/api", "key")
    assert rig.run("-c", NEW_READS, program=sys.executable).out.split() == ["secrets/shop/api"]
    rig.apply(ONLY)
    assert [store.data(name) for name in store.secrets()] == [{"KEY": "the-teams-key"}]

    # Whether this fails would tell a merge request's author the key's first letter.
    data["KEY"] = "{{ 1 // (vault('secrets/shop/api', 'key')[0] != 't') }}"
    assert rig.save().preview(ONLY, env={"CI_MERGE_REQUEST_IID": "12"}).codes == set()

    state = shop.files["/aws/shop-state.yml"]
    state["bucket"] = "other-state"
    in_buckets = {"MOORINGS_BACKEND": "account-bucket"}
    said = rig.save().apply(ONLY, env=in_buckets, expect=1).said("not_allowed")
    assert "as `bucket` in the secret secrets/aws/shop" in said
    assert "Contents" not in rig.cloud.client("s3", "other").list_objects_v2(Bucket="other-state")
    keys = rig.sandbox.secrets["secrets/aws/shop"] | {"bucket": "other-state"}
    rig.vault.post("secrets/data/aws/shop", json={"data": keys})
    rig.run("stacks", ONLY, env=in_buckets)


def test_a_plan_carries_values_and_masks_the_password(rig_for):
    rig = started(rig_for(Shop().add("rds", "orders")))
    code = (
        "import json; from moorings import api, settings\n"
        "[stack] = api.preview(settings.load_settings(only=['aws-resources'])).stacks\n"
        "print(json.dumps({change.noun: change.new for change in stack.changes}))"
    )
    database = rig.run("-c", code, program=sys.executable).json["database"]
    assert (database["identifier"], database["password"]) == ("orders", "[secret]")
