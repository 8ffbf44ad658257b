"""Works out which links one stack held at a time, and where its history leaves that in doubt.

The state that the last update before that time left is the answer, unless something happened in
between. A self-managed backend has no entry for an edit of the state or for a killed update, and
any history can be pruned. So that state is compared with the next one that is known.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Literal

from moorings.contract.names import STACK_TYPE
from moorings.contract.state import Deployment
from moorings.engine.automation.update_log import MISSING, Entry, UpdateLog, times_in
from moorings.engine.automation.workspace import STATE_EDIT
from moorings.engine.stacks.provenance import Provenance
from moorings.problems import Failure, Problem
from moorings.support.concurrency import attempt
from moorings.support.redaction import scrub
from moorings.support.times import Period, stamp
from moorings.topology.held_links import HeldLink, held_links
from moorings.topology.model import LastUpdate

_KINDS_THAT_APPLY_NOTHING = (STATE_EDIT, "refresh", "rename")

Unlisted = Literal["entered the stack", "left the stack", "changed"]


@dataclass(frozen=True)
class LinkThen:
    stack: str
    held: HeldLink
    doubt: str = ""
    """Why it may have been otherwise at that time."""
    unlisted: Unlisted | None = None
    """What happened to it around that time, with no entry in the history."""
    other_stack: str = ""
    """The stack that may have held it instead."""


@dataclass
class StackThen:
    links: list[LinkThen] = field(default_factory=list)
    update: LastUpdate | None = None
    earlier_in_period: int = 0
    """The number of updates that ended within the period asked about."""
    problems: list[Problem] = field(default_factory=list)


def stack_then(log: UpdateLog, period: Period) -> StackThen:
    """Returns the stack as it was at the end of the period."""
    time, entries = period.last, log.entries(around=period.last)
    last, following = None, None
    for entry in entries:
        if entry.ended and entry.ended <= time:
            last = entry
            break
        following = entry if entry.result != "not-started" else following
    found = StackThen()
    if last:
        found.update, found.earlier_in_period = _leading_up(log, chain([last], entries), period)
    _Comparison(log, time, last, following, found).fill()
    return found


def _leading_up(
    log: UpdateLog, entries: Iterator[Entry], period: Period
) -> tuple[LastUpdate | None, int]:
    """Returns the last update that applied something, and the number of those in the period."""
    update, in_period = None, 0
    for entry in entries:
        ended = entry.ended or entry.started
        if update and (ended < period.first or period.first == period.last):
            break
        if entry.kind in _KINDS_THAT_APPLY_NOTHING:
            continue
        in_period += period.first <= ended and period.first < period.last
        commit, url = Provenance.parse(scrub(entry.message)).commit, log.url_of(entry)
        update = update or LastUpdate(log.stack, ended, entry.result, commit, entry.version, url)
    return update, in_period


@dataclass
class _Comparison:
    log: UpdateLog
    time: datetime
    last: Entry | None
    """The newest update that had ended by then."""
    following: Entry | None
    found: StackThen

    def fill(self) -> None:
        log, following = self.log, self.following
        if following is None:
            # Asked in this order, a write in between cannot pass for an old state.
            current, written = log.current(), log.last_written()
            if written and written.replace(microsecond=0) <= self.time:
                self._take(current)
                return
        earlier = attempt(log.state_after, self.last) if self.last else {}
        if isinstance(earlier, Failure):
            self.found.problems += earlier.problems
        elif self._is_gapless():
            self._take(earlier)
            return
        later = attempt(log.state_after, following) if following else current
        if isinstance(later, Failure):
            self._without_later(earlier, later)
        elif isinstance(earlier, Failure) or self._is_pruned(later):
            self._from_later_alone(later)
        else:
            self._compare(held_links(log.stack, earlier), held_links(log.stack, later))

    @property
    def _is_running(self) -> bool:
        return bool(self.following and self.following.started <= self.time)

    def _is_gapless(self) -> bool:
        """Returns whether the backend vouches that nothing happened since the last update."""
        if not self.log.lists_edits or self._is_running:
            return False
        if self.following is None:
            return self.last is not None
        return self.following.version == ((self.last and self.last.version) or 0) + 1

    def _is_pruned(self, later: Deployment | None) -> bool:
        """Reports it if an update had made something by then, of which no entry is left."""
        following = self.following
        if self.last or (following and following.version == 1):
            return False
        limit = min(self.time, following.started) if following else self.time
        # `move` brings older resources along, but never the root.
        first = next(
            (at for urn, at in times_in(later).items() if f"::{STACK_TYPE}::" in urn), None
        )
        is_pruned = first < limit if first else bool(following and following.version)
        if is_pruned:
            begins = f"begins at {stamp(following.started)}" if following else "is gone"
            message = f"the history of {self.log.stack} {begins}, and the stack is older"
            remedy = "Links that were deleted before that are missing. Restore the backend's "
            self.found.problems.append(Problem(MISSING, message, f"{remedy}history from a backup."))
        return is_pruned

    def _take(self, deployment: Deployment | None) -> None:
        links = held_links(self.log.stack, deployment).values()
        self.found.links += (LinkThen(self.log.stack, held) for held in links)

    def _without_later(self, earlier: Deployment | Failure, failure: Failure) -> None:
        if isinstance(earlier, Failure):
            return
        if self._is_running or not self.last:
            self.found.problems += failure.problems
        else:
            unchecked = failure.while_("an edit of the state before that time would go unnoticed")
            self.found.problems += (problem.as_warning() for problem in unchecked.problems)
        doubt = self._running_doubt() if self._is_running else ""
        for held in held_links(self.log.stack, earlier).values():
            self.found.links.append(LinkThen(self.log.stack, held, doubt))

    def _from_later_alone(self, later: Deployment | None) -> None:
        doubt = "The stack's state at that time is lost. This is from a later one."
        for held in held_links(self.log.stack, later).values():
            if not (held.made and held.made > self.time):
                self.found.links.append(LinkThen(self.log.stack, held, doubt))

    def _compare(self, earlier: dict[str, HeldLink], later: dict[str, HeldLink]) -> None:
        found = (self._judge(earlier.get(key), later.get(key)) for key in earlier | later)
        self.found.links += filter(None, found)

    def _judge(self, old: HeldLink | None, new: HeldLink | None) -> LinkThen | None:
        """Returns a link as it was, from its states before and after, or None if it came later."""
        held, stack = old or new, self.log.stack
        assert held
        if old and new and old.essence == new.essence:
            return LinkThen(stack, old)
        is_explained = self._explains(old, new)
        if is_explained and self._is_running:
            return LinkThen(stack, held, self._running_doubt())
        if is_explained or (not old and held.made and held.made > self.time):
            return LinkThen(stack, old) if old else None
        what: Unlisted = (
            "changed" if old and new else "left the stack" if old else "entered the stack"
        )
        doubt = f"It {what} {self._gap()}, and the history does not say when."
        return LinkThen(stack, held, doubt, what)

    def _explains(self, old: HeldLink | None, new: HeldLink | None) -> bool:
        """Returns whether the following update is what made this difference."""
        following = self.following
        if following is None:
            return False
        if self.log.lists_edits and self._is_running:
            return True
        if new and not old:
            # An adopted link is in its first update's message too, for its tags.
            return bool(new.made and new.made >= following.started) or new.is_cut_short
        items = Provenance.parse(following.message).items
        if items is None:
            return following.kind != STATE_EDIT and bool({*following.resource_changes} - {"same"})
        return any(held.link.name in items for held in (old, new) if held)

    def _running_doubt(self) -> str:
        assert self.following
        ended = self.following.ended
        until = f"to {stamp(ended)}" if ended else "and has not ended"
        return f"An update was changing it, which ran from {stamp(self.following.started)} {until}."

    def _gap(self) -> str:
        begin = self.last and self.last.ended
        end = self.following.started if self.following else self.log.last_written()
        if begin and end:
            return f"between {stamp(begin)} and {stamp(end)}"
        return f"after {stamp(begin)}" if begin else f"by {stamp(end)}" if end else "at some time"
