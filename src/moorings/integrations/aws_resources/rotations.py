"""Finds the changes that end a published login, and takes them out of a run when asked to."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from moorings.contract.credentials import Carrier, Rotation
from moorings.contract.desired import Desired
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.collisions import collisions
from moorings.integrations.aws_resources.declare import Declared
from moorings.integrations.aws_resources.iam import SpecWithUser
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.parts import Attribute
from moorings.integrations.aws_resources.spec import Lookups, PublishedLogin


class Rotations:
    def __init__(
        self, lookups: Lookups, desired: Desired, declared: Declared, sound: Iterable[AwsItem]
    ) -> None:
        self._lookups = lookups
        self._desired = desired
        self._origin = declared.origin_of
        self._items = {item.key: item for item in sound}
        self._recorded = {item.key: item for item in items_in(lookups.state)}
        looked_up = (item for key, item in self._items.items() if key not in desired.skipped)
        self._changing = [item for item in looked_up if self._changes_login(item)]
        self._groups = self._sharing_a_login(self._changing)

    def find(self, claimed: Collection[tuple[str, str, str]]) -> list[Rotation]:
        """Returns the rotations. `claimed` are the Secrets that any account's entries declare."""
        return [*self._new_logins(), *self._successions(claimed)]

    def _new_logins(self) -> Iterator[Rotation]:
        for group in self._groups:
            first = next(item for item in group if item in self._changing)
            is_moving = any(self._changes_address(item) for item in group)
            keys = {item.key for item in group}
            # One that is faulty now is in no group, and has the same password all the same.
            replicas = [old for old in self._recorded.values() if _source_of(old) in keys]
            yield Rotation(
                f"the new {'login' if is_moving else _login(first).noun} of "
                + ", ".join(item.name for item in group),
                self._origin(first),
                [
                    Carrier(item, self._foreseen(item, is_moving=is_moving))
                    for item in group
                    if item.key in self._recorded
                ],
                partial(self._hold_back, keys),
                frozenset(item.name for item in (*group, *replicas)),
            )

    def _changes_login(self, item: AwsItem) -> bool:
        login = item.spec.login
        if not (login and item.key in self._recorded and login.key in self._lookups.state.cloud):
            return False
        return item.spec.has_new_secret(self._lookups) or self._changes_address(item)

    def _changes_address(self, item: AwsItem) -> bool:
        old = self._recorded.get(item.key)
        return old is not None and _login(old).address != _login(item).address

    def _sharing_a_login(self, changing: Iterable[AwsItem]) -> list[list[AwsItem]]:
        """Groups each database with its replicas, source first. A group changes as a whole."""
        groups: list[set[str]] = []
        for item in changing:
            replicas = (other for other in self._items.values() if _source_of(other) == item.key)
            keys = {item.key, *(replica.key for replica in replicas)}
            # One that is being promoted has its source's password for as long as it is held back.
            keys |= {
                key
                for key, old in self._recorded.items()
                if key in self._items and _source_of(old) == item.key
            }
            keys = keys.union(*(group for group in groups if group & keys))
            groups = [*(group for group in groups if not group & keys), keys]
        return [
            sorted((self._items[key] for key in keys), key=lambda i: (bool(_source_of(i)), i.key))
            for keys in groups
        ]

    def _foreseen(self, item: AwsItem, *, is_moving: bool) -> dict[str, str | None]:
        values = dict(item.outputs(self._lookups.state.cloud))
        for key, output in item.spec.outputs().items():
            if isinstance(output, Attribute) and (output.expected or is_moving):
                values[key] = output.expected
        return values

    def _successions(self, claimed: Collection[tuple[str, str, str]]) -> Iterator[Rotation]:
        """Yields a rotation for each removed entry whose Secret another entry takes over."""
        desired = self._desired
        heirs = {item.target.place: item for item in self._items.values() if item.target}
        for key, old in self._recorded.items():
            if key in self._items or key in desired.released or not old.target:
                continue
            place = old.target.place
            has_login = old.spec.login or isinstance(old.spec, SpecWithUser)
            if has_login and place in claimed and place not in desired.spared_secrets:
                # Another account's entry is not known here, so the old one stands in for it.
                heir = heirs.get(place, old)
                yield Rotation(
                    f"the login that replaces {old.name} in Secret {place}",
                    self._origin(heir),
                    [Carrier(heir, heir.outputs({}))],
                    partial(self._hold_back, {key, heir.key}),
                    frozenset({old.name, heir.name}),
                )

    def _hold_back(self, keys: set[str]) -> None:
        """Takes these items out of the run: recorded ones stay as applied, new ones wait."""
        desired, cloud = self._desired, self._lookups.state.cloud
        keys = self._with_those_bound_to(keys)
        held = [self._recorded[key] for key in sorted(keys & self._recorded.keys())]
        items = [item for item in desired.items if isinstance(item, AwsItem)]
        items = [item for item in items if item.key not in keys]
        items += [item.with_spec(item.spec.restored(self._lookups)) for item in held]
        desired.items = list(items)
        desired.frozen |= {item.key for item in held}
        desired.superseded -= {key for item in held for key in item.parts}
        desired.problems += collisions([(item, self._origin(item)) for item in items])
        # After a failed update, the state may have a password that AWS never took.
        in_doubt = any(cloud[k].is_unfinished for item in held for k in item.parts if k in cloud)
        desired.spared_secrets |= {
            item.target.place
            for item in held
            if item.target and (in_doubt or item.key not in self._items)
        }

    def _with_those_bound_to(self, keys: set[str]) -> set[str]:
        """Adds removed items that they need, and any that need their new parts or their login."""
        recorded = [self._recorded[key] for key in keys if key in self._recorded]
        needed = _needs(recorded)
        unmade = {part for key in keys if key in self._items for part in self._items[key].parts}
        unmade -= {part for item in recorded for part in item.parts}
        removed = self._recorded.keys() - self._items.keys() - self._desired.released
        more = {key for key in removed if needed & self._recorded[key].parts.keys()}
        more |= {key for key, item in self._items.items() if unmade & _needs([item])}
        groups = ({item.key for item in group} for group in self._groups)
        more = more.union(*(group for group in groups if group & keys))
        return keys if more <= keys else self._with_those_bound_to(keys | more)


def _needs(items: Iterable[AwsItem]) -> set[ResourceKey]:
    return {key for item in items for key in item.needed_resources}


def _source_of(item: AwsItem) -> str | None:
    """Returns the key of the item whose login a replica has, or None for any other item."""
    login = item.spec.login
    is_replica = login and login.owner not in (None, item.spec.identifier)
    return f"{item.kind}/{login.owner}" if login and is_replica else None


def _login(item: AwsItem) -> PublishedLogin:
    assert item.spec.login is not None
    return item.spec.login
