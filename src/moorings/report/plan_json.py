"""A plan as JSON. Keys are only ever added within a format version."""

from dataclasses import asdict
from typing import Any

from moorings.contract.differences import in_words
from moorings.contract.plan import Change, Plan, StackPlan
from moorings.contract.resource import UNKNOWN
from moorings.engine.planning.saved_plan import plan_digest
from moorings.report.plan_reach import reachability_json
from moorings.report.problems import problems_json


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "digest": plan_digest(plan),
        "stacks": [stack_json(stack) for stack in plan.stacks],
        "skipped": [{"name": name, "reason": reason} for name, reason in plan.skipped.items()],
        "accept_code": plan.accept_code or None,
        **problems_json(plan.all_problems),
    }


def stack_json(stack: StackPlan) -> dict[str, Any]:
    refusal = stack.refusal
    return {
        "name": stack.name,
        "integration": stack.integration,
        "account": stack.account,
        "status": stack.status,
        "applied": stack.is_applied,
        "engine": stack.engine,
        "url": stack.url,
        "already_applied": stack.is_applied_already,
        "not_looked_at": stack.not_looked_at or None,
        "changes": [_change_json(item.name, c) for item in stack.items for c in item.changes],
        "unfinished": [
            _change_json(one.item, one.change) | {"result": one.result, "detail": one.detail}
            for one in stack.unfinished
        ],
        "held": [asdict(item) for item in stack.held_items],
        "items": [
            {"op": i.op, "name": i.name, "summary": i.summary, "ends": [*map(asdict, i.ends)]}
            for i in stack.items
        ],
        "edits": [
            {
                "item": edit.item,
                "own": edit.is_own,
                "earlier": edit.is_earlier,
                "commits": [*map(asdict, edit.credits)],
            }
            for edit in stack.edits
        ],
        "reachability": reachability_json(stack),
        "flows": [*map(asdict, stack.flows)],
        "identity_changes": list(stack.identity_changes),
        "outputs": [
            {
                "op": o.op,
                "path": o.path,
                "keys": list(o.keys),
                "target": o.target,
                "restarts": list(o.restarts),
            }
            for o in stack.outputs
        ],
        "vault_reads": [asdict(read) for read in stack.vault_reads],
        "consent": list(stack.consent),
        "refusal": refusal
        and {
            "reason": refusal.reason,
            "file": refusal.file,
            "differences": list(refusal.differences),
            "approvals": [
                {**a._asdict(), "expiration": refusal.expiration} for a in refusal.approvals
            ],
        },
        **problems_json(stack.all_problems),
    }


def _change_json(item: str, change: Change) -> dict[str, Any]:
    return {
        "op": change.op,
        "type": change.type,
        "name": change.name,
        "item": item,
        "fields": list(change.fields),
        "only_forgotten": change.is_only_forgotten,
        "caution": change.caution or None,
        "loses_data": change.loses_data,
        "title": change.title,
        "source": change.source,
        "values": [_known(asdict(value)) for value in change.values],
        "opens": [{"to": one.audience, "text": one.text} for one in change.exposures],
    }


def _known(value: Any) -> Any:
    """Returns the value with words in place of Pulumi's id for what is not known yet."""
    if isinstance(value, dict):
        return {key: _known(part) for key, part in value.items()}
    if isinstance(value, list):
        return [*map(_known, value)]
    return in_words(value) if value == UNKNOWN else value
