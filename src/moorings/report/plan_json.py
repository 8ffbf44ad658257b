"""A plan as JSON. Keys are only ever added within a format version."""

from dataclasses import asdict
from typing import Any

from moorings.contract.plan import Plan, StackPlan
from moorings.engine.planning.saved_plan import plan_digest
from moorings.report.plan_reach import reachability_json
from moorings.report.problems import problems_json


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "digest": plan_digest(plan),
        "stacks": [stack_json(stack) for stack in plan.stacks],
        "skipped": [{"name": name, "reason": reason} for name, reason in plan.skipped.items()],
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
        "changes": [
            {
                "op": c.op,
                "type": c.type,
                "name": c.name,
                "item": item.name,
                "fields": list(c.fields),
                "only_forgotten": c.is_only_forgotten,
                "caution": c.caution or None,
                "loses_data": c.loses_data,
            }
            for item in stack.items
            for c in item.changes
        ],
        "items": [
            {"op": item.op, "name": item.name, "summary": item.summary} for item in stack.items
        ],
        "reachability": reachability_json(stack),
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
