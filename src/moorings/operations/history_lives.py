"""Strings events together into the life of each item, through its renames and moves."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from moorings.contract.names import integration_in
from moorings.operations.history_events import Event
from moorings.support.grouping import grouped
from moorings.vpcs.names import NAME as PEERINGS

PEERING_ID, VPC_ID = "pcx-", "vpc-"

_NOW = datetime.max.replace(tzinfo=UTC)


def time_of(event: Event) -> datetime:
    return event.entry.started if event.entry else _NOW


@dataclass(eq=False)
class Life:
    """One item from its creation to its deletion, as far as the history has those."""

    events: list[Event]
    """The oldest first."""

    @property
    def last(self) -> Event:
        return self.events[-1]

    @property
    def names(self) -> list[str]:
        """The oldest first, and the present one last."""
        every = [name for event in self.events for name in (event.was, event.name) if name]
        return [*dict.fromkeys(reversed(every))][::-1]

    @property
    def is_held(self) -> bool:
        return self.last.op == "hold"

    @property
    def peering_id(self) -> str | None:
        terms = (term for event in reversed(self.events) for term in reversed(event.about))
        return next((term for term in terms if term.startswith(PEERING_ID)), None)

    def is_followed_by(self, other: "Life") -> bool:
        """Returns whether the other is this declaration made again, as for a rebuilt VPC."""
        last, first = self.last, other.events[0]
        if self.is_held or first.op != "create" or first.name != last.name:
            return False
        ends = _end_names(last)
        return _identity(last) == _identity(first) or (bool(ends) and ends == _end_names(first))


def lives_in(events: Iterable[Event]) -> list[Life]:
    """Returns the lives in events that come with the newest of each stack first."""
    # Two updates may start in one second, and then the order of their stack decides.
    ordered = sorted(events, key=time_of, reverse=True)[::-1]
    lives: list[Life] = []
    for own in grouped((_identity(event), event) for event in ordered if event.key).values():
        for before, event in zip([None, *own], own, strict=False):
            if before is None or (event.op == "create" and not _is_failed_create(before)):
                lives.append(Life([]))
            lives[-1].events.append(event)
    by_name = grouped((name, life) for life in lives for name in life.names)
    strays = []
    for event in (event for event in ordered if not event.key):
        owner = next((life for life in by_name.get(event.name, ()) if _bore(life, event)), None)
        if owner:
            owner.events = sorted([event, *owner.events], key=time_of)
        else:
            strays.append(((event.stack, event.name), event))
    return [*lives, *map(Life, grouped(strays).values())]


def _identity(event: Event) -> tuple[str, str]:
    """A peering's key is its two VPCs, which stay when it moves to another stack."""
    integration = integration_in(event.stack)
    return integration if integration == PEERINGS else event.stack, event.key


def _is_failed_create(event: Event) -> bool:
    return event.op == "create" and bool(event.entry and event.entry.result != "succeeded")


def _end_names(event: Event) -> set[str]:
    return {term for term in event.about if not term.startswith((PEERING_ID, VPC_ID))}


def _bore(life: Life, event: Event) -> bool:
    """Returns whether the item had that name at the time of an event which has no key."""
    own = [each for each in life.events if each.key and each.stack == event.stack]
    earlier = [each for each in own if time_of(each) < time_of(event)]
    if earlier and earlier[-1].name == event.name and earlier[-1].op not in ("delete", "leave"):
        return True
    following = own[len(earlier) :][:1]
    return any((each.was or each.name) == event.name and each.op != "create" for each in following)
