"""The kinds msk, alb and asg, without engine or cloud."""

import base64
import hashlib
import json
import re
from dataclasses import replace
from datetime import date

import botocore.session
import jinja2
import pytest

from moorings.contract.keys import Address, ResourceKey
from moorings.contract.names import LEDGER_NAME, LEDGER_TYPE, urn
from moorings.contract.old_state import OldState
from moorings.contract.plan import Change
from moorings.contract.state import Ledger, record_inputs
from moorings.engine.automation.jobs import Step
from moorings.engine.planning.gate import Consent, judge
from moorings.engine.planning.steps import plan_items
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.declare import declare
from moorings.integrations.aws_resources.desire import desire
from moorings.integrations.aws_resources.drift_fields import changed_fields
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.integrations.aws_resources.kinds import alb_types, asg_user_data
from moorings.integrations.aws_resources.kinds.asg_types import GROUP
from moorings.integrations.aws_resources.kinds.cloudwatch import LOG_GROUP
from moorings.integrations.aws_resources.kinds.msk_types import CLUSTER
from moorings.integrations.aws_resources.kinds.s3_types import BUCKET
from moorings.integrations.aws_resources.selection import select
from moorings.inventory.parser import parse
from moorings.operations.access.needs import needs_of
from moorings.problems import errors_in
from moorings.publish import templates
from moorings.publish.secret_checks import check_secrets
from moorings.sources.folder import load_inventory
from tests.support import forges, repositories
from tests.support.adoption import old_state
from tests.support.fleet import account_file, ref
from tests.support.old_servers import USER_DATA
from tests.support.servers_in_a_vpc import (
    LOGIN,
    RENDERED,
    VERIFY,
    Yard,
    desk_for_a_yard,
    forward,
    images,
    on_path,
)

TEMPLATE = "ec2.LaunchTemplate", "workers"


@pytest.fixture
def desk(tmp_path):
    return desk_for_a_yard(tmp_path)


def with_outputs(desk, name, **outputs):
    """Gives the resources of this name values that only the cloud, or an import, would."""
    desk.state = desk.state.edited(
        [
            raw | {"outputs": raw["outputs"] | outputs} if raw["urn"].endswith(f"::{name}") else raw
            for raw in desk.state.raw_resources
        ]
    )


def said(desk, yard, code):
    return " ".join(p.message for p in desk.desire(yard).problems if p.code == code)


def target(name, **fields):
    return {"name": name, "default": name == "blue", "ips": ["10.9.0.1"], **fields}


def test_a_method_in_small_letters_is_sent_in_capitals(desk):
    condition = [{"type": "http-request-method", "http_request_method": ["get"]}]
    made = desk.resources(Yard().alb(rules=[{"condition": condition, "action": forward(blue=100)}]))
    [sent] = made["lb.ListenerRule", "front-rule-01"]["conditions"]
    assert sent == {"httpRequestMethod": {"values": ["GET"]}}


