"""Where state lives, how it is encrypted, and that no credential gets into it."""

import json
import re
import stat

from tests.support.fleet import Fleet, account_file
from tests.support.rig import deployment_in

BUCKETS = {
    "MOORINGS_BACKEND": "account-bucket",
    "MOORINGS_SECRETS_PROVIDER": "hashivault://moorings",
    "PULUMI_CONFIG_PASSPHRASE": None,
}
DENY_WRITES = {
    "service": "s3",
    "action": "^(PUT|POST|DELETE) ",
    "status": 403,
    "code": "AccessDenied",
}


def one_link():
    fleet = Fleet().account("netops", "eu-west-1").vpc("db", "netops", "10.50.0.0/16")
    return fleet.cluster("alder", "10.1.0.0/16").link("alder", "db")


def objects(rig, account="netops", bucket="netops-state"):
    s3 = rig.cloud.client("s3", account, "eu-west-1")
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]
    return {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode() for key in keys}


def checkpoint(stored, prefix="moorings"):
    return deployment_in(stored[f"{prefix}/.pulumi/stacks/moorings/vpc-peerings.netops.json"])


def test_account_bucket_with_vault_encryption_from_two_empty_folders(rig_for, tmp_path):
    fleet = one_link()
    fleet.files["/ocm.yml"] = {
        "$schema": "/openshift/openshift-cluster-manager-1.yml",
        "name": "org",
        "url": "https://ocm.example.invalid",
        "accessTokenUrl": "https://sso.example.invalid",
        "accessTokenClientId": "client",
        "accessTokenClientSecret": {"path": "secrets/ocm", "field": "secret"},
    }
    fleet["alder"]["ocm"] = {"$ref": "/ocm.yml"}
    del fleet.entry("alder-to-db")["assumeRole"]
    grant = {
        "user_arn": f"arn:aws:iam::{fleet.uid('netops')}:user/terraform",
        "role": {"id": "network-mgmt"},
        "state": "ready",
        "console_url": f"https://x.invalid/?roleName=granted&account={fleet.uid('alder-aws')}",
    }
    fleet.world["ocm"]["clusters"]["alder"] = {"id": "1", "role_grants": [grant]}
    rig = rig_for(fleet)
    fleet["org"].update(
        url=rig.sandbox.built.ocm_url, accessTokenUrl=f"{rig.sandbox.built.ocm_url}/token"
    )

    def runner(name):
        (tmp_path / name).mkdir()
        return {
            "cwd": tmp_path / name,
            "env": BUCKETS | {"PULUMI_HOME": str(tmp_path / f"{name}-home")},
        }

    first, second = runner("first"), runner("second")
    rig.cloud.inject(DENY_WRITES)
    assert rig.preview(**first).statuses == {"netops": "changed"}
    assert rig.cloud.writes() == []

    # While it runs, the keys are in private files only.
    rig.cloud.inject({"action": "CreateRoute", "delay": 6})
    process = rig.start("apply", "--yes", "--debug", "--resources", **first)
    rig.await_call(process, "CreateRoute")
    secret_key = rig.sandbox.secrets["secrets/aws/netops"]["aws_secret_access_key"].encode()
    holders = [
        path for path in rig.tmp.rglob("*") if path.is_file() and secret_key in path.read_bytes()
    ]
    assert {(path.name, stat.S_IMODE(path.stat().st_mode)) for path in holders} == {
        ("aws-config", 0o600)
    }
    rig.finish(process)
    encryption = checkpoint(objects(rig))["secrets_providers"]
    assert (encryption["type"], encryption["state"]["url"]) == ("cloud", "hashivault://moorings")

    fleet.entry("alder-to-db")["name"] = "renamed"
    rig.save().cloud.inject(DENY_WRITES)
    rig.cloud.forget_calls()
    assert rig.preview("--debug", **second).statuses == {"netops": "changed"}
    assert rig.cloud.writes() == []
    rig.cloud.inject()
    rig.apply(**second)
    assert rig.cloud.network()["peerings"] == [("renamed", "alder", "db")]
    assert checkpoint(objects(rig))["secrets_providers"] == encryption
    for command in (
        ["desired", "--out", tmp_path / "desired.json"],
        ["outputs"],
        ["stacks"],
        ["doctor"],
    ):
        rig.run(*command, **second)

    assert list((tmp_path / "first").iterdir()) == list((tmp_path / "second").iterdir()) == []
    assert list(rig.tmp.iterdir()) == []
    files = [
        p
        for folder in (tmp_path.glob("*-home/**/*"), rig.sandbox.folder.glob("records/**/*"))
        for p in folder
    ]
    written = "\n".join(
        (
            *objects(rig).values(),
            *rig.transcript,
            *(
                path.read_text(errors="replace")
                for path in (*files, tmp_path / "desired.json")
                if path.is_file()
            ),
            json.dumps(rig.secret("alder/renamed")),
        )
    )
    stored = (field for data in rig.sandbox.secrets.values() for field in data.items())
    secrets = [value for name, value in stored if not name.endswith("url")]
    assert len(secrets) == 3
    assert "secrets/aws/netops" in written, "the reference is recorded"
    assert [
        value for value in (*secrets, rig.env["VAULT_TOKEN"], "ocm-token-") if value in written
    ] == []

    # Another bucket has no such stack, which must not read as a new one.
    fleet.files["/aws/netops-state.yml"]["bucket"] = "elsewhere"
    assert "netops-state" in rig.save().preview(expect=1, **second).said("state_moved")

    # The index still finds the stack once no file names its account or its bucket.
    fleet.files.clear()
    orphaned = rig.save().preview(expect=3, **second)
    assert "still holds 4 resources" in orphaned.said("account_removed")
    rig.apply("--enable-deletion", **second)
    assert rig.cloud.network()["peerings"] == []
    assert rig.preview(**second).statuses == {}


