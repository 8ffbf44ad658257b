"""Secrets through the real command: the engine, the provider, Vault and an API server."""

from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside

FORMAT = {
    "provider": "generic-secret",
    "data": {"login": "{{ aws_access_key_id }}:{{ aws_secret_access_key }}"},
}


def secret_changes(result):
    outputs = result.stack("shop")["outputs"]
    return [(o["op"], o["path"], *o["restarts"]) for o in outputs if o["target"] == "kubernetes"]


def test_the_life_of_a_namespaces_secrets(rig_for):
    shop, kind = Shop().namespace("batch"), "aws-iam-service-account"
    shop.add(kind, "uploader", output_resource_name="uploader", output_format=FORMAT)
    shop.add(kind, "leaving", output_resource_name="leaving")
    shop.add(kind, "nightly", output_resource_name="nightly", namespace="batch")
    rig = rig_for(shop)
    shop["alder"]["serverUrl"] = rig.sandbox.clusters["alder"].url
    iam = rig.cloud.client("iam", "shop")
    store, batch = (Inside(rig.sandbox.clusters["alder"], name) for name in ("store", "batch"))

    def keys(user):
        listed = iam.list_access_keys(UserName=user)["AccessKeyMetadata"]
        return {key["AccessKeyId"]: key["Status"] for key in listed}

    def in_vault(path):
        found = rig.vault.get(f"outputs/data/moorings/terraform-resources/alder/{path}")
        return found.json()["data"]["data"]

    rig.apply()
    old_id, old_secret = store.data("uploader")["login"].split(":")
    assert keys("uploader") == {old_id: "Active"}
    raw = {"aws_access_key_id": old_id, "aws_secret_access_key": old_secret}
    assert in_vault("store/uploader") == raw
    assert batch.data("nightly") == in_vault("batch/nightly")
    for source in ((), ("--from-vault",)):
        shown = rig.run("outputs", "--format=json", *source).json["outputs"]
        assert raw | {"aws_secret_access_key": "[secret]"} in [o["values"] for o in shown]

    # At once: a key is retired, an entry goes to another system, and a namespace is removed.
    store.add_user_of("uploader")
    leaving = store.secrets()["leaving"]
    shop["shop"]["deleteKeys"] = [old_id]
    shop.listed("leaving")["managed_by_erv2"] = True
    shop["batch"]["delete"] = True
    rig.save()
    assert secret_changes(rig.apply(expect=3)) == [
        ("delete", "alder/batch/nightly"),
        ("update", "alder/store/uploader", "Deployment/web"),
    ]
    assert (batch.secrets().keys(), store.restarts()) == ({"nightly"}, 0)

    skipping = rig.apply("--enable-deletion", "--internal", expect=1)
    assert {"released", "secrets_skipped"} <= skipping.warnings
    assert skipping.codes == {"key_still_active"}
    assert store.data("uploader")["login"] == f"{old_id}:{old_secret}"
    assert [*keys("uploader").values()] == ["Active", "Active"]

    assert rig.apply("--light", expect=1).stack("shop")["engine"] == "none"
    new_id, new_secret = store.data("uploader")["login"].split(":")
    assert keys("uploader") == {old_id: "Active", new_id: "Active"}
    assert (batch.secrets(), in_vault("batch/nightly"), store.restarts()) == ({}, None, 1)

    assert "Deployment/web" in rig.apply(expect=1).said("key_still_active")
    assert keys("uploader") == {old_id: "Active", new_id: "Active"}

    store.report()
    last = rig.apply()
    assert (last.changes, last.stack("shop")["outputs"]) == ([], [])
    assert keys("uploader") == {old_id: "Inactive", new_id: "Active"}
    assert store.secrets()["leaving"] == leaving
    assert keys("leaving") == {in_vault("store/leaving")["aws_access_key_id"]: "Active"}

    hidden = (old_secret, new_secret, rig.sandbox.clusters["alder"].token)
    assert not any(text in said for text in hidden for said in rig.transcript)
    assert not any(t.encode() in file for t in hidden for file in rig.backend_files().values())


def test_a_password_is_not_reset_while_a_replicas_secret_cannot_follow(rig_for):
    shop = Shop().add("rds", "orders").add("rds", "copy", replica_source="orders")
    rig = started(rig_for(shop))
    store = Inside(rig.sandbox.clusters["alder"], "store")

    def password():
        published = {store.data(name)["db.password"] for name in ("orders-rds", "copy-rds")}
        assert published == {rig.cloud.passwords()["orders"]}
        return published.pop()

    rig.apply()
    first = password()
    store.edit("copy-rds", {"immutable": True})
    shop.listed("orders")["reset_password"] = "leaked"
    shop.add("aws-iam-service-account", "robot", output_resource_name="robot")
    held = rig.save().apply(expect=1)
    assert held.codes == {"credential_held"}
    assert "store/copy-rds is immutable" in held.said("credential_held")
    assert (password(), "robot" in store.secrets()) == (first, True)

    store.delete("copy-rds")
    assert rig.apply().changes == [("update", "Instance")]
    assert password() != first
