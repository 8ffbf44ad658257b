"""What qontract-reconcile reads otherwise than it is written: new, adopted and upgraded stacks.

The expected values are those of the Terraform JSON and the Secrets that qontract-reconcile made.
"""

import base64
import json
from unittest.mock import patch

import pytest
import yaml

from moorings.contract.old_state import OldState
from moorings.integrations.aws_resources.integration import AwsResources
from moorings.problems import errors_in
from moorings.publish.templates import render
from tests.support.adoption import old_state
from tests.support.namespaces import POSTGRES, TABLE, UID, Shop, parameters
from tests.support.publishing import sealed

DATABASE = {"id": "orders", "identifier": "orders", "password": "from-the-old-state"}
GROUP = "rds.ParameterGroup", "tuned@us-east-1"
WRITTEN = {
    "log_checkpoints": "on",
    "log_duration": "off",
    "log_lock_waits": "True",
    "checkpoint_completion_target": "0.90",
    "random_page_cost": "1.0",
    "work_mem": "65_536",
}
SENT = dict(zip(WRITTEN, ("true", "false", "true", "0.9", "1", "65536"), strict=True))


def matched(desk, shop, *resources, **outputs):
    old = OldState.parse(json.dumps(old_state(*resources, **outputs)).encode(), "old.tfstate")
    matches = AwsResources().match(desk.context(shop), desk.state, old, ())
    assert errors_in(matches.desired.problems) == ()
    return matches


def adopt(desk, shop, *resources, **outputs):
    """Leaves in the desk's state the records that `adopt` stores."""
    items = {item.key: item for item in matched(desk, shop, *resources, **outputs).desired.items}
    with patch.object(desk, "items", return_value=items):
        desk.apply(shop)


def edit_state(desk, type_name, edit):
    entries = json.loads(json.dumps(desk.state.raw_resources))
    for raw in (raw for raw in entries if raw["type"].endswith(f":{type_name}")):
        edit(raw)
    desk.state = desk.state.edited(entries)


def kept(desk, shop):
    return [p for p in desk.desire(shop).problems if p.code == "kept_as_adopted"]


def group_file(family="postgres15", **values):
    """Returns the text of a parameter group's file, with the values just as they are given."""
    listed = "".join(f"- {{name: {name}, value: {value} }}\n" for name, value in values.items())
    return f"name: tuned\nfamily: {family}\ndescription: tuned\nparameters:\n{listed}"


def with_group(**values):
    shop = Shop()
    return shop.add("rds", "orders", parameter_group=shop.resource("group", group_file(**values)))


def sent(made, key=GROUP):
    return {parameter["name"]: parameter["value"] for parameter in made[key]["parameters"]}


def old_group(**values):
    listed = [{"name": name, "value": value} for name, value in values.items()]
    return "aws_db_parameter_group.tuned", {"id": "tuned", "name": "tuned", "parameter": listed}


def test_a_new_group_gets_the_values_as_yaml_reads_them(desk):
    assert sent(desk.resources(with_group(**WRITTEN))) == SENT
    quoted = {name: f"'{value}'" for name, value in WRITTEN.items()}
    assert sent(desk.resources(with_group(**quoted))) == WRITTEN


def test_a_new_group_gets_no_reading_that_means_something_else(desk):
    written = {"huge_pages": "off", "log_file_mode": "0600", "pair": "1:30", "most": ".inf"}
    shop = with_group(**written)
    path = shop.resource("redis", group_file("redis6.x", activedefrag="yes"))
    made = desk.resources(shop.add("elasticache", "sessions", parameter_group=path))
    assert sent(made) == written
    assert sent(made, ("elasticache.ParameterGroup", GROUP[1])) == {"activedefrag": "yes"}


def test_a_group_without_parameters_and_one_that_yaml_cannot_type(desk):
    empty = Shop().add("rds", "orders", parameter_group=parameters() | {"parameters": []})
    assert sent(desk.resources(empty)) == {}
    odd = with_group(day="2030-13-45", switch="!!bool maybe")
    assert sent(desk.resources(odd)) == {"day": "2030-13-45", "switch": "maybe"}


def test_a_group_that_was_given_its_values_as_written_keeps_them(desk):
    desk.apply(with_group(**{name: f"'{value}'" for name, value in WRITTEN.items()}))
    shop = with_group(**WRITTEN)
    assert (sent(desk.resources(shop)), kept(desk, shop)) == (WRITTEN, [])


