"""Works out which items a run leaves as they are, so that the rest of their stack can go on."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from moorings.contract.desired import Desired
from moorings.contract.item import Item
from moorings.contract.plan import HeldItem
from moorings.contract.state import StackState
from moorings.problems import UNNAMED, Problem, errors_in, in_reading_order


@dataclass(frozen=True)
class Restraints:
    """The reasons to leave items of one stack alone."""

    faults: tuple[Problem, ...] = ()
    """Errors that name items."""
    holds: Mapping[str, str] = field(default_factory=dict)
    """Why, by the names of the items that the account's file puts on hold."""
    only: frozenset[str] = frozenset()
    """With any, the names of the only items to look at."""
    users: Mapping[str, str] = field(default_factory=dict)
    """By name, items that would lose a resource which that held item still uses."""
    retried: tuple[str, ...] = ()
    """An item's name, once for each time that it was tried again in place of being held."""

    def with_faults(self, faults: Iterable[Problem]) -> "Restraints":
        return replace(self, faults=(*self.faults, *faults))

    def spares(self, names: Collection[str]) -> bool:
        """Returns whether one of these items is faulty, on hold or not chosen."""
        named = {*self.holds, *(name for fault in self.faults for name in fault.items)}
        return not named.isdisjoint(names) or not (self.only or {*names}).issuperset(names)


@dataclass(frozen=True)
class Isolated:
    desired: Desired
    """With each item that is left alone as it is recorded, or without it if it is new."""
    keys: frozenset[str] = frozenset()
    """Of the items that are left alone, with their outputs."""
    unchosen: frozenset[str] = frozenset()
    """Those of `keys` that were only not asked for."""
    held: tuple[HeldItem, ...] = ()
    problems: tuple[Problem, ...] = ()
    """The faults and warnings to report."""


def names_of(item: Item) -> set[str]:
    return {item.name, *item.aliases}


def isolate(desired: Desired, state: StackState, restraints: Restraints) -> Isolated:
    warnings = [problem for problem in desired.problems if not problem.is_error]
    if restraints == Restraints() and not (desired.held or desired.skipped):
        return Isolated(desired, problems=tuple(warnings))
    found = _Closure(desired, state, restraints)
    keys = found.reasons.keys() | found.unchosen
    # A database that was not looked up has no password, for one.
    assert desired.skipped <= keys, "an item that was not looked up would reach the engine"
    kept = [item for key, item in state.items.items() if key in keys]
    parts = {key for item in kept for key in item.resources()}
    parts |= {key for key, r in state.cloud.items() if (o := state.item_of(r)) and o.key in keys}
    going = replace(
        desired,
        items=[*(item for item in desired.items if item.key not in keys), *kept],
        problems=[],
        held=found.concerning(desired.held),
        frozen=desired.frozen | {item.key for item in kept},
        released=desired.released - keys,
        superseded=desired.superseded - parts,
        deleted_first=desired.deleted_first - parts,
        imports=[wanted for wanted in desired.imports if wanted.item not in keys],
    )
    problems = found.concerning((*warnings, *restraints.faults))
    return Isolated(going, frozenset(keys), frozenset(found.unchosen), found.listed(), (*problems,))


