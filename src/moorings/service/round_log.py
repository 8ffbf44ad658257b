"""Writes the log of one round. Every line has the round's number and commit."""

from collections.abc import Iterable, Mapping

from moorings.contract.plan import Plan, StackPlan
from moorings.engine.progress import Progress
from moorings.flows.outcome import Checked
from moorings.inventory import Inventory
from moorings.problems import Problem
from moorings.report.flows import outcome_lines, summary
from moorings.report.plan_text import (
    consent_line,
    item_line,
    refusal_problem,
    vault_read_line,
    verdict,
)
from moorings.report.progress import LineProgress
from moorings.service.errors import Finding
from moorings.service.links import Holds, Links
from moorings.service.source import Source
from moorings.topology.model import State

_LEVELS = {"succeeded": "info", "refused": "warning", "failed": "error"}


class RoundLog(LineProgress):
    def __init__(self, out: Progress, number: int, source: Source, *, dry_run: bool) -> None:
        self._out = out
        self._number = number
        self._source = source
        self._dry_run = dry_run

    def opened(self, inventory: Inventory) -> None:
        self._source.was_read_as(inventory)

    def note(self, text: str) -> None:
        self.note_with(text, {})

    def note_with(self, text: str, facts: Mapping[str, object]) -> None:
        self._out.note_with(text, {**facts, **self._facts})

    def problem(self, problem: Problem, facts: Mapping[str, object] = {}) -> None:
        self._out.problem(problem, {"stack": None, "item": None, **facts, **self._facts})

    def findings(self, found: Iterable[Finding]) -> None:
        for each in found:
            item = each.items[0] if len(each.items) == 1 else None
            cause = {"cause": each.cause} if each.cause else {}
            self.problem(each.problem, {"stack": each.stack, "item": item, **cause})

    def plan(self, plan: Plan) -> None:
        for stack in plan.stacks:
            self._items(stack)
            self._stack(stack)
        for name, reason in plan.skipped.items():
            self.note(f"{name}: skipped, {reason}")

    def links(self, links: Links, holds: Holds) -> None:
        """Warns of each link that is not healthy. For one on hold, that is expected."""
        for name, link in links.items():
            if link.states == {State.HEALTHY}:
                continue
            states = [state.value for state in link.ranked_states]
            ends = f"between {link.requester.name} and {link.accepter.name}"
            message = f"link {name.name} {ends} is {' and '.join(states)}. {' '.join(link.notes)}"
            facts = {"key": name.key, "peering": link.peering_id, "states": states}
            if (name.stack, name.name) in holds:
                self.note_with(message, {"stack": name.stack, "item": name.name, **facts})
                continue
            worst = "unmanaged" if State.UNMANAGED in link.states else states[0].replace("-", "_")
            code = "link_down" if link.is_down else f"link_{worst}"
            self._warn(code, message, name.stack or None, name.name, facts)

    def flows(self, checked: Checked) -> None:
        for outcome in (each for each in checked.outcomes if each.verdict != "holds"):
            title, *reasons = map(str.strip, outcome_lines(outcome))
            message = f"{title}: {'; '.join(reasons)}"
            self.problem(Problem(f"flow_{outcome.verdict}", message, severity="warning"))
        if checked.outcomes:
            self.note(summary(checked))

    def end(self, plan: Plan, result: str, seconds: float) -> None:
        commit = f" Commit: {self._source.commit.name}." if self._source.commit else ""
        self.note_with(
            f"Round {self._number} {result}. {verdict(plan, applied=not self._dry_run)}{commit}",
            {"level": _LEVELS[result], "result": result, "seconds": round(seconds, 3)},
        )

    @property
    def _facts(self) -> dict[str, object]:
        commit = self._source.commit
        return {"round": self._number, "commit": commit.name if commit else None}

    def _items(self, stack: StackPlan) -> None:
        is_done = not (self._dry_run or stack.refusal)
        for item in stack.items:
            facts = {"stack": stack.name, "item": item.name}
            self.note_with(item_line(item, is_done=is_done), facts)
            for change in (change for change in item.changes if change.caution):
                message = f"{stack.name}: {item.name}: {change.caution}"
                self._warn("caution", message, stack.name, item.name)
            for change in (change for change in item.changes if change.undoes):
                code = "drift_repaired" if is_done else "drift_found"
                message = f"{item.name}: changed outside: {change.undone}"
                self._warn(code, message, stack.name, item.name)
        for left in stack.unfinished:
            change = left.change
            what = f"changed outside: {change.undone}" if change.undoes else change.title
            code = "drift_found" if change.undoes else "change_unfinished"
            message = f"{left.item}: {what}; {change.op}: {left.detail}"
            self._warn(code, message, stack.name, left.item)
        for held in stack.held_items:
            facts = {"stack": stack.name, "item": held.name}
            self.note_with(f"{held.name} is held: {held.reason}", facts)

    def _stack(self, stack: StackPlan) -> None:
        if stack.consent and stack.items:
            self.note_with(consent_line(stack), {"stack": stack.name})
        for read in stack.vault_reads:
            self.note_with(vault_read_line(read), {"stack": stack.name, "item": read.item})
        for effect in stack.flows:
            line = f"{effect.effect} {effect.flow} ({effect.origin}): {effect.detail}"
            self.note_with(line, {"stack": stack.name})
        if stack.refusal:
            refused = refusal_problem(stack.name, stack.refusal).as_warning()
            self.problem(refused, {"stack": stack.name})

    def _warn(
        self,
        code: str,
        message: str,
        stack: str | None,
        item: str,
        facts: Mapping[str, object] = {},
    ) -> None:
        warning = Problem(code, message, severity="warning", items=(item,))
        self.problem(warning, {"stack": stack, "item": item, **facts})
