"""The component examples of docs/python.md, applied with the plain Pulumi CLI."""

import json
import sys

import boto3
from botocore.config import Config

from moorings.sandbox.adapter import WITHOUT_WAITS
from tests.support.fleet import Fleet
from tests.support.manual import COMPONENT_PROGRAMS, PYTHON

PEERING, QUEUE = (PYTHON[heading].block("python") for heading in COMPONENT_PROGRAMS)
REGION = "eu-west-1"


class Project:
    """A user's own Pulumi project. Its default keys are those of the account `app`."""

    def __init__(self, rig, program, **config):
        self.rig, keys = rig, rig.sandbox.built.keys
        profiles = rig.cwd / "profiles"
        lines = (f"{name} = {value}\n" for name, value in keys.get("data", {}).items())
        profiles.write_text("[profile data]\n" + "".join(lines))
        self.env = {name.upper(): value for name, value in keys["app"].items()} | {
            "AWS_CONFIG_FILE": str(profiles),
            **WITHOUT_WAITS,
            "AWS_REGION": "us-east-1",
            "PULUMI_PYTHON_CMD": sys.executable,
        }
        project = {"name": "own", "runtime": "python", "config": config}
        (rig.cwd / "Pulumi.yaml").write_text(json.dumps(project))
        self.write(program)
        self.pulumi("stack", "init", "dev")

    def write(self, program):
        (self.rig.cwd / "__main__.py").write_text(program)

    def pulumi(self, *arguments, **options):
        return self.rig.run(*arguments, program="pulumi", env=self.env, **options)

    def up(self, *arguments, **options):
        return self.pulumi("up", "--yes", "--skip-preview", *arguments, **options)

    def outputs(self):
        return self.pulumi("stack", "output", "--json", "--show-secrets").json

    def names(self):
        resources = self.pulumi("stack", "export").json["deployment"]["resources"]
        wanted = (r for r in resources if r["type"].endswith((":Route", ":SecurityGroupRule")))
        return {resource["urn"].rpartition("::")[2] for resource in wanted}


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


def peering_project(rig_for):
    fleet = Fleet().account("app").account("data")
    rig = rig_for(fleet.network("data", "data", "10.2.0.0/16", REGION, security_groups=["db"]))
    return Project(
        rig,
        PEERING,
        dataAccount=fleet.uid("data"),
        dataVpc=rig.cloud.ids["vpc:data"],
        dataRange="10.2.0.0/16",
        dataTable=rig.cloud.ids["route_table:data-0"],
        dataGroup=rig.cloud.ids["security_group:db"],
    )


def routes_over(ec2, link):
    return [
        (table["VpcId"], route["DestinationCidrBlock"], route["State"])
        for table in ec2.describe_route_tables()["RouteTables"]
        for route in table["Routes"]
        if route.get("VpcPeeringConnectionId") == link
    ]


def test_the_peering_example_routes_a_new_vpc_both_ways(rig_for):
    project = peering_project(rig_for)
    cloud = project.rig.cloud
    # With the preview, in which the new VPC's ids are unknown.
    assert "Calling __str__" not in str(project.pulumi("up", "--yes"))

    link, app, data = project.outputs()["peering"], cloud.client("ec2", "app"), cloud.ec2("data")
    [vpc] = app.describe_vpcs(Filters=[{"Name": "cidr", "Values": ["10.1.0.0/16"]}])["Vpcs"]
    [seen] = data.describe_vpc_peering_connections()["VpcPeeringConnections"]
    assert (seen["VpcPeeringConnectionId"], seen["Status"]["Code"]) == (link, "active")
    assert seen["AccepterVpcInfo"]["PeeringOptions"]["AllowDnsResolutionFromRemoteVpc"]
    assert routes_over(app, link) == [(vpc["VpcId"], "10.2.0.0/16", "active")]
    assert routes_over(data, link) == [(cloud.ids["vpc:data"], "10.1.0.0/16", "active")]
    group = cloud.ids["security_group:db"]
    [rule] = data.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]["IpPermissions"]
    assert (rule["IpProtocol"], rule["FromPort"], rule["ToPort"]) == ("tcp", 5432, 5432)
    assert [source["CidrIp"] for source in rule["IpRanges"]] == ["10.1.0.0/16"]
    assert cloud.refusals() == []
    project.pulumi("preview", "--expect-no-changes")

    # The state of a program with plain ids: giving them names must leave AWS alone.
    named, state = project.names(), project.pulumi("stack", "export").out
    [table] = app.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc["VpcId"]]}])[
        "RouteTables"
    ]
    plain = {
        "app-to-data/main": f"{table['RouteTableId']}_10.2.0.0/16",
        "data-to-app/private": f"{cloud.ids['route_table:data-0']}_10.1.0.0/16",
        "data-from-app/database": f"{group}_tcp-5432_10.1.0.0/16",
    }
    assert named == plain.keys()
    for name, by_content in plain.items():
        state = replaced(state, f"::{name}", f"::{by_content}")
    (project.rig.cwd / "state.json").write_text(state)
    project.pulumi("stack", "import", "--file", "state.json")
    assert project.names() == {*plain.values()}
    cloud.forget_calls()
    project.up("--expect-no-changes")
    assert (project.names(), cloud.writes()) == (named, [])


def test_the_queue_example_gives_a_url_and_a_user_who_may_use_it(rig_for):
    fleet = Fleet().account("app")
    rig = rig_for(fleet)
    project = Project(rig, QUEUE, account=fleet.uid("app"))
    project.up()

    outputs = project.outputs()
    assert outputs["aws_secret_access_key"] not in project.pulumi("stack", "export").out
    as_user = boto3.Session(
        outputs["aws_access_key_id"], outputs["aws_secret_access_key"], None, outputs["aws_region"]
    )
    options = {"endpoint_url": rig.cloud.url, "config": Config(proxies={})}
    assert as_user.client("sts", **options).get_caller_identity()["Arn"].endswith(":user/work")
    sqs, url = as_user.client("sqs", **options), outputs["jobs_url"]
    sqs.send_message(QueueUrl=url, MessageBody="hello")
    assert [message["Body"] for message in sqs.receive_message(QueueUrl=url)["Messages"]] == [
        "hello"
    ]

    # The emulator does not enforce a user's policy, so compare it with what AWS would ask for.
    queue = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    key = rig.cloud.client("kms", "app", REGION).describe_key(KeyId="alias/data")["KeyMetadata"]
    assert queue["KmsMasterKeyId"] == key["Arn"]
    iam = rig.cloud.client("iam", "app")
    [name] = iam.list_user_policies(UserName="work")["PolicyNames"]
    policy = iam.get_user_policy(UserName="work", PolicyName=name)["PolicyDocument"]
    allowed = (statement for statement in policy["Statement"] if statement["Effect"] == "Allow")
    assert {statement["Resource"]: {*statement["Action"]} for statement in allowed} == {
        queue["QueueArn"]: {"sqs:SendMessage", "sqs:ReceiveMessage", "sqs:DeleteMessage"},
        key["Arn"]: {"kms:GenerateDataKey", "kms:Decrypt"},
    }
    project.pulumi("preview", "--expect-no-changes")
