"""Says in words what a change does to data, and what protects a resource from one."""

from collections.abc import Sequence

from pydantic.alias_generators import to_snake

from moorings.contract.resource import Resource
from moorings.integrations.aws_resources import types

_PROTECTIONS = {types.DATABASE: "deletionProtection", types.TABLE: "deletionProtectionEnabled"}


def protection_of(resource: Resource) -> str:
    flag = _PROTECTIONS.get(resource.type)
    if flag and resource.output(flag) is True:
        return f"{_subject(resource)} has {to_snake(flag)} on, and would lose all its data"
    return ""


def caution_for(op: str, resource: Resource, fields: Sequence[str]) -> str:
    """What a create or an update does to data is for `Losses` to say."""
    subject, loss = _subject(resource), types.TYPES[resource.type].loss
    if op == "update" and resource.type == types.DATABASE and "password" in fields:
        return f"updating {subject} changes its password, and the old one stops working"
    if op == "create" and resource.type == types.TOPIC:
        return f"{subject} is gone from the cloud, and gets back only the declared subscriptions"
    if not loss:
        return ""
    if resource.type == types.DATABASE and resource.output("skipFinalSnapshot"):
        loss += ", with no final snapshot"
    if op == "delete":
        return f"deleting {subject} loses {loss}"
    changing = f" (changing: {', '.join(map(to_snake, sorted(fields)))})" if fields else ""
    return f"replacing {subject} loses {loss}{changing}" if op == "replace" else ""


def _subject(resource: Resource) -> str:
    return f"{types.TYPES[resource.type].noun} {resource.name}"