def test_an_adopted_group_keeps_its_values_and_a_misread_one_is_named(desk):
    shop, live = with_group(**WRITTEN, log_file_mode="0600"), SENT | {"log_file_mode": "384"}
    adopt(desk, shop, ("aws_db_instance.orders", DATABASE), old_group(**live))
    assert sent(desk.apply(shop)) == live
    [warning] = kept(desk, shop)
    assert (str(warning.origin), warning.is_error) == ("resources/group.yml:11", False)
    assert "`'0600'`" in warning.remedy

    shop = with_group(**WRITTEN, log_file_mode="'0600'")
    assert (sent(desk.resources(shop))["log_file_mode"], kept(desk, shop)) == ("0600", [])


def test_an_unquoted_version_upgrades_no_adopted_database(desk):
    text = yaml.safe_dump(POSTGRES).replace("'15.4'", "15.10")
    shop = Shop()
    shop.add("rds", "orders", defaults=shop.resource("postgres", text))

    def version():
        return desk.resources(shop)["rds.Instance", "orders"]["engineVersion"]

    assert version() == "15.10"
    adopt(desk, shop, ("aws_db_instance.orders", DATABASE | {"engine_version": "15.1"}))
    [warning] = kept(desk, shop)
    assert (version(), "`'15.10'`" in warning.remedy) == ("15.1", True)
    shop.resource("postgres", text.replace("15.10", "'15.10'"))
    assert (version(), kept(desk, shop)) == ("15.10", [])


def test_an_override_under_the_newer_name_changes_no_adopted_cache(desk):
    overrides = {"num_cache_clusters": 3, "description": "Other"}
    shop = Shop().add("elasticache", "resized", overrides=overrides)

    def values(made):
        cache = made["elasticache.ReplicationGroup", "resized"]
        return cache["numCacheClusters"], cache["description"]

    assert values(desk.resources(shop)) == (3, "Other")
    old = {"id": "resized", "num_cache_clusters": 2, "description": "sessions"}
    adopt(desk, shop, ("aws_elasticache_replication_group.resized", old))
    assert values(desk.apply(shop)) == values(desk.resources(shop)) == (2, "sessions")
    assert "`number_cache_clusters`" in kept(desk, shop)[0].remedy

    overrides["number_cache_clusters"] = overrides.pop("num_cache_clusters")
    assert (values(desk.resources(shop)), len(kept(desk, shop))) == ((3, "sessions"), 1)


def test_an_adopted_database_and_its_replica_go_on_publishing_the_name_that_it_has(desk):
    shop = Shop().add("rds", "orders", overrides={"db_name": "other"})
    shop.add("rds", "copy", replica_source="orders")
    adopt(desk, shop, ("aws_db_instance.orders", DATABASE | {"db_name": "orders"}))
    assert desk.apply(shop)["rds.Instance", "orders"]["dbName"] == "orders"
    assert {desk.published(shop, key)["db.name"] for key in ("rds/orders", "rds/copy")} == {
        "orders"
    }


def test_what_moorings_made_from_such_files_stays_as_they_say(desk):
    shop = Shop().add("rds", "orders", overrides={"db_name": "other"}, region="us-west-2")
    before = desk.apply(shop)
    assert before["rds.Instance", "orders"].items() >= {"dbName": "other"}.items()
    assert (desk.resources(shop), kept(desk, shop)) == (before, [])


@pytest.mark.parametrize("regions", [None, ["us-east-1", "us-west-2"], ["us-west-2"]])
def test_an_adopted_topic_stays_in_its_region_and_its_secret_stays_too(desk, regions):
    shop = Shop(supportedDeploymentRegions=regions).add("sns", "west", region="us-west-2")
    old = "aws_sns_topic.west", {"id": "id", "arn": f"arn:aws:sns:us-east-1:{UID}:west"}
    assert [match.import_id for match in matched(desk, shop, old).found] == ["id@us-east-1"]
    adopt(desk, shop, old)
    assert desk.apply(shop)["sns.Topic", "west"]["region"] == "us-east-1"
    assert desk.published(shop, "sns/west") == {
        "aws_region": "us-west-2",
        "endpoint": "https://sns.us-west-2.amazonaws.com",
    }
    assert "`region: us-east-1`" in kept(desk, shop)[0].remedy


