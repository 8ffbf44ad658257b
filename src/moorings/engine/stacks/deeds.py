"""The lines of an update's message that say what it does to each item, and for which commits."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Literal

from pydantic import TypeAdapter

from moorings.contract.credit import Credit
from moorings.contract.plan import ItemPlan, StackPlan
from moorings.support.redaction import scrub
from moorings.support.words import count

_CREDIT, _ITEM, _LEFT_OUT = "Credit", "Item", "Items-Left-Out"
# Pulumi Cloud documents no limit for a message, so it is kept small.
_ROOM = 16_000
_MOST_CREDITS = 20
_MOST_NAMES = 10
_LONGEST_TITLE = 200
_SHORT = 12


@dataclass(frozen=True)
class Deed:
    """What an update was to do to one item."""

    op: Literal["create", "update", "delete"]
    name: str
    key: str = ""
    """Like `about` and `resources`, it is left out of the message of a very large update."""
    was: str | None = None
    """Its name before this update, if that was another."""
    about: tuple[str, ...] = ()
    """Its aliases, the names and ids of its ends, and its own id if it had one."""
    commits: tuple[str, ...] = ()
    """Those that edited it, the newest first."""
    resources: str = ""
    """In words, what it was to do to the item's resources, such as "delete 2 routes"."""


def deeds_of(stack: StackPlan) -> tuple[Deed, ...]:
    commits = {edit.item: tuple(credit.commit for credit in edit.credits) for edit in stack.edits}

    def deed(item: ItemPlan) -> Deed:
        ends = (text for end in item.ends for text in (end.name, end.vpc_id))
        terms = dict.fromkeys((*item.aliases, *ends, item.cloud_id))
        about = tuple(term for term in terms if term not in ("", item.name, item.old_name))
        numbers = Counter((change.op, change.noun) for change in item.changes)
        words = ", ".join(f"{op} {count(number, noun)}" for (op, noun), number in numbers.items())
        edited_by = commits.get(item.name, ())
        return Deed(item.op, item.name, item.key, item.old_name, about, edited_by, words)

    # An edit may change only an item's record or its Secret.
    planned = {item.name for item in stack.items}
    others = (edit for edit in stack.edits if edit.item not in planned)
    recorded = (Deed("update", edit.item, edit.key, commits=commits[edit.item]) for edit in others)
    return (*map(deed, stack.items), *recorded)


def deed_lines(credits: Sequence[Credit], deeds: Sequence[Deed]) -> list[str]:
    """Returns a line for each credit, and one for each deed that fits. Deletions come first."""
    lines = [_line(_CREDIT, _shortened(credit)) for credit in credits[:_MOST_CREDITS]]
    brief = [replace(d, commits=tuple(sha[:_SHORT] for sha in d.commits)) for d in deeds]
    rows = [_line(_ITEM, deed) for deed in brief]
    if sum(map(len, rows)) > _ROOM:
        rows = [_line(_ITEM, replace(deed, key="", about=(), resources="")) for deed in brief]
    fitting = sum(size <= _ROOM for size in accumulate(map(len, rows)))
    left_out = [f"{_LEFT_OUT}: {len(rows) - fitting}"] * (fitting < len(rows))
    return [*lines, *rows[:fitting], *left_out]


def read_deeds(lines: Iterable[str]) -> tuple[tuple[Credit, ...], tuple[Deed, ...], int]:
    """Returns a message's credits, its deeds, and how many deeds it had no room for."""
    credits, deeds, left_out = list[Credit](), list[Deed](), 0
    for key, _, value in (line.partition(": ") for line in lines):
        # A person may have written the message.
        with contextlib.suppress(ValueError):
            if key == _CREDIT:
                credits.append(_CREDITS.validate_json(value))
            elif key == _ITEM:
                deeds.append(_DEEDS.validate_json(value))
            elif key == _LEFT_OUT:
                left_out = int(value)
    whole = {credit.commit[:_SHORT]: credit.commit for credit in credits}
    named = (replace(d, commits=tuple(whole.get(sha, sha) for sha in d.commits)) for d in deeds)
    return tuple(credits), tuple(named), left_out


_CREDITS, _DEEDS = TypeAdapter(Credit), TypeAdapter(Deed)


def _shortened(credit: Credit) -> Credit:
    def cut(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(scrub(name)[:_LONGEST_TITLE] for name in names[:_MOST_NAMES])

    title = scrub(credit.title)[:_LONGEST_TITLE]
    approvers = credit.approvers and cut(credit.approvers)
    return replace(credit, title=title, authors=cut(credit.authors), approvers=approvers)


def _line(key: str, record: Credit | Deed) -> str:
    """Returns the record without its empty fields. No approvers differs from unknown ones."""
    fields = asdict(record).items()
    kept = {k: v for k, v in fields if v or (v is not None and k in ("title", "approvers"))}
    return f"{key}: {json.dumps(kept)}"
