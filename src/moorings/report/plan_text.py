"""A plan as an SRE reads it: by connection, with deletions first."""

from collections import Counter
from collections.abc import Iterator

import yaml
from rich.text import Text

from moorings.contract.plan import OPS, Change, ItemPlan, Plan, Refusal, StackPlan, VaultRead
from moorings.problems import Problem, errors_in, in_reading_order
from moorings.publish.target import OutputChange
from moorings.report.plan_reach import reachability_lines, reachability_summary
from moorings.report.problems import problem_lines
from moorings.support.words import count

_MARKS = {"create": "+", "update": "~", "replace": "-/+", "delete": "-", "import": "="}
_COLOURS = {
    "create": "green",
    "update": "yellow",
    "replace": "red",
    "delete": "red",
    "import": "cyan",
}
_TARGETS = {"vault": "Vault", "kubernetes": "Kubernetes"}
_STATUS_COLOURS = {"unchanged": "dim", "changed": "", "refused": "red", "failed": "red"}
_PAST = {
    "create": "created",
    "update": "updated",
    "replace": "replaced",
    "delete": "deleted",
    "import": "imported",
}


def plan_lines(plan: Plan, *, applied: bool = False, resources: bool = False) -> Iterator[Text]:
    if plan.pending:
        yield Text(pending_summary(plan), "bold yellow")
        yield from problem_lines(plan.pending, "  ")
        yield Text()
    if summary := reachability_summary(plan):
        yield Text(summary, "bold")
        for line in reachability_lines(plan):
            yield Text(f"  {line}", "red" if line.startswith("-") else "green")
        yield Text()
    shown = {*plan.pending}
    for stack in sorted(plan.stacks, key=lambda stack: not any(i.destroys for i in stack.items)):
        yield from _stack_lines(stack, resources, is_done=applied and not stack.refusal)
        fresh = [problem for problem in stack.all_problems if problem not in shown]
        yield from problem_lines(fresh, "  ")
        for problem in errors_in(in_reading_order(stack.problems)):
            if problem in shown:
                yield Text(f"  stopped by [{problem.code}], shown above", "red")
        shown.update(fresh)
    for name, reason in plan.skipped.items():
        yield Text(f"{name}: skipped, {reason}", "dim")
    yield from problem_lines(p for p in in_reading_order(plan.problems) if p not in shown)
    yield Text()
    yield Text(verdict(plan, applied=applied), "bold")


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
    statuses = Counter(stack.status for stack in plan.stacks)
    by_status = ", ".join(f"{number} {status}" for status, number in sorted(statuses.items()))
    resources = ", ".join(parts) or ("none changed" if applied else "no changes")
    return f"Resources: {resources}. Stacks: {by_status}."


def pending_summary(plan: Plan) -> str:
    return f"Pending: {count(len(plan.pending), 'thing')} in the inventory cannot be made yet."


def consent_line(stack: StackPlan) -> str:
    return f"Consent comes from {', and '.join(stack.consent)}."


def vault_read_line(read: VaultRead) -> str:
    return f"! {read.item} newly reads Vault secret {read.path}: {read.purpose}"


def item_line(item: ItemPlan, *, is_done: bool = False) -> str:
    renamed = f" (was {item.old_name})" if item.old_name else ""
    details = ", ".join([item.summary, *_counts(item, is_done)])
    return f"{_MARKS[item.op]} {item.name}{renamed}: {details}"


def change_line(change: Change) -> str:
    fields = f" ({', '.join(change.fields)})" if change.fields else ""
    return f"{_MARKS[change.op]} {change.type} {change.name}{fields}"


def output_line(output: OutputChange, *, all_keys: bool = False) -> str:
    shows_keys = output.keys and (all_keys or output.op == "update")
    keys = f" ({', '.join(output.keys)})" if shows_keys else ""
    restarts = f", restarts {', '.join(output.restarts)}" if output.restarts else ""
    return f"{_MARKS[output.op]} {_TARGETS[output.target]} secret {output.path}{keys}{restarts}"


def refusal_problem(stack: str, refusal: Refusal) -> Problem:
    """Returns a refusal as a problem for a log, without the YAML of its approvals."""
    lead = "" if refusal.is_final else "`moorings preview` shows what would allow it."
    remedy = f"{lead} {refusal.instructions}".strip()
    return Problem("refused", f"stack {stack} is refused: {refusal.reason}", remedy)


def approval_yaml(refusal: Refusal) -> str:
    approvals = [{**a._asdict(), "expiration": refusal.expiration} for a in refusal.approvals]
    return yaml.safe_dump(
        {"deletionApprovals": approvals}, sort_keys=False, width=1000, allow_unicode=True
    )


def _stack_lines(stack: StackPlan, resources: bool, *, is_done: bool) -> Iterator[Text]:
    status = "applied" if stack.is_applied and stack.status == "changed" else stack.status
    url = f" {stack.url}" if stack.url and stack.status != "unchanged" else ""
    yield Text.assemble(
        (stack.name, "bold"), ": ", (status, _STATUS_COLOURS[stack.status]), (url, "dim")
    )
    for item in stack.items:
        yield Text(
            f"  {item_line(item, is_done=is_done)}", "red" if item.destroys else _COLOURS[item.op]
        )
        yield from (Text(f"      ! {c.caution}", "bold red") for c in item.changes if c.caution)
        for change in item.changes if resources else ():
            yield Text(f"      {change_line(change)}", _COLOURS[change.op])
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
        parts = (f"{_MARKS[op]}{count(ops[op], 'secret')}" for op in OPS if ops[op])
        yield Text(f"  Vault: {', '.join(parts)}")
    if stack.refusal:
        yield from _refusal_lines(stack.refusal)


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