def faulty():
    """Each entry has one fault, of which its message must say these words."""
    yard, expected = Yard(), {}
    redirect = {"type": "redirect", "redirect": {"status_code": "HTTP_301"}}
    logs = {"broker_logs": {"cloudwatch_logs": {"enabled": True, "retention_in_days": 2}}}
    cases = {
        "spread evenly": (yard.msk, {"number_of_broker_nodes": 4}),
        "`server_properties` is missing": (yard.msk, {"server_properties": None}),
        "retention_in_days: 2": (yard.msk, {"logging_info": logs}),
        "`cluster_name` cannot": (yard.msk, {"cluster_name": "other"}),
        "0 targets have": (yard.alb, {"targets": [target("green")], "rules": []}),
        "not a target's name": (yard.alb, {"targets": [target("b" * 24)]}),
        "no public address": (
            yard.alb,
            {"targets": [target("blue", ips=["8.8.8.8"])], "rules": []},
        ),
        "either `ips` or": (yard.alb, {"targets": [target("blue", ips=[])], "rules": []}),
        "found `TCP`": (yard.alb, {"targets": [target("blue", protocol="TCP")]}),
        "no target `red`": (yard.alb, {"rules": [on_path("/", forward(red=100))]}),
        "add up to 90": (yard.alb, {"rules": [on_path("/", forward(blue=90))]}),
        "back to itself": (yard.alb, {"rules": [on_path("/", redirect)]}),
        "takes just `forward`": (yard.alb, {"rules": [on_path("/", {"type": "forward"})]}),
        "as AWS writes it": (yard.alb, {"ingress_cidr_blocks": ["10.0.0.1/8"]}),
        "needs certificates": (yard.alb, {"mutual_authentication": {"mode": "verify"}}),
        "in eu-west-1": (yard.alb, {"certificate_arn": "arn:aws:acm:eu-west-1:1:certificate/a"}),
        "above `max_size`": (yard.asg, {"min_size": 3}),
        "no subnet": (yard.asg, {"vpc_zone_identifier": []}),
        "no type of instance": (yard.asg, {"instance_types": []}),
        "this lifetime": (yard.asg, {"max_instance_lifetime": 60}),
        "not a security policy": (yard.alb, {"ssl_policy": "TLS13"}),
        "not a version of Kafka": (yard.msk, {"kafka_version": "3.6"}),
    }
    for number, (words, (add, changes)) in enumerate(cases.items()):
        add(f"entry{number}", **changes)
        expected[f"entry{number}-{add.__name__}"] = words
    del yard.msk("nobody").listed("nobody")["users"]
    del yard.asg("unset").listed("unset")["variables"]
    yard.asg("sourceless").listed("sourceless")["image"][0]["provider"] = "git"
    yard.alb("a" * 33)
    return yard, expected | {
        "nobody-msk": "there is no user",
        "unset-asg": "`is_verbose`, which is not defined",
        "sourceless-asg": "takes `ref` and `url`",
        f"{'a' * 33}-alb": "not a load balancer's name",
    }


def test_each_fault_has_its_place_and_stops_only_its_entry(tmp_path):
    yard, expected = faulty()
    yard.msk().alb().asg()
    problems = AwsResources().validate(load_inventory(yard.write_inventory(tmp_path)))
    found = {item: problem for problem in problems for item in problem.items}
    assert found.keys() == expected.keys()
    assert {k: p.message for k, p in found.items() if expected[k] not in p.message} == {}
    assert [name for name, problem in found.items() if not problem.origin.line] == []
    assert found["unset-asg"].origin.file == "resources/start.sh"
    assert found["entry9-alb"].origin.field.endswith("rules[0]")


def test_a_key_of_the_same_identifier_collides_with_a_clusters(desk):
    assert desk.codes(Yard().msk().add("kms", "events")) == {"duplicate_resource"}


def test_a_cluster_is_in_one_region_and_drops_the_retention_of_logs_that_are_off(desk):
    off = {"broker_logs": {"cloudwatch_logs": {"enabled": False, "retention_in_days": 7}}}
    yard = Yard().msk(logging_info=off)
    yard.listed("events")["region"] = "eu-west-1"
    made = desk.resources(yard)
    assert {inputs["region"] for inputs in made.values()} == {"eu-west-1"}
    assert ("cloudwatch.LogGroup", "events") not in made
    logs = made["msk.Cluster", "events"]["loggingInfo"]
    assert logs == {"brokerLogs": {"cloudwatchLogs": {"enabled": False}}}
    version = made["secretsmanager.SecretVersion", "AmazonMSK_events-orders"]
    assert (json.loads(version["secretString"]), version.secret) == (LOGIN, {"secretString"})


def test_express_brokers_get_no_storage_and_all_others_need_some(desk):
    yard = Yard().msk()
    brokers = yard.defaults("events")["broker_node_group_info"]
    brokers["instance_type"] = "express.m7g.large"
    assert "Express" in said(desk, yard, "invalid_value")
    del brokers["ebs_volume_size"]
    assert "storageInfo" not in desk.resources(yard)["msk.Cluster", "events"]["brokerNodeGroupInfo"]
    brokers["instance_type"] = "kafka.m5.large"
    assert "no storage" in said(desk, yard, "invalid_value")


