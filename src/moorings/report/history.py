"""The result of `history`, as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich.text import Text

from moorings.contract.credit import Credit
from moorings.contract.plan import OPS
from moorings.operations.history import History, Query, Update
from moorings.operations.history_events import Event
from moorings.operations.history_lives import Life
from moorings.problems import errors_in
from moorings.report.commits import short_commit
from moorings.support.grouping import grouped
from moorings.support.times import stamp
from moorings.support.words import count, printable

_RESULT_COLOURS = {"succeeded": "green", "failed": "red"}
_SHOWN_ITEMS = 5
# What an update did, and what one that did not succeed was to do.
_VERBS = {
    "create": ("created", "was to create"),
    "update": ("updated", "was to update"),
    "delete": ("deleted", "was to delete"),
    "rename": ("renamed", "was to rename"),
    "change": ("changed", "was to change"),
    "enter": ("took into the state", "was to take into the state"),
    "leave": ("dropped from the state", "was to drop from the state"),
}


def history_json(history: History, query: Query) -> dict[str, Any]:
    return {
        "updates": [_update(update) for update in history.updates],
        "page": query.page,
        "next_page": query.page + 1 if history.has_more else None,
        "since": query.since and stamp(query.since),
        "until": query.until and stamp(query.until),
        "found": [_life(life) for life in history.found],
    }


def history_lines(history: History, query: Query) -> Iterator[Text]:
    for update in history.updates:
        yield Text.assemble(
            f"{stamp(update.started)}  ",
            (update.stack, "bold"),
            "  ",
            (update.result, _RESULT_COLOURS.get(update.result, "yellow")),
            f"  {_counts(update)}",
        )
        yield from (Text(f"    {printable(detail)}") for detail in _details(update) if detail)
    if not history.updates and not errors_in(history.problems):
        yield Text(printable(_nothing(history, query)))
    if history.has_more:
        yield Text(f"There are older ones: add --page {query.page + 1}.", "dim")
    yield from (Text(printable(note), "dim") for life in history.found for note in _notes(life))


def _details(update: Update) -> Iterator[str | None]:
    """Yields each request with the items that it changed, and then who ran the update."""
    made, shown = update.provenance, update.matching or update.events
    credited = {credit.commit for credit in made.credits}
    for credit in made.credits:
        own = [event for event in shown if credit.commit in event.commits]
        # A search shows only the requests behind what it was for.
        if own or not update.matching:
            yield from (
                credit.title,
                f"  {_people(credit)}",
                credit.request and f"  {credit.request}",
            )
            yield from (f"  {line}" for line in _deeds(update, own))
    if not made.credits:
        yield made.why
    others = [event for event in shown if credited.isdisjoint(event.commits)]
    is_apart = bool(made.credits)
    yield from (line + ", with no commit on record" * is_apart for line in _deeds(update, others))
    if not update.events:
        yield _listed(made.items or ())
    if more := len(update.events) - len(shown) + made.deeds_left_out * (not update.matching):
        yield f"and {count(more, 'other item')}"
    verb = "repaired" if update.result == "succeeded" else "was to repair"
    yield from (f"{verb} {resource}" for resource in made.repaired)
    yield _run(update)
    yield from (None if made.credits else made.merge_request, update.url)


def _people(credit: Credit) -> str:
    if credit.approvers is None:
        approval = "approvers not known"
    else:
        approval = f"approved by {' and '.join(credit.approvers) or 'nobody'}"
    facts = (
        credit.authors and f"written by {' and '.join(credit.authors)}",
        credit.opener and f"opened by {credit.opener}",
        approval,
        credit.merger and f"merged by {credit.merger}",
        f"commit {short_commit(credit.commit)}",
    )
    return ", ".join(fact for fact in facts if fact)


def _run(update: Update) -> str:
    made = update.provenance
    commit = None if made.is_unprompted or made.credits else made.caused_by or made.commit
    is_dirty = bool(made.credits and made.commit and made.commit.endswith("-dirty"))
    labelled = {
        "by": made.who,
        "commit": commit and short_commit(commit),
        "with local edits to": short_commit(made.commit or "") * is_dirty,
        "author": None if made.credits else made.author,
        "plan": made.plan_digest and made.plan_digest[:12],
        "accepted after the merge by": made.accepted_by,
    }
    facts = ", ".join(f"{label} {value}" for label, value in labelled.items() if value)
    return f"run {facts}" if made.who else facts


def _deeds(update: Update, events: Sequence[Event]) -> Iterator[str]:
    def named(event: Event) -> tuple[str, str]:
        if event.was:
            return "rename", f"{event.was} to {event.name}"
        is_telling = event.op == "update" and event.resources
        return event.op, f"{event.name} ({event.resources})" if is_telling else event.name

    for op, names in grouped(map(named, events)).items():
        listed = ", ".join(names) if update.matching else _listed(names)
        yield f"{_VERBS[op][update.result != 'succeeded']} {listed}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _SHOWN_ITEMS
    return ", ".join(names[:_SHOWN_ITEMS]) + f" and {more} more" * (more > 0)


def _nothing(history: History, query: Query) -> str:
    bounds = {"since": query.since, "until": query.until}
    when = "".join(f" {word} {stamp(time)}" for word, time in bounds.items() if time)
    if query.page > 1:
        return f"No update is on page {query.page}."
    if not query.terms:
        return f"No update matches{when}."
    update = f"{'failed ' * query.failed}update{when}"
    if len(query.terms) > 1:
        return f"{' and '.join(query.terms)} are known, and no {update} changed a link of them all."
    how = "is known" if history.found else "is in the inventory"
    return f"{query.terms[0]} {how}, and no {update} changed it."


def _notes(life: Life) -> Iterator[str]:
    """Yields what an auditor would miss in the list of an item's updates."""
    *earlier, name = life.names
    if earlier:
        yield f"{name} was earlier named {' and '.join(earlier)}."
    if not life.last.key:
        return
    if life.events[0].op not in ("create", "change"):
        yield f"No update on record created {name}. It was adopted, or that history is gone."
    last = life.last
    if last.op in ("create", "update", "enter") and last.entry and last.entry.result == "succeeded":
        yield f"No update deleted {name}, yet no stack that was read holds it."