def test_s3_url_with_kms_and_accounts_without_stored_keys(rig_for, tmp_path):
    fleet = one_link().account("states", "eu-west-1")
    del fleet["netops"]["automationToken"]
    rig = rig_for(fleet)
    key = rig.cloud.client("kms", "states", "eu-west-1").create_key()["KeyMetadata"]["KeyId"]
    (rig.cwd / "moorings.toml").write_text(
        f'backend = "s3://states-state/team?region=eu-west-1"\n'
        f'secrets_provider = "awskms://{key}?region=eu-west-1"\n'
        f'[aws_accounts.netops]\nrole = "arn:aws:iam::{fleet.uid("netops")}:role/ci"\n'
    )
    ambient = {name.upper(): value for name, value in rig.sandbox.built.keys["states"].items()}
    env = ambient | {"AWS_REGION": "ap-south-1", "PULUMI_CONFIG_PASSPHRASE": None}

    rig.apply(env=env)

    assert rig.cloud.network()["peerings"] == [("alder-to-db", "alder", "db")]
    stored = objects(rig, "states", "states-state")
    assert checkpoint(stored, "team")["secrets_providers"]["state"]["url"].startswith(
        f"awskms://{key}"
    )
    assert not any(value in "".join(stored.values()) for value in (*ambient.values(), "ap-south-1"))
    rig.assert_converged("--full", env=env)


def test_the_folder_backend_and_the_output_hold_no_secret(standing):
    stored = b"".join(standing.backend_files().values()).decode()
    written = "\n".join((stored, *standing.transcript))
    keys = [value for data in standing.sandbox.secrets.values() for value in data.values()]
    own = [standing.env[name] for name in ("VAULT_TOKEN", "PULUMI_CONFIG_PASSPHRASE")]
    assert len(keys) == 4
    assert standing.fleet.role("alder") in stored
    assert [value for value in (*keys, *own) if value in written] == []
    assert not re.search(r"ASIA[A-Z0-9]{16}", written), "the keys of an assumed role"


def test_an_unset_backend_is_the_pulumi_login(standing, tmp_path):
    env = {"PULUMI_BACKEND_URL": None, "PULUMI_HOME": str(tmp_path)}
    assert "account-bucket" in standing.preview(env=env, expect=1).said("no_backend")
    standing.run("login", standing.env["PULUMI_BACKEND_URL"], program="pulumi", env=env)
    standing.assert_converged(env=env)


def test_a_bucket_that_cannot_be_read_is_not_an_absent_stack(standing):
    standing.cloud.inject(
        {"service": "s3", "action": "netops-state", "status": 403, "code": "AccessDenied"}
    )
    del standing.fleet.files[account_file("shop")]["terraformState"]
    result = standing.save().preview(env=BUCKETS | {"MOORINGS_STATE_URL": None}, expect=1)
    assert result.warnings == {"no_index"}
    assert result.statuses == {"netops": "failed", "shop": "failed"}
    assert "state bucket netops-state" in result.said("not_allowed")
    assert "s3:ListBucket" in result.said("not_allowed")
    assert "account shop names no state bucket" in result.said("no_backend")