@pytest.mark.parametrize("name", ["a" * 22 + "-front", "a--b", "front"])
def test_a_trust_store_has_a_name_that_aws_takes(desk, name):
    made = desk.resources(Yard().alb(name, mutual_authentication=VERIFY))
    rule = botocore.session.Session().get_service_model("elbv2").shape_for("TrustStoreName")
    assert re.fullmatch(
        rule.metadata["pattern"], made["lb.TrustStore", f"{name}-trust-store"]["name"]
    )


def test_a_login_with_other_keys_is_refused_without_its_values(desk):
    desk.vault["secrets/shop/kafka"] = LOGIN | {"note": "hidden"}
    [error] = errors_in(desk.desire(Yard().msk()).problems)
    assert (error.code, error.items) == ("invalid_secret", ("events-msk",))
    assert "hidden" not in error.message + error.remedy


def test_removed_authentication_stays_and_less_storage_is_objected_to(desk):
    yard = Yard().msk()
    desk.apply(yard)
    del yard.defaults("events")["client_authentication"]
    assert "client_authentication" in said(desk, yard, "setting_stays")

    def sized(size):
        return {"brokerNodeGroupInfo": {"storageInfo": {"ebsStorageInfo": {"volumeSize": size}}}}

    change = Change("update", CLUSTER, "events", noun="cluster", old=sized(100.0), new=sized(50.0))
    assert "declare 100 or more" in desk.state.items["msk/events"].objection(change)


@pytest.mark.parametrize(
    ("listed", "ipv6"),
    [(["10.0.0.0/8"], []), (["0.0.0.0/0"], ["::/0"]), (["0.0.0.0/0", "2600::/16"], ["2600::/16"])],
)
def test_a_new_load_balancer_admits_only_the_ipv6_that_is_declared(desk, listed, ipv6):
    yard = Yard().alb(ingress_cidr_blocks=listed, ip_address_type="dualstack")
    group = desk.resources(yard)["ec2.SecurityGroup", "front"]
    assert [rule["ipv6CidrBlocks"] for rule in group["ingress"]] == [ipv6, ipv6]
    change = Change("create", alb_types.SECURITY_GROUP, "front", noun="group", new=group)
    opened = [*desk.items(yard)["alb/front"].exposures(change)]
    assert len(opened) == ("0.0.0.0/0" in listed)


def test_an_adopted_load_balancer_keeps_names_and_open_ipv6_until_the_file_says_otherwise(desk):
    yard = Yard().alb(ip_address_type="dualstack")
    blue = {"id": "blue", "name": "blue-0123abcd", "protocol": "HTTPS", "protocol_version": "HTTP1"}
    content = old_state(
        ("aws_security_group.front", {"id": "sg-1", "name": "terraform-1"}),
        ("aws_lb_target_group.front-blue", blue),
    )
    old = OldState.parse(json.dumps(content).encode(), "old")
    items = AwsResources().match(desk.context(yard), desk.state, old, []).desired.items
    desk.items, declared_items = lambda _: {item.key: item for item in items}, desk.items
    assert desk.apply(yard)["ec2.SecurityGroup", "front"]["name"] == "terraform-1"
    desk.items = declared_items

    made = desk.resources(yard)
    assert made["lb.TargetGroup", "front-blue"]["name"] == "blue-0123abcd"
    assert made["ec2.SecurityGroup", "front"]["ingress"][0]["ipv6CidrBlocks"] == ["::/0"]
    assert "anyone over IPv6" in said(desk, yard, "kept_as_adopted")

    yard.listed("front")["ingress_cidr_blocks"].append("2600::/16")
    yard.listed("front")["targets"][0]["protocol"] = "HTTP"
    made = desk.resources(yard)
    assert made["ec2.SecurityGroup", "front"]["ingress"][0]["ipv6CidrBlocks"] == ["2600::/16"]
    assert made["lb.TargetGroup", "front-blue"]["name"] != "blue-0123abcd"
    assert said(desk, yard, "kept_as_adopted") == ""


