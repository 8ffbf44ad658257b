"""Holds the rules for removed arguments against the real provider's schema and plans."""

import typing

import pytest
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from moorings.integrations.aws_resources.argument_paths import as_stored, root, value_at
from moorings.integrations.aws_resources.arguments import spellings
from moorings.integrations.aws_resources.kinds import BY_MODULE, TYPES
from moorings.integrations.aws_resources.kinds.dynamodb import TABLE
from moorings.integrations.aws_resources.kinds.sqs import QUEUE
from moorings.integrations.aws_resources.removals import Default
from tests.support.namespaces import Desk, every_kind, policy, short_type
from tests.support.provider import real_provider

pytestmark = pytest.mark.slow

ALWAYS_SENT = {"id", "name", "region", "identifier", "bucket", "apply_immediately"}
NEED_NO_RULE = {
    "aws_s3_bucket": {"request_payer", "website"},  # Set through resources of their own.
    "aws_s3_bucket_lifecycle_configuration": {
        *("rules.filter.prefix", "rules.filter.and.prefix", "rules.transitions.days"),  # Sent.
        *("rules.prefix", "rules.expiration.days"),
        "rules.expiration.expired_object_delete_marker",  # The provider resets these three.
    },
    "aws_s3_bucket_website_configuration": {"routing_rules"},  # Sent as routing_rule_details.
    "aws_security_group": {"vpc_id"},  # Always sent.
    "aws_vpc_endpoint": {"subnet_ids"},  # Set through resources of their own.
    # Moorings always sends these, or files must give them.
    "aws_autoscaling_group": {"vpc_zone_identifiers"},
    "aws_lb_listener": {"default_actions.fixed_response.status_code", "protocol", "ssl_policy"},
    "aws_lb_listener_rule": {"actions.fixed_response.status_code"},
    "aws_lb_target_group": {
        *("health_check.path", "health_check.timeout", "protocol_version"),
        "ip_address_type",  # Files set only the load balancer's.
    },
    "aws_acm_certificate": {"domain_name"},  # Without it, the entry has another resource.
    "aws_kms_key": {"description"},  # Moorings has a default of its own.
    "aws_iam_role": {"inline_policies"},  # See `had_inline_policy`.
    "aws_dynamodb_table": {
        *("attributes", "global_table_witness.region_name"),  # Files must give these.
        "stream_view_type",  # It ends with the stream.
    },
    "aws_lambda_event_source_mapping": {"parallelization_factor"},  # Sent.
    "aws_elasticsearch_domain": {
        "advanced_options",  # See `withdrawn_options`.
        "cluster_config.cold_storage_options.enabled",  # Its block has the rule.
        *("cluster_config", "domain_endpoint_options", "ebs_options.volume_type"),  # Sent.
        *("encrypt_at_rest", "node_to_node_encryption"),  # Sent.
    },
}
REPLACED_WITH_CONSENT = {
    "aws_sqs_queue": {"fifo_queue"},
    "aws_sns_topic": {"fifo_topic"},
    "aws_msk_cluster": {"broker_node_group_info"},
    "aws_dynamodb_table": {"range_key", "local_secondary_indexes"},
    "aws_elasticsearch_domain": {"vpc_options"},
}
"""These say what the resource is, so a file without them means another."""
BASE = {
    TABLE: {
        "name": "table",
        "hashKey": "7.1",
        "attributes": [{"name": "7.1", "type": "S"}],
        "billingMode": "PAY_PER_REQUEST",
    },
    QUEUE: {"name": "queue.fifo", "fifoQueue": True},
    "aws:lb/targetGroup:TargetGroup": {"port": 443, "protocol": "TCP", "vpcId": "vpc-1"},
    "aws:ec2/vpcEndpoint:VpcEndpoint": {"vpcEndpointType": "Interface"},
    "aws:kinesis/stream:Stream": {"name": "stream", "shardCount": 1},
}
NEVER_REMOVED = {
    "aws_api_gateway_integration": {"http_method", "integration_http_method", "type"},
    "aws_lb": {"load_balancer_type"},
    "aws_lb_target_group": {"port", "protocol", "target_type", "vpc_id"},
    "aws_vpc_endpoint": {"service_name", "vpc_endpoint_type", "vpc_id"},
}
"""Files must give these, or Moorings sends them."""
CHOICES = {
    "prevent_user_existence_errors": "ENABLED",
    "allowed_oauth_flows": ["code"],
    "explicit_auth_flows": ["ALLOW_CUSTOM_AUTH"],
}
"""Samples for arguments whose values the provider checks as it plans."""


@pytest.fixture(scope="module")
def provider():
    with real_provider() as started:
        yield started


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The arguments that the components send, by short type. Some have another name in files."""
    shop = every_kind()
    shop.listed("alerts")["inline_policy"] = policy("sns:Publish", Principal="*")
    names = {}
    for (kind, _), inputs in Desk(tmp_path_factory.mktemp("sent")).resources(shop).items():
        names.setdefault(kind, set()).update(inputs)
    return names


def keys_in(annotation):
    """Every key of a model and of the models inside it, but for those that have no effect."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if name not in getattr(annotation, "IGNORED", ()):
                yield from (*spellings(name, field), *keys_in(field.annotation))
    for inner in typing.get_args(annotation):
        yield from keys_in(inner)


