"""Mends a stack after a run was killed. It reads the cloud, and writes only the state."""

from collections.abc import Collection

from moorings.engine.automation.locks import locks_on, remove_locks
from moorings.engine.stacks.edits import with_ledger
from moorings.engine.stacks.stack import Stack
from moorings.operations.cut_short import Search, named
from moorings.problems import Failure


def unlock(stack: Stack) -> list[str]:
    """Removes the locks that were read with the stack, repairs it, and returns what was done."""
    for lock in stack.locks:
        if lock.is_running_here:
            message = f"stack {stack.name} is held by {lock}, which is still running"
            raise Failure.of("stack_locked", message, "Wait for it, or interrupt it.")
    # A run that took the stack while the user was asked must not meet a repair.
    if any(lock not in stack.locks for lock in locks_on(stack.workspace)):
        message = f"another run has just taken stack {stack.name}"
        raise Failure.of("stack_locked", message, "Wait for it.")
    remove_locks(stack.workspace, stack.locks)
    stack.state = stack.read_again()
    return [*(f"removed the lock of {lock}" for lock in stack.locks), *repair(stack)]


def repair(stack: Stack, lost_clusters: Collection[str] = ()) -> list[str]:
    """Settles each pending operation by what the cloud shows, and returns what was done."""
    stored = stack.state
    if not (stored.pending or stored.under_way):
        return []
    # These are still in the state, and the next refresh shows what became of them.
    others = (op for op in stored.pending if op.action != "creating" or not op.resource.is_cloud)
    done = [f"cleared {op.action} {named(stored, op.resource)}" for op in others]
    search = Search(stack, lost_clusters)
    state = search.state_with_found()
    # With no digest, the next run refreshes the whole stack and fills in the imported resources.
    stack.state = stack.store(
        stored, with_ledger(state, state.ledger.model_copy(update={"built_with": ""}))
    )
    return [*done, *search.findings]