def test_a_load_balancer_waits_for_its_log_policy_and_a_rule_for_its_targets(desk):
    parts = desk.items(Yard().alb(access_logs=True))["alb/front"].parts
    after = {key.name: [one.name for one in p.after] for key, p in parts.items() if p.after}
    assert after["front"] == ["front-s3-bucket-policy"]
    assert after["front-forward"] == ["front-blue-10_9_0_10"]
    assert after["front-rule-04"] == ["front-green-10_20_0_10"]


def test_a_load_balancer_needs_one_subnet_for_each_zone_and_cannot_move(desk):
    yard = Yard().alb()
    desk.apply(yard)
    desk.aws.answers["describe_subnets"]["Subnets"][1]["AvailabilityZone"] = "zone-subnet-0a"
    yard["yard"]["subnets"].pop()
    assert "are both in" in said(desk, yard, "invalid_value")
    with_outputs(desk, "front", vpcId="vpc-0ff")
    assert "cannot move" in said(desk, yard, "invalid_value")


def test_a_services_addresses_are_found_on_any_page_or_the_entry_fails(desk):
    yard = Yard().alb(targets=[target("blue", ips=None, openshift_service="web")], rules=[])
    yard["alder"]["spec"] = {"region": "eu-west-1"}
    assert desk.codes(yard) == {"assume_role_not_found"}
    yard["alder"]["spec"]["account"] = ref(account_file("shop"))
    assert desk.codes(yard) == {"no_target_address"}

    def balancers(Marker="0", Names=None):
        names = [{"LoadBalancerName": f"lb{Marker}-{n}"} for n in range(15)]
        more = {"NextMarker": "1"} if Marker == "0" else {}
        return None if Names else {"LoadBalancerDescriptions": names, **more}

    def tags(LoadBalancerNames):
        assert len(LoadBalancerNames) <= 20
        tag = {"Key": "kubernetes.io/service-name", "Value": "store/web"}
        listed = [
            {"LoadBalancerName": n, "Tags": [tag] * (n == "lb1-14")} for n in LoadBalancerNames
        ]
        return {"TagDescriptions": listed}

    def interfaces(Filters, NextToken=None):
        assert (Filters[0]["Values"], desk.aws.region) == (["ELB lb1-14"], "eu-west-1")
        one = {"PrivateIpAddress": "10.1.0.7", "Status": "in-use"}
        idle = {"PrivateIpAddress": "10.1.0.8", "Status": "available"}
        return (
            {"NetworkInterfaces": [one]}
            if NextToken
            else {"NetworkInterfaces": [idle], "NextToken": "1"}
        )

    desk.aws.answers |= {
        "describe_load_balancers": balancers,
        "describe_tags": tags,
        "describe_network_interfaces": interfaces,
    }
    made = desk.resources(yard)
    [found] = (inputs for (of, _), inputs in made.items() if of == "lb.TargetGroupAttachment")
    assert (found["targetId"], found["availabilityZone"]) == ("10.1.0.7", "all")


def test_listeners_and_rules_are_found_by_port_and_priority(desk):
    yard = Yard().alb()
    item = desk.items(yard)["alb/front"]
    desk.aws.answers |= {
        "describe_listeners": {"Listeners": [{"Port": 443, "ListenerArn": "secure"}]},
        "describe_rules": {"Rules": [{"Priority": "2", "RuleArn": "second"}]},
    }
    cloud, spec = Cloud(desk.context(yard), item.identity), item.spec
    ids = {spec.key: "balancer", spec.https_listener: "secure"}
    found = {
        key.name: one.id for key in item.parts for one in spec.candidates(key, cloud, ids) or ()
    }
    assert found == {"front-forward": "secure", "front-rule-02": "second"}


def test_a_name_in_use_is_not_taken_but_a_longer_one_is_no_obstacle(desk):
    listed = [{"ClusterName": "events-old", "ClusterArn": "arn", "State": "ACTIVE"}]
    desk.aws.answers["list_clusters_v2"] = {"ClusterInfoList": listed}
    assert desk.codes(Yard().msk()) == set()
    listed[0]["ClusterName"] = "events"
    assert desk.codes(Yard().msk()) == {"unmanaged_resource"}


