"""What AWS would refuse, or would rewrite so that it differed from the files in every plan.

These checks are no part of the models, because a stack's records may hold what they object to.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.arguments import Arguments
from moorings.inventory.parser import Node
from moorings.problems import Origin

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_TIME = r"([01]\d|2[0-3]):([0-5]\d)"
_DAY_MINUTES = 24 * 60
_WEEK_MINUTES = 7 * _DAY_MINUTES


class Objection(NamedTuple):
    at: str | Origin
    """A field of the model that was checked, or a place."""
    message: str
    remedy: str
    if_new: tuple[ResourceKey, ...] = ()
    """With any, AWS refuses only to create these, which `validate` cannot tell."""


Objections = Iterator[Objection]


def within(block: Node, objections: Iterable[Objection]) -> Objections:
    """Yields the objections to a block's fields, each at its own line."""
    for one in objections:
        yield one._replace(at=block.origin(one.at)) if isinstance(one.at, str) else one


def outside(values: Arguments, **ranges: tuple[int, int]) -> Objections:
    for name, (least, most) in ranges.items():
        if (value := getattr(values, name)) is not None and not least <= value <= most:
            yield Objection(name, f"AWS refuses `{name}: {value}`", f"Use {least} to {most}.")


def not_among(values: Arguments, at: str = "", /, **choices: Collection[object]) -> Objections:
    for name, allowed in choices.items():
        if (value := getattr(values, name)) is not None and value not in allowed:
            remedy = f"Use one of {', '.join(map(str, allowed))}."
            yield Objection(at or name, f"AWS refuses `{name}: {value}`", remedy)


def in_lower_case(values: Arguments, *names: str) -> dict[str, str]:
    """Returns these values as AWS stores them."""
    given = ((name, getattr(values, name)) for name in names)
    return {name: value.lower() for name, value in given if value and not value.startswith("arn:")}


def foreign_arn(at: str | Origin, arn: str, service: str, region: str) -> Objections:
    """Objects to an ARN unless it is one of this service in this region."""
    parts = arn.split(":", 5)
    if len(parts) < 6 or (parts[0], parts[2]) != ("arn", service):
        remedy = f"Write one that starts with arn:aws:{service}:{region}:."
        yield Objection(at, f"`{arn[:120]}` is not an ARN of {service}", remedy)
    elif parts[3] != region:
        message = f"{parts[5]} is in {parts[3]}, and AWS needs it in {region}"
        yield Objection(at, message, f"Name one in {region}.")


def other_region(written: str | None, region: str) -> Objections:
    """Objects to the `region` of a file that `specs` names, unless it is the entry's."""
    if written not in (None, region):
        message = f"this file says {written}, but the entry and its Secret are for {region}"
        remedy = f"Write `region: {written}` on the entry too, or remove this line."
        yield Objection("region", message, remedy)


def windows(values: Arguments, daily: str, least: int) -> Objections:
    """Checks `maintenance_window` and the daily window of backups, which may not overlap it."""
    weekly, day = "maintenance_window", f"({'|'.join(_DAYS)}):"
    forms = {
        weekly: (f"{day}{_TIME}-{day}{_TIME}", "sun:05:00-sun:06:00"),
        daily: (f"(){_TIME}-(){_TIME}", "03:00-04:00"),
    }
    spans = {}
    for name, (pattern, example) in forms.items():
        if not (text := getattr(values, name)):
            continue
        found = re.fullmatch(pattern, text.lower())
        if found and (span := _span(found))[1] >= least:
            spans[name] = span
        else:
            message = f"`{text[:40]}` is not a window of {least} minutes or more"
            yield Objection(name, message, f"Write one such as {example}, in UTC.")
    if len(spans) == len(forms) and _overlap(spans[weekly], spans[daily]):
        yield Objection(daily, f"`{daily}` overlaps `{weekly}`", "Move one of them.")


def _span(found: re.Match[str]) -> tuple[int, int]:
    """Returns a window's start and length, in minutes."""
    start, end = (
        (_DAYS.index(day) if day else 0) * _DAY_MINUTES + int(hour) * 60 + int(minute)
        for day, hour, minute in (found.groups()[:3], found.groups()[3:])
    )
    return start, (end - start) % (_WEEK_MINUTES if found[1] else _DAY_MINUTES)


def _overlap(weekly: tuple[int, int], daily: tuple[int, int]) -> bool:
    starts = (daily[0] + day * _DAY_MINUTES for day in range(len(_DAYS)))
    return any(
        (start - weekly[0]) % _WEEK_MINUTES < weekly[1]
        or (weekly[0] - start) % _WEEK_MINUTES < daily[1]
        for start in starts
    )
