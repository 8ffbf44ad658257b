"""Finds the policies, keys and settings that a managed resource has and no file declares.

An update's refresh takes these into the state, so they are compared with what is declared.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from moorings.contract.resource import Resource, masked
from moorings.contract.statements import listed, policy_in
from moorings.integrations.aws_resources import iam
from moorings.integrations.aws_resources.argument_paths import value_at
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.drift_fields import (
    left_to_others,
    opens_bucket,
    undeclared_documents,
)
from moorings.integrations.aws_resources.kinds import TYPES, endpoint_types
from moorings.integrations.aws_resources.spec import Spec
from moorings.integrations.aws_resources.trails import calls_for

_NOT_SET: tuple[object, ...] = (None, "", [], {}, "BucketOwner")


class Addition(NamedTuple):
    noun: str
    value: Any
    calls: str = ""
    named_as: str = ""
    """With `calls`, as in `Trail`."""


def additions(
    cloud: Cloud, spec: Spec, live: Resource, held: Sequence[Resource]
) -> Iterator[Addition]:
    """Yields what was added to `live`. `held` are its item's resources, as in the state."""
    [stored] = (resource for resource in held if resource.key == live.key)
    mirrors, ignored = TYPES[live.type].mirrors, left_to_others(spec, stored)
    shown = {name: masked(value) for name, value in live.outputs.items() if name not in ignored}
    if live.type == iam.USER:
        yield from _of_user(cloud, spec, live.output("name"), held)
    elif live.type == iam.ROLE:
        ours = _attached(held, "role", live.output("name"))
        for arn in sorted({*shown.get("managedPolicyArns", ())} - ours):
            yield Addition("attached policy", arn, named_as=arn)
        if "inlinePolicies" in undeclared_documents(stored):
            own = {one.output("name") for one in held if one.type == iam.ROLE_POLICY}
            names = (one.get("name") for one in shown.get("inlinePolicies", ()))
            for name in (name for name in names if name and name not in own):
                yield Addition("inline policy", name, named_as=name)
    elif live.type == endpoint_types.GROUP:
        for way in sorted(undeclared_documents(stored) & {"ingress", "egress"}):
            yield from _group_rules(way, shown.get(way) or (), held)
    else:
        managed = {resource.type for resource in held}
        for name, token in mirrors.items():
            if token not in managed and name != "policy" and _is_set(name, shown.get(name)):
                yield Addition(TYPES[token].noun, shown[name], calls_for(token))
        for grant in (one for one in shown.get("grants") or () if opens_bucket(stored, one)):
            yield Addition("public grant", grant, "Acl$")
        if "policy" in undeclared_documents(stored) and mirrors.get("policy") not in managed:
            found = _statements(shown.get("policy"), spec)
            is_endpoint = live.type == endpoint_types.ENDPOINT
            yield from (one for one in found if not (is_endpoint and _admits_all(one.value)))


def _group_rules(way: str, live: Iterable[Any], held: Sequence[Resource]) -> Iterator[Addition]:
    """Yields what a security group lets through, beyond the rules that are resources."""

    def openings(rule: Mapping[str, Any]) -> set[str]:
        lists = ("cidrBlocks", "ipv6CidrBlocks", "prefixListIds", "securityGroups")
        ends = [end for name in lists for end in rule.get(name) or ()]
        ports = "-".join(f"{rule.get(name) or 0:.0f}" for name in ("fromPort", "toPort"))
        ends += ["self"] if rule.get("self") else []
        return {f"{rule.get('protocol')} {ports} {end}" for end in ends}

    ours = (one for one in held if one.type == endpoint_types.RULE and one.input("type") == way)
    declared = {opening for one in ours for opening in openings(one.inputs)}
    for opening in sorted({opening for rule in live for opening in openings(rule)} - declared):
        yield Addition(f"{way} rule", opening, f"AuthorizeSecurityGroup{way.title()}")


def _admits_all(statement: Mapping[str, Any]) -> bool:
    """Returns True for the policy that AWS gives a new VPC endpoint."""
    is_for_all = all(listed(statement.get(name)) == ["*"] for name in ("Action", "Resource"))
    return bool(is_for_all and statement.get("Effect") == "Allow" and "Condition" not in statement)


def _is_set(name: str, value: Any) -> bool:
    """Returns False for what AWS gives every new bucket."""
    if value in _NOT_SET:
        return False
    if name == "serverSideEncryptionConfiguration":
        algorithm = value_at(value, "rule.applyServerSideEncryptionByDefault.sseAlgorithm")
        return bool(algorithm != "AES256")
    return name != "versioning" or bool(value_at(value, "enabled"))


def _statements(policy: Any, spec: Spec) -> Iterator[Addition]:
    for statement in (policy_in(policy) or {}).get("Statement", ()):
        if not _is_default(statement, spec):
            yield Addition("policy statement", statement, "Policy|Attributes|Permission")


def _is_default(statement: dict[str, Any], spec: Spec) -> bool:
    """Returns True for what AWS gives a new key or topic, which admits only its own account."""
    account_id, principal = spec.home.account_id, statement.get("Principal")
    conditions = statement.get("Condition", {})
    if statement.get("Effect") != "Allow":
        return False
    if conditions == {"StringEquals": {"AWS:SourceOwner": account_id}}:
        return principal in ("*", {"AWS": "*"})
    is_root = principal == {"AWS": spec.home.arn("iam", "root", "")}
    return is_root and not conditions and listed(statement.get("Action")) == ["kms:*"]


def _of_user(cloud: Cloud, spec: Spec, user: str, held: Sequence[Resource]) -> Iterator[Addition]:
    def each(action: str, listed_at: str) -> Iterator[Any]:
        return cloud.pages("iam", action, cloud.region, listed_at, {"UserName": user})

    ours = _attached(held, "user", user)
    for policy in each("ListAttachedUserPolicies", "AttachedPolicies"):
        if (arn := policy["PolicyArn"]) not in ours:
            yield Addition("attached policy", arn, named_as=arn)
    for name in each("ListUserPolicies", "PolicyNames"):
        yield Addition("inline policy", name, named_as=name)
    for group in each("ListGroupsForUser", "Groups"):
        yield Addition("group", group["GroupName"], named_as=group["GroupName"])
    # A retired key works until every Secret has its successor.
    known = iam.retired_keys(spec) | {one.id for one in held if one.type == iam.ACCESS_KEY}
    for key_id, is_active in cloud.access_keys(user).items():
        if is_active and key_id not in known:
            yield Addition("access key", key_id, "AccessKey")


def _attached(held: Sequence[Resource], to: str, name: str) -> set[str]:
    return {one.input("policyArn") for one in held if one.input(to) == name} - {None}
