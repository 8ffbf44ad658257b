"""Remembers which commit a stack was last applied from, so that an older job undoes nothing.

The history alone would not do: a revert that finds nothing to change makes no update.
"""

from functools import cached_property

from moorings.context import Context
from moorings.contract.plan import Refusal
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.sources import revisions
from moorings.sources.opening import checkout_of
from moorings.sources.revisions import Order, Revision, order_of

_TAG = "moorings:applied"
_UPDATES_READ = 50


class AppliedCommits:
    """Compares this run's commit with each stack's last. Several threads call it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._folder = checkout_of(context.settings)
        self._recorded: dict[str, Revision | None] = {}

    def order(self, stack: Stack) -> Order:
        if not (self._own and stack.state.exists):
            return "unknown"
        orders = [order_of(self._own, last, self._folder) for last in self._last_applied(stack)]
        if not orders:
            return "unknown"
        # A note of this very commit stands, since going back on purpose may have made no update.
        return "older" if "older" in orders and orders[0] != "same" else orders[0]

    def last_of(self, stack: Stack) -> str | None:
        """Returns the commit that the stack was last applied from, if that is known."""
        return (
            next((r.sha for r in self._last_applied(stack)), None) if stack.state.exists else None
        )

    def is_after(self, commit: str | None) -> bool:
        """Returns whether this run's commit is newer than the one of an update."""
        if not (self._own and commit and revisions.SHA.fullmatch(commit)):
            return False
        return order_of(self._own, Revision(commit), self._folder) == "newer"

    def refusal(self, stack: Stack) -> Refusal | None:
        """Returns a refusal if a newer commit has been applied to the stack."""
        own = self._own
        if not own or self._context.settings.allow_older_commit or self.order(stack) != "older":
            return None
        newer = next(
            last
            for last in self._last_applied(stack)
            if order_of(own, last, self._folder) == "older"
        )
        return Refusal(
            revisions.older_in_words(own, newer),
            approvals=(),
            expiration="",
            file=None,
            instructions=revisions.WAY_BACK,
            is_final=True,
        )

    def record(self, stack: Stack) -> None:
        """Notes this run's commit in a stack that exists. It fails if a newer one has come."""
        own = self._own
        if own is None or ((planned_on := self._read(stack)) and planned_on.sha == own.sha):
            return
        last = _read_note(stack)
        is_older = last is not None and order_of(own, last, self._folder) == "older"
        if is_older and not self._context.settings.allow_older_commit:
            raise stack.changed_meanwhile()
        if last is None and self._context.settings.allow_older_commit:
            last = next(iter(self._last_applied(stack)), None)
        own = own.succeeding(last, self._folder)
        if store := stack.workspace.backend.store:
            store.put(_key(stack), f"{own}\n".encode())
        else:
            stack.workspace.set_tags({_TAG: str(own)})

    @cached_property
    def _own(self) -> Revision | None:
        return revisions.own_revision(self._folder, self._context.inventory)

    def _last_applied(self, stack: Stack) -> list[Revision]:
        """Returns the last commit by the note, and by the history for updates with no note."""
        updates = stack.workspace.updates(1, _UPDATES_READ if self._read(stack) is None else 1)
        commits = (Provenance.parse(update.get("message") or "").commit or "" for update in updates)
        shas = [sha for c in commits if revisions.SHA.fullmatch(sha := c.removesuffix("-dirty"))]
        in_history = Revision(shas[0]).after(*shas[1:], most=_UPDATES_READ) if shas else None
        return [found for found in (self._read(stack), in_history) if found]

    def _read(self, stack: Stack) -> Revision | None:
        if stack.name not in self._recorded:
            self._recorded[stack.name] = _read_note(stack)
        return self._recorded[stack.name]


def _read_note(stack: Stack) -> Revision | None:
    if store := stack.workspace.backend.store:
        text = (store.get(_key(stack)) or b"").decode(errors="replace")
        place = f"the file {_key(stack)} in {stack.workspace.backend.label}"
    else:
        text, place = stack.workspace.tag(_TAG) or "", f"the tag {_TAG} of {stack.name}"
    return revisions.noted_revision(text, place)


def _key(stack: Stack) -> str:
    return f".moorings/applied/{stack.name}"