class _Closure:
    """Starts from the restrained items, and adds all that cannot go on without them."""

    def __init__(self, desired: Desired, state: StackState, restraints: Restraints) -> None:
        self._desired, self._restraints = desired, restraints
        self._declared = {item.key: item for item in desired.items}
        self._recorded, self._made = state.items, state.cloud.keys()
        self._items = self._recorded | self._declared
        self._removed = self._recorded.keys() - self._declared.keys() - desired.released
        self._given_up = {key: parts for key in self._recorded if (parts := self._losing(key))}
        self._keys: dict[str, set[str]] = {}
        for item in (*self._recorded.values(), *desired.items):
            for name in names_of(item):
                self._keys.setdefault(name, set()).add(item.key)
        self._claimants: dict[object, set[str]] = {}
        for item in (*self._recorded.values(), *desired.items):
            for claim in _claims(item):
                self._claimants.setdefault(claim, set()).add(item.key)
        self.reasons: dict[str, HeldItem] = {}
        self._unread: dict[str, HeldItem] = {}
        """By name, declarations that gave no item and have no record."""
        self._waiting: deque[str] = deque()
        self.unchosen = self._items.keys() - self._chosen() if restraints.only else set()
        self._asked_for = sorted(self._items.keys() - self.unchosen)
        self._start()
        self._waiting += sorted(self.unchosen)
        while self._waiting:
            key = self._waiting.popleft()
            for other, reason in [*self._bound_to(key)]:
                self._hold(other, HeldItem("", "dependency", reason))

    def listed(self) -> tuple[HeldItem, ...]:
        only = self._restraints.only
        held = {
            *(held for key, held in self.reasons.items() if key not in self.unchosen),
            *(held for name, held in self._unread.items() if not only or name in only),
        }
        for problem in self.concerning(self._desired.held):
            for name in problem.items:
                # The integration has held these back itself.
                if self._keys.get(name, set()) <= self._desired.frozen:
                    held.add(HeldItem(name, "fault", _because(problem)))
        return tuple({one.name: one for one in sorted(held, key=_faults_last)}.values())

    def concerning(self, problems: Iterable[Problem]) -> list[Problem]:
        """Returns the problems less those about items that are on hold or were not asked for."""
        is_blocked = any(
            held.cause == "dependency" and key not in self.unchosen
            for key, held in self.reasons.items()
        )

        def matters(name: str, problem: Problem) -> bool:
            only, keys = self._restraints.only, self._keys.get(name, set())
            if name in self._restraints.holds or (keys and keys <= self._on_hold):
                return False
            is_chosen = not only or name in only or bool(keys - self.unchosen)
            return is_chosen or (is_blocked and problem.is_error)

        return [p for p in problems if not p.items or any(matters(n, p) for n in p.items)]

    @property
    def _on_hold(self) -> set[str]:
        return {key for name in self._restraints.holds for key in self._keys.get(name, ())}

    def _chosen(self) -> set[str]:
        """Returns the items that were asked for, with the shared or unmade ones that they need."""
        chosen = {key for name in self._restraints.only for key in self._keys.get(name, ())}
        added = set(chosen)
        while added := {
            key
            for key, other in self._declared.items()
            if key not in chosen and (other.is_shared_part or self._is_unmade(key))
            if any(self._items[user].depends_on(other) for user in added)
        }:
            chosen |= added
        return chosen

    def _start(self) -> None:
        restraints = self._restraints
        for name, reason in restraints.holds.items():
            for key in self._keys.get(name, ()):
                self._hold(key, HeldItem("", "hold", reason))
        faults = errors_in(in_reading_order(restraints.faults))
        for name, fault in ((n, error) for error in faults for n in error.items):
            held = HeldItem(name, "fault", _because(fault))
            if name not in self._keys and name != UNNAMED and name not in restraints.holds:
                self._unread.setdefault(name, held)
            for key in self._keys.get(name, ()):
                self._hold(key, held)
        for fault in faults:
            self._hold_what_it_may_mean(fault)
        needs = {name: f"it needs {other}" for name, other in self._desired.waiting.items()}
        uses = {
            name: f"{by} still uses what it would lose" for name, by in restraints.users.items()
        }
        for name, reason in (needs | uses).items():
            for key in self._keys.get(name, ()):
                self._hold(key, HeldItem("", "dependency", reason))

    def _hold_what_it_may_mean(self, fault: Problem) -> None:
        """Keeps each item that only seems removed, or smaller, if the faulty one takes it over."""
        file = fault.origin.file if fault.origin and fault.origin.file.startswith("data/") else None
        for name in fault.items:
            keys = self._keys.get(name, set())
            is_recorded = not keys.isdisjoint(self._recorded)
            declared = next((self._declared[key] for key in keys if key in self._declared), None)
            if is_recorded and declared:
                continue
            place = declared.file if declared else file
            words = self._desired.mentioned.get(name, set())
            for key in sorted({*self._removed, *self._given_up}):
                if name == UNNAMED:
                    reason = f"it may be declared where there is an error [{fault.code}]"
                elif taken := words & self._given_up.get(key, set()):
                    reason = f"{min(taken)} may pass from it to {name}"
                elif key not in self._removed:
                    continue
                elif self._items[key].may_be_meant_by(name, place, is_recorded=is_recorded):
                    reason = f"it is no longer declared, but {name} may be its successor"
                else:
                    continue
                self._hold(key, HeldItem("", "dependency", reason))

    def _losing(self, key: str) -> set[str]:
        new = self._declared.get(key)
        parts = set() if key in self._desired.released else self._recorded[key].movable_parts()
        return parts - new.movable_parts() if new else parts

    def _hold(self, key: str, why: HeldItem) -> None:
        if key not in self.reasons:
            self.reasons[key] = replace(why, name=self._items[key].name)
            self._waiting.append(key)

    def _bound_to(self, key: str) -> Iterator[tuple[str, str]]:
        """Yields the items that have to stay as they are while this one does, each with why."""
        name, forms = self._items[key].name, self._forms(key)
        why = self.reasons.get(key)
        stops_users = self._is_unmade(key) or bool(why and why.cause != "hold")
        stops_users &= key not in self._desired.usable
        rivals = {k for form in forms for claim in _claims(form) for k in self._claimants[claim]}
        for other in [k for k in self._asked_for if k != key and k not in self.reasons]:
            item = self._items[other]
            if stops_users and any(map(item.depends_on, forms)):
                yield other, f"it needs {name}"
            elif other in rivals:
                yield other, f"a resource or Secret passes between it and {name}"
            elif any(form.depends_on(item) for form in forms) and self._goes_with_users(other):
                yield other, f"{name} uses it"
        for rotation in (r for r in self._desired.rotations if name in r.bound):
            for other in (k for bound in rotation.bound for k in self._keys.get(bound, ())):
                yield other, f"it shares a login with {name}"

    def _goes_with_users(self, key: str) -> bool:
        if key in self._removed:
            return True
        item, left = self._items[key], self.reasons.keys() | self.unchosen
        users = (k for k, user in self._declared.items() if k not in left and user.depends_on(item))
        return item.is_shared_part and not any(users)

    def _is_unmade(self, key: str) -> bool:
        return key not in self._recorded or not self._items[key].resources().keys() <= self._made

    def _forms(self, key: str) -> Sequence[Item]:
        return [items[key] for items in (self._declared, self._recorded) if key in items]


def _claims(item: Item) -> list[object]:
    """Returns what only one item can have."""
    return [*item.resources(), *filter(None, [item.output_path])]


def _because(fault: Problem) -> str:
    return f"error [{fault.code}]" + (f" at {fault.origin}" if fault.origin else "")


def _faults_last(held: HeldItem) -> tuple[str, bool, str]:
    return held.name, held.cause != "dependency", held.reason
