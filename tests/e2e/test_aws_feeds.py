"""A domain, a stream and a log group that feed it, on the real provider."""

import base64
import hashlib
import json
import shutil

from tests.support.adoption import adopt
from tests.support.archives import listed, zipped
from tests.support.feeds import ARCHIVES, LOGIN, LOGIN_PATH, SHARING, in_terraform, with_feeds
from tests.support.isolation import break_every_entry
from tests.support.namespaces import started
from tests.support.publishing import Inside
from tests.support.tofu import Tofu

ONLY = "--only=aws-resources"
ENTRIES = ("search-elasticsearch", "audit-cloudwatch", "clicks-kinesis")
FUNCTIONS = ("audit-lambda", "clicks-lambda")


def rig_with_feeds(rig_for):
    rig = started(rig_for(with_feeds()))
    rig.vault.post(LOGIN_PATH.replace("/", "/data/", 1), json={"data": LOGIN}).raise_for_status()
    rig.fleet.defaults("search")["vpc_options"]["subnet_ids"] = [rig.cloud.ids["subnet:search"]]
    return rig.save()


def use_archive(rig, machine, text):
    (folder := rig.sandbox.folder / machine).mkdir(exist_ok=True)
    rig.env["MOORINGS_LAMBDA_ARCHIVES"] = json.dumps(listed(folder, *ARCHIVES, text=text))
    return folder / f"{text}.zip"


def code_of(rig):
    client = rig.cloud.client("lambda", "shop")
    return {client.get_function(FunctionName=n)["Configuration"]["CodeSha256"] for n in FUNCTIONS}


def checksum(text):
    return base64.b64encode(hashlib.sha256(zipped(text)).digest()).decode()


def test_create_update_and_delete(rig_for):
    rig = rig_with_feeds(rig_for)
    shop, store = rig.fleet, Inside(rig.sandbox.clusters["alder"], "store")
    es, kinesis, logs, functions, iam, secrets = (
        rig.cloud.client(name, "shop")
        for name in ("es", "kinesis", "logs", "lambda", "iam", "secretsmanager")
    )

    # The plan is made on one machine, and applied on another that has the file elsewhere.
    first, plan = use_archive(rig, "reviewing", "one"), rig.cwd / "plan.json"
    assert "service-linked role" in rig.preview(ONLY, f"--out={plan}").said("done_first")
    shutil.rmtree(first.parent)
    use_archive(rig, "applying", "one")
    rig.kill_and_repair("aws-resources.shop", "^POST .*/event-source-map", ONLY, f"--plan={plan}")
    assert ("create", "EventSourceMapping") not in rig.apply(ONLY).changes
    stored = plan.read_text() + b"".join(rig.backend_files().values()).decode(errors="replace")
    assert not [word for word in ("reviewing", "applying", "pulumi-asset") if word in stored]

    domain = es.describe_elasticsearch_domain(DomainName="search")["DomainStatus"]
    endpoint, secret = domain["Endpoints"]["vpc"], store.data("search-elasticsearch")
    assert (secret["endpoint"], secret["vpc_id"], secret["master_user_password"]) == (
        f"https://{endpoint}",
        rig.cloud.ids["vpc:search"],
        rig.cloud.master_users()["search"]["MasterUserPassword"],
    )
    assert json.loads(secrets.get_secret_value(SecretId="qrtf/es/search")["SecretString"]) == LOGIN
    assert code_of(rig) == {checksum("one")}
    for name in FUNCTIONS:
        function = functions.get_function(FunctionName=name)["Configuration"]
        assert function["Environment"]["Variables"]["es_endpoint"] == endpoint
        for key in ("SubnetIds", "SecurityGroupIds"):
            assert function["VpcConfig"][key] == domain["VPCOptions"][key]
    [subscription] = logs.describe_subscription_filters(logGroupName="audit")["subscriptionFilters"]
    assert subscription["destinationArn"].endswith(":audit-lambda")
    [mapping] = functions.list_event_source_mappings()["EventSourceMappings"]
    assert mapping["StartingPositionTimestamp"].timestamp() == 1769846400
    assert (
        json.loads(kinesis.get_resource_policy(ResourceARN=mapping["EventSourceArn"])["Policy"])
        == SHARING
    )
    rig.assert_converged(ONLY)

    # A colleague's changes: those that no file declares stay, and the code does not.
    custom = {"CustomEndpointEnabled": True, "CustomEndpoint": "search.example.com"}
    es.update_elasticsearch_domain_config(DomainName="search", DomainEndpointOptions=custom)
    kinesis.increase_stream_retention_period(StreamName="clicks", RetentionPeriodHours=48)
    functions.update_function_code(FunctionName="audit-lambda", ZipFile=zipped("by hand"))
    drift = rig.run("drift", ONLY, "--format=json", expect=None).stack_drift("shop")
    assert {(one["subject"], one["field"].partition(".")[0]) for one in drift} == {
        ("audit-lambda", "codeSha256"),
        ("clicks", "retentionPeriod"),
        ("search", "domainEndpointOptions"),
    }

    use_archive(rig, "applying", "two")
    renewed = LOGIN | {"master_user_password": "Second-pass-2"}
    rig.vault.post(LOGIN_PATH.replace("/", "/data/", 1), json={"data": renewed})
    shop.defaults("search")["ebs_options"]["volume_size"] = 20
    del shop.defaults("search")["advanced_options"]
    shop.listed("search")["publish_log_types"] = ["ES_APPLICATION_LOGS"]
    shop.defaults("clicks")["batch_size"] = 500
    rig.save().apply(ONLY, "--enable-deletion")
    domain = es.describe_elasticsearch_domain(DomainName="search")["DomainStatus"]
    assert domain["EBSOptions"]["VolumeSize"] == 20
    assert domain["AdvancedOptions"]["indices.query.bool.max_clause_count"] == "1024"
    published = {name: one["Enabled"] for name, one in domain["LogPublishingOptions"].items()}
    assert published == {"ES_APPLICATION_LOGS": True, "INDEX_SLOW_LOGS": False}
    assert custom.items() <= domain["DomainEndpointOptions"].items()
    assert rig.cloud.master_users()["search"]["MasterUserPassword"] == "Second-pass-2"
    assert store.data("search-elasticsearch")["master_user_password"] == "Second-pass-2"
    stream = kinesis.describe_stream_summary(StreamName="clicks")["StreamDescriptionSummary"]
    assert stream["RetentionPeriodHours"] == 48
    assert functions.get_event_source_mapping(UUID=mapping["UUID"])["BatchSize"] == 500
    assert code_of(rig) == {checksum("two")}
    assert rig.preview(ONLY).changes == []

    # The stream comes back with its ARN, so the mapping's planned replacement is not needed.
    kinesis.delete_stream(StreamName="clicks")
    assert ("replace", "EventSourceMapping") in rig.preview(ONLY, expect=3).changes
    applied = rig.apply(ONLY, "--enable-deletion")
    assert "mapping clicks-lambda stays" in applied.said("not_replaced")
    assert {op for op, _ in applied.changes} == {"create"}
    assert kinesis.list_streams()["StreamNames"] == ["clicks"]
    assert rig.preview(ONLY).changes == []

    break_every_entry(rig, store, ONLY)

    # A deletion needs no archive.
    del rig.env["MOORINGS_LAMBDA_ARCHIVES"]
    shop.drop("search", "audit", "clicks", "newcomer")
    rig.save().apply(ONLY, "--enable-deletion")
    assert rig.cloud.master_users() == {}
    assert kinesis.list_streams()["StreamNames"] == functions.list_functions()["Functions"] == []
    assert logs.describe_log_groups()["logGroups"] == []
    assert logs.describe_resource_policies()["resourcePolicies"] == []
    paths = {role["Path"] for role in iam.list_roles()["Roles"]}
    assert paths == {"/aws-service-role/es.amazonaws.com/"}
    seen = "".join(rig.transcript) + b"".join(rig.backend_files().values()).decode(errors="replace")
    assert not [word for word in ("First-pass-1", "Second-pass-2") if word in seen]


