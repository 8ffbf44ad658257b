"""What each update of a stack did to each item, from its message or else from its states."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from moorings.contract.item import Item
from moorings.contract.names import ITEM_TYPE, urn
from moorings.contract.state import Deployment, StackState
from moorings.engine.automation.update_log import Entry, UpdateLog, times_in
from moorings.engine.automation.workspace import STATE_EDIT
from moorings.engine.stacks.deeds import Deed
from moorings.engine.stacks.provenance import Provenance
from moorings.integrations.vpc_peerings.link import Link, links_in
from moorings.problems import Failure, Problem
from moorings.support.concurrency import attempt, attempt_each
from moorings.support.redaction import scrub

Op = Literal["create", "update", "delete", "enter", "leave", "change", "hold"]
"""`enter` and `leave` are edits of the state. `change` is any of the first three."""

_KINDS_THAT_CHANGE_NO_ITEM = ("refresh", "rename")
# Each read from Pulumi Cloud starts the CLI, and the stacks are read side by side too.
_STATES_AT_ONCE = 4


@dataclass(frozen=True)
class Event:
    stack: str
    entry: Entry | None
    """None for `hold`, which stands for the item as the stack has it now."""
    op: Op
    name: str
    key: str = ""
    """Empty if only its name is on record."""
    was: str | None = None
    about: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    resources: str = ""

    @classmethod
    def of(cls, stack: str, entry: Entry, deed: Deed) -> "Event":
        return cls(stack, entry, **asdict(deed))


@dataclass
class StackEvents:
    events: list[Event] = field(default_factory=list)
    vpcs: set[tuple[str, str]] = field(default_factory=set)
    """The name and id of each VPC that the stack links now."""
    unrecorded: list[Entry] = field(default_factory=list)
    """The updates of which at most some names are known."""
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class _Held:
    """An item in one state. Far smaller than the state, of which many are read."""

    name: str
    about: tuple[str, ...]
    content: int
    is_new: bool


def provenance_of(entry: Entry) -> Provenance:
    return Provenance.parse(scrub(entry.message))


def read_events(
    log: UpdateLog, entries: Sequence[Entry], item_type: type[Item], *, thorough: bool = False
) -> StackEvents:
    """Returns the events of these updates, which come newest first, and the stack's items.

    With `thorough` it reads the states of all updates, which have the ids of what they made.
    """
    found, made = StackEvents(), [provenance_of(entry) for entry in entries]
    incomplete = [
        number
        for number, entry in enumerate(entries)
        if entry.kind not in _KINDS_THAT_CHANGE_NO_ITEM and _needs_states(made[number], thorough)
    ]

    def held_after(number: int) -> dict[str, _Held]:
        if number == len(entries):
            return {}
        return _held_in(log.stack, item_type, log.state_after(entries[number]), entries[number])

    states = attempt_each(held_after, (n + i for n in incomplete for i in (0, 1)), _STATES_AT_ONCE)
    known = states.done
    for number, (entry, told) in enumerate(zip(entries, made, strict=True)):
        events = [Event.of(log.stack, entry, deed) for deed in told.deeds]
        if number in incomplete and {number, number + 1} <= known.keys():
            seen = _between(log.stack, entry, told, known[number + 1], known[number])
            events = _joined(events, [*seen])
        elif number in incomplete and _needs_states(told, False) and entry.kind != STATE_EDIT:
            found.unrecorded.append(entry)
        named = {name for event in events for name in (event.name, event.was, *event.about)}
        events += [Event(log.stack, entry, "change", n) for n in told.items or () if n not in named]
        found.events += events
    if isinstance(failure := attempt(_add_held, found, log, item_type), Failure):
        found.problems += failure.while_(f"stack {log.stack}").problems
    return found


def _needs_states(told: Provenance, thorough: bool) -> bool:
    if told.items == ():
        return False
    has_all = told.deeds and not told.deeds_left_out and all(deed.key for deed in told.deeds)
    return thorough or not has_all


def _add_held(found: StackEvents, log: UpdateLog, item_type: type[Item]) -> None:
    state = StackState.read(log.stack, item_type, log.current())
    found.vpcs = {(side.name, side.vpc_id) for link in links_in(state) for side in link.sides}
    found.events += (
        Event(log.stack, None, "hold", item.name, key, about=_about(item, state))
        for key, item in state.items.items()
    )


def _about(item: Item, state: StackState) -> tuple[str, ...]:
    terms = [*item.aliases]
    if isinstance(item, Link):
        terms += (term for side in item.sides for term in (side.name, side.vpc_id))
        terms.append(state.ids.get(item.request, ""))
    return tuple(term for term in dict.fromkeys(terms) if term not in ("", item.name))


def _held_in(
    stack: str, item_type: type[Item], deployment: Deployment, entry: Entry
) -> dict[str, _Held]:
    state, created = StackState.read(stack, item_type, deployment), times_in(deployment)
    contents = dict.fromkeys(state.items, 0)
    for resource in state.cloud.values():
        if item := state.item_of(resource):
            contents[item.key] ^= hash((resource.key, resource.id, repr(resource.inputs)))

    def is_new(key: str) -> bool:
        made = created.get(urn(stack, ITEM_TYPE, key))
        return made is not None and made >= entry.started

    return {
        key: _Held(item.name, _about(item, state), contents[key], is_new(key))
        for key, item in state.items.items()
    }


def _between(
    stack: str, entry: Entry, told: Provenance, before: dict[str, _Held], after: dict[str, _Held]
) -> Iterator[Event]:
    """Yields an update's events. What its message does not name was an edit that came before."""
    for key in before | after:
        old, new = before.get(key), after.get(key)
        held = new or before[key]
        was = old.name if old and old.name != held.name else None
        if entry.kind == STATE_EDIT:
            op: Op | None = None if old and new else "enter" if new else "leave"
        elif not _is_changed(old, new, told.items):
            op = None
        else:
            # One that was adopted or moved here is missing in the state before, and is not new.
            op = "delete" if not new else "create" if new.is_new and not old else "update"
        if op:
            about = dict.fromkeys(term for each in (old, new) if each for term in each.about)
            yield Event(stack, entry, op, held.name, key, was, tuple(about))


def _is_changed(old: _Held | None, new: _Held | None, items: Sequence[str] | None) -> bool:
    if items is not None:
        return any(held.name in items for held in (old, new) if held)
    return not (old and new and (old.name, old.content) == (new.name, new.content))


def _joined(told: list[Event], seen: list[Event]) -> list[Event]:
    """Returns the message's events with what the states add, and those that only either has."""
    left = [*seen]
    events = []
    for event in told:
        twin = next((each for each in left if _are_one(event, each)), None)
        if twin:
            left.remove(twin)
            event = replace(event, key=twin.key, about=(*dict.fromkeys(event.about + twin.about),))
        events.append(event)
    return [*events, *left]


def _are_one(told: Event, seen: Event) -> bool:
    if told.key:
        return told.key == seen.key
    return told.name == seen.name and (told.op == "create") == (seen.op == "create")
