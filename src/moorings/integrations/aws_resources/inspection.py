"""Looks up a stack's resources by name, for `drift` and `repair`."""

from moorings.context import Context
from moorings.contract.integration import Drift
from moorings.contract.keys import Scope
from moorings.contract.names import unit_in
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources.cloud import Cloud, can_find, cloud_name_of
from moorings.integrations.aws_resources.desire import cloud_of
from moorings.integrations.aws_resources.item import items_in
from moorings.integrations.aws_resources.spec import Home, Part
from moorings.inventory.identity import partition_of
from moorings.support.concurrency import attempt_each, unwrap


def locate(context: Context, resource: Resource, scope: Scope) -> str | None:
    """None too for what has no name: a setting or an attachment can simply be made again."""
    if not can_find(resource.type):
        return None
    name = cloud_name_of(resource)
    region = resource.input("region") or scope.region
    home = Home(account_id=scope.id, region=region, partition=partition_of(region))
    return Cloud(context.aws, scope.identity).find(Part(*resource.key, name), home)


def missing(context: Context, state: StackState) -> list[Drift]:
    """Changed settings take the provider to see, so they show in a preview and not here."""
    named = {
        part: item
        for item in items_in(state)
        for part in item.spec.parts()
        if part.cloud_name and part.key in state.cloud
    }
    if not named:
        return []
    cloud = cloud_of(context, unit_in(state.name), state)
    found = attempt_each(lambda part: cloud.find(part, named[part].spec.home), named)
    return [
        Drift("missing", item.NOUNS[part.type], part.cloud_name or part.name, item.name)
        for part, item in named.items()
        if unwrap(found[part]) is None
    ]
