"""One stack's way through match, import, rehearsal and storing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.adoption.disagreements import disagreements
from moorings.adoption.importing import imported_state
from moorings.adoption.result import Declared, Imported, Leftover, StackAdoption
from moorings.adoption.state_object import NO_OLD_STATE, StateObject, state_object
from moorings.contract.adoption import Match, Matches, adoptable
from moorings.contract.desired import Desired
from moorings.contract.item import Item
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.plan import DESTRUCTIVE, StackPlan
from moorings.contract.state import StackState
from moorings.engine.planning.beginning import is_isolable
from moorings.engine.planning.holds import holds_on
from moorings.engine.planning.isolation import Isolated, Restraints, isolate
from moorings.engine.stacks.stack import Stack, check_free
from moorings.problems import Failure, Problem, errors_in
from moorings.support.words import count

_NOT_DECLARED = "it is not declared, or its entry is disabled, pending or left to others"


class StackAdopter:
    def __init__(self, stack: Stack, others: Sequence[StackState] = ()) -> None:
        self.stack = stack
        self._others = others
        self.result = StackAdoption(stack.name, stack.integration.name, stack.account_name)
        self._matches = Matches(Desired())
        self._old: OldState | None = None
        self._object: StateObject | None = None
        self._adopted = stack.state
        self._restraints = Restraints()
        self._isolated = Isolated(self._matches.desired)

    @property
    def desired(self) -> Desired:
        """What the stack should hold, or the errors that kept that from being worked out."""
        desired = self._matches.desired
        return desired if desired.is_worked_out else Desired(problems=[*self.result.problems])

    @property
    def has_matches(self) -> bool:
        """Whether the old state has anything of this stack's."""
        return any(match.sources for match in self._matches.found)

    def note(self, *problems: Problem) -> None:
        self.result = replace(self.result, problems=(*self.result.problems, *problems))

    def match_own_state(self) -> None:
        stack = self.stack
        try:
            self._object = state_object(stack.context, stack.integration, stack.name)
            old = self._object.read(stack.context)
        except Failure as failure:
            # Such a stack began with Moorings, or its old state has been put away.
            is_declared = stack.unit in stack.integration.accounts(stack.context.inventory)
            if failure.problems[0].code == NO_OLD_STATE and (stack.state.cloud or not is_declared):
                self.result = replace(self.result, held=len(stack.state.cloud))
                return
            raise
        self.match(old)

    def match(self, old: OldState | None) -> None:
        """Matches the declared resources with the old state or, with none, with the live cloud."""
        stack, integration = self.stack, adoptable(self.stack.integration)
        self._old, self.result = old, replace(self.result, source=old.label if old else None)
        self._matches = integration.match(stack.context, stack.state, old, self._others)
        desired = self._matches.desired
        desired.problems += disagreements(stack.state, self._matches.found, old)
        if desired.is_stopped:
            self.note(*desired.problems)
        else:
            only = frozenset(stack.context.settings.item)
            self._restrain(
                Restraints(errors_in(desired.problems), holds_on(stack, desired)[0], only)
            )
        check_free(stack)

    def read_cloud(self) -> None:
        """Works out the adopted state, without the items that cannot be read, and keeps it."""
        stack, self._adopted = self.stack, self.stack.state
        while (new := self._new_matches()).found:
            # Asked now, so that a missing passphrase fails before the work and not after it.
            stack.workspace.environment(decrypting=not stack.context.settings.is_read_only)
            try:
                self._adopted = imported_state(stack, new, self._isolated.keys)
                break
            except Failure as failure:
                if not is_isolable(failure.problems, self._restraints):
                    raise
                self._restrain(self._restraints.with_faults(failure.problems))
        self._take_stock()

    def rehearsal(self) -> Stack:
        """Returns the stack as it would be after the import, in a throwaway backend."""
        copy = self.stack.workspace.copy_holding(self._adopted.deployment)
        stack = replace(self.stack, workspace=copy, locks=[], _last_update={})
        stack.state = stack.read_again()
        return stack

    def holds_back_more(self, first_apply: StackPlan) -> bool:
        """Leaves out what the first apply cannot plan. True if the import must be done again."""
        # What is left out here already is in the way of the first apply, which is no news.
        left_out = {held.name for held in self._isolated.held}
        faults = [
            fault
            for fault in first_apply.held
            if not (fault.items and left_out.issuperset(fault.items))
            and fault.as_warning() not in self.result.item_problems
        ]
        tolerated = self._matches.tolerated
        borne = [f for f in faults if all((name, f.code) in tolerated for name in f.items)]
        self._restrain(self._restraints.with_faults(f for f in faults if f not in borne))
        arriving = {one.item for one in self.result.imports}
        known = {held.name for held in self._isolated.held}.union(*(f.items for f in borne))
        unjudged = (held for held in first_apply.held_items if held.name in arriving - known)
        holds = {**self._restraints.holds, **{held.name: held.reason for held in unjudged}}
        self._restrain(replace(self._restraints, holds=holds), borne)
        return any(held.name in arriving for held in self._isolated.held)

    def judge(self, first_apply: StackPlan) -> None:
        """Refuses a harmful first apply. Standing consent must not cover a botched import."""
        settings = self.stack.context.settings
        self.note(*(p for p in first_apply.problems if p not in self.result.all_problems))
        # Taking back a route is no sign of a botched import, and needs consent of its own.
        doomed = [c for c in first_apply.changes if c.op in DESTRUCTIVE or c.loses_data]
        stores = (match.key for match in self._new_matches().found if match.holds_data)
        gone = [key.name for key in stores if key not in self._adopted.cloud]
        is_allowed = settings.enable_deletion and not settings.is_deletion_standing
        harms = {
            f"delete, replace or lose data of {count(len(doomed), 'resource')}": doomed,
            f"recreate empty what is gone from the cloud ({', '.join(gone)})": gone,
        }
        harm = " and ".join(words for words, found in harms.items() if found)
        self.result = replace(
            self.result,
            first_apply=None if errors_in(first_apply.problems) else first_apply,
            refusal=f"the first apply would {harm}" if harm and not is_allowed else "",
        )

    def store(self) -> None:
        """Stores the adopted state in one write, so a killed run leaves all of it or none."""
        stack, context = self.stack, self.stack.context
        if self._object and self._old and self._object.read(context).content != self._old.content:
            message = f"{self._old.label} has changed meanwhile, so the old tool is still at work"
            raise Failure.of("state_changed", message, "Stop it, and run again.")
        stack.index(is_empty=False)
        stack.state = stack.store(stack.state, self._adopted)
        self.result = replace(self.result, is_stored=True)

    def _restrain(self, restraints: Restraints, borne: Sequence[Problem] = ()) -> None:
        self._restraints = restraints
        self._isolated = found = isolate(self._matches.desired, self.stack.state, restraints)
        problems = (*found.problems, *borne)
        self.result = replace(self.result, item_problems=problems, held_items=found.held)

    def _going_on(self) -> list[Item]:
        return [i for i in self._matches.desired.items if i.key not in self._isolated.keys]

    def _new_matches(self) -> Matches:
        """Returns what the stack lacks of the items that are not left alone."""
        matches, items = self._matches, self._going_on()
        keys = {key for item in items for key in item.resources()}
        lacking = keys - (self.stack.state.cloud.keys() - matches.dead)
        return Matches(
            self._isolated.desired,
            [match for match in matches.found if match.key in lacking],
            dead=matches.dead & keys,
            records=[item for item in matches.records if item.key not in self._isolated.keys],
        )

    def _take_stock(self) -> None:
        before, after = self.stack.state.cloud.keys() - self._matches.dead, self._adopted.cloud
        declared = {
            key: Declared(key, item.NOUNS[key.type], item.name)
            for item in sorted(self._going_on(), key=lambda item: item.name)
            for key in item.resources()
        }
        matches = {match.key: match for match in self._matches.found}
        arrived = after.keys() - before if self._adopted is not self.stack.state else set()
        imports = tuple(
            _imported(one, after[key].id, matches[key])
            for key, one in declared.items()
            if key in arrived
        )
        resets = self._matches.resets
        self.result = replace(
            self.result,
            imports=imports,
            held=len(declared.keys() & before) or self.result.held,
            only_in_old_state=() if self._restraints.only else tuple(self._leftovers()),
            only_in_inventory=tuple(one for key, one in declared.items() if key not in after),
            resets={one.item: resets[one.item] for one in imports if resets.get(one.item)},
        )

    def _leftovers(self) -> Iterator[Leftover]:
        held, matches = self._adopted.cloud, self._matches
        taken = {old for match in matches.found if match.key in held for old in match.sources}
        going_on = {key for item in self._going_on() for key in item.resources()}
        keys = {old: match.key for match in matches.found for old in match.sources}

        def reason(old: OldResource) -> str:
            if old.type not in adoptable(self.stack.integration).terraform_types:
                return "Moorings manages no such resource"
            if old.is_deposed:
                return "Terraform had replaced it, and not yet deleted it"
            if old in keys:
                return "it is gone from the cloud" if keys[old] in going_on else "its item is held"
            return matches.reasons.get(old, _NOT_DECLARED)

        for old in self._old.resources if self._old else ():
            if old not in taken:
                yield Leftover(old.address, old.id, reason(old))


def _imported(declared: Declared, resource_id: str, match: Match) -> Imported:
    addresses = tuple(source.address for source in match.sources)
    return Imported(
        declared.key, declared.noun, declared.item, resource_id, addresses, tuple(match.secrets)
    )
