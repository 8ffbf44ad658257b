"""One account's desired state: its declared items, joined with its state and the live cloud."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from moorings.context import Context
from moorings.contract.desired import Desired, Skippable
from moorings.contract.keys import ResourceKey
from moorings.contract.state import StackState
from moorings.contract.traces import Recoverable
from moorings.integrations.aws_resources import final_snapshots, waiting
from moorings.integrations.aws_resources.cloud import Cloud
from moorings.integrations.aws_resources.collisions import collisions
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.iam import SpecWithUser
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.keys import (
    active_listed_keys,
    holds_listed_key,
    with_key_retired,
)
from moorings.integrations.aws_resources.kinds import KINDS
from moorings.integrations.aws_resources.live_values import with_live_values
from moorings.integrations.aws_resources.lookups import StackLookups
from moorings.integrations.aws_resources.losses import Losses
from moorings.integrations.aws_resources.namespaces import Provisioner
from moorings.integrations.aws_resources.ownership import Ownership
from moorings.integrations.aws_resources.rotations import Rotations
from moorings.inventory import Inventory
from moorings.inventory.base import kind_in_words
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import NAMESPACE, Account
from moorings.inventory.other_systems import BUILT_ELSEWHERE
from moorings.problems import Failure, Origin, Problem, errors_in, explained, noted_in, stack_wide
from moorings.support.concurrency import attempt_each
from moorings.support.words import count


def desire(
    context: Context,
    account: str,
    declared: Declared,
    state: StackState | None,
    claimed: Collection[tuple[str, str, str]] = (),
    *,
    is_adopting: bool = False,
    skippable: Skippable | None = None,
) -> Desired:
    """Returns what the account's stack should hold.

    `claimed` are the Secrets that the entries of all accounts declare. With `is_adopting`, a
    resource that exists outside the stack is no fault.
    """
    desired = Desired(
        list(declared.items),
        [*declared.problems, *_unmanaged_notes(declared)],
        spared_secrets={*declared.spared, *(listing.secret for listing in declared.unmanaged)},
    )
    if state is not None and (declared.items or state.items):
        desired.problems += _lost_files(context.inventory, state, declared)
        if not stack_wide(desired.problems):
            stack = _Stack(context, account, declared, state, desired, is_adopting)
            stack.complete(skippable)
            stack.name_outgoing_credentials(claimed)
    desired.is_worked_out = True
    return desired


def cloud_of(context: Context, account: str, state: StackState) -> Cloud:
    """Returns the account's cloud. Without an account file, the stack must hold an item."""
    if found := context.inventory.account(account):
        return Cloud(context, Identity(login=Login.of(found)))
    return Cloud(context, items_in(state)[0].identity)


def keys_to_retire(inventory: Inventory, account: Account | None) -> tuple[str, ...]:
    return inventory.read(account.place, Provisioner).delete_keys if account else ()


