"""The result of `terraform-repos`, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from moorings.support.words import count
from moorings.terraform_repos.run import NAME, Result


def repos_json(result: Result) -> dict[str, Any]:
    changes = [
        {"action": work.action, "name": work.repo.record.name, "fields": work.differences}
        for work in result.comparison.work
    ]
    return {
        "changes": changes,
        "obsolete_records": result.comparison.obsolete,
        "work_list": result.work_list,
        "stored": result.is_stored,
        "skipped": result.skipped,
    }


def repo_lines(result: Result, *, dry_run: bool) -> Iterator[str]:
    if result.skipped:
        yield f"Skipped: {result.skipped}. To run all the same, add {NAME} to `owns`."
        return
    for work in result.comparison.work:
        fields = f" ({', '.join(work.differences)})" if work.differences else ""
        yield f"{work.action} {work.repo.record.name}{fields}"
    note = " This was a dry run: no record was stored." if dry_run else ""
    yield f"{count(len(result.comparison.work), 'repo')} to run.{note}"
