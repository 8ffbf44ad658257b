"""Plans one stack. It writes nothing to the cloud or to the stack."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from moorings.clients.store import open_store
from moorings.contract.keys import ResourceKey, key_in
from moorings.contract.plan import DESTRUCTIVE, UpdateMark
from moorings.engine.planning.beginning import is_isolable, restrained
from moorings.engine.planning.creations import can_only_create, with_creations
from moorings.engine.planning.early_exit import EarlyExit, inputs_digest
from moorings.engine.planning.explanation import after_failure
from moorings.engine.planning.gate import Consent
from moorings.engine.planning.isolation import Restraints
from moorings.engine.planning.narrow import quiet_items
from moorings.engine.planning.planned import Planned
from moorings.engine.planning.previews import previewed
from moorings.engine.planning.values import replaced_records, values_behind
from moorings.engine.planning.vault_reads import new_vault_reads
from moorings.engine.progress import Progress
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.engine.stacks.toggles import Toggles
from moorings.problems import Failure, errors_in

MOST_ROUNDS = 10
"""How often the engine runs on one stack, each time without the items that have failed."""


class Rest(NamedTuple):
    """What a failed update has left to do, by the keys of the items."""

    keys: Collection[str]
    stale: Collection[str]
    """It has not stored the stack's outputs of these, even if it has finished them."""


@dataclass(frozen=True)
class Planner:
    progress: Progress
    toggles: Toggles
    consent_for: Callable[[Stack], Consent]
    to_apply: bool

    def plan(self, run: Planned, rest: Rest | None = None) -> Planned:
        """Plans the stack, and again without the items that turn out to be faulty.

        With `rest`, the engine looks at just those items.
        """
        for _ in range(MOST_ROUNDS):
            planned = run.attempt(lambda begun: self._plan(begun, rest))
            if not (run.asked and (more := _more_restraints(planned, run.asked[1]))):
                break
            run = restrained(run.stack, run.asked[0], more)
        return planned

    def _plan(self, run: Planned, rest: Rest | None) -> Planned:
        context, prepared = run.stack.context, run.prepared
        run.stack.workspace.allow(prepared.logins)
        run = run.with_plan(vault_reads=new_vault_reads(context, prepared, run.desired.frozen))
        if context.settings.light:
            return run.with_plan(not_looked_at="the cloud, because of --light")
        if rest is not None:
            idle = {item.key for item in prepared.program.items if item.key not in rest.keys}
            return previewed(run, idle | run.desired.frozen, to_apply=True, stale=rest.stale)
        run = run.attempt(self._with_changes)
        if run.plan.is_stopped:
            return run
        if run.plan.items and run.state.exists:
            run = run.with_plan(items=after_failure(run.plan.items, _left_by_failure(run.stack)))
        values = values_behind(prepared, run.plan.items)
        last = run.stack.last_update() if values or run.plan.identity_changes else None
        return run.with_plan(
            values=values,
            replaced_records=replaced_records(prepared, values),
            made_after=UpdateMark.of(last) if last else None,
        )

    def _with_changes(self, run: Planned) -> Planned:
        """Starts the engine only if nothing cheaper can tell what has to change."""
        start, program = run.prepared.start, run.prepared.program
        is_as_stored = start is run.state
        if is_as_stored and not (program.items or start.items or start.cloud):
            return run
        quiet = _quiet_items(run) | run.desired.frozen
        is_all_quiet = quiet == {item.key for item in program.items} == start.items.keys()
        if is_all_quiet and (is_as_stored or (quiet and quiet <= run.left_alone)):
            return run
        if early_exit := self._early_exit(run):
            status, cached = early_exit.look_up()
            self.progress.note(f"{run.stack.name}: early exit {status}")
            if cached:
                self.progress.note(
                    f"Replaying {early_exit.key}. Delete it, or pass --full, to look."
                )
                unseen = "the cloud, because of the early exit"
                return run.with_plan(items=cached.items, engine="cached", not_looked_at=unseen)
            run = replace(run, early_exit=early_exit)
        if self.to_apply and can_only_create(run, quiet):
            run = with_creations(run, quiet)
        else:
            self.progress.stage(run.stack.name, "planning")
            run = previewed(run, quiet, to_apply=self.to_apply)
        run = run.with_plan(engine="partial" if quiet else "full")
        return run if self.to_apply else run.remembered()

    def _early_exit(self, run: Planned) -> EarlyExit | None:
        stack, settings = run.stack, run.stack.context.settings
        is_wanted = settings.early_exit_ttl and self.toggles.allows_early_exit(stack.integration)
        if run.desired.settled is not None or settings.full or run.is_restrained or not is_wanted:
            return None
        if not settings.state_url:
            raise Failure.of("invalid_setting", "early_exit_ttl needs a store", "Set state_url.")
        digest = inputs_digest(run.prepared, self.consent_for(stack))
        store = open_store(settings.state_url, stack.context.aws)
        return EarlyExit(store, stack.name, digest, is_apply=self.to_apply)


def _more_restraints(planned: Planned, restraints: Restraints) -> Restraints | None:
    """Returns the restraints with which to plan again, or None if that would change nothing."""
    errors = errors_in(planned.plan.problems)
    if any(error.items and error.code in ("engine_failed", "policy_violated") for error in errors):
        # The engine also blames the stack for a failed step. Any other fault will show again.
        errors = tuple(error for error in errors if error.items or error.code != "engine_failed")
    if errors:
        return restraints.with_faults(errors) if is_isolable(errors, restraints) else None
    users = _still_used(planned)
    return replace(restraints, users={**restraints.users, **users}) if users else None


def _still_used(run: Planned) -> dict[str, str]:
    """Returns the items that would lose a resource which a held one depends on, with that one."""
    state = run.state
    users: dict[ResourceKey, str] = {}
    for resource in state.cloud.values() if run.left_alone else ():
        if (owner := state.item_of(resource)) and owner.key in run.left_alone:
            users |= dict.fromkeys(map(key_in, resource.dependencies), owner.name)
    doomed = ((i, c) for i in run.plan.items for c in i.changes if c.op in DESTRUCTIVE)
    return {i.name: users[key] for i, c in doomed if (key := ResourceKey(c.type, c.name)) in users}


def _quiet_items(run: Planned) -> set[str]:
    """Returns the items that need no engine run, or none after a failed update or new code."""
    is_new_code = run.state.ledger.built_with != run.prepared.program.ledger.built_with
    if run.stack.context.settings.full or is_new_code:
        return set()
    quiet = quiet_items(run.prepared, run.desired.settled or ())
    return quiet if quiet and run.stack.is_sound else set()


def _left_by_failure(stack: Stack) -> Collection[str] | None:
    """Returns the items that the last apply has failed at, or None if that may be any."""
    last = stack.last_update()
    made = Provenance.parse(last.get("message") or "")
    if last.get("result", "succeeded") != "succeeded":
        return made.items
    if not made.held:
        return ()
    # An apply goes on without the item whose step has failed, in an update of its own.
    before = stack.workspace.updates(1, 2)[-1]
    tried = Provenance.parse(before.get("message") or "").items
    return {*made.held} & {*(tried or made.held)} if before["result"] != "succeeded" else ()