def _life(life: Life) -> dict[str, Any]:
    *earlier, name = life.names
    return {
        "name": name,
        "earlier_names": earlier,
        "key": life.last.key or None,
        "stack": life.last.stack,
        "peering_id": life.peering_id,
        "held": life.is_held,
    }


def _update(update: Update) -> dict[str, Any]:
    made = update.provenance
    return {
        "stack": update.stack,
        "integration": update.integration,
        "account": update.account,
        "kind": update.kind,
        "started": stamp(update.started),
        "ended": update.ended and stamp(update.ended),
        "result": update.result,
        "who": made.who,
        "why": made.why,
        "commit": made.commit,
        "caused_by": made.caused_by,
        "author": made.author,
        "merge_request": made.merge_request,
        "credits": [asdict(credit) for credit in made.credits],
        "accepted_by": made.accepted_by,
        "plan_digest": made.plan_digest,
        "changes": made.planned,
        "items": made.items,
        "deeds": [_deed(event, update) for event in update.events],
        "deeds_left_out": max(0, made.deeds_left_out + len(made.deeds) - len(update.events)),
        "repaired": list(made.repaired),
        "resource_changes": update.resource_changes,
        "version": update.version,
        "url": update.url,
    }


def _deed(event: Event, update: Update) -> dict[str, Any]:
    return {
        "op": event.op,
        "name": event.name,
        "key": event.key or None,
        "was": event.was,
        "about": event.about,
        "commits": event.commits,
        "resources": event.resources or None,
        "matches": not update.matching or event in update.matching,
    }


def _counts(update: Update) -> str:
    is_ours = update.provenance.plan_digest is not None
    counts = update.provenance.planned if is_ours else update.resource_changes
    listed = (
        ", ".join(f"{counts[op]} {op}" for op in OPS if counts.get(op)) or "no resource changes"
    )
    if not is_ours:
        return f"{update.kind}: {listed}"
    return listed if update.result == "succeeded" else f"planned: {listed}"
