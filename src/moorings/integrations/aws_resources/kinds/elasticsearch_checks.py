"""What AWS would refuse of a domain."""

import re

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.entry import Entry
from moorings.integrations.aws_resources.kinds.elasticsearch_values import (
    ElasticsearchValues,
    Nodes,
    Volumes,
)
from moorings.integrations.aws_resources.objections import Objection, Objections, outside, within

_WITHOUT_DISKS = re.compile(r"(t[23]|[cmr][45]|[cmr][678]g)\..*")
_PRINCIPAL = re.compile(r"arn:aws[a-z-]*:iam::\d{12}:(root|(user|role)/[!-~]+)")


def objections(entry: Entry, values: ElasticsearchValues, key: ResourceKey) -> Objections:
    nodes, volumes = values.cluster_config, values.ebs_options
    if values.elasticsearch_version is None:
        message = "without `elasticsearch_version`, a new domain would get version 1.5"
        yield Objection("elasticsearch_version", message, "Set it in the defaults.", (key,))
    if "cluster_config" in values.model_fields_set:
        yield from within(entry.block("cluster_config"), _of_nodes(nodes, key))
    if volumes:
        yield from within(entry.block("ebs_options"), _of_volumes(volumes))
    if not (volumes and volumes.ebs_enabled) and _WITHOUT_DISKS.fullmatch(nodes.instance_type):
        message = f"{nodes.instance_type} has no storage of its own"
        yield Objection("ebs_options", message, "Give `ebs_options` a `volume_size`.", (key,))
    if (subnets := len(values.vpc_options.subnet_ids)) != nodes.zones:
        message = f"`subnet_ids` lists {subnets}, and the domain's zones need {nodes.zones}"
        remedy = "List one subnet for each zone, or change the zones in `cluster_config`."
        yield from within(entry.block("vpc_options"), [Objection("subnet_ids", message, remedy)])
    if "snapshot_options" in values.model_fields_set:
        hour = outside(values.snapshot_options, automated_snapshot_start_hour=(0, 23))
        yield from within(entry.block("snapshot_options"), hour)
    yield from _of_access_control(values)


def warn(entry: Entry, values: ElasticsearchValues) -> None:
    """Warns of defaults that do not go together. qontract-reconcile has the same ones."""
    nodes = values.cluster_config
    masters = [nodes.dedicated_master_type] if nodes.dedicated_master_enabled else []
    if small := next((t for t in (nodes.instance_type, *masters) if t.startswith("t2.")), None):
        wanted = {
            "encryption at rest": values.encrypt_at_rest.enabled,
            "warm nodes": nodes.warm_enabled,
        }
        if lacking := " or ".join(what for what, is_on in wanted.items() if is_on):
            message = f"{entry.identifier}: AWS does not offer {lacking} with {small}"
            remedy = "Set `instance_type` and `dedicated_master_type` in `cluster_config`."
            entry.warn(entry.at("cluster_config", "defaults"), message, remedy, "likely_refused")
    if values.auth and values.advanced_security_options:
        message = "`advanced_security_options` has no effect beside `auth`"
        entry.warn(entry.at("advanced_security_options"), message, "Remove it.")


def _of_nodes(nodes: Nodes, key: ResourceKey) -> Objections:
    yield from outside(nodes, instance_count=(1, 1002))
    if nodes.zone_awareness_enabled and nodes.zones not in (2, 3):
        message = f"AWS refuses {nodes.zones} availability zones"
        yield Objection("zone_awareness_config", message, "Use 2 or 3.")
    elif nodes.zones == 2 and nodes.instance_count % 2:
        message = "two availability zones need an even `instance_count`"
        yield Objection("instance_count", message, "Add a node, or use three zones.", (key,))
    if nodes.dedicated_master_enabled:
        yield from outside(nodes, dedicated_master_count=(2, 5))
    if nodes.warm_enabled:
        yield from outside(nodes, warm_count=(2, 150))
        if not nodes.dedicated_master_enabled:
            message = "warm nodes need dedicated masters"
            yield Objection("warm_enabled", message, "Set `dedicated_master_enabled: true`.")
    if nodes.cold_storage_options.enabled and not nodes.warm_enabled:
        message = "cold storage needs warm nodes"
        yield Objection("cold_storage_options", message, "Set `warm_enabled: true`.")


def _of_volumes(volumes: Volumes) -> Objections:
    if volumes.ebs_enabled and volumes.volume_size is None:
        yield Objection("volume_size", "`ebs_options` has no `volume_size`", "Set it, in GiB.")


def _of_access_control(values: ElasticsearchValues) -> Objections:
    auth, old = values.auth, values.advanced_security_options
    at = "auth" if auth else "advanced_security_options"
    if auth and bool(auth.admin_user_arn) == bool(auth.admin_user_credentials):
        message = "`auth` needs either `admin_user_arn` or `admin_user_credentials`"
        yield Objection(at, message, "Give it one of them.")
    elif auth and auth.admin_user_arn and not _PRINCIPAL.fullmatch(auth.admin_user_arn):
        message = f"`{auth.admin_user_arn[:120]}` is not the ARN of an IAM user or role"
        yield Objection(at, message, "Write one such as arn:aws:iam::111122223333:role/admin.")
    elif not auth and old and old.enabled and not old.master_user_options:
        message = "fine-grained access control needs a master user"
        yield Objection(at, message, "Write `auth` in place of this block.")
    needed = {
        "encrypt_at_rest": values.encrypt_at_rest.enabled,
        "node_to_node_encryption": values.node_to_node_encryption.enabled,
        "domain_endpoint_options": values.domain_endpoint_options.enforce_https,
    }
    for name, is_on in needed.items() if auth or (old and old.enabled) else ():
        if not is_on:
            message = f"`{at}` needs HTTPS and both kinds of encryption"
            yield Objection(name, message, "Turn this one on.")