def refusal(desk, yard, op, key, *approvals):
    """The gate's answer to one step, with these approvals in the account's file."""
    listed = [{**address._asdict(), "expiration": "2999-01-01"} for address in approvals]
    yard["shop"]["deletionApprovals"] = listed
    desired, step = desk.desire(yard), Step(op, urn(desk.state.name, *key), key.type)
    items = plan_items([step], desk.state, desired.items, loss_of=desired.loss_of)
    consent = Consent(False, desk.context(yard).inventory.account("shop"), date(2027, 1, 1))
    return judge(items, 3, consent), items[0].changes[0].caution


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "token", "name", "approval", "loss"),
    [
        ("delete", CLUSTER, "events", "aws_msk_cluster", "all its topics"),
        ("replace", CLUSTER, "events", "aws_msk_cluster", "all its topics"),
        ("delete", LOG_GROUP, "events", "aws_cloudwatch_log_group", "all its data"),
        ("replace", alb_types.BALANCER, "front", "aws_lb", "its DNS name"),
        ("delete", BUCKET, "front-lb-access-logs", "aws_s3_bucket", "any data in it"),
        ("delete", GROUP, "workers", "aws_autoscaling_group", "what is on their disks"),
    ],
)
def test_what_loses_data_is_refused_until_it_is_approved(desk, op, token, name, approval, loss):
    yard, key = Yard().msk().asg().alb(access_logs=True), ResourceKey(token, name)
    desk.apply(yard)
    refused, caution = refusal(desk, yard, op, key)
    assert (refused.approvals, loss in caution) == ((Address(approval, name),), True)
    assert refusal(desk, yard, op, key, Address(approval, "another"))[0]
    assert refusal(desk, yard, op, key, *refused.approvals)[0] is None


def test_a_vanished_cluster_is_not_recreated_empty_without_consent(desk):
    yard, key = Yard().msk(), ResourceKey(CLUSTER, "events")
    desk.apply(yard)
    refused, _ = refusal(desk, yard, "create", key)
    assert refused.approvals == (Address("aws_msk_cluster", "events/recreated-empty"),)
    assert refusal(desk, yard, "create", key, *refused.approvals)[0] is None


def test_fewer_days_of_broker_logs_need_consent(desk):
    yard = Yard().msk()
    desk.apply(yard)
    days = {"live": {"retentionInDays": 30}, "wanted": {"retentionInDays": 7}}
    step = Step("update", urn(desk.state.name, LOG_GROUP, "events"), LOG_GROUP, **days)
    desired = desk.desire(yard)
    items = plan_items([step], desk.state, desired.items, loss_of=desired.loss_of)
    refused = judge(items, 1, Consent(False, None, date(2027, 1, 1)))
    assert refused.approvals == (Address("aws_cloudwatch_log_group", "events/retention_in_days"),)


def test_a_protected_load_balancer_takes_no_consent(desk):
    yard, key = Yard().alb(), ResourceKey(alb_types.BALANCER, "front")
    desk.apply(yard)
    with_outputs(desk, "front", enableDeletionProtection=True)
    refused, _ = refusal(desk, yard, "delete", key, Address("aws_lb", "front"))
    assert "protected from deletion" in refused.reason


def test_a_missing_image_holds_its_entry_unless_a_job_builds_it(desk):
    yard = Yard().asg()
    desk.apply(yard)
    desk.aws.answers["describe_images"] = images("ami-2", "ami-3")
    assert desk.codes(yard) == {"ambiguous_image"}
    desk.aws.answers["describe_images"] = images("ami-2", state="pending")
    assert desk.codes(yard) == {"image_not_found"}
    built = {
        "provider": "git",
        "tag_name": "commit",
        "url": "https://git.invalid/a",
        "ref": "a" * 40,
    }
    yard.listed("workers")["image"] = [built | {"upstream": {"name": "build"}}]
    assert desk.resources(yard)[TEMPLATE]["imageId"] == "ami-1"
    assert "keeps ami-1" in said(desk, yard, "image_not_built")
    yard.listed("workers")["identifier"] = "others"
    assert "image_not_found" in desk.codes(yard)


