"""A plan for a merge request: the verdict, then what needs a decision, then the rest."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from moorings.contract.plan import DESTRUCTIVE, OVERTAKEN, ItemPlan, Plan, StackPlan
from moorings.engine.planning.saved_plan import plan_digest
from moorings.problems import Problem, errors_in
from moorings.report.plan_alerts import alerts, earlier_remarks
from moorings.report.plan_picture import picture
from moorings.report.plan_reach import reachability_lines, reachability_summary
from moorings.report.plan_text import (
    WAY_ON,
    approval_yaml,
    change_line,
    consent_line,
    held_line,
    item_line,
    output_line,
    pending_summary,
    status_in_words,
    unfinished_lines,
    vault_read_line,
    verdict,
)
from moorings.report.problems import problem_lines
from moorings.report.value_lines import detail_lines
from moorings.support import ci
from moorings.support.markdown import Section, code, document, fits, link
from moorings.support.words import count

_SHARE_FOR_HEAD = 0.25
"""Of the limit, for the lists above the deletions."""
_DETAIL_STEPS = (None, 60, 20, 8, 3, 0)
"""How many lines of details each item gets. The first number that fits is taken."""


def plan_markdown(
    plan: Plan, *, applied: bool = False, scope: str = "", limit: int | None = None
) -> str:
    """Renders a plan. `scope` says which stacks were asked for, and `limit` is in bytes."""
    # A plan that waits to be accepted is read as a preview is.
    applied = applied and not plan.accept_code
    stacks, problems = plan.stacks, plan.all_problems
    warnings = [
        problem for problem in problems if not (problem.is_error or problem in plan.pending)
    ]
    head = [
        *_head(plan, applied, limit),
        *([Section(WAY_ON, plan.accept_code.split(","))] if plan.accept_code else []),
        *(_updates(stacks) if applied else ()),
        *([Section(f"Only {code(scope)}.")] if scope else []),
        *(
            Section(f"**Not looked at:** {code(n)}, as {code(plan.skipped[n])}.")
            for n in plan.switched_off
        ),
        *([Section("#### Pending", _problem_lines(plan.pending))] if plan.pending else []),
    ]
    job = link("the job's output", ci.job_url())
    cut_note, footer = f"**Cut to fit.** See {job} for the rest.", _footer(plan)
    for most in _DETAIL_STEPS:
        body = [
            *(section for stack in stacks for section in _deletions(stack, applied, most)),
            *(section for stack in stacks for section in _refusal(stack)),
            *_errors(plan, errors_in(problems)),
            *(section for stack in stacks for section in _left_out(stack)),
            *(section for stack in stacks for section in _vault_reads(stack)),
            *(section for stack in stacks for section in _other_changes(stack, applied, most)),
        ]
        if fits([*head, *body, Section(cut_note), Section(footer)], limit):
            break
    rest = [
        *picture(plan),
        *_folded(count(len(warnings), "warning"), _problem_lines(warnings)),
        *_folded(
            f"Outputs that {'changed' if applied else 'will change'}",
            [output_line(output, all_keys=True) for stack in stacks for output in stack.outputs],
            "diff",
        ),
        *_folded("Each resource", [line for s in stacks for line in _resource_lines(s)], "diff"),
        *_folded("Stacks with nothing to do", _idle_lines(plan)),
    ]
    return document([*head, *body, *rest], footer, limit, cut_note, is_cut=most is not None)


def _head(plan: Plan, applied: bool, limit: int | None) -> Iterator[Section]:
    found = alerts(plan, applied=applied)
    outcome = f"**Moorings: {_outcome(plan, applied)}.**"
    summaries = [alert.summary for alert in found]
    pending = pending_summary(plan) if plan.pending else ""
    headline = (outcome, *summaries, pending, reachability_summary(plan))
    lists = {alert.summary: alert.lines for alert in found}
    if pairs := reachability_lines(plan):
        lists["Reachability"] = pairs
    room = limit and limit * _SHARE_FOR_HEAD / max(len(lists), 1)
    lines = []
    for title, listed in lists.items():
        lines += [f"@@ {title.removesuffix('.')} @@"] * (len(lists) > 1)
        lines += _within(listed, room)
    yield Section(
        " ".join(filter(None, (*headline, verdict(plan, applied=applied)))), lines, "diff"
    )
    yield from (Section(alert.advice) for alert in found if alert.advice)


def _outcome(plan: Plan, applied: bool) -> str:
    if code_ := plan.exit_code():
        return "refused" if code_ == 3 else "failed"
    if plan.switched_off:
        return "incomplete"
    if not plan.has_changes and any(problem.code == OVERTAKEN for problem in plan.all_problems):
        return "overtaken by a newer commit"
    if not plan.has_changes and any(stack.is_applied_already for stack in plan.stacks):
        return "already applied"
    if not plan.has_changes and any(s.not_looked_at or s.held_items for s in plan.stacks):
        return "no changes in what was looked at"
    if not plan.has_changes:
        return "pending" if plan.pending else "no changes"
    if applied:
        return "applied"
    harm = _harm([item for stack in plan.stacks for item in stack.items])
    return f"ready, with {harm}" if harm else "ready"


def _harm(items: Sequence[ItemPlan]) -> str:
    changes = [change for item in items for change in item.changes]
    found = {
        "deletions": any(change.op in DESTRUCTIVE for change in changes),
        "data loss": any(change.loses_data for change in changes),
    }
    return " and ".join(harm for harm, is_found in found.items() if is_found)


def _within(lines: Sequence[str], room: float | None) -> Sequence[str]:
    """Returns the lines that fit into `room` bytes, so that the deletions below them fit too."""
    if room is None:
        return lines
    sizes = accumulate(len(line.encode()) + 1 for line in lines)
    shown = sum(size <= room for size in sizes)
    left_out = [f"… and {len(lines) - shown} more, in the job's output"]
    return lines if shown == len(lines) else [*lines[:shown], *left_out]


def _title(stack: StackPlan) -> str:
    return link(code(stack.name), stack.url)


def _deletions(stack: StackPlan, applied: bool, most: int | None) -> Iterator[Section]:
    if lines := _item_lines(stack, [item for item in stack.items if item.destroys], applied, most):
        consent = f"\n\n{code(consent_line(stack))}" if stack.consent else ""
        heading = f"#### {_harm(stack.items).capitalize()} in {_title(stack)}{consent}"
        yield Section(heading, lines, "diff")


def _left_out(stack: StackPlan) -> Iterator[Section]:
    if lines := [*unfinished_lines(stack)]:
        yield Section(f"#### Not finished in {_title(stack)}", lines, "diff")
    if lines := [held_line(item) for item in stack.held_items]:
        yield Section(f"#### Held in {_title(stack)}", lines, "diff")
    if stack.not_looked_at:
        yield Section(f"**Not looked at** in {_title(stack)}: {stack.not_looked_at}.")


def _vault_reads(stack: StackPlan) -> Iterator[Section]:
    if lines := [vault_read_line(read) for read in stack.vault_reads]:
        yield Section(f"#### New reads of Vault in {_title(stack)}", lines, "diff")


def _updates(stacks: Sequence[StackPlan]) -> Iterator[Section]:
    """Yields the links to the updates. A self-managed backend has no page to link to."""
    begun = (s for s in stacks if s.is_applied or s.is_applied_already or s.unfinished)
    if links := [_title(stack) for stack in begun if stack.url]:
        yield Section(f"Updates: {', '.join(links)}.")


def _other_changes(stack: StackPlan, applied: bool, most: int | None) -> Iterator[Section]:
    items = [item for item in stack.items if not item.destroys]
    others = {edit.item for edit in stack.edits if edit.is_earlier and not edit.is_own}
    lines = _item_lines(stack, [item for item in items if item.name not in others], applied, most)
    if lines := lines + [f"~ {change}" for change in stack.identity_changes]:
        yield Section(f"#### Changes in {_title(stack)}", lines, "diff")
    if lines := _item_lines(stack, [item for item in items if item.name in others], applied, most):
        yield Section(f"#### Not from this request, in {_title(stack)}", lines, "diff")


def _item_lines(
    stack: StackPlan, items: Sequence[ItemPlan], applied: bool, most: int | None
) -> list[str]:
    lines, remarks = [], earlier_remarks(stack)
    for item in items:
        lines.append(item_line(item, is_done=applied and not stack.refusal))
        lines += [f"!   {remarks.get(item.name)}"] * (item.name in remarks)
        lines += [f"!   {change.caution}" for change in item.changes if change.caution]
        details = [*map(str, detail_lines(item))]
        lines += details[:most]
        if most and len(details) > most:
            lines.append(f"    … and {count(len(details) - most, 'more line')}")
    return lines


def _refusal(stack: StackPlan) -> Iterator[Section]:
    if (refusal := stack.refusal) is None:
        return
    heading = f"#### Refused: {_title(stack)}\n\n{code(refusal.reason)}"
    if refusal.is_final:
        yield Section(heading, refusal.differences)
    elif refusal.file is None:
        yield Section(f"{heading}\n\nThe account has no file, so it needs `--enable-deletion`.")
    else:
        lines = approval_yaml(refusal).splitlines()
        yield Section(
            f"{heading}\n\nTo approve it, add this to {code(refusal.file)}:", lines, "yaml"
        )
    if refusal.instructions:
        yield Section("", refusal.instructions.splitlines())


def _errors(plan: Plan, errors: Sequence[Problem]) -> Iterator[Section]:
    failed = [f"failed: {stack.name}" for stack in plan.stacks if stack.status == "failed"]
    if errors:
        yield Section(f"#### {count(len(errors), 'error')}", [*_problem_lines(errors), *failed])


def _problem_lines(problems: Sequence[Problem]) -> list[str]:
    return [line.plain for line in problem_lines(problems)]


def _resource_lines(stack: StackPlan) -> Iterator[str]:
    for item in stack.items:
        yield f"# {stack.name}: {item.name}"
        yield from map(change_line, item.changes)


def _idle_lines(plan: Plan) -> list[str]:
    idle = (stack for stack in plan.stacks if stack.status == "unchanged")
    unchanged = [f"{stack.name}: {status_in_words(stack)}" for stack in idle]
    return unchanged + [f"{name}: skipped, {reason}" for name, reason in plan.skipped.items()]


def _folded(summary: str, lines: Sequence[str], language: str = "text") -> Iterator[Section]:
    if lines:
        yield Section(summary, lines, language, is_folded=True)


def _footer(plan: Plan) -> str:
    parts = [f"Plan {code(plan_digest(plan)[:12])}"] if plan.has_changes else []
    if commit := ci.commit():
        parts.append(f"Commit {code(commit[:12])}")
    if url := ci.job_url():
        parts.append(link("Job", url))
    return " · ".join(parts)
