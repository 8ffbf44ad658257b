"""Puts into words the changes that shorten the life of data."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

Values = Mapping[str, Any]
"""A resource's inputs or outputs, with pulumi_aws's keys."""


class Shortening(NamedTuple):
    argument: str
    """The last part of the name of its approval."""
    effect: str


def days_in_words(days: float) -> str:
    return "1 day" if days == 1 else f"{days:g} days"


def cut(
    argument: str, what: str, old: float | None, new: float | None, unit: str = "days"
) -> Iterator[Shortening]:
    """Yields a shortening if `new` is below `old`. If `new` is None, the live value stays."""

    def in_words(amount: float) -> str:
        return days_in_words(amount) if unit == "days" else f"{int(amount)} {unit}"

    if old and new is not None and new < old:
        effect = f"keeps its {what} for {in_words(new)}" if new else f"deletes all its {what}"
        yield Shortening(argument, f"{effect} (at present they are kept for {in_words(old)})")


def undeclared(
    noun: str, label: str, live: Iterable[Values], declared: set[str | None]
) -> Iterator[Shortening]:
    """Yields the hand-made members of a list, which the provider removes as it writes it whole."""
    for name in sorted({one.get(label) or "" for one in live} - declared):
        yield Shortening("undeclared", f"removes the {noun} {name}, which no file declares")
