"""Compares a bucket's lifecycle rules by what they delete, and when."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorings.integrations.aws_resources.shortenings import Values, days_in_words


@dataclass(frozen=True)
class Expiry:
    rule: str
    subject: str
    prefix: str
    tags: frozenset[tuple[str, str]]
    days: int = 0
    date: str = ""
    spares_some: bool = False
    """It spares objects by size or by number of versions. Only a hand-made rule can."""

    def selects_all_of(self, other: "Expiry") -> bool:
        is_wider = other.prefix.startswith(self.prefix) and self.tags <= other.tags
        return self.subject == other.subject and is_wider and not self.spares_some

    def is_no_later_than(self, other: "Expiry") -> bool:
        if self.date and other.date:
            return self.date <= other.date
        return 0 < self.days <= other.days

    @property
    def when(self) -> str:
        return f"from {self.date} on" if self.date else f"after {days_in_words(self.days)}"

    def __str__(self) -> str:
        below = f" below {self.prefix}" if self.prefix else ""
        tagged = "".join(f" tagged {key}={value}" for key, value in sorted(self.tags))
        return f"{self.subject}{below}{tagged} {self.when}"


def earlier_expiries(live: Sequence[Values], wanted: Sequence[Values]) -> Iterator[str]:
    """Yields, in words, each wanted expiry that comes sooner than any live rule's."""
    before = [expiry for rule in live for expiry in _expiries(rule)]
    for new in (expiry for rule in wanted for expiry in _expiries(rule)):
        wider = [old for old in before if old.selects_all_of(new)]
        if any(old.is_no_later_than(new) for old in wider):
            continue
        same = [old for old in before if (old.rule, old.subject) == (new.rule, new.subject)]
        if wider:
            present = f"they go {min(wider, key=lambda old: (old.date, old.days)).when}"
        elif same:
            present = f"it deletes only {'some ' * same[0].spares_some}{same[0]}"
        else:
            present = "no rule deletes them all"
        yield f"deletes {new} by rule {new.rule} (at present {present})"


def _expiries(rule: Values) -> Iterator[Expiry]:
    if rule.get("status") != "Enabled":
        return
    outer = rule.get("filter") or {}
    places = (rule, outer, outer.get("and") or {})
    prefix = next(filter(None, (place.get("prefix") for place in places)), "")
    tags = frozenset(_tags(outer))
    is_sized = any(
        place.get(limit)
        for place in places
        for limit in ("objectSizeGreaterThan", "objectSizeLessThan")
    )
    name, current = rule.get("id") or "", rule.get("expiration") or {}
    if current.get("days") or current.get("date"):
        days, date = int(current.get("days") or 0), str(current.get("date") or "")[:10]
        yield Expiry(name, "objects", prefix, tags, days, date, is_sized)
    if (old := rule.get("noncurrentVersionExpiration")) and old.get("noncurrentDays"):
        spares_some = is_sized or bool(old.get("newerNoncurrentVersions"))
        yield Expiry(
            name, "old versions", prefix, tags, int(old["noncurrentDays"]), "", spares_some
        )


def _tags(selection: Values) -> Iterator[tuple[str, str]]:
    """Yields a filter's tags, which the provider has as a mapping and S3 as a list."""
    several = (selection.get("and") or {}).get("tags") or {}
    if isinstance(several, Mapping):
        yield from several.items()
    else:
        yield from ((tag["key"], tag["value"]) for tag in several)
    if (tag := selection.get("tag")) and tag.get("key"):
        yield tag["key"], tag.get("value") or ""
