"""A team with no cluster follows the error's remedy, and lives with its outputs in Vault."""

import yaml

from tests.support.namespaces import Shop, started
from tests.support.publishing import Inside
from tests.support.remedies import quoted


def test_a_team_with_no_cluster(rig_for):
    shop = Shop().add("aws-iam-service-account", "robot").add("rds-proxy", "theirs")
    rig = rig_for(shop)
    iam, store = rig.cloud.client("iam", "shop"), Inside(rig.sandbox.clusters["alder"], "store")
    namespace = shop["store"]

    def keys():
        listed = iam.list_access_keys(UserName="robot")["AccessKeyMetadata"]
        return {key["AccessKeyId"]: key["Status"] for key in listed}

    def in_vault(cluster):
        path = f"terraform-resources/{cluster}/store/robot-aws-iam-service-account"
        return rig.vault.get(f"outputs/data/moorings/{path}").json()["data"]["data"]

    # The user is made, and the stack records a Secret that could not be written.
    del shop["alder"]["serverUrl"]
    failed = rig.save().apply(expect=1)
    assert (failed.codes, failed.warnings) == ({"no_cluster_access"}, {"built_elsewhere"})
    [old_id] = keys()
    [line] = quoted(failed, "no_cluster_access", "vaultOnly")
    namespace |= yaml.safe_load(line)
    cluster = namespace.pop("cluster")
    nowhere = rig.save().preview(expect=1, env={"MOORINGS_VAULT_OUTPUT_PATH": None})
    assert nowhere.codes == {"no_output_path"}
    assert rig.apply().warnings == {"built_elsewhere", "secrets_left_behind"}
    assert (in_vault("-")["aws_access_key_id"], in_vault("alder")) == (old_id, None)
    assert rig.assert_converged().warnings == {"built_elsewhere"}

    # Nothing shows who has read the new key, so the old one waits for a person's word.
    shop["shop"]["deleteKeys"] = [old_id]
    assert "--force-key-deactivation" in rig.save().apply(expect=1).said("key_still_active")
    new = in_vault("-")
    assert keys() == {old_id: "Active", new["aws_access_key_id"]: "Active"}
    rig.apply("--force-key-deactivation")
    assert keys() == {old_id: "Inactive", new["aws_access_key_id"]: "Active"}

    # The team gets a cluster, and gives it up again.
    namespace |= {"cluster": cluster, "vaultOnly": False}
    started(rig).save().apply()
    assert store.data("robot-aws-iam-service-account") == new
    namespace["vaultOnly"] = True
    assert rig.save().apply().changes == []
    assert (store.secrets(), in_vault("alder")) == ({}, new)
    assert not any(new["aws_secret_access_key"] in said for said in rig.transcript)
