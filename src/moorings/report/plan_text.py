"""A plan as an SRE reads it: by connection, with deletions first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml
from rich.text import Text

from moorings.contract.plan import (
    OPS,
    Change,
    HeldItem,
    ItemPlan,
    Plan,
    Refusal,
    StackPlan,
    VaultRead,
)
from moorings.problems import Problem, errors_in, in_reading_order
from moorings.publish.target import OutputChange
from moorings.report.plan_alerts import alerts, earlier_remarks
from moorings.report.plan_reach import reachability_lines, reachability_summary
from moorings.report.problems import problem_lines
from moorings.report.value_lines import MARKS, Line, detail_lines
from moorings.support.words import count, printable

WAY_ON = (
    "To apply the changes above, have them reviewed. Then give this code to the pipeline's job "
    "that accepts a plan, or to `moorings apply --accept`:"
)

_BY_IDS = re.compile("^(vpc|sg)-[0-9a-f]+")
_COLOURS = {
    "create": "green",
    "update": "yellow",
    "replace": "red",
    "delete": "red",
    "import": "cyan",
}
_MARK_COLOURS = {MARKS[op]: colour for op, colour in _COLOURS.items()}
_TARGETS = {"vault": "Vault", "kubernetes": "Kubernetes"}
_STATUS_COLOURS = {"unchanged": "dim", "changed": "", "refused": "red", "failed": "red"}
_RESULTS = {"half_done": "half done", "not_done": "not done", "unknown": "unknown"}
_PAST = {
    "create": "created",
    "update": "updated",
    "replace": "replaced",
    "delete": "deleted",
    "import": "imported",
}


def plan_lines(plan: Plan, *, applied: bool = False, resources: bool = False) -> Iterator[Text]:
    applied = applied and not plan.accept_code
    for alert in alerts(plan, applied=applied):
        yield Text(alert.summary, "bold")
        yield from (Text(f"  {line}", "green" if line[0] == "+" else "red") for line in alert.lines)
        yield from [Text(f"  {alert.advice}")] * bool(alert.advice)
        yield Text()
    if plan.pending:
        yield Text(pending_summary(plan), "bold yellow")
        yield from problem_lines(plan.pending, "  ")
        yield Text()
    if summary := reachability_summary(plan):
        yield Text(summary, "bold")
        for line in reachability_lines(plan):
            yield Text(f"  {printable(line)}", "red" if line.startswith("-") else "green")
        yield Text()
    shown = {*plan.pending}
    for stack in sorted(plan.stacks, key=lambda stack: not any(i.destroys for i in stack.items)):
        yield from _stack_lines(stack, resources, is_done=applied and not stack.refusal)
        fresh = [problem for problem in stack.all_problems if problem not in shown]
        yield from problem_lines(fresh, "  ")
        for problem in (problem for problem in errors_in(stack.all_problems) if problem in shown):
            effect = "stopped by" if problem in stack.problems else "failed by"
            yield Text(f"  {effect} [{problem.code}], shown above", "red")
        shown.update(fresh)
    for name, reason in plan.skipped.items():
        yield Text(f"{name}: skipped, {reason}", "dim")
    yield from problem_lines(p for p in in_reading_order(plan.problems) if p not in shown)
    yield Text()
    yield Text(verdict(plan, applied=applied), "bold")
    if plan.accept_code:
        yield from map(Text, (WAY_ON, f"  {plan.accept_code}"))


def verdict(plan: Plan, *, applied: bool) -> str:
    if not plan.stacks:
        return (
            "No stack was run."
            if plan.skipped or plan.exit_code()
            else "Nothing is declared or stored."
        )
    stacks = [stack for stack in plan.stacks if not (applied and stack.refusal)]
    ops = Counter(change.op for stack in stacks for change in stack.changes)
    parts = [f"{ops[op]} {_PAST[op] if applied else f'to {op}'}" for op in OPS if ops[op]]
    results = Counter(one.result for stack in stacks for one in stack.unfinished)
    parts += [f"{number} {_RESULTS[result]}" for result, number in sorted(results.items())]
    statuses = Counter(
        "not looked at in full"
        if stack.status == "unchanged" and stack.not_looked_at
        else stack.status
        for stack in plan.stacks
    )
    by_status = ", ".join(f"{number} {status}" for status, number in sorted(statuses.items()))
    resources = ", ".join(parts) or ("none changed" if applied else "no changes")
    held = sum(len(stack.held_items) for stack in plan.stacks)
    return f"Resources: {resources}. Stacks: {by_status}." + (f" Items held: {held}." * bool(held))


def status_in_words(stack: StackPlan) -> str:
    if stack.status == "unchanged" and stack.is_applied_already:
        return "already applied"
    if stack.not_looked_at and stack.status == "unchanged":
        return "no changes in what was looked at"
    return "applied" if stack.is_applied and stack.status == "changed" else stack.status


def held_line(item: HeldItem) -> str:
    return f"! {item.name} is {'on hold' if item.cause == 'hold' else 'held'}: {item.reason}"


def unfinished_lines(stack: StackPlan, *, each: bool = False) -> Iterator[str]:
    """Yields a line for each change in doubt, and for those not done one for each item."""
    untouched: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for one in stack.unfinished:
        change = one.change
        if one.result == "not_done" and not each:
            untouched[one.item][change.noun, change.op] += 1
        else:
            detail = "" if one.result == "not_done" else f" ({one.detail})"
            what = f"{change.op} {change.noun} {change.name}"
            yield f"! {one.item}: {_RESULTS[one.result]}: {what}{detail}"
    for item, numbers in untouched.items():
        parts = (f"{count(number, noun)} to {op}" for (noun, op), number in numbers.items())
        yield f"! {item}: not done: {', '.join(parts)}"


def pending_summary(plan: Plan) -> str:
    return f"Pending: {count(len(plan.pending), 'thing')} in the inventory cannot be made yet."


def consent_line(stack: StackPlan) -> str:
    return f"Consent comes from {', and '.join(stack.consent)}."


def vault_read_line(read: VaultRead) -> str:
    return f"! {read.item} newly reads Vault secret {read.path}: {read.purpose}"


def item_line(item: ItemPlan, *, is_done: bool = False) -> str:
    renamed = f" (was {item.old_name})" if item.old_name else ""
    details = ", ".join([item.summary, *_counts(item, is_done)])
    return f"{MARKS[item.op]} {item.name}{renamed}: {details}"


def change_line(change: Change) -> str:
    fields = f" ({', '.join(change.fields)})" if change.fields else ""
    return f"{MARKS[change.op]} {change.type} {change.name}{fields}"


def output_line(output: OutputChange, *, all_keys: bool = False) -> str:
    shows_keys = output.keys and (all_keys or output.op == "update")
    keys = f" ({', '.join(output.keys)})" if shows_keys else ""
    restarts = f", restarts {', '.join(output.restarts)}" if output.restarts else ""
    return f"{MARKS[output.op]} {_TARGETS[output.target]} secret {output.path}{keys}{restarts}"


def refusal_problem(stack: str, refusal: Refusal) -> Problem:
    """Returns a refusal as a problem for a log, without the YAML of its approvals."""
    lead = "" if refusal.is_final else "`moorings preview` shows what would allow it."
    remedy = f"{lead} {refusal.instructions}".strip()
    return Problem("refused", f"stack {stack} is refused: {refusal.reason}", remedy)


def approval_yaml(refusal: Refusal) -> str:
    """Returns the approvals to paste. One that is named by ids gets its item as a comment."""
    lines = ["deletionApprovals:\n"]
    for address in refusal.approvals:
        item = " ".join(refusal.subjects.get(address, "").split())
        if item not in address.name and _BY_IDS.search(address.name):
            lines.append(f"# {item}\n")
        approval = {**address._asdict(), "expiration": refusal.expiration}
        lines.append(yaml.safe_dump([approval], sort_keys=False, width=1000, allow_unicode=True))
    return "".join(lines)


def _stack_lines(stack: StackPlan, resources: bool, *, is_done: bool) -> Iterator[Text]:
    status = status_in_words(stack)
    url = f" {stack.url}" if stack.url and stack.status != "unchanged" else ""
    yield Text.assemble(
        (stack.name, "bold"), ": ", (status, _STATUS_COLOURS[stack.status]), (url, "dim")
    )
    remarks = earlier_remarks(stack)
    for item in stack.items:
        yield Text(
            f"  {item_line(item, is_done=is_done)}", "red" if item.destroys else _COLOURS[item.op]
        )
        yield from [Text(f"      ! {remarks.get(item.name)}", "yellow")] * (item.name in remarks)
        yield from (Text(f"      ! {c.caution}", "bold red") for c in item.changes if c.caution)
        yield from map(_detail, detail_lines(item, whole=resources))
        for change in item.changes if resources else ():
            yield Text(f"      {change_line(change)}", "dim")
    yield from (Text(f"  {line}", "red") for line in unfinished_lines(stack, each=resources))
    yield from (Text(f"  {held_line(item)}", "yellow") for item in stack.held_items)
    if stack.not_looked_at:
        yield Text(f"  Not looked at: {stack.not_looked_at}.", "dim")
    if stack.consent and stack.items:
        yield Text(f"  {consent_line(stack)}", "red")
    yield from (Text(f"  {vault_read_line(read)}", "yellow") for read in stack.vault_reads)
    for identity_change in stack.identity_changes:
        yield Text(f"  ~ {identity_change}", "yellow")
    # Applications read Kubernetes Secrets and are restarted for them, so each is always named.
    for output in (o for o in stack.outputs if resources or o.target == "kubernetes"):
        yield Text(f"  {output_line(output)}", _COLOURS[output.op])
    ops = Counter(str(output.op) for output in stack.outputs if output.target == "vault")
    if ops and not resources:
        parts = (f"{MARKS[op]}{count(ops[op], 'secret')}" for op in OPS if ops[op])
        yield Text(f"  Vault: {', '.join(parts)}")
    if stack.refusal:
        yield from _refusal_lines(stack.refusal)


def _detail(line: Line) -> Text:
    text = f"{line.mark or ' '} {printable(line.text)}"
    return Text(f"  {'    ' * line.depth}{text}", _MARK_COLOURS.get(line.mark, ""))


def _counts(item: ItemPlan, is_done: bool) -> Iterator[str]:
    def describe(change: Change) -> tuple[str, str]:
        if change.is_only_forgotten:
            return change.noun, " only forgotten"
        if change.op == item.op != "update":
            return change.noun, ""
        if change.was_lost and change.loses_data:
            return change.noun, " recreated empty" if is_done else " to be recreated empty"
        if change.was_lost:
            return change.noun, " restored" if is_done else " to restore"
        return change.noun, f" {_PAST[change.op]}" if is_done else f" to {change.op}"

    shown = (
        c for c in item.changes if not (c.op == item.op != "update" and c.type in item.implied)
    )
    for (noun, action), number in Counter(map(describe, shown)).items():
        yield count(number, noun) + action


def _refusal_lines(refusal: Refusal) -> Iterator[Text]:
    yield Text(f"  Refused: {refusal.reason}.", "bold red")
    if refusal.is_final:
        yield from (Text(f"    {difference}") for difference in refusal.differences)
    elif refusal.file is None:
        yield Text("  To allow it, pass --enable-deletion.")
    else:
        yield Text(f"  To allow it, pass --enable-deletion, or add this to {refusal.file}:")
        yield Text()
        yield from (Text(line) for line in approval_yaml(refusal).splitlines())
        yield Text()
    yield from (Text(f"  {line}") for line in refusal.instructions.splitlines())
