"""Each component either takes a Pulumi output, or refuses it and says what to write."""

import re

import pulumi
import pulumi_aws as aws
import pytest

from moorings.integrations.aws_resources import components
from moorings.integrations.aws_resources.kinds import BY_MODULE
from moorings.integrations.aws_resources.kinds.dynamodb import TablesSpec
from moorings.integrations.aws_resources.kinds.rds import DatabaseSpec
from moorings.integrations.aws_resources.kinds.sqs import Queue, QueuesSpec
from moorings.integrations.aws_resources.spec import Home, KeyRef
from moorings.integrations.vpc_peerings import components as peering
from tests.unit.test_components import registered_by

out = pulumi.Output.from_input
HOME = Home(account_id="111111111111", region="eu-west-1")
WORK = QueuesSpec(identifier="work", home=HOME, queues=(Queue(name="jobs", full_name="jobs"),))


def routes(name="out", **changes):
    given = {"peering": "pcx-1", "route_table_ids": ["rtb-1"], "destination": "10.2.0.0/16"}
    return peering.PeeringRoutes(name, peering.PeeringRoutesArgs(region="r", **given | changes))


def ingress(**changes):
    given = {"security_group_id": "sg-1", "source": "10.2.0.0/16", "description": "d"}
    return peering.PeeringIngress("in", peering.PeeringIngressArgs(region="r", **given | changes))


def link(requester, accepter):
    one = peering.PeeringSide(vpc_id="a", account_id=out("1"), **requester)
    other = peering.PeeringSide(vpc_id="b", account_id="1", **accepter)
    return peering.VpcPeering("link", peering.VpcPeeringArgs(requester=one, accepter=other))


def cloud_resources(program):
    made = registered_by(lambda: program() and None)
    return {name: inputs for (_, name), inputs in made.items() if inputs}


def test_named_tables_take_outputs_and_two_components_may_use_one_name():
    def program():
        tables = {"main": out("rtb-1"), "private": out("rtb-2")}
        made = routes(route_table_ids=tables, destination=out("10.2.0.0/16"), peering=out("pcx-9"))
        assert list(made.routes) == ["main", "private"]
        routes("back", route_table_ids={"main": "rtb-3"}, destination=out("2001:db8::/56"))

    ipv4 = {"destinationCidrBlock": "10.2.0.0/16", "vpcPeeringConnectionId": "pcx-9"}
    ipv6 = {"destinationIpv6CidrBlock": "2001:db8::/56", "vpcPeeringConnectionId": "pcx-1"}
    assert cloud_resources(program) == {
        "out/main": {"routeTableId": "rtb-1", "region": "r", **ipv4},
        "out/private": {"routeTableId": "rtb-2", "region": "r", **ipv4},
        "back/main": {"routeTableId": "rtb-3", "region": "r", **ipv6},
    }


@pytest.mark.parametrize("source", ["10.2.0.0/16", "2001:db8::/56"])
@pytest.mark.parametrize(
    "traffic",
    [
        {},
        {"protocol": "icmp"},
        {"protocol": "all"},
        {"protocol": "udp", "port": 53, "last_port": 54},
    ],
)
def test_a_named_rule_equals_the_plain_one_and_has_its_name_as_an_alias(source, traffic):
    aliases = []

    def note_aliases(args):
        for alias in args.opts.aliases or ():
            out(alias).apply(lambda known: aliases.append(known.name))

    def named():
        pulumi.runtime.register_stack_transformation(note_aliases)
        given = {key: value if key == "protocol" else out(value) for key, value in traffic.items()}
        ingress(security_group_id={"db": out("sg-1")}, source=out(source), **given)

    [(name, inputs)] = cloud_resources(lambda: ingress(source=source, **traffic)).items()
    try:
        assert cloud_resources(named) == {"in/db": inputs}
    finally:
        pulumi.runtime.get_root_resource()._transformations.remove(note_aliases)
    assert aliases == [name]


def test_regions_and_tags_may_be_outputs():
    def program():
        requester = {"region": out("us-east-1"), "tags": out({"a": "1"}), "kept_tags": out(None)}
        link(requester, {"region": "us-east-1", "tags": {"b": out("2")}})

    request = registered_by(program)["VpcPeeringConnection", "link"]
    assert (request["region"], request["tags"]) == ("us-east-1", {"a": "1", "b": "2"})


def test_ids_may_come_from_a_generator():
    made = cloud_resources(lambda: routes(route_table_ids=(f"rtb-{n}" for n in (1, 2))))
    assert made.keys() == {"rtb-1_10.2.0.0/16", "rtb-2_10.2.0.0/16"}


