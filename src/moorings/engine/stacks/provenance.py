"""Who made an update and why. It is kept in the update's message, which every backend stores."""

import contextlib
import getpass
import json
import socket
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

from moorings.contract.credit import Credit
from moorings.contract.plan import StackPlan
from moorings.engine.stacks.deeds import Deed, deed_lines, deeds_of, read_deeds
from moorings.inventory import Inventory
from moorings.settings import Settings
from moorings.sources.opening import checkout_of
from moorings.sources.snapshot import Snapshot
from moorings.support import ci, git
from moorings.support.redaction import scrub
from moorings.support.words import printable

FORMAT_VERSION = 1

_HEADLINE = "moorings apply by "
_REPAIR = "Repair of outside changes"
_NO_EDIT = "Changes that no new edit caused"
_NOT_TRACED = "Changes that were traced to no commit"
_NOBODY = "(nobody)"
_FORMAT_KEY = "Moorings-Format"
_KEYS = {
    "who": "Run-By",
    "commit": "Commit",
    "caused_by": "Caused-By",
    "author": "Author",
    "approved_by": "Approved-By",
    "merged_by": "Merged-By",
    "accepted_by": "Accepted-By",
    "merge_request": "Merge-Request",
    "plan_digest": "Plan",
}
_MAX_VALUE = 256
_MAX_ITEMS_TEXT = 8000
_MAX_HELD = 20
_MAX_REPAIRED = 20


