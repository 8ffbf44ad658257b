"""One stack's way through match, import, rehearsal and storing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorings.adoption.importing import imported_state
from moorings.adoption.result import Declared, Imported, Leftover, StackAdoption
from moorings.adoption.state_object import NO_OLD_STATE, StateObject, state_object
from moorings.contract.adoption import Match, Matches, adoptable
from moorings.contract.desired import Desired
from moorings.contract.old_state import OldResource, OldState
from moorings.contract.plan import StackPlan
from moorings.contract.state import StackState
from moorings.engine.automation.workers import Workers
from moorings.engine.stacks.stack import Stack, check_free
from moorings.problems import Failure, Origin, Problem, errors_in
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
        self.note(*self._matches.desired.problems, *self._disagreements())
        check_free(stack)

    def read_cloud(self, workers: Workers) -> None:
        """Works out the adopted state, and keeps it in memory."""
        stack = self.stack
        if new := [match for match in self._matches.found if match.key not in stack.state.cloud]:
            # Asked now, so that a missing passphrase fails before the work and not after it.
            stack.workspace.environment(decrypting=not stack.context.settings.is_read_only)
            self._adopted = imported_state(stack, self._matches.desired, new, workers)
        self._take_stock()

    def rehearsal(self) -> Stack:
        """Returns the stack as it would be after the import, in a throwaway backend."""
        copy = self.stack.workspace.copy_holding(self._adopted.deployment)
        stack = replace(self.stack, workspace=copy, locks=[], _last_update={})
        stack.state = stack.read_again()
        return stack

    def judge(self, first_apply: StackPlan) -> None:
        """Refuses a harmful first apply. Standing consent must not cover a botched import."""
        settings = self.stack.context.settings
        self.note(*(p for p in first_apply.problems if p not in self.result.problems))
        doomed = [change for change in first_apply.changes if change.destroys]
        stores = (match.key for match in self._matches.found if match.holds_data)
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

    def _take_stock(self) -> None:
        before, after = self.stack.state.cloud, self._adopted.cloud
        declared = {
            key: Declared(key, item.NOUNS[key.type], item.name)
            for item in sorted(self._matches.desired.items, key=lambda item: item.name)
            for key in item.resources()
        }
        matches = {match.key: match for match in self._matches.found}
        self.result = replace(
            self.result,
            imports=tuple(
                _imported(one, after[key].id, matches[key])
                for key, one in declared.items()
                if key in after and key not in before
            ),
            held=len(declared.keys() & before.keys()) or self.result.held,
            only_in_old_state=tuple(self._leftovers()),
            only_in_inventory=tuple(one for key, one in declared.items() if key not in after),
        )

    def _leftovers(self) -> Iterator[Leftover]:
        held, matches = self._adopted.cloud, self._matches
        taken = {old for match in matches.found if match.key in held for old in match.sources}
        gone = {old for match in matches.found for old in match.sources}

        def reason(old: OldResource) -> str:
            if old.type not in adoptable(self.stack.integration).terraform_types:
                return "Moorings manages no such resource"
            if old.is_deposed:
                return "Terraform had replaced it, and not yet deleted it"
            if old in gone:
                return "it is gone from the cloud"
            return matches.reasons.get(old, _NOT_DECLARED)

        for old in self._old.resources if self._old else ():
            if old not in taken:
                yield Leftover(old.address, old.id, reason(old))

    def _disagreements(self) -> Iterator[Problem]:
        """Yields a problem for each secret on which the stack and the old state disagree."""
        state = self.stack.state
        for match in (match for match in self._matches.found if match.key in state.cloud):
            held = state.cloud[match.key]
            secrets = match.secrets.items()
            if all((held.output(name) or held.input(name)) == value for name, value in secrets):
                continue
            what = f"{state.item_type.NOUNS[held.type]} {held.name}"
            message = f"stack {state.name} holds {what} with another secret than the old state"
            if not match.is_login:
                remedy = (
                    "The stack keeps its own. `moorings preview` shows what an apply would set."
                )
                yield Problem("states_differ", message, remedy, severity="warning")
                continue
            yield Problem(
                "states_differ",
                f"{message}, and an apply would publish its own, which may not work",
                f"If Terraform changed it last, run `moorings pulumi {state.name} "
                f"--enable-deletion -- state delete '{held.urn}' --target-dependents --yes`. "
                f"If Moorings did, run `terraform state rm {match.sources[0].address}` on a copy "
                "of the old state, and pass that with --from. Then adopt again.",
                Origin(self._old.label) if self._old else None,
            )


def _imported(declared: Declared, resource_id: str, match: Match) -> Imported:
    addresses = tuple(source.address for source in match.sources)
    return Imported(
        declared.key, declared.noun, declared.item, resource_id, addresses, tuple(match.secrets)
    )