TABLES = 'route_table_ids={"main": vpc.main_route_table_id}'
GROUP = 'security_group_id={"database": group.id}'
INPUTS = "inputs={aws.sqs.Queue:"
REFUSED = [
    (lambda: routes(route_table_ids=[out("a")]), "`route_table_ids[0]`", TABLES),
    (lambda: routes(route_table_ids=["a", out("b"), out("c")]), "`route_table_ids[1]`", TABLES),
    (lambda: routes(route_table_ids=out(["a"])), "`route_table_ids`", TABLES),
    (lambda: routes(route_table_ids=[f"{out('a')}"]), "formatted into", TABLES),
    (lambda: routes(destination=out("10.2.0.0/16")), "`destination`", TABLES),
    (lambda: routes(route_table_ids={out("a"): "a"}), "is a Pulumi output", "plain text"),
    (lambda: routes(route_table_ids={"a": f"{out('a')}"}), "formatted into", "output itself"),
    (lambda: routes(route_table_ids={"a::b": "a"}), "'a::b'", "without a colon"),
    (lambda: routes(route_table_ids={"a": ["a"]}), "is not an id", '{"main": '),
    (lambda: routes(route_table_ids={"a": "rtb-1", "b": "rtb-1"}), "two names", "Keep one"),
    (lambda: routes(route_table_ids="rtb-1"), "takes a list", '["rtb-1"]'),
    (lambda: routes(destination="10.2.0.1/16"), "not an address range", "10.2.0.0/16"),
    (lambda: routes(out("name")), "`name`", "plain text"),
    (lambda: routes(f"to-{out('name')}"), "`name`", "plain text"),
    (lambda: ingress(security_group_id=out("sg")), "`security_group_id`", GROUP),
    (lambda: ingress(source=out("10.2.0.0/16")), "`source`", GROUP),
    (lambda: ingress(port=out(1)), "`port`", GROUP),
    (lambda: ingress(security_group_id={"a": "a", "b": "b"}), "takes one id", "for each group"),
    (lambda: ingress(protocol=out("tcp")), "`protocol`", "Write tcp"),
    (lambda: ingress(protocol="sctp"), "tcp, udp", "not sctp"),
    (lambda: ingress(description=f"from {out('a')}"), "`description`", "Output.format"),
    (lambda: link({"region": "r", "tags": {"a": f"{out('a')}"}}, {}), "`tags`", "Output.format"),
    (lambda: peering.PeeringDnsArgs(peering="p", side=out("a"), region="r"), "`side`", "Write"),
    (lambda: Home(account_id=out("1"), region="r"), "`Home.account_id`", INPUTS),
    (lambda: KeyRef(arn=f"{out('a')}"), "`KeyRef.arn`", INPUTS),
    (lambda: Queue(name="a", full_name="a", arguments={"policy": out("a")}), ".policy`", INPUTS),
    (lambda: components.Queues("a", WORK.but(identifier=out("a"))), ".identifier`", INPUTS),
    (lambda: components.Queues(f"{out('a')}", WORK), "`name`", "plain text"),
    (lambda: components.Queues("a", WORK, inputs={aws.s3.Bucket: {}}), "not make", "aws:sqs/"),
    (lambda: components.Queues("a", WORK, inputs={"Queue": {}}), "not make", "pulumi_aws class"),
    (
        lambda: components.Queues("a", WORK, inputs={aws.sqs.Queue: {"polcy": "a"}}),
        "no argument `polcy`",
        "`policy`?",
    ),
    (
        lambda: components.Queues("a", WORK, inputs={aws.sqs.Queue: {"policy": f"{out('a')}"}}),
        "formatted into",
        "Output.format",
    ),
]


@pytest.mark.parametrize(("call", "fault", "remedy"), REFUSED)
def test_a_refusal_comes_before_any_resource_and_has_a_remedy(call, fault, remedy):
    def program():
        with pytest.raises(ValueError, match=f"{re.escape(fault)}.*{re.escape(remedy)}"):
            call()

    assert registered_by(program) == {}


@pytest.mark.parametrize("kind", BY_MODULE.values(), ids=BY_MODULE)
def test_every_spec_refuses_an_output(kind):
    def program():
        with pytest.raises(ValueError, match=r"identifier` is a Pulumi output"):
            kind.spec(identifier=out("a"), home=HOME)

    registered_by(program)


def side(region):
    return peering.PeeringSide(vpc_id="a", account_id="1", region=region)


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (
            lambda: peering.PeeringRoutesArgs(
                peering="p", route_table_ids={"a": "a"}, destination=out(""), region="r"
            ),
            "unless it has IPv6",
        ),
        (
            lambda: peering.PeeringIngressArgs(
                security_group_id={"a": "a"}, source="::/0", port=out(0), region="r", description=""
            ),
            "not a TCP port",
        ),
        (
            lambda: peering.VpcPeeringArgs(
                requester=side(out("cn-north-1")), accepter=side("us-east-1")
            ),
            "partitions",
        ),
    ],
)
def test_an_output_is_checked_once_it_is_known(make, fault):
    with pytest.raises(ValueError, match=fault):
        cloud_resources(make)


def test_inputs_carry_outputs_to_a_resource_and_a_password_stays_secret():
    def program():
        given = {"vpc_security_group_ids": [out("sg-1")], "password": out("hunter2")}
        spec = DatabaseSpec(
            identifier="db", home=HOME, arguments={"instance_class": "db.t4g.micro"}
        )
        components.Database("db", spec, inputs={aws.rds.Instance: given})

    made = registered_by(program)["Instance", "db"]
    assert (made["vpcSecurityGroupIds"], made["instanceClass"]) == (["sg-1"], "db.t4g.micro")
    assert pulumi.runtime.rpc.is_rpc_secret(made["password"])
    assert made["password"]["value"] == "hunter2"


def test_queues_and_tables_have_outputs_unless_the_spec_chooses_the_keys():
    keys = {}

    def program():
        arguments = {"hash_key": "id", "attributes": [{"name": "id", "type": "S"}]}
        tables = TablesSpec(
            identifier="t", home=HOME, tables=[{"name": "orders", "arguments": arguments}]
        )
        for name, made in (
            ("queues", components.Queues("a", WORK)),
            ("chosen", components.Queues("b", WORK.but(names_by_key={"url": "jobs"}))),
            ("tables", components.Tables("c", tables)),
        ):
            keys[name] = {key for key in made.outputs if not key.startswith("aws_")}

    registered_by(program)
    assert keys == {
        "queues": {"jobs_url"},
        "chosen": {"url"},
        "tables": {"orders_table", "endpoint"},
    }
