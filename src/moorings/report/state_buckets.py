"""The result of `state-buckets`, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from moorings.state_buckets.run import Outcome, Result
from moorings.support.words import count

_ACTIONS = {
    "create": ("to create", "created"),
    "import": ("to import", "imported"),
    "update": ("to update", "updated"),
    "none": ("up to date", "up to date"),
}
_SETTINGS = {
    "needed": "the inventory has yet to name it",
    "written": "wrote {files}",
    "opened": "opened {url}",
    "waiting": "waiting for {url}",
    "merged": "its settings have been added, and are not in this inventory yet",
}


def buckets_json(result: Result, *, dry_run: bool) -> dict[str, Any]:
    names = [field.name for field in fields(Outcome) if field.name != "problems"] + ["status"]
    accounts = [{name: getattr(outcome, name) for name in names} for outcome in result.outcomes]
    return {"dry_run": dry_run, "accounts": accounts}


def bucket_lines(result: Result, *, dry_run: bool) -> Iterator[str]:
    for outcome in result.outcomes:
        yield f"{outcome.account}: {'; '.join(_facts(outcome, dry_run))}"
    statuses = Counter(outcome.status for outcome in result.outcomes)
    totals = "".join(f", {number} {status}" for status, number in sorted(statuses.items()))
    note = " This was a dry run: nothing was written." if dry_run else ""
    yield f"{count(len(result.outcomes), 'account')}{totals}.{note}"


def _facts(outcome: Outcome, dry_run: bool) -> Iterator[str]:
    if outcome.skipped:
        yield f"skipped: {outcome.skipped}"
    elif outcome.action != "none" or outcome.status != "failed":
        what = f" ({' and '.join(outcome.differences)})" if outcome.differences else ""
        action = _ACTIONS[outcome.action][not dry_run]
        yield f"bucket {outcome.bucket} in {outcome.region} {action}{what}"
    if outcome.kept_tags:
        yield f"undeclared tags stay unless you pass --overwrite: {', '.join(outcome.kept_tags)}"
    if outcome.settings:
        files = " and ".join(outcome.files)
        yield _SETTINGS[outcome.settings].format(files=files, url=outcome.merge_request)
    if outcome.status == "failed":
        yield "failed"