@dataclass
class _Stack:
    context: Context
    account_name: str
    declared: Declared
    state: StackState
    desired: Desired
    is_adopting: bool

    def __post_init__(self) -> None:
        context, declared, state = self.context, self.declared, self.state
        self._account = context.inventory.account(self.account_name)
        self._recorded = {item.key: item for item in items_in(state)}
        self._undeclared = [i for key, i in self._recorded.items() if key not in declared.origins]
        cloud = cloud_of(context, self.account_name, state)
        self._lookups = StackLookups(context, state, cloud, declared.items, self.is_adopting)
        self._ownership = Ownership(self._lookups, self.desired, self._account)

    def complete(self, skippable: Skippable | None) -> None:
        desired, declared = self.desired, self.declared
        self._require_same_account()
        desired.released = self._with_shared_parts(
            lambda item: (item.kind, item.spec.identifier) in declared.released
        )
        desired.frozen = self._with_shared_parts(self._is_unmanaged) - desired.released
        frozen = [self._recorded[key] for key in sorted(desired.frozen)]
        desired.spared_secrets |= {item.target.place for item in frozen if item.target}
        desired.problems += _namesakes(frozen, declared)
        if not self.is_adopting:
            refused = (p for key, p in declared.refused_if_new if key not in self.state.cloud)
            desired.problems += dict.fromkeys(refused)
        desired.waiting = self._waiting_for_unbuilt()
        desired.mentioned = declared.mentioned
        faulty = self._faulty_names() | desired.waiting.keys()
        sound = [item for item in declared.items if item.name not in faulty]
        if skippable:
            offline = replace(desired, items=[*declared.items, *frozen], is_worked_out=True)
            self._skip(skippable(offline))
        if self.context.settings.light:
            items = self._each(self._as_applied, [*sound, *frozen])
        else:
            items = [*self._each(self._carried_on, sound), *self._each(self._as_applied, frozen)]
            self.desired.problems += self._still_borrowed()
            self._check_removals()
            desired.problems += collisions([(item, declared.origin_of(item)) for item in items])
            desired.superseded = {
                key
                for item in items
                for key in item.parts
                if key in self.state.cloud and item.supersedes(self.state.cloud[key])
            }
        self._sound = items
        # The engine needs the faulty ones too, to tell what has to wait for them.
        keys = {item.key for item in items}
        desired.items = [*items, *(i for i in (*declared.items, *frozen) if i.key not in keys)]
        desired.loss_of = Losses(self._lookups, items).of

    def name_outgoing_credentials(self, claimed: Collection[tuple[str, str, str]]) -> None:
        desired, account = self.desired, self._account
        if not self.context.settings.light:
            rotations = Rotations(self._lookups, desired, self.declared, self._sound)
            desired.rotations = rotations.find(claimed)
        if account and (listed := keys_to_retire(self.context.inventory, account)):
            origin = account.at("deleteKeys")
            desired.old_credentials = partial(
                active_listed_keys, self._lookups.cloud, listed, origin
            )

    def _skip(self, keys: Collection[str]) -> None:
        """Spares these items their lookups, except those whose access key is to be replaced."""
        listed = keys_to_retire(self.context.inventory, self._account)
        for item in (self._recorded[key] for key in keys):
            if not holds_listed_key(item, self.state, listed):
                self.desired.skipped.add(item.key)
                self._lookups.conceal_secrets_of(item)

    def _faulty_names(self) -> set[str]:
        return {name for error in errors_in(self.desired.problems) for name in error.items}

    def _waiting_for_unbuilt(self) -> dict[str, str]:
        """Returns the items that need a resource which only a faulty entry can be making."""
        declared, needy = self.declared, {}
        if not declared.unbuilt:
            return {}
        known = {key for item in declared.items for key in item.parts}
        others = {*declared.released, *((n.kind, n.heading.identifier) for n in declared.unmanaged)}
        for listing in (listing for listing in declared.unbuilt if listing.kind in KINDS):
            types = KINDS[listing.kind].types
            for item in declared.items:
                lacking = (key for key in item.needed_resources - known if key.type in types)
                if any((listing.kind, key.name) not in others for key in lacking):
                    needy[item.name] = listing.item_name
        return needy

    def _require_same_account(self) -> None:
        """Refuses a changed uid, with which a refresh would drop every resource from the state."""
        held = {item.spec.home.account_id for item in self._recorded.values()}
        if self._account and (others := held - {self._account.uid}):
            raise Failure.of(
                "wrong_account",
                f"stack {self.state.name} holds resources of AWS account {min(others)}",
                "Restore the uid. Another AWS account needs a file and a name of its own.",
                self._account.at("uid"),
            )

    def _is_unmanaged(self, item: AwsItem) -> bool:
        # An s3 entry that has become an s3-cloudfront one still means the same bucket.
        renamed = (listing.heading.identifier for listing in self.declared.unmanaged)
        return item.kind in self.context.settings.unmanaged_kinds or item.spec.identifier in renamed

    def _with_shared_parts(self, is_chosen: Callable[[AwsItem], bool]) -> set[str]:
        """Returns the keys of the chosen undeclared items, and of shared items only they use."""
        chosen = [item for item in self._undeclared if item.publishes and is_chosen(item)]
        needed = {key for item in chosen for key in item.needed_resources}
        groups = (i for i in self._undeclared if not i.publishes and needed & i.parts.keys())
        return {item.key for item in (*chosen, *groups)}

    def _each(self, step: Callable[[AwsItem], AwsItem], items: Sequence[AwsItem]) -> list[AwsItem]:
        """Returns the items after the step, less those that it fails for. Skipped ones stay."""
        skipped = {n: item for n, item in enumerate(items) if item.key in self.desired.skipped}
        others = [number for number in range(len(items)) if number not in skipped]
        outcomes = attempt_each(lambda number: step(items[number]), others)
        for number, failure in outcomes.failed.items():
            self._report(failure, items[number])
        return [item for _, item in sorted((skipped | outcomes.done).items())]

    def _report(self, failure: Failure, item: AwsItem) -> None:
        """Adds the item's problems. One that is reported already gains the item's name."""
        problems = self.desired.problems
        known = {problem.message: index for index, problem in enumerate(problems)}
        for problem in failure.problems:
            if (index := known.get(problem.message)) is None:
                problems.append(problem.or_at(self.declared.origin_of(item)).about(item.name))
            else:
                problems[index] = problems[index].about(item.name)

    def _as_applied(self, item: AwsItem) -> AwsItem:
        recorded = self._recorded.get(item.key)
        return item.with_spec(recorded.spec.restored(self._lookups)) if recorded else item

    def _carried_on(self, item: AwsItem) -> AwsItem:
        if not self.is_adopting and (recorded := self._recorded.get(item.key)):
            self._ownership.recover(recorded)
        spec, unsent = with_live_values(
            item.spec.carried_on(self._lookups), self.state, self._lookups.cloud
        )
        if isinstance(spec, SpecWithUser):
            listed = keys_to_retire(self.context.inventory, self._account)
            spec = with_key_retired(spec, self._lookups, listed, self._ownership.surplus)
        spec, snapshot = final_snapshots.with_free_name(spec, self._lookups)
        if snapshot and spec.login and not self.is_adopting:
            self.desired.amended[spec.login.key] = {final_snapshots.FIELD: snapshot}
        item = item.with_spec(spec)
        if not self.is_adopting:
            self._ownership.claim(item)
            self._ownership.schedule(item, spec.chores(self._lookups))
        origin = self.declared.origin_of(item)
        warnings = (*unsent.warnings, *(w.about(item.name) for w in spec.warnings(self._lookups)))
        self.desired.problems.extend([warning.or_at(origin) for warning in warnings])
        self.desired.clearings.extend(unsent.clearings)
        return item

    def _still_borrowed(self) -> list[Problem]:
        """Returns an error for each item that would delete a resource which another one names."""
        staying, faulty = self.desired.released | self.desired.frozen, self._faulty_names()
        declared = {key for item in self.declared.items for key in item.parts}
        owners = {
            key: item
            for item in self._recorded.values()
            if item.key not in staying and item.name not in faulty
            for key in item.parts.keys() & self.state.cloud.keys() - declared
        }
        return [
            Problem(
                "broken_ref",
                f"{user.NOUNS[key.type]} {key.name}, which this entry's `{field}` names, has left "
                "the inventory, and would be deleted",
                f"Change or remove `{field}` too, or restore {owners[key].name}.",
                self.declared.origin_of(user),
            ).about(owners[key].name)
            for user in self.declared.items
            for key, field in user.spec.borrowed().items()
            if key in owners and not self.is_adopting
        ]

    def _check_removals(self) -> None:
        staying, faulty = self.desired.released | self.desired.frozen, self._faulty_names()
        doomed: list[Recoverable] = []
        for item in (i for i in self._undeclared if i.key not in staying and i.name not in faulty):
            with noted_in(self.desired.problems), explained(at=Origin(item.file), item=item.name):
                if problems := [*item.spec.removal_problems(self._lookups)]:
                    raise Failure(*problems)
                if not self.is_adopting:
                    self._ownership.recover(item)
                    self._free_final_snapshots(item)
                    self._note_recoverable(item.parts, doomed)
        for item in (i for i in self.declared.items if i.name not in faulty):
            if not self.is_adopting and (old := self._recorded.get(item.key)):
                origin = self.declared.origin_of(item)
                with noted_in(self.desired.problems), explained(at=origin, item=item.name):
                    self._note_recoverable(sorted(old.parts.keys() - item.parts), doomed)

    def _note_recoverable(self, leaving: Iterable[ResourceKey], doomed: list[Recoverable]) -> None:
        if found := [*self._ownership.about_to_wait(leaving)]:
            doomed += found
            self.desired.recoverable = waiting.noted(self._lookups.cloud, self.state, doomed)

    def _free_final_snapshots(self, removed: AwsItem) -> None:
        cloud, region = self._lookups.cloud, removed.spec.home.region
        for held in filter(None, map(self.state.cloud.get, removed.parts)):
            if name := final_snapshots.name_for_deletion(held, region, cloud):
                self.desired.amended[held.key] = {final_snapshots.FIELD: name}
                taken = held.output(final_snapshots.FIELD)
                message = f"snapshot {taken} exists, so the final one of {held.name} is {name}"
                note = Problem("snapshot_renamed", message, severity="warning")
                self.desired.problems.append(note.about(removed.name))