@pytest.mark.parametrize("forge", [repositories.GitHub, repositories.GitLab])
def test_a_branch_is_read_on_each_run(desk, forge, monkeypatch):
    with forges.running(forge()) as hosted:
        for name, value in hosted.env.items():
            monkeypatch.setenv(name, value)
        hosted.branches["release"] = "b" * 40
        yard = Yard().asg()
        url = f"{hosted.url}/{repositories.PROJECT}"
        tag = {"provider": "git", "tag_name": "commit", "url": url, "ref": "release"}
        yard.listed("workers")["image"] = [tag]
        assert desk.codes(yard) == set()
        [asked] = (asked for call, _, asked in desk.aws.calls if call == "describe_images")
        assert asked == {"Filters": [{"Name": "tag:commit", "Values": ["b" * 40]}]}
        tag["url"] = "https://unknown.invalid/a/b"
        assert desk.codes(yard) == {"no_forge_token"}


def test_user_data_is_secret_and_keeps_another_writers_bytes_until_a_part_changes(desk):
    yard = Yard().asg()
    made = desk.apply(yard)[TEMPLATE]
    assert made.secret == {"userData"}
    assert [part.content.decode() for part in asg_user_data.unpacked(made["userData"])] == [
        RENDERED
    ]
    with_outputs(desk, "workers", userData=USER_DATA)
    yard.resources["/start.sh"] = yard.resources["/start.sh"].replace("\n", "\r\n")
    assert desk.resources(yard)[TEMPLATE]["userData"] == USER_DATA
    yard.listed("workers")["variables"]["is_verbose"] = True
    [part] = asg_user_data.unpacked(desk.resources(yard)[TEMPLATE]["userData"])
    assert b"set -x" in part.content


def test_user_data_has_a_limit_and_any_content_survives_packing(desk):
    part = asg_user_data.Rendered("text/plain", None, "größer\n--MIMEBOUNDARY--\n".encode())
    packed = base64.b64encode(asg_user_data.packed([part, part])).decode()
    assert asg_user_data.unpacked(packed) == [part, part]
    yard = Yard().asg()
    yard.resources["/start.sh"] = hashlib.shake_128(b"noise").hexdigest(20_000)
    assert desk.codes(yard) == {"too_large"}


def test_an_untrusted_preview_renders_no_new_template_that_reads_vault(desk):
    context = desk.context(Yard().asg())
    context.distrusts_templates, desk.vault = True, {}
    desired = AwsResources().desire(context, {"shop": desk.state}).stacks["shop"]
    [item] = desired.items
    assert desired.problems == []
    assert asg_user_data.unpacked(item.spec.user_data)[0].content == b"unknown until applied"
    [source] = item.spec.user_data_parts[0].template.values()
    assert templates.paths_read(source, {}) == {"secrets/shop/agent"}


def test_variables_have_the_types_that_they_are_written_with():
    wanted = {
        "flags": [False, "false", False, "no", True],
        "numbers": [8, "8", "0", 0.5, "0.5", "08", "1.10", None],
        "text": "text\n",
    }
    written = (
        "flags: [false, 'false', no, 'no', On]\n"
        "numbers: [8, '8', \"0\", 0.5, '0.5', 08, 1.10, ~]\n"
        '<<: {text: "text\\n"}\n'
    )
    for node in (parse(written, "file.yml"), parse(json.dumps(wanted), "file.json")):
        assert json.dumps(asg_user_data.typed(node)) == json.dumps(wanted)


def test_user_data_is_what_qontract_reconciles_jinja_gives(desk):
    variables = {"zero": "0", "ports": {"a": "8080", "b": 0.5}, "listed": ["true", "80", 1]}
    source = (
        "{{% if zero %}}{{{ zero.split('.') }}}{{% endif %}} {{{ ports | tojson }}}\n"
        "{{{ listed }}} {{{ listed | join(',') }}} {{{ ports }}}\n"
    )
    yard = Yard().asg()
    yard.resources["/start.sh"], yard.listed("workers")["variables"] = source, variables
    [part] = asg_user_data.unpacked(desk.resources(yard)[TEMPLATE]["userData"])
    theirs = jinja2.Environment("{{%", "%}}", "{{{", "}}}").from_string(source).render(variables)
    assert part.content.decode() == f"{theirs}\n"