@pytest.mark.slow
def test_an_account_without_regions_keeps_every_kind_where_it_is(desk):
    shop, west = Shop(), {"region": "us-west-2"}
    shop.add("s3", "images", **west).add("rds", "orders", parameter_group=parameters(), **west)
    shop.add("sqs", "work", specs=[shop.group("queues", {}, URL="jobs")], **west)
    shop.add("dynamodb", "data", specs=[shop.group("tables", TABLE, T="carts")], **west)
    east = {"arn": f"arn:aws:any:us-east-1:{UID}:thing"}
    bucket = {"arn": "arn:aws:s3:::images", "region": "us-east-1"}
    old = {"aws_s3_bucket.images": bucket, "aws_db_instance.orders": DATABASE | east}
    adopt(
        desk, shop, *(old | {"aws_sqs_queue.jobs": east, "aws_dynamodb_table.carts": east}).items()
    )

    shop["shop"]["supportedDeploymentRegions"] = ["us-east-1", "us-west-2"]
    assert {one.get("region") for one in desk.apply(shop).values()} == {"us-east-1", None}
    assert desk.published(shop, "s3/images")["endpoint"] == "s3.us-west-2.amazonaws.com"
    assert desk.published(shop, "sqs/work")["URL"].startswith("https://sqs.us-west-2.")

    shop.listed("images")["region"] = "us-east-1"
    assert desk.published(shop, "s3/images")["endpoint"] == "s3.us-east-1.amazonaws.com"
    assert len(kept(desk, shop)) == 3


def b64(text):
    return base64.b64encode(text.encode()).decode()


TEMPLATES = {
    "json": '{% b64encode %}{"id": "{{ aws_access_key_id }}"}{% endb64encode %}',
    "lines": "{% b64encode %}[default]\nid = {{ aws_access_key_id }}{% endb64encode %}\n",
    "loop": "{%- for n in ['a', 'b'] %}\n{{ n }} = {{ aws_access_key_id }}\n{%- endfor %}\n",
    "same": '{"id": "{{ aws_access_key_id }}", "path": "C:\\tmp", "é": 1}\n',
}
AS_WRITTEN = {
    "json": b64('{"id": "K"}'),
    "lines": b64("[default]\nid = K") + "\n",
    "loop": "\na = K\nb = K\n",
    "same": '{"id": "K", "path": "C:\\tmp", "é": 1}\n',
}
AS_IT_WAS = AS_WRITTEN | {
    "json": b64(r"{\"id\": \"K\"}"),
    "lines": b64(r"[default]\nid = K") + "\n",
    "loop": "\na = K\n\nb = K\n\n",
}


def test_an_adopted_secret_keeps_its_bytes_until_its_template_is_edited(desk):
    data = dict(TEMPLATES)
    output = {"provider": "generic-secret", "data": data}
    shop = Shop().add("aws-iam-service-account", "robot", output_format=output)

    def secret(**settings):
        [item] = desk.items(shop, **settings).values()
        return render(item.secret.template, {"aws_access_key_id": "K"}, None)

    assert secret() == AS_WRITTEN
    adopt(desk, shop, ("aws_iam_user.robot", {"id": "robot", "name": "robot"}))
    desk.apply(shop)
    assert secret() == secret(light=True) == AS_IT_WAS
    assert [warning.message.split("`")[1] for warning in kept(desk, shop)] == [*TEMPLATES][:3]

    data["json"] += "{# plain #}"
    assert secret() == AS_IT_WAS | {"json": AS_WRITTEN["json"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "theirs", "ours"),
    [
        (None, {"pass": "pa${ss}"}, {"pass": "pa$${ss}"}),
        ({"A": "{{ escaped }}"}, {"A": "one\ntwo"}, {"A": "one\\ntwo"}),
        ({"A": "{{ tls }}"}, {"A": "True"}, {"A": "true"}),
    ],
)
def test_an_adopted_copy_of_a_vault_secret_keeps_its_values(desk, template, theirs, ours):
    vault = desk.vault["secrets/shop/values"] = {"pass": "pa$${ss}", "port": 1}
    vault |= {"escaped": "one\\ntwo", "tls": True} if template else {}
    template = template and template | {"port": "{{ port }}"}
    source = {"path": "secrets/shop/values", "field": "all"}
    shop = Shop().add("secrets-manager", "copy", secret=source, secret_format=template)
    [key], port = theirs, "1" if template else 1

    def content(made):
        return json.loads(made["secretsmanager.SecretVersion", "copy"]["secretString"])

    def import_version(raw):
        value = sealed(json.dumps(theirs | {"port": port}))
        raw["inputs"]["secretString"] = raw["outputs"]["secretString"] = value

    assert content(desk.resources(shop))[key] == ours[key]
    adopt(desk, shop)
    edit_state(desk, "SecretVersion", import_version)
    assert content(desk.apply(shop)) == theirs | {"port": port}
    [warning] = kept(desk, shop)
    assert f"`{key}`" in warning.message
    assert theirs[key] not in repr(warning)

    vault["port"] = 2
    assert content(desk.apply(shop)) == theirs | {"port": type(port)(2)}
    edited = (template or {key: "{{ pass }}"})[key] + "{# plain #}"
    shop.listed("copy")["secret_format"] = {key: edited}
    assert (content(desk.resources(shop)), kept(desk, shop)) == (ours, [])


