"""What heads a plan: what it opens, the flows that it breaks, what it undoes, and whose it is."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorings.contract.credit import Credit, Edit
from moorings.contract.plan import Change, Exposure, Plan, StackPlan
from moorings.report.plan_reach import is_accounted_for
from moorings.support.grouping import grouped
from moorings.support.words import count, printable

_AUDIENCES = {"internet": "the internet", "account": "another account"}
_FLOWS = {
    "breaks": ("-", "Would break {}."),
    "alters": ("!", "Changes the traffic of {}, broken already."),
    "unjudged": ("!", "Not judged: {}."),
    "mends": ("+", "{verb} {}."),
}
_WIDTH = 100
_AFTER_FAILURE = "A retry may also undo changes made by hand, so check its values."
_KEEPING = "To keep an outside change, write it into the inventory, or put its item on hold."


class Alert(NamedTuple):
    summary: str
    """One sentence, which holds no untrusted text."""
    lines: Sequence[str]
    advice: str = ""


def alerts(plan: Plan, *, applied: bool = False) -> list[Alert]:
    stacks = [*filter(is_accounted_for, plan.stacks)]
    # A refused stack changes nothing, and the result of an apply tells only what was done.
    acting = [stack for stack in stacks if not (applied and stack.refusal)]
    return [
        *_openings(acting, applied),
        *_flows(plan.stacks, applied),
        *_undoings(acting, applied),
        *_lost_secrets(acting, applied),
        *_earlier(acting),
    ]


def earlier_remarks(stack: StackPlan) -> dict[str, str]:
    """Returns, for each item whose change is not all the request's own, where it comes from."""

    def remark(edit: Edit) -> str:
        extent = "partly from" if edit.is_own else "from"
        commits = "; ".join(map(_commit, edit.earlier))
        return f"{extent} the target branch: {commits}" if commits else "not from this request"

    return {edit.item: printable(remark(edit)) for edit in stack.edits if edit.is_earlier}


def _commit(credit: Credit) -> str:
    author = f" by {credit.authors[0]}" if credit.authors else ""
    is_direct = credit.approvers is not None and not credit.request
    how = (
        ", pushed without a request" if is_direct else f", {credit.request}" * bool(credit.request)
    )
    return f'commit {credit.commit[:12]} "{credit.title}"{author}{how}'


def _lost_secrets(stacks: Sequence[StackPlan], applied: bool) -> Iterator[Alert]:
    """Workloads read these, and a plan that only moves one changes no resource."""
    outputs = (output for stack in stacks for output in stack.outputs)
    if gone := [o.path for o in outputs if (o.target, o.op) == ("kubernetes", "delete")]:
        summary = f"{'Deleted' if applied else 'Deletes'} {count(len(gone), 'Kubernetes Secret')}."
        yield Alert(summary, [printable(f"- {path}") for path in gone])


def _earlier(stacks: Sequence[StackPlan]) -> Iterator[Alert]:
    remarks = [(item, remark) for s in stacks for item, remark in earlier_remarks(s).items()]
    if remarks:
        lines = [
            printable(line)
            for remark, items in grouped((remark, item) for item, remark in remarks).items()
            for line in (f"! {', '.join(items)}:", *_wrapped("!", remark))
        ]
        yield Alert(f"Includes earlier changes to {count(len(remarks), 'item')}.", lines)


def _changes(stacks: Sequence[StackPlan]) -> Iterator[tuple[str, Change]]:
    return ((item.name, c) for stack in stacks for item in stack.items for c in item.changes)


def _openings(stacks: Sequence[StackPlan], applied: bool) -> Iterator[Alert]:
    def line(item: str, change: Change, exposure: Exposure) -> str:
        subject = item if exposure.is_about_item else f"{item}: {change.title}"
        return printable(f"! {subject} {exposure.text}")

    for audience, whom in _AUDIENCES.items():
        found = [
            (item, change, exposure)
            for item, change in _changes(stacks)
            for exposure in change.exposures
            if exposure.audience == audience
        ]
        if found:
            items = count(len({item for item, _, _ in found}), "item")
            lines = [*dict.fromkeys(line(*one) for one in found)]
            yield Alert(f"{'Opened' if applied else 'Opens'} {items} to {whom}.", lines)


def _flows(stacks: Sequence[StackPlan], applied: bool) -> Iterator[Alert]:
    for effect, (mark, summary) in _FLOWS.items():
        concerned = (s for s in stacks if effect != "mends" or s.status == "changed")
        found = dict.fromkeys(f for s in concerned for f in s.flows if f.effect == effect)
        if found:
            flows = count(len({(flow.flow, flow.origin) for flow in found}), "promised flow")
            lines = [
                printable(line)
                for flow in found
                for line in (f"{mark} {flow.flow} ({flow.origin})", *_wrapped(mark, flow.detail))
            ]
            yield Alert(summary.format(flows, verb="Mended" if applied else "Mends"), lines)


def _wrapped(mark: str, text: str) -> list[str]:
    """Breaks a long sentence into lines, since a code block would scroll sideways."""
    rows = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"{mark}   {row}" for row in rows]


def _undoings(stacks: Sequence[StackPlan], applied: bool) -> Iterator[Alert]:
    if lines := [f"! {item}: {c.undone}" for item, c in _changes(stacks) if c.undoes]:
        summary = f"{'Undid' if applied else 'Undoes'} outside changes to"
        resources = count(len(lines), "resource")
        yield Alert(f"{summary} {resources}.", [*map(printable, lines)], _KEEPING * (not applied))
    if not applied and (
        lines := [f"! {i}: {c.title}" for i, c in _changes(stacks) if c.source == "failed_apply"]
    ):
        summary = f"Retries a failed apply of {count(len(lines), 'resource')}."
        yield Alert(summary, [*map(printable, lines)], _AFTER_FAILURE)