@dataclass(frozen=True)
class Provenance:
    who: str | None = None
    why: str = ""
    commit: str | None = None
    """With `-dirty` if the inventory had other content."""
    author: str | None = None
    merge_request: str | None = None
    plan_digest: str | None = None
    planned: dict[str, int] = field(default_factory=dict)
    """Cloud resources by operation."""
    items: tuple[str, ...] | None = None
    """The names of what the update was to change. None if they were not recorded."""
    held: tuple[str, ...] = ()
    """The faulty items that it went on without. With any, its saved plan is not yet spent."""
    updates_to_follow: int = 0
    """Of the same apply, which has more providers than one update may start."""
    caused_by: str | None = None
    """The commit that `why` and `author` are from, if that is not `commit`."""
    repaired: tuple[str, ...] = ()
    """The resources whose outside changes it was to undo, in words."""
    approved_by: str | None = None
    merged_by: str | None = None
    accepted_by: str | None = None
    """Who accepted the plan after the merge, in place of a reviewed one."""
    credits: tuple[Credit, ...] = ()
    """The newest first. `why`, `author` and `merge_request` repeat the first."""
    deeds: tuple[Deed, ...] = ()
    deeds_left_out: int = 0
    is_request_given: bool = field(default=False, compare=False)
    """`merge_request` was named for this run, and not read from the newest commit."""

    @classmethod
    def of_run(cls, settings: Settings, inventory: Inventory | None = None) -> Self:
        folder = checkout_of(settings)
        head, request = git.head_commit(folder) if folder else None, ci.merge_request()
        bundled = inventory.commit if isinstance(inventory, Snapshot) else None
        is_of_job = bundled in (None, ci.commit())
        message = head.message if head else ""
        return cls(
            who=ci.actor() or _local_user(),
            why=git.title_of(message),
            commit=head.sha + "-dirty" * head.is_modified if head else bundled or ci.commit(),
            author=head.author if head else ci.commit_author() if is_of_job else None,
            merge_request=settings.merge_request_url
            or (request.url if request else ci.merged_by(message)),
            is_request_given=bool(settings.merge_request_url or request),
        )

    def _credited_to(self, credits: tuple[Credit, ...]) -> Self:
        """Returns it with the commits that edited an update's items in place of the newest."""
        if not credits:
            return self
        newest = credits[0]
        # A request that is named for the run is not the one behind an earlier commit.
        if self.is_request_given and newest.commit == self.commit:
            newest = replace(newest, request=self.merge_request)
        return replace(
            self,
            why=newest.title,
            author=", ".join(newest.authors) or newest.opener,
            approved_by=None
            if newest.approvers is None
            else ", ".join(newest.approvers) or _NOBODY,
            merged_by=newest.merger,
            caused_by=None if newest.commit == self.commit else newest.commit,
            merge_request=newest.request,
            credits=(newest, *credits[1:]),
        )

    def for_stack(self, stack: StackPlan) -> Self:
        names = {name for item in stack.items for name in (item.name, *item.aliases)}
        planned = Counter(str(change.op) for change in stack.changes)
        repaired = [f"{i.name}: {c.undone}" for i in stack.items for c in i.changes if c.undoes]
        if (more := len(repaired) - _MAX_REPAIRED) > 1:
            repaired[_MAX_REPAIRED:] = [f"and {more} more"]
        edits = stack.edits
        credits = {credit for edit in edits for credit in edit.credits}
        told = replace(
            self._credited_to(tuple(c for c in stack.credits if c in credits)),
            planned=dict(planned),
            items=tuple(sorted(names)),
            repaired=tuple(map(_line, repaired)),
            deeds=deeds_of(stack),
        )
        if stack.changes and not any(item.is_edited for item in stack.items):
            why = _REPAIR if repaired else _NO_EDIT
        elif edits and not credits and not (self.commit or "").endswith("-dirty"):
            why = _NOT_TRACED
        else:
            return told
        # The newest commit did not cause this update, and must not get the blame.
        return replace(told, why=why, author=None, merge_request=None)

    @property
    def is_unprompted(self) -> bool:
        """Whether no known edit caused the update, so that `commit` is only the one it ran on."""
        return self.why in (_REPAIR, _NO_EDIT, _NOT_TRACED)

    def message(self) -> str:
        lines = [f"{_HEADLINE}{_line(self.who)}: {_line(self.why)}".removesuffix(": "), ""]
        lines.append(f"{_FORMAT_KEY}: {FORMAT_VERSION}")
        lines += [f"{key}: {_line(v)}" for name, key in _KEYS.items() if (v := getattr(self, name))]
        lines.append(f"Changes: {json.dumps(self.planned)}")
        if len(items := json.dumps(self.items)) <= _MAX_ITEMS_TEXT:
            lines.append(f"Items: {items}")
        if self.held:
            lines.append(f"Held: {json.dumps(self.held[:_MAX_HELD])}")
        if self.updates_to_follow:
            lines.append(f"Updates-To-Follow: {self.updates_to_follow}")
        if self.repaired:
            lines.append(f"Repaired: {json.dumps(self.repaired)}")
        return "\n".join((*lines, *deed_lines(self.credits, self.deeds)))

    def tags(self) -> dict[str, str]:
        """Returns the stack's tags. Each is always set, or an earlier update's value would stay."""
        names = ("commit", "author", "merge_request", "plan_digest")
        return {f"moorings:{_KEYS[n].lower()}": _line(getattr(self, n)) or "none" for n in names}

    @classmethod
    def parse(cls, message: str) -> Self:
        """Reads an update's message. One from the plain CLI has no trailers, and that is fine."""
        headline, *rest = message.split("\n")
        who, why = None, headline
        if headline.startswith(_HEADLINE):
            who, _, why = headline.removeprefix(_HEADLINE).partition(": ")
        trailers = {key: value for key, _, value in (line.partition(": ") for line in rest)}
        if _FORMAT_KEY not in trailers:
            return cls(who, why)
        facts: dict[str, Any] = {name: trailers.get(key) for name, key in _KEYS.items()}
        credits, deeds, left_out = read_deeds(rest)
        found = cls(why=why, credits=credits, deeds=deeds, deeds_left_out=left_out, **facts)
        with contextlib.suppress(KeyError, ValueError, TypeError):
            found = replace(found, held=tuple(map(str, json.loads(trailers.get("Held", "[]")))))
            found = replace(found, updates_to_follow=int(trailers.get("Updates-To-Follow", 0)))
            repaired = json.loads(trailers.get("Repaired", "[]"))
            found = replace(found, repaired=tuple(map(str, repaired)))
            found = replace(found, planned=dict(json.loads(trailers["Changes"])))
            found = replace(found, items=tuple(map(str, json.loads(trailers["Items"]))))
        return found


def _line(text: str | None) -> str:
    """Returns one line that is short enough for a tag, so that no value can forge a trailer."""
    plain = printable(scrub(text or ""))
    return plain.strip().encode()[:_MAX_VALUE].decode(errors="ignore")


def _local_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
