"""Times as people type them."""

from datetime import UTC, datetime

import pytest

from moorings.problems import Failure
from moorings.support.times import period, stamp

THURSDAY = datetime(2026, 3, 5, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "03-05T23:30"),
        ("1h30m", "03-05T22:00"),
        (" 3 Days ago", "03-02T23:30"),
        ("2 hours 5 min", "03-05T21:25"),
        ("2026-03-01T14:30:00Z", "03-01T14:30"),
        ("2026-03-01T14:30:00.250z", "03-01T14:30"),
        ("2026-03-01T14", "03-01T14:00"),
        ("2026-3-1 9:05", "03-01T09:05"),
        ("2026-03-01 14:30 +02:00", "03-01T12:30"),
        ("2026-03-01T14:30-0500", "03-01T19:30"),
        ("2026-03-01 14:30 UTC", "03-01T14:30"),
        ("2026-07-01 14:30 Europe/Berlin", "07-01T12:30"),
        ("yesterday at 2pm", "03-04T14:00"),
        ("last Tuesday 12:15 am", "03-03T00:15"),
        ("sat 08:00", "02-28T08:00"),
        ("14:00", "03-05T14:00"),
    ],
)
def test_a_time(text, expected):
    assert set(map(stamp, period(text, THURSDAY))) == {f"2026-{expected}:00Z"}


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("2026-03-01", "03-01"),
        ("20260301", "03-01"),
        ("1 March 2026", "03-01"),
        ("Mar 1, 2026", "03-01"),
        ("today", "03-05"),
        ("last tuesday", "03-03"),
        ("Thursday", "02-26"),
    ],
)
def test_a_day_runs_from_its_first_second_to_its_last(text, day):
    first, last = map(stamp, period(text, THURSDAY))
    assert (first, last) == (f"2026-{day}T00:00:00Z", f"2026-{day}T23:59:59Z")


def test_a_zone_also_decides_which_day_it_is():
    first, last = map(stamp, period("yesterday Asia/Tokyo", THURSDAY))
    assert (first, last) == ("2026-03-04T15:00:00Z", "2026-03-05T14:59:59Z")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "90",
        "lately",
        "03/04/2026",
        "2026-02-30",
        "25:00",
        "13pm",
        "14:00 CST",
        "3 months ago",
        "today Mars/Olympus",
        "today America/Indiana",
        "999999999w",
        "0001-01-01 00:00+02:00",
    ],
)
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(Failure) as caught:
        period(text, THURSDAY)
    assert (caught.value.problems[0].code, "UTC" in caught.value.problems[0].remedy) == (
        "usage",
        True,
    )