def test_a_group_is_adopted_with_its_last_image_while_the_next_is_built(desk):
    yard = Yard().asg()
    yard.listed("workers")["image"][0]["upstream"] = {"name": "build"}
    desk.aws.answers["describe_images"] = images()
    content = old_state(
        ("aws_launch_template.workers", {"id": "lt-1", "user_data": USER_DATA}),
        **{"workers-asg__image_id": "ami-0"},
    )
    old = OldState.parse(json.dumps(content).encode(), "old")
    desired = AwsResources().match(desk.context(yard), desk.state, old, []).desired
    assert [problem.code for problem in desired.problems] == ["image_not_built"]
    assert [item.spec.image_id for item in desired.items] == ["ami-0"]


def test_a_cluster_that_was_handed_over_is_not_offered_for_adoption(desk):
    yard = Yard().msk()
    yard.listed("events")["managed_by_erv2"] = True
    content = old_state(("aws_msk_cluster.events", {"id": "arn"}))
    old = OldState.parse(json.dumps(content).encode(), "old")
    matches = AwsResources().match(desk.context(yard), desk.state, old, [])
    assert (matches.found, matches.desired.problems) == ([], [])


def test_a_removed_setting_of_instances_returns_to_its_default_or_is_said_to_stay(desk):
    yard = Yard().asg(
        metadata_options={"http_tokens": "required", "http_put_response_hop_limit": 3}
    )
    desk.apply(yard)
    yard.defaults("workers")["metadata_options"] = {"http_endpoint": "enabled"}
    assert desk.resources(yard)[TEMPLATE]["metadataOptions"]["httpPutResponseHopLimit"] == 1
    assert "http_tokens" in said(desk, yard, "setting_stays")
    group = ResourceKey("aws:autoscaling/group:Group", "workers")
    caution = desk.state.items["asg/workers"].caution("delete", desk.state.cloud[group], ())
    assert "all its instances" in caution


def test_instance_requirements_reach_the_group(desk):
    needs = {"vcpu_count": {"min": 2}, "memory_mib": {"min": 1024, "max": 4096}}
    group = desk.resources(Yard().asg(instance_types=[], instance_requirements=needs))
    policy = group["autoscaling.Group", "workers"]["mixedInstancesPolicy"]
    sent = {"vcpuCount": {"min": 2}, "memoryMib": {"min": 1024, "max": 4096}}
    assert policy["launchTemplate"]["overrides"] == [{"instanceRequirements": sent}]


def test_a_groups_changed_tag_is_drift_and_its_scaling_is_not(desk):
    desk.apply(Yard().asg())
    spec = desk.state.items["asg/workers"].spec
    stored = desk.state.cloud[spec.key]
    tags = [
        tag | {"value": "web"} if tag["key"] == "team" else tag for tag in stored.output("tags")
    ]
    now = {"tags": [*tags, {"key": "owner", "value": "ana"}], "desiredCapacity": 2, "maxSize": 9}
    found = changed_fields(spec, stored, replace(stored, outputs=stored.outputs | now))
    assert [(one.path, one.new) for one in found] == [("maxSize", 9), ("tags.team", "web")]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"internal": True}, "always internet-facing"),
        ({"mutual_auth": {"mode": "verify"}}, "Did you mean `mutual_authentication`?"),
    ],
)
def test_an_unknown_field_stops_only_a_balancer_that_is_to_be_made(desk, line_at, field, words):
    yard = Yard().alb(**field)
    [error] = errors_in(desk.desire(yard).problems)
    assert (error.code, error.items) == ("unknown_field", ("front-alb",))
    assert words in error.remedy
    assert line_at(error).startswith(*field)
    context = desk.context(yard)
    declared = declare(context.inventory, select(context.inventory), "shop")
    assert not errors_in(desire(context, "shop", declared, desk.state, is_adopting=True).problems)
    desk.apply(Yard().alb())
    assert [(p.code, p.is_error) for p in desk.desire(yard).problems] == [("no_effect", False)]


