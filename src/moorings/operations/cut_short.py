"""Looks in the cloud for what a killed update has made, and never stored."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from moorings.contract.findings import Reading
from moorings.contract.identities import reachable_scope, recorded_item
from moorings.contract.integration import Fate, Locate
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.contract.traces import Attempt, Found, ImportId, Leftover, stand_in_for, with_ids
from moorings.engine.automation.jobs import Entry
from moorings.engine.planning.live_read import read_live
from moorings.engine.stacks.edits import only, with_attempts, with_under_way, without_dependencies
from moorings.engine.stacks.stack import Stack
from moorings.problems import Failure, Problem
from moorings.support.words import count

_NEVER_MADE = Leftover("which was never made", stops_dependents=True)


class _Create(NamedTuple):
    entry: Entry
    since: datetime
    until: datetime
    is_only_noted: bool = False
    """The engine may never have come to it."""

    @property
    def resource(self) -> Resource:
        return Resource.parse(self.entry)

    @property
    def awaited(self) -> set[str]:
        return {*(self.entry.get("dependencies") or ())}


class Search:
    """Goes by the order of the dependencies, since the lookup of one may need another's id."""

    def __init__(self, stack: Stack, lost_clusters: Collection[str]) -> None:
        self.findings: list[str] = []
        self._stack, self._lost_clusters = stack, lost_clusters
        self._scopes = stack.current_scopes()
        self._ids: dict[str, str] = {}
        self._absent: set[str] = set()
        """The URNs that the state does not get."""
        self._dead_ends: set[str] = set()
        self._never_begun = 0

    def state_with_found(self) -> StackState:
        """Returns the state with all that was found, and with nothing left pending."""
        state, note = self._stack.state, self._stack.state.under_way
        new = [
            entry for entry in (note.entries if note else ()) if entry["urn"] not in state.by_urn
        ]
        waiting = {one.entry["urn"]: one for one in (*_noted(state, new), *_begun(self._stack))}
        state = with_under_way(state.edited(state.raw_resources, pending_operations=[]), None)
        state = state.with_entries(entry for entry in new if not Resource.parse(entry).is_cloud)
        while waiting:
            wave = [one for urn, one in waiting.items() if _is_ready(one, urn, waiting)]
            for one in wave:
                del waiting[one.entry["urn"]]
            state = self._with_found(state, [*self._possible(wave)])
        if self._never_begun:
            self.findings.append(
                f"cleared {count(self._never_begun, 'create')} that took no effect"
            )
        return state

    def _possible(self, wave: Iterable[_Create]) -> Iterator[_Create]:
        """Yields the creates that may have begun, with the inputs that they were given."""
        for one in wave:
            if one.awaited & self._dead_ends:
                self._clear(one, _NEVER_MADE)
            else:
                entry = without_dependencies(one.entry, self._absent)
                inputs = with_ids(entry.get("inputs") or {}, self._ids)
                yield one._replace(entry=entry | {"inputs": inputs})

    def _with_found(self, state: StackState, wave: list[_Create]) -> StackState:
        integration, entries = self._stack.integration, list[Entry]()
        if not wave:
            return state
        if integration.remembers_attempts:
            state = with_attempts(state, map(_attempt, wave))
        with integration.locating(self._stack.context, state) as locate:
            fates = [(one, self._fate_of(one, state, locate)) for one in wave]
        reading = self._read(state, [(c, f) for c, f in fates if isinstance(f, ImportId)])
        for one, fate in fates:
            resource = one.resource
            if isinstance(fate, ImportId) and (read := reading.live.get(resource.key)):
                entries.append(one.entry | {"id": read.id, "outputs": read.outputs})
                self._take(resource, read.id)
            elif isinstance(fate, ImportId):
                problems = reading.failed.get(resource.key)
                self._clear(one, _unseen(problems[0]) if problems else _NEVER_MADE)
            elif isinstance(fate, str | Found):
                found = Found(fate) if isinstance(fate, str) else fate
                entry = one.entry | {"inputs": {**one.entry["inputs"], **found.inputs}}
                entries += integration.entries_for_found(state, entry, found.id)
                self._take(resource, found.id)
            else:
                self._clear(one, fate or _NEVER_MADE)
        return state.with_entries(entries)

    def _read(self, state: StackState, asked: Sequence[tuple[_Create, ImportId]]) -> Reading:
        """A refresh imports a resource of which the state has only the import id."""
        if not asked:
            return Reading()
        bare: list[Entry] = [
            one.entry | {"id": c.text, "inputs": {}, "outputs": {}} for one, c in asked
        ]
        trial = only(state.with_entries(bare), (entry["urn"] for entry in bare))
        return read_live(replace(self._stack, state=trial))

    def _take(self, resource: Resource, found_id: str) -> None:
        self._ids[stand_in_for(resource.urn)] = found_id
        self.findings.append(f"imported {named(self._stack.state, resource)} ({found_id})")

    def _clear(self, one: _Create, found: Leftover) -> None:
        resource, state = one.resource, self._stack.state
        # The old half of a replacement stays.
        self._absent |= {resource.urn} - state.by_urn.keys()
        if found.stops_dependents and one.is_only_noted:
            self._dead_ends.add(resource.urn)
        if found is _NEVER_MADE and one.is_only_noted:
            self._never_begun += 1
        else:
            self.findings.append(f"cleared creating {named(state, resource)}, {found.words}")

    def _fate_of(self, one: _Create, state: StackState, locate: Locate) -> Fate:
        resource = one.resource
        scope = recorded_item(state, resource).scope_of(resource)
        if scope and scope.cluster in self._lost_clusters:
            return Leftover("whose cluster is gone", stops_dependents=True)
        reachable = scope and reachable_scope(self._stack.context, scope, self._scopes)
        try:
            return locate(resource, reachable)
        except Failure as failure:
            problem = failure.problems[0]
            if problem.code == "not_supported":
                return Leftover(f"which could not be looked up. {problem.remedy}".strip())
            if problem.code == "name_taken":
                return Leftover("whose name another account has", stops_dependents=True)
            # What lies inside a noted resource is found only by its id, so the note must stay.
            if one.is_only_noted or not self._stack.integration.remembers_attempts:
                raise
            return _unseen(problem)