def _unmanaged_notes(declared: Declared) -> Iterator[Problem]:
    for kind in sorted({listing.kind for listing in declared.unmanaged} - {*BUILT_ELSEWHERE}):
        listings = [listing for listing in declared.unmanaged if listing.kind == kind]
        first, number = listings[0], len(listings)
        yield Problem(
            "unmanaged_kind",
            f"{count(number, f'{kind} resource')} of account {first.account} left alone",
            "The setting `unmanaged_kinds` lists the kind, so its Secrets stay as they are too.",
            first.heading.at("provider"),
            "warning",
        ).about(*(listing.item_name for listing in listings))


def _namesakes(frozen: Sequence[AwsItem], declared: Declared) -> Iterator[Problem]:
    """Says why a removed entry stays while one of another system's kinds has its identifier."""
    for listing in (listing for listing in declared.unmanaged if listing.kind in BUILT_ELSEWHERE):
        for item in (i for i in frozen if i.spec.identifier == listing.heading.identifier):
            yield Problem(
                "kept_for_namesake",
                f"{item.name} is no longer declared, and stays as it is, since this "
                f"{listing.kind} entry has its identifier and may mean it",
                f"To delete {item.name}, set `managed_by_erv2: true` here. To keep it, "
                "declare it again.",
                listing.heading.at("identifier"),
                "warning",
            ).about(item.name)


def _lost_files(inventory: Inventory, state: StackState, declared: Declared) -> Iterator[Problem]:
    """Yields an error for a namespace file whose `$schema` changed, so that nothing is deleted."""
    lost = [item for key, item in state.items.items() if key not in declared.origins]
    for file in sorted({item.file for item in lost}):
        document = inventory.documents.get(file.removeprefix("data"))
        if document and document.kind not in (NAMESPACE, None):
            now = kind_in_words(document.kind)
            yield Problem(
                "wrong_kind",
                f"this file declared resources of {state.name}, and is now {now}",
                f"Restore it with `$schema: {NAMESPACE}`, or remove it to delete them.",
                Origin(file, 1),
            ).about(*(item.name for item in lost if item.file == file))
