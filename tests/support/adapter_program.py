"""A Pulumi program with nested blocks, secrets and an import. It prints what happened."""

import json
import sys
from pathlib import Path

import pulumi
import pulumi_aws as aws
from pulumi import automation


def program(days):
    opts = pulumi.ResourceOptions(
        provider=aws.Provider("aws", region="us-east-1", s3_use_path_style=True)
    )
    aws.dynamodb.Table(
        "table",
        name="table",
        billing_mode="PAY_PER_REQUEST",
        hash_key="id",
        opts=opts,
        attributes=[{"name": "id", "type": "S"}],
        point_in_time_recovery={"enabled": True},
    )
    secret = aws.secretsmanager.Secret(
        "secret", name="secret", recovery_window_in_days=0, opts=opts
    )
    aws.secretsmanager.SecretVersion(
        "value",
        secret_id=secret.id,
        secret_string=pulumi.Output.secret("hunter2-hunter2"),
        opts=opts,
    )
    key = aws.iam.AccessKey(
        "key", user=aws.iam.User("user", name="user", opts=opts).name, opts=opts
    )
    pulumi.export("key", key.secret)
    imported = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(import_="existing"))
    aws.cloudwatch.LogGroup("logs", name="existing", retention_in_days=days, opts=imported)


stack = automation.create_stack("adapter", "adapter", lambda: program(7))
first = stack.up()
state = Path(sys.argv[1]).read_text()
second = stack.up(program=lambda: program(30), refresh=True)
print(
    json.dumps(
        {
            "first": first.summary.resource_changes,
            "second": second.summary.resource_changes,
            "key": first.outputs["key"].value,
            "state": state,
        }
    )
)
stack.up(program=lambda: None)