def test_a_default_that_is_written_on_a_new_entry_is_an_error(desk):
    yard = Yard().msk()
    yard.listed("events")["encryption_info"] = {"encryption_in_transit": {"in_cluster": True}}
    assert desk.codes(yard) == {"unknown_field"}


def test_every_copied_secret_is_checked_offline_and_granted_to_ci(desk, line_at):
    yard = Yard().msk().asg()
    yard.add("acm", "own", secret={"path": "secrets/shop/tls"})
    yard.add("s3-cloudfront-public-key", "signing", secret={"path": "secrets/shop/signing"})
    context = desk.context(yard)
    needed = needs_of(context.inventory, context.settings).secrets
    copied = {f"secrets/shop/{name}" for name in ("kafka", "agent", "tls", "signing")}
    assert copied <= {secret.path for secret in needed if secret.is_read_by_previews}

    login = "secrets/clusters/alder"
    for holder in (yard.listed("own"), yard.listed("signing"), *yard.listed("events")["users"]):
        holder["secret"]["path"] = login
    [config] = yard.listed("workers")["cloudinit_configs"]
    yard.resources[config["content"]] += f"{{{{{{ vault('{login}', 'token') }}}}}}\n"
    context = desk.context(yard)
    problems = check_secrets(context.inventory, context.settings)
    assert [(p.code, login in line_at(p)) for p in problems] == [("not_allowed", True)] * 4


def test_a_role_is_not_deleted_while_a_group_runs_with_it(desk):
    yard = (
        Yard().asg().add("aws-iam-role", "worker", assume_role={"Service": ["ec2.amazonaws.com"]})
    )
    desk.apply(yard)
    desk.aws.answers["describe_tags"] = {"Tags": []}
    [error] = errors_in(desk.desire(yard.drop("worker")).problems)
    assert (error.code, error.items) == ("broken_ref", ("worker-aws-iam-role",))


def test_a_secret_and_a_key_that_an_entry_gave_up_come_back_with_its_user(desk):
    desk.apply(Yard().msk())
    without = Yard().msk(client_authentication={"sasl": {"iam": True}})
    secret, key = {"ARN": "arn"}, {"KeyState": "Enabled"}
    desk.aws.answers |= {
        "describe_secret": secret,
        "describe_key": lambda **asked: {"KeyMetadata": key} if "id-" in asked["KeyId"] else None,
    }
    noted = desk.desire(without).recoverable
    assert {one.id for one in noted} == {"id-of-events", "id-of-AmazonMSK_events-orders"}

    desk.apply(without)
    ledger = {"urn": urn(desk.state.name, LEDGER_TYPE, LEDGER_NAME), "type": LEDGER_TYPE}
    ledger["inputs"] = record_inputs(Ledger(recoverable=noted), 1)
    desk.state = desk.state.edited([ledger, *desk.state.raw_resources])
    secret["DeletedDate"], key["KeyState"] = date(2027, 1, 4), "PendingDeletion"
    assert [problem.code for problem in desk.desire(Yard().msk()).problems] == ["restored"] * 2


@pytest.mark.parametrize(
    "fault",
    [
        "{{{ nobody }}}",
        "{{% nonsense %}}",
        "{{{ [vault] }}}",
        "{{{ [nobody] }}}",
        "{{{ vault('secrets/shop/none', 'a') }}}",
    ],
)
def test_a_fault_in_user_data_is_told_at_its_line(desk, line_at, fault):
    yard = Yard().asg()
    [config] = yard.listed("workers")["cloudinit_configs"]
    yard.resources[config["content"]] += f"{fault}\necho done\n"
    desk.vault["secrets/shop/none"] = {}
    [error] = errors_in(desk.desire(yard).problems)
    assert line_at(error) == fault
