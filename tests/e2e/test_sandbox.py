"""The sandbox's contract, and the adapter beyond the four peering types."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from moorings.sandbox import programs
from moorings.sandbox.adapter.shapes import Shapes
from moorings.sandbox.adapter.terraform import Terraform
from moorings.sandbox.services import LOOPBACK, reserved_port
from tests.support.fleet import Fleet
from tests.support.rig import family_of, is_alive

SANDBOX = [sys.executable, "-m", "moorings", "sandbox", "run"]


def test_it_hides_real_settings_passes_on_the_exit_code_and_leaves_nothing(tmp_path):
    case = Fleet().account("netops").write_case(tmp_path / "case")
    names = (
        "AWS_PROFILE",
        "VAULT_TOKEN",
        "PULUMI_ACCESS_TOKEN",
        "MOORINGS_BACKEND",
        "KUBECONFIG",
        "CLOUDFLARE_API_TOKEN",
        "ALL_PROXY",
    )
    env = (
        os.environ
        | dict.fromkeys(names, "the-real-one")
        | {"TMPDIR": str(tmp_path), "SHELL": "/bin/sh"}
    )
    script = "env; sleep 600 >/dev/null 2>&1 & echo STRAY=$!; exit 7"
    done = subprocess.run([*SANDBOX, case], input=script, env=env, capture_output=True, text=True)

    assert done.returncode == 7, done.stderr
    assert "the-real-one" not in done.stdout
    inside = dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)
    assert all(
        inside[name].startswith("http://127.0.0.1:")
        for name in ("AWS_ENDPOINT_URL", "VAULT_ADDR", "HTTPS_PROXY")
    )
    assert (inside["MOORINGS_VAULT_OUTPUT_PATH"], inside["AWS_EC2_METADATA_DISABLED"]) == (
        "outputs/moorings",
        "true",
    )
    assert not Path(f"/proc/{inside['STRAY']}").exists()
    assert list(tmp_path.iterdir()) == [case]


def test_a_signal_reaches_the_command_and_stops_the_services(tmp_path):
    case = Fleet().write_case(tmp_path / "case")
    command = [*SANDBOX, case, "--", "sh", "-c", "echo up; exec sleep 600"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as process:
        assert process.stdout.readline() == b"up\n"
        family = family_of(process)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert len(family) == 4
    assert not any(map(is_alive, family))
    assert list(tmp_path.iterdir()) == [case]


TERRAFORM_TYPES = {
    "cloudwatch/logGroup:LogGroup": "cloudwatch_log_group",
    "cloudwatch/logSubscriptionFilter:LogSubscriptionFilter": "cloudwatch_log_subscription_filter",
    "dynamodb/table:Table": "dynamodb_table",
    "ec2/route:Route": "route",
    "ec2/securityGroupRule:SecurityGroupRule": "security_group_rule",
    "ecr/repository:Repository": "ecr_repository",
    "elasticache/parameterGroup:ParameterGroup": "elasticache_parameter_group",
    "elasticache/replicationGroup:ReplicationGroup": "elasticache_replication_group",
    "iam/accessKey:AccessKey": "iam_access_key",
    "iam/role:Role": "iam_role",
    "iam/userPolicyAttachment:UserPolicyAttachment": "iam_user_policy_attachment",
    "kms/key:Key": "kms_key",
    "rds/instance:Instance": "db_instance",
    "rds/parameterGroup:ParameterGroup": "db_parameter_group",
    "s3/bucket:Bucket": "s3_bucket",
    "s3/bucketLifecycleConfiguration:BucketLifecycleConfiguration": (
        "s3_bucket_lifecycle_configuration"
    ),
    "secretsmanager/secretVersion:SecretVersion": "secretsmanager_secret_version",
    "sns/topicSubscription:TopicSubscription": "sns_topic_subscription",
    "sqs/queue:Queue": "sqs_queue",
}


def test_the_adapter_pairs_types_and_fields_by_rule(tmp_path, monkeypatch):
    terraform = Terraform(str(programs.AWS_PROVIDER.path()), "/tmp")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    shapes = Shapes(terraform, "test")

    def unpaired(shape, path):
        for field in (shape.element or shape).fields:
            if field.in_sdk:
                yield from unpaired(field.shape, f"{path}.{field.terraform}")
            elif field.settable and field.terraform not in ("id", "timeouts"):
                yield f"{path}.{field.terraform}"

    try:
        found = {token: shapes.of(f"aws:{token}") for token in TERRAFORM_TYPES}
    finally:
        terraform.close()
    assert {token: resource.terraform for token, resource in found.items()} == {
        t: f"aws_{n}" for t, n in TERRAFORM_TYPES.items()
    }
    assert [
        name for resource in found.values() for name in unpaired(resource.shape, resource.terraform)
    ] == []


PROGRAM = Path(__file__).parents[1] / "support/adapter_program.py"


def test_the_adapter_carries_blocks_secrets_and_imports(rig_for):
    rig = rig_for(Fleet().account("netops"))
    logs = rig.cloud.client("logs", "netops")
    logs.create_log_group(logGroupName="existing")
    logs.put_retention_policy(logGroupName="existing", retentionInDays=7)
    keys = {name.upper(): value for name, value in rig.sandbox.built.keys["netops"].items()}
    state_file = rig.sandbox.folder / "state/.pulumi/stacks/adapter/adapter.json"

    found = json.loads(rig.run("-P", PROGRAM, state_file, program=sys.executable, env=keys).out)

    assert (found["first"], found["second"]) == (
        {"create": 7, "import": 1},
        {"same": 7, "update": 1},
    )
    assert len(found["key"]) == 40
    assert not any(secret in found["state"] for secret in (found["key"], "hunter2"))
    assert {"UpdateContinuousBackups", "PutSecretValue", "DeleteTable", "DeleteLogGroup"} <= set(
        rig.cloud.writes()
    )
    assert logs.describe_log_groups()["logGroups"] == []


def test_the_emulator_answers_a_repeated_request_with_the_existing_link(standing):
    assert standing.cloud.make_link("alder", "birch", accept=False) == standing.cloud.link_id(
        "alder-to-birch"
    )
    reversed_id = standing.cloud.make_link("birch", "alder", accept=False)
    assert reversed_id in standing.cloud.links(["failed"])


def test_a_reserved_port_stays_taken_and_still_admits_its_server():
    with reserved_port() as port, socket.socket() as other:
        with pytest.raises(OSError, match="in use"):
            other.bind((LOOPBACK, port))
        with socket.create_server((LOOPBACK, port)), socket.create_connection((LOOPBACK, port)):
            pass
