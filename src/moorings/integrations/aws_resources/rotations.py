"""Finds the changes that end a published login, and takes them out of a run when asked to."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from moorings.contract.credentials import Carrier, Rotation
from moorings.contract.desired import Desired
from moorings.contract.keys import ResourceKey
from moorings.integrations.aws_resources.collisions import collisions
from moorings.integrations.aws_resources.item import AwsItem, items_in
from moorings.integrations.aws_resources.kinds.elasticache import CacheSpec
from moorings.integrations.aws_resources.kinds.rds import DatabaseSpec
from moorings.integrations.aws_resources.last_apply import Past
from moorings.integrations.aws_resources.spec import Attribute, Spec, SpecWithUser
from moorings.problems import Origin


class Rotations:
    def __init__(self, past: Past, desired: Desired, origin: Callable[[AwsItem], Origin]) -> None:
        self._past = past
        self._desired = desired
        self._origin = origin
        self._items = {item.key: item for item in desired.items if isinstance(item, AwsItem)}
        self._recorded = {item.key: item for item in items_in(past.state)}
        self._changing = [item for item in self._items.values() if self._changes_login(item)]
        self._groups = self._sharing_a_login(self._changing)

    def find(self, claimed: Collection[tuple[str, str, str]]) -> list[Rotation]:
        """`claimed` are the Secrets that the entries of any account declare."""
        return [*self._new_logins(), *self._successions(claimed)]

    def _new_logins(self) -> Iterator[Rotation]:
        for group in self._groups:
            first = next(item for item in group if item in self._changing)
            is_moving = any(self._changes_address(item) for item in group)
            yield Rotation(
                f"the new {'login' if is_moving else _secret_noun(first.spec)} of "
                + ", ".join(item.name for item in group),
                self._origin(first),
                [
                    Carrier(item, self._foreseen(item, is_moving=is_moving))
                    for item in group
                    if item.key in self._recorded
                ],
                partial(self._hold_back, {item.key for item in group}),
            )

    def _changes_login(self, item: AwsItem) -> bool:
        spec, old, past = item.spec, self._recorded.get(item.key), self._past
        if not (old and isinstance(spec, DatabaseSpec | CacheSpec)):
            return False
        if spec.key not in past.state.cloud:
            return False
        if isinstance(spec, CacheSpec):
            is_new = spec.auth_token != past.secret(spec.key, "authToken")
        else:
            assert isinstance(old.spec, DatabaseSpec)
            login = ResourceKey(spec.key.type, old.spec.login_of or "")
            is_new = spec.password != past.secret(login, "password")
        return is_new or self._changes_address(item)

    def _changes_address(self, item: AwsItem) -> bool:
        old = self._recorded.get(item.key)
        return old is not None and _address(old.spec) != _address(item.spec)

    def _sharing_a_login(self, changing: Iterable[AwsItem]) -> list[list[AwsItem]]:
        """A database and its replicas change together or not at all. Sources come first."""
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
        values = dict(item.outputs(self._past.state.cloud))
        for key, output in item.spec.outputs().items():
            if isinstance(output, Attribute) and (output.expected or is_moving):
                values[key] = output.expected
        return values

    def _successions(self, claimed: Collection[tuple[str, str, str]]) -> Iterator[Rotation]:
        """An entry goes, and another takes over its Secret: as when an identifier is changed."""
        desired = self._desired
        heirs = {item.target.place: item for item in self._items.values() if item.target}
        for key, old in self._recorded.items():
            if key in self._items or key in desired.released or not old.target:
                continue
            place = old.target.place
            has_login = isinstance(old.spec, DatabaseSpec | CacheSpec | SpecWithUser)
            if has_login and place in claimed and place not in desired.spared_secrets:
                # Another account's entry is not known here, so the old one stands in for it.
                heir = heirs.get(place, old)
                yield Rotation(
                    f"the login that replaces {old.name} in Secret {place}",
                    self._origin(heir),
                    [Carrier(heir, heir.outputs({}))],
                    partial(self._hold_back, {key, heir.key}),
                )

    def _hold_back(self, keys: set[str]) -> None:
        """A recorded item stays as it was applied, and a new one is not made."""
        desired, cloud = self._desired, self._past.state.cloud
        keys = self._with_those_bound_to(keys)
        held = [self._recorded[key] for key in sorted(keys & self._recorded.keys())]
        items = [item for item in desired.items if isinstance(item, AwsItem)]
        items = [item for item in items if item.key not in keys]
        items += [item.with_spec(item.spec.restored(self._past)) for item in held]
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
    return {key for item in items for part in item.spec.parts() for key in part.after}


def _source_of(item: AwsItem) -> str | None:
    """For a replica, the key of the item whose login it has."""
    spec = item.spec
    if isinstance(spec, DatabaseSpec) and spec.login_of not in (None, spec.identifier):
        return f"{spec.kind}/{spec.login_of}"
    return None


def _address(spec: Spec) -> tuple[object, ...]:
    """What a client must have right beside the secret itself."""
    if isinstance(spec, DatabaseSpec):
        arguments = spec.arguments
        return spec.home.region, arguments.port, arguments.username, arguments.db_name
    assert isinstance(spec, CacheSpec)
    return spec.home.region, spec.arguments.port, spec.group_id, spec.is_sharded


def _secret_noun(spec: Spec) -> str:
    return "token" if isinstance(spec, CacheSpec) else "password"