def test_adoption_changes_nothing(rig_for):
    rig = rig_with_feeds(rig_for)
    # qontract-reconcile cannot make a feed that starts at a time.
    for key in ("starting_position", "starting_position_timestamp"):
        del rig.fleet.defaults("clicks")[key]
    rig.save()
    archive = use_archive(rig, "here", "one")
    tofu = Tofu(rig, "shop").apply(in_terraform(rig.cloud.ids["subnet:search"], str(archive)))
    rig.cloud.forget_calls()

    # With no state, all is found but the access keys, and the domain is given its login again.
    items = [f"--item={name}" for name in ENTRIES]
    foreseen = adopt(rig, "--live", "--dry-run", *items).stack("shop")["first_apply"]["changes"]
    assert {(one["op"], one["title"]) for one in foreseen} == {
        ("create", "access key audit"),
        ("create", "access key clicks"),
        ("update", "domain search"),
        ("update", "secret qrtf-es-search"),  # Its recovery window, which only a state holds.
    }

    found = adopt(rig, "--from", tofu.state_file).stack("shop")
    assert found["first_apply"]["changes"] == [], json.dumps(found["first_apply"]["changes"])
    left = [one["address"] for one in found["only_in_old_state"]]
    assert (left, found["only_in_inventory"]) == (["aws_iam_service_linked_role.elasticsearch"], [])
    assert rig.apply(ONLY).changes == []
    assert rig.cloud.writes() == []
    store, published = Inside(rig.sandbox.clusters["alder"], "store"), {}
    for name in ENTRIES:
        published |= {f"{name}__{key}": value for key, value in store.data(name).items()}
    assert published == {name: one["value"] for name, one in tofu.state["outputs"].items()}
