"""Parses durations and times as people type them."""

import re
from datetime import UTC, datetime, timedelta

from moorings.problems import Failure

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def seconds_in(text: str) -> float | None:
    """Returns the seconds in a duration such as 90, 30s, 5m or 1h30m, or None for other text."""
    plain = text.replace(" ", "").lower()
    if not re.fullmatch(r"(\d{1,9}(\.\d+)?[smhdw])+|\d{1,9}(\.\d+)?", plain, re.ASCII):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)(\D?)", plain))


def moment(text: str) -> datetime:
    """Parses a duration as that long ago, or an ISO date or time, by default in UTC."""
    try:
        if text[-1:].isalpha() and (seconds := seconds_in(text)) is not None:
            return datetime.now(UTC) - timedelta(seconds=seconds)
        found = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        remedy = "Write a span such as 12h or 7d, or a date such as 2026-03-01."
        raise Failure.of("usage", f"`{text}` is not a time", remedy) from None
    return found if found.tzinfo else found.replace(tzinfo=UTC)
