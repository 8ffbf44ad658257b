"""One account's desired state: its declared items, joined with its state and the live cloud."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from moorings.context import Context
from moorings.contract.desired import Desired
from moorings.contract.keys import ResourceKey
from moorings.contract.resource import Resource
from moorings.contract.state import StackState
from moorings.integrations.aws_resources import types
from moorings.integrations.aws_resources.cloud import Cloud, cloud_name_of
from moorings.integrations.aws_resources.collisions import collisions
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.keys import active_listed_keys, with_key_retired
from moorings.integrations.aws_resources.last_apply import Past
from moorings.integrations.aws_resources.losses import Losses
from moorings.integrations.aws_resources.namespaces import NAMESPACE, Provisioner
from moorings.integrations.aws_resources.restored import restored_store
from moorings.integrations.aws_resources.rotations import Rotations
from moorings.integrations.aws_resources.spec import Part, SpecWithUser
from moorings.inventory import Inventory
from moorings.inventory.base import kind_in_words
from moorings.inventory.identity import Identity, Login
from moorings.inventory.models import Account
from moorings.problems import Failure, Origin, Problem, errors_in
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
) -> Desired:
    """`claimed` are the Secrets that the entries of all accounts declare.

    `is_adopting`: what exists outside the stack is expected, and so no fault.
    """
    desired = Desired(
        list(declared.items),
        [*declared.problems, *_unmanaged_notes(declared)],
        spared_secrets={*declared.spared, *(listing.secret for listing in declared.unmanaged)},
    )
    if state is not None and (declared.items or state.items):
        desired.problems += _lost_files(context.inventory, state, declared)
        if not errors_in(desired.problems):
            stack = _Stack(context, account, declared, state, desired, is_adopting)
            stack.complete()
            stack.name_outgoing_credentials(claimed)
    return desired


def cloud_of(context: Context, account: str, state: StackState) -> Cloud:
    """For a stack whose account has a file, or that holds something."""
    if found := context.inventory.account(account):
        return Cloud(context.aws, Identity(login=Login.of(found)))
    return Cloud(context.aws, items_in(state)[0].identity)


def keys_to_retire(inventory: Inventory, account: Account | None) -> tuple[str, ...]:
    return inventory.read(account.place, Provisioner).delete_keys if account else ()


class _Stack:
    def __init__(
        self,
        context: Context,
        account: str,
        declared: Declared,
        state: StackState,
        desired: Desired,
        is_adopting: bool = False,
    ) -> None:
        self._is_adopting = is_adopting
        self._context = context
        self._account = context.inventory.account(account)
        self._declared = declared
        self._state = state
        self._desired = desired
        self._recorded = {item.key: item for item in items_in(state)}
        self._undeclared = [i for key, i in self._recorded.items() if key not in declared.origins]
        self._past = Past(context, state, cloud_of(context, account, state))

    def complete(self) -> None:
        desired, declared = self._desired, self._declared
        self._require_same_account()
        desired.released = self._with_their_groups(
            lambda item: (item.kind, item.spec.identifier) in declared.released
        )
        desired.frozen = self._with_their_groups(self._is_unmanaged) - desired.released
        frozen = [self._recorded[key] for key in sorted(desired.frozen)]
        desired.spared_secrets |= {item.target.place for item in frozen if item.target}
        if self._context.settings.light:
            items = self._each(self._as_applied, [*declared.items, *frozen])
        else:
            items = [
                *self._each(self._carried_on, declared.items),
                *self._each(self._as_applied, frozen),
            ]
            desired.problems += self._protected_meanwhile()
            desired.problems += collisions([(item, self._origin(item)) for item in items])
            desired.superseded = {
                key
                for item in items
                for key in item.parts
                if key in self._state.cloud and item.supersedes(self._state.cloud[key])
            }
        desired.items = list(items)
        desired.loss_of = Losses(self._past, items).of

    def name_outgoing_credentials(self, claimed: Collection[tuple[str, str, str]]) -> None:
        desired, account = self._desired, self._account
        if errors_in(desired.problems):
            return
        if not self._context.settings.light:
            desired.rotations = Rotations(self._past, desired, self._origin).find(claimed)
        if account and (listed := keys_to_retire(self._context.inventory, account)):
            origin = account.at("deleteKeys")
            desired.old_credentials = partial(active_listed_keys, self._past.cloud, listed, origin)

    def _require_same_account(self) -> None:
        """With another account's keys a refresh would find nothing, and forget every resource."""
        held = {item.spec.home.account_id for item in self._recorded.values()}
        if self._account and (others := held - {self._account.uid}):
            raise Failure.of(
                "wrong_account",
                f"stack {self._state.name} holds resources of AWS account {min(others)}",
                "Restore the uid. Another AWS account needs a file and a name of its own.",
                self._account.at("uid"),
            )

    def _is_unmanaged(self, item: AwsItem) -> bool:
        # An s3 entry that has become an s3-cloudfront one still means the same bucket.
        renamed = (listing.heading.identifier for listing in self._declared.unmanaged)
        return (
            item.kind in self._context.settings.unmanaged_kinds or item.spec.identifier in renamed
        )

    def _with_their_groups(self, is_chosen: Callable[[AwsItem], bool]) -> set[str]:
        """The keys of these undeclared items, and of the parameter groups that only they use."""
        chosen = [item for item in self._undeclared if item.publishes and is_chosen(item)]
        needed = {key for item in chosen for part in item.spec.parts() for key in part.after}
        groups = (i for i in self._undeclared if not i.publishes and needed & i.parts.keys())
        return {item.key for item in (*chosen, *groups)}

    def _each(self, step: Callable[[AwsItem], AwsItem], items: Sequence[AwsItem]) -> list[AwsItem]:
        by_key, done = {item.key: item for item in items}, []
        for key, outcome in attempt_each(lambda key: step(by_key[key]), by_key).items():
            if isinstance(outcome, Failure):
                origin = self._origin(by_key[key])
                known = {problem.message for problem in self._desired.problems}
                self._desired.problems += [
                    problem.or_at(origin)
                    for problem in outcome.problems
                    if problem.message not in known
                ]
            else:
                done.append(outcome)
        return done

    def _origin(self, item: AwsItem) -> Origin:
        return self._declared.origins.get(item.key, Origin(item.file))

    def _as_applied(self, item: AwsItem) -> AwsItem:
        recorded = self._recorded.get(item.key)
        return item.with_spec(recorded.spec.restored(self._past)) if recorded else item

    def _carried_on(self, item: AwsItem) -> AwsItem:
        spec = item.spec.carried_on(self._past)
        if isinstance(spec, SpecWithUser):
            listed = keys_to_retire(self._context.inventory, self._account)
            spec = with_key_retired(spec, self._past, listed)
        item = item.with_spec(spec)
        if not self._is_adopting:
            self._require_own(item)
        return item

    def _require_own(self, item: AwsItem) -> None:
        """AWS answers some creates with what exists, which a later delete would then destroy."""
        for part in item.spec.parts():
            what = f"{item.NOUNS[part.type]} {part.cloud_name or part.name}"
            if resource := self._state.cloud.get(part.key):
                owner = self._state.item_of(resource)
                if isinstance(owner, AwsItem) and owner.kind != item.kind:
                    message = f"{what} is still a part of {owner.name}, which is of another kind"
                    remedy = "Choose another identifier, or first apply the removal of that entry."
                    raise Failure.of("duplicate_resource", message, remedy)
            takes_a_name = _takes_a_name(part, item, resource)
            if takes_a_name and (found := self._past.cloud.find(part, item.spec.home)):
                if restored := restored_store(part, item, found, self._past):
                    self._desired.imports.append(restored)
                    continue
                raise Failure.of(
                    "unmanaged_resource",
                    f"{what} exists already, and stack {self._state.name} does not hold it",
                    "If a Terraform state has it, run `moorings adopt`. Otherwise choose another "
                    "name, or set `managed_by_erv2: true` to leave it to its present owner.",
                )

    def _protected_meanwhile(self) -> Iterator[Problem]:
        """The gate sees the protection that is in state. Someone may have turned it on since."""
        staying = self._desired.released | self._desired.frozen
        for item in self._undeclared:
            resource = self._state.cloud.get(ResourceKey(types.DATABASE, item.spec.identifier))
            if item.key in staying or not (resource and resource.key in item.parts):
                continue
            live = self._past.cloud.databases(item.spec.home.region).get(resource.name)
            if live and live.is_protected and not item.protection(resource):
                yield Problem(
                    "deletion_protected",
                    f"database {resource.name} would be deleted, but has deletion protection on",
                    "Restore its entry with `deletion_protection: false` and apply that first.",
                    Origin(item.file),
                )