def file_keys(token):
    """What files can say to the kind that owns the type."""
    owners = [kind for kind in BY_MODULE.values() if token in kind.types]
    models = [m for kind in owners for m in (getattr(kind, "values", None), *kind.files.values())]
    return {key for model in models for key in keys_in(model)}


def snake(field):
    """Pulumi's name for it, as a path spells it."""
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in field.pulumi)


def members(shape):
    return members(shape.element) if shape.element else shape.fields


def computed(fields, keys, above=""):
    for field in (field for field in fields if field.settable):
        is_settable = {field.terraform, snake(field), field.pulumi} & keys
        if field.computed and is_settable and field.terraform not in ALWAYS_SENT:
            yield above + snake(field)
        if field.block and (is_settable or field.terraform in ("filter", "and")):
            yield from computed(members(field.shape), keys, f"{above}{snake(field)}.")


def sample(shape, name=""):
    if name in CHOICES:
        return CHOICES[name]
    if shape.kind == "object":
        return {f.pulumi: sample(f.shape) for f in shape.fields if f.settable}
    if shape.kind in ("list", "set"):
        return sample(shape.item) if shape.flattened else [sample(shape.item)]
    if shape.sdk_scalar is bool or shape.kind == "bool":
        return True
    return {"number": 77, "map": {"a": "b"}}.get(shape.kind, "{}" if "policy" in name else "7.1")


def base_of(token):
    return ({"region": "us-east-1"} if TYPES[token].is_regional else {}) | BASE.get(token, {})


def unanswered(token, names):
    of = TYPES[token]
    return {*names} - of.on_removal.keys() - NEED_NO_RULE.get(of.terraform, set())


def test_each_optional_and_computed_argument_that_a_file_can_set_has_a_rule(provider, sent):
    missing = {}
    for token, of in TYPES.items():
        keys = file_keys(token) | sent.get(short_type(token), set())
        # A bucket's inline blocks have the files' names, and are never sent.
        fields = [f for f in provider.shape(token).fields if not (f.block and "bucket:" in token)]
        missing[of.terraform] = unanswered(token, computed(fields, keys))
    assert {name: paths for name, paths in missing.items() if paths} == {}


def test_no_removed_block_is_ignored_and_no_removal_replaces_unsaid(provider):
    """The schema tells neither which blocks are computed nor what forces a replacement."""
    ignored, replacing = {}, {}
    for token, of in TYPES.items():
        if not (of.is_store or of.on_removal) or token.startswith("aws:s3/"):
            continue
        keys = file_keys(token) - ALWAYS_SENT - {"tags", "timeouts", "replication_group_id"}
        keys -= NEVER_REMOVED.get(of.terraform, set())
        for field in provider.shape(token).fields:
            if field.terraform not in keys or field.computed or not field.settable:
                continue
            name, base = snake(field), base_of(token)
            if name in ("attributes", "billing_mode", "shard_count"):
                continue
            base.pop(field.pulumi, None)
            value = sample(field.shape, name)
            changes, forcing = provider.plan(token, base | {field.pulumi: value}, base)
            if field.block and changes.get(field.pulumi, value) and unanswered(token, [name]):
                ignored.setdefault(of.terraform, set()).add(name)
            is_kept = name in of.reset or name == "storage_encrypted"  # Its component keeps it.
            if field.pulumi in forcing and not (is_kept and name in of.on_removal):
                replacing.setdefault(of.terraform, set()).add(name)
    assert (ignored, replacing) == ({}, REPLACED_WITH_CONSENT)


def test_each_rule_names_an_argument_of_the_provider(provider):
    def paths(fields, above=""):
        for field in fields:
            yield above + snake(field)
            yield from paths(members(field.shape), f"{above}{snake(field)}.")

    for token, of in TYPES.items():
        assert {*of.on_removal, *of.reset} <= {*paths(provider.shape(token).fields)}, token


def test_the_provider_plans_each_plain_default_as_an_update_in_place(provider):
    for token, of in TYPES.items():
        fields = {field.pulumi: field for field in provider.shape(token).fields}
        for name, rule in of.on_removal.items():
            if not isinstance(rule, Default) or name != root(name):
                continue
            key, base = to_camel(name), base_of(token)
            other = False if rule.value is True else sample(fields[key].shape, name)
            default = as_stored(rule.value)
            changes, forcing = provider.plan(token, base | {key: other}, base | {key: default})
            inner = f".{next(iter(default))}" if isinstance(default, dict) else ""
            assert value_at(changes, key + inner) == value_at({key: default}, key + inner), name
            assert key not in forcing, name