def test_a_copy_that_was_never_adopted_follows_vault(desk):
    vault = desk.vault["secrets/shop/values"] = {"pass": "pa${ss}"}
    source = {"path": "secrets/shop/values", "field": "all"}
    desk.apply(shop := Shop().add("secrets-manager", "copy", secret=source))
    vault["pass"] = "pa$${ss}"
    version = desk.resources(shop)["secretsmanager.SecretVersion", "copy"]
    assert json.loads(version["secretString"]) == {"pass": "pa$${ss}"}


def test_a_bucket_that_was_built_in_spite_of_its_flag_is_named_at_adoption(desk, line_at):
    shop = Shop().add("s3", "flagged", managed_by_erv2=True).add("s3", "new", managed_by_erv2=True)
    old = "aws_s3_bucket.flagged", {"id": "flagged", "bucket": "flagged"}
    matches = matched(desk, shop, old)
    [warning] = matches.desired.problems
    assert (warning.code, line_at(warning)) == ("left_unmanaged", "managed_by_erv2: true")
    assert (matches.found, warning.items) == ([], ("flagged-s3",))
    assert ("alder", "store", "flagged-s3") in matches.desired.spared_secrets

    del shop.listed("flagged")["managed_by_erv2"]
    assert "flagged@us-east-1" in {match.import_id for match in matched(desk, shop, old).found}


def test_a_rule_with_one_tag_keeps_the_form_that_terraform_gave_it(desk):
    rule = {"id": "cold", "enabled": True, "tags": {"tier": "cold"}, "expiration": {"days": 30}}
    desk.apply(shop := Shop().add("s3", "one-tag", defaults={"lifecycle_rules": [rule]}))
    joined = {"and": {"tags": {"tier": "cold"}}}
    name = "BucketLifecycleConfiguration"
    edit_state(desk, name, lambda raw: raw["outputs"]["rules"][0].update(filter=joined))
    assert desk.resources(shop)[f"s3.{name}", "one-tag"]["rules"][0]["filter"] == joined


def test_an_imported_group_may_have_its_description_only_as_an_output(desk):
    group = parameters() | {"description": "Managed by Terraform"}
    desk.apply(shop := Shop().add("rds", "orders", parameter_group=group))
    edit_state(desk, "ParameterGroup", lambda raw: raw["inputs"].pop("description"))
    assert desk.codes(shop) == set()
    group["description"] = "Another"
    assert desk.codes(shop) == {"group_in_use"}


def test_of_two_databases_that_notify_one_topic_the_old_state_has_one(desk):
    shop, events = Shop().add("sns", "news"), [{"destination": "news"}]
    for name in ("first", "second"):
        shop.add("rds", name, event_notifications=events)
    address = "aws_db_event_subscription.news_None_aws_db_event_subscription"
    [match] = matched(desk, shop, (address, {"id": "x", "source_ids": ["second"]})).found
    assert match.key.name.startswith("second_")


def test_an_adopted_replica_of_a_replica_works_and_a_new_one_is_refused(desk, line_at):
    shop = Shop().add("rds", "orders").add("rds", "middle", replica_source="orders")
    shop.add("rds", "last", replica_source="middle")
    [problem] = errors_in(desk.desire(shop).problems)
    assert (problem.items, line_at(problem)) == (("last-rds",), "replica_source: middle")
    assert problem.remedy == "Write `replica_source: orders`."

    old = ("aws_db_instance.orders", DATABASE), ("aws_db_instance.last", {"id": "last"})
    adopt(desk, shop, *old, **{"last-rds__db_name": ""})
    assert desk.apply(shop)["rds.Instance", "last"]["replicateSourceDb"] == "middle"
    last, first = (desk.published(shop, f"rds/{name}") for name in ("last", "orders"))
    assert (last["db.name"], last["db.password"]) == ("", first["db.password"])
    assert "`output_resource_db_name: orders`" in kept(desk, shop)[0].remedy