def named(state: StackState, resource: Resource) -> str:
    return f"{state.item_type.NOUNS.get(resource.type, resource.type)} {resource.name}"


def _unseen(problem: Problem) -> Leftover:
    return Leftover(f"which could not be looked up: {problem.message}. The next apply tries again.")


def _is_ready(one: _Create, urn: str, waiting: Collection[str]) -> bool:
    """The state must have an entry's dependencies, and what it is deleted with, before it."""
    before = {*one.awaited, one.entry.get("deletedWith", "")} - {urn}
    return not any(other in waiting for other in before)


def _attempt(one: _Create) -> Attempt:
    urn, inputs = one.entry["urn"], one.entry["inputs"]
    return Attempt.of(urn, inputs, since=one.since, until=one.until, is_cut_short=True)


def _noted(state: StackState, entries: Iterable[Entry]) -> Iterator[_Create]:
    """An update that wrote nothing has left no sign of when it ended."""
    now = datetime.now(UTC)
    for entry in entries:
        if state.under_way and Resource.parse(entry).is_cloud:
            yield _Create(entry, state.under_way.since, now, is_only_noted=True)


def _begun(stack: Stack) -> Iterator[_Create]:
    """Yields the pending creates. The state does not say when they began, only what came before."""
    state, operations = stack.state, stack.state.deployment.get("pending_operations") or ()
    last = stack.last_update() if operations else {}
    written = (state.deployment.get("manifest") or {}).get("time")
    until = datetime.fromisoformat(written) if written else datetime.now(UTC)
    made = {raw["urn"]: raw.get("modified") or raw.get("created") for raw in state.raw_resources}
    for entry in (op["resource"] for op in operations if op["type"] == "creating"):
        resource = Resource.parse(entry)
        before = [last.get("startTime"), last.get("endTime")]
        before += map(made.get, (resource.parent, *resource.dependencies))
        moments = [*map(datetime.fromisoformat, filter(None, before))]
        moments += filter(None, (lock.since for lock in stack.locks))
        since = max((moment for moment in moments if moment < until), default=until)
        if resource.is_cloud:
            yield _Create(entry, since, until)
