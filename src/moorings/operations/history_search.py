"""Finds the events of whatever a person names: a connection, a VPC, a cluster or a peering id."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches

from moorings.inventory import Inventory
from moorings.inventory.models import Vpc
from moorings.operations.history_events import Event
from moorings.operations.history_lives import PEERING_ID, VPC_ID, Life, time_of
from moorings.problems import Problem
from moorings.support.times import stamp
from moorings.vpcs.declare import declare


@dataclass
class Matches:
    lives: list[Life] = field(default_factory=list)
    events: set[Event] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)

    def __and__(self, other: "Matches") -> "Matches":
        lives = [life for life in self.lives if life in other.lives]
        return Matches(lives, self.events & other.events, self.problems + other.problems)


def search(
    term: str, lives: Sequence[Life], vpcs: Collection[tuple[str, str]], until: datetime | None
) -> Matches:
    """Returns what the term means, in any letter case. `vpcs` has today's names with their ids."""
    term = term.casefold()
    named = [life for life in lives if term in _folded(life.names)]
    meant, others = _holders(term, named, lives, until)
    ids = {term, *(vpc_id for name, vpc_id in vpcs if name.casefold() == term)}
    found = Matches(problems=[_name_reused(term, life) for life in others])
    for life in lives:
        if life in meant or term == life.last.key.casefold():
            events = life.events
        elif term.startswith(PEERING_ID):
            events = [*_of_peering(term, life)]
        else:
            is_end = life not in others and any(ids & _folded(e.about) for e in life.events)
            events = life.events if is_end else []
        if events:
            found.lives.append(life)
            found.events.update(events)
    return found


def declared_vpcs(inventory: Inventory) -> set[tuple[str, str]]:
    return {(vpc.name, vpc.vpc_id) for vpc in inventory.each(Vpc).done.values()}


def unknown_name(
    term: str, lives: Sequence[Life], inventory: Inventory, selection: str
) -> Problem | None:
    """Returns the error for a term that nothing matches, unless the inventory declares it."""
    declared = inventory.derived(declare)
    known = {
        *declared.clusters,
        *(connection.name for connection in declared.with_frozen),
        *(fault.connection for fault in declared.faults if fault.connection),
        *(name for vpc in declared_vpcs(inventory) for name in vpc),
        *(name for life in lives for name in life.names),
        *(name for life in lives for event in life.events for name in event.about),
    }
    spellings = {name.casefold(): name for name in sorted(known)}
    if term.casefold() in spellings:
        return None
    # Any two ids are alike by their prefix and length.
    cutoff = 0.85 if term.startswith((PEERING_ID, VPC_ID)) else 0.7
    close = get_close_matches(term.casefold(), spellings, cutoff=cutoff)
    longer = (name for name in spellings if term.casefold() in name)
    near = [f"`{spellings[name]}`" for name in dict.fromkeys((*close, *longer))][:3]
    remedy = f"Did you mean {' or '.join(near)}? " if near else ""
    remedy += "Give a connection, a cluster, a VPC's name or id, or the id of a peering."
    if term.startswith(PEERING_ID):
        remedy += " One that was made by hand is only in CloudTrail."
    if selection:
        remedy += f" Only the stacks of {selection} were read."
    message = (
        f"`{term}` is unknown: no update, no stack and no declared peering has that name or id"
    )
    return Problem("unknown_name", message, remedy)


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def _of_peering(peering_id: str, life: Life) -> Iterator[Event]:
    """Yields the events on a peering, and the one that made it, whose message cannot name it."""
    for event, following in zip(life.events, [*life.events[1:], None], strict=True):
        # An update that replaces a peering names the old one first.
        left = [t for t in following.about if t.startswith(PEERING_ID)][:1] if following else []
        if peering_id in (*event.about, *left):
            yield event


def _holders(
    term: str, named: Sequence[Life], lives: Sequence[Life], until: datetime | None
) -> tuple[set[Life], list[Life]]:
    """Divides the items that have had a name into those that it means, and the others.

    It means the last to take it by `until`, and any that had it at the same time.
    """
    if not named:
        return set(), []
    taken = {life: _taken(term, life) for life in named}
    by_then = [life for life in named if until is None or taken[life] <= until]
    latest = max(map(taken.__getitem__, by_then)) if by_then else min(taken.values())
    meant = {
        life
        for life in named
        if taken[life] == latest or (taken[life] < latest and _has_after(term, life, latest))
    }
    waiting = [*meant]
    while waiting:
        one = waiting.pop()
        kin = {x for x in lives if one.is_followed_by(x) or x.is_followed_by(one)} - meant
        meant |= kin
        waiting += kin
    return meant, [life for life in named if life not in meant]


def _taken(term: str, life: Life) -> datetime:
    """Returns when the item last took the name. If that is not on record, the earliest time."""
    takings = (
        time_of(event)
        for event in life.events
        if event.name.casefold() == term and (event.op == "create" or event.was)
    )
    return max(takings, default=datetime.min.replace(tzinfo=time_of(life.last).tzinfo))


def _has_after(term: str, life: Life, moment: datetime) -> bool:
    later = (event for event in life.events if time_of(event) > moment)
    return any(term in _folded((event.name, event.was or "")) for event in later)


def _name_reused(term: str, other: Life) -> Problem:
    last = other.last
    if last.name.casefold() != term:
        fate = f"which is {'now' if other.is_held else 'later'} named {last.name}"
    else:
        fate = "which has that name now" if other.is_held else f"until {stamp(time_of(last))}"
    handle = last.name if last.name.casefold() != term else last.key
    way = f"Ask for `{handle}`" if handle else f"Add --until {stamp(time_of(last))}"
    message = f"`{term}` has also been the name of another item of {last.stack}, {fate}"
    return Problem("name_reused", message, f"{way} to see its updates.", severity="warning")