def _takes_a_name(part: Part, item: AwsItem, held: Resource | None) -> bool:
    """By a create, or by a replacement under another name or in another region."""
    if part.cloud_name is None or held is None:
        return part.cloud_name is not None
    has_moved = part.type not in types.GLOBAL and held.input("region") != item.spec.home.region
    return has_moved or cloud_name_of(held) != part.cloud_name


def _unmanaged_notes(declared: Declared) -> Iterator[Problem]:
    kinds = Counter(listing.kind for listing in declared.unmanaged)
    for kind, number in sorted(kinds.items()):
        first = next(listing for listing in declared.unmanaged if listing.kind == kind)
        yield Problem(
            "unmanaged_kind",
            f"{count(number, f'{kind} resource')} of account {first.account} left alone",
            "The setting `unmanaged_kinds` lists the kind, so its Secrets stay as they are too.",
            first.heading.at("provider"),
            "warning",
        )


def _lost_files(inventory: Inventory, state: StackState, declared: Declared) -> Iterator[Problem]:
    """A file of an unknown kind is ignored, which must not read as the removal of its entries."""
    files = {item.file for key, item in state.items.items() if key not in declared.origins}
    for file in sorted(files):
        document = inventory.documents.get(file.removeprefix("data"))
        if document and document.kind not in (NAMESPACE, None):
            now = kind_in_words(document.kind)
            yield Problem(
                "wrong_kind",
                f"this file declared resources of {state.name}, and is now {now}",
                f"Restore it with `$schema: {NAMESPACE}`, or remove it to delete them.",
                Origin(file, 1),
            )
