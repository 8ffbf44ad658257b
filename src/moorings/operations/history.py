"""The updates of all stacks, as one list with the newest first."""

import heapq
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from itertools import islice, takewhile

from moorings.contract.catalog import Integrations
from moorings.engine.automation.update_log import Entry, UpdateLog
from moorings.engine.automation.workspace import Run
from moorings.engine.stacks.logs import read_logs
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.selection import selection_in_words
from moorings.operations.history_events import Event, StackEvents, provenance_of, read_events
from moorings.operations.history_lives import PEERING_ID, Life, lives_in
from moorings.operations.history_search import declared_vpcs, search, unknown_name
from moorings.problems import Failure, Problem, errors_in
from moorings.support import words
from moorings.support.grouping import grouped
from moorings.support.times import stamp
from moorings.vpcs.names import NAME as PEERINGS


@dataclass(frozen=True)
class Update:
    stack: str
    integration: str
    account: str
    kind: str
    started: datetime
    ended: datetime | None
    result: str
    provenance: Provenance
    resource_changes: dict[str, int]
    """Pulumi's counts, which include components and providers."""
    version: int | None
    url: str | None
    events: tuple[Event, ...] = ()
    """What it did to each item. A search adds what only the states tell."""
    matching: tuple[Event, ...] = ()
    """Those of `events` that the search was for."""


@dataclass(frozen=True)
class Query:
    since: datetime | None = None
    failed: bool = False
    connection: str | Sequence[str] | None = None
    """A connection, a cluster, a VPC's name or id, a peering's id, or any other item's name.

    Several find what is about all of them, such as the links between two VPCs.
    """
    limit: int = 20
    page: int = 1
    until: datetime | None = None

    @property
    def terms(self) -> list[str]:
        given = [self.connection] if isinstance(self.connection, str) else self.connection or ()
        return [term.strip() for term in given]

    def takes(self, entry: Entry) -> bool:
        return (
            (not self.failed or entry.result == "failed")
            and (not self.since or (entry.ended or entry.started) >= self.since)
            and (not self.until or entry.started <= self.until)
        )


@dataclass
class History:
    updates: list[Update] = field(default_factory=list)
    has_more: bool = False
    problems: list[Problem] = field(default_factory=list)
    found: list[Life] = field(default_factory=list)
    """The items that the search was for."""


def read_history(run: Run, integrations: Integrations, query: Query) -> History:
    """Returns one page of updates. Only a search reads states, and nothing is decrypted."""
    if query.since and query.until and query.since > query.until:
        message = f"--since {stamp(query.since)} is later than --until {stamp(query.until)}"
        raise Failure.of("usage", message, "A span such as 7d means that long ago.")
    history, wanted = History(), query.page * query.limit + 1
    if query.terms:
        by_stack = _searched(run, integrations, query, history)
    else:
        by_stack = _newest(run, integrations, query, wanted, history)
    merged = list(heapq.merge(*by_stack, key=lambda update: update.started, reverse=True))
    history.updates = merged[wanted - 1 - query.limit : wanted - 1]
    history.has_more = len(merged) >= wanted
    return history


def _newest(
    run: Run, integrations: Integrations, query: Query, wanted: int, history: History
) -> Iterable[list[Update]]:
    """Returns each stack's newest updates, and reads only as much history as that takes."""

    def is_recent(entry: Entry) -> bool:
        return not query.since or not entry.ended or entry.ended >= query.since

    def newest_of(log: UpdateLog) -> list[Update]:
        taken = filter(query.takes, takewhile(is_recent, log.entries(around=query.until)))
        return [_update(log, integrations, entry) for entry in islice(taken, wanted)]

    read = read_logs(run, integrations, newest_of)
    history.problems += read.problems
    return read.by_stack.values()


def _searched(
    run: Run, integrations: Integrations, query: Query, history: History
) -> Iterable[list[Update]]:
    """Returns each stack's updates that changed what is named. A rename may lie in any year."""
    terms, inventory = query.terms, run.context.inventory
    if not all(terms):
        raise Failure.of("usage", "--connection is empty", "Give a name or an id.")

    def events_of(log: UpdateLog, entries: list[Entry], thorough: bool = False) -> StackEvents:
        integration = integrations.of_stack(log.stack)
        assert integration
        thorough &= integration.name == PEERINGS
        return read_events(log, entries, integration.item_type, thorough=thorough)

    def whole(log: UpdateLog) -> tuple[UpdateLog, list[Entry], StackEvents]:
        entries = [*log.entries()]
        return log, entries, events_of(log, entries)

    read = read_logs(run, integrations, whole)
    stacks = [*read.by_stack.values()]
    ids = {term.casefold() for term in terms if term.casefold().startswith(PEERING_ID)}
    if ids.difference(*(event.about for *_, own in stacks for event in own.events)):
        # No message has the id of a peering that was made, and then left the stack by an edit.
        stacks = [(log, entries, events_of(log, entries, True)) for log, entries, _ in stacks]
    lives = lives_in(event for *_, own in stacks for event in own.events)
    vpcs = declared_vpcs(inventory).union(*(own.vpcs for *_, own in stacks))
    by_term = {term: search(term, lives, vpcs, query.until) for term in terms}
    matches = reduce(operator.and_, by_term.values())
    history.found = matches.lives
    history.problems += (*read.problems, *matches.problems)
    history.problems += (problem for *_, own in stacks for problem in own.problems)
    # A stack that could not be read may know the name.
    if not errors_in(history.problems):
        missed = (term for term, found in by_term.items() if not found.lives)
        selection = selection_in_words(run.context.settings)
        history.problems += filter(
            None, (unknown_name(t, lives, inventory, selection) for t in missed)
        )
    unrecorded = [entry for *_, own in stacks for entry in own.unrecorded if query.takes(entry)]
    history.problems += [_unrecorded(unrecorded)] if unrecorded else []

    def updates_of(log: UpdateLog, own: StackEvents) -> Iterator[Update]:
        for entry, events in grouped((e.entry, e) for e in own.events if e.entry).items():
            matching = [event for event in events if event in matches.events]
            if matching and query.takes(entry):
                yield _update(log, integrations, entry, events, matching)

    return [[*updates_of(log, own)] for log, _, own in stacks]


def _unrecorded(entries: list[Entry]) -> Problem:
    message = (
        f"{words.count(len(entries), 'update')} did not record which connections changed, or only "
        f"their names, and the backend has no state that tells; "
        f"the newest is of {max(entry.started for entry in entries):%Y-%m-%d}"
    )
    remedy = "Leave out --connection to see them."
    return Problem("unrecorded_items", message, remedy, severity="warning")


def _update(
    log: UpdateLog,
    integrations: Integrations,
    entry: Entry,
    events: Iterable[Event] = (),
    matching: Iterable[Event] = (),
) -> Update:
    made = provenance_of(entry)
    return Update(
        log.stack,
        *integrations.split(log.stack),
        entry.kind,
        entry.started,
        entry.ended,
        entry.result,
        made,
        entry.resource_changes,
        entry.version,
        log.url_of(entry),
        tuple(events) or tuple(Event.of(log.stack, entry, deed) for deed in made.deeds),
        tuple(matching),
    )
