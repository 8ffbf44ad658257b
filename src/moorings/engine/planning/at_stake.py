"""Chooses the items that a request's run looks at, in a stack that only a refresh could check."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from moorings.contract.desired import Desired, Skippable
from moorings.contract.item import Item
from moorings.engine.planning.code_digest import code_digest
from moorings.engine.planning.narrow import as_recorded
from moorings.engine.planning.saved_plan import SavedStack
from moorings.engine.stacks.provenance import Provenance
from moorings.engine.stacks.stack import Stack
from moorings.inventory import Inventory
from moorings.problems import Failure, errors_in
from moorings.support.concurrency import attempt


@dataclass(frozen=True)
class Stakes:
    """Makes a run one for a request: that of a saved plan, or of the edits since `base`."""

    reviewed: Mapping[str, SavedStack] = field(default_factory=dict)
    base: Callable[[], Inventory] | None = None

    def items_in(self, stack: Stack, desired: Desired) -> frozenset[str]:
        """Returns the names of the items that have changed, and of all that use those.

        None stand for all. That is so if no item has changed, since then something else has.
        """
        keys, names = self._changed(stack, desired)
        if not (keys or names):
            return frozenset()
        # Of all items, since a key that has leaked is any run's business.
        old_credentials = attempt(desired.old_credentials, stack.state, stack.state.items)
        if isinstance(old_credentials, Failure):
            return frozenset()
        items = _forms(stack, desired)
        keys = _with_users(items, keys | {old.item for old in old_credentials})
        return frozenset({*names, *(item.name for item in items if item.key in keys)})

    def skippable_in(self, stack: Stack) -> Skippable:
        """Returns what tells an integration, before its lookups, which items need none."""
        return partial(self._skippable, stack)

    def _skippable(self, stack: Stack, declared: Desired) -> set[str]:
        keys, names = self._changed(stack, declared)
        if not (keys or names):
            return set()
        items = _forms(stack, declared)
        # A fault in what an item uses holds that item back, so it has to be found.
        return stack.state.items.keys() - _with_used(items, _with_users(items, keys))

    def _changed(self, stack: Stack, desired: Desired) -> tuple[set[str], set[str]]:
        """Returns the keys and names of the items with work or a fault. None stand for all."""
        if not _can_skip_items(stack, desired):
            return set(), set()
        reviewed, items = self.reviewed.get(stack.name, SavedStack()), _forms(stack, desired)
        # A record lacks some of what a file says, such as where a certificate comes from.
        names = reviewed.item_names | self._edited(stack)
        secrets = {*(secret.path for secret in reviewed.secrets), *reviewed.unseen_secrets}
        keys = {item.key for item in items} - as_recorded(stack.state, desired.items)
        keys -= desired.frozen
        if not (keys or names):
            return keys, names
        names |= {name for error in errors_in(desired.problems) for name in error.items}
        keys |= {*_with_other_work(desired, items, secrets)}
        return keys | {item.key for item in items if item.name in names}, names

    def _edited(self, stack: Stack) -> set[str]:
        if not self.base:
            return set()
        inventories = (self.base(), stack.context.inventory)
        then, now = (stack.integration.declarations(one, stack.unit) for one in inventories)
        return {name for name in now if now[name] != then.get(name)}


def lacks_lookups(stack: Stack, desired: Desired, chosen: Collection[str]) -> bool:
    """Returns whether the lookups have shown that a run of these items needs a skipped one."""
    if not desired.skipped or desired.is_stopped:
        return False
    items = _forms(stack, desired)
    needed = _with_used(items, {item.key for item in items if item.name in chosen})
    return not (chosen and desired.skipped.isdisjoint(needed))


def _forms(stack: Stack, desired: Desired) -> list[Item]:
    return [*stack.state.items.values(), *desired.items]


def _with_users(items: Collection[Item], keys: set[str]) -> set[str]:
    return _closure(items, keys, lambda item, found: item.depends_on(found))


def _with_used(items: Collection[Item], keys: set[str]) -> set[str]:
    return _closure(items, keys, lambda item, found: found.depends_on(item))


def _closure(
    items: Collection[Item], keys: set[str], follows: Callable[[Item, Item], bool]
) -> set[str]:
    added = keys
    while added:
        found = [item for item in items if item.key in added]
        added = {i.key for i in items if i.key not in keys and any(follows(i, f) for f in found)}
        keys = keys | added
    return keys


def _can_skip_items(stack: Stack, desired: Desired) -> bool:
    settings, ledger = stack.context.settings, stack.state.ledger
    if desired.settled is not None or desired.is_stopped or settings.full or settings.light:
        return False
    is_same_code = ledger.built_with == code_digest(type(stack.integration))
    if not is_same_code or ledger.attempts:
        return False
    # An item whose step has failed may have its new record, and its old resources.
    last = stack.last_update()
    return (
        last.get("result") == "succeeded" and not Provenance.parse(last.get("message") or "").held
    )


def _with_other_work(
    desired: Desired, items: Collection[Item], secrets: Collection[str]
) -> Iterator[str]:
    """Yields the keys of the items for which the lookups, or the review, have found work."""
    marked = {*desired.superseded, *desired.amended, *desired.deleted_first}
    marked |= {one.resource for one in desired.imports} | {c.resource for c in desired.clearings}
    sharing_a_login = {name for rotation in desired.rotations for name in rotation.bound}
    yield from (work.item for work in desired.groundwork)
    for item in items:
        has_secret = item.secret and str(item.secret.place) in secrets
        if has_secret or item.name in sharing_a_login or not marked.isdisjoint(item.resources()):
            yield item.key
