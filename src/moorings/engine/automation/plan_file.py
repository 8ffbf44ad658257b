"""The engine's own plan, which decides what an `up` may do.

The gate judges the preview's events, and the SDK may lose one without an error. The file holds
secrets in the clear, so nothing but URNs and the names of steps is ever quoted from it.
"""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from moorings.contract.names import LEDGER_TYPE, PROVIDER_PREFIX, name_in
from moorings.contract.resource import UNKNOWN
from moorings.contract.state import UNDER_WAY
from moorings.engine.automation.jobs import Step
from moorings.problems import Failure
from moorings.support.words import count

Move = tuple[str, str]
"""A step's URN, and Pulumi's word for what it does."""

# These change nothing in the cloud, and engines differ in which of them they plan or report.
_IDLE = ("same", "read", "refresh", "remove-pending-replace", "extend-parameterize")
_NAMED_AT_MOST = 5


def planned_in(file: Path) -> set[Move]:
    """Returns the plan file's steps that change something."""
    plans = _read(file).get("resourcePlans") or {}
    return _changes((urn, op) for urn, plan in plans.items() for op in plan.get("steps") or ())


def reported_in(steps: Iterable[Step]) -> set[Move]:
    """Returns the reported steps that change something."""
    return _changes((step.urn, step.op) for step in steps)


def held_back(moves: Iterable[Move], targets: Collection[str]) -> set[Move]:
    """Returns the deletions outside the targets, which an old engine plans and then skips."""
    deletions = [(urn, op) for urn, op in moves if op in ("delete", "delete-replaced")]
    if not (targets and deletions):
        return set()
    globs = (re.escape(t).replace(r"\*\*", ".*").replace(r"\*", "[^:]*") for t in targets)
    pattern = re.compile("|".join(globs))
    return {(urn, op) for urn, op in deletions if not pattern.fullmatch(urn)}


def require_same(planned: set[Move], judged: set[Move]) -> None:
    differences = [
        *(
            f"it holds {op} {name_in(urn)}, which the gate did not see"
            for urn, op in sorted(planned - judged)
        ),
        *(f"it lacks {op} {name_in(urn)}" for urn, op in sorted(judged - planned)),
    ]
    if differences:
        rest = len(differences) - _NAMED_AT_MOST
        named = differences[:_NAMED_AT_MOST] + [count(rest, "more difference")] * (rest > 0)
        raise _mismatch(f"the engine's plan is not the one that was judged: {'; '.join(named)}")


def strike(file: Path, urns: Collection[str]) -> None:
    """Removes from the plan file the deletions that a separate update has done."""
    content = _read(file)
    for urn in urns:
        del content["resourcePlans"][urn]
    file.write_text(json.dumps(content))


def free_outputs(file: Path) -> None:
    """Lets the stack and its components end with any outputs, which change nothing in the cloud.

    An update may change more than its provider foresaw, such as a cache's endpoint. The engine
    would then fail, without a reason, after it had done all the work.
    """
    content = _read(file)
    for plan in (content.get("resourcePlans") or {}).values():
        if (goal := plan.get("goal")) and not goal.get("custom") and plan.get("state"):
            # An unknown addition admits an update and no change too.
            deletes = (goal.get("outputDiff") or {}).get("deletes") or []
            goal["outputDiff"] = {"adds": dict.fromkeys(plan["state"], UNKNOWN), "deletes": deletes}
    file.write_text(json.dumps(content))


def allow_dropping_note(file: Path) -> None:
    """Lets the update take from the ledger a note that was stored after the plan was made."""
    content = _read(file)
    for plan in content["resourcePlans"].values():
        if (goal := plan.get("goal")) and goal["type"] == LEDGER_TYPE:
            diff = goal.get("inputDiff") or {}
            goal["inputDiff"] = diff | {"deletes": [*(diff.get("deletes") or ()), UNDER_WAY]}
            plan["steps"] = ["update"]
    file.write_text(json.dumps(content))


def _changes(moves: Iterable[Move]) -> set[Move]:
    return {(urn, op) for urn, op in moves if op not in _IDLE and not _is_default_provider(urn)}


def _is_default_provider(urn: str) -> bool:
    """Returns True for the engine's own providers. An old engine omits their steps."""
    _, _, type_chain, name = urn.split("::", 3)
    return type_chain.startswith(PROVIDER_PREFIX) and name.startswith("default")


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise _mismatch("the engine left no plan that can be read") from None


def _mismatch(message: str) -> Failure:
    remedy = (
        "Nothing was applied. Run again; if it recurs, report it with `moorings doctor`'s versions."
    )
    return Failure.of("plan_mismatch", message, remedy)
