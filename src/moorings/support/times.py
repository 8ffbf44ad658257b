"""Parses durations and times as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from moorings.problems import Failure

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIT_WORD = re.compile(r"(?<=[\d ])(sec(?:ond)?|min(?:ute)?|hour|hr|day|week)s?\b")
_ZONE = re.compile(r"(?:\s+|(?<=\d))(?:(z|utc|gmt)|([a-z_]+(?:/[a-z_+\d-]+)+))$", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?:^|t|\s+(?:at\s+)?)(?P<hour>\d{1,2})(?=:|\s*[ap]m)"
    r"(?P<rest>(?::\d\d){0,2}(?:\.\d+)?)\s*(?P<half>[ap]m)?\s*(?P<offset>[+-]\d\d(?::?\d\d)?)?$"
)
# None has day and month both as numbers before the year, which people read in two ways.
_DATE_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_HOW_TO_WRITE = (
    "Write a span such as 12h or 7d, a day such as 2026-03-01, yesterday or tuesday, or a time "
    "such as '2026-03-01 14:30'. It is in UTC, unless it ends in +02:00 or Europe/Berlin."
)


class Period(NamedTuple):
    """The first and the last second of a day. For a time, both are that time."""

    first: datetime
    last: datetime


def seconds_in(text: str) -> float | None:
    """Returns the seconds in a duration such as 90, 30s, 5m or 1h30m, or None for other text."""
    plain = text.replace(" ", "").lower()
    if not re.fullmatch(r"(\d{1,9}(\.\d+)?[smhdw])+|\d{1,9}(\.\d+)?", plain, re.ASCII):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)(\D?)", plain))


def period(text: str, now: datetime | None = None) -> Period:
    """Parses a duration as that long ago, a day, or a time, by default in UTC."""
    now = now or datetime.now(UTC).replace(microsecond=0)
    try:
        first, last = _period(" ".join(text.split()), now)
        return Period(first.astimezone(UTC), last.astimezone(UTC))
    except (ValueError, OverflowError, KeyError, OSError):
        raise Failure.of("usage", f"`{text}` is not a time", _HOW_TO_WRITE) from None


def stamp(moment: datetime) -> str:
    """Returns the time in UTC, to the second, in a form that `period` reads."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _period(text: str, now: datetime) -> tuple[datetime, datetime]:
    span = _UNIT_WORD.sub(lambda unit: unit[0][0], text.lower().removesuffix(" ago"))
    seconds = 0 if span == "now" else seconds_in(span) if span[-1:].isalpha() else None
    if seconds is not None:
        return (now - timedelta(seconds=seconds),) * 2
    zone: tzinfo = UTC
    if named := _ZONE.search(text):
        text, zone = text[: named.start()], ZoneInfo(named[2]) if named[2] else UTC
    words, today = text.lower(), now.astimezone(zone).date()
    if clock := _CLOCK.search(words):
        at = _time(clock)
        day = _day(words[: clock.start()] or "today", today)
        return (datetime.combine(day, at, at.tzinfo or zone),) * 2
    with suppress(ValueError):
        day = _day(words, today)
        return datetime.combine(day, time.min, zone), datetime.combine(day, time(23, 59, 59), zone)
    found = datetime.fromisoformat(text)
    return (found.replace(tzinfo=found.tzinfo or zone),) * 2


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(clock[0])
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    return time.fromisoformat(f"{hour:02}{clock['rest']}{clock['offset'] or ''}")


def _day(words: str, today: date) -> date:
    """Returns the day that the words name. A weekday is the last such day before today."""
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    for number, weekday in enumerate(_WEEKDAYS):
        if words.removeprefix("last ") in (weekday, weekday[:3]):
            return today - timedelta(days=(today.weekday() - number) % 7 or 7)
    for form in _DATE_FORMS:
        with suppress(ValueError):
            return datetime.strptime(words.replace(",", ""), form).replace(tzinfo=UTC).date()
    return date.fromisoformat(words)
