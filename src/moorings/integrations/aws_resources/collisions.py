"""Finds resources that two entries both claim, and ones that would wait for each other."""

from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count

from moorings.integrations.aws_resources.item import AwsItem
from moorings.integrations.aws_resources.kinds import TYPES
from moorings.problems import Origin, Problem

_NAMING_ONLY_A_USER = (
    "aws-iam-service-account",
    "secrets-manager-service-account",
    "sqs",
    "dynamodb",
)
"""The kinds whose `identifier` is the name of no data store."""
_LONGEST_STEM = 52
"""Leaves room in IAM's 64 characters for an ending, and for a policy's number."""


def collisions(items: Sequence[tuple[AwsItem, Origin]]) -> Iterator[Problem]:
    """Yields the collisions among the items of one account."""
    claims: dict[tuple[str, ...], tuple[AwsItem, Origin]] = {}
    for item, origin in items:
        clashes = []
        for part in item.spec.parts():
            names: list[tuple[str, ...]] = [part.key]
            if part.cloud_name and TYPES[part.type].has_global_name:
                names.append((part.type, "", part.cloud_name.lower()))
            elif part.cloud_name:
                names.append((part.type, item.spec.home.region, part.cloud_name))
            clashes += [(part, claims[name]) for name in names if name in claims]
            claims |= {name: (item, origin) for name in names if name not in claims}
        for part, (other, first) in clashes[:1]:
            where = "twice here" if first == origin else f"by the entry at {first} too"
            of = TYPES[part.type]
            message = f"{of.noun} {part.name} is declared {where}"
            problem = Problem("duplicate_resource", message, of.collision_remedy, origin)
            if part.type.startswith("aws:iam/") and item.kind != other.kind:
                pair = {item.kind: (item, origin, first), other.kind: (other, first, origin)}
                if kind := next((kind for kind in _NAMING_ONLY_A_USER if kind in pair), None):
                    problem = _rename(*pair[kind], {one.spec.identifier for one, _ in items})
            yield problem.about(item.name, other.name)
    yield from _circles(items)


def _rename(item: AwsItem, origin: Origin, other: Origin, taken: Collection[str]) -> Problem:
    """Blames the entry that can take another identifier without a loss of data."""
    name, secret = item.spec.identifier, item.target
    assert secret is not None
    endings = chain(["user"], (f"user{number}" for number in count(2)))
    names = (f"{name[:_LONGEST_STEM]}-{ending}" for ending in endings)
    free = next(one for one in names if one not in taken)
    return Problem(
        "duplicate_resource",
        f"the entry at {other} makes IAM resources named {name} too",
        f"Write `identifier: {free}` and `output_resource_name: {secret.name}` here. "
        "Its Secret then gets the key of a user of its own, with only this entry's policies.",
        origin,
    )


def _circles(items: Sequence[tuple[AwsItem, Origin]]) -> Iterator[Problem]:
    waits = {part.key: part.after for item, _ in items for part in item.spec.parts()}
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        circle = error.args[1]
        yield Problem(
            "circular_reference",
            f"each of these needs the next to exist first: {', '.join(k.name for k in circle)}",
            "Give a dead-letter queue defaults of its own, without `dl_queue`.",
            next(origin for item, origin in items if circle[0] in item.parts),
        ).about(*(item.name for item, _ in items if item.parts.keys() & circle))
